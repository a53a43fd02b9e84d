"""What the program does with the trained weights: is it the same network, and is it read right?"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from shapecheck.checks.flow import Flow
from shapecheck.checks.layers import Layer, dense_layers
from shapecheck.checks.points import generic_point
from shapecheck.checks.roles import Parameter, Step
from shapecheck.learning.network import Network
from shapecheck.recording.derivatives import SAME_ELEMENTS
from shapecheck.recording.nodes import Node, ancestors, in_order
from shapecheck.recording.replay import Replay, ReplayError

_COMPARISONS = {"eq", "ne", "equal", "not_equal"}
_SAME_VALUES = SAME_ELEMENTS | {"getitem", "view", "assign", "mul", "truediv"}
_DECISIONS = {"argmax", "round", "around", "rint", "gt", "ge", "lt", "le"}


_MOST_ELEMENTS = 100_000_000  # in one pass; a plot's fine grid may be too large to hold twice


@dataclass(frozen=True)
class Prediction:
    """The first pass through all of a network's layers after its training."""

    flow: Flow
    layers: list[Layer]
    used: set[Node]  # the origins of the trained parameters that it reads


class LayerDifference(NamedTuple):
    kind: str  # "activation", "bias" or "dropout"
    node: Node
    number: int  # of the layer, from 1
    trained: Layer
    used: Layer


def predictions(network: Network, later: list[Step]) -> Iterator[Prediction]:
    """Yield the passes, in steps that train nothing, which read the weights as trained."""
    last = network.judgement.training.steps[-1]
    recorded = Replay(last.nodes)
    trained = {p.origin: np.asarray(recorded[p.after]) for p in last.parameters if p.after}
    for step in later:
        twins = _twins(step, trained)
        if not twins or not network.layers:
            continue
        flow = Flow(replace(step, parameters=tuple(twins), constants=()))
        if sum(node.size for node in flow.reach) > _MOST_ELEMENTS:
            continue
        try:
            replay = Replay(flow.nodes, generic_point(flow, np.random.default_rng(0)))
            layers = dense_layers(flow, replay, set(flow.reach))
        except ReplayError:
            continue
        is_chained = all(a.Z in ancestors([b.inputs]) for a, b in pairwise(layers))
        same = [twins[each.weights] for each in layers] == [
            t.weights.origin for t in network.layers
        ]
        if same and is_chained:
            yield Prediction(flow, layers, set(twins.values()))


def _twins(step: Step, trained: dict[Node, np.ndarray]) -> dict[Parameter, Node]:
    recorded, found = Replay(step.nodes), {}
    for constant in step.constants:
        for origin, value in trained.items():
            if constant.origin.shape == value.shape and np.array_equal(
                recorded[constant.origin], value
            ):
                found[constant] = origin
    return found


def difference(network: Network, prediction: Prediction) -> LayerDifference | None:
    """Return the first layer that is not computed as it was trained."""
    layers = prediction.layers
    if len(layers) == 1 and not _decides(prediction):
        return None  # one product with the weights may be a projection, or their norm
    for number, (trained, used) in enumerate(zip(network.layers, layers, strict=True), 1):
        if trained.bias and not used.bias and not _is_shifted(used.Z, trained.bias, prediction):
            return LayerDifference("bias", used.Z, number, trained, used)
        if number == len(layers):  # the last activation keeps the order of the scores
            break
        if trained.activation and used.activation and trained.activation != used.activation:
            return LayerDifference("activation", used.A, number, trained, used)
        draw = _dropout(used.Z, layers[number].inputs, prediction.flow)
        if draw and _decides(prediction):
            return LayerDifference("dropout", draw, number, trained, used)
    return None


def _is_shifted(product: Node, bias: Parameter, prediction: Prediction) -> bool:
    """Return whether anything is added to a product: a bias may be a plain number, or a copy."""
    forms = {product}
    for node in prediction.flow.nodes[product.index :]:
        if not forms.isdisjoint(node.parents):
            if node.name == bias.reads[0].node.name:
                return True
            forms |= {node} if node.name in _SAME_VALUES else set()
    return bias.origin in prediction.used


def _dropout(Z: Node, inputs: Node, flow: Flow) -> Node | None:
    """Return the draw behind a mask that switches some units off between two layers."""
    recorded = Replay(flow.nodes)
    between = ancestors([inputs], lambda node: node.index > Z.index)
    for mask in in_order(between - flow.reach.keys()):
        draws = [node for node in ancestors([mask]) if node.name == "random"]
        is_used = any(mask in node.parents and node in flow.reach for node in between)
        if draws and is_used and mask.size > 1 and not recorded.array(mask).all():
            return draws[0]
    return None


def _decides(prediction: Prediction) -> bool:
    """Return whether classes are read off its outputs, and not only a cost or a spread."""
    last = prediction.layers[-1].Z
    reached = Replay(prediction.flow.nodes, {last: None}).reached
    passes = [r for r in prediction.layers[-1].weights.reads if r.node.shape == last.shape]
    is_averaged = len(passes) > 2 and prediction.layers[-1].examples > 1
    return not is_averaged and any(node.name in _DECISIONS for node in reached)


def wrong_argmax(last: Layer, nodes: list[Node]) -> tuple[Node, Node] | None:
    """Return an argmax of a batch's outputs that is not one for each example, and its use."""
    if min(last.units, last.examples) < 2 or last.units == last.examples:
        return None
    outputs = Replay(nodes, {last.Z: None}).reached
    for use in (node for node in nodes if node.name in _COMPARISONS and node in outputs):
        for node in use.parents:
            if node.name == "argmax" and node in outputs and use.size > 1:
                is_of_batch = sorted(node.parents[0].shape) == sorted(last.Z.shape)
                if is_of_batch and node.size != last.examples:
                    return node, use
    return None
