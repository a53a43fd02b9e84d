"""New code for functions that already exist, from the tree of their file."""

import __future__

import ast
import linecache
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import CodeType, FunctionType

from shapecheck.recording.rewriter import Rewriter
from shapecheck.source.syntax import nested_code, spans
from shapecheck.tracing.rewrite import WatchRewriter
from shapecheck.tracing.watched import WatchedSource
from shapecheck.tracing.watcher import Watcher


def recompiled(
    codes: Sequence[CodeType], tree: ast.Module, rewriter: Rewriter | None = None
) -> list[CodeType | None]:
    """Return what `tree` compiles to in the place of each code object, if it has that function.

    Whole top-level statements are compiled, since closures and private names need their scopes.
    """
    lines = [code.co_firstlineno for code in codes]
    parts = [(node, [node, *getattr(node, "decorator_list", ())]) for node in tree.body]
    around = ast.Module([n for n, own in parts if any(spans(p, l) for p in own for l in lines)], [])
    flags = (
        codes[0].co_flags & __future__.annotations.compiler_flag | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    )
    around = rewriter.rewrite(around) if rewriter else around
    whole = compile(around, codes[0].co_filename, "exec", flags, dont_inherit=True)
    found = {_identity(c): c for c in nested_code(rewriter.link(whole) if rewriter else whole)}
    return [found.get(_identity(code)) for code in codes]


def _identity(code: CodeType) -> tuple[object, ...]:
    return code.co_qualname, code.co_firstlineno, code.co_freevars


@contextmanager
def observing(function: FunctionType, tree: ast.Module) -> Iterator[Watcher]:
    """Watch a function in silence, until the block ends.

    The watcher's `findings` are the silent bugs, and the explanation of a shape error that left it.
    """
    code, watcher = function.__code__, Watcher()
    source = WatchedSource(tree, linecache.getlines(code.co_filename), code.co_filename, watcher)
    function.__code__ = recompiled([code], tree, WatchRewriter(source, exits=True))[0] or code
    try:
        yield watcher
    finally:
        function.__code__ = code
