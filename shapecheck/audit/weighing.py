"""One verdict from two routes. The author's own calls are the authority; ours show more."""

from dataclasses import replace

from shapecheck.audit.bench import Outcome
from shapecheck.audit.calibration import near
from shapecheck.audit.examination import Examination
from shapecheck.audit.result import Result
from shapecheck.discovery import Training
from shapecheck.findings import Finding

_FACTORS = {"missing-average", "extra-average", "wrong-factor"}
_PENALTIES = {"missing-l2", "extra-l2"}
_SEEN_IN_TRAINING = {"leaked-global", "wrong-activation", "wrong-slope", "relu-mask"}


def combined(parts: Result | None, training: Result | None) -> Result | None:
    if parts is None or training is None:
        return parts or training
    if training.exam and parts.exam and "steps" not in parts.exam.network.traits:
        parts.entries.pop("update", None)  # we could not call it alone, but training has run it
    if training.status == "pass":
        if parts.status == "pass":
            parts.entries["backward"].outcome += Outcome(_leaks(training))
            return replace(parts, entries=training.entries | parts.entries)
        if parts.status == "fail" and not parts.crashed and parts.exam and training.exam:
            is_unseen = _is_unseen_by(training.exam, parts, parts.exam)
            return _stray_forward(training, parts) or (parts if is_unseen else training)
        return training
    if parts.status == "fail" and "leaked-global" not in parts.rules:
        is_clearer = not parts.crashed and not training.rules & _SEEN_IN_TRAINING
        is_all = training.status == "unchecked" and not training.exam
        return parts if is_clearer or is_all else training
    if parts.status != "pass" or "update" not in parts.entries or _leaks(training):
        return training
    # The parts are right, update and all, so what is left is how the loop calls them.
    return _in_the_loop(training) if training.status == "fail" else parts


def _leaks(result: Result) -> list[Finding]:
    findings = (f for entry in result.entries.values() for f in entry.outcome.findings)
    return [finding for finding in findings if finding.rule == "leaked-global"]


def _in_the_loop(training: Result) -> Result:
    exam = training.exam
    trainer = exam.network.script.trainer if exam and isinstance(exam.network, Training) else None
    for entry in training.entries.values() if exam and trainer and not training.crashed else ():
        assert exam
        if entry.outcome.errors and entry.outcome.errors[0].rule != "stale-gradient":
            findings = [exam.bench.at(finding, trainer) for finding in entry.outcome.errors]
            entry.outcome = replace(entry.outcome, findings=findings)
            entry.suspects[:0] = filter(None, [trainer])
    return training


def _stray_forward(training: Result, parts: Result) -> Result | None:
    """The backward pass has a forward pass of its own, and the one by that name is another."""
    assert training.exam
    assert parts.exam
    function, used = parts.exam.function("forward"), training.exam.activations
    if not (function and used) or function.role != "forward" or parts.exam.activations == used:
        return None
    if "dropout" in training.exam.network.traits:
        return None
    failed = next(entry for entry in parts.entries.values() if entry.outcome.errors)
    message = f"{function!r} does not compute the network that training teaches"
    advice = f"training uses Z = W A_prev + b in each layer, and then {', '.join(used[-8:])}"
    bench, suspects = training.exam.bench, [function, *failed.suspects]
    outcome = bench.fault("wrong-forward", message, function, advice, failed.outcome.distance)
    entry = replace(failed, stage="forward", outcome=outcome, suspects=suspects)
    return replace(training, entries=training.entries | {"forward": entry})


def _is_unseen_by(stepped: Examination, parts: Result, given: Examination) -> bool:
    """Whether the parts show a fault that a step, however right it looks, cannot rule out."""
    failed = {entry.stage for entry in parts.entries.values() if entry.outcome.errors}
    if failed == {"cost"} and not stepped.has_cost:
        cost = given.function("cost")
        return bool(cost and given.bench.outline.program.calls(cost.name))
    if parts.rules <= _PENALTIES:
        return not stepped.has_cost and given.has_cost
    if parts.rules <= _FACTORS and given.has_cost:  # unless the loop itself makes up for the factor
        wanted = 1 if stepped.has_cost or not given.recognised else given.recognised.factor
        if "rate" in stepped.network.traits:
            return not near(stepped.factor, wanted)
        return "update" in parts.entries
    return parts.rules == {"ignored-rate"}
