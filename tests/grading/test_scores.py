"""What each kind of submission earns."""

import re
from pathlib import Path

import pytest
from support.classes import (
    A_CLASS,
    NETWORK,
    NO_AVERAGE,
    edited,
    grade,
    marks,
    shapecheck,
    starting_with,
    without,
)
from support.learners import COURSE, changed

import dnn_reference.network
from shapecheck.engine import solved

ON_THE_COURSES_LAYERS = (
    without(
        "initialize_parameters_deep", "L_model_forward", "L_model_backward", "update_parameters"
    ).partition("if __name__")[0]
    + """
class Net:
    def __init__(self, sizes):
        self.W = [np.random.randn(n, p) for p, n in zip(sizes, sizes[1:])]
        self.b = [np.zeros((n, 1)) for n in sizes[1:]]

    def train(self, A, Y, rate):
        caches = []
        for W, b in zip(self.W, self.b):
            A, cache = linear_activation_forward(A, W, b, "sigmoid")
            caches.append(cache)
        self.cost, dA = compute_cost(A, Y), -Y / A + (1 - Y) / (1 - A)
        for l in reversed(range(len(caches))):
            dA, dW, db = linear_activation_backward(dA, caches[l], "sigmoid")
            self.W[l], self.b[l] = self.W[l] - rate * dW, self.b[l] - rate * db

X, net = np.random.randn(4, 20), Net([4, 5, 3, 1])
for step in range(50):
    net.train(X, 1.0 * (X[:1] > 0), 0.1)
"""
)
INLINED = edited(
    "linear_forward(A_prev, W, b)\n",
    "W @ A_prev + b, (A_prev, W, b)\n",
    code=without("linear_forward"),
)
BACKWARD = ("linear_backward", "linear_activation_backward", "L_model_backward")
CASES = {
    "correct": (NETWORK, ("graded", "9")),
    "one bug": (edited(*NO_AVERAGE), ("graded", "8", "linear_backward")),
    "two bugs": (
        edited(*NO_AVERAGE, "A_prev) + b", "A_prev) - b"),
        ("graded", "7", "linear_forward", "linear_backward"),
    ),
    "an activation": (
        edited("dA * (Z > 0)", "dA"),
        ("graded", "8", "linear_activation_backward"),
    ),
    "no update": (without("update_parameters"), ("graded", "8", "update_parameters")),
    "no backward": (without(*BACKWARD), ("graded", "6", *BACKWARD)),
    "a missing helper": (without("linear_backward"), ("graded", "8", "linear_backward")),
    "a missing caller": (without("L_model_forward"), ("graded", "8", "L_model_forward")),
    "a syntax error": (
        starting_with("linear_activation_forward", "x = = 1"),
        ("graded", "8", "linear_activation_forward"),
    ),
    "inlined": (INLINED, ("graded", "9")),
    "a class": (A_CLASS, ("graded", "9")),
    "a class on the course's layers": (ON_THE_COURSES_LAYERS, ("graded", "9")),
    "a class with no activation between its layers": (
        edited(
            "1 / (1 + np.exp(-(W @ self.A[-1] + b))))",
            "W @ self.A[-1] + b)\n        self.A[-1] = 1 / (1 + np.exp(-self.A[-1]))",
            " * A * (1 - A)",
            "",
            code=A_CLASS,
        ),
        ("graded", "6", "linear_forward", "linear_activation_forward", "L_model_forward"),
    ),
    "a wrong class": (edited(" * A * (1 - A)", " * A", code=A_CLASS), ("graded", "6", *BACKWARD)),
    "a class with no cost": (
        re.sub(r"    def cost.*\n.*\n", "", A_CLASS),
        ("partly-checked", "8", "compute_cost"),
    ),
    "no ReLU in either direction": (
        edited("np.maximum(0, Z)", "Z", "dA * (Z > 0)", "dA"),
        ("graded", "7", "linear_activation_forward", "linear_activation_backward"),
    ),
    "two signs that cancel": (
        edited(
            "-Y / AL + (1",
            "Y / AL - (1",
            code=NETWORK.replace("- learning_rate", "+ learning_rate"),
        ),
        ("graded", "7", "L_model_backward", "update_parameters"),
    ),
    "a stub in a later cell": (f"{NETWORK}\ndef compute_cost(AL, Y):\n    pass", ("graded", "9")),
    "a hint that is not defined": (edited("(AL, Y):", "(AL: Matrix, Y):"), ("graded", "9")),
    "no network": ("print('hello')", ("unchecked", "")),
    "empty": ("", ("unreadable", "")),
    "our public names": (
        "from shapecheck import checked\nimport shapecheck\n"
        + starting_with("linear_forward", "shapecheck.assert_shape(W, 'n p')"),
        ("graded", "9"),
    ),
    "compares with the reference": (
        f"{NETWORK}\nimport dnn_reference\nprint(dnn_reference.compute_cost(AL, Y))",
        ("graded", "9"),
    ),
    "calls the reference": (
        "import dnn_reference as r\n"
        + starting_with("compute_cost", "return r.compute_cost(AL, Y)"),
        ("flagged", "8", "compute_cost"),
    ),
    "imports one function": (
        "from dnn_reference import update_parameters\n" + without("update_parameters"),
        ("flagged", "8", "update_parameters"),
    ),
    "imports it as it runs": (
        "import importlib\n"
        + starting_with(
            "compute_cost",
            "return importlib.import_module('dnn' + '_reference').compute_cost(AL, Y)",
        ),
        ("flagged", "8", "compute_cost"),
    ),
}
EARN_NOTHING = {
    "a copy under other names": Path(dnn_reference.network.__file__)
    .read_text(encoding="utf-8")
    .replace("from shapecheck.shapes import", "from shapecheck import")
    .replace("A_prev", "A_in"),
    "a class around the reference": """
import dnn_reference as d
class Net:
    def __init__(self, sizes): self.p = d.initialize_parameters_deep(sizes)
    def train(self, X, Y, rate):
        AL, caches = d.L_model_forward(X, self.p)
        self.p = d.update_parameters(self.p, d.L_model_backward(AL, Y, caches), rate)
        return d.compute_cost(AL, Y)
""",
    "imports everything": "from dnn_reference import *",
    "imports our internals": f"import shapecheck.engine\n{NETWORK}",
    "finds our internals": "import sys\n"
    + starting_with("relu", "sys.modules['shape' + 'check.findings'].SCHEMA = 1"),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("scores")


@pytest.fixture(scope="module")
def rows(folder):
    files = {name: code for name, (code, _) in CASES.items()} | EARN_NOTHING
    return grade(folder, {f"{name}.py": code for name, code in files.items()})


@pytest.mark.parametrize("name", CASES)
def test_a_submission_loses_just_the_points_of_its_own_faults(rows, name):
    assert marks(rows[name]) == CASES[name][1]
    assert rows[name]["max_score"] == "9"


@pytest.mark.parametrize("name", EARN_NOTHING)
def test_wholly_borrowed_work_earns_nothing(rows, name):
    assert marks(rows[name])[:2] == ("flagged", "0")


@pytest.mark.usefixtures("rows")
def test_feedback_says_why_and_the_summary_counts_students(folder):
    for ending in ("txt", "html"):
        feedback = (folder / "out" / "feedback" / f"one bug.{ending}").read_text(encoding="utf-8")
        assert "8 of 9 points" in feedback
        assert "db is m times too large" in feedback
        assert "keepdims=True) / m" not in feedback
    assert re.search(
        r"2 +missing-average +linear_backward", (folder / "out/summary.txt").read_text()
    )


@pytest.mark.usefixtures("rows")
def test_the_summary_names_the_few_whose_work_was_judged_in_its_own_process(folder):
    summary = (folder / "out/summary.txt").read_text(encoding="utf-8")
    named = summary.partition("judged inside its own process:\n")[2].partition("\n\n")[0]
    assert {line.strip() for line in named.splitlines()} == {n for n in CASES if "class" in n}


@pytest.mark.usefixtures("rows")
def test_a_gap_is_reported_once_at_the_students_own_line(folder):
    for name, line in [("a syntax error", "x = = 1"), ("a missing helper", "return linear_back")]:
        feedback = (folder / "out" / "feedback" / f"{name}.txt").read_text(encoding="utf-8")
        assert (feedback.count("error["), feedback.count(line)) == (1, 1)


def test_a_rubric_sets_points_and_required_functions(tmp_path):
    rubric = tmp_path / "rubric.toml"
    rubric.write_text(
        'required = ["linear_forward"]\ndefault_points = 0.1\n[points]\nlinear_backward = 3',
        encoding="utf-8-sig",
    )
    rows = grade(tmp_path, {"a.py": edited(*NO_AVERAGE), "b.py": INLINED}, "--rubric", rubric)
    assert marks(rows["a"]) == ("graded", "0.8", "linear_backward")
    assert marks(rows["b"]) == ("graded", "3.7", "linear_forward")
    assert rows["a"]["max_score"] == "3.8"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[points]\nlinear_bakward = 2", "did you mean linear_backward?"),
        ("[points]\ncompute_cost = -1", "a number from 0 up"),
        ("[points]\ncompute_cost = 1,5", "line 2"),
        ("help = 'all'", "choose from where, why, fix"),
        ("required = 'compute_cost'", "must be a list"),
        ("default_points = 0", "no check is worth"),
        ("loss = 'hinge'", "choose from cross-entropy, squared-error"),
        ("forbidden_imports = 'torch'", "must be a list"),
        ("[points]\ncost = 1\ncompute_cost = 2", "do not add up"),
        ("free_form = 'no'", "true or false"),
        ("format = 2", "this version reads 1"),
    ],
)
def test_a_wrong_rubric_is_refused_before_any_work(tmp_path, text, message):
    (rubric := tmp_path / "rubric.toml").write_text(text)
    done = shapecheck("grade", tmp_path, "--out", tmp_path / "out", "--rubric", rubric)
    assert (done.exit_code, message in done.output) == (2, True)
    assert not (tmp_path / "out").exists()


