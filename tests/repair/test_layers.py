"""A layer that nothing trains is fixed against its own forward pass, unless that is in doubt."""

import ast

import pytest
from support.learners import changed
from support.projects import EXAMPLES
from support.repairs import checked_live, new_lines
from support.styles import STEPPING

LIBRARY = (EXAMPLES / "layers.py").read_text(encoding="utf-8")
RELU = """import numpy as np

class Base:
    def forward(self, x):
        return x

class Relu(Base):
    def forward(self, x):
        self.__x = super().forward(x)
        return np.maximum(x, 0)

    def backward(self, dout):
        return dout * (self.__x > 0)
"""
AFFINE = """import numpy as np

def affine_forward(x, w, b):
    out = x.dot(w) + b
    return out, (x, w, b)

def affine_backward(dout, cache):
    x, w, b = cache
    dx = dout.dot(w.T)
    dw = x.T.dot(dout)
    db = np.sum(dout, axis=0)
    return dx, dw, db
"""


def only(prefix):
    nodes = [n for n in ast.parse(LIBRARY).body if getattr(n, "name", "").startswith(prefix)]
    return "\n\n".join(["import numpy as np", *(ast.get_source_segment(LIBRARY, n) for n in nodes)])


MISTAKES = {
    "a private name": (RELU, "> 0", "< 0"),
    "an evident slip going forward": (RELU, "maximum", "minimum"),
    "a misspelt name": (RELU, "dout * (", "duot * ("),
    "a crash": (AFFINE, "w.T", "w"),
    "a sign going forward": (AFFINE, "+ b", "- b"),
    "a lost square": (only("Tanh"), "self.out**2", "self.out"),
    "nothing carried": (only("RNN"), "dout[:, t] + carry", "dout[:, t]"),
}


@pytest.mark.parametrize(("correct", "right", "wrong"), MISTAKES.values(), ids=MISTAKES)
def test_the_fix_restores_the_line(tmp_path, correct, right, wrong):
    [finding] = checked_live(tmp_path, changed(correct, right, wrong)).errors
    [line] = new_lines(finding)
    assert line.replace(" ", "") in correct.replace(" ", "").split("\n")
    assert right.replace(" ", "") in line.replace(" ", "")


def test_a_lost_gain_is_brought_back(tmp_path):
    source = changed(only("BatchNorm"), "d = dout * self.gamma", "d = dout")
    [finding] = checked_live(tmp_path, source).errors
    assert new_lines(finding)[0].endswith("* self.gamma")


def test_two_faults_in_one_layer(tmp_path):
    source = changed(AFFINE, "dout.dot(w.T)", "-dout.dot(w.T)", "np.sum", "-np.sum")
    lines = sorted(line for e in checked_live(tmp_path, source).errors for line in new_lines(e))
    assert lines == ["db = np.sum(dout, axis=0)", "dx = dout.dot(w.T)"]


def test_no_fix_where_either_pass_may_be_the_wrong_one(tmp_path):
    source = changed(RELU, "np.maximum(x, 0)", "x * (x < 0)")
    [finding] = checked_live(tmp_path, source).errors
    assert finding.fix is None


STAGED = """import numpy as np

class Norm:
    def __init__(self, eps=1e-8):
        self.eps = eps

    def forward(self, x):
        mean = x.mean(axis=0)
        self.centred = x
        self.inverse = 1 / np.sqrt(x.var(axis=0) + self.eps)
        return self.centred * self.inverse

    def backward(self, dout):
        centred, inverse = self.centred, self.inverse
        dvar = np.sum(-0.5 * dout * centred * inverse**3, axis=0)
        dmean = np.sum(-inverse * dout, axis=0) - 2 * dvar * centred.mean(axis=0)
        return dout * inverse + (2 * dvar * centred + dmean) / len(dout)
"""
CENTRE = """import numpy as np

def centre_forward(x):
    mean = x.mean(axis=0)
    centred = x - mean
    return centred, len(x)

def centre_backward(dout, n):
    dmean = np.sum(dout, axis=0) / n
    spread = np.ones(dout.shape) * dmean
    return dout + spread
"""


def test_a_term_is_not_erased_to_suit_a_forward_pass_that_lost_its_mean(tmp_path):
    [finding] = checked_live(tmp_path, STAGED).errors
    assert new_lines(finding) in ([], ["self.centred = x - mean"])


def test_a_forward_pass_that_ignores_a_shift_is_left_as_it_is(tmp_path):
    [finding] = checked_live(tmp_path, CENTRE).errors
    assert (finding.function, bool(finding.fix)) == ("centre_backward", True)


def test_a_gradient_is_not_moved_to_where_no_caller_looks(tmp_path):
    source = """import numpy as np

class SoftmaxLoss:
    def forward(self, x, y):
        self.output = np.exp(x) / np.exp(x).sum(axis=1, keepdims=True)
        return -np.mean(np.log(self.output[range(len(x)), y]))

    def backward(self, dvalues, y):
        self.dinputs = dvalues.copy()
        self.dinputs[range(len(y)), y] += 1
        self.dinputs = self.dinputs / len(y)
"""
    [finding] = checked_live(tmp_path, source).errors
    assert new_lines(finding) in ([], ["self.dinputs[range(len(y)), y] -= 1"])


def test_a_crash_is_not_cured_by_summing_a_parameter_away(tmp_path):
    source = changed(STEPPING, "rate * dout", "rate * dx")
    [finding] = checked_live(tmp_path, source).errors
    assert finding.function == "Dense.backward"
