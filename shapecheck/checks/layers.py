"""A step's dense layers, as far as it has them: to name things, and to draw them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shapecheck.checks.flow import Flow
from shapecheck.checks.points import is_weight, other_operand
from shapecheck.checks.roles import Parameter
from shapecheck.recording.derivatives import SAME_ELEMENTS
from shapecheck.recording.nodes import PRODUCTS, Array, Node, in_order
from shapecheck.recording.replay import Replay

_MOST_TRIED = 40  # values between two layers
_SAMPLE = 64  # examples that are compared


def _softmax(Z: Array) -> Array:
    E = np.exp(Z - Z.max(axis=0))
    return np.asarray(E / E.sum(axis=0))


def _leaky(Z: Array, A: Array) -> Array:
    ratios = (A / Z)[Z < 0]
    is_shown = Z.size > 1 and ratios.size > 0  # one number is a multiple of any other
    return np.where(Z > 0, Z, Z * ratios[0]) if is_shown and 0 < ratios[0] < 1 else Z * np.nan


# Each takes Z and the supposed A, with a column for each example.
ACTIVATIONS: dict[str, Callable[[Array, Array], Any]] = {
    "softmax": lambda Z, A: _softmax(Z) if len(Z) > 1 else Z * np.nan,
    "sigmoid": lambda Z, A: 1 / (1 + np.exp(-Z)),
    "tanh": lambda Z, A: np.tanh(Z),
    "relu": lambda Z, A: np.maximum(Z, 0),
    "leaky_relu": _leaky,
}
_LINEAR = SAME_ELEMENTS | {"append", "hstack", "vstack", "concatenate", "insert", "assign"}


@dataclass(frozen=True, eq=False)
class Layer:
    weights: Parameter
    bias: Parameter | None
    inputs: Node
    Z: Node
    A: Node
    activation: str | None  # "linear" where it has none, and None where it is no usual one
    by_column: bool  # its examples are columns
    units: int

    @property
    def examples(self) -> int:
        return self.weights.reads[0].node.size // max(self.units, 1)

    def columns(self, value: Array) -> Array:
        """Return a value of Z's size with a column for each example."""
        return value.reshape(self.units, -1) if self.by_column else value.reshape(-1, self.units).T


def dense_layers(flow: Flow, replay: Replay, forward: set[Node]) -> list[Layer]:
    """Return the layers whose weights are matrices in a product, from the first to the last."""
    consumers: dict[Node, list[Node]] = {}
    for node in in_order(forward):
        for parent in node.parents:
            consumers.setdefault(parent, []).append(node)
    biases = {r.node: p for p in flow.parameters for r in p.reads if r.node.name in ("add", "sub")}
    layers = []
    for weights in filter(is_weight, flow.parameters):
        read = next((read for read in weights.reads if read.node in forward), None)
        inputs = read and other_operand(read)
        if read is None or inputs is None or read.node.name not in ("dot", "matmul", "inner"):
            continue
        if len(read.operand.shape) > 2 or len(read.node.shape) > 2:
            continue
        Z, bias, is_transposed = _with_bias(read.node, consumers, biases)
        is_matrix, shape = len(read.operand.shape) == 2, read.node.shape
        by_column = is_matrix and read.node.parents[0] is read.operand
        units = shape[0 if by_column else -1] if shape and len(read.operand.shape) != 1 else 1
        if is_matrix and len(shape) == 2 and is_transposed:
            by_column = not by_column
        layer = Layer(weights, bias, inputs, Z, Z, None, by_column, units)
        layers.append(_activated(layer, replay, consumers))
    return layers


def _with_bias(
    product: Node, consumers: dict[Node, list[Node]], biases: dict[Node, Parameter]
) -> tuple[Node, Parameter | None, bool]:
    """Return Z, its bias, and whether the product is transposed first: `(W.T @ X.T).T + b`."""
    node, is_transposed = product, False
    while following := consumers.get(node):
        node = following[0]
        if node in biases:
            return node, biases[node], is_transposed
        if node.name not in SAME_ELEMENTS:
            break
        is_transposed ^= node.name == "transpose"
    return product, None, False


def _activated(layer: Layer, replay: Replay, consumers: dict[Node, list[Node]]) -> Layer:
    between, seen = [layer.Z], {layer.Z}
    for node in between:
        for later in consumers.get(node, ()):
            if later not in seen and later.name not in PRODUCTS and len(seen) < _MOST_TRIED:
                seen.add(later)
                between.append(later)
    name, A = None, layer.Z
    if 0 < layer.Z.size == layer.units * layer.examples:
        Z = layer.columns(replay.array(layer.Z))[:, :_SAMPLE]
        shaped = [n for n in in_order(between[1:]) if n.shape == layer.Z.shape and n.is_float]
        found = ((_recognised(Z, layer.columns(replay.array(n))[:, :_SAMPLE]), n) for n in shaped)
        name, A = next(((name, n) for name, n in found if name), (None, layer.Z))
    if name is None and all(node.name in _LINEAR for node in between[1:]):
        name = "linear"
    return replace(layer, A=A, activation=name)


def _recognised(Z: Array, A: Array) -> str | None:
    with np.errstate(all="ignore"):
        errors = {name: abs(g(Z, A) - A).max() for name, g in ACTIVATIONS.items()}
    # Near 0, tanh is close to a ReLU that is on.
    return min(
        (name for name in errors if errors[name] < 1e-5), key=errors.__getitem__, default=None
    )
