"""A Gradescope autograder: the zip that holds it, and the results that it writes."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from shapecheck.findings import UsageError
from shapecheck.grading.assignment import Assignment
from shapecheck.grading.feedback import headline
from shapecheck.grading.results import Outcome, Score
from shapecheck.grading.rubric import Rubric
from shapecheck.grading.wheel import build_wheel, own_packages, zipped
from shapecheck.render.text import finding_lines, plain

_SETUP = """\
#!/usr/bin/env bash
set -euo pipefail
source="$(cd "$(dirname "$0")" && pwd)"
[ -f "$source/{wheel}" ] || source="$source/source"

# Ubuntu 22.04 comes with Python 3.10, and shapecheck needs 3.11.
python=python3
if ! python3 -c 'import ensurepip, tomllib' 2>/dev/null; then
    apt-get update
    python3 -c 'import tomllib' 2>/dev/null || python=python3.11
    DEBIAN_FRONTEND=noninteractive apt-get install -y "$python" "$python-venv"
fi
"$python" -m venv "$source/venv"
"$source/venv/bin/python" -m pip install "$source/{wheel}"
"""

_RUN = """\
#!/usr/bin/env bash
set -euo pipefail
cd "$(dirname "$0")"
[ ! -d source ] || cd source
python=venv/bin/python
[ -x "$python" ] || python=python3
exec "$python" -P -m shapecheck gradescope --run .. {options}
"""


def autograder_zip(assignment: Assignment, rubric: Path | None) -> bytes:
    """It repeats this command's options, with the instructor's files at their places in it."""
    wheel, content = build_wheel()
    files = {wheel: content}
    reference = assignment.reference
    if assignment.solution:
        reference = f"reference/{next(iter(assignment.solution))}"
        files |= {f"reference/{name}": text for name, text in assignment.solution.items()}
    elif reference not in own_packages():
        raise UsageError(f"the zip cannot carry the package {reference}; give one .py file instead")
    options = ["--reference", reference, "--seed", str(assignment.seed)]
    options += ["--timeout", f"{assignment.limits.seconds:g}"]
    options += ["--memory", str(assignment.limits.memory_mb)]
    options += ["--repair"] * assignment.repair
    if rubric:
        files["rubric.toml"] = rubric.read_bytes()
        options += ["--rubric", "rubric.toml"]
    files |= {f"helpers/{name}": text for name, text in assignment.helpers.items()}
    for top in dict.fromkeys(name.partition("/")[0] for name in assignment.helpers):
        options += ["--helper", f"helpers/{top}"]
    files["setup.sh"] = _SETUP.format(wheel=wheel).encode()
    files["run_autograder"] = _RUN.format(options=shlex.join(options)).encode()
    return zipped(files)


def results(outcome: Outcome, score: Score, rubric: Rubric, notes: Sequence[str]) -> dict[str, Any]:
    findings = outcome.report.findings if outcome.report is not None else ()

    def told(check: str | None) -> list[str]:
        """The findings of one check, or with None, all that belong to no check on the list."""
        return [
            plain(finding_lines(finding))
            for finding in findings
            if (finding.check if finding.check in score.points else None) == check
        ]

    tests = [
        _test(name, got, rubric.points[name], name not in score.lost, told(name) or [lost])
        for name, got in score.points.items()
        for lost in [score.lost.get(name, "")]
    ]
    if score.total is None:  # the format has no empty score, so the 0 must not look like a grade
        name = "NOT GRADED: this 0 is a placeholder, so ask your instructor"
        tests = [_test(name, 0, rubric.max_score, False, [score.reason])]
    output = [headline(score, rubric), score.reason, *notes, *told(None)]
    return {
        "score": score.total or 0,
        "output": "\n\n".join(filter(None, output)),
        "output_format": "text",
        "extra_data": {"status": score.status},
        "tests": tests,
    }


def _test(name: str, got: float, most: float, passed: bool, output: list[str]) -> dict[str, Any]:
    return {
        "name": name,
        "score": got,
        "max_score": most,
        "status": "passed" if passed else "failed",
        "output": "\n\n".join(output),
        "output_format": "text",
        "visibility": "visible",
    }
