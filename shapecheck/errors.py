"""The exceptions. They stand apart, so that a call that passes need not import `findings`."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shapecheck.findings import Finding, Report


class CheckError(AssertionError):
    """The checked code has a mistake, which `report` describes."""

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.report.findings

    def __str__(self) -> str:
        from shapecheck.render.text import exception_lines, plain

        return plain(exception_lines(self.report))

    def _repr_html_(self) -> str:
        from shapecheck.render.html import notebook_html

        return notebook_html("error", self.report)


class ShapeError(CheckError, TypeError):
    """An array does not have the shape or dtype that was promised."""

    __module__ = "shapecheck"


class GradientError(CheckError):
    """A gradient is wrong, or could not be checked."""

    __module__ = "shapecheck"


class UsageError(ValueError):
    """shapecheck itself was called wrongly; this says nothing about the checked code."""

    __module__ = "shapecheck"


class SpecError(UsageError):
    """A shape annotation is malformed, or cannot be resolved."""

    __module__ = "shapecheck"


class InputError(UsageError):
    """A file cannot be read, holds no code, or is past a limit."""

    __module__ = "shapecheck"
