"""Follow each array's versions and updates on a tape, while it grows.

A value that comes from one source alone is a *version* of that source: a scaled draw, a transpose,
a slice. An *update* adds to a version something that was computed from it, and gives the next
version. A new *step* starts where the forward pass reads the source again.
"""

from __future__ import annotations

import ast
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from shapecheck.checks.roles import Read
from shapecheck.recording.derivatives import SAME_ELEMENTS
from shapecheck.recording.nodes import OVERWRITTEN, PRODUCTS, CodePlace, Node

_SUMS = ("add", "sub")
_ASSEMBLING = frozenset(
    [
        "assign",
        "array",
        "asarray",
        "matrix",
        "asmatrix",
        "stack",
        "hstack",
        "vstack",
        "concatenate",
        "append",
        "insert",
        "column_stack",
        "__getitem__",
    ]
)
KEEP_VERSION = SAME_ELEMENTS | {
    *("add", "sub", "mul", "truediv", "neg", "clip", "round", "part"),
    *("getitem", "view", "assign", "delete"),
}
_MOST_SOURCES = 20_000  # each takes one bit in every later node's mask


@dataclass(eq=False)
class VersionedArray:
    origin: Node
    bit: int = 0  # given when it first meets another value
    readers: set[CodePlace] = field(default_factory=set)
    forward_readers: set[CodePlace] = field(
        default_factory=set
    )  # met it before anything made from it
    parts: set[tuple[Any, Any]] = field(default_factory=set)  # the slices that those have read
    reads: list[Read] = field(default_factory=list)  # by those
    updates: list[Node] = field(default_factory=list)  # some may turn out to be mere sums
    starts: list[int] = field(default_factory=list)  # of its steps
    nudges: int = 0  # writes that are no update, as a numerical gradient makes them
    is_updated: bool = False  # since its latest step started
    joined: Node | None = None  # the latest array that it was made a part of
    is_data: bool = False  # the sums onto it were residual connections


