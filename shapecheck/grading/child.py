"""The child's side of grading free-form work: the engine's job, with the tripwire set."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from shapecheck.assignments.course.names import GRADED
from shapecheck.engine import job
from shapecheck.findings import Report
from shapecheck.grading.tripwire import Tripwire, watch
from shapecheck.isolation import Steps
from shapecheck.source import Project
from shapecheck.subjects import guessed, pairs  # noqa: F401 - or each child would import them


def run(payload: dict[str, Any], steps: Steps) -> dict[str, Any]:
    project, reference = Project.from_dict(payload["project"]), payload["request"]["reference"]
    tripwire = Tripwire(project, reference, GRADED)
    tripwire.install()
    report = Report.from_dict(job.run(payload, steps, follows=False))
    return replace(report, findings=(*report.findings, *tripwire.findings.values())).to_dict()


watch("shapecheck")  # at import, so that each child inherits it from the fork server
