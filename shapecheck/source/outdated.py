"""Give code written for Python 2, or for an old NumPy, the meaning that it had there."""

from __future__ import annotations

import ast
import copy
import functools
import re
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from shapecheck.findings import Finding
from shapecheck.source.placeholders import real_module
from shapecheck.source.units import Unit

PYTHON2_BUILTINS: dict[str, Any] = {
    "xrange": range,
    "range": lambda *bounds: list(range(*bounds)),
    "zip": lambda *items: list(zip(*items, strict=False)),
    "map": lambda *items: list(map(*items)),
    "filter": lambda *items: list(filter(*items)),
    "reduce": functools.reduce,
    "long": int,
    "unicode": str,
}
# Names that NumPy 1.24 or 2.0 removed, each with the NumPy name that does the same.
_REMOVED = {
    "float": "float64", "float_": "float64", "int": "int_", "NaN": "nan", "Inf": "inf",
    "infty": "inf", "mat": "asmatrix", "product": "prod", "round_": "round", "object": "object_",
}  # fmt: skip
_REMOVED_NAME = re.compile(rf"(?:np|numpy)\.({'|'.join(_REMOVED)})\b")
_PYTHON2_LINE = re.compile(r"""^[^#]*(\bxrange *\(|\bprint *["']|\bprint +\w)""")


def python2_sign(units: list[Unit]) -> Unit | None:
    """The first unit with a print statement or a call to `xrange`."""
    for unit in units:
        if unit.parsed.python2:
            return unit
        if "xrange" in unit.text and any(
            isinstance(node, ast.Name) and node.id == "xrange" for node in ast.walk(unit.tree)
        ):
            return unit
    return None


def with_whole_division(node: ast.stmt) -> ast.stmt:
    """`len(parameters) / 2` was a whole number."""
    node = copy.deepcopy(node)
    for part in ast.walk(node):
        match part:
            case ast.BinOp(ast.Call(ast.Name("len")), ast.Div(), ast.Constant(int())):
                part.op = ast.FloorDiv()
    return node


def numpy_for(units: list[Unit]) -> Any:
    """NumPy itself, or a view of it that still has the removed names which this code uses."""
    numpy = real_module("numpy")
    used = {name for unit in units for name in _REMOVED_NAME.findall(unit.text)}
    gone = {name: getattr(numpy, _REMOVED[name]) for name in used if name not in vars(numpy)}
    if not gone:
        return numpy
    view = ModuleType("numpy")
    vars(view).update(vars(numpy), **gone)
    return view


def notes(units: list[Unit]) -> Iterator[Finding]:
    if old := python2_sign(units):
        line = next((n for n, text in enumerate(old.lines, 1) if _PYTHON2_LINE.match(text)), 1)
        message = "this is Python 2, and was checked as such"
        yield Finding("outdated-code", message, "note", **old.place(line)._asdict())
    for unit in units:
        for line, text in enumerate(unit.lines if _REMOVED_NAME.search(unit.text) else (), 1):
            found = _REMOVED_NAME.search(text.partition("#")[0])
            if found and found[1] not in vars(real_module("numpy")):
                message = f"NumPy no longer has {found[0]}: write np.{_REMOVED[found[1]]}"
                place = unit.place(line)._asdict()
                yield Finding("outdated-code", message, "note", span=found.span(), **place)
                return
