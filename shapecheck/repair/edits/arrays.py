"""Edits to how arrays are shaped, multiplied and summed."""

import ast
from itertools import product as every

from shapecheck.drivers.names import CREATORS
from shapecheck.repair.draft import Splice
from shapecheck.repair.edits import idioms
from shapecheck.repair.edits.idioms import flipped, is_array, operation, product
from shapecheck.repair.edits.table import COMMON, EVIDENT, PLAUSIBLE, RARE, Changes, edit
from shapecheck.repair.region import ATOM, Node, Region
from shapecheck.source.syntax import called_name

_REDUCTIONS = ("sum", "mean", "max", "amax", "average")
_CONSTANT = ("zeros", "ones", "full", "empty")
_RANDOM = ("randn", "rand", "random", "normal", "uniform", "standard_normal", "random_sample")


@edit("transposed", "a matrix product pairs the columns on its left with the rows on its right")
def transpose(region: Region, node: Node) -> Changes:
    if found := product(region, node, of_matrices=True):
        left, right = (region.put(side, flipped(region, side)) for side in found[:2])
        yield COMMON, left
        yield COMMON, right
        yield COMMON + 0.5, left, right
    elif inner := idioms.untransposed(region, node):
        yield PLAUSIBLE, region.put(node, region.text(inner))
    elif isinstance(node, ast.expr) and is_array(region, node):
        is_whole = idioms.is_whole_formula(region, node)
        if not isinstance(region.parents[node], ast.Attribute):
            yield RARE - 0.2 * is_whole, region.put(node, flipped(region, node))


@edit("operand-order", "the order of a matrix product matters: the left side gives the rows")
def product_order(region: Region, node: Node) -> Changes:
    if found := product(region, node, of_matrices=True):
        forms = [[region.text(side), flipped(region, side)] for side in (found.right, found.left)]
        for (i, left), (j, right) in every(*map(enumerate, forms)):
            yield COMMON + 0.6 * (i + j), region.put(node, found.spell(left, right))


@edit("wrong-product", "a layer mixes its inputs by a matrix product, not entry by entry")
def matrix_product(region: Region, node: Node) -> Changes:
    found = product(region, node, of_matrices=False)
    if found and is_array(region, found.left) and is_array(region, found.right):
        forms = [[region.text(side), flipped(region, side)] for side in found[:2]]
        for (i, left), (j, right) in every(*map(enumerate, forms)):
            text = idioms.matrix_product(region, left, right)
            yield COMMON + 1.2 * (i + j), region.put(node, text)


@edit("wrong-product", "here each entry goes with its own partner; a matrix product mixes them all")
def elementwise_product(region: Region, node: Node) -> Changes:
    if found := product(region, node, of_matrices=True):
        plain = [region.text(idioms.untransposed(region, side) or side) for side in found[:2]]
        yield COMMON, region.put(node, idioms.infix(plain[0], "*", plain[1]))
        left, right = region.text(found.left), region.text(found.right)
        yield COMMON + 0.2, region.put(node, idioms.infix(left, "*", right))
    elif (found := product(region, node, of_matrices=False)) and "matrix(" in region.unit.text:
        sides = ", ".join(region.text(side) for side in found[:2])
        yield COMMON, region.put(node, f"{region.np}multiply({sides})")  # `*` of an np.matrix


@edit("wrong-product", "each weight joins one input to one unit, so this takes an outer product")
def outer_product(region: Region, node: Node) -> Changes:
    found = product(region, node, of_matrices=True) or product(region, node, of_matrices=False)
    if found and all(len(region.value(side).shape) == 1 for side in found[:2]):
        sides = [region.text(idioms.untransposed(region, side) or side) for side in found[:2]]
        for left, right in (sides, sides[::-1]):
            yield PLAUSIBLE, region.put(node, f"{region.np}outer({left}, {right})")


@edit("reshape-for-transpose", "a reshape keeps the entries in order; a transpose turns the rows")
def reshape_to_transpose(region: Region, node: Node) -> Changes:
    if found := operation(region, node, "reshape"):
        is_operand = product(region, region.parents[node], of_matrices=True)
        cost = COMMON - 0.5 if is_operand else PLAUSIBLE
        yield cost, region.put(node, flipped(region, found.subject))


@edit("lost-axis", "this drops an axis that the array needs, to line up with the others")
def stray_squeeze(region: Region, node: Node) -> Changes:
    if found := operation(region, node, "squeeze", "flatten", "ravel", "reshape", "float"):
        yield COMMON + (found.name == "reshape"), region.put(node, region.text(found.subject))
    elif isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant):
        is_row = idioms.is_read(region, node) and region.value(node.value).kind == "array"
        if is_row:
            yield PLAUSIBLE, region.put(node, region.text(node.value))


