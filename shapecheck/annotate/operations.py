"""The axes of each operation's result, and which axes of its operands it forces to be equal."""

from __future__ import annotations

import ast
import math
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import zip_longest
from typing import Any

import numpy as np

from shapecheck.annotate.axes import Axes, Axis, Name, Size, computed, unit
from shapecheck.annotate.indexing import indexed
from shapecheck.annotate.operands import AxisOperation, broadcast, common
from shapecheck.findings import Shape
from shapecheck.recording.operations import OPERATORS, REDUCTIONS

_LOOP_VARIABLES = set("ijlxy")  # as in `randn(y, x) for x, y in zip(...)`: they name no size


def result_axes(operation: AxisOperation) -> Axes:
    """Return the result's axes. They are new ones wherever no rule explains its shape."""
    is_ufunc = isinstance(operation.function, np.ufunc | np.vectorize)
    rule = _RULES.get(operation.name, _elementwise if is_ufunc else _unknown)
    try:
        axes = rule(operation)
    except (LookupError, TypeError, ValueError):  # another library's function of the same name
        axes = None
    if axes is None or tuple(axis.size for axis in axes) != operation.shape:
        return tuple(map(Axis, operation.shape))
    return axes


def _elementwise(op: AxisOperation) -> Axes:
    return broadcast(*(op.axes(arg) for arg in op.args if isinstance(arg, np.ndarray | list)))


def _unknown(op: AxisOperation) -> Axes | None:
    alike = (a for a in op.args if isinstance(a, np.ndarray) and a.shape == op.shape)
    return next(map(op.axes, alike), None) or _made(op)


def _product(op: AxisOperation) -> Axes | None:
    if len(op.args) < 2:
        return None
    left, right = op.first, op.axes(op.args[1])
    if not left or not right:
        return left or right
    inner = -1 if op.name == "inner" or len(right) == 1 else -2
    left[-1].unite(right[inner])
    if op.name == "matmul" and min(len(left), len(right)) > 1:
        return (*broadcast(left[:-2], right[:-2]), left[-2], right[-1])
    return (*left[:-1], *right[:inner], *(right[-1:] if inner == -2 else ()))


def _outer(op: AxisOperation) -> Axes:
    return tuple(_merged(op.axes(arg)) for arg in op.args[:2])


def _tensordot(op: AxisOperation) -> Axes:
    left, right, summed = op.first, op.axes(op.args[1]), op.option(2, "axes", 2)
    if isinstance(summed, int):
        summed = range(-summed, 0), range(summed)
    ours, theirs = (_places(each, len(a)) for each, a in zip(summed, (left, right), strict=True))
    for i, j in zip(ours, theirs, strict=True):
        left[i].unite(right[j])
    return _without(left, ours) + _without(right, theirs)


def _einsum(op: AxisOperation) -> Axes | None:
    if not isinstance(op.args[0], str):
        return None
    inputs, arrow, output = op.args[0].replace(" ", "").partition("->")
    letters: dict[str, Axis] = {}
    batch: Axes = ()
    for text, axes in zip(inputs.split(","), map(op.axes, op.args[1:]), strict=False):
        head, _, tail = text.partition("...")
        end = len(axes) - len(tail)
        batch = broadcast(batch, axes[len(head) : end])
        for letter, axis in zip(head + tail, axes[: len(head)] + axes[end:], strict=False):
            letters[letter] = common([letters.get(letter, axis), axis])
    if not arrow:
        output = "..." + "".join(sorted(x for x in letters if inputs.count(x) == 1))
    head, dots, tail = output.partition("...")
    return (
        *map(letters.__getitem__, head),
        *(batch if dots else ()),
        *map(letters.__getitem__, tail),
    )


def _places(axis: Any, rank: int) -> list[int]:
    if axis is None or not rank:
        return list(range(rank))
    return [int(each) % rank for each in np.atleast_1d(axis)]


def _without(axes: Axes, places: Sequence[int]) -> Axes:
    return tuple(axis for place, axis in enumerate(axes) if place not in places)


def _reduction(op: AxisOperation) -> Axes:
    axes = _members(op) if isinstance(op.args[0], list | tuple) else op.first
    axis = 0 if op.name == "builtin_sum" else op.option(2 if op.name == "norm" else 1, "axis")
    places = _places(axis, len(axes))
    if len(op.shape) < len(axes):
        return _without(axes, places)
    return tuple(unit() if place in places else each for place, each in enumerate(axes))


