"""Work that is not the student's, as far as the source shows it. `tripwire` sees the rest."""

from __future__ import annotations

import ast
import sys
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

from shapecheck.assignments.course.names import GRADED
from shapecheck.findings import Finding, Report
from shapecheck.source import Project, Unit
from shapecheck.source.syntax import called_name, imported_names, root_name, walk

RULE = "borrowed-work"
PUBLIC_NAMES = frozenset(sys.modules["shapecheck"].__all__)
# A course hands these out, and a missing helper module gets them as stand-ins anyway.
_ACTIVATIONS = ("sigmoid", "relu", "leaky_relu", "tanh", "softmax", "identity")


def is_free(name: str, checks: Collection[str]) -> bool:
    return name not in checks and name.removesuffix("_backward") in _ACTIVATIONS


def borrowed(used: str, check: str | None, place: Mapping[str, Any]) -> Finding:
    return Finding(
        RULE,
        f"the work of {check or 'the network'} is handed to {used}",
        help="only your own code earns points; compare with the reference in a test instead",
        function=check,
        check=check,
        **place,
    )


def reached_inside(name: str, place: Mapping[str, Any]) -> Finding:
    return Finding(
        RULE,
        f"the submission reaches into the checker, at {name}",
        help="use only the names that `from shapecheck import ...` offers, such as checked",
        **place,
    )


def with_borrowing(
    report: Report, project: Project, reference: str, checks: Collection[str]
) -> Report:
    """One finding for each check that was borrowed, and none of those checks passes."""
    found = {finding.check: finding for finding in report.findings if finding.rule == RULE}
    for finding in _in_source(project, reference, checks):
        found.setdefault(finding.check, finding)
    passed = {check.stage for check in report.checks if check.status == "pass"}
    for finding in _in_methods(project, reference, checks):
        if GRADED.get(str(finding.check)) not in passed:  # else the method only compares
            found.setdefault(finding.check, finding)
    if not found:
        return report
    others = (finding for finding in report.findings if finding.rule != RULE)
    marked = (replace(c, status="fail") if c.name in found else c for c in report.checks)
    return replace(report, checks=tuple(marked), findings=(*others, *found.values()))


def _in_source(project: Project, reference: str, checks: Collection[str]) -> Iterator[Finding]:
    """Uses of our internals, and graded names that are only imported from the reference."""
    own = list(project.units)
    for unit in own:
        if "shapecheck" in unit.text:
            yield from _internals(unit, own)
    if any(reference in unit.text for unit in own):
        nodes = [(unit, node) for unit in own for node in walk(unit.tree)]
        defined = {node.name for _, node in nodes if isinstance(node, ast.FunctionDef)}
        has_classes = any(isinstance(node, ast.ClassDef) for _, node in nodes)
        aliases = _aliases(own, reference)
        for unit, node in nodes:
            for name in _taken(node, reference, aliases, () if has_classes else checks):
                if name in checks and name not in defined:
                    place = unit.place(getattr(node, "lineno", 1))._asdict()
                    yield borrowed(f"{reference}.{name}", name, place)


def _in_methods(project: Project, reference: str, checks: Collection[str]) -> Iterator[Finding]:
    """A class's calls of the reference's graded functions, which no run of ours may reach."""
    units = [unit for unit in project.units if reference in unit.text]
    aliases = _aliases(units, reference)
    imported = {
        name
        for unit in units
        for node in unit.tree.body
        for name in _taken(node, reference, set(), checks)
    }
    for unit in project.units if units else ():
        classes = (node for node in unit.tree.body if isinstance(node, ast.ClassDef))
        for node in (node for kind in classes for node in walk(kind)):
            if isinstance(node, ast.Call) and (name := called_name(node)) in checks:
                is_theirs = (
                    name in imported
                    if isinstance(node.func, ast.Name)
                    else root_name(node) in aliases
                )
                if is_theirs:
                    yield borrowed(f"{reference}.{name}", name, unit.place(node.lineno)._asdict())


def _taken(node: ast.AST, reference: str, aliases: set[str], star: Collection[str]) -> list[str]:
    match node:
        case ast.ImportFrom(str(module), names) if module.partition(".")[0] == reference:
            return list(star) if names[0].name == "*" else [n.asname or n.name for n in names]
        case ast.Assign([ast.Name(name)], ast.Attribute(ast.Name(owner))) if owner in aliases:
            return [name]
    return []


def _aliases(units: list[Unit], package: str) -> set[str]:
    return {
        alias.asname or package
        for unit in units
        if package in unit.text
        for node in walk(unit.tree)
        if isinstance(node, ast.Import)
        for alias in node.names
        if alias.name == package
    }


def _internals(unit: Unit, units: list[Unit]) -> Iterator[Finding]:
    aliases = {"shapecheck", *_aliases(units, "shapecheck")}
    for node in walk(unit.tree):
        match node:
            case ast.Import() | ast.ImportFrom():
                paths = imported_names(node)
            case ast.Attribute(ast.Name(owner), name) if owner in aliases:
                paths = [f"shapecheck.{name}"]
            case ast.Call(_, [ast.Constant(str(text))]) | ast.Subscript(_, ast.Constant(str(text))):
                paths = [text] if text.replace(".", "").isidentifier() else []
            case _:
                continue
        for path in filter(_is_internal, paths):
            yield reached_inside(path, unit.place(node.lineno)._asdict())


def _is_internal(path: str) -> bool:
    last = path.rpartition(".")[2]
    public = last in PUBLIC_NAMES or last.startswith("__") or path == "shapecheck.*"
    return path.startswith("shapecheck.") and not public
