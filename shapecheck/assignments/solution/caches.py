"""Caches for a backward function whose own forward function is wrong or missing."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from shapecheck.assignments.comparing import agree
from shapecheck.assignments.solution.calls import SolutionCall
from shapecheck.assignments.solution.exams import Case
from shapecheck.assignments.values import Path, decode, encode, is_numeric, leaves, with_leaves

_MOST_GUESSES = 24


def is_sound(case: Case, own: Any) -> bool:
    """Whether the forward function's mistake has left its caches alone."""
    return own is not None and not _doubtful(case, _decoded(own))


def _decoded(caches: dict[str, Any]) -> dict[str, Any]:
    return {name: decode(cache) for name, cache in caches.items()}


def corrected_calls(case: Case, own: dict[str, Any] | None) -> list[SolutionCall]:
    """The call with the solution's caches, then with right numbers in the student's layout."""
    guesses = [case.performed.caches]
    if own is not None:
        corrected = itertools.islice(_corrected(case, _decoded(own)), _MOST_GUESSES)
        guesses += ({name: encode(cache) for name, cache in caches.items()} for caches in corrected)
    arguments = case.call["arguments"]
    return [{**case.call, "arguments": arguments | caches, "caches": {}} for caches in guesses]


def _true_parts(case: Case) -> list[Any]:
    """The arrays that a right cache is likely to hold."""
    inputs = [call["arguments"] for call, _ in case.call["caches"].values()]
    values = [_decoded(encoded) for encoded in (case.performed.caches, *inputs)]
    found = [leaf for _, leaf in leaves(values) if is_numeric(leaf)]
    return found + [1 / part for part in found if np.all(part > 0)]  # a deviation, or its inverse


def _doubtful(case: Case, caches: dict[str, Any]) -> dict[Path, list[Any]]:
    """Each part that is not known to be right, with what it may be meant to be."""
    true, doubtful = _true_parts(case), {}
    for path, leaf in leaves(caches):
        if isinstance(leaf, str | int):
            continue
        alike = [
            np.reshape(part, np.shape(leaf))
            for part in (true if is_numeric(leaf) else ())
            if np.squeeze(part).shape == np.squeeze(leaf).shape
        ]
        if not any(agree(leaf, part) for part in alike):
            with np.errstate(all="ignore"):
                alike.sort(key=lambda part: -np.sum(np.sign(part * 1.0) == np.sign(leaf * 1.0)))
            doubtful[path] = [*alike, leaf]
    return doubtful


def _corrected(case: Case, caches: dict[str, Any]) -> Iterator[dict[str, Any]]:
    doubtful = _doubtful(case, caches)
    for choice in itertools.product(*doubtful.values()):
        chosen = dict(zip(doubtful, choice, strict=True))
        yield with_leaves(caches, chosen.get)
