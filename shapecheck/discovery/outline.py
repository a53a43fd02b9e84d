"""A program's functions and methods, each with its likely role, and who calls whom."""

import ast
import inspect
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from types import CodeType, FunctionType
from typing import Any

from shapecheck.discovery.vocabulary import activation_in, function_role, value_role
from shapecheck.findings import Finding
from shapecheck.source import Definition, Program, Unit
from shapecheck.source.slicing import Guard
from shapecheck.source.syntax import names_used, nested_code, statements

_SPREAD = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


@dataclass(eq=False, repr=False)
class Function:
    name: str
    value: FunctionType  # with any decorators taken off
    node: ast.FunctionDef | None
    unit: Unit | None
    owner: type | None = None
    exposed: Any = None  # what the author's other functions see under this name
    gap: Finding | None = None  # for a stub of ours: why the learner's own could not be had

    def __repr__(self) -> str:
        return f"{self.owner.__name__}.{self.name}" if self.owner else self.name

    @property
    def role(self) -> str | None:
        return function_role(self.name)

    @property
    def activation(self) -> str | None:
        return activation_in(repr(self))

    @cached_property
    def parameters(self) -> list[inspect.Parameter]:
        """Those that a caller fills: not `self`, `*args` or `**kwargs`."""
        found = list(inspect.signature(self.value).parameters.values())
        takes_self = self.owner and not isinstance(self.exposed, staticmethod)
        return [p for p in found[bool(takes_self) :] if p.kind not in _SPREAD]

    @cached_property
    def takes(self) -> list[str | None]:
        return [value_role(parameter.name) for parameter in self.parameters]

    @cached_property
    def mentions(self) -> set[str]:
        return names_used(self.value.__code__)

    @cached_property
    def literals(self) -> list[Any]:
        constants = [c for code in nested_code(self.value.__code__) for c in code.co_consts]
        constants += self.value.__defaults__ or ()
        return [item for c in constants for item in (c if isinstance(c, tuple) else [c])]

    @cached_property
    def returns(self) -> list[str | None]:
        """The names of the values in its longest `return`."""
        body = statements(self.node.body, into_definitions=False) if self.node else ()
        values = [node.value for node in body if isinstance(node, ast.Return) and node.value]
        tuples = [value.elts if isinstance(value, ast.Tuple) else [value] for value in values]
        longest = max(reversed(tuples), key=len, default=[])
        return [getattr(item, "id", None) or getattr(item, "attr", None) for item in longest]


def _unwrapped(value: Any) -> FunctionType | None:
    value = (
        getattr(value, "__func__", value)
        if isinstance(value, staticmethod | classmethod)
        else value
    )
    for wrapper in ("pyfunc", "__wrapped__"):  # np.vectorize, then decorators
        while callable(inner := inspect.getattr_static(value, wrapper, None)):
            value = inner
    return value if isinstance(value, FunctionType) else None


def _functions(definition: Definition) -> Iterator[Function]:
    value, node, unit = definition.value, definition.node, definition.unit
    if not isinstance(value, type):
        if function := _unwrapped(value):
            written = node if isinstance(node, ast.FunctionDef) else None
            yield Function(definition.name, function, written, unit, None, value)
        return
    body = node.body if isinstance(node, ast.ClassDef) else []
    nodes = {item.name: item for item in body if isinstance(item, ast.FunctionDef)}
    for name, member in vars(value).items():
        if function := _unwrapped(member):
            yield Function(name, function, nodes.get(function.__name__), unit, value, member)


class Outline:
    def __init__(self, program: Program, limited: Guard = nullcontext) -> None:
        """Each call of the program's code is made inside `limited(name)`."""
        self.program, self.limited = program, limited
        definitions = list({id(d.value): d for d in program.definitions.values()}.values())
        self.classes: list[type] = [d.value for d in definitions if isinstance(d.value, type)]
        self.functions: list[Function] = []
        self._filenames = {unit.filename for unit in program.units}
        self._named: dict[str, list[Function]] = {}
        self._reach: dict[Function, list[Function]] = {}
        for definition in definitions:
            for function in _functions(definition):
                self.add(function)

    def add(self, function: Function) -> None:
        self.functions.append(function)
        self._named.setdefault(function.name, []).append(function)
        if function.owner and function.name in ("__init__", "__call__"):
            self._named.setdefault(function.owner.__name__, []).append(function)
        self._reach.clear()

    def is_learners(self, code: CodeType) -> bool:
        return code.co_filename in self._filenames

    def named(self, name: str | None) -> list[Function]:
        return self._named.get(name or "", [])

    def members(self, owner: type | None) -> list[Function]:
        """A class's methods, inherited ones too, or the plain functions for None."""
        found: dict[str, Function] = {}
        for kind in reversed(owner.__mro__) if owner else [None]:
            found |= {f.name: f for f in self.functions if f.owner is kind}
        return list(found.values())

    def reach(self, function: Function) -> list[Function]:
        """The function, then all that it may call, nearest first."""
        if function not in self._reach:
            self._reach[function] = self.reach_from([function])
        return self._reach[function]

    def reach_from(self, start: Iterable[Function]) -> list[Function]:
        found = list(start)
        seen = set(found)
        for function in found:
            for name in sorted(function.mentions & self._named.keys()):
                fresh = [f for f in self._named[name] if f not in seen]
                found += fresh
                seen.update(fresh)
        return found

    def holders(self, codes: Iterable[CodeType]) -> list[Function]:
        found = (
            self.holding(c.co_filename, c.co_firstlineno) for c in codes if self.is_learners(c)
        )
        return list(dict.fromkeys(filter(None, found)))

    def holding(self, filename: str, line: int) -> Function | None:
        """The function in whose text a line stands."""
        for function in self.functions:
            code = function.value.__code__
            if code.co_filename == filename and code.co_firstlineno <= line <= _last_line(function):
                return function
        return None


def _last_line(function: Function) -> int:
    if function.node and function.node.end_lineno:
        return function.node.end_lineno
    return max(line or 0 for _, _, line in function.value.__code__.co_lines())
