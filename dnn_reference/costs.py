"""The cost that goes with each kind of output, and the one backward step that they share."""

from typing import Any, TypeAlias

import numpy as np
from jaxtyping import Float, Shaped
from numpy import ndarray

from dnn_reference.options import choose
from shapecheck.shapes import checked

Outputs: TypeAlias = Float[ndarray, "n_y m"]
Labels: TypeAlias = Shaped[ndarray, "n_y m"]  # float, integer or boolean


def _binary_cross_entropy(AL: Outputs, Y: Outputs, Z: Outputs | None) -> Outputs:
    """-Y log(AL) - (1 - Y) log(1 - AL)"""
    if Z is None:
        limits = np.finfo(AL.dtype)  # the nearest that AL can come to 0 and to 1
        log_yes = np.log(np.maximum(AL, limits.tiny))
        log_no = np.log(np.maximum(1 - AL, limits.epsneg))
    else:
        log_yes, log_no = -np.logaddexp(0, -Z), -np.logaddexp(0, Z)
    losses: Outputs = -Y * log_yes - (1 - Y) * log_no
    return losses


def _cross_entropy(AL: Outputs, Y: Outputs, Z: Outputs | None) -> Outputs:
    """-Y log(AL), for one-hot columns of Y"""
    if Z is None:
        log_AL = np.log(np.maximum(AL, np.finfo(AL.dtype).tiny))
    else:
        Z = Z - Z.max(axis=0, keepdims=True)
        log_AL = Z - np.log(np.exp(Z).sum(axis=0, keepdims=True))
    losses: Outputs = -Y * log_AL
    return losses


def _half_squared_error(AL: Outputs, Y: Outputs, Z: Outputs | None) -> Outputs:
    """(AL - Y)² / 2"""
    losses: Outputs = (AL - Y) ** 2 / 2
    return losses


LOSSES = {
    "sigmoid": _binary_cross_entropy,
    "softmax": _cross_entropy,
    "linear": _half_squared_error,
}


@checked
def compute_cost(
    AL: Outputs, Y: Labels, *, output: str = "sigmoid", logits: Outputs | None = None
) -> np.floating[Any]:
    """J = the sum of the losses / m, for the loss that suits the `output` activation.

    Once AL has rounded to 0 or 1 it no longer tells how wrong it is, and J is a finite lower
    bound. With `logits`, the last layer's Z, J is true there too.
    """
    losses = choose("output", output, LOSSES)(AL, Y.astype(AL.dtype, copy=False), logits)
    cost: np.floating[Any] = losses.sum(axis=0).mean()
    return cost


@checked
def cost_backward(AL: Outputs, Y: Labels) -> Outputs:
    """dZ_L = AL - Y, for each of the three outputs with its own cost.

    Going by way of dAL = -Y / AL + ... would divide by zero at a saturated output.
    """
    dZ: Outputs = AL - Y.astype(AL.dtype, copy=False)
    return dZ