def _members(op: AxisOperation) -> Axes:
    """Return the axes of a list of arrays, as those of the one array that it makes."""
    items = op.args[0]
    arrays = [op.axes(item) for item in items[:64] if isinstance(item, np.ndarray)]
    if not arrays:
        return (_length(op), *op.first[1:]) if len(op.first) > 1 else op.first
    is_one = len(items) == 1 and any(isinstance(n, ast.List) for n in ast.walk(op.source))
    return (unit() if is_one else _length(op), *broadcast(*arrays))


def _length(op: AxisOperation) -> Axis:
    """Return the axis along a list's items.

    A list that a loop has filled has an item for each turn, and perhaps one to start from.
    """
    size = len(op.args[0])
    is_written_out = any(isinstance(n, ast.List | ast.Tuple) for n in ast.walk(op.source))
    for turns in () if is_written_out else reversed(list(op.counters.values())):
        if size - turns.size in (0, 1):
            return turns if size == turns.size else computed(size, "+", turns, 1)
    return Axis(size)


def _permutation(op: AxisOperation) -> Axes | None:
    """Return the axes in their new order, as the same call shows it on unequal sizes."""
    axes = op.first
    if op.function is None or not isinstance(op.args[0], np.ndarray):
        return None
    trial = np.broadcast_to(0.0, range(2, len(axes) + 2))
    return tuple(axes[size - 2] for size in op.function(trial, *op.args[1:], **op.kwargs).shape)


def _merged(axes: Sequence[Axis]) -> Axis:
    """Return the one axis that several are flattened into."""
    kept = [axis for axis in axes if not axis.root.is_unit] or [unit()]
    return reduce(lambda a, b: computed(a.size * b.size, "*", a, b), kept)


def _regrouped(op: AxisOperation) -> Axes | None:
    """Return the axes of the same elements in another shape."""
    is_list = isinstance(op.args[0], list | tuple) and len(op.args[0])
    old = _members(op) if is_list else op.first
    if tuple(axis.size for axis in old) == op.shape:
        new = old
    elif _elements(old) == math.prod(op.shape) > 0:
        new = _runs([axis for axis in old if axis.size > 1], op.shape, op.name == "reshape")
    else:
        return None
    if op.name != "reshape" or (asked := _made(op, skip=1)) is None:
        return new
    return tuple(a if a.is_unit else b.unite(a) for a, b in zip(asked, new, strict=True))


def _runs(old: list[Axis], shape: Shape, may_be_chance: bool) -> Axes:
    """Pair off runs of old and new axes that hold equally many elements."""
    new: list[Axis] = []
    start = done = 0
    for place, size in enumerate(shape):
        new.append(Axis(size, is_unit=size == 1 and not may_be_chance))
        count = math.prod(shape[: place + 1])
        ends = (e for e in range(start + 1, len(old) + 1) if _elements(old[:e]) == count)
        if size > 1 and (end := next(ends, None)):
            if math.prod(shape[done:place]) == 1:
                new[place] = _merged(old[start:end])
            start, done = end, place + 1
    return tuple(new)


def _elements(axes: Sequence[Axis]) -> int:
    return math.prod(axis.size for axis in axes)


def _made(op: AxisOperation, skip: int = 0) -> Axes | None:
    """Return the axes of an array whose shape is among the call's arguments."""
    call = op.source if isinstance(op.source, ast.Call) else ast.Call(ast.Name(""), [], [])
    args = op.args[skip:]
    texts = call.args[max(len(call.args) - len(args), 0) :]
    written = {keyword.arg: keyword.value for keyword in call.keywords}
    options: list[tuple[Any, Any]] = [
        *((value, written.get(key)) for key, value in op.kwargs.items()),
        (args, ast.Tuple(texts)),
        *zip_longest(args, texts[: len(args)]),
    ]
    for value, text in options:
        sizes = value if isinstance(value, tuple | list) else [value] * len(op.shape)
        if len(sizes) == len(op.shape) and all(map(_is_size, sizes, op.shape)):
            parts = getattr(text, "elts", [text])
            parts = parts if len(parts) == len(sizes) else [None] * len(sizes)
            axes = tuple(map(_asked_for, sizes, op.shape, parts))
            op.layouts.asked |= {p: a for p, a, n in zip(parts, axes, sizes, strict=True) if n > 0}
            return axes
    return None


