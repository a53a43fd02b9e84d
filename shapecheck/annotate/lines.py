"""The names of the axes that each line makes, for the trace, the page and shape errors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from shapecheck.annotate.axes import Axes
from shapecheck.annotate.log import Log, StoredVariable
from shapecheck.annotate.naming import Sizes, SizeVariable
from shapecheck.annotate.observing import observe, runs_of
from shapecheck.findings import Finding, LineShape, Operand, Report
from shapecheck.subjects.examination import Examination


def line_shapes(log: Log) -> list[LineShape]:
    """Return each array that a line stores, as it first was, in the order of the source."""
    units = {name: unit for each in log.executions for name, unit in each.units.items()}
    named = _named(log)
    found = [
        LineShape(
            unit.file,
            unit.cell,
            stored.line,
            unit.lines[stored.line - 1],
            stored.function,
            stored.target,
            tuple(axis.size for axis in log.stored[stored][0]),
            tuple(variable.text for variable in variables),
        )
        for stored, variables in named.items()
        if (unit := units.get(stored.filename)) and not unit.file.startswith("<")
    ]
    return sorted(found, key=lambda each: (each.file, each.cell or 0, each.line))


def _named(log: Log) -> dict[StoredVariable, list[SizeVariable]]:
    scopes: dict[tuple[str, str | None], dict[StoredVariable, list[Axes]]] = {}
    for stored, values in log.stored.items():
        scope = stored.filename if stored.function else "", stored.function
        scopes.setdefault(scope, {})[stored] = values
    found = {}
    for (_, function), lines in scopes.items():
        sizes = Sizes(function or "", [True] * max(map(len, lines.values())))
        for stored, values in sorted(lines.items(), key=lambda line: -_variety(line[1])):
            alike = [axes for axes in values if len(axes) == len(values[0])]
            found[stored] = [_variable(sizes, column) for column in zip(*alike, strict=True)]
        sizes.name(spare=False)
    return found


def _variety(values: list[Axes]) -> int:
    return len({axis.root for axes in values for axis in axes if axis.root.layer is not None})


def _variable(sizes: Sizes, column: Axes) -> SizeVariable:
    """Return the size that these axes are.

    A line in a branch runs for only some of the layers, and takes the name that all have.
    """
    roots = {axis.root for axis in column}
    for known in sizes.variables if len(roots) > 1 else ():
        if known.axes[0] is column[0].root and roots <= set(known.axes):
            return known
    return sizes.variable(column)


def with_axis_names(found: Examination, report: Report, *, lines: bool) -> Report:
    """Return the report with names in its shape errors, and with its `lines` if they are wanted."""
    runner = found.runner
    log = observe(runner.program, runs_of(found), runner.steps, runner.seed)
    findings = tuple(_in_finding(finding, log) for finding in report.findings)
    return replace(report, findings=findings, lines=tuple(line_shapes(log)) if lines else ())


def _in_finding(finding: Finding, log: Log) -> Finding:
    """Return a shape error in which each operand shows what its axes count."""
    if log.clash is None:
        return finding
    site, refused = log.clash
    if not site.statement.lineno <= (finding.line or 0) <= (site.statement.end_lineno or 0):
        return finding
    sizes = Sizes(site.function or "", [True])
    operands = [[sizes.variable((axis,)) for axis in axes] for axes in refused]
    sizes.name(spare=False)
    return replace(finding, operands=tuple(_with_names(o, operands) for o in finding.operands))


def _with_names(operand: Operand, refused: Sequence[Sequence[SizeVariable]]) -> Operand:
    for variables in refused:
        if tuple(variable.axes[0].size for variable in variables) == operand.shape:
            return replace(operand, axes=tuple(variable.text for variable in variables))
    return operand
