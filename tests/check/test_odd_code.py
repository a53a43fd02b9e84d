"""Habits that real files have, each written afresh. None may fail correct code or pass a fault."""

import pytest
from support.learners import (
    COURSE,
    FUNCTIONS,
    LAYERS,
    LAYERS_SCRIPT,
    LOSS_METHOD,
    ONE_CLASS,
    TRAINER,
    audit,
    changed,
    errors,
)

HELPERS = COURSE[: COURSE.index("def initialize")]
LOOP = """
def train(X, Y, sizes, lr=0.1, lambd=0.0, keep_prob=1.0, epochs=500):
    assert lambd == 0 or keep_prob == 1
    params = init(sizes)
    W1 = params["W1"]
    for epoch in range(epochs):
        A3, cache = forward(X, params, keep_prob)
        cost = loss(A3, Y, params, lambd)
        update(params, backward(A3, Y, cache, params, lambd), lr)
    return params
"""
SAMPLED = """
    def train(self, X, y, learning_rate=1e-3, reg=1e-5, num_iters=100, batch_size=200):
        for it in range(num_iters):
            picks = np.random.choice(len(X), batch_size)
            loss, grads = self.loss(X[picks], y[picks], reg)
            for key in self.params:
                self.params[key] -= learning_rate * grads[key]
"""
DOTTED = "np.sum(Y @ np.log(AL).T + (1 - Y) @ np.log(1 - AL).T)"
MARKS = "    # YOUR CODE STARTS HERE\n\n    # YOUR CODE ENDS HERE"
LOOSE = """
import numpy as np

def init(n_x, n_h, n_y):
    W1, W2 = np.random.randn(n_x, n_h) * 0.01, np.random.randn(n_h, n_y) * 0.01
    b1, b2 = np.zeros((1, n_h)), np.zeros((1, n_y))
    return W1, b1, W2, b2

def softmax(Z):
    E = np.exp(Z - Z.max(axis=1, keepdims=True))
    return E / E.sum(axis=1, keepdims=True)

def forward(X, W1, b1, W2, b2):
    A1 = np.tanh(X @ W1 + b1)
    Z2 = A1 @ W2 + b2
    A2 = softmax(Z2)
    cache = (X, A1, Z2, A2)
    return A2, cache

def loss(y_true, y_pred):
    return -np.sum(y_true * np.log(y_pred)) / len(y_true)

def backward(cache, W2, y_true):
    X, A1, _, A2 = cache
    dZ2 = (A2 - y_true) / len(X)
    dZ1 = dZ2 @ W2.T * (1 - A1**2)
    dW1, dW2 = X.T @ dZ1, A1.T @ dZ2
    db1, db2 = dZ1.sum(axis=0, keepdims=True), dZ2.sum(axis=0, keepdims=True)
    return dW1, db1, dW2, db2
"""
UPDATING = """
import numpy as np

class Net:
    def __init__(self, n_x, n_h, n_y, lr=0.5):
        self.W1, self.W2, self.lr = np.random.randn(n_x, n_h), np.random.randn(n_h, n_y), lr

    def forward(self, X):
        self.A1 = np.tanh(X @ self.W1)
        return 1 / (1 + np.exp(-self.A1 @ self.W2))

    def cost(self, A2, Y):
        return -np.sum(Y * np.log(A2) + (1 - Y) * np.log(1 - A2)) / len(Y)

    def backward(self, X, Y, A2):
        dZ2 = (A2 - Y) / len(X)
        dW1, dW2 = X.T @ (dZ2 @ self.W2.T * (1 - self.A1**2)), self.A1.T @ dZ2
        self.W1 -= self.lr * dW1
        self.W2 -= self.lr * dW2
        return {"dW1": dW1, "dW2": dW2}
"""
ADAM = """
def update_parameters_with_adam(parameters, grads, v, s, t, learning_rate):
    for key in parameters:
        v[key] = 0.9 * v[key] + 0.1 * grads["d" + key]
        s[key] = 0.999 * s[key] + 0.001 * grads["d" + key] ** 2
        step = v[key] / (1 - 0.9**t) / (np.sqrt(s[key] / (1 - 0.999**t)) + 1e-8)
        parameters[key] = parameters[key] - learning_rate * step

def model(X, Y, layers_dims, learning_rate=0.001, num_epochs=1000):
    parameters = initialize_parameters_deep(layers_dims)
    v, s = ({key: 0 * value for key, value in parameters.items()} for _ in "vs")
    for i in range(num_epochs):
        AL, caches = L_model_forward(X, parameters)
        grads = L_model_backward(AL, Y, caches)
        update_parameters_with_adam(parameters, grads, v, s, i + 1, learning_rate)
"""
NORMALISED = """
class BatchNorm:
    def __init__(self, n):
        self.gamma, self.beta = np.ones((1, n)), np.zeros((1, n))

    def forward(self, x):
        self.std = np.sqrt(x.var(axis=0) + 1e-5)
        self.unit = (x - x.mean(axis=0)) / self.std
        return self.gamma * self.unit + self.beta

    def backward(self, grad):
        self.dgamma, self.dbeta = (grad * self.unit).sum(axis=0), grad.sum(axis=0)
        g = grad * self.gamma
        return (g - g.mean(axis=0) - self.unit * (g * self.unit).mean(axis=0)) / self.std

    def step(self, lr):
        self.gamma -= lr * self.dgamma
        self.beta -= lr * self.dbeta
"""
ONLINE = changed(
    ONE_CLASS,
    "X, y, epochs=5000):\n        for epoch in range(epochs):\n",
    "inputs, labels, epochs=5000):\n      for epoch in range(epochs):\n        total = 0\n"
    "        for X, y in zip(inputs[:, None], labels[:, None]):\n",
)
OUTPUT = "out = self.forward(X)"

