"""Name the mistake behind wrong gradients: one for each cause, at its line."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from shapecheck.checks.faults import Fault
from shapecheck.checks.judgement import Judgement
from shapecheck.checks.layers import Layer
from shapecheck.checks.matching import Match
from shapecheck.checks.rates import is_same, with_penalty
from shapecheck.checks.roles import Parameter
from shapecheck.diagnosis.locating import Location, Locator, after_lines
from shapecheck.diagnosis.plainness import (
    are_in_line,
    between,
    is_cut_off,
    is_settled,
    loose_ends,
    odd_layers,
)
from shapecheck.gradients.fitting import fit, fit_with_decay
from shapecheck.gradients.kinds import rule_for
from shapecheck.recording.nodes import PRODUCTS, Node, ancestors, in_order

_OF_ONE_LINE = (
    "summed-over-all-axes",
    "missing-l2",
    "extra-l2",
    "only-decay",
    "overwritten-gradient",
)


@dataclass(frozen=True)
class Cause:
    fault: Fault  # its first parameter is the one nearest to the mistake
    location: Location


def causes(judgement: Judgement) -> Iterator[Cause]:
    """Yield each of a judgement's faults with its place, and under its most telling rule."""
    comparison = judgement.comparison
    locator = Locator(judgement.flow, comparison) if comparison else None
    matches = {match.parameter: match for match in comparison.matches} if comparison else {}
    reshaped = {
        p for f in judgement.faults if f.rule == "update-changes-shape" for p in f.parameters
    }
    explained: set[Parameter] = set()
    for fault in sorted(judgement.faults, key=lambda fault: fault.rule == "update-changes-shape"):
        if fault.node is not None or locator is None:
            if not (fault.rule == "update-changes-shape" and reshaped <= explained):
                yield Cause(fault, _own_location(fault))
        elif fault.rule == "wrong-gradient":
            explained.update(fault.parameters)
            wrong = [matches[parameter] for parameter in fault.parameters]
            yield from _one_penalty(_of_wrong(judgement, locator, wrong))
        else:
            others = [
                m for m in matches.values() if m.parameter not in fault.parameters and m.chain
            ]
            usual = others[-1] if others else None
            cause = Cause(fault, locator.of_factor(matches[fault.parameters[0]], usual))
            yield _with_forward(judgement, locator, cause)


def _own_location(fault: Fault) -> Location:
    """Return the fault's node, after the line that changed the weights if that was early."""
    update = fault.parameters[0].after if fault.rule == "early-update" else None
    return Location(tuple(node for node in (update, fault.node) if node))


def _with_forward(judgement: Judgement, locator: Locator, cause: Cause) -> Cause:
    """Return the cause with those forward steps among its suspects that may be at fault."""
    if cause.fault.rule in _OF_ONE_LINE:
        return cause
    blamed = {parameter for fault in judgement.errors for parameter in fault.parameters}
    undone = locator.not_undone(p.before for p in judgement.flow.parameters if p not in blamed)
    suspects, place = cause.location.suspects, 1
    if is_cut_off(judgement):
        forward, place = [*undone[:1], *loose_ends(judgement)[-1:]], 0
    elif odd := odd_layers(judgement):
        forward = between(judgement, odd[-1], locator.forward)
        forward = forward[1:] or forward if odd[-1].Z.name != "sub" else forward
    elif is_settled(judgement):
        forward = []
    else:
        forward, place = list(undone[:1]), after_lines(suspects, 2)
    suspects = (*suspects[:place], *forward[:2], *suspects[place:])
    return replace(cause, location=replace(cause.location, suspects=suspects, undone=undone))


def _of_wrong(judgement: Judgement, locator: Locator, wrong: list[Match]) -> Iterator[Cause]:
    """Yield the causes, from the last layer to the first, as the error flows."""
    wrong = sorted(wrong, key=lambda match: -_depth(judgement, match))
    while wrong:
        location = locator.of_wrong(wrong[0])
        spoilt = {node.site for node in location.suspects if node is not location.last_right}
        followers = [
            match
            for match in wrong[1:]
            if match.claimed is None or spoilt & {n.site for n in locator.behind(match.claimed)}
        ]
        fault = Fault(
            "wrong-gradient", "backward", None, tuple(m.parameter for m in [wrong[0], *followers])
        )
        cause = _named(judgement, locator, wrong[0], Cause(fault, location))
        if cause.fault.rule == "wrong-gradient" and not are_in_line(judgement.layers):
            # Of gates that stand side by side, the one with the mistake is the furthest off.
            worst = sorted([wrong[0], *followers], key=lambda match: -match.error)
            cause = replace(
                cause, fault=replace(fault, parameters=tuple(m.parameter for m in worst))
            )
        yield _with_forward(judgement, locator, cause)
        wrong = [match for match in wrong[1:] if match not in followers]


def _one_penalty(found: Iterable[Cause]) -> list[Cause]:
    """Return the causes, where the same slip in the L2 term of several layers is one mistake."""
    joined: list[Cause] = []
    for cause in found:
        fault, last = cause.fault, joined[-1] if joined else None
        is_alike = last and last.fault.rule == fault.rule and fault.rule.endswith("-l2")
        if not last or not is_alike or not is_same(last.fault.factor or 0, fault.factor or 0):
            joined.append(cause)
            continue
        first, *rest = last.location.suspects
        suspects = tuple(dict.fromkeys((first, cause.location.suspects[0], *rest)))
        joined[-1] = Cause(
            replace(last.fault, parameters=(*last.fault.parameters, *fault.parameters)),
            replace(last.location, suspects=suspects),
        )
    return joined


