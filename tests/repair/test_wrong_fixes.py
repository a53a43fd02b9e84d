"""Edits that make a check pass and the program worse are never offered."""

import ast

import pytest
from support.learners import changed
from support.repairs import line_of, new_lines, saved

from shapecheck import check

FLAT = """import numpy as np
X = np.random.randn(12, 4)
Y = np.eye(3)[np.random.randint(0, 3, 12)]
hidden = 5
W1, b1 = np.random.randn(4, hidden) * 0.5, np.zeros(hidden)
W2, b2 = np.random.randn(hidden, 3) * 0.5, np.zeros(3)
for epoch in range(30):
    Z1 = X @ W1 + b1
    A1 = np.tanh(Z1)
    E = np.exp(A1 @ W2 + b2)
    P = E / E.sum(axis=1, keepdims=True)
    loss = -np.sum(Y * np.log(P)) / len(X)
    dZ2 = (P - Y) / len(X)
    dZ1 = dZ2 @ W2.T * (1 - A1**2)
    db2 = dZ2.sum(axis=0)
    W1 -= 0.1 * X.T @ dZ1
    b1 -= 0.1 * dZ1.sum(axis=0)
    W2 -= 0.1 * A1.T @ dZ2
    b2 -= 0.1 * db2
"""


def only_error(folder, source):
    [finding] = check(saved(folder, source)).errors
    return finding


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("db2 = dZ2.sum(axis=0)", "db2 = dZ2.sum()"),
        ("(1 - A1**2)", "(1 - Z1**2)"),
        ("Z1 = X @ W1 + b1", "Z1 = X @ W1 - b1"),
        ("A1 @ W2 + b2", "Z1 @ W2 + b2"),
        ("(1 - A1**2)", "(1 + Z1**2)"),
    ],
    ids=["scalar bias", "input for output", "bias sign", "skipped activation", "two on a line"],
)
def test_the_faulty_line_is_restored_and_no_other_is_bent_to_suit_it(tmp_path, right, wrong):
    finding, line = only_error(tmp_path, changed(FLAT, right, wrong)), line_of(FLAT, right)
    assert (finding.line, new_lines(finding)) == (line, [FLAT.split("\n")[line - 1].strip()])


def test_a_backward_pass_is_not_fitted_to_a_forward_pass_that_we_do_not_know(tmp_path):
    source = changed(FLAT, "np.tanh(Z1)", "np.exp(Z1)", "(1 - A1**2)", "(1 - A1)")
    finding = only_error(tmp_path, source)
    assert finding.fix is None
    assert line_of(FLAT, "np.tanh") in [suspect.line for suspect in finding.suspects[:3]]
    assert "if this line is right, look at line 9" in str(finding)


def test_a_size_that_is_right_by_coincidence_is_not_offered(tmp_path):
    source = changed(
        FLAT, "hidden = 5", "hidden, X, Y = 6, X[:12:2], Y[:12:2]", "db2 = dZ2.sum(axis=0)",
        "db2 = (P - Y).sum(axis=0)",
    )  # fmt: skip
    assert "hidden" not in "".join(new_lines(only_error(tmp_path, source)))


def test_the_output_is_not_negated_to_suit_updates_that_climb(tmp_path):
    source = """import numpy as np
X, Y = np.random.randn(6, 3), np.random.randn(6, 1)
W1, W2 = np.random.randn(3, 4), np.random.randn(4, 1)
for _ in range(9):
    H = np.tanh(X @ W1)
    out = H @ W2
    loss = np.sum((out - Y) ** 2)
    top = out - Y
    low = top @ W2.T * (1 - H**2)
    W2 += 0.01 * H.T @ top
    W1 += 0.01 * X.T @ low
"""
    errors = check(saved(tmp_path, source)).errors
    assert all(error.fix and error.line >= line_of(source, "top = ") for error in errors)
    assert errors


def test_a_bias_that_is_left_out_is_added_and_not_hidden(tmp_path):
    finding = only_error(tmp_path, changed(FLAT, "X @ W1 + b1", "X @ W1"))
    assert new_lines(finding) == ["Z1 = X @ W1 + b1"]


def test_with_no_cost_a_sum_beside_a_mean_gets_no_fix(tmp_path):
    source = """import numpy as np
X, Y = np.random.randn(9, 3), np.random.randn(9, 2)
W, b = np.random.randn(3, 2), np.zeros(2)
for _ in range(9):
    miss = X @ W + b - Y
    W -= 0.01 * X.T @ miss
    b -= 0.01 * miss.sum(axis=0) / len(X)
"""
    assert only_error(tmp_path, source).fix is None


