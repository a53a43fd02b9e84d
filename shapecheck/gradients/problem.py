"""The only place that calls the user's functions."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from shapecheck.findings import UsageError
from shapecheck.gradients.claimed import ClaimedGradient, GradientReader
from shapecheck.gradients.layout import Vector, VectorLayout
from shapecheck.render.text import shape_text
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


def describe(value: Any) -> str:
    """Return a few words for what a function has returned."""
    if value is None:
        return "None"
    if isinstance(value, np.ndarray):
        return f"an array of shape {shape_text(value.shape)}"
    if isinstance(value, Mapping):
        return f"a dict with the keys {', '.join(map(str, list(value)[:20])) or '(none)'}"
    length = f" of {len(value)}" if isinstance(value, list | tuple) else ""
    return f"a {type(value).__name__}{length}"


def combined(function: Callable[[Any], Any]) -> Functions:
    """Return the two halves of a function that gives (cost, gradient), in either order."""

    def pair(parameters: Any) -> tuple[Any, Any]:
        result = function(parameters)
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise WrongFormError(
                "with no gradient function, the first must return (cost, gradient), but it "
                f"returned {describe(result)}"
            )
        first, second = result
        return (second, first) if is_scalar(second) and not is_scalar(first) else (first, second)

    return Functions(lambda p: pair(p)[0], lambda p: pair(p)[1], function, function)


class Problem:
    """Cost and gradient as functions of a flat vector, which the user's code may overwrite."""

    def __init__(self, functions: Functions, layout: VectorLayout, seed: int) -> None:
        self.functions = functions
        self.layout = layout
        self.seed = seed
        self.generators: list[Any] = []  # the user's own, which are seeded before each call too
        self._reader = GradientReader(layout)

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
        """Return the cost. `draw` picks the random numbers that it sees, such as dropout masks."""
        value = self._call("cost", flat, draw)
        if isinstance(value, float):
            return float(value)
        if not is_scalar(value):
            raise NotScalarError(value)
        return float(np.asarray(value).item())

    def cost_or_nan(self, flat: Vector, draw: int = 0) -> float:
        """Return the cost, or NaN where it raises, which only marks the edge of its domain."""
        try:
            return self.cost(flat, draw)
        except CallError:
            return float("nan")

    def gradient(self, flat: Vector, draw: int = 0) -> ClaimedGradient:
        gradient = self._reader.read(self._call("gradient", flat, draw))
        keys, m = self.functions.averaged
        for tensor in self.layout.tensors if keys else ():
            if tensor.path[0] in keys:
                gradient.flat[tensor.span] *= m
        return gradient
