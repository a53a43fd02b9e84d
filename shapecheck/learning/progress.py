"""How a training's outputs compare with the best constant prediction, step by step."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from shapecheck.findings import Curve
from shapecheck.learning.samples import SampleWindow
from shapecheck.recording.nodes import Array

FEWEST_STEPS = 20  # a shorter training is not meant to learn
LEAST_STEPS = 100  # a shorter one that does not learn may be a demonstration
_TAIL = 5  # the last fifth of the windows stands for the result


def diagnosis_seconds(training: float) -> float:
    """Return the processor time for looking into a failed training that took so many seconds."""
    return max(5.0, 3 * training)


class Reading(NamedTuple):
    """How to read the operands of the operation in which outputs meet labels."""

    output_is_left: bool
    units: int | None = None  # outputs for each example; None takes every number for an example
    by_column: bool = False


class Summary(NamedTuple):
    """One window."""

    step: int
    examples: int
    error: float  # mean squared
    labels: Array  # the mean for each output
    squares: float  # the labels' mean square
    accuracy: float | None  # None where the labels are no classes


def summary(window: SampleWindow, reading: Reading) -> Summary | None:
    """Return None where the operands do not pair each output with one label."""
    rows = [
        (_rows(left, reading), _rows(right, reading))
        for left, right in window.operands
        if left.size == right.size and left.size % (reading.units or 1) == 0
    ]
    if not rows:
        return None
    left, right = (np.concatenate(side) for side in zip(*rows, strict=True))
    a, y = (left, right) if reading.output_is_left else (right, left)
    with np.errstate(all="ignore"):
        error, squares = float(np.mean((a - y) ** 2)), float(np.mean(y**2))
        return Summary(window.step, len(y), error, y.mean(axis=0), squares, _accuracy(a, y))


def _rows(values: Array, reading: Reading) -> Array:
    units = reading.units or 1
    return values.reshape(units, -1).T if reading.by_column else values.reshape(-1, units)


def _accuracy(a: Array, y: Array) -> float | None:
    if not np.all((y == 0) | (y == 1)):
        return None
    if y.shape[1] == 1:
        return float(np.mean((a > 0.5) == y))
    is_one_hot = np.all(y.sum(axis=1) == 1)
    return float(np.mean(a.argmax(axis=1) == y.argmax(axis=1))) if is_one_hot else None


@dataclass(frozen=True)
class Progress:
    """`skill` is 0 for the best constant prediction, and 1 for a perfect one."""

    windows: tuple[Summary, ...]

    @cached_property
    def _tail(self) -> tuple[Summary, ...]:
        return self.windows[-max(1, len(self.windows) // _TAIL) :]

    @cached_property
    def _means(self) -> Array:
        return np.asarray(_mean([w.labels for w in self.windows], self.windows))

    @cached_property
    def constant_error(self) -> float:
        """The mean squared error of always predicting the labels' mean."""
        squares = float(_mean([w.squares for w in self.windows], self.windows))
        with np.errstate(all="ignore"):
            variance = squares - float(np.mean(self._means**2))
        return variance if variance > 1e-9 * squares else 0.0

    @cached_property
    def error(self) -> float:
        return float(_mean([w.error for w in self._tail], self._tail))

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self.windows[-1].error))

    @property
    def has_same_labels(self) -> bool:
        return all(np.allclose(window.labels, self._means) for window in self.windows)

    @property
    def skill(self) -> float:
        is_defined = self.constant_error > 0 and np.isfinite(self.error)
        return 1 - self.error / self.constant_error if is_defined else -np.inf

    @cached_property
    def accuracy(self) -> float | None:
        if any(w.accuracy is None for w in self.windows) or not self.is_finite:
            return None
        return float(_mean([w.accuracy for w in self._tail], self._tail))

    @property
    def constant_accuracy(self) -> float:
        """The accuracy of always predicting the most common class."""
        share = float(self._means.max())
        return max(share, 1 - share) if self._means.size == 1 else share

    @property
    def accuracy_skill(self) -> float:
        if self.accuracy is None or self.constant_accuracy >= 1:
            return -np.inf
        return (self.accuracy - self.constant_accuracy) / (1 - self.constant_accuracy)

    @property
    def learns(self) -> bool:
        """Whether it does well, or beats a constant by more than its first weights did."""
        has_improved = self.error < 0.9 * max(window.error for window in self.windows[:2])
        is_better = self.skill >= 0.15 or self.accuracy_skill >= 0.6
        return self.learns_well or (is_better and has_improved)

    @property
    def learns_well(self) -> bool:
        return self.has_halved or self.accuracy_skill >= 0.75

    @property
    def has_halved(self) -> bool:
        """Whether its error is at most half that of a constant."""
        return self.skill >= 0.5

    @property
    def is_solved(self) -> bool:
        return self.skill > 0.9

    @property
    def is_stuck(self) -> bool:
        """Whether it ends no better than a constant, or just where its first weights were."""
        is_unmoved = abs(self.error - self.windows[0].error) < 0.01 * self.error
        is_constant = self.skill < 0.05 and self.accuracy_skill < 0.2
        return is_constant or (is_unmoved and self.skill < 0.15 and not self.learns_well)

    @property
    def score(self) -> float:
        return max(self.skill, self.accuracy_skill - 0.25)

    def curve(self, label: str) -> Curve:
        steps, errors = zip(*((w.step, finite(w.error)) for w in self.windows), strict=True)
        constant = finite(self.constant_error)
        return Curve(label, "mean squared error", steps, errors, constant, finite(self.skill))


def finite(value: float | np.floating) -> float | None:
    """Return None for NaN and infinity, which JSON does not have."""
    return float(value) if np.isfinite(value) else None


def _mean(values: list[object], windows: tuple[Summary, ...]) -> Array:
    with np.errstate(all="ignore"):
        weights = [window.examples for window in windows]
        return np.asarray(np.average(np.array(values, dtype=float), axis=0, weights=weights))
