"""Edits that bring in a part of the formula that was left out, or take out one too many."""

import ast
import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import permutations

from shapecheck.repair.edits import idioms
from shapecheck.repair.edits.idioms import arrays_in_scope, fractions, is_whole_formula
from shapecheck.repair.edits.names import unlikeness
from shapecheck.repair.edits.table import COMMON, EVIDENT, PLAUSIBLE, RARE, Changes, edit
from shapecheck.repair.region import ATOM, PRODUCT, SIGN, SUM, Node, Region, binding, bound

_DERIVATIVES = ("{0} * (1 - {0})", "({0} > 0)", "(1 - {0} ** 2)")
_FIXED_ENTRY = re.compile(r"\[-?\d+\]$")
_MOST_PARTNERS = 14
_MOST_FORMULAS = 6


def _partners(region: Region, node: Node) -> list[str]:
    """The arrays that can meet this one entry by entry."""
    assert isinstance(node, ast.expr)
    own, scope = region.value(node), region.scope(node)
    found = {name: scope[name] for name in arrays_in_scope(region, node)}
    entries = idioms.entries(region, region.statement(node))
    # In a loop over layers, a fixed entry such as `a[-2]` is right only for one iteration.
    is_looped = region.loop(node) is not None
    found |= {k: v for k, v in entries.items() if not (is_looped and _FIXED_ENTRY.search(k))}
    return [
        text
        for text, value in found.items()
        if "unknown" in (own.kind, value.kind) or value.shape == own.shape
    ][:_MOST_PARTNERS]


def _spread(region: Region, node: Node) -> list[str]:
    """The smaller arrays that broadcasting spreads over this one, as it does a gain."""
    assert isinstance(node, ast.expr)
    own = region.value(node).shape
    return [
        name
        for name, value in region.scope(node).items()
        if value.shape != own and 0 < len(value.shape) <= len(own)
        if all(a in (1, b) for a, b in zip(value.shape[::-1], own[::-1], strict=False))
    ]


def _takes_factor(region: Region, node: Node) -> bool:
    """Whether it is a whole formula, one of its terms, or a side of a matrix product."""
    up = region.parents.get(node)
    is_term = isinstance(up, ast.BinOp) and binding(up) == SUM and isinstance(node, ast.BinOp)
    is_side = isinstance(up, ast.expr) and idioms.product(region, up, of_matrices=True)
    return is_whole_formula(region, node) or bool(
        (is_term or is_side) and idioms.is_number(region, node)
    )


@edit("missing-term", "a layer adds its bias to the weighted sum of its inputs")
def bias(region: Region, node: Node) -> Changes:
    up = region.parents.get(node)
    is_added = isinstance(up, ast.BinOp) and binding(up) == SUM and not is_whole_formula(region, up)
    if idioms.product(region, node, of_matrices=True) and not is_added:
        text, names = region.text(node), arrays_in_scope(region, node)
        for old, new in (("W", "b"), ("w", "b"), ("weights", "biases")):  # as its weights are kept
            pattern = rf"""[\w.]+\[f?['"]{old}[^\]]*\]|self\.{old}\[[^\]]*\]"""
            for found in re.findall(pattern, text):
                names.append(re.sub(rf"""(?<=['".]){old}""", new, found, count=1))
        for name in names:
            if region.value_at(node, f"{text} + {name}").shape == region.value_at(node, text).shape:
                yield COMMON + 0.6, region.put(node, f"{text} + {name}")


@edit("missing-term", "a value that is used twice on the way forward gets an error from each use")
def term(region: Region, node: Node) -> Changes:
    up = region.parents.get(node)
    is_scaled = isinstance(up, ast.BinOp) and binding(up) == PRODUCT and isinstance(node, ast.Name)
    if is_scaled and idioms.is_array(region, node):  # an output that has lost its labels
        for name in _partners(region, node):
            yield PLAUSIBLE + 0.7, region.put(node, f"{region.text(node)} - {name}")
    if is_whole_formula(region, node):
        for name in _partners(region, node):
            yield PLAUSIBLE + 0.5, region.put(node, f"{region.text(node, SUM)} + {name}")
            yield RARE, region.put(node, f"{region.text(node, SUM)} - {name}")


