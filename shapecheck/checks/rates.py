"""Faults in how far and which way parameters move, once their gradients point the right way."""

from __future__ import annotations

import ast
import math
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from shapecheck.checks.comparison import Comparison
from shapecheck.checks.faults import Fault
from shapecheck.checks.flow import Flow
from shapecheck.checks.matching import Match
from shapecheck.checks.optimiser import Response
from shapecheck.checks.points import is_weight
from shapecheck.checks.roles import Parameter
from shapecheck.gradients.fitting import fit
from shapecheck.gradients.ratios import factor_rule
from shapecheck.recording.nodes import Node, ancestors

_LARGEST_CONSTANT = 2  # of a formula
_SAME = 2e-3  # two factors are one, allowing for an epsilon or for float32


def is_same(a: float, b: float) -> bool:
    return math.isclose(a, b, rel_tol=_SAME)


def unequal_factors(
    flow: Flow, matches: list[Match], factors: dict[Parameter, float], examples: set[int]
) -> Iterator[Fault]:
    """Yield the parameters whose multiple of the true gradient is not that of the others."""
    matches = [match for match in matches if factors.get(match.parameter)]
    if not matches:
        return
    usual = _usual(plausible(matches, examples), factors, flow.step.gradients is not None).parameter
    wrong = []
    for parameter in (match.parameter for match in reversed(matches)):
        ratio = factors[parameter] / factors[usual]
        if not is_same(ratio, 1) and not _has_own_rate(parameter, usual, ratio, examples):
            wrong.append(parameter)
    if wrong:
        ratio = factors[wrong[0]] / factors[usual]
        yield Fault(factor_rule(ratio, examples), "backward", None, tuple(wrong), factor=ratio)


def plausible(matches: list[Match], examples: set[int]) -> list[Match]:
    """Return those that are not multiplied by m on their way, unless all are."""
    counts = [m for m in examples if m > _LARGEST_CONSTANT]
    large = {
        match
        for match in matches
        for (_, early), (_, late) in pairwise(match.chain)
        if any(is_same(abs(late / early), m) for m in counts)
    }
    return [match for match in matches if match not in large] or matches


def _usual(matches: list[Match], factors: dict[Parameter, float], is_claim: bool) -> Match:
    """Return a match to measure the others by: a true gradient if there is one, of late weights."""

    def merit(item: tuple[int, Match]) -> tuple[bool, bool, bool, bool, int]:
        place, match = item
        is_exact = any(
            is_same(abs(factor), 1) for _, factor in match.chain[-1 if is_claim else 0 :]
        )
        is_downhill = factors[match.parameter] > 0
        has_rate = any(rate < 1 for rate in _rates(match.parameter))  # more often lost than added
        return is_downhill, is_exact, has_rate, is_weight(match.parameter), place

    return max(enumerate(matches), key=merit)[1]


def _has_own_rate(parameter: Parameter, usual: Parameter, ratio: float, examples: set[int]) -> bool:
    ours, theirs = _rates(parameter, max(examples)), _rates(usual, max(examples))
    return any(is_same(a / b, ratio) for a in ours - theirs for b in theirs - ours)


def _rates(parameter: Parameter, examples: int = 1) -> set[float]:
    """Return the plain numbers by which the update's own statement multiplies.

    Of `rate / m`, that is the rate too.
    """
    if parameter.after is None:
        return set()
    statement = parameter.after.site.statement
    rates = set()
    for node in ancestors([parameter.after], lambda each: each.site.statement is statement):
        if node.name == "mul" and isinstance(node.site.node, ast.BinOp):
            written = node.site.node.left, node.site.node.right
            for arg, text in zip(node.args, written, strict=True):
                if isinstance(arg, float) and arg and not _is_reciprocal(text):
                    is_quotient = isinstance(text, ast.BinOp) and isinstance(text.op, ast.Div)
                    counts = (1, examples) if is_quotient else (1,)
                    rates |= {float(f"{abs(arg) * count:.9g}") for count in counts}
    return rates


def _is_reciprocal(text: ast.expr) -> bool:
    """Return whether it reads `1 / m`, which is no learning rate."""
    return (
        isinstance(text, ast.BinOp) and isinstance(text.left, ast.Constant) and text.left.value == 1
    )


