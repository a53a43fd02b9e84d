"""One file's or cell's syntax tree, with the questions that the rules ask of it."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from shapecheck.findings import Finding
from shapecheck.source.syntax import Function, position, unpacked
from shapecheck.tracing.operations import callee

_IGNORE = re.compile(r"#\s*shapecheck:\s*ignore(?:\s*\[([^\]]*)\])?")


class Definition(NamedTuple):
    statement: ast.stmt
    target: ast.expr
    value: ast.expr | None  # None where the source does not tell, as for a loop's variable


def start(node: Any) -> tuple[int, int]:
    return node.lineno, node.col_offset


def end(node: Any) -> tuple[int, int]:
    return node.end_lineno, node.end_col_offset


def definitions_in(statement: ast.AST) -> list[Definition]:
    """Return what a statement binds. An augmented assignment keeps the shape, so is none."""
    match statement:
        case ast.Assign(targets=targets, value=value):
            pairs = [pair for target in targets for pair in unpacked(target, value)]
        case ast.AnnAssign(target=target, value=ast.expr() as value):
            pairs = [(target, value)]
        case ast.For(target=target):
            pairs = list(unpacked(target, None))
        case _:
            return []
    return [Definition(statement, *pair) for pair in pairs]


class Source:
    """Everything is worked out on first use: most files never show a shape worth a question."""

    def __init__(self, tree: ast.AST, lines: Sequence[str], name: str) -> None:
        self.tree = tree
        self.lines = lines
        self.name = name

    @cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        return {child: node for node in ast.walk(self.tree) for child in ast.iter_child_nodes(node)}

    @cached_property
    def definitions(self) -> dict[str, list[Definition]]:
        """Return the assignments by the text of their target, in the order of the source."""
        found = [d for node in ast.walk(self.tree) for d in definitions_in(node)]
        by_target = defaultdict(list)
        for definition in sorted(found, key=lambda d: start(d.target)):
            by_target[ast.unparse(definition.target)].append(definition)
        return dict(by_target)

    @cached_property
    def by_name(self) -> dict[str, list[Function | ast.Call]]:
        """Return the functions that are defined under each name, and the calls of it."""
        found = defaultdict[str, list[Function | ast.Call]](list)
        for node in ast.walk(self.tree):
            if isinstance(node, Function):
                found[node.name].append(node)
            elif isinstance(node, ast.Call):
                found[callee(node)].append(node)
        return dict(found)

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            yield (node := self.parents[node])

    def function(self, node: ast.AST) -> Function | None:
        return next((outer for outer in self.ancestors(node) if isinstance(outer, Function)), None)

    def statement(self, node: ast.AST) -> ast.AST:
        return next((n for n in (node, *self.ancestors(node)) if isinstance(n, ast.stmt)), node)

    def targets(self, node: ast.AST) -> list[ast.expr]:
        """Return where the statement around `node` stores its result."""
        statement = self.statement(node)
        if isinstance(statement, ast.AugAssign):
            return [statement.target]
        return [definition.target for definition in definitions_in(statement)]

    def text(self, node: ast.AST) -> str:
        """Return an expression as it was typed, on one line."""
        first, last, left, right = position(node)
        if first == last and first <= len(self.lines):
            return self.lines[first - 1].encode()[left:right].decode(errors="replace")
        return ast.unparse(node)

    def ignores(self, node: ast.AST, rule: str) -> bool:
        statement = self.statement(node)
        first, last, *_ = position(node if hasattr(statement, "body") else statement)
        comments = filter(None, map(_IGNORE.search, self.lines[first - 1 : last]))
        return any(c[1] is None or rule in re.split(r"[\s,]+", c[1]) for c in comments)

    def place(self, finding: Finding, node: ast.AST) -> Finding:
        """Return the finding, pointing at `node`. The tree counts columns in bytes of UTF-8."""
        first, last, left, right = position(node)
        function = node if isinstance(node, Function) else self.function(node)
        finding = replace(
            finding, file=self.name, line=first, function=function.name if function else None
        )
        if first > len(self.lines):
            return replace(finding, span=(left, right) if first == last else None)
        line = self.lines[first - 1].rstrip()
        edges = [len(line.encode()[:edge].decode(errors="replace")) for edge in (left, right)]
        return replace(
            finding, source=line, span=(edges[0], edges[1] if first == last else len(line))
        )
