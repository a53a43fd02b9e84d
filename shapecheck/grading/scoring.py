"""A report to points, on the class's one list of checks, whatever the network's style."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

from shapecheck.findings import Check, Report, Stage
from shapecheck.grading.borrowing import RULE as BORROWED
from shapecheck.grading.results import Outcome, RowStatus, Score
from shapecheck.grading.rubric import Rubric

_MISSING = "missing"
_UNDECIDED = "could not be checked"


@dataclass(frozen=True)
class Scorer:
    rubric: Rubric
    stages: Mapping[str, Stage | None]  # the listed checks; within a stage, callers come last

    def score(self, outcome: Outcome) -> Score:
        report = outcome.report
        if report is None:
            return Score(outcome.failure or "internal-error", reason=outcome.reason)
        borrowed = [finding for finding in report.errors if finding.rule == BORROWED]
        if any(finding.check not in self.stages for finding in borrowed):
            return self._scored(
                "flagged", dict.fromkeys(self.stages, BORROWED), borrowed[0].message
            )
        if ours := [finding for finding in report.findings if finding.rule == "internal-error"]:
            return Score("internal-error", reason=ours[0].message)
        lost = self._lost(report, outcome.defined) | {str(f.check): BORROWED for f in borrowed}
        if borrowed:
            return self._scored("flagged", lost, borrowed[0].message)
        left_open = [n for n, why in lost.items() if why == _UNDECIDED and self.rubric.points[n]]
        if not left_open:
            return self._scored("graded", lost)
        reasons = (c.reason for c in report.checks if c.stage and _is_open(c) and c.reason)
        reason = next(reasons, "no part of the network could be singled out for this")
        if report.verdict == "unchecked":
            return Score("unchecked", reason=reason)
        return self._scored("partly-checked", lost, f"{', '.join(left_open)}: {reason}")

    def _scored(self, status: RowStatus, lost: dict[str, str], reason: str = "") -> Score:
        points = {name: 0 if name in lost else most for name, most in self.rubric.points.items()}
        return Score(status, round(math.fsum(points.values()), 6), points, lost, reason)

    def _lost(self, report: Report, defined: tuple[str, ...]) -> dict[str, str]:
        """Each listed check that earns nothing, and why."""
        checks = {check.name: check for check in report.checks}
        lost = {}
        for name in self.stages:
            if why := self._why_not(name, checks, report, name in defined):
                lost[name] = why
            elif name in self.rubric.required and name not in defined:
                lost[name] = _MISSING
        for check in report.checks:
            is_extra = check.name not in self.stages and check.name != check.stage
            if is_extra and _rules(check, report) and (payer := self._payer(check, lost)):
                lost.setdefault(payer, f"{_rules(check, report)} in {check.name}")
        return lost

    def _why_not(
        self, name: str, checks: dict[str, Check], report: Report, is_defined: bool
    ) -> str | None:
        stage = self.stages[name]
        if check := checks.get(name) or checks.get(stage or ""):  # another style has only stages
            if check.status == "fail":
                return _rules(check, report) or _UNDECIDED  # else it only echoes another's mistake
            return None if check.status == "pass" else _UNDECIDED if _is_open(check) else _MISSING
        caller = checks.get(self._in_stage(stage)[-1]) if stage else None
        if caller and caller.status == "pass":  # its work is done in there
            return None
        # In another style, a cost or an update may stand where we cannot tell it from the rest.
        is_other_style = not any(listed in checks for listed in self.stages)
        return _UNDECIDED if is_defined or is_other_style else _MISSING

    def _in_stage(self, stage: Stage | None) -> list[str]:
        return [name for name, its in self.stages.items() if its == stage]

    def _payer(self, check: Check, lost: dict[str, str]) -> str | None:
        """The listed check that answers for one that is not listed, such as an activation."""
        if check.stage is None:  # a check of the whole costs points only if no part of it did
            return None if lost else list(self.stages)[-1]
        names = self._in_stage(check.stage) or list(self.stages)
        return next((name for name in names if "activation" in name), names[-1])


def _is_open(check: Check) -> bool:
    """Unchecked, and not just because the function is missing."""
    return check.status == "unchecked" and check.reason != f"no {check.name} was found"


def _rules(check: Check, report: Report) -> str:
    rules = [finding.rule for finding in report.errors if finding.check == check.name]
    return ", ".join(dict.fromkeys(rules))
