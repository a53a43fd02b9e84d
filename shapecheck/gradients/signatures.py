"""What a function takes, and which names it mentions."""

from collections.abc import Callable
from contextlib import suppress
from inspect import Parameter
from types import CodeType
from typing import Any

from shapecheck.isolation.annotations import signature


def parameters_of(function: Callable[..., Any]) -> list[Parameter]:
    with suppress(ValueError, TypeError):  # a ufunc has no signature
        return [p for p in signature(function).parameters.values() if p.kind is not p.VAR_KEYWORD]
    return []


def names_in(code: CodeType) -> list[str]:
    """Return the globals and attributes that code mentions, in its inner functions too."""
    inner = [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return [*code.co_names, *(name for each in inner for name in names_in(each))]
