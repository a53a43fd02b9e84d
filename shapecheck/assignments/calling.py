"""Call a function, with the same random numbers each time and in its own argument order."""

import inspect
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from shapecheck.assignments.functions import LoadedCode
from shapecheck.seeding import preserved_generators
from shapecheck.shapes import checks_off


class UnboundError(Exception):
    """The function cannot be given the arguments that we have. The text names the one at issue."""


@contextmanager
def calling(code: LoadedCode) -> Iterator[ExitStack]:
    """Yield a stack of things to undo, within quiet surroundings for calls of this code."""
    with warnings.catch_warnings(action="ignore"), quiet(), ExitStack() as undo:
        if "input" not in code.functions:  # a script's prompts are answered, but not a function's
            undo.enter_context(code.replaced("input", lambda *prompt: input(*prompt)))
        yield undo


@contextmanager
def quiet() -> Iterator[None]:
    """Switch off NumPy's warnings and `@checked`, and put the global generators back."""
    with preserved_generators(), checks_off(), np.errstate(all="ignore"):
        yield


def pair_up(
    parameters: Sequence[inspect.Parameter], named: Mapping[str, str], ordered: Collection[str]
) -> dict[str, str]:
    """Which of our values each parameter takes.

    `named` has the pairs that names settle. The other parameters take what is left of `ordered`.

    >>> parameters = inspect.signature(lambda W, inputs, b: 0).parameters.values()
    >>> pair_up(list(parameters), {"W": "W", "b": "b"}, ["A", "W", "b"])
    {'W': 'W', 'b': 'b', 'inputs': 'A'}
    """
    free = [p.name for p in parameters if p.name not in named and p.kind is not p.KEYWORD_ONLY]
    left = [name for name in ordered if name not in named.values()]
    return {**named, **dict(zip(free, left, strict=False))}


def invoke(
    function: Callable[..., Any], parameters: Sequence[inspect.Parameter], values: Mapping[str, Any]
) -> Any:
    """The function's result, for `values` by the names of its own parameters."""
    positional, keywords, has_gap = [], {}, False
    for parameter in parameters:
        if parameter.name not in values:
            if parameter.default is parameter.empty:
                raise UnboundError(parameter.name)
            has_gap = True
        elif has_gap or parameter.kind is parameter.KEYWORD_ONLY:
            keywords[parameter.name] = values[parameter.name]
        else:
            positional.append(values[parameter.name])
    return function(*positional, **keywords)
