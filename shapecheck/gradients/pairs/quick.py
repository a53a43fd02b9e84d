"""Pass a plainly right call after one backward pass and one more forward pass."""

from __future__ import annotations

import numpy as np

from shapecheck.gradients.nested import Array, Arrays
from shapecheck.gradients.pairs.binding import BindingGuess, guesses
from shapecheck.gradients.pairs.calls import (
    Binding,
    Claim,
    Earlier,
    Passes,
    PassResults,
    RaisedError,
)
from shapecheck.gradients.pairs.comparison import PairComparison
from shapecheck.gradients.pairs.derivatives import scale_of
from shapecheck.gradients.pairs.matching import Gradient, is_named_after
from shapecheck.gradients.pairs.points import generic_point
from shapecheck.gradients.pairs.results import of_parts

_STEP = 3e-8
_TOLERANCE = 1e-4  # of the smallest array's share in the joint derivative


def _noise(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    return rng.uniform(-(3**0.5), 3**0.5, shape)  # of size 1, and faster to draw than a normal


def quickly(passes: Passes, rng: np.random.Generator) -> PairComparison | None:
    """Return a right comparison, or None if it takes a closer look. All arrays move at once."""
    point, listed, upstream = (
        generic_point(passes, rng, passes.sources),
        list[BindingGuess](),
        Arrays(),
    )

    def plan(outcome: PassResults) -> tuple[Binding, Arrays]:
        nonlocal listed, upstream
        listed = listed or guesses(passes.call, outcome)
        if not (outputs := of_parts(outcome.outputs, listed[0].parts("upstream"))):
            raise LookupError("no upstream gradient")
        upstream = {path: _noise(rng, array.shape) for path, array in outputs.items()}
        return listed[0].binding, upstream

    try:
        outcome = passes.both(point, plan, earlier=_earlier(passes))
        values = {path: point.get(path, array) for path, array in passes.sources.items()}
        values = {path: a for path, a in values.items() if path not in outcome.overwritten}
        scales = {path: scale_of(array) for path, array in values.items()}
        moves = {path: _noise(rng, a.shape) * scales[path] for path, a in values.items()}
        moved = passes.forward(point | {k: a + _STEP * moves[k] for k, a in values.items()})
    except (RaisedError, LookupError):
        return None
    changes = (np.vdot(u, moved.outputs[k] - outcome.outputs[k]) for k, u in upstream.items())
    true = sum(changes) / _STEP
    for kinds in (("returned", "stored"), ("returned", "stored", "applied")):
        claims = {claim.path: claim for claim in outcome.claims.values() if claim.kind in kinds}
        owned = _owners(list(claims.values()), {k: a for k, a in values.items() if k not in claims})
        claimed = sum(np.vdot(claim.value, moves[path]) for path, claim in owned.items())
        shares = [np.linalg.norm(claim.value) * scales[path] for path, claim in owned.items()]
        is_whole = len(owned) == len(claims)
        if is_whole and abs(true - claimed) < _TOLERANCE * min(shares, default=0):
            gradients = [
                Gradient(k, a.shape, owned[k], 1.0, 0.0) for k, a in values.items() if k in owned
            ]
            return PairComparison(passes, listed[0], point, upstream, upstream, gradients)
    return None


def _earlier(passes: Passes) -> Earlier | None:
    """Return a call on other values, if the layer can keep anything from call to call."""
    x = passes.call.arguments.get(passes.main or "")
    if not passes.state.has_memory or not isinstance(x, np.ndarray) or not passes.main:
        return None
    other = np.roll(x[-1:] if x.ndim > 3 else x, 1).astype(float)
    return Earlier({passes.main: other}, 1)


def _owners(claims: list[Claim], sources: Arrays) -> dict[str, Claim]:
    """Return a claim for each array that has one of its shape: by name, or else in order."""
    found: dict[str, Claim] = {}
    for owns in (is_named_after, lambda claim, source: True):
        for source, array in sources.items():
            fitting = (c for c in claims if c.value.shape == array.shape and owns(c, source))
            if source not in found and (claim := next(fitting, None)):
                found[source], claims = claim, [each for each in claims if each is not claim]
    return found
