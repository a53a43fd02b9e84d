"""A learner's functions and classes, ready to be called, with the source around them."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from shapecheck.findings import Finding
from shapecheck.source.constants import evaluate
from shapecheck.source.index import Index
from shapecheck.source.live import inspect_target
from shapecheck.source.records import Broken, Call, Definition, Place, ScriptVariable
from shapecheck.source.units import Unit


@dataclass(eq=False, repr=False)
class Program:
    namespace: dict[str, Any]  # the globals of the entry file
    definitions: dict[str, Definition]  # in source order; a shadowed one is "module.name"
    units: tuple[Unit, ...]
    findings: list[Finding] = field(default_factory=list)  # notes, each `Broken.note` among them
    broken: list[Broken] = field(default_factory=list)
    script_variables: dict[str, ScriptVariable] = field(default_factory=dict)
    namespaces: list[dict[str, Any]] = field(default_factory=list)  # of all its modules

    @classmethod
    def from_namespace(cls, target: object) -> Program:
        """Describe a module, a dict of globals or an object that is already alive.

        `namespace` is a copy, but the functions and their own globals are the target's.
        """
        namespace, definitions, units, variables = inspect_target(target)
        spaces = {id(d.namespace): d.namespace for d in definitions.values()}
        return cls(namespace, definitions, units, [], [], variables, [namespace, *spaces.values()])

    def calls(self, name: str) -> list[Call]:
        """The author's calls to a function, class or method of this name, in source order."""
        return list(self._index.calls.get(name.rpartition(".")[2], ()))

    def constant(self, node: ast.AST, *, arrays: bool = False) -> Any:
        """The value of a literal, or of an expression made of constants; else `UNKNOWN`."""
        return evaluate(node, lambda name: self._index.value_of(name), arrays=arrays)

    def place(self, filename: str, line: int) -> Place | None:
        """Where a frame's `co_filename` and line lie, or None if the code is not the learner's."""
        unit = self._by_filename.get(filename)
        return unit.place(line) if unit else None

    @contextmanager
    def replaced(self, original: object, substitute: object) -> Iterator[None]:
        """For a while, let every module that has a name for `original` see `substitute`."""
        slots = [(ns, name) for ns in self.namespaces for name in ns if ns[name] is original]
        for namespace, name in slots:
            namespace[name] = substitute
        try:
            yield
        finally:
            for namespace, name in slots:
                namespace[name] = original

    @cached_property
    def _index(self) -> Index:
        return Index(self.units)

    @cached_property
    def _by_filename(self) -> dict[str, Unit]:
        return {unit.filename: unit for unit in self.units}
