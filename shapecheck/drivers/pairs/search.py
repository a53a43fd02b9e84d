"""Search for calls that both passes of a pair accept, by changing what a failing line mentions."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from shapecheck.drivers.crashes import sizes_in
from shapecheck.drivers.pairs.building import Builder, BuildError, Choices, Slot, Space
from shapecheck.drivers.pairs.layouts import InputLayout, layouts_for
from shapecheck.drivers.pairs.offers import NONE, Offer
from shapecheck.gradients.pairs.binding import guesses
from shapecheck.gradients.pairs.calls import Binding, PairCall, Passes, PassResults, RaisedError
from shapecheck.gradients.pairs.upstream import sendings

_TRIALS = 1200  # for one pair
_PATIENCE = 90  # trials without progress, in one layout
_MOST_GUESSES = 4
_LARGEST_SIZE = 1024  # that is taken from an error's text
_SQUARE, _ONE = (Offer("size", "n"), Offer("array", "n n")), Offer("value", 1)


class Stage(IntEnum):
    BUILD = 0
    FORWARD = 1
    BACKWARD = 2
    CLEAN = 3


@dataclass(eq=False)
class CallTrial:
    builder: Builder
    stage: Stage
    offsets: tuple[int, ...]  # how far it came within that stage
    call: PairCall | None = None
    error: Exception | None = None

    @property
    def progress(self) -> tuple[int, ...]:
        return self.stage, *self.offsets

    @property
    def text(self) -> str:
        return ".".join(self.builder.texts)


def attempt(space: Space, layout: InputLayout, choices: Choices) -> CallTrial:
    def offsets(error: Exception) -> tuple[int, ...]:
        return tuple(entry.offset for entry in space.pair.traceback(error))

    builder = Builder(space, layout, choices)
    try:
        call = builder.call()
    except BuildError as raised:
        return CallTrial(
            builder, Stage.BUILD, (raised.done, *offsets(raised.error)), None, raised.error
        )
    try:
        return CallTrial(builder, Stage.CLEAN, (-_misfits(Passes(call, space.seed)),), call)
    except RaisedError as raised:
        stage = Stage.FORWARD if raised.where == "forward" else Stage.BACKWARD
        return CallTrial(builder, stage, offsets(raised.error), call, raised.error)


def _misfits(passes: Passes) -> int:
    """Return how many returned gradients fit no array in size. Raises `RaisedError`."""
    ways: list[tuple[Binding, dict[str, object]]] = []

    def plan(outcome: PassResults) -> tuple[Binding, dict[str, object]]:
        if not first:
            rng, listed = np.random.default_rng(0), guesses(passes.call, outcome)[:_MOST_GUESSES]
            likely = [guess for guess in listed if guess.is_likely] or listed
            ways.extend(
                (g.binding, s.sent) for g in likely for s in sendings(g, outcome.outputs, rng)
            )
        if not ways or not outcome.outputs:
            raise RaisedError("forward", ValueError("it gives no array of floats"))
        return ways.pop(0)

    first: RaisedError | None = None
    while True:
        try:
            claims = passes.both({}, plan).claims.values()
        except RaisedError as raised:
            first = first or raised
            if not ways:
                raise first from None
        else:
            returned = Counter(claim.value.size for claim in claims if claim.kind == "returned")
            return (returned - Counter(array.size for array in passes.sources.values())).total()


class CallSearch:
    def __init__(self, space: Space) -> None:
        self.space, self._left = space, _TRIALS
        self.furthest: CallTrial | None = None
        self._has_run = False

    def trials(self) -> Iterator[CallTrial]:
        """Yield a call for each layout in which the forward pass runs, the likeliest first."""
        first, *others = layouts_for(self.space.pair)
        if (found := self._improved(self._attempt(first, {}))).stage >= Stage.BACKWARD:
            yield found
        # What the constructor needed, it needs in any layout.
        built = found.builder.choices if self._attempt(first, {}).stage is Stage.BUILD else {}
        starts = [self._attempt(layout, built) for layout in others]
        for start in sorted(
            starts,
            key=lambda trial: trial.progress if trial.stage < Stage.BACKWARD else (Stage.CLEAN,),
            reverse=True,
        ):
            if (found := self._improved(start)).stage >= Stage.BACKWARD:
                yield found

    def hurry(self) -> None:
        """Leave only a few more trials, since a call has been found that tells something."""
        self._left = min(self._left, 2 * _PATIENCE)

    def _attempt(self, layout: InputLayout, choices: Choices) -> CallTrial:
        self._left -= 1
        found = attempt(self.space, layout, choices)
        while self._left > 0 and (more := _with_missing_key(found)):
            self._left -= 1
            found = attempt(self.space, layout, {**found.builder.choices, **more})
        if type(found.error) is NameError or isinstance(found.error, ImportError):
            self._left -= _PATIENCE  # no other argument is likely to help
        if self.furthest is None or found.progress > self.furthest.progress:
            self.furthest = found
        sizes = (offer for slot, offer in found.builder.choices.items() if not slot.function)
        # A loss or an activation has no width of its own, and may be written for one output.
        has_width = any(offer.kind == "size" for offer in found.builder.taken.values())
        self._has_run |= found.stage >= Stage.BACKWARD and has_width and _ONE not in sizes
        return found

    def _improved(self, best: CallTrial) -> CallTrial:
        while best.progress != (Stage.CLEAN, 0):
            tried = (
                self._attempt(best.builder.layout, {**best.builder.choices, **change})
                for change in _changes(best, self._has_run)[:_PATIENCE]
                if self._left > 0
            )
            better = next((trial for trial in tried if trial.progress > best.progress), None)
            if better is None:
                break
            best = better
        return self._in_training(self._less_square(best)) if best.stage >= Stage.BACKWARD else best

    def _in_training(self, best: CallTrial) -> CallTrial:
        """Set each flag of the forward pass so that it keeps most, as it does for training."""
        forward = self.space.pair.forward
        for name in forward.required:
            slot = Slot(forward.title, name)
            if slot in best.builder.taken and forward.usage(name).has("flag"):
                both = ({**best.builder.choices, slot: Offer("value", x)} for x in (True, False))
                trials = [best, *(self._attempt(best.builder.layout, each) for each in both)]
                best = max(trials, key=self._kept)
        return best

    def _kept(self, trial: CallTrial) -> int:
        if trial.call is None or trial.stage < Stage.BACKWARD:
            return -1
        return len(Passes(trial.call, self.space.seed).forward({}).kept)

    def _less_square(self, best: CallTrial) -> CallTrial:
        """Undo each change to the input's size that the forward pass can do without."""
        for slot, offer in list(best.builder.choices.items()):
            if offer == _SQUARE[0]:
                trial = self._attempt(
                    best.builder.layout, {**best.builder.choices, slot: Offer("size", "o")}
                )
                best = trial if trial.stage >= best.stage else best
        return best


