"""A function's body or one iteration of a loop, which can be run again alone, edited or not."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

import numpy as np

from shapecheck.recording.nodes import CodePlace, Node
from shapecheck.recording.recorder import Recorder
from shapecheck.recording.tape import is_value
from shapecheck.repair.draft import Splice
from shapecheck.repair.functions import function_code
from shapecheck.repair.region import Region
from shapecheck.repair.states import Path, copied, leaves
from shapecheck.seeding import saved_generators
from shapecheck.source.syntax import names_in

EDITED = "<edit>"  # the filename of a block's code
_MOST_CALLS = 300  # on one tape
_LARGEST_COPY = 400_000  # elements; a larger array is lent, and cannot be written to
_KEPT = "__variables__"
_WRAPPER = """
def __block__({names}):
    for _ in (0,):
        pass
    {kept}.update(locals())
"""


@dataclass(eq=False)
class BlockRun:
    """One run of a block. In its states, nodes stand for the arrays."""

    tape: list[Node]
    start: int
    namespace: dict[str, Any]
    before: tuple[dict[str, Any], dict[str, Any]]  # the locals, and the globals
    restore_generators: Callable[[], None]
    arguments: dict[str, Any]  # the real objects, which it may change
    end: int = -1
    after: dict[Path, Any] = field(default_factory=dict)

    @property
    def has_raised(self) -> bool:
        return self.end < 0


class Block:
    def __init__(
        self,
        region: Region,
        loop: ast.For | ast.While | None,
        recorder: Recorder,
        classes: frozenset[str],
    ) -> None:
        self.region, self.is_iteration = region, loop is not None
        self.node: ast.stmt = loop or region.node
        self.calls: list[BlockRun] = []
        self._recorder, self._classes = recorder, classes
        self._place = CodePlace(region.unit.filename, self.node, self.node, region.function)
        self._count: dict[int, int] = {}

    @cached_property
    def _lines(self) -> range:
        is_body = self.is_iteration or self.region.function
        first = getattr(self.node, "body", [])[0] if is_body else self.node
        last = getattr(self.node, "body", [])[-1] if is_body else self.node
        return range(first.lineno, (last.end_lineno or 0) + 1)

    def holds(self, line: int) -> bool:
        return line in self._lines

    @cached_property
    def _shared_names(self) -> set[str]:
        """Return the globals that it may use, itself or through a function."""
        trees = [n for n in ast.walk(self.region.unit.tree) if isinstance(n, ast.FunctionDef)]
        own = names_in(self.node) | names_in(self.node, ast.Store)
        return own.union(*map(_free_names, trees))

    def _variables(self, namespace: dict[str, Any]) -> dict[str, Any]:
        return {
            name: value
            for name in self._shared_names
            if not isinstance(value := namespace.get(name, type), type | ModuleType | FunctionType)
        }

    def _as_node(self, value: Any) -> Any:
        return self._recorder.tape.node_of(self._place, value) if is_value(value) else value

    def enter(self, frame: FrameType) -> BlockRun | None:
        tape = self._recorder.tape.nodes
        count = self._count[id(tape)] = self._count.get(id(tape), 0) + 1
        if count > _MOST_CALLS or not self._recorder.is_on:
            return None
        own = dict(frame.f_locals) if self.region.function else {}
        before = copied((own, self._variables(frame.f_globals)), self._classes, self._as_node)
        self.calls.append(
            BlockRun(tape, len(tape), frame.f_globals, before, saved_generators(), own)
        )
        return self.calls[-1]

    def leave(self, call: BlockRun, frame: FrameType, result: Any) -> None:
        if self._recorder.tape.nodes is call.tape:
            own = (
                dict(frame.f_locals)
                if self.is_iteration and self.region.function
                else call.arguments
            )
            state = result, own, self._variables(frame.f_globals)
            call.after = {p: self._as_node(x) for p, x in leaves(state, self._classes).items()}
        call.end = len(call.tape)

    def compiled(self, splices: Iterable[Splice] = ()) -> CodeType:
        """Return the block's code with an edit in it, at its own line numbers. It may not parse."""
        region = self.region
        body: Any = region.parsed(self.node, splices)
        if self.is_iteration and len(body) > 1:
            raise SyntaxError("the edit moves a line out of the block")
        body = body[0].body if self.is_iteration or region.function else body
        names = ", ".join([_KEPT, *self.calls[0].before[0], *self._later_names])
        wrapper: Any = ast.parse(_WRAPPER.format(names=names, kept=_KEPT)).body[0]
        wrapper.body[0].body = body
        if not region.function:
            return compile(ast.Module(wrapper.body[:1], []), EDITED, "exec", dont_inherit=True)
        wrapper.body[:0] = [
            s for s in region.statements if isinstance(s, ast.Global) and self.is_iteration
        ]
        code = function_code([wrapper], wrapper.name, region, EDITED)
        assert code is not None
        return code

    @cached_property
    def _later_names(self) -> list[str]:
        """Return the variables that only later iterations start with."""
        known = {name for call in self.calls for name in call.before[0]}
        return sorted(known - self.calls[0].before[0].keys())

    def run(self, code: CodeType, call: BlockRun, value: Callable[[Node], Any]) -> dict[Path, Any]:
        """Return the state that `code` leaves, from the state in which a call began."""
        own, shared = copied(
            call.before, self._classes, lambda x: _lent(value(x)) if type(x) is Node else x
        )
        call.namespace.update(shared)
        if self._draws(call):
            call.restore_generators()
        result, kept = None, dict[str, Any]()
        if self.region.function:
            arguments = dict.fromkeys(self._later_names) | own
            result = FunctionType(code, call.namespace)(kept, **arguments)
        else:
            exec(code, call.namespace)
        state = result, kept if self.is_iteration else own, self._variables(call.namespace)
        return leaves(state, self._classes)

    def _draws(self, call: BlockRun) -> bool:
        return any(node.name in ("random", "shuffle") for node in call.tape[call.start : call.end])


def _free_names(function: ast.FunctionDef) -> set[str]:
    nodes = list(ast.walk(function))
    declared = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
    own = names_in(function, ast.Store) | {node.arg for node in nodes if isinstance(node, ast.arg)}
    return (names_in(function) - own) | declared


def _lent(value: Any) -> Any:
    if not isinstance(value, np.ndarray):
        return value
    if value.size <= _LARGEST_COPY:
        return value.copy()
    view = value.view()
    view.flags.writeable = False
    return view
