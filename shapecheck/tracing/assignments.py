"""The values that a statement is about to store, each beside its target and its name."""

import ast
from typing import Any

import numpy as np

from shapecheck.findings import Shape
from shapecheck.shapes.frames import FrameView, shape_in
from shapecheck.source.syntax import unpacked
from shapecheck.tracing.names import key_text
from shapecheck.tracing.source import Source

_MOST_ITEMS = 200


def fingerprint(value: object) -> object:
    """Return what tells two values that are no arrays apart, as far as the notation cares."""
    if type(value) is tuple:
        return tuple(map(shape_in, value[:_MOST_ITEMS]))
    if type(value) is dict and len(value) <= _MOST_ITEMS:
        return tuple(map(shape_in, value.values()))
    return type(value)


def size_of(value: object) -> Shape | None:
    """Return an array's shape, or () for a number."""
    return () if issubclass(type(value), np.number | float) else shape_in(value)


def stored(view: FrameView, node: Any, value: Any) -> list[tuple[ast.expr, str, Any]]:
    """Return each target of an assignment, or key of a written dict, with its name and value."""
    if isinstance(node, ast.Dict):
        keys = [(key, view.value(key)) for key in node.keys if key]
        return [(key, name, value.get(name)) for key, name in keys if type(name) is str]
    targets = node.targets if isinstance(node, ast.Assign) else [node.target]
    pairs = (pair for target in targets for pair in unpacked(target, value))
    return [(target, _name(view, target), part) for target, part in pairs]


def _name(view: FrameView, target: ast.AST) -> str:
    if isinstance(target, ast.Subscript):
        key = view.value(target.slice)
        return key if type(key) is str else ""
    return getattr(target, "id", None) or getattr(target, "attr", "")


def traced(source: Source, view: FrameView, node: ast.AST, value: Any) -> list[tuple[str, Any]]:
    """Return what a statement stores or returns, by the text that a trace shows for it."""
    if not isinstance(node, ast.Return):
        return [(_text(source, at, name), part) for at, name, part in stored(view, node, value)]
    parts = value[:_MOST_ITEMS] if type(value) is tuple else ()
    return [(f"return[{index}]", part) for index, part in enumerate(parts)] or [("return", value)]


def _text(source: Source, target: ast.AST, name: str) -> str:
    if name and isinstance(target, ast.Subscript) and "#" in key_text(target.slice):
        return f"{source.text(target.value)}[{name!r}]"
    return source.text(target)
