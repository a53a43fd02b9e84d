"""No entry point changes the caller's variables, settings or files, whatever the code does."""

import importlib
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from click.testing import CliRunner
from IPython.core.interactiveshell import InteractiveShell
from support.harm import NETWORK, SOLUTION, state
from support.projects import run_pytest

from shapecheck import check, magic
from shapecheck.cli import main


@pytest.fixture
def module(tmp_path, monkeypatch):
    (tmp_path / "meddler.py").write_text(NETWORK.replace("FOLDER", repr(str(tmp_path))))
    (tmp_path / "solution.py").write_text(SOLUTION)
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs" / "run.txt").write_text("loss 0.1")
    np.save(tmp_path / "weights.npy", np.ones(3))
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("meddler")
    del sys.modules["meddler"]


ENTRY_POINTS = {
    "module": lambda module: check(module).verdict,
    "globals": lambda module: check(vars(module)).verdict,
    "object": lambda module: check(module.net).verdict,
    "class": lambda module: check(module.Net).verdict,
    "path": lambda module: check(module.__file__).verdict,
    "module and solution": lambda module: check(module, reference="solution.py").verdict,
    "path and solution": lambda module: check(module.__file__, reference="solution.py").verdict,
}


@pytest.fixture(scope="module", autouse=True)
def _imports():
    """An import may add a warning filter, and that is no doing of the checked code."""
    importlib.import_module("shapecheck.engine.live")
    importlib.import_module("shapecheck.engine.solved")


@pytest.mark.parametrize("name", ENTRY_POINTS)
def test_check_leaves_everything_as_it_was(name, module, tmp_path):
    before = state(module, tmp_path)
    assert ENTRY_POINTS[name](module) == "pass"
    assert state(module, tmp_path) == before


def test_so_do_checks_in_several_threads(module, tmp_path):
    before = state(module, tmp_path)
    with ThreadPoolExecutor(2) as pool:
        verdicts = list(pool.map(lambda enter: enter(module), ENTRY_POINTS.values()))
    assert verdicts == ["pass"] * len(ENTRY_POINTS)
    assert state(module, tmp_path) == before


@pytest.mark.parametrize("command", ["check", "check --diff", "annotate", "grade --out"])
def test_so_does_each_command(command, module, tmp_path, tmp_path_factory):
    out = [str(tmp_path_factory.mktemp("out"))] if command.endswith("--out") else []
    before = state(module, tmp_path)
    assert CliRunner().invoke(main, [*command.split(), *out, "meddler.py"]).exit_code == 0
    assert state(module, tmp_path) == before


def test_so_does_the_pytest_option(module, tmp_path, pytester):
    before = state(module, tmp_path)
    assert run_pytest(pytester, f"--shapecheck={module.__file__}")[0].ret == 0
    assert state(module, tmp_path) == before


def test_so_does_the_magic(module, tmp_path, tmp_path_factory, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # the shell replaces it
    shell = InteractiveShell(ipython_dir=str(tmp_path_factory.mktemp("ipython")))
    shell.user_ns.update(net=module.net, Net=module.Net)
    magic.register(shell)
    before = state(module, tmp_path)
    shell.run_line_magic("shapecheck", "")
    assert state(module, tmp_path) == before
    assert "pass" in capsys.readouterr().out


def test_the_code_does_harm_when_it_is_not_confined(module, tmp_path, pytester):
    pytester.runpython_c(f"import runpy; runpy.run_path({module.__file__!r})['meddle']()")
    assert not (tmp_path / "logs").exists()
    assert np.load(tmp_path / "weights.npy").shape == (1,)
