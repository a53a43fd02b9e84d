"""Collects what the watched code shows, and passes each new thing on."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from shapecheck.findings import Check, Finding, LineShape, Report, Shape, ShapeError
from shapecheck.render.terminal import show
from shapecheck.render.text import finding_lines, named_shape

__tracebackhide__ = True


class SeenAssignment(NamedTuple):
    """An array or a number that a line stored or returned."""

    filename: str
    line: int
    target: str  # its source text with any computed key filled in, or "return"
    shape: Shape


class Taps(Protocol):
    """Adds calls of its own to the code that is being instrumented."""

    def expression(self, rewriter: Any, old: Any, new: Any) -> Any: ...

    def statement(self, rewriter: Any, old: Any, made: list[Any]) -> list[Any]: ...


@dataclass(eq=False)
class Watcher:
    on_finding: Callable[[Finding], object] | None = None
    on_assignment: Callable[[SeenAssignment], object] | None = None  # None leaves the trace out
    strict: bool = False
    findings: list[Finding] = field(default_factory=list)
    # Wrong shapes that were reported, whose consequences are left out. Each has its letter in
    # the notation, such as "db", or "" if a broadcast made it.
    known_wrong: dict[Shape, str] = field(default_factory=dict)
    files: int = 0
    taps: Taps | None = None

    def add(self, finding: Finding) -> None:
        self.findings.append(finding)
        if self.strict and finding.severity == "error":
            raise ShapeError(Report(finding.function or finding.file or "", findings=(finding,)))
        if self.on_finding:
            self.on_finding(finding)

    def unwatched(self, what: str, reason: str) -> None:
        self.add(Finding("unwatched", f"{what} runs unwatched: {reason}", severity="note"))

    def check(self) -> Check:
        name = "shapes while it ran"
        if any(finding.severity == "error" for finding in self.findings):
            return Check(name, "fail")
        if any(finding.rule == "internal-error" for finding in self.findings):
            return Check(name, "unchecked", "shapecheck itself failed on some lines")
        if not self.files:
            return Check(name, "unchecked", "none of your own code was watched")
        return Check(name, "pass")


def print_finding(finding: Finding) -> None:
    if sys.stderr is not None:
        show([*finding_lines(finding), []], sys.stderr)


def trace_printer(known: Sequence[LineShape] = ()) -> Callable[[SeenAssignment], None]:
    """Return a function that prints each new shape of a line, so that a loop prints once."""
    printed: set[tuple[object, ...]] = set()
    lines: dict[tuple[str, int], dict[str, tuple[str, ...]]] = {}
    for each in known:
        lines.setdefault((Path(each.file).name, each.line), {})[each.target] = each.axes

    def print_assignment(step: SeenAssignment) -> None:
        if step not in printed:
            printed.add(step)
            on_line = lines.get((Path(step.filename).name, step.line), {})
            axes = next(iter(on_line.values())) if len(on_line) == 1 else on_line.get(step.target)
            shape = named_shape(step.shape, axes or ())
            text = f"{step.filename}, line {step.line}: {step.target} {shape}"
            show([[("trace: ", "dim"), (text, "")]], sys.stderr)

    return print_assignment
