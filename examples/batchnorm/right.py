"""A correct submission, with other formulas and another cache than the solution's."""

import numpy as np


def batch_statistics(Z):
    m = Z.shape[1]
    mean = np.sum(Z, axis=1, keepdims=True) / m
    variance = np.sum((Z - mean) ** 2, axis=1, keepdims=True) / m
    return mean, variance


def normalise(Z, mean, variance, eps=1e-5):
    Z_norm = (Z - mean) * (variance + eps) ** -0.5
    return Z_norm


def batchnorm_forward(Z, gamma, beta, eps=1e-5):
    mean, variance = batch_statistics(Z)
    Z_norm = normalise(Z, mean, variance, eps)
    out = gamma * Z_norm + beta
    cache = {"Z_norm": Z_norm, "gamma": gamma, "scale": 1 / np.sqrt(variance + eps)}
    return out, cache


def batchnorm_backward(dout, cache):
    Z_norm = cache["Z_norm"]
    dZ_norm = dout * cache["gamma"]
    through_mean = np.mean(dZ_norm, axis=1, keepdims=True)
    through_variance = Z_norm * np.mean(dZ_norm * Z_norm, axis=1, keepdims=True)
    dZ = cache["scale"] * (dZ_norm - through_mean - through_variance)
    dgamma = np.sum(dout * Z_norm, axis=1, keepdims=True)
    dbeta = np.sum(dout, axis=1, keepdims=True)
    return dZ, dgamma, dbeta


def running_average(average, value, momentum=0.9):
    return average + (1 - momentum) * (value - average)
