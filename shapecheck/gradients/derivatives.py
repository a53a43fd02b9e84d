"""The derivative of the cost along one direction, with an error bar."""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal, NamedTuple

import numpy as np

from shapecheck.gradients.claimed import ClaimedGradient
from shapecheck.gradients.layout import Vector
from shapecheck.gradients.problem import Problem
from shapecheck.gradients.sampling import Sampler

_TOLERANCE = 1e-7  # relative, for each tensor
ROUNDING = 4 * float(np.finfo(float).eps)  # of a cost, relative
RESOLVED = 3e-7  # the relative error that must have been visible in each tensor
SHARP = 1e-5  # agreement this close needs no further point
_COARSEST = 1e-3  # agreement within a wider error bar than this shows nothing
_GRADIENT_NOISE = 1e-12  # absolute: a gradient may be a difference of weights, divided by a rate
_STEP = 1e-6  # of a tensor's scale
_SHORTEST_STEP, _LONGEST_STEP = 2e-11, 0.11
_PLACES = (0.0, 1.0, 2.41, 3.14, 4.67, 5.29, 6.83)  # uneven, or a staircase can pass for a line

# "slight" and "saturated" are differences that an epsilon or a clip in the user's code explains.
Agreement = Literal["agrees", "differs", "slight", "saturated", "flat", "kink", "noisy"]


@cache
def _residuals(count: int, degree: int) -> Vector:
    """Return the matrix that takes values at `_PLACES` to what a polynomial leaves of them."""
    powers = np.vander(_PLACES[:count], degree + 1)
    return np.asarray(np.eye(count) - powers @ np.linalg.pinv(powers))


@dataclass
class Point:
    """A place in parameter space, with the cost and the claimed gradient there."""

    problem: Problem
    sampler: Sampler
    flat: Vector
    draw: int
    cost: float
    gradient: ClaimedGradient
    fresh: bool = False
    cautious: bool = False  # each element steps by a share of itself, to stay in the domain
    setting: Callable[[], AbstractContextManager[object]] = nullcontext  # around each cost

    def cost_at(self, span: slice, move: Vector) -> float:
        flat = self.flat.copy()
        flat[span] += move
        with self.setting():
            return self.problem.cost_or_nan(flat, self.draw)

    @cached_property
    def scales(self) -> Vector:
        layout = self.problem.layout
        scales = np.repeat(layout.scales(self.flat), layout.sizes)
        return np.where(self.flat == 0, scales, np.abs(self.flat)) if self.cautious else scales

    def direction(self, span: slice) -> Vector:
        return self.sampler.direction(span.stop - span.start) * self.scales[span]

    @cached_property
    def noise(self) -> float:
        """Return how far rounding moves the cost: its scatter over steps too short to curve."""
        span = slice(0, self.flat.size)
        direction = self.direction(span)
        claimed = float(self.gradient.flat.dot(direction))

        def rises(spacing: float, count: int = len(_PLACES)) -> list[float]:
            moves = (place * spacing * direction for place in _PLACES[1:count])
            return [0.0, *(self.cost_at(span, move) - self.cost for move in moves)]

        def miss(walk: list[float], spacing: float) -> float:
            return abs(walk[-1] / _PLACES[len(walk) - 1] / spacing - claimed)

        walk, degree = rises(1e-10, 4), 1
        # A cost in float32 ignores so small a nudge. If only a part of it does, that part
        # shows over a longer step, and brings the derivative nearer to the claim.
        near = miss(walk, 1e-10)
        is_unconfirmed = near > abs(claimed) / 1000
        if is_unconfirmed and self.gradient.rounding:
            return 2 * self.gradient.rounding * abs(self.cost)
        hidden = is_unconfirmed and all(miss(rises(far, 2), far) < near / 4 for far in (1e-4, 3e-4))
        for spacing in (1e-6, 1e-4, 1e-2, 0.2) if hidden or len(set(walk)) < 3 else ():
            walk, degree = rises(spacing), 2
            if len(set(walk)) > 2 and (spacing > 1e-6 or miss(walk, spacing) < near / 2):
                break
        scatter = 3 * float(np.abs(_residuals(len(walk), degree) @ walk).max())
        return max(ROUNDING * abs(self.cost), scatter if math.isfinite(scatter) else 0)

    @cached_property
    def first_step(self) -> float:
        coarseness = self.noise / (ROUNDING * abs(self.cost)) if self.cost and self.noise else 1
        return _STEP * 10.0 ** min(int(math.log10(coarseness) / 2.6), 3)


