"""The recorder: it carries out each operation of instrumented code, and puts it on the tape."""

from __future__ import annotations

import copy
import gc
import operator
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from types import FrameType
from typing import Any, Protocol

import numpy as np

from shapecheck.recording.nodes import Caller, CodePlace, Function, Node, OnCopy, Part, mapped
from shapecheck.recording.rewriter import owner_of
from shapecheck.recording.tape import NodeKey, Tape, is_value

MOST_SCALARS = 4096  # an array that is taken apart into more numbers than this is data
_MOST_CALLERS = 8
_MOST_ORIGINS = 200  # of a list of results: more are examples, as `train_test_split` is given
_ALLOCATIONS = 200_000  # between two collections of garbage: a tape is many objects that stay
_USUAL_THRESHOLDS = gc.get_threshold()


@dataclass(eq=False)
class Loop:
    """One execution of a loop or a comprehension."""

    site: CodePlace
    frame: FrameType
    tape: Tape
    start: int  # the length of that tape when the loop began
    turns: int = 0
    is_cut: bool = False  # it ends at its next turn


class Observer(Protocol):
    def turn(self, loop: Loop) -> None:
        """Hear that a loop is about to start a turn. It may cut loops, or pause the recorder."""

    def claim(self, parameters: Any, gradients: Any, cost: Any) -> None:
        """Hear that the program has handed these to a minimiser, whose search is left out."""


