"""Compile code so that a recorder hears of its operations. The results stay the same."""

import ast
import operator
from types import CodeType
from typing import Any

from shapecheck.recording.operations import OPERATORS
from shapecheck.recording.recorder import Recorder
from shapecheck.recording.rewriter import Rewriter
from shapecheck.recording.sites import Site
from shapecheck.source.syntax import DEFINITIONS, walk

_ATTRIBUTES = {"T": "transposed", "values": "unwrapped"}
_NOT_COPIED = (*DEFINITIONS, ast.Lambda, ast.Global, ast.Nonlocal)


def compile_recorded(
    recorder: Recorder, tree: ast.Module, filename: str, kind: "type[Instrumenter] | None" = None
) -> CodeType:
    return (kind or Instrumenter)(recorder, filename).compile(tree, filename)


class Instrumenter(Rewriter):
    site_type = Site

    def __init__(self, recorder: Recorder, filename: str) -> None:
        super().__init__(recorder)
        self._recorder, self._filename = recorder, filename
        self._scope: str | None = None
        self._statement: ast.stmt = ast.Pass()

    def copy(self, old: ast.AST) -> ast.AST:
        if not isinstance(old, ast.stmt):
            return super().copy(old)
        outside = self._scope, self._statement
        self._statement = old
        if isinstance(old, DEFINITIONS):
            self._scope = f"{self._scope}.{old.name}" if self._scope else old.name
        new = super().copy(old)
        self._scope, self._statement = outside
        return new

    def _site(self, node: Any, operation: ast.AST | None = None) -> Site:
        site = self.site_type(self._filename, node, self._statement, self._scope)
        site.recorder = self._recorder
        if operation is not None:
            name = OPERATORS[type(operation)]
            site.operator = getattr(operator, f"__{name}__")
            site.in_place = getattr(operator, f"__i{name}__", site.operator)
        return site

    def instrument(self, old: Any, new: Any) -> ast.AST:
        method = getattr(self, f"_on_{type(old).__name__}", None)
        made: ast.AST = (method and method(old, new)) or new
        return made

    def _on_BinOp(self, old: ast.BinOp, new: ast.BinOp) -> ast.AST | None:
        if type(old.op) not in OPERATORS:
            return None
        return self.call(self._site(old, old.op), "binary", old, new.left, new.right)

    def _on_Compare(self, old: ast.Compare, new: ast.Compare) -> ast.AST | None:
        if len(old.ops) > 1 or type(old.ops[0]) not in OPERATORS:
            return None
        return self.call(self._site(old, old.ops[0]), "binary", old, new.left, *new.comparators)

    def _on_UnaryOp(self, old: ast.UnaryOp, new: ast.UnaryOp) -> ast.AST | None:
        if type(old.op) not in OPERATORS or isinstance(old.operand, ast.Constant):
            return None
        return self.call(self._site(old, old.op), "unary", old, new.operand)

    def _on_Attribute(self, old: ast.Attribute, new: ast.Attribute) -> ast.AST | None:
        if old.attr not in _ATTRIBUTES or not isinstance(old.ctx, ast.Load):
            return None
        return self.call(self._site(old), _ATTRIBUTES[old.attr], old, new.value)

    def _on_Call(self, old: ast.Call, new: ast.Call) -> None:
        new.func = self.call(self._site(old), "callee", old.func, new.func)

    def _on_Subscript(self, old: ast.Subscript, new: ast.Subscript) -> None:
        is_updated = isinstance(self._statement, ast.AugAssign) and self._statement.target is old
        if not is_updated and not isinstance(old.ctx, ast.Del):
            new.value = self.call(self._site(old), "indexed", old.value, new.value)

    def _on_AugAssign(self, old: ast.AugAssign, new: ast.AugAssign) -> ast.AST | None:
        if type(old.op) not in OPERATORS:
            return None
        site = self._site(old, old.op)
        if not isinstance(new.target, ast.Name):
            new.target.value = self.call(site, "updated", old.target, new.target.value)
            return None
        after = self.call(site, "update", old, ast.Name(new.target.id, ast.Load()), new.value)
        return ast.copy_location(ast.Assign([new.target], after), old)

    def _on_Assign(self, old: ast.Assign, new: ast.Assign) -> None:
        is_unpacking = len(old.targets) == 1 and isinstance(old.targets[0], ast.Tuple | ast.List)
        if is_unpacking and not isinstance(old.value, ast.Tuple):
            new.value = self.call(self._site(old), "unpacked", old.value, new.value)

    def _on_For(self, old: ast.For, new: ast.For) -> None:
        new.iter = self.call(self._site(old), "looped", old.iter, new.iter)
        if not any(isinstance(node, _NOT_COPIED) for node in walk(old)):
            # A loop that only prepares data runs at full speed while the recorder pauses.
            is_on = self.call(self._site(old), "is_recording", old.iter)
            new.body = [ast.copy_location(ast.If(is_on, new.body, old.body), old.body[0])]

    def _on_comprehension(self, old: ast.comprehension, new: ast.comprehension) -> None:
        if not old.is_async:
            new.iter = self.call(self._site(old.iter), "looped", old.iter, new.iter)

    def _on_While(self, old: ast.While, new: ast.While) -> ast.AST:
        site = self._site(old)
        first, last = (self.statement(site, method, old.test) for method in ("enter", "leave"))
        again = self.call(site, "again", old.test)
        new.test = ast.copy_location(ast.BoolOp(ast.And(), [new.test, again]), old.test)
        return ast.copy_location(ast.Try([first, new], [], [], [last]), old)
