"""Each autograd engine as a subject."""

from __future__ import annotations

import ast
import operator
from collections.abc import Iterator
from dataclasses import replace

from shapecheck.checks.autograd import OperatorTrial, gives_gradients, has_idle_backward, trials
from shapecheck.checks.operators import OperatorCase
from shapecheck.clues import Clue
from shapecheck.diagnosis import places
from shapecheck.diagnosis.crashes import explained
from shapecheck.drivers.outline import Outline
from shapecheck.drivers.pairs.engines import Engine, engines
from shapecheck.drivers.unavoidable import is_unavoidable
from shapecheck.findings import Finding, Suspect
from shapecheck.isolation import Steps, Stopped
from shapecheck.recording.nodes import Caller
from shapecheck.render.text import listed
from shapecheck.source.syntax import spans, statements
from shapecheck.subjects.results import Result

_SECONDS = 4.0
_EVERYWHERE = ("__add__", "__mul__", "backward")  # every other trial relies on these
_TEXTS = {
    "value": (
        "wrong-operator-value",
        "{text} does not have the value that NumPy gives it",
        Clue("check the formula; in a method such as __rsub__, self is the operand on the right"),
    ),
    "gradient": (
        "wrong-gradient",
        "in {text}, the gradient of {operand} is not the derivative",
        Clue(
            "add the local derivative times the result's gradient, summed over any broadcast axes"
        ),
    ),
    "overwritten": (
        "overwritten-gradient",
        "in {text}, the gradient of {operand} is wrong when {operand} is used twice",
        "add to the gradient with +=, since each use of a value gives a share of it",
    ),
    "idle": (
        "zero-gradient",
        "in {text}, the backward pass leaves every gradient at zero",
        Clue(
            "list the nodes that lead to the result, set its gradient to 1, "
            "and visit them in reverse"
        ),
    ),
    "order": (
        "backward-order",
        "the gradients are wrong when a result is used twice, as in {text}",
        Clue("visit each node once, and only after all the nodes that use it"),
    ),
}


def of_engine(outline: Outline, kind: type, steps: Steps, seed: int) -> Result:
    result, tried = Result(kind.__name__, "autograd", "guessed"), list[OperatorTrial]()
    try:
        with steps.step(kind.__name__, _SECONDS):
            engine = next(filter(gives_gradients, engines(outline, kind)), None)
            tried += trials(engine, outline, seed) if engine else []
            idle = None if engine else next(filter(has_idle_backward, engines(outline, kind)), None)
    except Stopped:
        idle = None
        engine = None
    if idle:
        trial = OperatorTrial(OperatorCase("a + b", idle.backward.name, operator.add), "idle")
        line = idle.backward.location[0], idle.backward.node.lineno
        return replace(result, findings=[_finding(trial, [line], outline)])
    broken = list(_never_running(tried, kind, outline))
    tried = [trial for trial in tried if trial.problem != "refused"]
    if engine is None or not tried:
        result.open_stages = {"backward": "we could not take a gradient with it, even of a + b"}
        return result
    result.findings = [*_findings(engine, tried, outline), *broken]
    methods = dict.fromkeys(t.case.method.strip("_") for t in tried if t.case.method != "backward")
    result.found = [f"compared the values and gradients of {listed(list(methods))}"]
    return result


def _never_running(tried: list[OperatorTrial], kind: type, outline: Outline) -> Iterator[Finding]:
    """Yield an error for each operator that crashes on all its operands, and not on purpose."""
    found: dict[object, Finding] = {}
    for name, method in outline.methods[kind].items():
        own = [trial for trial in tried if trial.case.method == name == method.node.name]
        is_usual = any(trial.case.definition for trial in own)
        errors = [t.error for t in own if t.problem == "refused"]
        slips = NameError | (TypeError | AttributeError | RecursionError if is_usual else NameError)
        if own and len(errors) == len(own) and all(isinstance(e, slips) for e in errors):
            finding = _finding(own[0], [], outline)
            is_ours = isinstance(own[0].error, NameError) and not is_unavoidable(
                own[0].error, outline.execution, is_our_call=True
            )
            if finding.source and not finding.source.strip().startswith("raise") and not is_ours:
                found.setdefault((finding.file, finding.cell, finding.line), finding)
    yield from found.values()


def _findings(engine: Engine, tried: list[OperatorTrial], outline: Outline) -> Iterator[Finding]:
    blamed: set[Caller] = set()
    methods: set[str] = set()
    broadcasts = any(t.case.broadcasts and len(t.case.shapes) > 1 and not t.problem for t in tried)
    cleared = {line for trial in tried if not trial.problem for line in trial.backward}
    sound = {line for t in tried if t.case.method in _EVERYWHERE for line in t.forward}
    for trial in tried:
        if not trial.problem or trial.case.method in methods:
            continue
        if blamed & {*trial.forward, *trial.backward}:
            continue  # it is made of an operator that is wrong
        if trial.case.broadcasts and not broadcasts and trial.problem != "value":
            continue  # it never undoes a broadcast, and leaves that to whoever uses it
        lines = _suspects(engine, trial, cleared, outline)
        yield _finding(trial, lines, outline)
        if trial.case.method in _EVERYWHERE and not trial.case.broadcasts:
            return
        blamed.update(lines[:1], set(trial.forward) - sound if trial.problem == "value" else ())
        methods.add(trial.case.method)


def _suspects(
    engine: Engine, trial: OperatorTrial, cleared: set[Caller], outline: Outline
) -> list[Caller]:
    """Return the lines that work out a value or a gradient, and that no right trial has run."""
    named = {f.name: f for f in outline.functions if not f.owner} | outline.methods[engine.kind]
    own = named.get(trial.case.method, engine.backward)
    computing = {
        (filename, node.lineno)
        for filename, tree in outline.trees.items()
        for node in statements(tree.body, into_definitions=True)
        if isinstance(node, ast.AugAssign | ast.Assign | ast.Return)
    }
    ran = [
        x
        for x in dict.fromkeys(trial.forward if trial.problem == "value" else trial.backward)
        if x in computing
    ]
    inside = [x for x in ran if x[0] == own.location[0] and spans(own.node, x[1])]
    made = named.get("__init__")  # each operator runs it, so it is never the one at fault
    new = [x for x in ran if x not in cleared and not (made and spans(made.node, x[1]))]
    if trial.case.method == "backward":
        inside = new = []
    found = (
        [line for line in inside if line in new]
        or inside
        or (new if trial.problem != "value" else [])
    )
    return found[:: -1 if trial.operand else 1] or [(own.location[0], own.node.lineno)]


def _finding(trial: OperatorTrial, lines: list[Caller], outline: Outline) -> Finding:
    execution = outline.execution
    if trial.error is not None:
        finding = explained(trial.error, execution)
        return replace(
            finding, message=f"in {trial.case.text}, {finding.message}", check="backward"
        )
    problem = "order" if trial.case.method == "backward" and trial.backward else trial.problem
    rule, headline, advice = _TEXTS[problem or ""]
    message = headline.format(text=trial.case.text, operand="ab"[trial.operand])
    where = [execution.units[filename].place(line) for filename, line in lines]
    return Finding(
        rule,
        message,
        help=advice,
        function=places.function_at(execution.units[lines[0][0]], lines[0][1]),
        check="forward" if problem == "value" else "backward",
        suspects=tuple(Suspect(*place[:3]) for place in where[:5]) if len(where) > 1 else (),
        **where[0]._asdict(),
    )
