"""The data behind `network_case`: random, but never at a point where a bug could hide."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from dnn_reference import L_model_backward, L_model_forward


@dataclass(frozen=True, eq=False)
class NetworkCase:
    """A ReLU network with one sigmoid output, and a batch with examples as columns."""

    layer_dims: list[int]
    X: np.ndarray
    Y: np.ndarray
    parameters: dict[str, np.ndarray]

    @property
    def m(self) -> int:
        return int(self.X.shape[1])

    def __repr__(self) -> str:
        return f"NetworkCase(layer_dims={self.layer_dims}, m={self.m})"


def draw_case(layer_dims: Sequence[int], m: int, seed: int) -> NetworkCase:
    rng = np.random.default_rng(seed)
    while True:
        parameters = {}
        for l, (n_prev, n_l) in enumerate(pairwise(layer_dims), start=1):
            parameters[f"W{l}"] = rng.normal(0, np.sqrt(2 / n_prev), (n_l, n_prev))
            parameters[f"b{l}"] = rng.normal(0, 0.3, (n_l, 1))  # zeros would hide a lost bias
        X = rng.normal(size=(layer_dims[0], m))
        Y = rng.permutation(np.arange(1, m + 1) % 2).reshape(1, m).astype(float)
        case = NetworkCase(list(layer_dims), X, Y, parameters)
        if _is_revealing(case):
            return case


def _is_revealing(case: NetworkCase) -> bool:
    """Each ReLU layer is partly on and clear of its kink, and a gradient reaches every array."""
    AL, caches = L_model_forward(case.X, case.parameters)
    grads = L_model_backward(AL, case.Y, caches)
    *hidden, logits = (cache.Z for cache in caches)
    return (
        all(Z.min() < 0 < Z.max() and np.abs(Z).min() > 1e-3 for Z in hidden)
        and np.abs(logits).max() < 4
        and all(np.abs(gradient).max() > 1e-3 for gradient in grads.values())
    )
