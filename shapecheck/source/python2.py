"""Give code written for Python 2 the meaning that it had there."""

from __future__ import annotations

import ast
import copy
import functools
from typing import Any

# Names that Python 3 lacks, so that using one is enough to tell.
OLD_NAMES = {"xrange": range, "unicode": str, "basestring": str}
OLD_BUILTINS: dict[str, Any] = {
    "zip": lambda *items: list(zip(*items, strict=False)),
    "map": lambda *items: list(map(*items)),
    "filter": lambda *items: list(filter(*items)),
    "range": lambda *bounds: list(range(*bounds)),
    "reduce": functools.reduce,
    "long": int,
}


def with_whole_division(node: ast.stmt) -> ast.stmt:
    """`len(parameters) / 2` was a whole number."""
    node = copy.deepcopy(node)
    for part in ast.walk(node):
        match part:
            case ast.BinOp(ast.Call(ast.Name("len")), ast.Div(), ast.Constant(int())):
                part.op = ast.FloorDiv()
    return node
