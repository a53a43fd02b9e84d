"""Which expressions of a script are safe to run: constants, and NumPy or maths on constants."""

from __future__ import annotations

import ast
import builtins
import dis
import re
from collections.abc import Mapping
from types import FunctionType, ModuleType
from typing import Any

from shapecheck.source.placeholders import Inert, is_placeholder
from shapecheck.source.syntax import called_name, names_in, root_name

MODULE_PREFIX = "learner:"  # of the `__name__` of each module that we load
PURE_BUILTINS = {
    "abs", "bool", "dict", "enumerate", "float", "frozenset", "int", "len", "list", "max", "min",
    "object", "pow", "range", "reversed", "round", "set", "slice", "sorted", "str", "sum", "tuple",
    "xrange", "zip", "property", "staticmethod", "classmethod",
}  # fmt: skip
_PURE_PACKAGES = {
    "collections", "copy", "dataclasses", "enum", "functools", "math", "numpy", "operator",
    "random", "types", "typing",
}  # fmt: skip
_SIDE_EFFECTS = re.compile(
    r"load.*|save.*|set[_e].*|genfromtxt|recfrom.*|from(file|regex)|tofile|dump|.*memmap|open"
    r"|DataSource|test|info|show_.*|seed"
)
_ONLY_WRAP = {"vectorize", "frompyfunc", "partial", "dict", "staticmethod", "classmethod",
              "property", "field", "SimpleNamespace", "append"}  # fmt: skip
_ABSENT = object()


def is_pure(node: ast.AST, namespace: Mapping[str, Any]) -> bool:
    """Whether it reads only what exists, and calls nothing that trains, reads, writes or asks."""
    own = names_in(node, ast.Store)  # a comprehension's variables
    waiting = [node]
    while waiting:
        match part := waiting.pop():
            case ast.Lambda():
                waiting += [d for d in (*part.args.defaults, *part.args.kw_defaults) if d]
                continue
            case ast.Name(name) if name not in own and name not in namespace:
                if not hasattr(builtins, name) and name != "xrange":
                    return False
            case ast.Attribute(ast.Name(name), ctx=context) if _is_foreign(
                namespace.get(name), context
            ):
                return False
            case ast.Call() if not _pure_call(part, namespace):
                return False
            case ast.Await() | ast.Yield() | ast.YieldFrom():
                return False
            case ast.BinOp(value) | ast.BinOp(right=value) | ast.Subscript(value) if is_placeholder(
                lookup(value, namespace)
            ):
                return False
        waiting += ast.iter_child_nodes(part)
    return True


def _is_foreign(owner: object, context: ast.expr_context) -> bool:
    """Real modules are shared with us: `sys.argv` is not the script's, nor `np.pi` its to set."""
    if not isinstance(owner, ModuleType) or owner.__name__.startswith(MODULE_PREFIX):
        return False
    return isinstance(context, ast.Store) or package_of(owner) not in _PURE_PACKAGES


def only_reports(node: ast.AST, namespace: Mapping[str, Any]) -> bool:
    """Whether it makes a figure, a progress bar or a logger."""
    if not isinstance(node, ast.Call):
        return False
    maker = namespace.get(root_name(node) or "")
    return isinstance(maker, Inert) or called_name(node) in ("getLogger", "SummaryWriter")


def lookup(node: ast.AST, namespace: Mapping[str, Any]) -> Any:
    """The value of a dotted name. A placeholder answers for all that lies within it."""
    if isinstance(node, ast.Name):
        return namespace.get(node.id, _ABSENT)
    if not isinstance(node, ast.Attribute):
        return _ABSENT
    owner = lookup(node.value, namespace)
    if isinstance(owner, ModuleType | type):
        return getattr(owner, node.attr, _ABSENT)
    return owner if is_placeholder(owner) else _ABSENT


def package_of(value: object) -> str:
    if isinstance(value, ModuleType):
        return value.__name__.partition(".")[0]
    owner = getattr(value, "__self__", value)  # np.random.randn is a method
    name = getattr(value, "__module__", None) or type(owner).__module__
    return str(name).partition(".")[0]


def _pure_call(call: ast.Call, namespace: Mapping[str, Any]) -> bool:
    name = called_name(call)
    if name is None or _SIDE_EFFECTS.fullmatch(name):
        return False
    function = lookup(call.func, namespace)
    if is_placeholder(function):
        return False
    if isinstance(function, type) and function.__module__.startswith(MODULE_PREFIX):
        return _only_stores(function)
    given = [*call.args, *(keyword.value for keyword in call.keywords)]
    if name not in _ONLY_WRAP and any(_could_run(value, namespace) for value in given):
        return False
    if function is not _ABSENT:
        renamed = _SIDE_EFFECTS.fullmatch(getattr(function, "__name__", ""))
        return package_of(function) in _PURE_PACKAGES and not renamed
    if isinstance(call.func, ast.Name):
        return name in PURE_BUILTINS
    owner = namespace.get(root_name(call.func) or "")  # a method: of an array, a list, a generator
    return package_of(owner) in {"builtins", *_PURE_PACKAGES}


def _could_run(argument: ast.expr, namespace: Mapping[str, Any]) -> bool:
    value = lookup(argument, namespace)
    if isinstance(argument, ast.Lambda) or is_placeholder(value):
        return True
    return isinstance(value, FunctionType) and package_of(value).startswith(MODULE_PREFIX)


def _only_stores(kind: type) -> bool:
    """Whether making one, such as `ReLU()` for a table, does no more than keep its arguments."""
    code = getattr(kind.__init__, "__code__", None)  # type: ignore[misc]
    steps = [step.opname for step in dis.get_instructions(code)] if code else []
    return not any(step.startswith("CALL") or "BACKWARD" in step for step in steps)
