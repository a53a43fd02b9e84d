"""Instrumented code that also reports its calls, its assignments and its reads of a shape."""

from __future__ import annotations

import ast
import copy
import functools
import operator
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from shapecheck.annotate import stores
from shapecheck.annotate.axes import Axis, Name, Size, computed
from shapecheck.annotate.following import AxisRecorder
from shapecheck.annotate.log import Log, LoggedCall, StoredVariable
from shapecheck.annotate.structures import Structure, structure_of
from shapecheck.checks.session import Session
from shapecheck.isolation import Stopped
from shapecheck.recording.instrument import Instrumenter
from shapecheck.recording.rewriter import body_of, guard
from shapecheck.recording.sites import Site
from shapecheck.shapes import assert_shape
from shapecheck.shapes.frames import FrameView
from shapecheck.source.syntax import FUNCTIONS, called_name, parameters, unpacked

_REPEATS = 12  # of a call or a line with the same shapes; as many as a network has like layers
_TURNS = 6  # of a line in one call
_MOST_CALLS = 400  # of one function
_COMPARED = 30  # results of one function, between the runs with and without hints
_ARITHMETIC = {operator.add: "+", operator.sub: "-", operator.mul: "*", operator.floordiv: "//"}
_GENERATORS = (np.random.RandomState, np.random.Generator)


class LoggingRecorder(AxisRecorder):
    def __init__(self, log: Log, *, follows: bool, is_lenient: bool, is_frugal: bool) -> None:
        super().__init__(follows=follows)
        self.is_lenient, self.is_frugal = is_lenient, is_frugal
        self.log = log
        self.session: Session | None = None
        self.was_late = False
        self.calls: list[LoggedCall] = []
        self.open_calls: list[LoggedCall | None] = []
        self.seen: Counter[tuple[Any, ...]] = Counter()

    @contextmanager
    def running(self, *, is_hasty: bool) -> Iterator[list[LoggedCall]]:
        """Record one driver's run, and give the list of the calls that it logs."""
        self.seen.clear()
        self.was_late, self.calls = False, []
        self.log.results.append({})
        self.session = Session(self, hasty=is_hasty, frugal=self.is_frugal)
        try:
            yield self.calls
        finally:
            self.stop()
            self.new_tape()  # the program's code keeps the recorder alive
            self.session = None

    @property
    def is_on_time(self) -> bool:
        """Return whether no loop has yet been cut by the clock, which no two runs do alike."""
        self.was_late |= self.session is None or self.session.is_late
        return not self.was_late


