"""The rule for a gradient that is no multiple of the true one, from its own elements."""

import numpy as np

from shapecheck.gradients.fitting import Array, fit

_ALIKE = 1e-6  # what rounding may leave of the difference between two equal numbers


def is_only_decay(claimed: Array, weights: Array) -> bool:
    """Return whether it is a multiple of the weights, and so knows nothing of the examples."""
    if not claimed.size == weights.size > 2:
        return False
    factor, error = fit(np.asarray(claimed), np.asarray(weights))
    return error <= _ALIKE < min(abs(factor), abs(abs(factor) - 1))  # and no mere copy


def rule_for(claimed: Array, weights: Array, zero: float = 0.0) -> str:
    """Return the rule for a wrong gradient of `weights`. Elements up to `zero` count as 0."""
    if not np.isfinite(claimed).all():
        return "nan-gradient"
    if claimed.size != weights.size:
        return "summed-over-all-axes" if claimed.size == 1 else "gradient-shape"
    largest = np.abs(claimed).max()
    if largest <= zero:
        return "zero-gradient"
    if claimed.size > 2 and np.ptp(claimed) <= _ALIKE * largest:
        return "summed-over-all-axes"
    return "only-decay" if is_only_decay(claimed, weights) else "wrong-gradient"
