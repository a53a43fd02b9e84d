"""Say how a submission's results differ from the solution's, without giving a value away."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shapecheck.findings import Finding
from shapecheck.gradients.factors import factor_text, same
from shapecheck.shapes.slips import headline_in, recognise, words
from shapecheck.shapes.spec import parse_spec
from shapecheck.solution.calls import Performed
from shapecheck.solution.cases import ANY, Case
from shapecheck.solution.values import Foreign, Path, decode, is_numeric, parts, path_text

# A share of the array's largest element. It leaves room for float32, and for an epsilon of up to
# 1e-5 in a root or a log; an epsilon that is an argument is tried at sizes that show its place.
TOLERANCE = 1e-3
_NOISE = 1e-6  # what is zero in theory may be anything below this
_GRADIENT = re.compile(r"back|grad", re.IGNORECASE)
UNEXPLAINED = "wrong-values"


def agree(got: Any, true: Any) -> bool:
    """For two numbers or arrays of one shape."""
    true = np.asarray(true) * 1.0
    if np.asarray(got).dtype.kind in "biu" and np.all(true == np.round(true)):
        return bool(np.array_equal(got, true))
    scale = np.abs(true[np.isfinite(true)]).max(initial=0)
    return bool(np.allclose(got, true, rtol=0, atol=TOLERANCE * scale + _NOISE))


@dataclass(frozen=True)
class Miss:
    """One part of one result that is not as it should be."""

    case: Case
    path: Path  # it starts with "result", or with an argument's name
    got: Any
    true: Any

    @property
    def in_values(self) -> bool:
        """Whether only the numbers are wrong."""
        return _numbers(self.got, self.true) is not None


def _by_path(found: Sequence[Miss]) -> list[list[Miss]]:
    groups: dict[Path, list[Miss]] = {}
    for miss in found:
        groups.setdefault(miss.path, []).append(miss)
    return list(groups.values())


def beyond_chance(found: Sequence[Miss]) -> list[Miss]:
    """Those that other random draws than the solution's cannot explain."""
    return [miss for group in _by_path(found) if not _by_chance(group) for miss in group]


def _by_chance(group: list[Miss]) -> bool:
    if not all(m.case.is_random and m.in_values and np.isfinite(m.got).all() for m in group):
        return False
    arrays = [miss for miss in group if np.size(miss.true) > 2]
    if len(arrays) < 3:
        return True
    if any(all(np.ptp(getattr(m, side) * 1.0) == 0 for m in arrays) for side in ("got", "true")):
        return False  # one side draws nothing
    # The very same draws at another scale. A minus sign leaves a normal distribution as it is.
    return not all((_factor(miss) or 0) > 0 for miss in arrays)


def _numbers(got: Any, true: Any) -> Any:
    """`got`, if it has the shape of `true`. Any array of one element will do for a number."""
    if not (is_numeric(got) and is_numeric(true)):
        return None
    if np.ndim(true) == 0 and np.size(got) == 1:
        return np.reshape(got, ())
    return got if np.shape(got) == np.shape(true) else None


def misses(case: Case, performed: Performed) -> Iterator[Miss]:
    if case.expected is not None:
        yield from _walk(case, ("result",), decode(performed.result), case.expected)
    for name, true in case.state.items():
        got = decode(performed.changed.get(name, case.call["arguments"][name]))
        yield from _walk(case, (name,), got, true)


def _walk(case: Case, path: Path, got: Any, true: Any) -> Iterator[Miss]:
    if true is ANY:
        return
    wanted, given = parts(true), parts(got)
    if wanted is None:
        numbers = _numbers(got, true)
        if numbers is not None:
            right = agree(numbers, true)
        else:
            right = type(got) is type(true) and not is_numeric(true) and got == true
        if not right:
            yield Miss(case, path, got, true)
    elif (
        given is None
        or wanted.keys() - given.keys()
        or (isinstance(true, list | tuple) and len(given) != len(wanted))
    ):
        yield Miss(case, path, got, true)
    else:
        for key, item in wanted.items():
            yield from _walk(case, (*path, key), given[key], item)