class Recorder:
    def __init__(self) -> None:
        self.start(None)
        self.stop()

    def start(self, observer: Observer | None, injected: Mapping[NodeKey, Any] = {}) -> None:
        """Begin a run. `injected` has other values for some of the nodes of an earlier run."""
        self.observer, self.is_on = observer, True
        gc.set_threshold(_ALLOCATIONS)
        self.loops: list[Loop] = []
        self._paused_for: Loop | None = None
        self._counts: dict[CodePlace, int] = {}
        self._injected = injected
        self.refused: tuple[Exception, list[Node]] | None = None  # the latest, with its operands
        self._frame: FrameType | None = None
        self.new_tape()

    def stop(self) -> None:
        self.is_on, self.observer, self._paused_for, self._frame = False, None, None, None
        gc.set_threshold(*_USUAL_THRESHOLDS)  # failed trials leave cycles that hold large arrays

    def new_tape(self) -> None:
        self.tape, self._frame = Tape(self._counts, self._injected), None

    def pause(self, loop: Loop) -> None:
        """Record nothing until the loop ends, and then go on with a new tape."""
        self.is_on, self._paused_for = False, loop

    def enter(self, site: CodePlace, frame: FrameType) -> Loop:
        self.loops.append(loop := Loop(site, frame, self.tape, len(self.tape.nodes)))
        return loop

    def goes_on(self, loop: Loop) -> bool:
        if self.is_on and self.observer and not loop.is_cut:
            self.observer.turn(loop)
        loop.turns += 1
        return not loop.is_cut

    def leave(self, loop: Loop) -> None:
        if loop in self.loops:
            self.loops.remove(loop)
        if loop is self._paused_for:
            self.is_on, self._paused_for = True, None
            self.new_tape()

    def locate(self) -> Tape:
        """Return the tape, once it knows who called the running function."""
        frame: FrameType | None = sys._getframe(2)
        while frame is not None and owner_of(frame.f_code) is not self:
            frame = frame.f_back
        if frame is not self._frame:
            self._frame, self.tape.callers = frame, tuple(self._callers(frame))[:_MOST_CALLERS]
        return self.tape

    def _callers(self, frame: FrameType | None) -> Iterator[Caller]:
        while frame is not None and (frame := frame.f_back) is not None:
            if owner_of(frame.f_code) is self:
                yield frame.f_code.co_filename, frame.f_lineno

    def apply(
        self, site: CodePlace, function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        """Return what a function with no side effects gives."""
        tape, parents = self.locate(), list[Node]()
        given = tape.operands(site, args, parents)
        named = kwargs and tape.operands(site, kwargs, parents)
        self.is_on = False  # it may call the program back, as np.vectorize does
        try:
            result = function(*args, **kwargs)
        except ValueError as error:
            self.refused = error, parents
            raise
        finally:
            self.is_on = True
        if not is_value(result):
            if 0 < len(parents) <= _MOST_ORIGINS and type(result) in (tuple, list, dict):
                for path, part in _parts(result):
                    if is_value(part) and tape.latest(part) is None:
                        tape.add(site, Part(function, path), given, named, parents, part)
            elif type(result) is tuple:  # such as inputs and labels, which are made together
                for part in result:
                    if isinstance(part, np.ndarray):
                        tape.node_of(site, part)
            return result
        if tape.latest(result) is not None:
            return result  # an argument, as from np.asarray or max
        if parents:
            return tape.add(site, function, given, named, parents, result).value
        if isinstance(result, np.ndarray):
            tape.leaf(site, getattr(function, "__name__", "leaf"), result)
        return result

    def fresh(self, site: CodePlace, name: str, value: Any) -> Any:
        """Return a value that comes from no other, such as a random draw."""
        if is_value(value) and not self.tape.knows(value) and not isinstance(value, np.integer):
            return self.locate().leaf(site, name, value).value
        return value

    def overwrite(
        self, site: CodePlace, target: np.ndarray, change: Function, pure: Function, *call: Any
    ) -> Any:
        """Return `change()`, which leaves in `target` what `pure` gives for (args, kwargs)."""
        tape = self.locate()
        node = tape.pending(site, pure, call[0], call[1], target)
        tape.before_write(site, target)
        try:
            result = change()
        except ValueError as error:
            self.refused = error, list(node.parents)
            node.name, node.function, node.parents, node.value = "leaf", None, (), target.copy()
            raise
        tape.after_write(site, target, ..., node)
        return result

    def mutate(
        self, site: CodePlace, function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        """Return what a function gives that changes its first argument."""
        if not args or not isinstance(args[0], np.ndarray) or not is_value(args[0]):
            return function(*args, **kwargs)
        return self.overwrite(
            site, args[0], lambda: function(*args, **kwargs), OnCopy(function), args, kwargs
        )

    def store(self, site: CodePlace, array: np.ndarray, index: Any, value: Any) -> None:
        tape = self.locate()
        stored = tape.operands(site, value, [])
        tape.before_write(site, array)
        array[index] = value
        tape.after_write(site, array, index, stored)

    def shuffle(
        self, site: CodePlace, function: Function, array: Any, kwargs: dict[str, Any]
    ) -> None:
        """The new order is a constant, as every draw is."""
        if not isinstance(array, np.ndarray) or not self.tape.knows(array):
            function(array, **kwargs)
            return
        self.locate().before_write(site, array)
        function(array, **kwargs)
        self.tape.forget(site, array, "shuffle")

    def scalars(self, site: CodePlace, items: Any) -> Any:
        """Return what to iterate over, so that a vector's numbers keep their origin."""
        is_vector = isinstance(items, np.ndarray) and items.ndim == 1 and items.dtype.kind == "f"
        if is_vector and len(items) <= MOST_SCALARS and self.tape.knows(items):
            return (self.item(site, items, index) for index in range(len(items)))
        return items

    def item(self, site: CodePlace, array: Any, index: Any) -> Any:
        return (
            self.apply(site, operator.getitem, (array, index), {}) if self.is_on else array[index]
        )

    def as_list(self, site: CodePlace, array: np.ndarray) -> Any:
        numbers = array.tolist()
        if array.dtype.kind != "f" or array.size > MOST_SCALARS or not self.tape.knows(array):
            return numbers
        node, places = self.locate().node_of(site, array), np.ndindex(array.shape)
        return mapped(
            numbers,
            lambda x: (
                self.tape.add(site, operator.getitem, (node, next(places)), {}, [node], x).value
            ),
        )

    def deep_copy(self, site: CodePlace, original: Any) -> Any:
        copies: dict[int, Any] = {}
        result, tape = copy.deepcopy(original, copies), self.locate()
        for old in copies.get(id(copies), ()):  # where `copy` keeps the originals alive
            if is_value(old) and tape.knows(old):
                node = tape.node_of(site, old)
                tape.add(site, copy.copy, (node,), {}, [node], copies[id(old)])
        return result


def _parts(result: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """Yield all that nested tuples, lists and dicts hold, each after the keys that lead to it."""
    if type(result) in (tuple, list, dict) and len(result) <= MOST_SCALARS:
        for key, item in result.items() if type(result) is dict else enumerate(result):
            yield from _parts(item, (*path, key))
    else:
        yield path, result
