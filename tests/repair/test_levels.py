"""A lower level of help gives the edit away through no output."""

import json

import pytest
from support.learners import COURSE, changed
from support.repairs import checked_live, saved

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


def test_why_gives_the_reason_and_where_does_not(report):
    assert all(finding.help for finding in at_level(report, "why").errors)
    hidden = outputs(at_level(report, "where"))
    assert not any(f.rule in hidden or f.message in hidden for f in report.errors)


def test_the_level_holds_without_a_search_too(tmp_path):
    project = read_project(saved(tmp_path, SOURCE))
    found = check_project(project, reference="dnn_reference", help="why", repair=False)
    assert len(found.errors) == 3
    assert not any(edit in outputs(found) for edit in EDITS)
