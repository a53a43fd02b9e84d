"""The edits of some statements, the likeliest first."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, product, takewhile
from typing import NamedTuple

from shapecheck.findings import Finding
from shapecheck.repair.draft import Splice, key_of, spliced
from shapecheck.repair.edits import TABLE, Kind
from shapecheck.repair.edits.idioms import is_read
from shapecheck.repair.edits.table import COMMON, PLAUSIBLE
from shapecheck.repair.region import PRODUCT, Region, binding
from shapecheck.source.syntax import names_in

NEXT = 0.1  # the doubt of each further line that a finding lists
_ELSEWHERE = 0.5  # and of a line that it does not list
_MOST_PAIRED = 70  # of one statement's edits
_UNREAD = 0.5  # off the cost of an edit that uses a variable which nothing else reads
# Most edits are of these kinds, by their rules.
_CHOOSING = {"wrong-variable", "off-by-one", "swapped-arguments", "transposed", "operand-order"}
_RESHAPING = {"missing-slope", "wrong-activation", "missing-sum", "transposed", "wrong-product"}
_ADDING = {"missing-term", "missing-slope", "missing-sum", "missing-l2", "overwritten-value"}


class SuspectStatement(NamedTuple):
    region: Region
    statement: ast.stmt
    doubt: float = 0.0  # how far it lies from the likeliest line, in the units of an edit's cost
    is_forward: bool = False  # it computes the output or the cost
    hinted: frozenset[str] = frozenset()  # the rules of the edits that the error asks for
    barred: frozenset[str] = frozenset()  # and of those that cannot be its fix


class Edit(NamedTuple):
    suspect: SuspectStatement
    kinds: tuple[Kind, ...]
    splices: tuple[Splice, ...]
    cost: float

    @property
    def region(self) -> Region:
        return self.suspect.region

    @property
    def rank(self) -> float:
        return self.cost + self.suspect.doubt

    @property
    def lines(self) -> tuple[int, int]:
        """Return the first and the last line that it changes."""
        text, first = self.region.unit.text, self.splices[0]
        is_removal = text.startswith("\n", first.start) and not first.text
        start, end = first.start + is_removal, self.splices[-1].end
        return text.count("\n", 0, start) + 1, text.count("\n", 0, end) + 1


def suspects_in(
    region: Region, findings: Iterable[Finding], elsewhere: float = _ELSEWHERE
) -> list[SuspectStatement]:
    """Return all of a region's statements, with the least doubt for those that are pointed at."""
    doubts: dict[ast.stmt | None, float] = {}
    for finding in findings:
        others = ((each.file, each.cell, each.line) for each in finding.suspects)
        places = [(finding.file, finding.cell, finding.line), *others]
        lines = (line for file, cell, line in places if (file, cell) == key_of(region.unit))
        for position, line in enumerate(lines):
            doubts.setdefault(region.statement_at(line or 0), position * NEXT)
    return [
        SuspectStatement(region, each, doubts.get(each, elsewhere)) for each in region.statements
    ]


def edits_of(suspects: Iterable[SuspectStatement]) -> list[Edit]:
    """Return each text once, by the cheapest edit that gives it."""
    found: dict[tuple[Region, str], Edit] = {}
    for edit in sorted((e for each in suspects for e in _edits(each)), key=lambda e: e.rank):
        text = edit.region.unit.text
        start, end = edit.region.span(edit.region.node)
        start, end = min(start, edit.splices[0].start), max(end, edit.splices[-1].end)
        new = spliced(text[start:end], edit.splices, start)
        if new != text[start:end]:
            found.setdefault((edit.region, new), edit)
    return list(found.values())


def _edits(suspect: SuspectStatement) -> Iterator[Edit]:
    is_assert = isinstance(suspect.statement, ast.Assert)
    unread = suspect.region.unread - names_in(suspect.statement, ast.Store)
    kinds = [k for k in TABLE if (k.in_asserts or not is_assert) and k.rule not in suspect.barred]
    muted = _muted(suspect)
    for node, kind in product(suspect.region.nodes(suspect.statement), kinds):
        if node in muted and kind.rule != "undefined-name":
            continue
        for cost, *splices in kind.propose(suspect.region, node):
            if cost > COMMON and kind.rule in suspect.hinted:
                cost = COMMON + (cost - COMMON) / 3
            if cost > COMMON and not unread.isdisjoint(re.findall(r"\w+", splices[0].text)):
                cost -= _UNREAD
            yield Edit(suspect, (kind,), tuple(sorted(splices)), cost)


def _muted(suspect: SuspectStatement) -> set[ast.AST]:
    """Return the terms that a setting of 0 turns off. Any edit of those would seem to be right."""
    region, muted = suspect.region, set[ast.AST]()
    counters = (names_in(s.target, ast.Store) for s in region.statements if isinstance(s, ast.For))
    counted = set[str]().union(*counters)
    for zero in region.expressions(suspect.statement):
        is_name = isinstance(zero, ast.Name | ast.Attribute) and region.text(zero) not in counted
        if is_name and is_read(region, zero) and region.value(zero).number == 0:
            for term in takewhile(lambda up: binding(up) == PRODUCT, region.above(zero)):
                muted |= set(ast.walk(term)) - {zero}
    return muted


def may_rival(edit: Edit, fix: Sequence[Edit]) -> bool:
    """Return whether an edit could make the passes agree in the place of a fix, with other numbers.

    It would have to mirror the fix in the other pass: choose another value where the fix does, and
    add a part where the fix takes one away or divides by it.
    """
    rule, own = edit.kinds[0].rule, {kind.rule for each in fix for kind in each.kinds}
    if rule in _CHOOSING:
        return not own.isdisjoint(_CHOOSING)
    texts = (each.region.text(each.suspect.statement) + each.splices[0].text for each in fix)
    return rule not in _ADDING or not own <= _CHOOSING | _ADDING or any("/" in t for t in texts)


def may_rescale(edit: Edit) -> bool:
    """Return whether it could multiply a gradient by one number, and so settle on another scale."""
    return edit.kinds[0].rule not in _RESHAPING


def index_pairs(edits: list[Edit]) -> list[Edit]:
    """Return two edits of indices in one function, since one slip of counting often makes both."""
    indices = [edit for edit in edits if edit.kinds[0].rule == "off-by-one"][:_MOST_PAIRED]
    return _paired(
        (a, b) for a, b in combinations(indices, 2) if 0 in (a.suspect.doubt, b.suspect.doubt)
    )


def _paired(pairs: Iterable[tuple[Edit, Edit]]) -> list[Edit]:
    joined = (
        Edit(
            a.suspect, a.kinds + b.kinds, tuple(sorted(a.splices + b.splices)), a.cost + b.cost + 1
        )
        for a, b in pairs
        if a.region is b.region
        if all(x.end < y.start or y.end < x.start for x in a.splices for y in b.splices)
    )
    return sorted(joined, key=lambda edit: edit.rank)


def pairs_of(suspects: Iterable[SuspectStatement]) -> list[Edit]:
    """Return two edits at once, in separate parts of one statement."""
    changing = (suspect._replace(barred=suspect.barred | _ADDING) for suspect in suspects)
    # Two rare slips on one line are less likely than one, elsewhere, that no edit undoes.
    likely = ([e for e in edits_of([each]) if e.cost <= PLAUSIBLE] for each in changing)
    groups = (edits[:_MOST_PAIRED] for edits in likely)
    return _paired(pair for edits in groups for pair in combinations(edits, 2))
