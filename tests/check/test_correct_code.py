"""Correct code never fails, whatever its conventions."""

import pytest
from support.course import CONVENTIONS, MASK
from support.learners import (
    COURSE,
    FUNCTIONS,
    LAYERS,
    LAYERS_SCRIPT,
    LOSS_METHOD,
    ONE_CLASS,
    PAIRS,
    SCRIPT,
    audit,
    changed,
)

import dnn_reference
import shapecheck

RELU = "np.maximum(0, Z), Z"
W_STEP = "self.w2 -= self.lr * self.h.T @ delta2"
MOMENTUM = """
            self.v = [0.9 * v + g for v, g in zip(self.v, gs)]
            for p, v in zip((self.w2, self.b2, self.w1, self.b1), self.v):
                p -= self.lr * v
"""
ADAM = """
            for i, (p, grad) in enumerate(zip((self.w2, self.b2, self.w1, self.b1), gs)):
                self.v[i] = 0.9 * self.v[i] + 0.1 * grad
                self.s[i] = 0.999 * self.s[i] + 0.001 * grad**2
                p -= self.lr * self.v[i] / (np.sqrt(self.s[i]) + 1e-8)
"""
STATEFUL = changed(
    ONE_CLASS[: ONE_CLASS.index(W_STEP)],
    "self.lr = lr",
    "self.lr, self.v, self.s = lr, [0] * 4, [0] * 4",
)
STATEFUL += "grads = gs = [self.h.T @ delta2, delta2.sum(0), X.T @ delta1, delta1.sum(0)]"
SHUFFLED = """order = np.random.default_rng().permutation(len(X))
            X, y = X[order], y[order]
            out = self.forward(X)"""

CORRECT = CONVENTIONS | {
    "a leaky relu by relu's name": changed(
        COURSE, RELU, "np.maximum(0.1 * Z, Z), Z", MASK, "dZ[cache <= 0] *= 0.1"
    ),
    "an activation of its own": changed(
        COURSE, RELU, "np.log1p(np.exp(Z)), Z", MASK, "dZ = dZ / (1 + np.exp(-cache))"
    ),
    "own functions": FUNCTIONS,
    "one class": ONE_CLASS,
    "a factor on the whole step": changed(ONE_CLASS, "(out - y)", "3 * (out - y)"),
    "weight decay in the step": changed(
        ONE_CLASS,
        "T @ delta2",
        "T @ delta2 + self.lr * 0.01 * self.w2",
        "T @ delta1",
        "T @ delta1 + self.lr * 0.01 * self.w1",
    ),
    "shuffled examples": changed(ONE_CLASS, "out = self.forward(X)", SHUFFLED),
    "momentum": STATEFUL + MOMENTUM,
    "adam": STATEFUL + ADAM,
    "layers in a script": LAYERS + LAYERS_SCRIPT,
    "layers with no script": LAYERS,
    "one example at a time": PAIRS,
    "a loss method": LOSS_METHOD,
    "a bare script": SCRIPT,
    "m from the data that it trains on": changed(FUNCTIONS, "    m = X.shape[1]\n", "")
    + """
X, Y = np.random.randn(30, 9), np.eye(3)[np.arange(9) % 3].T
m = X.shape[1]
params = init([30, 20, 17, 3])
for i in range(1000):
    A3, cache = forward(X, params)
    update(params, backward(A3, Y, cache, params), 0.1)
""",
}


@pytest.mark.parametrize("source", CORRECT.values(), ids=CORRECT)
def test_it_passes(tmp_path, source):
    report = audit(tmp_path, source)
    assert report.verdict == "pass", report


@pytest.mark.parametrize("seed", [1, 2])
def test_the_reference_passes_with_any_seed(seed):
    report = shapecheck.check(dnn_reference, seed=seed)
    assert report.verdict == "pass", report


def test_the_report_says_what_was_found_and_assumed(tmp_path):
    found = " ".join(audit(tmp_path, ONE_CLASS).found)
    for fact in (
        "Net, called by us",
        "examples as rows",
        "tanh, sigmoid",
        "squared error was assumed",
    ):
        assert fact in found


def test_two_classes_biases_have_no_factor_of_their_own_under_adam(tmp_path):
    source = """import numpy as np
X, Y = np.random.randn(12, 4), np.eye(2)[np.arange(12) % 2]
W, b = np.random.randn(4, 2), np.zeros(2)
m, v = [np.zeros((4, 2)), np.zeros(2)], [np.zeros((4, 2)), np.zeros(2)]
for t in range(1, 11):
    E = np.exp(X @ W + b)
    d = (E / E.sum(axis=1, keepdims=True) - Y) / 12
    for i, (p, g) in enumerate([(W, X.T @ d), (b, d.sum(axis=0))]):
        m[i] = 0.9 * m[i] + 0.1 * g
        v[i] = 0.999 * v[i] + 0.001 * g**2
        p -= 0.01 * (m[i] / (1 - 0.9**t)) / (np.sqrt(v[i] / (1 - 0.999**t)) + 1e-8)
"""
    report = audit(tmp_path, source)
    assert report.verdict == "pass", report


def test_weights_that_are_updated_one_by_one_and_put_together_keep_their_shape(tmp_path):
    source = """import numpy as np
def moved(old, slope):
    return old - 0.01 * slope
w = np.random.rand(4).reshape(4, 1)
for x, y in [(0, 1), (2, 0), (3, 1)] * 10:
    g, h = np.maximum(0, x * w[0, 0] + 0.1), np.maximum(0, x * w[1, 0] + 0.1)
    out = np.maximum(0, g * w[2, 0] + h * w[3, 0])
    d = out - y
    cost = 0.5 * d**2
    slopes = [d * w[2, 0] * np.where(g > 0, 1, 0) * x, d * w[3, 0] * (h > 0) * x, d * g, d * h]
    w = np.array([moved(w[k, 0], slopes[k]) for k in range(4)]).reshape(4, 1)
"""
    report = audit(tmp_path, source)
    assert not report.errors, report


def test_a_product_may_be_transposed_before_its_bias_and_softmax(tmp_path):
    source = """import numpy as np
X, Y = np.random.randn(12, 4), np.eye(3)[np.arange(12) % 3]
W, b = np.random.randn(4, 3), np.zeros((1, 3))
for step in range(10):
    E = np.exp(np.dot(W.T, X.T).T + b)
    d = E / E.sum(axis=1, keepdims=True) - Y
    W -= 0.1 * X.T @ d
    b -= 0.1 * d.sum(axis=0)
"""
    report = audit(tmp_path, source)
    assert report.verdict == "pass", report
    wrong = audit(tmp_path, changed(source, "E.sum(axis=1", "E.sum(axis=0"))
    assert [error.rule for error in wrong.errors] == ["softmax-axis"]


def test_a_softmax_may_be_worked_out_class_by_class(tmp_path):
    source = """import numpy as np
X, W = np.random.randn(12, 4), np.random.randn(4, 3)
for i in range(12):
    z, g = np.zeros(3), np.zeros((4, 3))
    for j in range(3):
        z[j] = X[i] @ W[:, j]
    for j in range(3):
        g[:, j] += (np.exp(z[j]) / np.sum(np.exp(z)) - (1 if j == i % 3 else 0)) * X[i]
    W -= 0.1 * g
"""
    report = audit(tmp_path, source)
    assert not report.errors, report
