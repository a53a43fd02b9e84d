"""The broadcasts that NumPy allows and nobody meant."""

import ast
import math
from dataclasses import replace

from shapecheck.clues import Clue
from shapecheck.findings import Finding, Operand, Shape
from shapecheck.render.text import shape_text
from shapecheck.tracing import names
from shapecheck.tracing import operations as ops
from shapecheck.tracing.intent import means_a_table
from shapecheck.tracing.lineage import dropped_axis, flow, nearest_product, reaching, roots
from shapecheck.tracing.operand_pairs import OperandPair, Side, long_axes
from shapecheck.tracing.watcher import Watcher


def judge(pair: OperandPair) -> Finding | None:
    """Return the finding of the first rule that applies, from the most particular on."""
    rules = (_reshaping_update, _elementwise_weights, _lost_axis, _bias_on_examples, _outer)
    return next(filter(None, (rule(pair) for rule in rules)), None)


def is_consequence(finding: Finding, pair: OperandPair, watcher: Watcher) -> bool:
    """Return whether an earlier finding is its cause: the same vector, or a wrong gradient."""
    if finding.rule == "outer-broadcast":
        earlier = (f for f in watcher.findings if f.rule == finding.rule and not watcher.strict)
        named = {(o.name, o.shape) for o in finding.operands if o.name.isidentifier()}
        return any(
            f.function == finding.function and (o.name, o.shape) in named
            for f in earlier
            for o in f.operands
        )
    known_wrong = watcher.known_wrong
    gained = set(pair.result) - set(pair.left.shape)
    return finding.rule == "update-changes-shape" and (
        known_wrong.get(pair.right.shape) in ("dW", "db")
        or any(known_wrong.get((size, size)) == "" for size in gained)
    )


def _outer(pair: OperandPair) -> Finding | None:
    if not pair.crosses_vectors or len(set(pair.result)) > 1 or means_a_table(pair):
        return None
    size = pair.result[0]
    left, right = pair.sides
    culprit, other = (left, right) if len(left.shape) < len(right.shape) else (right, left)
    if len(culprit.shape) == 1 and (reduction := dropped_axis(pair.source, culprit.node)):
        advice = f"add keepdims=True to `{pair.source.text(reduction)}`"
    else:
        advice = Clue(f"give both the same shape, such as {shape_text(other.shape)}, with reshape")
    return Finding(
        "outer-broadcast",
        f"{shape_text(left.shape)} and {shape_text(right.shape)} broadcast to a "
        f"{size} by {size} matrix",
        label=Clue(f"has shape {shape_text(pair.result)}"),
        operands=tuple(side.operand(axes=long_axes(side.shape)) for side in pair.sides),
        notes=(
            Clue(
                f"NumPy pairs each of the {size} values on one side with all {size} on the other, "
                "instead of with its own partner"
            ),
        ),
        help=f"{advice}. If you do want every pair, say so: a[:, None] and b[None, :]",
    )


def _lost_axis(pair: OperandPair) -> Finding | None:
    """Return the finding for a reduction that is broadcast back along the wrong axis."""
    source = pair.source
    for small, whole in pair.both_ways:
        if not 0 < len(small.shape) < len(whole.shape) or whole.shape != pair.result:
            continue
        reduction = dropped_axis(source, small.node)
        if reduction is None or not ops.arguments(reduction):
            continue
        kept = _with_axes_kept(whole.shape, pair.view.value(ops.reduction_axis(reduction)), small)
        if kept is None or kept == (1,) * (len(kept) - len(small.shape)) + small.shape:
            continue
        if not roots(source, ops.arguments(reduction)[0]) & roots(source, whole.node):
            continue
        if _also_used_with_its_axis(pair):
            continue
        flat = len(whole.shape) == 2
        return Finding(
            "missing-keepdims",
            f"`{source.text(reduction)}` lost an axis, and is broadcast along the wrong one",
            label=Clue("each row's value is applied to a column") if flat else None,
            operands=_with_expected(pair, small, kept),
            notes=(
                Clue("NumPy lines shapes up from the right, and these sizes happen to be equal"),
            ),
            help=f"add keepdims=True to the reduction on line {reduction.lineno}",
        )
    return None


