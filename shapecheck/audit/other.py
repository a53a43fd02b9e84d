"""A network of any other style: through its parts, through its own training step, or both."""

import ast
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from shapecheck.audit import habits
from shapecheck.audit.activations import check_named
from shapecheck.audit.bench import Bench, Outcome
from shapecheck.audit.calibration import near
from shapecheck.audit.crashes import explain, guarded, traced
from shapecheck.audit.examination import Examination
from shapecheck.audit.result import (
    UNTRIED,
    Entry,
    Result,
    distance_of,
    quietly,
    stage_of,
    with_cause,
)
from shapecheck.audit.whole import blocked_by, examine
from shapecheck.discovery import (
    Function,
    LearnerError,
    Network,
    Parts,
    Plan,
    Rehearsal,
    Stall,
    Training,
    is_own_fault,
    try_forms,
    value_role,
    wire,
)
from shapecheck.findings import Stage

_FACTORS = {"missing-average", "extra-average", "wrong-factor"}
_VAGUE = {"wrong-gradient", "wrong-factor", "wrong-sign", "zero-gradient", "nan-gradient"}
CERTAIN = {"unfinished", "syntax-error", "undefined-name"}  # whatever data they were given
_STAGE_OF: dict[str | None, Stage] = {
    "init": "initialisation",
    "forward": "forward",
    "activation": "forward",
    "cost": "cost",
    "update": "update",
}
OUR_CALL = "that may come from the way in which we called it"


def _examined(bench: Bench, network: Network) -> Result:
    exam = Examination(bench, network)
    script = network.script if isinstance(network, Training) else None

    def retry(name: str) -> float:
        again = (
            Parts(bench.outline, network.plan, network.form)
            if isinstance(network, Parts)
            else network
        )
        return distance_of(examine(Examination(quietly(bench), again)), name)

    entries = {}
    for name, outcome in examine(exam).items():
        function = network.functions.get(name)  # type: ignore[call-overload]
        first = bench.outline.reach(function) if function else []
        ran = [] if outcome.stopped or not outcome.errors else network.ran
        suspects = list(dict.fromkeys([*(f for f in first if f in ran), *ran]))
        outcome = with_cause(bench, outcome, function, leaks=False)
        entries[name] = Entry(stage_of(name), outcome, suspects, partial(retry, name), script)
    result = Result(entries, exam)
    if isinstance(network, Parts) and result.crashed and not _is_own_crash(bench, network):
        network.traits.add("guessed")
    if result.status != "unchecked" and not result.crashed:
        _blame_activations(bench, result, network)
    if "guessed" in network.traits and not result.rules & CERTAIN and result.status == "fail":
        result.doubt(OUR_CALL)
    return result


def _blame_activations(bench: Bench, result: Result, network: Network) -> None:
    """A wrong gradient that comes from an activation or its slope belongs to that function."""
    backward = result.entries["backward"]
    is_right = result.status == "pass"
    if is_right or any(f.rule in _VAGUE for f in backward.outcome.errors):
        outcome = check_named(bench, network.ran, whole_is_right=is_right)
        if outcome.errors:
            culprit = next(f for f in network.ran if repr(f) == outcome.errors[0].function)
            stage: Stage = "forward" if culprit.role == "activation" else "backward"
            outcome.distance += backward.outcome.distance
            blamed = replace(
                backward, stage=stage, outcome=outcome, suspects=[culprit, *backward.suspects]
            )
            backward.outcome = Outcome(reason=None if is_right else blocked_by(repr(culprit)))
            result.entries[stage] = blamed


def _is_own_crash(bench: Bench, network: Parts) -> bool:
    error = network.failure and network.failure.__cause__
    start = network.weights.placed(network.weights.initial)
    if not error or not network.is_plain:
        return False
    return isinstance(error, NameError) or is_own_fault(bench.outline, error, network.form, start)


def _best(bench: Bench, networks: list[Network]) -> Result:
    """Code that is right with any form of data is right: the other forms are not its own."""
    results = []
    for network in networks[:3]:
        results.append(_examined(bench, network))
        results[-1] = _without_l2(bench, results[-1]) or results[-1]
        if results[-1].status == "pass":
            return results[-1]
    return results[0]


