"""Whether an edit leaves a name holding something else than it says, or leaves a value unused."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import lru_cache

from shapecheck.source.syntax import called_name, names_in, walk


def _name(node: ast.AST | None) -> str | None:
    """Return `W` for `W`, `self.W`, `"W"` and `cache["W"]`."""
    match node:
        case ast.Name(name) | ast.Attribute(_, name) | ast.Constant(str(name)):
            return name
        case ast.Subscript(_, ast.Constant(str(name)) | ast.BinOp(ast.Constant(str(name)))):
            return name
    return None


def _bindings(tree: ast.Module) -> Iterator[tuple[str | None, str | None]]:
    """Yield each name under which a value is handed on, beside the name that it had."""
    nodes = walk(tree)
    functions = {node.name: node for node in nodes if isinstance(node, ast.FunctionDef)}
    for node in nodes:
        match node:
            case ast.Dict(keys, values):
                yield from zip(map(_name, keys), map(_name, values), strict=True)
            case ast.Assign([ast.Tuple(targets)], value):
                yield from zip(map(_name, targets), _parts(value, functions), strict=False)
            case ast.Assign([target], value):
                yield _name(target), _name(value)
            case ast.Call(_, arguments) if function := functions.get(called_name(node) or ""):
                names = [each.arg for each in function.args.args if each.arg != "self"]
                yield from zip(names, map(_name, arguments), strict=False)
    packed = [n for n in nodes if isinstance(n, ast.Tuple) and isinstance(n.ctx, ast.Load)]
    for unpacked in (n for n in nodes if isinstance(n, ast.Tuple) and isinstance(n.ctx, ast.Store)):
        names = list(map(_name, unpacked.elts))  # type: ignore[arg-type]
        for given in (list(map(_name, each.elts)) for each in packed):
            if len(given) == len(names) and len(set(given) & set(names)) > 1:
                yield from zip(names, given, strict=True)


def _parts(value: ast.expr, functions: dict[str, ast.FunctionDef]) -> list[str | None]:
    function = functions.get(called_name(value) or "") if isinstance(value, ast.Call) else None
    returned = getattr(function.body[-1], "value", None) if function else value
    return list(map(_name, getattr(returned, "elts", [])))


@lru_cache(maxsize=8)
def _agreeing(tree: ast.Module) -> list[bool]:
    return [a == b is not None for a, b in _bindings(tree)]


def agreement(old: ast.Module, new: ast.Module) -> int:
    """Return how many more values keep their own name when they are handed on.

    A call that is added or taken out renames nothing.
    """
    before, after = _agreeing(old), _agreeing(new)
    return sum(after) - sum(before) if len(before) == len(after) else 0


@lru_cache(maxsize=8)
def vanishing(tree: ast.Module) -> int:
    """Return how many terms and factors are 0, or cancel as in `k * x / k` or `x - x`."""
    count = 0
    for node in (node for node in walk(tree) if isinstance(node, ast.BinOp)):
        sides = (getattr(side, "operand", side) for side in (node.left, node.right))
        count += sum(isinstance(side, ast.Constant) and side.value == 0 for side in sides)
        count += isinstance(node.op, ast.Sub) and ast.dump(node.left) == ast.dump(node.right)
        factors = set(_factors(node, 1))
        count += any((name, -power) in factors for name, power in factors)
    return count


def _factors(node: ast.expr, power: int) -> Iterator[tuple[str, int]]:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult | ast.Div):
        yield from _factors(node.left, power)
        yield from _factors(node.right, -power if isinstance(node.op, ast.Div) else power)
    elif isinstance(node, ast.Name | ast.Attribute):
        yield ast.unparse(node), power


@lru_cache(maxsize=8)
def unread(tree: ast.Module, line: int | None) -> set[str]:
    """Return the variables that are set and never read, in the function on a line."""
    functions = (node for node in walk(tree) if isinstance(node, ast.FunctionDef))
    scope = next((node for node in functions if node.lineno == line), tree)
    given = {node.arg for node in walk(scope) if isinstance(node, ast.arg)}
    return (given | names_in(scope, ast.Store)) - names_in(scope)
