"""The words for each fault, in the learner's own names."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from shapecheck.checks.judgement import Doubt, Judgement
from shapecheck.diagnosis import places
from shapecheck.diagnosis.chain import chain
from shapecheck.diagnosis.gradients import Cause, causes
from shapecheck.diagnosis.names import Names
from shapecheck.diagnosis.optimisers import slip_finding
from shapecheck.findings import Finding
from shapecheck.gradients.ratios import factor_text
from shapecheck.render.text import listed, shape_text

_GRADIENT = "the gradient of {name} "
# Each rule's headline and help.
_TEXTS: dict[str, tuple[str, str | None]] = {
    "wrong-gradient": (
        _GRADIENT + "is not the derivative of {cost}",
        "compare this step of the backward pass with the forward step that it undoes",
    ),
    "missing-slope": (
        "the error skips the derivative of {activation} on its way back to {name}",
        "multiply it, element by element, by the activation's derivative",
    ),
    "wrong-slope": (
        "the error on its way back to {name} meets a wrong derivative of {activation}",
        "check the derivative's formula, and whether it is given the activation's input or its "
        "output",
    ),
    "softmax-slope": (
        "softmax is given an elementwise derivative",
        "each output of softmax depends on every input; with cross-entropy, the error of its "
        "input is simply the output minus the labels",
    ),
    "missing-average": (
        _GRADIENT + "is m times too large",
        "it is a sum over the examples where the others are means: divide it by m",
    ),
    "extra-average": (
        _GRADIENT + "is m times too small",
        "it is divided by the number of examples once more than it should be",
    ),
    "wrong-factor": (
        _GRADIENT + "is {factor} times what it should be",
        "look for a constant, a size or a learning rate that this parameter gets and the others "
        "do not, or the other way round",
    ),
    "wrong-sign": (
        "{name} moves uphill, so the cost grows",
        "look for labels minus output where output minus labels belongs, or + where - belongs",
    ),
    "missing-l2": (
        _GRADIENT + "lacks some of the cost's L2 term",
        "c * sum(W**2) in the cost adds 2 * c * W to the gradient",
    ),
    "extra-l2": (
        _GRADIENT + "has an L2 term that the cost lacks",
        "penalise the same arrays, with the same constant, in the cost and in the gradient",
    ),
    "zero-gradient": (
        _GRADIENT + "is all zeros, so it never learns",
        "check that the backward pass reaches this layer, and that its result is stored",
    ),
    "nan-gradient": (
        _GRADIENT + "holds NaN or infinity",
        "look for 0/0, the log of 0, or an exp that overflows",
    ),
    "summed-over-all-axes": (
        _GRADIENT + "is one number for the whole layer",
        "each unit needs its own: sum over the examples only, with axis={axis}",
    ),
    "gradient-shape": (
        _GRADIENT + "does not have its shape, {shape}",
        "in a sum over the examples, use axis={axis} and check keepdims",
    ),
    "missing-gradient": ("{name} has no gradient", "the backward pass must reach every layer"),
    "early-update": (
        "{name} is updated before the error has passed back through it",
        "work out the error of the layer below first, and change the weights afterwards",
    ),
    "stale-gradient": (
        _GRADIENT + "is added to the last step's",
        "set it back to zero before each step",
    ),
    "lost-carry": (
        "no error is carried back through {name} to the time step before",
        "add to each step's error what the next step sends back through these weights",
    ),
    "overwritten-gradient": (
        _GRADIENT + "comes from only one of its uses",
        "add each use's share to the total with +=, rather than replace the total",
    ),
    "lost-examples": (
        "only some examples of a batch move {name}",
        "add each example's gradient to the total, rather than replace the total",
    ),
    "no-update": (
        "training leaves {name} as it is",
        "subtract the learning rate times the gradient, and store the result where the next "
        "forward pass reads it",
    ),
    "restarted-training": (
        "{name} is drawn anew in every step, so nothing that is learned is kept",
        "make the weights once, before the training loop",
    ),
    "update-after-loop": (
        "{name} is updated only once, after the loop has ended",
        "indent the update, so that it is part of every turn of the loop",
    ),
    "unshifted-softmax": (
        "softmax overflows for inputs above 709",
        "subtract each example's largest input before exp; the result stays the same",
    ),
    "overwritten-value": (
        "{name} is replaced by its step, and not moved by it",
        "subtract the step from it: -=, where =- would only store the step's negative",
    ),
    "skipped-update": (
        "{name} is never updated",
        "update every layer's weights and bias, and store each result",
    ),
    "update-changes-shape": (
        "the update changes the shape of {name} from {shape} to {after}",
        "its gradient must have its shape: sum over the examples, and check keepdims",
    ),
    "nan-update": (
        "the update turns {name} into NaN or infinity",
        "look for a division by 0; Adam's step counter must be 1, not 0, in the first step",
    ),
    "wrong-update": (
        "the update makes {name} grow, even with no gradient",
        "weight decay must shrink the weights: check the sign of that term",
    ),
    "unused-parameter": (
        "this bias has a gradient, but the forward pass never adds it",
        "add the bias in the forward pass",
    ),
    "symmetric-weights": (
        "all of {name} starts as one number, so the layer's units stay alike",
        "draw the weights at random; only biases may start at zero",
    ),
    "nan-weights": ("{name} starts as NaN or infinity", "check the scale of the first weights"),
    "softmax-axis": (
        "softmax does not make each example's outputs add up to 1",
        "sum over the classes only: axis={class_axis}, with keepdims=True",
    ),
    "dropout-scale": (
        "with dropout the output is on average {factor} times what it is without",
        "divide by the share of units that is kept, and check which way round the comparison is",
    ),
    "missing-activation": (
        "no activation stands between {name} and the next layer",
        "two layers in a row can learn no more than one, so put ReLU or tanh between them",
    ),
    "outer-broadcast": (
        "every output is compared with every label, not with its own",
        "give the labels the shape of the output, with reshape",
    ),
    "cost-mismatch": (
        "the cost is {own}, but the gradients are those of {followed}",
        "use one loss for both: change the cost, or the line where the backward pass starts",
    ),
    "wrong-cost": (
        "this is not the cost that the gradients belong to, which is {followed} of the output",
        "check its formula, and that it is given the last layer's output",
    ),
    "log-epsilon": (
        "the cost adds a small number inside a log, which the gradient leaves out",
        "this is usual, and was allowed for",
    ),
}
_NEGATED_COST = (
    "the cost has the wrong sign: it is higher for a better output",
    "put a minus in front",
)
_OWN_EXPRESSION = {
    "softmax-axis",
    "outer-broadcast",
    "log-epsilon",
    "unshifted-softmax",
}

_LATE = "the first step of training is right: this shows from the second on"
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
    "the examples, solves a system, or aims at a prediction of its own",
    "no-examples": "its first batch holds no examples",
    "half-updated": "it crashes before its first update has reached every layer",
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
    headline, advice = _NEGATED_COST if is_cost_sign else _TEXTS[fault.rule]
    words = _words(judgement, cause, names)
    finding = Finding(
        fault.rule,
        headline.format(**words),
        fault.severity,
        advice and advice.format(**words),
        tensor=_tensor(cause, names),
        label=_label(judgement, cause),
        notes=tuple(_evidence(judgement, cause, names, units)),
        check=fault.stage,
        suspects=places.suspects(nodes, units),
    )
    if not nodes:
        return finding
    updates = (p.after.site.statement for p in fault.parameters if p.after)
    if fault.rule == "wrong-sign" and nodes[0].site.statement in updates:
        finding = replace(finding, check="update")
    found = places.at_node(finding, nodes[0], units, whole=fault.rule not in _OWN_EXPRESSION)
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
    due = cause.location.due
    layer = next((x for x in layers[::-1] if due and x.Z.index < due.index), None)
    by_column = bool(layers) and layers[-1].by_column
    return {
        "name": names.of(parameter) if parameter else "",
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
        return f"{factor_text(fault.factor)} times what it should be, with m = {m} examples"
    if fault.rule.endswith("-l2"):
        return f"off by {fault.factor:.3g} times the weights"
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
            yield f"right: the gradients of {listed([names.of(p) for p in right])}"