def _without_l2(bench: Bench, result: Result) -> Result | None:
    """With no cost to show it, a penalty of the author's own cannot be told from a mistake."""
    exam = result.exam
    if not exam or exam.has_cost or not exam.is_regularised or not result.rules & _VAGUE:
        return None
    exam.network.form = replace(exam.network.form, lambd=0.0)
    plain = _examined(bench, exam.network)
    message = "the regularisation was not checked, since no cost shows what it is meant to be"
    plain.entries["backward"].outcome += bench.note(
        "convention", message, exam.function("backward")
    )
    return plain


def _halted(bench: Bench, outcome: Outcome, retry: Callable[[], float] | None = None) -> Result:
    """Nothing could be examined. The one outcome goes to the stage of the function that it names."""
    name = outcome.errors[0].function if outcome.errors else None
    culprit = next((f for f in bench.outline.functions if repr(f) == name), None)
    stage = _STAGE_OF.get(culprit and culprit.role, "backward")  # type: ignore[arg-type]
    rest = Outcome(reason=outcome.reason or blocked_by(name or "the training loop"), crashed=True)
    entries = {s: Entry(stage_of(s), rest) for s in ("forward", "backward")}
    others = [f for f in bench.outline.functions if f.role != "aside"]
    return Result(
        entries
        | {
            stage: Entry(
                stage, outcome, list(dict.fromkeys([*filter(None, [culprit]), *others])), retry
            )
        }
    )


def audit_parts(bench: Bench, plans: list[Plan]) -> Result | None:
    """The plans are ways to make one network. The first that gives a verdict stands."""
    results = []
    for plan in plans:
        networks: list[Network] = []
        outcome = guarded(
            bench,
            None,
            lambda: networks.extend(wire(bench.outline, plan)) or Outcome(),
        )
        results.append(_best(bench, networks) if networks else _halted(bench, outcome))
        if outcome.stopped or not results[-1].crashed:
            return results[-1]
    return results[0] if results else None


def audit_training(bench: Bench, rehearsals: Iterator[Rehearsal]) -> Result | None:
    """The rehearsals are ways to run one training. The first that we can follow stands."""
    stalls: list[Stall] = []
    for rehearsal in rehearsals:
        found: list[Training | Stall] = []
        search = try_forms(rehearsal, bench.reference.activations)
        outcome = guarded(bench, None, lambda: found.extend(search) or Outcome())  # noqa: B023
        if outcome.stopped:
            result = _halted(bench, outcome)
            if not _stops_itself(bench, outcome):
                result.doubt("training may simply take that long, or need someone at the keyboard")
            return result
        if networks := [network for network in found if isinstance(network, Training)]:
            return _with_globals(bench, _best(bench, list(networks)))
        stalls += [stall for stall in found if isinstance(stall, Stall)]
    return _stalled(bench, max(stalls, key=lambda stall: stall.certain)) if stalls else None


def _stops_itself(bench: Bench, outcome: Outcome) -> bool:
    finding = outcome.errors[0]
    culprit = next((f for f in bench.outline.functions if repr(f) == finding.function), None)
    if culprit is None or culprit.role not in (
        "init",
        "forward",
        "cost",
        "backward",
        "update",
        "activation",
        "slope",
    ):
        return False
    return finding.rule != "timeout" or any(
        isinstance(n, ast.While) for n in ast.walk(culprit.node or ast.Pass())
    )


def _stalled(bench: Bench, stall: Stall) -> Result:
    def outcome_of(bench: Bench, error: Exception) -> Outcome:
        failure = LearnerError(None)
        failure.__cause__ = error
        return explain(bench, failure, None)

    def retry() -> float:
        error = stall.attempt()
        return min(outcome_of(quietly(bench), error).distance or UNTRIED, UNTRIED) if error else 0.0

    outcome = traced(bench, outcome_of(bench, stall.error), stall.error, stall.attempt)
    result = _halted(bench, outcome, retry)
    for entry in result.entries.values():
        entry.script = stall.rehearsal.script
    in_function = bool(outcome.errors and outcome.errors[0].function)
    if (
        outcome.errors
        and not (stall.certain and "leaked-global" not in result.rules)
        and not (in_function and result.rules & CERTAIN)
    ):
        result.doubt(OUR_CALL)
    return result


