"""The first stage: one direction through all tensors at once. It can only say "all right"."""

import math

import numpy as np

from shapecheck.gradients.layout import Vector
from shapecheck.gradients.pairing import Gradient
from shapecheck.gradients.problem import CallError, Problem
from shapecheck.gradients.sampling import Sampler
from shapecheck.gradients.slopes import ROUNDING, TOLERANCE

_STEP = 1e-6  # of a tensor's scale, for a tensor of average influence on the cost
_LONGEST_STEP = 1e-4
_RESOLVED = 1e-6  # the relative error that must have been visible in each tensor


def _compare(
    problem: Problem, sampler: Sampler, flat: Vector, gradient: Gradient
) -> tuple[Vector, Vector] | None:
    """Each tensor's error, and the least error that would have shown. None on disagreement."""
    layout = problem.layout
    scales = layout.scales(flat)
    influence = layout.norms(gradient.flat) * scales
    target = _STEP * influence.sum() / len(influence)
    if gradient.missing or gradient.misshapen or not 0 < target < math.inf:
        return None
    # A tensor with a small gradient takes a longer step, so that each counts alike.
    steps = np.minimum(target / influence, _LONGEST_STEP)
    move = sampler.direction(layout.size)
    for tensor, length in zip(layout.tensors, (steps * scales).tolist(), strict=True):
        move[tensor.span] *= length
    claimed = gradient.flat.dot(move)
    above, below = problem.cost(flat + move), problem.cost(flat - move)
    gap = abs((above - below) / 2 - claimed)
    allowed = TOLERANCE * target + ROUNDING * abs(above)
    if not gap <= allowed < math.inf:
        return None
    signals = steps * influence
    return gap / signals, allowed / signals


def quick_pass(
    problem: Problem, sampler: Sampler, fresh_points: bool
) -> tuple[Gradient, list[float]] | None:
    """The gradient and each tensor's error if all agree beyond doubt, and otherwise None."""
    given = problem.layout.given
    try:
        gradient = problem.gradient(given.copy())
        result = _compare(problem, sampler, given, gradient)
        if result is not None and fresh_points:
            fresh = sampler.fresh()
            result = _compare(problem, sampler, fresh, problem.gradient(fresh.copy()))
        if result is None or result[1].max() > _RESOLVED:
            return None
        # This call comes last, so that a model which keeps its argument ends as it began.
        if not math.isfinite(problem.cost(given.copy())):
            return None
    except CallError:
        return None
    return gradient, result[0].tolist()
