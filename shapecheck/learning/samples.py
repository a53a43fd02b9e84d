"""A bounded sample of the outputs and labels of a training, however long it runs."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from shapecheck.recording.nodes import Array
from shapecheck.recording.tape import is_table

_MOST_WINDOWS = 32
_WINDOW_VALUES, _WINDOW_STEPS = 512, 24  # a window is full at either
_MOST_VALUES = 8192  # of one array
_NUMBERS = (np.ndarray, np.number, float, int, list)


@dataclass(eq=False)
class SampleWindow:
    """The two operands of a few steps in a row."""

    step: int
    operands: list[tuple[Array, Array]] = field(default_factory=list)


class Samples:
    """Evenly spaced windows. When there are too many, every other one is dropped."""

    def __init__(self) -> None:
        self.steps = 0
        self.due: float = 1  # the next step to sample
        self.windows: list[SampleWindow] = []
        self._spacing = 1

    def add(self, left: Array, right: Array) -> bool:
        """Keep this step's operands, and return whether they fill a window."""
        if not self.windows or self.steps >= self.windows[-1].step + self._spacing:
            if len(self.windows) == _MOST_WINDOWS:
                self.windows, self._spacing = self.windows[::2], 2 * self._spacing
            self.windows.append(SampleWindow(self.steps))
        window = self.windows[-1]
        window.operands.append((left, right))
        count = len(window.operands)
        is_full = count >= min(_WINDOW_STEPS, self._spacing) or count * left.size >= _WINDOW_VALUES
        if is_full:
            self.due = window.step + self._spacing
        return is_full


def copied(value: Any) -> Array | None:
    """Return numbers as a new matrix, or None for anything else. A large one is thinned out."""
    if not isinstance(value, _NUMBERS) and not is_table(value):
        return None
    try:
        array = np.asarray(value)
    except (TypeError, ValueError):
        return None
    if array.dtype.kind not in "fiub" or not array.size:
        return None
    if array.ndim != 2:
        array = array.reshape(-1, array.shape[-1] if array.ndim else 1)
    if array.size > _MOST_VALUES:
        every = slice(None, None, array.size // _MOST_VALUES | 1)
        array = array[every] if len(array) >= array.shape[1] else array[:, every]
    return array.astype(float)
