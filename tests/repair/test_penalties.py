"""A fix leaves an L2 term as its author meant it, however small that term is."""

import pytest
from support.learners import changed
from support.repairs import new_lines, saved

from shapecheck import check

PENALISED = """import numpy as np
X, Y = np.random.randn(12, 4), np.random.randn(12, 3)
W1, W2, b2 = np.random.randn(4, 6), np.random.randn(6, 3), np.zeros(3)
reg, m = 5e-6, len(X)
for epoch in range(9):
    H = np.tanh(X @ W1)
    miss = H @ W2 + b2 - Y
    loss = 0.5 * np.sum(miss**2) / m + 0.5 * reg * np.sum(W1**2) + 0.5 * reg * np.sum(W2**2)
    low = miss @ W2.T * (1 - H**2)
    dW1 = 1 / m * X.T.dot(low) + reg * W1
    dW2 = H.T @ miss / m
    dW2 += reg * W2
    W1 -= 0.1 * dW1
    W2 -= 0.1 * dW2
    b2 -= 0.1 * miss.mean(axis=0)
"""
DECAYED = changed(PENALISED, "5e-6", "0.01", "    loss = ", "    # loss = ")
LAYER = """import numpy as np

class Dense:
    def __init__(self, decay=0.001):
        self.W, self.b, self.decay = np.random.randn(4, 3), np.zeros(3), decay

    def forward(self, x):
        self.x = x
        return x @ self.W + self.b

    def backward(self, dout, rate):
        dW_decay = 2 * self.decay * self.W
        dW = self.x.T @ dout
        dW += dW_decay
        self.W -= rate * dW
        self.b -= rate * dout.sum(axis=0)

X, Y = np.random.randn(8, 4), np.random.randn(8, 3)
layer = Dense()
for _ in range(9):
    layer.backward(layer.forward(X) - Y, 0.01)
"""
MISTAKES = {
    "not shrunk away": (PENALISED, "np.sum(W2**2)", "np.mean(W2**2)"),
    "not divided by m": (DECAYED, "1 / m * X.T", "1 * X.T"),
    "not replaced": (LAYER, "dW += dW_decay", "dW = dW_decay"),
}


@pytest.mark.parametrize(("correct", "right", "wrong"), MISTAKES.values(), ids=MISTAKES)
def test_the_term_is_kept(tmp_path, correct, right, wrong):
    [finding] = check(saved(tmp_path, changed(correct, right, wrong))).errors
    due = [line.strip() for line in correct.split("\n") if right in line]
    assert new_lines(finding) in (due, ["dW1 = 1 * X.T.dot(low) / m + reg * W1"])


def test_a_term_that_the_cost_lacks_is_not_shrunk(tmp_path):
    source = changed(PENALISED, " + 0.5 * reg * np.sum(W2**2)", "", "5e-6", "1e-5")
    [finding] = check(saved(tmp_path, source)).errors
    assert not any(line.startswith("dW2") for line in new_lines(finding))