def test_a_number_made_from_the_example_is_not_taken_for_a_learning_rate(tmp_path):
    source = """import numpy as np
W1, W2 = np.random.randn(5, 6), np.random.randn(3, 5)
for x, y in zip(np.random.randn(9, 6), np.eye(3)[np.arange(9) % 3]):
    h = np.tanh(W1 @ x)
    e = np.exp(W2 @ h)
    p = e / e.sum()
    top = (p - y) * (p * (1 - p))
    low = W2.T @ top * (1 - h**2)
    W1 -= 0.1 * np.outer(low, x)
    W2 -= 0.1 * np.outer(top, h)
"""
    finding = only_error(tmp_path, source)
    assert finding.line == line_of(source, "top = ")
    assert new_lines(finding) in ([], ["top = p - y"])


def test_a_cost_is_not_made_to_vanish(tmp_path):
    source = changed(FLAT, "np.log(P)", "np.log(E)")
    assert new_lines(only_error(tmp_path, source)) == ["loss = -np.sum(Y * np.log(P)) / len(X)"]


def test_another_network_of_the_file_does_not_stand_in_for_the_faulty_one(tmp_path):
    second = changed(FLAT, " * (1 - A1**2)", "")
    finding = only_error(tmp_path, FLAT + second)
    assert finding.line == FLAT.count("\n") + line_of(FLAT, "dZ1 =")
    assert new_lines(finding) == ["dZ1 = dZ2 @ W2.T * (1 - A1 ** 2)"]


def test_the_chain_names_the_last_right_value_and_the_first_wrong_one(tmp_path):
    source = changed(FLAT, "dZ2 @ W2.T * (1 - A1**2)", "dA1 * np.cos(np.sin(Z1))")
    source = changed(source, "    dZ1 =", "    dA1 = dZ2 @ W2.T\n    dZ1 =")
    assert only_error(tmp_path, source).notes[:2] == (
        "dA1 on line 14 is still right; dZ1 on line 15, which comes from it, is not",
        "its signs are right, but each entry is off by a factor of its own",
    )


def test_adams_counter_is_counted(tmp_path):
    step = """    mean = 0.9 * mean + 0.1 * db2
    square = 0.999 * square + 0.001 * db2**2
    b2 -= 0.01 * (mean / (1 - 0.9**t)) / (np.sqrt(square / (1 - 0.999**t)) + 1e-8)
"""
    start = "mean, square, t = np.zeros(3), np.zeros(3), 0\nfor epoch"
    source = changed(FLAT, "    b2 -= 0.1 * db2\n", step, "for epoch", start)
    assert new_lines(only_error(tmp_path, source))[0] == "t += 1"


def test_adams_counter_is_counted_where_the_count_lasts(tmp_path):
    source = """import numpy as np
def adam(w, dw, m, v, t):
    m[:] = 0.9 * m + 0.1 * dw
    v[:] = 0.999 * v + 0.001 * dw**2
    w -= 0.01 * (m / (1 - 0.9**t)) / (np.sqrt(v / (1 - 0.999**t)) + 1e-8)
X, y, w = np.random.randn(9, 3), np.random.randn(9), np.random.randn(3)
m, v, t = np.zeros(3), np.zeros(3), 0
for step in range(30):
    cost = np.mean((X @ w - y) ** 2)
    adam(w, 2 * X.T @ (X @ w - y) / 9, m, v, t)
"""
    finding = only_error(tmp_path, source)
    assert (finding.function, new_lines(finding)[0]) == (None, "t += 1")


LOGISTIC = """import numpy as np
X = np.random.randn(20, 2)
y = (X[:, 0] > X[:, 1]).astype(int).reshape(-1, 1)
w, b = np.zeros((2, 1)), 0
for _ in range(9):
    p = 1 / (1 + np.exp(-(X @ w + b)))
    loss = -np.mean(y * np.log(p) + (1 - y) * np.log(1 - p))
    dw = X.T @ (p - y) / len(X)
    db = np.mean(p - y)
    w -= 0.1 * dw
    b -= 0.1 * db
"""


