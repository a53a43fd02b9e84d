"""How far a step's gradients are from those that are due, read off a replay."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from shapecheck.checks.comparison import SINGLE_TOLERANCE, Comparer
from shapecheck.checks.judgement import Judgement
from shapecheck.checks.matching import Match
from shapecheck.checks.objectives import BINARY, CATEGORICAL, SQUARED
from shapecheck.checks.rates import is_same
from shapecheck.gradients.fitting import fit, fit_either_way
from shapecheck.recording.nodes import Array, Node
from shapecheck.recording.replay import Replay

_CLOSE = 1e-3  # an epsilon blurs a gradient by less
_NUDGE = 1e-8  # so small that no ReLU changes sides


class EditedReplay(Replay):
    """A replay in which some values are exchanged, in the order of the tape."""

    def __init__(self, base: Replay) -> None:
        super().__init__([])
        self._base = base
        self.exchanged: list[Node] = []

    def __getitem__(self, node: Node) -> Any:
        return super().__getitem__(node) if node in self.reached else self._base[node]

    def _is_missing(self, node: Node) -> bool:
        return node in self.reached and node not in self._values

    def exchange(self, node: Node, value: Any) -> None:
        self._values[node] = value
        self.reached.add(node)
        self.exchanged.append(node)

    def advance(self, nodes: Iterable[Node]) -> None:
        """Let the nodes follow what has been exchanged so far."""
        if self.reached:
            self.reached.update(n for n in nodes if not self.reached.isdisjoint(n.parents))


class TrueGradients:
    """The true gradients of one judged step."""

    def __init__(self, judgement: Judgement) -> None:
        assert judgement.comparison is not None
        self.judgement, self.objective = judgement, judgement.comparison.objective
        self.matches = [match for match in judgement.comparison.matches if match.true.any()]
        self.base = Replay(judgement.flow.nodes, judgement.point)
        self.is_single = judgement.comparison.tolerance >= SINGLE_TOLERANCE  # too coarse to nudge
        self._is_claim = judgement.flow.step.gradients is not None

    def alternatives(self) -> list[TrueGradients]:
        """Return it and the same for the other usual losses, if the loss is only assumed."""
        judgement = self.judgement
        if judgement.has_cost:
            return [self]
        comparer = Comparer(judgement.flow, judgement.point)
        others = (
            comparer.compare(objective)
            for objective in comparer.usual()
            if objective.loss in (BINARY, CATEGORICAL, SQUARED)
            if objective.loss != self.objective.loss and objective.nodes == self.objective.nodes
        )
        dues = [
            TrueGradients(replace(judgement, comparison=each)) for each in others if each.is_finite
        ]
        for due in dues:
            due.base = self.base
        return [self, *dues]

    def distance(self, replay: EditedReplay) -> int:
        """Return a count: 2 for each wrong gradient, and 1 for each with an odd factor."""
        found = [self.factor(match, replay) for match in self.matches]
        factors = [factor for factor in found if factor is not None]
        by_step = [factor for is_step, factor in factors if is_step]
        alike = by_step or [factor for _, factor in factors]
        usual = [1.0] if self._is_claim and self.judgement.has_cost else alike
        most = max((sum(is_same(a, b) for a in alike) for b in usual if b > 0), default=0)
        return 2 * (len(found) - len(factors)) + len(alike) - most

    def factor(self, match: Match, replay: EditedReplay) -> tuple[bool, float] | None:
        """Return whether the step itself is a multiple of the gradient, and which, downhill."""
        step = self._step(match, replay)
        if step is not None and step.size == match.true.size > 1:
            found = fit(step, match.true)
            if found.error < _CLOSE and found.factor:
                return True, found.factor
            if match.net is not None:  # its steps are multiples of whatever it is given
                return None
        inner = [] if self._is_claim else [n for n in replay.exchanged if n.size > 1]
        for node in [*filter(None, [match.claimed]), *inner[-40:]]:
            if np.size(replay[node]) == match.true.size:
                found = fit_either_way(replay.array(node), match.true)
                if found.error < _CLOSE and found.factor:
                    return self._signed(match, step, found.factor)
        return None

    def _signed(self, match: Match, step: Array | None, factor: float) -> tuple[bool, float] | None:
        if step is None:
            return False, factor
        if step.size != match.true.size:
            return None
        overlap = float(np.vdot(step, match.true))
        if step.size == 1 and self._is_linear:
            return True, overlap / float(np.vdot(match.true, match.true))
        return False, abs(factor) * float(np.sign(overlap))

    @cached_property
    def _is_linear(self) -> bool:
        """Return whether the steps are multiples of the gradients, as they are not under Adam."""
        return any(
            fit_either_way(self.base.array(match.claimed), step).error < _CLOSE
            for match in self.matches
            if match.claimed and (step := self._step(match, self.base)) is not None
            if step.size == match.claimed.size > 1
        )

    def _step(self, match: Match, replay: Replay) -> Array | None:
        parameter = match.parameter
        if parameter.after is None or self._is_claim:
            return None
        before, after = self.base.array(parameter.before), replay.array(parameter.after)
        return before.ravel() - after.ravel() if before.size == after.size else after

    @cached_property
    def nudges(self) -> list[tuple[dict[Match, Array], Replay]]:
        """Return two small moves of the parameters, each with the replay from there."""
        rng, point, found = np.random.default_rng(0), self.judgement.point, []
        for _ in range(2):
            moves = {m: _NUDGE * rng.normal(size=m.true.shape) for m in self.matches}
            moved = {m.parameter.before: point[m.parameter.before] + moves[m] for m in moves}
            found.append((moves, Replay(self.judgement.flow.nodes, point | moved)))
        return found

    def is_descended(self, here: Replay, nudged: list[EditedReplay]) -> bool:
        """Return whether the gradients belong to the cost as it is now, by finite differences."""
        cost = self.objective.value(here)
        rises = [self.objective.value(there) - cost for there in nudged]
        for claimed in self._claims(here):
            first, second = (
                rise / sum(np.vdot(claimed[m], move) for m, move in moves.items())
                for rise, (moves, _) in zip(rises, self.nudges, strict=True)
            )
            if abs(first - second) < 1e-2 * abs(first):
                return True
        return False

    def _claims(self, replay: Replay) -> Iterator[dict[Match, Array]]:
        """Yield the steps, and then the gradients, which are all that Adam leaves to go by."""
        steps = {match: self._step(match, replay) for match in self.matches}
        if all(step is not None for step in steps.values()):
            yield {match: np.asarray(step) for match, step in steps.items()}
        if not self._is_linear:
            yield {
                match: replay.array(match.claimed) if match.claimed else np.zeros(match.true.shape)
                for match in self.matches
            }
