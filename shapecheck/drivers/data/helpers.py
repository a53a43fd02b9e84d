"""Stand-ins for the helper modules of courses and books, which learners often do not keep."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from shapecheck.drivers.data import containers, curves
from shapecheck.drivers.data.examples import Array, Examples
from shapecheck.drivers.data.supply import Supply
from shapecheck.source.placeholders import Inert

_SHOWS = re.compile(r"plot|show|draw|visuali[sz]e|print", re.IGNORECASE)
_LOADS = re.compile(r"^(load|read|get|fetch)_?\w*(data|mnist|cifar)|^load$", re.IGNORECASE)


def sigmoid(Z: Array) -> Array:
    A: Array = 1 / (1 + np.exp(-Z))
    return A


def relu(Z: Array) -> Array:
    A: Array = np.maximum(0, Z)
    return A


def _with_cache(activation: Callable[[Array], Array]) -> Callable[[Array], tuple[Array, Array]]:
    return lambda Z: (activation(Z), Z)


_CACHING_ACTIVATIONS: dict[str, Callable[..., Any]] = {
    "sigmoid": _with_cache(sigmoid),
    "relu": _with_cache(relu),
    "sigmoid_backward": lambda dA, cache: dA * sigmoid(cache) * (1 - sigmoid(cache)),
    "relu_backward": lambda dA, cache: dA * (cache > 0),
}


class Guessed(partial[Any]):
    """A loader that we know only by its name."""


class Helpers:
    def __init__(self, supply: Supply, given: Mapping[str, object]) -> None:
        self._supply, self._given = supply, given

    def find(self, module: str, name: str) -> Any:
        """Return what `name` does in a module that is nowhere to be found, or None if unknown."""
        last = module.rpartition(".")[2]
        code = {**self._activations(last), **self._given}
        if name in code:
            self._supply.record(module, "the usual activation functions", is_data=False)
            return code[name]
        if name == "plt" or _SHOWS.search(name):
            return Inert(name)
        for pattern, loader in self._loaders().items():
            if re.fullmatch(pattern, f"{last}.{name}"):
                return partial(loader, module)
        return Guessed(self._unknown, f"{module}.{name}") if _LOADS.search(name) else None

    def _activations(self, module: str) -> Mapping[str, object]:
        if re.match(r"dnn_(app_)?utils", module):
            return _CACHING_ACTIVATIONS
        if re.fullmatch(r"(planar|init|reg|opt|gc)_utils\w*", module):
            return {"sigmoid": sigmoid, "relu": relu}
        return {}

    def _loaders(self) -> dict[str, Callable[..., Any]]:
        """Return each loader under a pattern for "module.function"."""
        return {
            r"lr_utils\.load_dataset|dnn_(app_)?utils\w*\.load_data": self._cats,
            r"\w+\.load_planar_dataset|opt_utils\w*\.load_dataset": partial(self._planar, 1),
            r"\w+\.load_2D_dataset|init_utils\.load_dataset": partial(self._planar, 2),
            r"\w+\.load_data_wrapper": self._nielsen,
            r"mnist_loader\.load_data": lambda module: tuple(
                containers.pairs(self._supply, self._noted(module, "mnist"))
            ),
            r"mnist\.load_mnist": self._saito,
            r"\w+\.load_CIFAR10": self._cifar,
            r"\w+\.get_CIFAR10_data": self._prepared_cifar,
        }

    def _noted(self, module: str, name: str) -> str:
        self._supply.record(module, self._supply.examples(name, test=False))
        return name

    def _parts(self, module: str, name: str) -> list[Examples]:
        return [self._supply.examples(self._noted(module, name), test) for test in (False, True)]

    def _unknown(self, name: str, *args: Any, **kwargs: Any) -> Any:
        return containers.unpickled(self._supply, self._noted(name, name))

    def _cats(self, module: str) -> tuple[Array, ...]:
        parts = self._parts(module, "catvnoncat")
        arrays = (array for part in parts for array in (part.images(), part.labels()[None]))
        return (*arrays, np.array([b"non-cat", b"cat"]))

    def _planar(self, parts: int, module: str, *args: Any) -> tuple[Array, ...]:
        self._supply.record(module, "points in two spirals")
        drawn = (curves.spiral_data(200, 2) for _ in range(parts))
        # These two take their labels from scikit-learn. The others' are unsigned, so -Y wraps.
        kind = int if module.startswith(("init_utils", "opt_utils")) else "uint8"
        return tuple(array for X, y in drawn for array in (X.T, y[None].astype(kind)))

    def _nielsen(self, module: str, *args: Any) -> tuple[list[tuple[Array, Any]], ...]:
        train, test = (part.first(2000) for part in self._parts(module, "mnist"))
        training = zip(train.inputs()[..., None] / 256, train.one_hot()[..., None], strict=True)
        testing = list(zip(test.inputs()[..., None] / 256, test.labels(), strict=True))
        return list(training), testing, list(testing)

    def _saito(
        self, module: str, normalize: bool = True, flatten: bool = True, one_hot_label: bool = False
    ) -> tuple[tuple[Array, Array], ...]:
        def pair(part: Examples) -> tuple[Array, Array]:
            images = part.inputs() if flatten else part.images()[:, None]
            labels = part.one_hot() if one_hot_label else part.labels()
            return images / np.float32(255) if normalize else images, labels

        return tuple(map(pair, self._parts(module, "mnist")))

    def _cifar(self, module: str, *args: Any) -> tuple[Array, ...]:
        parts = self._parts(module, "cifar10")
        return tuple(a for part in parts for a in (part.images().astype(np.float16), part.labels()))

    def _prepared_cifar(self, module: str, *args: Any, **kwargs: Any) -> dict[str, Array]:
        part = self._parts(module, "cifar10")[0].first(600)
        images = part.images().transpose(0, 3, 1, 2) - 127.5
        return {
            f"{letter}_{name}": array.copy()
            for name in ("train", "val", "test")
            for letter, array in (("X", images), ("y", part.labels()))
        }
