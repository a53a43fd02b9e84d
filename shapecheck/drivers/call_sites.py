"""How the author calls their own code, as far as its text shows."""

from __future__ import annotations

import ast
from collections import defaultdict
from contextlib import suppress
from typing import Any

from shapecheck.source.syntax import (
    called_name,
    identifier,
    loop_items,
    named_values,
    statements,
    walk,
)


class CallSites:
    def __init__(self, trees: list[ast.Module]) -> None:
        self.trees = trees
        self.nodes = [node for tree in trees for node in walk(tree)]
        self.calls: dict[str | None, list[ast.Call]] = defaultdict(list)  # by the called name
        # All that is given to a variable, an attribute or a parameter of each name.
        self.values: dict[str | None, list[ast.expr]] = defaultdict(list)
        self._constants: dict[str | None, list[ast.expr]] = defaultdict(list)
        self._varying: set[str] = set()
        for node in self.nodes:
            for name, value in named_values(node).items():
                self.values[name].append(value)
            match node:
                case ast.Call():
                    self.calls[called_name(node)].append(node)
                case ast.Assign([ast.Name(name)], ast.Constant() as value):
                    self._constants[name].append(value)
                case ast.Assign([ast.Name(name)]) | ast.AugAssign(ast.Name(name)):
                    self._varying.add(name)
        for name, item in loop_items(self.nodes):
            self.values[name].append(item)
            if isinstance(item, ast.Constant):
                self._constants[name].append(item)

    def constants(self, node: ast.expr) -> list[ast.expr]:
        """Return the numbers and strings that a variable holds, if it never holds anything else."""
        is_constant = isinstance(node, ast.Name) and node.id not in self._varying
        return self._constants[identifier(node)] if is_constant else []

    def possible_values(self, node: ast.expr) -> list[Any]:
        """Return a literal's value, or else each literal that anything of its name is given."""
        found = []
        for each in [node, *self.values[identifier(node)]]:
            with suppress(ValueError, TypeError):
                found.append(ast.literal_eval(each))
        return found

    def blocks(self) -> list[list[ast.stmt]]:
        """Return each list of statements, the last first."""
        nodes = [n for tree in self.trees for n in statements(tree.body, into_definitions=True)]
        bodies = [getattr(node, "body", None) for node in [*self.trees, *nodes]]
        return [body for body in reversed(bodies) if body]
