"""Batch normalisation: the instructor's solution, which is also the whole autograder.

Examples are columns: Z has a row for each of n units, and a column for each of m examples.
"""

from typing import Annotated, Any

import numpy as np
from jaxtyping import Float

Batch = Float[np.ndarray, "n m"]
Column = Float[np.ndarray, "n 1"]
Variance = Annotated[Column, "positive"]


def batch_statistics(Z: Batch) -> tuple[Column, Column]:
    mean = Z.mean(axis=1, keepdims=True)
    variance = Z.var(axis=1, keepdims=True)
    return mean, variance


def normalise(Z: Batch, mean: Column, variance: Variance, eps: float = 1e-5) -> Batch:
    return (Z - mean) / np.sqrt(variance + eps)


def batchnorm_forward(
    Z: Batch, gamma: Column, beta: Column, eps: float = 1e-5
) -> tuple[Batch, Any]:
    mean, variance = batch_statistics(Z)
    Z_norm = normalise(Z, mean, variance, eps)
    cache = Z_norm, gamma, np.sqrt(variance + eps)
    return gamma * Z_norm + beta, cache


def batchnorm_backward(dout: Batch, cache: Any) -> tuple[Batch, Column, Column]:
    Z_norm, gamma, deviation = cache
    m = dout.shape[1]
    dbeta = dout.sum(axis=1, keepdims=True)
    dgamma = (dout * Z_norm).sum(axis=1, keepdims=True)
    dZ = gamma / deviation * (dout - dbeta / m - Z_norm * dgamma / m)
    return dZ, dgamma, dbeta


def running_average(
    average: Column, value: Column, momentum: Annotated[float, "between 0 and 1"] = 0.9
) -> Column:
    return momentum * average + (1 - momentum) * value
