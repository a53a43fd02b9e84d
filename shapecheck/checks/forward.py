"""Faults of the forward pass and the first weights, which a right gradient would not reveal."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from shapecheck.checks.dropout import dropout_faults
from shapecheck.checks.faults import Fault
from shapecheck.checks.flow import Flow
from shapecheck.checks.layers import Layer
from shapecheck.checks.roles import Training
from shapecheck.recording.nodes import Node, ancestors, in_order
from shapecheck.recording.replay import Replay


def initial_faults(training: Training, layers: list[Layer]) -> Iterator[Fault]:
    first, last = training.steps[0], training.steps[-1]
    recorded = Replay(first.nodes)
    for parameter in first.parameters:
        if not np.isfinite(recorded.array(parameter.before)).all():
            yield Fault("nan-weights", "initialisation", parameter.before, (parameter,))
            return

    def is_constant(node: Node) -> bool:
        return bool(np.ptp(recorded.array(node)) == 0)

    start = {p.origin: p for p in first.parameters}
    end = {p.origin: p.after or p.before for p in last.parameters}
    for layer, following in pairwise(layers):
        own, next_ones = (start.get(each.weights.origin) for each in (layer, following))
        if layer.units < 2 or not own or not next_ones or own.origin not in end:
            continue
        # Units part as soon as their weights differ on either side, unless training is blocked.
        trained = [end[own.origin]] if end[own.origin].index > layer.Z.index else []
        if is_constant(own.before) and any(map(is_constant, [next_ones.before, *trained])):
            yield Fault("symmetric-weights", "initialisation", own.before, (layer.weights,))
            return


def forward_faults(replay: Replay, forward: set[Node], layers: list[Layer]) -> Iterator[Fault]:
    if layers and (division := _misplaced_softmax(layers[-1], replay, forward)):
        yield Fault("softmax-axis", "forward", division)
    elif layers and layers[-1].activation == "softmax" and (exp := _unshifted(layers[-1])):
        yield Fault("unshifted-softmax", "forward", exp, severity="note")
    yield from dropout_faults(forward)
    for layer, following in pairwise(layers):
        is_linear = layer.activation == "linear"
        if is_linear and layer.Z in ancestors([following.inputs], forward.__contains__):
            yield Fault("missing-activation", "forward", layer.Z, (layer.weights,), "note")
            break


def _unshifted(last: Layer) -> Node | None:
    between = ancestors([last.A], lambda node: node.index > last.Z.index)
    return next((n for n in in_order(between) if n.name == "exp" and n.parents[0] is last.Z), None)


def _misplaced_softmax(last: Layer, replay: Replay, forward: set[Node]) -> Node | None:
    """Return the sum of an output softmax under which an example's outputs do not add up to 1."""
    for node in in_order(forward):
        if node.index < last.Z.index or node.name != "truediv" or node.shape != last.Z.shape:
            continue
        if len(node.parents) != 2 or node.parents[0].name != "exp":
            continue
        below = ancestors(node.parents[1:], lambda each: each.index > last.Z.index)
        total = next((n for n in in_order(below) if n.name in ("sum", "builtin_sum")), None)
        if total and total.parents[0].size > node.size:
            continue  # it is one class's share, in a loop over the classes
        if total and last.Z in ancestors([node], lambda each: each.index >= last.Z.index):
            sums = last.columns(replay.array(node)).sum(axis=0)
            is_wrong = np.isfinite(sums).all() and not np.allclose(sums, 1, atol=1e-2)
            return total if is_wrong else None
    return None


def crossed_labels(flow: Flow, nodes: set[Node]) -> Iterator[Fault]:
    """Yield where a column of outputs meets a row of labels, and gives a square."""
    for node in in_order(nodes):
        if len(node.parents) != 2 or len(node.shape) != 2 or node.shape[0] != node.shape[1]:
            continue
        live = [parent for parent in node.parents if parent in flow.reach]
        is_crossed = all(parent.size == node.shape[0] > 1 for parent in node.parents)
        if not is_crossed or len(live) != 1 or live[0] in flow.alone:
            continue
        if node.name == "sub" or (node.name == "mul" and live[0].name == "log"):
            yield Fault("outer-broadcast", "backward" if node in flow.used else "cost", node)
            return
