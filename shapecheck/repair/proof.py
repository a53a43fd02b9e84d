"""What has to hold of edited code, before the edit may be called a fix."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

import numpy as np

from shapecheck.checks.judgement import Judgement
from shapecheck.checks.objectives import pair_groups
from shapecheck.checks.optimiser_forms import training_forms
from shapecheck.checks.points import is_weight
from shapecheck.checks.rates import is_same, plausible
from shapecheck.checks.roles import Parameter
from shapecheck.diagnosis.plainness import (
    has_penalty,
    has_unshared_output,
    is_dense,
    is_settled,
    loose_ends,
    odd_layers,
    oddness,
    rewards_weights,
)
from shapecheck.recording.nodes import PRODUCTS, Array, Node, ancestors
from shapecheck.recording.replay import Replay, ReplayError
from shapecheck.repair.candidates import Edit
from shapecheck.repair.distances import EditedReplay, TrueGradients
from shapecheck.repair.draft import key_of
from shapecheck.repair.edits import arithmetic, names, statements, terms
from shapecheck.repair.outcomes import DraftRun
from shapecheck.repair.penalties import decays, lacks_penalty, misfits_penalty

_SHAPING = ("outer-broadcast", "unused-parameter")  # they are fixed in the forward pass
# Slips that no formula holds.
_OF_STATE = {"lost-state", "negated", "no-update"}
_EXACT = 1e-9
_OBVIOUS = 0.7  # a cheaper edit, such as that of a misspelt name, needs no gradient to vouch for it


def is_invalid(before: DraftRun, after: DraftRun) -> bool:
    """Return whether the latest edit has made the network another one, or the code misleading."""
    revision, old, new = after.revisions[-1], before.judgement, after.judgement
    avoids_crash = old is None and revision.gain_in_use < 0  # by leaving its value out
    if revision.is_misleading or avoids_crash:
        return True
    if new is None:
        return old is not None
    edit = revision.edit
    if _has_constant(after, edit, new) or _has_frozen_layer(new) or _mirrors(after, edit, new):
        return True
    if misfits_penalty(new):
        return True
    if _misshapen(new) > _misshapen(old) or (not new.errors and _has_unpaired_labels(new)):
        return True
    if (_idle(new) > _idle(old)) if old else _only_stops_crash(after, new):
        return True
    if old is None or old.comparison is None:
        return old is not None and _loses_parameters(old, new)
    if (old.has_cost and not new.has_cost) or (has_penalty(old) and not has_penalty(new)):
        return True
    if _hides_slip(old, new, edit) or _refits_network(old, new) or _shifts_labels(old, new, edit):
        return True
    return new.comparison is None or _loses_parameters(old, new) or _changes_right_values(old, new)


def _refits_network(old: Judgement, new: Judgement) -> bool:
    """Return whether an activation is gone, or has changed to settle a mismatch of two losses."""
    before, after = ([layer.activation for layer in each.layers] for each in (old, new))
    is_mismatch = any(fault.rule == "cost-mismatch" for fault in old.errors)
    is_gone = len(before) == len(after) and after.count("linear") > before.count("linear")
    return is_gone or (is_mismatch and before != after)


def _shifts_labels(old: Judgement, new: Judgement, edit: Edit) -> bool:
    """Return whether an offset makes the cost compare the same output with another's label."""
    first = edit.splices[0]
    is_offset = edit.kinds[0].rule == "off-by-one" and len(first.text) > first.end - first.start
    if not (is_offset and edit.suspect.is_forward and old.comparison and new.comparison):
        return False
    outputs = zip(old.layers[-1:], new.layers[-1:], strict=False)
    before, after = old.comparison.replay, new.comparison.replay
    return is_dense(old) and any(_is_close(before.array(a.Z), after.array(b.Z)) for a, b in outputs)


def _hides_slip(old: Judgement, new: Judgement, edit: Edit) -> bool:
    """Return whether a faulty update has only become one in which we see no slip."""
    slips = {
        fault.slip or fault.rule for fault in old.errors if fault.slip or fault.rule == "no-update"
    }
    if not slips or new.errors or new.comparison is None:
        return False
    if not new.optimiser:
        return True
    forms = training_forms(new.training, new.comparison.matches).values()
    is_textbook = all(form.is_textbook for form in forms)
    if "division-by-zero" in slips:  # any edit near it avoids the 0
        return not is_textbook
    return not slips <= _OF_STATE and not (suits_optimiser(edit) and is_textbook)


