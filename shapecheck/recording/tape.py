"""The tape: which node each of the program's values is, as its arrays are viewed and written.

Values are followed by identity, so the tape keeps them alive. Arrays that share memory share one
buffer, and a write makes a new version of it.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from shapecheck.recording.nodes import (
    OVERWRITTEN,
    Caller,
    CodePlace,
    Function,
    Node,
    Window,
    assign,
    mapped,
    view,
)
from shapecheck.recording.operations import name_of

NodeKey = tuple[CodePlace, int]  # a node's site and count, which are the same in a rerun
_NO_KEYWORDS: Mapping[str, Any] = {}
_LONGEST_LIST = 20_000  # a longer one is data, and is taken as it is


def is_value(item: object) -> bool:
    """Return whether a node can stand for it. NumPy's two booleans are shared, so they cannot."""
    if isinstance(item, np.ndarray):
        return item.dtype.kind in "fiub"
    return isinstance(item, float | np.number) or is_table(item)


def is_table(item: object) -> bool:
    kind = type(item)
    return kind.__name__ in ("DataFrame", "Series") and kind.__module__.startswith("pandas")


def _owner(array: np.ndarray) -> np.ndarray:
    """Return the array that owns the memory of `array`, or else `array` itself."""
    owner, base = array, array.base
    while base is not None:
        if isinstance(base, np.ndarray):
            owner = base
        base = getattr(base, "base", None)
    return owner if owner.dtype == array.dtype and _is_dense(owner) else array


def _is_dense(array: np.ndarray) -> bool:
    if array.flags.forc:
        return True
    return bool(array.transpose(np.argsort(array.strides)[::-1]).flags.c_contiguous)


class _Buffer:
    __slots__ = ("first", "held", "node", "owner", "version")

    def __init__(self, owner: np.ndarray) -> None:
        self.owner = owner
        self.node: Node | None = None  # of the whole, as it is now
        self.first: tuple[Node, np.ndarray] | None = None  # the view that we met in its place
        self.version = 0
        self.held: list[Node] = []  # those whose values lie in this memory


