"""L2 and dropout, each beside its backward step."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float
from numpy import ndarray
from numpy.typing import DTypeLike

from dnn_reference.activations import Units
from shapecheck.shapes import Parameters, checked


@checked
def l2_cost(parameters: Parameters, lambd: float, m: int) -> float:
    """λ / 2m times the sum of every squared weight. Biases go free."""
    weights = (W for name, W in parameters.items() if name.startswith("W"))
    return lambd / (2 * m) * sum(float(np.vdot(W, W)) for W in weights)


@checked
def l2_backward(
    W: Float[ndarray, "n_l n_prev"], lambd: float, m: int
) -> Float[ndarray, "n_l n_prev"]:
    """λ W / m, which adds to dW"""
    dW: ndarray = float(lambd / m) * W
    return dW


def dropout_masks(
    layer_dims: Sequence[int],
    m: int,
    keep_prob: float,
    rng: np.random.RandomState | np.random.Generator,
    dtype: DTypeLike = np.float64,
) -> list[Float[ndarray, "_ m"]]:
    """D for each hidden layer: 0 for a dropped unit, and 1 / keep_prob so that A keeps its mean."""
    if keep_prob == 1:
        return []
    kept = (rng.random((n_l, m)) < keep_prob for n_l in layer_dims[1:-1])
    return [(D / keep_prob).astype(dtype, copy=False) for D in kept]


@checked
def dropout(A: Units, D: Units) -> Units:
    """A * D"""
    A_kept: Units = A * D
    return A_kept


@checked
def dropout_backward(dA: Units, D: Units) -> Units:
    """dA * D, with the D of the forward pass"""
    dA_kept: Units = dA * D
    return dA_kept