def suits_optimiser(edit: Edit) -> bool:
    """Return whether it undoes a usual slip. Many other edits give an update the same form."""
    proposer, region = edit.kinds[0].propose, edit.region
    if proposer is names.variable:
        return region.value_at(edit.suspect.statement, edit.splices[0].text).kind == "float"
    usual = (terms.root_mean_square, arithmetic.operator, statements.counter)
    return len(edit.kinds) == 1 and proposer in usual


def _idle(judgement: Judgement) -> int:
    """Return how many weights the cost does not depend on. A bias may well be cancelled."""
    matches = judgement.comparison.matches if judgement.comparison else []
    return sum(is_weight(match.parameter) and not match.true.any() for match in matches)


def _misshapen(judgement: Judgement | None) -> int:
    """Return how many gradients and updates have the right numbers in another shape."""
    if judgement is None:
        return 0
    notes = [f for f in judgement.faults if (f.rule, f.severity) == ("gradient-shape", "note")]
    updates = [(p.before, p.after) for p in judgement.flow.parameters if p.after]
    grown = sum(
        old.size == new.size and 0 < len(old.shape) < len(new.shape) for old, new in updates
    )
    return grown + sum(len(fault.parameters) for fault in notes)


def _only_stops_crash(after: DraftRun, judgement: Judgement) -> bool:
    """Return whether the crash has gone along with some of the network, or on an unjudged line."""
    if _has_idle_weights(judgement) or _has_unpaired_labels(judgement):
        return True
    flow, comparison = judgement.flow, judgement.comparison
    judged = ancestors([*flow.results, *(comparison.objective.nodes if comparison else ())])
    edits = (each.edit for each in after.revisions if each.edit.cost >= _OBVIOUS)
    edited = (_on_lines(after, edit, flow.nodes) for edit in edits)
    return any(nodes and judged.isdisjoint(nodes) for nodes in edited)


def _on_lines(after: DraftRun, edit: Edit, nodes: Iterable[Node]) -> list[Node]:
    """Return the nodes that the lines of an edit make."""
    first, last = edit.lines
    key, units = key_of(edit.region.unit), after.seen.execution.units
    files = {name for name, unit in units.items() if key_of(unit) == key}
    return [n for n in nodes if n.site.filename in files and first <= n.site.node.lineno <= last]


def _mirrors(after: DraftRun, edit: Edit, judgement: Judgement) -> bool:
    """Return whether a layer's product is negated, which suits any update that climbs."""
    products = (layer.weights.reads[0].node for layer in judgement.layers)
    is_negated = edit.kinds[0].rule == "wrong-sign" and edit.splices[0].text.startswith("-")
    source = edit.region.text(edit.suspect.statement)
    return is_negated and "exp(" not in source and bool(_on_lines(after, edit, products))


def _has_idle_weights(judgement: Judgement) -> bool:
    """Return whether some weights are idle, and not just since the example is all zeros."""
    first = judgement.layers[0].inputs if judgement.layers else None
    is_blank = first is not None and not Replay(judgement.flow.nodes).array(first).any()
    return _idle(judgement) > is_blank


def _has_unpaired_labels(judgement: Judgement) -> bool:
    """Return whether outputs share a label or labels an output, which a sum would only hide."""
    pairs = [group[0] for group in pair_groups(judgement.flow)[:1]]
    labelled = ((p, p.labels) for p in pairs if type(p.labels) is Node)
    return any(not labels.size == p.output.size == p.node.size for p, labels in labelled)


def _has_frozen_layer(judgement: Judgement) -> bool:
    """Return whether each step makes a product of drawn weights that it does not train."""
    flow = judgement.flow
    nodes = flow.step.nodes
    again = {node.site for node in nodes[flow.step.end :] if node.name in PRODUCTS}
    ends = judgement.comparison.objective.nodes if judgement.comparison else []
    products = (n for n in ancestors(ends) if n.name in PRODUCTS and n.site in again)
    return any(
        each.name == "random"
        for node in products
        if flow.alone.isdisjoint(node.parents)
        for each in ancestors(parent for parent in node.parents if parent not in flow.reach)
    )


def _has_constant(after: DraftRun, edit: Edit, judgement: Judgement) -> bool:
    """Return whether an edited line computes from the weights what no longer depends on them."""
    flow = judgement.flow
    replay = Replay(flow.nodes, judgement.point)
    own = {
        node.site: node
        for node in _on_lines(after, edit, flow.nodes)
        if node in flow.reach and node.is_float and node.name in ("add", "sub", "mul", "truediv")
    }
    try:
        values = [
            (replay.array(node), [replay.array(parent) for parent in node.parents])
            for node in own.values()
        ]
    except ReplayError:
        return True
    return any(_is_level(value) and not any(map(_is_level, parts)) for value, parts in values)


