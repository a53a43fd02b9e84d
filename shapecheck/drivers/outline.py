"""The functions and classes of a program that has run."""

from __future__ import annotations

import ast
import inspect
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from types import FunctionType, ModuleType
from typing import Any

from shapecheck.drivers.call_sites import CallSites
from shapecheck.drivers.execution import Execution
from shapecheck.drivers.functions import Function
from shapecheck.source.syntax import identifiers_in, statements, walk
from shapecheck.source.users import scripts_that_use

_MOST_SCRIPTS = 3
_MATRIX_MAKERS = {"matrix", "mat", "asmatrix"}  # after these, `*` is a product too


class Outline:
    """All of the learner's functions, and which of them a driver can name."""

    def __init__(self, execution: Execution) -> None:
        self.execution, self.namespace, self.trees = execution, execution.namespace, execution.trees
        self._nodes = {
            (filename, min([node.lineno, *(line.lineno for line in node.decorator_list)])): node
            for filename, tree in self.trees.items()
            for node in statements(tree.body, into_definitions=True)
            if isinstance(node, ast.FunctionDef)
        }
        self.classes: dict[type, str] = {}  # those that a driver can name
        self.functions: list[Function] = []  # likewise, with the methods of those classes
        self.methods: dict[type, dict[str, Function]] = {}
        self.named: dict[str, list[Function]] = defaultdict(list)  # all, as code mentions them
        self._seen: set[int] = set()
        modules = list(execution.modules.values())
        self._add(self.namespace, "")
        for name, value in list(self.namespace.items()):
            if isinstance(value, ModuleType) and value in modules:
                self._add(vars(value), f"{name}.")
        for module in modules:
            self._add(vars(module), None)
        self.everything = list(dict.fromkeys(f for same in self.named.values() for f in same))
        self.has_matrices = any(f.called & _MATRIX_MAKERS for f in self.everything)

    @cached_property
    def sites(self) -> CallSites:
        """The calls in the program, and in the scripts beside it that use it."""
        project = self.execution.project
        users = scripts_that_use(project, self.execution.entry)[:_MOST_SCRIPTS]
        beside = [unit.tree for file in users for unit in project.files[file]]
        return CallSites([*self.execution.trees.values(), *beside])

    @cached_property
    def nodes(self) -> list[ast.AST]:
        return [node for tree in self.trees.values() for node in walk(tree)]

    @cached_property
    def used(self) -> set[object]:
        """The entry's own functions and classes, and all that they or its script mention."""
        units = self.execution.project.files[self.execution.entry]
        names = {name for unit in units for name in identifiers_in(unit.tree)}
        own = [f for f in self.everything if f.is_of_entry or f.live.__globals__ is self.namespace]
        used: set[object] = {f.owner or f for f in own}
        used |= {kind for kind in self.methods if vars(kind).get("__module__") == "__main__"}
        waiting = [f for f in self.everything if f not in own]
        while new := [
            f for f in waiting if (f.owner.__name__ if f.owner else f.node.name) in names
        ]:
            waiting = [function for function in waiting if function not in new]
            used.update(function.owner or function for function in new)
            names.update(name for f in new for name in f.names | f.attributes)
        return used

    def _add(self, namespace: dict[str, Any], prefix: str | None) -> None:
        for name, value in list(namespace.items()):
            if id(value) in self._seen or not isinstance(value, type | FunctionType):
                continue
            self._seen.add(id(value))
            found = self._members(value, f"{prefix or ''}{name}")
            for function in found:
                is_constructor = function.name == "__init__"
                self.named[name if is_constructor else function.node.name].append(function)
            if found and prefix is not None and not name.startswith("_"):
                self.functions += found
                if isinstance(value, type):
                    self.classes[value] = prefix + name

    def _members(self, value: Any, name: str) -> list[Function]:
        if not isinstance(value, type):
            return list(self._function(name, value, None))
        members = {k: v for base in reversed(value.__mro__) for k, v in vars(base).items()}
        found = [f for k, v in members.items() for f in self._function(k, v, value)]
        if found:
            self.methods[value] = {function.name: function for function in found}
        return found

    def _function(self, name: str, value: Any, owner: type | None) -> Iterator[Function]:
        if isinstance(value, FunctionType | staticmethod | classmethod):
            live = inspect.unwrap(value)  # type: ignore[arg-type]
            code = getattr(live, "__code__", None)
            if code and (node := self._nodes.get((code.co_filename, code.co_firstlineno))):
                is_method = owner is not None and not isinstance(value, staticmethod)
                takes_self = is_method and bool(node.args.args)
                yield Function(self, name, node, live, owner, takes_self)

    def leaves_a_part(self, forward: Function, backward: Function) -> bool:
        """Return whether the caller runs a part's backward pass, as `layer.activation.backward`."""
        for node in self.nodes:
            match node:
                case ast.Attribute(ast.Attribute(holder, part), backward.name):
                    is_left = part in forward.attributes - backward.attributes
                    if is_left and ast.unparse(holder) != "self":
                        return True
        return False

    def providers(self, wanted: set[str], other_than: type | None) -> dict[type, int]:
        """Return the classes with some of these attributes, and how many each lacks."""
        found = {}
        for kind, methods in self.methods.items() if wanted else ():
            has = set(methods).union(*(method.stores for method in methods.values()))
            if kind is not other_than and has & wanted:
                found[kind] = len(wanted - has)
        return found

    def constructor(self, kind: type) -> Function | None:
        return self.methods[kind].get("__init__")
