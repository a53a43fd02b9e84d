"""Where in the user's code a finding points."""

import inspect
import linecache
import re
import traceback
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from types import CodeType, FunctionType
from typing import Any

from shapecheck.findings import Finding
from shapecheck.gradients.closures import reachable

_Place = tuple[CodeType, int, tuple[int, int]]  # a line, and the columns to underline
_NO_FORMULA = re.compile(r"""[\w.\[\]"']+|(np\.)?(zeros|empty)\w*\(.*""")


def _is_users(module: object) -> bool:
    return str(module).partition(".")[0] not in ("numpy", "shapecheck")


def _code(function: Any) -> CodeType | None:
    while isinstance(function, partial):
        function = function.func
    if not inspect.isroutine(function):
        function = type(function).__call__
    function = inspect.unwrap(function)
    is_users = _is_users(getattr(function, "__module__", None))
    return getattr(function, "__code__", None) if is_users else None


def function_name(function: Callable[..., Any]) -> str | None:
    code = _code(function)
    return code.co_name if code and code.co_name != "<lambda>" else None


def _label_as_note(finding: Finding) -> Finding:
    return replace(finding, label=None, notes=(*filter(None, [finding.label]), *finding.notes))


def _at(finding: Finding, code: CodeType, line: int) -> Finding:
    source = linecache.getline(code.co_filename, line).rstrip() or None
    name = None if code.co_name.startswith("<") else code.co_name
    if finding.span is None:
        finding = _label_as_note(finding)
    return replace(finding, file=code.co_filename, line=line, source=source, function=name)


def _assignments(code: CodeType, key: str) -> Iterator[_Place]:
    """The lines that compute `key`, `self.key` or `grads["key"]`, with their right-hand sides."""
    target = rf"""(?:\w+\.)?{re.escape(key)}|\w+\[f?["']{re.escape(key)}(?![A-Za-z0-9])[^\]]*\]"""
    pattern = re.compile(rf"\s*(?:{target})\s*[-+*/]?=(?!=)\s*([^#]*[^#\s])")
    for line in sorted({line for *_, line in code.co_lines() if line}):
        match = pattern.match(linecache.getline(code.co_filename, line))
        if match and not _NO_FORMULA.fullmatch(match[1]):
            yield code, line, match.span(1)


def _assignment(function: Callable[..., Any], tensor: str) -> _Place | None:
    """The one line, in the function or in those that it calls, that computes db2 or else db."""
    called = (value for value in reachable(function) if isinstance(value, FunctionType))
    codes = dict.fromkeys(filter(None, map(_code, (function, *called))))
    name = tensor.rpartition(".")[2].partition("[")[0]
    for key in dict.fromkeys((name, name.rstrip("0123456789"))):
        if places := [place for code in codes for place in _assignments(code, key)]:
            return places[0] if len(places) == 1 else None
    return None


def in_function(finding: Finding, function: Callable[..., Any], assignment: bool) -> Finding:
    """Point at the function, or with `assignment` at the line that computes the tensor."""
    code = _code(function)
    if code is None:
        return _label_as_note(finding)
    if assignment and finding.tensor and (place := _assignment(function, finding.tensor)):
        return _at(replace(finding, span=place[2]), *place[:2])
    return _at(finding, code, code.co_firstlineno)


def at_raise(finding: Finding, error: BaseException) -> Finding:
    """Point at the last line of the traceback that is neither NumPy's nor ours."""
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if _is_users(frame.f_globals.get("__name__")):
            return _at(finding, frame.f_code, line)
    return finding
