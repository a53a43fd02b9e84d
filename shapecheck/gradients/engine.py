"""Run the stages of a gradient check in order."""

import math
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shapecheck.findings import Report
from shapecheck.gradients import reports, verdicts
from shapecheck.gradients.derivatives import Point
from shapecheck.gradients.layout import VectorLayout, path_text
from shapecheck.gradients.measurements import Measurements
from shapecheck.gradients.places import function_name
from shapecheck.gradients.problem import CallError, Functions, Problem
from shapecheck.gradients.quick import quick_pass
from shapecheck.gradients.sampling import Sampler
from shapecheck.gradients.settings import find_settings
from shapecheck.gradients.state import State
from shapecheck.seeding import preserved_generators


@dataclass(frozen=True)
class Options:
    seed: int
    fresh_points: bool
    exhaustive: bool
    m: int | None
    diagnose: bool


def run_here(functions: Functions, parameters: Any, options: Options) -> Report:
    """Return the report. Raises `NeedsCopyError` outside a confined process."""
    layout = VectorLayout(parameters)
    with preserved_generators(), layout.preserved(), np.errstate(all="ignore"):
        problem = Problem(functions, layout, options.seed)
        if settings := find_settings(problem, parameters):
            problem = Problem(functions, VectorLayout(parameters, settings), options.seed)
        report = _check(problem, options)
    found = [
        f"{path_text(path, 'parameters')} has no gradient, and was taken for a setting"
        for path in settings
    ]
    target = function_name(functions.gradient_source) or "the gradient"
    return replace(report, target=target, seed=options.seed, found=(*found, *report.found))


def _check(problem: Problem, options: Options) -> Report:
    layout = problem.layout
    if not options.exhaustive and (passed := quick_pass(problem, options.fresh_points)):
        return reports.of_quick_pass(layout, *passed)
    with ExitStack() as stack:
        report = _tensor_by_tensor(problem, options, stack)
        problem.cost_or_nan(layout.given.copy())  # a model that keeps its argument ends as it began
    return report


def _is_repeatable(problem: Problem) -> tuple[float, bool]:
    first, second = (problem.cost(problem.layout.given.copy()) for _ in range(2))
    return first, math.isclose(first, second, rel_tol=1e-14) or not math.isfinite(first)


def _tensor_by_tensor(problem: Problem, options: Options, stack: ExitStack) -> Report:
    layout, functions = problem.layout, problem.functions
    try:
        cost, is_repeatable = _is_repeatable(problem)
        if not is_repeatable:  # only then, since the search for generators takes a millisecond
            sources = functions.cost_source, functions.gradient_source
            problem.generators = State(
                {"parameters": layout.build(layout.given)}, sources
            ).generators
            stack.enter_context(preserved_generators(problem.generators))
            cost, is_repeatable = _is_repeatable(problem)
        gradient = problem.gradient(layout.given.copy())
    except CallError as error:
        return reports.of_failed_call(functions, error)
    # A new sampler, so that errors stay comparable however far the first stage got.
    given = Point(problem, Sampler(layout, options.seed + 1), layout.given, 0, cost, gradient)
    mistakes = verdicts.evident_mistakes(given)
    rest = [index for index in range(len(layout.tensors)) if index not in mistakes]
    measured = Measurements(given, rest, options.fresh_points)
    doubt: verdicts.Doubt | None = None
    if not is_repeatable:
        doubt = "random-cost"
    elif rest and np.isfinite(layout.given).all():
        measured.run()
        doubt = verdicts.doubt_of_all(measured)
    if doubt == "accumulates":
        return reports.of_accumulation(functions)
    if doubt is None:
        mistakes |= verdicts.measured_mistakes(measured, options.diagnose)
        if options.exhaustive:
            verdicts.add_every_element(measured, mistakes)
    return reports.of_measurements(measured, mistakes, doubt, options.m, options.diagnose)
