"""The true derivative of a recorded result with respect to every value that it comes from."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from shapecheck.recording.derivatives import RULES, unbroadcast
from shapecheck.recording.nodes import Array, Node, ancestors, in_order, mapped
from shapecheck.recording.probing import NoDerivativeError, probed
from shapecheck.recording.replay import Replay, ReplayError
from shapecheck.recording.tape import is_value

_BASIC_INDEX = (int, np.integer, slice, type(None), type(...))


def adjoints(
    replay: Replay, seeds: Mapping[Node, Any], within: Callable[[Node], object]
) -> dict[Node, Array]:
    """Return the adjoint of each node that the seeds come from, through nodes `within` accepts.

    Nothing flows past a node that the replay was given. Raises `NoDerivativeError`.
    """
    nodes = ancestors(seeds, lambda node: node.is_float and within(node))
    replay.compute(node for node in nodes if node.name != "assign")
    sweep = _Sweep(replay, nodes)
    for node, seed in seeds.items():
        sweep.add(node, np.broadcast_to(np.asarray(seed, dtype=float), node.shape))
    with np.errstate(all="ignore"):
        for node in reversed(in_order(nodes)):
            if node in sweep.found and node not in replay.given and node.parents:
                try:
                    sweep.pass_back(node)
                except ValueError as error:  # a mask picks other elements than were recorded
                    raise ReplayError(f"{node.name}: {error}") from error
    return sweep.found


class _Sweep:
    def __init__(self, replay: Replay, nodes: set[Node]) -> None:
        self.replay, self.nodes = replay, nodes
        self.found: dict[Node, Array] = {}
        self._private: set[Node] = set()  # whose adjoints share no memory, and may be changed
        self._read: set[Node] = set()  # by more than an index: their adjoints are kept

    def add(self, node: Any, g: Any) -> None:
        """`node` may be a list of them, which NumPy took for an array."""
        if type(node) in (list, tuple):
            for item, part in zip(node, np.asarray(g), strict=True):
                self.add(item, part)
        elif type(node) is Node and node in self.nodes:
            g = unbroadcast(g, node.shape)
            self.found[node] = np.asarray(self.found[node] + g) if node in self.found else g
            self._private.discard(node)
            self._read.add(node)

    def _own(self, node: Node) -> Array:
        if node not in self._private:
            self._private.add(node)
            self.found[node] = np.array(self.found.get(node, np.zeros(node.shape)), dtype=float)
        return self.found[node]

    def pass_back(self, node: Node) -> None:
        g, source = self.found[node], node.args[0] if node.args else None
        if node.name == "assign":
            self._through_write(node)
        elif node.name == "getitem" and source in self.nodes:
            _add_at(self._own(source), mapped(node.args[1], self.replay.value), g)
        elif node.name == "view" and source in self.nodes:
            window = node.args[1]
            self.found[source] = window.laid_out(self._own(source))
            _add_through(window.into(self.found[source]), g, self.found[source])
        elif not self._by_rule(node, g):
            self._by_probing(node, g)

    def _through_write(self, node: Node) -> None:
        source, window, index, value = node.args
        g = self._own(node)
        if node in self._read:
            g = g.copy()
        else:
            del self.found[node]
        g = g if window is None else window.laid_out(g)
        target, index = g if window is None else window.into(g), mapped(index, self.replay.value)
        stored = np.array(target[index])
        self.add(value, unbroadcast(stored, np.shape(mapped(value, _blank))))
        target[index] = 0
        if source in self.nodes:
            self.found[source] = g + self.found[source] if source in self.found else g
            self._private.add(source)

    def _by_rule(self, node: Node, g: Array) -> bool:
        rule = RULES.get(node.name)
        if rule is None:
            return False
        args, kwargs = self.replay.arguments(node)
        try:
            args = [_as_array(a, given) for a, given in zip(args, node.args, strict=True)]
            args[0] = args[0] if isinstance(args[0], str) else np.asarray(args[0])
            thunks = rule(g, self.replay.array(node), *args, **kwargs)
            covered = [given for given, thunk in zip(node.args, thunks, strict=False) if thunk]
            parts = [
                (given, unbroadcast(thunk(), np.shape(a)))
                for given, a, thunk in zip(node.args, args, thunks, strict=False)
                if thunk and any(self._wanted(given))
            ]
        except (NotImplementedError, TypeError, ValueError, AttributeError, IndexError):
            return False
        if len(list(self._wanted(covered))) < sum(parent in self.nodes for parent in node.parents):
            return False
        for given, part in parts:
            self.add(given, part)
        return True

    def _wanted(self, items: Any) -> Iterator[Node]:
        if type(items) is Node:
            if items in self.nodes:
                yield items
        elif type(items) in (list, tuple):
            for item in items:
                yield from self._wanted(item)

    def _by_probing(self, node: Node, g: Array) -> None:
        for parent in dict.fromkeys(node.parents):
            if parent in self.nodes:
                operation = partial(self._with_value, node, parent)
                a, out = self.replay.array(parent), self.replay.array(node)
                try:
                    self.add(parent, probed(operation, a, out, g))
                except (NoDerivativeError, ArithmeticError, ValueError, TypeError) as error:
                    raise NoDerivativeError(node) from error

    def _with_value(self, node: Node, parent: Node, value: Array) -> Array:
        def argument(item: Any) -> Any:
            if item is parent:
                is_matrix = isinstance(self.replay[parent], np.matrix)
                return np.asmatrix(value) if is_matrix else np.asarray(value)[()]
            return self.replay.value(item)

        assert node.function is not None
        args, kwargs = mapped((node.args, dict(node.kwargs)), argument)
        return np.asarray(node.function(*args, **kwargs), dtype=float)


def _as_array(value: Any, given: Any) -> Any:
    """Return an operand as a plain array, and an option such as an axis as it is."""
    if is_value(value) or type(given) is Node or (type(value) is list and _is_numbers(value)):
        return np.asarray(value)
    return _Number(value) if type(value) is int else value


def _is_numbers(items: list[Any]) -> bool:
    return bool(items) and (type(items[0]) in (list, int) or is_value(items[0]))


class _Number(int):
    """A whole number, which may be an operand or an axis."""

    ndim, size, shape = 0, 1, ()


def _blank(item: Any) -> Any:
    return np.broadcast_to(0.0, item.shape) if type(item) is Node else item


def _add_at(total: Array, index: Any, g: Array) -> None:
    parts = index if type(index) is tuple else (index,)
    g = g.reshape(np.shape(total[index]))  # an np.matrix keeps two axes
    if all(isinstance(part, _BASIC_INDEX) for part in parts):
        total[index] += g
    else:
        np.add.at(total, index, g)


def _add_through(view: Array, g: Array, owner: Array) -> None:
    """Add to a view that may show one element several times, as sliding windows do."""
    if view.flags.forc or view.size == 1:
        view += g
        return
    memory = owner.ravel(order="K")
    start = (view.__array_interface__["data"][0] - memory.__array_interface__["data"][0]) // 8
    steps: Any = zip(np.indices(view.shape, sparse=True), view.strides, strict=True)
    np.add.at(memory, start + sum(places * (stride // 8) for places, stride in steps), g)
