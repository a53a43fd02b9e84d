"""Find the arrays in a nested value: in its lists, its dicts and its objects."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from types import ModuleType
from typing import Any

import numpy as np

Array = np.ndarray
Arrays = dict[str, Array]  # by the expression that gives each


def items_of(value: Any) -> Iterable[tuple[Any, Any]] | None:
    """Return what a container holds, by key or by index; None for anything else."""
    if isinstance(value, np.ndarray):  # of objects, as ragged lists of weights become
        return enumerate(value.flat) if value.dtype == object else None
    if isinstance(value, list | tuple | deque):
        return enumerate(value)
    return value.items() if isinstance(value, Mapping) else None


def found_in(
    value: Any, path: str, is_wanted: Callable[[Any], bool], objects: bool, most: int | None = None
) -> Iterator[tuple[str, Any]]:
    """Yield each wanted part with its expression, the shallowest first.

    Args:
        objects: Also look at attributes.
        most: How many containers to open, and how many items of each to look at.
    """
    pending, opened = [(path, value)], set[int]()
    for at, item in pending:
        if is_wanted(item):
            yield at, item
        elif id(item) not in opened and len(opened) != most:
            opened.add(id(item))
            items, form = items_of(item), "{}[{!r}]"
            if items is None and objects and not isinstance(item, type | ModuleType):
                items, form = getattr(item, "__dict__", {}).items(), "{}.{}"
            for key, part in islice(items or (), most):
                if not isinstance(part, int | float | str | None) or is_wanted(part):
                    pending.append((form.format(at, key), part))


def is_float_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind == "f" and value.size > 0


def floats_in(value: Any, path: str = "") -> Arrays:
    """Return the arrays of floats in a result, at any nesting. A single number is one too."""

    def is_wanted(item: Any) -> bool:
        return is_float_array(item) or isinstance(item, float | np.floating)

    found = found_in(value, path, is_wanted, objects=False)
    return {at: np.float64(x) if type(x) is float else x for at, x in found}  # type: ignore[misc]
