"""Enforce shape hints from inside the function, where no decorator asked for it.

Only hints about arrays count here: nobody asked for `rate: float` to be enforced.
"""

import ast
import builtins
import inspect
import sys
import typing
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from types import FrameType
from typing import Any

from shapecheck.findings import Finding, ShapeError, SpecError
from shapecheck.shapes import check_value, on_violation
from shapecheck.shapes.call import Call
from shapecheck.shapes.contract import Contract
from shapecheck.shapes.frames import variables
from shapecheck.shapes.hints import Reader
from shapecheck.shapes.nodes import HintNode
from shapecheck.shapes.scope import Scope, UnresolvedError
from shapecheck.shapes.switches import is_off, violated
from shapecheck.source.syntax import Function, own_nodes, parameters
from shapecheck.tracing.sites import WatchSite
from shapecheck.tracing.watched import WatchedSource

__tracebackhide__ = True
_SHAPELESS = {*vars(builtins), *typing.__all__, "np", "numpy", "npt", "ndarray", "NDArray"}


def may_hold_shapes(hint: ast.expr | None) -> bool:
    return hint is not None and any(
        (isinstance(node, ast.Name) and node.id not in _SHAPELESS)
        or (isinstance(node, ast.Constant) and isinstance(node.value, str))
        for node in ast.walk(hint)
    )


def _spells_a_shape(hint: ast.expr | None) -> bool:
    """Return whether it reads like `Float[ndarray, "n m"]`."""
    if isinstance(hint, ast.Constant) and isinstance(hint.value, str):
        with suppress(SyntaxError):
            hint = ast.parse(hint.value.strip(), mode="eval").body
    return hint is not None and any(
        isinstance(node, ast.Subscript)
        and isinstance(node.slice, ast.Tuple)
        and isinstance(getattr(node.slice.elts[-1] if node.slice.elts else None, "value", 0), str)
        and ast.unparse(node.value).rpartition(".")[2] not in _SHAPELESS
        for node in ast.walk(hint)
    )


class _Hinted(WatchSite):
    def read(self, hint: ast.expr | None, frame: FrameType) -> HintNode | None:
        """Return the hint, if it says something about arrays."""
        if hint is None or not may_hold_shapes(hint):
            return None
        if "jaxtyping" not in sys.modules and not _spells_a_shape(hint):
            return None
        reader = Reader()
        try:
            node = reader.read(ast.unparse(hint), _scope(frame))
        except (SpecError, UnresolvedError) as error:
            node, reader.unresolved = HintNode(), [str(error)]
        if reader.unresolved and _spells_a_shape(hint):
            self._note_unchecked(reader.unresolved[0], hint)
        return node if node.has_arrays else None

    def attempt(self, at: ast.AST, frame: FrameType, work: Callable[[], object]) -> None:
        """Run a check, and report what it finds at `at`."""
        errors: list[ShapeError] = []

        def guarded() -> None:
            try:
                with on_violation(errors.append):
                    work()
            except SpecError as error:
                self._note_unchecked(error, at)

        self.source.safely(at, guarded)
        variables(frame)  # reading a hint may have left a snapshot of the locals
        for error in errors:
            self._report(error.findings[0], at)

    def _note_unchecked(self, reason: object, at: ast.AST) -> None:
        message = f"this hint is not checked: {reason}"
        self.source.report(Finding("unwatched", message, severity="note"), at)

    def _report(self, finding: Finding, at: ast.AST) -> None:
        if isinstance(at, Function):
            at = next((p for p in parameters(at) if p.arg == finding.tensor), at)
        wrong = next((o.shape for o in finding.operands if o.remark), None)
        self.source.report(replace(finding, label=None), at, wrong)


def _scope(frame: FrameType) -> Scope:
    """Return the frame, and the functions around its definition that are still running."""
    frames, outer = [frame], frame.f_back
    while outer is not None and "<locals>" in frame.f_code.co_qualname:
        if frame.f_code.co_qualname.startswith(outer.f_code.co_qualname + "."):
            frames.append(outer)
        outer = outer.f_back
    return Scope(frame.f_globals, tuple(frames))


class Signature(_Hinted):
    """The calls of one function. Its sizes last from entry to exit, under the frame's id."""

    def __init__(self, source: WatchedSource, node: Function) -> None:
        super().__init__(source, node)
        self.contract: Contract | None = None
        self.idle = False
        self.calls: dict[int, Call] = {}

    def all(self, *operands: Any) -> tuple[Any, ...]:
        if not self.idle and not is_off():
            frame = sys._getframe(1)
            self.attempt(self.node, frame, lambda: self._enter(frame, operands))
        return ()

    def tell(self) -> None:
        if self.calls:
            self.calls.pop(id(sys._getframe(1)), None)

    def _enter(self, frame: FrameType, values: tuple[Any, ...]) -> None:
        self.contract = self.contract or self._contract(frame)
        if not self.idle:
            names = [parameter.arg for parameter in parameters(self.node)]
            self.calls[id(frame)] = Call.enter(self.contract, dict(zip(names, values, strict=True)))

    def _contract(self, frame: FrameType) -> Contract:
        contract = Contract(frame.f_code.co_qualname)
        hints = {p.arg: self.read(p.annotation, frame) for p in parameters(self.node)}
        contract.parameters = {name: node for name, node in hints.items() if node}
        streams = frame.f_code.co_flags & (inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR)
        contract.result = (None if streams else self.read(self.node.returns, frame)) or HintNode()
        has_locals = any(isinstance(node, ast.AnnAssign) for node in own_nodes(self.node))
        self.idle = not (contract.parameters or contract.result.has_arrays or has_locals)
        return contract


class ResultSite(_Hinted):
    def __init__(self, source: WatchedSource, node: ast.Return, signature: Signature) -> None:
        super().__init__(source, node)
        self.signature = signature

    def keep(self, value: Any) -> Any:
        if self.signature.calls and (call := self.signature.calls.get(id(sys._getframe(1)))):
            self.attempt(self.node, sys._getframe(1), lambda: call.leave(value))
        return value


class Local(_Hinted):
    """`Z: Float[ndarray, "n m"] = ...`, within the sizes of the call around it."""

    def __init__(
        self, source: WatchedSource, node: ast.AnnAssign, signature: Signature | None
    ) -> None:
        super().__init__(source, node)
        self.signature = signature
        self.hint: HintNode | None = None

    def keep(self, value: Any) -> Any:
        if (self.hint or not self.seen) and not is_off():
            frame = sys._getframe(1)
            self.attempt(self.node.target, frame, lambda: self._check(frame, value))
        return value

    def _check(self, frame: FrameType, value: Any) -> None:
        if not self.seen:
            self.seen.add(True)
            self.hint = self.read(self.node.annotation, frame)
        if self.hint is None:
            return
        name = self.source.text(self.node.target)
        call = self.signature.calls.get(id(frame)) if self.signature else None
        if call is None:  # at top level, or under @checked, which has the sizes
            check_value(value, ast.unparse(self.node.annotation), name, frame=frame)
        elif not call.broken:
            call.revisit(self)
            if (report := call.check(self.hint, value, name)) is not None:
                call.broken = True
                violated(report)