def _reduction(region: Region, found: idioms.ArrayCall, axis: str | None, keeps: bool) -> Splice:
    """Return the call with another axis and `keepdims`, and its other options as they are."""
    call = found.call
    options = [region.text(k) for k in call.keywords if k.arg not in ("axis", "keepdims")]
    options = [f"axis={axis}"] * (axis is not None) + ["keepdims=True"] * keeps + options
    subject = [region.text(found.subject)] if found.subject in call.args else []
    return region.put(call, f"{region.text(call.func)}({', '.join(subject + options)})")


def _options(region: Region, found: idioms.ArrayCall) -> tuple[ast.expr | None, bool]:
    given = {keyword.arg: keyword.value for keyword in found.call.keywords}
    axis = given.get("axis") or next(iter(found.rest), None)
    return axis, bool(getattr(given.get("keepdims"), "value", False))


def _axes(rank: int) -> list[str]:
    """Return the axes to try. An image also has all but one, and its height and width."""
    if rank < 3:
        return ["1", "0"]
    others = [tuple(axis for axis in range(rank) if axis != kept) for kept in range(rank)]
    return [
        *map(str, range(rank)),
        *map(str, dict.fromkeys([*others, (1, 2), (rank - 2, rank - 1)])),
    ]


@edit("wrong-axis", "the axis that you name is the one that disappears; with none, all of them do")
def axis(region: Region, node: Node) -> Changes:
    if found := operation(region, node, *_REDUCTIONS):
        old, keeps = _options(region, found)
        shape = region.value(found.subject).shape
        for new in _axes(len(shape)):
            same = region.put(old, new) if old else _reduction(region, found, new, keeps)
            sums_nothing = new.isdigit() and shape[int(new) :][:1] == (1,)
            cost = RARE if sums_nothing else COMMON
            yield cost, same
            yield cost + 0.4, _reduction(region, found, new, not keeps)
        yield PLAUSIBLE, _reduction(region, found, None, False)


@edit("lost-keepdims", "a sum drops the axis that it runs over, unless it is told to keep it")
def keepdims(region: Region, node: Node) -> Changes:
    if found := operation(region, node, *_REDUCTIONS):
        old, keeps = _options(region, found)
        end = region.span(node)[1] - 1
        if old and all(keyword.arg != "keepdims" for keyword in found.call.keywords):
            yield COMMON - 0.2, Splice(end, end, ", keepdims=True")
        elif old:
            yield COMMON + keeps, _reduction(region, found, region.text(old), not keeps)


@edit("sum-or-mean", "a mean is a sum that is already divided by the number of its terms")
def sum_or_mean(region: Region, node: Node) -> Changes:
    if found := operation(region, node, "sum", "mean", "average"):
        end = region.span(found.call.func)[1]
        other = "mean" if found.name == "sum" else "sum"
        other = other if isinstance(found.call.func, ast.Attribute) else region.np + other
        is_scaled = isinstance(region.parents[node], ast.BinOp)
        yield (
            COMMON + 0.2 * (found.name == "sum" or not is_scaled),
            Splice(end - len(found.name), end, other),
        )


@edit("stray-sum", "a sum here merges values that each unit or example needs for itself")
def stray_sum(region: Region, node: Node) -> Changes:
    if found := operation(region, node, "sum", "mean"):
        yield PLAUSIBLE, region.put(node, region.text(found.subject))


@edit("missing-sum", "every example adds its share, so the shares have to be summed")
def missing_sum(region: Region, node: Node) -> Changes:
    if not isinstance(node, ast.expr) or not is_array(region, node):
        return
    if any(isinstance(n, ast.Call) and called_name(n) in CREATORS for n in ast.walk(node)):
        return  # a parameter's first values are no shares
    if isinstance(node, ast.Call) and node.args and "axis=" in region.text(node):
        return  # a second sum would only hide that the first has the wrong axis
    up = region.parents[node]
    is_scaled = isinstance(up, ast.BinOp) and isinstance(up.op, ast.Mult | ast.Div)
    if is_scaled or idioms.is_whole_formula(region, node):
        shape = region.value(node).shape
        is_summed = operation(region, node, "sum", "mean") or product(
            region, node, of_matrices=True
        )
        has_examples = not shape or not set(shape).isdisjoint(region.examples)
        cost = (
            RARE
            if is_summed or not has_examples
            else COMMON + 0.5 + 0.3 * isinstance(node, ast.BinOp)
        )
        options = [", axis=1, keepdims=True", ", axis=0", ", axis=0, keepdims=True", ""]
        options = options[-1:] if len(shape) == 1 else options
        for extra, name in enumerate(("sum", "mean")):
            for option in options:
                text = f"{region.np}{name}({region.text(node)}{option})"
                yield cost + 0.3 + extra, region.put(node, text)