@edit("missing-term", "each path of the forward pass sends back a term, and one is left out here")
def like_term(region: Region, node: Node) -> Changes:
    """Yield one more term like the last, as `Wo.T @ do` is like `Wg.T @ dg`."""
    is_sum = isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add)
    if not isinstance(node, ast.BinOp) or not is_sum or not is_whole_formula(region, node):
        return
    last, arrays = region.text(node.right), arrays_in_scope(region, node)
    used = [name for name in arrays if _word(name).search(last)]
    for other in arrays if len(used) > 1 else ():
        old, new = _difference(used[0], other)
        swaps = {name: new.join(name.rsplit(old, 1)) for name in used} if old else {}
        text = last
        for name, swapped in swaps.items():
            text = _word(name).sub(swapped if swapped in arrays else name, text)
        if text != last and text not in region.text(node) and set(swaps.values()) <= {*arrays}:
            yield COMMON + 0.5, region.put(node, f"{region.text(node)} + {text}")


def _word(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w.]){re.escape(name)}(?!\w)")


def _difference(first: str, second: str) -> tuple[str, str]:
    """Return the first letters in which two names differ, as each has them."""
    changes = SequenceMatcher(None, first, second).get_opcodes()
    found = ((first[a:b], second[c:d]) for kind, a, b, c, d in changes if kind == "replace")
    return next(found, ("", ""))


@edit("missing-term", "a value is worked out for this formula, and then left out of it")
def unread_value(region: Region, node: Node) -> Changes:
    up = region.parents.get(node)
    is_part = isinstance(up, ast.BinOp | ast.Slice) or is_whole_formula(region, node)
    is_value = idioms.is_read(region, node) and not isinstance(node, ast.Constant)
    if is_part and is_value and isinstance(node, ast.expr):
        for name, value in region.scope(node).items():
            kinds = ("array", "float", "int") if region.function else ("array",)  # not a cost
            if name in region.unread and value.kind in kinds:
                is_size = value.kind == "int" and region.value(node).kind == "array"
                for sign in "/" if is_size and value.number else "*+/-":
                    text = f"{region.text(node, PRODUCT if sign in '*/' else SUM)} {sign} {name}"
                    new = region.value_at(node, text)
                    # A reshape would take any negative size.
                    if new.kind != "int" or (new.number or 0) > 0:
                        yield PLAUSIBLE + 0.3, region.put(node, text)


@edit("ignored-rate", "the learning rate scales every step, so that none overshoots")
def rate(region: Region, node: Node) -> Changes:
    up = region.parents.get(node)
    is_step = (isinstance(up, ast.AugAssign) and up.value is node) or (
        isinstance(up, ast.BinOp) and binding(up) == SUM and up.right is node
    )
    if is_step and idioms.is_number(region, node):
        for name in fractions(region, node):
            yield COMMON + 0.3, region.put(node, f"{name} * {region.text(node, PRODUCT)}")
    is_fixed = isinstance(node, ast.Constant) and isinstance(node.value, float)
    if is_fixed and isinstance(up, ast.BinOp) and isinstance(up.op, ast.Mult):
        for name in fractions(region, node):
            yield COMMON + 0.3, region.put(node, name)


@edit("missing-term", "a step subtracts the learning rate times the gradient")
def step(region: Region, node: Node) -> Changes:
    match node:
        case ast.Assign([target], value) if region.text(target) == region.text(value):
            for rate_name in fractions(region, node):
                for cost, name in _gradients(region, value):
                    yield cost, region.put(value, f"{region.text(value)} - {rate_name} * {name}")
        case ast.AugAssign(old, ast.Add() | ast.Sub(), size) | ast.Assign(
            _, ast.BinOp(old, ast.Add() | ast.Sub(), size)
        ) if (region.value(old).kind, region.value(size).kind) == ("array", "float"):
            for cost, name in _gradients(region, old):
                yield cost, region.put(size, f"{region.text(size, PRODUCT)} * {name}")


