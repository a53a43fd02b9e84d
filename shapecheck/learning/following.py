"""Run the author's program at full speed, with taps on only the few expressions that matter."""

from __future__ import annotations

import ast
import math
import sys
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from traceback import walk_stack
from types import CodeType
from typing import Any, NamedTuple

import numpy as np

from shapecheck.diagnosis.places import Units
from shapecheck.drivers.crashes import Crash
from shapecheck.drivers.patching import patched
from shapecheck.isolation import Steps
from shapecheck.learning.network import Network
from shapecheck.learning.places import Tapper, operand_source
from shapecheck.learning.progress import Progress, Summary, summary
from shapecheck.learning.samples import Samples, SampleWindow
from shapecheck.learning.taps import PairTap, ValueTap, as_number
from shapecheck.recording.nodes import Array, Caller, Node
from shapecheck.repair.draft import Draft
from shapecheck.source.syntax import spans
from shapecheck.subjects.runs import Runner

_WINDOWS_PER_LOOK = 3
_GRACE_SECONDS = 0.1  # after which a statement is stopped, where no tap has done so
_MOST_COSTS = 64
_FIRST_EXAMPLES = 4  # whose costs are averaged, since one alone may be anything
_LEAST_STEPS = 8  # before which a lucky batch could pass for learning


class Costs:
    """The means of the code's own cost over equal stretches of a training."""

    def __init__(self, for_the_first: int = 1) -> None:
        self._for_the_first = for_the_first
        self.count = self.bad = 0
        self.first = self.last = math.nan
        self.first_bad: int | None = None  # the step
        self.points: list[tuple[int, float]] = []
        self._spacing, self._total = 1, 0.0

    def add(self, cost: float, step: int) -> None:
        self.count += 1
        self.last = cost
        if self.count == 1:
            self.first = cost
        elif self.count <= self._for_the_first and math.isfinite(cost):
            self.first += (cost - self.first) / self.count
        if not math.isfinite(cost):
            self.bad += 1
            self.first_bad = step if self.first_bad is None else self.first_bad
        self._total += cost
        if self.count % self._spacing == 0:
            self.points.append((step, self._total / self._spacing))
            self._total = 0.0
            if len(self.points) == _MOST_COSTS:
                pairs = zip(self.points[::2], self.points[1::2], strict=True)
                self.points = [(at, (a + b) / 2) for (_, a), (at, b) in pairs]
                self._spacing *= 2


class FloatingError(NamedTuple):
    kind: str  # as NumPy names it: "divide by zero", "overflow" or "invalid value"
    place: Caller
    step: int


