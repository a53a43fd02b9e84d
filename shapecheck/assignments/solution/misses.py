"""Find the parts of a submission's results that differ from the solution's, and word them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shapecheck.assignments.comparing import agree, factor
from shapecheck.assignments.differences import (
    SCALED,
    UNEXPLAINED,
    Difference,
    by_path,
    describe,
    differences,
    one_for_each_rule,
    tried_with,
)
from shapecheck.assignments.solution import distributions
from shapecheck.assignments.solution.calls import CONSTRUCTOR, Performed
from shapecheck.assignments.solution.exams import Case
from shapecheck.assignments.values import (
    Field,
    decode,
    is_numeric,
    leaves,
    path_text,
)
from shapecheck.clues import Clue
from shapecheck.findings import Finding

_GRADIENT = re.compile(r"back|grad", re.IGNORECASE)


Miss = Difference[Case]  # its path starts with "result", or with an argument's name


def beyond_chance(found: Sequence[Miss]) -> list[Miss]:
    """Those that other random draws than the solution's cannot explain."""
    return [miss for group in by_path(found).values() if not _by_chance(group) for miss in group]


def is_sampled(found: Sequence[Miss]) -> bool:
    """Whether each of these arrays was also drawn large enough to show its distribution."""
    return all(any(map(_is_sample, group)) for group in by_path(found).values())


def _is_sample(miss: Miss) -> bool:
    return miss.case.is_sample and np.size(miss.true) >= distributions.FEWEST_NUMBERS


def _is_drawn(group: list[Miss]) -> bool:
    return all(m.case.is_random and m.in_values and np.isfinite(m.got).all() for m in group)


def _by_chance(group: list[Miss]) -> bool:
    if not _is_drawn(group):
        return False
    if samples := list(filter(_is_sample, group)):
        return all(map(_is_distributed_alike, samples))
    arrays = [miss for miss in group if np.size(miss.true) > 2]
    if len(arrays) < 3:
        return True
    if any(all(np.ptp(getattr(m, side) * 1.0) == 0 for m in arrays) for side in ("got", "true")):
        return False  # one side draws nothing
    # The very same draws at another scale. A minus sign leaves a normal distribution as it is.
    return not all((factor(miss.got, miss.true) or 0) > 0 for miss in arrays)


def _is_distributed_alike(miss: Miss) -> bool:
    """Return whether it is, also less an input, as dropout must keep each number's place."""
    given = leaves([decode(value) for value in miss.case.call["arguments"].values()])
    inputs = [x for _, x in given if is_numeric(x) and np.shape(x) == np.shape(miss.true)]
    return all(
        distributions.are_alike(miss.got * 1.0 - x, miss.true * 1.0 - x) for x in (0, *inputs)
    )


def misses(case: Case, performed: Performed) -> list[Miss]:
    found = list(_misses(case, performed))
    if case.is_extreme:  # an epsilon may show in such a case, and is no mistake
        return [miss for miss in found if is_numeric(miss.got) and not np.isfinite(miss.got).all()]
    return found


def _misses(case: Case, performed: Performed) -> Iterator[Miss]:
    if case.expected is not None:
        yield from differences(case, decode(performed.result), case.expected, ("result",))
    for name, true in case.state.items():
        got = decode(performed.changed.get(name, case.call["arguments"][name]))
        yield from differences(case, got, true, (name,))
    held = {name: decode(value) for name, value in performed.attributes.items()}
    for name, true in case.attributes.items():
        if name in held or not _is_stored_elsewhere(case, true, held):
            yield from differences(case, held.get(name), true, ("self", Field(name)))


def _is_stored_elsewhere(case: Case, true: Any, held: dict[str, Any]) -> bool:
    """Return whether a gradient is kept under another name. A weight may not be."""
    own = [leaf for _, leaf in leaves(held)]
    return not case.call["function"].endswith(CONSTRUCTOR) and all(
        any(agree(leaf, part) for leaf in own) for _, part in leaves(true)
    )


@dataclass(frozen=True)
class Describer:
    function: str
    places: Sequence[Finding]  # the function's first line, then the line of each returned name

    def findings(self, found: Sequence[Miss]) -> list[Finding]:
        """Return one for each kind of mistake. A note names the parts that share it."""
        return one_for_each_rule(map(self._finding, by_path(found).values()))

    def _finding(self, group: list[Miss]) -> Finding:
        miss = group[0]
        name, line = self._name(miss)
        spec = miss.case.specs.get(path_text(miss.path[0], miss.path[1:]))
        finding = describe(name, group, spec, self.function)
        if miss.path[0] == "self" and miss.got is None:
            finding = Finding(
                "missing-array",
                f"{name} is not set in {self.function}",
                help=Clue("store it on the object"),
            )
        elif finding.rule == UNEXPLAINED and _is_drawn(group):
            finding = _in_distribution(name, group, self.function)
        elif finding.rule == "nan-result" and miss.case.is_extreme:
            advice = "subtract the largest value before np.exp, or take a form that cannot overflow"
            finding = replace(
                finding,
                message=f"{name} overflows to NaN or infinity in {self.function}",
                help=advice,
            )
        if finding.rule in SCALED and not _GRADIENT.search(self.function):
            finding = replace(finding, rule="wrong-scale")
        # A wrong number may have gone wrong on any earlier line.
        place = self.places[0] if finding.rule in (UNEXPLAINED, "nan-result") else line
        return replace(
            tried_with(place, miss.case),
            rule=finding.rule,
            message=finding.message,
            help=finding.help,
            operands=finding.operands,
            tensor=name,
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


def _in_distribution(name: str, group: list[Miss], function: str) -> Finding:
    sample = next((m for m in group if _is_sample(m) and not _is_distributed_alike(m)), group[0])
    ratio = distributions.spread_ratio(sample.got, sample.true)
    message = f"the random numbers of {name} have the wrong distribution"
    if not 0.8 < ratio < 1.25:  # beyond what so many draws leave to chance
        message = f"the random numbers of {name} spread too {'much' if ratio > 1 else 'little'}"
    return Finding(
        UNEXPLAINED,
        f"{message} in {function}",
        help=Clue("check the kind of draw, and the factor on it"),
    )
