"""`shapecheck run`, the pytest option and the IPython extension, each in a real process."""

import json
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

MODEL = "import numpy as np\ndef gap(n):\n    return np.ones((n, 1)) - np.ones(n)\n"


@pytest.fixture
def run(tmp_path):
    def run(script, *options, arguments=()):
        (tmp_path / "model.py").write_text(MODEL)
        (tmp_path / "main.py").write_bytes(script if isinstance(script, bytes) else script.encode())
        command = [sys.executable, "-m", "shapecheck", "run", *options, "main.py", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return run


def test_a_script_carries_on_and_the_status_tells(run, tmp_path):
    script = "import sys, model\nmodel.gap(3); model.gap(4)\nprint(__name__, sys.argv)"
    done = run(script, "--json", "-", arguments=["--strict", "x"])
    (finding,) = json.loads(done.stdout)["findings"]
    assert (done.returncode, finding["file"], finding["line"]) == (1, "model.py", 3)
    assert "__main__ ['main.py', '--strict', 'x']" in done.stderr
    assert not list(tmp_path.rglob("*.pyc"))


def test_strict_stops_at_the_first_error(run):
    done = run("import model\nmodel.gap(3)\nprint('went on')", "--strict")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.count("outer-broadcast") == 1


def test_a_crash_has_pythons_own_traceback_and_then_its_cause(run, tmp_path):
    done = run("import numpy as np\nW = np.ones((3, 4))\nZ = W @ W\n")
    plain = subprocess.run(
        [sys.executable, "main.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stderr.startswith(plain.stderr + "error[shape-crash]")
    assert done.returncode == 1


def test_a_syntax_error_in_a_module_shows_none_of_our_frames(run, tmp_path):
    (tmp_path / "broken.py").write_text("def f(:")
    files = [line for line in run("import broken").stderr.splitlines() if "File" in line]
    assert [Path(line.split('"')[1]).name for line in files] == ["main.py", "broken.py"]


def test_a_script_from_windows_is_traced_and_keeps_its_status(run):
    script = (
        "\ufeffimport numpy as np\r\nfor l in (1, 1):\r\n    é = np.ones((2, l))\r\nexit(7)\r\n"
    )
    done = run(script.encode(), "--trace")
    assert done.returncode == 7
    assert done.stderr.count("main.py, line 3: é (2, 1)") == 1


def test_thread_settings_come_before_numpy_as_they_do_unwatched(run, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    script = """
import os
print(os.environ["OPENBLAS_NUM_THREADS"])
os.environ["OPENBLAS_NUM_THREADS"] = "1"
import numpy, threadpoolctl
print(max([1, *(pool["num_threads"] for pool in threadpoolctl.threadpool_info())]))
"""
    assert run(script).stdout.split() == ["2", "1"]


def test_the_reference_network_trains_with_no_finding(run):
    script = """
import numpy as np, dnn_reference as dnn
X = np.random.default_rng(0).normal(size=(4, 4)); Y = np.eye(4)[:1]
parameters = dnn.initialize_parameters_deep([4, 4, 4, 1])
AL, caches = dnn.L_model_forward(X, parameters)
dnn.compute_cost(AL, Y)
dnn.update_parameters(parameters, dnn.L_model_backward(AL, Y, caches), 0.1)
"""
    done = run(script, "--json", "-")
    assert (done.returncode, json.loads(done.stdout)["findings"]) == (0, [])


@pytest.mark.parametrize("workers", [[], ["-n", "1"]])
def test_pytest_keeps_outcomes_and_fails_the_run(pytester, workers):
    pytester.makepyfile(model=MODEL, conftest="import model")
    pytester.makepyfile(
        test_model="import model\ndef test_gap():\n    assert model.gap(3).sum() == 0"
    )
    done = pytester.runpytest_subprocess("--shapecheck-watch", *workers)
    done.assert_outcomes(passed=1)
    done.stdout.fnmatch_lines(
        ["error[[]outer-broadcast*", "*model.py, line 3, in gap", "1 error in*"]
    )
    assert done.ret == 1


def test_pytest_still_explains_asserts_and_now_crashes_too(pytester):
    pytester.makepyfile(test_own="""
        import numpy as np
        def test_sum():
            a, b = 2, 3
            assert a + b == 6
        def test_product():
            W = np.ones((3, 4))
            W @ W
    """)  # fmt: skip
    done = pytester.runpytest_subprocess("--shapecheck-watch")
    done.assert_outcomes(failed=2)
    done.stdout.fnmatch_lines(["E*assert (2 + 3) == 6", "*W has 4 columns, but W has 3 rows"])
    assert not list(pytester.path.rglob("test_own*.pyc"))


def test_a_real_kernel_is_watched_and_a_cell_can_run_again_with_new_sizes():
    network = "W1 = np.ones((n, 3))\nb1 = np.ones((n, 1))\nW2 = np.ones((1, n))\n"
    forward = "Z1 = W1 @ np.ones((3, m)) + b1\nA1 = np.tanh(Z1)\n(W2 @ A1).shape"
    bug = "%time 1\ngap = np.ones((3, 1)) - np.ones(3)"
    cells = ["%load_ext shapecheck", "import numpy as np; n, m = 4, 7", network, forward]
    cells += ["n, m = 6, 2", network, forward, bug, "W1 @ W1", "%unload_ext shapecheck", bug]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(c) for c in cells])
    NotebookClient(notebook, allow_errors=True, timeout=120).execute()
    outputs = [cell.outputs for cell in notebook.cells]
    printed = ["".join(o.text for o in each if o.get("name") == "stderr") for each in outputs]
    assert [number for number, text in enumerate(printed, 1) if "error[" in text] == [8, 9]
    assert outputs[6][0].data["text/plain"] == "(1, 2)"
    assert "In [8], line 2" in printed[7]
    assert [output.ename for output in outputs[8] if "ename" in output] == ["ValueError"]
