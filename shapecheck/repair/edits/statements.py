"""Edits to whole statements: what they store, their order, their loops and their asserts."""

import ast
import re

from shapecheck.repair.draft import Splice
from shapecheck.repair.edits import idioms
from shapecheck.repair.edits.arithmetic import shifted
from shapecheck.repair.edits.table import COMMON, EVIDENT, PLAUSIBLE, RARE, Changes, edit
from shapecheck.repair.region import ATOM, SUM, Node, Region, binding
from shapecheck.source.syntax import called_name, names_in

_COMMENTED = re.compile(r"\s*(#+ *)[\w.]+(\[.*\])? *[-+*/]?= *\S")
_FARTHEST_MOVE = 8


@edit("lost-result", "a double equals sign only compares, and stores nothing")
def assignment_for_comparison(region: Region, node: Node) -> Changes:
    match node:
        case ast.Expr(ast.Compare(left, [ast.Eq()], [right])):
            yield EVIDENT - 1, region.between(left, right, "=")


@edit("lost-result", "this result is not stored where the next step looks for it")
def lost_result(region: Region, node: Node) -> Changes:
    match node:
        case ast.Expr(ast.Call() | ast.BinOp() as value):
            start = region.span(node)[0]
            if called_name(value) != "append" if isinstance(value, ast.Call) else True:
                cost = {"other": RARE, "unknown": COMMON + 0.5}.get(
                    region.value(value).kind, EVIDENT + 0.3
                )
                for name in sorted(names_in(value) & {*idioms.arrays_in_scope(region, node)}):
                    yield cost, Splice(start, start, f"{name} = ")
                if node is region.statements[-1] and region.function:
                    yield cost, Splice(start, start, "return ")
        case ast.Assign([target], ast.BinOp(ast.Name() | ast.Attribute() | ast.Subscript() as old)):
            is_unread = isinstance(target, ast.Name) and target.id not in region.reads
            is_step = binding(node.value) == SUM
            yield EVIDENT if is_unread and is_step else RARE, region.put(target, region.text(old))
    if isinstance(node, ast.Assign) and isinstance(target := node.targets[0], ast.Name):
        is_unread = target.id not in region.reads
        if is_unread and "self" in region.scope(node):
            yield COMMON, region.put(target, f"self.{target.id}")


@edit("overwritten-value", "this has to add to the old value or take from it, and not replace it")
def overwritten(region: Region, node: Node) -> Changes:
    if isinstance(node, ast.Assign) and region.value(node.value).may_be("array", "float", "int"):
        target, value = node.targets[0], node.value
        if isinstance(target, ast.Tuple) or region.text(target) in region.text(value).split():
            return
        if isinstance(target, ast.Name) and target.id not in region.scope(node):
            return
        equals, start = region.between(target, value, "-="), region.span(value)[0]
        if region.text(value).startswith("-"):
            at = region.unit.text.index("=", region.span(target)[1])
            yield EVIDENT if at + 1 == start else COMMON, Splice(at, start + 1, "-=")
        else:
            is_step = names_in(value) & {*idioms.fractions(region, node)}
            yield COMMON if is_step else PLAUSIBLE + 0.1, equals
            yield COMMON + 0.4 if region.loop(node) else PLAUSIBLE, equals._replace(text="+=")


@edit("stale-gradient", "each step needs a fresh gradient, with nothing left from the step before")
def accumulator(region: Region, node: Node) -> Changes:
    if not isinstance(node, ast.AugAssign):
        return
    if isinstance(node.op, ast.Add):
        yield PLAUSIBLE, region.between(node.target, node.value, "=")
    for part in region.expressions(node):
        if isinstance(part, ast.Attribute) and region.value(part).kind == "array":
            name = region.text(part)
            yield RARE, region.after(node, f"{name} = {region.np}zeros_like({name})")


@edit("wrong-update", "the step counter must go up by one before each update, so it starts at 1")
def counter(region: Region, node: Node) -> Changes:
    up = region.parents.get(node)
    is_exponent = isinstance(up, ast.BinOp) and isinstance(up.op, ast.Pow) and up.right is node
    is_handed_on = isinstance(up, ast.Call | ast.keyword) and isinstance(node, ast.Name)
    if isinstance(node, ast.Name | ast.Attribute) and (is_exponent or is_handed_on):
        name, statement = region.text(node), region.statement(node)
        loops = [each for each in region.above(node) if isinstance(each, ast.For | ast.While)]
        counting = (part for part in region.parts if isinstance(part, ast.AugAssign | ast.For))
        is_counted = any(name in re.findall(r"[\w.]+", region.text(p.target)) for p in counting)
        if region.value(node) == ("int", (), 0, ()) and not is_counted:
            if isinstance(node, ast.Attribute):  # once for each call of the method
                statement = loops[-1] if loops else statement
            at = region.span(statement)[0]
            yield EVIDENT, Splice(at, at, f"{name} += 1\n{region.indent(statement)}")


@edit("loop-direction", "the error starts at the last layer, and the input at the first")
def direction(region: Region, node: Node) -> Changes:
    if not isinstance(node, ast.For):
        return
    match node.iter:
        case ast.Call(ast.Name("reversed"), [inner]):
            yield PLAUSIBLE, region.put(node.iter, region.text(inner))
        case ast.Call(ast.Name("zip" | "enumerate")):
            yield COMMON, region.put(node.iter, f"reversed(list({region.text(node.iter)}))")
        case _:
            yield COMMON - 0.2, region.put(node.iter, f"reversed({region.text(node.iter)})")


