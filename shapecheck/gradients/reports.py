"""Write the report of a gradient check: its rows, its notes, and why anything stays open."""

import math
from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from shapecheck.findings import Check, Finding, GradientRow, Report
from shapecheck.gradients import verdicts, wording
from shapecheck.gradients.claimed import ClaimedGradient
from shapecheck.gradients.derivatives import SHARP
from shapecheck.gradients.factors import FactorNames
from shapecheck.gradients.layout import VectorLayout
from shapecheck.gradients.measurements import Measurements
from shapecheck.gradients.mistakes import Mistake
from shapecheck.gradients.places import at_raise, in_function
from shapecheck.gradients.problem import CallError, Functions, NotScalarError, describe
from shapecheck.render.text import listed

_FIX_THE_DRAWS = (
    "differs between two calls with the same parameters; make any random generator inside the "
    "function from a fixed seed, as in np.random.default_rng(0), and keep no state between calls"
)
_ELSEWHERE = "check at other parameter values, or leave fresh_points=True"
_DOUBTS: dict[verdicts.Doubt, str] = {
    "random-cost": f"the cost {_FIX_THE_DRAWS}",
    "random-gradient": f"the gradient {_FIX_THE_DRAWS}",
    "constant-cost": "the cost does not change when the parameters do; compute it from the "
    "function's argument, not from a global or the model's own copy, and do not round it",
    "unconfirmed": "it differs from the cost's derivative at one point, and no second could "
    "confirm that",
    "no-other-point": "the functions fail at every point but the given one; pass "
    "fresh_points=False to check there alone",
    "kink": f"the cost has a kink here, as ReLU has at 0, and so no one derivative; {_ELSEWHERE}",
    "saturated": f"an epsilon, a clip or rounding hides the cost's derivative; {_ELSEWHERE}",
    "flat": "the gradient and the cost's derivative are both too near zero to compare, as behind "
    "dead or saturated units; check a shallower network, or other parameter values",
    "noisy": "the cost is too coarse or too rough to measure its derivative; compute it in "
    "float64, without rounding, on a few examples",
}


def _failing(check: str, finding: Finding) -> Report:
    return Report("", (Check(check, "fail"),), (replace(finding, check=check),))


def of_quick_pass(layout: VectorLayout, gradient: ClaimedGradient, errors: list[float]) -> Report:
    rows = [
        GradientRow(gradient.name(i, tensor), "pass", tensor.shape, layout.layers[i], errors[i])
        for i, tensor in enumerate(layout.tensors)
    ]
    return Report("", tuple(Check(row.tensor, "pass") for row in rows), gradients=tuple(rows))


def of_failed_call(functions: Functions, error: CallError) -> Report:
    if isinstance(error, NotScalarError):
        finding = Finding(
            "cost-not-scalar",
            f"the cost must be a scalar (one number), but is {describe(error.value)}",
            help="return the sum or the mean over the examples; to check a layer that has no "
            "cost, call check_gradients(forward=..., backward=..., inputs=...)",
        )
        return _failing("cost", in_function(finding, functions.cost_source))
    cause = error.__cause__ or error
    finding = Finding(
        "function-raised",
        f"the {error.role} function raised {type(cause).__name__}: {cause}",
        help="it was called with a float64 copy of the given parameters, and nothing else",
    )
    return _failing(error.role, at_raise(finding, cause))


def of_accumulation(functions: Functions) -> Report:
    finding = Finding(
        "wrong-gradient",
        "the gradient grows by the same amount with each call",
        help="an array that it adds to with += is never set back to zero",
    )
    return _failing("gradient", in_function(finding, functions.gradient_source))


