"""Data flows that the recorder must follow: later steps, views, array subclasses, odd callers."""

import textwrap
from pathlib import Path

import pytest
from support.learners import audit, changed, errors
from support.scripts import BASE, LOOP, base

from shapecheck import check

STEP = BASE[BASE.index(LOOP) + len(LOOP) :]
BY_HAND = base(LOOP, textwrap.dedent(STEP) + LOOP)
SLOPE = "    D1 = D2 @ W2.T * (1 - H**2)"
CLASS = """
import numpy as np

class Net:
    def __init__(self, *sizes):
        self.W = [np.random.randn(a, b) for a, b in zip(sizes, sizes[1:])]

    def describe():
        return "a network"

    def train(self, X, Y, epochs, rate):
        for epoch in range(epochs):
            A = [X]
            for W in self.W:
                A.append(np.tanh(A[-1] @ W))
            D = A[-1] - Y
            for i in reversed(range(len(self.W))):
                D = D * (1 - A[i + 1] ** 2)
                dW, D = A[i].T @ D, D @ self.W[i].T
                self.W[i] -= rate * dW
"""
RIGHT = {
    "a step by hand before the loop": BY_HAND,
    "a reshaped bias": base("np.zeros(7)", "rng.random(7).reshape(1, 7)"),
    "a bias times ones": base(
        "X @ W1 + b1", "X @ W1 + np.ones((24, 1)) @ b1", "np.zeros(7)", "np.zeros((1, 7))"
    ),
    "a masked array": base(
        "np.tanh(X @ W1 + b1)",
        "np.maximum(X @ W1 + b1, 0)",
        SLOPE,
        "    D1 = np.ma.MaskedArray(D2 @ W2.T, mask=H == 0, fill_value=0).filled()",
    ),
    "a matrix taken from an array": base(
        "    P = E / E.sum(axis=1, keepdims=True)",
        "    P = E.copy()\n    P /= np.matrix(E.sum(axis=1)).T",
    ),
    "an object that wraps itself": "import functools\nclass A:\n    def __call__(self): pass\n"
    + "a = A()\nfunctools.update_wrapper(a, a)\n"
    + BASE,
    "starred sizes, and a method without self": CLASS,
}


@pytest.mark.parametrize("source", RIGHT.values(), ids=RIGHT)
def test_it_passes(tmp_path, source):
    report = audit(tmp_path, source)
    assert report.verdict == "pass", report


@pytest.mark.parametrize(
    "source",
    [
        BY_HAND.replace(SLOPE, "    D1 = D2 @ W2.T"),
        base(LOOP, "kept = []\n" + LOOP, SLOPE, "    kept.append(H)\n    H = kept[0]\n" + SLOPE),
    ],
    ids=["other lines", "a cache that is never emptied"],
)
def test_a_fault_that_shows_from_the_second_step_on_fails(tmp_path, source):
    report = audit(tmp_path, source)
    assert "from the second on" in report.errors[0].notes[-1]


def test_the_gradients_of_an_empty_batch_are_not_judged(tmp_path):
    report = audit(tmp_path, base("lr = 0.1", "lr = 0.1\nX, Y = X[24:], Y[24:]", "len(X)", "24"))
    [backward] = [check for check in report.checks if check.name == "backward"]
    assert (backward.status, backward.reason) == ("unchecked", "its first batch holds no examples")


def test_a_counter_that_is_raised_and_never_set_fails(tmp_path):
    source = changed(
        CLASS, "            A = [X]", "            self.count += 1\n            A = [X]"
    )
    assert errors(audit(tmp_path, source)) == [("undefined-name", "Net.train")]


def test_a_script_that_is_indented_into_its_class_fails(tmp_path):
    [error] = audit(tmp_path, CLASS + "\n    net = Net(2, 3, 1)\n").errors
    assert (error.rule, error.source.strip()) == ("undefined-name", "net = Net(2, 3, 1)")


def test_a_template_that_still_holds_its_none_is_unfinished(tmp_path):
    source = changed(
        CLASS, "            A = [X]", "            batch = None\n            A = [batch.copy()]"
    )
    [error] = audit(tmp_path, source).errors
    assert (error.rule, error.source.strip()) == ("unfinished", "batch = None")


