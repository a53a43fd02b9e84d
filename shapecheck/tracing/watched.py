"""A watched file or cell: where its sites report, once for each place."""

import ast
from collections.abc import Callable, Sequence
from dataclasses import replace
from types import CodeType
from typing import TypeVar

from shapecheck.findings import Finding, Shape, ShapeError
from shapecheck.recording.rewriter import owner_of
from shapecheck.tracing.conventions import Conventions, parts_of
from shapecheck.tracing.source import Source
from shapecheck.tracing.watcher import Watcher

__tracebackhide__ = True
_Result = TypeVar("_Result")
_BROADCASTS = ("outer-broadcast", "update-changes-shape")


class WatchedSource(Source):
    def __init__(self, tree: ast.AST, lines: Sequence[str], name: str, watcher: Watcher) -> None:
        super().__init__(tree, lines, name)
        self.watcher = watcher
        self.conventions = Conventions(self)
        # The latest shape of each operand that a crash would leave no way to read.
        self.shapes: dict[ast.AST, Shape | list[Shape | None] | None] = {}
        self._reported: set[tuple[ast.AST, str]] = set()
        watcher.files += 1

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return object, ()

    def report(self, finding: Finding, node: ast.AST, wrong: Shape | None = None) -> None:
        """Pass a finding on, once for each place. `wrong` is the shape that the mistake made."""
        is_error = finding.severity == "error"
        if wrong is not None and is_error:
            kind = "" if finding.rule in _BROADCASTS else parts_of(finding.tensor or "")[0]
            self.watcher.known_wrong[wrong] = kind
        key = self.statement(node), "error" if is_error else finding.rule
        is_due = key not in self._reported or (self.watcher.strict and is_error)
        if is_due and not self.ignores(node, finding.rule):
            self._reported.add(key)
            self.watcher.add(self.place(finding, node))

    def safely(self, node: ast.AST, work: Callable[[], _Result]) -> _Result | None:
        """Return what `work` gives. A fault of ours never stops the program, and is noted."""
        try:
            return work()
        except ShapeError:
            raise
        except RecursionError:
            return None
        except Exception as error:
            finding = Finding("internal-error", "shapecheck failed on this line", severity="note")
            self.report(replace(finding, notes=(repr(error), "this is no fault of yours")), node)
            return None


def source_of(code: CodeType) -> WatchedSource | None:
    owner = owner_of(code)
    return owner if isinstance(owner, WatchedSource) else None
