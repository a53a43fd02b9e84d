"""Which of a script's trainings is followed, and what is measured of it."""

import pytest
from support.trainings import COLUMNS, RELU, changed, checked

GATHERED = """\
w = np.random.randn(2) * 0.1
for step in range(120):
    cost, gradients = 0, []
    for k in range(6):
        x, y = X[:, k].copy(), Y[0, k]
        a = 1 / (1 + np.exp(-np.dot(w, x)))
        cost -= y * np.log(a) + (1 - y) * np.log(1 - a)
        gradients.append((a - y) * x)
    w -= 0.1 * sum(gradients)
"""


@pytest.mark.parametrize(
    "calls",
    [
        "train(X, np.random.rand(1, 60) > 0.5)\ntrain(X, Y)\n",
        "def main():\n    train(X, np.random.randn(1, 60) * 3)\n    train(X, Y)\nmain()\n",
    ],
    ids=["in statements of their own", "in one function"],
)
def test_a_first_training_on_random_labels_is_passed_over(tmp_path, calls):
    head, body = changed(COLUMNS, "rate = 0.5", "rate = 2e-6").split("W1, b1 =")
    body = f"W1, b1 ={body}".replace("\n", "\n    ")
    report = checked(tmp_path, f"{head}def train(X, Y):\n    {body}\n{calls}")
    assert [finding.rule for finding in report.findings] == ["rate-too-low"], report


def test_a_single_step_that_tests_the_code_is_passed_over(tmp_path):
    text = changed(RELU, "net = Net(6, 0.2)", "Net(6).step(X[:24], y[:24])\nnet = Net(6, 200)")
    assert [error.rule for error in checked(tmp_path, text).errors] == ["rate-too-high"]


def test_a_step_may_gather_examples_and_subtract_their_costs(tmp_path):
    text = COLUMNS[: COLUMNS.index("W1, b1")] + GATHERED
    report = checked(tmp_path, text)
    assert "after 120 steps" in report.found[-1]
    assert report.curves[0].values[0] > report.curves[0].values[-1] > 0


def test_the_curve_shows_only_the_cost_where_one_line_wraps_every_value(tmp_path):
    wrap = "def wrap(value):\n    return np.array(value)\n\nrate = 0.5"
    text = changed(COLUMNS, "rate = 0.5", wrap, "(W2 @ H + b2)", "wrap(W2 @ H + b2)")
    text = changed(text, "cost = -np.mean(", "cost = wrap(-np.mean(", "(1 - A))\n", "(1 - A)))\n")
    (wrapped,), (plain,) = checked(tmp_path, text).curves, checked(tmp_path, COLUMNS).curves
    assert wrapped.values[0] == pytest.approx(plain.values[0])


def test_a_training_that_shows_one_label_is_not_compared_with_a_constant(tmp_path):
    report = checked(tmp_path, changed(COLUMNS, "(X[:1] > 0)", "(X[:1] < 99)"))
    assert (report.verdict, report.found[-1]) == ("pass", "the training was followed for 200 steps")


def test_a_question_after_the_training_does_not_hide_its_cause(tmp_path):
    text = changed(COLUMNS, "rate = 0.5", "rate = 2e-6") + "x = float(input('a number: '))\n"
    assert [finding.rule for finding in checked(tmp_path, text).findings] == ["rate-too-low"]
    asked = changed(COLUMNS, "rate = 0.5", "rate = 2e-6 * float(input('rate: '))")
    assert not checked(tmp_path, asked).findings


def test_a_first_training_on_one_example_is_passed_over(tmp_path):
    toy = """import numpy as np
v, x = np.random.randn(1, 3), np.array([[1.0], [2.0], [0.5]])
for _ in range(30):
    v -= 0.01 * (v @ x - np.ones((1, 1))) @ x.T
"""
    report = checked(tmp_path, toy + changed(COLUMNS, "rate = 0.5", "rate = 2e-6"))
    assert [finding.rule for finding in report.findings] == ["rate-too-low"], report


def test_a_step_that_is_first_written_out_by_hand_is_passed_over(tmp_path):
    head, loop = changed(COLUMNS, "rate = 0.5", "rate = 2e-6").split("for step in range(200):\n")
    step = "".join(line[4:] for line in loop.splitlines(keepends=True))
    report = checked(tmp_path, f"{head}{step}{head}for step in range(200):\n{loop}")
    assert [finding.rule for finding in report.findings] == ["rate-too-low"], report


def test_steps_that_take_too_long_are_not_followed(tmp_path):
    text = """import numpy as np
X, Y = np.random.rand(5000, 640) - 0.5, np.random.rand(5000, 640)
W = np.random.rand(640, 640) * 0.1 - 0.05
for step in range(500):
    W -= 0.1 * (X.T @ (X @ W - Y)) / 5000
"""
    report = checked(tmp_path, text)
    assert report.verdict == "pass", report
    assert "too large to follow" in report.found[-1]