def _gradients(region: Region, weights: ast.expr) -> Iterator[tuple[float, str]]:
    """Yield the arrays that may be its gradient: the more alike their names, the cheaper."""
    own, shape = region.text(weights), region.value(weights).shape
    names = _partners(region, weights)
    if isinstance(weights, ast.Subscript):
        index = region.text(weights.slice)
        keys = index, re.sub(r"""^f?['"]""", r"\g<0>d", index)
        names += [f"{holder}[{key}]" for holder in region.scope(weights) for key in keys]
    for name in names:
        if name != own and region.value_at(weights, name)[:2] == ("array", shape):
            yield EVIDENT + 0.3 + unlikeness(own, name), name


@edit("wrong-activation", "without its activation a layer is linear, and adds nothing to the next")
def activation(region: Region, node: Node) -> Changes:
    if is_whole_formula(region, node):
        is_bare = isinstance(node, ast.Name | ast.Attribute)
        for name in (*idioms.formulas(region, node), f"{region.np}tanh"):
            if not region.text(node).startswith(f"{name}("):
                yield PLAUSIBLE - 0.7 * is_bare, region.put(node, f"{name}({region.text(node)})")


@edit("missing-slope", "going back through an activation multiplies the error by its derivative")
def derivative(region: Region, node: Node) -> Changes:
    if not _takes_factor(region, node):
        return
    text, extra = region.text(node, PRODUCT), 0.5 * (not is_whole_formula(region, node))
    functions = idioms.formulas(region, node)
    for place, name in enumerate(_partners(region, node)):
        cost = extra + place / 100
        for function in functions:
            yield cost + PLAUSIBLE, region.put(node, f"{text} * {function}({name})")
        for formula in _DERIVATIVES:
            yield cost + PLAUSIBLE + 0.4, region.put(node, f"{text} * {formula.format(name)}")
        yield cost + RARE, region.put(node, f"{text} * (1 - {region.np}tanh({name}) ** 2)")


@edit("missing-term", "by the chain rule, each factor of the way forward is met on the way back")
def factor(region: Region, node: Node) -> Changes:
    if _takes_factor(region, node):
        text, cost = region.text(node, PRODUCT), PLAUSIBLE + (not is_whole_formula(region, node))
        for name in _partners(region, node):
            yield cost - 0.3, region.put(node, f"{text} * {name}")
            yield cost, region.put(node, f"{text} * (1 - {name})")
        for name in _spread(region, node):
            yield cost, region.put(node, f"{text} * {name}")
            yield cost + 0.2, region.put(node, f"{text} / {name}")
        for name in fractions(region, node):
            if name.rpartition(".")[2] in _shares(region.unit.tree):  # and so no learning rate
                yield cost, region.put(node, f"{text} / {name}")
            yield cost, region.put(node, f"{name} * {text}")


@lru_cache(maxsize=8)
def _shares(tree: ast.Module) -> set[str]:
    """Return the names that the code divides by or compares with, as a dropout's share."""
    found: list[ast.AST] = []
    for node in ast.walk(tree):
        match node:
            case ast.BinOp(_, ast.Div(), divisor) | ast.AugAssign(_, ast.Div(), divisor):
                found.append(divisor)
            case ast.Compare() | ast.Call(ast.Attribute(_, "binomial")):
                found.append(node)
    return {word for node in found for word in re.findall(r"\w+", ast.unparse(node))}


@edit("missing-term", "the error reaches a layer through the weights of the layer after it")
def product_factor(region: Region, node: Node) -> Changes:
    """A factor that is itself a matrix product of two arrays in scope."""
    if not isinstance(node, ast.expr) or not is_whole_formula(region, node):
        return
    shape, scope = region.value(node).shape, region.scope(node)
    arrays = {name: value.shape for name, value in scope.items() if len(value.shape) == 2}
    arrays |= {f"{name}.T": own[::-1] for name, own in arrays.items()}
    for (left, (rows, inner)), (right, (other, columns)) in permutations(arrays.items(), 2):
        if inner == other and (rows, columns) == shape:
            text = idioms.matrix_product(region, left, right)
            yield RARE, region.put(node, f"{text} * {region.text(node, SIGN)}")


