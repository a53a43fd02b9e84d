"""The parent's side for declared functions: those of the course, or of a secret solution."""

from __future__ import annotations

import threading
import traceback
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

from shapecheck.assignments.course.names import Design
from shapecheck.assignments.solution.locating import EXAMINER, JOB, LIVE_JOB, SolutionSource
from shapecheck.engine.levels import at_level
from shapecheck.engine.request import Help, our_failure, without_result
from shapecheck.findings import Report, UsageError
from shapecheck.isolation import Limits, WorkerError, run_isolated, run_on_copy
from shapecheck.source import Project
from shapecheck.source.running import LiveProgram

if TYPE_CHECKING:  # the judges import NumPy, which can wait until a child is at work
    from shapecheck.assignments.solution.exams import Exam
    from shapecheck.assignments.solution.judge import RunSubmission

_HANDED_OUT = ("missing-function", "wrong-signature")  # they tell only what the assignment does
_preparing = threading.Lock()  # one thread makes an exam, and the others wait for it


class CourseJob(NamedTuple):
    """A job around `assignments.course.attempt`, and what it needs beside the project."""

    name: str
    payload: dict[str, object]
    preload: list[str]


def check_course(
    project: Project, job: CourseJob, design: Design, seed: int, help: Help, limits: Limits
) -> Report | None:
    """The report on the course's nine functions, or None if the project is not built from them."""
    payload = {"project": project.to_dict(), "design": design, "seed": seed, **job.payload}

    def judged() -> Report | None:
        handed_in = run_isolated(job.name, payload, limits, job.preload)
        from shapecheck.assignments.course.judge import judge

        return None if handed_in is None else judge(handed_in, design, seed)

    return _finished(judged, project.name, help)


class Prepared(NamedTuple):
    """All that is read from a solution."""

    exam: Exam
    coverage: list[str]  # a line on each function: what is varied, or why it is not graded
    starter: list[str]  # its cells, if they are `for_students`


def prepared(source: SolutionSource, seed: int, for_students: bool = False) -> Prepared:
    """Raises `UsageError` for a fault in the solution, so that it shows before anyone is graded."""
    if source.is_self_check:
        name = source.path.name
        raise UsageError(f"{name} is a self-check for students; give the solution itself")
    with _preparing:
        return _prepared(source, seed, for_students)


@lru_cache(maxsize=8)
def _prepared(source: SolutionSource, seed: int, for_students: bool) -> Prepared:
    from shapecheck.assignments.solution.exams import Exam

    made = _in_solution(source, "prepare", seed=seed, for_students=for_students)
    if "fault" in made:
        raise UsageError(made["fault"])
    exam = Exam.from_json(made["exam"], source.path.name)
    return Prepared(exam, made["coverage"], made["starter"])


def _in_solution(source: SolutionSource, job: str, **payload: object) -> Any:
    limits = Limits(seconds=10, memory_mb=4096, readable=(str(source.folder),))
    payload |= {"path": str(source.path), "module": source.module}
    return run_isolated(f"{EXAMINER}:{job}", payload, limits, ["jaxtyping"])


def check_project(
    project: Project, source: SolutionSource, seed: int, help: Help, limits: Limits
) -> Report:
    code = source.kept_out_of(project).to_dict()
    limits = limits._replace(hidden=(*limits.hidden, *source.hidden))

    def run_submission(request: object) -> dict[str, object]:
        return dict(run_isolated(JOB, {"project": code, "request": request}, limits))

    return _report(source, run_submission, project.name, seed, help)


def check_live(target: object, source: SolutionSource, seed: int, help: Help) -> Report:
    program = LiveProgram.of(target)
    limits = Limits(hidden=source.hidden)

    def run_submission(request: object) -> dict[str, object]:
        return dict(run_on_copy(LIVE_JOB, program, request, limits))

    return _report(source, run_submission, program.project.name, seed, help)


def _report(
    source: SolutionSource, run_submission: RunSubmission, target: str, seed: int, help: Help
) -> Report:
    from shapecheck.assignments.solution.exams import Exam
    from shapecheck.assignments.solution.judge import judge

    def ask(calls: object) -> Any:
        return None if source.is_self_check else _in_solution(source, "answer", calls=calls)

    if source.is_self_check:
        exam = Exam.from_json(source.content, source.path.name)
    else:
        exam = prepared(source, seed).exam
    levels = get_args(Help)
    help = next(level for level in levels if level in (help, exam.most_help))
    report = _finished(lambda: judge(exam, run_submission, ask, target), target, help)
    assert report is not None
    return report


def _finished(judged: Callable[[], Report | None], target: str, help: Help) -> Report | None:
    """The judge's report at this level of help, or else the reason why there is none."""
    try:
        report = judged()
    except WorkerError as error:
        return replace(without_result(error), target=target)
    except Exception:
        return our_failure(traceback.format_exc(), target)
    if report is None:
        return None
    plain = [finding for finding in report.findings if finding.rule in _HANDED_OUT]
    rest = tuple(finding for finding in report.findings if finding.rule not in _HANDED_OUT)
    report = at_level(replace(report, findings=rest), help)
    return replace(report, target=target, findings=(*report.findings, *plain))
