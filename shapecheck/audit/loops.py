"""The course's training loops: right parts can be called wrongly, or their results be lost."""

from dataclasses import replace

from shapecheck.audit.bench import Bench, Outcome
from shapecheck.audit.habits import at_node
from shapecheck.audit.result import Entry
from shapecheck.audit.routes import audit_training
from shapecheck.discovery import Function, Reader, Rehearsal
from shapecheck.findings import Finding
from shapecheck.source.syntax import assigned, names_in

# A loop that is written for two layers leaves our third one idle.
_OF_OUR_SIZES = {"unused-parameter", "leaked-global"}
_SHOW_IN_ANY_STEP = {"wrong-sign", "nan-update", "no-update"}


def check_loops(bench: Bench, parts: set[Function]) -> dict[str, Entry]:
    outline, reader = bench.outline, Reader(bench.outline)
    helpers = outline.reach_from(parts)
    entries: dict[str, Entry] = {}
    for function in outline.members(None):
        trains = {"X", "Y"} <= set(function.takes) and len(parts & set(outline.reach(function))) > 1
        if trains and function not in helpers and function.role != "aside":
            entry = reader.site_in(function) and _check_loop(bench, reader, function)
            entries |= {function.name: entry} if entry else {}
    return entries


def _check_loop(bench: Bench, reader: Reader, function: Function) -> Entry | None:
    if finding := _starts_over(bench, reader, function):
        return Entry("update", Outcome([finding], distance=1.0), [function])
    found = audit_training(bench, [Rehearsal(bench.outline, reader.of_trainer(function))])
    if not found or not found.exam or found.crashed or found.rules & _OF_OUR_SIZES:
        return None
    wrong = next((entry for entry in found.entries.values() if entry.outcome.errors), None)
    if wrong is None:
        return Entry("update", Outcome()) if found.status == "pass" else None
    if "adaptive" in found.exam.network.traits and not found.rules & _SHOW_IN_ANY_STEP:
        return None
    culprit = found.exam.function("update")
    culprit = (
        culprit
        if culprit and culprit.role == "update" and culprit not in bench.verified
        else function
    )
    outcome = replace(wrong.outcome, findings=[bench.at(wrong.outcome.errors[0], culprit)])
    return replace(wrong, stage="update", outcome=outcome, suspects=[culprit, function])


def _starts_over(bench: Bench, reader: Reader, function: Function) -> Finding | None:
    site = reader.site_in(function)
    if not (function.node and site and site.body and site.function == function.name):
        return None
    inits = {f.name for f in bench.outline.functions if f.role == "init"}
    loops = (n for n in function.node.body if n.lineno < site.body.start <= (n.end_lineno or 0))
    for node in (node for loop in loops for node in getattr(loop, "body", ())):
        if "parameters" in assigned(node) and names_in(node) & inits:
            message = "the parameters are made afresh in every iteration, so each step is lost"
            finding = Finding("no-update", message, help="initialise them once, before the loop")
            return at_node(bench, finding, function, node)
    return None
