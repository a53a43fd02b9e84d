"""Decide which differences an epsilon or a clip explains.

`log(A + 1e-8)` with the gradient `A - Y` is correct code, though the two disagree a little, and
by a lot where A saturates. Where we can, we take the epsilon out of the log and compare exactly.
Otherwise we allow as much as a constant of that size can cause.
"""

import math
from contextlib import nullcontext

from shapecheck.gradients.derivatives import DirectionProbe, Point, measure
from shapecheck.gradients.logs import LARGEST_EPSILON, SATURATED, Logs

_ALWAYS = 2e-5  # the relative error that a float32 constant inside float64 code can cause
_SLIGHT = 2e-3  # the most that we put down to an epsilon and still call agreement


class Epsilons:
    def __init__(self, given: Point) -> None:
        self._logs = Logs(given)
        self.shift = 0.0  # added to each log's argument, it makes cost and gradient agree
        self._is_proven = False
        self.saturation: float | None = None  # what a log took, at a point that was set aside

    def adjusted(self, point: Point) -> Point:
        return (self.shift and self._logs.shifted(point, self.shift)) or point

    def largest(self, is_removed: bool = False) -> float:
        """Return the largest constant that may be at work."""
        others = [constant for constant in self._logs.likely if constant != abs(self.shift)]
        return max([0.0 if is_removed else abs(self.shift), *others])

    def review(self, probes: list[DirectionProbe], indices: list[int]) -> list[DirectionProbe]:
        """Return the probes of one point, with "differs" changed where an epsilon explains it."""
        wrong = sorted((p for p in probes if p.outcome == "differs"), key=lambda p: p.error)
        if not self.shift and wrong[0].error > _ALWAYS and all(map(_is_exact, wrong)):
            return probes  # no epsilon makes a whole factor, other than 1
        smallest = self._logs.smallest_log_argument(wrong[0].point)
        # The nearest tensor may have a small mistake of its own, which spoils the proof.
        trials = [wrong[0], *(probe for probe in wrong[1:3] if probe.error < _SLIGHT)]
        attempts = (self._without_epsilon(probe, smallest) for probe in trials)
        if not self.shift and (found := next(filter(None, attempts), None)):
            shift, point = found
            again = [measure(point, probe.span, probe.direction) for probe in probes]
            # By luck, a shift can fix one wrong tensor. It then spoils those that were right.
            if sum(map(_is_exact, again)) > sum(map(_is_exact, probes)):
                self.shift, probes = shift, again
        # One tensor can agree by luck. Two show that the epsilon is truly out of the way.
        is_shifted = probes[0].point.setting is not nullcontext
        self._is_proven |= is_shifted and sum(probe.outcome == "agrees" for probe in probes) > 1
        is_removed = is_shifted and self._is_proven
        return [
            self._judged(probe, index, smallest, is_removed)
            if probe.outcome == "differs"
            else probe
            for probe, index in zip(probes, indices, strict=True)
        ]

    def review_undecided(self, probes: list[DirectionProbe]) -> list[DirectionProbe]:
        """Return them as "saturated" where a clip makes the cost as flat as a rounded one."""
        smallest = self._logs.smallest_log_argument(probes[0].point)
        if not smallest < SATURATED:
            return probes
        self.saturation = smallest
        return [p._replace(outcome="saturated") if p.outcome != "agrees" else p for p in probes]

    def _judged(
        self, probe: DirectionProbe, index: int, smallest: float, is_removed: bool
    ) -> DirectionProbe:
        if smallest < SATURATED:
            self.saturation = smallest
            return probe._replace(outcome="saturated")
        reach = 100 + 10 / smallest  # the relative error that an epsilon of 1 would cause
        # Near a minimum the gradient cancels out, and an epsilon's effect on it does not.
        leftover = 0 if probe.point.fresh else 3 * abs(probe.point.cost) / min(smallest, 1)

        def is_within(epsilon: float) -> bool:
            share = _share(probe, index)
            return share <= _ALWAYS + epsilon * reach or abs(probe.gap) <= epsilon * leftover

        if not is_within(LARGEST_EPSILON):  # spares the search for constants
            return probe
        epsilon = self.largest(is_removed)
        slight = min(_ALWAYS + epsilon * reach, _SLIGHT)
        if _share(probe, index) <= slight:
            probe = _worst_of_three(probe)
        if _share(probe, index) <= slight:
            return probe._replace(outcome="slight")
        return probe._replace(outcome="saturated") if is_within(epsilon) else probe

    def _without_epsilon(
        self, probe: DirectionProbe, smallest: float
    ) -> tuple[float, Point] | None:
        """Return a shift of the logs' arguments under which the two agree, and its point."""
        effect = min(probe.error, abs(probe.gap) / (abs(probe.point.cost) or 1))
        if probe.error > 0.1 and effect > 1e-3 and smallest > 0.01:
            return None  # a plain mistake, which no epsilon even blurs
        least = min(effect, 0.01) * min(smallest, 1) / 10  # smaller ones have no such effect
        for epsilon in [c for c in self._logs.constants if c > least][:4]:
            for shift in (-epsilon, epsilon):
                point = self._logs.shifted(probe.point, shift)
                if point and _is_exact(measure(point, probe.span, probe.direction)):
                    return shift, point
        return None


def _share(probe: DirectionProbe, index: int) -> float:
    """Return the relative error. A few elements may all be near 0, so their layer scales it."""
    layout = probe.point.problem.layout
    if probe.direction.size > 3:
        return probe.error
    sizes = layout.norms(probe.point.gradient.flat) / layout.sizes**0.5
    typical = max(
        size for size, at in zip(sizes, layout.layers, strict=True) if at == layout.layers[index]
    )
    reference = float(typical) * math.hypot(*probe.direction)
    return min(probe.error, abs(probe.gap) / reference) if reference > 0 else probe.error


def _worst_of_three(probe: DirectionProbe) -> DirectionProbe:
    """Return the worst of three probes, since one may happen to run across a real error."""
    point, span = probe.point, probe.span
    others = [measure(point, span, point.direction(span)) for _ in range(2)]
    return max([probe, *(p for p in others if p.outcome == "differs")], key=lambda p: p.error)


def _is_exact(probe: DirectionProbe) -> bool:
    """Return whether it is right, or wrong by just a whole factor such as m or -1."""
    if probe.outcome != "differs" or not probe.derivative or not probe.claimed:
        return probe.outcome == "agrees" and probe.precision < 1e-5
    ratio = max(abs(probe.claimed / probe.derivative), abs(probe.derivative / probe.claimed))
    return ratio < 1e4 and abs(ratio - round(ratio)) < 1e-7 * ratio
