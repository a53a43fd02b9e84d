"""Taps: calls around a few expressions, which look at a value and hand it straight back."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any

import numpy as np

from shapecheck.learning.samples import Samples, copied
from shapecheck.recording.nodes import Array
from shapecheck.recording.operations import operator_in
from shapecheck.recording.rewriter import Rewriter


def operands(node: ast.AST) -> list[ast.expr]:
    """Return the expressions that an operator or a call works on, a method's object first."""
    match node:
        case ast.BinOp(left, _, right):
            return [left, right]
        case ast.Call(ast.Attribute(owner), [argument]):
            return [owner, argument]
        case ast.Call(_, arguments) if not any(isinstance(a, ast.Starred) for a in arguments):
            return arguments
    return []


def label_signs(node: ast.AST) -> tuple[int, int] | None:
    """Return the operands' signs if outputs may meet labels here: `a - y`, `-y + a`, `-y / a`."""
    kind = operator_in(node)
    parts = operands(node) if kind else []
    if len(parts) != 2 or any(isinstance(part, ast.Constant) for part in parts):
        return None
    left, right = (-1 if isinstance(part, ast.UnaryOp) else 1 for part in parts)
    if kind == "sub":
        return 1, 1
    return (left, right) if kind == "truediv" or (kind == "add" and left != right) else None


def picked_divisor(node: ast.AST) -> ast.Subscript | None:
    """Return `P[rows, y]` in `-1 / P[rows, y]`, with or without a small number added to it."""
    match node:
        case ast.BinOp(ast.Constant() | ast.UnaryOp(_, ast.Constant()), ast.Div(), divisor):
            while isinstance(divisor, ast.BinOp):
                divisor = divisor.left
            return divisor if isinstance(divisor, ast.Subscript) else None
    return None


def lowered_array(statement: ast.AST) -> tuple[str, str | None] | None:
    """Return the variable, and its attribute, from which a statement subtracts in place.

    `d[rows, y] -= 1` and `self.d -= Y` do.
    """
    match statement:
        case ast.AugAssign(ast.Subscript(array) | array, ast.Sub()) | ast.Assign(
            [ast.Subscript(array)], ast.BinOp(_, ast.Sub(), ast.Constant())
        ):
            if isinstance(array, ast.Attribute) and isinstance(array.value, ast.Name):
                return array.value.id, array.attr
            return (array.id, None) if isinstance(array, ast.Name) else None
    return None


class PairTap:
    """Samples both sides of the operation in which outputs meet labels."""

    def __init__(self, on_window: Callable[[], object] | None = None) -> None:
        self.samples = Samples()
        self._on_window = on_window
        self._signs = 1, 1
        self._attribute: str | None = None
        self._left: Array | None = None

    def around_operands(self, rewriter: Rewriter, old: Any, new: Any) -> None:
        if isinstance(new, ast.Subscript):
            new.value = rewriter.call(self, "indexed", old, new.value)
            return
        self._signs = label_signs(old) or self._signs
        match _two(new):
            case [ast.Starred() as gathered]:  # by the watcher
                gathered.value = rewriter.call(self, "both", old, gathered.value)
                return
        left, right = (
            rewriter.call(self, method, at, part)
            for method, at, part in zip(("left", "right"), operands(old), _two(new), strict=True)
        )
        if isinstance(new, ast.BinOp):
            new.left, new.right = left, right
        else:
            new.args = [left, right]

    def around_statement(self, rewriter: Rewriter, old: Any, new: list[Any]) -> list[Any]:
        name, self._attribute = lowered_array(old) or ("", None)
        before, after = (
            rewriter.statement(self, method, old, ast.Name(name, ast.Load()))
            for method in ("before", "after")
        )
        return [before, *new, after]

    def left(self, value: Any) -> Any:
        samples = self.samples
        samples.steps += 1
        if samples.steps >= samples.due:
            self._left = copied(value)
            if self._left is None:
                samples.due = 2 * samples.steps
        return value

    def right(self, value: Any) -> Any:
        if self._left is not None:
            self._add(copied(value))
        return value

    def both(self, values: tuple[Any, Any]) -> tuple[Any, Any]:
        return self.left(values[0]), self.right(values[1])

    def indexed(self, outputs: Any) -> Any:
        """Return the array, or in a step that is sampled a stand-in that hears the index."""
        if type(outputs) is not np.ndarray:
            return outputs
        self.left(outputs)
        return outputs if self._left is None else _Indexed(outputs, self.right)

    def _array(self, variable: Any) -> Any:
        """An attribute is read without running any property."""
        name = self._attribute
        return getattr(variable, "__dict__", {}).get(name) if name else variable

    def before(self, variable: Any) -> None:
        self.left(self._array(variable))

    def after(self, variable: Any) -> None:
        left = self._left
        if left is not None:
            now = copied(self._array(variable))
            with np.errstate(all="ignore"):
                is_alike = now is not None and now.shape == left.shape
                self._add(np.round(left - now, 5) if is_alike else None)

    def _add(self, right: Array | None) -> None:
        left, self._left = self._left, None
        if left is None or right is None or left.size != right.size:
            self.samples.due = 2 * self.samples.steps
            return
        if self._signs != (1, 1):
            left, right = left * self._signs[0], right * self._signs[1]
        if self.samples.add(left, right) and self._on_window:
            self._on_window()


class _Indexed:
    def __init__(self, outputs: Array, hear_labels: Callable[[Array], object]) -> None:
        self._outputs, self._hear_labels = outputs, hear_labels

    def __getitem__(self, index: Any) -> Any:
        picked, labels = self._outputs[index], np.zeros(self._outputs.shape)
        labels[index] = 1
        self._hear_labels(labels)
        return picked


def _two(node: Any) -> list[ast.expr]:
    return [node.left, node.right] if isinstance(node, ast.BinOp) else list(node.args)


class ValueTap:
    """Passes each value of an expression to a function."""

    def __init__(self, hear: Callable[[Any], object]) -> None:
        self._hear = hear

    def keep(self, value: Any) -> Any:
        self._hear(value)
        return value


def as_number(value: Any) -> float | None:
    """Return a cost as a float, whether it is a number or an array that holds one."""
    if isinstance(value, float):
        return value
    array = copied(value)
    return None if array is None else float(array.mean())
