"""Edits that put another variable, function, key or order in the place of one."""

import ast
import builtins
import re
from collections.abc import Iterator
from difflib import SequenceMatcher, get_close_matches
from functools import lru_cache
from itertools import combinations
from types import ModuleType

from shapecheck.repair.draft import Splice
from shapecheck.repair.edits import idioms
from shapecheck.repair.edits.table import COMMON, EVIDENT, PLAUSIBLE, RARE, Changes, edit
from shapecheck.repair.region import Node, Region
from shapecheck.repair.scopes import SeenValue
from shapecheck.source.syntax import called_name, names_in

_MISTAKEN_FOR = {
    "minimum": ["maximum"],
    "maximum": ["minimum"],
    "max": ["maximum"],
    "min": ["maximum", "max"],
    "argmax": ["max"],
    "log10": ["log"],
    "log2": ["log"],
    "log1p": ["log"],
    "log": ["exp"],
    "exp": ["log"],
    "exp2": ["exp"],
    "tan": ["tanh"],
    "arctan": ["tanh"],
    "sqrt": ["square"],
    "abs": ["square"],
    "multiply": ["divide"],
    "divide": ["multiply"],
    "add": ["subtract"],
    "subtract": ["add"],
    "ones": ["zeros"],
    "square": ["sqrt"],
    "sin": ["cos"],
    "cos": ["sin"],
    "sinh": ["tanh", "cosh"],
    "ones_like": ["zeros_like"],
    "empty": ["zeros"],
}
_ALIKE = {"array": "number", "float": "number"}
_LEADING_TEXT = re.compile(r"""f?['"]([^'"{%]*)""")


@lru_cache(maxsize=4096)
def unlikeness(first: str, second: str) -> float:
    """Return from 0 to 1 how different two names look. People mix up those that look alike."""
    first, second = (name.removeprefix("self.").lower() for name in (first, second))
    if first != second and sorted(first) == sorted(second):
        return 0.1  # two letters have changed places
    return 1 - SequenceMatcher(None, first, second).ratio()


def _is_variable(region: Region, node: Node) -> bool:
    is_own = isinstance(node, ast.Attribute) and region.text(node) in region.scope(node)
    return (isinstance(node, ast.Name) or is_own) and idioms.is_read(region, node)


def _fits(old: SeenValue, new: SeenValue) -> bool:
    kinds = {_ALIKE.get(value.kind, value.kind) for value in (old, new)}
    is_cache = {old.kind, new.kind} <= {"array", "list", "dict"}
    return len(kinds) == 1 or "unknown" in kinds or is_cache


def _loses_m(region: Region, node: ast.expr, new: SeenValue) -> bool:
    """Return whether m would become 1, which only hides a stray division."""
    old, up = region.value(node), region.parents[node]
    name = called_name(up) if isinstance(up, ast.Call) else getattr(up, "attr", None)
    is_measured = name in ("shape", "len")
    had, has = (not set(value.shape).isdisjoint(region.examples) for value in (old, new))
    return (is_measured and had and not has) or (old.number in region.examples and new.number == 1)


def _loses_array(region: Region, entry: ast.Subscript, holder: str) -> bool:
    """Return whether another list has a mere count where this one has an array."""
    new = region.value_at(entry, f"{holder}[{region.text(entry.slice)}]")
    return region.value(entry).kind == "array" and new.kind == "int"


def _renewed(region: Region, node: Node) -> set[str]:
    """The names that the innermost loop assigns. Any other is the same in every round."""
    return _stored(loop) if (loop := region.loop(node)) else set()


@lru_cache(maxsize=64)
def _stored(loop: ast.For) -> set[str]:
    return names_in(loop, ast.Store)


def _is_undefined(region: Region, node: Node) -> bool:
    if not isinstance(node, ast.Name) or not isinstance(node.ctx, ast.Load):
        return False
    is_defined = node.id in region.namespace or node.id in vars(builtins)
    is_defined = is_defined or region.value(node).kind != "unknown"
    return not is_defined and node.id not in region.scope(node)


