"""The second stage: each tensor on its own, at as many points as it takes to decide."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from shapecheck.gradients.derivatives import RESOLVED, SHARP, Agreement, DirectionProbe, Point
from shapecheck.gradients.epsilons import Epsilons
from shapecheck.gradients.groups import CLOSE, MANY, probe_each
from shapecheck.gradients.layout import Vector
from shapecheck.gradients.problem import CallError
from shapecheck.gradients.sampling import has_silent_units, scaled_to_data

# For each fresh point: a gain on all weights, which deep sigmoid networks need, and one on the
# first layer's, which raw pixels need.
_GAINS = ((1, 1), (1, 1), (3, 1), (1, 1 / 256), (3, 1 / 256), (6, 1))
_SPREADS = (0.3, 0.03)  # for points like the given one, where the cost has a limited domain


class Measurements:
    """The probes of some tensors, by their indices."""

    def __init__(self, given: Point, tensors: Iterable[int], fresh_points: bool) -> None:
        self.given, self.fresh_points = given, fresh_points
        self.layout, self.epsilons = given.problem.layout, Epsilons(given)
        self.probes: dict[int, list[DirectionProbe]] = {index: [] for index in tensors}
        self.unused: set[int] = set()  # the cost does not depend on them, and their gradients are 0
        self.has_fresh_point = False  # at which both functions are finite
        self._problem, self._sampler = given.problem, given.sampler

    def having(self, index: int, *outcomes: Agreement) -> list[DirectionProbe]:
        return [probe for probe in self.probes.get(index, ()) if probe.outcome in outcomes]

    def is_wrong(self, index: int) -> bool:
        """Return whether it differs at two points, since one can mislead, as on a kink."""
        return len(self.having(index, "differs")) >= 1 + self.fresh_points

    def support(self, index: int) -> list[DirectionProbe]:
        """Return the probes that show it to be right. The given point may hide a mistake."""
        probes = self.having(index, "agrees", "slight")
        return [probe for probe in probes if probe.point.fresh or not self.fresh_points]

    def _is_settled(self, index: int) -> bool:
        """Return whether it is wrong, or right along two directions: along one, errors can cancel.

        A steep given point drowns a small term, so it counts only beside a very close fresh one.
        """
        probes = self.having(index, "agrees", "slight")
        enough = SHARP if len(self.probes) < MANY else CLOSE
        sharp = [probe for probe in probes if probe.precision < enough]
        fresh = [probe.precision for probe in sharp if probe.point.fresh]
        is_clear = len(fresh) > 1 or (len(sharp) > 1 and min(fresh, default=1) < RESOLVED)
        return self.is_wrong(index) or is_clear

    def run(self) -> None:
        given, everything = self.given, list(self.probes)
        if math.isfinite(given.cost):
            self._visit(given, everything)
        gradients: list[Vector] = []
        pending = everything  # the given point alone settles nothing
        for point in self._fresh() if self.fresh_points else ():
            self.has_fresh_point = True
            self._visit(point, pending)
            self._confirm()
            gradients.append(point.gradient.flat)
            is_wrong = any(map(self.is_wrong, everything))
            if not is_wrong and has_silent_units(self.layout, gradients):
                pending = everything
            elif not (pending := [index for index in everything if not self._is_settled(index)]):
                break
        self.unused = set(filter(self._is_unused, everything))

    def _confirm(self) -> None:
        """Look next to each point at which a tensor differed for the only time."""
        doubts: dict[int, tuple[Point, list[int]]] = {}
        for index in self.probes:
            for probe in self.having(index, "differs") if not self.is_wrong(index) else ():
                doubts.setdefault(id(probe.point), (probe.point, []))[1].append(index)
        for point, indices in doubts.values():
            near = self._point(self._sampler.neighbour(point.flat), point.draw, point.cautious)
            if near is not None:
                near.fresh = point.fresh
                self._visit(near, indices)
            for index in indices:
                probes = self.probes[index]
                cleared = probes[-1].outcome in ("agrees", "slight", "flat")
                if near is not None and (cleared or not (point.fresh or self.is_wrong(index))):
                    probes[:] = [probe for probe in probes if probe.point is not point]

    def _point(self, flat: Vector, draw: int, cautious: bool = False) -> Point | None:
        """Return a fresh point, or None outside the domain of either function."""
        try:
            if not math.isfinite(cost := self._problem.cost(flat.copy(), draw)):
                return None
            gradient = self._problem.gradient(flat.copy(), draw)
        except CallError:
            return None
        spans = (self.layout.tensors[index].span for index in self.probes)
        if not all(np.isfinite(gradient.flat[span]).all() for span in spans):
            return None
        return Point(self._problem, self._sampler, flat, draw, cost, gradient, True, cautious)

    def _fresh(self) -> Iterator[Point]:
        for draw, (gain, first_gain) in enumerate(_GAINS, 1):
            flat = scaled_to_data(self._problem, self._sampler.fresh(gain), first_gain, draw)
            if point := self._point(flat, draw):
                yield point
        # The given signs, and sizes under 1, suit a log and a probability alike.
        if point := self._point(np.copysign(self._sampler.fresh(0.4), self.given.flat), 1, True):
            yield point
        for draw, spread in enumerate(_SPREADS, 1):
            if point := self._point(self._sampler.similar(self.given.flat, spread), draw, True):
                yield point
        if point := self._point(self._sampler.neighbour(self.given.flat), 0, True):
            yield point

    def _visit(self, point: Point, indices: list[int]) -> None:
        point = self.epsilons.adjusted(point)
        probes = self._probe(point, indices)
        if any(probe.bar == math.inf for probe in probes) and not point.cautious:
            probes = self._probe(replace(point, cautious=True), indices)
        if any(probe.outcome == "differs" for probe in probes):
            probes = self.epsilons.review(probes, indices)
        elif not point.fresh and any(map(self._needs_reason, probes)):
            probes = self.epsilons.review_undecided(probes)
        if not self.fresh_points and not point.flat.all():
            probes = [_unless_kinked(probe) for probe in probes]
        for index, probe in zip(indices, probes, strict=True):
            self.probes[index].append(probe)

    def _needs_reason(self, probe: DirectionProbe) -> bool:
        """Return whether to say why the given point left a tensor open."""
        return probe.outcome != "agrees" and not (self.fresh_points and probe.is_roughly_right)

    def _probe(self, point: Point, indices: list[int]) -> list[DirectionProbe]:
        spans = [self.layout.tensors[index].span for index in indices]
        return probe_each(point, spans, decisive=point.fresh or not self.fresh_points)

    def _is_unused(self, index: int) -> bool:
        """Return whether even a long step leaves the cost as it was, as before a batch norm."""
        probes = self.having(index, "flat")
        if not probes or self.having(index, "differs") or self.support(index):
            return False
        return all(
            abs(p.point.cost_at(p.span, sign * p.direction) - p.point.cost) <= 30 * p.point.noise
            for p in probes
            for sign in (1, -1)
        )


def _unless_kinked(probe: DirectionProbe) -> DirectionProbe:
    """Return a probe that differs as a "kink", if the claimed gradient jumps within its step.

    A zero bias among tiny weights has kinks so near that the cost looks smooth across them.
    """
    if probe.outcome != "differs":
        return probe
    point, bend = probe.point, -2 * probe.claimed
    for step in (probe.step, -probe.step):
        flat = point.flat.copy()
        flat[probe.span] += step * probe.direction
        with suppress(CallError):
            point.problem.cost(flat.copy(), point.draw)
            bend += point.problem.gradient(flat, point.draw).flat[probe.span].dot(probe.direction)
    return probe._replace(outcome="kink") if abs(bend) > abs(probe.gap) / 2 else probe
