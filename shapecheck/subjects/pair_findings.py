"""The findings of one call of a pair, each at its line."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import replace

from shapecheck.checks.pairs import PairVerdict
from shapecheck.clues import Clue
from shapecheck.diagnosis import crashes, places
from shapecheck.diagnosis.names import variable
from shapecheck.diagnosis.pairs import cause
from shapecheck.diagnosis.places import Units
from shapecheck.drivers import unavoidable
from shapecheck.drivers.functions import Function
from shapecheck.drivers.names import MASK_DRAWS
from shapecheck.drivers.pairs.finding import FunctionPair
from shapecheck.findings import Finding
from shapecheck.gradients.pairs import wording
from shapecheck.gradients.pairs.comparison import PairComparison
from shapecheck.gradients.pairs.judging import PairJudgement
from shapecheck.gradients.pairs.properties import ForwardFault
from shapecheck.recording.nodes import CodePlace, Node
from shapecheck.source.syntax import called_name
from shapecheck.subjects.runs import Runner

_LARGEST_CONSTANT = 4  # a larger number on a line that fails is a size, which our call lacks


def at_definition(finding: Finding, function: Function, pair: FunctionPair) -> Finding:
    place = pair.outline.execution.place(function.location[0], function.node.lineno)
    return replace(finding, function=function.title, **(place._asdict() if place else {}))


def errors(
    judgement: PairJudgement,
    pair: FunctionPair,
    runner: Runner,
    cleared: Collection[Function],
    is_ours: bool,
) -> list[Finding]:
    """Return what one call proves. The `cleared` functions are other pairs', which are right.

    `is_ours` says that we made the call up.
    """
    if judgement.comparison and judgement.wrong:
        return [_of_gradients(judgement.comparison, pair, runner, cleared)]
    raised = judgement.raised
    if raised is None:
        return []
    is_fair = raised.where == "backward" and bool(judgement.guess and judgement.guess.is_named)
    finding = crashes.explained(raised.error, pair.outline.execution)
    is_clash = finding.rule == "shape-mismatch" and not (is_ours and _has_size(raised.error, pair))
    if (is_fair and is_clash) or is_unavoidable(raised.error, pair):
        return [replace(finding, check=raised.where)]
    return []


def is_unavoidable(error: Exception, pair: FunctionPair) -> bool:
    """Return whether any call would raise this.

    In a call that we made up, only the layer itself and what it names outright are certain.
    """
    if isinstance(error, AttributeError):
        is_certain = type(error.obj) is pair.owner
    else:
        name = re.escape(str(error).partition("()")[0].rpartition(".")[2])
        is_certain = bool(
            re.search(rf"(np\.|self\.|[^.\w]){name}\([^*]", pair.failing_lines(error))
        )
    execution = pair.outline.execution
    return unavoidable.is_unavoidable(error, execution, is_our_call=True, is_certain=is_certain)


def _has_size(error: Exception, pair: FunctionPair) -> bool:
    lines = [entry.location for entry in pair.traceback(error)]
    nodes = (node for f in pair.functions if f.holds_any(lines) for node in f.nodes)
    numbers = (getattr(node, "value", 0) for node in nodes)
    return any(type(number) is int and number > _LARGEST_CONSTANT for number in numbers)


def _of_gradients(
    found: PairComparison, pair: FunctionPair, runner: Runner, cleared: Collection[Function]
) -> Finding:
    function, units = pair.last_pass, pair.outline.execution.units
    site = CodePlace(function.location[0], function.node, function.node, function.title)
    wrong, location = cause(found, runner.recorder, runner.steps, site)
    finding, last = wording.finding(found, wrong), location.last_right
    if not location.suspects:
        return at_definition(finding, function, pair)
    if last and last.site.statement is not location.suspects[0].site.statement:
        note = f"{variable(last) or 'the value'} on line {last.site.node.lineno} is still right"
        finding = replace(
            finding, notes=(Clue(f"{note}; the mistake comes after it"), *finding.notes)
        )
    finding = replace(finding, suspects=places.suspects(location.suspects, units))
    return _outside(cleared, finding, location.suspects[0], units)


def _outside(cleared: Collection[Function], finding: Finding, node: Node, units: Units) -> Finding:
    """Return the finding at a node, or at its call if its own function has proved to be right."""
    lines = [(node.site.filename, node.site.node.lineno), *node.callers]
    for filename, line in lines:
        if not any(f.holds_any([(filename, line)]) for f in cleared):
            break
    if (filename, line) == lines[0] or filename not in units:
        return places.at_node(finding, node, units)
    function = places.function_at(units[filename], line)
    return replace(finding, function=function, suspects=(), **units[filename].place(line)._asdict())


def of_forward(fault: ForwardFault, pair: FunctionPair) -> Finding:
    finding, forward = wording.of_forward(fault), pair.forward
    draws = [call for call in forward.calls if called_name(call) in MASK_DRAWS]
    if fault.rule != "dropout-scale" or not draws:
        return at_definition(finding, forward, pair)
    unit = pair.outline.execution.units.get(forward.location[0])
    return places.placed(finding, unit, draws[0], forward.title)


def reason(verdict: PairVerdict) -> str:
    """Return why a pair with no error has not passed."""
    judgement = verdict.judgement
    if judgement and judgement.doubt:
        return wording.DOUBTS[judgement.doubt]
    error = judgement.raised.error if judgement and judgement.raised else verdict.error
    way = "give it an input of your own with check_layer"
    if error is None:
        return f"we could not make out how to call it; {way}"
    message = crashes.explained(error, verdict.pair.outline.execution).message
    return f"{message}; but that may come from how we called it, so {way}"
