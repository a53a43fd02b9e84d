"""The names of operations, which the recorder, the watcher and `annotate` share."""

import ast
from collections.abc import Callable
from typing import Any

from shapecheck.source.syntax import called_name

OPERATORS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.Pow: "pow",
    ast.MatMult: "matmul",
    ast.Mod: "mod",
    ast.FloorDiv: "floordiv",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.USub: "neg",
    ast.Invert: "invert",
}
COMPARISONS = frozenset({"lt", "le", "gt", "ge", "eq", "ne"})
REDUCTIONS = frozenset(  # of values: those that count or pick places are not among them
    {"sum", "mean", "max", "min", "amax", "amin", "std", "var", "prod", "median", "average", "norm"}
    | {"ptp", "logsumexp", "nansum", "nanmean", "nanmax", "nanmin", "nanstd", "nanvar"}
)
SYNONYMS = {
    "subtract": "sub",
    "multiply": "mul",
    "divide": "truediv",
    "true_divide": "truediv",
    "power": "pow",
    "float_power": "pow",
    "negative": "neg",
    "absolute": "abs",
    "fabs": "abs",
    "amax": "max",
    "amin": "min",
}


def operator_in(node: ast.AST) -> str | None:
    """Return the name of a binary operator, or of a function with a synonym, in the source."""
    if isinstance(node, ast.Call):
        return SYNONYMS.get(called_name(node) or "")
    return OPERATORS.get(type(node.op)) if isinstance(node, ast.BinOp) else None


def name_of(function: Callable[..., Any]) -> str:
    """Return one name for all the spellings of an operation, such as `-` and `np.subtract`."""
    name = getattr(function, "__name__", type(function).__name__)
    if function is sum or function is max or function is min:
        return f"builtin_{name}"
    return SYNONYMS.get(name, name)
