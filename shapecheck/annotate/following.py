"""A recorder that also follows the axes of every array, and the roles that products give them."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np

from shapecheck.annotate.axes import ArrayAxes, Axes, Axis, Layouts
from shapecheck.annotate.indexing import indexed
from shapecheck.annotate.operands import AxisOperation, broadcast
from shapecheck.annotate.operations import result_axes
from shapecheck.recording.nodes import PRODUCTS, CodePlace, Function
from shapecheck.recording.operations import name_of
from shapecheck.recording.recorder import Recorder

_WEIGHTS = re.compile(r"(?<![a-z])(w(?![a-z]{3})|weight|theta|syn)", re.IGNORECASE)
_MAKERS = ("zeros", "ones", "empty", "full", "eye")


class AxisRecorder(Recorder):
    def __init__(self, *, follows: bool = True) -> None:
        """Unless it `follows`, it only records, which is all that cutting loops short needs."""
        super().__init__()
        self.follows = follows
        self.layouts = Layouts()
        self.clash: tuple[CodePlace, list[Axes]] | None = (
            None  # the latest operands that were refused
        )
        self._draws = count(1)

    def apply(
        self, site: CodePlace, function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        try:
            result = super().apply(site, function, args, kwargs)
        except ValueError:
            self.clash = site, [self.layouts.of(array).axes for array in _arrays(args)]
            raise
        self.follow(site, function, args, kwargs, result)
        return result

    def overwrite(
        self, site: CodePlace, target: np.ndarray, change: Function, pure: Function, *call: Any
    ) -> Any:
        layouts = [self.layouts.of(array) for array in _arrays(call[0])]
        try:
            result = super().overwrite(site, target, change, pure, *call)
        except ValueError:
            self.clash = site, [layout.axes for layout in layouts]
            raise
        if isinstance(site.node, ast.AugAssign) and name_of(pure) not in PRODUCTS:
            broadcast(*(layout.axes for layout in layouts))
        self.layouts.of(target).is_computed |= any(each.is_computed for each in layouts)
        return result

    def store(self, site: CodePlace, array: np.ndarray, index: Any, value: Any) -> None:
        super().store(site, array, index, value)
        if self.follows and (isinstance(value, np.ndarray) or isinstance(index, np.ndarray)):
            part = self._operation(site, operator.getitem, (array, index), {}, ())
            broadcast(indexed(part) or (), part.axes(value))
            self.layouts.of(array).is_computed |= any(
                self.layouts.of(each).is_computed for each in _arrays([value])
            )

    def _operation(self, site: CodePlace, function: Function, *call: Any) -> AxisOperation:
        args, kwargs, shape = call
        counters = self.layouts.counters.get(site.function, {})
        return AxisOperation(
            name_of(function), function, args, kwargs, shape, site.node, self.layouts, counters
        )

    def follow(
        self,
        site: CodePlace,
        function: Function,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        result: Any,
        *,
        is_drawn: bool = False,
    ) -> None:
        """Give a result its layout."""
        if not self.follows:
            return
        is_array = isinstance(result, np.ndarray)
        name = name_of(function)
        if self.layouts.knows(result) if is_array else name not in PRODUCTS:
            return
        operation = self._operation(site, function, args, kwargs, np.shape(result))
        operands = [self.layouts.of(array) for array in _arrays(args)]
        axes = result_axes(operation)
        if name in ("dot", "matmul") and len(operands) == 2:
            _give_roles(site, *operands)
        if is_array:
            is_made = (is_drawn or name in _MAKERS) and not site.filename.startswith("<<")
            is_picked = function is operator.getitem
            layout = ArrayAxes(
                axes,
                is_made or any(each.is_own for each in operands[: 1 if is_picked else None]),
                name in PRODUCTS or any(each.is_computed for each in operands),
                next(self._draws) if is_drawn else max((o.drawn for o in operands), default=0),
            )
            self.layouts.put(result, layout)


def _arrays(args: Sequence[Any]) -> Iterator[np.ndarray]:
    for arg in args:
        for item in arg[:8] if type(arg) in (list, tuple) else [arg]:
            if isinstance(item, np.ndarray):
                yield item


def _give_roles(site: CodePlace, left: ArrayAxes, right: ArrayAxes) -> None:
    """Weights turn one layer's units into the next one's. The other axis counts the examples."""
    are_known = _are_weights(left) != _are_weights(right)
    if not (left.axes and right.axes) or (left.is_computed and right.is_computed and not are_known):
        return
    inner = left.axes[-1].root
    if inner.is_examples or inner.is_unit:
        return
    free = left.axes[:-1], right.axes[:-2] + right.axes[-1:] * (len(right.axes) > 1)
    is_left = _are_weights(left) if are_known else _is_left_weights(site, left, right)
    units, examples = free if is_left else free[::-1]
    for axis in (axis.root for axis in examples[:1] if axis.root.layer is None):
        axis.is_examples = True
    output = units[-1].root if units else Axis(1)  # a vector of weights has one output
    if output.layer is None and not output.is_examples:
        inner.layer, inner.feeds = inner.layer or 0, True
        output.layer = inner.layer + 1


def _are_weights(layout: ArrayAxes) -> bool:
    return len(layout.axes) == 2 and all(axis.root.layer is not None for axis in layout.axes)


def _is_left_weights(site: CodePlace, left: ArrayAxes, right: ArrayAxes) -> bool:
    match site.node:
        case ast.BinOp(a, _, b) | ast.Call(args=[a, b]) | ast.Call(ast.Attribute(a), [b]):
            texts = [ast.unparse(a), ast.unparse(b)]
        case _:
            texts = ["", ""]

    def merit(layout: ArrayAxes, text: str) -> tuple[bool, bool, int]:
        return not layout.is_computed, bool(_WEIGHTS.search(text)), layout.drawn

    return merit(left, texts[0]) > merit(right, texts[1])
