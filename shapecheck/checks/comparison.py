"""Compare a step's gradients with the true ones, for each objective that it may have."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from shapecheck.checks.flow import Flow
from shapecheck.checks.matching import Match, Matcher
from shapecheck.checks.objectives import (
    Objective,
    own_objectives,
    pair_groups,
    usual_objectives,
)
from shapecheck.checks.points import Point, is_weight
from shapecheck.checks.roles import Read
from shapecheck.gradients.fitting import Fit, fit
from shapecheck.recording.adjoints import adjoints
from shapecheck.recording.nodes import OVERWRITTEN, Array, Node, ancestors
from shapecheck.recording.replay import Replay

TOLERANCE = 1e-6  # rounding is near 1e-15, and a probed derivative is good to 1e-8
SINGLE_TOLERANCE = 3e-4  # where the code itself rounds to float32
_LARGEST_EPSILON = 1e-2
_DERIVATIVE_STEP = 1e-5
_EXACT = 1e-10


@dataclass(frozen=True, eq=False)
class Comparison:
    objective: Objective
    replay: Replay
    true: dict[Node, Array]  # the adjoint of every value that the objective comes from
    matches: list[Match]
    tolerance: float
    guards: tuple[Node, ...] = ()  # epsilons and clips that had to be left out

    @property
    def wrong(self) -> list[Match]:
        return [match for match in self.matches if not match.is_right]

    @property
    def is_flat(self) -> bool:
        return not any(match.true.any() for match in self.matches)

    @property
    def is_right(self) -> bool:
        return not self.wrong and not self.is_flat

    @property
    def is_finite(self) -> bool:
        return all(np.isfinite(match.true).all() for match in self.matches)


class Comparer:
    """One step at one point."""

    def __init__(self, flow: Flow, point: Point) -> None:
        self.flow, self.point = flow, point
        self.groups = pair_groups(flow)
        self.own = own_objectives(flow, self.groups)
        self._has_cost = any(objective.is_binding for objective in self.own)
        self.replay = Replay(flow.nodes, point | self._as_before(point))

    @cached_property
    def early_reads(self) -> list[Read]:
        """Return where a gradient is made from a parameter that the step has already changed."""
        flow = self.flow
        own = {node for parameter in flow.parameters for node in parameter.updates}
        reads = [
            read
            for read in flow.late_reads
            if read.node in flow.used and read.node not in own and self._passes_error(read)
        ]
        if not reads:
            return []
        now, before = Replay(flow.nodes, self.point), self._unchanged(self.point)
        # Another layer's part of one array may have been updated, and not this one.
        return [
            r for r in reads if not np.array_equal(now.array(r.operand), before.array(r.operand))
        ]

    def _passes_error(self, read: Read) -> bool:
        others = [parent for parent in read.node.parents if parent is not read.operand]
        is_other = any(self.flow.is_live(p) and p not in self.flow.alone for p in others)
        return is_other and read.node.name not in ("add", "sub", "assign")

    def _as_before(self, point: Point) -> Point:
        """Return those reads' operands as they should have been, so that other faults show too."""
        if not self.early_reads:
            return {}
        unchanged = self._unchanged(point)
        return {read.operand: unchanged[read.operand] for read in self.early_reads}

    def _unchanged(self, point: Point) -> Replay:
        written = {
            node: point[parameter.before]
            for node, parameter in self.flow.updated.items()
            if node in parameter.updates and node.shape == parameter.before.shape
        }
        return Replay(self.flow.nodes, point | written)

    def objectives(self) -> Iterator[Objective]:
        binding = [objective for objective in self.own if objective.is_binding]
        others = [objective for objective in self.own if not objective.is_binding]
        return chain(binding, self.usual(), others)

    def usual(self) -> Iterator[Objective]:
        self.replay.compute(node for group in self.groups for pair in group for node in pair[:2])
        return usual_objectives(self.groups, self.replay)

    def compare(self, objective: Objective) -> Comparison:
        found = self._compare(objective, self.replay)
        if not found.wrong or not found.is_finite:
            return found
        guards = self._guards(objective)
        if not guards:
            return found
        plain = Replay(self.flow.nodes, self.replay.given, _without(guards))
        relaxed = self._compare(objective, plain, tuple(guards))
        return relaxed if len(relaxed.wrong) < len(found.wrong) and relaxed.is_finite else found

    def _compare(
        self, objective: Objective, replay: Replay, guards: tuple[Node, ...] = ()
    ) -> Comparison:
        replay.compute([*objective.nodes, *self.flow.results])
        true = adjoints(replay, objective.seeds(replay), self.flow.is_live)
        tolerance = SINGLE_TOLERANCE if self._is_single(replay) else TOLERANCE
        tolerance = max(tolerance, self._quotient_error)
        matches = Matcher(self.flow, replay, true, tolerance).matches(self._has_cost)
        if self._has_one_output and any(match.is_right for match in matches):
            matches = self._held_elsewhere(objective, matches, guards, tolerance)
        return Comparison(objective, replay, true, matches, tolerance, guards)

    @cached_property
    def _quotient_error(self) -> float:
        """Return how far off a derivative may be that the code takes as `(f(z + h) - f(z)) / h`."""
        quotients = (n for n in self.flow.used if n.name == "truediv" and len(n.parents) == 1)
        steps = [
            node.args[1]
            for node in quotients
            if node.parents[0].name == "sub" and len(node.parents[0].parents) == 2
            if isinstance(node.args[1], float) and 0 < node.args[1] <= _LARGEST_EPSILON
        ]
        is_nudged = bool(steps) and any(map(adds_epsilon, self.flow.used))
        return max(5 * h + 1e-15 / h for h in steps) if is_nudged else 0.0

    @cached_property
    def _has_one_output(self) -> bool:
        last = max(self.flow.parameters, key=lambda p: p.reads[-1].node.index)
        return sum(read.node.size for read in last.reads if read.node in self.flow.used) == 1

    def _held_elsewhere(
        self, objective: Objective, matches: list[Match], guards: tuple[Node, ...], tolerance: float
    ) -> list[Match]:
        """Return the matches, where only those stay right whose factor holds at another output.

        With one output and one example, any wrong error is a multiple of the right one.
        """
        last = self.flow.parameters[-1].before
        point = self.point | {last: self.point[last] * 1.5 + 0.1}
        replay = Replay(self.flow.nodes, point | self._as_before(point), _without(list(guards)))
        true = adjoints(replay, objective.seeds(replay), self.flow.is_live)
        others = {
            m.parameter: m
            for m in Matcher(self.flow, replay, true, tolerance).matches(self._has_cost)
        }
        return [
            _if_steady(match, others.get(match.parameter), 100 * tolerance) for match in matches
        ]

    def _is_single(self, replay: Replay) -> bool:
        """Return whether the code rounds to float32, though it is given float64."""
        rounding = (n for n in self.flow.used if n.value is not OVERWRITTEN and _is_short(n.value))
        return any(_is_short(replay[node]) for node in rounding)

    def _guards(self, objective: Objective) -> list[Node]:
        """Return the epsilons, and the clips that only the cost or only the gradient has."""
        forward = ancestors(objective.nodes, self.flow.is_live)
        updates = {parameter.after for parameter in self.flow.parameters}
        clips = [
            node
            for node in self.flow.used ^ forward
            if node.name == "clip" and len(node.parents) == 1 and node.parents[0] not in updates
        ]
        # An optimiser's epsilon comes after the gradient, and so hides none.
        before = forward | (self.flow.used - self.flow.backward)
        return clips + [node for node in before if adds_epsilon(node)]

    def explains_output(self, comparison: Comparison) -> bool:
        """Return whether the last layer's gradient is right, so no other loss can do better."""
        if any(node in self.flow.alone and node.size == 1 for node in comparison.true):
            return False  # it may hold a penalty, which a usual loss lacks
        last = self._last_weights(comparison)
        is_whole = all(match.parameter.before in comparison.true for match in comparison.matches)
        return is_whole and last is not None and last.is_right and not last.is_idle

    def _last_weights(self, comparison: Comparison) -> Match | None:
        weights = (m for m in comparison.matches if is_weight(m.parameter) and m.true.size > 2)
        last = max(weights, key=lambda match: match.parameter.reads[0].node.index, default=None)
        # For one output, any error is a multiple of the right one.
        return None if self._has_one_output else last

    def is_derivative(self, comparison: Comparison) -> bool:
        """Return whether finite differences bear out the true gradients of the wrong parameters."""
        rng, objective = np.random.default_rng(0), comparison.objective
        patch = _without(list(comparison.guards))
        moves = {
            match.parameter.before: np.sign(match.true) * rng.random(match.true.shape)
            for match in comparison.wrong
        }
        due = sum(float(np.vdot(m.true, moves[m.parameter.before])) for m in comparison.wrong)
        if not due:
            return True
        is_single = comparison.tolerance > TOLERANCE
        for step in _DERIVATIVE_STEP * np.array([1e2, 1, 1e3] if is_single else [1e-1, 1e-3, 1e1]):
            up, down = (
                objective.value(Replay(self.flow.nodes, self._moved(moves, sign * step), patch))
                for sign in (1, -1)
            )
            if abs((up - down) / (2 * step) - due) <= 2e-2 * abs(due):
                return True
        return False

    def _moved(self, moves: dict[Node, Array], step: float) -> Point:
        given = self.replay.given
        return {**given, **{node: given[node] + step * move for node, move in moves.items()}}

    def with_another_term(self, found: Comparison) -> Comparison | None:
        """Return a right comparison with a sum of two costs that the code only reports apart."""
        # A term that reaches a right gradient would spoil it.
        last = self._last_weights(found)
        right = self.flow.bits[last.parameter.before] if last and last.error < _EXACT else 0
        for other in (each for each in self.own if each is not found.objective):
            if any(self.flow.reach[cost] & right for cost in other.costs):
                continue
            true = adjoints(self.replay, other.seeds(self.replay), self.flow.is_live)
            shares = (_share(m, true.get(m.parameter.before), self.replay) for m in found.wrong)
            share = next(filter(None, shares), 1.0)
            both = (*found.objective.costs, *other.costs)
            weights = dict.fromkeys(other.costs, share)
            if share > 0 and (again := self.compare(Objective(both, weights=weights))).is_right:
                return again
        return None

    def loss_of(self, comparison: Comparison) -> Objective | None:
        """Return the usual loss that the code's own cost is a multiple of, if there is one."""
        fits = {each: self.as_multiple(comparison, each) for each in self.usual()}
        errors = {each: found.error for each, found in fits.items() if found and found.factor > 0}
        return min(errors, key=lambda each: round(errors[each], 6), default=None)

    def as_multiple(self, comparison: Comparison, usual: Objective) -> Fit | None:
        """Return the own cost as a multiple of a usual loss, judged at the last layer."""
        reads = [r.node for r in self.flow.parameters[-1].reads if r.node in comparison.true]
        if not reads:
            return None
        last = max(reads[-8:], key=lambda node: np.abs(comparison.true[node]).max(initial=0))
        replay = comparison.replay
        due = adjoints(replay, usual.seeds(replay), lambda n: n.index >= last.index).get(last)
        found = None if due is None else fit(comparison.true[last], due)
        return found if found and found.error < _LARGEST_EPSILON else None