class Tape:
    def __init__(self, counts: dict[CodePlace, int], injected: Mapping[NodeKey, Any]) -> None:
        self.nodes: list[Node] = []
        self.bytes = 0
        self.callers: tuple[Caller, ...] = ()
        self._counts, self._injected = counts, injected
        self._known: dict[int, tuple[Node, Any, _Buffer | None, int]] = {}
        self._buffers: dict[int, _Buffer] = {}

    def knows(self, item: object) -> bool:
        if id(item) in self._known:
            return True
        return isinstance(item, np.ndarray) and id(_owner(item)) in self._buffers

    def latest(self, item: object) -> Node | None:
        """Return the node that a value was when it was last used. Nothing is recorded."""
        entry = self._known.get(id(item))
        return entry and entry[0]

    def node_of(self, site: CodePlace, item: Any) -> Any:
        """Return the node that a value is now, or the value itself if it is a plain constant."""
        entry = self._known.get(id(item))
        if entry is not None:
            node, _, buffer, version = entry
            if buffer is None or (buffer.version == version and node.shape == item.shape):
                return node
        if isinstance(item, np.ndarray):
            return self._array(site, item) if item.dtype.kind in "fiub" else item
        return self.leaf(site, "leaf", item) if is_table(item) else item

    def _array(self, site: CodePlace, array: np.ndarray) -> Node:
        owner = _owner(array)
        buffer = self._buffers.get(id(owner))
        if buffer is None or not _is_dense(owner):
            return self.leaf(site, "leaf", array)
        node = self._whole(site, buffer)
        if array is not owner or node.shape != array.shape:
            arguments = node, Window.of(array, owner)
            node = self.add(site, view, arguments, _NO_KEYWORDS, [node], array)
        self._known[id(array)] = node, array, buffer, buffer.version
        return node

    def _whole(self, site: CodePlace, buffer: _Buffer) -> Node:
        if buffer.node is None:
            first, owner = buffer.first, buffer.owner
            buffer.node = self._node(site, "leaf", None, owner)
            buffer.held.append(buffer.node)
            if first is not None and first[0].function is not None and first[0].is_float:
                self._assigned(site, buffer, first[1], ..., first[0])
        return buffer.node

    def operands(self, site: CodePlace, items: Any, parents: list[Node]) -> Any:
        """Return nested arguments with nodes for their values, which are added to `parents`."""
        kind = type(items)
        if kind is tuple or kind is list:
            if len(items) > _LONGEST_LIST:
                return items
            return kind([self.operands(site, item, parents) for item in items])
        if kind is dict:
            return {key: self.operands(site, item, parents) for key, item in items.items()}
        if kind is int or kind is slice:
            return items
        node = self.node_of(site, items)
        if type(node) is Node:
            parents.append(node)
        return node

    def _node(self, site: CodePlace, name: str, function: Function | None, value: Any) -> Node:
        node = Node()
        node.index, node.site, node.callers = len(self.nodes), site, self.callers
        node.count = self._counts[site] = self._counts.get(site, -1) + 1
        node.name, node.function, node.value = name, function, value
        node.args, node.kwargs, node.parents = (), _NO_KEYWORDS, ()
        node.shape = getattr(value, "shape", ())
        dtype = getattr(value, "dtype", None)
        node.is_float = dtype is None or dtype.kind == "f"
        self.nodes.append(node)
        return node

    def leaf(self, site: CodePlace, name: str, value: Any) -> Node:
        node = self._node(site, name, None, value)
        self._bind(node, value)
        return node

    def add(
        self,
        site: CodePlace,
        function: Function,
        args: tuple[Any, ...],
        kwargs: Mapping[str, Any],
        parents: list[Node],
        value: Any,
    ) -> Node:
        """Record that `function` gave `value`. The program must go on with the node's value."""
        name = name_of(function)
        if name == "dot" and len(args) == 2 and type(args[0]) in (int, float):
            name = "mul"  # as in np.dot(rate, gradient)
        node = self._node(site, name, function, value)
        node.args, node.kwargs, node.parents = args, kwargs, tuple(parents)
        self._bind(node, value)
        return node

    def pending(
        self, site: CodePlace, function: Function, args: Any, kwargs: Any, like: np.ndarray
    ) -> Node:
        """Record what an operation in place is about to leave in the array `like`."""
        parents: list[Node] = []
        args, kwargs = self.operands(site, (args, kwargs), parents)
        node = self._node(site, name_of(function), function, like)
        node.args, node.kwargs, node.parents, node.value = args, kwargs, tuple(parents), OVERWRITTEN
        return node

    def _bind(self, node: Node, value: Any) -> None:
        if self._injected:
            value = node.value = self.inject(node, value)
        if not isinstance(value, np.ndarray):
            self._known[id(value)] = node, value, None, 0
            return
        owner = _owner(value)
        buffer = self._buffers.get(id(owner))
        if buffer is None:
            buffer = self._buffers[id(owner)] = _Buffer(owner)
            buffer.node, buffer.first = (node, None) if owner is value else (None, (node, value))
            self.bytes += owner.nbytes if node.function else 0
        buffer.held.append(node)
        self._known[id(value)] = node, value, buffer, buffer.version

    def inject(self, node: Node, value: Any) -> Any:
        """Return the value with which a rerun goes on at this node."""
        new = self._injected.get((node.site, node.count))
        if new is None or np.shape(new) != node.shape:
            return value
        if isinstance(value, np.ndarray):
            value[...] = new
            return value
        return type(value)(new)

    def before_write(self, site: CodePlace, array: np.ndarray) -> None:
        """Keep what cannot be computed again of the memory that is about to change."""
        self.node_of(site, array)
        buffer = self._buffers[id(_owner(array))]
        if array is not buffer.owner or buffer.first:
            self._whole(site, buffer)
        for node in buffer.held:
            if node.function is None or (node.site, node.count) in self._injected:
                node.value = node.value.copy(order="K")
            else:
                node.value = OVERWRITTEN
        buffer.held.clear()

    def after_write(self, site: CodePlace, array: np.ndarray, index: Any, value: Any) -> None:
        """Record `array[index] = value`, where `value` may hold nodes."""
        buffer = self._buffers[id(_owner(array))]
        is_whole = array is buffer.owner and index is ... and type(value) is Node
        if is_whole and value.shape == array.shape and value.is_float == (array.dtype.kind == "f"):
            buffer.node = value
        else:
            self._assigned(site, buffer, array, index, value)
        buffer.version += 1
        if buffer.node and (buffer.node.site, buffer.node.count) in self._injected:
            buffer.node.value = self.inject(buffer.node, buffer.owner).copy(order="K")

    def _assigned(
        self, site: CodePlace, buffer: _Buffer, array: np.ndarray, index: Any, value: Any
    ) -> None:
        parents: list[Node] = []
        window = None if array is buffer.owner else Window.of(array, buffer.owner)
        args = self._whole(site, buffer), window, self.operands(site, index, []), value
        mapped(args, lambda item: parents.append(item) if type(item) is Node else None)
        node = buffer.node = self._node(site, "assign", assign, buffer.owner)
        node.args, node.parents, node.value = args, tuple(parents), OVERWRITTEN

    def forget(self, site: CodePlace, array: np.ndarray, name: str) -> None:
        """Record that the memory of an array now holds values that no node can compute."""
        buffer = self._buffers[id(_owner(array))]
        earlier, buffer.node = buffer.node, self._node(site, name, None, buffer.owner)
        buffer.node.args = (earlier,) if earlier else ()  # no parent, since nothing flows from it
        buffer.held.append(buffer.node)
        buffer.version += 1
