"""What the text of a solution's method says about the attributes of its object."""

import ast

from shapecheck.assignments.functions import DeclaredFunction
from shapecheck.source.syntax import targets

_FORWARD = ("forward", "__call__")


def is_forward(name: str) -> bool:
    """Whether what this method stores is a cache, which students may lay out as they like."""
    return any(word in name.rpartition(".")[2] for word in _FORWARD)


def attributes_read(method: DeclaredFunction) -> set[str]:
    nodes = (node for statement in method.statements for node in ast.walk(statement))
    return {
        node.attr
        for node in nodes
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load) and _is_own(node)
    }


def attributes_written(method: DeclaredFunction) -> set[str]:
    """Those that it assigns, in whole or in part."""
    written = set()
    for statement in method.statements:
        for target in targets(statement):
            while isinstance(target, ast.Subscript):
                target = target.value
            if isinstance(target, ast.Attribute) and _is_own(target):
                written.add(target.attr)
    return written


def _is_own(node: ast.Attribute) -> bool:
    return isinstance(node.value, ast.Name) and node.value.id == "self"
