"""Whether a forward pass is a usual one. If it is, the backward pass has to suit it.

Gradients also agree with their cost once both passes make the same mistake. So a forward pass that
we cannot vouch for is a suspect itself.
"""

from __future__ import annotations

from collections.abc import Mapping
from itertools import pairwise, zip_longest

from shapecheck.checks.comparison import adds_epsilon
from shapecheck.checks.judgement import Judgement
from shapecheck.checks.layers import Layer
from shapecheck.checks.points import is_weight
from shapecheck.recording.nodes import PRODUCTS, Array, Node, ancestors, in_order

_LONGEST_ACTIVATION = 12  # operations


def is_dense(judgement: Judgement) -> bool:
    """Return whether every parameter belongs to a layer, and each layer follows the last."""
    own = {each for layer in judgement.layers for each in (layer.weights, layer.bias)}
    return own >= set(judgement.flow.parameters) and are_in_line(judgement.layers)


def are_in_line(layers: list[Layer]) -> bool:
    """Return whether each follows the last, and none stands beside another as gates do."""
    is_apart = len({layer.Z for layer in layers}) == len(layers)
    return is_apart and all(_feeds(a.Z, b) for a, b in pairwise(layers))


def odd_layers(judgement: Judgement) -> list[Layer]:
    """Return the layers with an unusual activation or bias, or whose output goes astray."""
    layers = judgement.layers
    if not is_dense(judgement):
        return [each for each in layers if each.Z.name == "sub" or _is_odd_gate(judgement, each)]
    return [
        layer
        for layer, following in zip_longest(layers, layers[1:])
        if (layer.activation is None and (following or not _meets_labels(judgement, layer.Z)))
        or layer.Z.name == "sub"
        or (layer.activation, layer.A.name) == ("sigmoid", "sub")  # the 1 - a of a cost
        or (following and (layer.activation == "linear" or not _feeds(layer.A, following)))
    ]


def _true(judgement: Judgement) -> Mapping[Node, Array]:
    """Return the true gradient of each value that the cost depends on, if any were worked out."""
    return judgement.comparison.true if judgement.comparison else {}


def _is_odd_gate(judgement: Judgement, layer: Layer) -> bool:
    """Return whether a layer with a bias has no usual activation, in a network that is no chain."""
    if layer.activation is not None or layer.bias is None or layer is judgement.layers[-1]:
        return False
    true, reach = _true(judgement), judgement.flow.reach
    uses = [node for node in true if layer.Z in node.parents]
    is_partial = any(sum(parent in reach for parent in node.parents) > 1 for node in uses)
    return not is_partial  # or another term is still to be added


def is_cut_off(judgement: Judgement) -> bool:
    """Return whether the backward pass moves weights that the output does not depend on."""
    wrong = judgement.comparison.wrong if judgement.comparison else []
    return any(is_weight(match.parameter) and not match.true.any() for match in wrong)


def loose_ends(judgement: Judgement) -> list[Node]:
    """Return one value for each formula of the forward pass that does not lead to the output."""
    flow, true = judgement.flow, _true(judgement)
    first = judgement.comparison.objective.nodes[0].index if judgement.comparison else 0
    made = (node for node in flow.nodes[:first] if flow.is_live(node) and node.is_float)
    leading = {node.site for node in true}
    return list({node.site: node for node in made if node.site not in leading}.values())


def _meets_labels(judgement: Judgement, Z: Node) -> bool:
    """Return whether it is a linear output, which goes into nothing but its own error."""
    true, reach = _true(judgement), judgement.flow.reach
    uses = [node for node in true if Z in node.parents]
    return bool(uses) and all(
        node.name == "sub" and sum(parent in reach for parent in node.parents) == 1 for node in uses
    )


def between(judgement: Judgement, layer: Layer, forward: set[Node]) -> list[Node]:
    """Return the forward pass from a layer's Z up to the next layer, or to the labels."""
    found, reach = [layer.Z], judgement.flow.reach
    for node in in_order(forward):
        if node.index > layer.Z.index and any(parent in found for parent in node.parents):
            is_own = all(parent in reach for parent in node.parents)
            if is_own and node.name not in PRODUCTS and len(found) < _LONGEST_ACTIVATION:
                found.append(node)
    return found


def _feeds(value: Node, layer: Layer) -> bool:
    return value in ancestors([layer.inputs], lambda node: node.index >= value.index)


def oddness(judgement: Judgement) -> int:
    """Return how many things in the forward pass and the cost a teacher would ask about."""
    count = len(odd_layers(judgement))
    count += any(fault.rule == "skipped-update" for fault in judgement.faults)
    count += rewards_weights(judgement) + has_unshared_output(judgement)
    count += _subtracts_parameter(judgement)
    if not is_dense(judgement):
        return count
    count += judgement.has_cost and judgement.loss is None
    return count + (len({layer.bias is None for layer in judgement.layers}) > 1)


def has_unshared_output(judgement: Judgement) -> bool:
    """Return whether the cost takes the log of powers above 1, which a softmax would share out."""
    for log in (node for node in _true(judgement) if node.name == "log" and node.parents):
        node = log.parents[0]
        while node.name in ("getitem", "clip", "copy") or adds_epsilon(node):
            node = node.parents[0]
        power = node.parents[0] if node.name in ("mul", "truediv") else node
        assert judgement.comparison is not None
        if power.name == "exp" and (judgement.comparison.replay.array(node) > 1.01).any():
            return True
    return False


def _subtracts_parameter(judgement: Judgement) -> bool:
    true, alone = _true(judgement), judgement.flow.alone
    return any(n.name == "sub" and n not in alone and n.parents[-1] in alone for n in true)


def is_settled(judgement: Judgement) -> bool:
    """Return whether the forward pass and the cost are right, so that no edit may change them."""
    stages = {fault.stage for fault in judgement.errors}
    if judgement.comparison is None or not stages <= {"backward", "update"}:
        return False
    if odd_layers(judgement) or not is_dense(judgement) or is_cut_off(judgement):
        return False
    if any(fault.rule == "outer-broadcast" for fault in judgement.errors):
        return False
    return not has_penalty(judgement)


def has_penalty(judgement: Judgement) -> bool:
    """Return whether the cost adds up the weights themselves, by a factor that is not 0."""
    return any(adjoint.any() for adjoint in _penalties(judgement))


def rewards_weights(judgement: Judgement) -> bool:
    """Return whether a penalty has the wrong sign, so that the cost falls as the weights grow."""
    return any(adjoint.sum() < 0 for adjoint in _penalties(judgement))


def _penalties(judgement: Judgement) -> list[Array]:
    """Return the factor that the cost gives to each sum of the weights themselves."""
    true, alone = _true(judgement), judgement.flow.alone
    return [true[node] for node in true if node in alone and node.name in ("sum", "norm")]
