"""Which factors between a gradient and the true one are conventions, and which are mistakes."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import combinations

from shapecheck.gradients.pairs.calls import Passes
from shapecheck.gradients.pairs.matching import Gradient
from shapecheck.gradients.ratios import factor_rule

_NEAR = 1e-2


def _is_near(gradient: Gradient, *factors: float) -> bool:
    return any(math.isclose(gradient.factor or 0, x, rel_tol=_NEAR) for x in factors)


def counts_in(shapes: Iterable[tuple[int, ...]]) -> set[int]:
    """Return every number that a mean over some axes of these arrays would divide by."""
    return {
        math.prod(sizes)
        for shape in shapes
        for count in range(len(shape) + 1)
        for sizes in combinations(shape, count)
    }


def _judged(gradient: Gradient, usual: float, counts: set[int]) -> Gradient:
    """Return it with its factor as a share of the `usual` one, and wrong unless that is 1."""
    ratio = (gradient.factor or 0) / usual
    if _is_near(gradient, usual):
        return gradient
    rule = "wrong-sign" if ratio < 0 else factor_rule(ratio, counts, _NEAR)
    return replace(gradient, factor=ratio, rule=rule)


def of_layer(passes: Passes, gradients: list[Gradient], counts: set[int]) -> Iterator[Gradient]:
    """Yield them judged: the input's is exact, and the weights' are all sums, means or applied."""
    applied = {each.source for each in gradients if each.claim.kind in ("applied", "inner")}
    weights = [g for g in gradients if passes.is_weight(g.source)]
    weights.sort(key=lambda each: -math.prod(each.shape))
    means = [1 / count for count in counts]
    # An object may scale what it stores by a rate or a batch size of its own.
    own = [x for n in passes.state.numbers.values() for x in (n, -n, 1 - n, 1 / n) if abs(x) != 1]
    scalings = [1, *own] if _are_stored(weights) else [1]
    allowed = [mean * scaling for mean in means for scaling in scalings]
    usual = next((g.factor for g in weights if _is_near(g, *allowed)), 1)
    exact = [each for each in gradients if _is_near(each, 1)]
    if passes.main and all(g.source != passes.main for g in exact) and len(exact) > 1:
        usual = 1  # the input's is wrong too, and the same slip has scaled some of the weights'
    for gradient in gradients:
        if gradient.source in applied:
            yield from of_rates([gradient], [g for g in weights if g.source in applied], counts)
        elif passes.is_weight(gradient.source) and not applied:
            yield _judged(gradient, usual or 1, counts)
        elif gradient.source != passes.main and (applied or _is_near(gradient, *means)):
            yield gradient
        else:
            yield _judged(gradient, 1, counts)


def _are_stored(weights: list[Gradient]) -> bool:
    """Return whether all are stored with one factor, which is then no slip of a single line."""
    first = weights[0].factor or 0 if weights else 0
    return all(g.claim.kind == "stored" and _is_near(g, first) for g in weights)


def of_rates(
    gradients: list[Gradient], peers: list[Gradient], counts: set[int]
) -> Iterator[Gradient]:
    """Yield them judged: each may have its own rate, but no other sign, nor a sum for a mean."""
    linear = [each for each in peers if each.claim.kind != "inner"]
    for gradient in gradients:
        alike = [each for each in linear if each.claim.kind == gradient.claim.kind]
        if not any(gradient is each for each in alike):
            yield gradient
            continue
        judged = _judged(gradient, alike[0].factor or 1, counts)
        yield gradient if judged.rule == "wrong-factor" else judged


def of_loss(gradients: list[Gradient], counts: set[int], is_exact: bool) -> Iterator[Gradient]:
    """Yield them judged: a loss may leave its mean, its half or its sign to the learning rate."""
    constants = [sign * c for c in (1, 2, 1 / 2, math.log(2), math.log(10)) for sign in (1, -1)]
    allowed = [c * a / b for c in constants for a in counts for b in counts]
    for gradient in gradients:
        is_usual = _is_near(gradient, *allowed)
        yield gradient if is_usual and not is_exact else _judged(gradient, 1, counts)
