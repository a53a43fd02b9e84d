"""Small questions about syntax trees and code objects."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterable, Iterator
from types import CodeType
from typing import Any, NamedTuple

Function = ast.FunctionDef | ast.AsyncFunctionDef
Position = tuple[int, int, int, int]
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
DEFINITIONS = (*FUNCTIONS, ast.ClassDef)
_LEAVES = {ast.Name, ast.Constant}
_RUN = re.compile(r"""run,? +(?:-\w +)*["']?(?:\./)?(.+?)(?:\.py|\.ipynb|["']|$)""")


class Import(NamedTuple):
    module: str  # with slashes: "pkg/utils". A relative import starts with "./" or "../".
    names: tuple[str, ...]  # after `from module import`; `%run` counts as "*"


def walk(tree: ast.AST) -> list[ast.AST]:
    """Return what `ast.walk` yields but for each `ctx`. It is far quicker, and often needed."""
    nodes = [tree]
    for node in nodes:
        for field in () if type(node) in _LEAVES else node._fields:
            value = getattr(node, field, None)
            if type(value) is list:
                nodes += [item for item in value if isinstance(item, ast.AST)]
            elif field != "ctx" and isinstance(value, ast.AST):
                nodes.append(value)
    return nodes


def inner_statements(node: ast.AST) -> Iterator[ast.stmt]:
    for name in ("body", "handlers", "cases", "orelse", "finalbody"):
        for child in getattr(node, name, ()):
            yield from [child] if isinstance(child, ast.stmt) else child.body


def statements(body: Iterable[ast.stmt], *, into_definitions: bool) -> Iterator[ast.stmt]:
    """Every statement, in order. Far quicker than `ast.walk`, as it skips expressions."""
    for node in body:
        yield node
        if into_definitions or not isinstance(node, DEFINITIONS):
            yield from statements(inner_statements(node), into_definitions=into_definitions)


def imports_in(body: Iterable[ast.stmt]) -> Iterator[Import]:
    for node in statements(body, into_definitions=True):
        if isinstance(node, ast.Import):
            yield from (Import(module_path(alias.name), ()) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = tuple(alias.name for alias in node.names)
            yield Import(module_path(node.module or "", node.level), names)
        elif script := script_run_by(node):
            yield Import(script, ("*",))


def imported_names(node: ast.AST) -> list[str]:
    """Return the dotted names that an absolute import reads: `a.b` for `from a import b`."""
    match node:
        case ast.Import(aliases):
            return [alias.name for alias in aliases]
        case ast.ImportFrom(str(module), aliases, 0):
            return [f"{module}.{alias.name}" for alias in aliases]
    return []


def module_path(dotted_name: str, level: int = 0) -> str:
    return ("./" + "../" * (level - 1) if level else "") + dotted_name.replace(".", "/")


def script_run_by(node: ast.stmt) -> str | None:
    """The file, less its suffix, that a `%run` line names."""
    match node:
        case ast.Expr(ast.Call(ast.Attribute(attr="run_line_magic" | "magic"), arguments)):
            words = " ".join(str(a.value) for a in arguments if isinstance(a, ast.Constant))
            return script_named_by(words)
    return None


def script_named_by(magic: str) -> str | None:
    """The file, less its suffix, in the text of a magic such as "run helpers.py"."""
    return found[1] if (found := _RUN.match(magic)) else None


def is_main_guard(node: ast.If) -> bool:
    """Whether this is `if __name__ == "__main__":`."""
    match node.test:
        case ast.Compare(left, [ast.Eq()], [right]):
            return {ast.unparse(left), ast.unparse(right)} == {"__name__", "'__main__'"}
    return False


def is_definition(node: ast.stmt) -> bool:
    """Whether it is an import, a function, a class or a named lambda."""
    is_lambda = isinstance(node, ast.Assign) and isinstance(node.value, ast.Lambda)
    is_import = isinstance(node, ast.Import | ast.ImportFrom) or script_run_by(node) is not None
    return is_lambda or is_import or isinstance(node, DEFINITIONS)


def bound_names(node: ast.stmt) -> set[str]:
    """The names that a top-level statement binds. A star import or `%run` binds "*"."""
    names: set[str] = set()
    for inner in statements([node], into_definitions=False):
        if isinstance(inner, DEFINITIONS):
            names.add(inner.name)
        elif isinstance(inner, ast.Import | ast.ImportFrom):
            names |= {(alias.asname or alias.name).partition(".")[0] for alias in inner.names}
        else:
            names |= {"*"} if script_run_by(inner) else set(assigned(inner))
    return names


def changed_names(node: ast.stmt) -> set[str]:
    """The names that it binds, and those whose objects it stores into or calls a method of."""
    changed: list[ast.expr] = []
    for inner in statements([node], into_definitions=False):
        changed += targets(inner)
        match inner:
            case ast.Expr(ast.Call(ast.Attribute() as method)):
                changed.append(method)
    return bound_names(node) | {name for part in changed if (name := root_name(part))}


def root_name(node: ast.AST) -> str | None:
    """`a`, for `a.b[0].c()`."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call | ast.Starred):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else None


def identifier(node: ast.AST) -> str | None:
    """`b`, for `b` and for `a.b`."""
    return getattr(node, "id", None) or getattr(node, "attr", None)


def identifiers_in(tree: ast.AST) -> set[str]:
    """Return the variables and attributes that it mentions."""
    return set(filter(None, map(identifier, walk(tree))))


def called_name(call: ast.Call) -> str | None:
    """`f`, for `f()` and for `a.b.f()`."""
    return identifier(call.func)


def names_in(node: ast.AST, context: type[ast.expr_context] = ast.Load) -> set[str]:
    return {n.id for n in walk(node) if isinstance(n, ast.Name) and type(n.ctx) is context}


def targets(node: ast.stmt) -> list[ast.expr]:
    """What this statement itself assigns to, with tuples taken apart."""
    found: list[ast.expr] = []
    match node:
        case ast.Assign():
            found = node.targets
        case ast.AugAssign() | ast.For() | ast.AnnAssign(value=ast.expr()):
            found = [node.target]
        case ast.With():
            found = [item.optional_vars for item in node.items if item.optional_vars]
    return list(_leaves(found))


def _leaves(nodes: list[ast.expr]) -> Iterator[ast.expr]:
    for node in nodes:
        if isinstance(node, ast.Tuple | ast.List):
            yield from _leaves(node.elts)
        else:
            yield node.value if isinstance(node, ast.Starred) else node


def unpacked(target: ast.expr, value: Any) -> Iterator[tuple[ast.expr, Any]]:
    """Yield each target with its part of a value, or of an expression, or else with None."""
    if not isinstance(target, ast.Tuple | ast.List):
        yield target, None if isinstance(target, ast.Starred) else value
        return
    parts = value.elts if type(value) in (ast.Tuple, ast.List) else value
    if type(parts) not in (tuple, list) or len(parts) != len(target.elts):
        parts = [None] * len(target.elts)
    for inner, part in zip(target.elts, parts, strict=True):
        yield from unpacked(inner, part)


def assigned(node: ast.stmt) -> dict[str, ast.expr | None]:
    """The names that this statement binds, each with its own value where it has one."""
    values: dict[str, ast.expr | None] = {
        target.id: None for target in targets(node) if isinstance(target, ast.Name)
    }
    if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
        for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
            pairs = [(target, node.value)]
            if isinstance(target, ast.Tuple) and isinstance(node.value, ast.Tuple):
                pairs = list(zip(target.elts, node.value.elts, strict=False))
            values |= {name.id: value for name, value in pairs if isinstance(name, ast.Name)}
    return values


def named_values(node: ast.AST) -> dict[str, ast.expr]:
    """Return what this node gives to variables, an attribute, a keyword or parameters."""
    match node:
        case ast.Assign([ast.Attribute(attr=name)], value) | ast.keyword(str(name), value):
            return {name: value}
        case ast.Assign() | ast.AnnAssign():
            return {name: given for name, given in assigned(node).items() if given}
        case ast.FunctionDef():
            return defaults(node.args)
    return {}


def nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)


def names_used(code: CodeType) -> set[str]:
    """The globals and attributes that the code mentions."""
    return {name for inner in nested_code(code) for name in inner.co_names}


def attributes_set(nodes: Collection[ast.AST]) -> set[str]:
    """Return the attributes that these nodes give a value. `a.n += 1` needs one already."""
    raised = {node.target for node in nodes if isinstance(node, ast.AugAssign)}
    attributes = (node for node in nodes if isinstance(node, ast.Attribute) and node not in raised)
    return {node.attr for node in attributes if isinstance(node.ctx, ast.Store)}


def one_name_each(node: ast.stmt) -> list[ast.stmt]:
    """Return an import as one for each of its names, and any other statement as it is."""
    if not isinstance(node, ast.Import | ast.ImportFrom) or len(node.names) == 1:
        return [node]
    if isinstance(node, ast.Import):
        return [ast.copy_location(ast.Import([alias]), alias) for alias in node.names]
    return [ast.copy_location(ast.ImportFrom(node.module, [a], node.level), a) for a in node.names]


def defaults(listed: ast.arguments) -> dict[str, ast.expr]:
    """Return the default of each parameter that has one."""
    positional = zip([*listed.posonlyargs, *listed.args][::-1], listed.defaults[::-1], strict=False)
    named = zip(listed.kwonlyargs, listed.kw_defaults, strict=True)
    return {parameter.arg: value for parameter, value in (*positional, *named) if value}


def parameters(function: Function) -> list[ast.arg]:
    """Return those that take one argument each."""
    listed = function.args
    return [*listed.posonlyargs, *listed.args, *listed.kwonlyargs]


def own_nodes(scope: ast.AST) -> Iterator[ast.AST]:
    """Yield everything in a function but the functions and classes inside it."""
    for child in ast.iter_child_nodes(scope):
        if not isinstance(child, (*FUNCTIONS, ast.ClassDef)):
            yield child
            yield from own_nodes(child)


def position(node: Any) -> Position:
    """Return a node's place, in the order of `code.co_positions()`."""
    return node.lineno, node.end_lineno, node.col_offset, node.end_col_offset


def spans(node: ast.AST, line: int) -> bool:
    """Return whether the line is one of the node's."""
    return getattr(node, "lineno", line + 1) <= line <= (getattr(node, "end_lineno", 0) or 0)


def loop_items(nodes: list[ast.AST]) -> Iterator[tuple[str, ast.expr]]:
    """Yield a loop's variable with each item of its list, where the code writes that list out."""
    assigned: dict[str, list[ast.expr]] = {}
    for node in nodes:
        match node:
            case ast.Assign([ast.Name(name)], value):
                assigned.setdefault(name, []).append(value)
    for node in nodes:
        match node:
            case ast.For(ast.Name(name), over):
                values = assigned.get(over.id, []) if isinstance(over, ast.Name) else [over]
                items = getattr(values[0], "elts", ()) if len(values) == 1 else ()
                yield from ((name, item) for item in items)
