"""Beside the submission: try the course's functions, and hand their results out to the judge."""

from dataclasses import asdict
from typing import Any

from shapecheck.assignments.course.check import CourseResult, check_course
from shapecheck.assignments.course.handouts import handed_out
from shapecheck.assignments.course.names import Design
from shapecheck.assignments.course.results import CACHE
from shapecheck.assignments.loading import MOST_ENTRIES, definitions_of, loading_notes, with_notes
from shapecheck.assignments.values import encode
from shapecheck.assignments.verdicts import packed
from shapecheck.drivers import Execution
from shapecheck.isolation import Steps
from shapecheck.source import Project


def best_attempt(
    project: Project, design: Design, seed: int, steps: Steps
) -> tuple[Execution, CourseResult] | None:
    """Return the file with the most right functions, or None if none has the course's form."""
    attempts = []
    for entry in project.entries[:MOST_ENTRIES]:
        execution = definitions_of(project, entry, steps, **handed_out(project))
        result = check_course(execution, steps, seed, design)
        if result and result.is_whole:
            attempts.append((execution, result))
            if not result.missing:
                break
    return max(attempts, key=lambda attempt: len(attempt[1].examination.matches), default=None)


def handed_in(execution: Execution, result: CourseResult) -> dict[str, Any]:
    """What `judge` reads, as plain data."""
    examination = result.examination
    form, trials = examination.form, examination.trials
    findings = with_notes(result.findings, loading_notes(execution))
    return {
        "checks": list(map(asdict, result.checks)),
        "findings": packed(findings),
        "form": [form.outputs, form.kinds, form.usual.hidden, form.usual.output, form.usual.leak],
        "unbound": {name: each.verdict.reason for name, each in trials.items() if each.is_unbound},
        "results": {
            name: [encode({k: v for k, v in each.items() if k != CACHE}) for each in trial.results]
            for name, trial in trials.items()
            if name in examination.matches
        },
    }
