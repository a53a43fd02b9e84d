"""The README's first screen shows what the commands really print."""

import re
from pathlib import Path

from click.testing import CliRunner

from shapecheck.cli import main

ROOT = Path(__file__).parents[1]


def test_the_output_shown_is_the_output_given(monkeypatch):
    monkeypatch.chdir(ROOT)
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    shown = re.findall(r"^\$ shapecheck (.+)\n\.\.\.\n((?:[^.\n].*\n)+)", readme, re.MULTILINE)
    assert len(shown) == 2
    for arguments, excerpt in shown:
        assert excerpt in CliRunner().invoke(main, arguments.split()).output
