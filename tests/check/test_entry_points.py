"""`shapecheck check` and `check`: files, notebooks, live code, adapters and bad input."""

import json
import random
import subprocess
import sys
import textwrap

import numpy as np
import pytest
from click.testing import CliRunner
from support.learners import COURSE, FUNCTIONS, ONE_CLASS, TRAINER, audit, changed, errors, notes

import shapecheck
from shapecheck.cli import main

NO_MEAN = changed(COURSE, "keepdims=True) / m", "keepdims=True)")
UNUSUAL = """
import numpy as np

class Machine:
    def __init__(self, plan):
        self.stack = [np.random.randn(b, a) for a, b in plan["pairs"]]

    def forward(self, packet):
        self.seen = [packet["payload"]]
        for matrix in self.stack:
            self.seen.append(np.tanh(matrix @ self.seen[-1]))
        return self.seen[-1]

    def train(self, packet, pace):
        error = self.forward(packet) - packet["answer"]
        for i in reversed(range(len(self.stack))):
            delta = error * (1 - self.seen[i + 1] ** 2)
            error = self.stack[i].T @ delta
            self.stack[i] -= pace * delta @ self.seen[i].T
"""


def notebook(path, *cells):
    cells = [{"cell_type": kind, "source": text, "metadata": {}} for kind, text in cells]
    path.write_text(json.dumps({"nbformat": 4, "metadata": {}, "cells": cells}), encoding="utf-8")
    return path


def run(*arguments):
    return CliRunner().invoke(main, ["check", *map(str, arguments)])


@pytest.mark.parametrize(("source", "status"), [(COURSE, 0), (NO_MEAN, 1), (UNUSUAL, 3)])
def test_exit_status(tmp_path, source, status):
    (tmp_path / "net.py").write_text(source)
    assert run(tmp_path / "net.py").exit_code == status