@edit("wrong-variable", "this line takes one variable where it needs another that is in scope")
def variable(region: Region, node: Node) -> Changes:
    if not isinstance(node, ast.expr) or not _is_variable(region, node):
        return
    name, old = region.text(node), region.value(node)
    twins = [n for n in region.expressions(region.statement(node)) if region.text(n) == name]
    twins = [twin for twin in twins if idioms.is_read(region, twin)]
    up = region.parents[node]
    lacks_attribute = (
        isinstance(up, ast.Attribute) and region.value(up).kind == "unknown" != old.kind
    )
    is_mistyped = lacks_attribute or (_is_undefined(region, node) and name != "np")
    base = COMMON - 0.7 if is_mistyped else COMMON + 0.2
    renewed = _renewed(region, node)
    loops = (each for each in region.above(node) if isinstance(each, ast.For))
    counters = {each for loop in loops for each in names_in(loop.target, ast.Store)}
    is_added = isinstance(up, ast.BinOp) and isinstance(up.op, ast.Add)
    for other, new in region.scope(node).items():
        fits = lacks_attribute or _fits(old, new) or unlikeness(name, other) < 0.3
        if other in (name, "self") or not fits:
            continue
        if old.kind == "int" and name in counters and other not in counters | renewed:
            continue  # a fixed number passes for a counter only where the loop is short
        if isinstance(up, ast.Subscript) and up.value is node and _loses_array(region, up, other):
            continue
        if not is_added and new.kind == "float" and idioms.is_epsilon(region, node, other):
            continue
        if not _loses_m(region, node, new):
            cost = base + 1.2 * unlikeness(name, other) + 0.2 * (old[:2] != new[:2])
            cost -= 0.3 * (is_mistyped and other in region.unread)
            cost -= 0.6 * (other in renewed and name not in renewed)
            yield cost, region.put(node, other)
            if len(twins) == 2 and node is twins[0]:
                yield cost, region.put(node, other), region.put(twins[1], other)


@edit("wrong-variable", "each layer needs its own value, and this one belongs to another")
def entry(region: Region, node: Node) -> Changes:
    """An entry of a dict or a list, in the place of a variable or of another entry."""
    if not idioms.is_array(region, node) or not isinstance(node, ast.Name | ast.Subscript):
        return
    name, scope = region.text(node), region.scope(node)
    if isinstance(node, ast.Name):
        is_stale = bool(renewed := _renewed(region, node)) and node.id not in renewed
        for text, cost in _entries(region, node):
            yield (
                cost + 1.2 * unlikeness(name, _key_in(text)) - 0.6 * is_stale,
                region.put(node, text),
            )
    elif key := _LEADING_TEXT.match(region.text(node.slice)):
        for holder, value in scope.items():
            for new in (f"d{key[1]}", key[1].removeprefix("d")):
                if holder != region.text(node.value) and any(k.startswith(new) for k in value.keys):
                    index = region.text(node.slice).replace(key[1], new, 1)
                    yield COMMON + 0.5, region.put(node, f"{holder}[{index}]")


def _key_in(text: str) -> str:
    found = _LEADING_TEXT.search(text)
    return found[1] if found else text.partition("[")[0]


def _entries(region: Region, node: ast.Name) -> Iterator[tuple[str, float]]:
    own = region.value(node)
    for text, value in idioms.entries(region, region.statement(node)).items():
        yield text, PLAUSIBLE + 0.3 * (_key_in(text) != node.id) + 0.5 * (value.shape != own.shape)


@edit("wrong-variable", "this key names another array than the one that is needed here")
def key(region: Region, node: Node) -> Changes:
    is_text = isinstance(node, ast.JoinedStr) or type(getattr(node, "value", None)) is str
    found = _LEADING_TEXT.match(region.text(node)) if is_text else None
    if not found or not idioms.is_index(region, node):
        return
    known = [key for value in region.scope(node).values() for key in value.keys]
    known += _texts(region.node)
    if not found[1][-1:].isdigit():
        known += [key.rstrip("0123456789") for key in known]
        known = [key for key in known if not key[-1:].isdigit()]
    start, stored = region.span(node)[0], re.findall(r"\w+", idioms.target_text(region, node))
    for other in dict.fromkeys(known):
        if other != found[1] and 0 < len(other) < 20 and not re.search(r"[\s'\"\\{]", other):
            cost = COMMON + 0.3 + 1.2 * unlikeness(found[1], other)
            cost -= other in stored and found[1] not in stored  # as in `db = grads["dW"]`
            yield cost, Splice(start + found.start(1), start + found.end(1), other)


@edit("wrong-activation", "each layer goes back through the activation that it came forward by")
def activation_name(region: Region, node: Node) -> Changes:
    if isinstance(node, ast.Constant) and isinstance(node.value, str) and len(node.value) < 12:
        known = _compared(region.unit.tree)
        if not idioms.is_index(region, node) and get_close_matches(node.value, known, 1):
            for other in known:
                yield COMMON, region.put(node, region.text(node).replace(node.value, other))


@lru_cache(maxsize=8)
def _compared(tree: ast.Module) -> list[str]:
    """The words that some test compares with, such as the names of activations."""
    tests = (node for node in ast.walk(tree) if isinstance(node, ast.Compare))
    return list(
        dict.fromkeys(text for test in tests for text in _texts(test) if text.isidentifier())
    )


@lru_cache(maxsize=256)
def _texts(tree: ast.AST) -> list[str]:
    constants = (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant))
    return [value for value in constants if isinstance(value, str)]


