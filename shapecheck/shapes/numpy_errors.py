"""A ShapeError for shapes that NumPy, or the code's own assert, refuses within a checked call."""

import ast
import linecache
from collections.abc import Iterator
from functools import lru_cache
from traceback import walk_tb
from types import FrameType

from shapecheck.findings import Check, Finding, Operand, Report, ShapeError
from shapecheck.shapes.call import Call
from shapecheck.shapes.frames import FrameView
from shapecheck.shapes.refusals import Refusal, refusal_in
from shapecheck.shapes.spec import Named
from shapecheck.shapes.tracebacks import is_wrapper

_MOST_ARRAYS = 8


class ExplainedError(ShapeError):
    """It is also of the `original` error's type, so that an `except` for that still applies."""

    original: BaseException

    def __reduce__(self) -> tuple[type, tuple[Report]]:
        return ShapeError, (self.report,)


_KINDS: dict[type, type[ExplainedError]] = {
    kind: type("ShapeError", (ExplainedError, kind), {"__module__": "shapecheck"})
    for kind in (ValueError, IndexError, AssertionError)
}


def may_be_about_shapes(error: BaseException) -> bool:
    """Return whether its source is worth reading."""
    return type(error) is AssertionError or refusal_in(error) is not None


def explained(error: BaseException, call: Call) -> ExplainedError | None:
    """Return the error with the arrays on its line and the call's sizes, if it is about shapes."""
    frame, line = [each for each in walk_tb(error.__traceback__) if not _is_library(each[0])][-1]
    statement = statement_at(frame, line)
    words = statement and _words(error, statement)
    if not statement or not words:
        return None
    function = frame.f_code.co_qualname.partition(".<locals>.<")[0].rpartition("<locals>.")[2]
    sizes = [f"{name} = {size}" for name, size in call.readings[0].items() if name.isidentifier()]
    notes = [str(error).strip(), sizes and f"in {call.contract.name}(), {', '.join(sizes)}"]
    operands = dict.fromkeys(_operands(statement, FrameView(frame), call))
    finding = Finding(
        "shape-mismatch",
        f"{words[0]} in {function}()",
        help=words[1],
        function=function,
        file=frame.f_code.co_filename,
        line=line,
        source=linecache.getline(frame.f_code.co_filename, line).rstrip(),
        operands=tuple(operands)[:_MOST_ARRAYS],
        notes=tuple(note for note in notes if isinstance(note, str) and note),
    )
    refused = _KINDS[type(error)](Report(function, (Check("shapes", "fail"),), (finding,)))
    refused.original = error
    for note in getattr(error, "__notes__", ()):
        refused.add_note(note)
    return refused.with_traceback(error.__traceback__)


def _is_library(frame: FrameType) -> bool:
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    return package in ("numpy", "shapecheck") and not is_wrapper(frame)


def statement_at(frame: FrameType, line: int) -> ast.stmt | None:
    """Return the innermost statement on a line of the frame's file."""
    text = "".join(linecache.getlines(frame.f_code.co_filename, frame.f_globals))
    return next(
        (
            node
            for node in reversed(_statements(text))
            if node.lineno <= line <= (node.end_lineno or 0)
        ),
        None,
    )


@lru_cache(maxsize=1)
def _statements(text: str) -> list[ast.stmt]:
    try:
        return [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.stmt)]
    except SyntaxError:  # the file has changed since it was loaded
        return []


def _expressions(node: ast.AST) -> Iterator[ast.AST]:
    """Yield a node's parts, but not the statements in its body."""
    return (part for part in ast.iter_child_nodes(node) if not isinstance(part, ast.stmt))


def _words(error: BaseException, statement: ast.stmt) -> tuple[str, str] | None:
    """Return the headline and the help, or None for an error that is not about shapes."""
    nodes = [node for part in _expressions(statement) for node in ast.walk(part)]
    reads_shape = any(getattr(node, "attr", None) in ("shape", "ndim") for node in nodes)
    advice = "the mistake is on this line, or where one of these arrays was made"
    if isinstance(statement, ast.Raise):
        return None
    if isinstance(error, AssertionError):
        is_about_shapes = isinstance(statement, ast.Assert) and reads_shape
        return ("an assert about shapes fails", advice) if is_about_shapes else None
    refusal = refusal_in(error)
    if refusal is Refusal.PAST_AN_AXIS:
        advice = "either the index is too large, or the array's axes are not the ones you expect"
        return "an index is past the end of an axis", advice
    if refusal and (refusal.is_clash or reads_shape):
        return "the shapes do not fit", advice
    return None


def _operands(node: ast.AST, view: FrameView, call: Call) -> Iterator[Operand]:
    """Yield the arrays that can be read without running any code."""
    for part in _expressions(node):
        if (shape := view.shape(part)) is None:
            yield from _operands(part, view, call)
            continue
        specs = {seen.spec for seen in call.witnesses(call.readings[0]) if seen.shape == shape}
        axes = specs.pop().axes if len(specs) == 1 else ()
        names = tuple(axis.name or "" if isinstance(axis, Named) else "" for axis in axes)
        yield Operand(ast.unparse(part), shape, axes=names)
