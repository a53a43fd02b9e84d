"""One layer: each forward block, then the backward block that reads its cache.

The layer has n_l units and n_prev inputs, and sees m examples. dA and dZ are m times the
derivative of the mean cost, because 1/m enters at dW and db.
"""

from typing import NamedTuple

from jaxtyping import Float
from numpy import ndarray

from dnn_reference.activations import ACTIVATIONS
from dnn_reference.options import choose
from shapecheck.shapes import checked


class LinearCache(NamedTuple):
    A_prev: Float[ndarray, "n_prev m"]
    W: Float[ndarray, "n_l n_prev"]
    b: Float[ndarray, "n_l 1"]


class LayerCache(NamedTuple):
    linear: LinearCache
    Z: Float[ndarray, "n_l m"]


@checked
def linear_forward(
    A_prev: Float[ndarray, "n_prev m"], W: Float[ndarray, "n_l n_prev"], b: Float[ndarray, "n_l 1"]
) -> tuple[Float[ndarray, "n_l m"], LinearCache]:
    """Z = W A_prev + b"""
    return W @ A_prev + b, LinearCache(A_prev, W, b)


@checked
def parameter_gradients(
    dZ: Float[ndarray, "n_l m"], cache: LinearCache
) -> tuple[Float[ndarray, "n_l n_prev"], Float[ndarray, "n_l 1"]]:
    """dW = dZ A_prevᵀ / m, and db = the sum of dZ over the examples / m"""
    A_prev, _, _ = cache
    m = A_prev.shape[1]
    dW = (dZ / m) @ A_prev.T
    db = dZ.sum(axis=1, keepdims=True) / m
    return dW, db


@checked
def linear_backward(
    dZ: Float[ndarray, "n_l m"], cache: LinearCache
) -> tuple[Float[ndarray, "n_prev m"], Float[ndarray, "n_l n_prev"], Float[ndarray, "n_l 1"]]:
    """dA_prev = Wᵀ dZ, with dW and db"""
    _, W, _ = cache
    dW, db = parameter_gradients(dZ, cache)
    return W.T @ dZ, dW, db


@checked
def linear_activation_forward(
    A_prev: Float[ndarray, "n_prev m"],
    W: Float[ndarray, "n_l n_prev"],
    b: Float[ndarray, "n_l 1"],
    activation: str,
) -> tuple[Float[ndarray, "n_l m"], LayerCache]:
    """A = g(W A_prev + b)"""
    Z, linear_cache = linear_forward(A_prev, W, b)
    A, _ = choose("activation", activation, ACTIVATIONS).forward(Z)
    return A, LayerCache(linear_cache, Z)


@checked
def linear_activation_backward(
    dA: Float[ndarray, "n_l m"], cache: LayerCache, activation: str
) -> tuple[Float[ndarray, "n_prev m"], Float[ndarray, "n_l n_prev"], Float[ndarray, "n_l 1"]]:
    """dZ = dA * g'(Z), and from it dA_prev, dW and db"""
    linear_cache, Z = cache
    dZ = choose("activation", activation, ACTIVATIONS).backward(dA, Z)
    return linear_backward(dZ, linear_cache)
