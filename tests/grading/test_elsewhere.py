"""The same scores on Gradescope."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

import pytest
from support.classes import (
    A_CLASS,
    NETWORK,
    NO_AVERAGE,
    READS_DATA,
    edited,
    shapecheck,
    write_class,
)
from support.isolated import posix_only
from support.projects import EXAMPLES

from shapecheck.cli.grading_options import read_assignment
from shapecheck.grading.gradescope import become
from shapecheck.grading.job import check_submission

HANDOUT = {"handout.py": "def one():\n    return 1"}
BUGGY = "from handout import one\n" + edited(*NO_AVERAGE, "1 / (1 + np", "one() / (1 + np")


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


def lay_out(source, root, submission):
    shutil.copytree(source, root / "source")
    shutil.copy(source / "run_autograder", root)
    write_class(root / "submission", submission)


def autograde(source, root, submission, metadata=None):
    """The results of the command in run_autograder, run in this process."""
    lay_out(source, root, submission)
    if metadata:
        (root / "submission_metadata.json").write_text(json.dumps(metadata))
    _, _, *options = shlex.split((root / "run_autograder").read_text().splitlines()[-1])
    with chdir(root / "source"):
        assert shapecheck("gradescope", *options).exit_code == 0
    return json.loads((root / "results/results.json").read_text())


@posix_only
def test_the_autograder_writes_valid_results(source, tmp_path):
    """The unpacked wheel stands in for setup.sh, which needs the network."""
    subprocess.run(["bash", "-n", source / "setup.sh"], check=True)
    (wheel,) = source.glob("*.whl")
    shutil.unpack_archive(wheel, tmp_path / "installed", "zip")
    lay_out(source, tmp_path, {"net.py": BUGGY})
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}"
    environment = {"PATH": path, "PYTHONPATH": str(tmp_path / "installed")}
    subprocess.run(["bash", tmp_path / "run_autograder"], env=environment, check=True)
    results = json.loads((tmp_path / "results/results.json").read_text())
    assert results["score"] == sum(test["score"] for test in results["tests"]) == 8
    assert sum(test["max_score"] for test in results["tests"]) == 10
    (failed,) = [test for test in results["tests"] if test["status"] == "failed"]
    assert (failed["name"], failed["output_format"]) == ("linear_backward", "text")
    assert "missing-average" in failed["output"]


def test_an_unchecked_submission_is_no_plain_zero(source, tmp_path):
    results = autograde(source, tmp_path, {"essay.pdf": ""})
    assert results["tests"][0]["name"].startswith("NOT GRADED")
    assert "essay.pdf" in results["output"]


def unpacked(folder, *options):
    assert shapecheck("gradescope", "--out", folder / "a.zip", *options).exit_code == 0
    shutil.unpack_archive(folder / "a.zip", folder / "unpacked")
    return folder / "unpacked"


def test_one_of_our_layers_serves_as_the_solution(tmp_path):
    source = unpacked(tmp_path, "--reference", "dnn_reference.layers.embedding")
    assert "--reference dnn_reference.layers.embedding " in (source / "run_autograder").read_text()


def test_colabs_versions_are_installed_unless_others_are_asked_for(source, tmp_path):
    assert "--python 3.13 " in (source / "setup.sh").read_text()
    assert {"numpy==2.1.3", "scipy==1.16.3"} < set(
        (source / "requirements.txt").read_text().split()
    )
    (wanted := tmp_path / "wanted.txt").write_text("NumPy<2  # as in the lab\nh5py\n")
    other = unpacked(tmp_path, "--requirements", wanted, "--python", "3.12")
    assert "--python 3.12 " in (other / "setup.sh").read_text()
    requirements = (other / "requirements.txt").read_text()
    assert requirements.endswith(wanted.read_text())
    assert ("numpy==" in requirements, "scipy==" in requirements) == (False, True)
    assert shapecheck("gradescope", "--out", tmp_path / "b.zip", "--python", "3.9").exit_code == 2


def test_a_held_back_test_shows_nowhere_else(tmp_path):
    (rubric := tmp_path / "r.toml").write_text('[visibility]\nlinear_backward = "after_published"')
    source = unpacked(tmp_path, "--rubric", rubric)
    results = autograde(source, tmp_path / "root", {"net.py": edited(*NO_AVERAGE)})
    shown = [test for test in results["tests"] if test["visibility"] == "visible"]
    assert (results["score"], len(shown)) == (8, 8)
    assert not re.search("of 9|missing-average", json.dumps([results["output"], shown]))
    assert "8 of 9" in results["tests"][-1]["output"]


def test_free_form_work_gets_a_test_for_each_stage(source, tmp_path):
    results = autograde(
        source, tmp_path, {"net.py": edited(" * A * (1 - A)", " * A", code=A_CLASS)}
    )
    tests = {test["name"]: test for test in results["tests"]}
    assert list(tests) == ["initialisation", "forward", "cost", "backward", "update"]
    assert (tests["backward"]["score"], tests["backward"]["max_score"]) == (0, 4)
    assert "error[" in tests["backward"]["output"]


@pytest.mark.parametrize(("extension", "score"), [("01", 7.2), ("02", 8.1), ("03", 9)])
def test_the_best_file_counts_less_the_late_penalty(tmp_path, extension, score):
    (rubric := tmp_path / "r.toml").write_text("[late]\npercent_per_day = 10")
    metadata = {
        "created_at": "2027-03-03T06:30:00.365935+00:00",
        "assignment": {"due_date": "2027-03-01T23:00:00.000000-07:00"},
        "users": [{"assignment": {"due_date": f"2027-03-{extension}T23:00:00.000000-07:00"}}],
    }
    files = {"a.py": edited(*NO_AVERAGE), "b.py": NETWORK}
    results = autograde(unpacked(tmp_path, "--rubric", rubric), tmp_path / "root", files, metadata)
    assert results["score"] == score
    assert ("late penalty" in results["output"]) == (score < 9)


def test_the_data_travels_in_the_zip(tmp_path):
    data = write_class(tmp_path / "sets", {"one.txt": "1"})
    source = unpacked(tmp_path, "--data", data)
    shutil.rmtree(data)
    assert autograde(source, tmp_path / "root", {"net.py": READS_DATA})["score"] == 9


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid() != 0, reason="needs root")
def test_the_process_that_checks_gives_up_root():
    with ProcessPoolExecutor(1, get_context("fork"), become, ("nobody",)) as process:
        assert (
            0 not in process.submit(os.getresuid).result() + process.submit(os.getresgid).result()
        )
        assert process.submit(os.getgroups).result() == []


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
