"""What the program does with the trained weights: is it the same network, and is it read right?"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from shapecheck.checks.flow import Flow
from shapecheck.checks.layers import Layer, dense_layers
from shapecheck.checks.points import generic_point
from shapecheck.checks.roles import Parameter, Read, Step
from shapecheck.learning.network import Network
from shapecheck.recording.derivatives import SAME_ELEMENTS
from shapecheck.recording.nodes import PRODUCTS, Node, ancestors, in_order
from shapecheck.recording.replay import Replay, ReplayError

_COMPARISONS = {"eq", "ne", "equal", "not_equal"}
_SAME_VALUES = SAME_ELEMENTS | {"getitem", "view", "assign", "mul", "truediv"}
_DECISIONS = {"argmax", "round", "around", "rint", "gt", "ge", "lt", "le"}
_SOME_NEGATIVE = 32  # values, among which a leak is sure to show
_MOST_ELEMENTS = 100_000_000  # in one pass; a plot's fine grid may be too large to hold twice


@dataclass(frozen=True)
class Prediction:
    """A pass that reads the trained parameters, and trains nothing."""

    flow: Flow
    layers: list[Layer]  # all of the network's, or none where it does not chain them
    reads: dict[Node, Read]  # the first of each parameter, by its origin in the training
    is_in_loop: bool


class LayerDifference(NamedTuple):
    kind: Literal["activation", "no-bias", "crossed-bias", "bias-on-weights", "dropout"]
    node: Node
    number: int  # of the layer, from 1
    activations: tuple[str | None, str | None] = None, None  # as trained, and as used


def predictions(network: Network) -> Iterator[Prediction]:
    """Yield the passes after the training, and the first that its own loop makes to report."""
    steps = network.judgement.training.steps
    recorded = Replay(steps[-1].nodes)
    trained = {p.origin: np.asarray(recorded[p.after]) for p in steps[-1].parameters if p.after}
    passes = [(step, _twins(step, trained)) for step in network.seen.run.untrained]
    passes += [(step, _read_besides(steps[0], step)) for step in steps[1:2]]
    for step, twins in passes:
        if not twins:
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
        is_same = [twins[x.weights] for x in layers] == [x.weights.origin for x in network.layers]
        reads = {origin: parameter.reads[0] for parameter, origin in twins.items()}
        yield Prediction(flow, layers if is_same and is_chained else [], reads, step in steps)


def _read_besides(step: Step, following: Step) -> dict[Parameter, Node]:
    """Return a step's new parameters, each as first read by code that no gradient comes from."""
    trains = {(node.site, node.callers) for each in (step, following) for node in Flow(each).used}
    versions = {p.after: p for p in step.parameters if p.after}
    found: dict[Parameter, Read] = {}
    for node in following.nodes[min(node.index for node in versions) : following.end]:
        for operand in (parent for parent in node.parents if parent in versions):
            if node.name in SAME_ELEMENTS:
                versions[node] = versions[operand]
            elif len(set(node.parents)) > 1 and (node.site, node.callers) not in trains:
                found.setdefault(versions[operand], Read(node, operand))
    return {
        Parameter(p.origin, p.after, (found[p],)): p.origin
        for p in step.parameters
        if p in found and p.after
    }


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
    if misplaced := next(_misplaced_biases(network, prediction), None):
        return misplaced
    layers = prediction.layers
    # One product with the weights may be a projection or their norm, and a loop may log anything.
    is_doubtful = len(layers) == 1 or prediction.is_in_loop
    if not layers or (is_doubtful and not _decides(prediction)):
        return None
    for number, (trained, used) in enumerate(zip(network.layers, layers, strict=True), 1):
        if trained.bias and not used.bias and not _is_shifted(used.Z, trained.bias, prediction):
            return LayerDifference("no-bias", used.Z, number)
        if number == len(layers):  # the last activation keeps the order of the scores
            break
        if _has_other_activation(trained, used):
            activations = trained.activation, used.activation
            return LayerDifference("activation", used.A, number, activations)
        draw = _dropout(used.Z, layers[number].inputs, prediction.flow)
        if draw and _decides(prediction) and not prediction.is_in_loop:
            return LayerDifference("dropout", draw, number)
    return None


def _has_other_activation(trained: Layer, used: Layer) -> bool:
    names = {trained.activation, used.activation}
    if names == {"relu", "leaky_relu"}:
        return min(trained.Z.size, used.Z.size) >= _SOME_NEGATIVE
    return len(names) == 2 and None not in names


def _misplaced_biases(network: Network, prediction: Prediction) -> Iterator[LayerDifference]:
    """Yield where a bias is added, but not as one number to each output of its layer's product."""
    for number, layer in enumerate(network.layers, 1):
        weights = prediction.reads.get(layer.weights.origin)
        bias = prediction.reads.get(layer.bias.origin) if layer.bias else None
        if not weights or not bias or bias.node.name != "add" or bias.operand.size == 1:
            continue
        users = (node for node in prediction.flow.reach if bias.node in node.parents)
        is_one_example = weights.node.size == bias.operand.size < bias.node.size
        if bias.node is weights.node and any(node.name in PRODUCTS for node in users):
            yield LayerDifference("bias-on-weights", bias.node, number)
        elif weights.node in bias.node.parents and is_one_example:
            yield LayerDifference("crossed-bias", bias.node, number)


def _is_shifted(product: Node, bias: Parameter, prediction: Prediction) -> bool:
    """Return whether anything is added to a product: a bias may be a plain number, or a copy."""
    forms = {product}
    for node in prediction.flow.nodes[product.index :]:
        if not forms.isdisjoint(node.parents):
            if node.name == bias.reads[0].node.name:
                return True
            forms |= {node} if node.name in _SAME_VALUES else set()
    return bias.origin in prediction.reads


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
