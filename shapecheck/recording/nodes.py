"""The steps of a recording. Each is a pure function of earlier ones, even a write to an array."""

from __future__ import annotations

import ast
import math
import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from shapecheck.recording.operations import name_of

Array = np.ndarray
Function = Callable[..., Any]
Caller = tuple[str, int]  # a file's name as compiled, and a line
OVERWRITTEN: Any = type("Overwritten", (), {})()  # in place of a value that a write has changed

PRODUCTS = frozenset({"dot", "matmul", "outer", "inner", "vdot", "tensordot", "einsum"})


@dataclass(eq=False, slots=True)
class CodePlace:
    """An expression or a statement of the source."""

    filename: str
    node: ast.expr | ast.stmt
    statement: ast.stmt
    function: str | None  # "train", "Net.fit", or None outside any function


@dataclass(init=False, eq=False, slots=True)
class Node:
    """One value: a leaf, or what `function` gave for `args`, which hold earlier nodes."""

    index: int
    site: CodePlace
    count: int  # how many nodes the site made before; with the site, it names the node in a rerun
    callers: tuple[Caller, ...]  # innermost first
    name: str  # of the operation; for a leaf "random", the function that made it, or "leaf"
    function: Function | None
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any]
    parents: tuple[Node, ...]
    value: Any
    shape: tuple[int, ...]
    is_float: bool

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __repr__(self) -> str:
        parents = [parent.index for parent in self.parents]
        return f"<{self.index} {self.name}{parents} {self.shape} line {self.site.node.lineno}>"


def mapped(value: Any, function: Function) -> Any:
    """Return nested lists, tuples and dicts with `function` applied to all that they hold."""
    kind = type(value)
    if kind is tuple or kind is list:
        return kind([mapped(item, function) for item in value])
    if kind is dict:
        return {key: mapped(item, function) for key, item in value.items()}
    return function(value)


def ancestors(nodes: Iterable[Node], within: Callable[[Node], object] = bool) -> set[Node]:
    """Return the nodes and all that they come from, through the nodes that `within` accepts."""
    found = {node for node in nodes if within(node)}
    waiting = list(found)
    while waiting:
        for parent in waiting.pop().parents:
            if parent not in found and within(parent):
                found.add(parent)
                waiting.append(parent)
    return found


def in_order(nodes: Iterable[Node]) -> list[Node]:
    return sorted(nodes, key=operator.attrgetter("index"))


class Window(NamedTuple):
    """Where a view lies in the array that owns its memory, counted in elements."""

    axes: tuple[int, ...]  # the owner's axes, from the slowest in memory to the fastest
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    kind: type

    @classmethod
    def of(cls, view: np.ndarray, owner: np.ndarray) -> Window:
        axes = tuple(sorted(range(owner.ndim), key=lambda axis: -owner.strides[axis]))
        start = view.__array_interface__["data"][0] - owner.__array_interface__["data"][0]
        strides = tuple(stride // view.itemsize for stride in view.strides)
        return cls(axes, start // view.itemsize, view.shape, strides, type(view))

    def laid_out(self, owner: Any) -> np.ndarray:
        """Return the owner's values in the recorded order of memory, copied only if need be."""
        return np.asarray(np.transpose(owner, self.axes), order="C").transpose(
            np.argsort(self.axes)
        )

    def into(self, owner: np.ndarray) -> np.ndarray:
        """Return this view of an array that is `laid_out`."""
        size, memory = owner.itemsize, owner.transpose(self.axes)
        strides = [stride * size for stride in self.strides]
        return np.ndarray(self.shape, owner.dtype, memory, self.offset * size, strides)


def view(owner: Any, window: Window) -> Any:
    return window.into(window.laid_out(owner)).view(window.kind)


def assign(owner: Any, window: Window | None, index: Any, value: Any, reuse: bool = False) -> Any:
    """Return the owner as it is after `view[index] = value`."""
    result = owner
    if not reuse:
        result = owner.astype(float if owner.dtype.kind == "f" else owner.dtype)
    if window is not None:
        result = window.laid_out(result).view(type(owner))
    target = result if window is None else window.into(result).view(window.kind)
    if np.ndim(value) and np.size(value) == 1:  # as NumPy 1 stored it
        value = np.asarray(value).reshape(())
    target[index] = value
    return result


class Method:
    """A method as a function of its object, whatever the type of that."""

    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __call__(self, owner: Any, /, *args: Any, **kwargs: Any) -> Any:
        if type(owner) is float:
            owner = np.float64(owner)
        return getattr(owner, self.__name__)(*args, **kwargs)


class OnCopy:
    """A function that changes its first argument, as one that returns a changed copy."""

    def __init__(self, function: Function) -> None:
        self.function, self.__name__ = function, name_of(function)

    def __call__(self, target: Any, /, *args: Any, **kwargs: Any) -> Any:
        result = target.copy()
        self.function(result, *args, **kwargs)
        return result


class Part:
    """One of the results of a function that returns several."""

    __name__ = "part"

    def __init__(self, function: Function, path: tuple[Any, ...]) -> None:
        self.function, self.path = function, path

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        result = self.function(*args, **kwargs)
        for key in self.path:
            result = result[key]
        return result
