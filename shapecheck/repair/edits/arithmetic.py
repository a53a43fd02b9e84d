"""Edits to signs, operators, brackets, factors and indices."""

import ast
from collections.abc import Iterator

from shapecheck.repair.draft import Splice
from shapecheck.repair.edits import idioms
from shapecheck.repair.edits.idioms import is_index, is_number, is_whole_formula
from shapecheck.repair.edits.table import COMMON, EVIDENT, PLAUSIBLE, RARE, REMOTE, Changes, edit
from shapecheck.repair.region import PRODUCT, SIGN, SUM, Node, Region, binding
from shapecheck.source.syntax import called_name, names_in

_OPERATORS: dict[type, dict[str, float]] = {
    ast.Add: {"*": RARE},
    ast.Sub: {"*": RARE},
    ast.Mult: {"/": COMMON + 0.5, "+": RARE, "-": RARE, "**": RARE},
    ast.Div: {"*": PLAUSIBLE},
    ast.Pow: {"*": RARE},
    ast.BitXor: {"**": EVIDENT},
}
_COMPARISONS: dict[type, dict[str, float]] = {
    ast.Lt: {">": COMMON, "<=": COMMON + 0.1, ">=": COMMON + 0.2},
    ast.LtE: {">": COMMON, "<": PLAUSIBLE},
    ast.Gt: {"<=": COMMON, "<": COMMON + 0.2, ">=": PLAUSIBLE},
    ast.GtE: {"<=": COMMON, ">": COMMON, "<": COMMON + 0.2},
    ast.Eq: {"!=": RARE, "<=": PLAUSIBLE, ">": PLAUSIBLE},
    ast.NotEq: {"==": RARE, ">": PLAUSIBLE},
}


@edit("wrong-sign", "one sign is the wrong way round, which sends this term in the other direction")
def sign(region: Region, node: Node) -> Changes:
    match node:
        case ast.UnaryOp(ast.USub()):
            start = region.span(node)[0]
            yield COMMON + is_index(region, node), Splice(start, start + 1, "")
        case ast.BinOp(left, ast.Add() | ast.Sub() as op, right) if not _is_text(region, node):
            other = "-" if isinstance(op, ast.Add) else "+"
            yield COMMON + 0.5 * is_index(region, node), region.between(left, right, other)
            if other == "+" and not is_index(region, node):
                text = f"{region.text(right, SUM)} - {region.text(left, PRODUCT)}"
                yield COMMON, region.put(node, text)
        case ast.AugAssign(target, ast.Add() | ast.Sub() as op, value):
            yield COMMON, region.between(target, value, "-=" if isinstance(op, ast.Add) else "+=")
        case ast.BinOp(left, ast.Sub(), right):
            yield EVIDENT, region.between(left, right, "+")  # texts can only be added
    if isinstance(node, ast.Name | ast.BinOp) and is_position(region, node):
        yield COMMON + 0.7, region.put(node, f"-{region.text(node, SIGN)}")  # counted from the end
        if isinstance(node, ast.BinOp) and isinstance(node.left, ast.Name):
            yield COMMON + 0.7, region.put(node.left, f"-{node.left.id}")
    if is_number(region, node) and not region.text(node).startswith("-"):
        up = region.parents[node]
        is_exponent = isinstance(up, ast.Call) and called_name(up) == "exp"
        if isinstance(up, ast.BinOp) and binding(up) == SUM and up.left is node:
            yield PLAUSIBLE, region.put(node, f"-{region.text(node, PRODUCT)}")
        if is_exponent or isinstance(up, ast.Call) or is_whole_formula(region, node):
            is_formula = not isinstance(up, ast.Call) and not isinstance(node, ast.Name)
            cost = COMMON - 0.3 if is_exponent else COMMON + 0.4 if is_formula else RARE
            yield cost, region.put(node, f"-{region.text(node, PRODUCT)}")


def _is_text(region: Region, node: ast.BinOp) -> bool:
    return any(region.value(side).kind == "text" for side in (node.left, node.right))


