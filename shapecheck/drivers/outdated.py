"""Give code written for Python 2, or for NumPy 1, the meaning that it had there.

A statement that NumPy 2 may refuse is tried as written, and only then again in its old meaning.
"""

from __future__ import annotations

import ast
import copy
import functools
import math
import pickle
import re
import sys
import warnings
from collections.abc import Callable, Collection, Iterable
from typing import Any

import numpy as np

from shapecheck.source import Project
from shapecheck.source.records import Place
from shapecheck.source.syntax import called_name, walk
from shapecheck.source.units import Unit

Note = Callable[[str], None]  # reports a message at the learner's running line

RENAMED_MODULES = {
    "cPickle": "pickle", "_pickle": "pickle", "urllib2": "urllib.request", "Tkinter": "tkinter",
    "StringIO": "io", "cStringIO": "io", "Queue": "queue", "__builtin__": "builtins",
    "sklearn.cross_validation": "sklearn.model_selection", "sklearn.externals.joblib": "joblib",
    "sklearn.datasets.samples_generator": "sklearn.datasets",
    "six.moves.cPickle": "pickle", "six.moves.urllib": "urllib",
}  # fmt: skip
# Names that NumPy has removed, each with what to write in its place.
REMOVED_FROM_NUMPY = {
    "float": "float", "int": "int", "object": "object", "str": "str", "complex": "complex",
    "float_": "np.float64", "NaN": "np.nan", "NAN": "np.nan", "Inf": "np.inf", "infty": "np.inf",
    "Infinity": "np.inf", "PINF": "np.inf", "NINF": "-np.inf", "mat": "np.asmatrix",
    "product": "np.prod", "cumproduct": "np.cumprod", "round_": "np.round", "alltrue": "np.all",
    "sometrue": "np.any", "row_stack": "np.vstack", "in1d": "np.isin", "math": "math",
    "asfarray": "np.asarray(a, dtype=float)", "asscalar": "a.item()", "bool8": "np.bool_",
    "warnings": "warnings", "VisibleDeprecationWarning": "np.exceptions.VisibleDeprecationWarning",
}  # fmt: skip
_RENAMED_KEYWORDS = {"sparse": "sparse_output", "newshape": "shape"}  # scikit-learn's, and NumPy's
_REFUSALS = (
    "setting an array element with a sequence",
    "can be converted to Python scalars",
    ", not numpy.ndarray",  # a % format wants a number
    "could not broadcast input array",  # np.array of matrices with equal heights
    "drop() takes",  # pandas wants the axis by name
    *(f"unexpected keyword argument '{old}'" for old in _RENAMED_KEYWORDS),
)
_PYTHON2_LINE = re.compile(r"""^[^#]*(\b(xrange|raw_input) *\(|\bprint *["']|\bprint +\w)""")
_OLD_STYLE = re.compile(rf"\(object\)|__future__|\bnp\.({'|'.join(REMOVED_FROM_NUMPY)})\b")
_TAKE_SIZES = {"zeros", "ones", "empty", "full", "range"}
_RENAMED_METHODS = {
    "iteritems": "items", "itervalues": "values", "iterkeys": "keys", "has_key": "__contains__",
    "as_matrix": "to_numpy", "ix": "loc",
}  # fmt: skip
_REFUSABLE = {ast.Assign, ast.AugAssign, ast.Call, ast.Attribute, ast.BinOp, ast.keyword}
_LONGEST_LIST = 100_000  # a longer range only counts a loop's rounds
_RETRY = """
try:
    pass
except __old_numpy_error__():
    pass
"""


def is_python2(units: Iterable[Unit]) -> bool:
    """Return whether the code has a print statement, or relies on a name or a `/` of Python 2."""
    return any(u.parsed.python2 or _uses_python2_name(u) or _divides_a_size(u) for u in units)


def python2_files(project: Project, entry: str) -> frozenset[str]:
    """Return the files that show their age, and those that they import, which ran with them."""
    old = {file for file in project.reached_from(entry) if is_python2(project.files[file])}
    imported = {other for file in old for other in project.reached_from(file)}
    return frozenset(old | {f for f in imported if not any(map(_is_modern, project.files[f]))})


def _is_modern(unit: Unit) -> bool:
    return any(isinstance(node, ast.JoinedStr | ast.MatMult) for node in walk(unit.tree))


def python2_place(units: list[Unit]) -> Place:
    """Return the first line that shows the code to be Python 2."""
    lines = ((unit, n, text) for unit in units for n, text in enumerate(unit.lines, 1))
    places = (unit.place(n) for unit, n, text in lines if _PYTHON2_LINE.match(text))
    divisions = (unit.place(line) for unit in units if (line := _divides_a_size(unit)))
    return next(places, None) or next(divisions, units[0].place(1))


