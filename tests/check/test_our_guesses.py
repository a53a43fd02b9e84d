"""What only a guess of ours makes look wrong is no error, and what we could not run is no pass."""

import pytest
from support.learners import audit, changed
from support.scripts import base

DENSE = """
import numpy as np

class Dense:
    def __init__(self, n_in, n_out):
        self.W = np.random.randn(n_in, n_out)

    def forward(self, x):
        self.x = x
        return x @ self.W

    def backward(self, dout):
        self.dW = self.x.T @ dout
        return dout @ self.W.T
"""
FLIP = """
class Flip:
    def forward(self, x):
        return -2 * x

    def backward(self, dout):
        return -2 * dout
"""
RIGHT = {
    "one output's error is the last factor of a step": """
import numpy as np
W, v = np.random.randn(4, 3), np.random.randn(4, 1)
for x, t in zip(np.random.randn(30, 3, 1), [0, 1] * 15):
    h = np.tanh(W @ x)
    out = 1 / (1 + np.exp(-v.T @ h))
    top = (t - out) * out * (1 - out)
    low = v @ top * (1 - h**2)
    v = v + 0.5 * h * top
    W = W + 0.5 * low @ x.T
""",
    "a gradient starts from its penalty, and is taken again and again": """
import numpy as np
X, Y, W = np.random.randn(9, 4), np.random.randn(9, 3), np.random.randn(4, 3)
def loss(W):
    miss = X @ W - Y
    dW = 0.2 * W
    dW += X.T @ miss
    return np.sum(miss**2) / 2 + 0.1 * np.sum(W**2), dW
for attempt in range(4):
    print(loss(W)[0])
for step in range(30):
    W -= 0.01 * loss(W)[1]
""",
    "weight decay is subtracted from a step that is added": """
import numpy as np
X, Y, W = np.random.randn(9, 4), np.random.randn(9, 3), np.random.randn(4, 3)
for step in range(30):
    W += 0.01 * (X.T @ (Y - X @ W) - 0.2 * W)
""",
    "a missing module may define the data": (
        "from course_helpers import *\n"
        + DENSE
        + "def show(X):\n    return Dense(3, 2).forward(X)\nshow(X)\n"
    ),
    "dropout keeps a whole number of units": """
import numpy as np
class Dropout:
    def __init__(self, keep_prob):
        self.keep_prob = keep_prob
    def forward(self, x):
        n = x.shape[1]
        self.mask = np.random.permutation(n) < round(self.keep_prob * n)
        return x * self.mask / self.keep_prob
    def backward(self, dout):
        return dout * self.mask / self.keep_prob
""",
    "a backward function is given the output under the input's name": """
import numpy as np
def tanh_forward(X):
    return np.tanh(X)
def tanh_backward(X, delta):
    return delta * (1 - X**2)
def both(Z, delta):
    A = tanh_forward(Z)
    return tanh_backward(A, delta)
""",
    "a score that rises is no cost": """
import numpy as np
def forward(X, W):
    return X @ W
def backward(X, Y, out):
    return X.T @ (out - Y)
def closeness(out, Y):
    return -np.sum((out - Y) ** 2)
def init(n_in, n_out):
    return np.random.randn(n_in, n_out)
""",
    "an optimiser takes a dict for each layer": """
import numpy as np
class Momentum:
    def __init__(self, parameters, rate=0.1):
        self.parameters, self.rate = parameters, rate
        self.moves = [dict.fromkeys(layer, 0) for layer in parameters]
    def update(self, gradients):
        for layer, given, move in zip(self.parameters, gradients, self.moves):
            for key in layer.keys():
                move[key] = 0.9 * move[key] - self.rate * given[key]
                layer[key] += move[key]
""",
}


@pytest.mark.parametrize("source", RIGHT.values(), ids=RIGHT)
def test_it_passes(tmp_path, source):
    assert audit(tmp_path, source).verdict == "pass"


def test_an_imported_base_class_is_not_unfinished(tmp_path):
    (tmp_path / "base.py").write_text("class Layer:\n    def forward(self, x):\n        pass\n")
    assert not audit(tmp_path, "from base import Layer\nimport numpy as np\n").errors


def test_a_network_that_we_cannot_run_does_not_pass_by_the_layers_that_it_imports(tmp_path):
    (tmp_path / "parts.py").write_text(DENSE + FLIP)
    source = """
from parts import Dense, Flip
class Net:
    def __init__(self, n_in, n_hidden, n_out):
        self.layers = [Dense(n_in, n_hidden), Flip(), Dense(n_hidden, n_out)]
    def forward(self, x):
        for layer in self.layers:
            x = layer.forward(x)
        return x
    def gradient(self, x, t):
        dout, layers = self.forward(x) - t, self.layers[::-1]
        for layer in layers:
            dout = layer.backward(dout)
        return self.layers[0].dW, self.layers[2].dW
"""
    assert audit(tmp_path, source).verdict == "pass"
    assert audit(tmp_path, changed(source, "layer.back", "layers.back")).verdict != "pass"


