"""Weight decay beside a gradient is a convention. In the place of one, it is a mistake."""

import numpy as np
import pytest
from support.learners import audit, changed

from shapecheck import check_gradients

DENSE = """
import numpy as np
class Dense:
    def __init__(self, n_in, n_out):
        self.weights, self.bias = np.random.randn(n_in, n_out), np.zeros(n_out)
    def forward(self, x):
        self.x = x
        return x @ self.weights + self.bias
    def backward(self, dout, lr):
        dx = dout @ self.weights.T
        dW = self.x.T @ dout
        dW += 0.01 * self.weights
        self.weights -= lr * dW
        self.bias -= lr * dout.sum(0)
        return dx
"""
STORING = changed(DENSE, "self.weights -= lr * dW", "self.dW = dW").replace(", lr)", ")")
STORING = changed(STORING, "self.bias -= lr *", "self.db = 0.01 * self.bias +")
TRAINING = """
X, Y, layer = np.random.randn(20, 4), np.random.randn(20, 2), Dense(4, 2)
for step in range(5):
    layer.backward((layer.forward(X) - Y) / 20, 0.1)
"""


def test_stored_gradients_may_hold_a_decay_where_there_is_no_cost(tmp_path):
    assert audit(tmp_path, STORING).verdict == "pass"


@pytest.mark.parametrize("source", [DENSE, STORING, DENSE + TRAINING], ids=range(3))
def test_weights_that_get_only_their_decay_fail_for_that(tmp_path, source):
    (error,) = audit(tmp_path, changed(source, "dW +=", "dW =")).errors
    assert error.rule == "only-decay"
    assert "dW = 0.01" in error.source


def test_the_weights_and_not_the_examples_are_said_to_lack_an_update(tmp_path):
    (error,) = audit(tmp_path, changed(DENSE, "self.weights -= lr * dW", "") + TRAINING).errors
    assert error.message == "self.weights is never updated"


def test_check_gradients_names_it_too():
    W = np.random.default_rng(0).normal(size=(4, 3))
    report = check_gradients(lambda W: np.sin(W).sum() + (W**2).sum(), lambda W: 2 * W, W)
    assert [error.rule for error in report.errors] == ["only-decay"]


def test_nothing_is_said_of_the_activations_in_a_stack_that_we_made(tmp_path):
    assert not audit(tmp_path, DENSE).findings
