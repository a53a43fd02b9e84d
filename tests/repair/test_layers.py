"""A layer that nothing trains is fixed against its own forward pass, unless that is in doubt."""

import ast

import pytest
from support.learners import changed
from support.projects import EXAMPLES
from support.repairs import checked_live, new_lines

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