class DirectionProbe(NamedTuple):
    """The gradient's claim about one direction, beside what the cost really does."""

    point: Point
    span: slice
    direction: Vector
    claimed: float
    size: float  # what a claim along such a direction typically comes to
    derivative: float = math.nan
    bar: float = math.inf
    step: float = _STEP
    outcome: Agreement = "noisy"

    @property
    def gap(self) -> float:
        return self.claimed - self.derivative

    @property
    def error(self) -> float:
        scale = max(abs(self.claimed), abs(self.derivative), self.size)
        return abs(self.gap) / scale if scale else 0.0

    @property
    def precision(self) -> float:
        return self.bar / self.size if self.size else math.inf

    @property
    def is_roughly_right(self) -> bool:
        """Return whether it is within an error bar that would show a wrong sign, or no effect."""
        return abs(self.gap) <= self.bar < self.size / 2


class _Difference(NamedTuple):
    step: float
    derivative: float  # the mean of the derivatives to the left and to the right
    bend: float  # half their difference
    rounding: float


def central(point: Point, span: slice, direction: Vector, step: float) -> _Difference:
    move = step * direction
    above, below = point.cost_at(span, move), point.cost_at(span, -move)
    bend = (above - point.cost) + (below - point.cost)
    rounding = max(point.noise, ROUNDING * abs(above)) / step
    return _Difference(step, (above - below) / (2 * step), bend / (2 * step), rounding)


def _is_kink(short: _Difference, long: _Difference) -> bool:
    """Return whether it bends as much over a shorter step, where a smooth cost bends less."""
    sharp = abs(short.bend) > 10 * short.rounding
    return sharp and abs(short.bend - long.bend) < 0.3 * abs(short.bend)


def _bar(short: _Difference, long: _Difference) -> float:
    roughness = abs(short.bend - long.bend * short.step / long.step)
    bar = abs(short.derivative - long.derivative) + roughness + short.rounding
    return bar if math.isfinite(bar) else math.inf


def _is_rounding(short: _Difference, long: _Difference) -> bool:
    return _bar(short, long) <= 30 * short.rounding < math.inf


def _differences(point: Point, span: slice, direction: Vector) -> Iterator[list[_Difference]]:
    """Yield one difference, and then each at a new step with its neighbour, while that helps."""
    step = point.first_step
    short = central(point, span, direction, step)
    yield [short]
    long = central(point, span, direction, step * 10)
    yield [long, short]
    # While rounding is what limits us, a longer step helps. Otherwise a shorter one may.
    if _is_rounding(short, long):
        while _is_rounding(short, long) and long.step * 10 < _LONGEST_STEP:
            short, long = long, central(point, span, direction, long.step * 10)
            yield [long, short]
    else:
        while not _is_rounding(short, long) and short.step / 10 > _SHORTEST_STEP:
            short, long = central(point, span, direction, short.step / 10), short
            yield [short, long]


def claim(
    point: Point, span: slice, direction: Vector, size: float | None = None
) -> DirectionProbe:
    """Return what the gradient says of one direction, with nothing measured yet."""
    parts = point.gradient.flat[span] * direction
    size = math.sqrt(parts.dot(parts)) if size is None else size
    return DirectionProbe(point, span, direction, float(parts.sum()), size)


def measure(
    point: Point, span: slice, direction: Vector, size: float | None = None
) -> DirectionProbe:
    """Return the claim as confirmed, refuted or out of reach, after trying several steps."""
    blank = claim(point, span, direction, size)
    tolerance = max(_TOLERANCE, 30 * point.gradient.rounding) * blank.size
    floor = _GRADIENT_NOISE * min(abs(point.cost), 1) * math.sqrt(direction.dot(direction))
    nearest = surest = blank  # the one nearest to the claim, and the pair that agree best
    for pair in _differences(point, span, direction):
        new = pair[0]
        if (distance := abs(new.derivative - blank.claimed) + new.rounding) < nearest.bar:
            nearest = blank._replace(derivative=new.derivative, bar=distance, step=new.step)
            if distance < tolerance:
                break
        if len(pair) == 2:
            short, long = sorted(pair)
            if (bar := _bar(short, long)) < surest.bar:
                outcome: Agreement = "kink" if _is_kink(short, long) else "noisy"
                surest = blank._replace(
                    derivative=long.derivative, bar=bar, step=long.step, outcome=outcome
                )
                if outcome != "kink" and abs(surest.gap) > 300 * bar + tolerance + floor:
                    break
    return _conclude(nearest, surest, tolerance, floor)


def _conclude(
    nearest: DirectionProbe, surest: DirectionProbe, tolerance: float, floor: float
) -> DirectionProbe:
    if nearest.bar < tolerance:
        return nearest._replace(outcome="agrees")
    if surest.outcome == "kink" or surest.bar == math.inf:
        return surest
    if abs(surest.gap) > 20 * surest.bar + tolerance + floor:
        return surest._replace(outcome="differs")
    if abs(surest.gap) <= 3 * surest.bar + tolerance + floor:
        if nearest.precision < _COARSEST:
            return nearest._replace(outcome="agrees")
        if abs(surest.derivative) <= surest.bar:
            return surest._replace(outcome="flat")
    return surest
