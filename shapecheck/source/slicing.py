"""Run the slice of one module that its functions need: imports, definitions and constants."""

from __future__ import annotations
import __future__

import ast
import builtins
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from types import CodeType, ModuleType
from typing import Any

from shapecheck.findings import Finding
from shapecheck.source import outdated
from shapecheck.source.importing import Importer
from shapecheck.source.parsing import Fault
from shapecheck.source.placeholders import Inert, unavailable
from shapecheck.source.purity import MODULE_PREFIX, is_pure, only_reports
from shapecheck.source.records import Broken, Definition, ScriptVariable
from shapecheck.source.stars import Stars
from shapecheck.source.syntax import (
    DEFINITIONS,
    assigned,
    imports_in,
    inner_statements,
    module_path,
    names_in,
    names_used,
    root_name,
    script_run_by,
    statements,
    targets,
)
from shapecheck.source.trimming import NOT_RUN, trimmed
from shapecheck.source.units import Unit

Guard = Callable[[str], AbstractContextManager[Any]]
_ASSIGNMENTS = (ast.Assign, ast.AnnAssign, ast.AugAssign)
_FILLS = {"append", "extend", "insert", "update", "add", "setdefault"}


class Slice:
    """One of the learner's files, as a module."""

    def __init__(self, units: list[Unit], importer: Importer, guard: Guard, is_entry: bool) -> None:
        self.units, self.importer, self.guard, self.is_entry = units, importer, guard, is_entry
        self.module = ModuleType(MODULE_PREFIX + importer.file.rpartition(".")[0])
        self._python2 = outdated.python2_sign(units) is not None
        self.namespace = vars(self.module)
        self.namespace.update(__file__=importer.file, __builtins__=self._builtins())
        self.versions: dict[str, list[Definition]] = {}
        self.variables: dict[str, ScriptVariable] = {}
        self.broken = [Broken.at(unit, fault) for unit in units for fault in unit.parsed.faults]
        self.notes = list(outdated.notes(units))
        self.stars = Stars(importer, self.namespace)
        self._code: dict[ast.stmt, CodeType] = {}
        self._needed: set[str] = set()
        self._postponed: list[tuple[Unit, Any]] = []

    def _builtins(self) -> dict[str, Any]:
        return {
            **vars(builtins),
            **(outdated.PYTHON2_BUILTINS if self._python2 else {}),
            **dict.fromkeys(("get_ipython", "display"), Inert("IPython")),
            "__import__": self.importer,
            NOT_RUN: lambda text: unavailable(text, "which only running the script would give"),
        }

    def run(self, exported: set[str]) -> None:
        """`exported` holds the names that other modules may read from this one."""
        self._needed = self._find_needed(exported)
        for unit in self.units:
            self._run_block(unit, unit.tree.body, certain=True)
        bound = {*self.variables, *(name for piece in self.broken for name in piece.names)}
        self.stars.fill_gaps(self._code.values(), bound)
        for unit, node in self._postponed:  # cells are not always saved in the order they were run
            self._define(unit, node, last_try=True)

    def _find_needed(self, exported: set[str]) -> set[str]:
        """The names that functions read, and those that their values are made from."""
        needed = set(exported)
        sources: dict[str | None, list[ast.stmt]] = {}
        for unit in self.units:
            for node in statements(unit.tree.body, into_definitions=False):
                if isinstance(node, DEFINITIONS) or _is_lambda(node):
                    code = self._compile(unit, node)
                    needed |= names_used(code) if code else set()
                for name in _changed_by(node):
                    sources.setdefault(name, []).append(node)
        waiting = list(needed)
        while waiting:
            for node in sources.pop(waiting.pop(), ()):
                fresh = set() if isinstance(node, ast.For | ast.With) else names_in(node) - needed
                needed |= fresh
                waiting += fresh
        return needed

    def _compile(self, unit: Unit, node: ast.stmt) -> CodeType | None:
        if node not in self._code:
            modern = outdated.with_whole_division(node) if self._python2 else node
            flags = __future__.annotations.compiler_flag  # annotations are never evaluated
            try:
                self._code[node] = compile(
                    ast.Module([modern], []), unit.filename, "exec", flags, True, optimize=0
                )
            except (SyntaxError, RecursionError) as error:  # such as `break` outside a loop
                line = getattr(error, "lineno", None) or node.lineno
                names = (node.name,) if isinstance(node, DEFINITIONS) else tuple(assigned(node))
                broken = Broken.at(unit, Fault(names, line, None, str(error.args[0])))
                self.broken += [broken] if broken not in self.broken else []
        return self._code.get(node)

    def _execute(self, unit: Unit, node: ast.stmt, name: str | None) -> Exception | None:
        """Run one statement, under the guard if it is named, and return what it raised."""
        code = self._compile(unit, node)
        if code is None:
            return SyntaxError()
        try:
            with self.guard(name) if name else nullcontext():
                exec(code, self.namespace)
        except Exception as error:
            return error
        return None

    def _run_block(self, unit: Unit, body: Iterable[ast.stmt], *, certain: bool) -> None:
        """`certain` is false in a loop, and under a condition that we cannot decide."""
        for node in body:
            if isinstance(node, DEFINITIONS):
                self._define(unit, node)
            elif isinstance(node, ast.ImportFrom) and node.names[0].name == "*":
                self.stars.add(module_path(node.module or "", node.level))
            elif isinstance(node, ast.Import | ast.ImportFrom):
                if getattr(node, "module", None) != "__future__":
                    self._import(unit, node, certain=certain)
            elif script := script_run_by(node):
                self.stars.add(script)
            elif isinstance(node, ast.If):
                self._run_if(unit, node, certain=certain)
            elif isinstance(node, ast.Try):
                self._run_try(unit, node, certain=certain)
            else:
                self._assign(unit, node, certain=certain)
                inner = inner_statements(node)
                self._run_block(unit, inner, certain=certain and isinstance(node, ast.With))

    def _import(self, unit: Unit, node: ast.Import | ast.ImportFrom, *, certain: bool) -> None:
        names = [alias.asname or alias.name.partition(".")[0] for alias in node.names]
        if certain or not all(name in self.namespace for name in names):
            self._execute(unit, node, None)

    def _run_if(self, unit: Unit, node: ast.If, *, certain: bool) -> None:
        taken: bool | None = None
        if is_pure(node.test, self.namespace):
            scope = self.namespace | ({"__name__": "__main__"} if self.is_entry else {})
            try:
                with self.guard(f"line {node.lineno}"):
                    test = compile(ast.Expression(node.test), unit.filename, "eval")
                    taken = bool(eval(test, scope))
            except Exception:
                taken = None
        if taken is None:
            self._run_block(unit, [*node.orelse, *node.body], certain=False)
        else:
            self._run_block(unit, node.body if taken else node.orelse, certain=certain)

    def _run_try(self, unit: Unit, node: ast.Try, *, certain: bool) -> None:
        """As in `try: import cupy as np`, with NumPy to fall back on."""
        fails = any(self.importer.is_missing(found.module) for found in imports_in(node.body))
        self._run_block(unit, node.body, certain=certain and not fails)
        rest = node.handlers[0].body if fails and node.handlers else node.orelse
        self._run_block(unit, [*rest, *node.finalbody], certain=certain)

    def _define(self, unit: Unit, node: Any, *, last_try: bool = False) -> None:
        if node not in self._code:
            return
        with self._registered(), _seeded(isinstance(node, ast.ClassDef) and "random" in unit.text):
            error = self._execute(unit, trimmed(node, self.namespace), node.name)
        if error is None and node.name in self.namespace:
            self._record(unit, node.name, node)
        elif not last_try:
            self._postponed.append((unit, node))
        else:
            message = f"{node.name} could not be defined: {type(error).__name__}: {error}"
            place = unit.place(node.lineno)._asdict()
            self.notes.append(Finding("broken-cell", message, "note", function=node.name, **place))

    @contextmanager
    def _registered(self) -> Iterator[None]:
        """`dataclass` looks the class's module up in `sys.modules`."""
        sys.modules[self.module.__name__] = self.module
        try:
            yield
        finally:
            sys.modules.pop(self.module.__name__, None)

    def _record(self, unit: Unit, name: str, node: Any) -> None:
        definition = Definition(name, self.namespace[name], node, unit, self.namespace)
        self.versions.setdefault(name, []).append(definition)

    def _assign(self, unit: Unit, node: ast.stmt, *, certain: bool) -> None:
        changed, values = _changed_by(node), assigned(node)
        if not changed:
            return
        if _is_lambda(node):
            if self._execute(unit, trimmed(node, self.namespace), changed[0]) is None:
                self._record(unit, changed[0], values[changed[0]])
            return
        ran = (
            certain
            and isinstance(node, (*_ASSIGNMENTS, ast.Expr))
            and (self._needed.intersection(changed) or self._is_alias(node))
            and self._run_pure(unit, node, changed)
        )
        if not ran:
            self._forget(node, changed, certain=certain)
        for name, value in values.items():
            kept = not ran and name in self.namespace  # the first value stands
            if name not in self.versions and not (kept and name in self.variables):
                self.variables[name] = ScriptVariable(unit.place(node.lineno), value, bool(ran))

    def _is_alias(self, node: ast.stmt) -> bool:
        value = getattr(node, "value", None)
        return isinstance(value, ast.Name) and value.id in self.versions

    def _run_pure(self, unit: Unit, node: ast.stmt, changed: list[str]) -> bool:
        if not is_pure(node, self.namespace):
            if not (isinstance(node, ast.Assign) and only_reports(node.value, self.namespace)):
                return False
            self.namespace.update({name: Inert(name) for name in assigned(node)})
            return True
        with _seeded("rand" in unit.text, node.lineno + 1000 * (unit.cell or 0)):
            error = self._execute(unit, node, changed[0])
        for name in self.versions.keys() & changed:
            if callable(self.namespace[name]):  # relu = np.vectorize(relu)
                self.versions[name][-1].value = self.namespace[name]
            else:  # `cost = 0` in the script must not take the function away
                self.namespace[name] = self.versions[name][-1].value
        return error is None

    def _forget(self, node: ast.stmt, changed: list[str], *, certain: bool) -> None:
        """Drop values that a statement we skipped would have replaced or filled in.

        Training only moves weights on from their first values, so those stay.
        """
        for name in changed:
            if name not in self.namespace or name not in self.variables or name in self.versions:
                continue
            value = self.namespace[name]
            if name in assigned(node):
                stale = certain and isinstance(node, ast.Assign) and name not in names_in(node)
            else:
                stale = isinstance(value, list | dict | set) and not value
            if stale:
                del self.namespace[name]
                self.variables[name] = self.variables[name]._replace(ran=False)


def _is_lambda(node: ast.stmt) -> bool:
    match node:
        case ast.Assign([ast.Name()], ast.Lambda()):
            return True
    return False


def _changed_by(node: ast.stmt) -> list[str]:
    """The names that a statement binds, or whose contents it changes."""
    match node:
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), method))) if method in _FILLS:
            return [name]
    return [root for target in targets(node) if (root := root_name(target))]


@contextmanager
def _seeded(draws: bool, seed: int = 0) -> Iterator[None]:
    """The same weights at every load, with the caller's random states left as they were."""
    if not draws:
        yield
        return
    import random

    import numpy as np

    states = random.getstate(), np.random.get_state()
    random.seed(seed)
    np.random.seed(seed)
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])
