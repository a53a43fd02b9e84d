"""Decide which of a program's networks to audit, and by which routes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from shapecheck.audit.bench import Bench, Outcome
from shapecheck.audit.course import audit_course
from shapecheck.audit.other import CERTAIN, OUR_CALL, audit_parts, audit_training, combined
from shapecheck.audit.result import Entry, Result
from shapecheck.discovery import (
    EXAMPLES,
    Function,
    Outline,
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

_MOST_VARIANTS = 4
_MOST_SCRIPTS = 4
_OF_OUR_SIZES = {"unused-parameter", "leaked-global"}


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
    if other and (other.status == "pass" or (other.status == "fail" and course.status != "fail")):
        return other
    if course.status == "fail" and course.crashed and not course.rules & CERTAIN:
        if not (other and other.status == "fail"):
            course.doubt(OUR_CALL)
    return course


def _is_usual(course: Result) -> bool:
    network = course.exam.network if course.exam else None
    return network is None or (isinstance(network, Parts) and network.is_plain)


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

    best = max(groups, key=merit, default=None)
    in_training = {*reach, *outline.reach_from(reader.trainers())}
    for plan in best or ():
        cost = plan.functions.get("cost")
        if cost and in_training and not cost.owner and cost not in in_training:
            del plan.functions["cost"]  # a demonstration, or one of several on offer
    with _example_counts(outline if scripts else None):
        parts = audit_parts(bench, best) if best and (not reach or merit(best)[0]) else None
    if parts and parts.stopped:
        return parts
    training = audit_training(bench, rehearsals(reader, scripts[:_MOST_SCRIPTS], instance))
    result = combined(parts, training)
    if result and result.status == "pass":
        return _with_variants(result, _variants(bench, scripts, plans))
    return result


@contextmanager
def _example_counts(outline: Outline | None) -> Iterator[None]:
    """Lend a script's `m` a value. Whether it may be read is for the training step to tell."""
    if outline is None:
        yield
        return
    program = outline.program
    counts = {name: EXAMPLES for name in program.script_variables if value_role(name) == "m"}
    with restored(program.namespaces):
        for namespace in program.namespaces:
            namespace.update(counts)
        yield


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


def _course(bench: Bench, plans: list[Plan], blocks: dict[str, Function]) -> Result:
    result = audit_course(bench, plans[0], blocks)
    if result.status != "pass":
        return result
    others = (
        audit_course(bench, plan, find_blocks(bench.outline, plan) or blocks) for plan in plans[1:]
    )
    result = _with_variants(result, (other for other in others if not other.crashed))
    if result.status == "pass":
        _add_training_loops(bench, result, {*blocks.values(), *plans[0].functions.values()})
    return result


def _add_training_loops(bench: Bench, result: Result, parts: set[Function]) -> None:
    """Right parts can still be called wrongly, or their results thrown away."""
    reader = Reader(bench.outline)
    for function in bench.outline.members(None):
        if function in parts or function.role == "aside" or not {"X", "Y"} <= set(function.takes):
            continue
        if len(parts.intersection(bench.outline.reach(function))) < 2 or not reader.site_in(
            function
        ):
            continue
        if function in bench.outline.reach_from(parts):
            continue
        script = reader.of_trainer(function)
        found = audit_training(bench, iter([Rehearsal(bench.outline, script)]))
        is_plain = found and found.exam and not found.exam.network.traits & {"adaptive", "guessed"}
        if found and is_plain and not found.crashed and not found.rules & _OF_OUR_SIZES:
            wrong = [entry for entry in found.entries.values() if entry.outcome.errors]
            findings = [bench.at(entry.outcome.errors[0], function) for entry in wrong[:1]]
            entry = (
                replace(wrong[0], stage="update", suspects=[function])
                if wrong
                else Entry("update", Outcome())
            )
            if wrong or found.status == "pass":
                result.entries[function.name] = replace(
                    entry, outcome=replace(entry.outcome, findings=findings)
                )


def _variants(bench: Bench, scripts: list[Script], plans: list[Plan]) -> Iterator[Result | None]:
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
