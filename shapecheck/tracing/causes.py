"""The likely cause of each kind of shape error, in a beginner's words."""

import ast
import math
from typing import NamedTuple

from shapecheck.clues import Clue
from shapecheck.findings import Shape
from shapecheck.render.text import shape_text
from shapecheck.shapes.matching import broadcast
from shapecheck.shapes.refusals import Refusal
from shapecheck.tracing import names
from shapecheck.tracing import operations as ops
from shapecheck.tracing.lineage import dropped_axis
from shapecheck.tracing.source import Source


class OperandPart(NamedTuple):
    node: ast.expr
    text: str
    shape: Shape


Cause = tuple[str, str, list[tuple[int, ...]]]  # headline, help, each part's clashing axes

_TOO_FEW_AXES = (
    "{text} has {axes}, and this line expects more",
    "a sum without keepdims=True, an index or a squeeze may have dropped one. "
    "reshape(-1, 1) makes a column, and reshape(1, -1) a row",
)
# The headline, and the help.
_OTHERS = {
    Refusal.RESHAPE: (
        "{text} has {size} values, which do not fill the new shape",
        Clue(
            "reshape keeps the number of values. Write -1 for the size that should follow from the "
            "others, and use .T to swap rows and columns"
        ),
    ),
    Refusal.STORE: (
        "the value does not fit the place where it is stored",
        "both sides of = need the same shape; ravel() turns a column (n, 1) into (n,)",
    ),
    Refusal.MASK: (
        "the mask does not have the shape of {text}",
        Clue("make the mask from an array of the same shape"),
    ),
    Refusal.JOIN: (
        "these arrays cannot be joined",
        Clue("they need the same number of axes, and the same size on all but the joined one"),
    ),
    Refusal.MISSING_AXIS: _TOO_FEW_AXES,
    Refusal.SHORT_TUPLE: _TOO_FEW_AXES,
    Refusal.LONG_TUPLE: (
        "{text} has {axes}, and this line expects fewer",
        "flatten each example first, as with reshape(m, -1)",
    ),
    Refusal.OTHER: (
        "NumPy cannot do this with these shapes",
        Clue("compare them with the shapes that you expect"),
    ),
}


def cause(source: Source, node: ast.AST, parts: list[OperandPart], refusal: Refusal) -> Cause:
    """Return the words for an operation that raised."""
    if (operation := ops.operation(node)) and len(parts) == 2:
        kind = operation.kind
        return _product(*parts) if kind == "matmul" else _elementwise(source, kind, *parts)
    first = parts[0]
    headline, advice = _OTHERS[refusal]
    axes = "1 axis" if len(first.shape) == 1 else f"{len(first.shape)} axes"
    headline = headline.format(text=first.text, size=math.prod(first.shape), axes=axes)
    return headline, advice, [()] * len(parts)


def _chains(left: Shape, right: Shape) -> bool:
    return bool(left and right) and left[-1] == right[-min(2, len(right))]


def _product(left: OperandPart, right: OperandPart) -> Cause:
    if not (left.shape and right.shape):
        return "a matrix product needs two arrays", "use * to multiply by a number", [(), ()]
    inner = max(len(right.shape) - 2, 0)
    headline = (
        f"{left.text} has {left.shape[-1]} columns, but {right.text} has {right.shape[inner]} rows"
    )
    changes = [
        (_chains(left.shape[::-1], right.shape), _if_transposed(left)),
        (_chains(left.shape, right.shape[::-1]), _if_transposed(right)),
        (_chains(right.shape, left.shape), "the two change places"),
        (left.shape == right.shape, "you meant the elementwise product, *"),
    ]
    advice = "a matrix product needs (a, b) @ (b, c)"
    if _chains(left.shape, right.shape):
        return (
            "these stacks of matrices do not match",
            Clue("their leading sizes must agree"),
            [(), ()],
        )
    if fitting := [change for fits, change in changes if fits]:
        advice += f". These would fit if {', or if '.join(fitting)}"
    else:
        advice += ". No transpose makes these fit, so check the sizes where they are created"
    return headline, advice, [(len(left.shape) - 1,), (inner,)]


def _if_transposed(part: OperandPart) -> str:
    if ops.transposed(part.node):
        return f"{part.text} were not transposed"
    return f"{part.text} were transposed"


def _elementwise(source: Source, kind: str, left: OperandPart, right: OperandPart) -> Cause:
    if result := broadcast(left.shape, right.shape):
        headline = (
            f"this would change {left.text} from {shape_text(left.shape)} to {shape_text(result)}"
        )
        clashing = [(), tuple(range(len(right.shape)))]
    else:
        headline = f"{shape_text(left.shape)} and {shape_text(right.shape)} do not broadcast"
        clashing = [_clashing(left.shape, right.shape), _clashing(right.shape, left.shape)]
    return headline, _elementwise_advice(source, kind, left, right), clashing


def _clashing(own: Shape, other: Shape) -> tuple[int, ...]:
    pairs = enumerate(zip(own[::-1], other[::-1], strict=False))
    return tuple(
        sorted(len(own) - 1 - back for back, (a, b) in pairs if a != b and 1 not in (a, b))
    )


def _elementwise_advice(source: Source, kind: str, left: OperandPart, right: OperandPart) -> str:
    for small, large in ((left, right), (right, left)):
        if len(small.shape) >= len(large.shape):
            continue
        if reduction := dropped_axis(source, small.node):
            return f"`{source.text(reduction)}` drops an axis: add keepdims=True"
        if small.shape == large.shape[:1]:
            return Clue(
                f"NumPy lines shapes up from the right, so {small.text} acts as a row. "
                f"As a column, {shape_text((*small.shape, 1))}, it would fit"
            )
    product = kind == "mul" and _chains(left.shape, right.shape)
    weights = any(names.is_a(names.WEIGHT, part.node) for part in (left, right))
    if product and (weights or left.shape != right.shape[::-1]):
        return "* multiplies element by element. For the matrix product use @ or np.dot"
    if left.shape == right.shape[::-1] or broadcast(left.shape, right.shape[::-1]) == left.shape:
        return Clue(f"one of them looks transposed: they would fit if {_if_transposed(right)}")
    return Clue("lined up from the right, each pair of sizes must be equal, or one of them 1")
