"""Every hyperparameter, and clear errors for those that are out of range."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import TypeVar

T = TypeVar("T")


def require(holds: object, message: str) -> None:
    if not holds:
        raise ValueError(message)


def choose(option: str, name: str, choices: Mapping[str, T]) -> T:
    if name not in choices:
        raise ValueError(f"{option} must be one of {', '.join(map(repr, choices))}, not {name!r}")
    return choices[name]


@dataclass(frozen=True, kw_only=True)
class Hyperparameters:
    """The keywords of `train`."""

    learning_rate: float = 0.0075
    num_iterations: int | None = None  # updates; 2500 if `epochs` is not given either
    epochs: int | None = None  # passes through the data
    batch_size: int | None = None  # all the examples, if None
    activations: Sequence[str] | None = None  # one for each layer; ReLU then sigmoid, if None
    initialization: str = "he"  # or "xavier" or "small"
    optimizer: str = "gd"  # or "momentum" or "adam"
    beta1: float = 0.9  # the decay of the mean gradient, in momentum and Adam
    beta2: float = 0.999  # the decay of the mean squared gradient, in Adam
    epsilon: float = 1e-8
    lambd: float = 0.0  # the strength of L2
    keep_prob: float = 1.0  # the chance that dropout keeps a hidden unit
    seed: int | None = 0
    progress: bool = False  # show a bar

    def __post_init__(self) -> None:
        for name in ("num_iterations", "epochs", "batch_size"):
            n = getattr(self, name)
            whole = n is None or (isinstance(n, Integral) and int(n) > 0)
            require(whole, f"{name} must be a whole number above 0, not {n!r}")
        require(
            not (self.num_iterations and self.epochs), "give num_iterations or epochs, not both"
        )
        require(self.learning_rate > 0, "learning_rate must be above 0")
        require(0 <= self.beta1 < 1 and 0 <= self.beta2 < 1, "beta1 and beta2 must be in [0, 1)")
        require(self.epsilon > 0, "epsilon must be above 0")
        require(self.lambd >= 0, "lambd must be at least 0")
        require(0 < self.keep_prob <= 1, "keep_prob must be above 0 and at most 1")

    def iterations(self, m: int) -> int:
        if self.epochs:
            return self.epochs * math.ceil(m / (self.batch_size or m))
        return self.num_iterations or 2500
