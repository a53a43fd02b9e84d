"""Call a function, with the same random numbers each time and in its own argument order."""

import inspect
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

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


class Binding(NamedTuple):
    """Which of our values each parameter of someone's function takes."""

    parameters: Sequence[inspect.Parameter]
    taken: dict[str, str]  # our name for the value, by the parameter's

    def call(self, function: Callable[..., Any], values: Mapping[str, Any]) -> Any:
        """Return the function's result, for `values` under our names."""
        positional, keywords, has_gap = [], {}, False
        for parameter in self.parameters:
            if (name := self.taken.get(parameter.name, "")) not in values:
                if parameter.default is parameter.empty:
                    raise UnboundError(parameter.name)
                has_gap = True
            elif has_gap or parameter.kind is parameter.KEYWORD_ONLY:
                keywords[parameter.name] = values[name]
            else:
                positional.append(values[name])
        return function(*positional, **keywords)

    def received(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """Return the arguments of a call that a stand-in gets, under our names if we have any."""
        given = dict(zip((p.name for p in self.parameters), args, strict=False)) | dict(kwargs)
        return {self.taken.get(key, key): value for key, value in given.items()}


def pair_up(
    parameters: Sequence[inspect.Parameter], named: Mapping[str, str], ordered: Collection[str]
) -> dict[str, str]:
    """Return our name for each parameter that takes one of our values.

    `named` has the pairs that names settle. The other parameters take what is left of `ordered`.

    >>> pair_up(plain_parameters(["W", "inputs", "b"]), {"W": "W", "b": "b"}, ["A", "W", "b"])
    {'W': 'W', 'b': 'b', 'inputs': 'A'}
    """
    free = [p.name for p in parameters if p.name not in named and p.kind is not p.KEYWORD_ONLY]
    left = [name for name in ordered if name not in named.values()]
    return {**named, **dict(zip(free, left, strict=False))}


def plain_parameters(names: Iterable[str]) -> list[inspect.Parameter]:
    """Return the parameters of a function that is not there."""
    return [inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in names]
