"""A lower level of help gives the edit away through no output."""

import ast
import json
import re
from pathlib import Path

import pytest
from support.classes import NO_AVERAGE, edited, feedback, grade
from support.learners import COURSE, changed
from support.repairs import checked_live, saved

import shapecheck
from shapecheck import Finding, Report
from shapecheck.clues import Clue
from shapecheck.engine import check_project
from shapecheck.engine.levels import at_level
from shapecheck.render.html import report_page
from shapecheck.source import read_project

SOURCE = changed(
    COURSE,
    *("axis=1, keepdims=True", "axis=1"),
    *("np.exp(-Z)", "np.exp(Z)"),
    *("np.dot(W, A) + b", "np.dot(W, A) + bb"),
)
EDITS = ["keepdims=True", "exp(-Z)", "did you mean"]


def outputs(report):
    return json.dumps(report.to_dict()) + repr(report) + report_page(report)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return checked_live(tmp_path_factory.mktemp("levels"), SOURCE)


def test_fix_shows_the_edits(report):
    assert all(edit in outputs(report) for edit in EDITS[:2])


@pytest.mark.parametrize("level", ["where", "why"])
def test_a_lower_level_keeps_the_verdict_and_the_lines(report, level):
    lower = at_level(report, level)
    assert lower.checks == report.checks
    assert [f.line for f in lower.errors] == [f.line for f in report.errors]
    assert not any(edit in outputs(lower) for edit in EDITS)


def test_why_gives_the_reason_and_where_does_not(report, tmp_path):
    why = checked_live(tmp_path, SOURCE, help="why")
    assert all(finding.help for finding in why.errors)
    assert not any(edit in outputs(why) for edit in EDITS)
    hidden = outputs(at_level(report, "where"))
    assert not any(f.rule in hidden or f.message in hidden for f in report.errors)


def test_why_holds_back_any_text_that_is_not_marked_as_a_clue():
    clue, plain = Clue("it is a sum"), "divide it by m"
    finding = Finding("wrong-factor", "db is wrong", help=plain, label=plain, notes=(plain, clue))
    [shown] = at_level(Report("", findings=(finding,)), "why").findings
    assert (shown.help, shown.label, shown.notes) == (None, None, (clue,))


def test_no_clue_in_the_source_spells_out_code_or_takes_in_a_constant():
    texts = (path.read_text("utf-8") for path in Path(shapecheck.__file__).parent.rglob("*.py"))
    nodes = (node for text in texts if "Clue(" in text for node in ast.walk(ast.parse(text)))
    calls = (n for n in nodes if isinstance(n, ast.Call) and getattr(n.func, "id", "") == "Clue")
    clues = [ast.unparse(c.args[0]) for c in calls if type(c.args[0]) is not ast.Call]
    words = [re.sub(r"\{(?!_[A-Z]).*?\}", "1", clue) for clue in clues]
    assert len(words) > 100
    assert not [text for text in words if re.search(r"[@*\[{]|=(?! 1)|\w\(|np\.", text)]


def test_a_students_feedback_has_the_reason_and_not_the_code(tmp_path):
    wrong = edited(*NO_AVERAGE, "np.exp(-Z)", "np.exp(-ZZ)")
    grade(tmp_path, {"a.py": wrong})
    assert "the cost is a mean over examples" in feedback(tmp_path, "a")
    assert "ZZ, which is not defined" in feedback(tmp_path, "a")
    assert "did you mean" not in feedback(tmp_path, "a")


def test_the_level_holds_without_a_search_too(tmp_path):
    project = read_project(saved(tmp_path, SOURCE))
    found = check_project(project, reference="dnn_reference", help="why", repair=False)
    assert len(found.errors) == 3
    assert not any(edit in outputs(found) for edit in EDITS)
