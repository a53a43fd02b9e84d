"""Calls of the layers that no script runs, which can be made again in another run of the file."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from shapecheck.checks.pairs import PairVerdict
from shapecheck.drivers import Execution
from shapecheck.drivers.outline import Outline
from shapecheck.drivers.pairs.building import Builder, BuildError, Slot, Space
from shapecheck.drivers.pairs.finding import pairs_in
from shapecheck.drivers.pairs.layouts import InputLayout
from shapecheck.drivers.pairs.offers import Offer
from shapecheck.drivers.pairs.search import Stage, attempt
from shapecheck.gradients.pairs.calls import Binding, Passes, RaisedError
from shapecheck.gradients.pairs.comparison import PairComparison
from shapecheck.gradients.pairs.judging import judge
from shapecheck.isolation import Steps, Stopped
from shapecheck.seeding import preserved_generators

_SECONDS = 1.0  # to try a layer on another rank
_OTHER_RANK = {2: "m n H W", 4: "m n"}


@dataclass
class _Repeater(Builder):
    """Makes the same choices by their places, since an offer may be a class of an earlier run."""

    places: Mapping[Slot, int] = field(default_factory=dict)

    def _choose(self, slot: Slot, offered: list[Offer]) -> Offer:
        self.taken[slot] = offered[min(self.places.get(slot, 0), len(offered) - 1)]
        return self.taken[slot]


class LayerCall(NamedTuple):
    """A forward and a backward pass that the check found to be right."""

    name: str
    layout: InputLayout
    places: dict[Slot, int]
    binding: Binding
    sent: dict[str, Any]

    def make(self, outline: Outline, seed: int) -> None:
        """Run both passes, and let what they raise through."""
        for pair in (pair for pair in pairs_in(outline) if pair.name == self.name):
            with preserved_generators():
                try:
                    builder = _Repeater(Space(pair, seed), self.layout, {}, places=self.places)
                    call = builder.call()
                    if pair.owner is None:
                        forward, backward = map(_decorated, (call.forward, call.backward))
                        call = replace(call, forward=forward, backward=backward)
                    Passes(call, seed).both({}, lambda _: (self.binding, self.sent))
                except (BuildError, RaisedError) as raised:
                    raise raised.error from None


def _decorated(function: Any) -> Any:
    """Return a function with its `@checked`, which an outline leaves off."""
    return function and function.__globals__.get(function.__name__, function)


def layer_calls(verdict: PairVerdict, steps: Steps) -> Iterator[LayerCall]:
    """Yield the call that was judged, and one on images or on rows if the layer takes both."""
    builder, judgement = verdict.builder, verdict.judgement
    if not (builder and judgement and judgement.comparison and judgement.is_right):
        return
    yield _layer_call(builder, judgement.comparison)
    if builder.layout.rank in _OTHER_RANK and not builder.pair.is_loss:
        yield from _at_other_rank(builder, builder.pair.outline.execution, steps)


def _at_other_rank(builder: Builder, execution: Execution, steps: Steps) -> list[LayerCall]:
    layout = builder.layout._replace(axes=_OTHER_RANK[builder.layout.rank])
    seed = builder.space.seed
    try:
        with execution.active(), preserved_generators(), steps.step(builder.pair.name, _SECONDS):
            trial = attempt(Space(builder.pair, seed), layout, builder.choices)
            if trial.call and trial.stage is Stage.CLEAN:
                found = judge(trial.call, seed)
                if found.comparison and found.is_right:
                    return [_layer_call(trial.builder, found.comparison)]
    except Stopped:
        pass
    return []


def _layer_call(builder: Builder, found: PairComparison) -> LayerCall:
    places = {
        slot: builder.offered[slot].index(offer)
        for slot, offer in builder.taken.items()
        if offer in builder.offered[slot]
    }
    return LayerCall(builder.pair.name, builder.layout, places, found.guess.binding, found.sent)
