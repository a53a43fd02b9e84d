"""Faults that the flow of the data shows by itself, with no experiment."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from shapecheck.checks.points import generic_point, other_operand
from shapecheck.checks.root_causes import wrapped_integers
from shapecheck.checks.versions import meets_list
from shapecheck.clues import Clue
from shapecheck.diagnosis.places import at_node
from shapecheck.findings import Check, Finding, Report, Severity
from shapecheck.learning import examples, prediction
from shapecheck.learning.changes import number
from shapecheck.learning.network import Network, own_training
from shapecheck.learning.progress import LEAST_STEPS
from shapecheck.recording.nodes import Array, Node, ancestors, in_order
from shapecheck.recording.replay import Replay, ReplayError
from shapecheck.rules import RULES
from shapecheck.subjects.results import Result

if TYPE_CHECKING:
    from shapecheck.learning.following import Trial

CHECK = "learning"
_DRAWS, _LARGE_WEIGHTS = 24, 5.0  # times their usual size
_MARGIN = 0.2  # a label that is nearer to the range than this can almost be reached
_PROBABILITIES = "sigmoid", "softmax"
_SHOWN = 4  # indices
_AS_TRAINED = Clue("predict with the same forward pass that you train with")
_DIFFERENCES = {
    "activation": ("{layer} was trained with {trained}, but predicts with {used}", _AS_TRAINED),
    "no-bias": ("{layer} was trained with a bias, but predicts without it", _AS_TRAINED),
    "bias-on-weights": (
        "to predict, {layer} adds its bias to the weights, and not to their product",
        Clue("check the brackets: multiply by the weights first, and then add the bias"),
    ),
    "crossed-bias": (
        "to predict, {layer} adds a row to a column, and gets shape {shape} for one example",
        Clue("give the example the shape that it has in training"),
    ),
    "dropout": (
        "dropout is still on when the trained network predicts",
        Clue("drop units only while training"),
    ),
}


def with_flow_faults(results: list[Result], report: Report) -> Report:
    """Return the report with the faults that need no more than the recorded steps."""
    own = own_training(results)
    if own and (empty := empty_batch(own)):
        return with_findings(report, [empty])
    # On data of our making, only a fault that holds for any data counts.
    trained = [own] if own else [result for result in results if result.has_steps]
    networks = list(filter(None, map(Network.of, trained)))
    authors = (network for network in networks if network.seen.kind != "guessed")
    later = [fault for network in authors for fault in of_the_predictions(network)]
    return with_findings(report, [*map(mismatched, networks), *later])


def with_label_cause(results: list[Result], report: Report) -> Report:
    """Return a failed report, with labels out of range in the place of the errors that they cause.

    `A - Y` is the gradient of a cross-entropy only for labels that are probabilities.
    """
    own = own_training(results)
    is_alone = sum(bool(result.errors) for result in results) == 1
    if not own or not is_alone or own.judgement is None:
        return report
    # With no cost to go by, such labels make it look like squared error that lacks a derivative.
    caused = {"wrong-gradient"} if own.judgement.has_cost else {"wrong-gradient", "missing-slope"}
    if not own.errors or any(error.rule not in caused for error in own.errors):
        return report
    network = Network.of(own)
    is_bounded = network and network.layers and network.layers[-1].activation in _PROBABILITIES
    fault = _out_of_range(network, None, "error") if network and is_bounded else None
    if fault is None:
        return report
    notes = (finding for finding in report.findings if finding.severity != "error")
    return replace(report, findings=(replace(fault, check=report.errors[0].check), *notes))


def with_findings(report: Report, findings: Iterable[Finding | None]) -> Report:
    """Return the report with them. No check passes, since only a part may have run."""
    own = [replace(finding, check=CHECK) for finding in dict.fromkeys(findings) if finding]
    rules = {finding.rule for finding in own}
    earlier = (f for f in report.findings if f.severity == "error" or f.rule not in rules)
    has_error = any(finding.severity == "error" for finding in own)
    failed = [Check(CHECK, "fail", stage="update")] if has_error else []
    return replace(report, findings=(*earlier, *own), checks=(*report.checks, *failed))


def of_the_data(network: Network, trial: Trial | None, *, learns: bool) -> Finding | None:
    """Return a fault in what the steps are given. One that it learns in spite of is no error."""
    has_failed = trial is not None and (
        (trial.is_finished and trial.steps >= LEAST_STEPS) or not trial.is_finite
    )
    # A network can memorise some of the wrong pairs.
    is_poor = not learns or (trial is not None and not trial.learns_well)
    if is_poor and (fault := mismatched(network, has_failed=has_failed and not learns)):
        return fault
    inputs = [batch.inputs for batch in examples.batches(network)]
    progress = trial.progress if trial else None
    if inputs and examples.is_repeated(inputs) and progress and progress.has_same_labels:
        is_one = len(inputs[0].indices) == 1
        if has_failed or not is_one:
            return _repeated(network, inputs[0], "error" if is_one else "note")
    is_error = has_failed and not learns and not network.has_random_labels
    severity: Severity = "error" if is_error else "note"
    return _out_of_range(network, trial, severity) or _stuck_at_zero(network)


def _listed(indices: Array) -> str:
    return ", ".join(map(str, indices[:_SHOWN])) + (", ..." if len(indices) > _SHOWN else "")


def mismatched(network: Network, *, has_failed: bool = False) -> Finding | None:
    """Return an error if inputs meet other examples' labels. A failed training removes a doubt."""
    found = examples.mismatch(network, examples.batches(network))
    if not found or not (found.is_certain or (has_failed and not network.has_random_labels)):
        return None
    inputs, labels = found.batch
    if found.rule == "same-example":
        return _repeated(network, inputs, "error")
    finding = Finding(
        found.rule,
        "the inputs and the labels are taken from different examples",
        help="pick both with the same indices, as in X[order] and Y[order]",
        notes=(
            Clue(
                f"one step pairs the inputs of example {_listed(inputs.indices)} "
                f"with the labels of example {_listed(labels.indices)}"
            ),
        ),
    )
    return at_node(finding, found.node, network.units, whole=False)


