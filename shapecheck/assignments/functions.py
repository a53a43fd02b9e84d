"""The functions and methods of loaded code: their source, and who calls whom."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from types import FunctionType
from typing import Any

from shapecheck.drivers import Execution
from shapecheck.drivers.crashes import CrashFrame
from shapecheck.findings import Finding
from shapecheck.source import Broken, Place, Unit
from shapecheck.source.syntax import assigned, names_used, nested_code, statements

_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
_ABSENT = object()


@dataclass(eq=False)
class DeclaredFunction:
    name: str  # "relu", or "Dense.forward"
    value: Callable[..., Any]  # as its callers see it
    body: FunctionType  # with any decorators taken off
    unit: Unit | None = None

    @cached_property
    def node(self) -> ast.FunctionDef | None:
        """Return its definition, or None for a lambda and where the source is gone."""
        first = self.body.__code__.co_firstlineno
        for node in statements(self.unit.tree.body if self.unit else (), into_definitions=True):
            if isinstance(node, ast.FunctionDef) and node.lineno >= first:
                return node if node.name == self.body.__code__.co_name else None
        return None

    @cached_property
    def parameters(self) -> list[inspect.Parameter]:
        """All but `*args` and `**kwargs`."""
        found = inspect.signature(self.body).parameters.values()
        return [parameter for parameter in found if parameter.kind not in _VARIADIC]

    @cached_property
    def mentions(self) -> set[str]:
        return names_used(self.body.__code__)

    @cached_property
    def strings(self) -> list[str]:
        """Its string constants and defaults."""
        constants = [c for code in nested_code(self.body.__code__) for c in code.co_consts]
        constants += self.body.__defaults__ or ()
        items = (item for c in constants for item in (c if isinstance(c, tuple) else [c]))
        return [item for item in items if isinstance(item, str) and item != self.body.__doc__]

    @cached_property
    def statements(self) -> list[ast.stmt]:
        return list(statements(self.node.body, into_definitions=False)) if self.node else []

    @cached_property
    def returns(self) -> list[str | None]:
        """The names of the values in its longest `return`."""
        values = [n.value for n in self.statements if isinstance(n, ast.Return) and n.value]
        tuples = [value.elts if isinstance(value, ast.Tuple) else [value] for value in values]
        longest = max(reversed(tuples), key=len, default=[])
        return [getattr(item, "id", None) or getattr(item, "attr", None) for item in longest]


def unwrapped(value: Any) -> FunctionType | None:
    """The plain function under any decorators."""
    if isinstance(value, staticmethod | classmethod):
        value = value.__func__
    if type(value).__name__ == "vectorize":
        value = value.pyfunc
    seen = set()  # an object may wrap itself
    while not isinstance(value, type) and callable(value) and id(value) not in seen:
        seen.add(id(value))
        if not callable(inner := inspect.getattr_static(value, "__wrapped__", None)):
            break
        value = inner
    return value if isinstance(value, FunctionType) else None


@dataclass(eq=False)
class LoadedCode:
    """Someone's modules, after their definitions have run."""

    namespaces: Sequence[dict[str, Any]]  # the entry's first
    units: Sequence[Unit]
    classes: dict[str, type] = field(default_factory=dict, init=False)
    functions: dict[str, DeclaredFunction] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        self.by_filename = {unit.filename: unit for unit in self.units}
        for namespace in self.namespaces:
            for name, value in list(namespace.items()):
                if isinstance(value, type):
                    self._add_class(name, value)
                elif not name.startswith("__") and callable(value):
                    self._add(name, value)
        # A live function's globals may be another dict than the one that it was found in.
        spaces = [*self.namespaces, *(f.body.__globals__ for f in self.functions.values())]
        self.namespaces = list({id(space): space for space in spaces}.values())

    @classmethod
    def of(cls, execution: Execution) -> LoadedCode:
        namespaces = [vars(module) for module in execution.modules.values()]
        return cls(namespaces, list(execution.units.values()))

    @cached_property
    def broken(self) -> list[Broken]:
        """The pieces that Python cannot read."""
        return [Broken.at(unit, fault) for unit in self.units for fault in unit.parsed.faults]

    def _add(self, name: str, value: Any) -> bool:
        body = unwrapped(value)
        unit = body and self.by_filename.get(body.__code__.co_filename)
        if body and unit:
            self.functions.setdefault(name, DeclaredFunction(name, value, body, unit))
        return bool(unit)

    def _add_class(self, name: str, kind: type) -> None:
        for base in kind.__mro__[:-1] if name not in self.classes else ():
            for method, value in vars(base).items():
                if self._add(f"{name}.{method}", value):
                    self.classes[name] = kind

    def reach(self, start: Iterable[DeclaredFunction]) -> list[DeclaredFunction]:
        """These functions, then all that they may call, nearest first."""
        found = list(start)
        for function in found:
            owner = function.name.rpartition(".")[0]
            for name in sorted(function.mentions):
                for key in (name, f"{name}.__init__", f"{owner}.{name}"):
                    if key in self.functions and self.functions[key] not in found:
                        found.append(self.functions[key])
        return found

    def holding(self, frame: CrashFrame) -> DeclaredFunction | None:
        """Return the function on whose lines a frame lies."""
        for function in self.functions.values():
            code = function.body.__code__
            last = (function.node and function.node.end_lineno) or code.co_firstlineno
            if (
                code.co_filename == frame.filename
                and code.co_firstlineno <= frame.place.line <= last
            ):
                return function
        return None

    def syntax_error(self, name: str) -> Finding | None:
        """Why Python could not read the definition of this name."""
        return next((piece.finding for piece in self.broken if name in piece.names), None)

    @cached_property
    def script_variables(self) -> dict[str, Place]:
        """The names that are assigned outside any function, and where."""
        return {
            name: unit.place(node.lineno)
            for unit in self.units
            for node in statements(unit.tree.body, into_definitions=False)
            for name in assigned(node)
            if name not in self.functions
        }

    @contextmanager
    def replaced(self, name: str, substitute: object) -> Iterator[None]:
        """For a while, every module sees `substitute` under this name and its aliases."""
        original = self.functions[name].value if name in self.functions else self.classes.get(name)
        saved = []
        for namespace in self.namespaces:
            aliases = [key for key, value in namespace.items() if original and value is original]
            for key in {name, *aliases}:
                saved.append((namespace, key, namespace.get(key, _ABSENT)))
                namespace[key] = substitute
        try:
            yield
        finally:
            for namespace, key, value in reversed(saved):
                if value is _ABSENT:
                    namespace.pop(key, None)
                else:
                    namespace[key] = value
