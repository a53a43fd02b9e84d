"""Slips that the plain comparison of one step misses, or would give the wrong name."""

import pytest
from support.learners import audit, changed

MEASURING = """
import numpy as np
X, Y = np.random.randn(20, 5), np.random.randint(0, 2, (20, 2))
W = [np.random.randn(5, 4), np.random.randn(4, 2)]
for epoch in range(30):
    H = np.tanh(X @ W[0])
    E = -Y + H @ W[1]
    gradients = [X.T @ (E @ W[1].T * (1 - H**2)), H.T @ E]
    for k in (0, 1):
        W[k] -= 0.01 * gradients[k]
        print(np.sum((np.tanh(X @ W[0]) @ W[1] - Y) ** 2))
"""
COST = "    cost = np.sum((H @ W[1] - Y) ** 2)\n    gradients ="
LONE_RELU = """
import numpy as np
X, Y = np.random.rand(6, 3), np.random.rand(6, 1)
U, V = np.random.rand(3, 4), np.random.rand(4, 1)
for k in range(30):
    x, y = X[k % 6 : k % 6 + 1], Y[k % 6]
    h = np.tanh(x @ U)
    a = np.maximum(h @ V, 0)
    cost = np.sum((a - y) ** 2)
    d = (a - y) * (1.0 if a > 0 else 0.0)
    U -= 0.1 * x.T @ (d @ V.T * (1 - h**2))
    V -= 0.1 * h.T @ d
"""
LOSS = """
class {}Loss:
    def forward(self, y_true, y_pred):
        return np.mean({})

    def backward(self, y_true, y_pred):
        return {} / y_true.size
"""
LOSSES = "import numpy as np\n" + "".join(
    LOSS.format(*each)
    for each in [
        ("Squared", "(y_pred - y_true) ** 2", "2 * (y_pred - y_true)"),
        ("Quartic", "(y_pred - y_true) ** 4", "4 * (y_pred - y_true) ** 3"),
        ("Absolute", "np.abs(y_pred - y_true)", "np.sign(y_pred - y_true)"),
    ]
)
RIGHT = {
    "a cost in the middle of the update": MEASURING,
    "a pass between a gradient with its decay and the update": changed(
        MEASURING,
        *("    for k in", "    gradients[0] += 0.1 * W[0]\n    hidden()\n    for k in"),
        *(
            "np.tanh(X @ W[0])",
            "hidden()",
            "for epoch",
            "hidden = lambda: np.tanh(X @ W[0])\nfor epoch",
        ),
    ),
    "a lone ReLU whose derivative is a branch": LONE_RELU,
    "losses that all leave their sign to the update": changed(LOSSES, "/ y_true", "/ -y_true"),
}
WRONG = {
    "missing-slope": (changed(LONE_RELU, " * (1.0 if a > 0 else 0.0)", ""), "d = "),
    "repeated-update": (
        changed(MEASURING, "        print", "        W[0] -= 0.01 * gradients[0]\n        print"),
        "W[0] -= ",
    ),
    "wrap-around": (
        changed(MEASURING, "(20, 2))", "(20, 2), 'uint8')", "    gradients =", COST),
        "-Y",
    ),
    "wrong-sign": (changed(LOSSES, "sign(y_pred - y_true)", "sign(y_true - y_pred)"), "np.sign"),
}


@pytest.mark.parametrize("name", RIGHT)
def test_what_only_looks_like_a_slip_passes(tmp_path, name):
    report = audit(tmp_path, RIGHT[name])
    assert report.verdict == "pass", report


@pytest.mark.parametrize("rule", WRONG)
def test_the_slip_is_named_on_its_line(tmp_path, rule):
    source, line = WRONG[rule]
    report = audit(tmp_path, source)
    assert [error.rule for error in report.errors] == [rule], report
    assert line in report.errors[0].source