def _with_axes_kept(whole: Shape, axis: object, small: Side) -> Shape | None:
    """Return the shape that keepdims would have given, if `small` is this reduction of `whole`."""
    given = axis if isinstance(axis, tuple) else (axis,)
    if not all(type(each) is int for each in given):
        return None
    axes = {each % len(whole) for each in given}
    if tuple(size for at, size in enumerate(whole) if at not in axes) != small.shape:
        return None
    return tuple(1 if at in axes else size for at, size in enumerate(whole))


def _also_used_with_its_axis(pair: OperandPair) -> bool:
    """Return whether it scales rows and columns on purpose, as `d[:, None] * A * d` does."""
    for node in ast.walk(pair.source.statement(pair.node)):
        if ops.adds_axis(node):
            inner = [node.value] if isinstance(node, ast.Subscript) else ops.arguments(node)[:1]  # type: ignore[arg-type]
            if any(dropped_axis(pair.source, part) for part in inner):
                return True
    return False


def _bias_on_examples(pair: OperandPair) -> Finding | None:
    if pair.kind != "add" or len(pair.result) != 2:
        return None
    for bias, linear in pair.both_ways:
        if linear.shape != pair.result or len(long_axes(bias.shape)) != 1:
            continue
        if not any(names.is_a(names.BIAS, step.node) for step in bias.flow if step.inline):
            continue
        product = nearest_product(pair.source, linear.node)
        runs_across = bias.shape[-1] != 1
        if product is None or product.columns != runs_across:
            continue
        units = linear.shape[0 if product.columns else 1]
        if units != math.prod(bias.shape):
            continue  # one value for each example, and so no bias at all
        wanted = (units, 1) if product.columns else (1, units)
        return Finding(
            "bias-along-examples",
            f"{bias.text} is added along the examples, not along the units",
            tensor=names.label(bias.node) or None,
            label=Clue("each example gets one unit's bias"),
            operands=_with_expected(pair, bias, wanted),
            notes=(
                Clue(f"it runs only because there are {units} units and also {units} examples"),
            ),
            help=Clue(
                f"examples are {'columns' if product.columns else 'rows'} here, so create the "
                f"bias with shape {shape_text(wanted)}"
            ),
        )
    return None


def _elementwise_weights(pair: OperandPair) -> Finding | None:
    if pair.kind != "mul" or len(pair.result) != 2:
        return None
    for weights, inputs in pair.both_ways:
        named = names.is_a(names.WEIGHT, weights.node) and names.is_a(names.ACTIVATION, inputs.node)
        if not named or len(weights.shape) != 2 or weights.array.size == 1:
            continue
        if not _can_multiply(pair, weights, inputs) or not _used_as_a_layer(pair, weights):
            continue
        return Finding(
            "elementwise-product",
            f"{weights.text} and {inputs.text} are multiplied element by element",
            label=Clue("a layer needs the matrix product"),
            operands=tuple(side.operand() for side in pair.sides),
            notes=("* and np.multiply never add up a unit's inputs",),
            help="use @ or np.dot",
        )
    return None


def _can_multiply(pair: OperandPair, weights: Side, inputs: Side) -> bool:
    """Return whether a matrix product exists, and differs from the elementwise one."""
    if len(inputs.shape) == 2 and pair.crosses_vectors:
        column, row = sorted(pair.sides, key=lambda side: side.shape[1])
        if column is pair.left or column.array.size != row.array.size:
            return False
    return any(size > 1 for size in set(weights.shape) & set(inputs.shape))


