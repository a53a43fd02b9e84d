"""Signs that a column was crossed with a row on purpose."""

import ast

import numpy as np

from shapecheck.recording.operations import COMPARISONS, REDUCTIONS
from shapecheck.tracing import names
from shapecheck.tracing import operations as ops
from shapecheck.tracing.lineage import nearest_product, passed_as, reaching, roots
from shapecheck.tracing.operand_pairs import OperandPair, Side


def means_a_table(pair: OperandPair) -> bool:
    """Return whether every pair is wanted. Weak signs give way to the names of a network."""
    if any(sign(pair) for sign in _PLAIN_SIGNS):
        return True
    return not _belongs_to_a_network(pair) and any(sign(pair) for sign in _WEAK_SIGNS)


def _belongs_to_a_network(pair: OperandPair) -> bool:
    """Return whether labels meet predictions, or a bias meets a layer's product."""
    function = pair.source.function(pair.node)
    context = [names.label(target) for target in pair.source.targets(pair.node)]
    in_cost = any(map(names.COST.fullmatch, [*context, function.name if function else ""]))
    for one, other in pair.both_ways:
        if names.mentions(names.LABEL, one.node) and (
            in_cost or names.mentions(names.PREDICTION, other.node)
        ):
            return True
        if names.is_a(names.BIAS, one.node) and nearest_product(pair.source, other.node):
            return True
    return False


def _axis_spelled_out(pair: OperandPair) -> bool:
    """Return whether it is like `a[:, None] - b`, or has a reshape on both sides."""
    inline = [[step.node for step in side.flow if step.inline] for side in pair.sides]
    return any(map(ops.indexes_with_none, inline[0] + inline[1])) or all(
        any(map(ops.adds_axis, nodes)) for nodes in inline
    )


def _array_against_itself(pair: OperandPair) -> bool:
    """Return whether it is like `x - x.T`, with the same name on both sides."""
    left, right = (
        {(ast.unparse(node), flipped) for node, flipped, inline in side.flow if inline}
        for side in pair.sides
    )
    return any(
        (text, not flipped) in right and pair.view.shape(ast.parse(text, mode="eval").body)
        for text, flipped in left
    )


def _one_hot(pair: OperandPair) -> bool:
    """Return whether it is a comparison with the list of classes."""
    return pair.kind in COMPARISONS and any(map(_lists_the_classes, pair.sides))


def _lists_the_classes(side: Side) -> bool:
    nodes = [step.node for step in side.flow]
    if names.mentions(names.LABEL, side.node) or names.mentions(names.PREDICTION, side.node):
        nodes = [side.node]
    made = any(ops.callee(part) in ops.RANGES for node in nodes for part in ast.walk(node))
    return made or "class" in side.text.lower()


def _outer_product(pair: OperandPair) -> bool:
    """Return whether it is a product like `delta * a.T` that is stored as a gradient."""
    if pair.kind != "mul":
        return False
    if any(names.is_a(names.GRADIENT, t) for t in pair.source.targets(pair.node)):
        return any(ops.transposed(step.node) for side in pair.sides for step in side.flow) or any(
            names.mentions(names.ACTIVATION, side.node) for side in pair.sides
        )
    return False


def _layer_with_one_input(pair: OperandPair) -> bool:
    """Return whether it is a `W * X` that equals the matrix product."""
    named = any(
        names.is_a(names.WEIGHT, one.node) and names.is_a(names.ACTIVATION, other.node)
        for one, other in pair.both_ways
    )
    column, row = pair.sides
    return named and pair.kind == "mul" and column.shape[1:] == row.shape[:1] == (1,)


def _product_with_a_transpose(pair: OperandPair) -> bool:
    return (
        pair.kind == "mul"
        and all(len(side.shape) == 2 for side in pair.sides)
        and any(ops.transposed(s.node) for side in pair.sides for s in side.flow if s.inline)
    )


def _axis_added_earlier(pair: OperandPair) -> bool:
    """Return whether an operand got a new axis. In another file, a stride of 0 shows that."""
    if any(0 in side.array.strides for side in pair.sides):
        return True
    steps = [side.flow for side in pair.sides]
    return any(
        ops.indexes_with_none(step.node) or (step.inline and ops.adds_axis(step.node))
        for step in steps[0] + steps[1]
    ) or all(any(ops.adds_axis(step.node) for step in side) for side in steps)


def _axis_added_by_a_caller(pair: OperandPair) -> bool:
    return any(
        ops.indexes_with_none(passed)
        for side in pair.sides
        for step in side.flow
        for passed in passed_as(pair.source, step.node)
    )


def _views_of_one_array(pair: OperandPair) -> bool:
    left, right = (roots(pair.source, side.node) for side in pair.sides)
    return any((text, at, not flipped) in right for text, at, flipped in left) or bool(
        np.may_share_memory(pair.left.array, pair.right.array)
    )


def _two_reductions(pair: OperandPair) -> bool:
    """Return whether row totals meet column totals, as in squared distances."""
    kinds = REDUCTIONS | {"einsum", "diag", "diagonal"}
    return all(any(ops.callee(step.node) in kinds for step in side.flow) for side in pair.sides)


def _grid(pair: OperandPair) -> bool:
    """Return whether an operand comes from `np.ogrid` or the like, or is a written range."""
    for side in pair.sides:
        for node, _, inline in side.flow:
            made = (definition := reaching(pair.source, node)) and definition.statement
            if inline and ops.callee(node) in ops.RANGES:
                return True
            if made and any(names.label(part) in ops.GRIDS for part in ast.walk(made)):
                return True
    return False


_PLAIN_SIGNS = (
    _axis_spelled_out,
    _array_against_itself,
    _one_hot,
    _outer_product,
    _layer_with_one_input,
)
_WEAK_SIGNS = (
    lambda pair: pair.has_made_tables,
    _product_with_a_transpose,
    _axis_added_earlier,
    _axis_added_by_a_caller,
    _views_of_one_array,
    _two_reductions,
    _grid,
)
