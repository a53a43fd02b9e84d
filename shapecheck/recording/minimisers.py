"""SciPy's minimisers, whose caller hands over a cost, its gradient and the parameters."""

from __future__ import annotations

import inspect
from typing import Any

import numpy as np

from shapecheck.recording.nodes import CodePlace, Function
from shapecheck.recording.recorder import Recorder

_NAMES = {"minimize", "fmin_bfgs", "fmin_cg", "fmin_ncg", "fmin_tnc", "fmin_l_bfgs_b"}


def is_minimiser(function: Any) -> bool:
    return function.__name__ in _NAMES and str(function.__module__).startswith("scipy.optimize")


def minimise(
    recorder: Recorder, site: CodePlace, function: Function, /, *args: Any, **kw: Any
) -> Any:
    """Record one cost and gradient, and return the minimiser's result for a search of no steps."""
    call = inspect.signature(function).bind(*args, **kw)
    call.apply_defaults()
    given, (cost_key, start_key, *_) = call.arguments, call.arguments
    gradient_key = "jac" if "jac" in given else "fprime"
    cost, gradient = given[cost_key], given[gradient_key]
    is_joint = gradient is True or (gradient is None and not given.get("approx_grad", True))
    if not (recorder.is_on and recorder.observer and (is_joint or callable(gradient))):
        return function(*args, **kw)
    extra = given["args"] if isinstance(given["args"], tuple) else (given["args"],)
    start = recorder.apply(site, np.ravel, (np.asarray(given[start_key], float),), {})
    value = cost(start, *extra)
    value, claimed = value if is_joint else (value, gradient(start, *extra))
    recorder.observer.claim(start, claimed, value)
    given[cost_key] = lambda x, *_: (0.0, np.zeros_like(x)) if is_joint else 0.0
    if not is_joint:
        given[gradient_key] = lambda x, *_: np.zeros_like(x)
    return function(*call.args, **call.kwargs)
