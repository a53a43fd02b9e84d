"""Run a driver line by line, without recording, and measure how far the learner's code gets."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from types import CodeType, FrameType
from typing import Any

from shapecheck.drivers.functions import Location
from shapecheck.drivers.outline import Outline
from shapecheck.gradients.nested import Arrays, found_in, is_float_array
from shapecheck.gradients.state import State
from shapecheck.isolation import Steps, Stopped
from shapecheck.isolation.tracers import traced_by
from shapecheck.seeding import saved_generators

_SECONDS = 2.0  # for one line of a driver
_MOST_PARTS = 600  # of a nested value, that are searched for arrays
_LARGEST = 2_000_000  # elements; anything larger is data, which no step changes


class ProbeRaisedError(Exception):
    """The learner's code raised `error`."""

    def __init__(self, error: BaseException) -> None:
        self.error = error


class EndlessError(BaseException):
    """The code has long been repeating itself. No handler of the learner's should catch this."""


def arrays_in(value: Any, text: str) -> Arrays:
    """Return the arrays of floats that a value holds, each by its shortest path."""
    found = found_in(value, text, is_float_array, objects=True, most=_MOST_PARTS)
    return {path: array for path, array in found if array.size < _LARGEST}


@lru_cache(maxsize=2048)
def _compiled(text: str, mode: str) -> CodeType:
    return compile(text, "<guess>", mode, dont_inherit=True)


class Probe:
    def __init__(self, outline: Outline, steps: Steps) -> None:
        self._outline, self._steps = outline, steps
        self._files = set(outline.trees)
        self._patience = self._idle = 0
        self.events = 0  # how many lines this trial has run
        self.namespace: dict[str, Any] = {}
        self.lines: set[tuple[str, int]] = set()  # that this trial has reached
        self.called: set[Location] = set()
        used = {(f.live.__globals__["__name__"], n): f for f in outline.everything for n in f.names}
        models = [
            (function.live.__globals__, name)
            for (_, name), function in used.items()
            if name not in function.live.__code__.co_varnames
            and _is_small_model(function.live.__globals__.get(name))
        ]
        self._state = State({}, variables=models)
        self._restore_generators = saved_generators(self._state.generators)

    @contextmanager
    def trial(self) -> Iterator[None]:
        """Start afresh, on copies of the global weights, which a wrong call could spoil."""
        self._restore_generators()
        with self._state.on_copies({}):
            self.namespace, self.lines, self.called = dict(self._outline.namespace), set(), set()
            self.events = 0
            yield

    def own(self, text: str) -> Any:
        """Return the value of an expression that calls nothing of the learner's."""
        return eval(_compiled(text, "eval"), self.namespace)

    def run(self, text: str, patience: int = 200_000, mode: str = "eval") -> Any:
        """Return the value of an expression.

        Raises `EndlessError` after `patience` lines of which none was new.
        """
        code = _compiled(text, mode)
        self._patience, self._idle = patience, 0
        try:
            with self._steps.step("a guessed call", _SECONDS), traced_by(self._enter):
                return eval(code, self.namespace)
        except (Exception, SystemExit, Stopped) as error:
            raise ProbeRaisedError(error) from None

    def _enter(self, frame: FrameType, event: str, argument: object) -> Any:
        code = frame.f_code
        if code.co_filename not in self._files:
            return None
        self.called.add((code.co_filename, code.co_firstlineno))
        return self._line

    def _line(self, frame: FrameType, event: str, argument: object) -> Any:
        line = frame.f_code.co_filename, frame.f_lineno
        if line not in self.lines:
            self.lines.add(line)
            self._idle = 0
        self._idle += 1
        self.events += 1
        if self._idle > self._patience and event == "line":
            raise EndlessError
        return self._line


def _is_small_model(value: Any) -> bool:
    return 0 < sum(array.size for array in arrays_in(value, "").values()) < _LARGEST // 10
