"""Follow a training in the user's own process, without knowing yet which expression is which.

Each subtraction or division that may set outputs against labels is sampled. That tells whether
anything was trained, and whether all went well. The confined child does the rest.
"""

from __future__ import annotations

import ast
from dataclasses import dataclass
from typing import Any

import numpy as np

from shapecheck.findings import Curve
from shapecheck.learning.progress import FEWEST_STEPS, Progress, Reading, summary
from shapecheck.learning.samples import Samples
from shapecheck.learning.taps import PairTap, label_signs, lowered_array, operands, picked_divisor
from shapecheck.recording.nodes import PRODUCTS
from shapecheck.recording.operations import operator_in
from shapecheck.recording.rewriter import Rewriter
from shapecheck.source.syntax import Position, called_name, position

_DRIFT = 10  # times: the most that the labels' squares may differ between two halves of a training
_LOOKS = 16  # at a log's result, each time that the number of its runs doubles


class _LogTap:
    def __init__(self) -> None:
        self.runs, self.due, self.is_finite = 0, 1, True

    def keep(self, value: Any) -> Any:
        self.runs += 1
        if self.runs >= self.due:
            self.due += 1 + self.runs // _LOOKS
            if isinstance(value, np.ndarray | float) and np.asarray(value).dtype.kind == "f":
                self.is_finite = bool(np.isfinite(value).all())
        return value


@dataclass(frozen=True)
class Followed:
    """What some training showed."""

    curve: Curve | None  # if it has learned, and all stayed finite
    failed: tuple[Position, ...]  # the expressions whose two sides did not come together


class Follower:
    def __init__(self) -> None:
        self._pairs: list[tuple[Position, PairTap]] = []
        self._logs: list[_LogTap] = []
        self._multiplies = False

    def expression(self, rewriter: Rewriter, old: Any, new: Any) -> Any:
        """Return what stands in the place of `old`, given its instrumented copy."""
        name = called_name(old) if isinstance(old, ast.Call) else None
        self._multiplies |= name in PRODUCTS or operator_in(old) == "matmul"
        if name == "log":
            self._logs.append(tap := _LogTap())
            return rewriter.call(tap, "keep", old, new)
        if (pick := picked_divisor(old)) and (copy := picked_divisor(new)):
            self._pair(pick).around_operands(rewriter, pick, copy)
        elif label_signs(old) and not any(map(_is_step, operands(old))):
            self._pair(old).around_operands(rewriter, old, new)
        return new

    def statement(self, rewriter: Rewriter, old: Any, made: list[Any]) -> list[Any]:
        if lowered_array(old) and _may_lower_by_labels(old):
            return self._pair(old).around_statement(rewriter, old, made)
        return made

    def _pair(self, node: Any) -> PairTap:
        self._pairs.append((position(node), tap := PairTap()))
        return tap

    def take(self) -> Followed | None:
        """Return what was trained since the last call, if anything was."""
        ran = [(at, tap.samples) for at, tap in self._pairs if tap.samples.steps >= FEWEST_STEPS]
        found = [(at, progress) for at, samples in ran if (progress := _progress(samples))]
        is_finite = all(log.is_finite for log in self._logs)
        for _, tap in self._pairs:
            tap.samples = Samples()
        for log in self._logs:
            log.__init__()  # type: ignore[misc]
        if not found or not self._multiplies:
            return None
        learned = [progress for _, progress in found if _has_learned(progress)]
        best = max(learned, key=lambda progress: progress.skill, default=None)
        failed = tuple(at for at, progress in found if progress.is_stuck)
        return Followed(best.curve("as it ran") if best and is_finite else None, failed)


def _is_step(node: ast.expr) -> bool:
    """Return whether it reads like `rate * gradient`, which is neither outputs nor labels."""
    return operator_in(node) in ("mul", "truediv")


def _may_lower_by_labels(statement: Any) -> bool:
    if isinstance(statement, ast.Assign):
        return True
    if isinstance(statement.target, ast.Subscript):
        return isinstance(statement.value, ast.Constant)
    return isinstance(statement.value, ast.Name | ast.Attribute | ast.Subscript)


def _progress(samples: Samples) -> Progress | None:
    """Return the better of the two readings: either side may hold the outputs."""
    found = []
    for reading in (Reading(output_is_left=True), Reading(output_is_left=False)):
        summaries = (summary(window, reading) for window in samples.windows)
        if windows := tuple(each._replace(accuracy=None) for each in summaries if each):
            found.append(Progress(windows))
    if found and samples.windows[0].operands[0][0].size == 1 and any(map(_has_one_label, found)):
        return None  # one side is always the same number, as in `total / m`
    return max(found, key=lambda progress: progress.skill, default=None)


def _has_one_label(progress: Progress) -> bool:
    return progress.is_finite and progress.has_same_labels and progress.constant_error == 0


def _has_learned(progress: Progress) -> bool:
    """Two sides that were close from the start are no outputs and labels, nor two that shrink."""
    squares = [window.squares for window in progress.windows]
    half = len(squares) // 2
    is_steady = sum(squares[:half]) <= _DRIFT * sum(squares[half:])
    return is_steady and progress.learns_well and progress.error < 0.8 * progress.windows[0].error
