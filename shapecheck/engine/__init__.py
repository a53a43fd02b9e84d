"""One engine behind every entry point. This is the parent's side, which imports no NumPy."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from shapecheck.annotate.annotation import Annotation
from shapecheck.assignments.course.names import GRADED
from shapecheck.assignments.solution import locating
from shapecheck.engine.request import Help, Request, answered, without_result
from shapecheck.findings import InputError, LineShape, Report, Stage
from shapecheck.isolation import Limits, OutOfTimeError, WorkerError, prepare, run_isolated
from shapecheck.source import Project, read_project

JOB = "shapecheck.engine.job:run"
_ANNOTATING = "shapecheck.engine.annotating"
MEMORY_MB = 4096  # for a learner's own run: MNIST, a few copies of it, and their recording


def secret_solution(reference: str) -> locating.SolutionSource | None:
    """None for a module with the course's functions, whose definitions are built in."""
    return locating.secret_solution(reference, GRADED)


def check_names(reference: str) -> dict[str, Stage | None]:
    """The checks that a whole class is scored on, each with its stage."""
    if source := secret_solution(reference):
        from shapecheck.engine import solved

        return dict.fromkeys(solved.prepared(source, 0).exam.tasks)
    return dict(GRADED)


def check_path(
    path: str | Path,
    *,
    reference: str,
    seed: int = 0,
    help: Help = "fix",
    limits: Limits = Limits(),  # noqa: B008 - immutable
    data: Iterable[str | os.PathLike[str]] = (),
    lines: bool = False,
) -> Report:
    # The child imports NumPy while we read.
    if secret_solution(reference):
        prepare(locating.JOB)
    else:
        prepare(JOB)
    project = read_project(path, data=data)
    if not secret_solution(reference):  # which may lie in the same folder, and needs no data
        limits = _for_own_run(limits, project)
    return check_project(
        project, reference=reference, seed=seed, help=help, limits=limits, lines=lines
    )


def _for_own_run(limits: Limits, project: Project) -> Limits:
    readable = (*limits.readable, *project.readable)
    return limits._replace(readable=readable, memory_mb=max(limits.memory_mb, MEMORY_MB))


def annotate_path(
    path: str | Path,
    *,
    seed: int = 0,
    limits: Limits = Limits(),  # noqa: B008 - immutable
    data: Iterable[str | os.PathLike[str]] = (),
) -> tuple[Project, Report, Annotation]:
    """Return the code as it was read, its report, and the proved hints for it."""
    prepare(f"{_ANNOTATING}:run")
    project = read_project(path, data=data)
    payload = {"project": project.to_dict(), "seed": seed, "is_folder": Path(path).is_dir()}
    try:
        answer = run_isolated(f"{_ANNOTATING}:run", payload, _for_own_run(limits, project))
    except OutOfTimeError as error:
        return project, without_result(error), Annotation()
    return project, Report.from_dict(answer["report"]), Annotation(**answer["annotation"])


def line_shapes(script: str) -> tuple[LineShape, ...]:
    """Return the shapes on each line of a short, confined run, or nothing if there can be none."""
    try:
        project = read_project(script)
        limits = _for_own_run(Limits(), project)
        rows = run_isolated(f"{_ANNOTATING}:lines", {"project": project.to_dict()}, limits)
    except (InputError, WorkerError):  # the real run will tell what is wrong
        return ()
    return Report.from_dict({"target": script, "lines": rows}).lines


def check_project(
    project: Project,
    *,
    reference: str,
    seed: int = 0,
    help: Help = "fix",
    repair: bool = True,
    limits: Limits = Limits(),  # noqa: B008 - immutable
    job: str = JOB,
    preload: Iterable[str] = (),
    lines: bool = False,
) -> Report:
    """Check in a confined child process. `job` may name a wrapper around `engine.job.run`.

    A secret solution needs no wrapper: nothing in that child can tell or change the verdict.
    """
    if source := secret_solution(reference):
        from shapecheck.engine import solved

        return solved.check_project(project, source, seed, help, limits)
    request = Request(reference, seed, help, repair, lines)
    payload = {"project": project.to_dict(), "request": request._asdict()}
    report = answered(lambda: run_isolated(job, payload, limits, preload), request)
    return replace(report, target=project.name)
