"""A network of any other style, through its parts or through its own training step."""

import ast
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from shapecheck.audit import habits
from shapecheck.audit.activations import check_named
from shapecheck.audit.bench import Bench, Outcome
from shapecheck.audit.crashes import explain, guarded, traced
from shapecheck.audit.examination import Examination
from shapecheck.audit.result import (
    CERTAIN,
    OUR_CALL,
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
    STAGE_OF_ROLE,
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

_Found = TypeVar("_Found")
_VAGUE = {"wrong-gradient", "wrong-factor", "wrong-sign", "zero-gradient", "nan-gradient"}
_MOST_FORMS = 3


def discover(bench: Bench, search: Callable[[], Iterable[_Found]]) -> tuple[list[_Found], Outcome]:
    """What a search finds, or else what stopped it."""
    found: list[_Found] = []

    def probe() -> Outcome:
        found.extend(search())
        return Outcome()

    return found, guarded(replace(bench, explains=True), None, probe)


def audit_parts(bench: Bench, plans: list[Plan]) -> Result | None:
    """The plans are ways to make one network. The first that runs stands."""
    results = []
    for plan in plans:
        networks, outcome = discover(bench, partial(wire, bench.outline, plan))
        results.append(_best(bench, networks) if networks else _halted(bench, outcome))
        if outcome.stopped or not results[-1].crashed:
            return results[-1]
    return results[0] if results else None


def audit_training(bench: Bench, rehearsals: Iterable[Rehearsal]) -> Result | None:
    """The rehearsals are ways to run one training. The first that we can follow stands."""
    stalls: list[Stall] = []
    for rehearsal in rehearsals:
        found, outcome = discover(bench, partial(try_forms, rehearsal, bench.reference.activations))
        if outcome.stopped:
            result = _halted(bench, outcome)
            if not _stops_itself(bench, outcome):
                result.doubt("training may simply take that long, or need someone at the keyboard")
            return result
        if networks := [network for network in found if isinstance(network, Training)]:
            return _with_globals(bench, _best(bench, networks))
        stalls += [stall for stall in found if isinstance(stall, Stall)]
    return _stalled(bench, stalls) if stalls else None


def _best(bench: Bench, networks: Sequence[Network]) -> Result:
    """Code that is right with any form of data is right: the other forms are not its own."""
    results = []
    for network in networks[:_MOST_FORMS]:
        result = _examined(bench, network)
        results.append(_without_l2(bench, result) or result)
        is_own_form = result.exam and result.exam.recognised and not result.crashed
        if results[-1].status == "pass" or is_own_form:  # its cost reads our labels as we mean them
            return results[-1]
    return results[0]


def _examined(bench: Bench, network: Network) -> Result:
    exam = Examination(bench, network)
    script = network.script if isinstance(network, Training) else None

    def retry(name: str) -> float:
        again = network
        if isinstance(network, Parts):  # what it learnt about the code may have changed
            again = Parts(bench.outline, network.plan, network.form)
        return distance_of(examine(Examination(quietly(bench), again)), name)

    result = Result(exam=exam)
    for name, outcome in examine(exam).items():
        stage = stage_of(name)
        function = exam.function(stage) if stage else None
        ran = network.ran if outcome.errors and not outcome.stopped else []
        first = [f for f in (bench.outline.reach(function) if function else ()) if f in ran]
        outcome = with_cause(bench, outcome, function, leaks=False)
        suspects = list(dict.fromkeys([*first, *ran]))
        result.entries[name] = Entry(stage, outcome, suspects, partial(retry, name), script)
    is_doubtful = (
        "guessed" in network.traits
        or _misreads_inputs(network)
        or (result.crashed and not _is_own_crash(exam))
    )
    if result.status != "unchecked" and not result.crashed:
        _blame_activations(bench, result, network)
    if is_doubtful and result.status == "fail" and not (result.rules & CERTAIN or result.stopped):
        result.doubt(OUR_CALL)
    return result


def _misreads_inputs(network: Network) -> bool:
    """No matrix before the last has a side for our inputs: they were taken for something else."""
    shapes = [
        v.shape for n, v in network.weights.initial.items() if v.ndim == 2 and value_role(n) != "b"
    ]
    sides = {n for shape in shapes[: max(len(shapes) - 1, 1)] for n in shape}
    return bool(sides) and not sides & {network.form.n_x, network.form.n_x + 1}


def _is_own_crash(exam: Examination) -> bool:
    network = exam.network
    if not isinstance(network, Parts):
        return True  # it ran with other weights
    error = network.failure and network.failure.__cause__
    if not error or not network.is_plain:
        return False
    start = network.weights.placed(network.weights.initial)
    outline = exam.bench.outline
    return isinstance(error, NameError) or is_own_fault(outline, error, network.form, start)


def _blame_activations(bench: Bench, result: Result, network: Network) -> None:
    """A wrong gradient that comes from an activation or its slope belongs to that function."""
    backward, is_right = result.entries["backward"], result.status == "pass"
    if not (is_right or any(f.rule in _VAGUE for f in backward.outcome.errors)):
        return
    outcome = check_named(bench, network.ran, whole_is_right=is_right)
    if culprit := _culprit(bench, outcome):
        stage: Stage = "forward" if culprit.role == "activation" else "backward"
        outcome.distance += backward.outcome.distance
        suspects = [culprit, *backward.suspects]
        blamed = replace(backward, stage=stage, outcome=outcome, suspects=suspects)
        backward.outcome = Outcome(reason=None if is_right else blocked_by(repr(culprit)))
        result.entries[stage] = blamed


def _without_l2(bench: Bench, result: Result) -> Result | None:
    """With no cost to show it, a penalty of the author's own cannot be told from a mistake."""
    exam = result.exam
    if not exam or exam.has_cost or not exam.is_regularised or not result.rules & _VAGUE:
        return None
    exam.network.form = replace(exam.network.form, lambd=0.0)
    plain = _examined(bench, exam.network)
    message = "the regularisation was not checked, since no cost shows what it is meant to be"
    note = bench.note("convention", message, exam.function("backward"))
    plain.entries["backward"].outcome += note
    return plain


def _culprit(bench: Bench, outcome: Outcome) -> Function | None:
    name = outcome.errors[0].function if outcome.errors else None
    return next((f for f in bench.outline.functions if repr(f) == name), None)


def _halted(bench: Bench, outcome: Outcome) -> Result:
    """Nothing could be examined. The outcome goes to the stage of the function that it names."""
    culprit = _culprit(bench, outcome)
    stage = STAGE_OF_ROLE.get(culprit.role if culprit else None, "backward")
    cause = repr(culprit) if culprit else "the training loop"
    rest = Outcome(reason=outcome.reason or blocked_by(cause), crashed=True)
    entries = {name: Entry(stage_of(name), rest) for name in ("forward", "backward")}
    others = [f for f in bench.outline.functions if f.role != "aside"]
    entries[stage] = Entry(stage, outcome, list(dict.fromkeys(filter(None, [culprit, *others]))))
    return Result(entries)


def _stops_itself(bench: Bench, outcome: Outcome) -> bool:
    culprit = _culprit(bench, outcome)
    if culprit is None or culprit.role not in STAGE_OF_ROLE:
        return False
    can_loop = any(isinstance(node, ast.While) for node in ast.walk(culprit.node or ast.Pass()))
    return outcome.errors[0].rule != "timeout" or can_loop


def _stalled(bench: Bench, stalls: list[Stall]) -> Result:
    stall = max(stalls, key=lambda stall: (stall.certain, not isinstance(stall.error, OSError)))

    def outcome_of(bench: Bench, error: Exception) -> Outcome:
        failure = LearnerError(None)
        failure.__cause__ = error
        return explain(bench, failure, None)

    def retry() -> float:
        nearest = UNTRIED
        for error in (error for each in [stall, *stalls[:2]] for error in each.attempts()):
            if error is None:
                return 0.0
            nearest = min(nearest, outcome_of(quietly(bench), error).distance or UNTRIED)
        return nearest

    outcome = traced(
        bench, outcome_of(bench, stall.error), stall.error, lambda: next(stall.attempts())
    )
    result = _halted(bench, outcome)
    for entry in result.entries.values():
        entry.script, entry.retry = stall.rehearsal.script, retry
    # A loop that only calls the network is no part of it.
    culprit, reach = _culprit(bench, outcome), stall.rehearsal.script.reach
    has_parts = any(function.role == "backward" for function in reach)
    is_part = culprit and not (has_parts and culprit.role in ("train", "model"))
    is_certain = stall.certain and "leaked-global" not in result.rules
    if outcome.errors and not (is_certain or (is_part and result.rules & CERTAIN)):
        result.doubt(OUR_CALL)
    return result


def _with_globals(bench: Bench, result: Result) -> Result:
    """We gave the script's variables our own values, so a leak would not have shown."""
    network = result.exam and result.exam.network
    assert isinstance(network, Training)
    counts = [name for name in bench.outline.program.script_variables if value_role(name) == "m"]
    backward = result.entries["backward"]
    for finding in habits.evident_leaks(bench, network.ran):
        backward.outcome += Outcome([finding], distance=1.0)
    parts = [f for f in network.ran if f.role in ("cost", "backward", "update") and f.parameters]
    for function in parts:
        for name in habits.globals_read(function, counts):
            note = replace(habits.leak(bench, function, name), severity="note")
            doubt = (
                f"all else is right, but we cannot tell that the script's {name} counts the "
                f"examples that {function!r} is given"
            )
            backward.outcome += Outcome([note], None if name in network.script.counted else doubt)
    return result