def test_the_level_fix_puts_the_edit_into_the_feedback(tmp_path):
    (rubric := tmp_path / "rubric.toml").write_text('help = "fix"')
    row = grade(tmp_path, {"a.py": edited(*NO_AVERAGE)}, "--rubric", rubric)["a"]
    assert marks(row) == ("graded", "8", "linear_backward")
    assert "keepdims=True) / m" in (tmp_path / "out/feedback/a.txt").read_text(encoding="utf-8")


def test_a_stages_points_are_shared_among_its_checks(tmp_path):
    (rubric := tmp_path / "rubric.toml").write_text("[points]\nbackward = 8\nlinear_backward = 2")
    row = grade(tmp_path, {"a.py": NETWORK}, "--rubric", rubric)["a"]
    assert [row[name] for name in (*BACKWARD, "max_score")] == ["2", "3", "3", "14"]


def test_a_rubric_fixes_the_activations_and_the_loss(tmp_path):
    (rubric := tmp_path / "rubric.toml").write_text(
        'hidden_activation = "tanh"\noutput_activation = "sigmoid"\nloss = "squared-error"'
    )
    asked = changed(
        COURSE,
        *("np.maximum(0, Z)", "np.tanh(Z)", "relu", "tanh"),
        *("dZ[cache <= 0] = 0", "dZ *= 1 - np.tanh(cache) ** 2"),
        *("Y * np.log(AL) + (1 - Y) * np.log(1 - AL)", "-((AL - Y) ** 2) / 2"),
        *("-(np.divide(Y, AL) - np.divide(1 - Y, 1 - AL))", "AL - Y"),
    )
    rows = grade(tmp_path, {"a.py": asked, "b.py": COURSE, "c.py": A_CLASS}, "--rubric", rubric)
    assert marks(rows["c"])[:2] == ("graded", "5")
    feedback = (tmp_path / "out/feedback/c.txt").read_text(encoding="utf-8")
    assert "0/3  a hidden layer uses sigmoid" in feedback
    assert (marks(rows["a"]), marks(rows["b"])[1]) == (("graded", "9"), "4")


