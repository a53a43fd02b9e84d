"""Put a finding on the learner's own line."""

import ast
from collections.abc import Iterable, Mapping
from dataclasses import replace

from shapecheck.findings import Finding, Suspect
from shapecheck.recording.nodes import Node
from shapecheck.source.syntax import spans, statements, walk
from shapecheck.source.units import Unit

Units = Mapping[str, Unit]  # by the filename that their code carries
_MOST_SUSPECTS = 5


def placed(
    finding: Finding, unit: Unit | None, part: ast.expr | ast.stmt, function: str | None
) -> Finding:
    """Return the finding at a piece of the source, which is underlined."""
    if unit is None:
        return finding
    place = unit.place(part.lineno)
    start, end = unit.column(part.lineno, part.col_offset), len((place.source or "").rstrip())
    if part.end_lineno == part.lineno:
        end = unit.column(part.lineno, part.end_col_offset or 0)
    return replace(finding, function=function, span=(start, end), **place._asdict())


def at_node(finding: Finding, node: Node, units: Units, *, whole: bool = True) -> Finding:
    """Return the finding at a node's statement, or only at its expression."""
    site = node.site
    part = site.node
    if whole and isinstance(site.statement, ast.Assign | ast.AugAssign | ast.Return | ast.Expr):
        part = site.statement.value or part
    return placed(finding, units.get(site.filename), part, site.function)


def at_copy(finding: Finding, node: Node, units: Units) -> Finding | None:
    """Return the finding at a later `total = value`, which computes nothing and so has no node."""
    made, unit = node.site.statement, units.get(node.site.filename)
    if unit is None or not isinstance(made, ast.Assign):
        return None
    loops = (n for n in walk(unit.tree) if isinstance(n, ast.For) and made in n.body)
    later = (line for loop in loops for line in loop.body[loop.body.index(made) :])
    name = ast.unparse(made.targets[0])
    copies = [s for s in later if isinstance(s, ast.Assign) and ast.unparse(s.value) == name]
    return placed(finding, unit, copies[0], node.site.function) if len(copies) == 1 else None


def suspects(nodes: Iterable[Node], units: Units) -> tuple[Suspect, ...]:
    """Return the nodes' lines, each once, or nothing if they are all on one."""
    lines = (
        Suspect(unit.file, unit.cell, node.site.node.lineno)
        for node in nodes
        if (unit := units.get(node.site.filename))
    )
    found = tuple(dict.fromkeys(lines))[:_MOST_SUSPECTS]
    return found if len(found) > 1 else ()


def function_at(unit: Unit, line: int) -> str | None:
    """Return the name of the function around a line, such as "Net.fit"."""
    return ".".join(node.name for node in definitions_at(unit.tree, line)) or None


def definitions_at(tree: ast.Module, line: int) -> list[ast.FunctionDef | ast.ClassDef]:
    """Return the functions and classes around a line, the outermost first."""
    around = (node for node in statements(tree.body, into_definitions=True) if spans(node, line))
    return [node for node in around if isinstance(node, ast.FunctionDef | ast.ClassDef)]


def functions_at(tree: ast.Module, line: int) -> list[ast.FunctionDef]:
    return [node for node in definitions_at(tree, line) if isinstance(node, ast.FunctionDef)]
