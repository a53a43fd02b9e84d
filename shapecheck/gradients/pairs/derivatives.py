"""How a forward pass's outputs change along random directions, with error bars."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from shapecheck.gradients.nested import Array, Arrays
from shapecheck.gradients.pairs.calls import Passes, PassResults, RaisedError

DIRECTIONS = 3  # one gives a gradient's factor, and the others test it
# The first suits float64. A longer one rises above float32's noise, and a shorter misses a kink.
_STEPS = (1e-6, 1e-3, 1e-8, 1e-4, 1e-2)
_SHARP = 1e-4  # an error bar this narrow ends the search for a step
_WIDEST = 2e-2
_FLAT = 1e-7  # of the output's size, for a move of the array's own size


class _Change(NamedTuple):
    direction: Array
    central: Arrays  # for each output
    bend: Arrays  # how far the two one-sided differences are from that


class Derivatives(NamedTuple):
    """The cost's derivative along each of a few directions in one array."""

    directions: Array  # one in each row
    values: Array
    size: float  # what such a derivative typically comes to
    bar: float

    @property
    def is_sharp(self) -> bool:
        return self.bar <= _WIDEST * self.size


def scale_of(array: Array) -> float:
    return float(np.sqrt(np.vdot(array, array).real / array.size)) or 1.0


class Differences:
    """One call at one point. The changes of its outputs serve any upstream gradient."""

    def __init__(self, passes: Passes, point: Arrays, seed: int) -> None:
        self.passes, self.point = passes, point
        self.base: PassResults = passes.forward(point)
        self._rng = np.random.default_rng([seed, 2])
        self._changes: dict[str, list[_Change]] = {}

    def value(self, path: str) -> Array:
        return np.asanyarray(self.point.get(path, self.passes.sources[path]), dtype=float)

    def of(
        self, path: str, upstream: Arrays, through: Callable[[Array], Array] | None = None
    ) -> Derivatives | None:
        """Return the derivatives of sum(output * upstream), or None if the array has no effect.

        With `through`, each direction is first sent through that linear map.
        """
        if not through and path not in self._changes:
            self._changes[path] = self._along_directions(path, np.asarray)
        changes = self._along_directions(path, through) if through else self._changes[path]
        if not changes:
            return None

        def weighted(arrays: Arrays) -> Array:
            return np.concatenate([(u * arrays[k]).ravel() for k, u in upstream.items()])

        terms, bends = [weighted(c.central) for c in changes], [weighted(c.bend) for c in changes]
        size, bar = (float(np.sqrt(np.sum(np.square(x)) / DIRECTIONS)) for x in (terms, bends))
        if size <= _FLAT * np.linalg.norm(weighted(self.base.outputs)):
            return None
        directions = np.array([change.direction.ravel() for change in changes])
        return Derivatives(directions, np.sum(terms, axis=1), size, bar)

    def _along_directions(self, path: str, through: Callable[[Array], Array]) -> list[_Change]:
        value, found = self.value(path), list[_Change]()
        steps = list(_STEPS)
        # Each of a loss's probabilities moves by a share of itself, to stay in the log's domain.
        scale = np.asarray(value) if (value > 0).all() else scale_of(value)
        for _ in range(DIRECTIONS):
            direction = self._rng.normal(size=value.shape) * scale
            tried = []
            for step in steps:
                change = self._change(path, direction, through(direction), step)
                tried.append((_roughness(change), step, change))
                if tried[-1][0] <= _SHARP or (len(tried) == 2 and _is_still(tried)):
                    break
            _, best, change = min(tried, key=lambda each: each[0])
            if change is None or _is_still(tried):
                return []
            steps.sort(key=lambda step: step != best)
            found.append(change)
        return found

    def _change(self, path: str, direction: Array, move: Array, step: float) -> _Change | None:
        value, base = self.value(path), self.base.outputs
        try:
            up, down = (
                self.passes.forward(self.point | {path: value + sign * step * move}).outputs
                for sign in (1, -1)
            )
        except RaisedError:  # the code insists on these values, as it may for labels
            return None
        if any(k not in x or x[k].shape != base[k].shape for x in (up, down) for k in base):
            return None
        with np.errstate(all="ignore"):
            central = {k: np.nan_to_num(up[k] - down[k]) / (2 * step) for k in base}
            bend = {k: np.nan_to_num(up[k] + down[k] - 2 * base[k]) / (2 * step) for k in base}
        # Rounding shows in a bend, unless it happens to cancel there.
        for k, array in base.items():
            rounding = np.finfo(array.dtype).eps * np.abs(np.nan_to_num(array)) / step
            bend[k] = np.abs(bend[k]) + rounding * (central[k] != 0)
        return _Change(direction, central, bend)


def _norm(arrays: Arrays) -> float:
    return float(np.sqrt(sum(np.vdot(array, array) for array in arrays.values())))


def _roughness(change: _Change | None) -> float:
    size = _norm(change.central) if change else 0.0
    return _norm(change.bend) / size if change and size else np.inf


def _is_still(tried: list[tuple[float, float, _Change | None]]) -> bool:
    return all(roughness == np.inf for roughness, *_ in tried)
