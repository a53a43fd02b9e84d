"""What watching costs a training loop: time on a large and a tiny network, and memory."""

import gc
import tracemalloc
from collections.abc import Callable
from typing import Any

from benchmarks.harness import Figure, race, show
from shapecheck.learning.watching import Follower
from shapecheck.tracing.importing import compile_watched
from shapecheck.tracing.watcher import Watcher

# As learners write it: dicts with computed keys, no hints, nothing done in place.
NETWORK = b"""
import numpy as np

def initialize(dims, rng):
    parameters = {}
    for l in range(1, len(dims)):
        parameters["W" + str(l)] = rng.normal(size=(dims[l], dims[l - 1])) / np.sqrt(dims[l - 1])
        parameters["b" + str(l)] = np.zeros((dims[l], 1))
    return parameters

def forward(X, parameters):
    A, caches, L = X, [], len(parameters) // 2
    for l in range(1, L + 1):
        W, b = parameters["W" + str(l)], parameters["b" + str(l)]
        Z = np.dot(W, A) + b
        caches.append((A, W, Z))
        A = np.maximum(0, Z) if l < L else 1 / (1 + np.exp(-Z))
    return A, caches

def backward(AL, Y, caches):
    grads, m, dZ = {}, Y.shape[1], AL - Y
    for l in range(len(caches), 0, -1):
        A_prev, W, _ = caches[l - 1]
        grads["dW" + str(l)] = np.dot(dZ, A_prev.T) / m
        grads["db" + str(l)] = np.sum(dZ, axis=1, keepdims=True) / m
        if l > 1:
            dZ = np.dot(W.T, dZ) * (caches[l - 2][2] > 0)
    return grads

def step(X, Y, parameters, rate=0.01):
    AL, caches = forward(X, parameters)
    cost = -np.mean(Y * np.log(AL + 1e-12) + (1 - Y) * np.log(1 - AL + 1e-12))
    grads = backward(AL, Y, caches)
    for l in range(1, len(caches) + 1):
        parameters["W" + str(l)] = parameters["W" + str(l)] - rate * grads["dW" + str(l)]
        parameters["b" + str(l)] = parameters["b" + str(l)] - rate * grads["db" + str(l)]
    return cost

def trainer(dims, m):
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(dims[0], m)), (rng.random((dims[-1], m)) > 0.5) * 1.0
    parameters = initialize(dims, rng)
    return lambda: step(X, Y, parameters)
"""
TINY = [2, 4, 1]


def _trainer(dims: list[int], m: int, watcher: Watcher | None) -> Callable[[], float]:
    namespace: dict[str, Any] = {}
    exec(compile_watched(NETWORK, "network.py", watcher) if watcher else NETWORK, namespace)
    step: Callable[[], float] = namespace["trainer"](dims, m)
    return step


def _slowdown(dims: list[int], m: int, calls: int, target: float) -> Figure:
    watcher = Watcher(taps=Follower())
    plain, watched = _trainer(dims, m, None), _trainer(dims, m, watcher)
    best = race({"plain": plain, "watched": watched}, rounds=150, calls=calls)
    if plain() != watched() or watcher.findings:
        raise AssertionError("watching changed the cost, or found fault with a correct network")
    detail = ", ".join(f"{name} {seconds * 1e6:.0f} us a step" for name, seconds in best.items())
    ratio = best["watched"] / best["plain"]
    return Figure(f"watched training, {dims} at batch {m}", ratio, "at most", target, detail=detail)


def _growth(steps: int) -> Figure:
    """The sample of a training halves as its steps double, so 4 times the steps are compared."""
    step = _trainer(TINY, 4, Watcher(taps=Follower()))
    tracemalloc.start()
    sizes = []
    for count in (steps // 3, steps):
        for _ in range(count):
            step()
        gc.collect()
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    name = f"memory gained over {steps:,} watched steps"
    return Figure(name, (sizes[1] - sizes[0]) / 1000, "at most", 10, " kB")


def measure() -> list[Figure]:
    return [_slowdown([784, 128, 64, 10], 64, 2, 1.1), _slowdown(TINY, 4, 20, 2), _growth(96_000)]


if __name__ == "__main__":
    show(measure())