CORRECT = {
    "a backward pass that updates, and returns its gradients too": UPDATING,
    "a test of the initialiser with other sizes": changed(
        COURSE, "    return AL, caches", "    assert AL.shape[0] == 1\n    return AL, caches"
    )
    + "def try_it():\n    print(initialize_parameters_deep([5, 4, 3]))\n",
    "the output again in a cache of small values": LOOSE,
    "one regulariser at a time, and a stale name for W1": FUNCTIONS + LOOP,
    "sampled batches": LOSS_METHOD + SAMPLED,
    "Adam in the course's loop": COURSE + ADAM,
    "batch normalisation": LAYERS
    + NORMALISED
    + changed(LAYERS_SCRIPT, "64), ", "64), BatchNorm(64), "),
    "a step for each example": ONLINE,
    "a sigmoid with a gain": changed(
        ONE_CLASS, "exp(-(", "exp(-2 * (", "(out - y)", "2 * (out - y)"
    ),
    "a pause for the reader": "import time\n"
    + changed(ONE_CLASS, OUTPUT, f"{OUTPUT}; time.sleep(0.5)"),
    "missing helpers that return no cache": "import numpy as np\nfrom utils import *\n"
    + changed(COURSE, HELPERS, "", "= sigmoid(Z)", "= sigmoid(Z), Z", "= relu(Z)", "= relu(Z), Z"),
    "summed gradients under a mean cost, which the rate makes up for": changed(
        LAYERS + LAYERS_SCRIPT, " / len(out)", ""
    ),
    "a cost that training does not use": ONE_CLASS
    + "def demo_loss(y, out):\n    return y.T @ out\n",
}


@pytest.mark.parametrize("source", CORRECT.values(), ids=CORRECT)
def test_it_passes(tmp_path, source):
    report = audit(tmp_path, source)
    assert report.verdict == "pass", report


MISTAKES = {
    "L2 in no gradient, under a loop": (
        changed(LOSS_METHOD + SAMPLED, "2 * reg", "0"),
        ("missing-l2", "TwoLayerNet.loss"),
    ),
    "the loop never updates": (
        changed(FUNCTIONS + LOOP, "update(params, backward(", "print(params, backward("),
        ("no-update", "backward"),
    ),
    "the loop starts over": (
        changed(
            COURSE + TRAINER,
            "        AL,",
            "        parameters = initialize_parameters_deep(layers_dims)\n        AL,",
        ),
        ("restarted-training", "initialize_parameters_deep"),
    ),
    "Adam goes uphill": (
        changed(COURSE + ADAM, "] - learning_rate * step", "] + learning_rate * step"),
        ("wrong-sign", "update_parameters_with_adam"),
    ),
    "a total that outlives its step": (
        changed(
            ONLINE,
            "self.w2 -= self.lr * self.h.T @ delta2",
            "total = total + self.h.T @ delta2; self.w2 -= self.lr * total",
        ),
        ("stale-gradient", "Net.train"),
    ),
    "right for one example only": (
        changed(ONE_CLASS, "X.T @", "X.reshape(-1, len(X)) @"),
        ("wrong-gradient", "Net.train"),
    ),
    "a misspelt attribute": (
        changed(ONE_CLASS, "self.h**2", "self.hidden**2"),
        ("undefined-name", "Net.train"),
    ),
    "a cost that is right for one output only, with sizes in an array": (
        changed(COURSE, "np.sum(Y * np.log(AL) + (1 - Y) * np.log(1 - AL))", DOTTED)
        + TRAINER
        + "L_layer_model(np.random.randn(4, 6), np.eye(3, 6), np.array([4, 5, 3]))\n",
        ("wrong-cost", "compute_cost"),
    ),
    "a rate under another name": (
        changed(COURSE, "learning_rate", "learning_rates", "range(1, L + 1)", "range(1, L)"),
        ("skipped-update", "update_parameters"),
    ),
    "work written above the template's marks": (
        changed(COURSE, "keepdims=True) / m", f"keepdims=True)\n{MARKS}"),
        ("missing-average", "linear_backward"),
    ),
    "a syntax error in the cost": (
        changed(COURSE, "m = Y.shape[1]", "m = Y.shape[1"),
        ("syntax-error", "compute_cost"),
    ),
}


