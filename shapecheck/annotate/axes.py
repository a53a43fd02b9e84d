"""An axis's identity: two axes are one if the operations force them to be equal."""

from __future__ import annotations

import ast
import weakref
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple

import numpy as np

_NAMINGS = count()
_MOST_KEPT = 6  # formulas and names of one axis; a loop would add one in each turn


class Formula(NamedTuple):
    operator: str
    left: Axis | int
    right: Axis | int


class Name(NamedTuple):
    """What the author calls a size."""

    text: str
    function: str | None  # which reads it from a shape; None where it only makes an array


class Axis:
    """One of a set of equal axes. Only the set's `root` holds what is known of them."""

    __slots__ = ("_parent", "feeds", "formulas", "is_examples", "is_unit", "layer", "names", "size")

    def __init__(self, size: int, *, is_unit: bool = False, formula: Formula | None = None) -> None:
        self._parent: Axis | None = None
        self.size = int(size)
        self.is_unit = is_unit  # 1 by construction, as after keepdims, and not by chance
        self.formulas: tuple[Formula, ...] = (formula,) if formula else ()
        self.names: dict[Name, int] = {}  # each with when it was given, the earliest first
        self.is_examples = False
        self.layer: int | None = None  # whose units it counts; 0 is the input
        self.feeds = False  # a later layer

    @property
    def root(self) -> Axis:
        axis = self
        while axis._parent is not None:
            axis._parent = axis._parent._parent or axis._parent
            axis = axis._parent
        return axis

    def call(self, name: Name) -> None:
        if len(self.root.names) < 2 * _MOST_KEPT:
            self.root.names.setdefault(name, next(_NAMINGS))

    def unite(self, other: Axis) -> Axis:
        """Return the axis that both are.

        A unit broadcasts with anything, so it is tied to nothing but a layer of one unit.
        """
        kept, gone = sorted((self.root, other.root), key=lambda axis: axis.layer is None)
        if kept is gone or kept.size != gone.size:
            return self.root
        if kept.size == 1 and kept.layer is not None and gone.is_examples:
            return self.root
        if kept.layer is None and (kept.is_unit or gone.is_unit):
            return gone if kept.is_unit else kept
        gone._parent = kept
        kept.formulas = (kept.formulas + gone.formulas)[:_MOST_KEPT]
        if gone.names:
            kept.names = dict(sorted((gone.names | kept.names).items(), key=lambda item: item[1]))
        kept.is_examples |= gone.is_examples
        kept.feeds |= gone.feeds
        if gone.layer is not None:
            kept.layer = max(gone.layer, kept.layer or 0)
        return kept


Axes = tuple[Axis, ...]


def unit() -> Axis:
    return Axis(1, is_unit=True)


def computed(size: int, operator: str, left: Axis | int, right: Axis | int) -> Axis:
    operands = (1 if isinstance(x, Axis) and x.root.is_unit else x for x in (left, right))
    return Axis(size, formula=Formula(operator, *operands))


class Size(int):
    """A number that was read from a shape, and remembers from which axis."""

    axis: Axis

    @classmethod
    def of(cls, axis: Axis) -> Size:
        size = cls(axis.size)
        size.axis = axis
        return size

    def __reduce__(self) -> tuple[type, tuple[int]]:
        return int, (int(self),)


@dataclass(slots=True)
class ArrayAxes:
    """What is known of one array."""

    axes: Axes
    is_own: bool = False  # the learner's code made it or a part of it, so it is no mere data
    is_computed: bool = False  # by way of a matrix product
    drawn: int = 0  # the number of the latest random draw in it


class Layouts:
    """The layout of each living array."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[Any, ArrayAxes]] = {}
        self.asked: dict[ast.expr, Axis] = {}  # by each size in a call such as `zeros((n, m))`
        # By function, each `t` of a `for t in range(T)`, with the axis that T was read from.
        self.counters: dict[str | None, dict[str, Axis]] = {}

    def of(self, array: np.ndarray) -> ArrayAxes:
        entry = self._known.get(id(array))
        if entry is None or tuple(axis.size for axis in entry[1].axes) != array.shape:
            return self.put(array, ArrayAxes(tuple(map(Axis, array.shape))))
        return entry[1]

    def knows(self, array: np.ndarray) -> bool:
        return id(array) in self._known

    def put(self, array: np.ndarray, layout: ArrayAxes) -> ArrayAxes:
        key, known = id(array), self._known
        known[key] = weakref.ref(array, lambda _: known.pop(key, None)), layout
        return layout