@pytest.mark.parametrize(
    ("right", "wrong"),
    [(".reshape(-1, 1)", ""), ("0.1 * db", "0.1 * bd"), ("exp(-(X @ w + b))", "exp((X @ w + b))")],
    ids=["flat labels are not summed", "a bias is not dropped", "a mirrored sigmoid is not kept"],
)
def test_a_logistic_regression_is_restored(tmp_path, right, wrong):
    [line] = new_lines(only_error(tmp_path, changed(LOGISTIC, right, wrong)))
    assert ast.dump(ast.parse(line)) == ast.dump(
        ast.parse(LOGISTIC.split("\n")[line_of(LOGISTIC, right) - 1].strip())
    )


def test_a_linear_output_is_not_negated_to_suit_its_update(tmp_path):
    source = """import numpy as np
w = np.random.randn(3)
for x, y in zip(np.eye(3) + np.tri(3), [0, 1, 1]):
    guess = x.dot(w)
    cost = (y - guess) ** 2
    w += 0.1 * x * (guess - y)
"""
    assert only_error(tmp_path, source).line == line_of(source, "w += ")


def test_a_term_that_is_turned_off_is_not_edited(tmp_path):
    source = """import numpy as np
X, y, w, decay = np.random.randn(9, 3), np.random.randn(9), np.random.randn(3), 0.0
for step in range(30):
    dw = X.T @ (X @ w - y)
    w -= 0.01 * dw + decay * y
"""
    assert only_error(tmp_path, source).fix is None


def test_a_first_example_of_zeros_does_not_keep_a_fix_back(tmp_path):
    source = """import numpy as np
W1, W2 = np.random.randn(2, 4), np.random.randn(4, 1)
for x in np.array([[[0, 0]], [[0, 1]], [[1, 0]], [[1, 1]]]):
    h = 1 / (1 + np.exp(-x @ W1))
    top = h @ W2 - x.sum() % 2
    low = top @ W2 * h * (1 - h)
    W1 -= 0.1 * x.T @ low
    W2 -= 0.1 * h.T @ top
"""
    assert new_lines(only_error(tmp_path, source)) == ["low = top @ W2.T * h * (1 - h)"]


def test_inputs_in_the_place_of_labels_are_not_summed_away(tmp_path):
    source = """import numpy as np
X, y = np.random.rand(7, 3), np.random.rand(7, 1)
w = np.random.randn(3, 1)
for step in range(30):
    out = 1 / (1 + np.exp(-X @ w))
    error = X - out
    delta = error * out * (1 - out)
    w += X.T @ delta
"""
    assert not any("sum" in line for line in new_lines(only_error(tmp_path, source)))


@pytest.mark.parametrize(("term", "rules"), [("2 * reg", []), ("reg", ["missing-l2"])])
def test_half_of_a_small_l2_term_does_not_pass(tmp_path, term, rules):
    source = f"""import numpy as np
X, Y = np.random.randn(12, 4), np.random.randn(12, 3)
W, reg = np.random.randn(4, 3), 2e-5
for step in range(30):
    error = X @ W - Y
    cost = np.sum(error**2) / 12 + reg * np.sum(W * W)
    W -= 0.1 * (X.T @ error / 6 + {term} * W)
"""
    assert [error.rule for error in check(saved(tmp_path, source)).errors] == rules


def test_half_of_an_l2_term_is_doubled_and_not_written_twice(tmp_path):
    source = """import numpy as np
X, Y = np.random.randn(12, 4), np.random.randn(12, 3)
W, reg = np.random.randn(4, 3), 0.1
for step in range(30):
    error = X @ W - Y
    cost = np.sum(error**2) / 12 + reg * np.sum(W * W)
    dW = X.T @ error / 6 + reg * W
    W -= 0.1 * dW
"""
    assert new_lines(only_error(tmp_path, source)) == ["dW = X.T @ error / 6 + 2 * reg * W"]


def test_a_gradient_is_not_fitted_to_a_penalty_with_the_wrong_sign(tmp_path):
    source = """import numpy as np
X, Y = np.random.randn(12, 4), np.random.randn(12, 3)
W, reg = np.random.randn(4, 3), 0.1
for step in range(30):
    error = X @ W - Y
    cost = np.sum(error**2) / 12 - reg * np.sum(W * W)
    W -= 0.1 * (X.T @ error / 6 + 2 * reg * W)
"""
    fixed = "cost = np.sum(error**2) / 12 + reg * np.sum(W * W)"
    assert new_lines(only_error(tmp_path, source)) == [fixed]


def test_two_rare_edits_do_not_fit_a_layer_to_its_broken_forward_pass(tmp_path):
    source = """import numpy as np
class Tanh:
    def forward(self, x):
        self.out = (np.exp(x) - np.exp(-x)) / np.exp(x)
        return self.out
    def backward(self, dout):
        slope = 1 - self.out ** 2
        return dout * slope
"""
    assert only_error(tmp_path, source).fix is None


