"""Random directions, and fresh points at which a hidden mistake shows."""

import math
import re
from collections.abc import Iterable

import numpy as np

from shapecheck.gradients.layout import WEIGHT_NAME, FlatTensor, Vector, VectorLayout
from shapecheck.gradients.problem import Problem

# Drawing a number for each weight of a large layer costs as much as the forward pass, so a
# block is repeated. Its length is prime, and so fits no layer's width.
_BLOCK = 4093
_POSITIVE_NAME = re.compile(r"(?i)(var|variance|sigma|std|scale|probs?|temperature)(_\w+|\d*)$")
_SMALL = 20_000  # parameters
_CENTRING = 0.85  # short of 1, where W would have a symmetry for mistakes to hide in


class Sampler:
    def __init__(self, layout: VectorLayout, seed: int) -> None:
        self._layout = layout
        self._rng = np.random.default_rng(seed)

    def direction(self, size: int) -> Vector:
        """Return random signs, with sizes from 0.5 to 1.5, so that every element counts."""
        block = self._rng.uniform(-1, 1, min(size, _BLOCK))
        block += np.copysign(0.5, block)
        return block if size <= _BLOCK else np.tile(block, -(-size // _BLOCK))[:size]

    def fresh(self, gain: float = 1.0) -> Vector:
        """Return He-scaled weights and non-zero biases, whatever the given ones are."""
        layout = self._layout
        flat = self.direction(layout.size)
        for tensor, scale in zip(layout.tensors, layout.usual_scales.tolist(), strict=True):
            values, given = flat[tensor.span], layout.given[tensor.span]
            if not WEIGHT_NAME.match(tensor.key) and _has_domain(tensor, given):
                values[:] = _rescaled(tensor, given, values, 0.3)
            else:
                _centre(values, tensor)
                values *= gain * scale
        return flat

    def similar(self, flat: Vector, spread: float) -> Vector:
        """Return each element changed by a share of itself, which keeps it in most domains."""
        moved = self.direction(flat.size)
        for tensor in self._layout.tensors:
            moved[tensor.span] = _rescaled(tensor, flat[tensor.span], moved[tensor.span], spread)
        return moved

    def neighbour(self, flat: Vector) -> Vector:
        """Return a point close by, but off any kink that `flat` sits on: zeros move too."""
        layout = self._layout
        near = self.similar(flat, 1e-3)
        for tensor, scale in zip(layout.tensors, layout.scales(flat).tolist(), strict=True):
            zeros = flat[tensor.span] == 0
            if zeros.any() and not _is_symmetric(tensor, flat[tensor.span]):
                near[tensor.span][zeros] = 1e-3 * scale * self.direction(int(zeros.sum()))
        return near


def has_silent_units(layout: VectorLayout, gradients: Iterable[Vector]) -> bool:
    """Return whether a bias's gradient is zero at every point, which hides its weights' too.

    A large network is let off, since a further point would cost it real time.
    """
    if layout.size > _SMALL:
        return False
    silent = np.repeat([tensor.is_vector for tensor in layout.tensors], layout.sizes)
    for gradient in gradients:
        silent &= gradient == 0
    return bool(silent.any())


def scaled_to_data(problem: Problem, flat: Vector, gain: float = 1.0, draw: int = 0) -> Vector:
    """Return it with a first layer so small that no data, such as raw pixels, swamp the cost."""
    layout = problem.layout
    ranks = [
        (t.is_vector, layer or 0, -t.size)
        for t, layer in zip(layout.tensors, layout.layers, strict=True)
    ]
    first = layout.tensors[ranks.index(min(ranks))].span

    def scaled(factor: float) -> Vector:
        result = flat.copy()
        result[first] *= factor
        return result

    calm = problem.cost_or_nan(scaled(0), draw)
    for factor in (gain / 8**power for power in range(8) if math.isfinite(calm) and calm):
        if abs(problem.cost_or_nan(scaled(factor), draw) - calm) <= 2 * abs(calm):
            return flat if factor == 1 else scaled(factor)
    return flat


def _centre(values: Vector, tensor: FlatTensor) -> None:
    """Make weights nearly sum to zero over a layer's units, so that some are on and some off."""
    if len(tensor.shape) == 2 and min(tensor.shape) > 1:
        matrix = values.reshape(tensor.shape)
        for axis, length in enumerate(tensor.shape):
            # A wide layer has both by chance. Its inputs, if pixels, are all positive.
            if length < 16 or length == max(tensor.shape):
                matrix -= matrix.sum(axis, keepdims=True) * (_CENTRING / length)
    elif tensor.size > 1:
        values -= values.sum() * (_CENTRING / tensor.size)


def _is_symmetric(tensor: FlatTensor, values: Vector) -> bool:
    """Return whether it is like a covariance, whose gradient holds only while it is symmetric."""
    if len(tensor.shape) != 2 or tensor.shape[0] != tensor.shape[1]:
        return False
    matrix = values.reshape(tensor.shape)
    return bool((matrix == matrix.T).all() and values.min() < values.max())


def _has_domain(tensor: FlatTensor, given: Vector) -> bool:
    positive = _POSITIVE_NAME.match(tensor.key) and given.min() > 0
    return bool(positive) or _is_symmetric(tensor, given)


def _rescaled(tensor: FlatTensor, values: Vector, noise: Vector, spread: float) -> Vector:
    if _is_symmetric(tensor, values):
        side = np.exp(spread / 2 * noise[: tensor.shape[0]])
        return np.asarray(values * np.outer(side, side).ravel())
    noise *= spread
    noise += 1
    noise *= values
    return noise