def _block(region: Region, node: ast.stmt) -> list[ast.stmt]:
    up = region.parents.get(node)
    blocks = (getattr(up, name, []) for name in ("body", "orelse"))
    return next((block for block in blocks if node in block), [])


@edit(
    "statement-order",
    "this changes a value too soon: move it below the line that needs the old one",
)
def postpone(region: Region, node: Node) -> Changes:
    if not isinstance(node, ast.Assign | ast.AugAssign | ast.Expr):
        return
    block, target = _block(region, node), idioms.target_text(region, node)
    later = block[block.index(node) + 1 :][:_FARTHEST_MOVE] if block else []
    start, end = region.starts[node.lineno - 1] - 1, region.starts[node.end_lineno or 0] - 1
    for other in later:
        reads = bool(re.search(rf"(?<![\w.]){re.escape(target)}(?!\w)", region.text(other)))
        if isinstance(other, ast.Return) and reads and _is_change(region, node):
            yield from _computed_before(region, node, other)
        if other.lineno == node.end_lineno or isinstance(other, ast.Return):
            return
        if not _is_read_after(region, node, other):
            return  # to move it there would be to delete it
        if reads or other is later[0]:
            at = region.starts[other.end_lineno or 0] - 1
            moved = Splice(at, at, region.unit.text[start:end])
            yield (
                COMMON if reads and _is_change(region, node) else RARE,
                Splice(start, end, ""),
                moved,
            )


def _is_read_after(region: Region, node: ast.stmt, other: ast.stmt) -> bool:
    """Return whether anything below another statement could read what a statement stores."""
    match node:
        case ast.Assign([ast.Name(name)]) if region.function and not region.loop(node):
            below = (each for each in region.statements if each.lineno > (other.end_lineno or 0))
            return any(name in names_in(each) for each in below)
    return True


def _is_change(region: Region, node: ast.Assign | ast.AugAssign | ast.Expr) -> bool:
    is_relative = idioms.target_text(region, node) in region.text(node.value)
    return isinstance(node, ast.AugAssign) or (is_relative and idioms.is_number(region, node.value))


def _computed_before(region: Region, change: ast.stmt, ending: ast.Return) -> Changes:
    """Yield the returned formula above a change, since the return itself cannot move up."""
    if ending.value and "passed_back" not in region.scope(ending):
        at = region.span(change)[0]
        line = f"passed_back = {region.text(ending.value)}\n{region.indent(change)}"
        yield COMMON, Splice(at, at, line), region.put(ending.value, "passed_back")


@edit("wrong-indent", "the indentation decides whether a line runs once, or in every round")
def indentation(region: Region, node: Node) -> Changes:
    if not isinstance(node, ast.Assign | ast.AugAssign | ast.Expr | ast.Return):
        return
    block, up = _block(region, node), region.parents.get(node)
    start, end = region.starts[node.lineno - 1], region.span(node)[0]
    if node.lineno != node.end_lineno or node not in block[1:]:
        return
    if isinstance(up, ast.For) and node is block[-1]:
        yield (
            EVIDENT if isinstance(node, ast.Return) else RARE,
            Splice(start, end, region.indent(up)),
        )
    before = block[block.index(node) - 1]
    if isinstance(before, ast.For) and not isinstance(node, ast.Return):
        yield RARE, Splice(start, end, region.indent(before.body[0]))


@edit("missing-step", "a line that is needed here has been turned into a comment")
def uncomment(region: Region, node: Node) -> Changes:
    if not isinstance(node, ast.stmt) or hasattr(node, "body"):
        return
    lines = region.unit.lines
    for number, step in ((node.lineno - 2, -1), (node.end_lineno or 0, 1)):
        while 0 <= number < len(lines) and lines[number].strip()[:1] in ("", "#"):
            if found := _COMMENTED.match(lines[number]):
                start = region.starts[number]
                yield COMMON - 0.5, Splice(start, start + found.end(1), region.indent(node))
            number += step


@edit("wrong-assert", "the value is right, and the assert expects another shape", in_asserts=True)
def contradicting_assert(region: Region, node: Node) -> Changes:
    """Yield corrections of an assert. It is never removed."""
    if not isinstance(region.statement(node), ast.Assert):
        return
    match node:
        case ast.Tuple([first, second]):
            yield COMMON, *region.swapped(first, second)
        case ast.Constant(int()):
            yield from ((PLAUSIBLE, region.put(node, text)) for text in shifted(region, node))
    match node:
        case ast.Call(ast.Name("isinstance"), [array, _]):
            subject, whole = region.text(array, ATOM), True
        case ast.Compare(ast.Attribute(array, "shape"), [ast.Eq()]):
            subject, whole = region.text(array, ATOM), False
        case _:
            return
    yield from _with_squeeze(region, node, subject)
    shape = region.value(array).shape
    for name, value in region.scope(node).items():
        if shape and value.shape == shape and name != subject:
            cost = COMMON + 0.5 * (not whole) + (name != subject.removeprefix("d"))
            yield cost, region.put(node, f"{subject}.shape == {name}.shape")


def _with_squeeze(region: Region, test: Node, subject: str) -> Changes:
    """Yield a corrected assert, without the squeeze that was added to satisfy it."""
    partner = subject.removeprefix("d")
    if partner == subject or partner not in region.scope(test):
        return
    for statement in region.statements:
        if isinstance(statement, ast.Assign) and idioms.target_text(region, statement) == subject:
            for part in region.expressions(statement):
                if found := idioms.operation(region, part, "squeeze", "float"):
                    corrected = region.put(test, f"{subject}.shape == {partner}.shape")
                    yield EVIDENT, region.put(part, region.text(found.subject)), corrected