def test_a_fix_may_overshoot_in_its_first_step_as_the_right_program_does(tmp_path):
    source = """import numpy as np
rng = np.random.RandomState(1)
x, y = rng.randn(64, 1000), rng.randn(64, 10)
U, V = rng.randn(1000, 100), rng.randn(100, 10)
for step in range(50):
    h = np.minimum(x @ U, 0)
    miss = h @ V - y
    cost = np.sum(miss**2)
    dU = x.T @ (2 * miss @ V.T * (x @ U > 0))
    V -= 1e-6 * h.T @ (2 * miss)
    U -= 1e-6 * dU
"""
    assert new_lines(only_error(tmp_path, source)) == ["h = np.maximum(x @ U, 0)"]


def test_a_method_with_a_private_helper_is_fixed(tmp_path):
    source = """import numpy as np
class Unit:
    def __init__(self):
        self.w = np.random.randn(3, 1)
    def __slope(self, a):
        return 1 - a**2
    def train(self, X, y):
        for step in range(50):
            a = np.tanh(np.dot(X, self.w))
            self.w += X.T * ((y - a) * self.__slope(a)) / 10
Unit().train(np.random.randn(4, 3), np.random.rand(4, 1))
"""
    [line] = new_lines(only_error(tmp_path, source))
    assert line == "self.w += np.dot(X.T, (y - a) * self.__slope(a)) / 10"


def test_a_crash_is_not_fixed_by_going_round_the_value_that_causes_it(tmp_path):
    source = """import numpy as np
X, y = np.random.rand(4, 3), np.array([[0], [1], [1], [0]])
w = np.random.randn(3, 1)
for step in range(50):
    out = 1 / (1 + np.exp(-X @ w))
    miss = y - out
    delta = miss * X * (1 - X)
    w += X.T @ delta
"""
    assert "w += X.T @ miss" not in new_lines(only_error(tmp_path, source))


def test_a_gradient_is_not_turned_round_to_suit_a_loss_without_its_minus(tmp_path):
    source = """import numpy as np
def loss_and_gradient(W, X, Y):
    e = np.exp(X @ W)
    P = e / e.sum(axis=1, keepdims=True)
    loss = np.sum(Y * np.log(P)) / len(X)
    return loss, X.T @ (P - Y) / len(X)
"""
    assert all("log(" in line for line in new_lines(only_error(tmp_path, source)))


def test_a_layer_s_right_update_is_not_turned_uphill_to_match_its_wrong_one(tmp_path):
    source = """import numpy as np
class Scale:
    def __init__(self, n):
        self.gain, self.bias = np.random.rand(n), np.zeros(n)
    def forward(self, x):
        self.x = x
        return x * self.gain + self.bias
    def backward(self, dout, learning_rate):
        dx = dout * self.gain
        self.gain = learning_rate * np.sum(dout * self.x, axis=0)
        self.bias -= learning_rate * np.sum(dout, axis=0)
        return dx
"""
    assert not any("self.bias +=" in line for line in new_lines(only_error(tmp_path, source)))


def test_dropout_s_factor_is_restored_on_the_way_back(tmp_path):
    source = """import numpy as np
X, Y = np.random.randn(12, 4), np.random.randn(12, 3)
U, V = np.random.randn(4, 8) / 4, np.random.randn(8, 3) / 4
for step in range(30):
    H = np.maximum(X @ U, 0)
    mask = np.random.randint(2, size=H.shape)
    H *= mask * 2
    top = H @ V - Y
    low = top @ V.T * (H > 0)
    low *= mask
    V -= 0.01 * H.T @ top
    U -= 0.01 * X.T @ low
"""
    assert new_lines(only_error(tmp_path, source)) == ["low *= mask * 2"]


def test_a_wrong_constant_in_each_layer_s_penalty_is_put_right_on_its_own_line(tmp_path):
    cost = "    loss += 1e-5 * np.sum(W1**2) + 1e-5 * np.sum(W2**2)\n    dZ2 ="
    terms = "".join(f"    dW{n} += 0.5 * 1e-5 * W{n}\n" for n in (1, 2))
    steps = f"    dW1 = X.T @ dZ1\n    dW2 = A1.T @ dZ2\n{terms}    W1 -= 0.1 * dW1"
    source = changed(
        FLAT, "    dZ2 =", cost, "    W1 -= 0.1 * X.T @ dZ1", steps, "0.1 * A1.T @ dZ2", "0.1 * dW2"
    )
    fixes = [line for error in check(saved(tmp_path, source)).errors for line in new_lines(error)]
    assert sorted(fixes) == ["dW1 += 2 * 1e-5 * W1", "dW2 += 2 * 1e-5 * W2"]


