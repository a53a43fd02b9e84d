"""The same scores on a Dask cluster and on Gradescope."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest
from support.classes import NO_AVERAGE, edited, grade, marks, shapecheck, starting_with, write_class
from support.isolated import posix_only
from support.projects import EXAMPLES

from shapecheck.cli.grading_options import read_assignment
from shapecheck.grading.job import check_submission

HANDOUT = {"handout.py": "def one():\n    return 1"}
BUGGY = "from handout import one\n" + edited(*NO_AVERAGE, "1 / (1 + np", "one() / (1 + np")


def test_a_cluster_gives_the_same_rows(tmp_path):
    distributed = pytest.importorskip("distributed")
    files = {"ada.py": BUGGY, "eve.py": starting_with("compute_cost", "import os; os._exit(1)")}
    helper = write_class(tmp_path, HANDOUT) / "handout.py"
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        rows = grade(tmp_path, files, "--helper", helper, "--dask", cluster.scheduler_address)
        assert cluster.scheduler.n_tasks == 2
    assert marks(rows["ada"]) == ("graded", "8", "linear_backward")
    assert marks(rows["eve"]) == ("graded", "8", "compute_cost")


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """The zip, unpacked."""
    folder = tmp_path_factory.mktemp("gradescope")
    write_class(folder, HANDOUT | {"my rubric.toml": "[points]\nlinear_backward = 2"})
    options = ["--rubric", folder / "my rubric.toml", "--helper", folder / "handout.py"]
    assert shapecheck("gradescope", "--out", folder / "a.zip", *options).exit_code == 0
    assert shapecheck("gradescope", "--out", folder / "a.zip").exit_code == 2
    with zipfile.ZipFile(folder / "a.zip") as archive:
        assert archive.getinfo("run_autograder").external_attr >> 16 & 0o111
        archive.extractall(folder / "source")
    return folder / "source"


def autograde(source, root, submission):
    """Gradescope's layout. The unpacked wheel stands in for setup.sh, which needs the network."""
    shutil.copytree(source, root / "source")
    shutil.copy(source / "run_autograder", root)
    (wheel,) = source.glob("*.whl")
    shutil.unpack_archive(wheel, root / "installed", "zip")
    write_class(root / "submission", submission)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}"
    environment = {"PATH": path, "PYTHONPATH": str(root / "installed")}
    subprocess.run(["bash", root / "run_autograder"], env=environment, check=True)
    return json.loads((root / "results/results.json").read_text())


@posix_only
def test_the_autograder_writes_valid_results(source, tmp_path):
    subprocess.run(["bash", "-n", source / "setup.sh"], check=True)
    results = autograde(source, tmp_path, {"net.py": BUGGY})
    assert results["score"] == sum(test["score"] for test in results["tests"]) == 8
    assert sum(test["max_score"] for test in results["tests"]) == 10
    (failed,) = [test for test in results["tests"] if test["status"] == "failed"]
    assert (failed["name"], failed["output_format"]) == ("linear_backward", "text")
    assert "missing-average" in failed["output"]


@posix_only
def test_an_unchecked_submission_is_no_plain_zero(source, tmp_path):
    results = autograde(source, tmp_path, {"essay.pdf": ""})
    assert results["tests"][0]["name"].startswith("NOT GRADED")
    assert "essay.pdf" in results["output"]


def test_a_solution_travels_with_the_modules_that_it_imports(tmp_path):
    solution = "from handout import one\n" + (EXAMPLES / "batchnorm/solution.py").read_text("utf-8")
    write_class(tmp_path, HANDOUT | {"solution.py": solution})
    options = {"rubric": None, "timeout": 5, "memory": 512, "seed": 0, "repair": False}
    assignment, scorer = read_assignment(
        [], reference=str(tmp_path / "solution.py"), helpers=[], **options
    )
    shutil.rmtree(tmp_path)  # as on a worker with no shared disk
    files = {"net.py": (EXAMPLES / "batchnorm/right.py").read_bytes()}
    assert scorer.score(check_submission(assignment, "ada", files)).total == scorer.rubric.max_score
    changed = replace(assignment, solution={**assignment.solution, "handout.py": b""})
    assert changed.fingerprint() != assignment.fingerprint()