@edit("wrong-function", "this calls one function where the formula has another, with a like name")
def numpy_function(region: Region, node: Node) -> Changes:
    if isinstance(node, ast.Call) and (name := called_name(node)) in _MISTAKEN_FOR:
        is_odd = name in ("log10", "log2", "minimum") or (name == "max" and len(node.args) == 2)
        for other in _MISTAKEN_FOR[name]:
            yield EVIDENT + 0.5 if is_odd else RARE, region.put(node.func, region.np + other)


@edit(
    "wrong-activation", "the way forward takes an activation, and the way back takes its derivative"
)
def own_function(region: Region, node: Node) -> Changes:
    if not isinstance(node, ast.Call):
        return
    name = region.text(node.func)
    others = list(idioms.callables(region, node, len(node.args) + len(node.keywords)))
    if name in others or called_name(node) == "tanh":
        for other in others:
            yield COMMON + 0.5 * unlikeness(name, other), region.put(node.func, other)
        if len(node.args) == 1:
            yield PLAUSIBLE, region.put(node.func, f"{region.np}tanh")


@edit("undefined-name", "a name must be spelt just as it was where it was defined", in_asserts=True)
def spelling(region: Region, node: Node) -> Changes:
    if isinstance(node, ast.Name) and _is_undefined(region, node):
        known = [*region.scope(node), *(n for n, v in region.namespace.items() if callable(v))]
        for other in get_close_matches(node.id, known):
            yield EVIDENT + unlikeness(node.id, other), region.put(node, other)
        for prefix in ("self.", region.np):
            yield COMMON, region.put(node, prefix + node.id)
    elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
        holder = region.namespace.get(node.value.id)
        if isinstance(holder, ModuleType) and node.attr not in vars(holder):
            for other in get_close_matches(node.attr, vars(holder)):
                yield COMMON, region.put(node, f"{node.value.id}.{other}")
    elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        read = region.reads
        if node.id not in read:  # so what it was meant to be is never set
            wanted = [*read, *(n for n in region.scope(node) if "." in n)]
            for other in get_close_matches(node.id, sorted(wanted), cutoff=0.7):
                overwrites = "." not in other and other in region.scope(node)
                yield (
                    (PLAUSIBLE if overwrites else EVIDENT) + unlikeness(node.id, other),
                    region.put(node, other),
                )


@edit(
    "undefined-name", "Python runs a constructor only by its name, with two underscores each side"
)
def constructor(region: Region, node: Node) -> Changes:
    is_method = "." in (region.function or "") and "def __init__" not in region.text(region.node)
    if (
        isinstance(node, ast.FunctionDef)
        and is_method
        and unlikeness(node.name.strip("_"), "init") < 0.3
    ):
        start = region.unit.text.index(node.name, region.span(node)[0] + len("def"))
        yield EVIDENT, Splice(start, start + len(node.name), "__init__")


@edit("wrong-count", "a function works its sizes out from its own arguments")
def own_size(region: Region, node: Node) -> Changes:
    if not isinstance(node, ast.Name) or not idioms.is_read(region, node) or not region.function:
        return
    scope = region.scope(node)
    if not _is_undefined(region, node):
        return
    sizes = idioms.counts(region, node)
    if node.id == "L":
        lists = [f"len({name})" for name, value in scope.items() if value.kind == "list"]
        sizes = lists + [f"len({name}) // 2" for name, value in scope.items() if value.keys]
    top = [region.statement(node), *region.above(node)][-2]
    if isinstance(top, ast.stmt):
        at = region.span(top)[0]
        for size in sizes:
            yield COMMON - 0.5, Splice(at, at, f"{node.id} = {size}\n{region.indent(top)}")


@edit("swapped-arguments", "values are matched by their position, and not by their names")
def order(region: Region, node: Node) -> Changes:
    cost = COMMON + 0.4
    if isinstance(node, ast.Call) and not idioms.product(region, node, of_matrices=True):
        parts = node.args
        is_own = region.text(node.func) in idioms.callables(region, node, len(parts))
        cost = cost if is_own else RARE
    elif isinstance(node, ast.Tuple | ast.List):
        parts = node.elts
        cost += 0.8 * isinstance(region.parents[node], ast.Return)  # its other callers rely on it
    else:
        return
    for first, second in combinations(parts[:8], 2):
        if region.text(first) != region.text(second):
            apart = 0.15 * (parts.index(second) - parts.index(first) - 1)
            yield cost + apart, *region.swapped(first, second)


@edit("function-raised", "NumPy's version of this function takes no such option")
def stray_option(region: Region, node: Node) -> Changes:
    if isinstance(node, ast.Call) and called_name(node) == "copy" and not node.args:
        yield PLAUSIBLE, region.put(node, f"{region.text(node.func)}()")
