"""The words for an exception in the learner's code."""

from __future__ import annotations

import ast
from dataclasses import replace
from difflib import get_close_matches
from traceback import walk_tb
from types import FrameType

from shapecheck.clues import Clue
from shapecheck.diagnosis.blanks import blank_behind
from shapecheck.diagnosis.places import function_at, placed
from shapecheck.drivers import Execution
from shapecheck.drivers.crashes import learners_frames
from shapecheck.drivers.unavoidable import kept_none
from shapecheck.findings import Finding
from shapecheck.isolation import Stopped
from shapecheck.shapes.refusals import refusal_in
from shapecheck.source import Unit
from shapecheck.source.records import syntax_error

_LIMIT_ADVICE = {
    "timeout": "look for a loop whose condition never changes",
    "exited": "take out the call to exit, and return a value",
    "asks-for-input": "take out the call to input(), and pass the value as an argument",
    "out-of-memory": "look for an array or a list that grows without end",
    "output-flood": "take the print out of the loop",
}
_LONGEST_TEXT = 300


def explained(error: BaseException, execution: Execution) -> Finding:
    """Return the finding for an exception, at the innermost of the learner's lines."""
    if blank := blank_behind(error, execution.trees):
        return _on_line(NotImplementedError(), execution.units[blank[0]], blank[1])
    if kept := kept_none(error, execution):
        unit, call = execution.units[kept[0]], kept[1]
        message = f"{ast.unparse(call.func)} works in place, and its result is None"
        advice = Clue(
            "call it on a line of its own, and go on with the array or list that it changed"
        )
        finding = Finding("function-raised", message, help=advice)
        return placed(finding, unit, call, function_at(unit, call.lineno))
    for frame in reversed(learners_frames(error, execution.units)):
        if not frame.place.file.startswith("<"):  # which would be a driver of ours
            return _on_line(error, execution.units[frame.filename], frame.place.line)
    return described(error, "the script")


def _on_line(error: BaseException, unit: Unit, line: int) -> Finding:
    function = function_at(unit, line)
    finding = described(error, function or "the script")
    return replace(finding, function=function, **unit.place(line)._asdict())


def described(error: BaseException, subject: str) -> Finding:
    """Return the finding for an exception that `subject` raised, with no place yet."""
    if isinstance(error, Stopped):
        return Finding(error.rule, f"{subject} {error.message}", help=_LIMIT_ADVICE.get(error.rule))
    text = " ".join(str(error).split())[:_LONGEST_TEXT]
    if isinstance(error, SyntaxError):
        return syntax_error(error.msg or text)
    if isinstance(error, NameError | AttributeError) and error.name:
        return _undefined(error, error.name, subject)
    if isinstance(error, NotImplementedError):
        advice = Clue("write the rest of it, and run the check again")
        return Finding("unfinished", f"{subject} is not finished", help=advice)
    if isinstance(error, AssertionError):
        advice = Clue("either the value or the assert is wrong: print the shapes that it compares")
        notes = (Clue(text),) if text else ()
        return Finding("failed-assert", f"an assert in {subject} fails", help=advice, notes=notes)
    if (refusal := refusal_in(error)) and refusal.is_clash:
        advice = Clue(
            "write down each array's shape on this line; `shapecheck dims` prints the right ones"
        )
        return Finding(
            "shape-mismatch",
            f"the shapes do not fit in {subject}",
            help=advice,
            notes=(Clue(text),),
        )
    return Finding("function-raised", f"{subject} raises {type(error).__name__}: {text}")


def _undefined(error: NameError | AttributeError, name: str, subject: str) -> Finding:
    if isinstance(error, AttributeError):
        owner = getattr(error.obj, "__name__", None) or f"this {type(error.obj).__name__}"
        message, known = f"{subject} uses .{name}, which {owner} does not have", dir(error.obj)
    else:
        frame: FrameType = [*walk_tb(error.__traceback__)][-1][0]
        message = f"{subject} uses {name}, which is not defined"
        known = [*frame.f_locals, *frame.f_globals]
    similar = get_close_matches(name, known, 1)
    advice = f"did you mean {similar[0]}?" if similar else Clue(f"set {name} before it is used")
    return Finding("undefined-name", message, help=advice)
