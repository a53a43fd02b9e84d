"""Which examples a step's inputs and labels are, traced back through slices and shuffles."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from shapecheck.checks.points import other_operand
from shapecheck.learning.network import Network
from shapecheck.learning.picks import Pick
from shapecheck.recording.derivatives import SAME_ELEMENTS
from shapecheck.recording.nodes import Array, Node, ancestors
from shapecheck.recording.replay import Replay

_KEEP_ORDER = SAME_ELEMENTS | {
    *("add", "sub", "mul", "truediv", "neg", "eq", "ne", "gt", "lt", "ge", "le", "where"),
    *("assign", "append", "hstack", "vstack", "concatenate", "insert", "get_dummies"),
}
_FILLERS = {"zeros", "ones", "full", "zeros_like", "ones_like", "arange", "eye", "identity"}
_MOST_BATCHES = 24
_MOST_ELEMENTS = 2_000_000  # of an array whose order can only be told from its values


@dataclass(frozen=True)
class Order:
    """The examples of `root` that a value holds."""

    root: Node
    count: int  # of the root's examples
    indices: Array
    selections: tuple[Node, ...] = ()  # that picked them, the latest first
    picks: tuple[object, ...] = ()  # for each selection, what is equal if another picks alike

    def selected(self, node: Node, whole: Node, count: int, indices: Array, pick: object) -> Order:
        return Order(whole, count, indices, (*self.selections, node), (*self.picks, pick))

    def apart_from(self, other: Order) -> list[Node]:
        """Return its selections that the other has no match for."""
        both = zip(self.selections, self.picks, strict=True)
        return [node for node, pick in both if pick not in other.picks]

    @property
    def is_shuffled(self) -> bool:
        return any(node.name == "shuffle" for node in self.selections)


class BatchOrder(NamedTuple):
    inputs: Order
    labels: Order


class OrderMismatch(NamedTuple):
    rule: str
    node: Node
    batch: BatchOrder
    is_certain: bool  # nothing unrecorded can have put the two in step again


def batches(network: Network) -> list[BatchOrder]:
    """Return the order of the inputs and of the labels in each recorded pass."""
    steps, pair = network.judgement.training.steps, network.pair.node
    reads, replay = network.first_reads, Replay(steps[0].nodes)
    meetings = [
        node
        for node in steps[0].nodes[: steps[-1].end]
        if node.site is pair.site and node.name == pair.name and node.callers == pair.callers
    ]
    found = []
    for node in meetings[:_MOST_BATCHES]:
        before = bisect_left(reads, node.index, key=lambda read: read.node.index)
        inputs, labels = before and other_operand(reads[before - 1]), network.labels_at(node)
        outputs = node.parents[0] if isinstance(network.pair, Pick) else node
        count = outputs.size // (network.reading.units or 1)
        if inputs and labels and count:
            found.append(BatchOrder(_traced(inputs, count, replay), _traced(labels, count, replay)))
    return [batch for batch in found if batch.inputs.count == batch.labels.count > 1]


def mismatch(network: Network, found: list[BatchOrder]) -> OrderMismatch | None:
    """Return where the inputs and their labels come to be different examples."""
    wrong = [batch for batch in found if _differs(batch, network.recorded)]
    if not wrong:
        return None
    inputs, labels = batch = wrong[0]
    offsets = np.concatenate([each.inputs.indices - each.labels.indices for each in found])
    is_shift = np.ptp(offsets) == 0  # as a forecast's labels are
    if is_shift and (inputs.root is labels.root or abs(offsets[0]) <= 1):
        return None
    is_stuck = is_repeated([each.inputs for each in found])
    is_plain = is_stuck or all(map(_picks_blindly, (*inputs.selections, *labels.selections)))
    is_certain = is_plain and not is_shift and _is_whole_story(batch)
    if is_stuck:
        return OrderMismatch("same-example", inputs.selections[0], batch, is_certain)
    if is_repeated([each.labels for each in found]):
        return OrderMismatch("labels-shuffled", labels.selections[0], batch, is_certain)
    own, theirs = inputs.apart_from(labels), labels.apart_from(inputs)
    if not own and not theirs:  # the same selections, in another order
        own = list(inputs.selections)
    shuffles = [node for node in (*theirs, *own) if node.name == "shuffle"]
    node = shuffles[0] if shuffles else own[-1] if len(own) > len(theirs) else theirs[0]
    return OrderMismatch("labels-shuffled", node, batch, is_certain)


def is_repeated(orders: list[Order]) -> bool:
    """Return whether each pass picks its examples anew, and always the same few."""
    first = orders[0]
    picks = {order.selections[0] for order in orders if order.selections}
    is_same = all(np.array_equal(order.indices, first.indices) for order in orders)
    return is_same and len(picks) == len(orders) > 2 and 2 * len(first.indices) <= first.count


def _differs(batch: BatchOrder, recorded: Replay) -> bool:
    inputs, labels = batch
    if not inputs.is_shuffled and not labels.is_shuffled:
        return not np.array_equal(inputs.indices, labels.indices)
    # Equal rows cannot be told apart after a shuffle, so the labels themselves are compared.
    axis = _axis(labels.root, labels.count)
    if axis is None:
        return False
    values = np.moveaxis(recorded.array(labels.root), axis, 0).reshape(labels.count, -1)
    return bool((values[inputs.indices] != values[labels.indices]).any(axis=1).mean() > 0.2)


def _picks_blindly(selection: Node) -> bool:
    """Return whether it slices or draws. Indices from the data may look things up in a table."""
    sources = {node.name for node in ancestors(selection.parents[1:]) if not node.parents}
    is_one = selection.name != "shuffle" and len(selection.shape) < len(selection.parents[0].shape)
    return not is_one and sources <= {"random", "shuffle", "arange"}


def _is_whole_story(batch: BatchOrder) -> bool:
    """Return whether both arrays were complete before either was reordered."""
    inputs, labels = batch
    roots = inputs.root, labels.root
    first = min(node.index for node in (*inputs.selections, *labels.selections))
    return all(root.index < first for root in roots)


def _traced(node: Node, count: int, replay: Replay) -> Order:
    order = Order(node, count, np.arange(count))
    while (earlier := _earlier(order, replay)) is not None:
        order = earlier
    return order


def _earlier(order: Order, replay: Replay) -> Order | None:
    node = order.root
    if node.name == "shuffle" and node.args:
        return _before_shuffle(order, replay)
    if node.name in ("getitem", "view") and node.parents[0].name not in _FILLERS:
        return _before_selection(order, replay)
    if node.name not in _KEEP_ORDER and node.name != "getitem":
        return None
    data = {parent for parent in node.parents if parent.name not in _FILLERS}
    if order.count > 1:
        data = {parent for parent in data if order.count in parent.shape}
    return replace(order, root=data.pop()) if len(data) == 1 else None


def _axis(node: Node, count: int) -> int | None:
    return node.shape.index(count) if node.shape.count(count) == 1 else None


def _before_selection(order: Order, replay: Replay) -> Order | None:
    node, whole = order.root, order.root.parents[0]
    axis = _axis(node, order.count)
    if (order.count > 1 and axis is None) or (node.name == "view" and whole.size > _MOST_ELEMENTS):
        return None
    found = []
    for length, places in _picked(node, replay):
        rows = np.moveaxis(places, axis, 0) if order.count > 1 and axis else places
        rows = rows.reshape(order.count, -1)
        is_along = (rows == rows[:, :1]).all() and (order.count == 1 or np.ptp(rows[:, 0]) > 0)
        found += [(length, rows[:, 0])] if is_along else []
    if not found and order.count == 1:  # a part of one example
        return replace(order, root=whole)
    if len(found) != 1:
        return None
    length, indices = found[0]
    if np.array_equal(indices, np.arange(length)):
        return replace(order, root=whole)
    return order.selected(node, whole, length, indices[order.indices], indices.tobytes())


def _picked(node: Node, replay: Replay) -> Iterator[tuple[int, Array]]:
    """Yield each axis's length, and for each selected element its place along that axis."""
    shape, index = node.parents[0].shape, replay.arguments(node)[0][1]
    assert node.function is not None
    for length, places in zip(shape, np.indices(shape, dtype=np.int32, sparse=True), strict=True):
        if length > 1 and 0 < node.size <= _MOST_ELEMENTS:
            yield length, np.asarray(node.function(np.broadcast_to(places, shape), index))


def _before_shuffle(order: Order, replay: Replay) -> Order | None:
    node, old = order.root, order.root.args[0]
    axis = _axis(node, order.count)
    if axis is None or node.size > _MOST_ELEMENTS or old.shape != node.shape:
        return None
    before, after = (np.moveaxis(replay.array(each), axis, 0) for each in (old, node))
    places = {row.tobytes(): place for place, row in enumerate(before)}
    indices = np.array([places.get(after[index].tobytes(), -1) for index in order.indices])
    return order.selected(node, old, order.count, indices, node) if min(indices) >= 0 else None
