"""Run units one top-level statement at a time, and carry on after a crash."""

from __future__ import annotations

import ast
import heapq
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from types import CodeType
from typing import Any

from shapecheck.drivers import crashes, outdated
from shapecheck.drivers.crashes import Crash, CrashFrame, Damage
from shapecheck.drivers.patching import patched
from shapecheck.isolation import Steps, Stopped
from shapecheck.source.parsing import SyntaxFault
from shapecheck.source.syntax import (
    DEFINITIONS,
    bound_names,
    is_definition,
    is_main_guard,
    nested_code,
    one_name_each,
)
from shapecheck.source.units import Unit

Compile = Callable[[ast.Module, str], CodeType]
Skip = Callable[[ast.stmt], bool]


def plain_compile(tree: ast.Module, filename: str) -> CodeType:
    """Return the code that Python itself makes of a tree."""
    return compile(tree, filename, "exec", dont_inherit=True)


class CompileHookError(BaseException):
    """The compile hook raised. That is our bug, so no handler of the learner's may catch it."""


@dataclass
class Interpreter:
    steps: Steps
    compile: Compile
    skip: Skip | None = None
    seconds: float | None = None  # for each statement
    python2: frozenset[str] = frozenset()  # the files that are written in it
    defines: bool = True  # whether top-level functions and classes are defined
    units: dict[str, Unit] = field(default_factory=dict)  # those that have run, by filename
    crashes: list[Crash] = field(default_factory=list)
    damage: Damage = field(default_factory=Damage)
    exited: bool = False  # the real program would have ended by now
    _futures: list[ast.stmt] = field(default_factory=list)

    def run(self, units: Iterable[Unit], namespace: dict[str, Any]) -> None:
        """Run the units of one module in order."""
        outer, self._futures = self._futures, []
        try:
            for unit in units:
                self.units[unit.filename] = unit
                for piece in self._pieces(unit, namespace):
                    if isinstance(piece, SyntaxFault):
                        self._unparsable(unit, piece)
                    elif self.skip and not is_definition(piece) and self.skip(piece):
                        self.damage.add(piece, None)
                    elif self.defines or not isinstance(piece, DEFINITIONS):
                        self.run_statement(piece, unit, namespace)
        finally:
            self._futures = outer

    def compile_only(self, unit: Unit) -> list[CodeType]:
        """Return all the code objects of a unit that has already run somewhere else."""
        self.units[unit.filename] = unit
        codes: list[CodeType] = []
        for piece in self._pieces(unit, {"__name__": "__main__"}):
            with suppress(SyntaxError):  # such as a notebook's top-level await
                if not isinstance(piece, SyntaxFault):
                    codes += nested_code(self._compiled(piece, unit))
        return codes

    @contextmanager
    def afresh(self) -> Iterator[None]:
        """Run code that is not the author's: none of it is skipped, or excused by `exit()`."""
        with patched(self, skip=None, exited=False):
            yield

    def run_statement(self, statement: ast.stmt, unit: Unit, namespace: dict[str, Any]) -> None:
        try:
            code = self._compiled(statement, unit)
            with self.steps.step(f"{unit.filename}:{statement.lineno}", self.seconds):
                finished = _finishes(code, namespace)
        except (Exception, Stopped) as error:
            self._crashed(error, statement, unit)
            return
        if finished:
            self.damage.spread(statement)
        else:
            self.exited = True
        if isinstance(statement, ast.ImportFrom) and statement.module == "__future__":
            self._futures.append(statement)

    def _pieces(self, unit: Unit, namespace: dict[str, Any]) -> Iterable[ast.stmt | SyntaxFault]:
        is_main = namespace.get("__name__") == "__main__"
        body: list[ast.stmt | SyntaxFault] = []
        for node in unit.tree.body:
            if isinstance(node, ast.If) and is_main_guard(node):
                body += node.body if is_main else node.orelse
            else:
                body += one_name_each(node)  # so that a missing name does not lose the others
        return heapq.merge(
            body,
            unit.parsed.faults,
            key=lambda p: p.line if isinstance(p, SyntaxFault) else p.lineno,
        )

    def _compiled(self, statement: ast.stmt, unit: Unit) -> CodeType:
        divides_whole = unit.file in self.python2 and not outdated.has_true_division(self._futures)
        tree = _prepared((*self._futures, statement), divides_whole)
        try:
            return self.compile(tree, unit.filename)
        except (SyntaxError, RecursionError, MemoryError):
            raise
        except Exception as error:
            raise CompileHookError(f"{unit.file}, line {statement.lineno}") from error

    def _unparsable(self, unit: Unit, fault: SyntaxFault) -> None:
        place = unit.place(fault.line)
        error = SyntaxError(fault.message, (unit.file, fault.line, fault.column, place.source))
        frames = (CrashFrame(unit.filename, "<module>", place),)
        self.crashes.append(Crash(error, "unparsable", frames, defines=fault.names))
        self.damage.add(None, self.crashes[-1])

    def _crashed(self, error: BaseException, statement: ast.stmt, unit: Unit) -> None:
        kind, missing = crashes.classify(error)
        line = (isinstance(error, SyntaxError) and error.lineno) or statement.lineno
        frames = crashes.learners_frames(error, self.units) or (
            CrashFrame(unit.filename, "<module>", unit.place(line)),
        )
        causes = self.damage.causes(statement, error) if kind == "own" else []
        follows = kind == "own" and (
            bool(causes) or self.exited or crashes.involves_placeholder(error, self.units)
        )
        defines = tuple(sorted(bound_names(statement)))
        cause = next(filter(None, causes), None)
        self.crashes.append(Crash(error, kind, frames, statement, missing, defines, follows, cause))
        self.damage.add(statement, self.crashes[-1])


@lru_cache(maxsize=2000)
def _prepared(statements: tuple[ast.stmt, ...], divides_whole: bool) -> ast.Module:
    return outdated.with_old_meanings(ast.Module(list(statements), []), divides_whole)


def _finishes(code: CodeType, namespace: dict[str, Any]) -> bool:
    """Run the code, and return False if it called `exit()`."""
    try:
        exec(code, namespace)
    except SystemExit:
        return False
    return True
