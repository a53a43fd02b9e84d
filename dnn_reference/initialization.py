"""Random weights, so that the units of a layer learn different things, and zero biases."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import DTypeLike

from dnn_reference.options import choose, require
from shapecheck.shapes import Parameters

# The standard deviation of a weight, in a layer with n_prev inputs.
SCALES: dict[str, Callable[[int], float]] = {
    "small": lambda n_prev: 0.01,
    "xavier": lambda n_prev: math.sqrt(1 / n_prev),
    "he": lambda n_prev: math.sqrt(2 / n_prev),
}


def count_layers(layer_dims: Sequence[int]) -> int:
    """L, which does not count the input."""
    require(
        len(layer_dims) >= 2 and all(isinstance(n, int | np.integer) and n > 0 for n in layer_dims),
        f"layer_dims must list the input size and each layer's, as in [4, 3, 1], not {layer_dims}",
    )
    return len(layer_dims) - 1


def initialize_parameters_deep(
    layer_dims: Sequence[int],
    *,
    initialization: str = "he",
    seed: int | np.random.RandomState | None = 0,
    dtype: DTypeLike = np.float64,
) -> Parameters:
    """W_l of shape (n_l, n_prev) and b_l of shape (n_l, 1), for layer_dims = [n_x, ..., n_y]."""
    count_layers(layer_dims)
    scale = choose("initialization", initialization, SCALES)
    # RandomState draws the same numbers as the course's np.random.seed, in every NumPy version.
    rng = seed if isinstance(seed, np.random.RandomState) else np.random.RandomState(seed)
    parameters = {}
    for l, (n_prev, n_l) in enumerate(pairwise(layer_dims), start=1):
        parameters[f"W{l}"] = (rng.randn(n_l, n_prev) * scale(n_prev)).astype(dtype)
        parameters[f"b{l}"] = np.zeros((n_l, 1), dtype)
    return parameters
