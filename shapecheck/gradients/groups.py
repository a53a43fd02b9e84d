"""Probe the tensors of a deep network in groups, and only the doubtful ones alone."""

from collections.abc import Iterator

import numpy as np

from shapecheck.gradients.derivatives import DirectionProbe, Point, claim, measure

MANY = 40  # tensors: with fewer, probing each is cheap, and a little sharper
_SMALLEST_GROUP = 6
CLOSE = 1e-4  # as sharp as a group gets: its step must cross none of a deep network's many kinks


def probe_each(point: Point, spans: list[slice], *, decisive: bool) -> list[DirectionProbe]:
    """Return a probe for each span. Only at a `decisive` point can a tensor earn its pass."""
    if len(spans) < MANY:
        return [measure(point, span, point.direction(span)) for span in spans]
    claims = [claim(point, span, point.direction(span)) for span in spans]
    # Like goes with like, so that no member's step has to be much longer than another's.
    ranked = sorted((probe for probe in claims if probe.size > 0), key=lambda probe: probe.size)
    zeros = [probe for probe in claims if probe.size == 0]
    known = {p.span.start: p for group in (ranked, zeros) for p in _shared(group, decisive)}
    return [
        known.get(probe.span.start) or measure(point, probe.span, probe.direction)
        for probe in claims
    ]


def _shared(claims: list[DirectionProbe], decisive: bool) -> Iterator[DirectionProbe]:
    """Yield the claims that a probe of all of them, or of a half, and so on, answers for."""
    if len(claims) < _SMALLEST_GROUP:
        return
    point, least = claims[0].point, claims[0].size
    # Each counts alike, so that an error in any one is as large a share of the derivative.
    weights = [least / probe.size if least else 1.0 for probe in claims]
    direction = np.zeros(point.flat.size)
    for probe, weight in zip(claims, weights, strict=True):
        direction[probe.span] = probe.direction * weight
    whole = measure(point, slice(0, direction.size), direction, least)
    if _answers_for_all(whole, decisive):
        for probe, weight in zip(claims, weights, strict=True):
            yield probe._replace(
                derivative=probe.claimed, bar=whole.bar / weight, outcome=whole.outcome
            )
    else:
        yield from _shared(claims[: len(claims) // 2], decisive)
        yield from _shared(claims[len(claims) // 2 :], decisive)


def _answers_for_all(whole: DirectionProbe, decisive: bool) -> bool:
    if whole.outcome == "flat":
        return not whole.size
    if whole.outcome == "agrees":
        return whole.precision < CLOSE or not decisive
    return not decisive and whole.is_roughly_right
