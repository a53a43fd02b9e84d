"""The lecture experiments run, and show what they claim to."""

import re
import runpy
import sys

import pytest
from support.projects import EXAMPLES


@pytest.fixture
def run(monkeypatch, capsys):
    def run(script, *args):
        monkeypatch.setattr(sys, "argv", [script, *map(str, args)])
        runpy.run_path(str(EXAMPLES / script), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_depth_keeps_parity_small_and_the_features_are_drawn(run, tmp_path):
    out = run("why_depth.py", "--bits", 8, "--plot", tmp_path / "features.svg")
    assert re.search(r"^ +8 +20 \(6\) +128 +8$", out, re.MULTILINE)
    assert "not for every shallow network" in out
    assert int(re.search(r"(\d+)% of held-out", out)[1]) >= 93
    assert (tmp_path / "features.svg").read_text().count("<image") == 16


def test_a_wrong_parity_circuit_would_be_noticed():
    script = runpy.run_path(str(EXAMPLES / "why_depth.py"))
    layers = script["and_layer"](4)
    layers[-1][0][0, 0] = 0
    assert not script["computes_parity"](layers, 4)


def test_the_sweep_improves_on_its_first_guess(run, tmp_path):
    out = run("sweep.py", "--plot", tmp_path / "curves.svg")
    first, *_, final = map(int, re.findall(r"(\d+)%", out))
    assert first < 70
    assert final >= 95
    assert "training cost" in (tmp_path / "curves.svg").read_text()


def test_matplotlib_is_optional(run, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "Test accuracy" in run("sweep.py", "--iterations", 5)
    with pytest.raises(SystemExit):
        run("sweep.py", "--plot", "curves.png")
    assert "needs matplotlib" in capsys.readouterr().err
