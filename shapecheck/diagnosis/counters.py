"""Find Adam's step counter in the source. It is a plain integer, so no recording holds it."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

from shapecheck.checks.optimiser_forms import is_complement
from shapecheck.diagnosis.places import Units, functions_at
from shapecheck.recording.nodes import Caller, Node
from shapecheck.source.syntax import called_name, defaults, own_nodes, spans
from shapecheck.source.units import Unit

_Scope = ast.FunctionDef | ast.Module


class Counter(NamedTuple):
    name: str
    unit: Unit
    start: ast.expr | ast.stmt  # where it gets its first value
    is_fixed: bool  # nothing ever gives it another


def counter_behind(node: Node, units: Units) -> Counter | None:
    """Return the `t` of a `1 - beta**t` in the function that made a node, or in its caller."""
    frames = [(node.site.filename, node.site.node.lineno), *node.callers]
    for depth, (filename, line) in enumerate(frames[:2]):
        if unit := units.get(filename):
            for exponent in _exponents(_scope(unit, line)):
                return _origin(exponent, frames[depth:], units)
    return None


def _scope(unit: Unit, line: int) -> _Scope:
    return next(reversed(functions_at(unit.tree, line)), unit.tree)


def _exponents(scope: _Scope) -> Iterator[ast.expr]:
    for node in filter(is_complement, own_nodes(scope)):
        match getattr(node, "right", None):
            case ast.BinOp(_, ast.Pow(), exponent) if not isinstance(exponent, ast.Constant):
                yield exponent
            case ast.Call(args=[_, exponent]) as call if called_name(call) in ("pow", "power"):
                yield from [] if isinstance(exponent, ast.Constant) else [exponent]


def _origin(value: ast.expr, frames: list[Caller], units: Units, name: str = "t") -> Counter | None:
    unit = units.get(frames[0][0]) if frames else None
    if unit is None:
        return None
    match value:
        case ast.Constant():
            return Counter(name, unit, value, is_fixed=True)
        case ast.BinOp(left, _, ast.Constant()) | ast.BinOp(ast.Constant(), _, left):
            return _origin(left, frames, units, name)
        case ast.Attribute(attr=attribute):
            everywhere = [(u, n) for u in units.values() for n in ast.walk(u.tree)]
            return _stored(ast.unparse(value), attribute, everywhere)
        case ast.Name(variable):
            return _of_variable(variable, unit, frames, units)
    return Counter(ast.unparse(value), unit, value, is_fixed=False)


def _of_variable(name: str, unit: Unit, frames: list[Caller], units: Units) -> Counter | None:
    scope = _scope(unit, frames[0][1])
    own = [(unit, node) for node in own_nodes(scope)]
    if isinstance(scope, ast.FunctionDef):
        if name in [argument.arg for argument in scope.args.args]:
            changes = _stored(name, name, own)
            if changes and _loops_over(scope, changes.start):
                return changes
            return _of_argument(name, scope, unit, frames, units)
        if not _shares(scope, name) and (local := _stored(name, name, own)):
            return local
    shared = [
        (each, node)
        for each in units.values()
        for outer in ast.walk(each.tree)
        if outer is each.tree or (isinstance(outer, ast.FunctionDef) and _shares(outer, name))
        for node in own_nodes(outer)
    ]
    is_nested = len(functions_at(unit.tree, frames[0][1])) > 1
    return None if is_nested else _stored(name, name, shared)


def _shares(function: ast.FunctionDef, name: str) -> bool:
    declared = (n for n in own_nodes(function) if isinstance(n, ast.Global | ast.Nonlocal))
    return any(name in node.names for node in declared)


def _loops_over(scope: _Scope, part: ast.expr | ast.stmt) -> bool:
    loops = (node for node in own_nodes(scope) if isinstance(node, ast.For | ast.While))
    return any(spans(loop, part.lineno) for loop in loops)


def _of_argument(
    name: str, scope: ast.FunctionDef, unit: Unit, frames: list[Caller], units: Units
) -> Counter | None:
    caller = units.get(frames[1][0]) if len(frames) > 1 else None
    calls = [
        node
        for node in (ast.walk(caller.tree) if caller else ())
        if isinstance(node, ast.Call) and spans(node, frames[1][1])
        if called_name(node) == scope.name
    ]
    if not calls or any(isinstance(each, ast.Starred) for each in calls[0].args):
        return None
    names = [argument.arg for argument in scope.args.args]
    is_method = names[0] == "self" and isinstance(calls[0].func, ast.Attribute)
    given: dict[str | None, ast.expr] = dict(zip(names[is_method:], calls[0].args, strict=False))
    given |= {keyword.arg: keyword.value for keyword in calls[0].keywords}
    if name in given:
        return _origin(given[name], frames[1:], units, name)
    default = defaults(scope.args).get(name) if None not in given else None
    return Counter(name, unit, default, is_fixed=True) if default else None


def _stored(text: str, name: str, nodes: list[tuple[Unit, ast.AST]]) -> Counter | None:
    """Return a variable or an attribute, from all the statements among `nodes` that set it."""
    stores = [
        (unit, node)
        for unit, node in nodes
        if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Store)
        if getattr(node, "id" if text == name else "attr", None) == name
    ]
    if not stores:
        return None
    constants = {
        target: node
        for _, node in nodes
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Constant)
        for target in node.targets
    }
    unit, first = stores[0]
    is_fixed = all(node in constants for _, node in stores)
    return Counter(text, unit, constants.get(first, first), is_fixed)
