"""One operation on arrays whose axes are known, and how such axes broadcast."""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from shapecheck.annotate.axes import Axes, Axis, Layouts
from shapecheck.findings import Shape


class AxisOperation(NamedTuple):
    name: str
    function: Callable[..., Any] | None
    args: Sequence[Any]
    kwargs: Mapping[str, Any]
    shape: Shape  # of the result
    source: ast.AST
    layouts: Layouts
    counters: Mapping[str, Axis]

    def axes(self, value: Any) -> Axes:
        if isinstance(value, np.ndarray):
            return self.layouts.of(value).axes
        is_nested = isinstance(value, list | tuple | range) and len(value)
        return (Axis(len(value)), *self.axes(value[0])) if is_nested else ()

    @property
    def first(self) -> Axes:
        return self.axes(self.args[0]) if self.args else ()

    def option(self, place: int, name: str, default: Any = None) -> Any:
        return self.args[place] if len(self.args) > place else self.kwargs.get(name, default)


def broadcast(*operands: Axes) -> Axes:
    columns = zip_longest(*(axes[::-1] for axes in operands))
    return tuple(common([axis for axis in column if axis]) for column in columns)[::-1]


def common(axes: list[Axis]) -> Axis:
    """Return the axis that several are broadcast to."""
    longest = [axis for axis in axes if axis.size != 1] or axes
    for axis in (axis.root for axis in axes if axis.size < longest[0].size):
        axis.is_unit |= axis.layer is None and not axis.is_examples  # it is there to be stretched
    return reduce(Axis.unite, longest)
