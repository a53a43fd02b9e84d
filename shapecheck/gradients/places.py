"""Point a finding at the user's code: a function, an assignment, or what a recording blames."""

import inspect
import linecache
import re
import traceback
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from types import CodeType
from typing import Any

from shapecheck.findings import Finding, Report, Suspect
from shapecheck.gradients.problem import Functions
from shapecheck.gradients.state import State
from shapecheck.isolation import WorkerError, run_on_copy

_JOB = "shapecheck.engine.lines:blamed"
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
    """Yield the right-hand sides that compute `key`, `self.key` or `grads["key"]`."""
    target = rf"""(?:\w+\.)?{re.escape(key)}|\w+\[f?["']{re.escape(key)}(?![A-Za-z0-9])[^\]]*\]"""
    pattern = re.compile(rf"\s*(?:{target})\s*[-+*/]?=(?!=)\s*([^#]*[^#\s])")
    for line in sorted({line for *_, line in code.co_lines() if line}):
        match = pattern.match(linecache.getline(code.co_filename, line))
        if match and not _NO_FORMULA.fullmatch(match[1]):
            yield code, line, match.span(1)


def _assignment(function: Callable[..., Any], tensor: str) -> _Place | None:
    """Return the one line, in the function or those that it calls, that makes db2 or else db."""
    called = State({}, (function,)).functions
    codes = dict.fromkeys(filter(None, map(_code, (function, *called))))
    name = tensor.rpartition(".")[2].partition("[")[0]
    for key in dict.fromkeys((name, name.rstrip("0123456789"))):
        if places := [place for code in codes for place in _assignments(code, key)]:
            return places[0] if len(places) == 1 else None
    return None


def in_function(
    finding: Finding, function: Callable[..., Any], assignment: bool = False
) -> Finding:
    """Return it at the function, or with `assignment` at the line that computes its tensor."""
    code = _code(function)
    if code is None:
        return _label_as_note(finding)
    if assignment and finding.tensor and (place := _assignment(function, finding.tensor)):
        return _at(replace(finding, span=place[2]), *place[:2])
    return _at(finding, code, code.co_firstlineno)


def at_raise(finding: Finding, error: BaseException) -> Finding:
    """Return it at the last line of the traceback that is neither NumPy's nor ours."""
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if _is_users(frame.f_globals.get("__name__")):
            return _at(finding, frame.f_code, line)
    return finding


def at_faulty_lines(report: Report, functions: Functions, parameters: Any, seed: int) -> Report:
    """Return the report with its errors at the lines that a recording, made on a copy, blames."""
    shapes = {row.tensor: list(row.shape) for row in report.gradients if row.status == "fail"}
    unplaced = {e: shapes[e.tensor] for e in report.errors if e.span is None and e.tensor in shapes}
    try:
        causes = run_on_copy(_JOB, (functions, parameters), {"seed": seed}) if unplaced else []
    except WorkerError:  # the verdict needs no line
        return report

    def moved(finding: Finding) -> Finding:
        own = [cause for cause in causes if unplaced.get(finding) in cause["shapes"]]
        first = [cause for cause in own if cause["shapes"][0] == unplaced[finding]] or own
        return _at_cause(finding, first[0]) if len(first) == 1 else finding

    return replace(report, findings=tuple(map(moved, report.findings))) if causes else report


def _at_cause(finding: Finding, cause: dict[str, Any]) -> Finding:
    (file, line), *others = cause["lines"]
    return replace(
        finding,
        file=file,
        line=line,
        function=cause["function"],
        source=linecache.getline(file, line).rstrip() or None,
        span=cause["span"] and tuple(cause["span"]),
        notes=(*cause["chain"], *finding.notes),
        suspects=tuple(Suspect(f, None, n) for f, n in cause["lines"] if others),
    )
