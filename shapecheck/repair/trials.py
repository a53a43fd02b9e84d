"""Try an edit on recorded values: only its own block runs, and the recording does the rest."""

from __future__ import annotations

import ast
import math
from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType
from typing import Any

import numpy as np

from shapecheck.isolation import Steps, Stopped
from shapecheck.recording.nodes import Node
from shapecheck.recording.replay import Replay, ReplayError
from shapecheck.repair.blocks import EDITED, Block, BlockRun
from shapecheck.repair.candidates import Edit
from shapecheck.repair.distances import EditedReplay, TrueGradients
from shapecheck.repair.outcomes import DraftRun
from shapecheck.repair.region import Region
from shapecheck.repair.states import Path
from shapecheck.repair.suspects import line_of
from shapecheck.repair.tracing import Tracer, class_names
from shapecheck.source.syntax import spans

# A trial gives what is left wrong: 0 is nothing, as far as it can tell.
UNKNOWN = 1000.0  # only a whole run can tell
USELESS = math.inf
_SECONDS = 0.15  # for one block, past which the edit loops
_EARLIER_CALLS = 3


class _EditRaisedError(Exception):
    """The edited block raised, or was stopped. The cause tells which."""


class Trials:
    """The blocks of some regions, as one more run of a failing subject has called them."""

    def __init__(self, outcome: DraftRun, regions: list[Region]) -> None:
        runner, result = outcome.runner, outcome.result
        self._steps: Steps = runner.steps
        classes = class_names(runner.program.project.units)
        self._blocks = [
            Block(region, loop, runner.recorder, classes)
            for region in regions
            for loop in _loops(region, outcome)
        ]
        with Tracer(regions, classes, self._blocks, runner.recorder).running():
            seen = outcome.observed_again()
        self._execution, self._crash = seen.execution, result.crash
        judgement = None if result.crash else outcome.judged_in(seen)
        if judgement is not None:
            outcome.judgement = judgement  # the same as its own, which need not be kept as well
        self._due = TrueGradients(judgement) if judgement and judgement.comparison else None
        self._distance = self._due.distance(EditedReplay(self._due.base)) if self._due else 0
        self._dues = self._due.alternatives() if self._due and self._distance else []
        self._calls: dict[Block, list[BlockRun]] = {}
        self._replays: dict[int, Replay] = {}

    @contextmanager
    def active(self) -> Iterator[None]:
        with self._execution.active(), np.errstate(all="ignore"):
            yield

    def of(self, edit: Edit, is_measured: bool) -> float:
        """Return what the edit leaves wrong. The fault `is_measured` if true gradients show it."""
        first, last = edit.lines
        blocks = (b for b in self._blocks if b.region is edit.region)
        block = next((b for b in blocks if b.holds(first) and b.holds(last)), None)
        calls = block and self._faithful_calls(block)
        if not block or not calls:
            return UNKNOWN
        try:
            code = block.compiled(edit.splices)
        except SyntaxError:
            return UNKNOWN
        try:
            if self._due is None or not (is_measured and self._distance):
                return self._by_effect(block, code, calls)
            return self._by_gradients(block, code, calls, edit.suspect.is_forward)
        except (_EditRaisedError, ReplayError, ValueError, TypeError):  # or values no longer fit
            return USELESS

    def _faithful_calls(self, block: Block) -> list[BlockRun]:
        """Return the calls that matter, or none if the block alone does not repeat them."""
        if block not in self._calls:
            calls = block.calls
            if self._due:
                flow = self._due.judgement.flow
                start = min(read.node.index for p in flow.parameters for read in p.reads)
                calls = [c for c in calls if c.tape is flow.step.nodes and c.start < flow.step.end]
                # The call in which the next step starts is that step's.
                calls = [
                    c
                    for c in calls
                    if start < c.end and (c.end <= flow.step.end or c.start <= start)
                ]
            else:
                calls = [*calls[:-1][:_EARLIER_CALLS], *calls[-1:]]
            self._calls[block] = calls if calls and self._is_faithful(block, calls) else []
        return self._calls[block]

    def _is_faithful(self, block: Block, calls: list[BlockRun]) -> bool:
        try:
            return self._by_effect(block, block.compiled(), calls) == USELESS
        except (SyntaxError, ReplayError, _EditRaisedError):
            return False

    def _run(self, block: Block, code: CodeType, call: BlockRun, replay: Replay) -> dict[Path, Any]:
        try:
            with self._steps.step("a trial", _SECONDS):
                return block.run(code, call, replay.__getitem__)
        except ReplayError:
            raise
        except (Exception, Stopped) as error:  # an edit may make the learner's code raise anything
            raise _EditRaisedError from error

    def _base(self, call: BlockRun) -> Replay:
        if self._due:
            return self._due.base
        return self._replays.setdefault(id(call.tape), Replay(call.tape))

    def _by_effect(self, block: Block, code: CodeType, calls: list[BlockRun]) -> float:
        """Return USELESS unless the edit gets past the crash, or changes what its block leaves."""
        has_effect = False
        for call in calls:
            base = self._base(call)
            try:
                state = self._run(block, code, call, base)
            except _EditRaisedError as error:
                if not call.has_raised:
                    raise
                if self._is_later(error.__cause__):
                    return 1.0
                continue
            if call.has_raised:
                return 0.0
            has_effect |= bool(call.after) and _differs(call, state, base, self._crash is None)
        return UNKNOWN if has_effect else USELESS

    def _is_later(self, error: BaseException | None) -> bool:
        """Return whether an edited block has raised on a later line than the crash was on."""
        if self._crash is None or error is None:
            return False
        if isinstance(error, Stopped):  # it has gone on to train
            return True
        if repr(error) == repr(self._crash.error):  # the edit may only have moved that line down
            return False
        trace, lines = error.__traceback__, list[int]()
        while trace is not None:
            if lines or trace.tb_frame.f_code.co_filename == EDITED:
                lines.append(trace.tb_lineno)
            trace = trace.tb_next
        old = [frame.place.line for frame in self._crash.frames]
        return any(lines[0] > line for line in old[-len(lines) :][:1]) if lines else False

    def _by_gradients(
        self, block: Block, code: CodeType, calls: list[BlockRun], is_forward: bool
    ) -> float:
        due = self._due
        assert due is not None
        replay, is_rewired = self._amended(block, code, calls, due.base)
        if is_forward and _hides(calls, due.objective.nodes):
            return UNKNOWN
        if is_forward and not replay.reached.isdisjoint(due.objective.nodes):
            if due.is_single:
                return UNKNOWN
            nudged = [self._amended(block, code, calls, base)[0] for _, base in due.nudges]
            if any(each.is_descended(replay, nudged) for each in self._dues):
                return 0.0
        elif replay.reached:
            distance = min(each.distance(replay) for each in self._dues)
            if distance < self._distance:
                return distance
        return UNKNOWN if is_rewired else USELESS

    def _amended(
        self, block: Block, code: CodeType, calls: list[BlockRun], base: Replay
    ) -> tuple[EditedReplay, bool]:
        """Return the step with the edit, and whether that changes more than the tape can follow."""
        assert self._due is not None
        nodes = self._due.judgement.flow.nodes
        replay, position, is_rewired = EditedReplay(base), 0, False
        for call in calls:
            replay.advance(nodes[position : call.start])
            state = self._run(block, code, call, replay)
            position, changed = call.end, {}
            for path, old in call.after.items():
                new = state.get(path)
                if type(old) is not Node:
                    is_rewired |= _is_other_constant(old, new) and not block.is_iteration
                elif new is None or isinstance(new, list | tuple | dict):
                    is_rewired = True
                elif not _is_same(replay[old], new):
                    changed[old] = new
                    is_rewired |= old.index < call.start and not block.is_iteration
            for old, new in changed.items():
                replay.exchange(old, new)
        replay.advance(nodes[position:])
        return replay, is_rewired


