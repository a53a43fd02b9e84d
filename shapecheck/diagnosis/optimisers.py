"""The words for a slip in an optimiser, on its own line."""

from __future__ import annotations

from dataclasses import replace

from shapecheck.checks.faults import Fault
from shapecheck.clues import Clue
from shapecheck.diagnosis import places
from shapecheck.diagnosis.counters import Counter, counter_behind
from shapecheck.findings import Finding, Suspect

_ROOT = Clue("RMSprop and Adam divide the gradient by the square root of its mean square")
_CORRECTION = "divide the first average by 1 - beta1**t and the second by 1 - beta2**t"
_COUNT = Clue("add 1 to it before each update, so that it is 1 in the first")
_TEXTS = {
    "division-by-zero": ("the first update divides by 0", Clue("check what this line divides by")),
    "no-square": ("this average is of the gradient, where its square belongs", _ROOT),
    "no-root": ("the step is divided by the mean square, and not by its root", _ROOT),
    "times-root": ("the step is multiplied by the root, where it should be divided", _ROOT),
    "squared": (
        "the step is made of squared gradients, which have no direction",
        Clue("only the average that the step is divided by holds squares"),
    ),
    "decay-in-divisor": (
        "the weight decay is added to what the step is divided by",
        Clue("add it to the step, after the division"),
    ),
    "lost-state": (
        "this running average starts from zero in every step",
        Clue("store its new value where the next step reads it"),
    ),
    "restarted": (
        "this running average starts from zero in every step",
        Clue("make the optimiser and its averages once, before the training loop"),
    ),
    "growing": (
        "this running average keeps more than all of its old value, so it grows without end",
        Clue("multiply the old value by a beta below 1, and do not store the corrected value"),
    ),
    "negated": (
        "this running average subtracts its old value",
        Clue("momentum carries on in the old direction: check the sign before beta"),
    ),
    "wrong-beta": (
        "this running average mixes Adam's two betas",
        "use one beta in both places: beta * old + (1 - beta) * new",
    ),
    "wrong-correction": (
        "the bias correction does not fit the average that it corrects",
        _CORRECTION,
    ),
    "no-power": ("the bias correction lacks the power t, so it never fades", _CORRECTION),
    "shared-counter": (
        "Adam's step counter rises with every array, so the bias correction fades too early",
        Clue("keep a counter for each array, or add 1 only once in a step"),
    ),
    "half-correction": (
        "only one of Adam's two averages is corrected for starting at zero",
        f"it learns all the same; for the usual first steps, {_CORRECTION}",
    ),
    "no-correction": (
        "Adam's averages are not corrected for starting at zero",
        f"it learns all the same; for the usual first steps, {_CORRECTION}",
    ),
}


def slip_finding(fault: Fault, units: places.Units) -> Finding:
    assert fault.slip is not None
    assert fault.node is not None
    message, advice = _TEXTS[fault.slip]
    finding = Finding(fault.rule, message, fault.severity, advice, check="update")
    finding = places.at_node(finding, fault.node, units)
    if fault.slip in ("division-by-zero", "no-correction") and (
        counter := counter_behind(fault.node, units)
    ):
        return _of_counter(finding, counter, is_zero=fault.slip == "division-by-zero")
    return finding


def _of_counter(finding: Finding, counter: Counter, *, is_zero: bool) -> Finding:
    subject = f"Adam's step counter {counter.name}"
    if is_zero:
        state = "stays 0" if counter.is_fixed else "is 0 in the first update"
        message = f"{subject} {state}, so the bias correction divides by 1 - beta**0 = 0"
        changed = replace(finding, message=message)
    elif counter.is_fixed:
        message = f"{subject} never advances, so the bias correction never fades"
        changed = replace(finding, rule="wrong-optimiser", message=message, severity="error")
    else:
        changed = replace(finding, message=f"{subject} does not advance with every update")
    unit, line = counter.unit, counter.start.lineno
    lines = [Suspect(unit.file, unit.cell, line)]
    if finding.file and finding.line:
        lines.append(Suspect(finding.file, finding.cell, finding.line))
    changed = replace(changed, help=_COUNT, suspects=tuple(lines) if len(set(lines)) > 1 else ())
    return places.placed(changed, unit, counter.start, places.function_at(unit, line))
