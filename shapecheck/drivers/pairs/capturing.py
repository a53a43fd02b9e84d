"""Take each pair's first call from the author's own run, and what its backward pass is given."""

from __future__ import annotations

import copy
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from shapecheck.drivers.functions import Function
from shapecheck.drivers.pairs.finding import FunctionPair
from shapecheck.gradients.pairs.calls import Given, PairCall
from shapecheck.gradients.pairs.points import is_mask
from shapecheck.gradients.pairs.results import has_parts, newly_set
from shapecheck.isolation.tracers import traced_by

_EXAMPLES = 3  # that are kept of a batch
_SECONDS = 1.5


class _EnoughError(SystemExit):
    """Ends the running statement, as `exit()` would."""


class _Forward(NamedTuple):
    """What a forward pass had to do with. Whatever is among it is known again by its identity."""

    owner: object
    values: list[tuple[Given, Any]]


class Capture:
    def __init__(self, pairs: list[FunctionPair]) -> None:
        self.calls: dict[FunctionPair, PairCall] = {}
        self._wanted = pairs
        self._locations = {f.location for p in pairs for f in (p.forward, p.backward) if f}
        self._open: dict[FunctionPair, _Forward] = {}  # whose backward pass is still to come
        self._deadline = time.process_time() + _SECONDS

    @property
    def is_over(self) -> bool:
        is_whole = len(self.calls) == len(self._wanted) and not self._open
        return is_whole or time.process_time() > self._deadline

    def skips(self, statement: object) -> bool:
        return self.is_over

    def listening(self) -> AbstractContextManager[None]:
        return traced_by(self._enter)

    def _enter(self, frame: FrameType, event: str, argument: object) -> Any:
        location, tracer = (frame.f_code.co_filename, frame.f_code.co_firstlineno), None
        for pair in self._wanted if location in self._locations else ():
            if pair not in self.calls and pair.forward.location == location:
                tracer = self._keep_forward(pair, frame) or tracer
            elif pair in self._open and pair.backward and pair.backward.location == location:
                self._keep_backward(pair, *_given(pair.backward, frame))
        caller = frame.f_back
        if caller and caller.f_code.co_filename in self._wanted[0].outline.trees and self.is_over:
            raise _EnoughError
        return tracer

    def _keep_forward(self, pair: FunctionPair, frame: FrameType) -> Any:
        """Return the tracer that hears of its result, if the call can be kept."""
        owner, arguments = _given(pair.forward, frame)
        if pair.owner and type(owner).__name__ != pair.owner.__name__:
            return None
        if (copies := _copied((owner, arguments))) is None:
            return None
        positional = sum(p.kind is not p.KEYWORD_ONLY for p in pair.forward.parameters)
        self.calls[pair] = pair.call(copies[0], copies[1], positional)
        if not pair.backward or len(pair.backward.parameters) < 2:
            return None
        values = [(Given("argument", name), value) for name, value in arguments.items()]
        self._open[pair], frame.f_trace_lines = _Forward(owner, values), False
        before = dict(getattr(owner, "__dict__", {}))

        def leave(frame: FrameType, event: str, result: Any) -> Any:
            if event == "return":
                parts = result if has_parts(result) else [result]
                values.extend((Given("part", index), part) for index, part in enumerate(parts))
                values.append((Given("result"), result))
                kept = newly_set(getattr(owner, "__dict__", {}), before)
                values.extend((Given("kept", name), value) for name, value in kept.items())
            return leave

        return leave

    def _keep_backward(self, pair: FunctionPair, owner: object, arguments: dict[str, Any]) -> None:
        forward, shown = self._open[pair], {}
        if owner is not forward.owner:
            return
        for name, value in arguments.items():
            same = [given for given, known in forward.values if known is value]
            if same and not isinstance(value, int | float | str | None):
                shown[name] = same[0]
            elif not isinstance(value, np.ndarray | tuple | list | dict):
                shown[name] = Given("value", _copied(value))  # a rate, a name or an optimiser
        # Functions serve many layers, and the first forward pass has the last backward pass.
        if owner is not None or any(given.kind != "value" for given in shown.values()):
            self.calls[pair] = replace(self.calls[pair], shown=shown)
            del self._open[pair]


def _given(function: Function, frame: FrameType) -> tuple[object, dict[str, Any]]:
    """Return the object and the arguments of a call that is just starting."""
    variables = frame.f_locals
    owner = variables.get(frame.f_code.co_varnames[0]) if function.takes_self else None
    return owner, {p.name: variables[p.name] for p in function.parameters}


def _copied(value: Any) -> Any:
    try:
        return copy.deepcopy(value)
    except (TypeError, copy.Error):  # it holds an open file, say
        return None


def reduced(call: PairCall, is_loss: bool, rng: np.random.Generator) -> Iterator[PairCall]:
    """Yield the call on a few examples and then on all, each with inputs that have no ties."""
    name, x = next(
        ((k, v) for k, v in call.arguments.items() if isinstance(v, np.ndarray)), ("", None)
    )
    if x is None or is_loss or not x.ndim:
        yield call
        return
    is_real = (x.dtype.kind == "f" and not is_mask(x)) or x.ndim > 2
    x = (
        x + rng.normal(size=x.shape) * (0.3 * x.std() or 1)
        if is_real and x.dtype.kind in "fiu"
        else x
    )
    is_alone = not any(
        isinstance(v, np.ndarray) and v.shape[:1] == x.shape[:1]
        for k, v in call.arguments.items()
        if k != name
    )
    fewer: list[Any] = [x[:_EXAMPLES]] if len(x) > _EXAMPLES and x.ndim > 1 and is_alone else []
    for value in (*fewer, x):
        yield replace(call, arguments=call.arguments | {name: value})
