"""Ways to write a layer that must not be taken for mistakes, nor hide one."""

import pytest
from support.learners import audit, changed, errors

from shapecheck.isolation import Limits, Steps
from shapecheck.source import read_project
from shapecheck.subjects import examination
from shapecheck.subjects.programs import Files

DENSE = """
import numpy as np

class Base:
    def __init__(self):
        pass

    def __call__(self, x):
        {body}

    def update(self, rate):
        {body}

class Dense(Base):
    def __init__(self, n_in, n_out):
        super().__init__()
        self.W = np.random.randn(n_in, n_out)

    def forward(self, x):
        self.x = x
        return x @ self.W

    def backward(self, dout):
        self.dW = self.x.T @ dout
        return dout @ self.W.T
"""

CELL = """
import numpy as np

class Recurrent:
    def __init__(self, units, n_x):
        self.units, self.n_x = units, n_x

    def cell_forward(self, xt, a_prev, W):
        both = np.vstack((a_prev, xt))
        a = np.tanh(W @ both)
        return a, (a, both, W)

    def cell_backward(self, da, cache):
        a, both, W = cache
        dz = da * (1 - a**2)
        dxt = W[:, self.{split} :].T @ dz
        da_prev = W[:, : self.{split}].T @ dz
        dW = dz @ both.T
        return dxt, da_prev, dW
"""

POOL = """
import numpy as np

class MeanPool:
    def __init__(self, size):
        self.size = size

    def forward(self, x):
        m, c, h, w = x.shape
        k = self.size
        return x.reshape(m, c, h // k, k, w // k, k).mean(axis=(3, 5))

    def backward(self, dout):
        return dout.repeat(self.size, axis=2).repeat(self.size, axis=3) / {count}
"""


@pytest.mark.parametrize("body", ["pass", "raise NotImplementedError"])
def test_an_empty_method_of_a_base_class_is_not_unfinished(tmp_path, body):
    assert audit(tmp_path, DENSE.format(body=body)).verdict == "pass"


@pytest.mark.parametrize(("split", "verdict"), [("units", "pass"), ("n_x", "fail")])
def test_units_beside_a_size_of_the_input_are_the_output(tmp_path, split, verdict):
    assert audit(tmp_path, CELL.format(split=split)).verdict == verdict


@pytest.mark.parametrize(("count", "notes"), [("self.size**2", 0), ("4", 1)])
def test_a_pooling_that_is_right_for_one_window_only_gets_a_note(tmp_path, count, notes):
    report = audit(tmp_path, POOL.format(count=count))
    assert not errors(report)
    assert sum("with a window of 3" in each.message for each in report.findings) == notes


def test_a_backward_pass_that_raises_for_a_larger_window_gets_a_note(tmp_path):
    lookup = "{2: 4}[self.size]"
    report = audit(tmp_path, POOL.format(count=lookup))
    assert report.verdict == "pass"
    (note,) = report.findings
    assert note.message.startswith("with a window of 3")
    assert lookup in note.source


def test_layers_are_checked_when_a_script_beside_them_takes_all_the_memory(tmp_path, monkeypatch):
    authored, refused = examination.authored, []

    def short_of_memory(runner, entry, about=None):
        if about:
            refused.append(entry)
            raise MemoryError
        return authored(runner, entry)

    monkeypatch.setattr(examination, "authored", short_of_memory)
    (tmp_path / "net.py").write_text(DENSE.format(body="pass"), encoding="utf-8")
    script = "from net import Dense\nlayer = Dense(3, 2)\nfor _ in range(3):\n    layer.update(1)\n"
    (tmp_path / "train.py").write_text(script, encoding="utf-8")
    project = read_project(tmp_path / "net.py")
    found = examination.examine(Files(project), Steps(Limits()), 0, project.entries[0])
    assert refused
    assert {result.status for result in found.results} == {"pass"}


