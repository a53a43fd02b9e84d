"""One submission, from its files to its outcome."""

from __future__ import annotations

import os
import re
import tempfile
from dataclasses import replace
from functools import cache, lru_cache, partial
from pathlib import Path

from shapecheck import engine
from shapecheck.engine import solved
from shapecheck.engine.request import undecided
from shapecheck.findings import InputError, Report
from shapecheck.grading.assignment import Assignment, Files, module_files, write_files
from shapecheck.grading.borrowing import RULE as BORROWED
from shapecheck.grading.borrowing import with_borrowing
from shapecheck.grading.copying import Fingerprints, fingerprints
from shapecheck.grading.free_form import by_stage
from shapecheck.grading.requirements import with_architecture, with_forbidden_imports
from shapecheck.grading.results import Outcome
from shapecheck.source import Project, read_project

_CHILD_JOB = "shapecheck.grading.child:run"
_COURSE_JOB = "shapecheck.grading.course_child:run"
_BY_HAND = "it is not built from the course's functions, so your instructor grades it by hand"


def check_submission(assignment: Assignment, student: str, files: Files) -> Outcome:
    try:
        project = replace(project_of(files), name=student, data=assignment.limits.readable)
        report = _report(assignment, project)
    except InputError as error:
        return Outcome(failure="unreadable", reason=str(error))
    except Exception as error:  # one submission must not cost the class its run
        return Outcome(failure="internal-error", reason=f"{type(error).__name__}: {error}")
    if project.skipped and report.verdict == "unchecked":  # the network may be in that file
        return Outcome(failure="unreadable", reason=project.skipped[0])
    names = {name for unit in project.units for name in re.findall(r"def +(\w+)", unit.text)}
    return Outcome(report, defined=tuple(name for name in assignment.checks if name in names))


def _report(assignment: Assignment, project: Project) -> Report:
    helpers = tuple(assignment.helpers.items())
    whole = project.with_helpers(_helpers(helpers)) if helpers else project
    if assignment.solution or engine.secret_solution(assignment.reference):
        report = _by_engine(assignment, whole)
    elif (functions := _by_function(assignment, whole)) is not None:
        report = functions
    elif assignment.requirements.free_form:
        report = by_stage(whole, partial(_by_engine, assignment))
        report = with_architecture(report, assignment.requirements)
    else:
        report = undecided(_BY_HAND)
    report = with_borrowing(report, project, assignment.reference, assignment.checks)
    return with_forbidden_imports(report, project, assignment.requirements.forbidden_imports)


def _by_function(assignment: Assignment, project: Project) -> Report | None:
    """The report on the course's functions, or None for work in another form."""
    design, reference = assignment.requirements.design, assignment.reference
    payload: dict[str, object] = {"reference": reference, "originals": _originals(reference)}
    # Importing these takes longer than a check, and most submissions need neither.
    needed = [m for m in (reference, "jaxtyping") if any(m in unit.text for unit in project.units)]
    job = solved.CourseJob(_COURSE_JOB, payload, needed)
    report = solved.check_course(
        project, job, design, assignment.seed, assignment.help, assignment.limits
    )
    if report is None or not (assignment.repair and report.errors):
        return report
    return _with_fixes(report, _by_engine(assignment, project))


@cache
def _originals(reference: str) -> Fingerprints:
    files = module_files(reference.partition(".")[0])
    return fingerprints([text for path, text in files if path.endswith(".py")])


def _with_fixes(report: Report, repaired: Report) -> Report:
    """The same checks, with the repair search's findings for those that it finds faulty too."""
    both = {f.check for f in repaired.errors} & {f.check for f in report.errors}
    both -= {finding.check for finding in report.errors if finding.rule == BORROWED}
    kept = (f for f in report.findings if f.check not in both)
    return replace(report, findings=(*kept, *(f for f in repaired.errors if f.check in both)))


def _by_engine(assignment: Assignment, project: Project) -> Report:
    return engine.check_project(
        project,
        reference=assignment.local_reference(),
        seed=assignment.seed,
        help=assignment.help,
        repair=assignment.repair,
        limits=assignment.limits,
        job=_CHILD_JOB,
        preload=[assignment.local_reference()],
    )


@lru_cache(maxsize=4)
def _helpers(files: tuple[tuple[str, bytes], ...]) -> Project:
    return project_of(dict(files))


def project_of(files: Files) -> Project:
    """Nothing in it tells of the temporary folder, so the same files give the same report."""
    with tempfile.TemporaryDirectory(prefix="shapecheck-") as name:
        folder = Path(name)
        try:
            write_files(folder, files)
        except OSError as error:
            raise InputError(f"its files cannot be unpacked: {error.strerror}") from None
        first, *others = files
        try:
            project = read_project(
                folder if others or "/" in first else folder / first, within=folder
            )
        except InputError as error:
            message = str(error).replace(name + os.sep, "").replace(name, "the submission")
            raise InputError(message) from None
    return replace(project, root=".")
