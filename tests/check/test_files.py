"""Whole files in the forms that learners write, each with the verdict that it is due.

They are kept as .txt, since many are faulty on purpose. None has its data beside it.
"""

import re
from pathlib import Path

import pytest
from support.learners import audit
from support.sources import write

from shapecheck import check

FILES = Path(__file__).parent / "files"
RIGHT = [
    "assembled_in_sibling/network",
    "constructor_reads_file",
    "correct_dropout_shuffle_unchecked",
    "correct_softmax_class_false_alarm",
    "decay_added",
    "demo_function_fails",
    "derivative_taken_for_cost",
    "examples_are_objects",
    "marimo_notebook",
    "needs_scipy",
    "needs_scipy_misreported",
    "np_matrix_network",
    "probe_data_makes_no_batch",
    "row_helpers_called_as_course",
    "scipy_absent",
    "unusual_names",
]
# With a piece of the line that one of the errors must be on.
WRONG = {
    "bias_column_wrong_index": "np.delete(",
    "constructor_misspelt": "_init_",
    "cost_of_hidden_layer": "np.log(A2)",
    "fix_that_equals_one": "top = ",
    "flat_no_relu_slope": "dZ1 = ",
    "functions_judged_by_name": "",
    "harmful_first_fix": "return v >= 0",
    "loss_and_gradient_only": "dW = ",
    "matrix_star": "low = ",
    "missing_keepdims_passes": "E.sum(axis=1)",
    "own_call_crashes": "low.forward(X)",
    "range_step_zero_fix": ".T @ dZ",
    "sizes_from_settings/network": "slab.weights.T @ d",
    "softmax_axis_called_bias": "E.sum(axis=0",
    "two_classes": "dh = ",
    "two_wrong_indices": "local = ",
}


def report_on(folder, name):
    path = FILES / f"{name}.txt"
    for other in path.parent.rglob("*.txt") if "/" in name else ():
        write(folder, {str(other.relative_to(path.parent).with_suffix(".py")): other.read_text()})
    return audit(folder, path.read_text(), f"{path.stem}.py")


@pytest.mark.parametrize("name", RIGHT)
def test_it_passes(tmp_path, name):
    report = report_on(tmp_path, name)
    assert report.verdict == "pass", report


@pytest.mark.parametrize(("name", "piece"), WRONG.items())
def test_it_fails_at_its_line(tmp_path, name, piece):
    report = report_on(tmp_path, name)
    assert any(piece in error.source for error in report.errors), report


def test_a_project_with_integer_labels_is_run_by_its_script(tmp_path):
    report = report_on(tmp_path, "layer_project_int_labels/train")
    assert (report.subjects[0].driver, report.subjects[0].status) == ("stand-in", "pass")


def test_a_fault_behind_an_unused_option_is_a_note(tmp_path):
    report = report_on(tmp_path, "fault_behind_unused_option")
    assert report.verdict == "pass"
    assert any("tanh" in note.message and "1 - self.h" in note.source for note in report.findings)


def test_a_forward_pass_alone_is_said_to_be_that(tmp_path):
    report = report_on(tmp_path, "forward_only")
    assert report.verdict == "unchecked"
    assert "no backward pass was found" in report.subjects[0].reason


def test_a_network_that_is_never_run_is_checked_beside_the_one_that_is(tmp_path):
    source = (FILES / "range_step_zero_fix.txt").read_text()
    source += "X = np.random.randn(3, 9)\ntrain2(X, (X[:1] > 0) * 1.0)\n"
    subjects = [(s.name, s.driver, s.status) for s in audit(tmp_path, source).subjects]
    assert subjects == [("train2", "author", "pass"), ("train_deep", "guessed", "fail")]


def test_a_missing_package_is_named(tmp_path):
    source = re.sub(r"\bscipy\b", "sciencepy", (FILES / "needs_scipy.txt").read_text())
    report = audit(tmp_path, source)
    assert report.verdict == "unchecked"
    assert "needs sciencepy" in report.subjects[0].reason


def test_a_script_that_crashes_on_its_own_does_not_fail_the_module_that_it_imports(tmp_path):
    search = """import numpy as np
import rule

def fit(X, Y):
    return np.dot(X, np.random.randn(3, 2)) - Y

fit(np.ones((4, 3)))
"""
    (tmp_path / "search.py").write_text(search, encoding="utf-8")
    module = tmp_path / "rule.py"
    module.write_text("class Rule:\n    rate = 0.1\n", encoding="utf-8")
    assert check(module).verdict == "unchecked"
