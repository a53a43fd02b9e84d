"""A report to points, on the class's one list of checks, whatever the network's style."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum

from shapecheck.findings import Check, Report, Stage
from shapecheck.grading.borrowing import RULE as BORROWED
from shapecheck.grading.requirements import FORBIDDEN
from shapecheck.grading.results import Outcome, RowStatus, Score
from shapecheck.grading.rubric import Rubric


class _Gap(StrEnum):
    """Why a check earns nothing, where no rule tells."""

    MISSING = "missing"
    UNDECIDED = "could not be checked"


@dataclass(frozen=True)
class Scorer:
    rubric: Rubric
    stages: Mapping[str, Stage | None]  # the listed checks; within a stage, callers come last

    def score(self, outcome: Outcome) -> Score:
        report = outcome.report
        if report is None:
            return Score(outcome.failure or "internal-error", reason=outcome.reason)
        flags = [finding for finding in report.errors if finding.rule in (BORROWED, FORBIDDEN)]
        if whole := [finding for finding in flags if finding.check not in self.stages]:
            lost = dict.fromkeys(self.stages, whole[0].rule)
            return self._scored("flagged", lost, whole[0].message)
        if ours := [finding for finding in report.findings if finding.rule == "internal-error"]:
            return Score("internal-error", reason=ours[0].message)
        is_by_stage = not any(check.name in self.stages for check in report.checks)
        lost = self._lost(report, outcome.defined)
        for flag in flags:
            stage = self.stages[str(flag.check)]
            names = self._in_stage(stage) if is_by_stage and stage else [str(flag.check)]
            lost |= dict.fromkeys(names, flag.rule)
        score = self._scored("flagged", lost, flags[0].message) if flags else self._of(report, lost)
        if score.total is None or not is_by_stage:
            return score
        return replace(score, stages={name: stage for name, stage in self.stages.items() if stage})

    def _of(self, report: Report, lost: dict[str, str]) -> Score:
        left_open = [
            n for n, why in lost.items() if why is _Gap.UNDECIDED and self.rubric.points[n]
        ]
        if not left_open:
            return self._scored("graded", lost)
        reasons = (c.reason for c in report.checks if c.stage and _is_open(c) and c.reason)
        reason = next(reasons, "no part of the network could be singled out for this")
        if report.verdict == "unchecked" and len(lost) == len(self.stages):
            return Score("unchecked", reason=reason)
        named = {check.name for check in report.checks}
        parts = dict.fromkeys(n if n in named else self.stages[n] or n for n in left_open)
        score = self._scored("partly-checked", lost, f"{', '.join(parts)}: {reason}")
        return replace(score, undecided=tuple(left_open))

    def _scored(self, status: RowStatus, lost: dict[str, str], reason: str = "") -> Score:
        points = {name: 0 if name in lost else most for name, most in self.rubric.points.items()}
        return Score(status, round(math.fsum(points.values()), 6), points, lost, reason)

    def _lost(self, report: Report, defined: tuple[str, ...]) -> dict[str, str]:
        """Each listed check that earns nothing, and why."""
        own = {check.name: check for check in report.checks if check.name in self.stages}
        others = [check for check in report.checks if check.name not in own]
        lost = {}
        for name, stage in self.stages.items():
            if name in own:
                why = _why_not([own[name]], report)
            elif self._is_by_stage(stage, own, others):
                why = _why_not([check for check in others if check.stage == stage], report)
            else:
                caller = own.get(self._in_stage(stage)[-1])  # its work may be done in there
                is_done = caller and caller.status == "pass" and stage
                why = None if is_done else _Gap.UNDECIDED if name in defined else _Gap.MISSING
            if why or (name in self.rubric.required and name not in defined):
                lost[name] = why or _Gap.MISSING
        for check in others:
            if (rules := _rules([check], report)) and (payer := self._payer(check, lost)):
                lost.setdefault(payer, f"{rules} in {check.name}")
        return lost

    def _is_by_stage(
        self, stage: Stage | None, own: Mapping[str, Check], others: list[Check]
    ) -> bool:
        """Whether the report judges this stage as a whole, and not function by function."""
        return not own or any(check.name == stage for check in others)

    def _in_stage(self, stage: Stage | None) -> list[str]:
        return [name for name, its in self.stages.items() if its == stage]

    def _payer(self, check: Check, lost: dict[str, str]) -> str | None:
        """The listed check that answers for one that is not listed, such as an activation."""
        if check.stage is None:  # a check of the whole costs points only if no part of it did
            return None if lost else list(self.stages)[-1]
        names = self._in_stage(check.stage) or list(self.stages)
        return next((name for name in names if "activation" in name), names[-1])


def _why_not(checks: list[Check], report: Report) -> str | None:
    """Why the points that hang on these checks are lost, if they are."""
    statuses = {check.status for check in checks}
    if "fail" in statuses:
        return _rules(checks, report) or _Gap.UNDECIDED  # else it only echoes another's mistake
    if "pass" in statuses and all(c.status == "pass" for c in checks if c.decisive):
        return None
    return _Gap.UNDECIDED if not checks or any(map(_is_open, checks)) else _Gap.MISSING


def _is_open(check: Check) -> bool:
    return check.status == "unchecked" and not check.absent


def _rules(checks: Iterable[Check], report: Report) -> str:
    names = {check.name for check in checks}
    return ", ".join(dict.fromkeys(f.rule for f in report.errors if f.check in names))
