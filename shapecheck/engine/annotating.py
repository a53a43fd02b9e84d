"""The child's side of `shapecheck annotate`, and of naming the axes on each line."""

import warnings
from dataclasses import asdict
from typing import Any

from shapecheck.annotate.annotating import annotated
from shapecheck.annotate.lines import line_shapes
from shapecheck.annotate.observing import Runs, observe, runs_of
from shapecheck.engine.job import examined
from shapecheck.isolation import Steps
from shapecheck.shapes import checks_off
from shapecheck.source import Project
from shapecheck.subjects.programs import Driver, Files


def run(payload: dict[str, Any], steps: Steps) -> dict[str, Any]:
    """Return the file's report, and its hints unless it fails."""
    program = Files(Project.from_dict(payload["project"]))
    with warnings.catch_warnings(action="ignore"):
        with checks_off():
            found, report = examined(program, steps, payload["seed"])
        if report.verdict == "fail":
            return {"report": report.to_dict(), "annotation": {}}
        entry, runs = found.entry, runs_of(found)
        del found  # and with it the recordings, which may be large
        annotation = annotated(
            program, entry, runs, steps, payload["seed"], is_folder=payload["is_folder"]
        )
    return {"report": report.to_dict(), "annotation": annotation._asdict()}


def lines(payload: dict[str, Any], steps: Steps) -> list[dict[str, Any]]:
    """Return the shapes on each line of a script's own run."""
    program = Files(Project.from_dict(payload["project"]))
    with warnings.catch_warnings(action="ignore"), checks_off():
        log = observe(program, Runs([Driver(program.project.entries[0])]), steps, 0)
    return [asdict(each) for each in line_shapes(log)]