def _with_missing_key(trial: CallTrial) -> Choices:
    """Return a dict of ours with the key that the code has worked out and asked for."""
    key = trial.error.args[0] if isinstance(trial.error, KeyError) and trial.error.args else None
    if not trial.error or not isinstance(key, str) or trial.stage > Stage.FORWARD:
        return {}
    dicts = [(s, o) for s, o in trial.builder.taken.items() if o.kind == "keys"]
    lines = trial.builder.pair.failing_lines(trial.error)
    dicts.sort(key=lambda each: each[0].name not in lines)
    return {s: Offer("keys", (*o.what, key)) for s, o in dicts[:1] if key not in o.what}


def _changes(trial: CallTrial, has_run: bool) -> list[Choices]:
    """Return each choice that could be made otherwise, the most promising first.

    `has_run` says that the forward pass has accepted an input with no size of 1, in any layout.
    """
    builder, error = trial.builder, trial.error
    mentioned = set(re.findall(r"\w+", builder.pair.failing_lines(error))) if error else set()
    ranked = []
    for slot, offered in builder.offered.items():
        for place, offer in enumerate(offered):
            # Sizes that are equal, or 1, would only hide why a backward pass fails.
            is_size = builder.taken[slot].kind == "size" or not slot.function
            is_hiding = (trial.stage >= Stage.BACKWARD and offer in _SQUARE) or (
                has_run and is_size and offer == _ONE
            )
            if offer != builder.taken[slot] and not is_hiding and (error or offer.kind == "array"):
                cost = (place + 1) * (1 if slot.name in mentioned else 4)
                ranked.append((cost, {slot: offer}))
                alike = _alike(builder, slot, offer) if trial.stage < Stage.BACKWARD else []
                if len(alike) > 1 and alike[0] == slot:
                    ranked.append((cost + 1, dict.fromkeys(alike, offer)))
    if trial.stage < Stage.BACKWARD and isinstance(error, ValueError | AssertionError):
        numbers = set(sizes_in(error)) - set(builder.sizes.values())
        ranked += [
            (12, {Slot("", "n"): Offer("value", n)}) for n in numbers if 1 < n <= _LARGEST_SIZE
        ]
    return [change for _, change in sorted(ranked, key=lambda each: each[0])]


def _alike(builder: Builder, slot: Slot, offer: Offer) -> list[Slot]:
    """Return the parameters that may have to change together, as a height and a width do."""
    beside = (s for s in builder.offered if s.function == slot.function != "")
    if offer == NONE:
        return [s for s in beside if builder.offered[s][1:2] == [NONE]]
    return [s for s in beside if builder.offered[s] == builder.offered[slot]]