@edit("rank-one-array", "an array with one axis is neither a row nor a column, so give it both")
def missing_axis(region: Region, node: Node) -> Changes:
    if isinstance(node, ast.Call) and called_name(node) in (*_CONSTANT, *_RANDOM):
        sizes = _sizes(node)
        if len(sizes) == 1:
            size = region.text(sizes[0])
            is_bare = called_name(node) not in ("randn", "rand") and sizes[0] in node.args
            for text in (f"{size}, 1", f"1, {size}"):
                yield COMMON, Splice(*region.span(sizes[0]), f"({text})" if is_bare else text)
    elif isinstance(node, ast.expr) and is_array(region, node):
        is_flat = len(region.value(node).shape) == 1
        if is_flat and not isinstance(region.parents[node], ast.Attribute):
            for shape in ("-1, 1", "1, -1"):
                cost = RARE - 0.5 * idioms.is_whole_formula(region, node)
                yield cost, region.put(node, f"{region.text(node, ATOM)}.reshape({shape})")


@edit("cost-not-scalar", "the cost is one number, and not an array that holds one number")
def missing_squeeze(region: Region, node: Node) -> Changes:
    holds_one = isinstance(node, ast.expr) and set(region.value(node).shape) == {1}
    if holds_one and idioms.is_whole_formula(region, node):
        yield PLAUSIBLE, region.put(node, f"{region.np}squeeze({region.text(node)})")


def _sizes(call: ast.Call) -> list[ast.expr]:
    given = [k.value for k in call.keywords if k.arg in ("size", "shape")]
    if not given and called_name(call) in ("randn", "rand"):
        return call.args
    given = given or (call.args[2:] if called_name(call) in ("normal", "uniform") else call.args)
    return [size for shape in given[:1] for size in getattr(shape, "elts", [shape])]


@edit("transposed", "one axis of a layer's weights counts its units, and the other its inputs")
def swapped_sizes(region: Region, node: Node) -> Changes:
    if isinstance(node, ast.Call) and called_name(node) in (*_CONSTANT, *_RANDOM, "reshape"):
        sizes = node.args if len(node.args) == 2 else _sizes(node)
        if len(sizes) == 2:
            yield COMMON, *region.swapped(*sizes)


@edit(
    "function-raised", "zeros and ones take a shape as one tuple, and randn takes its sizes apart"
)
def shape_argument(region: Region, node: Node) -> Changes:
    if not isinstance(node, ast.Call) or not node.args:
        return
    if called_name(node) not in ("zeros", "ones", "empty", "random", "randn", "rand"):
        return
    name, sizes = called_name(node), node.args
    start, end = region.span(sizes[0])[0], region.span(sizes[-1])[1]
    if name in ("randn", "rand") and not region.value(sizes[0]).may_be("int"):
        is_literal = isinstance(sizes[0], ast.Tuple | ast.List)
        text = region.text(sizes[0])
        yield EVIDENT, region.put(sizes[0], text[1:-1] if is_literal else f"*{text}")
    elif name not in ("randn", "rand") and sizes[1:] and region.value(sizes[0]).may_be("int"):
        yield EVIDENT, Splice(start, start, "("), Splice(end, end, ")")


@edit("symmetric-weights", "units that start alike get the same gradient, and stay alike for ever")
def random_weights(region: Region, node: Node) -> Changes:
    if isinstance(node, ast.Call) and called_name(node) in _CONSTANT and (sizes := _sizes(node)):
        shape = ", ".join(map(region.text, sizes))
        shape = (
            f"*{shape}" if len(sizes) == 1 and not region.value(sizes[0]).may_be("int") else shape
        )
        # Smaller weights would leave a small network all but symmetric.
        longest = max(region.value(node).shape, default=10_000)
        scale = "" if isinstance(region.parents[node], ast.BinOp) else f" * {longest**-0.5:.1g}"
        yield COMMON, region.put(node, f"{region.np}random.randn({shape}){scale}")


@edit("wrong-count", "count along the axis that holds the things that you mean", in_asserts=True)
def size(region: Region, node: Node) -> Changes:
    cost = COMMON
    match node:
        case ast.Subscript(ast.Attribute(array, "shape"), ast.Constant()):
            pass
        case ast.Call(ast.Name("len"), [array]) if region.value(array).may_be("array"):
            pass
        case ast.Attribute(array, "size"):
            cost = COMMON - 0.5
        case ast.Attribute(array, "shape") if isinstance(region.parents[node], ast.Assign):
            cost = EVIDENT
        case _:
            return
    shape = region.value(array).shape
    if region.value(node).number == 1:
        cost = EVIDENT  # nobody counts the examples to divide by 1
    for index in (1, 0):
        if max(shape, default=1) > 1 and shape[index : index + 1] == (1,):
            continue  # it would pass only for as long as there is one output
        yield cost, region.put(node, f"{region.text(array, ATOM)}.shape[{index}]")


@edit("shared-array", "an assignment gives an array a second name; changing one changes both")
def missing_copy(region: Region, node: Node) -> Changes:
    is_plain = isinstance(node, ast.Name | ast.Attribute | ast.Subscript)
    if is_plain and isinstance(region.parents[node], ast.Assign) and is_array(region, node):
        yield RARE, region.put(node, f"{region.text(node)}.copy()")
