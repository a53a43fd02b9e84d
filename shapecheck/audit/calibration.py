"""Where a gradient is known only up to a factor, or its cost is not given: find the best fit.

This only proposes a cost and a factor. The gradient check then judges them.
"""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from shapecheck.audit.examination import Examination
from shapecheck.audit.losses import Loss
from shapecheck.discovery import Point, value_role

_STEP = 1e-5
_LAST = 8  # tensors, since a mistake spreads towards the first layer


class Fit(NamedTuple):
    loss: Loss | None  # None for the learner's own cost
    factor: float  # of the gradient to that cost's
    agreeing: int  # how many tensors have this factor
    is_uniform: bool


def near(first: float, second: float, tolerance: float = 1e-3) -> bool:
    return abs(first - second) <= tolerance * abs(second)


def best_fit(exam: Examination, gradient: Point, losses: Sequence[Loss | None]) -> Fit:
    # Of two fits that are as good, the later wins: so the weights outvote the biases.
    names = sorted(list(exam.point)[-_LAST:], key=lambda name: value_role(name) != "b")
    ratios: list[list[float]] = [[] for _ in losses]
    for name in names:
        if (direction := _direction(gradient.get(name), exam.point[name])) is None:
            continue
        ends = [{**exam.point, name: exam.point[name] + h * direction} for h in (_STEP, -_STEP)]
        outputs = [exam.network.output(end, exam.batch) for end in ends if any(losses)]
        for loss, found in zip(losses, ratios, strict=True):
            high, low = (
                (loss.value(A, exam.batch.Y) for A in outputs) if loss else map(exam.own_cost, ends)
            )
            if abs(high - low) > 1e-13:
                found.append(float(np.sum(gradient[name] * direction)) * 2 * _STEP / (high - low))
    fits = [_fit(exam, loss, found) for loss, found in zip(losses, ratios, strict=True)]
    return max(
        fits,
        key=lambda fit: (
            (fit.agreeing + 0.5 * _is_round(exam, fit.factor) > 1)
            * (fit.agreeing + 0.5 * _is_round(exam, fit.factor))
        ),
    )


def _direction(gradient: np.ndarray | None, value: np.ndarray) -> np.ndarray | None:
    """Along the gradient, but square to the weights, so that weight decay plays no part."""
    if gradient is None or gradient.shape != value.shape:
        return None
    direction = gradient.astype(float)
    if value.size > 1:
        direction = direction - value * np.sum(direction * value) / np.sum(value * value)
    size = np.linalg.norm(direction)
    return direction / size if size > 1e-12 and np.isfinite(size) else None


def _fit(exam: Examination, loss: Loss | None, ratios: list[float]) -> Fit:
    clusters = [[other for other in ratios if near(other, ratio)] for ratio in reversed(ratios)]
    best = max(clusters, key=lambda found: (len(found), _is_round(exam, found[0])), default=[])
    return Fit(
        loss, sorted(best)[len(best) // 2] if best else 1.0, len(best), 0 < len(best) == len(ratios)
    )


def _is_round(exam: Examination, factor: float) -> bool:
    m, n_y = exam.batch.m, len(exam.batch.Y)
    usual = (a * b * c for a, b, c in product((1, 2, 0.5), (1, m, 1 / m), (1, n_y, 1 / n_y)))
    return any(near(abs(factor), value) for value in usual)
