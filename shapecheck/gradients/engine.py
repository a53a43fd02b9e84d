"""Run the stages in order, and write the report."""

import math
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shapecheck.findings import Check, Finding, GradientRow, Report
from shapecheck.gradients import obstacles, verdicts, wording
from shapecheck.gradients.closures import reachable
from shapecheck.gradients.factors import FactorNames
from shapecheck.gradients.guards import NeedsCopyError
from shapecheck.gradients.kinds import Mistake
from shapecheck.gradients.layout import Layout, path_text
from shapecheck.gradients.places import function_name, in_function
from shapecheck.gradients.problem import CallError, Functions, Problem
from shapecheck.gradients.quick import quick_pass
from shapecheck.gradients.sampling import Sampler
from shapecheck.gradients.settings import find_settings
from shapecheck.gradients.slopes import SHARP, Point
from shapecheck.gradients.survey import Survey
from shapecheck.seeding import is_generator, preserved_generators


@dataclass(frozen=True)
class Options:
    seed: int
    fresh_points: bool
    exhaustive: bool
    m: int | None
    diagnose: bool


def run(functions: Functions, parameters: Any, options: Options) -> Report:
    started = time.monotonic()
    with suppress(NeedsCopyError):
        return run_here(functions, parameters, options)
    from shapecheck.gradients.copied import run_copied

    return run_copied(functions, parameters, options, time.monotonic() - started)


def run_here(functions: Functions, parameters: Any, options: Options) -> Report:
    layout = Layout(parameters)
    with preserved_generators(), layout.preserved(), np.errstate(all="ignore"):
        problem = Problem(functions, layout, options.seed)
        if settings := find_settings(problem, parameters):
            problem = Problem(functions, Layout(parameters, settings), options.seed)
        report = _check(problem, options)
    found = [
        f"{path_text(path, 'parameters')} has no gradient, and was taken for a setting"
        for path in settings
    ]
    target = function_name(functions.gradient_source) or "the gradient"
    return replace(report, target=target, seed=options.seed, found=(*found, *report.found))


def _check(problem: Problem, options: Options) -> Report:
    layout = problem.layout
    sampler = Sampler(layout, options.seed)
    if not options.exhaustive and (passed := quick_pass(problem, sampler, options.fresh_points)):
        gradient, errors = passed
        rows = [
            GradientRow(gradient.name(i, tensor), "pass", tensor.shape, layout.layers[i], errors[i])
            for i, tensor in enumerate(layout.tensors)
        ]
        return Report("", tuple(Check(row.tensor, "pass") for row in rows), gradients=tuple(rows))
    reached = reachable(problem.functions.cost, problem.functions.gradient, layout.build)
    problem.generators = list(filter(is_generator, reached))
    with preserved_generators(problem.generators):
        # A new sampler, so that errors stay comparable however far the first stage got.
        report = _investigate(problem, Sampler(layout, options.seed + 1), options)
        problem.cost_or_nan(layout.given.copy())  # a model that keeps its argument ends as it began
    return report


def _is_repeatable(problem: Problem) -> tuple[float, bool]:
    first, second = (problem.cost(problem.layout.given.copy()) for _ in range(2))
    return first, math.isclose(first, second, rel_tol=1e-14) or not math.isfinite(first)


def _investigate(problem: Problem, sampler: Sampler, options: Options) -> Report:
    layout, functions = problem.layout, problem.functions
    try:
        cost, repeatable = _is_repeatable(problem)
        given = Point(
            problem, sampler, layout.given, 0, cost, problem.gradient(layout.given.copy())
        )
    except CallError as error:
        return obstacles.failed_call(functions, error)
    mistakes = verdicts.evident_mistakes(given)
    rest = [index for index in range(len(layout.tensors)) if index not in mistakes]
    survey = Survey(given, rest, options.fresh_points)
    obstacle = None if repeatable else obstacles.RANDOM_COST
    if repeatable and rest and np.isfinite(layout.given).all():
        survey.run()
        obstacle = obstacles.after_survey(survey)
    if obstacle is obstacles.ACCUMULATES:
        return obstacles.accumulating(functions)
    if obstacle is None:
        mistakes |= verdicts.measured_mistakes(survey, options.diagnose)
        if options.exhaustive:
            verdicts.add_every_element(survey, mistakes)
    return _report(survey, mistakes, obstacle, options)


def _report(
    survey: Survey, mistakes: dict[int, Mistake], obstacle: str | None, options: Options
) -> Report:
    problem, gradient = survey.given.problem, survey.given.gradient
    names = FactorNames(problem, options.m)
    rows, checks, faults = [], [], []
    for index, tensor in enumerate(problem.layout.tensors):
        name, layer = gradient.name(index, tensor), problem.layout.layers[index]
        mistake, reason = mistakes.get(index), None
        error = verdicts.row_error(survey, index, mistake)
        row = GradientRow(name, "pass", tensor.shape, layer, error)
        if mistake:
            faults.append(wording.Fault(name, tensor, layer, mistake))
            row = _failed_row(row, faults[-1], names) if options.diagnose else row
            row = replace(row, status="fail")
        elif reason := obstacle or verdicts.open_reason(survey, index):
            row = replace(row, status="unchecked")
        elif survey.evidence[index].unused:
            row = replace(row, remark="zero, and the cost does not depend on it here")
        elif (precision := min(probe.precision for probe in survey.support(index))) > SHARP:
            row = replace(row, remark=f"the cost's precision shows no error under {precision:.0e}")
        rows.append(row)
        checks.append(Check(name, row.status, reason))
    findings = list(obstacles.epsilon_notes(survey, mistakes))
    if options.diagnose:
        findings += _findings(survey, faults, rows, names)
    found = verdicts.passed_elsewhere(survey, rows)
    report = Report("", tuple(checks), tuple(findings), found, gradients=tuple(rows))
    return report if math.isfinite(survey.given.cost) else obstacles.with_nan_cost(report, survey)


def _failed_row(row: GradientRow, fault: wording.Fault, names: FactorNames) -> GradientRow:
    mistake = fault.mistake
    return replace(
        row,
        kind=wording.rule_of(mistake, names),
        factor=mistake.factor if mistake.penalty is None else None,
        remark=wording.remark(fault) or None,
    )


def _findings(
    survey: Survey, faults: list[wording.Fault], rows: list[GradientRow], names: FactorNames
) -> Iterator[Finding]:
    problem = survey.given.problem
    right = [(row.tensor, row.layer) for row in rows if row.status == "pass"]
    for group in wording.group_by_cause(faults, problem.layout.layers, names):
        finding = wording.finding_for(group, right, names)
        if finding.rule == "missing-gradient":
            returned = obstacles.describe(survey.given.gradient.returned)
            finding = replace(finding, notes=(f"the function returned {returned}", *finding.notes))
        # With the rest of its layer right, dZ is right, and the fault is in the tensor's own line.
        own_line = group[0].mistake.shape is not None or any(
            layer == group[0].layer for _, layer in right
        )
        yield in_function(finding, problem.functions.gradient_source, own_line)
