"""Let a loaded function follow some edits for a while."""

import ast
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from types import CodeType, FunctionType
from typing import Any

from shapecheck.repair.draft import Splice
from shapecheck.repair.region import Region
from shapecheck.source.syntax import nested_code


@contextmanager
def edited_function(
    function: FunctionType | None, region: Region, splices: Iterable[Splice]
) -> Iterator[bool]:
    """Yield whether the edits could be made: they may not parse, or it may be a closure."""
    code = None
    with suppress(SyntaxError):
        name = (region.function or "").rpartition(".")[2]
        code = function_code(
            region.parsed(region.node, splices), name, region, region.unit.filename
        )
    if not function or not code or code.co_freevars != function.__code__.co_freevars:
        yield False
        return
    original, function.__code__ = function.__code__, code
    try:
        yield True
    finally:
        function.__code__ = original


def function_code(
    body: list[ast.stmt], name: str, region: Region, filename: str
) -> CodeType | None:
    """Return the code of a function that `body` defines, as it would be in the region's class.

    The class matters to `super()` and to private names.
    """
    for owner in (region.function or "").split(".")[-2:-1]:
        holder: Any = ast.parse(f"class {owner}: pass").body[0]
        holder.body, body = body, [holder]
    module = compile(ast.Module(body, []), filename, "exec", dont_inherit=True)
    return next((code for code in nested_code(module) if code.co_name == name), None)
