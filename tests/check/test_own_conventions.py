"""A function with one of the course's names may keep to a convention of its author's."""

import pytest
from support.course import MASK
from support.learners import COURSE, TRAINER, audit, changed

SKIPPED = ("range(1, L + 1)", "range(1, L)")
FLAT_DB = changed(COURSE, ", keepdims=True", "")
RESHAPED = changed(FLAT_DB, 'grads[f"db{l}"]', 'grads[f"db{l}"].reshape(-1, 1)')
FLAT = changed(FLAT_DB, "((layer_dims[l], 1))", "(layer_dims[l])", "A) + b", "A) + b[:, None]")
OWN = {
    "the update reshapes db": RESHAPED,
    "flat biases": FLAT,
    "dW transposed": changed(
        COURSE, "dZ, A_prev.T", "A_prev, dZ.T", 'grads[f"dW{l}"]', 'grads[f"dW{l}"].T'
    ),
    "a softmax by another name": changed(
        COURSE,
        *("A = 1 / (1 + np.exp(-Z))", "A = np.exp(Z) / np.exp(Z).sum(axis=0)"),
        *("dA * s * (1 - s)", "dA", " + (1 - Y) * np.log(1 - AL)", ""),
        *("-(np.divide(Y, AL) - np.divide(1 - Y, 1 - AL))", "AL - Y", "sigmoid", "output"),
    ),
}
RUN = """
X, Y = np.random.randn(5, 12), np.eye(3)[:, np.arange(12) % 3]
L_layer_model(X, Y, [5, 6, 4, 3])
"""


def rules(folder, source):
    return [error.rule for error in audit(folder, source).errors]


@pytest.mark.parametrize("source", OWN.values(), ids=OWN)
def test_it_passes(tmp_path, source):
    assert audit(tmp_path, source).verdict == "pass"


@pytest.mark.parametrize("source", OWN.values(), ids=OWN)
def test_it_is_not_blamed_beside_a_wrong_update(tmp_path, source):
    assert rules(tmp_path, changed(source, *SKIPPED) + TRAINER + RUN) == ["skipped-update"]


def test_it_is_not_blamed_beside_a_wrong_slope(tmp_path):
    assert rules(tmp_path, changed(FLAT, MASK, "pass") + TRAINER + RUN) == ["relu-mask"]


def test_it_needs_no_cost_in_the_training(tmp_path):
    trainer = changed(TRAINER, "cost = compute_cost(AL, Y)", "pass")
    assert audit(tmp_path, RESHAPED + trainer + RUN).verdict == "pass"


def test_a_shape_that_nothing_goes_along_with_is_an_error(tmp_path):
    assert rules(tmp_path, FLAT_DB + TRAINER + RUN) == ["lost-keepdims"]
    assert rules(tmp_path, changed(FLAT_DB, *SKIPPED)) == ["lost-keepdims", "skipped-update"]


def test_an_option_that_a_loop_takes_from_a_list_is_used(tmp_path):
    source = changed(
        RESHAPED + TRAINER,
        *("L_model_forward(X, parameters)", "L_model_forward(X, parameters, squares)"),
        *("A_prev = A\n", "A_prev = A**2 if squares else A\n"),
        *("layers_dims, learning", "layers_dims, squares=False, learning"),
    )
    source += """
def compare(path):
    X, Y = np.load(path)
    choices = [False, True]
    for choice in choices:
        L_layer_model(X, Y, [5, 6, 4, 1], squares=choice)
"""
    found = rules(tmp_path, source)
    assert found
    assert audit(tmp_path, changed(source, "[False, True]", "[False]")).verdict != "fail"


def test_a_random_mask_may_leave_weights_out_of_one_step(tmp_path):
    source = """
import numpy as np
X, Y, W = np.random.randn(20, 4), np.random.randn(20, 1), np.random.randn(4, 1)
for step in range(50):
    dW = X.T @ (X @ W - Y) / 20
    W -= 0.1 * dW * (np.random.rand(1) < min(step / 10, 0.5))
"""
    assert not audit(tmp_path, source).errors
