"""A program that Python runs gives the same output under `shapecheck run`."""

import subprocess
import sys

import pytest

LOGGER = """
import sys
import numpy as np
class Logger:
    def write(self, text): sys.__stdout__.write(text if text.startswith("epoch") else "")
    def flush(self): pass
sys.stdout, sys.stderr = Logger(), Logger()
print("epoch 1")
print("epoch 2", file=sys.stderr)
y, a = np.ones(5), np.ones((5, 1))
"""
RECURSION = """
import sys
import numpy as np
def depth(n, x): return depth(n - 1, x) + 1 if n else int((x @ x.T + x[:, :1]).sum())
print(depth(990, np.ones((2, 3))), sys.getrecursionlimit())
sys.setrecursionlimit(1200)
print(depth(1190, np.ones((2, 3))), sys.getrecursionlimit())
"""


def python(folder, *arguments):
    call = [sys.executable, *arguments, "main.py"]
    return subprocess.run(call, cwd=folder, capture_output=True, text=True)


def assert_runs_alike(folder, code, status=0):
    (folder / "main.py").write_text(code)
    plain, watched = python(folder), python(folder, "-m", "shapecheck", "run", "--trace")
    assert (plain.returncode, watched.returncode) == (0, status), watched.stderr
    assert watched.stdout == plain.stdout != ""


@pytest.mark.parametrize(("last", "status"), [("", 0), ("cost = np.mean((a - y) ** 2)", 1)])
def test_a_logger_with_only_write_and_flush(tmp_path, last, status):
    assert_runs_alike(tmp_path, LOGGER + last, status)


def test_no_standard_output(tmp_path):
    assert_runs_alike(tmp_path, "import sys; print(1, flush=True); sys.stdout = None")


def test_recursion_up_to_the_limit(tmp_path):
    assert_runs_alike(tmp_path, RECURSION)


def test_modules_with_the_names_of_ours(tmp_path):
    names = ["click", "rich", "jinja2", "difflib", "json"]
    for name in names:
        (tmp_path / f"{name}.py").write_text(f"print('my {name}')")
    assert_runs_alike(tmp_path, f"import {', '.join(names)}")