def test_json_on_standard_output_is_all_that_goes_there(tmp_path):
    path = notebook(
        tmp_path / "my net.ipynb",
        ("markdown", "# 신경망"),
        ("code", "%matplotlib inline\nimport h5py\nX = h5py.File('cats.h5')\nprint('loading')"),
        ("code", NO_MEAN),
        ("code", "plt.plot(costs"),
    )
    command = [sys.executable, "-m", "shapecheck", "check", str(path), "--json", "-"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    report = json.loads(done.stdout)
    [error] = [finding for finding in report["findings"] if finding["severity"] == "error"]
    assert (done.returncode, report["schema"], report["verdict"]) == (1, 1, "fail")
    assert (error["file"], error["cell"], error["function"]) == (path.name, 3, "linear_backward")
    assert NO_MEAN.split("\n")[error["line"] - 1].strip().startswith("db =")


def test_a_missing_helper_module_is_stood_in_for(tmp_path):
    helpers = "from dnn_utils import sigmoid, relu, sigmoid_backward, relu_backward\n"
    network = "import numpy as np\n" + helpers + COURSE[COURSE.index("def initialize") :]
    report = audit(tmp_path, network)
    assert report.verdict == "pass"
    assert ("missing-module", None) in notes(report)
    own = changed(COURSE[: COURSE.index("def initialize")], "<= 0] = 0", "<= 0] == 0")
    (tmp_path / "dnn_utils.py").write_text(own)
    assert [(f.file, f.function) for f in audit(tmp_path, network).errors] == [
        ("dnn_utils.py", "relu_backward")
    ]


def test_the_script_beside_a_class_shows_how_to_build_it(tmp_path):
    source = changed(
        ONE_CLASS,
        "n_in, n_hidden, n_out, lr=0.1):",
        "spec, lr=0.1):\n        n_in, n_hidden, n_out = spec['n']",
    )
    assert audit(tmp_path, source).verdict == "unchecked"
    script = "from net import Net\nX, y = load()\nnet = Net({'n': (2, 3, 1)})\nnet.train(X, y)\n"
    (tmp_path / "main.py").write_text(script)
    assert audit(tmp_path, source).verdict == "pass"
    assert shapecheck.check(tmp_path).verdict == "pass"


@pytest.mark.parametrize("name", ["machine.py", "my machine.py"])
def test_the_printed_adapter_can_be_filled_in_and_checked(tmp_path, name):
    [note] = [f for f in audit(tmp_path, UNUSUAL, name).findings if f.rule == "needs-adapter"]
    adapter = textwrap.dedent(note.help.partition("\n")[2])
    assert audit(tmp_path, adapter, "adapter.py").verdict == "unchecked"
    adapter = changed(
        adapter,
        "# model = Machine(...)",
        "model = Machine({'pairs': [(6, 5), (5, 3)]})",
        "# for step",
        "for step",
        "#     model.train(packet, pace)",
        "    model.train({'payload': X.T, 'answer': Y.T}, 0.1)",
    )
    assert audit(tmp_path, adapter, "adapter.py").verdict == "pass"
    (tmp_path / name).write_text(changed(UNUSUAL, "** 2)", "** 3)"))
    assert errors(audit(tmp_path, adapter, "adapter.py")) == [("wrong-slope", "Machine.train")]


@pytest.mark.parametrize(("power", "status"), [("** 2)", "pass"), ("** 3)", "fail")])
def test_adapter_functions_say_how_to_call_a_network(tmp_path, power, status):
    adapter = """
def adapter_build(sizes):
    return Machine({"pairs": list(zip(sizes, sizes[1:]))})

def adapter_step(model, X, Y, learning_rate):
    model.train({"payload": X, "answer": Y}, learning_rate)
"""
    (subject,) = audit(tmp_path, changed(UNUSUAL, "** 2)", power) + adapter).subjects
    assert (subject.driver, subject.status) == ("declared", status)


def test_a_file_with_no_network_gets_one_line(tmp_path):
    report = audit(tmp_path, "def greet(name):\n    return 'hello ' + name\n")
    assert (report.verdict, report.findings) == ("unchecked", ())
    assert "no neural network was found" in repr(report)


def test_unreadable_input_is_a_wrong_call(tmp_path):
    (tmp_path / "net.ipynb").write_text('{"cells": [')
    for path in (tmp_path / "net.ipynb", tmp_path / "absent.py"):
        result = run(path)
        assert (result.exit_code, len(result.output.splitlines())) == (2, 1)


FIRST_LINES = {"linear_backward": "A_prev, W, b = cache", "compute_cost": "m = Y.shape[1]"}


@pytest.mark.parametrize(
    ("statement", "rule", "function"),
    [
        ("while True: pass", "timeout", "linear_backward"),
        ("while True: pass", "timeout", "compute_cost"),
        ("import sys; sys.exit(0)", "exited", "compute_cost"),
        ("import os; os._exit(0)", "exited", "linear_backward"),
        ("while True: input()", "asks-for-input", "linear_backward"),
        ("while True: print('x' * 100_000)", "output-flood", "compute_cost"),
    ],
)
def test_code_that_never_returns_fails_only_its_own_check(tmp_path, statement, rule, function):
    before = FIRST_LINES[function]
    source = changed(COURSE + TRAINER, before, f"{statement}\n    {before}")
    report = audit(tmp_path, source, seconds=0.3)
    assert errors(report) == [(rule, function)]
    assert [check.name for check in report.checks if check.status == "fail"] == [function]


def test_a_missing_package_is_no_mistake_of_the_learners(tmp_path):
    source = changed(
        COURSE,
        "A = 1 / (1 + np.exp(-Z))",
        "A = cupyx.expit(Z)",
        "import numpy as np",
        "import numpy as np\nimport cupyx",
    )
    report = audit(tmp_path, source)
    assert report.verdict == "unchecked"
    assert "cupyx" in repr(report)


def live(folder, source):
    (folder / "learner.py").write_text(source)
    namespace = {"__name__": "learner"}
    exec(compile(source, str(folder / "learner.py"), "exec"), namespace)
    return namespace


def test_live_code_is_checked_and_left_as_it_was(tmp_path, monkeypatch):
    (tmp_path / "live_net.py").write_text(
        COURSE + TRAINER + "W1 = np.ones((2, 2))\nX = np.ones(3)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    module = __import__("live_net")
    before, states = dict(vars(module)), (np.random.get_state()[1].copy(), random.getstate())
    shuffle = np.random.shuffle
    assert shapecheck.check(module).verdict == "pass"
    assert vars(module).keys() == before.keys()
    assert all(vars(module)[name] is value for name, value in before.items())
    assert (module.W1 == 1).all()
    assert (np.random.get_state()[1] == states[0]).all()
    assert (random.getstate(), np.random.shuffle) == (states[1], shuffle)


@pytest.mark.parametrize(("source", "verdict"), [(FUNCTIONS, "pass"), (NO_MEAN, "fail")])
def test_a_namespace_is_checked(tmp_path, source, verdict):
    assert shapecheck.check(live(tmp_path, source)).verdict == verdict


def test_code_without_its_source_says_so():
    namespace = {"__name__": "learner"}
    exec(FUNCTIONS, namespace)
    report = shapecheck.check(namespace)
    assert report.verdict == "unchecked"
    assert "save it in a file" in report.checks[0].reason


@pytest.mark.parametrize(("slope", "verdict"), [("self.h**2", "pass"), ("self.h", "fail")])
def test_a_network_object_keeps_its_weights(tmp_path, slope, verdict):
    net = live(tmp_path, changed(ONE_CLASS, "self.h**2", slope))["Net"](2, 3, 1)
    weights = net.w1.copy()
    assert shapecheck.check(net).verdict == verdict
    assert (net.w1 == weights).all()


@pytest.mark.parametrize(
    "arguments", [{"target": 3}, {"target": "a.py", "help": "all"}, {"target": "a.py", "seed": -1}]
)
def test_a_wrong_call_is_no_verdict(arguments):
    with pytest.raises(shapecheck.UsageError):
        shapecheck.check(**arguments)
