"""What an expression does to shapes, whether it is written as an operator or as a NumPy call."""

import ast
from typing import NamedTuple

from shapecheck.recording.operations import OPERATORS, REDUCTIONS, SYNONYMS
from shapecheck.source.syntax import called_name


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_ARITHMETIC = _words(
    "add subtract multiply divide true_divide floor_divide power maximum minimum matmul "
    "where logical_and logical_or"
)
_FUNCTIONS = {
    **{name: SYNONYMS.get(name, name) for name in _ARITHMETIC},
    "dot": "matmul",
    **dict.fromkeys(_words("equal not_equal less less_equal greater greater_equal"), "eq"),
    **dict.fromkeys(_words("isclose allclose"), "eq"),
}
SHAPE_KEEPERS = _words(
    "exp log log2 log10 log1p sqrt square abs absolute tanh negative sign reciprocal clip round "
    "copy astype array asarray nan_to_num"
)
NEW_AXES = _words("reshape expand_dims atleast_2d")
JOINS = _words("concatenate stack hstack vstack column_stack insert c_ r_ pad")
GRIDS = _words("ogrid ix_ meshgrid indices")
RANGES = _words("arange range unique")
# The calls whose operands are worth keeping track of, for the day that they raise.
FALLIBLE = (
    REDUCTIONS
    | JOINS
    | NEW_AXES
    | _words(
        "dot matmul inner vdot tensordot einsum cross solve inv det lstsq broadcast_to transpose "
        "swapaxes squeeze argmax argmin split copyto append"
    )
)
NUMPY = _words("np numpy np.linalg numpy.linalg linalg LA")


class Operation(NamedTuple):
    kind: str  # the operator's name, or that of the operator which a function is like
    operands: tuple[ast.expr, ...]


def operation(node: ast.AST) -> Operation | None:
    """Return an elementwise operation or a matrix product, however it is spelled."""
    match node:
        case (
            ast.BinOp(left=left, op=op, right=right)
            | ast.AugAssign(target=left, op=op, value=right)
            | ast.Compare(left=left, ops=[op], comparators=[right])
        ) if type(op) in OPERATORS:
            return Operation(OPERATORS[type(op)], (left, right))
        case ast.Call() if (name := callee(node)) in _FUNCTIONS:
            if is_method(node) and name != "dot":
                return None
            count = 3 if name == "where" else 2
            operands = arguments(node)[:count]
            if len(operands) == count and not any(isinstance(o, ast.Starred) for o in operands):
                return Operation(_FUNCTIONS[name], operands)
    return None


def callee(node: ast.AST) -> str:
    """Return the last word of what is called: sum in both `np.sum(x)` and `x.sum()`."""
    return (called_name(node) or "") if isinstance(node, ast.Call) else ""


def is_method(call: ast.Call) -> bool:
    return isinstance(call.func, ast.Attribute) and dotted(call.func.value) not in NUMPY


def dotted(node: ast.AST) -> str:
    if isinstance(node, ast.Attribute):
        return f"{dotted(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else "?"


def arguments(call: ast.Call) -> tuple[ast.expr, ...]:
    """Return the positional arguments, as if `x.sum(1)` were `np.sum(x, 1)`."""
    if isinstance(call.func, ast.Attribute) and is_method(call):
        return (call.func.value, *call.args)
    return tuple(call.args)


def keyword(call: ast.Call, name: str) -> ast.expr | None:
    return next((given.value for given in call.keywords if given.arg == name), None)


def reduction_axis(call: ast.Call) -> ast.expr | None:
    position = 2 if callee(call) == "norm" else 1
    return keyword(call, "axis") or next(iter(arguments(call)[position:]), None)


def transposed(node: ast.AST) -> ast.expr | None:
    """Return the x of `x.T`, `x.transpose()` or `np.transpose(x)`."""
    if isinstance(node, ast.Attribute) and node.attr == "T" and isinstance(node.ctx, ast.Load):
        return node.value
    if isinstance(node, ast.Call) and callee(node) == "transpose" and not node.keywords:
        match arguments(node):
            case [only] if not isinstance(only, ast.Starred):
                return only
    return None


def indexes_with_none(node: ast.AST) -> bool:
    """Return whether it is like `a[:, None]` or `a[np.newaxis]`."""
    return isinstance(node, ast.Subscript) and any(
        (isinstance(part, ast.Constant) and part.value is None) or dotted(part).endswith("newaxis")
        for part in (node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice])
    )


def adds_axis(node: ast.AST) -> bool:
    return indexes_with_none(node) or callee(node) in NEW_AXES


def is_plain_value(node: ast.AST) -> bool:
    """Return whether the source alone shows that this is no array."""
    match node:
        case ast.Constant() | ast.JoinedStr() | ast.Lambda() | ast.Dict() | ast.GeneratorExp():
            return True
        case ast.UnaryOp(operand=inner):
            return is_plain_value(inner)
        case ast.BinOp(left=left, right=right):
            return is_plain_value(right) and is_plain_value(left)
        case ast.Call(func=ast.Name(id="len" | "str" | "int" | "float")):
            return True
        case ast.Subscript(value=ast.Attribute(attr="shape")):
            return True
    return False
