"""Find the `x = None` of a template, not yet filled in, that made a program crash."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from traceback import walk_tb

from shapecheck.diagnosis.places import functions_at
from shapecheck.source.syntax import names_in, spans, statements, walk


def blank_behind(error: BaseException, trees: Mapping[str, ast.Module]) -> tuple[str, int] | None:
    """Return the file and line of a variable that the crash read, and that is only ever None."""
    if "NoneType" not in str(error):
        return None
    for frame, line in reversed(list(walk_tb(error.__traceback__))):
        filename = frame.f_code.co_filename
        if filename not in trees or not (functions := functions_at(trees[filename], line)):
            continue
        body = statements(functions[-1].body, into_definitions=False)
        simple = (node for node in body if spans(node, line) and not hasattr(node, "body"))
        read = set[str]().union(*map(names_in, simple))
        if not any(frame.f_locals.get(name, ...) is None for name in read):
            return None  # the None came from elsewhere
        for name in _blanks(functions[-1]):
            if name.id in read:
                return filename, name.lineno
    return None


def _stores(tree: ast.AST) -> list[ast.Name]:
    return [n for n in walk(tree) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]


def _blanks(function: ast.FunctionDef) -> list[ast.Name]:
    """Return where it sets the variables that it never gives another value."""
    nodes = walk(function)
    nones = (n for n in nodes if isinstance(n, ast.Assign) and ast.unparse(n.value) == "None")
    blank = [name for node in nones for name in _stores(node)]
    filled = {name.id for name in _stores(function) if name not in blank}
    filled |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    filled |= {x for n in nodes if isinstance(n, ast.Global | ast.Nonlocal) for x in n.names}
    return sorted((name for name in blank if name.id not in filled), key=lambda name: name.lineno)
