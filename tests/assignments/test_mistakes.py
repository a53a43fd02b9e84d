"""Each mistake is named, and costs only its own function."""

import pytest
from support.assignments import RIGHT, batchnorm, compared, not_passed

STATISTICS, NORMALISE = "batch_statistics", "normalise"
FORWARD, BACKWARD = "batchnorm_forward", "batchnorm_backward"
NORMALISING = "    Z_norm = (Z - mean) * (variance + eps) ** -0.5\n"
OUT = "    out = gamma * Z_norm + beta\n"
DBETA = "np.sum(dout, axis=1, keepdims=True)"
NO_CACHE = ("normalise(Z, mean, variance, eps)\n", "normalise(Z, 0, variance, eps)\n")


@pytest.mark.parametrize("seed", range(3))
def test_other_formulas_and_another_cache_pass(tmp_path, seed):
    assert batchnorm(tmp_path, seed=seed).verdict == "pass"


@pytest.mark.parametrize(
    ("old", "new", "function", "rule"),
    [
        (
            "** 2, axis=1, keepdims=True) / m",
            "** 2, axis=1, keepdims=True)",
            STATISTICS,
            "wrong-scale",
        ),
        ("return mean, variance", "return mean[:, 0], variance", STATISTICS, "lost-keepdims"),
        ("m = Z.shape[1]", "m = Z.shape[0]", STATISTICS, "wrong-values"),
        ("def batch_statistics", "def batch_statistic", STATISTICS, "missing-function"),
        ("m = Z.shape[1]", "m = Z.shape[1", STATISTICS, "syntax-error"),
        ("m = Z.shape[1]", "m = None", STATISTICS, "unfinished"),
        ("m = Z.shape[1]", "import os; os._exit(0)", STATISTICS, "exited"),
        ("(variance + eps) ** -0.5", "(variance**0.5 + eps) ** -1", NORMALISE, "wrong-values"),
        ("(variance + eps) ** -0.5", "(variance + 1e-5) ** -0.5", NORMALISE, "wrong-values"),
        ("(variance + eps) ** -0.5", "(-variance) ** -0.5", NORMALISE, "nan-result"),
        ("    return Z_norm\n", "    return Z_norm.T\n", NORMALISE, "rows-for-columns"),
        ("    return Z_norm\n", "    return Znorm\n", NORMALISE, "undefined-name"),
        (NORMALISING, NORMALISING + "    Z -= mean\n", NORMALISE, "changed-argument"),
        (OUT, "    out = gamma * Z_norm\n", FORWARD, "wrong-values"),
        (*NO_CACHE, FORWARD, "wrong-values"),
        (DBETA, "np.mean(dout, axis=1, keepdims=True)", BACKWARD, "extra-average"),
        (DBETA, "-" + DBETA, BACKWARD, "wrong-sign"),
        (DBETA, "2 * " + DBETA, BACKWARD, "wrong-factor"),
        (DBETA, "np.sum(dout)", BACKWARD, "wrong-axis"),
        (" - through_variance", "", BACKWARD, "wrong-values"),
        ("value, momentum=0.9", "value", "running_average", "wrong-signature"),
        ("momentum=0.9", "momentum=0.99", "running_average", "wrong-values"),
    ],
)
def test_a_mistake_fails_only_its_own_function(tmp_path, old, new, function, rule):
    assert not_passed(batchnorm(tmp_path, old, new)) == {function: rule}


def test_wrong_shapes_that_crash_a_right_helper_are_shown_in_its_caller(tmp_path):
    call = "normalise(Z, mean, variance, eps)\n"
    [error] = batchnorm(tmp_path, call, call.replace("mean", "mean.T")).errors
    assert (error.function, error.check) == (FORWARD, FORWARD)
    assert "mean.T" in error.source


def test_without_a_cache_that_it_can_read_a_backward_pass_is_left_open(tmp_path):
    report = batchnorm(tmp_path, "return out, cache", "return out")
    assert not_passed(report) == {FORWARD: "wrong-type", BACKWARD: "unchecked"}


def test_a_function_may_be_another_under_a_second_name(tmp_path):
    solution = "def f(Z: Batch): return np.exp(Z)"
    assert compared(tmp_path, solution, "def g(Z): return np.exp(Z)\nf = g").verdict == "pass"
    assert compared(tmp_path, solution, "f = np.exp").verdict == "unchecked"


