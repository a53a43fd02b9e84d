"""Weights at which no fault can hide, as it can behind zero biases or tiny weights."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from shapecheck.gradients.nested import Array, Arrays
from shapecheck.gradients.pairs.calls import Passes
from shapecheck.gradients.pairs.derivatives import scale_of

_SPREAD = 0.4  # around a constant: a gain stays positive
_SAMPLE = 64


def is_mask(array: Array) -> bool:
    """Return whether it holds just two values, as masks and one-hot labels do."""
    return array.size > 2 and len(np.unique(np.asarray(array))) == 2


def generic_point(passes: Passes, rng: np.random.Generator, weights: Collection[str]) -> Arrays:
    """Return the arrays with those that were drawn at a fair size, and the `weights` disturbed."""
    point = {}
    for path, array in passes.sources.items():
        if not passes.is_weight(path):
            continue
        sample = np.asarray(array).ravel()[:_SAMPLE]
        if sample.size > 2 and len(set(sample.tolist())) == sample.size:
            fan_in = array.size / min(array.shape[0], array.shape[-1])
            fair = min(1 / np.sqrt(fan_in), 0.5)
            point[path] = array.astype(float) * (fair / scale_of(array))
        elif path in weights and not is_mask(array):
            point[path] = array + rng.uniform(-_SPREAD, _SPREAD, array.shape)
    return point
