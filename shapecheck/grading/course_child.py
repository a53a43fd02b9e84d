"""The child's side of grading the course's functions, with the tripwire set."""

from __future__ import annotations

import gc
from importlib import import_module
from typing import Any

from shapecheck.assignments.course.attempt import best_attempt, handed_in
from shapecheck.assignments.course.cases import Form, cases, true_results
from shapecheck.assignments.course.definitions import Variant
from shapecheck.assignments.course.names import GRADED, STAGES, Design
from shapecheck.assignments.verdicts import packed
from shapecheck.grading.copying import copied_functions
from shapecheck.grading.tripwire import Tripwire, watch
from shapecheck.isolation import Steps
from shapecheck.source import Project

_ALLOCATIONS = 200_000  # between two collections of garbage; most children end before the first


def run(payload: dict[str, Any], steps: Steps) -> dict[str, Any] | None:
    project, reference = Project.from_dict(payload["project"]), payload["reference"]
    gc.set_threshold(_ALLOCATIONS)
    tripwire = Tripwire(project, reference, GRADED)
    tripwire.install()
    design = Design(*payload["design"])
    if not (attempt := best_attempt(project, design, payload["seed"], steps)):
        return None
    execution, result = attempt
    copies = copied_functions(result.examination.layout.functions, reference, payload["originals"])
    answer = handed_in(execution, result)
    answer["findings"] += packed([*tripwire.findings.values(), *copies])
    return answer


def _prepare() -> None:
    """Make the usual cases at import, so that each child inherits them from the fork server."""
    form = Form(1, ("relu", "sigmoid"), Variant(), 0)
    for name in (name for name, stage in STAGES.items() if stage != "initialisation"):
        for case in cases(name, form):
            true_results(name, case, form.usual)


_prepare()
import_module("shapecheck.tracing.recompile")  # or each child with a shape error would import it
watch("shapecheck")
