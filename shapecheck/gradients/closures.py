"""What a function takes, and what it can reach besides: its data, and its random generators."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from inspect import Parameter
from itertools import islice
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from shapecheck.isolation.annotations import signature

_MAX_OBJECTS = 2000
_MAX_ITEMS = 100  # of one container: a list of examples is not worth the walk


def parameters_of(function: Callable[..., Any]) -> list[Parameter]:
    with suppress(ValueError, TypeError):  # a ufunc has no signature
        return [p for p in signature(function).parameters.values() if p.kind is not p.VAR_KEYWORD]
    return []


def names_in(code: CodeType) -> list[str]:
    """Return the globals and attributes that code mentions, in its inner functions too."""
    inner = [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return [*code.co_names, *(name for each in inner for name in names_in(each))]


def _held_by_function(function: FunctionType) -> Iterator[Any]:
    if (function.__module__ or "").partition(".")[0] == "numpy":
        return
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not assigned yet
            yield cell.cell_contents
    yield from function.__defaults__ or ()
    yield from (function.__kwdefaults__ or {}).values()
    names = names_in(function.__code__)
    for value in map(function.__globals__.get, names):
        yield value
        if isinstance(value, ModuleType) and value is not np:
            yield from map(vars(value).get, names)


def _held_by(value: Any) -> Iterable[Any]:
    if isinstance(value, FunctionType):
        return _held_by_function(value)
    if isinstance(value, MethodType):
        return value.__self__, value.__func__
    if isinstance(value, partial):
        return value.func, *value.args, *value.keywords.values()
    if isinstance(value, dict):
        return islice(value.values(), _MAX_ITEMS)
    if isinstance(value, list | tuple):
        return value[:_MAX_ITEMS]
    if isinstance(value, ModuleType | type | np.ndarray) or not type(value).__dictoffset__:
        return ()
    return *getattr(value, "__dict__", {}).values(), *vars(type(value)).values()


def reachable(*roots: Any) -> Iterator[Any]:
    """Yield closed-over values, globals, defaults and attributes, the nearest first."""
    seen = {id(root): root for root in roots}
    queue = deque(roots)
    while queue and len(seen) < _MAX_OBJECTS:
        for value in _held_by(queue.popleft()):
            if id(value) not in seen:
                seen[id(value)] = value
                queue.append(value)
                yield value
