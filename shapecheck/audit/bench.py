"""What every check is handed, and what it gives back."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from shapecheck.audit.reference import Reference
from shapecheck.discovery import Function, Outline
from shapecheck.findings import Finding, Severity, Status

CRASHED = 3.0  # the distance of code that gives no result at all


@dataclass
class Outcome:
    findings: list[Finding] = field(default_factory=list)
    reason: str | None = None  # set where the check could not decide
    distance: float = 0.0  # how far from right the result is, for the repair search
    crashed: bool = False
    stopped: bool = False  # by a limit, so that it must not be called again

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]

    @property
    def status(self) -> Status:
        return "fail" if self.errors else "unchecked" if self.reason else "pass"

    def __add__(self, other: "Outcome") -> "Outcome":
        return Outcome(
            [*self.findings, *other.findings],
            self.reason or other.reason,
            self.distance + other.distance,
            self.crashed or other.crashed,
            self.stopped or other.stopped,
        )

    def as_notes(self) -> "Outcome":
        return Outcome([replace(finding, severity="note") for finding in self.findings])


@dataclass
class Bench:
    outline: Outline
    reference: Reference
    seed: int
    # False while a repair is sought: only statuses and distances are wanted, and quickly.
    explains: bool = True
    verified: set[Function] = field(default_factory=set)  # right when called on their own

    def rng(self) -> np.random.Generator:
        return np.random.Generator(np.random.PCG64(self.seed))

    def finding(
        self,
        rule: str,
        message: str,
        function: Function | None,
        help: str | None = None,
        severity: Severity = "error",
        notes: Iterable[str] = (),
        **details: Any,
    ) -> Finding:
        """A finding that points at a function's first line."""
        found = Finding(rule, message, severity, help, notes=tuple(notes), **details)
        return self.at(found, function)

    def at(self, finding: Finding, function: Function | None) -> Finding:
        if function is None:
            return finding
        code = function.value.__code__
        line = function.node.lineno if function.node else code.co_firstlineno
        place = self.outline.program.place(code.co_filename, line)
        return replace(
            finding, function=repr(function), span=None, **(place._asdict() if place else {})
        )

    def fault(
        self,
        rule: str,
        message: str,
        function: Function | None,
        help: str,
        distance: float = 1.0,
        **details: Any,
    ) -> Outcome:
        return Outcome([self.finding(rule, message, function, help, **details)], distance=distance)

    def note(
        self, rule: str, message: str, function: Function | None, help: str | None = None
    ) -> Outcome:
        return Outcome([self.finding(rule, message, function, help, "note")])


Probe = Callable[[], Outcome]
