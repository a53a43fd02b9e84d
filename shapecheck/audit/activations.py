"""Outside the course's skeleton: functions that bear an activation's name, each on its own."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from shapecheck.audit import differences
from shapecheck.audit.bench import Bench, Outcome
from shapecheck.audit.reference import close
from shapecheck.discovery import Function

_Z = np.linspace(-3, 3, 12).reshape(3, 4)  # rising, and never 0


def _call(bench: Bench, function: Function, Z: np.ndarray) -> Any:
    """None where it needs its object, or anything else that we do not have."""
    takes_self = function.owner and not isinstance(function.exposed, staticmethod)
    with suppress(Exception), bench.outline.limited(function.name):
        result = function.value(*[None] * bool(takes_self), Z.copy())
        result = result[0] if isinstance(result, tuple) else result
        return np.asarray(result, float) if np.shape(result) == Z.shape else None
    return None


def check_named(bench: Bench, functions: Iterable[Function], *, whole_is_right: bool) -> Outcome:
    """A network that is right as a whole may have any rising function under such a name."""
    reference = bench.reference
    for function in functions:
        kind = function.activation
        needs = [p for p in function.parameters if p.default is p.empty]
        if (
            kind in (None, "softmax")
            or len(needs) != 1
            or function.role not in ("activation", "slope")
        ):
            continue
        assert kind
        value = _call(bench, function, _Z)
        if value is None or differences.leak_of(value, _Z) or differences.leak_of(value * _Z, _Z):
            continue
        if function.role == "activation":
            outcome = differences.in_activation(bench, function, kind, _Z, value)
            if outcome.errors and not (whole_is_right and is_rising(value)):
                return outcome
        elif not whole_is_right and kind != "leaky_relu":
            true = reference.backward(kind, np.ones_like(_Z), _Z)
            if not (
                close(value, true)
                or close(_call(bench, function, reference.activate(kind, _Z)), true)
            ):
                return differences.in_slope(bench, function, kind, _Z, np.ones_like(_Z), value)
    return Outcome()


def is_rising(values: np.ndarray) -> bool:
    return bool(np.all(np.diff(values.ravel()) >= 0))