def test_an_output_s_activation_is_not_dropped_to_suit_the_printed_cost(tmp_path):
    source = changed(
        FLAT,
        *("E = np.exp(A1 @ W2 + b2)", "Z2 = A1 @ W2 + b2"),
        *("E / E.sum(axis=1, keepdims=True)", "sigmoid(Z2)"),
        *("hidden = 5", "hidden = 5\ndef sigmoid(z):\n    return 1 / (1 + np.exp(-z))"),
        *("-np.sum(Y * np.log(P)) / len(X)", "np.mean((Y - P) ** 2)"),
    )
    finding = only_error(tmp_path, source)
    assert finding.rule == "cost-mismatch"
    assert "P = Z2" not in (finding.fix or "")


def test_a_softmax_that_lacks_its_divisor_is_not_dropped(tmp_path):
    source = changed(
        FLAT,
        *("E = np.exp(A1 @ W2 + b2)", "Z2 = A1 @ W2 + b2"),
        *("E / E.sum(axis=1, keepdims=True)", "softmax(Z2)"),
        *("hidden = 5", "hidden = 5\ndef softmax(z):\n    return np.exp(z - z.max())"),
        *("    loss = -np.sum(Y * np.log(P)) / len(X)\n", ""),
    )
    assert "P = Z2" not in (only_error(tmp_path, source).fix or "")


def test_the_update_that_has_lost_its_rate_is_blamed_and_not_the_other(tmp_path):
    source = """import numpy as np
X, Y = np.random.randn(8, 4) / 9, np.random.randn(8, 3)
W1, W2, rate = np.random.randn(4, 6), np.random.randn(6, 3), 0.1
for _ in range(9):
    H = np.tanh(X @ W1)
    top = H @ W2 - Y
    dW1, dW2 = X.T @ (top @ W2.T * (1 - H**2)), H.T @ top
    W1 = W1 - rate * dW1
    W2 = W2 - dW2
"""
    assert new_lines(only_error(tmp_path, source)) == ["W2 = W2 - rate * dW2"]


def test_a_backward_pass_is_not_fitted_to_a_softmax_that_has_lost_its_sum(tmp_path):
    source = """import numpy as np
X, Y = np.random.randn(8, 4), np.eye(3)[np.arange(8) % 3]
W, gain = np.random.randn(4, 3), np.ones(4)
def output(Z):
    return np.asarray(np.exp(Z))
for _ in range(9):
    P = output(X * gain @ W)
    loss = -np.sum(Y * np.log(P))
    g = -Y / P
    dZ = g * P - (g * P).sum(axis=1, keepdims=True) * P
    dgain = (dZ @ W.T * X).sum(axis=0)
    W -= 0.01 * (X * gain).T @ dZ
    gain -= 0.01 * dgain
"""
    assert not any(line.startswith("dZ") for line in new_lines(only_error(tmp_path, source)))


def test_a_division_by_m_is_not_turned_into_a_product_to_suit_one(tmp_path):
    source = """import numpy as np
X, Y = np.random.randn(9, 3), np.random.randn(9, 2)
W, b, m = np.random.randn(3, 2), np.zeros(2), len(X)
for _ in range(9):
    miss = X @ W + b - Y
    dW = 1.0 * m * X.T.dot(miss)
    db = (1.0 / m) * miss.sum(axis=0)
    W -= 0.001 * dW
    b -= 0.001 * db
"""
    assert new_lines(only_error(tmp_path, source)) == ["dW = 1.0 / m * X.T.dot(miss)"]


def test_the_cost_is_not_given_the_wrong_label_that_the_gradient_has(tmp_path):
    source = """import numpy as np
X, Y = np.random.randn(5, 1, 4), np.random.randn(5, 1, 3)
W = np.random.randn(4, 3)
def miss(label, out):
    return out - label
for epoch in range(9):
    total = 0
    for j in range(5):
        out = X[j] @ W
        total += np.sum((Y[j] - out) ** 2)
        error = miss(Y[j - 1], out)
        W -= 0.01 * X[j].T @ error
"""
    assert new_lines(only_error(tmp_path, source)) == ["error = miss(Y[j], out)"]