@edit("missing-term", "softmax divides by the sum, so that each example's outputs add up to 1")
def normalisation(region: Region, node: Node) -> Changes:
    text = region.text(node)
    is_power = isinstance(node, ast.Name) or text.startswith(f"{region.np}exp(")
    if is_power and is_whole_formula(region, node) and "exp(" in region.text(region.node):
        for option in ("", ", axis=0, keepdims=True", ", axis=1, keepdims=True"):
            yield PLAUSIBLE, region.put(node, f"{text} / {region.np}sum({text}{option})")


@edit("missing-term", "cross-entropy weighs the log of each output by its label")
def logarithm(region: Region, node: Node) -> Changes:
    up = region.parents.get(node)
    is_term = isinstance(up, ast.BinOp) and binding(up) == SUM and idioms.is_array(region, node)
    if is_term and "log(" in region.text(region.statement(node)):
        for name in _partners(region, node):
            for inner in (name, f"1 - {name}"):
                text = f"{region.text(node, PRODUCT)} * {region.np}log({inner})"
                yield PLAUSIBLE, region.put(node, text)


@edit("missing-term", "with labels of 0 and 1, the cost has one term for each of the two")
def other_class(region: Region, node: Node) -> Changes:
    found = idioms.product(region, node, of_matrices=False)
    found = found or idioms.product(region, node, of_matrices=True)
    if not found or region.text(region.statement(node)).count("log(") > 1:
        return
    if isinstance(up := region.parents[node], ast.BinOp) and binding(up) == SUM:
        return  # the other term is there, and has lost its log
    texts = []
    for side in found[:2]:
        inner = idioms.untransposed(region, side) or side
        log = idioms.operation(region, inner, "log")
        text = f"1 - {region.text(log.subject if log else inner, PRODUCT)}"
        text = f"{region.np}log({text})" if log else text
        texts.append(text if inner is side else f"{bound(text, ATOM)}.T")
    if "log(" in "".join(texts):
        yield COMMON + 0.3, region.put(node, f"{region.text(node)} + {found.spell(*texts)}")


@edit("missing-term", "a part of this formula is missing, which a line like it has")
def as_elsewhere(region: Region, node: Node) -> Changes:
    """Yield the larger formulas that hold this value elsewhere, as in the other pass."""
    if (
        isinstance(node, ast.expr)
        and idioms.is_read(region, node)
        and not isinstance(node, ast.Constant)
    ):
        up, own = region.parents[node], region.value(node)
        for text in _formulas(region.unit.tree).get(ast.unparse(node), ())[:_MOST_FORMULAS]:
            value = region.value_at(node, text)
            is_new = text != ast.unparse(up) and text not in _named_formulas(region)
            if is_new and value.kind != "unknown" and value[:2] == own[:2]:
                is_whole = isinstance(up, ast.stmt | ast.Slice)
                yield COMMON + 0.7 if is_whole else PLAUSIBLE + 0.4, region.put(node, text)


@lru_cache(maxsize=64)
def _named_formulas(region: Region) -> set[str]:
    """Return the formulas that a variable holds, whose name would be the plainer edit."""
    return {ast.unparse(s.value) for s in region.statements if isinstance(s, ast.Assign)}


@lru_cache(maxsize=8)
def _formulas(tree: ast.Module) -> dict[str, list[str]]:
    """Return the sums, products and powers of a file, by each of their operands."""
    found: dict[str, dict[str, None]] = {}
    for node in ast.walk(tree):
        for side in (node.left, node.right) if isinstance(node, ast.BinOp) else ():
            found.setdefault(ast.unparse(side), {})[ast.unparse(node)] = None
    return {side: list(texts) for side, texts in found.items()}


