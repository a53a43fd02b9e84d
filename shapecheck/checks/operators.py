"""The expressions on which an autograd engine is tried. The simplest come first."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable, Iterator
from operator import methodcaller
from typing import Any, Literal, NamedTuple

import numpy as np

from shapecheck.drivers.functions import Function

Shape = tuple[int, ...]
Expression = Callable[..., Any]
Signs = Literal["mixed", "positive", "negative"]
_ABOVE_ZERO: tuple[Signs, ...] = ("positive",)
_MATRIX: Shape = (2, 3)
_LARGE = 3.0  # ordinary in a network, and far below any guard against overflow
_BINARY = {
    "add": ("+", operator.add),
    "mul": ("*", operator.mul),
    "sub": ("-", operator.sub),
    "truediv": ("/", operator.truediv),
}
_FUNCTIONS: dict[str, Expression] = {
    "exp": np.exp,
    "log": np.log,
    "sqrt": np.sqrt,
    "tanh": np.tanh,
    "sin": np.sin,
    "cos": np.cos,
    "abs": np.abs,
    "relu": lambda a: np.maximum(a, 0),
    "sigmoid": lambda a: 1 / (1 + np.exp(-a)),
}
_SPELT_OUT = {"add": "add", "mul": "mul", "sub": "sub", "div": "truediv"}
_POSITIVE = ("log", "sqrt", "ln", "log2", "log10")


class OperatorCase(NamedTuple):
    text: str
    method: str  # that is to blame
    expression: Expression
    shapes: tuple[Shape, ...] = (_MATRIX,)
    definition: Expression | None = None  # in NumPy, where its value is agreed on
    signs: Signs = "mixed"
    broadcasts: bool = False
    least: float = 0.55  # of its operands' sizes


def _plain(
    text: str, method: str, expression: Expression, *shapes: Shape, **options: Any
) -> OperatorCase:
    """Return a case whose expression NumPy can work out as it stands."""
    return OperatorCase(text, method, expression, shapes or (_MATRIX,), expression, **options)


def _with_node(name: str) -> Expression:
    return lambda a, b: getattr(a, name)(b)


def _shared(a: Any, b: Any) -> Any:
    c = a * b
    return (c * a + c) * (c + b)


def cases(kind: type, unary: list[Function], is_scalar: bool) -> Iterator[OperatorCase]:
    for name in ("add", "mul"):
        sign, function = _BINARY[name]
        yield _plain(f"a {sign} b", f"__{name}__", function, _MATRIX, _MATRIX)
    yield _plain("a + a", "__add__", lambda a: a + a)
    yield _plain("a * a", "__mul__", lambda a: a * a)
    yield _plain("(c * a + c) * (c + b), where c = a * b", "backward", _shared, _MATRIX, _MATRIX)
    yield _plain("a ** 3", "__pow__", lambda a: a**3, signs="positive")
    yield _plain("a ** 2, where a < 0", "__pow__", lambda a: a**2, signs="negative")
    yield _plain("a ** b", "__pow__", operator.pow, _MATRIX, _MATRIX, signs="positive")
    yield _plain("-a", "__neg__", operator.neg)
    for name, (sign, function) in _BINARY.items():
        if name in ("sub", "truediv"):
            yield _plain(f"a {sign} b", f"__{name}__", function, _MATRIX, _MATRIX)
        options = {"broadcasts": not is_scalar}
        yield _plain(f"a {sign} 2.5", f"__{name}__", lambda a, f=function: f(a, 2.5), **options)
        yield _plain(f"2.5 {sign} a", f"__r{name}__", lambda a, f=function: f(2.5, a), **options)
    yield _plain("2.5 ** a", "__rpow__", lambda a: 2.5**a)
    for name, usual in _SPELT_OUT.items():
        yield OperatorCase(
            f"a.{name}(b)", name, _with_node(name), (_MATRIX, _MATRIX), _BINARY[usual][1]
        )
    for each in unary:
        yield from _of_unary(each, is_scalar)
    if not is_scalar:
        yield from _of_arrays(kind)


def _of_unary(function: Function, is_scalar: bool) -> Iterator[OperatorCase]:
    name = function.node.name.lower()
    if not function.takes_self and name not in _FUNCTIONS:
        return
    text = f"a.{function.name}()" if function.takes_self else f"{function.node.name}(a)"
    every: tuple[Signs, ...] = ("positive", "negative") if is_scalar else ("mixed",)
    for signs in _ABOVE_ZERO if name in _POSITIVE else every:
        case = OperatorCase(
            text, function.name, function.live, (_MATRIX,), _FUNCTIONS.get(name), signs
        )
        yield case
        if case.definition:
            yield case._replace(text=f"{text} with |a| > {_LARGE:g}", least=_LARGE)


def _own_axis(kind: type, name: str) -> dict[str, Any]:
    """Return the axis that a method declares as its default, which need not be NumPy's."""
    try:
        parameters = inspect.signature(getattr(kind, name)).parameters.values()
    except (AttributeError, TypeError, ValueError):
        return {}
    axis = next((p.default for p in list(parameters)[1:]), None)
    return {"axis": axis} if type(axis) is int and -len(_MATRIX) <= axis < len(_MATRIX) else {}


def _of_arrays(kind: type) -> Iterator[OperatorCase]:
    yield _plain("a @ b", "__matmul__", operator.matmul, _MATRIX, (3, 4))
    for name in ("matmul", "dot", "mm"):
        yield OperatorCase(f"a.{name}(b)", name, _with_node(name), (_MATRIX, (3, 4)), np.matmul)
    for name in ("sum", "mean", "max"):
        usual = methodcaller(name, **_own_axis(kind, name))
        yield OperatorCase(f"a.{name}()", name, methodcaller(name), definition=usual)
        for options in ({"axis": 0}, {"axis": 1}, {"axis": 0, "keepdims": True}):
            text = ", ".join(f"{key}={value}" for key, value in options.items())
            yield _plain(f"a.{name}({text})", name, methodcaller(name, **options))
    yield _plain("a.T", "T", operator.attrgetter("T"))
    yield _plain("a.transpose()", "transpose", methodcaller("transpose"))
    yield _plain(
        "a.transpose((1, 2, 0))", "transpose", methodcaller("transpose", (1, 2, 0)), (2, 3, 2)
    )
    yield _plain("a.reshape((3, 2))", "reshape", methodcaller("reshape", (3, 2)))
    yield _plain("a[1]", "__getitem__", operator.itemgetter(1))
    yield _plain("a[[0, 1, 0]]", "__getitem__", operator.itemgetter(np.array([0, 1, 0])))
    for name, (sign, function) in _BINARY.items():
        for shapes in ((_MATRIX, (3,)), (_MATRIX, (1, 3)), ((2, 1), _MATRIX)):
            text = f"a {sign} b, where the shapes are {shapes[0]} and {shapes[1]}"
            yield _plain(text, f"__{name}__", function, *shapes, broadcasts=True)
