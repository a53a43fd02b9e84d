"""The same solution serves grade, Gradescope, Dask, pytest and live code."""

import json
import zipfile

import numpy as np
import pytest
from support.assignments import BATCHNORM, HEADER, RIGHT, SOLUTION, not_passed, write
from support.classes import edited, grade, marks, shapecheck, write_class

from shapecheck import check
from shapecheck.engine import solved
from shapecheck.grading.assignment import Assignment, read_solution
from shapecheck.isolation import launch

WRONG = (BATCHNORM / "wrong.py").read_text(encoding="utf-8")
OPTIONS = ("--reference", SOLUTION, "--rubric", BATCHNORM / "rubric.toml")
LOST = ("batch_statistics", "batchnorm_backward")


def test_a_class_is_graded(tmp_path):
    looping = edited("m = Z.shape[1]", "while True: pass", code=RIGHT)
    files = {"ada.py": RIGHT, "bo.py": WRONG, "cy.py": looping, "di.py": "print('hello')"}
    rows = grade(tmp_path, files, *OPTIONS, "--timeout", 0.3)
    assert marks(rows["ada"]) == ("graded", "10")
    assert marks(rows["bo"]) == ("graded", "4", *LOST)
    assert marks(rows["cy"]) == ("graded", "9", "batch_statistics")
    assert marks(rows["di"]) == ("unchecked", "")


def test_the_solution_runs_once_for_the_whole_class(tmp_path, monkeypatch):
    jobs, run = [], solved.run_isolated
    monkeypatch.setattr(solved, "run_isolated", lambda *args: jobs.append(args[0]) or run(*args))
    solution = write(tmp_path / "solution.py", "def f(Z: Batch): return Z", HEADER)
    grade(tmp_path, {f"{n}.py": "def f(Z): return Z" for n in range(3)}, "--reference", solution)
    assert (len(jobs), jobs.count(jobs[0])) == (4, 1)


def test_a_faulty_solution_stops_the_run_before_anyone_is_graded(tmp_path):
    solution = write(tmp_path / "solution.py", "def f(Z: Batch): return Z / 0", HEADER)
    folder = write_class(tmp_path / "class", {"ada.py": RIGHT})
    done = shapecheck("grade", folder, "--out", tmp_path / "out", "--reference", solution)
    assert done.exit_code == 2
    assert not (tmp_path / "out").exists()


def test_gradescope_carries_the_solution(tmp_path, monkeypatch):
    assert shapecheck("gradescope", "--out", tmp_path / "a.zip", *OPTIONS).exit_code == 0
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        archive.extractall(tmp_path / "source")
    write_class(tmp_path / "submission", {"work.py": WRONG})
    monkeypatch.chdir(tmp_path / "source")
    script = (tmp_path / "source" / "run_autograder").read_text()
    assert shapecheck("gradescope", *script.rpartition('[@]}"')[2].split()).exit_code == 0
    assert json.loads((tmp_path / "results" / "results.json").read_text())["score"] == 4


def test_a_cluster_gives_the_same_score(tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, processes=False, **options) as cluster:
        rows = grade(tmp_path, {"bo.py": WRONG}, *OPTIONS, "--dask", cluster.scheduler_address)
    assert marks(rows["bo"]) == ("graded", "4", *LOST)


def test_pytest_has_an_item_for_each_function(pytester):
    arguments = f"--shapecheck={BATCHNORM / 'wrong.py'}", f"--shapecheck-reference={SOLUTION}"
    pytester.runpytest_subprocess(*arguments).assert_outcomes(passed=3, failed=2)


def test_live_code_is_checked_and_left_as_it_was():
    namespace = {}
    exec(compile(WRONG, str(BATCHNORM / "wrong.py"), "exec"), namespace)
    before, state = dict(namespace), np.random.get_state()[1].copy()
    assert tuple(not_passed(check(namespace, reference=SOLUTION))) == LOST
    assert namespace == before
    assert (np.random.get_state()[1] == state).all()


def test_a_notebook_is_checked_without_fork(tmp_path, monkeypatch):
    monkeypatch.setattr(launch, "can_fork", lambda: False)
    cells = [{"cell_type": "code", "source": cell} for cell in RIGHT.split("\n\n\n")]
    cells[-1]["source"] = cells[-1]["source"].replace("average +", "average -")
    path = write(tmp_path / "work.ipynb", json.dumps({"cells": cells}))
    [finding] = check(path, reference=SOLUTION).errors
    assert (finding.function, finding.cell) == ("running_average", len(cells))


def test_the_level_of_help_applies():
    report = check(BATCHNORM / "wrong.py", reference=SOLUTION, help="where")
    assert {finding.rule for finding in report.errors} == {"look-here"}


def test_a_worker_without_the_solution_gets_it_with_its_modules(tmp_path):
    beside = write(tmp_path / "beside.py", "K = 3")
    code = "from beside import K\ndef f(Z: Batch): return K * Z"
    solution = write(tmp_path / "solution.py", code, HEADER)
    assignment = Assignment(str(solution), read_solution(str(solution)), {}, ("f",))
    solution.unlink()
    beside.unlink()
    copy = assignment.local_reference()
    assert check(write(tmp_path / "work.py", "def f(Z): return 3 * Z"), reference=copy)
