"""The first stage: one direction through all tensors at once. It can only say "all right"."""

import math
from typing import NamedTuple

import numpy as np

from shapecheck.gradients.claimed import ClaimedGradient
from shapecheck.gradients.derivatives import RESOLVED, ROUNDING
from shapecheck.gradients.layout import Vector
from shapecheck.gradients.problem import CallError, Problem
from shapecheck.gradients.sampling import Sampler, has_silent_units, scaled_to_data

_STEP = 1e-6  # of a tensor's scale, for a tensor of average influence on the cost
_LONGEST_STEP = 1e-4
_TOLERANCE = 1e-8  # tight, since errors in different elements can cancel along one direction
_STEEP = 2.0  # a mean influence above this suggests unscaled data


class _Gap(NamedTuple):
    gap: float  # between the change in the cost and the change that the gradient claims
    allowed: float
    midpoint: float  # of the costs on the two sides

    @property
    def agrees(self) -> bool:
        return self.gap <= self.allowed < math.inf


class _Trial:
    """The gradient at one point, and whether the cost bears it out."""

    def __init__(self, problem: Problem, flat: Vector) -> None:
        self._problem, self.flat = problem, flat
        self.gradient = gradient = problem.gradient(flat.copy())
        self._scales = problem.layout.scales(flat)
        # How much the cost changes when a tensor changes by its own size.
        influence = problem.layout.norms(gradient.flat) * self._scales
        self.mean_influence = float(influence.sum()) / len(influence)
        self._target = _STEP * self.mean_influence
        self.is_sound = 0 < self._target < math.inf and not (gradient.missing or gradient.misshapen)
        # A tensor with a small gradient takes a longer step, so that each counts alike.
        self._steps = np.minimum(self._target / influence, _LONGEST_STEP)
        self.signals = self._steps * influence

    def move(self, sampler: Sampler) -> Vector:
        layout = self._problem.layout
        move = sampler.direction(layout.size)
        lengths = (self._steps * self._scales).tolist()
        for tensor, length in zip(layout.tensors, lengths, strict=True):
            move[tensor.span] *= length
        return move

    def compare(self, move: Vector, share: float = 1.0) -> _Gap:
        move = move if share == 1 else share * move
        above, below = self._problem.cost(self.flat + move), self._problem.cost(self.flat - move)
        gap = abs((above - below) / 2 - float(self.gradient.flat.dot(move))) / share
        allowed = _TOLERANCE * self._target + ROUNDING * abs(above) / share
        return _Gap(gap, allowed, (above + below) / 2)

    def compare_twice(self, move: Vector) -> _Gap:
        """Return it for a shorter step if the gap is small, as when a ReLU has switched."""
        first = self.compare(move)
        is_small = first.allowed < first.gap < 0.05 * self._target
        return self.compare(move, 1 / 16) if is_small else first


def _fresh_trial(problem: Problem, sampler: Sampler) -> _Trial:
    trial = _Trial(problem, sampler.fresh())
    if trial.is_sound and trial.mean_influence > _STEEP:
        flat = scaled_to_data(problem, trial.flat)
        return trial if flat is trial.flat else _Trial(problem, flat)
    return trial


def _errors(trial: _Trial, sampler: Sampler) -> list[float] | None:
    """Return a bound on each tensor's error, or None unless all agree beyond doubt."""
    if not trial.is_sound:
        return None
    # With the parameters' own signs, a missing L2 term cannot cancel out.
    result = trial.compare_twice(np.copysign(trial.move(sampler), trial.flat))
    if not result.agrees or result.allowed > RESOLVED * trial.signals.min():
        return None
    return [result.gap / signal for signal in trial.signals.tolist()]


def _agrees_where_silent(problem: Problem, sampler: Sampler, *trials: _Trial) -> bool:
    """Return whether further points agree too, while a unit is off at every point so far."""
    gradients = [trial.gradient.flat for trial in trials]
    while len(gradients) < 4 and has_silent_units(problem.layout, gradients):
        trial = _fresh_trial(problem, sampler)
        if not _errors(trial, sampler):
            return False
        gradients.append(trial.gradient.flat)
    return True


def _agrees_at_given(problem: Problem, sampler: Sampler, fresh: _Trial) -> bool:
    trial = _Trial(problem, problem.layout.given)
    if not trial.is_sound or not _agrees_where_silent(problem, sampler, fresh, trial):
        return False
    move, given = trial.move(sampler), trial.flat
    first = trial.compare_twice(move) if given.all() else trial.compare(move)
    if first.agrees or given.all():
        return first.agrees and math.isfinite(_last_cost(problem))
    # A zero bias puts a ReLU exactly on its kink, for any example that the layer before ignores.
    # Then the zeros are left to the fresh point, provided that the cost really bends here.
    if not trial.compare_twice(move * (given != 0)).agrees:
        return False
    return first.gap / 100 < abs(first.midpoint - _last_cost(problem)) < math.inf


def _last_cost(problem: Problem) -> float:
    """Return the given point's cost: last, so that a model which keeps it ends as it began."""
    return problem.cost(problem.layout.given.copy())


def quick_pass(problem: Problem, fresh_points: bool) -> tuple[ClaimedGradient, list[float]] | None:
    """Return the gradient and a bound on each tensor's error, if all agree beyond doubt."""
    sampler, given = Sampler(problem.layout, problem.seed), problem.layout.given
    try:
        trial = _fresh_trial(problem, sampler) if fresh_points else _Trial(problem, given)
        if not (errors := _errors(trial, sampler)):
            return None
        if fresh_points:
            passed = _agrees_at_given(problem, sampler, trial)
        else:
            passed = math.isfinite(_last_cost(problem))
    except CallError:
        return None
    return (trial.gradient, errors) if passed else None
