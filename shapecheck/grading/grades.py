"""A student's grade: the score of their work, less a late penalty, with any overrides."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from shapecheck.grading.late import days_after
from shapecheck.grading.overrides import LATE, TOTAL, Override
from shapecheck.grading.records import Record
from shapecheck.grading.results import RowStatus, Score, number_text
from shapecheck.grading.rubric import Rubric

MISSING: RowStatus = "missing"


@dataclass(frozen=True, slots=True)
class Adjustment:
    """A line between the checks' points and the total."""

    check: str  # LATE or TOTAL
    points: float
    reason: str

    @property
    def title(self) -> str:
        return "late penalty" if self.check == LATE else "adjustment"


@dataclass(frozen=True)
class Grade(Score):
    decided: dict[str, str] = field(default_factory=dict)  # each override's reason, by check
    adjustments: tuple[Adjustment, ...] = ()
    comments: tuple[str, ...] = ()  # all that the gradebook should say of it
    unplaced: tuple[str, ...] = ()  # the comments that belong to no line of points


@dataclass(frozen=True, slots=True)
class Row:
    """What is kept of each student until the class is done."""

    student: str
    name: str  # as the platform or the file has it
    platform: str
    id: str
    late: bool
    status: str
    score: float | None
    points: tuple[float, ...]  # in the rubric's order; empty without a score
    mistakes: tuple[tuple[str, str], ...]  # rule and function
    remarks: str
    feedback: str  # its file name, without an ending
    aliases: tuple[str, ...] = ()
    comment: str = ""  # for the gradebook
    concerns: tuple[tuple[str, str], ...] = ()  # a heading of the summary, and what to say under it


def days_late(record: Record, rubric: Rubric) -> int:
    if record.days_late is not None:
        return record.days_late
    if record.submitted and rubric.late.due:
        return days_after(rubric.late.due, datetime.fromisoformat(record.submitted))
    return int(record.late)


def final_grade(
    score: Score | None, rubric: Rubric, days: int = 0, overrides: Sequence[Override] = ()
) -> Grade:
    """The grade for a score, which is None without a submission. A total that was set is final."""
    grade = Grade(**vars(score)) if score else Grade(MISSING, reason="no submission was found")
    settings = {each.check: each for each in overrides if each.points is not None}
    for check in grade.points.keys() & settings.keys():
        grade = _with_check(grade, settings[check])
    if grade.undecided and settings.keys() >= set(grade.undecided):
        grade = replace(grade, status="graded", reason="")
    grade = _with_penalty(grade, rubric, days, settings.get(LATE))
    if TOTAL in settings:
        grade = _with_total(grade, settings[TOTAL])
    said = {o: f"{o.check}: {o.comment}" if o.check else o.comment for o in overrides if o.comment}
    lines = {*grade.decided, *(each.check for each in grade.adjustments)}
    placed = [settings.get(check) for check in lines]
    unplaced = [f"from your instructor: {text}" for o, text in said.items() if o not in placed]
    return replace(grade, comments=(*grade.comments, *said.values()), unplaced=tuple(unplaced))


def _with_check(grade: Grade, override: Override) -> Grade:
    points = grade.points | {override.check: override.points or 0.0}
    decided = grade.decided | {override.check: _reason(override)}
    return replace(
        grade, total=round(math.fsum(points.values()), 6), points=points, decided=decided
    )


def _with_penalty(grade: Grade, rubric: Rubric, days: int, override: Override | None) -> Grade:
    due = (override.points or 0.0) if override else rubric.late.penalty(days, rubric.max_score)
    if grade.total is None or not (due or override):
        return grade
    taken = min(due, grade.total)
    how_late = (
        f"{days} day{'' if days == 1 else 's'} late" if rubric.late.percent_per_day else "late"
    )
    reason = _reason(override) if override else f"handed in {how_late}"
    said = f"late penalty: {number_text(taken)} of {number_text(rubric.max_score)} points"
    return replace(
        grade,
        total=round(grade.total - taken, 6),
        adjustments=(Adjustment(LATE, -taken, reason),),
        comments=(said,) if taken else (),
    )


def _with_total(grade: Grade, override: Override) -> Grade:
    total = override.points or 0.0
    change = Adjustment(TOTAL, round(total - (grade.total or 0), 6), _reason(override))
    adjustments = (*grade.adjustments, change)
    return replace(grade, status="graded", total=total, adjustments=adjustments, comments=())


def _reason(override: Override) -> str:
    return ": ".join(filter(None, ["set by your instructor", override.comment]))
