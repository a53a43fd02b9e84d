"""A fault does not pass because a size of 1, one example or one output happens to hide it."""

import pytest
from support.learners import audit, changed
from support.styles import STEPPING, STORING_LAYERS

LAYER = STORING_LAYERS.partition("class Activation_ReLU")[0]
ONE_BY_ONE = """import numpy as np

class Network:
    def __init__(self, sizes):
        self.W, self.b = np.random.randn(sizes[1], sizes[0]), np.random.randn(sizes[1], 1)

    def train(self, batch, eta):
        dW, db = np.zeros(self.W.shape), np.zeros(self.b.shape)
        for x, y in batch:
            z = np.dot(self.W, x) + self.b
            a = np.tanh(z)
            delta = (a - y) * (1 - np.tanh(z) ** 2)
            dW += np.dot(delta, x.T)
            db += delta
        self.W -= (eta / len(batch)) * dW
        self.b -= (eta / len(batch)) * db

net = Network([4, 1])
data = list(zip(np.random.randn(7, 4, 1), np.random.rand(7, 1, 1)))
for epoch in range(9):
    net.train(data, 0.1)
"""
PREDICTED_FIRST = f"""{STEPPING}
X, Y = np.random.randn(5, 1, 4), np.random.randn(5, 1, 3)
layer = Dense(4, 3)
print(layer.forward(X))
for epoch in range(9):
    for x, y in zip(X, Y):
        layer.backward(layer.forward(x) - y, 0.1)
"""
SCALE = """import numpy as np

def scale_forward(x, gain):
    return x * gain, (x, gain)

def scale_backward(dout, cache):
    x, gain = cache
    return dout * gain, np.sum(dout * x, axis=0) + 0.01 * gain
"""
SHIFT = """import numpy as np

def shift_forward(x, gamma, beta):
    return x * gamma + beta, (x, gamma)

def shift_backward(dout, cache):
    x, gamma = cache
    dgamma, dbeta = np.sum(dout * x, axis=0), np.sum(dout, axis=0)
    return dout * gamma, dgamma, dbeta
"""
ATTENTION = """import numpy as np

class Attention:
    def forward(self, Q, K, V):
        self.Q, self.K, self.V = Q, K, V
        self.A = np.tanh(Q @ K.swapaxes(-1, -2) / np.sqrt(K.shape[-1]))
        return self.A @ V

    def backward(self, dout):
        dS = dout @ self.V.swapaxes(-1, -2) * (1 - self.A**2) / np.sqrt(self.K.shape[-1])
        return dS @ self.K, dS.swapaxes(-1, -2) @ self.Q, self.A.swapaxes(-1, -2) @ dout
"""
RECURRENT = """import numpy as np
X, Y = np.random.randn(3, 5, 2), np.random.randn(5, 4)
U, W = np.random.randn(2, 4), np.random.randn(4, 4) / 3
for step in range(9):
    H = [np.zeros((5, 4))]
    for x in X:
        H.append(np.tanh(x @ U + H[-1] @ W))
    dH, dU, dW = H[-1] - Y, 0, 0
    for t in (2, 1, 0):
        dZ = dH * (1 - H[t + 1] ** 2)
        dU, dW, dH = dU + X[t].T @ dZ, dW + H[t].T @ dZ, dZ @ W.T
    U -= 0.01 * dU
    W -= 0.01 * dW
"""
FAULTS = {
    "a scale that needs one feature": (ATTENTION, " / np.sqrt(self.K.shape[-1])", ""),
    "weights replaced after a sequence": (RECURRENT, "U -=", "U ="),
    "a copy of another gradient": (SHIFT, "dout * x", "dout"),
    "a square of the upstream gradient": (SCALE, "dout * gain", "dout * (gain + dout)"),
    "a bias summed over its units": (LAYER, "axis=0", "axis=1"),
    "a product that needs one unit": (
        LAYER, "np.dot(dvalues, self.weights.T)", "dvalues * self.weights.T",
    ),
    "a step summed over all units": (STEPPING, "rate * dout", "rate * np.sum(dout)"),
    "an update that needs one input": (STEPPING, "rate * dW", "rate * dx"),
    "one rate not divided by m": (ONE_BY_ONE, "(eta / len(batch)) * db", "eta * db"),
    "weights replaced after a prediction": (PREDICTED_FIRST, "self.W -=", "self.W ="),
}  # fmt: skip


@pytest.mark.parametrize(("correct", "right", "wrong"), FAULTS.values(), ids=FAULTS)
def test_it_fails_and_the_correct_file_passes(tmp_path, correct, right, wrong):
    assert audit(tmp_path, correct).verdict == "pass"
    assert audit(tmp_path, changed(correct, right, wrong)).verdict == "fail"


def test_a_single_output_is_not_taken_for_the_cost(tmp_path):
    assert audit(tmp_path, changed(ONE_BY_ONE, "(a - y) * ", "")).verdict != "pass"


def test_a_size_of_1_stays_where_the_layer_runs_with_no_other(tmp_path):
    source = changed(
        LAYER, "self, n_inputs, n_neurons):", "self, number, n_inputs, n_neurons):",
        "self.weights = np", "if number == 1: self.weights = np",
        "np.sum(dvalues, axis=0, keepdims=True)", "dvalues.reshape(1, -1)",
        "self.biases\n", "self.biases\n        return self.output\n",
    )  # fmt: skip
    assert audit(tmp_path, source).verdict != "fail"
