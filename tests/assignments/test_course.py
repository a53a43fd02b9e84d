"""Each of the course's functions is held to its definition, and a mistake is found in its place."""

import numpy as np
import pytest
from support.course import (
    BACKWARD,
    CONVENTIONS,
    FORWARD,
    INIT,
    MASK,
    MISTAKES,
    SOFTMAX,
    checked,
    errors,
    loaded,
    not_passed,
    with_body,
)
from support.learners import COURSE, FUNCTIONS, changed

from shapecheck.assignments.course.check import check_course, recheck
from shapecheck.isolation import InProcessSteps

CORRECT = CONVENTIONS | {
    "a broken spare statement": COURSE + "print('done'\n",
    "tanh in the hidden layers": changed(
        COURSE,
        "np.maximum(0, Z)",
        "np.tanh(Z)",
        MASK,
        "dZ *= 1 - np.tanh(cache) ** 2",
        "relu",
        "tanh",
    ),
    "a leak of its own": changed(
        COURSE, "(0, Z)", "(0.2 * Z, Z)", MASK, "dZ[cache <= 0] *= 0.2", "relu", "leaky_relu"
    ),
    "a softmax": changed(SOFTMAX, "dA * s * (1 - s)", "s * (dA - np.sum(dA * s, axis=0))"),
    "near names": changed(
        COURSE,
        "L_model_",
        "net_",
        "linear_activation_",
        "layer_",
        "compute_cost",
        "loss",
        "linear_",
        "affine_",
        "_deep",
        "",
    ),
    "L2 and dropout": changed(
        COURSE,
        "compute_cost(AL, Y):",
        "compute_cost(AL, Y, parameters, lambd):",
        "np.squeeze(cost)",
        "cost + lambd * np.sum(parameters['W1'] ** 2)",
        "(X, parameters):",
        "(X, parameters, keep_prob=0.8):",
        "A_prev = A\n",
        "A_prev = A * (np.random.rand(*A.shape) < keep_prob) / keep_prob\n",
    ),
    "a dict for a cache": changed(
        COURSE,
        "cache = (A, W, b)",
        "cache = dict(A=A, W=W, b=b)",
        "A_prev, W, b = cache",
        "A_prev, W = cache['A'], cache['W']",
    ),
}


@pytest.mark.parametrize("source", CORRECT.values(), ids=CORRECT)
def test_any_convention_passes(tmp_path, source):
    result = checked(tmp_path, source)
    assert (result.findings, not_passed(result), result.missing) == ((), [], ())


@pytest.mark.parametrize("seed", range(1, 6))
def test_any_seed_passes(tmp_path, seed):
    assert not_passed(checked(tmp_path, CORRECT["an epsilon in the log"], seed)) == []


