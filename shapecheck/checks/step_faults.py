"""The faults of a step whose objective is known: in its gradients, their factors and its update."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import numpy as np

from shapecheck.checks import rates
from shapecheck.checks.comparison import Comparer, Comparison
from shapecheck.checks.faults import Fault
from shapecheck.checks.flow import Flow
from shapecheck.checks.judgement import Judgement
from shapecheck.checks.matching import Match
from shapecheck.checks.optimiser import Response, responses
from shapecheck.checks.optimiser_forms import slips_of, training_forms
from shapecheck.checks.recurrence import recurrence
from shapecheck.checks.roles import Parameter, Step
from shapecheck.gradients.ratios import factor_rule
from shapecheck.recording.nodes import Node


def gradient_faults(result: Judgement, comparer: Comparer, found: Comparison) -> Iterator[Fault]:
    if found.guards and (guard := _log_guard(found)):
        yield Fault("log-epsilon", "cost", guard, severity="note")
    wrong = [m for m in found.wrong[::-1] if m.claimed or m.parameter.origin.name == "random"]
    if not wrong:
        return
    if _loses_examples(result.flow, comparer):
        yield Fault("lost-examples", "backward", wrong[0].claimed, _parameters(wrong))
    elif (through_time := recurrence(result.flow, found)) and not through_time.used:
        node = next(iter(through_time.carries), None) or wrong[0].claimed
        others = [p for p in _parameters(wrong) if p is not through_time.weights]
        yield Fault("lost-carry", "backward", node, (through_time.weights, *others))
    else:
        yield Fault("wrong-gradient", "backward", None, _parameters(wrong))


def _parameters(matches: list[Match]) -> tuple[Parameter, ...]:
    return tuple(match.parameter for match in matches)


def _log_guard(comparison: Comparison) -> Node | None:
    logs = (node for node in comparison.true if node.name == "log")
    return next((log.parents[0] for log in logs if log.parents[0] in comparison.guards), None)


def _loses_examples(flow: Flow, comparer: Comparer) -> bool:
    """Return whether the gradients are right for the only examples that reach them."""
    for objective in comparer.usual():
        used = tuple(pair for pair in objective.pairs if pair.node in flow.used)
        if (
            len(used) < len(objective.pairs)
            and comparer.compare(replace(objective, pairs=used)).is_right
        ):
            return True
    return False


def rate_faults(
    result: Judgement,
    comparer: Comparer,
    comparison: Comparison,
    following: Step | None,
    rng: np.random.Generator,
) -> Iterator[Fault]:
    flow = result.flow
    right = [match for match in comparison.matches if match.is_right and not match.is_idle]
    if comparison.wrong:  # one number follows a wrong error too
        right = [match for match in right if match.true.size > 1]
    if flow.step.gradients is not None:
        factors = {match.parameter: match.chain[0][1] for match in right}
        yield from _scale_faults(result, comparison, right, factors)
        return
    pinned = {read.operand for read in comparer.early_reads}
    right = [match for match in right if match.parameter.after not in pinned]
    right = [match for match in right if not _is_velocity(flow, match.parameter)]
    forms = training_forms(result.training, right)
    result.optimiser = next((form.name for form in forms.values() if form.name), None)
    yield from (slips := slips_of(forms))
    slipped = {p for slip in slips if slip.severity == "error" for p in slip.parameters}
    right = [match for match in right if match.parameter not in slipped]
    found = responses(flow, right, following, rng)
    result.has_responses = bool(found or slipped)
    yield from rates.update_faults(flow, comparison, found)
    for is_linear in (True, False):
        alike = [m for m in right if found[m.parameter].is_linear == is_linear]
        if not is_linear:
            alike = [m for m in alike if not m.is_one_number] or alike[:1]
        factors = {m.parameter: _factor(m, found[m.parameter]) for m in alike}
        yield from _direction_faults(result, comparer, comparison, alike, factors)


def _is_velocity(flow: Flow, parameter: Parameter) -> bool:
    """Return whether it is added to a parameter before the forward pass, to look ahead."""
    read = parameter.reads[0]
    is_added = read.node in flow.alone and read.node.name in ("add", "sub")
    return is_added and read.operand is not parameter.before


def _factor(match: Match, response: Response) -> float:
    """Return how far downhill it moves, or under Adam how large the gradient is that it gets."""
    if response.is_linear or not response.rate:
        return -response.rate
    factor = match.chain[0][1]
    for node, later in match.chain[1:]:
        if any(parent.size == 1 < node.size and parent.function for parent in node.parents):
            break  # a clip by norm gives each gradient a factor of its own
        factor = later
    return -float(np.sign(response.rate)) * abs(factor)


def _scale_faults(
    result: Judgement, comparison: Comparison, right: list[Match], factors: dict[Parameter, float]
) -> Iterator[Fault]:
    """Yield the factors of gradients that are returned, with no learning rate to hide one in."""
    faults = list(rates.unequal_factors(result.flow, right, factors, result.examples))
    factor = next(reversed(factors.values()), 1.0)
    if not faults and result.has_cost and not rates.is_same(factor, 1) and not comparison.wrong:
        rule = factor_rule(factor, result.examples)
        fault = Fault(rule, "backward", None, _parameters(right[::-1]), factor=factor)
        is_paired = factor < 0 or _is_one_call(
            comparison.objective.costs[-1], right[-1].chain[0][0]
        )
        faults.append(fault if is_paired else replace(fault, severity="note"))
    yield from faults
    if shaped := [m for m in right if m.claimed and _is_misshapen(m.claimed, m.parameter)]:
        yield Fault(
            "gradient-shape", "backward", shaped[-1].claimed, _parameters(shaped[::-1]), "note"
        )


def _is_one_call(cost: Node, gradient: Node) -> bool:
    """Return whether one function gives both, so that we have not merely put them together."""
    return bool(cost.callers) and cost.callers[-1:] == gradient.callers[-1:]


def _is_misshapen(gradient: Node, parameter: Parameter) -> bool:
    return gradient.shape != parameter.before.shape and gradient.size > 1


def _direction_faults(
    result: Judgement,
    comparer: Comparer,
    comparison: Comparison,
    matches: list[Match],
    factors: dict[Parameter, float],
) -> Iterator[Fault]:
    yield from rates.unequal_factors(result.flow, matches, factors, result.examples)
    moving = [factor for factor in factors.values() if factor]
    if not moving or max(moving) > 0 or comparison.wrong:
        return
    signs = (
        f.factor for usual in comparer.usual() if (f := comparer.as_multiple(comparison, usual))
    )
    is_negated = result.has_cost and any(sign < 0 for sign in signs)
    last = matches[-1]
    is_gradient = not last.chain or last.chain[0][1] > 0  # and not its negative
    if not is_negated:
        stage: Literal["update", "backward"] = "update" if is_gradient else "backward"
        node = last.parameter.after if is_gradient else None
        yield Fault("wrong-sign", stage, node, _parameters(matches[::-1]), factor=-1.0)
    elif not is_gradient:  # else it climbs a likelihood, as it means to
        yield Fault("wrong-sign", "cost", comparison.objective.costs[-1], factor=-1.0)
