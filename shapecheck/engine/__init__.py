"""One engine behind every door. This is the parent's side, which imports no NumPy."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from shapecheck.engine.request import Help, Request, our_failure
from shapecheck.findings import Report, Stage
from shapecheck.isolation import Limits, WorkerError, prepare, run_isolated
from shapecheck.source import Project, read_project

JOB = "shapecheck.engine.job:run"
_COURSE_CHECKS: dict[str, Stage] = {
    "initialize_parameters_deep": "initialisation",
    "linear_forward": "forward",
    "linear_activation_forward": "forward",
    "L_model_forward": "forward",
    "compute_cost": "cost",
    "linear_backward": "backward",
    "linear_activation_backward": "backward",
    "L_model_backward": "backward",
    "update_parameters": "update",
}


def check_names(reference: str) -> dict[str, Stage | None]:
    """The checks that a whole class is scored on, each with its stage."""
    return dict(_COURSE_CHECKS)


def check_path(
    path: str | Path,
    *,
    reference: str,
    seed: int = 0,
    help: Help = "fix",
    limits: Limits = Limits(),  # noqa: B008 - immutable
    helpers: Iterable[str | Path] = (),
) -> Report:
    prepare(JOB, [reference])  # the child imports NumPy while we read
    project = read_project(path)
    for helper in helpers:
        project = project.with_helpers(read_project(helper))
    return check_project(project, reference=reference, seed=seed, help=help, limits=limits)


def check_project(
    project: Project,
    *,
    reference: str,
    seed: int = 0,
    help: Help = "fix",
    repair: bool = True,
    limits: Limits = Limits(),  # noqa: B008 - immutable
    job: str = JOB,
) -> Report:
    """Check in a confined child process. `job` may name a wrapper around `engine.job.run`."""
    request = Request(reference, seed, help, repair)
    payload = {"project": project.to_dict(), "request": request._asdict()}
    try:
        report = Report.from_dict(run_isolated(job, payload, limits, [reference]))
    except WorkerError as error:
        report = our_failure(str(error))
    return replace(report, target=project.name)