def _with_globals(bench: Bench, result: Result) -> Result:
    """We gave the script's variables our own values, so a leak would not have shown."""
    assert result.exam
    network = result.exam.network
    assert isinstance(network, Training)
    variables = bench.outline.program.script_variables
    counts = [name for name in variables if value_role(name) == "m"]
    backward = result.entries["backward"]
    for finding in habits.evident_leaks(bench, network.ran):
        backward.outcome += Outcome([finding], distance=1.0)
    for function in (
        f for f in network.ran if f.role in ("cost", "backward", "update") and f.parameters
    ):
        for name in habits.globals_read(function, counts):
            backward.outcome += Outcome(
                [replace(habits.leak(bench, function, name), severity="note")]
            )
            if name not in network.script.counted:
                backward.outcome += Outcome(
                    reason=f"all else is right, but we cannot tell that the script's {name} counts the examples given to {function!r}"
                )
    return result


def combined(parts: Result | None, training: Result | None) -> Result | None:
    """The author's own calls are the authority. Ours, part by part, show more."""
    if parts is None or training is None:
        return parts or training
    if training.status == "pass":
        if (
            parts.status == "fail"
            and not parts.crashed
            and (stray := _stray_forward(training, parts))
        ):
            return stray
        if parts.status == "pass":
            return replace(parts, entries=_merged(training, parts))
        return (
            parts
            if parts.status == "fail" and not parts.crashed and _is_unseen_by(training, parts)
            else training
        )
    if parts.status == "fail" and "leaked-global" not in parts.rules:
        knows_more = training.rules & {
            "leaked-global",
            "wrong-activation",
            "wrong-slope",
            "relu-mask",
        }
        is_clearer = not knows_more and not parts.crashed
        return (
            parts
            if is_clearer or (training.status == "unchecked" and not training.exam)
            else training
        )
    # Training that we cannot follow casts no doubt on parts that include the update.
    covers_all = parts.status == "pass" and "update" in parts.entries
    return (
        parts
        if covers_all and training.status == "unchecked" and not _has_leak(training)
        else training
    )


def _stray_forward(training: Result, parts: Result) -> Result | None:
    """The backward pass has a forward pass of its own, and the one by that name is another."""
    assert training.exam
    function = parts.exam and parts.exam.function("forward")
    used = training.exam.activations
    if not (parts.exam and function and used) or parts.exam.activations == used:
        return None
    if function.role != "forward" or "dropout" in training.exam.network.traits:
        return None
    failed = next(entry for entry in parts.entries.values() if entry.outcome.errors)
    message = f"{function!r} does not compute the network that training teaches"
    advice = f"training uses Z = W A_prev + b in each layer, and then {', '.join(used[-8:])}"
    outcome = training.exam.bench.fault(
        "wrong-forward", message, function, advice, failed.outcome.distance
    )
    entry = replace(failed, stage="forward", outcome=outcome, suspects=[function, *failed.suspects])
    return replace(training, entries=training.entries | {"forward": entry})


def _merged(training: Result, parts: Result) -> dict[str, Entry]:
    leaks = [
        f
        for e in training.entries.values()
        for f in e.outcome.findings
        if f.rule == "leaked-global"
    ]
    parts.entries["backward"].outcome += Outcome(leaks)
    return training.entries | parts.entries


def _has_leak(result: Result) -> bool:
    return any(
        f.rule == "leaked-global" for e in result.entries.values() for f in e.outcome.findings
    )


def _is_unseen_by(training: Result, parts: Result) -> bool:
    """Whether the parts show a fault that a step, however right it looks, cannot rule out."""
    exam = training.exam
    assert exam
    failed = {entry.stage for entry in parts.entries.values() if entry.outcome.errors}
    if parts.rules <= _FACTORS:  # unless the loop itself makes up for the factor
        return exam.has_cost and not near(exam.factor, 1) and "rate" in exam.network.traits
    if failed == {"cost"} and not exam.has_cost and parts.exam:
        cost: Function | None = parts.exam.function("cost")
        return bool(cost and exam.bench.outline.program.calls(cost.name))
    return parts.rules == {"ignored-rate"}
