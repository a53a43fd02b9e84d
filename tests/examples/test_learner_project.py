"""The example's own tests pass, and catch each mistake that is planted in its network."""

import re
import shutil

from support.projects import EXAMPLES, run_pytest

CORRECT = (EXAMPLES / "network.py").read_text()


def planted(*edits):
    source = CORRECT
    for right, wrong in edits:
        assert source.count(right) == 1
        source = source.replace(right, wrong)
    return source


MISTAKES = {
    "db_with_no_axis": (
        [("np.sum(dZ, axis=1, keepdims=True)", "np.sum(dZ)")],
        "backward_shapes[all-sizes-differ]",
        ["db1", "axis=1", "keepdims=True"],
    ),
    "no_transpose": (
        [("np.dot(W.T, dZ)", "np.dot(W, dZ)")],
        "backward_shapes[all-sizes-differ]",
        ["W were", "transposed"],
    ),
    "short_cache": (
        [("cache = (A_prev, W, b)", "cache = (W, b)")],
        "forward_shapes[all-sizes-differ]",
        ["cache", "A_prev"],
    ),
}


def test_the_examples_tests_pass_a_right_network_and_explain_each_wrong_one(pytester):
    """One run of pytest serves them all: each network has its own copy of the tests."""
    networks = {"right": CORRECT, "buggy": (EXAMPLES / "buggy_network.py").read_text()}
    networks |= {name: planted(*edits) for name, (edits, _, _) in MISTAKES.items()}
    tests = (EXAMPLES / "test_network.py").read_text()
    for name, source in networks.items():
        own = tests.replace("import network ", f"import {name} as network ")
        (pytester.path / f"{name}.py").write_text(source)
        (pytester.path / f"test_{name}.py").write_text(own.replace("def test", f"def test_{name}"))
    shutil.copy(EXAMPLES / "pytest.ini", pytester.path)
    chosen = [f"test_{name}.py::test_{name}_{test}" for name, (_, test, _) in MISTAKES.items()]
    result, outcomes = run_pytest(pytester, "test_right.py", "test_buggy.py", *chosen)

    right = [outcome.status for test, outcome in outcomes.items() if test.startswith("test_right")]
    assert right == ["passed"] * 25
    blamed = set(re.findall(r"--> (\w+)\.py", result.stdout.str()))  # by --shapecheck-watch
    assert ("right" in blamed, "no_transpose" in blamed) == (False, True)
    failed = {
        test.split("[")[0] for test, outcome in outcomes.items() if outcome.status != "passed"
    }
    assert {test for test in failed if test.startswith("test_buggy")} == {"test_buggy_gradients"}
    assert "m times too large" in outcomes["test_buggy_gradients[all-sizes-differ]"].text
    for name, (_, test, advice) in MISTAKES.items():
        _, message = outcomes[f"test_{name}_{test}"].text.split("\nE ", 1)  # after their own source
        assert [words for words in advice if words not in message] == [], name
