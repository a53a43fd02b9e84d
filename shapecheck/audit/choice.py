"""Decide which of a program's networks to audit, and by which routes."""

from collections.abc import Iterator

from shapecheck.audit.bench import Bench
from shapecheck.audit.course import audit_course
from shapecheck.audit.other import audit_parts, audit_training, combined
from shapecheck.audit.result import Result
from shapecheck.discovery import (
    Plan,
    Reader,
    Rehearsal,
    Script,
    adapter_plan,
    class_plans,
    find_blocks,
    function_plans,
    rehearsals,
)

_MOST_VARIANTS = 4
_MOST_SCRIPTS = 4


def audit_network(bench: Bench, instance: object = None) -> Result | None:
    outline, reader = bench.outline, Reader(bench.outline)
    if plan := adapter_plan(outline):
        return _through_adapter(bench, plan)
    plans = function_plans(outline) if instance is None else []
    if plans and (blocks := find_blocks(outline, plans[0])):
        return _course(bench, reader, plans, blocks)
    scripts = reader.scripts() if instance is None else []
    plans = [plan for plan in plans if "forward" in plan.functions]
    groups = [[plan] for plan in plans]
    for kind in [type(instance)] if instance is not None else reversed(outline.classes):
        groups += filter(None, [list(class_plans(reader, kind, instance))])
    reach = set(scripts[0].reach) if scripts else set()
    groups.sort(
        key=lambda group: (
            -len(reach.intersection(group[0].functions.values())),
            -len(group[0].functions),
        )
    )
    if reach and groups and not reach.intersection(groups[0][0].functions.values()):
        groups = []
    parts = audit_parts(bench, groups[0]) if groups else None
    if parts and any(entry.outcome.stopped for entry in parts.entries.values()):
        return parts
    result = combined(
        parts, audit_training(bench, rehearsals(reader, scripts[:_MOST_SCRIPTS], instance))
    )
    if result and result.status == "pass":
        return _with_variants(result, _variants(bench, reader, scripts, plans))
    return result


def _through_adapter(bench: Bench, plan: Plan) -> Result | None:
    result = audit_parts(bench, [plan])
    own = set(map(repr, plan.functions.values()))
    for entry in result.entries.values() if result else ():
        if (
            result
            and entry.outcome.crashed
            and any(f.function in own for f in entry.outcome.errors)
        ):
            result.doubt("that is in the adapter, so fill in or correct its line")
    return result


def _course(bench: Bench, reader: Reader, plans: list[Plan], blocks: dict) -> Result:  # type: ignore[type-arg]
    result = audit_course(bench, plans[0], blocks)
    if result.status != "pass":
        return result
    others = (
        audit_course(bench, plan, find_blocks(bench.outline, plan) or blocks) for plan in plans[1:]
    )
    result = _with_variants(result, (other for other in others if not other.crashed))
    return result


def _variants(
    bench: Bench, reader: Reader, scripts: list[Script], plans: list[Plan]
) -> Iterator[Result | None]:
    """The same network as the author also runs it: with other activations, dropout or L2."""
    if not scripts:
        yield from (audit_parts(bench, [plan]) for plan in plans[1:])
        return
    alike = {
        s.variant: s
        for s in reversed(scripts)
        if set(s.reach) == set(scripts[0].reach) and s.site == scripts[0].site
    }
    del alike[scripts[0].variant]
    for script in list(alike.values())[:_MOST_VARIANTS]:
        yield audit_training(
            bench, iter(Rehearsal(bench.outline, s) for s in dict.fromkeys([script.shrunk, script]))
        )


def _with_variants(result: Result, variants: Iterator[Result | None]) -> Result:
    for variant in variants:
        # Courses start from zeros on purpose, to show what goes wrong.
        if variant and variant.status == "fail" and variant.rules != {"symmetric-weights"}:
            return variant
    return result