class VersionTracker:
    def __init__(self, nodes: list[Node]) -> None:
        self.nodes = nodes
        self._joins: set[CodePlace] = (
            set()
        )  # where parameters are put together, as weights and a bias
        self._start_over()

    def _start_over(self) -> None:
        self.sources: list[VersionedArray] = []  # those that have met another value
        self.lead: VersionedArray | None = None  # the one with the most steps
        self.products = 0  # how many matrix products there were
        self.multiplies = False  # whether two recorded values were ever multiplied
        self._source: list[VersionedArray | None] = []  # by node
        self._reach: list[int] = []  # by node: the sources that have gone into it
        self._version: list[int] = []  # by node: the index of the latest update behind it
        self._was_read: set[Node] = set()  # versions that the forward pass has read, or come from
        self._was_used: set[Node] = set()

    def advance(self) -> None:
        """Take in the nodes that are new."""
        while len(self._source) < len(self.nodes):
            node = self.nodes[len(self._source)]
            if node.name in _ASSEMBLING and self._joins_again(node):
                self._joins.add(node.site)
                self._start_over()
                continue
            source, reach, version = self._classify(node)
            self._source.append(source)
            self._reach.append(reach)
            self._version.append(version)

    def _joins_again(self, node: Node) -> bool:
        """Return whether it puts together anew a part that has been moved since the last time."""
        moved = (p.parents[0] for p in node.parents if p.name in _SUMS and is_self_assignment(p))
        parts = (self._source[old.index] for old in moved)
        return any(part and part.joined and part.joined.site is node.site for part in parts)

    def _classify(self, node: Node) -> tuple[VersionedArray | None, int, int]:
        parents = _data(node)
        if not parents or _is_zeroed(node) or _is_unpacked_draw(node):
            return VersionedArray(node), 0, -1
        sources = [self._source[parent.index] for parent in parents]
        reach = 0
        for parent in parents:
            reach |= self._reach[parent.index]
        if node.name != "assign":
            self._was_used.update(parents)
        if reach and _moves_plain_number(node):
            return VersionedArray(node), reach, -1
        first = sources[0]
        if first is not None and all(s is first for s in sources) and not meets_list(node):
            return first, reach, self._version_of(node, parents, first)
        if node.name in _SUMS and (updated := self._updated(node, parents)):
            updated.updates.append(node)
            updated.is_updated = True
            return updated, reach, node.index
        is_new = node.name in _ASSEMBLING or _is_noise(node, sources)
        if is_new and not reach and node.site not in self._joins:
            for part in filter(None, sources):
                part.joined = node
            return VersionedArray(node), 0, -1
        if not (self._is_replaced(parents[0]) and is_self_assignment(node)):  # as in `W *= mask`
            reach = 0  # an updated parameter starts afresh, whichever line reads it next
            for parent in parents:
                reach |= 0 if self._is_replaced(parent) else self._reach[parent.index]
        return None, reach | self._meet(node, parents, reach), -1

    def _version_of(self, node: Node, parents: tuple[Node, ...], source: VersionedArray) -> int:
        """Return the latest update behind a value that comes from one source alone."""
        version = max(self._version[parent.index] for parent in parents)
        version = version if node.name in KEEP_VERSION else -1
        is_unread = version >= 0 and self.nodes[version] not in self._was_read
        if (
            is_unread
            and node.name in _SUMS
            and _continues_update(node)
            and is_self_assignment(node)
        ):
            self._resume(source, version)
        if version >= 0 and source.is_updated and _continues_update(node):
            source.updates.append(node)
            return node.index
        if node.name == "assign" and source.reads and not source.is_updated:
            source.nudges += 1
        return version

    def _resume(self, source: VersionedArray, since: int) -> None:
        """Take back the steps since a sum such as `dW + 0.1 * W`, which is only now applied."""
        if source.starts and source.starts[0] < since < source.starts[-1]:
            source.starts[:] = [start for start in source.starts if start < since]
            source.is_updated = True
            self.lead = max(self.sources, key=lambda each: len(each.starts))

    def _is_replaced(self, version: Node) -> bool:
        """Return whether it comes from `W -= step`, and not from a sum such as `dW += 0.1 * W`."""
        if (index := self._version[version.index]) < 0:
            return False
        update = self.nodes[index]
        is_own = self._source[update.parents[0].index] is self._source[index]
        return is_own and is_self_assignment(update)

    def _updated(self, node: Node, parents: tuple[Node, ...]) -> VersionedArray | None:
        if len(parents) != 2:
            return None
        for old, change in (parents, parents[::-1]) if node.name == "add" else (parents,):
            source = self._source[old.index]
            if source is None or not source.bit or source.is_data or node.site in source.readers:
                continue
            if self._is_average(source, change) or self._is_total(old) or not self._is_copy(old):
                continue
            if source.parts and not source.updates and self._part(old) not in (None, *source.parts):
                continue  # a bias, in one long vector of parameters
            if self._reach[change.index] & source.bit or _is_zero(change, old):
                return source
        return None

    def _is_copy(self, version: Node | None) -> bool:
        """Return whether it holds what the forward pass has read, unlike labels made from that."""
        while version is not None and version not in self._was_read:
            if self._version[version.index] >= 0:
                return True
            version = self._previous(version) if version.name in KEEP_VERSION else None
        return version is not None

    def _is_average(self, source: VersionedArray, change: Node) -> bool:
        """Return whether it is the change in `m += 0.1 * (g - m)`, an optimiser's own state."""
        while change.name == "mul" and len(change.parents) == 1:
            change = change.parents[0]
        whole = (part for part in change.parents if part.name != "mul")  # and no weight decay
        return change.name == "sub" and any(self._source[part.index] is source for part in whole)

    def _meet(self, node: Node, parents: tuple[Node, ...], reach: int) -> int:
        """Return the bits of the sources that this node reads."""
        bits = 0
        self.products += node.name in PRODUCTS
        self.multiplies |= node.name in PRODUCTS or (node.name == "mul" and len(parents) > 1)
        for parent in parents:
            source = self._source[parent.index]
            if source is None or not parent.is_float:
                continue
            if not source.bit:
                if len(self.sources) >= _MOST_SOURCES:
                    continue
                source.bit = 1 << len(self.sources)
                self.sources.append(source)
            bits |= source.bit
            source.readers.add(node.site)
            if self._is_forward(source, parent, reach):
                source.forward_readers.add(node.site)
            if node.site in source.forward_readers:
                self._read(source, Read(node, parent))
        return bits

    def _is_forward(self, source: VersionedArray, operand: Node, reach: int) -> bool:
        """Return whether a read is one of the forward pass: the first of its elements."""
        if self._is_total(operand):
            return False  # a penalty
        if source.origin.name.startswith("zeros") and operand.name in ("sqrt", "pow"):
            return False  # an optimiser's mean square
        part = None if source.updates else self._part(operand)
        is_new_part = part is not None and bool(source.parts) and part not in source.parts
        if part is not None and (is_new_part or not reach & source.bit):
            source.parts.add(part)
        return is_new_part or not reach & source.bit

    def _is_total(self, version: Node | None) -> bool:
        while version is not None and version.size == 1 and version.name != "getitem":
            if version.name in ("sum", "norm", "mean"):
                return True
            is_update = self._version[version.index] == version.index
            version = None if is_update else self._previous(version)
        return False

    def _part(self, operand: Node | None) -> tuple[Any, Any] | None:
        """Return the slice of one long vector of parameters that a version is, if it is one."""
        part = None
        while operand is not None and operand.name in KEEP_VERSION:
            index = operand.args[1] if operand.name == "getitem" else None
            if type(index) is slice and len(operand.parents[0].shape) == 1:
                part = index.start, index.stop
            operand = self._previous(operand) if operand.name != "assign" else None
        return part

    def _read(self, source: VersionedArray, read: Read) -> None:
        if len(source.starts) > 1 and self._is_first_read_again(source, read):
            source.is_data, source.is_updated = True, False
            del source.updates[:], source.starts[1:]
            self.lead = max(self.sources, key=lambda each: len(each.starts))
        is_new = self._version[read.operand.index] > (source.starts or [-1])[-1]
        is_again = source.is_updated and source.updates[-1] not in self._was_used
        if not source.starts or is_new or is_again:
            source.starts.append(read.node.index)
            source.is_updated = False
            if self.lead is None or len(source.starts) > len(self.lead.starts):
                self.lead = source
        source.reads.append(read)
        waiting = [read.operand]
        while waiting:
            if (node := waiting.pop()) not in self._was_read:
                self._was_read.add(node)
                waiting += [p for p in _data(node) if self._source[p.index] is source]

    def _is_first_read_again(self, source: VersionedArray, read: Read) -> bool:
        """Return whether the original is read where it first was, after a sum onto it has been."""
        first, last = source.reads[0].node, source.reads[-1].operand
        is_same_place = (first.site, first.callers) == (read.node.site, read.node.callers)
        return is_same_place and self._version[read.operand.index] < 0 <= self._version[last.index]

    def _previous(self, node: Node) -> Node | None:
        """Return the version that this one was made from: the oldest, where there are several."""
        source = self._source[node.index]
        versions = [parent for parent in _data(node) if self._source[parent.index] is source]
        if node.name == "assign":  # through a view of all of it, such as a reshape, the value is it
            is_whole = (
                len(versions) == 2 and versions[1] is node.args[3] and versions[1].size == node.size
            )
            return versions[is_whole] if versions else None
        return min(versions, key=lambda parent: self._version[parent.index], default=None)