def test_a_training_that_crashes_in_the_middle_of_its_update_does_not_pass(tmp_path):
    source = """
import numpy as np
table = np.loadtxt("missing.csv", delimiter=",")
X, Y = table[:20, 1:6], table[:20, 6:9]
weights = [np.random.randn(5, 3), np.zeros(3)]
for step in range(30):
    miss = X @ weights[0] + weights[1] - Y
    for array, gradient in zip(weights, (X.T @ miss, miss.sum(axis=0))):
        array -= 1e-9 * gradient
"""
    assert audit(tmp_path, source).verdict == "pass"
    assert audit(tmp_path, changed(source, "axis=0", "axis=1")).verdict != "pass"


def test_an_optimiser_that_we_cannot_run_does_not_pass_beside_a_right_layer(tmp_path):
    adagrad = """
class Adagrad:
    def update(self, weights, gradient):
        self.total = getattr(self, "total", 0) + gradient**2
        weights -= 0.1 * gradient / (np.sqrt(self.total) + 1e-8)
"""
    assert audit(tmp_path, DENSE + adagrad).verdict == "pass"
    report = audit(tmp_path, DENSE + changed(adagrad, "gradient / (", "gradient("))
    assert report.verdict == "unchecked"


def test_numpy_that_is_never_imported_is_an_error_though_our_own_call_imports_it(tmp_path):
    source = """
def forward(X, W):
    return np.tanh(np.dot(X, W))
def backward(X, Y, A):
    return np.dot(X.T, (A - Y) * (1 - A**2))
"""
    assert [error.rule for error in audit(tmp_path, source).errors] == ["undefined-name"]


def test_a_squared_error_s_gradient_is_told_from_a_wrong_one_beside_a_cross_entropy(tmp_path):
    source = base(
        "E / E.sum(axis=1, keepdims=True)",
        "1 / (1 + np.exp(-(H @ W2 + b2)))",
        "Y * np.log(P)",
        "Y * np.log(P) + (1 - Y) * np.log(1 - P)",
        "(P - Y)",
        "(P - Y) * P * (1 - P)",
    )
    assert [error.rule for error in audit(tmp_path, source).errors] == ["cost-mismatch"]


def test_a_well_known_package_comes_with_its_install_command(tmp_path):
    source = (
        "import theano\nW = theano.shared([1.0])\nfor step in range(9):\n    W = W - W.dot(W)\n"
    )
    assert "pip install theano" in audit(tmp_path, "import numpy\n" + source).subjects[0].reason


TWO_ACTIVATIONS = """
import numpy as np

def step(X, Y, W1, W2, kind):
    H = np.tanh(X @ W1) if kind == "tanh" else 1 / (1 + np.exp(-(X @ W1)))
    D2 = H @ W2 - Y
    if kind == "tanh":
        D1 = D2 @ W2.T * (1 - H**2)
    elif kind == "sigmoid":
        D1 = D2 @ W2.T * H * (1 + H)
    return W1 - 0.01 * X.T @ D1, W2 - 0.01 * H.T @ D2

def train(X, Y, kind):
    W1, W2 = np.random.randn(X.shape[1], 5), np.random.randn(5, Y.shape[1])
    for epoch in range(100):
        W1, W2 = step(X, Y, W1, W2, kind)
    return W1, W2

def compare():
    for kind in KINDS:
        X, Y = load()
        train(X, Y, kind)
"""


@pytest.mark.parametrize(
    ("kinds", "verdict", "words"),
    [
        (["tanh"], "pass", "with kind='sigmoid', which your code does not use: "),
        (["sigmoid", "tanh"], "unchecked", "with kind='sigmoid': "),
    ],
)
def test_a_mistake_behind_an_option_passes_only_if_it_is_unused(tmp_path, kinds, verdict, words):
    report = audit(tmp_path, changed(TWO_ACTIVATIONS, "KINDS", str(kinds)))
    assert report.verdict == verdict
    assert [note.rule for note in report.findings if words in note.message] == ["wrong-slope"]


def test_first_weights_that_our_made_up_argument_chose_are_a_note(tmp_path):
    source = """import sys
import numpy as np
X, Y = np.random.randn(9, 4), np.random.randn(9, 2)
if int(sys.argv[1]) == 1:
    U, V = np.random.randn(4, 3), np.random.randn(3, 2)
else:
    U, V = np.zeros((4, 3)), np.zeros((3, 2))
for step in range(20):
    H = 1 / (1 + np.exp(-X @ U))
    top = H @ V - Y
    U -= 0.1 * X.T @ (top @ V.T * H * (1 - H))
    V -= 0.1 * H.T @ top
"""
    report = audit(tmp_path, source)
    assert report.verdict == "pass", report
    assert "symmetric-weights" in [finding.rule for finding in report.findings]
    own = audit(tmp_path, source.replace("sys.argv[1]", "2"))
    assert [error.rule for error in own.errors] == ["symmetric-weights"]
