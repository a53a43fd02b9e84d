"""The value of an expression in the author's code, where it can be told without running any."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable
from enum import Enum
from typing import Any


class _Unknown(Enum):
    UNKNOWN = "unknown"


UNKNOWN = _Unknown.UNKNOWN
_MAX_STEPS = 10_000
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Not: operator.not_,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    function.__name__: function for function in (len, int, float, list, tuple, min, max)
}


def evaluate(
    node: ast.AST, value_of: Callable[[ast.Name], ast.AST | None], *, arrays: bool = False
) -> Any:
    """`value_of` gives the expression that a name was assigned. `arrays` reads those as lists."""
    steps = iter(range(_MAX_STEPS))

    def value(node: ast.AST | None) -> Any:
        next(steps)
        match node:
            case ast.Constant(constant):
                return constant
            case ast.Name():
                return value(value_of(node))
            case ast.List(items):
                return [value(item) for item in items]
            case ast.Tuple(items):
                return tuple(value(item) for item in items)
            case ast.Dict(keys, values):
                return {value(k): value(v) for k, v in zip(keys, values, strict=True)}
            case ast.UnaryOp(sign, operand):
                return _OPERATORS[type(sign)](value(operand))
            case ast.BinOp(left, sign, right):
                return _apply(sign, value(left), value(right))
            case ast.Subscript(owner, index):
                return value(owner)[value(index)]
            case ast.Slice(lower, upper, step):
                return slice(*(part and value(part) for part in (lower, upper, step)))
            case ast.Call(ast.Name(name), arguments, []):
                return _FUNCTIONS[name](*map(value, arguments))
            case ast.Call(ast.Attribute(_, "array" | "asarray"), [items]) if arrays:
                return value(items)
        raise LookupError

    try:
        return value(node)
    except (LookupError, TypeError, ValueError, ArithmeticError, RuntimeError, StopIteration):
        return UNKNOWN


def _apply(sign: ast.operator, left: Any, right: Any) -> Any:
    """Refuses results that would take long to make, such as `[0] * 10**9`."""
    sizes = [abs(v) if isinstance(v, int | float) else len(v) for v in (left, right)]
    repeats = isinstance(sign, ast.Mult) and not all(
        isinstance(v, int | float) for v in (left, right)
    )
    if (isinstance(sign, ast.Pow) and max(sizes[0] / 1e9, sizes[1]) > 100) or (
        repeats and sizes[0] * sizes[1] > _MAX_STEPS
    ):
        raise OverflowError
    return _OPERATORS[type(sign)](left, right)
