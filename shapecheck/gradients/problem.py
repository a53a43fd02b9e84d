"""The only place that calls the user's functions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from shapecheck.findings import UsageError
from shapecheck.gradients.layout import Layout, Vector
from shapecheck.gradients.pairing import Gradient, Pairing
from shapecheck.seeding import reseed


@dataclass(frozen=True)
class Functions:
    """A cost and its gradient, beside the user's own functions that they were made from."""

    cost: Callable[[Any], Any]
    gradient: Callable[[Any], Any]
    cost_source: Callable[..., Any]
    gradient_source: Callable[..., Any]
    # The top-level keys whose gradients are means where the cost is a sum, and over how many.
    averaged: tuple[frozenset[str], int] = (frozenset(), 1)
    # For a block: its output, and the weights under which the cost sums it.
    weighted: Callable[[Any], tuple[Any, Any]] | None = None


class WrongFormError(UsageError):
    """A function does not fit the form in which it was handed over."""


class CallError(Exception):
    """The user's function raised `__cause__`."""

    def __init__(self, role: str) -> None:
        self.role = role


class NotScalarError(CallError):
    """The cost function returned `value`, which is not one real number."""

    def __init__(self, value: Any) -> None:
        super().__init__("cost")
        self.value = value


def is_scalar(value: Any) -> bool:
    if isinstance(value, float | int):
        return not isinstance(value, bool)
    if isinstance(value, list | tuple) or not hasattr(value, "__array__"):
        return False
    array = np.asarray(value)
    return array.size == 1 and array.dtype.kind in "fiu"


class Problem:
    """Cost and gradient as functions of a flat vector, which the user's code may overwrite."""

    def __init__(self, functions: Functions, layout: Layout, seed: int) -> None:
        self.functions = functions
        self.layout = layout
        self.seed = seed
        self.generators: list[Any] = []  # the user's own, which are seeded before each call too
        self._pairing = Pairing(layout)

    def _call(self, role: str, flat: Vector, draw: int) -> Any:
        function, parameters = getattr(self.functions, role), self.layout.build(flat)
        reseed(self.seed + draw, self.generators)
        try:
            return function(parameters)
        except WrongFormError:
            raise
        except Exception as error:
            raise CallError(role) from error

    def cost(self, flat: Vector, draw: int = 0) -> float:
        """`draw` picks the random numbers, such as dropout masks, that the call will see."""
        value = self._call("cost", flat, draw)
        if isinstance(value, float):
            return float(value)
        if not is_scalar(value):
            raise NotScalarError(value)
        return float(np.asarray(value).item())

    def cost_or_nan(self, flat: Vector, draw: int = 0) -> float:
        """Away from the given point, an exception only marks the edge of the cost's domain."""
        try:
            return self.cost(flat, draw)
        except CallError:
            return float("nan")

    def gradient(self, flat: Vector, draw: int = 0) -> Gradient:
        gradient = self._pairing.read(self._call("gradient", flat, draw))
        keys, m = self.functions.averaged
        for tensor in self.layout.tensors if keys else ():
            if tensor.path[0] in keys:
                gradient.flat[tensor.span] *= m
        return gradient
