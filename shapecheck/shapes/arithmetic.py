"""Sizes such as `n+1` and `{self.units}`: read as a syntax tree, and never run as code."""

import ast
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: lambda base, power: float(base) ** power,  # floats overflow where integers hang
    ast.LShift: lambda size, bits: size * 2.0**bits,
    ast.RShift: operator.rshift,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    function.__name__: function for function in (abs, int, len, max, min, round, sum)
}


def names_in(node: ast.expr, braced: bool = False) -> Iterator[tuple[str, bool]]:
    """Yield each name, and whether it is an argument's. All but arithmetic raises SyntaxError."""
    parts: list[ast.expr]
    match node:
        case ast.Name(name):
            yield name, braced
            return
        case ast.Constant(value) if braced or isinstance(value, int | float):
            return
        case ast.Set([inner]) if not braced:
            parts, braced = [inner], True
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            parts = [left, right]
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            parts = [operand]
        case ast.Call(ast.Name(name), args, []) if name in _FUNCTIONS:
            parts = args
        case ast.Attribute(owner, attribute) if braced and not attribute.startswith("__"):
            parts = [owner]
        case ast.Subscript(owner, index) if braced:
            parts = [owner, index]
        case _:
            raise SyntaxError(ast.unparse(node))
    for part in parts:
        yield from names_in(part, braced)


def value_of(node: ast.expr, names: Mapping[str, Any], arguments: Mapping[str, Any]) -> Any:
    """Return the value of a tree that `names_in` has accepted."""

    def of(part: ast.expr) -> Any:
        return value_of(part, names, arguments)

    match node:
        case ast.Name(name):
            return names[name]
        case ast.Constant(value):
            return value
        case ast.BinOp(left, op, right):
            return _OPERATORS[type(op)](of(left), of(right))
        case ast.UnaryOp(op, operand):
            return _OPERATORS[type(op)](of(operand))
        case ast.Set([inner]):
            return value_of(inner, arguments, arguments)
        case ast.Call(ast.Name(name), args):
            return _FUNCTIONS[name](*map(of, args))
        case ast.Attribute(owner, attribute):
            return getattr(of(owner), attribute)
        case ast.Subscript(owner, index):
            return of(owner)[of(index)]
    raise AssertionError(ast.dump(node))
