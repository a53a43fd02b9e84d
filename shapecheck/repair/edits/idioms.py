"""The many spellings of one operation, and the things in scope that an edit may bring in."""

import ast
from collections.abc import Callable, Iterator
from functools import lru_cache
from types import FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from shapecheck.repair.region import ATOM, PRODUCT, SIGN, Node, Region, bound
from shapecheck.repair.scopes import UNSEEN, SeenValue, described
from shapecheck.source.syntax import called_name, names_in, root_name, walk

_MOST_INDICES = 5
_TINY = 1e-3


class ArrayCall(NamedTuple):
    """`np.sum(x, 1)` or `x.sum(1)`."""

    call: ast.Call
    name: str
    subject: ast.expr
    rest: list[ast.expr]


def operation(region: Region, node: ast.AST, *names: str) -> ArrayCall | None:
    if not isinstance(node, ast.Call) or (name := called_name(node)) not in names:
        return None
    owner = node.func.value if isinstance(node.func, ast.Attribute) else None
    name_of_owner = root_name(owner) if isinstance(owner, ast.Name | ast.Attribute) else None
    is_module = name_of_owner == "np" or isinstance(
        region.namespace.get(name_of_owner or ""), ModuleType
    )
    operands = node.args if owner is None or is_module else [owner, *node.args]
    return ArrayCall(node, name, operands[0], operands[1:]) if name and operands else None


class Product(NamedTuple):
    left: ast.expr
    right: ast.expr
    spell: Callable[[str, str], str]  # the same operation, as the learner writes it


def product(region: Region, node: ast.AST, *, of_matrices: bool) -> Product | None:
    kind, sign = (ast.MatMult, "@") if of_matrices else (ast.Mult, "*")
    if isinstance(node, ast.BinOp) and isinstance(node.op, kind):
        return Product(node.left, node.right, lambda a, b: infix(a, sign, b))
    found = operation(region, node, *(("dot", "matmul", "outer") if of_matrices else ("multiply",)))
    if not found or len(found.rest) != 1:
        return None
    if len(found.call.args) == 1:
        return Product(found.subject, found.rest[0], lambda a, b: f"{bound(a, ATOM)}.dot({b})")
    name = region.text(found.call.func)
    return Product(found.subject, found.rest[0], lambda a, b: f"{name}({a}, {b})")


def infix(left: str, sign: str, right: str) -> str:
    return f"{bound(left, PRODUCT)} {sign} {bound(right, SIGN)}"


def matrix_product(region: Region, left: str, right: str) -> str:
    """Return the product's text, spelt as the file spells its others."""
    return (
        infix(left, "@", right) if " @ " in region.unit.text else f"{region.np}dot({left}, {right})"
    )


def untransposed(region: Region, node: Node) -> ast.expr | None:
    if isinstance(node, ast.Attribute) and node.attr == "T":
        return node.value
    found = operation(region, node, "transpose")
    return found.subject if found and not found.rest else None


def flipped(region: Region, node: ast.expr) -> str:
    inner = untransposed(region, node)
    return region.text(inner) if inner else f"{region.text(node, ATOM)}.T"


def is_read(region: Region, node: Node) -> bool:
    """Return whether it stands for a value of its own, and is no target, function or module."""
    up = region.parents.get(node)
    return (
        isinstance(node, ast.expr)
        and isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
        and not isinstance(node, ast.Slice | ast.Starred)
        and not (isinstance(up, ast.Call) and up.func is node)
        and not isinstance(region.namespace.get(getattr(node, "id", "")), ModuleType)
        and getattr(node, "id", None) != "self"
    )


def is_number(region: Region, node: Node) -> bool:
    """Return whether it may be an array or a float, and is no index or size."""
    if not isinstance(node, ast.expr) or not is_read(region, node):
        return False
    return region.value(node).may_be("array", "float") and not is_index(region, node)


def is_array(region: Region, node: Node) -> bool:
    return (
        isinstance(node, ast.expr)
        and is_number(region, node)
        and region.value(node).may_be("array")
    )


def is_index(region: Region, node: Node) -> bool:
    """Whether it takes part in a subscript, a key or a range."""
    for inner, up in zip((node, *region.above(node)), region.above(node), strict=False):
        if isinstance(up, ast.Compare | ast.stmt):
            return False
        if isinstance(up, ast.Subscript) and up.slice is inner:
            return True
        if isinstance(up, ast.Call) and called_name(up) in ("range", "str"):
            return True
    return False


def is_whole_formula(region: Region, node: Node) -> bool:
    """Return whether it is what is assigned or returned, or one part of such a tuple."""
    up = region.parents.get(node)
    if isinstance(up, ast.Tuple) and isinstance(node, ast.Name):
        return False  # its formula stands where it is assigned
    if isinstance(up, ast.Tuple | ast.Dict | ast.IfExp):
        up = region.parents.get(up)
    if isinstance(up, ast.Call) and called_name(up) in ("append", "insert"):
        return is_number(region, node)
    holders = ast.Assign | ast.AugAssign | ast.AnnAssign | ast.Return | ast.ListComp | ast.Lambda
    return isinstance(up, holders) and is_number(region, node)


def target_text(region: Region, node: Node) -> str:
    """What the node's statement assigns to, or else the name of its function."""
    match region.statement(node):
        case ast.Assign([target, *_]) | ast.AugAssign(target):
            return region.text(target)
    return region.function or ""


