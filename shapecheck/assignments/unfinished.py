"""Tell from its text that a function still waits to be written."""

import ast
import re

from shapecheck.assignments.functions import DeclaredFunction
from shapecheck.assignments.lines import at_node
from shapecheck.diagnosis.crashes import described
from shapecheck.findings import Finding
from shapecheck.source.syntax import assigned

_MARK = re.compile(r"(?i)#.*(code (starts )?here|todo|your code)")
# With no code of the learner's just above the marks, where many write it instead.
_EMPTY_MARKS = re.compile(
    r"""(?im)^\s*(#.*|.*(:|\"{3}))\s*\n"""
    r"\s*#.*(start code here|code starts here).*\n(\s*(#.*)?\n)*?\s*#.*(end code|code ends)"
)


def unfinished(function: DeclaredFunction) -> Finding | None:
    """A finding at its first gap. Ask only about a function that has failed."""
    if function.node is None or (gap := _first_gap(function, function.node)) is None:
        return None
    return at_node(described(NotImplementedError(), function.name), function, gap)


def _first_gap(function: DeclaredFunction, node: ast.FunctionDef) -> ast.stmt | None:
    body = [statement for statement in node.body if not _is_constant(statement)]
    if all(isinstance(n, ast.Pass) or (isinstance(n, ast.Return) and not n.value) for n in body):
        return body[0] if body else node
    written = {parameter.name for parameter in function.parameters}
    for statement in function.statements:
        if not (isinstance(statement, ast.Assign) and _is_blank(statement.value)):
            written |= assigned(statement).keys()
    lines = function.unit.lines[node.lineno - 1 : node.end_lineno] if function.unit else []
    text = "\n".join(lines)
    for statement in function.statements:
        if _is_gap(statement, statement in body, written, bool(_MARK.search(text))):
            return statement
    return node if _EMPTY_MARKS.search(text) else None


def _is_gap(node: ast.stmt, is_outermost: bool, written: set[str], has_marks: bool) -> bool:
    match node:
        case ast.Raise(ast.expr() as error):
            return is_outermost and "NotImplemented" in ast.unparse(error)
        case ast.Assign([target], value) if _is_blank(value):
            return not isinstance(target, ast.Attribute) and not assigned(node).keys() & written
        case ast.For(body=[ast.Pass()]):
            return True
        case ast.Return(ast.expr() as value):
            given = value.elts if isinstance(value, ast.Tuple) else [value]
            names = {item.id for item in given if isinstance(item, ast.Name)}
            return (_is_blank(value) and is_outermost) or (has_marks and bool(names - written))
    return False


def _is_constant(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _is_blank(node: ast.AST) -> bool:
    """Whether it is a placeholder that course templates leave to be filled in."""
    if isinstance(node, ast.Tuple):
        return all(map(_is_blank, node.elts))
    return isinstance(node, ast.Constant) and node.value in (None, ...)
