"""Three ways to step downhill. θ stands for any W or b, and α for the learning rate.

Momentum and Adam only choose a direction; `update_parameters` takes every step. They work in
place, since making new ones would take longer than the arithmetic.
"""

import copy
import math
from collections.abc import Callable
from typing import SupportsFloat

import numpy as np
from numpy import ndarray

from dnn_reference.options import Hyperparameters, choose
from shapecheck.shapes import Gradients, Parameters, checked


@checked
def update_parameters(
    parameters: Parameters, grads: Gradients, learning_rate: SupportsFloat
) -> Parameters:
    """θ = θ - α dθ, in a new dictionary of new arrays"""
    updated = copy.copy(parameters)
    for name, theta in parameters.items():
        updated[name] = np.multiply(grads["d" + name], -float(learning_rate), dtype=theta.dtype)
        updated[name] += theta
    return updated


class Descent:
    """The gradient itself."""

    def direction(self, dtheta: ndarray) -> ndarray:
        return dtheta


class Momentum(Descent):
    """v = β v + (1 - β) dθ, a running mean of the gradient, takes the place of dθ."""

    def __init__(self, theta: ndarray, beta: float) -> None:
        self.beta, self.v = beta, np.zeros_like(theta)

    def direction(self, dtheta: ndarray) -> ndarray:
        self.v -= dtheta  # as β (v - dθ) + dθ, which needs no extra array
        self.v *= self.beta
        self.v += dtheta
        return self.v


class Adam(Descent):
    """v / (√s + ε) takes the place of dθ, where v is a running mean of dθ, and s of dθ².

    Both start at zero, so at step t each is first divided by its 1 - βᵗ.
    """

    def __init__(self, theta: ndarray, beta1: float, beta2: float, epsilon: float) -> None:
        self.v, self.s = Momentum(theta, beta1), Momentum(theta, beta2)
        self.epsilon, self.t, self.scratch = epsilon, 0, np.empty_like(theta)

    def direction(self, dtheta: ndarray) -> ndarray:
        self.t += 1
        v_fix, s_fix = 1 - self.v.beta**self.t, math.sqrt(1 - self.s.beta**self.t)
        v = self.v.direction(dtheta)
        s = self.s.direction(np.square(dtheta, out=self.scratch))
        step = np.sqrt(s, out=self.scratch)
        step += self.epsilon * s_fix
        np.divide(v, step, out=step)
        step *= s_fix / v_fix
        return step


OPTIMIZERS: dict[str, Callable[[ndarray, Hyperparameters], Descent]] = {
    "gd": lambda theta, h: Descent(),
    "momentum": lambda theta, h: Momentum(theta, h.beta1),
    "adam": lambda theta, h: Adam(theta, h.beta1, h.beta2, h.epsilon),
}


def make_optimizer(
    parameters: Parameters, h: Hyperparameters
) -> Callable[[Parameters, Gradients], Parameters]:
    """An `update(parameters, grads)` that keeps the running means of each W and b."""
    start = choose("optimizer", h.optimizer, OPTIMIZERS)
    states = {"d" + name: start(theta, h) for name, theta in parameters.items()}

    def update(parameters: Parameters, grads: Gradients) -> Parameters:
        directions = {name: state.direction(grads[name]) for name, state in states.items()}
        return update_parameters(parameters, directions, h.learning_rate)

    return update