def of_measurements(
    measured: Measurements,
    mistakes: dict[int, Mistake],
    doubt: verdicts.Doubt | None,
    m: int | None,
    diagnose: bool,
) -> Report:
    """Return a row for each tensor and a finding for each cause. The `doubt` is of them all."""
    given, layout = measured.given, measured.layout
    names = FactorNames(given.problem, m)
    rows, checks, faults = [], [], []
    for index, (tensor, layer) in enumerate(zip(layout.tensors, layout.layers, strict=True)):
        name, mistake, reason = given.gradient.name(index, tensor), mistakes.get(index), None
        error = verdicts.relative_error(measured, index, mistake)
        row = GradientRow(name, "fail" if mistake else "pass", tensor.shape, layer, error)
        if mistake:
            faults.append(wording.WrongTensor(name, tensor, layer, mistake))
            row = wording.diagnosed(row, faults[-1], names) if diagnose else row
        elif own_doubt := doubt or verdicts.doubt_of(measured, index):
            row, reason = replace(row, status="unchecked"), _DOUBTS[own_doubt]
        elif index in measured.unused:
            row = replace(row, remark="zero, and the cost does not depend on it here")
        elif (precision := min(probe.precision for probe in measured.support(index))) > SHARP:
            row = replace(row, remark=f"the cost's precision shows no error under {precision:.0e}")
        rows.append(row)
        checks.append(Check(name, row.status, reason))
    findings = list(_epsilon_note(measured, mistakes))
    if diagnose:
        findings += wording.findings(given, faults, rows, names)
    found = tuple(_passed_elsewhere(measured, rows))
    report = Report("", tuple(checks), tuple(findings), found, gradients=tuple(rows))
    return report if math.isfinite(given.cost) else _with_nan_cost(report, measured)


def _passed_elsewhere(measured: Measurements, rows: list[GradientRow]) -> Iterator[str]:
    """Yield a line if the given point told nothing, since that also hints why training stalls."""
    names = [
        row.tensor
        for index, row in enumerate(rows)
        if row.status == "pass"
        and (probes := measured.having(index, "agrees", "slight"))
        and all(probe.point.fresh for probe in probes)
    ]
    if names:
        yield (
            f"{listed(names)} could only be checked at other parameter values: the given ones have "
            "dead or saturated units, a kink, or a gradient too small to measure"
        )


def _epsilon_note(measured: Measurements, wrong: Collection[int]) -> Iterator[Finding]:
    epsilons, right = measured.epsilons, measured.probes.keys() - wrong
    slight = [probe.error for index in right for probe in measured.having(index, "slight")]
    if epsilons.shift:
        owner, other = ("cost", "gradient") if epsilons.shift < 0 else ("gradient", "cost")
        place = "inside a log" if epsilons.shift < 0 else "to a denominator"
        message = f"the {owner} adds {abs(epsilons.shift):g} {place}, which the {other} leaves out"
    elif epsilons.saturation is not None:
        message = (
            f"a log in the cost takes {epsilons.saturation:.1g} where an output saturates, so an "
            "epsilon, a clip or rounding sets the derivative there"
        )
    elif slight and epsilons.largest():
        message = (
            f"gradient and cost differ by up to {max(slight):.0e}, which the small constant "
            f"{epsilons.largest():g} in a log or a denominator explains"
        )
    else:
        return
    note = Finding("log-epsilon", message, "note", "this is usual, and was allowed for")
    yield in_function(note, measured.given.problem.functions.cost_source)


def _with_nan_cost(report: Report, measured: Measurements) -> Report:
    """Return a failure, or no verdict if the cost is finite elsewhere and may only saturate."""
    given = measured.given
    value = "NaN" if math.isnan(given.cost) else "infinite"
    finding = Finding(
        "nan-cost",
        f"the cost is {value} at the given parameters",
        "note" if measured.has_fresh_point else "error",
        "look for the log of 0 or of a negative number, 0/0, or an exp that overflows; scale the "
        "inputs, or start from smaller weights",
        notes=tuple(
            f"{tensor.name} itself holds NaN or infinity"
            for tensor in measured.layout.tensors
            if not np.isfinite(given.flat[tensor.span]).all()
        ),
        check="cost",
    )
    finding = in_function(finding, given.problem.functions.cost_source)
    if not measured.has_fresh_point:
        return _failing("cost", finding)
    check = Check("cost", "unchecked", f"{finding.message}, so nothing can be compared there")
    return replace(report, checks=(check, *report.checks), findings=(finding, *report.findings))
