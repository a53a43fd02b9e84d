"""Try edits on one failing call of a layer, by exchanging the code of its loaded functions."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

import numpy as np

from shapecheck.drivers.pairs.building import Space
from shapecheck.gradients.nested import Array
from shapecheck.gradients.pairs.calls import Passes, RaisedError
from shapecheck.gradients.pairs.comparison import PairComparison, compare
from shapecheck.gradients.pairs.derivatives import Differences
from shapecheck.gradients.pairs.judging import PairJudgement
from shapecheck.gradients.pairs.points import generic_point
from shapecheck.gradients.pairs.properties import is_random
from shapecheck.gradients.pairs.upstream import Sending, sendings
from shapecheck.isolation import Steps, Stopped
from shapecheck.repair.candidates import Edit
from shapecheck.repair.draft import Splice
from shapecheck.repair.functions import edited_function
from shapecheck.repair.region import Region, own_units, regions_of
from shapecheck.repair.tracing import Tracer, class_names

_SECONDS = 0.7  # for one trial, past which the edit loops


class EditTrial(NamedTuple):
    edits: tuple[Edit, ...]
    comparison: PairComparison
    outputs: list[Array]
    changes_output: bool

    @property
    def factors(self) -> dict[str, float]:
        """Return each gradient that is a multiple of the true one, with that multiple."""
        return {g.source: g.factor for g in self.comparison.gradients if g.factor is not None}


class PairTrials:
    def __init__(self, space: Space, failing: PairJudgement, steps: Steps) -> None:
        outline, found = space.pair.outline, failing.comparison
        guess = found.guess if found else failing.guess
        assert guess is not None
        self._steps, self._guess, self._seed = steps, guess, space.seed
        self._form = found.form if found else 0
        self._wrong = [gradient.source for gradient in failing.wrong]
        self.passes = Passes(failing.passes.call, space.seed)
        rng = np.random.default_rng(space.seed)
        point = found.point if found else generic_point(self.passes, rng, ())
        self._base = Differences(self.passes, point, space.seed)
        units = own_units(outline.execution).values()
        live = {(f.location[0], f.node.lineno): f.live for f in outline.everything}
        self._classes = class_names(units)
        self._live = {
            region: live[unit.filename, region.node.lineno]
            for unit in units
            for region in regions_of(unit)
            if region.function and (unit.filename, region.node.lineno) in live
        }
        with self._traced():
            self.passes.forward(point)
        self.forward = {region for region in self._live if region.scopes}
        self.is_dropout = is_random(self.passes)

    @contextmanager
    def _traced(self) -> Iterator[None]:
        tracer = Tracer(self._live, self._classes, copies_objects=True)
        with suppress(RaisedError, Stopped), self._steps.step("a trial"), tracer.running():
            yield

    def regions(self, edits: Iterable[Edit]) -> list[Region]:
        """Return the functions that the call runs with some edits, each with its variables."""
        with self.edited(edits), self._traced():
            plan = self._guess.binding, self._sending(self._base).sent
            self.passes.both(self._base.point, lambda _: plan)
        return [region for region in self._live if region.scopes]

    @contextmanager
    def edited(self, edits: Iterable[Edit]) -> Iterator[bool]:
        """Yield whether all the edits could be made."""
        splices: dict[Region, list[Splice]] = {}
        for edit in edits:
            splices.setdefault(edit.region, []).extend(edit.splices)
        with ExitStack() as stack:
            changes = (edited_function(self._live[r], r, each) for r, each in splices.items())
            yield all(map(stack.enter_context, changes))

    @contextmanager
    def unrecorded(self) -> Iterator[None]:
        """Let the call's functions run without the recorder's hooks, which is quicker."""
        with ExitStack() as stack:
            for region in self.regions(()):
                stack.enter_context(edited_function(self._live[region], region, ()))
            yield

    def _sending(self, differences: Differences) -> Sending:
        rng = np.random.default_rng(self._seed)
        return list(sendings(self._guess, differences.base.outputs, rng))[self._form]

    def of(self, edits: tuple[Edit, ...], may_change_output: bool) -> EditTrial | None:
        """Return the gradients beside the true ones, or None if the edits are of no use."""
        try:
            with self.edited(edits) as is_edited, self._steps.step("a trial", _SECONDS):
                return self._tried(edits, may_change_output) if is_edited else None
        except (RaisedError, Stopped, LookupError, ValueError):  # or its results no longer fit
            return None

    def _tried(self, edits: tuple[Edit, ...], may_change_output: bool) -> EditTrial | None:
        differences = self._base
        if any(edit.region in self.forward for edit in edits):
            differences = Differences(self.passes, self._base.point, self._seed)
            differences = self._base if self._has_same_output(differences) else differences
        is_changed = differences is not self._base
        if is_changed and not (may_change_output and self._is_promising(differences)):
            return None
        with np.errstate(all="ignore"):
            found = compare(differences, self._guess, self._sending(differences))
        return EditTrial(
            edits, found, [differences.base.outputs[k] for k in found.upstream], is_changed
        )

    def _has_same_output(self, differences: Differences) -> bool:
        judged = self._sending(self._base).upstreams[0]
        old, new = self._base.base.outputs, differences.base.outputs
        return all(np.array_equal(old[path], new.get(path, ())) for path in judged)

    def _is_promising(self, differences: Differences) -> bool:
        """Return whether one wrong gradient suits the new output, which is quicker to tell."""
        if not self._wrong:
            return True
        passes = copy.copy(self.passes)
        passes.sources = {path: passes.sources[path] for path in self._wrong[:1]}
        narrow = Differences(passes, self._base.point, self._seed)
        found = compare(narrow, self._guess, self._sending(differences))
        return any(gradient.factor is not None for gradient in found.gradients)
