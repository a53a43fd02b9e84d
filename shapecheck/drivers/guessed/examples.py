"""How the author calls their own code, in the file and in the scripts beside it that use it."""

from __future__ import annotations

import ast
from collections import defaultdict
from functools import cached_property

from shapecheck.drivers.execution import Execution
from shapecheck.source.syntax import called_name, loop_items, statements
from shapecheck.source.users import scripts_that_use

_MOST_SCRIPTS = 3


class Examples:
    def __init__(self, execution: Execution) -> None:
        self._execution = execution

    @cached_property
    def trees(self) -> list[ast.Module]:
        project = self._execution.project
        users = scripts_that_use(project, self._execution.entry)[:_MOST_SCRIPTS]
        beside = [unit.tree for file in users for unit in project.files[file]]
        return [*self._execution.trees.values(), *beside]

    @cached_property
    def nodes(self) -> list[ast.AST]:
        return [node for tree in self.trees for node in ast.walk(tree)]

    @cached_property
    def calls(self) -> dict[str | None, list[ast.Call]]:
        """The calls of each name."""
        found = defaultdict(list)
        for node in self.nodes:
            if isinstance(node, ast.Call):
                found[called_name(node)].append(node)
        return found

    @cached_property
    def constants(self) -> dict[str | None, list[ast.expr]]:
        """The numbers and strings that each variable is set to or loops over, if nothing else."""
        found: dict[str | None, list[ast.expr]] = defaultdict(list)
        varying = set()
        for node in self.nodes:
            match node:
                case ast.Assign([ast.Name(name)], ast.Constant() as value):
                    found[name].append(value)
                case ast.Assign([ast.Name(name)]) | ast.AugAssign(ast.Name(name)):
                    varying.add(name)
        for name, item in loop_items(self.nodes):
            if isinstance(item, ast.Constant):
                found[name].append(item)
        return defaultdict(list, {k: values for k, values in found.items() if k not in varying})

    @cached_property
    def blocks(self) -> list[list[ast.stmt]]:
        """Each list of statements, the last first."""
        nodes = [n for tree in self.trees for n in statements(tree.body, into_definitions=True)]
        bodies = [getattr(node, "body", None) for node in [*self.trees, *nodes]]
        return [body for body in reversed(bodies) if body]
