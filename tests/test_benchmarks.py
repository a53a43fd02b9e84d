"""The benchmarks take the options that the manual gives them."""

import subprocess
import sys

from support.projects import ROOT


def test_full_plants_more_faults_in_each_file():
    code = "from benchmarks.repair import parsed; print(parsed().faults)"
    call = [sys.executable, "-c", code, "--full"]
    assert subprocess.check_output(call, cwd=ROOT, text=True).split() == ["35"]