def test_a_caller_with_a_mistake_of_its_own_fails_too(tmp_path):
    report = batchnorm(tmp_path, "m = Z.shape[1]", "m = 1", OUT, "    out = gamma * Z_norm\n")
    assert list(not_passed(report)) == [STATISTICS, FORWARD]


def test_a_caller_is_not_charged_for_a_helper_that_updates_in_place(tmp_path):
    solution = """
    def step(W: Batch, dW: Batch) -> None: W -= dW
    def twice(W: Batch, dW: Batch) -> Batch: W = W.copy(); step(W, dW); step(W, dW); return W
    """
    assert list(not_passed(compared(tmp_path, solution, solution.replace("-=", "+=")))) == ["step"]


def test_a_wrong_backward_pass_never_hides_behind_a_wrong_forward_pass(tmp_path):
    sound = batchnorm(tmp_path, OUT, "    out = gamma * Z_norm\n", " - through_variance", "")
    assert not_passed(sound)[BACKWARD] == "wrong-values"
    assert not_passed(batchnorm(tmp_path, *NO_CACHE, DBETA, "-" + DBETA))[BACKWARD] == "wrong-sign"
    assert (
        not_passed(batchnorm(tmp_path, *NO_CACHE, " - through_mean", ""))[BACKWARD] == "unchecked"
    )


def test_a_backward_pass_with_the_usual_cache_passes_without_its_forward_pass(tmp_path):
    as_tuple = '    Z_norm, gamma, s = cache\n    cache = {"gamma": gamma, "scale": 1 / s}\n'
    changes = ('    Z_norm = cache["Z_norm"]\n', as_tuple, "def batchnorm_forward", "def other")
    assert not_passed(batchnorm(tmp_path, *changes)) == {FORWARD: "missing-function"}


def test_a_finding_points_at_the_line(tmp_path):
    [finding] = batchnorm(tmp_path, DBETA, "np.sum(dout, axis=1)").errors
    assert RIGHT.splitlines()[finding.line - 1].startswith("    dbeta =")
    assert (finding.rule, finding.tensor) == ("lost-keepdims", "dbeta")


def test_a_square_case_and_a_size_of_one_are_tried(tmp_path):
    solution = "def double(Z: Batch) -> Batch: return 2 * Z"
    guessing = "def double(Z): return 2 * (Z.T if Z.shape[0] == Z.shape[1] else Z)"
    assert not_passed(compared(tmp_path, solution, guessing)) == {"double": "transposed"}
    [finding] = compared(tmp_path, solution, "def double(Z): return np.squeeze(2 * Z)").errors
    assert "n = 1" in finding.notes[0]


def test_a_file_without_any_of_the_functions_is_unchecked(tmp_path):
    report = compared(tmp_path, "def f(Z: Batch): return Z", "def other(): pass")
    assert report.verdict == "unchecked"


LAYERS = """
def dense_forward(A: Batch, W: Float[np.ndarray, "n n"]) -> tuple[Batch, Any]:
    return W @ A, (A, W)

def dense_backward(dZ: Batch, cache) -> Batch:
    return cache[1].T @ dZ

def deep_forward(A: Batch, W: Float[np.ndarray, "n n"]) -> tuple[Batch, Any]:
    caches = []
    for _ in range(3):
        A, cache = dense_forward(A, W)
        caches.append(cache)
    return A, caches

def deep_backward(dZ: Batch, caches) -> Batch:
    for cache in caches[::-1]:
        dZ = dense_backward(dZ, cache)
    return dZ
"""


@pytest.mark.parametrize(
    ("old", "new", "function"),
    [("W @ A,", "W.T @ A,", "dense_forward"), ('["W"].T', '["W"]', "dense_backward")],
)
def test_callers_that_pass_caches_along_are_not_charged(tmp_path, old, new, function):
    own_cache = LAYERS.replace("(A, W)\n\n", '{"W": W}\n\n', 1).replace("[1].T", '["W"].T')
    assert compared(tmp_path, LAYERS, own_cache).verdict == "pass"
    assert list(not_passed(compared(tmp_path, LAYERS, own_cache.replace(old, new)))) == [function]
