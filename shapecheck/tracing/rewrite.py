"""The watcher's instrumenting: operands pass through sites, which hand them straight back."""

import ast
import copy
from collections.abc import Iterable, Sequence
from typing import Any, TypeGuard, cast

from shapecheck.recording.rewriter import Rewriter, body_of, guard
from shapecheck.source.syntax import Function, own_nodes, parameters, targets, walk
from shapecheck.tracing import hints, names, sites
from shapecheck.tracing import operations as ops
from shapecheck.tracing.source import definitions_in
from shapecheck.tracing.watched import WatchedSource

# Compilers that read a function's bytecode, and would not understand ours.
_COMPILERS = {"jit", "njit", "guvectorize", "vectorize", "stencil", "cfunc", "jitclass", "script"}
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class WatchRewriter(Rewriter):
    def __init__(self, source: WatchedSource, *, exits: bool = False, asserts: bool = True) -> None:
        super().__init__(source)
        self.source = source
        self.exits = exits  # functions tell of the exceptions that leave them
        self.asserts = asserts  # False where pytest is going to take them apart
        self._in_comprehension = False
        self._signature: hints.Signature | None = None
        self._operand_sites: dict[
            ast.AST, sites.WatchSite
        ] = {}  # which their operations have asked for
        self._compiled = {
            names.label(call.args[0])
            for call in walk(source.tree)
            if isinstance(call, ast.Call) and call.args and _is_compiler(call.func)
        }

    def copy(self, old: ast.AST) -> ast.AST:
        if self._is_left_alone(old):
            return copy.deepcopy(old)
        outside = self._in_comprehension, self._signature
        if isinstance(old, Function | ast.ClassDef):
            self._signature = hints.Signature(self.source, old) if _is_hinted(old) else None
        self._in_comprehension |= isinstance(old, _COMPREHENSIONS)
        if inner := ops.transposed(old):
            self._operand_sites[inner] = sites.Transpose(self.source, old)
        else:
            self._tap(_fallible_operands(old))
        new = super().copy(old)
        self._in_comprehension, self._signature = outside
        return new

    def instrument(self, old: Any, new: Any) -> ast.AST:
        if (operation := ops.operation(old)) and operation.kind != "matmul":
            if sum(not ops.is_plain_value(operand) for operand in operation.operands) > 1:
                self._elementwise(old, new, operation)
        elif isinstance(old, ast.Assign | ast.AnnAssign | ast.Return) and old.value:
            self._assignment(old, new)
        elif isinstance(old, Function):
            self._function(old, new)
        elif isinstance(old, ast.Dict) and _has_notation_keys(old):
            new = self.call(sites.Stored(self.source, old), "keep", old, new)
        if self.source.watcher.taps and isinstance(old, ast.BinOp | ast.Call):
            new = self.source.watcher.taps.expression(self, old, new)
        site = self._operand_sites.pop(old, None)
        return self.call(site, "keep", old, new) if site else cast(ast.AST, new)

    def copies(self, old: Any) -> list[Any]:
        made, watcher = super().copies(old), self.source.watcher
        if isinstance(old, ast.AugAssign) and watcher.on_assignment:
            made.append(self.statement(sites.Traced(self.source, old), "tell", old))
        if watcher.taps and isinstance(old, ast.Assign | ast.AugAssign):
            made = watcher.taps.statement(self, old, made)
        return made

    def _is_left_alone(self, node: ast.AST) -> bool:
        if isinstance(node, Function | ast.ClassDef):
            return node.name in self._compiled or any(map(_is_compiler, node.decorator_list))
        return (
            not self.asserts if isinstance(node, ast.Assert) else type(node).__name__ == "TypeAlias"
        )

    def _elementwise(self, old: Any, new: Any, operation: ops.Operation) -> None:
        site = sites.Elementwise(self.source, old, operation)
        if isinstance(old, ast.Call):
            count = len(operation.operands)
            passed = self.call(site, "all", old, *new.args[:count])
            new.args[:count] = [ast.copy_location(ast.Starred(passed, ast.Load()), passed)]
        elif isinstance(old, ast.AugAssign) and isinstance(old.target, ast.Name):
            again = ast.Name(old.target.id, ast.Load())
            new.value = self.call(site, "right", old, again, new.value)
        elif isinstance(old, ast.AugAssign):
            new.value = self.call(site, "keep", old, new.value)
        elif isinstance(old, ast.Compare):
            new.left, new.comparators[0] = self._both(site, new.left, new.comparators[0])
        else:
            new.left, new.right = self._both(site, new.left, new.right)

    def _both(self, site: sites.WatchSite, left: Any, right: Any) -> tuple[ast.expr, ast.expr]:
        """Return the two operands. A variable may be read twice, and anything else only once."""
        at = site.node
        if isinstance(left, ast.Name):
            return left, self.call(site, "right", at, copy.copy(left), right)
        if isinstance(right, ast.Name):
            return self.call(site, "left", at, left, copy.copy(right)), right
        return self.call(site, "hold", at, left, right), self.call(site, "take", at)

    def _tap(self, operands: Iterable[ast.expr]) -> None:
        """Keep the operands' shapes. After a crash, a variable's can be read from the frame."""
        for operand in operands:
            is_variable = isinstance(ops.transposed(operand) or operand, ast.Name)
            is_readable = is_variable and not (
                isinstance(operand, ast.Call) or self._in_comprehension
            )
            is_target = isinstance(getattr(operand, "ctx", None), ast.Store)
            if isinstance(operand, ast.Tuple | ast.List):
                self._tap(operand.elts)
            elif not (
                is_readable
                or is_target
                or isinstance(operand, ast.Starred)
                or ops.is_plain_value(operand)
            ):
                self._operand_sites[operand] = sites.Tap(self.source, operand)

    def _assignment(self, old: Any, new: Any) -> None:
        is_named = any(names.is_notation(each.target) for each in definitions_in(old))
        if is_named and not ops.is_plain_value(old.value):
            new.value = self.call(sites.Stored(self.source, old), "keep", old.value, new.value)
        if isinstance(old, ast.Return) and self._signature:
            result = hints.ResultSite(self.source, old, self._signature)
            new.value = self.call(result, "keep", old, new.value)
        if isinstance(old, ast.AnnAssign) and self._is_hinted_variable(old):
            local = hints.Local(self.source, old, self._signature)
            new.value = self.call(local, "keep", old, new.value)
        if self.source.watcher.on_assignment:
            new.value = self.call(sites.Traced(self.source, old), "keep", old.value, new.value)

    def _is_hinted_variable(self, node: ast.AnnAssign) -> bool:
        """Return whether a variable has a shape hint. One in a class body describes a field."""
        in_class = isinstance(self.source.parents.get(node), ast.ClassDef)
        return hints.may_hold_shapes(node.annotation) and not in_class

    def _function(self, old: Function, new: Function) -> None:
        if not (body := body_of(new)) or not (self._signature or self.exits):
            return
        on_error, on_exit = [], []
        if self.exits:
            on_error.append(self.statement(sites.Exit(self.source, old), "tell", body[0]))
        if self._signature:
            given = [ast.Name(parameter.arg, ast.Load()) for parameter in parameters(old)]
            on_exit.append(self.statement(self._signature, "tell", body[-1]))
            body.insert(0, self.statement(self._signature, "all", body[0], *given))
        guard(new, body, on_error, on_exit)


