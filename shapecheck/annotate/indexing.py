"""The axes of an indexed array."""

from __future__ import annotations

import ast
from itertools import zip_longest
from typing import Any

import numpy as np

from shapecheck.annotate.axes import Axes, Axis, Size, computed, unit
from shapecheck.annotate.operands import AxisOperation, broadcast

_FEW = 4  # so many labels may be all different by chance


def indexed(op: AxisOperation) -> Axes | None:
    old, index = list(op.first), op.args[1]
    items = list(index) if isinstance(index, tuple) else [index]
    taken = sum(_axes_taken(item) for item in items)
    if not any(item is ... for item in items):
        items.append(...)
    new: list[Axis] = []
    picked: list[tuple[int, Axes]] = []  # where each array among the indices stands, and its axes
    written = getattr(op.source, "slice", None)
    names = [getattr(each, "id", "") for each in getattr(written, "elts", [written])]
    for item, name in zip_longest(items, names[: len(items)]):
        count = len(op.first) - taken if item is ... else _axes_taken(item)
        used, old = old[:count], old[count:]
        if item is None or item is ...:
            new += [unit()] if item is None else used
        elif isinstance(item, slice):
            new += [_sliced(axis, item, op.source) for axis in used]
        elif _is_mask(item):
            broadcast(tuple(used), op.axes(item))
            picked.append((len(new), (Axis(int(item.sum())),)))
        else:
            axes = op.axes(item)
            if used and _takes_each_once(item, used[0].size):
                used[0].unite(axes[0])
            elif used and name in op.counters:
                used[0].unite(op.counters[name])
            picked.append((len(new), axes))
    places = {place for place, _ in picked}
    at = places.pop() if len(places) == 1 else 0
    return (*new[:at], *broadcast(*(axes for _, axes in picked)), *new[at:])


def _takes_each_once(item: Any, size: int) -> bool:
    """Return whether an index is `range(m)` or a permutation, and so as long as its axis."""
    if isinstance(item, np.ndarray) and item.shape == (size,):
        return size > _FEW and np.array_equal(np.sort(item), np.arange(size))
    return isinstance(item, range) and item == range(size)


def _is_mask(item: Any) -> bool:
    return isinstance(item, np.ndarray) and item.dtype == bool


def _axes_taken(item: Any) -> int:
    return 0 if item is None or item is ... else item.ndim if _is_mask(item) else 1


def _sliced(axis: Axis, part: slice, source: ast.AST) -> Axis:
    if part.start is None and part.stop is None and part.step in (None, -1):
        return axis
    size = len(range(*part.indices(axis.size)))
    ends = (end for n in ast.walk(source) if isinstance(n, ast.Slice) for end in (n.lower, n.upper))
    is_trimmed = part.step is None and (part.start or 0) >= 0 and (part.stop or -1) < 0
    if is_trimmed and not any(isinstance(n, ast.Name) for e in ends if e for n in ast.walk(e)):
        return computed(size, "-", axis, axis.size - size) if size < axis.size else axis
    if isinstance(part.stop, Size) and not part.start and size == part.stop:
        return part.stop.axis
    return Axis(size)