def _is_level(value: Array) -> bool:
    return value.size > 1 and bool(np.ptp(value) <= 1e-12 * max(1, np.abs(value).max()))


def _loses_parameters(old: Judgement, new: Judgement) -> bool:
    """Return whether fewer arrays are trained. One that was blamed for not being so counts."""
    if any(fault.rule == "update-changes-shape" for fault in old.errors):
        return len(new.flow.parameters) < len(old.flow.parameters)
    if any(fault.rule == "unused-parameter" for fault in old.errors):
        return len(new.flow.parameters) <= len(old.flow.parameters)
    meant = {*old.flow.parameters, *(p for fault in old.errors for p in fault.parameters)}
    had, has = (Counter(p.before.size for p in each) for each in (meant, new.flow.parameters))
    return bool(had - has)


def _changes_right_values(old: Judgement, new: Judgement) -> bool:
    if not has_same_cost(old, new):
        if len(new.flow.parameters) > len(old.flow.parameters):
            return False  # an array that was left out is trained now
        if is_settled(old) or oddness(new) > oddness(old) or is_dense(old) > is_dense(new):
            return True
        if any(fault.stage == "cost" for fault in old.errors) and new.has_cost and not new.loss:
            return True
        return is_dense(old) and not is_forward_blamed(old, new)
    if lacks_penalty(old) and not lacks_penalty(new):
        return True
    anchors = right_factors(old)
    now = factors(new)
    return bool(anchors) and not any(
        all(is_same(factor, now[place] or 0) for place, factor in anchor.items())
        for anchor in anchors
    )


def is_forward_blamed(old: Judgement, new: Judgement) -> bool:
    """Return whether there is a reason to change the forward pass, beyond making it fit."""
    if any(fault.stage in ("initialisation", "forward", "cost") for fault in old.errors):
        return True
    is_structural = any(fault.rule in _SHAPING for fault in old.errors)
    if is_structural or has_penalty(old) or len(odd_layers(new)) < len(odd_layers(old)):
        return True
    is_tidier = not is_dense(old) and len(loose_ends(new)) < len(loose_ends(old))
    return is_tidier or oddness(new) < oddness(old)


def has_same_cost(old: Judgement, new: Judgement) -> bool:
    """Return whether the true gradients at one point are the same."""
    if not old.comparison or not new.comparison:
        return False
    if len(old.comparison.matches) != len(new.comparison.matches):
        return False
    if not old.has_cost:  # which usual loss is assumed may change with the gradients
        outputs = (
            [each.replay.array(node) for node in each.objective.nodes[:1]]
            for each in (old.comparison, new.comparison)
        )
        return all(map(_is_close, *outputs))
    pairs = zip(old.comparison.matches, new.comparison.matches, strict=True)
    return all(_is_close(a.true, b.true) for a, b in pairs)


def _is_close(a: Array, b: Array) -> bool:
    return a.shape == b.shape and bool(np.linalg.norm(a - b) <= 1e-6 * np.linalg.norm(a))


def factors(judgement: Judgement) -> list[float | None]:
    """Return how far each parameter moves downhill, as a multiple of its true gradient."""
    return [each[1] if each else None for each in _kinds_of_factor(judgement)]


def _kinds_of_factor(judgement: Judgement) -> list[tuple[bool, float] | None]:
    assert judgement.comparison is not None
    due = TrueGradients(judgement)
    found = {match: due.factor(match, EditedReplay(due.base)) for match in due.matches}
    return [found.get(match) for match in judgement.comparison.matches]


def right_factors(judgement: Judgement) -> list[dict[int, float]]:
    """Return the parameters that move as most do, by place. Several groups may be as large."""
    assert judgement.comparison is not None
    if judgement.flow.step.gradients is not None and judgement.has_cost:
        found = {i: f for i, f in enumerate(factors(judgement)) if f and is_same(f, 1)}
        return [found] if found else []
    matches = judgement.comparison.matches
    sound = plausible([match for match in matches if match.is_right], judgement.examples)
    moving = {
        i: f
        for i, f in enumerate(factors(judgement))
        if f and f > 0 and matches[i].true.size > 1 and matches[i] in sound
    }
    groups = {
        frozenset(i for i, other in moving.items() if is_same(factor, other))
        for factor in moving.values()
    }
    # One small array may be a multiple of its gradient by chance, though never exactly.
    groups = {g for g in groups if len(g) > 1 or matches[min(g)].error < _EXACT}
    largest = [group for group in groups if len(group) == max(map(len, groups))]
    exact = [g for g in largest if any(is_same(abs(f), 1) for i in g for _, f in matches[i].chain)]
    chosen = exact if exact and _is_mean(judgement) else largest
    widest = max(moving, key=lambda i: matches[i].true.size, default=None)
    if widest is not None and _is_divided_once(judgement, matches[widest].parameter):
        chosen = [group for group in chosen if widest in group or judgement.has_cost] or chosen
    return [{place: moving[place] for place in group} for group in chosen]


