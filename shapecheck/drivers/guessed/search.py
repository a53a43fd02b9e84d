"""A best-first search over the choices that a plan makes while it writes a driver."""

from __future__ import annotations

import heapq
import itertools
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from shapecheck.drivers.crashes import sizes_in, traceback_in
from shapecheck.drivers.functions import Location
from shapecheck.drivers.guessed.data import BATCH
from shapecheck.drivers.guessed.draft import Choices, DeadEndError, DriverDraft, Workspace
from shapecheck.drivers.guessed.probe import EndlessError, ProbeRaisedError, arrays_in
from shapecheck.isolation import Stopped

Plan = Callable[[DriverDraft], None]

TRIALS = 150  # for one search
_CLEAN_BUT_USELESS = 12  # after so many, the function is not what it was taken for
_HOPELESS = 15  # trials that one counts for, while a name, a package or a file is missing
_WEIGHTS_PER_TRIAL, _LINES_PER_TRIAL = 20_000, 500  # so many take as long as a small trial
_DATA = {"layout", "labels", "n_in", "n_out", "examples"}  # the choices that make the data
_UNLIKELY = 5.0  # added to the cost of changing those, for a fault of another kind
_EARLIER_STAGE = 2.0  # added to the cost of changing what has already worked
_OWN_SIZE = 0.5  # the cost of a size that the code itself shows
_LARGEST_SIZE, _MOST_CLASSES, _MOST_INPUTS = 50_000, 200, 2_000_000


@dataclass
class PlanTrial:
    """One trial of a plan."""

    draft: DriverDraft
    lines: int  # how many of the learner's lines it reached
    called: set[Location]
    error: BaseException | None = None
    dead_end: str | None = None  # why a call that raised nothing was no use
    position: tuple[int, ...] = ()  # of the error, within the lines that it passed through
    sizes: list[int] = field(default_factory=list)  # that the code seems to fix
    hidden: set[int] = field(default_factory=set)  # sizes that lie between two weight matrices

    @property
    def is_clean(self) -> bool:
        return self.error is None and self.dead_end is None

    @property
    def can_be_judged(self) -> bool:
        """Whether it is clean, or else only gives a parameter or a gradient another shape."""
        draft = self.draft
        return self.is_clean or (draft.is_reshaped and draft.space.works(draft.text()))

    @property
    def progress(self) -> tuple[int, ...]:
        return len(self.draft.stages), self.lines, self.error is None, sum(self.position[-1:])

    @property
    def may_be_the_data(self) -> bool:
        if self.error is None:
            return self.draft.has_used_labels or self.draft.stages[-1] == "forward"
        return not isinstance(self.error, AttributeError | KeyError | NameError)


def run(space: Workspace, plan: Plan, choices: Choices, confirm: bool = True) -> PlanTrial:
    """Return the outcome of one trial. Every choice that is not given takes its cheapest value."""
    probe = space.probe
    space.trials = space.trials - 1 if time.process_time() < space.deadline else 0
    with probe.trial():
        draft, error, dead_end = DriverDraft(space, choices), None, None
        try:
            plan(draft)
        except ProbeRaisedError as raised:
            error = raised.error
        except DeadEndError as stop:
            dead_end = str(stop)
        except (EndlessError, MemoryError):
            dead_end = "it is too large"
    space.trials -= sum(array.size for array in draft.weights.values()) // _WEIGHTS_PER_TRIAL
    space.trials -= probe.events // _LINES_PER_TRIAL
    outcome = PlanTrial(draft, len(probe.lines), probe.called, error, dead_end)
    if outcome.is_clean and confirm and not space.works(draft.text()):
        outcome.dead_end = "it neither trains nor gives gradients"
    if not outcome.is_clean:
        _locate(outcome)
    return outcome


def _locate(outcome: PlanTrial) -> None:
    """Fill in where the trial stopped, and the sizes in its message, line and arrays."""
    draft, text = outcome.draft, ""
    arrays = [array for array in draft.weights.values() if array.any()]
    in_frames: list[np.ndarray] = []
    for entry in traceback_in(outcome.error, draft.outline.execution.units):
        outcome.position += (entry.line, entry.offset)
        text = f"{outcome.error} {entry.source}"
        in_frames += [] if arrays else arrays_in(dict(entry.frame.f_locals), "").values()
    if outcome.error and not isinstance(outcome.error, ValueError | IndexError | AssertionError):
        return
    shapes = [array.shape for array in arrays or in_frames if array.ndim == 2]
    shapes = [shape for shape in dict.fromkeys(shapes) if not {draft.data.m, BATCH} & set(shape)]
    axes = [size for shape in {tuple(sorted(s)) for s in shapes if min(s) > 1} for size in shape]
    outcome.hidden = {size for size in axes if axes.count(size) % 2 == 0}
    # Before a single output, the weights are a second vector as long as the hidden layer's bias.
    vectors = {w.shape for w in (*draft.weights.values(), *in_frames) if w.size in w.shape}
    lengths = [max(shape) for shape in vectors]
    outcome.hidden |= {size for size in axes if lengths.count(size) > 1}
    numbers = [n for n in sizes_in(text) if n > 1]
    ends = [size for shape in shapes[:1] + shapes[-2:] for size in shape]
    found = [*numbers, *ends, *(size - 1 for size in ends[:2])]  # a bias may be one more input
    outcome.sizes = [size for size in dict.fromkeys(found) if 0 < size < _LARGEST_SIZE]


