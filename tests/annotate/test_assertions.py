"""What `annotate` writes inside functions, and the faults that it then catches."""

import runpy

import numpy as np
import pytest
from support.annotating import shapes, written
from support.learners import changed

from shapecheck import ShapeError, checks_off

STORES = """import numpy as np

class Stack:
    def __init__(self, sizes):
        self.W = {}
        for i in range(1, len(sizes)):
            self.W[i] = np.random.randn(sizes[i], sizes[i - 1])

    def forward(self, x):
        self.x, self.outputs = x, []
        if x.size: self.first = x[0]
        for i in self.W:
            x = np.tanh(self.W[i] @ x)
            self.outputs.append(x)
        self.means = np.mean(x, axis=1, keepdims=True)

def flattened(x, into):
    N, C, H = x.shape
    into["rows"] = x.reshape(N, -1)

def guesses(x):
    scores = 2 * x
    print(scores.argmax(axis=0))

guesses(np.ones((3, 7)))
Stack([3, 4]).forward(np.ones((3, 7)))
flattened(np.ones((2, 3, 4)), {})
"""


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    return written(tmp_path_factory.mktemp("stores"), STORES)


def run(folder, source):
    (folder / "changed.py").write_text(source)
    return runpy.run_path(str(folder / "changed.py"))


@pytest.mark.parametrize(
    ("old", "new", "function"),
    [
        ("sizes[i], sizes[i - 1])\n", "sizes[i], sizes[i - 1]).T\n", "Stack.__init__"),
        ("np.tanh(self.W[i] @ x)", "np.tanh(self.W[i] @ x).T", "Stack.forward"),
        ("2 * x", "2 * x.T", "guesses"),
        (", keepdims=True", "", "Stack.forward"),
        ("reshape(N, -1)", "reshape(N, -1).T", "flattened"),
    ],
)
def test_an_array_that_is_stored_is_checked_in_its_own_function(
    stores, tmp_path, old, new, function
):
    with pytest.raises(ShapeError) as raised:
        run(tmp_path, stores.replace(old, new, 1))
    assert raised.value.findings[0].function == function


def test_a_lost_keepdims_that_numpy_would_take_is_caught(tmp_path):
    source = "import numpy as np\ndef step(D, b):\n    db = D.sum(0, keepdims=True)\n"
    source += "    P = D / D.sum(1, keepdims=True)\n    b -= db * P.max()\n"
    text = written(tmp_path, f"{source}step(np.ones((5, 3)), np.ones((1, 3)))\n")
    assert "assert_shape(P" not in text
    (tmp_path / "net.py").write_text(changed(text, "0, keepdims=True", "0"))
    with pytest.raises(ShapeError, match="db"):
        runpy.run_path(str(tmp_path / "net.py"))


def test_a_call_that_numpy_refuses_too_costs_a_function_no_hints(tmp_path):
    source = "import numpy as np\ndef scaled(X, s):\n    return X * s\n"
    source += "scaled(np.ones((5, 3)), np.ones(3))\nscaled(np.ones((5, 3)), np.ones(4))\n"
    assert shapes(written(tmp_path, source))["scaled"] == ["n k", "k", "n k"]


def test_a_return_in_a_loop_of_a_module_that_is_left_as_it_is(tmp_path):
    (tmp_path / "rows.py").write_text("def first(X):\n    for row in X:\n        return row\n")
    source = "import numpy as np, rows\ndef twice(X):\n    return 2 * rows.first(X)\n"
    source += "X = np.ones((5, 3))\nfor _ in range(999):\n    twice(X)\n"
    assert len(shapes(written(tmp_path, source))["twice"]) == 2


def test_assertions_hold_at_another_depth_and_with_checks_off(stores, tmp_path):
    stack = run(tmp_path, stores)["Stack"]([5, 2, 6, 3])
    stack.forward(np.ones((5, 9)))
    with checks_off():
        run(tmp_path, stores)
    assert stack.means.shape == (3, 1)
