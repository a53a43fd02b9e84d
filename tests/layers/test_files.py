"""`check` on files of layers: each pair is a subject, and each mistake gives one error."""

import re
from pathlib import Path

import pytest
from support.layer_library import LIBRARY, MISTAKES, only
from support.learners import audit, changed, errors

import dnn_reference.layers


def test_every_layer_of_the_example_is_checked(tmp_path):
    report = audit(tmp_path, LIBRARY)
    assert report.verdict == "pass"
    assert len(report.subjects) == 15
    assert not report.findings


HELPERS = """
import numpy as np
def require(condition, message):
    assert condition, message
def sigmoid(z):
    return 1 / (1 + np.exp(-z)), z
"""


@pytest.mark.parametrize(
    "name", ["attention", "convolution", "embedding", "lstm", "normalization", "pooling", "rnn"]
)
def test_the_references_layers_pass(tmp_path, name):
    """Outside its package, which would bring the dense network and all of shapecheck along."""
    folder = Path(dnn_reference.layers.__file__).parent
    windows, source = (
        re.sub(r"dnn_reference\.(options|network)", "helpers", (folder / file).read_text("utf-8"))
        for file in ("windows.py", f"{name}.py")
    )
    (tmp_path / "helpers.py").write_text(HELPERS, encoding="utf-8")
    (tmp_path / "windows.py").write_text(windows, encoding="utf-8")
    report = audit(tmp_path, source.replace("dnn_reference.layers.", ""))
    assert report.verdict == "pass"
    assert [s.name for s in report.subjects] == re.findall(r"def (\w+_forward)", source)


# The layer, the edit, the rule, and some text of the line that is shown.
@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_gives_one_error_on_its_line(tmp_path, mistake):
    layer, right, wrong, rule, text = MISTAKES[mistake]
    (error,) = audit(tmp_path, changed(only(layer), right, wrong)).errors
    assert error.rule == rule
    assert text in error.source


def test_a_stride_that_the_author_never_asks_for_is_a_note(tmp_path):
    source = changed(only("Conv"), *MISTAKES["stride left out going back"][1:3])
    report = audit(tmp_path, source + "\n\ndef make():\n    return Conv(1, 8, 3, pad=1)\n")
    assert report.verdict == "pass"
    assert "stride=2" in report.findings[0].message


def test_a_stride_that_the_author_loops_over_is_asked_for(tmp_path):
    source = changed(only("Conv"), *MISTAKES["stride left out going back"][1:3])
    loop = "\n\ndef make():\n    for step in (1, 2):\n        yield Conv(1, 8, 3, stride=step)\n"
    (error,) = audit(tmp_path, source + loop).errors
    assert "stride=2" in error.message


def test_windows_that_overlap_count_once_the_author_asks_for_them(tmp_path):
    source = changed(only("max_pool"), "dx[window] +=", "dx[window] =")
    assert audit(tmp_path, source).verdict == "pass"
    (error,) = audit(tmp_path, source + '\n\nPOOL = {"size": 2, "stride": 1}\n').errors
    assert "dx[window]" in error.source


def test_a_cache_that_outlives_its_call_is_found(tmp_path):
    source = """
import numpy as np
class Square:
    def __init__(self):
        self.inputs = []
    def forward(self, x):
        self.inputs.append(x)
        return x * x
    def backward(self, dout):
        return 2 * self.inputs[0] * dout
"""
    assert [error.rule for error in audit(tmp_path, source).errors] == ["stale-state"]
    cleared = source + "    def begin(self):\n        self.inputs = []\n"
    assert audit(tmp_path, cleared).verdict == "pass"


CONVENTIONS = {
    "a softmax that leaves its derivative to the loss": (
        "Softmax",
        MISTAKES["no Jacobian"][1],
        "1 * dout",
    ),
    "the local derivative alone": (
        "Tanh",
        "dout):\n        return dout * (1 - self.out**2)",
        "x):\n        return 1 - np.tanh(x) * np.tanh(x)",
    ),
    "gradients that add up": (
        "BatchNorm",
        "self.dgamma, self.dbeta = ",
        "self.dgamma, self.dbeta = getattr(self, 'dgamma', 0) + ",
    ),
    "no dx": ("Conv", "return " + MISTAKES["padding kept"][1], "return None"),
    "float32": ("Conv", "rows, columns))", "rows, columns), np.float32)"),
    "Adagrad inside": ("RNN", "np.clip(dWh, -1, 1)", "dWh / np.sqrt(dWh**2 + 1e-12)"),
    "weight decay": ("layernorm", "x_hat).sum(axis=0)", "x_hat).sum(axis=0) + 0.1 * gamma"),
    "a loss's half left out": ("SquaredError", "2 * self.miss", "self.miss"),
    "scaled when testing": (
        "Dropout",
        "return x\n",
        "return x * (1 - self.rate)\n",
        " / (1 - self.rate)",
        "",
    ),
}


@pytest.mark.parametrize("convention", CONVENTIONS)
def test_a_convention_is_no_mistake(tmp_path, convention):
    layer, *edits = CONVENTIONS[convention]
    assert audit(tmp_path, changed(only(layer), *edits)).verdict == "pass"