def _used_as_a_layer(pair: OperandPair, weights: Side) -> bool:
    """Return False for a sum of products, a mask or a scale, which are written with `*` too."""
    source, node = pair.source, pair.node
    if _is_summed(pair):
        return False
    targets = source.targets(node)
    if any(names.is_a(names.LINEAR, target) for target in targets):
        return True
    numbered = names.NOTATION.fullmatch(names.label(weights.node)) is not None
    if 1 in weights.shape and not numbered:
        return False
    outer = ops.operation(source.parents.get(node, node))
    if outer and outer.kind == "add" and any(names.is_a(names.BIAS, o) for o in outer.operands):
        return True
    returned = isinstance(source.statement(node), ast.Return) or any(
        names.is_a(names.PREDICTION, target) for target in targets
    )
    strict = numbered and any(names.label(s.node)[:1] in ("A", "X") for s in pair.sides)
    return any(names.is_a(names.LAYER_OUTPUT, t) for t in targets) or (returned and strict)


def _is_summed(pair: OperandPair) -> bool:
    source = pair.source
    for call in source.by_name.get("sum", ()):
        nearby = source.function(call) is source.function(pair.node)
        if isinstance(call, ast.Call) and nearby and ops.arguments(call):
            steps = flow(source, ops.arguments(call)[0])
            # The sum of a whole layer's output, bias and all, is not a unit's weighted sum.
            biased = any(names.is_a(names.BIAS, step.node) for step in steps)
            total_of_z = not ops.reduction_axis(call) and any(
                names.is_a(names.LINEAR, step.node) for step in steps
            )
            if not (biased or total_of_z) and any(step.node is pair.node for step in steps):
                return True
    return False


def _reshaping_update(pair: OperandPair) -> Finding | None:
    parameter, step = pair.sides
    if pair.result == parameter.shape or not _is_an_update(pair):
        return None
    grows = math.prod(pair.result) > parameter.array.size
    return Finding(
        "update-changes-shape",
        f"this update changes {parameter.text} from {shape_text(parameter.shape)} "
        f"to {shape_text(pair.result)}",
        severity="error" if grows else "note",
        tensor=names.label(parameter.node) or None,
        label=Clue(f"has shape {shape_text(pair.result)}"),
        operands=_with_expected(pair, step, parameter.shape),
        help=Clue(
            "a gradient has the shape of its parameter; look at the axis and keepdims of the "
            "sum that made it"
        ),
    )


def _is_an_update(pair: OperandPair) -> bool:
    parameter, step = pair.sides
    source = pair.source
    if pair.kind not in ("add", "sub") or any(
        map(ops.indexes_with_none, (parameter.node, *(s.node for s in step.flow if s.inline)))
    ):
        return False
    targets = source.targets(pair.node)
    stored_back = any(ast.unparse(target) == ast.unparse(parameter.node) for target in targets)
    rate, gradient = (
        any(names.is_a(role, s.node) for s in step.flow) for role in (names.RATE, names.GRADIENT)
    )
    scaled = any(isinstance(getattr(s.node, "value", None), float) for s in step.flow)
    rate = rate or (gradient and scaled)
    if not names.is_a(names.PARAMETER, parameter.node):
        definition = reaching(source, parameter.node)
        looped = definition is None or definition.value is None
        return pair.kind == "sub" and rate and gradient and (stored_back or looped)
    kept = stored_back or not targets or any(names.mentions(names.PARAMETER, t) for t in targets)
    kept = kept or isinstance(source.parents.get(pair.node), ast.ListComp | ast.DictComp)
    return (rate and gradient) or (kept and (rate or gradient))


def _pair(pair: OperandPair, culprit: Side, remark: str) -> tuple[Operand, ...]:
    return tuple(
        side.operand(remark, long_axes(side.shape)) if side is culprit else side.operand()
        for side in pair.sides
    )


def _with_expected(pair: OperandPair, culprit: Side, shape: Shape) -> tuple[Operand, ...]:
    operands = _pair(pair, culprit, f"expected {shape_text(shape)}")
    return tuple(replace(each, expected=shape) if each.remark else each for each in operands)


def idle_transpose(text: str, shape: Shape) -> Finding:
    return Finding(
        "rank-1-transpose",
        f"transposing {text} does nothing, because it has one axis",
        severity="note",
        label=Clue(f"is still {shape_text(shape)}"),
        operands=(Operand(text, shape),),
        help="for a column use reshape(-1, 1), and for a row reshape(1, -1)",
    )
