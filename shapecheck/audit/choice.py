"""Decide which of a program's networks to audit, and by which routes."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from shapecheck.audit.bench import Bench
from shapecheck.audit.course import audit_course
from shapecheck.audit.loops import check_loops
from shapecheck.audit.result import CERTAIN, OUR_CALL, Result
from shapecheck.audit.routes import audit_parts, audit_training
from shapecheck.audit.weighing import combined
from shapecheck.discovery import (
    EXAMPLES,
    Function,
    Parts,
    Plan,
    Reader,
    Rehearsal,
    Script,
    adapter_plan,
    class_plans,
    find_blocks,
    function_plans,
    rehearsals,
    restored,
    value_role,
)
from shapecheck.source import Program

_MOST_VARIANTS = 4
_MOST_SCRIPTS = 4


def audit_network(bench: Bench, instance: object = None) -> Result | None:
    outline = bench.outline
    if plan := adapter_plan(outline):
        return _through_adapter(bench, plan)
    plans = function_plans(outline, bench.seed) if instance is None else []
    blocks = find_blocks(outline, plans[0]) if plans else {}
    if not blocks:
        return _free_style(bench, plans, instance)
    course = _course(bench, plans, blocks)
    if course.status == "pass" or course.stopped or (course.status == "fail" and _is_usual(course)):
        return course
    # It departs from the course, so the author's own calls have the last word.
    other = _free_style(bench, plans, None)
    status = other.status if other else "unchecked"
    if status == "pass" or (status == "fail" and course.status != "fail"):
        return other
    if (
        course.status == "fail"
        and course.crashed
        and status != "fail"
        and not course.rules & CERTAIN
    ):
        course.doubt(OUR_CALL)
    return course


def _is_usual(course: Result) -> bool:
    """Whether we surely called it as its author does."""
    networks = [exam.network for exam in (course.own, course.exam) if exam]
    return all(isinstance(network, Parts) and network.is_plain for network in networks)


def _course(bench: Bench, plans: list[Plan], blocks: dict[str, Function]) -> Result:
    result = audit_course(bench, plans[0], blocks)
    if result.status != "pass":
        return result
    others = (audit_course(bench, p, find_blocks(bench.outline, p) or blocks) for p in plans[1:])
    result = _with_variants(result, (other for other in others if not other.crashed))
    if result.status == "pass":
        parts = {*blocks.values(), *plans[0].functions.values()}
        bench.verified |= parts
        result.entries |= check_loops(bench, parts)
    return result


def _free_style(bench: Bench, plans: list[Plan], instance: object) -> Result | None:
    outline, reader = bench.outline, Reader(bench.outline)
    scripts = reader.scripts() if instance is None else []
    plans = [plan for plan in plans if "forward" in plan.functions]
    groups = [[plan] for plan in plans]
    for kind in [type(instance)] if instance is not None else reversed(outline.classes):
        groups += filter(None, [list(class_plans(reader, kind, bench.seed, instance))])
    reach = set(scripts[0].reach) if scripts else set()

    def merit(group: list[Plan]) -> tuple[int, int]:
        return len(reach.intersection(group[0].functions.values())), len(group[0].functions)

    best = max(groups, key=merit, default=[])
    in_training = {*reach, *outline.reach_from(reader.trainers())}
    for plan in best:
        cost = plan.functions.get("cost")
        if cost and in_training and not cost.owner and cost not in in_training:
            del plan.functions["cost"]  # a demonstration, or one of several on offer
    with _example_counts(outline.program, lend=bool(scripts)):
        parts = audit_parts(bench, best) if best and (not reach or merit(best)[0]) else None
    if parts and parts.stopped:
        return parts
    training = audit_training(bench, rehearsals(reader, scripts[:_MOST_SCRIPTS], instance))
    result = combined(parts, training)
    if result and result.exam:
        result.left_out = _other_networks(groups, result.exam.network.ran)
    if result and result.status == "pass":
        return _with_variants(result, _variants(bench, scripts, plans))
    return result


def _other_networks(groups: list[list[Plan]], ran: list[Function]) -> list[str]:
    backwards = (group[0].functions.get("backward") for group in groups)
    others = [f for f in backwards if f and f.owner and f not in ran and "Y" in f.takes]
    return [f.owner.__name__ for f in others if f.owner and "loss" not in repr(f).lower()]


@contextmanager
def _example_counts(program: Program, *, lend: bool) -> Iterator[None]:
    """Lend a script's `m` a value. Whether it may be read is for the training step to tell."""
    counts = {name: EXAMPLES for name in program.script_variables if value_role(name) == "m"}
    with restored(program.namespaces):
        for namespace in program.namespaces if lend else ():
            namespace.update(counts)
        yield


def _through_adapter(bench: Bench, plan: Plan) -> Result | None:
    result = audit_parts(bench, [plan])
    own = set(map(repr, plan.functions.values()))
    errors = (f for e in result.entries.values() for f in e.outcome.errors) if result else ()
    if result and result.crashed and any(finding.function in own for finding in errors):
        result.doubt("that is in the adapter, so fill in or correct its line")
    return result


def _variants(bench: Bench, scripts: list[Script], plans: list[Plan]) -> Iterator[Result | None]:
    """The same network as the author also runs it: with other activations, dropout or L2."""
    if not scripts:
        yield from (audit_parts(bench, [plan]) for plan in plans[1:])
        return
    main = scripts[0]
    alike = {
        s.variant: s for s in scripts if set(s.reach) == set(main.reach) and s.site == main.site
    }
    del alike[main.variant]
    for script in list(alike.values())[:_MOST_VARIANTS]:
        versions = dict.fromkeys([script.shrunk, script])
        yield audit_training(bench, (Rehearsal(bench.outline, version) for version in versions))


def _with_variants(result: Result, variants: Iterable[Result | None]) -> Result:
    for variant in variants:
        # Courses start from zeros on purpose, to show what goes wrong.
        if variant and variant.status == "fail" and variant.rules != {"symmetric-weights"}:
            return variant
    return result
