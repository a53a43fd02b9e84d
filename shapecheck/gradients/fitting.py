"""Fit one array as a multiple of another."""

from typing import NamedTuple

import numpy as np

Array = np.ndarray
_TINY = 1e-100  # a sum of squares that is safe to multiply by another
_CANCELLED = 1e-6  # below this, a difference of squares has lost its digits


class Fit(NamedTuple):
    """How one array compares with a multiple of another."""

    factor: float
    error: float  # what the multiple leaves unexplained, as a share of the array


def fit(claimed: Array, true: Array) -> Fit:
    claimed, true = claimed.ravel(), true.ravel()
    squares = float(claimed @ claimed), float(true @ true)
    if not all(_TINY < square < 1 / _TINY for square in squares):
        scales = [float(np.abs(array).max(initial=0)) for array in (claimed, true)]
        if not all(0 < scale < np.inf for scale in scales):
            return Fit(0.0, 0.0 if scales == [0, 0] else 1.0)
        factor, error = fit(claimed / scales[0], true / scales[1])
        return Fit(factor * scales[0] / scales[1], error)
    factor = float(claimed @ true) / squares[1]
    rest = 1 - factor**2 * squares[1] / squares[0]
    if rest < _CANCELLED:
        rest = float(np.linalg.norm(claimed - factor * true)) ** 2 / squares[0]
    return Fit(factor, rest**0.5)


def fit_either_way(claimed: Array, true: Array) -> Fit:
    """Return the better fit of the array and its transpose, which an update may undo."""
    found = fit(claimed, true)
    if claimed.ndim == 2 and claimed.shape[::-1] == true.shape and min(claimed.shape) > 1:
        return min(found, fit(claimed.T, true), key=lambda each: each.error)
    return found


def fit_with_decay(claimed: Array, true: Array, weights: Array) -> tuple[Fit, float]:
    """Return the fit once a multiple of the weights is allowed for, and that multiple."""
    if claimed.size < 6 or not all(
        np.isfinite(a).all() and a.any() for a in (claimed, true, weights)
    ):
        return Fit(0.0, 1.0), 0.0
    columns = np.stack([true.ravel(), weights.ravel(), np.sign(weights).ravel()], axis=1)
    sizes = np.linalg.norm(columns, axis=0)
    if not (np.isfinite(sizes).all() and sizes.all()):
        return Fit(0.0, 1.0), 0.0
    factor, decay, constant = np.linalg.lstsq(columns / sizes, claimed.ravel(), None)[0] / sizes
    rest = claimed - decay * weights - constant * np.sign(weights)
    is_l1 = abs(constant) * sizes[2] > abs(decay) * sizes[1]
    return Fit(float(factor), fit(rest, true).error), float(constant if is_l1 else decay)
