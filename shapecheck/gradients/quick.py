"""The first stage: one direction through all tensors at once. It can only say "all right"."""

import math

import numpy as np

from shapecheck.gradients.layout import Vector
from shapecheck.gradients.pairing import Gradient
from shapecheck.gradients.problem import CallError, Problem
from shapecheck.gradients.sampling import Sampler, scaled_to_data
from shapecheck.gradients.slopes import ROUNDING

_STEP = 1e-6  # of a tensor's scale, for a tensor of average influence on the cost
_LONGEST_STEP = 1e-4
_TOLERANCE = 1e-8  # tight, since errors in different elements can cancel along one direction
_RESOLVED = 3e-7  # the relative error that must have been visible in each tensor
_STEEP = 2.0  # a mean influence above this suggests unscaled data


class _Trial:
    """The gradient at one point, and whether the cost bears it out."""

    def __init__(self, problem: Problem, flat: Vector) -> None:
        self._problem, self.flat = problem, flat
        self.gradient = problem.gradient(flat.copy())
        self._scales = problem.layout.scales(flat)
        # How much the cost changes when a tensor changes by its own size.
        self._influence = problem.layout.norms(self.gradient.flat) * self._scales
        self.mean_influence = float(self._influence.sum()) / len(self._influence)
        self.is_sound = math.isfinite(self.mean_influence) and not (
            self.gradient.missing or self.gradient.misshapen
        )

    def errors(self, sampler: Sampler, resolved: float = math.inf) -> list[float] | None:
        """A bound on each tensor's error, or None unless all agree to within `resolved`."""
        layout, target = self._problem.layout, _STEP * self.mean_influence
        if not self.is_sound or not target:
            return None
        # A tensor with a small gradient takes a longer step, so that each counts alike.
        steps = np.minimum(target / self._influence, _LONGEST_STEP)
        signals = steps * self._influence
        move = sampler.direction(layout.size)
        np.copysign(move, self.flat, out=move)  # so that a missing L2 term cannot cancel out
        for tensor, length in zip(layout.tensors, (steps * self._scales).tolist(), strict=True):
            move[tensor.span] *= length
        gap, allowed = self._gap(move, target)
        if allowed < gap < 0.05 * target:  # perhaps a ReLU switched within the step
            move /= 16
            gap, allowed = (16 * value for value in self._gap(move, target / 16))
        if not gap <= allowed < math.inf or allowed / signals.min() > resolved:
            return None
        errors: list[float] = (gap / signals).tolist()
        return errors

    def _gap(self, move: Vector, target: float) -> tuple[float, float]:
        above, below = self._problem.cost(self.flat + move), self._problem.cost(self.flat - move)
        gap = abs((above - below) / 2 - float(self.gradient.flat.dot(move)))
        return gap, _TOLERANCE * target + ROUNDING * abs(above)


def _fresh_trial(problem: Problem, sampler: Sampler) -> _Trial:
    trial = _Trial(problem, sampler.fresh())
    if trial.is_sound and trial.mean_influence > _STEEP:
        flat = scaled_to_data(problem, trial.flat)
        return trial if flat is trial.flat else _Trial(problem, flat)
    return trial


def _agrees_at_given(problem: Problem, sampler: Sampler) -> bool:
    trial = _Trial(problem, problem.layout.given)
    if trial.errors(sampler):
        return True
    # Zero biases put a ReLU exactly on its kink, for any example that the layer before ignores.
    may_be_kink = trial.is_sound and not trial.flat.all()
    return may_be_kink and bool(_Trial(problem, sampler.neighbour(trial.flat)).errors(sampler))


def quick_pass(
    problem: Problem, sampler: Sampler, fresh_points: bool
) -> tuple[Gradient, list[float]] | None:
    """The gradient and each tensor's error if all agree beyond doubt, and otherwise None."""
    given = problem.layout.given
    try:
        trial = _fresh_trial(problem, sampler) if fresh_points else _Trial(problem, given)
        errors = trial.errors(sampler, _RESOLVED)
        if not errors or (fresh_points and not _agrees_at_given(problem, sampler)):
            return None
        # This call comes last, so that a model which keeps its argument ends as it began.
        return (trial.gradient, errors) if math.isfinite(problem.cost(given.copy())) else None
    except CallError:
        return None
