"""What `run`, `check --fix`, a page and a notebook make of a training."""

import csv
import json
import subprocess
import sys

import pytest
from support.trainings import BATCHES, COLUMNS, PICKED, RELU, changed

from shapecheck import Report, check

TOO_HIGH = changed(COLUMNS, "rate = 0.5", "rate = 500")
TABLE = """\
table = np.c_[labels, points * 900]
X, y = table[:240, 1:], table[:240, 0].astype(int)
T = table[240:, 1:]"""
RAW = changed(RELU, "X, y = points[:240], labels[:240]", TABLE, "(points[240:])", "(T)")


def python(folder, *arguments):
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", check=False)


def shapecheck(folder, text, *arguments):
    (folder / "net.py").write_text(text)
    return python(folder, "-X", "utf8", "-m", "shapecheck", *arguments)


@pytest.mark.parametrize("text", [BATCHES, PICKED], ids=["labels subtracted", "labels as an index"])
def test_run_shows_the_curve_of_a_training_that_learns(tmp_path, text):
    done = shapecheck(tmp_path, text, "run", "net.py")
    assert done.returncode == 0, done.stderr
    assert "as it ran" in done.stderr
    assert "to check the gradients too: shapecheck check net.py" in done.stderr
    assert done.stdout == python(tmp_path, "net.py").stdout


@pytest.mark.parametrize(("rate", "said"), [("0.5", "as it ran"), ("2e-6", "[rate-too-low]")])
def test_run_follows_labels_that_are_divided_in_a_call(tmp_path, rate, said):
    top = "-(np.divide(Y, A) - np.divide(1 - Y, 1 - A)) * A * (1 - A)"
    text = changed(COLUMNS, "(A - Y)", top, "rate = 0.5", f"rate = {rate}")
    done = shapecheck(tmp_path, text, "run", "net.py")
    assert said in done.stderr
    assert "does-not-learn" not in done.stderr


def test_run_experiments_with_the_scripts_own_arguments_and_changes_no_file(tmp_path):
    text = changed(COLUMNS, "rate = 0.5", "import sys\nrate = float(sys.argv[1])")
    text += "open('runs.txt', 'a').write('x')\n"
    done = shapecheck(tmp_path, text, "run", "--json", "report.json", "net.py", "500")
    (error,) = Report.from_dict(json.loads((tmp_path / "report.json").read_text())).errors
    assert (done.returncode, error.rule) == (1, "rate-too-high")
    assert [curve.label for curve in error.curves] == ["as written", "with the change"]
    assert (tmp_path / "runs.txt").read_text() == "x"


def test_a_fix_scales_the_test_set_too(tmp_path):
    done = shapecheck(tmp_path, RAW, "check", "--fix", "net.py")
    assert "unscaled-inputs" in done.stdout
    assert float(python(tmp_path, "net.py").stdout) > 0.9


def test_the_page_has_both_curves_and_each_layer(tmp_path):
    (tmp_path / "net.py").write_text(TOO_HIGH)
    report = check(tmp_path / "net.py")
    assert [layer.activation for layer in report.activity] == ["relu", "sigmoid"]
    assert report._repr_html_().count("<polyline") == 2
    json.dumps(report.to_dict(), allow_nan=False)


def test_grading_takes_points_for_a_fault_of_the_flow_and_follows_no_training(tmp_path):
    work = tmp_path / "work"
    work.mkdir()
    (work / "high.py").write_text(TOO_HIGH)
    (work / "mixed.py").write_text(changed(BATCHES, "y[picks])", "y[start : start + 24])"))
    done = python(tmp_path, "-m", "shapecheck", "grade", "work", "--out", "out", "--repair")
    rows = (tmp_path / "out" / "grades.csv").read_text(encoding="utf-8-sig").splitlines()
    high, mixed = csv.DictReader(rows)
    assert (float(high["score"]), float(mixed["score"])) == (9, 8), done.stdout
    assert float(mixed["update_parameters"]) == 0 < float(mixed["linear_backward"])
    assert "labels-shuffled" in done.stdout


SESSION = """
import sys
from IPython import InteractiveShell
shell = InteractiveShell.instance()
for cell in ["%load_ext shapecheck", *sys.argv[1:]]:
    print("next cell")
    shell.run_cell(cell, store_history=True)
"""


def test_a_notebook_hears_only_of_the_training_that_fails(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    setup, loop = COLUMNS.split("rate = 0.5\n")
    cells = [setup, "rate = 0.5", loop, setup, "rate = 500", loop, "print(rate)"]
    shown = python(tmp_path, "-X", "utf8", "-c", SESSION, *cells).stdout.split("next cell")
    assert not shown[4].strip()
    assert "error[rate-too-high]" in shown[7]
    assert "In [6], line 1" in shown[7]
    assert shown[8].strip() == "500"


def test_a_notebook_does_not_rerun_an_earlier_training(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    setup, loop = COLUMNS.split("rate = 0.5\n")
    head, weights = setup.split("W1, b1 =")
    body = f"W1, b1 ={weights}{loop}".replace("(H > 0)", "slope(H)").replace("\n", "\n    ")
    first = f"def slope(H): return H\ndef train(rate):\n    {body}\nold = train(0.5)"
    cells = [head, first, "def slope(H): return H > 0", "train(500)"]
    shown = python(tmp_path, "-X", "utf8", "-c", SESSION, *cells).stdout.split("next cell")
    assert "error[rate-too-high]" in shown[-1]
    assert "In [5], line 1" in shown[-1]