TAKES_LABELS = """
import numpy as np

class RNN:
    def __init__(self, units, seq_len, total_classes, total_features):
        self.U = np.random.randn(units, total_features) * 0.3
        self.W = np.random.randn(units, units) * 0.3
        self.V = np.random.randn(total_classes, units) * 0.3
        self.c = np.zeros((total_classes, 1))
        self.seq_len = seq_len

    def softmax(self, Z):
        return np.exp(Z) / np.exp(Z).sum(axis=0)

    def forward_prop(self, input):
        self.H = [np.zeros((len(self.W), input.shape[-1]))]
        for t in range(self.seq_len):
            self.H.append(np.tanh(self.U @ input[t, :, :] + self.W @ self.H[-1]))
        return self.softmax(self.V @ self.H[-1] + self.c)

    def backward_prop(self, input, true_labels):
        d = self.softmax(self.V @ self.H[-1] + self.c) - true_labels
        dV, dc = d @ self.H[-1].T, d.sum(axis=1, keepdims=True)
        dU, dW = np.zeros_like(self.U), np.zeros_like(self.W)
        d = self.V.T @ d
        for t in reversed(range(self.seq_len)):
            d = d * (1 - self.H[t + 1] ** 2)
            dU += d @ input[t].T
            dW += d @ self.H[t].T
            d = self.W.T @ d
        return dU, dW, dV, dc
"""


def test_a_backward_pass_that_takes_labels_is_blamed_where_it_is_wrong(tmp_path):
    assert audit(tmp_path, TAKES_LABELS).verdict == "pass"
    source = TAKES_LABELS.replace("self.W.T @ d", "self.W @ d")
    [error] = audit(tmp_path, source).errors
    assert source.splitlines()[error.line - 1].strip() == "d = self.W @ d"


CUBE = """
import numpy as np

class Cube:
    def forward(self, x):
        self.x = x
        return x**3

    def backward(self, err, extra):
        {use}
        return 3 * self.x**2 * err
"""


@pytest.mark.parametrize("use", ["pass", "if extra: return None"])
def test_a_parameter_that_is_only_tested_or_never_read_hides_no_fault(tmp_path, use):
    source = CUBE.format(use=use)
    assert audit(tmp_path, source).verdict == "pass"
    report = audit(tmp_path, source.replace("self.x**2", "self.x"))
    assert [error.function for error in report.errors] == ["Cube.backward"]


def test_a_pooling_is_not_passed_on_an_image_that_is_one_window_wide(tmp_path):
    source = """
import numpy as np

class MaxPool:
    def __init__(self, size=2):
        self.size = size

    def forward(self, x):
        N, C, H, W = x.shape
        k = self.size
        self.tiles = x.reshape(N, C, H // k, k, W // k, k)
        windows = self.tiles.swapaxes(3, 4).reshape(N, C, H // k, W // k, k * k)
        self.best = windows.argmax(4)
        return self.tiles.max(axis=(3, 5))

    def backward(self, dout):
        k, dx = self.size, np.zeros(self.tiles.shape)
        for n, c, i, j in np.ndindex(dout.shape):
            row, column = divmod(self.best[n, c, i, j], k)
            dx[n, c, i, row, j, column] = dout[n, c, i, j]
        return dx.reshape(*dout.shape[:2], dout.shape[2] * k, -1)
"""
    assert audit(tmp_path, source).verdict == "pass"
    assert audit(tmp_path, source.replace(".swapaxes(3, 4)", "")).verdict == "fail"


def test_a_sequence_of_one_step_does_not_clear_a_recurrent_layer(tmp_path):
    source = """
import numpy as np

class Memory:
    def __init__(self, n_in=4, n_hidden=6):
        self.U = np.random.randn(n_hidden, n_in)
        self.W = np.random.randn(n_hidden, n_hidden)
        self.b = np.zeros(n_hidden)

    def forward(self, xs):
        self.xs, self.hs = xs, [np.zeros(len(self.b))]
        for x in xs:
            self.hs.append(np.tanh(self.U @ x + self.W @ self.hs[-1] + self.b))
        return self.hs[-1]

    def backward(self, dh):
        dU, dW, db = np.zeros_like(self.U), np.zeros_like(self.W), np.zeros_like(self.b)
        for t in reversed(range(len(self.xs))):
            dz = dh * (1 - self.hs[t + 1] ** 2)
            dU += np.outer(dz, self.xs[t])
            dW += np.outer(dz, self.hs[t])
            db += dz
            dh = self.W.T @ dz
        return dU, dW, db
"""
    assert audit(tmp_path, source).verdict == "pass"
    assert audit(tmp_path, source.replace("db += dz", "db = dz")).verdict == "fail"