def _fallible_operands(node: ast.AST) -> Sequence[ast.expr]:
    """Return the operands whose shapes NumPy may refuse, but for those of a broadcast."""
    if operation := ops.operation(node):
        return operation.operands if operation.kind == "matmul" else ()
    if isinstance(node, ast.Call) and ops.callee(node) in ops.FALLIBLE:
        return ops.arguments(node)
    if isinstance(node, ast.Assign) and not isinstance(node.value, ast.Tuple | ast.List):
        items = (each for each in targets(node) if isinstance(each, ast.Subscript))
        return [node.value] if any(not names.key_text(item.slice) for item in items) else ()
    return ()


def _is_hinted(node: Function | ast.ClassDef) -> TypeGuard[Function]:
    """Return whether it is a function with hints that no decorator enforces already."""
    if isinstance(node, ast.ClassDef):
        return False
    decorators = {names.label(getattr(d, "func", d)) for d in node.decorator_list}
    written = [node.returns, *(parameter.annotation for parameter in parameters(node))]
    written += [n.annotation for n in own_nodes(node) if isinstance(n, ast.AnnAssign)]
    return "checked" not in decorators and any(map(hints.may_hold_shapes, written))


def _has_notation_keys(node: ast.Dict) -> bool:
    return any(names.NOTATION.fullmatch(names.key_text(key)) for key in node.keys)


def _is_compiler(node: ast.expr) -> bool:
    function = node.func if isinstance(node, ast.Call) else node
    return names.label(function) in _COMPILERS and not ops.dotted(function).startswith("np.")
