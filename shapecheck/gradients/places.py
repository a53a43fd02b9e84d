"""Where in the user's code a finding points."""

import inspect
import linecache
import re
import traceback
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from types import CodeType
from typing import Any

from shapecheck.findings import Finding


def _code(function: Any) -> CodeType | None:
    while isinstance(function, partial):
        function = function.func
    if not inspect.isroutine(function):
        function = type(function).__call__
    return getattr(inspect.unwrap(function), "__code__", None)


def function_name(function: Callable[..., Any]) -> str | None:
    code = _code(function)
    return code.co_name if code and code.co_name != "<lambda>" else None


def _at(finding: Finding, code: CodeType, line: int) -> Finding:
    source = linecache.getline(code.co_filename, line).rstrip() or None
    name = None if code.co_name.startswith("<") else code.co_name
    if source is None and finding.label:
        finding = replace(finding, label=None, notes=(finding.label, *finding.notes))
    return replace(finding, file=code.co_filename, line=line, source=source, function=name)


def _assignment(code: CodeType, tensor: str) -> tuple[int, tuple[int, int]] | None:
    """The one line that sets `db2`, `grads["db2"]` or else `db`, and its right-hand side."""
    numbers = sorted({line for *_, line in code.co_lines() if line})
    lines = [(number, linecache.getline(code.co_filename, number).rstrip()) for number in numbers]
    name = tensor.rpartition(".")[2].partition("[")[0]
    for key in dict.fromkeys(map(re.escape, (name, name.rstrip("0123456789")))):
        target = rf"""\s*(?:(?:\w+\.)?{key}|\w+\[f?["']{key}(?![A-Za-z0-9])[^=]*\])"""
        pattern = re.compile(rf"{target}\s*[-+*/]?=(?!=)\s*([^#]*[^#\s])")
        hits = [(number, match.span(1)) for number, text in lines if (match := pattern.match(text))]
        if hits:
            return hits[0] if len(hits) == 1 else None
    return None


def in_function(finding: Finding, function: Callable[..., Any], assignment: bool) -> Finding:
    """Point at the function, or with `assignment` at the line in it that sets the tensor."""
    code = _code(function)
    if code is None:
        return replace(finding, label=None, notes=(*filter(None, [finding.label]), *finding.notes))
    if assignment and finding.tensor and (hit := _assignment(code, finding.tensor)):
        return _at(replace(finding, span=hit[1]), code, hit[0])
    return _at(finding, code, code.co_firstlineno)


def at_raise(finding: Finding, error: BaseException) -> Finding:
    """Point at the last line of the traceback that is neither NumPy's nor ours."""
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if str(frame.f_globals.get("__name__")).split(".")[0] not in ("numpy", "shapecheck"):
            return _at(finding, frame.f_code, line)
    return finding
