"""The words for each fault, in the learner's own names."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from shapecheck.checks.judgement import Doubt, Judgement
from shapecheck.clues import Clue
from shapecheck.diagnosis import places
from shapecheck.diagnosis.chain import chain
from shapecheck.diagnosis.gradients import Cause, causes
from shapecheck.diagnosis.names import Names
from shapecheck.diagnosis.optimisers import slip_finding
from shapecheck.findings import Finding
from shapecheck.gradients.ratios import factor_text
from shapecheck.render.text import listed, shape_text
from shapecheck.rules import RULES

_NEGATED_COST = (
    "the cost has the wrong sign: it is higher for a better output",
    Clue("put a minus in front"),
)
_OWN_EXPRESSION = {
    "softmax-axis",
    "outer-broadcast",
    "log-epsilon",
    "unshifted-softmax",
    "wrap-around",
}

_LATE = Clue("the first step of training is right: this shows from the second on")
DOUBTS: dict[Doubt, str] = {
    "no-objective": "no cost was found, nor a place where the output meets the labels",
    "flat": "the cost does not change with the weights, so its gradient shows nothing",
    "not-finite": "the cost is NaN or infinite even for small weights",
    "no-derivative": "the derivative of one of its operations could not be worked out",
    "no-replay": "its recorded step could not be run again on other weights",
    "shortened": "one step is too long to record whole; try it on fewer or smaller examples",
    "tied": "some windows of its pooling have several largest values, where it has no derivative",
    "in-turns": "its parts are trained in turns, and only the first was checked",
    "other-method": "it does not follow its cost's plain gradient, as it may mean to: it weighs "
    "the examples, solves a system, moves by signs alone, or aims at a prediction of its own",
    "no-examples": "its first batch holds no examples",
    "odd-labels": "the labels that we made up do not fit its output",
    "truncated": "it carries the error back through only some time steps, as it may mean to",
    "unconfirmed": "its gradients look wrong, but a second run did not bear that out",
}


def findings(judgement: Judgement, units: places.Units) -> Iterator[tuple[Cause, Finding]]:
    names = Names(judgement)
    for cause in causes(judgement):
        if cause.fault.slip:
            yield cause, slip_finding(cause.fault, units)
            continue
        finding = _finding(judgement, cause, names, units)
        is_late = judgement.is_late and finding.severity == "error"
        yield cause, replace(finding, notes=(*finding.notes, *[_LATE] * is_late))


def _finding(judgement: Judgement, cause: Cause, names: Names, units: places.Units) -> Finding:
    fault, nodes = cause.fault, cause.location.suspects
    is_cost_sign = fault.rule == "wrong-sign" and fault.stage == "cost"
    rule = RULES[fault.rule]
    headline, advice = _NEGATED_COST if is_cost_sign else (rule.headline, rule.advice)
    words = _words(judgement, cause, names)
    finding = Finding(
        fault.rule,
        headline.format(**words) or rule.summary,
        fault.severity,
        advice.format(**words) or None,
        tensor=_tensor(cause, names),
        label=_label(judgement, cause),
        notes=tuple(map(Clue, _evidence(judgement, cause, names, units))),
        check=fault.stage,
        suspects=places.suspects(nodes, units),
    )
    if not nodes:
        return finding
    updates = (p.after.site.statement for p in fault.parameters if p.after)
    if fault.rule == "wrong-sign" and nodes[0].site.statement in updates:
        finding = replace(finding, check="update")
    found = places.at_node(finding, nodes[0], units, whole=fault.rule not in _OWN_EXPRESSION)
    if fault.rule == "overwritten-gradient":
        found = places.at_copy(finding, nodes[0], units) or found
    return replace(found, label=found.label if found.source else None)


def _tensor(cause: Cause, names: Names) -> str | None:
    if not cause.fault.parameters:
        return None
    parameter = cause.fault.parameters[0]
    is_gradient = cause.fault.stage == "backward"
    return names.gradient(parameter) if is_gradient else names.symbols.get(parameter)


def _words(judgement: Judgement, cause: Cause, names: Names) -> dict[str, object]:
    fault, layers = cause.fault, judgement.layers
    parameter = fault.parameters[0] if fault.parameters else None
    due = cause.location.due or fault.node
    layer = next((x for x in layers[::-1] if due and x.Z.index < due.index), None)
    by_column = bool(layers) and layers[-1].by_column
    return {
        "name": names.of(parameter) if parameter else "",
        "gradient": parameter and f"the gradient of {names.of(parameter)}",
        "shape": parameter and shape_text(parameter.before.shape),
        "after": parameter and parameter.after and shape_text(parameter.after.shape),
        "cost": "the cost" if judgement.has_cost else judgement.loss or "any usual loss",
        "activation": (layer and layer.activation) or "an activation",
        "factor": fault.factor and factor_text(fault.factor),
        "axis": int(by_column),
        "class_axis": int(not by_column),
        "followed": fault.names and fault.names[0],
        "own": fault.names and fault.names[-1],
    }


def _label(judgement: Judgement, cause: Cause) -> str | None:
    fault = cause.fault
    if fault.factor is None:
        return None
    if fault.rule.endswith("-average"):
        m = round(max(fault.factor, 1 / fault.factor))
        return Clue(f"{factor_text(fault.factor)} times what it should be, with m = {m} examples")
    if fault.rule.endswith("-l2"):
        return Clue(f"off by {fault.factor:.3g} times the weights")
    return None


def _evidence(
    judgement: Judgement, cause: Cause, names: Names, units: places.Units
) -> Iterator[str]:
    fault = cause.fault
    yield from chain(cause.location, units)
    if len(fault.parameters) > 1:
        yield f"the same cause affects {listed([names.of(p) for p in fault.parameters[1:]])}"
    if fault.stage == "backward" and fault.parameters and judgement.comparison:
        blamed = {p for each in judgement.errors for p in each.parameters}
        right = [m.parameter for m in judgement.comparison.matches if m.is_right]
        if right := [parameter for parameter in right if parameter not in blamed]:
            gradients = "gradient" + "s" * (len(right) > 1)
            yield f"right: the {gradients} of {listed([names.of(p) for p in right])}"
