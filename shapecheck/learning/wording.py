"""The words for a training that fails, and for what cured it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from shapecheck.clues import Clue
from shapecheck.diagnosis.places import function_at, placed
from shapecheck.findings import Curve, Finding, LayerActivity, Suspect
from shapecheck.learning import inputs
from shapecheck.learning.capacity import fits_a_few
from shapecheck.learning.causes import Diagnosis
from shapecheck.learning.changes import Change, number
from shapecheck.learning.experiments import Experiment
from shapecheck.learning.following import FloatingError, Trial
from shapecheck.learning.initial import weight_starts
from shapecheck.learning.network import Network
from shapecheck.learning.progress import finite
from shapecheck.repair.diffs import as_diff

_LEAST_COSTS = 6  # points, for the code's own cost to make a curve
_TRIED = {
    "rate": "other learning rates",
    "inputs": "scaled inputs",
    "weights": "rescaled first weights",
    "biases": "biases of 0",
    "log": "a guarded log",
    "softmax": "a shifted softmax",
    "steps": "more steps",
}


def curves(*trials: Trial) -> tuple[Curve, ...]:
    """Return the code's own cost where it has one, and else the mean squared error."""
    has_costs = all(len(trial.costs.points) >= _LEAST_COSTS for trial in trials)
    labelled = zip(("as written", "with the change"), trials, strict=False)
    return tuple(_curve(label, trial, has_costs) for label, trial in labelled)


def _curve(label: str, trial: Trial, has_costs: bool) -> Curve:
    assert trial.progress is not None
    if not has_costs:
        return trial.progress.curve(label)
    steps, costs = zip((1, trial.costs.first), *trial.costs.points[1:], strict=True)
    return Curve(
        label, "cost", steps, tuple(map(finite, costs)), None, finite(trial.progress.skill)
    )


def outcome(trial: Trial) -> str:
    """Return how well it ends, beside a constant prediction."""
    progress = trial.progress
    assert progress is not None
    if progress.accuracy is not None:
        constant = f"always giving one answer gets {progress.constant_accuracy:.0%}"
        return f"it gets {progress.accuracy:.0%} of the training examples right ({constant})"
    constant = f"a constant prediction has {number(progress.constant_error, 2)}"
    return f"its mean squared error is {number(progress.error, 2)} ({constant})"


def finding_for(cause: Diagnosis, network: Network, layers: tuple[LayerActivity, ...]) -> Finding:
    failed, cure = cause.failed, cause.cure
    notes = [*_symptoms(failed, network), *_idle_units(layers)]
    largest = inputs.largest_input(network)
    if largest > inputs.ABNORMAL and (cure is None or cure.change.kind != "inputs"):
        notes.append(f"the inputs are as large as {number(largest)}, where about 1 is usual")
    if cause.lucky:
        notes.append("from other random weights it learns, so this depends on the seed")
    if cure is None:
        finding = _uncured(cause, network)
        return replace(finding, notes=(*map(Clue, notes), *finding.notes), curves=curves(failed))
    change = cure.change
    rule, message, advice = _cause(change, failed)
    if change.kind == "steps" and (positive := _positive_starts(network)):
        notes.append("the first weights are all positive, which makes for a long flat start")
    else:
        positive = ()
    if not change.is_whole:
        advice += ". Treat all other inputs, such as the test set, in just the same way"
    evidence = tuple(map(Clue, notes))
    finding = Finding(rule, message, cause.severity, advice, notes=evidence, suspects=positive)
    function = function_at(change.unit, change.source.lineno)
    return with_cure(placed(finding, change.unit, change.source, function), failed, cure)


def with_cure(finding: Finding, failed: Trial, cure: Experiment | None) -> Finding:
    """Return the finding with what an experiment showed, and with its edit as the fix."""
    if cure is None:
        return finding
    change, trial = cure
    note = f"with {change.action}, after {trial.steps} steps {outcome(trial)}"  # tells the edit
    finding = replace(finding, notes=(*finding.notes, note), curves=curves(failed, trial))
    proof = "trained again from the same seed, it learns"
    return replace(finding, fix=as_diff(change.draft), proof=proof) if change.is_whole else finding


