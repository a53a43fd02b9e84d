"""What recorded code calls. Each site does what the plain code would, through the recorder."""

from __future__ import annotations

import operator
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from shapecheck.recording.calls import recorded
from shapecheck.recording.nodes import CodePlace, Function
from shapecheck.recording.recorder import Loop, Recorder
from shapecheck.recording.tape import is_table, is_value

_PLAIN = frozenset({int, str, bool, list, tuple, dict, type(None)})


def values(table: Any) -> Any:
    return np.asarray(table)


class Site(CodePlace):
    __slots__ = ("_loops", "in_place", "operator", "recorder")
    recorder: Recorder
    operator: Function
    in_place: Function
    _loops: list[Loop]

    def binary(self, left: Any, right: Any) -> Any:
        recorder, function = self.recorder, self.operator
        if not recorder.is_on or not (self._counts(left) or self._counts(right)):
            return function(left, right)
        if _holds_objects(left) or _holds_objects(right):
            return self._each_pair(left, right)
        if function is operator.mul and _is_matrix_product(left, right):
            function = _matrix_product
        return recorder.apply(self, function, (left, right), {})

    def _counts(self, operand: Any) -> bool:
        """Return whether an operation on it is recorded: one on plain numbers is not."""
        if type(operand) in _PLAIN:
            return False
        if isinstance(operand, np.ndarray):
            return True
        return self.recorder.tape.knows(operand) or is_table(operand)

    def _each_pair(self, left: Any, right: Any) -> Any:
        """Return the result for an array of arrays, which is followed one array at a time."""
        if self.operator is operator.matmul or not any(map(_holds_arrays, (left, right))):
            return self.recorder.apply(self, self.operator, (left, right), {})
        return np.frompyfunc(self.binary, 2, 1)(left, right)

    def unary(self, operand: Any) -> Any:
        if self.recorder.is_on and self._counts(operand):
            return self.recorder.apply(self, self.operator, (operand,), {})
        return self.operator(operand)

    def update(self, target: Any, value: Any) -> Any:
        """Return the value of `target` after an augmented assignment."""
        if not self.recorder.is_on:
            return self.in_place(target, value)
        if isinstance(target, np.ndarray) and is_value(target):
            is_product = self.operator is operator.mul and _is_matrix_product(target, value)
            pure = _matrix_product if is_product else self.operator
            if isinstance(value, np.matrix) and not isinstance(target, np.matrix):
                value = np.asarray(value)  # the target stays the plain array that it is
            return self.recorder.overwrite(
                self, target, lambda: self.in_place(target, value), pure, (target, value), {}
            )
        if _holds_arrays(target):
            target[...] = self._each_pair(target, value)
            return target
        if isinstance(target, int | float | np.generic) or is_table(target):
            return self.binary(target, value)
        return self.in_place(target, value)

    def transposed(self, array: Any) -> Any:
        if self.recorder.is_on and is_value(array):
            return self.recorder.apply(self, np.transpose, (array,), {})
        return array.T

    def unwrapped(self, table: Any) -> Any:
        if self.recorder.is_on and is_table(table) and self.recorder.tape.knows(table):
            return self.recorder.apply(self, values, (table,), {})
        return table.values

    def callee(self, function: Any) -> Any:
        return recorded(self.recorder, self, function) if self.recorder.is_on else function

    def indexed(self, container: Any) -> Any:
        if type(container) in _PLAIN or not self.recorder.is_on:
            return container
        if isinstance(container, np.ndarray):
            return _Elements(self, container) if is_value(container) else container
        is_joiner = container is np.c_ or container is np.r_
        return _Joined(self, container) if is_joiner else container

    def updated(self, container: Any) -> Any:
        return _Updated(self, container) if self.recorder.is_on else container

    def unpacked(self, items: Any) -> Any:
        return self.recorder.scalars(self, items) if self.recorder.is_on else items

    def is_recording(self) -> bool:
        return self.recorder.is_on

    def looped(self, items: Any) -> Any:
        if not self.recorder.is_on:
            return items
        return self._turns(iter(self.recorder.scalars(self, items)), sys._getframe(1))

    def _turns(self, items: Iterator[Any], frame: Any) -> Iterator[Any]:
        recorder = self.recorder
        loop = recorder.enter(self, frame)
        try:
            for item in items:
                if not recorder.goes_on(loop):
                    return
                yield item
        finally:
            recorder.leave(loop)

    def enter(self) -> None:
        self._loops = getattr(self, "_loops", [])
        self._loops.append(self.recorder.enter(self, sys._getframe(1)))

    def again(self) -> bool:
        return self.recorder.goes_on(self._loops[-1])

    def leave(self) -> None:
        self.recorder.leave(self._loops.pop())


def _holds_objects(operand: Any) -> bool:
    return isinstance(operand, np.ndarray) and operand.dtype.kind == "O"


def _holds_arrays(operand: Any) -> bool:
    return _holds_objects(operand) and operand.size > 0 and isinstance(operand.flat[0], np.ndarray)


def _is_matrix_product(left: Any, right: Any) -> bool:
    is_matrix = isinstance(left, np.matrix) or isinstance(right, np.matrix)
    return is_matrix and np.ndim(left) == np.ndim(right) == 2


def _matrix_product(left: Any, right: Any) -> Any:
    return np.asmatrix(left) * right


_matrix_product.__name__ = "dot"


class _Elements:
    __slots__ = ("array", "site")

    def __init__(self, site: Site, array: np.ndarray) -> None:
        self.site, self.array = site, array

    def __getitem__(self, index: Any) -> Any:
        return self.site.recorder.item(self.site, self.array, index)

    def __setitem__(self, index: Any, value: Any) -> None:
        if self.site.recorder.is_on:
            self.site.recorder.store(self.site, self.array, index, value)
        else:
            self.array[index] = value


class _Joined(_Elements):
    """`np.c_` or `np.r_`."""

    def __getitem__(self, index: Any) -> Any:
        return self.site.recorder.apply(self.site, self.array.__getitem__, (index,), {})


class _Updated:
    """The object before the dot or the bracket, on the left of an augmented assignment."""

    def __init__(self, site: Site, container: Any) -> None:
        object.__setattr__(self, "parts", (site, container))

    def __getattribute__(self, name: str) -> _Old:
        site, container = object.__getattribute__(self, "parts")
        return _Old(site, getattr(container, name))

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(object.__getattribute__(self, "parts")[1], name, value)

    def __getitem__(self, index: Any) -> _Old:
        site, container = object.__getattribute__(self, "parts")
        return _Old(site, site.indexed(container)[index])

    def __setitem__(self, index: Any, value: Any) -> None:
        site, container = object.__getattribute__(self, "parts")
        is_view = isinstance(value, np.ndarray) and isinstance(container, np.ndarray)
        if not (is_view and np.may_share_memory(value, container)):  # a view has written through
            site.indexed(container)[index] = value


class _Old:
    """The value that an augmented assignment starts from."""

    __slots__ = ("site", "value")

    def __init__(self, site: Site, value: Any) -> None:
        self.site, self.value = site, value

    def _update(self, operand: Any) -> Any:
        return self.site.update(self.value, operand)

    __iadd__ = __isub__ = __imul__ = __itruediv__ = __ipow__ = __imatmul__ = _update
    __imod__ = __ifloordiv__ = __iand__ = __ior__ = __ixor__ = _update
