"""Explain a shape error that NumPy raised, from its traceback and the shapes that were seen."""

import ast
import traceback
from collections.abc import Iterator
from itertools import islice
from types import TracebackType
from typing import Any

from shapecheck.clues import Clue
from shapecheck.findings import CheckError, Finding, Operand, Shape
from shapecheck.shapes.frames import FrameView, shape_in
from shapecheck.shapes.numpy_errors import ExplainedError
from shapecheck.shapes.refusals import Refusal, refusal_in
from shapecheck.shapes.tracebacks import entries
from shapecheck.source.syntax import position
from shapecheck.tracing import operations as ops
from shapecheck.tracing.causes import OperandPart, cause
from shapecheck.tracing.watched import WatchedSource, source_of

_FALLIBLE = (ast.BinOp, ast.Compare, ast.AugAssign, ast.Call, ast.Subscript, ast.Tuple)


def explain(error: BaseException) -> Finding | None:
    """Return the finding for shapes that watched code gave NumPy, and that it refused."""
    error = error.original if isinstance(error, ExplainedError) else error
    refusal = None if isinstance(error, CheckError) else refusal_in(error)
    if refusal is None or refusal is Refusal.PAST_AN_AXIS:  # which is about an index's value
        return None
    said = traceback.format_exception_only(error)[0].strip()
    own = [entry for entry, module in entries(error) if module.partition(".")[0] != "numpy"]
    source = source_of(own[-1].tb_frame.f_code) if own else None
    if source is None or (node := _failing_node(source, own[-1])) is None:
        return None
    view = FrameView(own[-1].tb_frame)
    return source.safely(node, lambda: _describe(source, view, node, refusal, said))


def attach(error: BaseException, finding: Finding) -> None:
    """Put the explanation under the traceback. The exception keeps its type and its message."""
    if (text := f"\n{finding}") not in getattr(error, "__notes__", ()):
        error.add_note(text)


def _failing_node(source: WatchedSource, entry: TracebackType) -> ast.AST | None:
    at = next(islice(entry.tb_frame.f_code.co_positions(), entry.tb_lasti // 2, None))
    # A method call over several lines is placed at the method's name, so only its end agrees.
    ending = [
        node
        for node in ast.walk(source.tree)
        if isinstance(node, _FALLIBLE) and position(node)[1::2] == at[1::2]
    ]
    exact = [node for node in ending if position(node) == at]
    return next(iter(exact or [n for n in ending if isinstance(n, ast.Call)]), None)


def _describe(
    source: WatchedSource, view: FrameView, node: ast.AST, refusal: Refusal, said: str
) -> Finding | None:
    parts = [part for operand in _operands(source, node) for part in _parts(source, view, operand)]
    if not parts:
        return None
    message, advice, clashing = cause(source, node, parts, refusal)
    operands = [
        Operand(p.text, p.shape, clashing_axes=axes)
        for p, axes in zip(parts, clashing, strict=True)
    ]
    finding = Finding(
        "shape-crash", message, help=advice, operands=tuple(operands), notes=(Clue(said),)
    )
    return None if source.ignores(node, finding.rule) else source.place(finding, node)


def _operands(source: WatchedSource, node: ast.AST) -> Iterator[ast.expr]:
    assigned = source.parents.get(node)
    stored = assigned.value if isinstance(assigned, ast.Assign) else None
    if operation := ops.operation(node):
        yield from operation.operands
    elif isinstance(node, ast.Call):
        for argument in ops.arguments(node):
            yield from argument.elts if isinstance(argument, ast.Tuple | ast.List) else [argument]
    elif isinstance(node, ast.Subscript):
        if stored and isinstance(node.ctx, ast.Store):
            yield from (node, stored)
        yield _whose_shape(node.value) or node.value
        yield from node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
    elif stored and (array := _whose_shape(stored)):
        yield array


def _whose_shape(node: ast.expr) -> ast.expr | None:
    return node.value if isinstance(node, ast.Attribute) and node.attr == "shape" else None


def shapes_in(value: Any) -> Shape | list[Shape | None] | None:
    """Return the shape of an array, or of each of the first items of a list."""
    return list(map(shape_in, value[:8])) if type(value) in (list, tuple) else shape_in(value)


def _parts(source: WatchedSource, view: FrameView, node: ast.expr) -> list[OperandPart]:
    """Return the array that an operand was, or each array of a list."""
    shape = source.shapes[node] if node in source.shapes else shapes_in(view.value(node))
    text = source.text(node)
    if isinstance(shape, list):
        return [OperandPart(node, f"{text}[{i}]", s) for i, s in enumerate(shape) if s is not None]
    return [] if shape is None else [OperandPart(node, text, shape)]
