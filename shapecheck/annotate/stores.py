"""The arrays that leave a function where no hint reaches them, and what shows their sizes."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from shapecheck.annotate.axes import Axes, Layouts
from shapecheck.recording.nodes import PRODUCTS
from shapecheck.shapes.frames import FrameView
from shapecheck.source.syntax import called_name, inner_statements, targets

_COLLECTING = ("append", "appendleft", "insert", "extend")
_READS = (ast.Name, ast.Attribute, ast.Subscript)
_KEYS = (ast.Constant, ast.BinOp, ast.UnaryOp, ast.JoinedStr, ast.FormattedValue, ast.Call)
_NOT_ALWAYS_RUN = (ast.IfExp, ast.BoolOp, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class Store(NamedTuple):
    """One run of an assignment."""

    axes: Axes
    sizes: tuple[tuple[str, ...], ...]  # for each axis, the code on its line that gives its size
    alike: tuple[str, ...]  # the arrays on its line that have all the same axes


def observed(
    statement: ast.Assign, value: np.ndarray, view: FrameView, layouts: Layouts
) -> Store | None:
    """Return what an assignment stores, or None for a part of an array, which NumPy checks."""
    target, axes = statement.targets[0], tuple(axis.root for axis in layouts.of(value).axes)
    if isinstance(target, ast.Subscript) and not isinstance(view.value(target.value), dict | list):
        return None
    sizes: list[list[str]] = [[] for _ in axes]
    alike = []
    for node in _inputs(statement.value, ast.unparse(target)):
        text, array = ast.unparse(node), view.value(node)
        if isinstance(array, np.ndarray) and layouts.knows(array):
            theirs = tuple(axis.root for axis in layouts.of(array).axes)
            alike += [text] if theirs == axes else []
            known = {axis: f"{text}.shape[{place}]" for place, axis in enumerate(theirs)}
        else:
            known = {layouts.asked[node].root: text} if node in layouts.asked else {}
        for axis, texts in zip(axes, sizes, strict=True):
            texts += [known[axis]] if axis in known else []
    return Store(axes, tuple(map(tuple, sizes)), tuple(alike))


def _inputs(node: ast.AST, target: str) -> Iterator[ast.expr]:
    """Yield the parts of a value that can be read again once it is stored."""
    if isinstance(node, _NOT_ALWAYS_RUN + _COMPREHENSIONS):
        return
    if isinstance(node, ast.expr) and _is_plain(node):
        parts = {ast.unparse(part) for part in ast.walk(node) if isinstance(part, _READS)}
        if parts and target not in parts:
            yield node
    for child in ast.iter_child_nodes(node):
        yield from _inputs(child, target)


def _is_plain(node: ast.expr) -> bool:
    """Return whether it only reads, as `grads["W" + str(l)]` does."""
    parts = [part for part in ast.walk(node) if isinstance(part, ast.expr)]
    calls = {called_name(part) for part in parts if isinstance(part, ast.Call)}
    return calls <= {"str", "format", "len"} and all(isinstance(p, _READS + _KEYS) for p in parts)


class UncheckedStore(NamedTuple):
    """An assignment whose shape neither a hint nor NumPy would check within the call."""

    statement: ast.Assign
    variable: str | None  # the local that is returned with it, if it leaves in no other way
    is_in_loop: bool
    needs_unit: bool = False  # it is worth a line only if `keepdims` has left an axis of 1 in it


def exits(function: ast.FunctionDef, lines: Sequence[str]) -> Iterator[UncheckedStore]:
    """Yield each such assignment after which a line can be added."""
    own = list(_statements(function, is_in_loop=False))
    returned = {
        name for node, _ in own if isinstance(node, ast.Return) for name in _held(node.value)
    }
    kept = {name for node, _ in own for name in _kept_by(node)} | _only_reduced(function)
    for node, is_in_loop in own:
        if not isinstance(node, ast.Assign) or not _stands_alone(node, lines):
            continue
        match node.targets:
            case [ast.Name(name)] if name in kept | returned:
                yield UncheckedStore(node, None if name in kept else name, is_in_loop)
            case [ast.Name()] if any(getattr(n, "arg", "") == "keepdims" for n in ast.walk(node)):
                yield UncheckedStore(node, None, is_in_loop, needs_unit=True)
            case [ast.Subscript(ast.Name(name)) as target] if _is_plain(target):
                yield UncheckedStore(node, name if name in returned - kept else None, is_in_loop)
            case [ast.Subscript() | ast.Attribute() as target] if _is_plain(target):
                yield UncheckedStore(node, None, is_in_loop)


def _statements(node: ast.AST, *, is_in_loop: bool) -> Iterator[tuple[ast.stmt, bool]]:
    for inner in inner_statements(node):
        if not isinstance(inner, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield inner, is_in_loop
            repeats = is_in_loop or isinstance(inner, ast.For | ast.While)
            yield from _statements(inner, is_in_loop=repeats)


def _held(value: ast.expr | None) -> list[str]:
    """Return the variables that a value is, or lists."""
    if isinstance(value, ast.Name):
        return [value.id]
    if isinstance(value, ast.BinOp):  # as in `[dW] + earlier`
        lists = (side for side in (value.left, value.right) if not isinstance(side, ast.Name))
        return [name for side in lists for name in _held(side)]
    parts = value.values if isinstance(value, ast.Dict) else getattr(value, "elts", [])
    return [name for part in parts for name in _held(part)]


def _kept_by(statement: ast.stmt) -> list[str]:
    """Return the variables that a statement puts in a container, or makes global."""
    match statement:
        case ast.Global(names):
            return names
        case ast.Expr(ast.Call(ast.Attribute(attr=method), [*_, item])) if method in _COLLECTING:
            return _held(item)
        case ast.Assign(value=value) | ast.AugAssign(value=value) if _is_container(statement):
            return [] if isinstance(value, ast.Name) else _held(value)  # one array has its own line
    return []


def _is_container(statement: ast.stmt) -> bool:
    """Return whether it fills an attribute or an item, or lengthens a list."""
    is_extension = isinstance(statement, ast.AugAssign) or isinstance(
        getattr(statement, "value", None), ast.BinOp
    )
    return is_extension or any(not isinstance(target, ast.Name) for target in targets(statement))


def _only_reduced(function: ast.FunctionDef) -> set[str]:
    """Return the variables that meet no other array, and are reduced along an axis.

    NumPy takes any shape there, so a transpose gives other numbers and no error.
    """
    reduced, combined = set(), set()
    for node in ast.walk(function):
        match node:
            case ast.BinOp(left, _, right) | ast.Compare(left, _, [right]):
                combined |= {getattr(side, "id", "") for side in (left, right)}
            case ast.Call(callee, args, keywords):
                names = {getattr(each, "id", "") for each in (getattr(callee, "value", 0), *args)}
                if called_name(node) in PRODUCTS:
                    combined |= names
                elif called_name(node) == "argmax" or any(k.arg == "axis" for k in keywords):
                    reduced |= names
    return reduced - combined


def _stands_alone(node: ast.stmt, lines: Sequence[str]) -> bool:
    before = lines[node.lineno - 1].encode()[: node.col_offset]
    after = lines[(node.end_lineno or 0) - 1].encode()[node.end_col_offset :]
    return not before.strip() and after.strip(b" \t;")[:1] in (b"", b"#")
