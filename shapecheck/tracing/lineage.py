"""Where an operand's shape comes from, read from the source.

Arrays carry no tag: a subclass would change results, and a weak reference makes `resize` raise.
"""

import ast
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from shapecheck.recording.operations import REDUCTIONS
from shapecheck.source.syntax import Function, parameters
from shapecheck.tracing import operations as ops
from shapecheck.tracing.names import WEIGHT, is_a
from shapecheck.tracing.source import Definition, Source, end, start

_MOST_STEPS = 300


class LineageStep(NamedTuple):
    node: ast.expr
    flipped: bool = False  # an odd number of transposes lies between it and the operand
    inline: bool = True  # it is written inside the operand itself


class WeightProduct(NamedTuple):
    """A matrix product of a weight matrix and something else."""

    weight: ast.expr
    other: ast.expr
    columns: bool  # the weights stand on the left, so the result has a column for each example


def flow(source: Source, operand: ast.expr, activations: bool = False) -> list[LineageStep]:
    """Return the operand, and all that reaches it element by element, nearest first.

    With `activations`, a call that we know nothing about is taken to keep its argument's shape.
    """
    steps: dict[tuple[ast.expr, bool], LineageStep] = {}
    waiting = deque([LineageStep(operand)])
    while waiting and len(steps) < _MOST_STEPS:
        step = waiting.popleft()
        if (step.node, step.flipped) not in steps:
            steps[step.node, step.flipped] = step
            waiting.extend(_before(source, step, activations))
    return list(steps.values())


def _before(source: Source, step: LineageStep, activations: bool) -> Iterator[LineageStep]:
    node = step.node
    if inner := ops.transposed(node):
        yield LineageStep(inner, not step.flipped, step.inline)
        return
    for part in _same_shaped_parts(node, activations):
        yield step._replace(node=part)
    for origin in _origins(source, node):
        yield LineageStep(origin, step.flipped, inline=False)


def _same_shaped_parts(node: ast.expr, activations: bool) -> tuple[ast.expr, ...]:
    if operation := ops.operation(node):
        return () if operation.kind == "matmul" else operation.operands
    if isinstance(node, ast.UnaryOp):
        return (node.operand,)
    if isinstance(node, ast.Call):
        name = ops.callee(node)
        if name in ops.SHAPE_KEEPERS:
            return ops.arguments(node)[:1]
        if activations and name not in ops.FALLIBLE:
            return tuple(node.args[:1])
    return ()


def _origins(source: Source, node: ast.expr) -> Iterator[ast.expr]:
    """Yield what a variable was given, or what a function of this file returns."""
    if isinstance(node, ast.Call):
        functions = [f for f in source.by_name.get(ops.callee(node), ()) if isinstance(f, Function)]
        if len(functions) == 1 and ops.callee(node) not in ops.FALLIBLE:
            last = functions[0].body[-1]
            if isinstance(last, ast.Return) and last.value:
                yield last.value
    elif definition := reaching(source, node):
        if definition.value:
            yield definition.value
    elif len(passed := passed_as(source, node)) == 1:
        yield passed[0]


def reaching(source: Source, node: ast.expr) -> Definition | None:
    """Return the assignment that most likely gave a variable, attribute or item its value."""
    if not isinstance(node, ast.Name | ast.Attribute | ast.Subscript):
        return None
    scope = source.function(node)
    candidates = source.definitions.get(ast.unparse(node), [])
    own = [d for d in candidates if source.function(d.target) is scope]
    earlier = [d for d in own if end(d.value or d.target) <= start(node)]
    if earlier or own or scope is None:
        return earlier[-1] if earlier else None
    if isinstance(node, ast.Name):
        if node.id in _parameters(scope):
            return None
        others = [d for d in candidates if source.function(d.target) is None]
    else:  # set by another method of the same class
        owner = source.parents.get(scope)
        if not isinstance(owner, ast.ClassDef):
            return None
        others = [d for d in candidates if owner in source.ancestors(d.target)]
    others = [d for d in others if not isinstance(d.value, ast.Constant)]
    return others[0] if len(others) == 1 else None


def _parameters(function: Function) -> list[str]:
    return [parameter.arg for parameter in parameters(function)]


def passed_as(source: Source, node: ast.expr) -> list[ast.expr]:
    """Return what this file's calls pass for a parameter."""
    function = source.function(node)
    if not (isinstance(node, ast.Name) and function and node.id in _parameters(function)):
        return []
    index = [n for n in _parameters(function) if n != "self" or n == node.id].index(node.id)
    calls = [c for c in source.by_name.get(function.name, ()) if isinstance(c, ast.Call)]
    passed = [ops.keyword(c, node.id) or next(iter(c.args[index:]), None) for c in calls]
    return [argument for argument in passed if argument and node.id != "self"]


def roots(source: Source, operand: ast.expr) -> set[tuple[str, ast.expr | None, bool]]:
    """Return what an operand is made of: each text, its assignment, and if it is transposed."""
    found = set()
    for node, flipped, inline in flow(source, operand):
        made_afresh = isinstance(node, ast.Call) and not inline  # two calls of randn differ
        if not (made_afresh or ops.is_plain_value(node) or ops.transposed(node)):
            definition = reaching(source, node)
            if not (definition and definition.value and ops.is_plain_value(definition.value)):
                found.add((ast.unparse(node), definition and definition.target, flipped))
    return found


def weight_product(node: ast.AST) -> WeightProduct | None:
    operation = ops.operation(node)
    if operation is None or operation.kind != "matmul":
        return None
    left, right = operation.operands
    on_left, on_right = (is_a(WEIGHT, ops.transposed(side) or side) for side in (left, right))
    if on_left == on_right:
        return None
    return WeightProduct(left, right, True) if on_left else WeightProduct(right, left, False)


def nearest_product(
    source: Source, operand: ast.expr, activations: bool = False
) -> WeightProduct | None:
    """Return the product with weights that gave the operand its shape, as the operand sees it."""
    for step in flow(source, operand, activations):
        if product := weight_product(step.node):
            return product._replace(columns=product.columns != step.flipped)
    return None


def dropped_axis(source: Source, operand: ast.expr) -> ast.Call | None:
    """Return the reduction along an axis, without keepdims, that gave the operand its shape."""
    for node, _, _ in flow(source, operand):
        if isinstance(node, ast.Call) and ops.callee(node) in REDUCTIONS:
            kept = ops.keyword(node, "keepdims")
            if ops.reduction_axis(node) and not (isinstance(kept, ast.Constant) and kept.value):
                return node
    return None