OUTPUT_LAYER = """
import numpy as np
class Output:
    def __init__(self, n_in, n_out):
        self.W = np.random.randn(n_in, n_out)
    def forward(self, x):
        self.x, e = x, np.exp(x @ self.W)
        self.p = e / e.sum()
        return self.p
    def backward(self, dout):
        dz = dout
        self.dW = np.outer(self.x, dz)
        return self.W @ dz
"""
ONE_CLASS = "k = np.flatnonzero(dout)[0]; dz = dout[k] * self.p[k] * ((dout != 0) - self.p)"


@pytest.mark.parametrize(
    ("line", "verdict"),
    [("dz = dout", "pass"), (ONE_CLASS, "pass"), ("dz = dout * self.p * (1 - self.p)", "fail")],
)
def test_an_output_layer_may_rely_on_what_a_cross_entropy_sends(tmp_path, line, verdict):
    assert audit(tmp_path, changed(OUTPUT_LAYER, "dz = dout", line)).verdict == verdict


def test_a_layer_that_cannot_be_called_is_named_and_does_not_pass(tmp_path):
    source = changed(
        only("Tanh"), "self.out = ", "assert x.shape == (11, 13, 17)\n        self.out = "
    )
    report = audit(tmp_path, source + "\n" + only("Softmax"))
    assert report.verdict == "unchecked"
    assert {s.name: s.status for s in report.subjects} == {"Tanh": "unchecked", "Softmax": "pass"}


def test_the_authors_own_call_serves_where_none_is_found(tmp_path):
    source = changed(
        only("Tanh"), "self.out = ", "assert x.shape == (11, 13, 17)\n        self.out = "
    )
    source += "\n\nTanh().forward(np.ones((11, 13, 17)))\n"
    report = audit(tmp_path, source)
    assert [(s.driver, s.status) for s in report.subjects] == [("author", "pass")]


def test_a_loss_may_give_the_gradient_of_an_array_that_it_never_sees(tmp_path):
    source = """
import numpy as np

class Squares:
    def fn(self, a, y):
        return 0.5 * np.sum((a - y) ** 2)

    def delta(self, z, a, y):
        return (a - y) * (1 - np.tanh(z) ** 2)
"""
    assert audit(tmp_path, source).errors == ()


BLOCK = """
import numpy as np
class Tanh:
    def forward(self, x):
        self.y = np.tanh(x)
        return self.y
    def backward(self, dout):
        return dout * (1 - self.y**2)
class Residual:
    def __init__(self):
        self.inner = Tanh()
    def forward(self, x):
        return x + self.inner.forward(x)
    def backward(self, dout):
        return dout + self.inner.backward(dout)
"""


@pytest.mark.parametrize(
    ("edit", "blamed"),
    [
        ((), []),
        (("dout + self.inner.backward(dout)", "self.inner.backward(dout + dout)"), ["Residual"]),
        (("self.y**2", "self.y"), ["Tanh"]),
    ],
)
def test_a_block_is_judged_unless_one_of_its_layers_is_wrong(tmp_path, edit, blamed):
    report = audit(tmp_path, changed(BLOCK, *edit))
    assert [error.function.partition(".")[0] for error in report.errors] == blamed
    assert blamed or [subject.name for subject in report.subjects] == ["Tanh", "Residual"]


LAST_WINDOW = """
import numpy as np
class MeanPool:
    def forward(self, image):
        h, w, c = self.shape = image.shape
        return image[: h // 2 * 2, : w // 2 * 2].reshape(h // 2, 2, w // 2, 2, c).mean((1, 3))
    def backward(self, dout):
        dx = np.zeros(self.shape)
        for i, j in np.ndindex(dout.shape[:2]):
            share = dout[i, j] / 4
        dx[2 * i : 2 * i + 2, 2 * j : 2 * j + 2] = share
        return dx
"""


def test_an_image_of_one_window_does_not_clear_a_pooling(tmp_path):
    assert errors(audit(tmp_path, LAST_WINDOW)) == [("wrong-gradient", "MeanPool.backward")]
    assert audit(tmp_path, changed(LAST_WINDOW, "dx[2", "    dx[2")).verdict == "pass"


UNCALLABLE = """
import numpy as np
class Cell:
    def advance(self, store):
        before = store.fetch()
        return self.squash(np.dot(store.W, before)) / before.shape[0]
    def squash(self, x):
        return np.tanh(x)
"""


@pytest.mark.parametrize(
    "edit",
    [
        (),
        ("squash(self, x)", "squash(x)"),
        (".shape[0]", ".shape(0)"),
        ("before = store.fetch()", "print(before)\n        before = store.fetch()"),
    ],
)
def test_a_line_that_always_crashes_is_an_error_though_no_call_reaches_it(tmp_path, edit):
    report = audit(tmp_path, changed(UNCALLABLE, *edit))
    assert [error.function for error in report.errors] == (["Cell.advance"] if edit else [])
