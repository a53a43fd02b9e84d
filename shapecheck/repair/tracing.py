"""Follow a run line by line, to keep the scopes of some regions and the calls of their blocks."""

from __future__ import annotations

import ast
import dis
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from types import CodeType, FrameType
from typing import Any

from shapecheck.isolation.tracers import traced_by
from shapecheck.recording.recorder import Recorder
from shapecheck.repair.blocks import Block, BlockRun
from shapecheck.repair.region import Region
from shapecheck.repair.scopes import LineScope
from shapecheck.repair.states import copied
from shapecheck.source import Unit
from shapecheck.source.syntax import spans

Trace = Callable[[FrameType, str, Any], Any]


def class_names(units: Iterable[Unit]) -> frozenset[str]:
    nodes = (node for unit in units if "class " in unit.text for node in ast.walk(unit.tree))
    return frozenset({"SimpleNamespace", *(n.name for n in nodes if isinstance(n, ast.ClassDef))})


class Tracer:
    def __init__(
        self,
        regions: Iterable[Region],
        classes: frozenset[str],
        blocks: Iterable[Block] = (),
        recorder: Recorder | None = None,
        *,
        copies_objects: bool = False,
    ) -> None:
        """It `copies_objects` into each scope where their attributes do not outlast the call."""
        self._copies_objects = copies_objects
        self._regions, self._blocks = list(regions), list(blocks)
        self._classes, self._recorder = classes, recorder
        self._files = {region.unit.filename for region in self._regions}
        self._by_code: dict[CodeType, Region | None] = {}

    def running(self) -> AbstractContextManager[None]:
        return traced_by(self._enter)

    def _enter(self, frame: FrameType, event: str, argument: Any) -> Trace | None:
        code = frame.f_code
        if code.co_filename not in self._files:
            return None
        if code not in self._by_code:
            self._by_code[code] = next((r for r in self._regions if _runs(code, r)), None)
        region = self._by_code[code]
        if region is None or (self._recorder and not self._recorder.is_on and region.function):
            return None
        if code.co_name == "<lambda>":
            if not region.function:
                region.scopes[region.node.lineno] = self._scope(frame)
            return None
        blocks = [block for block in self._blocks if block.region is region]
        return _Frame(region, blocks, frame, self._scope).trace

    def _scope(self, frame: FrameType) -> LineScope:
        scope = LineScope(frame, self._classes)
        if self._copies_objects:
            scope.locals = copied(scope.locals, self._classes, lambda value: value)
        return scope


def _runs(code: CodeType, region: Region) -> bool:
    node = region.node
    if code.co_filename != region.unit.filename:
        return False
    if isinstance(node, ast.FunctionDef):
        first = min([node.lineno, *(each.lineno for each in node.decorator_list)])
        return (code.co_name, code.co_firstlineno) == (node.name, first)
    lines = (line for _, _, line in code.co_lines() if line)
    is_own = code.co_name == "<module>" or (
        code.co_name == "<lambda>" and not hasattr(node, "body")
    )
    return is_own and spans(node, max(lines, default=0))


def _returns(frame: FrameType) -> bool:
    """Return False for a frame that an exception ends, which reports a return too."""
    return dis.opname[frame.f_code.co_code[frame.f_lasti]].startswith("RETURN")


class _Frame:
    """One running function, or one top-level statement."""

    def __init__(
        self,
        region: Region,
        blocks: list[Block],
        frame: FrameType,
        scope: Callable[[FrameType], LineScope],
    ) -> None:
        self._region, self._scope = region, scope
        self._loops = [block for block in blocks if block.is_iteration]
        self._open: dict[Block, BlockRun | None] = {
            b: b.enter(frame) for b in blocks if not b.is_iteration
        }

    def trace(self, frame: FrameType, event: str, argument: Any) -> Trace:
        if event == "line":
            self._on_line(frame, frame.f_lineno)
        elif event == "return" and _returns(frame):
            for block, call in self._open.items():
                if call:
                    block.leave(call, frame, argument)
        return self.trace

    def _on_line(self, frame: FrameType, line: int) -> None:
        if line not in self._region.scopes:
            self._region.scopes[line] = self._scope(frame)
        for block in self._loops:
            is_inside = block.holds(line)
            if is_inside and block not in self._open:
                self._open[block] = block.enter(frame)
            elif not is_inside and (call := self._open.pop(block, None)):
                block.leave(call, frame, None)
