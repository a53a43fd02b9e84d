"""What a program tells about its parts."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from shapecheck.findings import Finding

if TYPE_CHECKING:
    from shapecheck.source.parsing import Fault
    from shapecheck.source.units import Unit

DefinitionNode = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Lambda


class Place(NamedTuple):
    """Its fields are named as a finding's are: `Finding(rule, message, **place._asdict())`."""

    file: str
    cell: int | None
    line: int
    source: str | None


@dataclass(eq=False)
class Definition:
    """One of the learner's functions or classes."""

    name: str
    value: Any
    node: DefinitionNode | None  # None only for live code whose source is gone
    unit: Unit | None
    namespace: dict[str, Any] = field(repr=False)  # the globals of its module
    others: tuple[Definition, ...] = ()  # the versions of this name that were not chosen

    @property
    def place(self) -> Place | None:
        return self.unit.place(self.node.lineno) if self.unit and self.node else None


class ScriptVariable(NamedTuple):
    """A name that the script assigns outside any function."""

    place: Place
    node: ast.expr | None  # the value; None for a loop's variable and the like
    ran: bool  # whether the namespace holds that value


class Call(NamedTuple):
    """One of the author's own calls."""

    node: ast.Call
    unit: Unit
    function: str | None  # where it stands: "train", "Net.fit", or None in the script


class Broken(NamedTuple):
    """A piece of code that Python cannot read."""

    names: tuple[str, ...]  # what it would have defined; a method is "Class.method"
    finding: Finding  # the error to report, if the network needs one of those names

    @classmethod
    def at(cls, unit: Unit, fault: Fault) -> Broken:
        place = unit.place(fault.line)
        column = fault.column or 0
        finding = Finding(
            "syntax-error",
            f"Python cannot read this line: {fault.message}",
            help="check the brackets, colons and indentation here and on the line above",
            function=fault.names[0] if len(fault.names) == 1 else None,
            span=(column - 1, column) if 0 < column <= len(place.source or "") else None,
            **place._asdict(),
        )
        return cls(fault.names, finding)

    @property
    def note(self) -> Finding:
        """What `Program.findings` says of it, for when the network does without it."""
        message = f"{self.finding.message}; that statement was left out"
        return replace(self.finding, rule="broken-cell", severity="note", message=message)
