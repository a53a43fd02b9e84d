"""Faults that stop a network from learning, to plant in other people's scripts.

They are placed by the names that authors use. The diagnosis reads no names.
"""

import ast
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from shapecheck.learning.changes import edited, line_after, replaced, text_of
from shapecheck.repair.draft import Draft
from shapecheck.source import Project, Unit

# The second kind of name may also be a leaky ReLU's slope or a dropout rate.
_RATES = r"(?i)(lr|\bl_?rate|learn(ing)?_?rate|step_?size)$", r"(?i)\b(eta|alpha|rate)$"
_INPUTS = re.compile(r"(?i)(x|x_?train|train_?x|train_set_x|inputs|training_inputs|features)$")
_LABELS = re.compile(r"(?i)(y|y_?train|train_?y|train_set_y|(training_|expected_)?outputs?)$")
_DRAWS = re.compile(r"random\.(randn|rand|random|normal|uniform)$|rng\.\w*normal$")
_ZEROS = re.compile(r"\.zeros$")
_WEIGHTS = re.compile(r"(?i)\bw|weight|syn|theta\d|_w")
_BIASES = re.compile(r"(?i)\bb(\b|\d|_)|bias")
Edits = list[tuple[Unit, ast.expr | ast.stmt, str]]


class Fault(NamedTuple):
    name: str
    rule: str
    plant: Callable[[Project], Edits]


def _nodes(project: Project) -> Iterator[tuple[Unit, ast.AST]]:
    files = project.reached_from(project.entries[0])
    return ((u, node) for u in project.units if u.file in files for node in ast.walk(u.tree))


def _named_values(node: ast.AST) -> list[tuple[str, ast.expr]]:
    match node:
        case ast.Assign([target], value):
            return [(ast.unparse(target), value)]
        case ast.Call(ast.Attribute(_, "add_argument"), [*_, ast.Constant(str(name))], keywords):
            return [(name, each.value) for each in keywords if each.arg == "default"]
        case ast.keyword(str(name), value):
            return [(name, value)]
        case ast.arguments(args=names, defaults=values):
            return [(n.arg, v) for n, v in zip(names[::-1], values[::-1], strict=False)]
    return []


def _rate(factor: float) -> Callable[[Project], Edits]:
    def named(project: Project, pattern: str) -> Edits:
        return [
            (unit, value, f"{value.value * factor:g}")
            for unit, node in _nodes(project)
            for name, value in _named_values(node)
            if re.search(pattern, name) and isinstance(value, ast.Constant)
            if isinstance(value.value, int | float)
        ]

    return lambda project: named(project, _RATES[0]) or named(project, _RATES[1])


def _made(names: re.Pattern[str], calls: re.Pattern[str], text: str) -> Callable[[Project], Edits]:
    return lambda project: [
        (unit, call, text.format(text_of(unit, call)))
        for unit, node in _nodes(project)
        for name, value in _named_values(node)
        if names.search(name) and not re.search(r"(?i)grad|moment|cache|nabla|delta", name)
        for call in ast.walk(value)
        if isinstance(call, ast.Call) and calls.search(ast.unparse(call.func))
    ]


def _after(names: re.Pattern[str], line: str) -> Callable[[Project], Edits]:
    def plant(project: Project) -> Edits:
        found: Edits = [
            (unit, statement, line.format(x=target.id))
            for unit in project.files[project.entries[0]]
            for statement in _script(unit.tree.body)
            if isinstance(statement, ast.Assign)
            for target in ast.walk(statement.targets[0])
            if isinstance(target, ast.Name) and names.match(target.id)
        ]
        return found[-1:]

    return plant


def _script(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    for statement in body:
        is_main = isinstance(statement, ast.FunctionDef) and statement.name == "main"
        if isinstance(statement, ast.If) or is_main:
            yield from _script(statement.body)  # type: ignore[attr-defined]
        else:
            yield statement


FAULTS = (
    Fault("a rate 1000 times higher", "rate-too-high", _rate(1e3)),
    Fault("a rate 10000 times lower", "rate-too-low", _rate(1e-4)),
    Fault("weights 100 times larger", "initial-scale", _made(_WEIGHTS, _DRAWS, "{} * 100")),
    Fault("weights 10000 times smaller", "initial-scale", _made(_WEIGHTS, _DRAWS, "{} * 1e-4")),
    Fault("biases that start at -10", "initial-scale", _made(_BIASES, _ZEROS, "({} - 10)")),
    Fault("inputs 255 times larger", "unscaled-inputs", _after(_INPUTS, "{x} = {x} * 255")),
    Fault("labels that count from 1", "labels-out-of-range", _after(_LABELS, "{x} = {x} + 1")),
    Fault(
        "inputs shuffled alone",
        "labels-shuffled",
        _after(
            _INPUTS,
            "import numpy; order = numpy.random.permutation(max({x}.shape)); "
            "{x} = {x}[order] if len({x}) == len(order) else {x}[:, order]",
        ),
    ),
)


def planted(project: Project, fault: Fault) -> Project | None:
    edits = [
        line_after(unit, part, text) if isinstance(part, ast.stmt) else replaced(unit, part, text)
        for unit, part, text in fault.plant(project)
    ]
    return project.with_texts(edited(Draft.of(project.units), edits).texts()) if edits else None
