"""A class's submissions, as folders and zips, and the grades that they get."""

import csv
import io
import re
import zipfile

from click.testing import CliRunner
from support.projects import EXAMPLES

from shapecheck.cli import main

NETWORK = (EXAMPLES / "network.py").read_text(encoding="utf-8")
ONE_JOB = ("--jobs", 1)  # each further job would start fork servers of its own
NO_AVERAGE = ("keepdims=True) / m", "keepdims=True)")
A_CLASS = """
import numpy as np

class Net:
    def __init__(self, layer_dims):
        self.W = [np.random.randn(n, p) for p, n in zip(layer_dims, layer_dims[1:])]
        self.b = [np.zeros((n, 1)) for n in layer_dims[1:]]

    def forward(self, X):
        self.A = [X]
        for W, b in zip(self.W, self.b):
            self.A.append(1 / (1 + np.exp(-(W @ self.A[-1] + b))))
        return self.A[-1]

    def cost(self, AL, Y):
        return -np.sum(Y * np.log(AL) + (1 - Y) * np.log(1 - AL)) / Y.shape[1]

    def backward(self, Y):
        dZ, self.dW, self.db = (self.A[-1] - Y) / Y.shape[1], [], []
        for W, A in zip(self.W[::-1], self.A[-2::-1]):
            self.dW.insert(0, dZ @ A.T)
            self.db.insert(0, dZ.sum(axis=1, keepdims=True))
            dZ = W.T @ dZ * A * (1 - A)

    def update(self, learning_rate):
        for l in range(len(self.W)):
            self.W[l] -= learning_rate * self.dW[l]
            self.b[l] -= learning_rate * self.db[l]
"""


def zip_of(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def write_class(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def edited(*changes, code=NETWORK):
    """The correct network, with each `old, new` pair applied."""
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert code.count(old) == 1, old
        code = code.replace(old, new)
    return code


READS_DATA = (
    edited("1 / (1 + np", "ONE / (1 + np") + "\nONE = np.loadtxt('/content/sets/one.txt')\n"
)


def starting_with(function, statement):
    """The correct network, with one more statement at the start of a function."""
    head = re.search(rf"def {function}\(.*\n", NETWORK)[0]
    return edited(head, f"{head}    {statement}\n")


def without(*functions):
    return re.sub(rf"(?s)def ({'|'.join(functions)})\(.*?\n\n\n", "", NETWORK)


def shapecheck(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def grade(folder, files, *options):
    """Grade `folder/class` into `folder/out`, and return each student's row."""
    source = write_class(folder / "class", files)
    done = shapecheck("grade", source, "--out", folder / "out", *ONE_JOB, *options)
    assert done.exit_code == 0, done.output
    return read_grades(folder / "out")


def add(folder, files, *options, source="late"):
    """The exit status and output of grading another folder or file into `folder/out`."""
    write_class(folder / source.partition("/")[0], files)
    done = shapecheck("grade", folder / source, "--out", folder / "out", *ONE_JOB, *options)
    return done.exit_code, " ".join(done.output.split())


def column(folder, name="score"):
    return {student: row[name] for student, row in read_grades(folder / "out").items()}


def feedback(folder, student, ending="txt"):
    path = folder / "out" / "feedback" / f"{student}.{ending}"
    return " ".join(path.read_text(encoding="utf-8").split())


def read_grades(out):
    with (out / "grades.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["student"]: row for row in csv.DictReader(file)}


def marks(row):
    """A row's status, its score, and the checks that earned nothing."""
    lost = [name for name, value in row.items() if value == "0" and name != "score"]
    return row["status"], row["score"], *lost