def _changes(outcome: PlanTrial, pinned: Choices) -> Iterator[tuple[float, dict[str, Any]]]:
    """Yield each small change to a trial's choices, with its cost."""
    draft = outcome.draft
    idle = () if draft.uses_data else ("layout", "labels", "examples")
    for key, (stage, costs) in draft.alternatives.items():
        if key in idle or (draft.is_reshaped and key not in ("layout", "labels")):
            continue
        is_earlier = 0 < stage < len(draft.stages)
        for label, cost in costs.items() if key not in pinned else ():
            if label != draft.taken[key]:
                yield max(cost, 0.5) + _EARLIER_STAGE * is_earlier, {key: label}
    yield from _other_sizes(outcome, pinned)
    for width in draft.output_widths if "n_out" not in pinned else ():
        if width <= _MOST_CLASSES:
            yield 0.1 + 2 * (width in outcome.hidden), {"n_out": width}
    # The first and the last matrix show which arguments were really the inputs and the outputs.
    shapes = [set(w.shape) for w in draft.weights.values() if w.ndim == 2 and min(w.shape) > 1]
    if len(draft.size_choices) == 1 and not shapes and not pinned:  # one vector of weights
        yield 0.1, dict.fromkeys(draft.size_choices.values(), "n_in")
    if len(shapes) > 1 and not pinned:
        roles = dict.fromkeys(shapes[0] - shapes[1], "n_in")
        roles |= dict.fromkeys(shapes[-1] - shapes[-2], "n_out")
        yield 0.1, {key: roles.get(size, "hidden") for size, key in draft.size_choices.items()}


def _other_sizes(outcome: PlanTrial, pinned: Choices) -> Iterator[tuple[float, dict[str, Any]]]:
    draft, data = outcome.draft, outcome.draft.data
    shapes = list(dict.fromkeys(matrix.shape for matrix in draft.matrices().values()))
    ours = {data.m, data.m - 1, *draft.sizes_given}
    for rank, size in enumerate(size for size in outcome.sizes if size not in ours):
        cost = _OWN_SIZE + rank / 100 + 2 * (size in outcome.hidden) + (size == 1)
        if "n_out" not in pinned and size <= _MOST_CLASSES and size != data.n_out:
            is_input = shapes[:1] == [shape for shape in shapes if size in shape] != shapes
            yield cost + (data.n_out in ours) + is_input, {"n_out": size}
        if "n_in" not in pinned and size != data.n_in and size * data.m < _MOST_INPUTS:
            for layout, extra in draft.alternatives["layout"][1].items():
                extra = (data.n_in in ours) + extra * (layout != data.layout)
                yield cost + extra, {"n_in": size, "layout": layout}


def search(space: Workspace, plan: Plan, pinned: Choices, trials: int = TRIALS) -> PlanTrial:
    """Return the first clean outcome, or else the one that got furthest.

    Changes to the trial that got furthest are tried first, and among those the cheapest.
    """
    order = itertools.count()
    queue: list[tuple[Any, float, int, Choices]] = []
    tried: set[frozenset[tuple[str, Any]]] = set()
    last = max(space.trials - trials, 0)
    seen: set[object] = set()
    best = outcome = run(space, plan, pinned)
    cost, useless = 0.0, 0
    while not outcome.is_clean:
        best = max(best, outcome, key=lambda outcome: outcome.progress)
        useless += outcome.error is None and outcome.draft.is_complete
        # A change that got no further is worth building on only if it lays the data out anew.
        data = outcome.draft.data
        result = outcome.progress, type(outcome.error), data.layout, data.labels
        rank = tuple(-part for part in outcome.progress)
        for extra, change in () if result in seen else _changes(outcome, pinned):
            if not change.items() <= outcome.draft.taken.items():
                extra += _UNLIKELY * (change.keys() <= _DATA and not outcome.may_be_the_data)
                choices = {**outcome.draft.choices, **change}
                heapq.heappush(queue, (rank, cost + extra, next(order), choices))
        seen.add(result)
        tried.add(frozenset(outcome.draft.choices.items()))
        while queue and frozenset(queue[0][-1].items()) in tried:
            heapq.heappop(queue)
        if isinstance(outcome.error, Stopped) and outcome.error.rule == "exited":
            space.trials = 0  # it may have ended the process, which then starts the check anew
            return best
        if isinstance(best.error, NameError | ImportError | OSError):
            last += _HOPELESS
        if not queue or space.trials <= last or useless > _CLEAN_BUT_USELESS:
            return _simplified(space, plan, best, pinned)
        _, cost, _, cheapest = heapq.heappop(queue)
        outcome = run(space, plan, cheapest)
    return _simplified(space, plan, outcome, pinned)


def _simplified(space: Workspace, plan: Plan, outcome: PlanTrial, pinned: Choices) -> PlanTrial:
    """Return an outcome that gets as far, without the changes that it turns out not to need."""
    for key in [key for key in outcome.draft.choices if key not in pinned]:
        fewer = {k: label for k, label in outcome.draft.choices.items() if k != key}
        other = run(space, plan, fewer) if fewer != pinned else outcome
        if other.is_clean or (not outcome.is_clean and other.progress >= outcome.progress):
            outcome = other
    if outcome.is_clean and outcome.draft.data.layout == "column" and "layout" not in pinned:
        batch = run(space, plan, {**outcome.draft.choices, "layout": "columns"})
        return batch if batch.is_clean else outcome
    return outcome
