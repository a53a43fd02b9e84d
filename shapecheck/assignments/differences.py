"""Name the way in which a result differs from the true one, without giving a value away."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shapecheck.assignments.comparing import agree, factor, shaped_like
from shapecheck.assignments.values import Foreign, is_numeric, parts, path_text
from shapecheck.clues import Clue
from shapecheck.findings import Finding, Shape
from shapecheck.gradients.ratios import factor_text, same
from shapecheck.shapes.matching import Sizes
from shapecheck.shapes.mismatches import recognise, words
from shapecheck.shapes.nodes import Headline
from shapecheck.shapes.spec import Spec, parse_spec

UNEXPLAINED = "wrong-values"
SCALED = ("wrong-sign", "wrong-factor", "missing-average", "extra-average")


@dataclass(frozen=True)
class Difference:
    """One part of one call's result that is not as it should be."""

    got: Any
    true: Any
    sizes: Sizes  # of that call
    spec: Spec | None = None

    @property
    def in_values(self) -> bool:
        """Whether only the numbers are wrong."""
        return shaped_like(self.got, self.true) is not None


def describe(name: str, differences: Sequence[Difference], place: str | None = None) -> Finding:
    """Return the finding for one array that is wrong in these calls, of the function `place`."""
    first = differences[0]
    if first.in_values:
        finding = _in_values(name, [other for other in differences if other.in_values])
        finding = replace(finding, message=Headline(finding.message).at(place))
    elif is_numeric(first.true) and (shape := _shape(first.got)) is not None:
        finding = _in_shape(name, shape, first, place)
    else:
        finding = _in_form(name, first.got, first.true, place)
    return replace(finding, tensor=name)


def _in_values(name: str, differences: list[Difference]) -> Finding:
    got, true = np.asarray(differences[0].got), np.asarray(differences[0].true)
    if np.any(~np.isfinite(got) & np.isfinite(true)):
        advice = Clue("look for a division by 0, or the log or the root of a negative number")
        return Finding("nan-result", f"{name} holds NaN or infinity", help=advice)
    if true.ndim == 2 and agree(got.T, true):
        advice = Clue("a square array has the right shape either way round, so nothing raises")
        return Finding("transposed", f"{name} looks transposed", help=advice)
    if scaled := _in_scale(name, differences):
        return scaled
    advice = Clue(
        "compare each step with the assignment's formula, and the axis of each sum or mean"
    )
    phrase = "has the right shape but the wrong values" if true.ndim else "is the wrong number"
    return Finding(UNEXPLAINED, f"{name} {phrase}", help=advice)


def _in_scale(name: str, differences: list[Difference]) -> Finding | None:
    """Return a factor that holds in every call. That of a single number would give it away."""
    factors = [k for d in differences if (k := factor(d.got, d.true)) is not None]
    distinct = {float(number) for d in differences for number in np.ravel(d.true)[:9].real}
    if len(factors) < len(differences) or len(distinct) < 2:
        return None
    if all(same(k, -1) for k in factors):
        advice = Clue("look for a minus that is missing or extra")
        return Finding("wrong-sign", f"{name} has the wrong sign", help=advice)
    for size in differences[0].sizes:
        counts = [n for d in differences if isinstance(n := d.sizes.get(size), int)]
        if len(counts) < len(factors) or (len(counts) > 2 and len(set(counts)) == 1):
            continue
        if all(map(same, factors, counts)):
            advice = Clue("a sum may be meant to be a mean")
            return Finding("missing-average", f"{name} is {size} times too large", help=advice)
        if all(same(1 / k, count) for k, count in zip(factors, counts, strict=True)):
            advice = Clue("a mean may be meant to be a sum")
            return Finding("extra-average", f"{name} is {size} times too small", help=advice)
    if all(same(k, factors[0]) for k in factors):
        message = f"{name} is {factor_text(factors[0])} times what it should be"
        return Finding(
            "wrong-factor", message, help=Clue("look for a constant that is missing or extra")
        )
    return None


def _shape(value: Any) -> Shape | None:
    if isinstance(value, Foreign):
        return value.shape
    return np.shape(value) if is_numeric(value) else None


def _in_shape(name: str, shape: Shape, difference: Difference, place: str | None) -> Finding:
    spec, expected = difference.spec, np.shape(difference.true)
    if spec is None or spec.variadic is not None:
        spec = parse_spec(" ".join(map(str, expected)))
    slip = replace(recognise(spec, shape, difference.sizes, {}), expected=expected)
    rule, headline, advice = words(slip, name, computed=True, is_certain=True)
    return Finding(rule, headline.at(place), help=advice, operands=(slip.operand(name),))


def _in_form(name: str, got: Any, true: Any, place: str | None) -> Finding:
    wanted, given = parts(true), parts(got)
    if wanted is not None and given is not None and not isinstance(true, list | tuple):
        lacking = path_text(name, (next(key for key in wanted if key not in given),))
        return Finding(
            "missing-array",
            Headline(f"{lacking} is missing").at(place),
            help=Clue("check its spelling"),
        )
    if isinstance(got, str) and isinstance(true, str):
        return Finding(UNEXPLAINED, Headline(f"{name} is the wrong text").at(place))
    advice = Clue("return what the assignment asks for, in that order")
    if got is None:
        advice = Clue(
            "a function without a return gives None, and so does a gap that is not filled in"
        )
    headline = Headline(f"{name} is {_kind(got)}", f"not {_kind(true)}")
    return Finding("wrong-type", headline.at(place), help=advice)


def _kind(value: Any) -> str:
    if isinstance(value, list | tuple):
        kind = "list" if isinstance(value, list) else "tuple"
        return f"a {kind} of {len(value)} item{'s' * (len(value) != 1)}"
    if is_numeric(value):
        return "an array" if np.ndim(value) else "a number"
    kinds = {type(None): "None", dict: "a dict", str: "text"}
    return kinds.get(type(value), "an object")
