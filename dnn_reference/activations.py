"""Each activation A = g(Z), beside its backward step dZ = dA * g'(Z). The cache is Z."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
from jaxtyping import Float
from numpy import ndarray

from shapecheck.shapes import checked

# Z, A, dZ and dA all have one row for each unit and one column for each example.
Units: TypeAlias = Float[ndarray, "n_l m"]

LEAK = 0.01


@checked
def relu(Z: Units) -> tuple[Units, Units]:
    """A = max(0, Z)"""
    return np.maximum(Z, 0), Z


@checked
def relu_backward(dA: Units, cache: Units) -> Units:
    """dZ = dA where Z > 0, and 0 elsewhere"""
    Z = cache
    dZ: Units = dA * (Z > 0)
    return dZ


@checked
def leaky_relu(Z: Units) -> tuple[Units, Units]:
    """A = max(0.01 Z, Z)"""
    return np.maximum(LEAK * Z, Z), Z


@checked
def leaky_relu_backward(dA: Units, cache: Units) -> Units:
    """dZ = dA where Z > 0, and 0.01 dA elsewhere"""
    Z = cache
    return np.where(Z > 0, dA, LEAK * dA)


@checked
def tanh(Z: Units) -> tuple[Units, Units]:
    """A = tanh(Z)"""
    return np.tanh(Z), Z


@checked
def tanh_backward(dA: Units, cache: Units) -> Units:
    """dZ = dA (1 - A²)"""
    A, _ = tanh(cache)
    dZ: Units = dA * (1 - A**2)
    return dZ


@checked
def sigmoid(Z: Units) -> tuple[Units, Units]:
    """A = 1 / (1 + exp(-Z)), which is also exp(Z) / (1 + exp(Z))"""
    E = np.exp(-np.abs(Z))  # at most 1: each sign of Z takes the form that cannot overflow
    return np.where(Z >= 0, 1, E) / (1 + E), Z


@checked
def sigmoid_backward(dA: Units, cache: Units) -> Units:
    """dZ = dA A (1 - A)"""
    A, _ = sigmoid(cache)
    dZ: Units = dA * A * (1 - A)
    return dZ


@checked
def softmax(Z: Units) -> tuple[Units, Units]:
    """A = exp(Z) / sum(exp(Z)), summed down each column"""
    E = np.exp(Z - Z.max(axis=0, keepdims=True))  # the shift cancels, and prevents overflow
    return E / E.sum(axis=0, keepdims=True), Z


@checked
def softmax_backward(dA: Units, cache: Units) -> Units:
    """dZ = A (dA - sum(dA A)), since each unit depends on its whole column"""
    A, _ = softmax(cache)
    dZ: Units = A * (dA - np.sum(dA * A, axis=0, keepdims=True))
    return dZ


@checked
def identity(Z: Units) -> tuple[Units, Units]:
    """A = Z, the activation that is named "linear"."""
    return Z.copy(), Z


@checked
def identity_backward(dA: Units, cache: Units) -> Units:
    """dZ = dA"""
    return dA.copy()


class Activation(NamedTuple):
    forward: Callable[[Units], tuple[Units, Units]]
    backward: Callable[[Units, Units], Units]


ACTIVATIONS = {
    "relu": Activation(relu, relu_backward),
    "leaky_relu": Activation(leaky_relu, leaky_relu_backward),
    "tanh": Activation(tanh, tanh_backward),
    "sigmoid": Activation(sigmoid, sigmoid_backward),
    "softmax": Activation(softmax, softmax_backward),
    "linear": Activation(identity, identity_backward),
}