def _share(match: Match, other: Array | None, replay: Replay) -> float | None:
    """Return how much of another gradient a claimed one holds, for each unit of the true one."""
    if other is None or match.claimed is None or not match.claimed.size == other.size > 2:
        return None
    columns = np.stack([match.true.ravel(), other.ravel()], axis=1)
    if not (np.isfinite(columns).all() and columns.any(axis=0).all()):
        return None
    own, its = np.linalg.lstsq(columns, np.nan_to_num(replay.array(match.claimed)).ravel(), None)[0]
    return float(its / own) if own else None


def _if_steady(match: Match, other: Match | None, tolerance: float) -> Match:
    if not match.is_right or match.is_idle or other is None or other.is_idle:
        return match
    here, there = ((m.chain[0][1] if m.chain else m.net) or 0.0 for m in (match, other))
    error = abs(here - there) / max(abs(here), abs(there), 1e-300)
    if other.is_right and error <= tolerance:
        return match
    return replace(match, error=min(error, 1.0), chain=(), net=None, is_right=False)


def _is_short(value: Any) -> bool:
    return getattr(value, "dtype", None) in (np.float32, np.float16)


def adds_epsilon(node: Node) -> bool:
    if node.name not in ("add", "sub") or len(node.parents) != 1 or node.kwargs:
        return False
    is_first = node.args[0] is not node.parents[0]
    constant: Any = node.args[0 if is_first else 1]
    if not isinstance(constant, float | np.floating):
        return False
    epsilon = float(constant) - (is_first and node.name == "sub")  # as in 1.0001 - a
    return 0 < abs(epsilon) <= _LARGEST_EPSILON


def _without(guards: list[Node]) -> Callable[[Node], Callable[..., Any] | None]:
    def operand(node: Node) -> Callable[..., Any]:
        place = next(index for index, arg in enumerate(node.args) if arg is node.parents[0])
        if node.name == "sub" and place == 1:
            return lambda *args: 1 - args[1]
        return lambda *args, **kwargs: args[place]

    return {node: operand(node) for node in guards}.get
