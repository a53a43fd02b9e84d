"""Faults that a choice of ours may have led to, and that the author may never meet."""

from __future__ import annotations

import ast
from dataclasses import replace

from shapecheck.checks.faults import Fault
from shapecheck.source.syntax import is_main_guard, spans, walk
from shapecheck.subjects.runs import Observation


def as_asked_for(fault: Fault, seen: Observation) -> Fault:
    """Return the fault, or a note if it shows only under our own data, answers or call."""
    if fault.slip == "restarted" and not seen.trains_on_own_data:  # an epoch may be one batch
        return replace(fault, severity="note")
    site = fault.node.site if fault.node and fault.stage == "initialisation" else None
    if site is None or site.filename not in seen.execution.units:
        return fault
    nodes = walk(seen.execution.units[site.filename].tree)
    is_answered = seen.execution.has_made_up_answers(seen.run.trained_at)
    is_ours = (is_answered and any(_branches_to(node, site.statement) for node in nodes)) or (
        seen.kind == "guessed" and any(_replaces(node, site.statement) for node in nodes)
    )
    return replace(fault, severity="note") if is_ours else fault


def _branches_to(node: ast.AST, start: ast.stmt) -> bool:
    return isinstance(node, ast.If) and not is_main_guard(node) and spans(node, start.lineno)


def _replaces(node: ast.AST, start: ast.stmt) -> bool:
    """Return whether it is a function that stores its argument where `start` stores the weights."""
    if not isinstance(node, ast.FunctionDef) or not isinstance(start, ast.Assign):
        return False
    setters = {f"{ast.unparse(start.targets[0])} = {each.arg}" for each in node.args.args}
    return any(ast.unparse(line) in setters for line in node.body if isinstance(line, ast.Assign))
