"""Find and name the ways in which a result differs from the true one, giving no value away."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from shapecheck.assignments.comparing import agree, factor, shaped_like
from shapecheck.assignments.values import Foreign, Path, is_numeric, parts, path_text
from shapecheck.clues import Clue
from shapecheck.findings import Finding, Shape
from shapecheck.gradients.ratios import factor_text, same
from shapecheck.shapes.matching import Sizes
from shapecheck.shapes.mismatches import recognise, words
from shapecheck.shapes.nodes import Headline
from shapecheck.shapes.spec import Spec, parse_spec

UNEXPLAINED = "wrong-values"
SCALED = ("wrong-sign", "wrong-factor", "missing-average", "extra-average")


class TriedCase(Protocol):
    """A call that a function was tried on."""

    @property
    def sizes(self) -> Sizes: ...

    @property
    def setting(self) -> str: ...


_Case = TypeVar("_Case", bound=TriedCase)


@dataclass(frozen=True)
class Difference(Generic[_Case]):
    """One part of one call's result that is not as it should be."""

    case: _Case
    path: Path
    got: Any
    true: Any

    @property
    def in_values(self) -> bool:
        """Whether only the numbers are wrong."""
        return shaped_like(self.got, self.true) is not None


def differences(case: _Case, got: Any, true: Any, path: Path = ()) -> Iterator[Difference[_Case]]:
    """Yield each part of `got` that is not as in `true`. A dict may have more keys."""
    if is_numeric(true):
        fits = agree(got, true)
    elif (wanted := parts(true)) is None:  # a cache is `Foreign`, and is anyone's choice
        fits = isinstance(true, Foreign) or (type(got) is type(true) and got == true)
    elif (given := parts(got)) is None:
        fits = False
    else:
        is_too_long = isinstance(true, list | tuple) and len(given) > len(wanted)
        fits = wanted.keys() <= given.keys() and not is_too_long
        for key, item in wanted.items() if fits else ():
            yield from differences(case, given[key], item, (*path, key))
    if not fits:
        yield Difference(case, path, got, true)


def by_path(found: Iterable[Difference[_Case]]) -> dict[Path, list[Difference[_Case]]]:
    groups: dict[Path, list[Difference[_Case]]] = {}
    for difference in found:
        groups.setdefault(difference.path, []).append(difference)
    return groups


def one_for_each_rule(findings: Iterable[Finding]) -> list[Finding]:
    """Return the first of each rule, with a note that names the other arrays that share it."""
    by_rule: dict[str, list[Finding]] = {}
    for finding in findings:
        by_rule.setdefault(finding.rule, []).append(finding)
    merged = []
    for first, *others in by_rule.values():
        also = Clue(f"also wrong: {', '.join(str(other.tensor) for other in others[:6])}")
        merged.append(replace(first, notes=(*first.notes, also)) if others else first)
    return merged


def tried_with(finding: Finding, case: TriedCase) -> Finding:
    return replace(finding, notes=(*finding.notes, Clue(f"tried with {case.setting}")))


def describe(
    name: str, group: Sequence[Difference[Any]], spec: Spec | None, place: str | None = None
) -> Finding:
    """Return the finding for one array that is wrong in these calls, of the function `place`."""
    first = group[0]
    if first.in_values:
        finding = _in_values(name, [other for other in group if other.in_values])
        finding = replace(finding, message=Headline(finding.message).at(place))
    elif is_numeric(first.true) and (shape := _shape(first.got)) is not None:
        finding = _in_shape(name, shape, first, spec, place)
    else:
        finding = _in_form(name, first.got, first.true, place)
    return replace(finding, tensor=name)


def _in_values(name: str, group: list[Difference[Any]]) -> Finding:
    got, true = np.asarray(group[0].got), np.asarray(group[0].true)
    if np.any(~np.isfinite(got) & np.isfinite(true)):
        advice = Clue("look for a division by 0, or the log or the root of a negative number")
        return Finding("nan-result", f"{name} holds NaN or infinity", help=advice)
    if true.ndim == 2 and agree(got.T, true):
        advice = Clue("a square array has the right shape either way round, so nothing raises")
        return Finding("transposed", f"{name} looks transposed", help=advice)
    if scaled := _in_scale(name, group):
        return scaled
    advice = Clue(
        "compare each step with the assignment's formula, and the axis of each sum or mean"
    )
    phrase = "has the right shape but the wrong values" if true.ndim else "is the wrong number"
    return Finding(UNEXPLAINED, f"{name} {phrase}", help=advice)


def _in_scale(name: str, group: list[Difference[Any]]) -> Finding | None:
    """Return a factor that holds in every call. That of a single number would give it away."""
    factors = [k for d in group if (k := factor(d.got, d.true)) is not None]
    distinct = {float(number) for d in group for number in np.ravel(d.true)[:9].real}
    if len(factors) < len(group) or len(distinct) < 2:
        return None
    if all(same(k, -1) for k in factors):
        advice = Clue("look for a minus that is missing or extra")
        return Finding("wrong-sign", f"{name} has the wrong sign", help=advice)
    for size in group[0].case.sizes:
        counts = [n for d in group if isinstance(n := d.case.sizes.get(size), int)]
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


def _in_shape(
    name: str, shape: Shape, difference: Difference[Any], spec: Spec | None, place: str | None
) -> Finding:
    expected = np.shape(difference.true)
    if spec is None or spec.variadic is not None:
        spec = parse_spec(" ".join(map(str, expected)))
    slip = replace(recognise(spec, shape, difference.case.sizes, {}), expected=expected)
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