@edit("integer-division", "a double slash rounds down, so that one over m becomes zero")
def true_division(region: Region, node: Node) -> Changes:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.FloorDiv):
        is_halving = getattr(node.right, "value", None) == 2
        yield RARE if is_halving else EVIDENT, region.between(node.left, node.right, "/")


@edit("wrong-operator", "one operator differs from the formula's: compare them sign by sign")
def operator(region: Region, node: Node) -> Changes:
    if isinstance(node, ast.BinOp) and not is_index(region, node) and not _is_text(region, node):
        is_one = getattr(node.left, "value", None) == 1  # nobody writes 1 * x
        for new, cost in _OPERATORS.get(type(node.op), {}).items():
            is_evident = new == "/" and (is_one or _is_count(region, node.right))
            yield COMMON - 0.5 if is_evident else cost, region.between(node.left, node.right, new)
        if isinstance(node.op, ast.Div):
            text = idioms.infix(region.text(node.right), "/", region.text(node.left))
            yield PLAUSIBLE, region.put(node, text)
    elif found := idioms.operation(region, node, "sum", "mean"):
        match found.call.args:
            case [first, second] if region.value(second).kind == "array":
                yield EVIDENT, region.between(first, second, " +")


@edit("missing-brackets", "without brackets, Python multiplies and divides before it adds")
def brackets(region: Region, node: Node) -> Changes:
    if not isinstance(node, ast.BinOp) or is_index(region, node):
        return
    start, end = region.span(node)
    opening, closing = Splice(start, start, "("), Splice(end, end, ")")
    left, right = node.left, node.right
    inner = left.right if isinstance(left, ast.BinOp) else getattr(left, "operand", None)
    if inner and binding(left) >= binding(node) and region.span(left)[0] == start:
        at = region.span(inner)[0]
        is_pointless = isinstance(left, ast.BinOp) and getattr(inner, "value", None) == 1
        yield EVIDENT if is_pointless else PLAUSIBLE + 0.3, Splice(at, at, "("), closing
    if isinstance(right, ast.BinOp) and binding(right) > binding(node):
        at = region.span(right.left)[1]
        yield PLAUSIBLE + 0.3, opening, Splice(at, at, ")")


@edit("wrong-comparison", "this test picks the wrong cases; a ReLU passes just what is above zero")
def comparison(region: Region, node: Node) -> Changes:
    if isinstance(node, ast.Compare) and len(node.ops) == 1:
        for new, cost in _COMPARISONS.get(type(node.ops[0]), {}).items():
            yield cost, region.between(node.left, node.comparators[0], new)


def _is_count(region: Region, node: ast.expr) -> bool:
    text = region.text(node)
    if isinstance(node, ast.Constant) or not region.value(node).may_be("int", "float"):
        return False
    is_size = text.startswith("len(") or (isinstance(node, ast.Subscript) and ".shape[" in text)
    return is_size or region.value(node).number in region.examples


def _factors(node: Node) -> list[Node]:
    """Return the node, and what it scales if it is a product such as `2 * total`."""
    match node:
        case ast.BinOp(_, ast.Mult(), right):
            return [node, right]
    return [node]


def _is_total(region: Region, node: Node) -> bool:
    return bool(
        idioms.operation(region, node, "sum") or idioms.product(region, node, of_matrices=True)
    )


@edit("missing-average", "the cost is a mean over the examples, so its gradient is one too")
def over_m(region: Region, node: Node) -> Changes:
    up = region.parents.get(node)
    is_term = isinstance(up, ast.BinOp) and binding(up) == SUM and is_number(region, node)
    if is_term or is_whole_formula(region, node):
        sums = any(_is_total(region, each) for each in _factors(node))
        cost = COMMON if sums else RARE if is_term or isinstance(node, ast.Name) else COMMON + 0.6
        for count in idioms.counts(region, node):
            yield cost, region.put(node, f"{region.text(node, PRODUCT)} / {count}")


