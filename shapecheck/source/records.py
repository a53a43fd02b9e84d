"""A line of the source, and a piece of it that does not parse."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from shapecheck.findings import Finding

if TYPE_CHECKING:
    from shapecheck.source.parsing import SyntaxFault
    from shapecheck.source.units import Unit


class Place(NamedTuple):
    """Its fields are named as a finding's are: `Finding(rule, message, **place._asdict())`."""

    file: str
    cell: int | None
    line: int
    source: str | None


def syntax_error(reason: str) -> Finding:
    """Return the finding for Python's own reason, with no place yet."""
    advice = "check the brackets, colons and indentation here and on the line above"
    if reason.startswith("invalid non-printable character"):
        advice = "the line holds an invisible character, as text from a web page may: type it again"
    elif reason.startswith("invalid character"):
        advice = "type this character again: web pages turn quotes and minus signs into look-alikes"
    return Finding("syntax-error", f"Python cannot read this line: {reason}", help=advice)


class Broken(NamedTuple):
    """A piece of code that Python cannot read."""

    names: tuple[str, ...]  # what it would have defined; a method is "Class.method"
    finding: Finding  # the error to report, if the network needs one of those names

    @classmethod
    def at(cls, unit: Unit, fault: SyntaxFault) -> Broken:
        place = unit.place(fault.line)
        column = fault.column or 0
        finding = replace(
            syntax_error(fault.message),
            function=fault.names[0] if len(fault.names) == 1 else None,
            span=(column - 1, column) if 0 < column <= len(place.source or "") else None,
            **place._asdict(),
        )
        return cls(fault.names, finding)

    @property
    def note(self) -> Finding:
        """The same as a note, for when the network does without it."""
        message = f"{self.finding.message}; that statement was left out"
        return replace(self.finding, rule="broken-cell", severity="note", message=message)
