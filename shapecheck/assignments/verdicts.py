"""What became of one function's check."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any

from shapecheck.clues import Clue
from shapecheck.findings import Check, Finding, Report, Stage, Status
from shapecheck.render.text import listed


@dataclass(frozen=True)
class Verdict:
    findings: tuple[Finding, ...] = ()
    reason: str | None = None  # why it could not be decided

    @property
    def status(self) -> Status:
        if any(finding.severity == "error" for finding in self.findings):
            return "fail"
        return "unchecked" if self.reason else "pass"

    def reported(
        self, name: str, stage: Stage, decisive: bool = True
    ) -> tuple[Check, tuple[Finding, ...]]:
        """Return the check of this name, and the findings that belong to it."""
        reason = self.reason if self.status == "unchecked" else None
        findings = tuple(replace(finding, check=name) for finding in self.findings)
        return Check(name, self.status, reason, decisive, stage), findings

    def noted(self, note: str) -> Verdict:
        findings = (replace(finding, notes=(*finding.notes, note)) for finding in self.findings)
        return Verdict(tuple(findings), self.reason)


def packed(findings: Iterable[Finding]) -> list[dict[str, Any]]:
    """Return them as JSON for the judge, with the marks on their clues."""
    return [
        {**asdict(f), "clues": [t for t in (f.help, f.label, *f.notes) if isinstance(t, Clue)]}
        for f in findings
    ]


def unpacked(rows: Iterable[dict[str, Any]]) -> list[Finding]:
    """Return the findings that `packed` was given."""
    marked = []
    for row in rows:
        clues = {text: Clue(text) for text in row["clues"]}
        texts = {key: clues.get(row[key], row[key]) for key in ("help", "label")}
        marked.append({**row, **texts, "notes": [clues.get(note, note) for note in row["notes"]]})
    return list(Report.from_dict({"target": "", "findings": marked}).findings)


def failed(finding: Finding) -> Verdict:
    return Verdict((finding,))


def waiting_for(broken: list[str]) -> Verdict:
    verb = "is" if len(broken) == 1 else "are"
    return Verdict(reason=f"it cannot be judged until {listed(broken)} {verb} fixed")
