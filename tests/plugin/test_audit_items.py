"""`pytest --shapecheck=PATH`, with no test written."""

import shutil

import pytest
from support.projects import EXAMPLES, run_pytest

from shapecheck.findings import Check, Finding, Report


@pytest.fixture
def project(pytester):
    for name in ("network.py", "buggy_network.py"):
        shutil.copy(EXAMPLES / name, pytester.path)
    return pytester


@pytest.fixture
def run_on_reports(pytester, monkeypatch):
    """Stand in for `check`, to reach results that are hard to provoke with a real file."""

    def run(*reports):
        by_target = {report.target: report for report in reports}
        monkeypatch.setattr("shapecheck.api.check", lambda target, **options: by_target[target])
        return run_pytest(
            pytester, *(f"--shapecheck={name}" for name in by_target), in_process=True
        )

    return run


def test_a_correct_file_named_in_the_ini_file_passes(project):
    project.makeini("[pytest]\nshapecheck = network.py")
    result, outcomes = run_pytest(project, in_process=True)
    assert result.ret == pytest.ExitCode.OK
    assert outcomes["linear_backward"].status == "passed"
    result.stdout.fnmatch_lines(["*= shapecheck =*", "found: *", "pass: *"])


def test_a_mistake_fails_its_own_check_under_xdist(project):
    result, outcomes = run_pytest(project, "--shapecheck=buggy_network.py", "-n", "2")
    assert result.ret == pytest.ExitCode.TESTS_FAILED
    assert outcomes["linear_forward"].status == "passed"
    assert "error[missing-average]" in outcomes["linear_backward"].text
    assert "db = np.sum(dZ, axis=1, keepdims=True)" in outcomes["linear_backward"].text
    assert "auditing.py" not in result.stdout.str()
    result.stdout.fnmatch_lines(["*= shapecheck =*", "found: *", "fail: *"])


def test_the_options_reach_the_check(pytester, monkeypatch):
    def check(target, *, reference, seed, help):
        return Report(target, found=(repr([target, reference, seed, help]),))

    monkeypatch.setattr("shapecheck.api.check", check)
    options = ["--shapecheck-reference=key.py", "--shapecheck-seed=3", "--shapecheck-help=where"]
    result, _ = run_pytest(pytester, "--shapecheck=a.py", *options, in_process=True)
    assert "found: ['a.py', 'key.py', 3, 'where']" in result.outlines


def test_a_missing_file_is_a_wrong_call(pytester):
    result = pytester.runpytest_inprocess("--shapecheck=absent.py")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["ERROR: --shapecheck: *absent.py*"])


def test_nothing_undecided_or_unclaimed_passes(run_on_reports):
    checks = (
        Check("forward", "pass"),
        Check("cost", "unchecked", "there is no slope here"),
        Check("options", "unchecked", "dropout is random", decisive=False),
        Check("backward", "fail"),
        Check("update", "fail"),
    )
    findings = (
        Finding("missing-average", "db is too large", function="helper", check="backward"),
        Finding("missing-average", "a stray mistake"),
        Finding("missing-average", "worth knowing", severity="note"),
    )
    result, outcomes = run_on_reports(Report("a.py", checks, findings))

    assert [(name, outcome.status) for name, outcome in outcomes.items()] == [
        ("forward", "passed"),
        ("cost", "failure"),
        ("options", "skipped"),
        ("backward", "failure"),
        ("update", "failure"),
        ("verdict", "failure"),
    ]
    assert outcomes["cost"].text == "unchecked: there is no slope here"
    assert "dropout is random" in outcomes["options"].text
    assert outcomes["backward"].text == "error[missing-average]: db is too large"
    assert "a stray mistake" in outcomes["verdict"].text
    result.stdout.fnmatch_lines(["*= shapecheck =*", "note*worth knowing"])


def test_a_file_with_nothing_to_check_fails_beside_a_good_one(run_on_reports):
    good = Report("good.py", (Check("forward", "pass"),))
    result, _ = run_on_reports(good, Report("empty.py"))
    result.assert_outcomes(passed=1, failed=1)
