"""What is sent into a backward pass, and the gradient of the output that this stands for."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from shapecheck.gradients.nested import Array, Arrays
from shapecheck.gradients.pairs.binding import BindingGuess
from shapecheck.gradients.pairs.results import of_parts


class Sending(NamedTuple):
    sent: dict[str, Any]
    upstreams: list[Arrays]  # labels stand for one under each of the usual losses
    is_of_logits: bool = False  # it is the gradient of the input of the output's softmax


def sendings(guess: BindingGuess, outputs: Arrays, rng: np.random.Generator) -> Iterator[Sending]:
    """Yield a random gradient, or labels in each form, or nothing if the output is a loss."""
    if parts := guess.parts("upstream"):
        upstream = {k: rng.normal(size=a.shape) for k, a in of_parts(outputs, parts).items()}
        yield Sending(upstream, [upstream])
        yield from _into_softmax(of_parts(outputs, parts), upstream)
        if all(u.ndim == 1 for u in upstream.values()):  # it may come back as a row or a column
            for shape in ((1, -1), (-1, 1)):
                yield Sending({k: u.reshape(shape) for k, u in upstream.items()}, [upstream])
    elif parts := guess.parts("labels"):
        yield from _labels(of_parts(outputs, parts), rng)
    elif ones := {path: np.ones(a.shape) for path, a in of_parts(outputs, [0]).items()}:
        yield Sending({}, [ones])


def normalised_axis(a: Array) -> int | None:
    """Return the axis along which it is a softmax's output."""
    axes = (axis for axis in reversed(range(a.ndim)) if a.shape[axis] > 1)
    return next((x for x in axes if (a >= 0).all() and np.allclose(a.sum(x), 1, atol=1e-3)), None)


def is_softmax(a: Array) -> bool:
    return normalised_axis(a) is not None or bool(np.isclose(a.sum(), 1) and (a > 0).all())


def _into_softmax(outputs: Arrays, upstream: Arrays) -> Iterator[Sending]:
    """Yield what a cross-entropy sends, on which the backward pass of a softmax may rely."""
    logs = {path: normalised_axis(np.exp(np.minimum(a, 1))) for path, a in outputs.items()}
    axes = {path: normalised_axis(a) for path, a in outputs.items()}
    if None not in axes.values():
        centred = {k: u - u.mean(axes[k], keepdims=True) for k, u in upstream.items()}
        yield Sending(centred, [{k: u / outputs[k] for k, u in centred.items()}], True)
        one = {k: u * (u == u.max(axes[k], keepdims=True)) for k, u in upstream.items()}
        yield Sending(one, [one])
    elif None not in logs.values():
        centred = {k: u - u.mean(logs[k], keepdims=True) for k, u in upstream.items()}
        yield Sending(centred, [centred], True)


def _labels(outputs: Arrays, rng: np.random.Generator) -> Iterator[Sending]:
    if len({a.shape for a in outputs.values()}) > 1:
        return
    is_listed = "[" in next(iter(outputs))
    a = np.array(list(outputs.values())) if is_listed else np.asarray(next(iter(outputs.values())))
    found = normalised_axis(a)
    axis = int(max(np.flatnonzero(np.array(a.shape) > 1))) if found is None else found
    classes = np.asarray(rng.integers(a.shape[axis], size=a.sum(axis).shape))
    y = np.moveaxis(np.eye(a.shape[axis])[classes], -1, axis)
    softmax = np.exp(a - a.max(axis, keepdims=True))
    with np.errstate(all="ignore"):
        losses = [-y / a, a - y, (a - y) / (a * (1 - a))]
    losses.append(softmax / softmax.sum(axis, keepdims=True) - y)
    upstreams = [
        dict(zip(outputs, g if is_listed else [g], strict=True))
        for g in losses
        if np.isfinite(g).all()
    ]
    for labels in (y, classes.squeeze()[()]):
        yield Sending({"labels": labels}, upstreams)
