"""Put a finding on a line of a function."""

import ast
import re
from dataclasses import replace

from shapecheck.assignments.functions import DeclaredFunction
from shapecheck.diagnosis.places import placed
from shapecheck.findings import Finding
from shapecheck.source.syntax import called_name

_COPYING = ("array", "copy", "squeeze", "float")


def at_function(finding: Finding, function: DeclaredFunction) -> Finding:
    """The finding, on the function's first line."""
    line = function.node.lineno if function.node else function.body.__code__.co_firstlineno
    place = function.unit.place(line)._asdict() if function.unit else {}
    return replace(finding, function=function.name, span=None, **place)


def at_node(finding: Finding, function: DeclaredFunction, node: ast.stmt | ast.expr) -> Finding:
    """The finding, with that node underlined."""
    if function.unit is None or function.unit.place(node.lineno).source is None:
        return at_function(finding, function)
    return placed(finding, function.unit, node, function.name)


def at_formula(finding: Finding, function: DeclaredFunction, *names: str) -> Finding:
    """The finding, on the one formula for the first of these arrays that has just one."""
    for name in names:
        if len(formulas := _formulas(function, name)) == 1:
            return at_node(finding, function, formulas[0])
    return at_function(finding, function)


def _formulas(function: DeclaredFunction, name: str) -> list[ast.stmt | ast.expr]:
    """What is assigned to `name`, `self.name` or `grads["name" + ...]`, but for mere copies."""
    key = re.escape(name)
    pattern = re.compile(rf"(\w+\.)?{key}|[\w.]+\[f?'{key}(?![A-Za-z0-9]).*", re.IGNORECASE)
    found: list[ast.stmt | ast.expr] = []
    for node in function.statements:
        if isinstance(node, ast.Assign | ast.AugAssign) and not _is_copy(node.value):
            target = ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)
            if pattern.fullmatch(target):
                found.append(node.value)
            elif target.startswith(f"{name}["):
                found.append(node)
    return found


def _is_copy(value: ast.expr) -> bool:
    """Whether it is a variable, or `np.array(dA, copy=True)`, `float(cost)` or the like."""
    if isinstance(value, ast.Call) and called_name(value) in _COPYING:
        return all(map(_is_copy, value.args))
    return isinstance(value, ast.Name)
