"""Which numbers an argument may hold, as stated by `Annotated[hint, "probabilities"]`."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from shapecheck.findings import Shape, UsageError

_NUMBER = r"[-+]?\d*\.?\d+(?:e[-+]?\d+)?"
_AXIS = r"(?: (?:over|along|of|below))? (?P<name>\w+)"
_PHRASES = {  # as the docs spell it: the kind, and what is accepted
    "positive": ("positive", r"positive|non-?negative"),
    "binary": ("binary", r"binary"),
    "probabilities": ("probabilities", r"probabilit(?:y|ies)"),
    "probabilities over k": ("distribution", rf"probabilities{_AXIS}"),
    "one-hot over k": ("one-hot", rf"one[-_ ]?hot{_AXIS}"),
    "labels below k": ("labels", rf"labels?{_AXIS}"),
    "between 0 and 1": ("between", rf"between (?P<low>{_NUMBER}) and (?P<high>{_NUMBER})"),
    "from forward": ("from", r"(?:cache )?(?:from|of) (?P<name>[\w.]+)(?:\[(?P<index>-?\d+)\])?"),
    "cache": ("cache", r"cache"),
}


class Domain(NamedTuple):
    kind: str
    name: str = ""  # of an axis, or of a function
    low: float = 0.0
    high: float = 0.0
    item: int | None = None  # its index in that function's result


def read_domain(text: str) -> Domain:
    """Return the domain that a phrase states.

    >>> read_domain("one-hot over classes")[:2]
    ('one-hot', 'classes')
    """
    for kind, pattern in _PHRASES.values():
        if found := re.fullmatch(pattern, " ".join(text.split()), re.IGNORECASE):
            given = found.groupdict()
            low, high = sorted(float(given.get(end, 0)) for end in ("low", "high"))
            index = int(given["index"]) if given.get("index") else None
            return Domain(kind, given.get("name", ""), low, high, index)
    choices = ", ".join(f'"{phrase}"' for phrase in _PHRASES)
    raise UsageError(f'"{text}" is not a domain; choose from {choices}')


class ArraySlot(NamedTuple):
    """What is known of the array to be filled."""

    shape: Shape
    whole: bool  # it holds integers
    axis: Callable[[str], int]  # the position of a named axis
    classes: Callable[[str], int]  # the size of one


def fill(domain: Domain | None, place: ArraySlot, rng: np.random.Generator) -> Any:
    """Well-scaled numbers, clear of the edges, where a small epsilon would make a difference."""
    shape = place.shape
    match domain:
        case Domain("between", _, low, high) if place.whole:
            return rng.integers(np.ceil(low), np.floor(high), shape, endpoint=True)
        case Domain("between", _, low, high):
            return low + (high - low) * rng.uniform(0.05, 0.95, shape)
        case Domain("positive"):
            return rng.integers(1, 5, shape) if place.whole else rng.uniform(0.5, 2.5, shape)
        case Domain("binary"):
            return _spread(2, shape, rng)
        case Domain("labels", name):
            return _spread(place.classes(name), shape, rng)
        case Domain("probabilities"):
            return rng.uniform(0.1, 0.9, shape)
        case Domain("distribution", name):
            place.classes(name)
            weights = rng.uniform(0.5, 2.5, shape)
            return weights / weights.sum(axis=place.axis(name), keepdims=True)
        case Domain("one-hot", name):
            axis, count = place.axis(name), place.classes(name)
            labels = _spread(count, shape[:axis] + shape[axis + 1 :], rng)
            return np.moveaxis(np.eye(count)[labels], -1, axis)
    if place.whole:
        return _spread(3, shape, rng)  # valid as an index, since no axis is shorter
    return rng.normal(0.2, 1.2, shape) if shape else rng.uniform(0.2, 0.9)


def _spread(count: int, shape: Shape, rng: np.random.Generator) -> Any:
    """Whole numbers below `count`, never all alike, and with a repeat where there is room."""
    size = int(np.prod(shape))
    distinct = rng.permutation(count)[: max(2, size - 1)]
    return rng.permutation(np.resize(distinct, size)).reshape(shape)