def _cause(change: Change, failed: Trial) -> tuple[str, str, str]:
    """Return the rule, the message and the advice."""
    effect = "it does not learn" if failed.is_stuck else "it learns little"
    effect = effect if failed.is_finished or failed.learns else "it is slow to learn"
    effect = effect if failed.is_finite else "the numbers stop being finite"
    value = number(change.value or 0, 2)
    if change.kind == "rate":
        rate = f"the learning rate of {number(change.value)}" if change.value else "each update"
        if change.factor < 1:
            message = f"{rate} is too {'high' if change.value else 'large'}, and {effect}"
            return "rate-too-high", message, Clue("take smaller steps: these jump past the minimum")
        message = f"{rate} is too {'low' if change.value else 'small'} for it to learn in time"
        return "rate-too-low", message, Clue("take larger steps")
    if change.kind == "inputs":
        message = f"the inputs are as large as {number(change.value or 0)}, and {effect}"
        return (
            "unscaled-inputs",
            message,
            Clue("scale the inputs to about 1, as the weights expect"),
        )
    if change.kind in ("weights", "biases"):
        message = f"the {change.kind} start at a size of about {value}, and {effect}"
        advice: str = Clue("start the biases at 0")
        if change.kind == "weights":
            advice = "draw each layer's weights around 0, with a size near 1 / sqrt(its inputs)"
        return "initial-scale", message, advice
    if change.kind == "log":
        message = "an output reaches exactly 0 or 1, and the cost stops being finite"
        return "saturated-log", message, Clue("keep each log and each divisor away from 0")
    if change.kind == "softmax":
        message = f"exp overflows in the softmax, and {effect}"
        return (
            "unshifted-softmax",
            message,
            Clue("subtract each example's largest score before exp"),
        )
    return "too-few-steps", "the training stops before it has learned", Clue("train for longer")


def _positive_starts(network: Network) -> tuple[Suspect, ...]:
    starts = weight_starts(network)
    if not all(start.is_one_sided for start in starts):
        return ()
    places = (Suspect(unit.file, unit.cell, source.lineno) for (unit, source), *_ in starts)
    return tuple(dict.fromkeys(places))


def _first_error(failed: Trial, network: Network) -> FloatingError | None:
    """An overflow alone often does no harm, as in a sigmoid."""
    own = [error for error in failed.errors.values() if error.place[0] in network.units]
    harmful = (error for error in own if error.kind in ("divide by zero", "invalid value"))
    return next(harmful, own[-1] if own else None)


def _symptoms(failed: Trial, network: Network) -> Iterator[str]:
    costs = failed.costs
    if not failed.is_finite:
        if error := _first_error(failed, network):
            unit = network.units[error.place[0]]
            where = f"{f'cell {unit.cell}' if unit.cell else unit.file}, line {error.place[1]}"
            step = max(error.step, 1)
            yield f"the first NaN or infinity is at step {step}, in {where} ({error.kind})"
        else:
            yield f"there is a NaN or an infinity by step {max(failed.broke_at, 1)}"
        return
    if costs.count > 1 and (last := costs.points[-1][1]) > 1.1 * costs.first > 0:
        yield f"the cost rises from {number(costs.first, 2)} to {number(last, 2)}"
    yield f"after {failed.steps} steps {outcome(failed)}"


def _idle_units(layers: tuple[LayerActivity, ...]) -> Iterator[str]:
    for layer in layers:
        if layer.dead and layer.dead > 0.5:
            yield f"{layer.dead:.0%} of layer {layer.layer}'s units end up at 0 for every example"
        if layer.saturated and layer.saturated > 0.8 and layer is not layers[-1]:
            yield (
                f"{layer.saturated:.0%} of layer {layer.layer}'s activations end up where "
                f"{layer.activation} is flat, and pass back no gradient"
            )


def _uncured(cause: Diagnosis, network: Network) -> Finding:
    kinds = dict.fromkeys(_TRIED[experiment.change.kind] for experiment in cause.tried)
    notes = []
    if kinds and not cause.lucky:
        notes.append(f"none of these made it learn: {', '.join(kinds)}")
    is_mystery = cause.failed.is_finite and not cause.lucky
    if is_mystery and not cause.was_cut_short and (few := fits_a_few(network)):
        notes.append(
            f"it can fit {few[0]} of its examples, so look at the data"
            if few[1]
            else f"it cannot even fit {few[0]} of its examples, so look at the network itself"
        )
    if cause.was_cut_short:
        notes.append("the time for experiments ran out")
    error = None if cause.failed.is_finite else _first_error(cause.failed, network)
    if cause.failed.is_finite:
        rule, message = "does-not-learn", "the network ends no better than a constant prediction"
        advice = Clue("check that the inputs can tell the labels, and try more hidden units")
        advice = Clue("run it again, or give it more hidden units") if cause.lucky else advice
    else:
        rule, message = "cost-not-finite", "the training reaches NaN or infinity"
        advice = Clue(
            "look for a NaN in the data, a log or a division of 0, and an exp that overflows"
        )
    finding = Finding(rule, message, cause.severity, advice, notes=tuple(map(Clue, notes)))
    site = network.judgement.training.loop or network.pair.node.site
    filename, line = error.place if error else (site.filename, site.node.lineno)
    unit = network.units.get(filename)
    if unit is None:
        return finding
    return replace(finding, function=function_at(unit, line), **unit.place(line)._asdict())
