"""Where each call and each name stands in the author's code."""

from __future__ import annotations

import ast
from bisect import bisect_left
from collections.abc import Iterable
from typing import NamedTuple

from shapecheck.source.records import Call
from shapecheck.source.syntax import DEFINITIONS, FUNCTIONS, assigned, called_name
from shapecheck.source.units import Unit


class _Scope(NamedTuple):
    """A function, or the top level of a file."""

    name: str | None
    outer: _Scope | None
    bindings: dict[str, list[tuple[int, ast.AST | None]]]  # each with its turn in the source


class Index:
    def __init__(self, units: Iterable[Unit]) -> None:
        self.calls: dict[str | None, list[Call]] = {}
        self._reads: dict[ast.Name, tuple[_Scope, int]] = {}
        self._files: dict[str, _Scope] = {}
        self._turn = 0
        for unit in units:
            scope = self._files.setdefault(unit.file, _Scope(None, None, {}))
            for node in unit.tree.body:
                self._visit(node, unit, scope)

    def _visit(self, statement: ast.stmt, unit: Unit, scope: _Scope) -> None:
        inner: list[ast.stmt] = []
        waiting = list(ast.iter_child_nodes(statement))[::-1]
        while waiting:
            node = waiting.pop()
            if isinstance(node, ast.stmt):
                inner.append(node)
            elif isinstance(node, ast.Name):
                self._reads[node] = scope, self._turn
            elif not isinstance(node, ast.Constant):
                if isinstance(node, ast.Call):
                    found = Call(node, unit, scope.name)
                    self.calls.setdefault(called_name(node), []).append(found)
                waiting += list(ast.iter_child_nodes(node))[::-1]
        for name, value in assigned(statement).items():
            scope.bindings.setdefault(name, []).append((self._turn, value))
        match statement:
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "append" | "insert" | "extend"))):
                scope.bindings.setdefault(name, []).append((self._turn, None))
        self._turn += 1
        if isinstance(statement, DEFINITIONS):
            scope = _Scope(".".join(filter(None, [scope.name, statement.name])), scope, {})
        if isinstance(statement, FUNCTIONS):
            for argument in ast.walk(statement.args):
                if isinstance(argument, ast.arg):
                    scope.bindings[argument.arg] = [(-1, None)]
        for child in inner:
            self._visit(child, unit, scope)

    def value_of(self, name: ast.Name) -> ast.AST | None:
        """The expression that was last assigned to the name, at the place where it is read."""
        scope, turn = self._reads.get(name, (None, 0))
        if scope and name.id in scope.bindings:
            bindings = scope.bindings[name.id]
            earlier = bisect_left(bindings, turn, key=lambda binding: binding[0])
            return bindings[earlier - 1][1] if earlier else None
        while scope := scope and scope.outer:
            if name.id in scope.bindings:
                return scope.bindings[name.id][-1][1]
        for file in reversed(self._files.values()):  # imported, as from a module of settings
            if name.id in file.bindings:
                return file.bindings[name.id][-1][1]
        return None