def _repeated(network: Network, order: examples.Order, severity: Severity) -> Finding:
    size = len(order.indices)
    what = f"example {order.indices[0]}" if size == 1 else f"the same {size} examples"
    finding = Finding(
        "same-example",
        f"each pass reads {what}, of the {order.count} that there are",
        severity,
        Clue("index the inputs with the loop's own variable"),
    )
    return at_node(finding, order.selections[0], network.units, whole=False)


def empty_batch(result: Result) -> Finding | None:
    """Return an error if the last steps that were recorded had no examples at all."""
    assert result.judgement is not None
    assert result.seen is not None
    steps, units = result.judgement.training.steps, result.seen.execution.units
    inputs = [other_operand(step.parameters[0].reads[0]) for step in steps[-2:]]
    if len(inputs) < 2 or any(node is None or node.size for node in inputs):
        return None
    empty = in_order(ancestors(filter(None, inputs[:1]), lambda node: not node.size))[0]
    finding = Finding(
        "empty-batch",
        "the batches hold no examples",
        help=Clue("check the slice's bounds: its start must be below its end, and inside the data"),
        label=Clue(f"has shape {empty.shape}"),
    )
    return at_node(finding, empty, units, whole=False)


def _output_range(network: Network) -> tuple[float, float] | None:
    """Return the usual range that holds the outputs even at large weights, if there is one."""
    flow, rng = network.judgement.flow, np.random.default_rng(0)
    least, most = np.inf, -np.inf
    for _ in range(_DRAWS):
        with suppress(ReplayError), np.errstate(all="ignore"):
            replay = Replay(flow.nodes, generic_point(flow, rng, _LARGE_WEIGHTS))
            outputs = replay.array(network.pair.output)
            least = np.fmin.reduce(outputs, axis=None, initial=least)
            most = np.fmax.reduce(outputs, axis=None, initial=most)
        if least < 0 and max(-least, most) > 1:
            return None
    low, high = 0 if least >= 0 else -1, 1 if most <= 1 else np.inf
    return (low, high) if least < low + _MARGIN and most > 1 - _MARGIN else None


