"""Graded functions that are called but missing, or that Python cannot read.

Such a gap keeps the functions around it from running, and they would lose their points too.
With an unfinished function in its place, the audit judges each of them on its own.
"""

from __future__ import annotations

import ast
import inspect
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from types import ModuleType
from typing import NamedTuple

from shapecheck.findings import Finding, Report
from shapecheck.source import Broken, Project, Unit

_SIGNS = {"undefined-name", "syntax-error", "broken-cell"}
_STUB_CELL = 1_000_000  # after every real cell


class _Gap(NamedTuple):
    unit: Unit
    finding: Finding


def around_gaps(
    project: Project,
    reference: ModuleType,
    checks: Collection[str],
    audit: Callable[[Project], Report],
) -> Report:
    report = audit(project)
    if _SIGNS.isdisjoint(finding.rule for finding in report.findings):
        return report
    gaps = dict(_gaps(project, checks))
    if report.verdict == "pass":  # then only code that the network does without calls for them
        gaps = {name: gap for name, gap in gaps.items() if gap.finding.rule == "syntax-error"}
    if not gaps:
        return report
    stubs = [_stub(name, gap.unit, reference) for name, gap in gaps.items()]
    filled = audit(replace(project, units=(*project.units, *stubs)))
    failed = {check.name for check in filled.checks if check.status == "fail"}
    causes = [replace(gap.finding, check=name) for name, gap in gaps.items() if name in failed]
    places = {(cause.file, cause.cell, cause.line) for cause in causes}
    others = [
        finding
        for finding in filled.findings
        if finding.cell != _STUB_CELL and (finding.file, finding.cell, finding.line) not in places
    ]
    return replace(filled, findings=(*others, *causes)) if causes else report


def _gaps(project: Project, checks: Collection[str]) -> Iterator[tuple[str, _Gap]]:
    nodes = [(unit, node) for unit in project.units for node in ast.walk(unit.tree)]
    defined = {node.name for _, node in nodes if isinstance(node, ast.FunctionDef)}
    if len(defined.intersection(checks)) < 2:  # another style, whose functions we cannot name
        return
    bound = defined | {node.asname or node.name for _, node in nodes if isinstance(node, ast.alias)}
    names = [(unit, node) for unit, node in nodes if isinstance(node, ast.Name)]
    bound |= {node.id for _, node in names if isinstance(node.ctx, ast.Store)}
    for unit, node in reversed(names):  # in a dict the last wins: the first use, or a syntax error
        if node.id in checks and node.id not in bound:
            message = f"{node.id} is used here, but it is not defined"
            place = unit.place(node.lineno)._asdict()
            finding = Finding("undefined-name", message, help=f"write {node.id}", **place)
            yield node.id, _Gap(unit, finding)
    for unit in project.units:
        for fault in unit.parsed.faults:
            for name in fault.names:
                if name in checks and name not in defined:
                    yield name, _Gap(unit, Broken.at(unit, fault).finding)


def _stub(name: str, unit: Unit, reference: ModuleType) -> Unit:
    """With the student's own parameters, where those can be read."""
    parameters = inspect.signature(getattr(reference, name)).parameters.values()
    usual = ", ".join(each.name for each in parameters if each.default is each.empty)
    own = re.search(rf"def +{name} *\(([^()]*)\)", unit.text)
    text = f"def {name}({own[1] if own else usual}):\n    raise NotImplementedError\n"
    return Unit(unit.file, _STUB_CELL, text)
