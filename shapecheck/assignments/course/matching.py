"""Which right way of writing a function, if any, gives these results. It runs no one's code."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise, product
from typing import Any

import numpy as np

from shapecheck.assignments.course import names
from shapecheck.assignments.course.cases import CourseCase, Form, cases, true_results
from shapecheck.assignments.course.definitions import Variant, is_squared, losses
from shapecheck.assignments.course.names import Design
from shapecheck.assignments.differences import differences
from shapecheck.assignments.values import is_numeric

Result = Mapping[str, Any]  # one call's arrays by name; empty for a case that does not apply
Matches = Mapping[str, Variant]  # the functions that are right so far


def expected_variant(name: str, form: Form, design: Design, matches: Matches) -> Variant:
    """The variant that suits the functions before this one. A mistake is measured against it."""
    variant = form.usual
    if name in (names.COST, names.BACKWARD):
        variant = matches.get(names.FORWARD, variant)
        variant = variant._replace(loss=losses(design, variant.output)[0])
    if names.STAGES[name] == "backward" and (cost := matches.get(names.COST)):
        variant = variant._replace(loss=cost.loss, summed=cost.summed)
    return variant


def variants(name: str, expected: Variant, design: Design) -> Iterator[Variant]:
    """The expected variant, then the others that are right if other functions go along."""
    yield expected
    if name == names.FORWARD:
        for hidden, output in product(design.hidden, design.outputs):
            yield expected._replace(hidden=hidden, output=output)
    elif name in (names.COST, names.BACKWARD):
        sums = (False, design.allows_sum or name == names.BACKWARD)  # the update may divide
        for loss, summed in product(losses(design, expected.output), sums):
            yield expected._replace(loss=loss, summed=summed)
    elif name == names.UPDATE:
        yield expected._replace(divides=True)
    elif names.STAGES[name] == "backward":
        for skips_derivative, summed in product((False, True), repeat=2):
            yield expected._replace(skips_derivative=skips_derivative, summed=summed)


def matching_variant(
    name: str, results: Sequence[Result], form: Form, candidates: Iterator[Variant]
) -> Variant | None:
    pairs = [pair for pair in zip(cases(name, form), results, strict=True) if pair[1]]
    for variant in candidates if pairs else ():
        if all(is_right(name, case, result, variant) for case, result in pairs):
            return variant
    return None


def is_right(name: str, case: CourseCase, result: Result, variant: Variant) -> bool:
    if names.STAGES[name] == "initialisation":
        return has_true_shapes(case, result) and not (not_finite(result) or symmetric(result))
    return not any(differences(case, result, true_results(name, case, variant)))


def has_true_shapes(case: CourseCase, parameters: Result) -> bool:
    dims = case.inputs["dims"]
    return f"W{len(dims)}" not in parameters and all(
        is_numeric(value := parameters.get(f"{letter}{l}", "")) and np.shape(value) == shape
        for l, (n_prev, n_l) in enumerate(pairwise(dims), start=1)
        for letter, shape in (("W", (n_l, n_prev)), ("b", (n_l, 1)))
    )


def not_finite(parameters: Result) -> str | None:
    """The first parameter that holds NaN or infinity."""
    arrays = {name: value for name, value in parameters.items() if is_numeric(value)}
    return next((name for name, value in arrays.items() if not np.isfinite(value).all()), None)


def symmetric(parameters: Result) -> str | None:
    """The first W whose units start alike, and get the same gradient."""
    l = 1
    while f"W{l + 1}" in parameters:
        W, following = parameters[f"W{l}"], parameters[f"W{l + 1}"]
        if np.ptp(W) == 0 and (np.ptp(following) == 0 or not W.any()):
            return f"W{l}"
        l += 1
    return None


def without_partner(matches: Matches) -> str | None:
    """The first function whose variant needs another function to go along, and none does."""
    cost, backward, update = map(matches.get, (names.COST, names.BACKWARD, names.UPDATE))
    layers = [name for name in (names.LINEAR_BACK, names.LAYER_BACK) if name in matches]
    has_sums = backward.summed if backward else any(matches[name].summed for name in layers)
    wants_sums = bool((cost and cost.summed) or (update and update.divides))
    # The layer must be the author's own, since a stand-in takes the mean itself.
    layer = matches.get(names.LAYER_BACK)
    divides_first = bool(backward and not backward.summed and layer and layer.summed)
    alone = {
        names.COST: cost and cost.summed and not has_sums,
        **{name: not backward for name, variant in matches.items() if variant.skips_derivative},
        **{name: True for name in layers if matches[name].summed > (wants_sums or divides_first)},
        names.BACKWARD: backward and backward.summed and not wants_sums,
        names.UPDATE: update and update.divides and not has_sums,
    }
    if cost and backward and not _is_same_loss(cost.loss, backward.loss):
        return names.BACKWARD if cost.loss == "cross-entropy" else names.COST
    return next((name for name in names.STAGES if alone.get(name)), None)


def _is_same_loss(first: str, second: str) -> bool:
    """Return whether they are alike, as half the squared error and the whole of it are."""
    return first == second or (is_squared(first) and is_squared(second))
