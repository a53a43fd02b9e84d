"""From a walk that did not fit to a report that says what to change."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from shapecheck.findings import Check, Finding, Operand, Report
from shapecheck.shapes.blame import blame, operand_of, sources_of
from shapecheck.shapes.matching import match, rank_fits
from shapecheck.shapes.mismatches import source_note, words
from shapecheck.shapes.nodes import Headline, Item, Seen, TypeFault, UnionHint
from shapecheck.shapes.solving import solve

_TABLE_ROWS = 12


def explain(
    items: Sequence[Item],
    arguments: Mapping[str, Any],
    given: Mapping[str, Any] = {},
    witnesses: Sequence[Seen] = (),
    sources: Mapping[str, str] = {},
    *,
    computed: bool = False,
) -> TypeFault:
    """Return the fault behind arrays that do not fit.

    `given` sizes are settled already: by the `witnesses`, unless `sources` says otherwise.
    """
    flat = list(likeliest(items, given, arguments))
    arrays = [item for item in flat if isinstance(item, Seen)]
    if faults := [item for item in flat if isinstance(item, TypeFault)]:
        if faults[0].dimensions:
            return faults[0]
        rows = [operand_of(array) for array in witnesses]
        for item in flat:
            rows += [operand_of(item)] if isinstance(item, Seen) else item.operands
        return _with_table(faults[0], rows)

    verdict = blame(arrays, dict(given), arguments)
    first = next(iter(verdict.mismatches))
    rule, headline, advice = words(verdict.mismatches[first], first.name, computed)
    if first.derived:
        headline = Headline(f"{first.name} must agree with the other arguments")
        advice = "the arguments must all belong to one network, and to one batch of examples"
    origins = {**dict.fromkeys(given, "the arguments"), **sources_of(witnesses), **sources}
    notes = source_note(
        [a.spec for a in verdict.mismatches], verdict.sizes, origins | verdict.sources
    )
    rows = [
        verdict.mismatches[array].operand(array.name)
        if array in verdict.mismatches
        else operand_of(array)
        for array in (*witnesses, *arrays)
    ]
    return _with_table(TypeFault(rule, headline, advice, first.name, notes=notes), rows)


def likeliest(
    items: Iterable[Item], given: Mapping[str, Any], arguments: Mapping[str, Any]
) -> Iterator[Seen | TypeFault]:
    """Yield the items, and for each union those of the option that comes nearest to fitting."""
    items = list(items)
    known = dict(given)
    for item in items if any(isinstance(item, UnionHint) for item in items) else ():
        if isinstance(item, Seen):
            known = match([(item.spec, item.shape)], known, arguments) or known

    def nearness(option: list[Item]) -> tuple[bool, bool, int]:
        ranks = sum(isinstance(i, Seen) and rank_fits(i.spec, len(i.shape)) for i in option)
        return bool(solve(option, [known], arguments)), bool(solve(option, [{}], arguments)), ranks

    for item in items:
        if isinstance(item, UnionHint):
            best = max(item.options, key=nearness)
            yield from likeliest(best, known, arguments)
            known = next(iter(solve(best, [known], arguments)), known)
        else:
            yield item


def _with_table(fault: TypeFault, rows: Sequence[Operand]) -> TypeFault:
    """Return the fault with a table: of a long list, the culprits and the first rows."""
    wrong = [place for place, row in enumerate(rows) if row.remark][: _TABLE_ROWS // 2]
    kept = sorted(list(dict.fromkeys([*wrong, *range(len(rows))]))[:_TABLE_ROWS])
    notes = fault.notes
    if len(kept) < len(rows):
        notes = (f"... and {len(rows) - len(kept)} more arrays", *notes)
    return fault._replace(operands=tuple(rows[place] for place in kept), notes=notes)


def report_of(fault: TypeFault, function: str) -> Report:
    finding = Finding(
        fault.rule,
        fault.headline.at(function and f"{function}()"),
        help=fault.help,
        function=function or None,
        tensor=fault.tensor,
        operands=fault.operands,
        notes=fault.notes,
    )
    target = function or fault.tensor or "array"
    return Report(target, (Check("shapes", "fail"),), (finding,), dimensions=fault.dimensions)