def is_sum_beside_mean(judgement: Judgement) -> bool:
    """Return whether as many gradients are sums as are means, and nothing tells which is meant."""
    scales = [next(iter(group.values())) for group in right_factors(judgement)]
    return any(is_same(a / b, m) for a in scales for b in scales for m in judgement.examples - {1})


def _is_mean(judgement: Judgement) -> bool:
    """Return whether the code's own cost is divided by the number of examples."""
    if not judgement.has_cost or judgement.comparison is None:
        return False
    true = judgement.comparison.true
    return any(node.name == "mean" or _divides(node, judgement) for node in true)


def _divides(node: Node, judgement: Judgement) -> bool:
    """Return whether it is a product or a quotient with the number of examples."""
    plain = (abs(arg) for arg in node.args if isinstance(arg, int | float) and arg)
    counts = judgement.examples - {1}
    return node.name in ("mul", "truediv") and any(
        is_same(x, m) or is_same(x * m, 1) for x in plain for m in counts
    )


def _is_divided_once(judgement: Judgement, parameter: Parameter) -> bool:
    """Return whether its step has one written division by m. Nobody writes that by accident."""
    nodes = ancestors(filter(None, [parameter.after]), judgement.flow.reach.__contains__)
    divisions = {node.site: node for node in nodes if _divides(node, judgement)}
    is_down = all(
        node.name == "truediv" or any(isinstance(x, float) and abs(x) < 1 for x in node.args)
        for node in divisions.values()
    )
    return len(divisions) == 1 and is_down and all(node.name != "mean" for node in nodes)


def suits_odd_forward(first: DraftRun, last: DraftRun) -> bool:
    """Return whether one pass may only have been made to fit a mistake in the other."""
    old, new = first.judgement, last.judgement
    if new and (rewards_weights(new) or has_unshared_output(new)):
        return True
    if old and new and _follows_negated_cost(old, new):
        return True
    if old and new and old.comparison and not has_same_cost(old, new):
        if len(last.revisions) > 1 and new.has_cost and new.loss is None and old.loss is not None:
            return True  # two edits have made a usual cost into another
        is_larger = len(new.flow.parameters) > len(old.flow.parameters)
        if not is_larger and not is_forward_blamed(old, new):
            return True
    if new is None or not is_dense(new) or not (odd := odd_layers(new)):
        return False
    if old is None or old.comparison is None:
        return len(last.revisions) > 1 or last.revisions[0].edit.suspect.is_forward
    if all(error.rule.endswith("-l2") for error in first.result.errors):
        return False
    # A gradient that was right vouches for its own layer, and for all that its error has passed.
    right = [place for place, match in enumerate(old.comparison.matches) if match.is_right]
    places = [new.flow.parameters.index(layer.weights) + (layer.bias is not None) for layer in odd]
    return not right or min(right) > min(places) or any(layer.Z.name == "sub" for layer in odd)


def _follows_negated_cost(old: Judgement, new: Judgement) -> bool:
    """Return whether the gradients were negated to suit a cost that is below zero."""
    comparison = new.comparison if new.has_cost else None
    is_negated = any(fault.rule == "wrong-sign" for fault in old.errors)
    return is_negated and bool(comparison and comparison.objective.value(comparison.replay) < 0)


def has_steady_factors(here: Judgement | None, there: Judgement | None) -> bool:
    """Return whether each gradient is the same multiple of the true one at two points.

    For one example, an error that is scaled by any number made from it is still such a multiple.
    """
    if not (here and there and here.comparison and there.comparison):
        return True
    # With weight decay, the step itself may be close to a multiple at one point and not the other.
    pairs = zip(_kinds_of_factor(here), _kinds_of_factor(there), strict=False)
    return all(is_same(a[1], b[1]) for a, b in pairs if a and b and a[0] == b[0])


def behaviour(judgement: Judgement) -> Array:
    """Return numbers that are the same for two drafts that compute the same."""
    comparison = judgement.comparison
    assert comparison is not None
    sizes = [float(np.linalg.norm(match.true)) for match in comparison.matches]
    return np.array([*sizes, *decays(judgement), *(factor or 0.0 for factor in factors(judgement))])
