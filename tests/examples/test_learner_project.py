"""The example's own tests pass, and catch each mistake that is planted in its network."""

import shutil

import pytest
from support.projects import EXAMPLES, run_pytest

CORRECT = (EXAMPLES / "network.py").read_text()


def planted(*edits):
    source = CORRECT
    for right, wrong in edits:
        assert source.count(right) == 1
        source = source.replace(right, wrong)
    return source


def run_on(pytester, source):
    (pytester.path / "network.py").write_text(source)
    for name in ("test_network.py", "pytest.ini"):
        shutil.copy(EXAMPLES / name, pytester.path)
    return run_pytest(pytester)


def test_the_correct_network_passes(pytester):
    result, _ = run_on(pytester, CORRECT)
    result.assert_outcomes(passed=25)
    assert result.ret == pytest.ExitCode.OK


def test_the_buggy_network_fails_only_its_gradient_checks(pytester):
    _, outcomes = run_on(pytester, (EXAMPLES / "buggy_network.py").read_text())
    failed = {
        name.split("[")[0] for name, outcome in outcomes.items() if outcome.status != "passed"
    }
    assert failed == {"test_gradients"}
    assert "m times too large" in outcomes["test_gradients[all-sizes-differ]"].text


SLIPS = {
    "db summed with no axis": (
        [("np.sum(dZ, axis=1, keepdims=True)", "np.sum(dZ)")],
        "test_backward_shapes[all-sizes-differ]",
        ["db1", "axis=1", "keepdims=True"],
    ),
    "W with no transpose": (
        [("np.dot(W.T, dZ)", "np.dot(W, dZ)")],
        "test_backward_shapes[all-sizes-differ]",
        ["W were", "transposed"],
    ),
    "cache without A_prev": (
        [("cache = (A_prev, W, b)", "cache = (W, b)")],
        "test_forward_shapes[all-sizes-differ]",
        ["cache", "A_prev"],
    ),
}


@pytest.mark.parametrize(("edits", "test", "advice"), SLIPS.values(), ids=SLIPS)
def test_a_slip_from_lecture_notes_fails_with_advice(pytester, edits, test, advice):
    _, outcomes = run_on(pytester, planted(*edits))
    _, message = outcomes[test].text.split("\nE ", 1)  # what follows the learner's own source
    for words in advice:
        assert words in message