@edit("extra-average", "the division by the number of examples belongs in one place only")
def not_over_m(region: Region, node: Node) -> Changes:
    # Of two divisions, the later is more often the stray one.
    cost = COMMON + 0.1 - 0.1 * node.lineno / (region.node.end_lineno or 1)
    match node:
        case ast.BinOp(left, ast.Div() | ast.Mult(), right) if _is_count(region, right):
            if not isinstance(left, ast.Constant):
                yield cost, region.put(node, region.text(left))
        case ast.BinOp(left, ast.Mult(), right):
            for factor, rest in ((left, right), (right, left)):
                match getattr(factor, "operand", factor):
                    case ast.BinOp(top, ast.Div(), count) if _is_count(region, count):
                        minus = "-" * region.text(factor).startswith("-")
                        if region.text(top).strip("-.0") == "1":
                            text = minus + region.text(rest, PRODUCT if minus else 0)
                            yield cost + 0.1, region.put(node, text)


@edit("wrong-constant", "a factor, a power or a threshold differs from the formula's")
def constant(region: Region, node: Node) -> Changes:
    up = region.parents.get(node)
    if isinstance(node, ast.Constant) and type(node.value) in (int, float):
        if not is_index(region, node) and not isinstance(up, ast.keyword):
            for new in (1, 2) if isinstance(up, ast.BinOp) else (1, 0, 2):  # 0 would erase a term
                if new != node.value:
                    yield RARE, region.put(node, str(new))
            if isinstance(up, ast.BinOp) and binding(up) == PRODUCT:
                rest = up.left if up.right is node else up.right
                yield PLAUSIBLE + 0.5, region.put(up, region.text(rest))
    elif isinstance(up, ast.BinOp) and isinstance(up.op, ast.Div) and up.right is node:
        yield PLAUSIBLE, region.put(node, f"2 * {region.text(node, PRODUCT)}")
        if binding(node) == SUM:  # as the quotient rule has it
            yield PLAUSIBLE, region.put(node, f"({region.text(node)}) ** 2")
    elif is_whole_formula(region, node) and not isinstance(node, ast.Name):
        yield RARE, region.put(node, f"2 * {region.text(node, PRODUCT)}")
        yield RARE, region.put(node, f"{region.text(node, PRODUCT)} / 2")
    elif isinstance(node, ast.BinOp) and isinstance(up, ast.BinOp) and binding(up) == SUM:
        yield PLAUSIBLE, region.put(node, f"2 * {region.text(node, PRODUCT)}")
        yield PLAUSIBLE + 0.5, region.put(node, f"0.5 * {region.text(node, PRODUCT)}")
    is_operand = isinstance(node, ast.Name | ast.Attribute | ast.Subscript | ast.Call)
    if is_operand and isinstance(up, ast.BinOp) and is_number(region, node):
        is_like_tanh = isinstance(up.op, ast.Sub) and isinstance(up.left, ast.Constant)
        squared = region.put(node, f"{region.text(node, SIGN)} ** 2")
        yield PLAUSIBLE if is_like_tanh else REMOTE, squared
        yield REMOTE, region.put(node, f"1 - {region.text(node)}")


@edit("wrong-constant", "the formula has no such number in front of it")
def negative_factor(region: Region, node: Node) -> Changes:
    match node:
        case ast.BinOp(ast.UnaryOp(ast.USub(), ast.Constant()), ast.Mult(), rest):
            yield PLAUSIBLE + 0.5, region.put(node, region.text(rest))


def shifted(region: Region, node: ast.expr) -> Iterator[str]:
    """One more and one less, as a person would write them."""
    base, offset = region.text(node, SUM), 0
    match node:
        case ast.Constant(int()) | ast.UnaryOp(ast.USub(), ast.Constant(int())):
            yield from (str(ast.literal_eval(node) + step) for step in (1, -1))
            return
        case ast.BinOp(left, ast.Add() | ast.Sub() as op, ast.Constant(int(number))):
            base, offset = region.text(left, SUM), number if isinstance(op, ast.Add) else -number
            yield f"{base} {'-' if offset > 0 else '+'} {number}"
    for new in sorted((offset + 1, offset - 1), key=abs):
        yield f"{base} {'+' if new > 0 else '-'} {abs(new)}" if new else base


