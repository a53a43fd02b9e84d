"""What a layer may be handed in the place of its author's own functions and objects."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np

SHAPE = re.compile("shape|dim")
_SIZE = re.compile("size|units|neurons|channels|n_?out")


def doubled(x: Any, *settings: Any, **named: Any) -> Any:
    """An activation whose derivative is the same, be it given the input or the output.

    A switch that is on, as in `f(x, derivative=True)`, asks for that derivative.
    """
    return derivative(x) if any(each is True for each in (*settings, *named.values())) else 2 * x


def derivative(x: Any, *settings: Any, **named: Any) -> Any:
    return 0 * x + 2


class Initialiser:
    """Gives random weights of a shape, whether it or any of its methods is called."""

    def __call__(self, *sizes: Any, **named: Any) -> Any:
        given = [*sizes, *named.values()]
        return np.random.normal(size=given if isinstance(given[0], int) else given[0]) / 2

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("__"):
            raise AttributeError(name)
        return self


class Descent:
    """An optimiser: any of its methods takes weights and their gradient, and returns new ones."""

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("__"):
            raise AttributeError(name)
        return lambda weights, gradient: weights - 0.1 * gradient


class _Shape(tuple[int, ...]):
    def __call__(self) -> _Shape:
        return self


class LayerBelow:
    """Tells the shape of its output, as an attribute or a method of any likely name."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._shape = shape

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not (SHAPE.search(name) or _SIZE.search(name)):
            raise AttributeError(name)
        return _Shape(self._shape) if SHAPE.search(name) else math.prod(self._shape)
