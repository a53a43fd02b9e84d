"""The usual costs: to recognise a learner's own, and to stand in where there is none."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from shapecheck.audit.reference import Reference


class Loss(NamedTuple):
    name: str
    value: Callable[[np.ndarray, np.ndarray], float]  # of the output and the labels
    only_reports: bool = False  # people print it, but descend on the squared error


class Recognised(NamedTuple):
    """The learner's cost is `factor` times a usual one, plus a penalty on the weights."""

    loss: Loss
    factor: float
    penalty: float


def usual_losses(reference: Reference, output: np.ndarray) -> list[Loss]:
    """Those that make sense for such an output, the most natural first."""

    def of(kind: str, squash: str = "linear") -> Callable[[np.ndarray, np.ndarray], float]:
        return lambda A, Y: reference.cost(kind, reference.activate(squash, A), Y)

    squared = Loss("half the squared error", of("linear"))
    others = [
        Loss("the absolute error", lambda A, Y: float(np.abs(A - Y).sum(0).mean()), True),
        Loss("the root of the squared error", lambda A, Y: squared.value(A, Y) ** 0.5, True),
    ]
    binary = Loss("binary cross-entropy", of("sigmoid"))
    categorical = Loss("cross-entropy", of("softmax"))
    if is_distribution(output):
        return [categorical, squared, binary, *others]
    if output.min() > 0 and output.max() < 1:
        return [squared, binary, categorical, *others]
    of_scores = [Loss("cross-entropy of the softmax", of("softmax", "softmax"))] * (len(output) > 1)
    return [
        squared,
        *of_scores,
        Loss("cross-entropy of the sigmoid", of("sigmoid", "sigmoid")),
        *others,
    ]


def is_distribution(output: np.ndarray) -> bool:
    return len(output) > 1 and output.min() >= 0 and np.allclose(output.sum(0), 1, atol=1e-4)


def recognise(
    losses: Sequence[Loss], samples: Sequence[tuple[np.ndarray, np.ndarray]], costs: Sequence[float]
) -> Recognised | None:
    """The samples share their weights, so a penalty is the same in all of them."""
    own = np.array(costs)
    for loss in losses:
        usual = np.array([loss.value(A, Y) for A, Y in samples])
        spread, own_spread = usual - usual.mean(), own - own.mean()
        factor = float(spread @ own_spread / (spread @ spread))
        if factor and np.abs(own_spread - factor * spread).max() < 2e-3 * np.abs(own_spread).max():
            penalty = float(own.mean() - factor * usual.mean())
            return Recognised(loss, factor, penalty * (abs(penalty) > 5e-3 * abs(own.mean())))
    return None