def test_a_stray_line_that_crashes_is_a_note_when_we_make_the_call(tmp_path):
    report = audit(tmp_path, CLASS + "np.random.rand([1, 3])\n")
    assert report.verdict == "pass"
    assert "np.random.rand([1, 3])" in [finding.source for finding in report.findings]


LOGISTIC = """
import numpy as np

X = np.random.default_rng(0).normal(size=(40, 2))
y = (X[:, :1] > X[:, 1:]) * 1.0
w, b = np.zeros((2, 1)), 0
for step in range(200):
    p = 1 / (1 + np.exp(-(X @ w + b)))
    dw = X.T @ (p - y) / len(X)
    db = np.mean(p - y)
    w -= 0.1 * dw
    b -= 0.1 * db
"""


@pytest.mark.parametrize(
    ("edits", "rules"),
    [
        ((), []),
        (("np.mean", "np.sum"), ["missing-average"]),
        (("    w -=", "w -=", "    b -=", "b -="), ["update-after-loop"]),
    ],
)
def test_a_plain_number_is_a_bias_though_the_labels_are_made_from_the_inputs(
    tmp_path, edits, rules
):
    report = audit(tmp_path, changed(LOGISTIC, *edits))
    assert [error.rule for error in report.errors] == rules
    assert report.verdict == ("fail" if rules else "pass")


def test_a_fault_that_a_later_cell_corrects_is_a_note():
    report = check(Path(__file__).parents[2] / "examples" / "tutorial.ipynb")
    assert report.verdict == "pass", report
    assert "relu_backward" in [finding.function for finding in report.findings]


def test_weights_that_are_copied_in_every_step_and_never_updated_fail(tmp_path):
    [error] = audit(tmp_path, base("W2 -= lr * dW2", "W2 = W2.copy()")).errors
    assert (error.rule, error.message) == ("skipped-update", "W2 is never updated")


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("import torch\nnet = torch.nn.Linear(2, 1)", "it uses torch"),
        ("import numpy as np\nnp.tanh(np.random.rand(3, 2) @ np.ones(2))", "no backward pass"),
    ],
)
def test_the_reason_says_what_there_is_instead_of_a_backward_pass(tmp_path, source, words):
    assert words in audit(tmp_path, source).subjects[0].reason


def test_a_crash_in_the_update_leaves_the_forward_pass_judged(tmp_path):
    report = audit(tmp_path, base("b2 -= lr * db2", "b2 -= lr * db2[:, None]"))
    passed = [check.name for check in report.checks if check.status == "pass"]
    assert (report.verdict, passed) == ("fail", ["initialisation", "forward", "cost"])


BY_EXAMPLE = """
import numpy as np

class Net:
    def __init__(self, sizes):
        self.W = [np.random.randn(b, a) for a, b in zip(sizes, sizes[1:])]
        self.b = [np.random.randn(b, 1) for b in sizes[1:]]

    def loss_slope(self, a, y):
        return a - y

    def forward(self, x):
        A = [x]
        for W, b in zip(self.W, self.b):
            A.append(1 / (1 + np.exp(-(W @ A[-1] + b))))
        return A

    def backprop(self, x, y):
        A = self.forward(x)
        d, dW, db = self.loss_slope(A[-1], y), [], []
        for i in reversed(range(len(self.W))):
            d = d * A[i + 1] * (1 - A[i + 1])
            dW.insert(0, d @ A[i].T)
            db.insert(0, d)
            d = self.W[i].T @ d
        return dW, db

    def train(self, X, Y, rate):
        order = np.random.permutation(len(X))
        for start in range(0, len(X), 4):
            total_W = [np.zeros_like(W) for W in self.W]
            total_b = [np.zeros_like(b) for b in self.b]
            for i in order[start : start + 4]:
                dW, db = self.backprop(X[i][:, None], Y[i][:, None])
                total_b = [t + g for t, g in zip(total_b, db)]
                total_W = [t + g for t, g in zip(total_W, dW)]
            self.W = [W - rate * g for W, g in zip(self.W, total_W)]
            self.b = [b - rate * g for b, g in zip(self.b, total_b)]
"""


