"""What grading makes of a submission: an outcome that is saved, and its score."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any, Literal

from shapecheck.findings import Report, Stage

FORMAT = 1

RowStatus = Literal[
    "graded",
    "partly-checked",  # some checks could not be decided, so the score is the least that is due
    "flagged",  # some or all of the work is not the student's
    "unchecked",  # no network was found, or a check could not decide
    "unreadable",  # no code, a corrupt file, or one past a limit
    "internal-error",
    "missing",  # nothing was handed in
]


@dataclass(frozen=True)
class Outcome:
    """A report, or the reason why there is none. It does not depend on the rubric's points."""

    report: Report | None = None
    failure: Literal["unreadable", "internal-error"] | None = None
    reason: str = ""
    defined: tuple[str, ...] = ()  # the listed checks for which it has a function of that name

    @property
    def is_our_fault(self) -> bool:
        findings = self.report.findings if self.report is not None else ()
        return self.failure == "internal-error" or any(f.rule == "internal-error" for f in findings)

    def to_dict(self) -> dict[str, Any]:
        report = None if self.report is None else self.report.to_dict()
        return {"format": FORMAT, **vars(self), "report": report}

    @classmethod
    def from_json(cls, text: bytes) -> Outcome | None:
        """None if the text is of another format, or is damaged."""
        try:
            if (saved := json.loads(text))["format"] != FORMAT:
                return None
            report = Report.from_dict(_migrated(saved["report"])) if saved["report"] else None
            return cls(report, saved["failure"], saved["reason"], tuple(saved["defined"]))
        except (ValueError, LookupError, TypeError):
            return None


def _migrated(report: dict[str, Any]) -> dict[str, Any]:
    """Return a saved report in today's form. The first release had only words for `absent`."""
    checks = [{"absent": c["reason"] == f"no {c['name']} was found", **c} for c in report["checks"]]
    return {**report, "checks": checks}


@dataclass(frozen=True)
class Score:
    status: RowStatus
    total: float | None = None  # None where the submission could not be checked: never a plain 0
    points: dict[str, float] = field(default_factory=dict)
    lost: dict[str, str] = field(default_factory=dict)  # why a check earned nothing
    reason: str = ""
    stages: dict[str, Stage] = field(default_factory=dict)  # by check, for work scored by stage
    undecided: tuple[str, ...] = ()  # the checks that make it only partly checked

    @property
    def rank(self) -> float:
        """What the best of several is chosen by."""
        return -1 if self.total is None else self.total


def number_text(value: float) -> str:
    return f"{value:.6f}".rstrip("0").rstrip(".")
