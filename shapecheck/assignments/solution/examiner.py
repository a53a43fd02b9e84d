"""The jobs of the solution's own confined process, in which no student's code ever runs."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

from shapecheck.assignments.calling import quiet
from shapecheck.assignments.solution.calls import SolutionCall, perform
from shapecheck.assignments.solution.cases import exam_for
from shapecheck.assignments.solution.coverage import coverage
from shapecheck.assignments.solution.locating import SolutionSource
from shapecheck.assignments.solution.reading import Solution, read_solution
from shapecheck.assignments.solution.starter import starter_cells
from shapecheck.findings import UsageError
from shapecheck.isolation import Steps, Stopped

_ANSWER_SECONDS = 2


def prepare(payload: dict[str, Any], steps: Steps) -> dict[str, Any]:
    """Return the exam, what it covers and the starter's cells, or else the solution's `fault`."""
    for_students = payload["for_students"]
    try:
        with quiet(), steps.step("exam", math.inf):
            solution = _solution(payload, steps)
            exam = exam_for(solution, payload["seed"], for_students)
            return {
                "exam": exam.to_json(),
                "coverage": list(coverage(exam, solution)),
                "starter": starter_cells(solution, exam) if for_students else [],
            }
    except UsageError as error:
        return {"fault": str(error)}
    except Stopped as stop:
        return {"fault": f"the solution {Path(payload['path']).name} {stop.message}"}


def answer(payload: dict[str, Any], steps: Steps) -> dict[str, Any] | None:
    """Return the answer to each of a student's calls, or None if one outgrows a limit."""
    with quiet():
        solution = _solution(payload, steps)
        try:
            return {key: _answer(solution, call) for key, call in payload["calls"].items()}
        except Stopped:
            return None


def _solution(payload: dict[str, Any], steps: Steps) -> Solution:
    path = Path(payload["path"])
    return read_solution(SolutionSource(path, path.read_bytes(), payload["module"]), steps)


def _answer(solution: Solution, call: SolutionCall) -> dict[str, Any] | None:
    """Return the solution's result, or None if it refuses these arguments too."""
    try:
        with solution.steps.step("answer", _ANSWER_SECONDS):
            performed = perform(call, solution.functions)
    except Exception:
        return None
    return {"result": performed.result, "state": performed.changed}