def test_an_update_by_an_optimiser_that_other_code_attaches_may_come_too_early(tmp_path):
    source = """
import numpy as np

class Gain:
    def __init__(self, n):
        self.weights, self.optimizer = np.ones(n), None

    def forward(self, x):
        self.x = x
        return x * self.weights

    def backward(self, dout):
        self.gradient = np.sum(dout * self.x, axis=0)
        dx = dout * self.weights
        if self.optimizer:
            self.weights = self.optimizer.step(self.weights, self.gradient)
        return dx
"""
    assert audit(tmp_path, source).verdict == "pass"
    late = source.replace("return dx", "return dout * self.weights")
    assert [error.rule for error in audit(tmp_path, late).errors] == ["early-update"]


def test_zeros_that_a_method_is_there_to_replace_are_no_first_weights(tmp_path):
    zeros = DENSE.format(body="pass").replace(
        "np.random.randn(n_in, n_out)", "np.zeros((n_in, n_out))"
    )
    assert [error.rule for error in audit(tmp_path, zeros).errors] == ["symmetric-weights"]
    setter = "\n    def load(self, W):\n        self.W = W\n"
    assert audit(tmp_path, zeros + setter).verdict == "pass"


def test_a_training_that_takes_a_gradient_itself_is_not_left_to_its_layers(tmp_path):
    source = """
import numpy as np

def pool_forward(a):
    return a.reshape(-1, 2).mean(axis=1)

def pool_backward(dout):
    return np.repeat(dout, 2) / 2

X, Y = np.random.randn(1, 3000, 3), np.random.randn(1, 1500)
w = np.random.randn(3)
for x, y in zip(X, Y):
    z = np.array([np.sum(row * w) + 0.0 * row[0] + 0.0 * row[1] + 0.0 for row in x])
    error = pool_forward(z) - y
    w -= 0.001 * np.dot(x.T, pool_backward(error))[::-1]
"""
    assert audit(tmp_path, source, seconds=60).verdict == "fail"


def test_labels_that_are_added_to_the_output_do_not_pass_for_a_gradient(tmp_path):
    source = """
import numpy as np

class Network:
    def __init__(self, sizes):
        self.W, self.b = np.random.randn(sizes[1], sizes[0]), np.random.randn(sizes[1], 1)

    def feedforward(self, a):
        return np.tanh(self.W @ a + self.b)

    def backprop(self, x, y):
        a = np.tanh(self.W @ x + self.b)
        delta = (a - y) * (1 - a**2)
        return delta, delta @ x.T
"""
    assert audit(tmp_path, source).verdict == "pass"
    assert audit(tmp_path, source.replace("a - y", "a + y")).verdict != "pass"


SHARED_PART = """
import numpy as np
class Scale:
    def __init__(self, n):
        self.w = np.random.randn(n)
    def gradient_at(self, x, dout):
        self.dw = x * dout
        return self.dw
class Steps:
    def __init__(self, n):
        self.part, self.optimizer = Scale(n), None
    def forward(self, x):
        steps, n = x.shape
        self.x = x
        return x * self.part.w
    def backward(self, dout):
        shares = [self.part.gradient_at(x, d) for x, d in zip(self.x, dout)]
        total = np.sum(shares, axis=0)
        dx = dout * self.part.w
        if self.optimizer:
            self.part.w = self.optimizer.update(self.part.w, total)
        return dx
"""


@pytest.mark.parametrize(("given", "verdict"), [("total", "pass"), ("self.part.dw", "fail")])
def test_what_a_layers_optimiser_is_given_counts(tmp_path, given, verdict):
    source = changed(SHARED_PART, "w, total)", f"w, {given})")
    assert audit(tmp_path, source).verdict == verdict


def test_a_pass_through_two_layers_is_not_the_courses_linear_forward(tmp_path):
    source = """
import numpy as np
def forward(W1, b1, W2, b2, X):
    return np.tanh(X @ W1 + b1) @ W2 + b2
def dense(X, W, b):
    return X @ W + b
def grad_dense(dZ, X, W):
    return dZ @ W.T, X.T @ dZ, dZ.sum(0)
"""
    assert not audit(tmp_path, source).errors
