"""The forms in which a pass gives its results, and takes its upstream gradient."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from types import FrameType
from typing import Any

import numpy as np

from shapecheck.gradients.nested import Array, Arrays, floats_in
from shapecheck.isolation.tracers import traced_by


def has_parts(result: Any) -> bool:
    """Return whether it is several results. A list of like arrays is one: a sequence."""
    if isinstance(result, list):
        return len({getattr(item, "shape", None) for item in result}) > 1
    return isinstance(result, tuple)


def is_cache(part: Any) -> bool:
    is_named = isinstance(part, dict) and any(isinstance(key, str) for key in part)
    return is_named or isinstance(part, tuple)


def of_parts(outputs: Arrays, parts: list[int]) -> Arrays:
    return {path: a for path, a in outputs.items() if int(path.partition("[")[0]) in parts}


def attributes_of(function: Any) -> dict[str, Any]:
    """Return the live attributes of a method's object, or those of any other callable."""
    return getattr(getattr(function, "__self__", function), "__dict__", {})


def newly_set(attributes: dict[str, Any], before: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in attributes.items() if value is not before.get(name)}


def stored_output(kept: dict[str, Any]) -> list[Any]:
    """Return the output of a forward pass that keeps it, and returns nothing."""
    new = [name for name, value in kept.items() if floats_in(value)]
    new.sort(key=lambda name: "out" in name.lower())
    return [kept[name] for name in new[-1:]] or [None]


def shaped_like(part: Any, path: str, sent: Mapping[str, Any]) -> Any:
    """Return the upstream gradient of one part of a result, nested as that part is."""
    if path in sent:
        array = np.array(sent[path])
        return np.asmatrix(array) if isinstance(part, np.matrix) else array[()]
    if isinstance(part, dict) and is_cache(part) and len(arrays := floats_in(part, path)) == 1:
        # Beside the output and its sizes, the one key that is missing is that of its gradient.
        return defaultdict(sent[next(iter(arrays))].copy, part)
    if isinstance(part, dict):
        return {key: shaped_like(item, f"{path}[{key!r}]", sent) for key, item in part.items()}
    if isinstance(part, list | tuple):
        return [shaped_like(item, f"{path}[{index}]", sent) for index, item in enumerate(part)]
    return part


@contextmanager
def local_arrays(is_wanted: bool) -> Iterator[dict[int, tuple[str, Array]]]:
    """Collect the arrays that the local variables of each function hold as it returns."""
    found: dict[int, tuple[str, Array]] = {}

    def leave(frame: FrameType, event: str, argument: object) -> Any:
        for name, value in frame.f_locals.items() if event == "return" else ():
            if isinstance(value, np.ndarray) and value.dtype.kind == "f":
                found[id(value)] = name, value
        return leave

    def enter(frame: FrameType, event: str, argument: object) -> Any:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        frame.f_trace_lines = False
        return None if package in ("numpy", "shapecheck") else leave

    with traced_by(enter) if is_wanted else nullcontext():
        yield found