def _data(node: Node) -> tuple[Node, ...]:
    """Return a node's parents, without those that only say where to read or write."""
    if node.name == "getitem":
        return node.parents[:1]
    if node.name == "assign" and len(node.parents) > 1:
        value = node.args[3]
        return (
            (node.args[0], value)
            if type(value) is Node
            else node.parents[:1] + tuple(parent for parent in node.parents[1:] if parent.is_float)
        )
    return node.parents


def _moves_plain_number(node: Node) -> bool:
    """Return whether it is the first update of what started as a plain number, such as `b = 0`."""
    return node.name in _SUMS and type(node.args[0]) is not Node and is_self_assignment(node)


def _continues_update(node: Node) -> bool:
    return node.name == "assign" or (node.name in _SUMS and len(node.parents) == 2)


def meets_list(node: Node) -> bool:
    """Return whether it is a product with a plain list, which is data that has no node."""
    if node.name not in PRODUCTS:
        return False
    return any(
        type(a) in (list, tuple) and a and type(a[0]) in (int, float, list) for a in node.args[:2]
    )


def _is_zeroed(node: Node) -> bool:
    """Return whether it is `0 * W`, which keeps nothing of W but its shape."""
    return node.name == "mul" and any(type(arg) in (int, float) and arg == 0 for arg in node.args)


def _is_unpacked_draw(node: Node) -> bool:
    """Return whether it is one weight of `u, v = uniform(size=2)`, with a life of its own."""
    is_part = node.name == "getitem" and not node.shape and node.parents[0].name == "random"
    return is_part and node.site.statement is node.parents[0].site.statement


def _is_noise(node: Node, sources: list[VersionedArray | None]) -> bool:
    """Return whether it combines draws on one line, as some initialisers do."""
    return node.name not in PRODUCTS and all(
        source and source.origin.site.statement is node.site.statement for source in sources
    )


def _is_zero(change: Node, old: Node) -> bool:
    is_known = change.value is not OVERWRITTEN and change.shape == old.shape
    return is_known and not np.any(change.value)


def is_self_assignment(node: Node) -> bool:
    """Return whether its statement replaces a value by this sum, as in `W = W - step`."""
    statement, expression = node.site.statement, node.site.node
    if isinstance(statement, ast.AugAssign):
        return expression is statement
    if not isinstance(statement, ast.Assign) or statement.value is not expression:
        return False
    left = getattr(expression, "left", None)
    return left is not None and ast.unparse(left) == ast.unparse(statement.targets[0])