def arrays_in_scope(region: Region, node: Node) -> list[str]:
    return [n for n, v in region.scope(node).items() if v.may_be("array", "float") and n != "self"]


def fractions(region: Region, node: Node) -> list[str]:
    """The plain numbers that may be a rate, a share or the strength of a penalty."""
    numbers = region.numbers(node).items()
    found = (name for name, value in numbers if type(value.number) is float and value.number)
    return [name for name in found if not is_epsilon(region, node, name)]


def is_epsilon(region: Region, node: Node, name: str) -> bool:
    """Return whether it is a tiny number that the code adds. As a factor it would erase a term."""
    number = region.numbers(node).get(name, UNSEEN).number
    return bool(number and abs(number) < _TINY) and name in _summands(region.unit.tree)


@lru_cache(maxsize=8)
def _summands(tree: ast.Module) -> set[str]:
    sums = (n for n in walk(tree) if isinstance(n, ast.BinOp) and isinstance(n.op, ast.Add))
    sides = (side for each in sums for side in (each.left, each.right))
    return {ast.unparse(side) for side in sides if isinstance(side, ast.Name | ast.Attribute)}


def counts(region: Region, node: Node) -> list[str]:
    """The most natural ways to write the number of examples here."""
    named = [
        name for name, value in region.numbers(node).items() if value.number in region.examples
    ]
    divisors = [
        region.text(part.right)
        for part in region.parts
        if isinstance(part, ast.BinOp) and isinstance(part.op, ast.Div)
    ]
    usual = [text for text in divisors if region.value_at(node, text).number in region.examples]
    scope, near = region.scope(node), names_in(region.statement(node))
    sizes = [
        f"{name}.shape[{axis}]"
        for name in sorted(scope, key=lambda name: name not in near)
        for axis, length in enumerate(scope[name].shape)
        if length in region.examples
    ]
    return list(dict.fromkeys([*usual, *named]))[:3] or sizes[:2]


def callables(region: Region, node: Node, arguments: int) -> Iterator[str]:
    """The learner's own functions that take so many arguments, as they are called from here."""
    functions = _functions(region, region.statement(node))
    return (name for name, value in functions.items() if _takes(value, arguments))


def formulas(region: Region, node: Node) -> list[str]:
    """The learner's functions of one array that may be an activation or its derivative."""
    functions = _functions(region, region.statement(node))
    return [name for name in callables(region, node, 1) if _is_formula(functions[name])]


def _is_formula(function: Any) -> bool:
    state = getattr(getattr(function, "__self__", None), "__dict__", {})
    held = {name for name, value in state.items() if described(value).kind in ("array", "list")}
    return (held | {"dot", "matmul", "append", "print"}).isdisjoint(function.__code__.co_names)


@lru_cache(maxsize=256)
def _functions(region: Region, statement: ast.stmt) -> dict[str, object]:
    scope = region.scope_of(statement)
    found = {**region.namespace, **scope.locals} if scope else {}
    owners = {
        region.text(part.func.value)
        for part in region.parts
        if isinstance(part, ast.Call) and isinstance(part.func, ast.Attribute)
        if not any(isinstance(inner, ast.Call) for inner in ast.walk(part.func))
    }
    for text in sorted(owners | {"self"}) if scope else ():
        owner = scope.evaluated(text) if scope else None
        is_library = isinstance(owner, ModuleType) and f"{text}." == region.np
        members = {**vars(type(owner)), **getattr(owner, "__dict__", {})}
        for name, member in () if is_library else members.items():
            if isinstance(member, FunctionType | MethodType | staticmethod) and name[:2] != "__":
                found[f"{text}.{name}"] = getattr(owner, name)
    own = (region.function or "").rpartition(".")[2]
    return {n: f for n, f in found.items() if callable(f) and n not in (own, f"self.{own}")}


def _takes(value: object, arguments: int) -> bool:
    function = getattr(value, "__func__", value) if isinstance(value, MethodType) else value
    if not isinstance(function, FunctionType):
        return False
    most = function.__code__.co_argcount - (function is not value)
    is_learners = "site-packages" not in function.__code__.co_filename
    return is_learners and most - len(function.__defaults__ or ()) <= arguments <= most


@lru_cache(maxsize=256)
def entries(region: Region, statement: ast.stmt) -> dict[str, SeenValue]:
    """The arrays in lists and dicts that a statement could read."""
    values = {text: region.value_at(statement, text) for text in _entries(region, statement)}
    return {text: value for text, value in values.items() if value.kind == "array"}


def _entries(region: Region, node: Node) -> Iterator[str]:
    """Yield entries of the lists and dicts in scope, indexed as on the lines nearby."""
    parts = [part for part in region.parts if isinstance(part, ast.Subscript)]
    yield from (region.text(part) for part in parts)
    line = region.statement(node).lineno
    near = sorted(parts, key=lambda part: abs(part.lineno - line))
    indices = list(dict.fromkeys(region.text(part.slice) for part in near))[:_MOST_INDICES]
    for holder, value in region.scope(node).items():
        yield from (f'{holder}["{key}"]' for key in value.keys)
        if value.kind in ("list", "dict"):
            yield from (f"{holder}[{index}]" for index in indices)
        if value.kind == "list":
            moving = (index for index in indices if not index.lstrip("-").isdigit())
            yield from (f"{holder}[{i} {sign} 1]" for i in moving for sign in "-+")