@pytest.mark.parametrize(("old", "new", "rule", "function"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_gives_one_finding_in_its_own_function(tmp_path, old, new, rule, function):
    result = checked(tmp_path, changed(COURSE, old, new))
    assert (errors(result), not_passed(result)) == ([(rule, function)], [function])
    assert result.blocks[function].is_certain == (rule == "undefined-name")


@pytest.mark.parametrize(
    ("old", "new", "rule", "words"),
    [
        ("* 0.01", "* np.nan", "nan-weights", "W1 starts as NaN"),
        ("= relu(Z)", "= sigmoid(Z)", "wrong-activation", 'sigmoid when it is asked for "relu"'),
        ("np.squeeze(cost)", "cost * AL", "cost-not-scalar", "must be one number"),
        ("    return dA_prev, dW, db\n", "", "function-raised", "returns nothing"),
        ("learning_rate * ", "np.nan * ", "nan-update", "turns W1 into NaN"),
    ],
)
def test_a_mistake_is_told_in_the_courses_words(tmp_path, old, new, rule, words):
    [finding] = checked(tmp_path, COURSE.replace(old, new, 1)).findings
    assert finding.rule == rule
    assert words in finding.message


@pytest.mark.parametrize("convention", ["W before A", "dW returned first", "a dict for a cache"])
@pytest.mark.parametrize("mistake", ["no bias", "1/m on dW only", "no transpose going back"])
def test_a_stand_in_keeps_the_authors_convention(tmp_path, convention, mistake):
    old, new, rule, function = MISTAKES[mistake]
    assert errors(checked(tmp_path, changed(CORRECT[convention], old, new))) == [(rule, function)]


def test_softmax_with_an_elementwise_slope(tmp_path):
    assert errors(checked(tmp_path, SOFTMAX)) == [("softmax-slope", "softmax_backward")]


def test_each_whole_pass_is_judged_though_the_others_are_broken(tmp_path):
    names = ["W transposed", "stale A", "sign of the cost", "cache index", "sign of the update"]
    source = changed(COURSE, *(text for name in names for text in MISTAKES[name][:2]))
    expected = [INIT, FORWARD, "compute_cost", BACKWARD, "update_parameters"]
    assert not_passed(checked(tmp_path, source)) == expected


def test_a_fixed_depth_fails(tmp_path):
    source = changed(
        COURSE, "len(layer_dims)", "4", "len(parameters) // 2", "3", "len(caches)", "3"
    )
    assert not_passed(checked(tmp_path, source)) == [INIT, FORWARD, BACKWARD, "update_parameters"]


@pytest.mark.parametrize(
    ("mistake", "underlined"),
    [("1/m on dW only", "np.sum(dZ, axis=1, keepdims=True)"), ("mask on dZ", "dZ[dZ <= 0] = 0")],
)
def test_the_formula_of_the_wrong_array_is_underlined(tmp_path, mistake, underlined):
    source = changed(COURSE, *MISTAKES[mistake][:2])
    [finding] = checked(tmp_path, source).findings
    assert source.split("\n")[finding.line - 1] == finding.source
    assert finding.source[slice(*finding.span)] == underlined


@pytest.mark.parametrize(
    ("old", "new", "script", "function"),
    [
        ("    m = Y.shape[1]\n", "", "m = load().shape[1]", "compute_cost"),
        ("    m = Y.shape[1]\n", "", "m = 209", "compute_cost"),
        ("(A, W, b):\n", "(A, W0, b):\n", "W = np.ones((1, 3))", "linear_forward"),
    ],
)
def test_a_leaked_global_is_certain(tmp_path, old, new, script, function):
    result = checked(tmp_path, changed(COURSE, old, new) + script)
    [finding] = result.findings
    assert errors(result) == [("leaked-global", function)]
    assert finding.source[slice(*finding.span)] == script[0]
    assert result.blocks[function].is_certain


@pytest.mark.parametrize(
    ("body", "rule"),
    [
        ("pass", "unfinished"),
        ("raise NotImplementedError", "unfinished"),
        ("dW = None\n    db = None\n    dA_prev = None\n    return dA_prev, dW, db", "unfinished"),
        ("# YOUR CODE STARTS HERE\n    # YOUR CODE ENDS HERE\n    return dA, dW, db", "unfinished"),
        ("return np.dot(dZ cache)", "syntax-error"),
        (None, "undefined-name"),
    ],
)
def test_an_unwritten_function_is_certain_and_leaves_the_others_checked(tmp_path, body, rule):
    result = checked(tmp_path, with_body(COURSE, "linear_backward", body))
    assert (errors(result), not_passed(result)) == (
        [(rule, "linear_backward")],
        ["linear_backward"],
    )
    assert result.blocks["linear_backward"].is_certain


def test_half_a_notebook_is_checked_as_far_as_it_goes(tmp_path):
    result = checked(tmp_path, COURSE[: COURSE.index("def linear_activation_backward")])
    assert not_passed(result) == []
    assert result.missing == ("linear_activation_backward", BACKWARD, "update_parameters")


def test_the_two_layer_initialiser_is_checked(tmp_path):
    two = """
def initialize_parameters(n_x, n_h, n_y):
    W1, W2 = np.random.randn(n_h, n_x), np.random.randn(n_y, n_h)
    return {"W1": W1, "b1": np.zeros((n_h, 1)), "W2": W2, "b2": np.zeros((n_y, 1))}
"""
    assert checked(tmp_path, COURSE + two).blocks["initialize_parameters"].check.status == "pass"
    wrong = changed(two, "randn(n_h, n_x)", "randn(n_x, n_h)")
    assert errors(checked(tmp_path, COURSE + wrong)) == [("transposed", "initialize_parameters")]


ROWS = changed(
    COURSE,
    "[l], layer_dims[l - 1])",
    "[l - 1], layer_dims[l])",
    "(layer_dims[l], 1)",
    "(1, layer_dims[l])",
    "np.dot(W, A)",
    "A @ W",
    ".shape[1]",
    ".shape[0]",
    "np.dot(dZ, A_prev.T)",
    "A_prev.T @ dZ",
    "axis=1",
    "axis=0",
    "np.dot(W.T, dZ)",
    "dZ @ W.T",
)


@pytest.mark.parametrize("source", [FUNCTIONS, ROWS], ids=["own functions", "examples as rows"])
def test_another_form_is_left_to_the_check_of_the_whole(tmp_path, source):
    assert checked(tmp_path, source) is None


def test_operands_in_the_wrong_order_are_no_other_form(tmp_path):
    result = checked(tmp_path, changed(COURSE, "np.dot(W, A)", "np.dot(A, W)"))
    assert not_passed(result) == ["linear_forward"]


def test_the_program_is_left_as_it_was(tmp_path):
    execution = loaded(tmp_path, with_body(COURSE, "linear_backward", None).replace(MASK, "pass"))
    before, state = dict(execution.namespace), np.random.get_state()[1].copy()
    assert len(check_course(execution, InProcessSteps(), 0).findings) == 2
    assert execution.namespace == before
    assert (np.random.get_state()[1] == state).all()


@pytest.mark.parametrize("mistake", ["no 1/m", "no keepdims", "sign of dAL", "a misspelt name"])
def test_one_function_is_checked_again_beside_another_fault(tmp_path, mistake):
    old, new, _, function = MISTAKES[mistake]
    other = changed(COURSE, *MISTAKES["no bias"][:2], MASK, "pass")
    result = checked(tmp_path, changed(other, old, new))
    same = recheck(loaded(tmp_path, changed(other, old, new)), result, function, InProcessSteps())
    fixed = recheck(loaded(tmp_path, other), result, function, InProcessSteps())
    assert same.distance == result.blocks[function].distance > 0
    assert (fixed.check.status, fixed.distance) == ("pass", 0)
