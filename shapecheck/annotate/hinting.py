"""The edit that gives each function that ran its hints."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from shapecheck.annotate import editing
from shapecheck.annotate.lines import line_shapes
from shapecheck.annotate.log import Log
from shapecheck.annotate.signatures import RESULT, ObservedSignature, Vocabulary
from shapecheck.recording.nodes import PRODUCTS
from shapecheck.repair.draft import Draft
from shapecheck.shapes import ArrayHint, array_hint
from shapecheck.source import Project, Unit
from shapecheck.source.syntax import inner_statements, own_nodes, parameters, statements

_HARMLESS = ("staticmethod", "classmethod", "checked", "shapecheck.checked")  # decorators


class HintedFunction(NamedTuple):
    unit: Unit
    node: ast.FunctionDef
    title: str  # "Dense.forward"
    is_checked: bool


class ScriptVariable(NamedTuple):
    unit: Unit
    target: ast.Name
    shape: str


def definitions(units: Sequence[Unit]) -> Iterator[HintedFunction]:
    """Yield the functions and methods, but not those that are made anew in each call of another."""

    def within(
        unit: Unit, node: ast.AST, prefix: str, is_checked: bool
    ) -> Iterator[HintedFunction]:
        for inner in inner_statements(node):
            if isinstance(inner, ast.FunctionDef):
                is_on = is_checked or editing.has_checked(inner)
                yield HintedFunction(unit, inner, prefix + inner.name, is_on)
            elif isinstance(inner, ast.ClassDef):
                yield from within(unit, inner, f"{prefix}{inner.name}.", editing.has_checked(inner))
            elif not isinstance(inner, ast.AsyncFunctionDef):
                yield from within(unit, inner, prefix, is_checked)

    for unit in units:
        yield from within(unit, unit.tree, "", False)


def signatures(project: Project, file: str, log: Log) -> dict[HintedFunction, ObservedSignature]:
    strings = {
        node.value
        for execution in log.executions
        for unit in execution.units.values()
        if unit.file in project.files
        for node in ast.walk(unit.tree)
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    }
    modules = [vars(each.modules[file]) for each in log.executions if file in each.modules]
    found = {}
    for each in definitions(project.files[file]):
        calls = log.calls.get((each.unit.filename, each.node.lineno))
        if calls and all(ast.unparse(d) in _HARMLESS for d in each.node.decorator_list):
            existing = dict(_existing(each.node, modules[0] if modules else {}))
            found[each] = ObservedSignature(each.node, each.title, calls, existing, strings)
    return found


def _existing(
    function: ast.FunctionDef, namespace: dict[str, Any]
) -> Iterator[tuple[str, ArrayHint | None]]:
    written = {each.arg: each.annotation for each in parameters(function)}
    for name, annotation in (written | {RESULT: function.returns}).items():
        if annotation is not None:
            hint = None
            with suppress(NameError, AttributeError, TypeError, ValueError):
                hint = array_hint(eval(ast.unparse(annotation), dict(namespace)))
            yield name, hint


def drafted(
    project: Project,
    found: dict[str, dict[HintedFunction, ObservedSignature]],
    variables: Sequence[ScriptVariable],
    left_out: Collection[str] = (),
    refuted: Collection[tuple[str | None, str]] = (),
) -> tuple[Draft, list[str]]:
    """Return the edit of all the files, and the functions that it annotates.

    The `refuted` assertions, each a function and a target, are not made.
    """
    changes: editing.Changes = {}
    titles = []
    for file, by_definition in found.items():
        units = project.files[file]
        words, places = Vocabulary(_bound(units)), []
        for each, signature in by_definition.items():
            is_new = signature.has_arrays or (signature.computes and not each.is_checked)
            if is_new and each.title not in left_out:
                changes |= _function_changes(each, signature, words, refuted)
                places.append((each.unit, each.node.lineno))
                titles.append(each.title)
        for unit, target, shape in (each for each in variables if each.unit.file == file):
            changes |= editing.variable_changes(unit, target, words.array("Shaped", shape))
            places.append((unit, target.lineno))
        if places:
            first = min(places, key=lambda place: (place[0].cell or 0, place[1]))
            changes |= editing.preamble_changes(units, first, words, changes)
    in_order = sorted(changes, key=lambda line: (line[0][0], line[0][1] or 0, line[1]))
    originals = Draft.of(project.units).originals
    return Draft(originals, {line: changes[line] for line in in_order}), titles


def _function_changes(
    each: HintedFunction,
    signature: ObservedSignature,
    words: Vocabulary,
    refuted: Collection[tuple[str | None, str]],
) -> editing.Changes:
    decorator = None if each.is_checked else words("checked")
    changes = editing.header_changes(each.unit, each.node, signature.hints(words), decorator)
    has_own = any(getattr(node, "id", "") == "assert_shape" for node in ast.walk(each.node))
    for statement, shape in () if has_own else signature.assertions(each.unit.lines).items():
        if (each.title, ast.unparse(statement.targets[0])) not in refuted:
            changes |= editing.assertion_changes(each.unit, statement, shape, words("assert_shape"))
    return changes


def script_variables(units: Sequence[Unit], log: Log) -> list[ScriptVariable]:
    """Return the first assignment to each top-level array that keeps one shape."""
    file, hinted, found = units[0].file, set(), []
    shapes = {(s.cell, s.line): s for s in line_shapes(log) if s.file == file and any(s.axes)}
    for unit in units:
        for node in statements(unit.tree.body, into_definitions=False):
            seen = shapes.get((unit.cell, node.lineno))
            match node:
                case ast.AnnAssign(ast.Name(name)):
                    hinted.add(name)
                case ast.Assign([ast.Name(name) as target]) if seen and seen.target == name:
                    if name not in hinted and _is_steady(log, name):
                        shape = " ".join(axis or "_" for axis in seen.axes)
                        found.append(ScriptVariable(unit, target, shape))
                    hinted.add(name)
    return found


def is_flat(units: Sequence[Unit]) -> bool:
    """Return whether the top level multiplies matrices itself, where no function's hint reaches."""
    own = (node for unit in units for node in own_nodes(unit.tree))
    return any(isinstance(n, ast.MatMult) or getattr(n, "attr", None) in PRODUCTS for n in own)


def _is_steady(log: Log, name: str) -> bool:
    """Return whether a variable has one shape throughout."""
    values = (each for at, each in log.stored.items() if at.target == name and not at.function)
    return len({tuple(axis.size for axis in axes) for each in values for axes in each}) == 1


def _bound(units: Sequence[Unit]) -> set[str]:
    """Return every name to which the code gives a meaning of its own."""
    names = set()
    for node in (node for unit in units for node in ast.walk(unit.tree)):
        match node:
            case ast.Name(name, ast.Store()) | ast.FunctionDef(name) | ast.ClassDef(name):
                names.add(name)
            case ast.Import(aliases) | ast.ImportFrom(_, aliases):
                module = getattr(node, "module", None)
                names |= {
                    a.asname or a.name for a in aliases if not editing.is_ours(module, a.name)
                }
    return names