def _out_of_range(network: Network, trial: Trial | None, severity: Severity) -> Finding | None:
    pair = network.pair
    labels = pair.values(network.recorded)[1] if trial is None else trial.labels
    if labels is None or (abs(labels - 0.5) < 0.5 + _MARGIN).all():
        return None
    low, high = _output_range(network) or (-np.inf, np.inf)
    outside = float(np.mean((labels < low - _MARGIN) | (labels > high + _MARGIN)))
    if outside * (network.reading.units or 1) < 0.1:  # of the examples
        return None
    if wrapped := next(wrapped_integers(network.judgement), None):
        rule = RULES[wrapped.rule]
        finding = Finding(rule.name, rule.headline, severity, rule.advice)
        return at_node(finding, wrapped.node or pair.node, network.units, whole=False)
    reach = "nothing below 0" if high == np.inf else f"only values from {low} to {high}"
    activation = network.layers[-1].activation if network.layers else None
    output = f"output's {activation}" if activation else "output"
    finding = Finding(
        "labels-out-of-range",
        f"the labels run from {number(labels.min())} to {number(labels.max())}, "
        f"but the {output} gives {reach}",
        severity,
        Clue(
            "bring the labels into that range (one-hot, for classes), or change the last activation"
        ),
        notes=(Clue(f"{outside:.0%} of the labels can never be reached"),),
    )
    return at_node(finding, pair.node, network.units, whole=False)


def _stuck_at_zero(network: Network) -> Finding | None:
    """Return a note if, for want of a bias, no weights can change the output for some input."""
    layers, judgement = network.layers, network.judgement
    if not layers or len(judgement.flow.parameters) != len(layers) or not network.inputs:
        return None
    if network.pair.output.shape != layers[-1].Z.shape:
        return None
    outputs, labels = network.pair.values(network.recorded)
    elsewhere = Replay(judgement.flow.nodes, judgement.point).array(network.pair.output)
    if labels.shape != outputs.shape or network.recorded.array(layers[0].Z).all():
        return None
    stuck = (outputs == elsewhere) & (np.abs(outputs - labels) > _MARGIN)
    is_zero = ~layers[0].columns(network.recorded.array(layers[0].Z)).any(axis=0)
    stuck = layers[-1].columns(stuck) & is_zero
    if not stuck.any() or is_zero.all():
        return None
    finding = Finding(
        "no-bias",
        f"with no bias, an input of all zeros gives {number(layers[-1].columns(outputs)[stuck][0])}"
        " whatever the weights are",
        "note",
        Clue("add a bias to this product, and update it as you do the weights"),
    )
    return at_node(finding, layers[0].Z, network.units, whole=False)


def of_the_predictions(network: Network) -> Iterator[Finding]:
    """Yield the faults in how the trained network is used."""
    if not network.layers:
        return
    passes = [(network.layers[-1], network.judgement.flow.nodes)]
    is_own_data = network.seen.trains_on_own_data
    for each in prediction.predictions(network):
        passes += [(last, each.flow.nodes) for last in each.layers[-1:]]
        if found := prediction.difference(network, each):
            finding = at_node(_differs(found), found.node, network.units, whole=False)
            # Real examples may be columns where ours are flat, unless they are plain lists.
            is_doubtful = found.kind == "crossed-bias" and not is_own_data
            is_doubtful = is_doubtful and not any(map(meets_list, found.node.parents))
            yield replace(finding, severity="note") if is_doubtful else finding
    for last, nodes in passes if is_own_data else ():
        if wrong := prediction.wrong_argmax(last, nodes):
            yield at_node(_argmax(*wrong, last.examples), wrong[0], network.units, whole=False)
            return


def _differs(found: prediction.LayerDifference) -> Finding:
    trained, used = ("no activation" if name == "linear" else name for name in found.activations)
    message, advice = _DIFFERENCES[found.kind]
    message = message.format(
        layer=f"layer {found.number}", trained=trained, used=used, shape=found.node.shape
    )
    return Finding("prediction-differs", message, help=Clue(advice))


def _argmax(node: Node, use: Node, examples: int) -> Finding:
    axis = 1 - node.parents[0].shape.index(examples)
    message = f"argmax runs along the examples, and gives {node.size} answers for {examples}"
    if not node.shape:
        message = f"argmax has no axis, so one number is compared with {use.size} labels"
    return Finding("argmax-axis", message, help=f"pass axis={axis}, for one class for each example")
