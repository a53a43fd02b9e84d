"""What a hint can say of one value: its arrays, their axes, and what holds them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from shapecheck.annotate.axes import Axes, Axis, Layouts
from shapecheck.shapes.network_hints import NetworkHint, NetworkPart

Kind = Literal["array", "tuple", "list", "dict", "network", "plain", "other"]
_DEEPEST = 4
_MOST_ITEMS = 24
_PLAIN = ((bool | np.bool_, "bool"), (int | np.integer, "int"), (float | np.floating, "float"))
_PLAIN += ((str, "str"), (type(None), "None"))  # type: ignore[assignment]


@dataclass(frozen=True, slots=True)
class Structure:
    kind: Kind
    name: str = ""  # an array's kind of dtype, a plain value's type, or which part of a network
    axes: Axes = ()  # of a network: its inputs, its outputs and any examples
    items: tuple[Structure, ...] = ()
    keys: tuple[Any, ...] = ()
    is_data: bool = False  # the learner's code made no part of it
    domain: str | None = None  # as `grade --reference` reads it


OTHER = Structure("other")


def structure_of(
    value: Any, layouts: Layouts, *, domains: bool = False, depth: int = 0
) -> Structure:
    """Return a value's structure. With `domains`, an array's numbers are looked at too."""
    if isinstance(value, np.ndarray):
        if value.dtype.kind not in "fiub":
            return OTHER
        layout, domain = layouts.of(value), _domain(value) if domains else None
        dtype = value.dtype.kind if value.itemsize <= 8 else "g"  # which is no `Float`
        return Structure("array", dtype, layout.axes, (), (), not layout.is_own, domain)
    kind = type(value)
    if not isinstance(value, tuple) and kind not in (list, dict):
        return next(
            (Structure("plain", n) for kinds, n in _PLAIN if isinstance(value, kinds)), OTHER
        )
    if network := _network(value, layouts):
        return network
    if depth >= _DEEPEST or (kind is not list and len(value) > _MOST_ITEMS):
        return OTHER
    parts = list(value.values()) if kind is dict else value[:_MOST_ITEMS]
    items = tuple(structure_of(part, layouts, depth=depth + 1) for part in parts)
    if kind is dict:
        return Structure("dict", items=items, keys=tuple(value))
    # A hint for a list is checked on every item, which is too slow for a list of examples.
    is_long = len(value) > _MOST_ITEMS
    return OTHER if is_long else Structure("list" if kind is list else "tuple", items=items)


def _domain(array: np.ndarray) -> str | None:
    if not array.size:
        return None
    low, high = array.min(), array.max()
    if low >= 0 and high <= 1 and np.isin(array, (0, 1)).all():
        return "binary"
    return None if low <= 0 else "probabilities" if high <= 1 else "positive"


def _network(value: Any, layouts: Layouts) -> Structure | None:
    """Return the structure of the notation's parameters, gradients or caches."""
    if type(value) is dict and ("W1" in value or "dW1" in value):
        part, prefix = (
            (NetworkPart.Parameters, "W") if "W1" in value else (NetworkPart.Gradients, "dW")
        )
    elif type(value) is list and value and isinstance(value[0], tuple):
        part, prefix = NetworkPart.Caches, ""
    else:
        return None
    try:
        sizes, _ = NetworkHint(part.name, part=part).sizes(value)
    except (AttributeError, LookupError, TypeError, ValueError):  # it is not a sound network
        return None
    if part is NetworkPart.Caches:
        first, last, inputs = value[0][0][1], value[-1][0][1], value[0][0][0]
    else:
        first, last = value[f"{prefix}1"], value[f"{prefix}{len(sizes) - 1}"]
        inputs = value.get("dA0", value.get("dA1"))
    arrays = [each for each in (first, last, inputs) if isinstance(each, np.ndarray)]
    if len(arrays) < 2 or any(array.ndim != 2 for array in arrays):
        return None
    axes: list[Axis] = [layouts.of(a).axes[i] for a, i in zip(arrays, (1, 0, 1), strict=False)]
    return Structure("network", part.name, tuple(axes))