@dataclass(eq=False)
class Trial:
    """One training, from its first weights on."""

    steps: int = 0
    seconds: float = 0.0
    progress: Progress | None = None
    costs: Costs = field(default_factory=Costs)
    is_finished: bool = False
    learned_at: int | None = None
    errors: dict[tuple[str, Caller], FloatingError] = field(default_factory=dict)
    parameters: dict[Node, Any] = field(default_factory=dict)  # last values, by the read operand
    labels: Array | None = None  # a sample

    @property
    def is_finite(self) -> bool:
        """A cost that is infinite for a step or two, and recovers, does not count."""
        costs = self.costs
        is_bad = costs.bad >= max(10, costs.count / 10) or (
            self.is_finished and costs.count > 0 and not math.isfinite(costs.last)
        )
        return not is_bad and (self.progress is None or self.progress.is_finite)

    @property
    def has_varied_labels(self) -> bool:
        """With a single label a constant is perfect, and nothing can be measured against it."""
        return self.progress is not None and self.progress.constant_error > 0

    @property
    def learns(self) -> bool:
        return self.is_finite and self.progress is not None and self.progress.learns

    @property
    def learns_well(self) -> bool:
        return self.learns and self.progress is not None and self.progress.learns_well

    @property
    def is_stuck(self) -> bool:
        return not self.is_finite or (self.progress is not None and self.progress.is_stuck)

    @property
    def error(self) -> float:
        return self.progress.error if self.progress else math.inf

    @property
    def has_levelled(self) -> bool:
        """Whether the second half of its steps has gained next to nothing."""
        windows = self.progress.windows if self.progress else ()
        return len(windows) > 1 and self.error > 0.97 * Progress(windows[: len(windows) // 2]).error

    @property
    def has_failed(self) -> bool:
        """Whether no further step could make it learn."""
        return self.is_stuck and (self.is_finished or not self.is_finite)

    def is_cut_short(self, steps: float) -> bool:
        """Return whether it was stopped, in good order, before so many steps."""
        return self.is_finite and not self.is_finished and 0 < self.steps < steps

    @property
    def broke_at(self) -> int:
        """The step at which the cost or an output stopped being finite."""
        windows = self.progress.windows if self.progress else ()
        steps = [w.step for w in windows if not math.isfinite(w.error)]
        return min(step for step in (*steps, self.costs.first_bad, self.steps) if step is not None)


class _Enough(BaseException):
    """Ends the program. No `except Exception` of a learner's can swallow it."""


@dataclass(frozen=True)
class Plan:
    """What to run, and when to stop."""

    seconds: float
    is_enough: Callable[[Trial], bool]
    draft: Draft | None = None  # an edited program, of which only the first training is run
    seed_offset: int = 0
    listeners: tuple[tuple[str, ast.expr, Callable[[Any], object]], ...] = ()


def follow(runner: Runner, network: Network, plan: Plan) -> list[Trial]:
    """Return each training that the program runs through the network's code."""
    program, steps = runner.program, runner.steps
    follower, driver = _Follower(network, plan, steps), network.seen.driver
    if plan.draft is not None:
        program = program.with_texts(plan.draft.texts())
    restored = patched(steps, limits=steps.limits)
    with suppress(_Enough), restored, np.errstate(call=follower.hear_error):
        seed = runner.seed + plan.seed_offset
        execution = program.start(driver, steps, follower.compile, follower.skips, seed)
        follower.skips(ast.Pass())
        has_broken = (follower.was_cut_by(crash, execution.units) for crash in execution.crashes)
        follower.close(is_finished=not any(has_broken))
    return follower.trials


def _calls() -> set[Caller]:
    return {(frame.f_code.co_filename, line) for frame, line in walk_stack(sys._getframe())}


class _Follower:
    def __init__(self, network: Network, plan: Plan, steps: Steps) -> None:
        self.trials: list[Trial] = []
        self._stepping: set[Caller] = set()  # the lines that led to a step
        self._starting: set[Caller] = set()  # and to the first weights
        self._network, self._plan, self._steps = network, plan, steps
        self._pair = PairTap(self._hear_window)
        self._tapper = Tapper(network.units, plan.draft)
        self._deadline = time.process_time() + plan.seconds
        self._steps_before = 0  # taken before the running top-level statement
        self._tests_left = network.tests_in_its_statement
        self._start()
        self._place_taps()

    def _start(self) -> None:
        is_one_example = self._network.pair.output.size == (self._network.reading.units or 1)
        costs = Costs(_FIRST_EXAMPLES if is_one_example else 1)
        self._trial, self._pair.samples = Trial(costs=costs), Samples()
        self._summaries: dict[SampleWindow, Summary | None] = {}
        self._started, self._windows = time.process_time(), 0

    def _place_taps(self) -> None:
        network, add = self._network, self._tapper.add
        add(network.pair.node.site.filename, network.pair_source, self._pair)
        if cost := network.cost:
            source = cost.site.node
            sign = 1
            if isinstance(source, ast.AugAssign):
                sign, source = -1 if isinstance(source.op, ast.Sub) else 1, source.value
            add(cost.site.filename, source, ValueTap(partial(self._hear_cost, sign)))
        if (origin := network.first.origin).name != "leaf":
            add(origin.site.filename, origin.site.node, ValueTap(self._hear_first_weights))
        for filename, expression, hear in self._plan.listeners:
            add(filename, expression, ValueTap(hear))
        if self._plan.draft is None:
            self._tap_parameters()

    def _tap_parameters(self) -> None:
        """One expression may read each layer's weights in turn."""
        by_source: dict[tuple[str, ast.expr], list[Node]] = {}
        for layer in self._network.layers:
            for node, operand in (p.reads[0] for p in (layer.weights, layer.bias) if p):
                if source := operand_source(node, operand):
                    by_source.setdefault((node.site.filename, source), []).append(operand)
        for (filename, source), nodes in by_source.items():
            self._tapper.add(filename, source, ValueTap(partial(self._hear_read, deque(nodes))))

    def compile(self, tree: ast.Module, filename: str) -> CodeType:
        return self._tapper.compile(tree, filename)

    def _hear_read(self, turns: deque[Node], value: Any) -> None:
        self._trial.parameters[turns[0]] = value
        turns.rotate(-1)

    def _step(self, passes: int | None = None) -> int:
        """Return the number of the step in which a pass falls, by default the latest."""
        return -(-(passes or self._pair.samples.steps) // self._network.passes)

    def _hear_cost(self, sign: int, value: Any) -> None:
        if (cost := as_number(value)) is not None:
            self._trial.costs.add(sign * cost, self._step())

    def _hear_first_weights(self, value: Any) -> None:
        if self._step() > 1 and self._tests_left:
            self._tests_left -= 1
        elif self._step() > 1:
            self.close(is_finished=True)
            if self._plan.draft is not None or self._plan.seed_offset or self._trial.learns:
                raise _Enough
        self._starting |= _calls()
        self._start()
        self._listen()

    def _listen(self) -> None:
        """Hear of what NumPy would warn about. What the code ignores or raises stays so."""
        warned = [kind for kind, action in np.geterr().items() if action == "warn"]
        np.seterr(**dict.fromkeys(warned, "call"))  # type: ignore[arg-type]

    def hear_error(self, kind: str, flag: int) -> None:
        frame = sys._getframe(1)
        place = frame.f_code.co_filename, frame.f_lineno
        if (kind, place) not in self._trial.errors:
            self._trial.errors[kind, place] = FloatingError(kind, place, self._step())

    def _hear_window(self) -> None:
        self._windows += 1
        self._stepping |= _calls()
        is_late = time.process_time() > self._deadline
        if is_late or self._windows % _WINDOWS_PER_LOOK == 0:
            self._measure()
            if is_late or (not self._tests_left and self._plan.is_enough(self._trial)):
                self.close(is_finished=False)
                raise _Enough

    def skips(self, statement: ast.stmt) -> bool:
        """Hear of a top-level statement, and end the run if the rest can tell nothing more."""
        self._listen()
        steps = self._step()
        has_trained = steps > self._steps_before + 1
        if has_trained:
            self._measure()
        self._steps_before = steps
        is_over = has_trained and (self._trial.learns or self._plan.is_enough(self._trial))
        left = self._deadline - time.process_time()
        if left < 0 or is_over:
            # The time may have run out in a later statement, long after the training's end.
            self.close(is_finished=is_over or not has_trained)
            raise _Enough
        self._steps.limits = self._steps.limits._replace(seconds=left + _GRACE_SECONDS)
        return self._network.is_later and ast.unparse(statement) in self._network.earlier_trainings

    def _measure(self) -> None:
        samples, trial, known = self._pair.samples, self._trial, self._summaries
        known.pop(
            samples.windows[-1] if samples.windows else SampleWindow(0), None
        )  # it may have grown
        self._summaries = {
            window: known.get(window) or summary(window, self._network.reading)
            for window in samples.windows
        }
        found = tuple(w._replace(step=self._step(w.step)) for w in self._summaries.values() if w)
        trial.steps, trial.progress = self._step(), Progress(found) if found else None
        trial.seconds = time.process_time() - self._started
        if trial.learned_at is None and trial.steps >= _LEAST_STEPS and trial.learns:
            trial.learned_at = trial.steps

    def was_cut_by(self, crash: Crash, units: Units) -> bool:
        """Return whether it left a loop of steps. A loop that draws new weights is none."""

        def holds(loop: ast.AST, filename: str, calls: set[Caller]) -> bool:
            return any(name == filename and spans(loop, line) for name, line in calls)

        return any(
            holds(loop, filename, self._stepping) and not holds(loop, filename, self._starting)
            for filename, _, place in crash.frames
            if filename in units
            for loop in ast.walk(units[filename].tree)
            if isinstance(loop, ast.For | ast.While) and spans(loop, place.line)
        )

    def close(self, *, is_finished: bool) -> None:
        self._measure()
        if self._trial.progress and not self._tests_left and self._trial not in self.trials:
            side = int(self._network.reading.output_is_left)
            sampled = (pair[side] for w in self._pair.samples.windows for pair in w.operands)
            self._trial.labels = np.concatenate(list(sampled), axis=None)
            self._trial.is_finished = is_finished
            self.trials.append(self._trial)
