"""What a step may be descending: a cost that the code computes, or else a usual loss."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from shapecheck.checks.flow import Flow, descendants
from shapecheck.checks.versions import is_self_assignment
from shapecheck.recording.derivatives import SAME_ELEMENTS, unbroadcast
from shapecheck.recording.nodes import PRODUCTS, Array, Node, ancestors, in_order, mapped
from shapecheck.recording.replay import Replay

_MOST_CANDIDATES = 4  # of each kind
_LOGS = {"log", "log2", "log10", "log1p", "logaddexp", "logsumexp", "xlogy", "log_softmax"}


class Loss(NamedTuple):
    name: str
    value: Callable[[Array, Array], Any]  # of each output beside its label
    derivative: Callable[[Array, Array], Any]
    fits: Callable[[Array, Array], Any]


def _is_probability(a: Array, y: Array) -> bool:
    return bool(((a > 0) & (a < 1)).all() and (y >= 0).all() and (y <= 1).all())


SQUARED = Loss("squared error", lambda a, y: (a - y) ** 2 / 2, np.subtract, lambda a, y: True)
CATEGORICAL = Loss(
    "cross-entropy", lambda a, y: -y * np.log(a), lambda a, y: -y / a, _is_probability
)
BINARY = Loss(
    "binary cross-entropy",
    lambda a, y: -y * np.log(a) - (1 - y) * np.log1p(-a),
    lambda a, y: (a - y) / (a * (1 - a)),
    _is_probability,
)
ABSOLUTE = Loss(
    "absolute error", lambda a, y: abs(a - y), lambda a, y: np.sign(a - y), SQUARED.fits
)
USUAL_LOSSES = (BINARY, CATEGORICAL, SQUARED, ABSOLUTE)


class Pair(NamedTuple):
    """An output, and the node at which it meets its labels."""

    output: Node
    node: Node
    labels: Any  # a node or a number; None where 1 is subtracted at each true class
    weights: Node | None = None  # of the examples, by which their errors are multiplied

    def weighted(self, replay: Replay, terms: Any) -> Any:
        return terms if self.weights is None else terms * replay.array(self.weights)

    def values(self, replay: Replay) -> tuple[Array, Array]:
        a = replay.array(self.output)
        if self.labels is None:
            return a, np.rint(a - replay.array(self.node))
        y = np.asarray(mapped(self.labels, lambda x: replay[x] if type(x) is Node else x), float)
        return a, -y if self.node.name == "truediv" and (y <= 0).all() else y


@dataclass(frozen=True, eq=False)
class Objective:
    costs: tuple[Node, ...] = ()  # the code's own, which are added up
    loss: Loss | None = None
    pairs: tuple[Pair, ...] = ()
    is_binding: bool = False  # it is plainly a loss, and of the examples that the step learns from
    weights: dict[Node, float] = field(default_factory=dict)  # of the costs, where they are not 1

    @property
    def nodes(self) -> list[Node]:
        return list(self.costs or [pair.output for pair in self.pairs])

    def seeds(self, replay: Replay) -> dict[Node, Any]:
        """Return its derivative with respect to each of its nodes."""
        if self.loss is None:
            return dict.fromkeys(self.costs, 1.0) | self.weights
        seeds: dict[Node, Any] = {}
        for pair in self.pairs:
            terms = pair.weighted(replay, self.loss.derivative(*pair.values(replay)))
            g = unbroadcast(terms, pair.output.shape)
            seeds[pair.output] = seeds.get(pair.output, 0) + g
        return seeds

    def value(self, replay: Replay) -> float:
        replay.compute(self.nodes)
        if self.loss is None:
            return float(sum(w * replay.array(n).sum() for n, w in self.seeds(replay).items()))
        terms = (p.weighted(replay, self.loss.value(*p.values(replay))) for p in self.pairs)
        return float(sum(each.sum() for each in terms))


def _call(node: Node) -> tuple[object, ...]:
    """Return what is the same in each turn of a loop over examples."""
    return node.site, node.callers


def pair_groups(flow: Flow) -> list[tuple[Pair, ...]]:
    """Return where the backward pass may start: each place, with its pair for every example."""
    groups: dict[tuple[object, ...], list[Pair]] = {}
    writes: dict[Node, Pair] = {}
    for node in in_order(flow.reach):
        if node in flow.backward or node in flow.after_update or not flow.is_live(node):
            continue
        if pair := _as_pair(flow, node, writes):
            writes[node] = pair
            group = groups.setdefault(_call(node), [])
            if group and pair.labels is None and group[-1].output is pair.output:
                group.pop()  # one write for each example, into the same array
            group.append(pair)
    found = [tuple(g) for g in groups.values() if any(pair.node in flow.used for pair in g)]
    deepest = max((flow.reach[group[0].output].bit_count() for group in found), default=0)
    found = [g for g in found if any(flow.reach[p.output].bit_count() >= deepest for p in g)]
    found = sorted(found, key=lambda group: _doubt(group[0]))[:_MOST_CANDIDATES]
    return found + [weighted for group in found[:1] if (weighted := _weighted(flow, group))]


def _weighted(flow: Flow, group: tuple[Pair, ...]) -> tuple[Pair, ...] | None:
    """Return the pairs with the constants that multiply their differences next, as masks do."""
    scaled = {pair.node: pair for pair in group}
    weights: dict[Pair, Node] = {}
    for node in in_order(flow.used):
        pair = next((scaled[parent] for parent in node.parents if parent in scaled), None)
        if pair is None or node.name not in ("mul", "truediv") or node.shape != pair.node.shape:
            continue
        others = [parent for parent in node.parents if parent not in scaled]
        if not others:
            scaled[node] = pair
        elif node.name == "mul" and others[0] not in flow.reach and others[0] is not pair.labels:
            weights.setdefault(pair, others[0])
    if len(weights) < len(group):
        return None
    return tuple(pair._replace(weights=weights[pair]) for pair in group)


def _doubt(pair: Pair) -> int:
    if pair.labels is None or type(pair.labels) is Node:
        return {"truediv": 1, "mul": 2, "add": 3}.get(pair.node.name, 0)
    return 4


def _as_pair(flow: Flow, node: Node, writes: dict[Node, Pair]) -> Pair | None:
    if node.name == "assign":
        target, value = node.args[0], node.args[3]
        if type(value) is Node and value.name in ("sub", "add") and len(value.parents) == 1:
            earlier = writes.get(target)
            output = earlier.output if earlier and earlier.labels is None else target
            return Pair(_unwrapped(output), node, None) if output in flow.reach else None
        return None
    if node.name not in ("sub", "truediv", "add", "mul") or len(node.args) != 2:
        return None
    live = [type(arg) is Node and arg in flow.reach for arg in node.args]
    if live[0] == live[1] or (node.name == "truediv" and live[0]):
        return None
    output, labels = node.args if live[0] else node.args[::-1]
    if output in flow.alone or not output.is_float:
        return None
    if node.name in ("add", "mul"):  # -y + a, or y * (1 / a)
        return _indirect_pair(node, output, labels)
    if type(labels) is not Node and not _is_label(node, labels):
        return None
    while node.name == "truediv" and output.name in ("add", "clip") and len(output.parents) == 1:
        output = output.parents[0]  # a guard against dividing by 0
    return Pair(output, node, labels)


def _indirect_pair(node: Node, output: Node, labels: Any) -> Pair | None:
    if type(labels) is not Node:
        return None
    if node.name == "add" and labels.name == "neg":
        return Pair(output, node, labels.parents[0])
    if node.name == "add" and output.name == "neg":
        return Pair(output.parents[0], node, labels)
    if node.name == "mul" and output.name == "truediv" and type(output.args[0]) is not Node:
        return Pair(output.parents[0], node, labels)
    return None


def _is_label(node: Node, labels: Any) -> bool:
    """Return whether a plain operand may be a label: the 1 of `1 - a` is written out."""
    written = getattr(node.site.node, "left" if node.args[0] is labels else "right", None)
    written = node.site.node.value if isinstance(node.site.node, ast.AugAssign) else written
    is_numeric = isinstance(labels, int | float | np.generic | list | tuple)
    return is_numeric and not isinstance(written, ast.Constant)


def _unwrapped(node: Node) -> Node:
    while node.name in ("copy", "array") and node.parents[0].shape == node.shape:
        node = node.parents[0]
    return node


def usual_objectives(groups: list[tuple[Pair, ...]], replay: Replay) -> Iterator[Objective]:
    for pairs in groups:
        a, y = pairs[0].values(replay)
        losses = [loss for loss in USUAL_LOSSES if loss.fits(a, y)]
        if BINARY in losses and is_normalised(a):
            losses[:2] = CATEGORICAL, BINARY
        elif CATEGORICAL in losses and a.size > 1:
            losses.remove(CATEGORICAL)  # without a softmax, it only pushes every output up
        yield from (Objective(loss=loss, pairs=pairs) for loss in losses)


def is_normalised(a: Array) -> bool:
    """Return whether its rows, its columns or all its elements add up to 1."""
    axes = (None, *range(a.ndim))
    return any(np.allclose(a.sum(axis), 1, atol=1e-4) for axis in axes)


def own_objectives(flow: Flow, groups: list[tuple[Pair, ...]]) -> list[Objective]:
    """Return the scalars that may be the cost, the likeliest first."""
    if (cost := flow.step.cost) is not None and not _is_first_error(flow, cost):
        return [Objective((cost,), is_binding=True)] if cost in flow.reach else []
    found = [
        _objective(flow, nodes, groups) for nodes in _final_scalars(flow, _errors(flow, groups))
    ]
    depth = {o: (max(flow.reach[node].bit_count() for node in o.costs)) for o in found}
    found.sort(key=lambda o: (not o.is_binding, -depth[o], -o.costs[-1].index))
    return found[:_MOST_CANDIDATES]


def _is_first_error(flow: Flow, cost: Node) -> bool:
    """Return whether what a driver took for the cost is where the backward pass starts."""
    is_used = any(node.site is cost.site for node in flow.used)
    return is_used and not _is_loss(flow, ancestors([cost], flow.is_live))


def _final_scalars(flow: Flow, errors: set[Node]) -> list[tuple[Node, ...]]:
    scalars = {
        node
        for node in flow.reach
        if node.size == 1 and node.is_float and flow.is_live(node) and node not in flow.alone
        if node not in flow.backward and node not in flow.after_update
        if node not in flow.used and node not in errors
    }
    # Only those count that a parameter reaches other than through a comparison or an argmax.
    scalars &= descendants(flow.bits, (node for node in in_order(flow.reach) if node.is_float))
    continued = ancestors((p for node in scalars for p in node.parents), flow.reach.__contains__)
    groups: dict[tuple[object, ...], list[Node]] = {}
    for node in in_order(scalars - continued):
        groups.setdefault(_call(node), []).append(node)
    return [tuple(g) if len(g) > 1 else (_compared_cost(flow, g[0]),) for g in groups.values()]


def _compared_cost(flow: Flow, scalar: Node) -> Node:
    """Return the cost in such a value as `abs(last - cost)`, or else the value itself."""
    node = scalar
    while node.name in ("abs", "truediv") and node.parents[0] in flow.reach:
        node = node.parents[0]
    live = [parent for parent in node.parents if parent in flow.reach]
    if node.name != "sub" or node.size > 1 or len(live) != 1 or is_self_assignment(node):
        return scalar
    return live[0] if _is_loss(flow, ancestors(live, flow.is_live)) else scalar


def _errors(flow: Flow, groups: list[tuple[Pair, ...]]) -> set[Node]:
    """Return what is made from the backward pass, past the difference that it starts from."""
    starts = {pair.node for group in groups[:1] for pair in group}
    differences, found = frozenset(starts), set[Node]()
    for node in in_order(flow.reach):
        if not found.isdisjoint(node.parents):
            found.add(node)
        elif not starts.isdisjoint(node.parents):
            is_product = len(set(node.parents) & flow.reach.keys()) > 1 and node.name != "sub"
            is_total = node.name in ("sum", "mean") and node.parents[0] in differences
            (found if (is_product or is_total) and node in flow.used else starts).add(node)
    return found


def _objective(flow: Flow, costs: tuple[Node, ...], groups: list[tuple[Pair, ...]]) -> Objective:
    behind = ancestors(costs, flow.is_live)
    reads = flow.forward_reads & behind
    learned = flow.forward_reads & flow.used
    if groups:
        learned &= ancestors((pair.output for pair in groups[0]), flow.is_live)
    if not reads & learned:
        return Objective(costs)
    covers = learned <= reads or _call_count(reads) == _call_count(learned)
    return Objective(costs, is_binding=covers and _is_loss(flow, behind))


def _call_count(reads: set[Node]) -> int:
    """Return how often the first of the reads was made: once for each example or batch."""
    first = min(reads, key=lambda node: node.index)
    return sum(node.site is first.site and node.shape == first.shape for node in reads)


def _is_loss(flow: Flow, behind: set[Node]) -> bool:
    """Return whether a log or a square follows the last layer. Other scalars are metrics."""
    inner = ancestors(flow.forward_reads & behind, flow.is_live)
    tail = behind - inner - flow.alone
    has_labels = any(
        node.name == "getitem" or any(p not in flow.reach for p in node.parents) or _is_miss(node)
        for node in tail
    )
    return has_labels and any(node.name in _LOGS or _is_square(node) for node in tail)


def _is_miss(node: Node) -> bool:
    plain = [arg for arg in node.args if type(arg) is not Node]
    return node.name == "sub" and bool(plain) and _is_label(node, plain[0])


def _is_square(node: Node) -> bool:
    if node.name == "pow":  # but not `e**-z` or `(1 + exp(-z))**-1`, as in a sigmoid
        return isinstance(node.args[1], int | float) and node.args[1] > 1
    if node.name in ("square", "norm"):
        return True
    if (node.name not in PRODUCTS and node.name != "mul") or len(node.parents) != 2:
        return False
    left, right = (_source(parent) for parent in node.parents)
    return left is right or (left.name == right.name == "sub" and left.parents == right.parents)


def _source(node: Node) -> Node:
    while node.name in SAME_ELEMENTS and len(node.parents) == 1:
        node = node.parents[0]
    return node
