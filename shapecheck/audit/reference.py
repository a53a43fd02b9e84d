"""The reference network, as the audit uses it: any module with the course's names will do."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import product
from types import ModuleType

import numpy as np

from shapecheck.discovery import Layer, Point
from shapecheck.source import Unit

ACTIVATIONS = ("relu", "sigmoid", "tanh", "leaky_relu", "softmax")
_HIDDEN = ("relu", "sigmoid", "tanh", "leaky_relu", "linear")
_OUTPUTS = ("sigmoid", "softmax", "linear", "tanh", "relu", "leaky_relu")
_MOST_MIXED = 3  # hidden layers, up to which each may have an activation of its own


class Reference:
    def __init__(self, module: ModuleType) -> None:
        self.module = module
        self.activations: dict[str, Callable[[np.ndarray], np.ndarray]] = {
            name: partial(self.activate, name) for name in ACTIVATIONS
        }

    def activate(self, name: str, Z: np.ndarray) -> np.ndarray:
        return Z if name == "linear" else getattr(self.module, name)(Z.astype(float))[0]

    def backward(self, name: str, dA: np.ndarray, Z: np.ndarray) -> np.ndarray:
        return dA if name == "linear" else getattr(self.module, f"{name}_backward")(dA, Z)

    def cost(self, output: str, A: np.ndarray, Y: np.ndarray) -> float:
        return float(self.module.compute_cost(A.astype(float), Y, output=output))

    def stand_ins(self, units: Iterable[Unit]) -> dict[str, object]:
        """For a helper module that is missing, in the form in which the learner calls them."""
        text = "\n".join(unit.text for unit in units)
        found: dict[str, object] = {}
        for name in ACTIVATIONS:
            alone = f"{name}(" in text and not is_unpacked(name, text)
            found[name] = self.activations[name] if alone else getattr(self.module, name)
            found[f"{name}_backward"] = partial(self._slope, name)
        return found

    def _slope(self, name: str, dA: np.ndarray, cache: np.ndarray | None = None) -> np.ndarray:
        return self.backward(name, *((np.ones_like(dA), dA) if cache is None else (dA, cache)))

    def linear(self, point: Point, layer: Layer, A: np.ndarray) -> np.ndarray:
        W = point[layer.W].T if layer.turned else point[layer.W]
        b = point[layer.b].reshape(-1, 1) if layer.b else np.zeros((1, 1))
        b = np.broadcast_to(b, (len(W), 1))
        return np.asarray(self.module.linear_forward(A, W, b)[0])

    def recognise(
        self, point: Point, layers: Sequence[Layer], X: np.ndarray, output: np.ndarray
    ) -> tuple[str, ...] | None:
        """Each layer's activation, if some choice of them reproduces `output`."""
        if not layers or any(
            layer.b and point[layer.b].size not in (1, point[layer.W].shape[layer.turned])
            for layer in layers
        ):
            return None
        depth = len(layers) - 1
        choices = [(name,) * depth for name in _HIDDEN]
        choices += product(_HIDDEN, repeat=depth) if depth <= _MOST_MIXED else ()
        for hidden in dict.fromkeys(choices):
            A = X
            for layer, name in zip(layers, hidden, strict=False):
                A = self.activate(name, self.linear(point, layer, A))
            Z = self.linear(point, layers[-1], A)
            for name in _OUTPUTS:
                if close(self.activate(name, Z), output, 1e-5):
                    return (*hidden, name)
        return None


def is_unpacked(name: str, text: str) -> bool:
    """Whether some call takes a cache from the function's result, as in `A, cache = relu(Z)`."""
    call = rf"(\w+\.)?{name} *\((?:[^()\n]|\([^()\n]*\))*\)"
    return bool(
        re.search(rf",[\w\[\]'\" ]+\)? *= *{call} *(#|$|if )|{call}\[[01]\]", text, re.MULTILINE)
    )


def close(first: object, second: np.ndarray, tolerance: float = 1e-6) -> bool:
    """Of one shape, and equal up to a share of the largest element."""
    if (
        not isinstance(first, np.ndarray)
        or first.shape != second.shape
        or first.dtype.kind not in "fiub"
    ):
        return False
    return bool(np.abs(first - second).max() <= tolerance * np.abs(second).max())


def distance(first: object, second: np.ndarray) -> float:
    """From 0 for equal arrays, up to 1 for unrelated ones, and 2 for a wrong shape."""
    if (
        not isinstance(first, np.ndarray)
        or first.shape != second.shape
        or first.dtype.kind not in "fiub"
    ):
        return 2.0
    size = np.linalg.norm(first) + np.linalg.norm(second)
    return float(np.nan_to_num(np.linalg.norm(first - second) / (size or 1), nan=1.5))
