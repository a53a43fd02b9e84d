"""The child's side of grading: the engine's job, with the tripwire set and gaps filled."""

from __future__ import annotations

from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy.ma  # noqa: F401 - np.median imports it on first use, which each child would pay for

from shapecheck.engine import check_names, job
from shapecheck.findings import Report
from shapecheck.grading.gaps import around_gaps
from shapecheck.grading.tripwire import Tripwire
from shapecheck.isolation import Steps
from shapecheck.source import Project


def run(payload: dict[str, Any], steps: Steps) -> dict[str, Any]:
    project, reference = Project.from_dict(payload["project"]), payload["request"]["reference"]
    module, checks = import_module(reference), check_names(reference)
    tripwire = Tripwire(project, reference, checks)
    tripwire.install()

    def audit(project: Project) -> Report:
        return Report.from_dict(job.run(payload | {"project": project.to_dict()}, steps))

    report = around_gaps(project, module, checks, audit)
    return replace(report, findings=(*report.findings, *tripwire.findings.values())).to_dict()