@functools.lru_cache(maxsize=200)
def _divides_a_size(unit: Unit) -> int | None:
    """Return a line that makes a size with `/`, in code whose style shows it to be old."""
    if not _OLD_STYLE.search(unit.text) or "/" not in unit.text:
        return None
    nodes = list(walk(unit.tree))
    if any(isinstance(node, ast.JoinedStr | ast.MatMult | ast.FloorDiv) for node in nodes):
        return None
    values: dict[str, list[ast.expr]] = {}
    for node in (node for node in nodes if isinstance(node, ast.Assign)):
        values.setdefault(ast.unparse(node.targets[0]), []).append(node.value)
    quotients = {name for name, given in values.items() if all(_is_quotient(x, ()) for x in given)}
    calls = (n for n in nodes if isinstance(n, ast.Call) and called_name(n) in _TAKE_SIZES)
    return next((c.lineno for c in calls if c.args and _is_quotient(c.args[0], quotients)), None)


def _is_quotient(node: ast.expr, names: Collection[str]) -> bool:
    match node:
        case ast.BinOp(left, op, right):
            return isinstance(op, ast.Div) or any(_is_quotient(x, names) for x in (left, right))
        case ast.Tuple(parts) | ast.List(parts):
            return any(_is_quotient(part, names) for part in parts)
    return isinstance(node, ast.Name | ast.Attribute) and ast.unparse(node) in names


def _uses_python2_name(unit: Unit) -> bool:
    if "xrange" not in unit.text and "raw_input" not in unit.text:
        return False
    names = [n for n in walk(unit.tree) if isinstance(n, ast.Name)]
    old = [name for name in names if name.id in ("xrange", "raw_input")]
    is_python3 = _is_modern(unit)
    is_python3 |= any({"xrange", "raw_input"} & set(found.names) for found in unit.imports)
    return bool(old) and all(isinstance(name.ctx, ast.Load) for name in old) and not is_python3


def has_true_division(futures: list[ast.stmt]) -> bool:
    imports = [node for node in futures if isinstance(node, ast.ImportFrom)]
    return any(alias.name == "division" for node in imports for alias in node.names)


def with_old_meanings(tree: ast.Module, divides_whole: bool) -> ast.Module:
    """Return the tree, or else a changed copy. The names that it gains are in `support`."""
    if not divides_whole and not _needs_retry(tree):
        return tree
    copied: ast.Module = pickle.loads(pickle.dumps(tree))  # several times faster than deepcopy
    if divides_whole:
        _WholeDivision().visit(copied)
    _Retries().visit(copied)
    return copied


def _call(name: str, node: ast.expr) -> ast.expr:
    function = ast.copy_location(ast.Name(name, ast.Load()), node)
    return ast.copy_location(ast.Call(function, [node], []), node)


class _WholeDivision(ast.NodeTransformer):
    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        sides = (node.left, node.right)
        has_float = any(isinstance(getattr(side, "value", None), float) for side in sides)
        # `1 / m` is left a fraction: as 0 it could only be a mistake in telling the version.
        if isinstance(node.op, ast.Div) and not has_float and type(node.left) is not ast.Constant:
            node.left = _call("__dividend__", node.left)
        return node

    def visit_For(self, node: ast.For) -> ast.stmt:
        self.generic_visit(node)
        match node.iter:
            case ast.Call(ast.Attribute(attr=name) as method) if name.startswith("iter"):
                method.attr = _RENAMED_METHODS.get(name, name)
        return node


class _Retries(ast.NodeTransformer):
    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.expr):
            return node
        if not isinstance(node, ast.Assign | ast.AugAssign | ast.Return | ast.Expr):
            return self.generic_visit(node)
        if not _needs_retry(node):
            return node
        old = _OldNumPy().visit(copy.deepcopy(node))
        if _stores_element(node):
            old.value = _call("__scalar__", old.value)
        retry: Any = ast.parse(_RETRY).body[0]
        for part in walk(retry):
            ast.copy_location(part, node)
        retry.body, retry.handlers[0].body = [node], [old]
        return retry


def _needs_retry(tree: ast.AST) -> bool:
    nodes = (node for node in walk(tree) if type(node) in _REFUSABLE)
    return any(_stores_element(node) or _refusal(node) for node in nodes)