class _Site(Site):
    __slots__ = ("domains", "names")
    recorder: LoggingRecorder
    names: list[str]
    domains: bool

    @property
    def _is_following(self) -> bool:
        return self.recorder.is_on and self.recorder.follows

    def sizes(self, array: Any) -> Any:
        if not isinstance(array, np.ndarray) or not self._is_following:
            return array.shape
        return tuple(map(Size.of, self.recorder.layouts.of(array).axes))

    def binary(self, left: Any, right: Any) -> Any:
        # Only a plain int leaves a float32 array in float32.
        result = super().binary(*(int(x) if type(x) is Size else x for x in (left, right)))
        if type(result) is not int or Size not in (type(left), type(right)):
            return result
        if not isinstance(self.node, ast.BinOp) or self.operator not in _ARITHMETIC:
            return result
        operands: list[Axis | int] = []
        for value, text in ((left, self.node.left), (right, self.node.right)):
            if not isinstance(value, Size) and not isinstance(text, ast.Constant):
                return result  # such as a stride, which the next call may change
            operands.append(value.axis if isinstance(value, Size) else value)
        return Size.of(computed(result, _ARITHMETIC[self.operator], *operands))

    def callee(self, function: Any) -> Any:
        if function is assert_shape:  # which finds the call's sizes by its caller's frame
            return function
        if not self._is_following:
            return super().callee(function)
        if function is len:
            return lambda x: self.sizes(x)[0] if isinstance(x, np.ndarray) and x.ndim else len(x)
        if function is np.shape:
            return lambda x: self.sizes(x) if isinstance(x, np.ndarray) else np.shape(x)
        if function is np.size:
            return self._size
        recorded = super().callee(function)
        if isinstance(recorded, functools.partial) and recorded is not function:
            return functools.partial(self._made, function, recorded)
        return recorded

    def _size(self, a: Any, axis: Any = None) -> Any:
        is_read = isinstance(a, np.ndarray) and type(axis) is int and axis < a.ndim
        return self.sizes(a)[axis] if is_read else np.size(a, axis)

    def _made(self, function: Any, recorded: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Return a call's result, following the sizes of a draw or of `zeros_like` too."""
        result = recorded(*args, **kwargs)
        if isinstance(result, np.ndarray) and self.recorder.is_on:
            is_drawn = isinstance(getattr(function, "__self__", None), _GENERATORS)
            self.recorder.follow(self, function, args, kwargs, result, is_drawn=is_drawn)
        return result

    def counted(self, counter: str, turns: Any) -> Any:
        counters = self.recorder.layouts.counters.setdefault(self.function, {})
        counters.pop(counter, None)
        if isinstance(turns, Size):
            counters[counter] = turns.axis
        return turns

    def assigned(self, value: Any) -> Any:
        assert isinstance(self.node, ast.Assign)
        if self._is_following:
            for target, part in unpacked(self.node.targets[0], value):
                self._note(target, part)
            if self.recorder.open_calls and (call := self.recorder.open_calls[-1]):
                self._store(self.node, value, call, FrameView(sys._getframe(1)))
        return value

    def _store(self, statement: ast.Assign, value: Any, call: LoggedCall, view: FrameView) -> None:
        runs = call.stores.setdefault(statement.lineno, [])
        if not isinstance(value, np.ndarray) or not value.ndim:
            runs[:] = [None]
        elif len(runs) < _TURNS and None not in runs:
            runs.append(stores.observed(statement, value, view, self.recorder.layouts))

    def refuted(self) -> bool:
        """Note an `assert_shape` that has failed, and return whether the program is to go on."""
        assert isinstance(self.node, ast.Call)
        self.recorder.log.refuted.add((self.function, ast.unparse(self.node.args[0])))
        return self.recorder.is_lenient

    def _note(self, target: ast.expr, value: Any) -> None:
        if type(value) is Size and (name := getattr(target, "id", getattr(target, "attr", ""))):
            value.axis.call(Name(name, self.function or ""))
        elif isinstance(value, np.ndarray) and value.ndim:
            self.recorder.seen[self, target] += 1
            if self.recorder.seen[self, target] <= _REPEATS:
                key = StoredVariable(
                    self.filename, self.node.lineno, ast.unparse(target), self.function
                )
                axes = self.recorder.layouts.of(value).axes
                self.recorder.log.stored.setdefault(key, []).append(axes)

    def called(self, *values: Any) -> None:
        recorder, caller = self.recorder, sys._getframe(2)
        recorder.layouts.counters.pop(self.function, None)
        shapes = (value.shape if isinstance(value, np.ndarray) else type(value) for value in values)
        key = self, caller.f_code, caller.f_lasti, *shapes
        recorder.seen[key] += 1
        call = None
        if (
            recorder.follows
            and recorder.seen[key] <= _REPEATS
            and recorder.seen[self,] < _MOST_CALLS
        ):
            recorder.seen[self,] += 1
            structures = [structure_of(v, recorder.layouts, domains=self.domains) for v in values]
            structures = _untied(values, structures)
            call = LoggedCall(dict(zip(self.names, structures, strict=True)), recorder.is_on)
        recorder.open_calls.append(call)

    def returned(self, value: Any = None) -> Any:
        recorder = self.recorder
        if (call := recorder.open_calls[-1]) is not None:
            call.result = structure_of(value, recorder.layouts)
            call.is_followed &= recorder.is_on
            recorder.calls.append(call)
            recorder.log.calls.setdefault((self.filename, self.node.lineno), []).append(call)
        recorder.seen[self, "returns"] += 1
        if recorder.seen[self, "returns"] <= _COMPARED and recorder.is_on_time:
            first = value[0] if isinstance(value, tuple) and value else value
            is_numbers = (
                isinstance(first, float | np.floating | np.ndarray)
                and np.asarray(first).dtype.kind == "f"
            )
            key = self.function, recorder.seen[self, "returns"]
            recorder.log.results[-1][key] = float(np.nansum(first)) if is_numbers else 0.0
        return value

    def left(self) -> None:
        self.recorder.open_calls.pop()
        self.recorder.was_late |= isinstance(sys.exception(), Stopped)


def _untied(values: Sequence[Any], structures: list[Structure]) -> list[Structure]:
    """Return the structures, with new axes for an array's second appearance.

    An array that is passed twice, as in `fit(X, y, X, y)`, may be other examples next time.
    """
    others: dict[Axis, Axis] = {}
    for place, (value, found) in enumerate(zip(values, structures, strict=True)):
        if found.kind == "array" and any(value is earlier for earlier in values[:place]):
            axes = tuple(
                a if a.is_unit or a.layer is not None else others.setdefault(a, Axis(a.size))
                for a in (axis.root for axis in found.axes)
            )
            structures[place] = replace(found, axes=axes)
    return structures


class LoggingInstrumenter(Instrumenter):
    site_type = _Site

    def _on_Attribute(self, old: ast.Attribute, new: ast.Attribute) -> ast.AST | None:
        if old.attr == "shape" and isinstance(old.ctx, ast.Load):
            return self.call(self._site(old), "sizes", old, new.value)
        return super()._on_Attribute(old, new)

    def _on_Assign(self, old: ast.Assign, new: ast.Assign) -> None:
        new.value = self.call(self._site(old), "assigned", old.value, new.value)
        super()._on_Assign(old, new)

    def _on_Expr(self, old: ast.Expr, new: ast.Expr) -> ast.AST | None:
        match old.value:
            case ast.Call(ast.Name(name), [_, _]) if name.rstrip("_") == "assert_shape":
                goes_on = self.call(self._site(old.value), "refuted", old.value)
                handler = ast.ExceptHandler(
                    ast.Name("Exception", ast.Load()),
                    None,
                    [ast.If(goes_on, [ast.Pass()], [ast.Raise()])],
                )
                made = ast.copy_location(ast.Try([new], [handler], [], []), old)
                return ast.fix_missing_locations(made)
        return None

    def _on_For(self, old: ast.For, new: ast.For) -> None:
        self._count(old, old.iter, new.iter)
        super()._on_For(old, new)

    def _count(self, loop: ast.For, old: ast.expr, new: ast.expr) -> None:
        match loop.target, old, new:
            case _, ast.Call(ast.Name("reversed"), [inner]), ast.Call(args=[made]):
                self._count(loop, inner, made)
            case ast.Name(name), ast.Call(ast.Name("range"), [ast.expr() as turns]), ast.Call():
                if not isinstance(turns, ast.Starred):
                    counter = ast.copy_location(ast.Constant(name), turns)
                    new.args[0] = self.call(
                        self._site(loop), "counted", turns, counter, new.args[0]
                    )

    def _on_FunctionDef(self, old: ast.FunctionDef, new: ast.FunctionDef) -> None:
        inside = list(ast.walk(old))
        if any(isinstance(node, ast.Yield | ast.YieldFrom) for node in inside):
            return
        site = self._site(old)
        assert isinstance(site, _Site)
        site.names = [each.arg for each in parameters(old)]
        calls = {called_name(node) for node in inside if isinstance(node, ast.Call)}
        site.domains = not calls.isdisjoint({"log", "sqrt"})
        hook = functools.partial(self.call, site)
        at, values = old.body[0], [ast.Name(name, ast.Load()) for name in site.names]
        body = [_with_returns(statement, hook) for statement in body_of(new)]
        body.append(self.statement(site, "returned", at))
        guard(new, body, on_exit=[self.statement(site, "left", at)])
        new.body.insert(-1, self.statement(site, "called", at, *values))


def _with_returns(node: Any, hook: Callable[..., ast.Call]) -> Any:
    """Return a statement whose every `return` goes through the site.

    It is a copy, since a loop's plain branch is the very tree that other runs compile.
    """
    if isinstance(node, ast.Return):
        value = hook("returned", node, *filter(None, [node.value]))
        return ast.copy_location(ast.Return(value), node)
    if isinstance(node, FUNCTIONS):
        return node
    made = copy.copy(node)
    for field in {"body", "orelse", "finalbody", "handlers", "cases"}.intersection(node._fields):
        setattr(made, field, [_with_returns(inner, hook) for inner in getattr(node, field)])
    return made