@dataclass(frozen=True)
class Describer:
    function: str
    places: Sequence[Finding]  # the function's first line, then the line of each returned name

    def findings(self, found: Sequence[Miss]) -> list[Finding]:
        """One for each kind of mistake; the parts that share it are named in a note."""
        by_rule: dict[str, list[Finding]] = {}
        for group in _by_path(found):
            finding = self._finding(group)
            by_rule.setdefault(finding.rule, []).append(finding)
        return [
            replace(first, notes=(*first.notes, *_also(others)))
            for first, *others in by_rule.values()
        ]

    def _finding(self, group: list[Miss]) -> Finding:
        miss = group[0]
        name, line = self._name(miss)
        if miss.in_values:
            finding = self._in_values(name, [other for other in group if other.in_values])
        elif is_numeric(miss.true) and _shape(miss.got) is not None:
            finding = _in_shape(name, miss)
        else:
            finding = _in_form(name, miss)
        # A wrong number may have gone wrong on any earlier line.
        place = self.places[0] if finding.rule in (UNEXPLAINED, "nan-result") else line
        return replace(
            place,
            rule=finding.rule,
            message=headline_in(finding.message, self.function),
            help=finding.help,
            operands=finding.operands,
            tensor=name,
            notes=(f"tried with {miss.case.setting}",),
        )

    def _name(self, miss: Miss) -> tuple[str, Finding]:
        """The student's own name for that part, and the line that computes it."""
        root, *rest = miss.path
        expected, lines = miss.case.expected, self.places[1:]
        if root != "result":
            return path_text(root, tuple(rest)), self.places[0]
        if isinstance(expected, tuple):
            if rest and len(lines) == len(expected) and (line := lines[rest[0]]).tensor:
                return path_text(line.tensor, tuple(rest[1:])), line
        elif len(lines) == 1 and lines[0].tensor:
            return path_text(lines[0].tensor, tuple(rest)), lines[0]
        return path_text("result" if rest else "the result", tuple(rest)), self.places[0]

    def _in_values(self, name: str, group: list[Miss]) -> Finding:
        got, true = np.asarray(group[0].got), np.asarray(group[0].true)
        if np.any(~np.isfinite(got) & np.isfinite(true)):
            advice = "look for a division by 0, or the log or the root of a negative number"
            return Finding("nan-result", f"{name} holds NaN or infinity", help=advice)
        if true.ndim == 2 and got.shape == got.T.shape and agree(got.T, true):
            advice = "a square array has the right shape either way round, so nothing raises"
            return Finding("transposed", f"{name} looks transposed", help=advice)
        if scaled := _in_scale(group):
            rule, phrase, advice = scaled
            rule = rule if _GRADIENT.search(self.function) else "wrong-scale"
            return Finding(rule, f"{name} {phrase}", help=advice)
        advice = "compare each step with the assignment's formula, and the axis of each sum or mean"
        phrase = "has the right shape but the wrong values" if true.ndim else "is the wrong number"
        return Finding(UNEXPLAINED, f"{name} {phrase}", help=advice)


def _also(others: list[Finding]) -> list[str]:
    names = [str(finding.tensor) for finding in others[:6]]
    return [f"also wrong: {', '.join(names)}"] * bool(names)


def _shape(value: Any) -> tuple[int, ...] | None:
    if isinstance(value, Foreign):
        return value.shape
    return np.shape(value) if is_numeric(value) else None


def _in_shape(name: str, miss: Miss) -> Finding:
    spec = miss.case.specs.get(path_text(miss.path[0], miss.path[1:]))
    if spec is None or spec.variadic is not None:
        spec = parse_spec(" ".join(map(str, np.shape(miss.true))))
    slip = recognise(spec, _shape(miss.got) or (), miss.case.sizes, {})
    slip = replace(slip, expected=np.shape(miss.true))
    rule, headline, advice = words(slip, name, computed=True)
    advice = advice.partition(". If it is right as it is")[0]  # here the shape is beyond doubt
    return Finding(rule, headline, help=advice, operands=(slip.operand(name),))


def _in_form(name: str, miss: Miss) -> Finding:
    wanted, given = parts(miss.true), parts(miss.got)
    if wanted is not None and given is not None and not isinstance(miss.true, list | tuple):
        lacking = path_text(name, (next(key for key in wanted if key not in given),))
        return Finding("missing-array", f"{lacking} is missing", help="check its spelling")
    if isinstance(miss.got, str) and isinstance(miss.true, str):
        return Finding(UNEXPLAINED, f"{name} is the wrong text")
    advice = "return what the assignment asks for, in that order"
    if miss.got is None:
        advice = "a function without a return gives None, and so does a gap that is not filled in"
    message = f"{name} is {_kind(miss.got)}, not {_kind(miss.true)},"
    return Finding("wrong-type", message, help=advice)


def _kind(value: Any) -> str:
    if isinstance(value, list | tuple):
        kind = "list" if isinstance(value, list) else "tuple"
        return f"a {kind} of {len(value)} item{'s' * (len(value) != 1)}"
    if is_numeric(value):
        return "an array" if np.ndim(value) else "a number"
    kinds = {type(None): "None", dict: "a dict", str: "text"}
    return kinds.get(type(value), "an object")


def _factor(miss: Miss) -> float | None:
    got, true = (np.ravel(x).real.astype(float) for x in (miss.got, miss.true))
    with np.errstate(all="ignore"):
        factor = float(got @ true / (true @ true))
        fits = np.isfinite(factor) and abs(factor) > 1e-6 and agree(got / factor, true)
    return factor if fits and np.abs(true).max() > _NOISE else None


def _in_scale(group: list[Miss]) -> tuple[str, str, str] | None:
    """Named only if it holds in every case: the ratio of two single numbers would give one away."""
    factors = [factor for miss in group if (factor := _factor(miss)) is not None]
    distinct = {float(number) for miss in group for number in np.ravel(miss.true)[:9].real}
    if len(factors) < len(group) or len(distinct) < 2:
        return None
    if all(same(factor, -1) for factor in factors):
        return "wrong-sign", "has the wrong sign", "look for a minus that is missing or extra"
    for size in group[0].case.sizes:
        counts = [miss.case.sizes.get(size) for miss in group]
        pairs = [(f, n) for f, n in zip(factors, counts, strict=True) if isinstance(n, int)]
        if len(pairs) < len(group) or (len(group) > 2 and len(set(counts)) == 1):
            continue
        if all(same(factor, count) for factor, count in pairs):
            return (
                "missing-average",
                f"is {size} times too large",
                "a sum may be meant to be a mean",
            )
        if all(same(factor, 1 / count) for factor, count in pairs):
            return "extra-average", f"is {size} times too small", "a mean may be meant to be a sum"
    if all(same(factor, factors[0]) for factor in factors):
        phrase = f"is {factor_text(factors[0])} times what it should be"
        return "wrong-factor", phrase, "look for a constant that is missing or extra"
    return None
