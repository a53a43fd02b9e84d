"""Move a finding from its function's first line to the line that computes the wrong array."""

import ast
import re
from dataclasses import replace

from shapecheck.audit.bench import Bench
from shapecheck.audit.habits import at_node
from shapecheck.audit.result import Entry
from shapecheck.discovery import Function
from shapecheck.findings import Finding
from shapecheck.source.syntax import statements


def pointed(bench: Bench, finding: Finding, entry: Entry) -> Finding:
    if finding.file is None and entry.script and entry.script.loop:
        node, unit = entry.script.loop
        return replace(finding, **unit.place(node.lineno)._asdict())
    function = next((f for f in entry.suspects if repr(f) == finding.function), None)
    if function and function.node and finding.line == function.node.lineno:
        for key in _keys(finding):
            if len(nodes := _assignments(function, key)) == 1:
                return at_node(bench, finding, function, nodes[0])
    return finding


def _keys(finding: Finding) -> list[str]:
    """An error that spreads from dZ to every gradient is not on the line of any one of them."""
    spreads = (
        finding.rule == "wrong-gradient"
        and "enters" in finding.message
        and " is right" not in finding.message
    )
    if finding.tensor is None or spreads:
        return ["cost"] if "cost" in finding.rule else []
    return [finding.tensor, finding.tensor.rstrip("0123456789")]


def _assignments(function: Function, key: str) -> list[ast.expr]:
    """The formulas that are assigned to `key`, `self.key` or `grads["key" + ...]`."""
    assert function.node
    pattern = re.compile(
        rf"(\w+\.)?{re.escape(key)}|[\w.]+\[f?'{re.escape(key)}(?![A-Za-z0-9]).*", re.IGNORECASE
    )
    found = []
    for node in statements(function.node.body, into_definitions=False):
        if isinstance(node, ast.Assign | ast.AugAssign):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            if pattern.fullmatch(ast.unparse(target)) and not isinstance(node.value, ast.Name):
                found.append(node.value)
    return found
