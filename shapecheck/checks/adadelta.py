"""Adadelta, which is known by its values: its steps feed back, so they have no short formula."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from shapecheck.recording.nodes import Array, Node
from shapecheck.recording.replay import Replay


def is_adadelta(
    tape: list[Node], weights: Node, gradients: Sequence[Node], updates: Sequence[Node]
) -> bool:
    """Return whether the `updates`, as new weights or as changes, are its steps at some rate."""
    values = Replay(tape)
    start, *results = (values.array(node).ravel() for node in (weights, *updates))
    given = [values.array(node).ravel() for node in gradients]
    numbers = {x for node in tape for x in node.args if isinstance(x, float) and 0 < x < 1}
    readings = (np.array(results), np.diff([start, *results], axis=0), results - start)
    tried = (_steps(given, rho, epsilon) for epsilon, rho in combinations(sorted(numbers), 2))
    return any(_is_multiple(changes, steps) for steps in tried for changes in readings)


def _steps(gradients: list[Array], rho: float, epsilon: float) -> Array:
    squares = step_squares = np.zeros_like(gradients[0])
    steps = []
    for gradient in gradients:
        squares = rho * squares + (1 - rho) * gradient**2
        steps.append(np.sqrt((step_squares + epsilon) / (squares + epsilon)) * gradient)
        step_squares = rho * step_squares + (1 - rho) * steps[-1] ** 2
    return np.array(steps)


def _is_multiple(changes: Array, steps: Array) -> bool:
    rate = np.vdot(changes, steps) / np.vdot(steps, steps)
    return bool(rate) and np.allclose(changes, rate * steps, rtol=1e-4, atol=0)