def test_right_shares_of_a_gradient_clear_the_backward_pass(tmp_path):
    call = "Net([3, 5, 2]).train(np.random.rand(16, 3), np.random.rand(16, 2), 0.1)\n"
    source = changed(BY_EXAMPLE, "zip(total_W, dW)", "zip(total_b, dW)") + call
    error = audit(tmp_path, source).errors[0]
    assert error.rule == "wrong-gradient"
    assert "zip(total_b, dW)" in source.splitlines()[error.line - 1]


def test_the_derivative_of_a_loss_is_not_taken_for_the_cost(tmp_path):
    source = BY_EXAMPLE[: BY_EXAMPLE.index("    def train")]
    assert audit(tmp_path, source).verdict == "pass"


def test_the_result_of_a_shuffle_is_an_error_in_any_call(tmp_path):
    source = changed(BY_EXAMPLE, "permutation(len(X))", "shuffle(np.arange(len(X)))")
    [error] = audit(tmp_path, source).errors
    assert error.message == "np.random.shuffle works in place, and its result is None"
    assert "shuffle" in source.splitlines()[error.line - 1]


def test_a_layer_whose_caller_runs_its_activation_backward_does_not_fail(tmp_path):
    source = """
        import numpy as np

        class Tanh:
            def forward(self, Z):
                self.A = np.tanh(Z)
                return self.A

            def backward(self, dA):
                return dA * (1 - self.A**2)

        class Dense:
            def __init__(self, n_in, n_out, activation):
                self.W, self.activation = np.random.randn(n_in, n_out), activation

            def forward(self, X):
                self.X = X
                return self.activation.forward(X @ self.W)

            def backward(self, dZ):
                self.dW = self.X.T @ dZ
                return dZ @ self.W.T

        layer = Dense(3, 2, Tanh())
        A = layer.forward(np.random.rand(7, 3))
        layer.backward(layer.activation.backward(A - 1))
    """
    assert errors(audit(tmp_path, textwrap.dedent(source))) == []


def test_labels_may_be_a_plain_list(tmp_path):
    source = """import numpy as np
W = np.random.randn(3, 2)
for step in range(300):
    for x, y in zip(np.eye(3), [[1, 0], [0, 1], [0, 1]]):
        out = 1 / (1 + np.exp(-x @ W))
        W += np.outer(x, (y - out) * out * (1 - out))
"""
    (tmp_path / "net.py").write_text(source)
    report = check(tmp_path / "net.py")
    assert report.verdict == "pass"
    assert "internal-error" not in [finding.rule for finding in report.findings]


def test_a_fault_is_confirmed_in_code_that_branches_on_each_value(tmp_path):
    source = """
import numpy as np
X, T = np.random.randn(12, 3), np.random.randn(12, 2)
W, V = np.random.randn(3, 5), np.random.randn(5, 2)
for x, t in zip(X, T):
    z = x @ W
    h = np.array([v if v > 0 else 0.1 * v for v in z])
    miss = h @ V - t
    dz = V @ miss * np.array([1 if v > 0 else 0.5 for v in z])
    V -= 0.01 * np.outer(h, miss)
    W -= 0.01 * np.outer(x, dz)
"""
    (error,) = audit(tmp_path, source).errors
    assert "dz = " in error.source


def test_an_unused_trainer_of_the_same_network_that_crashes_is_a_note(tmp_path):
    source = """
import numpy as np
def gradient(W, X, Y):
    return X.T @ (X @ W - Y)
def train_old(W, X, Y):
    for step in range(steps):
        W -= 0.01 * gradient(W, X, Y)
def init(n_in, n_out):
    return np.random.randn(n_in, n_out)
X, Y, W = np.random.randn(9, 4), np.random.randn(9, 3), init(4, 3)
for step in range(30):
    W -= 0.01 * gradient(W, X, Y)
"""
    report = audit(tmp_path, source)
    assert report.verdict == "pass"
    assert [note.function for note in report.findings] == ["train_old"]
