"""Find a recorded expression again, in the text as written or as edited, and put a tap on it."""

from __future__ import annotations

import ast
from difflib import SequenceMatcher
from types import CodeType
from typing import Any

from shapecheck.diagnosis.places import Units
from shapecheck.learning.taps import PairTap, ValueTap, operands
from shapecheck.recording.nodes import Node
from shapecheck.recording.rewriter import Rewriter
from shapecheck.repair.draft import Draft, key_of
from shapecheck.source.syntax import Position, position
from shapecheck.source.units import Unit

Key = tuple[type, Position]
Tap = PairTap | ValueTap


def operand_source(node: Node, operand: object) -> ast.expr | None:
    """Return the expression that gave one of a recorded operation's arguments."""
    source = node.site.node
    if isinstance(source, ast.AugAssign):
        return source.value if len(node.args) == 2 and node.args[1] is operand else None
    parts = operands(source)
    if len(parts) != len(node.args):
        parts = source.args if isinstance(source, ast.Call) else []
    return next((p for p, arg in zip(parts, node.args, strict=False) if arg is operand), None)


class Tapper(Rewriter):
    """A compile hook for a program, or for a draft of it."""

    def __init__(self, units: Units, draft: Draft | None) -> None:
        super().__init__()
        self._units, self._draft = units, draft
        texts = draft.texts() if draft else {}
        self._edited = {u: Unit(u.file, u.cell, text, u.compiled_as) for u, text in texts.items()}
        self._taps: dict[str, dict[Key, list[Tap]]] = {}
        self._current: dict[Key, list[Tap]] = {}

    def add(self, filename: str, source: ast.expr | ast.stmt, tap: Tap) -> None:
        unit = self._units.get(filename)
        if unit is not None and unit in self._edited:
            filename, source = self._edited[unit].filename, self._moved(unit, source)
        self._taps.setdefault(filename, {}).setdefault((type(source), position(source)), []).append(
            tap
        )

    def _moved(self, unit: Unit, source: Any) -> Any:
        """Return the part of the edited line that is most like `source`."""
        assert self._draft is not None
        numbers = [number for number, _ in self._draft.numbered(key_of(unit))]
        line, text = numbers.index(source.lineno) + 1, ast.unparse(source)
        alike: list[Any] = [n for n in ast.walk(self._edited[unit].tree) if type(n) is type(source)]

        def likeness(node: Any) -> tuple[float, int]:
            ratio = SequenceMatcher(None, text, ast.unparse(node)).ratio()
            return ratio, -abs(node.col_offset - source.col_offset)

        return max((node for node in alike if node.lineno == line), key=likeness, default=source)

    def compile(self, tree: ast.Module, filename: str) -> CodeType:
        self._current = self._taps.get(filename, {})
        first, last = tree.body[-1].lineno, tree.body[-1].end_lineno or 0
        if any(first <= line <= last for _, (line, *_) in self._current):
            tree = self.rewrite(tree)
        return self.link(compile(tree, filename, "exec", dont_inherit=True))

    def _at(self, old: Any) -> list[Tap]:
        return (
            self._current.get((type(old), position(old)), [])
            if hasattr(old, "end_col_offset")
            else []
        )

    def instrument(self, old: Any, new: Any) -> ast.AST:
        made: ast.AST = new
        is_value = isinstance(old, ast.expr) and not isinstance(
            getattr(old, "ctx", None), ast.Store
        )
        for tap in self._at(old) if is_value else ():
            if isinstance(tap, PairTap):
                tap.around_operands(self, old, new)
            else:
                made = self.call(tap, "keep", old, made)  # type: ignore[arg-type]
        return made

    def copies(self, old: Any) -> list[Any]:
        made = super().copies(old)
        for tap in self._at(old) if isinstance(old, ast.stmt) else ():
            if isinstance(tap, PairTap):
                made = tap.around_statement(self, old, made)
        return made