def _depth(judgement: Judgement, match: Match) -> float:
    """Return how late a parameter is read. A layer's weights tell more than its bias."""
    layer = next((each for each in judgement.layers if each.bias is match.parameter), None)
    return layer.weights.reads[0].node.index - 0.5 if layer else match.parameter.reads[0].node.index


def _named(judgement: Judgement, locator: Locator, match: Match, cause: Cause) -> Cause:
    assert judgement.comparison is not None
    replay, fault = judgement.comparison.replay, cause.fault
    if match.claimed is None:
        return replace(cause, fault=replace(fault, rule="missing-gradient"))
    before = replay.array(match.parameter.before)
    if total := _one_number(match):
        return Cause(replace(fault, rule="summed-over-all-axes"), Location((total,)))
    if share := locator.one_share(match):
        return Cause(replace(fault, rule="overwritten-gradient"), Location(share))
    claimed = replay.array(match.claimed)
    if match.claimed is match.parameter.after and claimed.shape == before.shape:
        claimed = claimed - before
    rule, factor = _kind(claimed, match.true, before)
    if rule == "wrong-gradient":
        return _at_activation(judgement, locator, cause)
    if rule == "missing-l2" and not judgement.has_cost:
        return cause
    location = cause.location
    if rule == "zero-gradient" and match.parameter.after is not None:
        location = Location((*_zeros(judgement, match.parameter.after), *location.suspects))
    if rule.endswith("-l2"):
        location = Location((with_penalty(judgement.flow, match.claimed), *location.suspects))
    return Cause(replace(fault, rule=rule, factor=factor), location)


def _zeros(judgement: Judgement, after: Node) -> list[Node]:
    """Return where the array was made that should have been filled with a gradient."""
    reach = judgement.flow.reach
    constant = ancestors(after.parents, lambda node: node not in reach and node.size == after.size)
    return in_order(node for node in constant if node.name.startswith("zeros"))[:1]


def _one_number(match: Match) -> Node | None:
    """Return the sum that makes one number of the gradient of several."""
    after = match.parameter.after
    if after is None or match.claimed is not after or after.size == 1:
        return None
    scalars = ancestors(after.parents, lambda node: node.size == 1)
    totals = [node for node in scalars if any(parent.size > 1 for parent in node.parents)]
    return totals[0] if len(totals) == 1 else None


def _kind(claimed: np.ndarray, true: np.ndarray, before: np.ndarray) -> tuple[str, float | None]:
    if (rule := rule_for(claimed, before, 1e-12 * np.abs(true).max())) != "wrong-gradient":
        return rule, None
    found, decay = fit_with_decay(claimed.reshape(true.shape), true, before)
    if found.error < 1e-5 and fit(claimed, true).error > 10 * found.error and found.factor:
        return "missing-l2" if decay / found.factor < 0 else "extra-l2", abs(decay / found.factor)
    return "wrong-gradient", None


def _at_activation(judgement: Judgement, locator: Locator, cause: Cause) -> Cause:
    """Return the cause as a missing or wrong derivative, if it starts at an activation."""
    location = cause.location
    last, due = location.last_right, location.due
    layer = next((x for x in judgement.layers[::-1] if due and x.Z.index < due.index), None)
    if last is None or due is None or layer is None or due.size != layer.Z.size:
        return cause
    first = location.suspects[0]
    if (
        layer.activation == "linear"
        or due.site in (layer.Z.site, layer.weights.reads[0].node.site)  # for any example
        or due in judgement.flow.alone
        or not _is_before_next_layer(judgement, layer.Z, due)
    ):
        return cause
    if first.name in PRODUCTS or first.name in ("sum", "mean"):
        # If the layer's own gradient has the derivative, only the line that passes it on lacks it.
        has_derivative = any(
            node is not last and _is_within(layer, right.forward)
            for node, right in locator.right.items()
        )
        suspects = tuple(
            dict.fromkeys((first if has_derivative else last, last, *location.suspects))
        )
        location = replace(location, suspects=suspects, lacks_derivative=True)
        return Cause(replace(cause.fault, rule="missing-slope"), location)
    if due is not layer.A:
        return cause
    suspects = tuple(dict.fromkeys((*_wrong_derivative(locator, layer, first), *location.suspects)))
    rule = "softmax-slope" if layer.activation == "softmax" else "wrong-slope"
    return Cause(replace(cause.fault, rule=rule), replace(location, suspects=suspects))


def _is_within(layer: Layer, node: Node) -> bool:
    """Return whether it is a layer's Z, or its product before the bias is added."""
    return node in (layer.Z, layer.weights.reads[0].node)


def _wrong_derivative(locator: Locator, layer: Layer, product: Node) -> list[Node]:
    """Return the result of a derivative's function, if it was given what it is written for."""
    is_product = product.name in ("mul", "multiply") and layer.activation != "softmax"
    for factor in product.parents if is_product else ():
        is_deeper = len(factor.callers) > len(product.callers)
        is_called = is_deeper and factor.site.function != product.site.function
        if is_called and factor not in locator.right and factor not in locator.forward:
            inner = ancestors([factor], lambda node: node not in locator.forward)
            given = {parent for node in inner for parent in node.parents} & locator.forward
            expects_z = any(node.name in ("exp", "tanh", "cosh") for node in inner)
            fitting = {layer.Z} if expects_z else {layer.A}
            fitting |= {layer.Z} if "relu" in (layer.activation or "") else set()
            if given and given <= fitting and inner.isdisjoint(locator.right):
                return [factor]
    return []


def _is_before_next_layer(judgement: Judgement, Z: Node, due: Node) -> bool:
    later = [x.weights.reads[0].node.index for x in judgement.layers if x.Z.index > Z.index]
    return due.index < min(later, default=due.index + 1)
