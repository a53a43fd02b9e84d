"""Run a driver that crashed once more, under the watcher, which shows the clashing shapes."""

from __future__ import annotations

import ast
from dataclasses import replace
from types import CodeType

from shapecheck.drivers import Crash
from shapecheck.findings import Finding
from shapecheck.subjects.programs import Driver
from shapecheck.subjects.runs import Runner
from shapecheck.tracing.crashes import explain
from shapecheck.tracing.rewrite import WatchRewriter
from shapecheck.tracing.watched import WatchedSource
from shapecheck.tracing.watcher import Watcher

# Silent mistakes that make a later line crash.
_CAUSES = ("missing-keepdims", "outer-broadcast", "update-changes-shape", "elementwise-product")


def with_shapes(runner: Runner, driver: Driver, crash: Crash, plain: Finding) -> Finding:
    """Return the finding for a shape error with its operands, or at the line that caused it."""
    if plain.rule != "shape-mismatch":
        return plain
    watcher, units = Watcher(), runner.loaded(driver).units
    crashed: list[ast.stmt] = []

    def compile_watched(tree: ast.Module, filename: str) -> CodeType:
        lines = units[filename].lines if filename in units else []
        source = WatchedSource(tree, lines or [""] * 10_000, filename, watcher)
        return WatchRewriter(source).compile(tree, filename)

    def is_past(statement: ast.stmt) -> bool:
        is_over = bool(crashed) and driver.text is None and crash.frames[0].function == "<module>"
        crashed.extend([statement] if statement is crash.statement else [])
        return is_over

    execution = runner.start(driver, compile_watched, is_past)
    crashes = execution.crashes
    if driver.text is not None:
        crashes = execution.run(driver.text, namespace=dict(execution.namespace))
    same = next((each for each in crashes if each.place == crash.place), None)
    causes = [f for f in watcher.findings if f.rule in _CAUSES and f.severity == "error"]
    found = (causes[-1] if causes else explain(same.error)) if same else None
    place = found and found.file and found.line and execution.place(found.file, found.line)
    if not found or not place or place.file.startswith("<"):
        return plain
    function = plain.function if place == crash.place else found.function
    return replace(found, function=function, file=place.file, cell=place.cell)
