"""Faults of a forward pass, which a backward pass that matches it would not reveal."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from shapecheck.gradients.nested import Array, Arrays
from shapecheck.gradients.pairs.calls import Passes
from shapecheck.gradients.pairs.results import of_parts

_DRAWS = 3000  # elements: their mean is then known to about 2%
_MOST_BIAS = 0.12


class ForwardFault(NamedTuple):
    rule: str
    option: str | None = None
    factor: float | None = None


def output(passes: Passes, point: Arrays, draw: int = 0) -> Array:
    """Return the first result, as one array."""
    arrays = list(of_parts(passes.forward(point, draw).outputs, [0]).values())
    is_regular = len({array.shape for array in arrays}) == 1
    return np.asarray(arrays[0] if len(arrays) == 1 else np.array(arrays) if is_regular else 0.0)


def is_random(passes: Passes) -> bool:
    return not np.array_equal(output(passes, {}), output(passes, {}, 1))


def _disturb(part: Array) -> None:
    part += np.random.default_rng(0).normal(size=part.shape)


def separate_axes(passes: Passes, point: Arrays) -> Iterator[int]:
    """Yield each axis of the input along which one slice moves only its own slice of the output."""
    assert passes.main is not None
    x, base = passes.sources[passes.main].astype(float), output(passes, point)
    for axis, size in enumerate(x.shape):
        moved = x.copy()
        _disturb(np.moveaxis(moved, axis, 0)[size // 2, ...])
        changes = np.abs(output(passes, point | {passes.main: moved}) - base) > 1e-9
        slices = (np.moveaxis(changes, own, 0) for own, n in enumerate(base.shape) if n == size > 1)
        if any(each[size // 2].sum() == each.sum() > 0 for each in slices):
            yield axis


def scrambles(passes: Passes, point: Arrays) -> bool:
    """Return whether the examples mix, and not as they do in a batch's mean, which has no order."""
    assert passes.main is not None
    x, base = passes.sources[passes.main].astype(float), output(passes, point)
    ends = [axis for axis in (0, -1) if base.ndim == x.ndim and base.shape[axis] == x.shape[axis]]
    if not ends or next(separate_axes(passes, point), None) is not None:
        return False
    rolled = (output(passes, point | {passes.main: np.roll(x, 1, axis)}) for axis in ends)
    return not any(
        np.allclose(y, np.roll(base, 1, a), atol=1e-5) for y, a in zip(rolled, ends, strict=True)
    )


def splits_sequence(passes: Passes, point: Arrays) -> bool:
    """Return whether the first token has an effect on the second, and yet none on the last."""
    assert passes.main is not None
    shape, base = passes.sources[passes.main].shape, output(passes, point)
    inputs = {k: a for k, a in passes.sources.items() if passes.is_argument(k) and a.shape == shape}
    for axis in (0, 1) if base.shape[:2] == shape[:2] else ():
        moved = {path: array.astype(float) for path, array in inputs.items()}
        for array in moved.values():
            _disturb(np.moveaxis(array, axis, 0)[0])
        changes = np.moveaxis(output(passes, point | moved) != base, axis, 0)
        if len(changes) > 2 and changes[1].any() and not changes[-1].any():
            return True
    return False


def ignores_stride(wide: Array, narrow: Array) -> bool:
    """Return whether a longer stride only cuts the output short, and its windows stay put."""
    if wide.ndim != narrow.ndim or np.greater(wide.shape, narrow.shape).any():
        return False
    return np.ptp(wide) > 0 and np.allclose(wide, narrow[tuple(map(slice, wide.shape))])


def dropout_bias(training: Passes, testing: Passes | None) -> float | None:
    """Return the mean output in training as a multiple of that in testing, unless it is 1."""
    assert training.main is not None
    ones = {training.main: np.ones(training.sources[training.main].shape)}
    size = ones[training.main].size
    outputs = np.array([output(training, ones, draw) for draw in range(math.ceil(_DRAWS / size))])
    values = np.unique(outputs.round(5))
    if outputs[0].size != size or len(values) != 2 or values[0] != 0:
        return None  # it is no dropout
    usual = output(testing, ones) if testing and not is_random(testing) else None
    if (usual is None and values[1] == 1) or (usual is not None and not usual.mean() > 0):
        return None  # whoever tests may scale by the share that is kept
    factor = float(outputs.mean() / (1 if usual is None else usual.mean()))
    return None if abs(factor - 1) <= _MOST_BIAS else factor