@pytest.mark.parametrize(("source", "error"), MISTAKES.values(), ids=MISTAKES)
def test_it_fails(tmp_path, source, error):
    assert errors(audit(tmp_path, source)) == [error]


UNDECIDED = {
    "it wants a table": changed(ONE_CLASS, OUTPUT, "out = self.forward(X.values)"),
    "an entry that only the loop adds": changed(
        COURSE, "    A = X\n", "    A = X * parameters['scale']\n"
    ),
    "sizes of its own kind": changed(COURSE, "layer_dims[l], 1)", "layer_dims[l]['units'], 1)"),
    "an m that we cannot vouch for": changed(FUNCTIONS + LOOP, "    m = X.shape[1]\n", "")
    + "X, Y = read_table()\nm = len(X)\ntrain(X, Y, [4, 3, 3, 2])\n",
}


@pytest.mark.parametrize("source", UNDECIDED.values(), ids=UNDECIDED)
def test_what_may_come_from_our_call_is_left_unchecked(tmp_path, source):
    report = audit(tmp_path, source)
    assert report.verdict == "unchecked", report


def test_a_deep_script_whose_examples_all_get_one_output_passes(tmp_path):
    layers = range(1, 7)
    start = [
        "import numpy as np",
        "X, Y = np.random.randn(6, 9), np.ones((1, 9))",
        "m = X.shape[1]",
    ]
    forward, backward, update = [], [], []
    for l in layers:
        units, below = 1 if l == 6 else 6, f"A{l - 1}" if l > 1 else "X"
        slope = "A6 - Y" if l == 6 else f"W{l + 1}.T @ dZ{l + 1} * A{l} * (1 - A{l})"
        start += [f"W{l} = np.random.randn({units}, 6) * 0.4", f"b{l} = np.zeros(({units}, 1))"]
        forward += [f"A{l} = 1 / (1 + np.exp(-(W{l} @ {below} + b{l})))"]
        backward[:0] = [
            f"dZ{l} = {slope}",
            f"dW{l} = dZ{l} @ {below}.T / m",
            f"db{l} = dZ{l}.sum(axis=1, keepdims=True) / m",
        ]
        update += [f"W{l} -= 0.01 * dW{l}", f"b{l} -= 0.01 * db{l}"]
    loop = [f"    {line}" for line in forward + backward + update]
    report = audit(tmp_path, "\n".join([*start, "for i in range(10):", *loop]))
    assert report.verdict == "pass", report


def test_a_crash_is_shown_in_the_layout_that_gets_furthest(tmp_path):
    [error] = audit(tmp_path, changed(LOOSE, "A1 @ W2", "A1 @ W2.T")).errors
    assert "W2.T" in error.source


def test_an_object_that_a_missing_package_left_half_made_is_no_mistake(tmp_path):
    source = """
import numpy as np
import a_form_library as form

class Net:
    def build(self, sizes):
        self.W = np.random.randn(3, sizes[0])

    def forward(self, X):
        return X @ self.W

net, sizes = Net(), []
for size in form.ask("sizes"):
    sizes.append(size)
net.build(sizes)
net.forward(np.ones((2, 3)))
"""
    assert audit(tmp_path, source).errors == ()


def test_single_weights_that_are_drawn_together_pass_on_inputs_of_zero(tmp_path):
    source = """
import numpy as np
u, v = np.random.uniform(-1, 1, 2)
[c] = np.random.uniform(-1, 1, 1)
for epoch in range(40):
    for p, q, y in [(0, 0, 0), (0, 1, 1), (1, 0, 1), (1, 1, 1)]:
        a = 1 / (1 + np.exp(-(p * u + q * v + c)))
        d = (y - a) * a * (1 - a)
        u += 0.5 * d * p
        v += 0.5 * d * q
        c += 0.5 * d
"""
    assert audit(tmp_path, source).verdict == "pass"
