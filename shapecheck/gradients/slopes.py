"""The slope of the cost along one direction, with an error bar."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from shapecheck.gradients.layout import Vector
from shapecheck.gradients.pairing import Gradient
from shapecheck.gradients.problem import Problem
from shapecheck.gradients.sampling import Sampler

TOLERANCE = 1e-7  # relative, for each tensor
ROUNDING = 4 * float(np.finfo(float).eps)  # of a cost, relative
COARSEST = 1e-3  # agreement within a wider error bar than this shows nothing
_GRADIENT_NOISE = 1e-12  # absolute: a gradient may be a difference of weights, divided by a rate
_STEP = 1e-6  # of a tensor's scale
_LONGEST_STEP = 0.11

# "slight" and "saturated" are differences that an epsilon or a clip in the user's code explains.
Outcome = Literal["agrees", "differs", "slight", "saturated", "flat", "kink", "noisy"]


@dataclass
class Point:
    """A place in parameter space, with the cost and the claimed gradient there."""

    problem: Problem
    sampler: Sampler
    flat: Vector
    draw: int
    cost: float
    gradient: Gradient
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
        """How far rounding moves the cost: third differences over steps too short to curve."""
        span = slice(0, self.flat.size)
        direction = self.direction(span)
        floor = ROUNDING * abs(self.cost)
        # A cost that ignores a nudge is computed in float32, and needs a longer one.
        for spacing, count in ((1e-10, 3), (1e-6, 5), (1e-4, 5)):
            moved = [self.cost_at(span, k * spacing * direction) for k in range(1, count + 1)]
            costs = [self.cost, *moved]
            if len(set(costs)) == len(costs):
                break
        jitter = float(np.abs(np.diff(costs, 3)).max()) / 2
        if 1 < len(set(costs)) < len(costs):
            jitter = max(jitter, float(np.diff(np.unique(costs)).min()))
        return max(floor, jitter) if math.isfinite(jitter) else floor

    @cached_property
    def first_step(self) -> float:
        coarseness = self.noise / (ROUNDING * abs(self.cost)) if self.cost and self.noise else 1
        return _STEP * 10.0 ** min(int(math.log10(coarseness) / 2.6), 3)


class Probe(NamedTuple):
    """The gradient's claim about one direction, beside what the cost really does."""

    point: Point
    span: slice
    direction: Vector
    claimed: float
    size: float  # what a claim along such a direction typically comes to
    slope: float = math.nan
    bar: float = math.inf
    step: float = _STEP
    outcome: Outcome = "noisy"

    @property
    def gap(self) -> float:
        return self.claimed - self.slope

    @property
    def error(self) -> float:
        scale = max(abs(self.claimed), abs(self.slope), self.size)
        return abs(self.gap) / scale if scale else 0.0

    @property
    def precision(self) -> float:
        return self.bar / self.size if self.size else math.inf


class _Rung(NamedTuple):
    step: float
    slope: float  # the mean of the slopes to the left and to the right
    bend: float  # half their difference
    rounding: float


def central(point: Point, span: slice, direction: Vector, step: float) -> _Rung:
    move = step * direction
    above, below = point.cost_at(span, move), point.cost_at(span, -move)
    bend = (above - point.cost) + (below - point.cost)
    rounding = max(point.noise, ROUNDING * abs(above)) / step
    return _Rung(step, (above - below) / (2 * step), bend / (2 * step), rounding)


def _is_kink(short: _Rung, long: _Rung) -> bool:
    """A smooth cost bends less over a shorter step; at a kink it bends the same."""
    sharp = abs(short.bend) > 10 * short.rounding
    return sharp and abs(short.bend - long.bend) < 0.3 * abs(short.bend)


def _bar(short: _Rung, long: _Rung) -> float:
    roughness = abs(short.bend - long.bend * short.step / long.step)
    bar = abs(short.slope - long.slope) + roughness + short.rounding
    return bar if math.isfinite(bar) else math.inf


def measure(point: Point, span: slice, direction: Vector, size: float | None = None) -> Probe:
    """Try longer or shorter steps until the claim is confirmed, refuted or out of reach."""
    parts = point.gradient.flat[span] * direction
    size = math.sqrt(parts.dot(parts)) if size is None else size
    best = Probe(point, span, direction, float(parts.sum()), size)
    tolerance = max(TOLERANCE, 30 * point.gradient.rounding) * size
    floor = _GRADIENT_NOISE * min(abs(point.cost), 1) * math.sqrt(direction.dot(direction))
    rungs: list[_Rung] = []
    step = point.first_step
    while 1e-11 < step < _LONGEST_STEP:
        rung = central(point, span, direction, step)
        gap = abs(rung.slope - best.claimed)
        if gap + rung.rounding < tolerance:
            return best._replace(slope=rung.slope, bar=rung.rounding, step=step, outcome="agrees")
        rungs = sorted([*rungs, rung])
        if len(rungs) == 1:
            step *= 10
            continue
        short, long = rungs[:2] if rung is rungs[0] else rungs[-2:]
        if (bar := _bar(short, long)) < best.bar:
            outcome: Outcome = "kink" if _is_kink(short, long) else "noisy"
            best = best._replace(slope=long.slope, bar=bar, step=long.step, outcome=outcome)
            if best.outcome != "kink" and abs(best.gap) > 300 * bar + tolerance + floor:
                return best._replace(outcome="differs")
        # While rounding is what limits us, a longer step helps. Otherwise a shorter one may.
        if bar <= 30 * short.rounding and bar < math.inf:
            if rung is rungs[0]:
                break
            step *= 10
        elif rung is rungs[0] or len(rungs) == 2:
            step = rungs[0].step / 10
        else:
            break
    return best._replace(outcome=_conclude(best, tolerance + floor))


def _conclude(probe: Probe, tolerance: float) -> Outcome:
    if probe.outcome == "kink" or probe.bar == math.inf:
        return probe.outcome
    if abs(probe.gap) > 20 * probe.bar + tolerance:
        return "differs"
    if abs(probe.gap) <= 3 * probe.bar + tolerance:
        if probe.precision < COARSEST and probe.error < 10 * COARSEST:
            return "agrees"
        if abs(probe.slope) <= probe.bar:
            return "flat"
    return "noisy"
