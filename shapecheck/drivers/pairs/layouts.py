"""The forms that a layer's input may have. Sizes differ, so that no wrong axis fits by luck."""

from __future__ import annotations

import ast
import math
import re
from typing import Any, Literal, NamedTuple

import numpy as np

from shapecheck.drivers.functions import Function
from shapecheck.drivers.pairs.finding import FunctionPair

# Examples, inputs, outputs, time steps, a side of an image, a side of a window, and gates.
_FLAT = {"m": 5, "n": 8, "o": 6, "T": 3, "H": 7, "W": 7, "k": 3, "g": 1}
_IMAGES = _FLAT | {"m": 2, "n": 3, "o": 4, "H": 6, "W": 6}  # few, since loops may visit each pixel


class InputLayout(NamedTuple):
    axes: str
    values: Literal["real", "tokens", "probabilities"] = "real"
    labels: Literal["one-hot", "classes"] = "one-hot"
    is_swapped: bool = False  # the labels come first

    @property
    def rank(self) -> int:
        return len(self.axes.split())

    @property
    def sizes(self) -> dict[str, int]:
        return _IMAGES if "H" in self.axes else _FLAT

    @property
    def has_batch(self) -> bool:
        return "m" in self.axes

    @property
    def is_by_column(self) -> bool:
        return (self.axes.startswith("n") and "H" not in self.axes) or self.axes.endswith("n 1")


_REAL = (
    "m n, n m, n 1, n, 1 n, m T n, T m n, n m T, T n 1, m n H, m n H W, m H W n, H W n m, "
    "n H W, H W n, m H W, H W"
)
_LAYERS = [InputLayout(axes) for axes in _REAL.split(", ")]
_TOKENS = [InputLayout(axes, "tokens") for axes in ("m T", "T", "m")]
_LOSSES = [
    InputLayout(axes, "probabilities", labels, is_swapped)
    for is_swapped in (False, True)
    for axes in ("m n", "n m", "m 1", "1 m", "n 1", "n", "m T n")
    for labels in ("one-hot", "classes")
]
_FAMILIES = {
    "H": r"conv|pool|spatial|\b2 d|flatten|image",
    "T": r"rnn|lstm|gru|recur|atten|time|seq|temporal|transformer|block",
}


def shape_of(axes: str, sizes: dict[str, int]) -> tuple[int, ...]:
    """Return the sizes that a text such as "o+n g*o" stands for."""
    return tuple(
        sum(math.prod(sizes.get(x) or int(x) for x in term.split("*")) for term in axis.split("+"))
        for axis in axes.split()
    )


def layouts_for(pair: FunctionPair) -> list[InputLayout]:
    """Return the layouts, with those first that the code's text points to."""
    if pair.is_loss:
        return _LOSSES
    rank = _unpacked_rank(pair.forward)
    family = next((axis for axis, names in _FAMILIES.items() if re.search(names, pair.words)), "")
    family = "" if re.search(r"cell|step", pair.words) else family
    takes_tokens = bool(re.search(r"embed|lookup", pair.words))

    def doubt(layout: InputLayout) -> tuple[bool, ...]:
        is_usual = family in layout.axes if family else layout.rank < 3
        is_usual = is_usual and (
            layout.rank > 3 or family != "H" or bool(rank) or "1 d" in pair.words
        )
        return (
            (layout.values == "tokens") != takes_tokens,
            layout.rank != rank,
            not is_usual,
        )

    takes_log = any("log" in function.attributes for function in pair.functions)
    in_domain = (
        [InputLayout("m n", "probabilities")] if takes_log and "softmax" not in pair.words else []
    )
    # An image with one channel or one row would hide what a loop over them gets wrong.
    fitting = [layout for layout in _LAYERS if family != "H" or "1" not in layout.axes]
    return in_domain + sorted([*fitting, *_TOKENS], key=doubt)


def _unpacked_rank(forward: Function) -> int | None:
    """Return the number of names in a line such as `N, C, H, W = x.shape`, for the input."""
    first = [parameter.name for parameter in forward.parameters[:1]]
    for node in forward.nodes:
        match node:
            case ast.Assign([ast.Tuple(names)], ast.Attribute(ast.Name(x), "shape")) if x in first:
                return len(names)
    return None


def inputs(layout: InputLayout, sizes: dict[str, int], rng: np.random.Generator) -> Any:
    shape = shape_of(layout.axes, sizes)
    if layout.values == "tokens":  # the first is repeated, since its gradients must add up
        tokens = rng.integers(min(sizes["n"], sizes["o"]), size=shape)
        tokens.flat[-1] = tokens.flat[0]
        return tokens
    x = rng.normal(size=shape)
    if layout.values == "real":
        return x
    if "n" not in layout.axes:
        return 1 / (1 + np.exp(-x))
    return np.exp(x) / np.exp(x).sum(layout.axes.split().index("n"), keepdims=True)


def labels(layout: InputLayout, sizes: dict[str, int], rng: np.random.Generator) -> Any:
    axes = layout.axes.split()
    if "n" not in axes or layout.values == "tokens":
        alternating = np.arange(math.prod(shape := shape_of(layout.axes, sizes))) % 2
        return alternating.reshape(shape).astype(float if layout.labels == "one-hot" else int)
    classes = rng.integers(sizes["n"], size=shape_of(" ".join(a for a in axes if a != "n"), sizes))
    if layout.labels == "classes":
        return classes[()]
    return np.moveaxis(np.eye(sizes["n"])[classes], -1, axes.index("n"))