def _stores_element(node: ast.AST) -> bool:
    match node:
        case ast.Assign([ast.Subscript(slice=index)]) | ast.AugAssign(ast.Subscript(slice=index)):
            parts = index.elts if isinstance(index, ast.Tuple) else [index]
            is_key = any(isinstance(getattr(n, "value", None), str) for n in walk(index))
            return not is_key and not any(isinstance(part, ast.Slice) for part in parts)
    return False


def _refusal(node: ast.AST) -> str | None:
    """Return what today's libraries may refuse in an expression."""
    match node:
        case ast.Call(ast.Name("float" | "int") | ast.Attribute(ast.Name("math")), [_, *_]):
            return "array as argument"
        case ast.BinOp(ast.Constant(str()), ast.Mod()):
            return "array in format"
        case ast.Call(ast.Attribute(ast.Name(), "array" | "asarray"), [_], []):
            return "ragged array"
        case ast.Call(ast.Attribute(attr="drop"), [_, _]):
            return "unnamed axis"
        case ast.keyword(name) if name in _RENAMED_KEYWORDS:
            return "keyword"
        case ast.Attribute(attr=name) if name in _RENAMED_METHODS:
            return "method"
    return None


class _OldNumPy(ast.NodeTransformer):
    def visit(self, node: Any) -> Any:
        self.generic_visit(node)
        match _refusal(node):
            case "array as argument":
                node.args[0] = _call("__scalar__", node.args[0])
            case "array in format":
                node.right = _call("__scalar__", node.right)
            case "ragged array":
                return _call("__ragged__", node.args[0])
            case "unnamed axis":
                node.keywords.append(ast.copy_location(ast.keyword("axis", node.args.pop()), node))
            case "keyword":
                node.arg = _RENAMED_KEYWORDS[node.arg]
            case "method":
                node.attr = _RENAMED_METHODS[node.attr]
        return node


class _Dividend(int):
    def __truediv__(self, other: Any) -> Any:
        return int(self) // other if isinstance(other, int | np.integer) else int(self) / other


def support(note: Note, python2: bool) -> dict[str, Any]:
    """Return the built-in names that old code, and our rewriting of it, need."""

    def old_numpy_error() -> tuple[type[BaseException], ...]:
        error = sys.exception()
        if isinstance(error, AttributeError) and error.name in _RENAMED_METHODS:
            note(f".{error.name} no longer exists: write .{_RENAMED_METHODS[error.name]}")
            return (AttributeError,)
        is_refusal = isinstance(error, ValueError | TypeError) and any(
            words in str(error) for words in _REFUSALS
        )
        return (ValueError, TypeError) if is_refusal else ()

    def scalar(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(scalar, value))
        if not (isinstance(value, np.ndarray) and value.ndim and value.size == 1):
            return value
        note("NumPy no longer takes an array of one element for a number: add .item()")
        return value.flat[0]

    def ragged(items: Any) -> Any:
        try:
            return np.array(items)
        except ValueError:
            note("NumPy no longer makes an array from parts of unequal shapes: use a list")
            return np.fromiter(items, object, len(items))

    names = {"__old_numpy_error__": old_numpy_error, "__scalar__": scalar, "__ragged__": ragged}
    return names | (_PYTHON2_BUILTINS if python2 else {})


def removed_from_numpy(name: str) -> Any:
    """Return what a name in `REMOVED_FROM_NUMPY` was."""
    special = {"asfarray": _asfarray, "asscalar": np.ndarray.item}
    return special.get(name) or eval(
        REMOVED_FROM_NUMPY[name], {"np": np, "math": math, "warnings": warnings}
    )


def was_in_numpy(name: str) -> bool:
    """Return whether an older NumPy, or that of another platform, had this name."""
    known = (vars(np).get(key, ()) for key in ("__expired_attributes__", "__former_attrs__"))
    return name in ("float128", "rank", "trapz", "unicode") or any(name in each for each in known)


def _range(*bounds: int) -> list[int] | range:
    numbers = range(*bounds)
    return list(numbers) if len(numbers) <= _LONGEST_LIST else numbers


def _asfarray(a: Any, dtype: Any = float) -> Any:
    return np.asarray(a, dtype if np.issubdtype(dtype, np.inexact) else float)


_PYTHON2_BUILTINS: dict[str, Any] = {
    "__dividend__": lambda value: _Dividend(value) if type(value) is int else value,
    "xrange": range,
    "range": _range,
    "zip": lambda *items: list(zip(*items, strict=False)),
    "map": lambda *items: list(map(*items)),
    "filter": lambda *items: list(filter(*items)),
    "reduce": functools.reduce,
    "long": int,
    "unicode": str,
    "basestring": str,
}
