"""`check` on autograd engines."""

import pytest
from support.learners import audit, changed

ENGINE = """
import numpy as np

def summed(g, shape):
    g = g.sum(tuple(range(g.ndim - len(shape))))
    return g.sum(tuple(i for i, n in enumerate(shape) if n == 1), keepdims=True)

class Tensor:
    def __init__(self, data, parents=()):
        self.data, self.parents, self.step = np.array(data, float), parents, lambda: None
        self.grad = np.zeros(self.data.shape)
    def __add__(self, other):
        other = other if isinstance(other, Tensor) else Tensor(other)
        out = Tensor(self.data + other.data, (self, other))
        def step():
            self.grad += summed(out.grad, self.data.shape)
            other.grad += summed(out.grad, other.data.shape)
        out.step = step
        return out
    def __mul__(self, other):
        other = other if isinstance(other, Tensor) else Tensor(other)
        out = Tensor(self.data * other.data, (self, other))
        def step():
            self.grad += summed(out.grad * other.data, self.data.shape)
            other.grad += summed(out.grad * self.data, other.data.shape)
        out.step = step
        return out
    def tanh(self):
        out = Tensor(np.tanh(self.data), (self,))
        def step():
            self.grad += (1 - out.data**2) * out.grad
        out.step = step
        return out
    def __sub__(self, other):
        return self + other * -1
    def __rsub__(self, other):
        return self * -1 + other
    def backward(self):
        order = []
        def visit(node):
            if node not in order:
                for parent in node.parents:
                    visit(parent)
                order.append(node)
        visit(self)
        self.grad = np.ones(self.data.shape)
        for node in reversed(order):
            node.step()
"""
SCALAR = """
class Value:
    def __init__(self, number, edges=()):
        self.number, self.edges, self.grad = number, edges, 0.0
    def __add__(self, other):
        return Value(self.number + other.number, [(self, 1), (other, 1)])
    def __mul__(self, other):
        return Value(self.number * other.number, [(self, other.number), (other, self.number)])
    def backward(self, upstream=1.0):
        self.grad += upstream
        for parent, derivative in self.edges:
            parent.backward(upstream * derivative)
"""
MISTAKES = {
    "reflected": ("self * -1 + other", "self - other", "wrong-operator-value", "Tensor.__rsub__"),
    "derivative": ("1 - out.data**2", "1 - self.data**2", "wrong-gradient", "Tensor.tanh"),
    "used twice": ("self.grad += (1", "self.grad = (1", "overwritten-gradient", "Tensor.tanh"),
    "visited twice": ("if node not in order:", "if True:", "backward-order", "Tensor.backward"),
    "broadcast": (
        "summed(out.grad * self.data, other.data.shape)",
        "out.grad * self.data",
        "shape-mismatch",
        "Tensor.__mul__",
    ),
}


@pytest.mark.parametrize("source", [ENGINE, SCALAR], ids=["tensor", "scalar"])
def test_a_right_engine_passes(tmp_path, source):
    report = audit(tmp_path, source)
    assert [(s.kind, s.status) for s in report.subjects] == [("autograd", "pass")]


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_gives_one_error_in_its_operator(tmp_path, mistake):
    right, wrong, rule, function = MISTAKES[mistake]
    (error,) = audit(tmp_path, changed(ENGINE, right, wrong)).errors
    assert error.rule == rule
    assert error.function.startswith(function)


SUM = """
    def sum(self, axis=0):
        out = Tensor(self.data.sum(axis), (self,))
        def step():
            self.grad += np.expand_dims(out.grad, axis)
        out.step = step
        return out
"""


def test_a_reduction_is_held_to_its_own_default_axis(tmp_path):
    assert audit(tmp_path, ENGINE + SUM).verdict == "pass"
    (error,) = audit(tmp_path, ENGINE + changed(SUM, "sum(axis)", "sum(axis) + 1")).errors
    assert error.rule == "wrong-operator-value"


UNUSUAL = """
    def cube(self):
        return Value(self.number**3, [(self, 3 * self.number**2)])
    def detach(self):
        return Value(self.number)
    def __neg__(self):
        return self * Value(-1.0)
    def __truediv__(self, other):
        raise TypeError("there is no division")
def relu(x):
    return Value(max(x.number, 0), [(x, x.number > 0)])
"""


@pytest.mark.parametrize(
    ("edit", "blamed"),
    [
        ((), []),
        (("3 * self", "2 * self"), ["Value.cube"]),
        (("x.number > 0", "1"), ["relu"]),
        (("Value(-1.0)", "-1.0"), ["Value.__mul__"]),
    ],
)
def test_an_operator_of_any_name_is_tried_and_must_run(tmp_path, edit, blamed):
    report = audit(tmp_path, changed(SCALAR + UNUSUAL, *edit))
    assert [error.function for error in report.errors] == blamed
    assert report.verdict == ("fail" if blamed else "pass")


def test_a_backward_pass_that_visits_no_node_is_an_error(tmp_path):
    report = audit(
        tmp_path, SCALAR[: SCALAR.index("        self.grad += ")] + "        seen = []\n"
    )
    assert [(e.rule, e.function) for e in report.errors] == [("zero-gradient", "Value.backward")]


def test_an_exponent_may_be_taken_for_a_constant(tmp_path):
    power = """    def __pow__(self, other):
        n = other.data if isinstance(other, Tensor) else other
        out = Tensor(self.data**n, (self,))
        def step():
            self.grad += n * self.data ** (n - 1) * out.grad
        out.step = step
        return out
    def tanh(self):"""
    source = changed(ENGINE, "    def tanh(self):", power)
    assert audit(tmp_path, source).verdict == "pass"
    assert audit(tmp_path, changed(source, "(n - 1)", "n")).verdict == "fail"


def test_a_package_of_the_learners_may_be_called_autograd(tmp_path):
    for folder in ("autograd", "nets"):
        (tmp_path / folder).mkdir()
    (tmp_path / "autograd/tensor.py").write_text(changed(ENGINE, "out.data**2", "out.data"))
    report = audit(tmp_path / "nets", "from autograd.tensor import Tensor\nTensor(1.0).tanh()\n")
    assert [error.function for error in report.errors] == ["Tensor.tanh.step"]


def test_an_engine_may_be_an_array_itself(tmp_path):
    source = """
import numpy as np

class Tensor(np.ndarray):
    def __new__(cls, data, ways=()):
        made = np.array(data, float).view(cls)
        made.ways, made.grad = ways, np.zeros(made.shape)
        return made
    def __add__(self, other):
        return Tensor(np.asarray(self) + np.asarray(other), [(self, 1), (other, 1)])
    def __mul__(self, other):
        a, b = np.asarray(self), np.asarray(other)
        return Tensor(a * b, [(self, b), (other, a)])
    @staticmethod
    def tanh(x):
        out = np.tanh(np.asarray(x))
        return Tensor(out, [(x, 1 - out**2)])
    def backward(self, g=1.0):
        self.grad = self.grad + g
        for node, local in self.ways:
            if isinstance(node, Tensor):
                node.backward(g * local)
"""
    assert audit(tmp_path, source).verdict == "pass"
    assert audit(tmp_path, changed(source, "out**2", "out")).verdict == "fail"


@pytest.mark.parametrize(("limit", "rules"), [(20, []), (2, ["wrong-operator-value"])])
def test_a_guard_against_overflow_may_not_change_ordinary_values(tmp_path, limit, rules):
    source = changed(ENGINE, "tanh(self.data)", f"tanh(self.data.clip(-{limit}, {limit}))")
    assert [error.rule for error in audit(tmp_path, source).errors] == rules
