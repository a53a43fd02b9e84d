"""`check_gradients` and `assert_gradients`."""

from collections.abc import Callable
from numbers import Integral
from typing import Any, TypedDict, Unpack

from shapecheck.findings import GradientError, Report, UsageError
from shapecheck.gradients.blocks import PairCost, check_block
from shapecheck.gradients.copied import run
from shapecheck.gradients.engine import Options
from shapecheck.gradients.places import at_faulty_lines
from shapecheck.gradients.problem import Functions, combined

_FORMS = (
    "call check_gradients(cost, gradient, parameters), check_gradients(cost_and_gradient, "
    "parameters) or check_gradients(forward=..., backward=..., inputs=...)"
)


class _Keywords(TypedDict, total=False):
    """The keyword arguments of `check_gradients`."""

    forward: Callable[..., Any] | None
    backward: Callable[..., Any] | None
    inputs: Any
    seed: int
    fresh_points: bool
    exhaustive: bool
    m: int | None
    diagnose: bool


def _function(name: str, value: Any) -> Callable[..., Any]:
    if not callable(value):
        came = "None" if value is None else f"a {type(value).__name__}"
        raise UsageError(f"{name} must be a function, but is {came}; {_FORMS}")
    function: Callable[..., Any] = value
    return function


def _whole(name: str, value: Any, least: int) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise UsageError(f"{name} must be a whole number from {least} up, but is {value!r}")
    return int(value)


def check_gradients(
    cost: Callable[[Any], Any] | None = None,
    gradient: Any = None,
    parameters: Any = None,
    *,
    forward: Callable[..., Any] | None = None,
    backward: Callable[..., Any] | None = None,
    inputs: Any = None,
    seed: int = 0,
    fresh_points: bool = True,
    exhaustive: bool = False,
    m: int | None = None,
    diagnose: bool = True,
) -> Report:
    """Compare a gradient with the derivative of its cost, and name the mistake if they differ.

    Give `cost, gradient, parameters`; or one function that returns both, and `parameters`; or,
    for a layer with no cost, `forward=`, `backward=` and `inputs=`.

    >>> import numpy as np
    >>> check_gradients(lambda w: np.sum(w**2), lambda w: 2 * w, np.ones(3)).verdict
    'pass'
    >>> check_gradients(lambda w: (np.sum(w**2), -2 * w), np.ones(3)).findings[0].rule
    'wrong-sign'

    Args:
        seed: The same seed gives the same report.
        fresh_points: Also check at random, well-scaled parameters, where a mistake cannot hide
            behind dead units or tiny weights. False stays at the given point.
        exhaustive: Also try every element on its own, with a progress bar.
        m: The number of examples, to name a factor by. By default it is read from the data.
        diagnose: False gives only the verdict, and each tensor's status and error.
    """
    m = None if m is None else _whole("m", m, 1)
    options = Options(_whole("seed", seed, 0), fresh_points, exhaustive, m, diagnose)
    if not (forward is None and backward is None and inputs is None):
        if cost is not None or gradient is not None or (inputs is None) == (parameters is None):
            raise UsageError(f"a block takes forward=, backward= and inputs= alone; {_FORMS}")
        pair = _function("forward", forward), _function("backward", backward)
        block = PairCost(*pair, parameters if inputs is None else inputs, options.seed)
        return check_block(block, options)
    cost = _function("cost", cost)
    if parameters is None and not callable(gradient):
        gradient, parameters = None, gradient
    if parameters is None:
        raise UsageError(f"the parameters are missing; {_FORMS}")
    if gradient is None or gradient is cost:
        functions = combined(cost)
    else:
        gradient = _function("gradient", gradient)
        functions = Functions(cost, gradient, cost, gradient)
    return at_faulty_lines(run(functions, parameters, options), functions, parameters, options.seed)


def assert_gradients(
    cost: Callable[[Any], Any] | None = None,
    gradient: Any = None,
    parameters: Any = None,
    **options: Unpack[_Keywords],
) -> Report:
    """As `check_gradients`, but raise `GradientError` unless the verdict is pass."""
    __tracebackhide__ = True
    report = check_gradients(cost, gradient, parameters, **options)
    if report.verdict != "pass":
        raise GradientError(report)
    return report