def update_faults(
    flow: Flow, comparison: Comparison, found: dict[Parameter, Response]
) -> Iterator[Fault]:
    def having(test: Callable[[Any, Response], object]) -> tuple[Parameter, ...]:
        return tuple(p for p, response in found.items() if test(p, response))

    if broken := having(lambda p, r: not r.is_finite):
        yield Fault("nan-update", "update", broken[0].after, broken)
    still = having(lambda p, r: r.is_finite and r.rate == 0 and p.after.shape == p.before.shape)
    if still := tuple(p for p in still if not _is_masked(comparison, p)):
        yield Fault("no-update", "update", still[0].after, still)
    if stale := having(lambda p, r: abs(r.carried - 1) < 1e-5):
        yield Fault("stale-gradient", "backward", _accumulation(comparison, stale[-1]), stale)
    penalised = penalised_by(flow, comparison)
    sizes = {m.parameter: np.linalg.norm(m.true) for m in comparison.matches}

    def is_decayed(parameter: Parameter, response: Response) -> bool:
        pull = abs(response.decay) * np.linalg.norm(comparison.replay.array(parameter.before))
        least = comparison.tolerance * abs(response.rate) * sizes[parameter]
        return response.is_linear and bool(pull > least)

    if penalised and (decayed := having(is_decayed)):
        share = found[decayed[-1]].decay / found[decayed[-1]].rate
        rule = "missing-l2" if decayed[-1].before in penalised and share < 0 else "extra-l2"
        yield Fault(
            rule,
            "backward",
            _formula(flow, comparison, decayed[-1]),
            decayed[::-1],
            factor=abs(share),
        )
    elif penalised and (added := _added_weights(flow, comparison, found)):
        node, share = next(reversed(added.values()))
        yield Fault("extra-l2", "backward", node, tuple(added)[::-1], factor=share)
    elif growing := having(lambda p, r: r.decay > 0 and p.before not in penalised):
        yield Fault("wrong-update", "update", growing[0].after, growing)


def _is_masked(comparison: Comparison, parameter: Parameter) -> bool:
    """Return whether its update draws random numbers, which may leave it out of one step."""
    gradient = next(match.claimed for match in comparison.matches if match.parameter is parameter)
    start = gradient.index if gradient else math.inf
    made = ancestors(parameter.updates, lambda node: node.index > start)
    return any(node.name == "random" and node.index > start for node in made)


def _added_weights(
    flow: Flow, comparison: Comparison, found: dict[Parameter, Response]
) -> dict[Parameter, tuple[Node, float]]:
    """Return where weights are added to a right gradient before Adam, which hides their share."""
    added = {}
    for match in comparison.matches:
        if match.parameter not in found or found[match.parameter].is_linear or not match.chain:
            continue
        if match.is_one_number:
            continue
        gradient, factor = match.chain[-1]
        for node in (n for n in flow.used if n.name in ("add", "sub") and n not in flow.updated):
            terms = [parent for parent in node.parents if parent in flow.alone]
            if gradient in node.parents and terms:
                values = (comparison.replay.array(n) for n in (terms[0], match.parameter.before))
                term = fit(*values)
                if term.factor and term.error <= comparison.tolerance:
                    added[match.parameter] = node, abs(term.factor / factor)
    return added


def _formula(flow: Flow, comparison: Comparison, parameter: Parameter) -> Node | None:
    """Return the gradient as the backward pass leaves it, before the update's own statement."""
    match = next(match for match in comparison.matches if match.parameter is parameter)
    update = parameter.after and parameter.after.site.statement
    earlier = [node for node, _ in match.chain if node.site.statement is not update]
    gradient = earlier[-1] if earlier else match.claimed
    return gradient and with_penalty(flow, gradient)


def with_penalty(flow: Flow, gradient: Node) -> Node:
    """Return the sum in which the weights are added to a gradient, or else the gradient."""
    for node in flow.nodes[gradient.index :]:
        is_sum = node.name in ("add", "sub") and gradient in node.parents
        if is_sum and node not in flow.updated and not flow.alone.isdisjoint(node.parents):
            return node
    return gradient


def _accumulation(comparison: Comparison, parameter: Parameter) -> Node:
    chain = next(match.chain for match in comparison.matches if match.parameter is parameter)
    return next((node for node, _ in chain if node.name in ("add", "sub")), chain[0][0])


def penalised_by(flow: Flow, comparison: Comparison) -> set[Node]:
    """Return the parameters that the code's own cost adds a penalty on."""
    totals = [
        node
        for node, adjoint in comparison.true.items()
        if node in flow.alone and node.size == 1 and node.name in ("sum", "norm", "mean", "dot")
        if adjoint.any()
    ]
    return ancestors(totals, flow.alone.__contains__) & flow.bits.keys()
