"""A result as a report: the checks, each finding once, what was found, and the tables."""

import re
from dataclasses import replace

from shapecheck.audit.bench import Bench, Outcome
from shapecheck.audit.dimensions import dimension_table
from shapecheck.audit.examination import Examination
from shapecheck.audit.lines import pointed
from shapecheck.audit.result import Entry, Result
from shapecheck.audit.whole import blocked_by
from shapecheck.discovery import BLOCKS, STAGE_OF_ROLE, Parts, adapter_template, function_role
from shapecheck.findings import Check, Finding, Report, Stage
from shapecheck.rules import shapes

_NETWORK_ROLES: dict[str | None, Stage] = STAGE_OF_ROLE | {"train": "backward"}
_ABOUT_SHAPES = {rule.name for rule in shapes.RULES} | {
    "gradient-shape",
    "transposed-gradient",
    "wrong-axis",
    "update-changes-shape",
}
_DECISIVE: tuple[Stage, ...] = ("forward", "backward")
_NOT_MADE_OUT = "we could not make out how this network is built and trained"
NO_NETWORK = "no neural network was found: nothing here looks like a forward or a backward pass"


def write_up(bench: Bench, result: Result, target: str, file: str) -> Report:
    _add_syntax_errors(bench, result)
    if not result.entries:
        roles = {f.role for f in bench.outline.functions if f.name != "__init__"}
        reason = _NOT_MADE_OUT if roles & _NETWORK_ROLES.keys() else NO_NETWORK
        result.entries = {stage: Entry(stage, Outcome(reason=reason)) for stage in _DECISIVE}
    own = result.own or result.exam
    dimensions = dimension_table(own) if own and not result.stopped else ()
    if dimensions and all(row.ok for row in dimensions) and not result.crashed:
        result.entries["dimensions"] = Entry(None, Outcome())
    elif not result.rules & _ABOUT_SHAPES:
        dimensions = ()  # a layout of the author's own, which is not the fault
    found = tuple(_found(result.exam, result.left_out)) if result.exam else ()
    checks = tuple(_check(name, entry) for name, entry in result.entries.items())
    rows = own.rows if own else ()
    report = Report(target, checks, _findings(bench, result), found, dimensions, rows, bench.seed)
    return _with_adapter(bench, report, file) if report.verdict == "unchecked" else report


def _check(name: str, entry: Entry) -> Check:
    reason = None if entry.outcome.errors else entry.outcome.reason
    return Check(name, entry.outcome.status, reason, entry.stage in _DECISIVE, entry.stage)


def _findings(bench: Bench, result: Result) -> tuple[Finding, ...]:
    """The loader's notes, and then each of ours once."""
    ours: dict[Finding, Finding] = {}
    for name, entry in result.entries.items():
        for finding in entry.outcome.findings:
            finding = pointed(bench, replace(finding, check=None), entry)
            ours.setdefault(finding, replace(finding, check=name))
    broken = {(f.file, f.cell, f.line) for f in ours if f.rule == "syntax-error"}
    notes = [f for f in bench.outline.program.findings if (f.file, f.cell, f.line) not in broken]
    return (*notes, *ours.values())


def _add_syntax_errors(bench: Bench, result: Result) -> None:
    """A function that Python cannot read is an error, unless the network does without it."""
    outline = bench.outline
    text = "\n".join(unit.text for unit in outline.program.units) if outline.program.broken else ""
    checked = {entry.stage for entry in result.entries.values()} if result.status == "pass" else ()
    for piece in outline.program.broken:
        for name in piece.names:
            short = name.rpartition(".")[2]
            stage = _NETWORK_ROLES.get(function_role(short))
            is_lost = not any(repr(function) == name for function in outline.functions)
            if stage and stage not in checked and is_lost and re.search(rf"def\s+{short}\b", text):
                for entry in result.entries.values():
                    if piece.finding in entry.outcome.findings:
                        entry.outcome = Outcome(reason=blocked_by(short))
                before = result.entries.get(stage, Entry(stage, Outcome())).outcome.errors
                result.entries[stage] = Entry(
                    stage, Outcome([*before, piece.finding], crashed=True)
                )


def _found(exam: Examination, left_out: list[str]) -> list[str]:
    network, form = exam.network, exam.network.form
    weights = network.weights
    facts = [f"{network.describe()}, with {form}"]
    if weights.layers:
        sizes = [
            form.n_x,
            *(weights.initial[layer.W].shape[layer.turned] for layer in weights.layers),
        ]
        shown = sizes if len(sizes) <= 8 else [*sizes[:3], "...", *sizes[-2:]]
        text = f"tried at layer sizes [{', '.join(map(str, shown))}] with m = {exam.batch.m}"
        if exam.activations:
            text += f"; the forward pass is the reference's for {', '.join(exam.activations[-8:])}"
        facts.append(text)
        if renamed := weights.renamed():
            facts.append(
                "in this report, " + ", ".join(renamed[:4]) + ", and so on" * (len(renamed) > 4)
            )
    if "gradients" not in network.traits and exam.rows:
        facts.append("the gradients were read from the change of the weights in one step")
    if exam.implied and not exam.has_cost:
        facts.append(f"with no cost to go by, {exam.implied.name} was assumed")
    if isinstance(network, Parts) and network.used & {"lambd", "keep_prob", "drop_prob"}:
        facts.append("regularisation was switched on")
    if left_out:
        facts.append(
            f"not checked: {', '.join(left_out)}; check an object of it, or a file of its own"
        )
    return facts


def _with_adapter(bench: Bench, report: Report, file: str) -> Report:
    reasons = [check.reason or "" for check in report.checks if check.decisive]
    explained = (NO_NETWORK, "not installed", "was found", "the adapter", "all else is right")
    if any(text in reason for reason in reasons for text in explained[:2] + explained[3:]) or (
        any(check.name in BLOCKS for check in report.checks)
        and any("was found" in reason for reason in reasons)
    ):
        return report
    note = Finding(
        "needs-adapter",
        "a few lines can show us how to call this network",
        "note",
        "save this as adapter.py beside it, fill in any ..., and check that file:\n"
        + adapter_template(bench.outline, file),
    )
    return replace(report, findings=(*report.findings, note))