def _is_size(given: Any, size: int) -> bool:
    return isinstance(given, int | np.integer) and given in (size, -1)


def _asked_for(given: Any, size: int, text: ast.expr | None) -> Axis:
    if isinstance(given, Size):
        return given.axis
    axis = Axis(size, is_unit=size == 1 and isinstance(text, ast.Constant))
    match text:
        case ast.Name(name) | ast.Attribute(attr=name) if name not in _LOOP_VARIABLES:
            axis.call(Name(name, None))
        case ast.BinOp(ast.Name(name) | ast.Attribute(attr=name), ast.Add(), ast.Constant(1)):
            without = Axis(size - 1)  # a column for the bias
            without.call(Name(name, None))
            return computed(size, "+", without, 1)
    return axis


def _joined(op: AxisOperation) -> Axes | None:
    parts = op.args[:2] if op.name == "append" else op.args[0]
    if not isinstance(parts, list | tuple) or not 0 < len(parts) <= 64:
        return None
    is_column = op.name in ("column_stack", "__getitem__")
    members = [_promoted(op.axes(part), len(op.shape), is_column) for part in parts]
    if any(len(member) != len(op.shape) for member in members):
        return None
    return tuple(
        reduce(Axis.unite, column) if all(axis.size == size for axis in column) else _total(column)
        for size, *column in zip(op.shape, *members, strict=True)
    )


def _total(axes: Sequence[Axis]) -> Axis:
    if len({axis.root for axis in axes}) == 1:
        return computed(len(axes) * axes[0].size, "*", len(axes), axes[0])
    return reduce(lambda a, b: computed(a.size + b.size, "+", a, b), axes)


def _windows(op: AxisOperation) -> Axes:
    axes, window = op.first, op.option(1, "window_shape")
    places = _places(op.option(2, "axis"), len(axes))
    kept = (Axis(op.shape[i]) if i in places else axis for i, axis in enumerate(axes))
    sizes = window if isinstance(window, tuple | list) else [window]
    return (*kept, *(size.axis if isinstance(size, Size) else Axis(size) for size in sizes))


def _promoted(axes: Axes, rank: int, is_column: bool) -> Axes:
    added = tuple(unit() for _ in range(rank - len(axes)))
    return axes + added if is_column else added + axes


def _stacked(op: AxisOperation) -> Axes | None:
    if not isinstance(op.args[0], list | tuple):
        return None
    new, *others = _members(op)
    others.insert(op.option(1, "axis", 0) % len(op.shape), new)
    return tuple(others)


def _resized(op: AxisOperation) -> Axes | None:
    """Return the axes after an operation that lengthens or shortens some of them."""
    if len(op.first) != len(op.shape):
        return None
    is_one = op.name in ("insert", "delete") and isinstance(op.option(1, "obj"), int)
    sign = "+" if op.name == "insert" else "-"
    return tuple(
        axis if axis.size == size else computed(size, sign, axis, 1) if is_one else Axis(size)
        for axis, size in zip(op.first, op.shape, strict=True)
    )


_GROUPS: dict[Callable[[AxisOperation], Axes | None], str] = {
    _elementwise: " ".join(OPERATORS.values()) + " and_ or_ abs where clip isclose",
    _product: "dot matmul inner",
    _outer: "outer",
    _tensordot: "tensordot",
    _einsum: "einsum",
    _reduction: " ".join(REDUCTIONS) + " argmax argmin any all count_nonzero builtin_sum",
    _permutation: "transpose swapaxes moveaxis rollaxis",
    _regrouped: "reshape ravel flatten squeeze expand_dims atleast_1d atleast_2d array asarray "
    "matrix asmatrix",
    _joined: "concatenate hstack vstack column_stack append __getitem__",
    _stacked: "stack",
    _windows: "sliding_window_view",
    _resized: "pad insert delete repeat tile take diff",
    indexed: "getitem",
    _made: "zeros ones empty full eye identity arange",
}
_RULES = {name: rule for rule, names in _GROUPS.items() for name in names.split()}