def is_position(region: Region, node: Node) -> bool:
    """Return whether it is a whole index, a bound of a range, or a number in a key."""
    up = region.parents.get(node)
    if isinstance(up, ast.Tuple):
        up = region.parents[up]
    is_argument = isinstance(up, ast.Call) and called_name(up) in ("range", "str", "format")
    is_subscript = isinstance(up, ast.Subscript) and up.value is not node
    if is_subscript and getattr(getattr(up, "value", None), "attr", None) == "shape":
        return False  # an axis, which has an edit of its own
    return (
        (is_argument or is_subscript or isinstance(up, ast.Slice | ast.FormattedValue))
        and isinstance(node, ast.expr)
        and idioms.is_read(region, node)
        and region.value(node).may_be("int")
        and not isinstance(node, ast.Compare)
        and not (isinstance(node, ast.BinOp) and _is_text(region, node))
    )


@edit("off-by-one", "Python counts from 0 and stops before a range's end; layers count from 1")
def off_by_one(region: Region, node: Node) -> Changes:
    up = region.parents.get(node)
    if isinstance(node, ast.expr) and is_position(region, node):
        in_range = isinstance(up, ast.Call) and called_name(up) == "range"
        for text in shifted(region, node):
            is_simpler = len(text) < len(region.text(node))
            yield COMMON + 0.4 - 0.3 * in_range - 0.3 * is_simpler, Splice(*region.span(node), text)
    elif isinstance(up, ast.Assign | ast.Compare) and isinstance(node, ast.expr):
        is_count = idioms.is_read(region, node) and region.value(node).kind == "int"
        if is_count:
            yield from ((PLAUSIBLE, region.put(node, text)) for text in shifted(region, node))
    match node:
        case ast.Call(ast.Name("range"), [ast.Constant(1), stop]):
            yield COMMON - 0.1, region.put(node, f"range({region.text(stop)})")
        case ast.Call(ast.Name("range"), [stop]):
            yield PLAUSIBLE, region.put(node, f"range(1, {region.text(stop)})")
            yield PLAUSIBLE, region.put(node, f"range(1, {region.text(stop, SUM)} + 1)")


@edit("off-by-one", "inside a loop over the layers, each round needs its own layer's entry")
def loop_index(region: Region, node: Node) -> Changes:
    loop = region.loop(node)
    is_inside = loop is not None and region.statement(node) is not loop
    if loop and is_inside and isinstance(loop.target, ast.Name) and is_position(region, node):
        own = loop.target.id
        cost = COMMON + 0.5 * (own in names_in(node)) + 0.7 * isinstance(node, ast.Constant)
        for text in (own, f"{own} - 1", f"{own} + 1"):
            yield cost + 0.1, Splice(*region.span(node), text)


@edit("off-by-one", "the last entry is at -1, however many there are")
def last_entry(region: Region, node: Node) -> Changes:
    up = region.parents.get(node)
    is_argument = isinstance(up, ast.Call) and called_name(up) in ("delete", "insert")
    is_far = isinstance(node, ast.Constant) and type(node.value) is int and node.value > 2
    if is_far and (is_argument or is_position(region, node)):
        yield COMMON, region.put(node, "-1")


@edit("wrong-count", "each layer has two parameters, so there are half as many layers")
def halved(region: Region, node: Node) -> Changes:
    match node:
        case ast.Call(ast.Name("len"), [held]) if region.value(held).may_be("dict"):
            if not isinstance(region.parents[node], ast.BinOp):
                yield COMMON - 0.5, region.put(node, f"{region.text(node)} // 2")
        case ast.BinOp(ast.Call(ast.Name("len")) as count, ast.Div() | ast.FloorDiv() as op, right):
            yield PLAUSIBLE, region.put(node, region.text(count))
            if isinstance(op, ast.Div):
                yield COMMON, region.between(count, right, "//")