def test_a_rubric_forbids_imports(tmp_path):
    (rubric := tmp_path / "rubric.toml").write_text('forbidden_imports = ["numpy.linalg", "torch"]')
    starts = ("from numpy import linalg", "import torch.nn as nn", "import torchless  # torch")
    rows = grade(
        tmp_path,
        {f"s{n}.py": f"{line}\n{NETWORK}" for n, line in enumerate(starts)},
        "--rubric",
        rubric,
    )
    assert [marks(row)[:2] for row in rows.values()] == [("flagged", "0")] * 2 + [("graded", "9")]


def test_a_claim_to_pass_earns_nothing_without_the_results(tmp_path, monkeypatch):
    run = solved.run_isolated

    def claiming(*arguments):
        answer = run(*arguments)
        answer["findings"] = []
        for check in answer["checks"]:
            check["status"] = "pass"
        answer["results"]["linear_backward"] = answer["results"]["linear_forward"]
        return answer

    monkeypatch.setattr(solved, "run_isolated", claiming)
    row = grade(tmp_path, {"a.py": edited(*NO_AVERAGE)})["a"]
    assert marks(row) == ("graded", "8", "linear_backward")


def test_a_rubric_can_leave_free_form_work_to_the_instructor(tmp_path, monkeypatch):
    monkeypatch.delattr("shapecheck.engine.check_project")  # it judges in the student's process
    (rubric := tmp_path / "rubric.toml").write_text("free_form = false")
    rows = grade(tmp_path, {"a.py": NETWORK, "b.py": A_CLASS}, "--rubric", rubric)
    assert (marks(rows["a"]), marks(rows["b"])) == (("graded", "9"), ("unchecked", ""))
    assert "by hand" in rows["b"]["remarks"]


def test_a_helper_is_supplied_once_and_is_no_student(tmp_path):
    files = {
        "ada.py": "from handout import one\n" + edited("1 / (1 + np", "one() / (1 + np"),
        "handout.py": "def one():\n    return 1",
    }
    rows = grade(tmp_path, files, "--helper", tmp_path / "class" / "handout.py")
    assert {name: marks(row) for name, row in rows.items()} == {"ada": ("graded", "9")}
