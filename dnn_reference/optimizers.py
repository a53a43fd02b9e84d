"""Three ways to step downhill. θ stands for any W or b, and α for the learning rate."""

import copy
import math
from typing import SupportsFloat

import numpy as np

from dnn_reference.options import Hyperparameters
from shapecheck.shapes import Gradients, Parameters, checked


@checked
def update_parameters(
    parameters: Parameters, grads: Gradients, learning_rate: float | SupportsFloat
) -> Parameters:
    """θ = θ - α dθ, in a new dictionary of new arrays"""
    updated = copy.copy(parameters)
    for name, theta in parameters.items():
        updated[name] = np.multiply(grads["d" + name], -float(learning_rate), dtype=theta.dtype)
        updated[name] += theta
    return updated


def _zero_gradients(parameters: Parameters) -> Gradients:
    return {"d" + name: np.zeros_like(theta) for name, theta in parameters.items()}


class GradientDescent:
    def __init__(self, parameters: Parameters, h: Hyperparameters) -> None:
        self.h = h

    def step(self, parameters: Parameters, grads: Gradients) -> Parameters:
        return update_parameters(parameters, grads, self.h.learning_rate)


class Momentum(GradientDescent):
    """With v = β v + dθ, the running mean (1 - β) v takes the place of dθ."""

    def __init__(self, parameters: Parameters, h: Hyperparameters) -> None:
        self.h, self.v = h, _zero_gradients(parameters)

    def step(self, parameters: Parameters, grads: Gradients) -> Parameters:
        for name, v in self.v.items():
            v *= self.h.beta1
            v += grads[name]
        return update_parameters(parameters, self.v, self.h.learning_rate * (1 - self.h.beta1))


class Adam(GradientDescent):
    """mean(dθ) / (√mean(dθ²) + ε) takes the place of dθ.

    v = β1 v + dθ and s = β2 s + dθ² are running sums. After t steps, a factor of
    (1 - β) / (1 - βᵗ) makes each a mean. The work is done in place, which saves time.
    """

    def __init__(self, parameters: Parameters, h: Hyperparameters) -> None:
        self.h, self.t = h, 0
        self.v, self.s, self.directions = (_zero_gradients(parameters) for _ in range(3))

    def step(self, parameters: Parameters, grads: Gradients) -> Parameters:
        h, self.t = self.h, self.t + 1
        v_factor = (1 - h.beta1) / (1 - h.beta1**self.t)
        root_s_factor = math.sqrt((1 - h.beta2) / (1 - h.beta2**self.t))
        for name, direction in self.directions.items():
            v, s = self.v[name], self.s[name]
            v *= h.beta1
            v += grads[name]
            s *= h.beta2
            s += np.square(grads[name], out=direction)
            np.sqrt(s, out=direction)
            direction += h.epsilon / root_s_factor
            np.divide(v, direction, out=direction)
        rate = h.learning_rate * v_factor / root_s_factor
        return update_parameters(parameters, self.directions, rate)


OPTIMIZERS = {"gd": GradientDescent, "momentum": Momentum, "adam": Adam}