def _hides(calls: list[BlockRun], nodes: list[Node]) -> bool:
    """Return whether a value is made within a call and kept nowhere, as a printed cost is."""
    return any(
        call.start <= node.index < call.end
        and not any(node is kept for kept in call.after.values())
        for call in calls
        for node in nodes[:1]
    )


def _loops(region: Region, outcome: DraftRun) -> list[ast.For | ast.While | None]:
    """Return the loop whose iterations are a region's blocks, or None for the whole of it."""
    loops = [s for s in region.statements if isinstance(s, ast.For | ast.While)]
    filename, result = region.unit.filename, outcome.result
    if result.crash:
        lines = [frame.place.line for frame in result.crash.frames if frame.filename == filename]
        around = [loop for loop in loops if any(spans(loop, line) for line in lines)]
        # Once it no longer crashes, a function that trains is stopped by the limit.
        return [*around[:1], None] if region.function else [*around[:1]] or [None]
    if result.judgement is None:
        return [None]
    parameters = result.judgement.flow.parameters
    ends = parameters[0].reads[0].node, parameters[0].after
    passes = [
        [line for name, line in (line_of(node), *node.callers) if name == filename] if node else []
        for node in ends
    ]
    steps = [s for s in loops if all(any(spans(s, line) for line in lines) for lines in passes)]
    return [*steps[-1:]] or [None]


def _is_same(old: Any, new: Any) -> bool:
    """Return whether an edit has left a value alone. What was NaN before tells nothing."""
    try:
        old, new = np.asarray(old, float), np.asarray(new, float)
    except (TypeError, ValueError):
        return False
    if old.shape != new.shape:
        return False
    return bool((old == new).all() or (np.isclose(new, old, 1e-7, 1e-13) | np.isnan(old)).all())


def _is_other_constant(old: Any, new: Any) -> bool:
    return isinstance(old, int | float | str) and (type(new) is not type(old) or old != new)


def _differs(call: BlockRun, state: dict[Path, Any], base: Replay, by_value: bool) -> bool:
    for path, old in call.after.items():
        new = state.get(path)
        if type(old) is not Node:
            if _is_other_constant(old, new) or (old is None) != (new is None):
                return True
        elif (
            getattr(new, "shape", ()) != old.shape
            or new is None
            or ((by_value or old.index < call.start) and not _is_same(base[old], new))
        ):
            return True
    return len([path for path in state if path[0] == 0]) != sum(path[0] == 0 for path in call.after)
