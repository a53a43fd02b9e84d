"""Load the definitions of a submission, in the child process."""

import __future__

import ast
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from types import CodeType
from typing import Any

from shapecheck.assignments.functions import DeclaredFunction, unwrapped
from shapecheck.assignments.unfinished import unfinished
from shapecheck.drivers import Execution, execute
from shapecheck.findings import Finding
from shapecheck.isolation import Steps, Stopped
from shapecheck.source import Broken, Project, Unit
from shapecheck.source.syntax import called_name, statements

MOST_ENTRIES = 8  # of a folder's files, only the likeliest are loaded


def definitions_of(project: Project, entry: str, steps: Steps, **helpers: object) -> Execution:
    """The program with its functions and classes defined, and its training left out."""
    execution = execute(
        project, entry, steps, compile=_compile, definitions_only=True, helpers=helpers
    )
    _restore_versions(execution, steps)
    return execution


def _restore_versions(execution: Execution, steps: Steps) -> None:
    """Where a later cell hides a function behind one that cannot serve, bring the first back.

    That is a starter's stub, or a version for other uses that no longer returns its cache.
    """
    versions: dict[tuple[str, str], list[tuple[Unit, ast.FunctionDef]]] = {}
    for unit in execution.units.values():
        for node in unit.tree.body:
            if isinstance(node, ast.FunctionDef):
                versions.setdefault((unit.file, node.name), []).append((unit, node))
    for (file, name), written in versions.items():
        if len(written) > 1 and file in execution.modules:
            namespace, usable = vars(execution.modules[file]), []
            for unit, node in written:
                made: dict[str, Any] = {}
                with suppress(Exception, Stopped), execution.active(), steps.step(name):
                    exec(_compile(ast.Module([node], []), unit.filename), namespace, made)
                body = unwrapped(made.get(name))
                if body and not unfinished(
                    function := DeclaredFunction(name, made[name], body, unit)
                ):
                    usable.append(function)
            if name in names_unpacked(execution.project):
                usable = [function for function in usable if len(function.returns) > 1] or usable
            if usable and usable[-1].node is not written[-1][1]:
                namespace[name] = usable[-1].value


def names_unpacked(project: Project) -> set[str | None]:
    """The functions whose result some statement takes apart, as in `A, cache = relu(Z)`."""
    return {
        called_name(node.value)
        for unit in project.units
        for node in statements(unit.tree.body, into_definitions=True)
        if isinstance(node, ast.Assign)
        and isinstance(node.value, ast.Call)
        and isinstance(node.targets[0], ast.Tuple)
    }


def _compile(tree: ast.Module, filename: str) -> CodeType:
    """Return code that evaluates no annotation, so that a faulty one costs no points."""
    flags = __future__.annotations.compiler_flag
    code: CodeType = compile(tree, filename, "exec", flags, dont_inherit=True)
    return code


def loading_notes(execution: Execution) -> Iterator[Finding]:
    """What was left out, or stood in for, while it was loaded."""
    for unit in execution.units.values():
        yield from (Broken.at(unit, fault).note for fault in unit.parsed.faults)
    yield from execution.notes


def with_notes(findings: Sequence[Finding], notes: Iterable[Finding]) -> tuple[Finding, ...]:
    """The notes, but for those on a syntax error that is among the findings, and then these."""
    errors = {(f.file, f.cell, f.line) for f in findings if f.rule == "syntax-error"}
    return (*(n for n in notes if (n.file, n.cell, n.line) not in errors), *findings)
