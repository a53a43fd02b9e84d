"""Follow a running program, keep the first steps of each training, and cut its loops short."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from shapecheck.checks.roles import Step, Training
from shapecheck.checks.updates import UpdateFinder
from shapecheck.gradients.nested import found_in
from shapecheck.recording.nodes import CodePlace, Node
from shapecheck.recording.recorder import Loop, Recorder
from shapecheck.recording.tape import NodeKey, is_value

STEPS = 3  # the third shows what the second update was
MOST_TRAININGS = 12
MOST_NODES = 120_000  # in one step; past this, its longest loop gets fewer turns
MOST_BYTES = 1_200_000_000
MOST_SECONDS = 20.0  # before the first training
# A step of a network whose layers can be judged alone is given up past these.
_FRUGAL_NODES, _FRUGAL_BYTES = 25_000, 150_000_000
_HASTY_NODES, _HASTY_TURNS = 2000, 16
_NUDGES = 4  # turns of a numerical gradient, which takes thousands of forward passes
_IDLE_TURNS = 200  # of a loop that multiplies no two arrays: it prepares data
_HEAVY_BYTES = 200_000_000  # past this, two steps must do
_SPARE_NODES = 5000  # a tape is given up only if it is larger than this
_SPARE_BYTES = 100_000_000
_GRACE_SECONDS = 0.4  # for the rest of a script, on top of what it took to train


@dataclass
class Run:
    """What one run of a driver showed."""

    trainings: list[Training] = field(default_factory=list)
    untrained: list[Step] = field(default_factory=list)  # products ran, and nothing was updated
    was_hasty: bool = False
    is_too_large: bool = False  # it was given up
    cuts: int = 0  # of loops: a later crash may be our doing
    trained_at: float = math.inf  # the processor time at which its last loop of training ended


class Session:
    """A `hasty` one takes only the first examples of a long loop, which some code cannot bear.

    A `frugal` one ends the run at a step that is large.
    """

    def __init__(
        self,
        recorder: Recorder,
        injected: Mapping[NodeKey, Any] = {},
        *,
        hasty: bool = False,
        frugal: bool = False,
        seconds: float = MOST_SECONDS,
    ) -> None:
        self.run, self._recorder, self._is_hasty = Run(), recorder, hasty
        self._is_frugal = frugal
        self._started = time.process_time()
        self._deadline = self._started + seconds
        self._products = 0  # on earlier tapes
        self._most_turns: dict[CodePlace, int] = {}  # of the loops that were too long
        recorder.start(self, injected)
        self._follow()

    @property
    def is_late(self) -> bool:
        """Return whether the program has had time enough to train, or to do so again."""
        is_done = self.run.is_too_large or len(self.run.trainings) >= MOST_TRAININGS
        return is_done or time.process_time() > self._deadline

    @property
    def products(self) -> int:
        """Return how many matrix products have been recorded."""
        self._finder.advance()
        return self._products + self._finder.products

    def _follow(self) -> None:
        self._tape = self._recorder.tape
        self._finder = UpdateFinder(self._tape.nodes)
        self._budget_from = 0, 0
        self._shortened_at: list[int] = []
        self._is_numerical = False  # we have cut short a numerical gradient

    def turn(self, loop: Loop) -> None:
        self._catch_up()
        self._finder.advance()
        starts = self._finder.lead.starts if self._finder.lead else []
        if self._has_steps_enough(starts) and self._start(loop) <= starts[-2]:
            self._end_training(loop)
        elif self._is_frugal and self._is_beyond_means(starts):
            self.run.is_too_large = not self.run.trainings
            self.run.cuts += 1
            self._restart()
            raise SystemExit  # ends the program's statement as its own exit() would
        elif loop.turns == STEPS and self._starts_over(loop):
            self._end_training(loop)
            self.run.trainings[-STEPS:] = [replace(self.run.trainings[-1], starts_over=True)]
        elif loop.turns >= self._most_turns.get(loop.site, loop.turns + 1):
            self._shorten(loop)
        elif loop.turns == 0:
            if len(self._recorder.loops) == 1 and len(starts) < 2 and self._is_large():
                self._keep()
                self._restart()
        elif loop.turns > 1:
            self._hold_to_budget(loop, starts)

    def claim(self, parameters: Any, gradients: Any, cost: Any) -> None:
        self._catch_up()
        self._keep_claim(parameters, gradients, cost)
        self._products += self._finder.products
        self.run.cuts += 1
        self._restart()

    def _catch_up(self) -> None:
        if self._tape is not self._recorder.tape:  # after a pause
            self._keep()
            self._follow()

    def _is_beyond_means(self, starts: list[int]) -> bool:
        steps = max(len(starts), 1)
        is_large = len(self._tape.nodes) > steps * _FRUGAL_NODES
        return self._finder.multiplies and (is_large or self._tape.bytes > steps * _FRUGAL_BYTES)

    def _start(self, loop: Loop) -> int:
        return loop.start if loop.tape is self._tape else 0

    def _has_steps_enough(self, starts: list[int]) -> bool:
        if len(starts) == 2 and self._tape.bytes > _HEAVY_BYTES and self._finder.lead:
            return self._finder.lead.is_updated
        return len(starts) >= STEPS

    def _starts_over(self, loop: Loop) -> bool:
        if not self._finder.starts_over(self._start(loop), STEPS):
            return False
        firsts = [steps[0].parameters[0].origin for steps in self._finder.networks()[-STEPS:]]
        return len(firsts) == STEPS and len({(n.site, n.callers) for n in firsts}) == 1

    def _is_large(self) -> bool:
        return len(self._tape.nodes) > _SPARE_NODES or self._tape.bytes > _SPARE_BYTES

    def _end_training(self, loop: Loop) -> None:
        for outer in self._recorder.loops[: self._recorder.loops.index(loop) + 1]:
            outer.is_cut = True
        self.run.cuts += 1
        self._keep(loop.site)
        self._restart()
        now = self.run.trained_at = time.process_time()
        self._deadline = now + _GRACE_SECONDS + (now - self._started) / 2

    def _restart(self) -> None:
        self._recorder.new_tape()
        self._follow()

    def _hold_to_budget(self, loop: Loop, starts: list[int]) -> None:
        if not self._finder.multiplies and loop.turns >= _IDLE_TURNS:
            self._recorder.pause(loop)
            return
        nodes, size = self._budget_from
        since = max([nodes, *starts[1:]])
        if loop.turns in (_NUDGES, _HASTY_TURNS) and self._finder.is_nudging(
            self._start(loop), _NUDGES
        ):
            self._is_numerical = True
            self._most_turns[loop.site] = 1
            self._shorten(loop)
            return
        if self._is_hasty and self._repeats_forward(loop, starts):
            self.run.was_hasty = True
            self._most_turns[loop.site] = loop.turns
            self._shorten(loop)
            return
        is_over = len(self._tape.nodes) - since > MOST_NODES or self._tape.bytes - size > MOST_BYTES
        if is_over or (loop.turns % 16 == 0 and self.is_late and len(starts) < 2):
            inside = (x for x in self._recorder.loops if x.turns > 1 and not x.is_cut)
            longest = next((x for x in inside if self._start(x) >= max([0, *starts[1:]])), loop)
            self._most_turns[longest.site] = longest.turns
            self._shorten(longest)
            self._budget_from = len(self._tape.nodes), self._tape.bytes

    def _repeats_forward(self, loop: Loop, starts: list[int]) -> bool:
        """Return whether a long loop multiplies the same weights in each turn, as over examples."""
        start = self._start(loop)
        if loop.turns < _HASTY_TURNS or len(self._tape.nodes) - start < _HASTY_NODES:
            return False
        return start >= max([0, *starts[1:-1]]) and self._finder.rereads(start, loop.turns)

    def _shorten(self, loop: Loop) -> None:
        loop.is_cut = True
        self.run.cuts += 1
        self._shortened_at.append(len(self._tape.nodes))

    def _keep(self, loop: CodePlace | None = None) -> None:
        networks = self._finder.networks()
        self._products += self._finder.products
        for steps in networks:
            while steps and self._is_numerical and self._is_shortened(steps[0]):
                steps = steps[1:]  # the author checks the gradient in this one
            if steps:
                self.run.trainings.append(Training(steps, loop, self._is_shortened(steps[0])))
        if not networks and self._finder.products:
            self.run.untrained[1:] = [self._finder.untrained()]

    def _is_shortened(self, step: Step) -> bool:
        first, last = step.parameters[0].reads[0].node, step.parameters[0].updates[-1]
        return any(first.index < at < last.index for at in self._shortened_at)

    def finish(self, claim: tuple[Any, Any, Any] | None = None) -> Run:
        """Return what the run showed. `claim` has parameters, their gradients, and the cost."""
        self._catch_up()
        if claim is None:
            self._keep()
        else:
            self._keep_claim(*claim)
        self._recorder.stop()
        return self.run

    def _keep_claim(self, parameters: Any, gradients: Any, cost: Any) -> None:
        if not self._tape.nodes:
            return
        site = self._tape.nodes[-1].site
        parts = (found_in(x, "", is_value, objects=True) for x in (parameters, gradients, cost))
        held, given, costs = (
            [node for _, x in part if type(node := self._tape.node_of(site, x)) is Node]
            for part in parts
        )
        step = self._finder.claimed(held, given, costs[0] if costs else None)
        if step.parameters and given:
            self.run.trainings.append(Training((step,), None, bool(self._shortened_at)))
