"""`@checked`."""

import functools
import inspect
import typing
from collections.abc import Callable
from typing import Any, TypeVar, cast

from shapecheck.findings import Finding, Report
from shapecheck.shapes.arrays import array_hint
from shapecheck.shapes.matching import Sizes, bind
from shapecheck.shapes.switches import checks_are_off, violated

_Target = TypeVar("_Target", bound=Callable[..., Any])


def checked(target: _Target) -> _Target:
    """Enforce a function's shape hints on every call."""
    signature = inspect.signature(target)
    hints = {k: array_hint(v) for k, v in typing.get_type_hints(target).items()}

    def check(name: str, value: Any, sizes: Sizes) -> None:
        hint = hints.get(name)
        if hint and not (hint.is_array(value) and bind(hint.spec, value.shape, sizes)):
            message = f"{name} does not fit {hint.spec} in {target.__name__}()"
            violated(Report(target.__name__, findings=(Finding("shape-mismatch", message),)))

    @functools.wraps(target)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if checks_are_off():
            return target(*args, **kwargs)
        sizes: Sizes = {}
        for name, value in signature.bind(*args, **kwargs).arguments.items():
            check(name, value, sizes)
        check("return", result := target(*args, **kwargs), sizes)
        return result

    return cast(_Target, wrapper)