@edit("missing-term", "a step is divided by the root of the mean of the gradient's squares")
def root_mean_square(region: Region, node: Node) -> Changes:
    up = region.parents.get(node)
    if not isinstance(up, ast.BinOp) or not idioms.is_array(region, node):
        return
    above = region.parents[up]
    is_divisor = (
        isinstance(above, ast.BinOp) and isinstance(above.op, ast.Div) and above.right is up
    )
    if is_divisor and isinstance(up.op, ast.Add):
        yield PLAUSIBLE, region.put(node, f"{region.np}sqrt({region.text(node)})")
    elif isinstance(up.op, ast.Mult) and up.right is node and binding(above) == SUM:
        yield PLAUSIBLE, region.put(node, f"{region.text(node, ATOM)} ** 2")


@edit("extra-term", "the chain rule has no such factor here")
def stray_factor(region: Region, node: Node) -> Changes:
    found = idioms.product(region, node, of_matrices=False)
    if found and idioms.is_array(region, found.left) and idioms.is_array(region, found.right):
        yield RARE, region.put(node, region.text(found.left))
        yield RARE, region.put(node, region.text(found.right))


@edit("wrong-slope", "this derivative is written in terms of another value than it is given")
def stray_call(region: Region, node: Node) -> Changes:
    """Yield `sigmoid_prime(z)` for `sigmoid_prime(sigmoid(z))`, and the reverse."""
    if isinstance(node, ast.Call) and len(node.args) == 1 and idioms.is_number(region, node):
        [argument], functions = node.args, idioms.formulas(region, node)
        if region.text(node.func) in (*functions, f"{region.np}tanh"):
            parts = region.expressions(region.statement(node))
            twins = [part for part in parts if region.text(part) == region.text(node)]
            changes = [region.put(twin, region.text(argument)) for twin in twins[:2]]
            yield PLAUSIBLE + 0.2, changes[0], *changes[1:2]
            for name in functions:
                yield RARE, region.put(argument, f"{name}({region.text(argument)})")


def _has_matrix_product(region: Region, node: ast.expr) -> bool:
    parts = (part for part in ast.walk(node) if isinstance(part, ast.expr))
    return any(idioms.product(region, part, of_matrices=True) for part in parts)


@edit("missing-l2", "a penalty on the weights in the cost has its own share in their gradient")
def penalty(region: Region, node: Node) -> Changes:
    if not isinstance(node, ast.expr) or not is_whole_formula(region, node):
        return
    if _has_matrix_product(region, node):
        for strength in fractions(region, node):
            scales = [f"{strength} / {count}" for count in idioms.counts(region, node)[:1]]
            for name in _partners(region, node):
                for scale in (*scales, strength, f"2 * {strength}"):
                    text = f"{region.text(node, SUM)} + {scale} * {name}"
                    yield PLAUSIBLE + 0.5, region.put(node, text)


@edit("missing-l2", "the derivative of a square is twice the value")
def doubled_penalty(region: Region, node: Node) -> Changes:
    match region.parents.get(node):
        case ast.BinOp(left, ast.Add(), right) if right is node and isinstance(node, ast.BinOp):
            if _has_matrix_product(region, left):
                yield COMMON, region.put(node, f"2 * {region.text(node, PRODUCT)}")


@edit("missing-l2", "the derivative of c times a square is 2 c times the value")
def penalty_factor(region: Region, node: Node) -> Changes:
    """Yield other constants for a term such as `0.5 * reg * W`."""
    match node:
        case ast.BinOp(ast.BinOp(ast.Constant(0.5 | 2) as half, ast.Mult(), strength), ast.Mult()):
            if region.value(strength).kind == "float" and idioms.is_array(region, node.right):
                yield COMMON + 0.2, region.put(node.left, region.text(strength, PRODUCT))
                yield COMMON + 0.2, region.put(half, "2" if half.value != 2 else "0.5")
