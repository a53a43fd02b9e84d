"""Cut from a definition whatever would run the script, or import a package, to define it."""

from __future__ import annotations

import ast
import copy
from collections import ChainMap
from collections.abc import Mapping
from typing import Any, TypeVar

from shapecheck.source.packages import CHECKERS
from shapecheck.source.placeholders import Wrapper, is_placeholder
from shapecheck.source.purity import is_pure, lookup, only_reports, package_of
from shapecheck.source.syntax import DEFINITIONS, FUNCTIONS, assigned

NOT_RUN = "<not run>"  # the builtin that makes a placeholder for a value that we left out
_Node = TypeVar("_Node", bound=ast.stmt)


def trimmed(node: _Node, namespace: Mapping[str, Any]) -> _Node:
    """The node itself if nothing has to go, else a copy."""
    new: Any = copy.copy(node)
    if isinstance(function := getattr(node, "value", None), ast.Lambda):
        if is_pure(function, namespace):
            return node
        new.value = copy.copy(function)
        new.value.args = _arguments(function.args, namespace)
        return new  # type: ignore[no-any-return]
    if not isinstance(node, DEFINITIONS):
        return node
    if isinstance(node, FUNCTIONS):
        defaults = [d for d in (*node.args.defaults, *node.args.kw_defaults) if d]
        if not node.decorator_list and all(is_pure(d, namespace) for d in defaults):
            return node
    new.decorator_list = [d for d in node.decorator_list if _keeps_decorator(d, namespace)]
    if isinstance(node, ast.ClassDef):
        new.body = _class_body(node, namespace)
    else:
        new.args = _arguments(node.args, namespace)
    return new  # type: ignore[no-any-return]


def _arguments(node: ast.arguments, namespace: Mapping[str, Any]) -> ast.arguments:
    new = copy.copy(node)
    new.defaults = [_value(d, namespace) for d in node.defaults]
    new.kw_defaults = [d and _value(d, namespace) for d in node.kw_defaults]
    return new


def _keeps_decorator(node: ast.expr, namespace: Mapping[str, Any]) -> bool:
    value = lookup(node.func if isinstance(node, ast.Call) else node, namespace)
    if isinstance(value, Wrapper):
        return "vectorize" in ast.unparse(node)  # the rest only make it faster
    return not is_placeholder(value) and package_of(value) not in CHECKERS


def _value(node: ast.expr, namespace: Mapping[str, Any]) -> ast.expr:
    if is_pure(node, namespace):
        return node
    maker = "get_ipython" if only_reports(node, namespace) else NOT_RUN  # which gives an Inert
    call = ast.Call(ast.Name(maker, ast.Load()), [ast.Constant(ast.unparse(node))], [])
    return ast.fix_missing_locations(ast.copy_location(call, node))


def _class_body(node: ast.ClassDef, namespace: Mapping[str, Any]) -> list[ast.stmt]:
    members: dict[str, Any] = {}
    scope = ChainMap(members, namespace)  # type: ignore[arg-type]
    body: list[ast.stmt] = []
    for statement in node.body:
        if isinstance(statement, DEFINITIONS):
            body.append(trimmed(statement, scope))
            members[statement.name] = None
        elif isinstance(statement, ast.Assign | ast.AnnAssign):
            kept = copy.copy(statement)
            if statement.value:
                kept.value = _value(statement.value, scope)
            body.append(kept)
            members |= dict.fromkeys(assigned(statement))
        elif isinstance(statement, ast.Import | ast.ImportFrom) or (
            isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
        ):
            body.append(statement)
    return body or [ast.copy_location(ast.Pass(), node)]
