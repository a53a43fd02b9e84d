"""A learner's project in a temporary folder, and pytest run on it in a new process."""

from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
_WITHOUT_OTHER_PLUGINS = ["-pno:hypothesispytest", "-pno:anyio", "-pno:cacheprovider"]


class Outcome(NamedTuple):
    status: str  # "passed", "failure", "error" or "skipped"
    text: str


def run_pytest(pytester, *args, in_process=False):
    """The run, and each test's outcome by name, in order."""
    xml = pytester.path / "outcomes.xml"
    run = pytester.runpytest_inprocess if in_process else pytester.runpytest_subprocess
    result = run(*_WITHOUT_OTHER_PLUGINS, f"--junitxml={xml}", *args)
    outcomes = {}
    for case in ElementTree.parse(xml).iter("testcase"):
        shown = [Outcome(child.tag, child.text or "") for child in case]
        outcomes[case.get("name")] = shown[0] if shown else Outcome("passed", "")
    return result, outcomes
