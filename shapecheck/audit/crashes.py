"""Run one check under its limits, and turn whatever stops it into a finding or a reason."""

import re
import traceback
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from difflib import get_close_matches

from shapecheck.audit import habits
from shapecheck.audit.bench import CRASHED, Bench, Outcome, Probe
from shapecheck.discovery import Function, LearnerError, NotFollowedError, UnboundError
from shapecheck.findings import Finding
from shapecheck.isolation import Frame, ProcessRefusedError, Stopped
from shapecheck.source import MissingPackage
from shapecheck.tracing import observing

_ADVICE = {
    "timeout": "look for a loop whose condition never changes",
    "exited": "take out the call to exit, and return a value",
    "asks-for-input": "take out the call to input(), and pass the value as an argument",
    "out-of-memory": "look for an array or a list that grows without end",
    "output-flood": "take the print out of the loop",
}
_SHAPE_WORDS = (
    "broadcast",
    "not aligned",
    "mismatch in its core",
    "reshape",
    "dimension",
    "boolean index",
)


def guarded(bench: Bench, function: Function | None, probe: Probe) -> Outcome:
    """`function` answers for the check, unless the traceback shows a better place."""
    try:
        return probe()
    except Stopped as stop:
        if bench.outline.limited is nullcontext:  # the limit is our caller's
            raise
        subject = _culprit(bench, stop.frames) or function
        finding = Finding(
            stop.rule, f"{subject or 'the code'} {stop.message}", help=_ADVICE.get(stop.rule)
        )
        return Outcome([_placed(bench, finding, stop.frames, function)], None, CRASHED, True, True)
    except UnboundError as error:
        return Outcome(reason=str(error), crashed=True)
    except LearnerError as error:
        return traced(bench, explain(bench, error, function), error.__cause__, probe)


def traced(
    bench: Bench, outcome: Outcome, error: BaseException | None, again: Callable[[], object]
) -> Outcome:
    """Run it once more under the instrumenter, which shows the operands of a shape error."""
    finding = outcome.errors[0] if outcome.errors and bench.explains else None
    function = _culprit(bench, frames_of(error))
    if not (finding and finding.rule == "shape-mismatch" and function and function.node):
        return outcome
    with observing([(function.value, function.node)]) as recorder, suppress(LearnerError):
        again()
    for seen in reversed(recorder.findings):
        if seen.severity == "error" and seen.line == finding.line and seen.operands:
            seen = replace(
                seen,
                function=finding.function,
                file=finding.file,
                cell=finding.cell,
                source=finding.source,
            )
            return replace(outcome, findings=[seen])
    return outcome


def explain(bench: Bench, error: LearnerError, function: Function | None) -> Outcome:
    cause = error.__cause__
    if isinstance(cause, MemoryError):
        finding = bench.finding(
            "out-of-memory",
            f"{function or 'the code'} ran out of memory",
            function,
            _ADVICE["out-of-memory"],
        )
    elif isinstance(cause, ImportError | OSError) and not isinstance(cause, ProcessRefusedError):
        needs = (
            str(cause)
            if isinstance(cause, MissingPackage)
            else f"the code needs something that is not here ({cause})"
        )
        return Outcome(reason=needs, crashed=True)
    elif isinstance(cause, NotFollowedError):
        return Outcome(
            reason="the training step does not take the same course each time", crashed=True
        )
    elif _is_in_substitute(cause):
        return Outcome(
            reason="it cannot be tried until the functions that it calls are mended", crashed=True
        )
    elif not bench.explains:
        finding = Finding(error.rule, "")
    elif isinstance(cause, Exception):
        finding = _raised(bench, cause, function)
    else:
        plain = bench.finding(error.rule, f"{function or 'the code'} {error.message}", function)
        finding = (function and habits.unfinished(bench, function)) or plain
    return Outcome([finding], distance=CRASHED + 1 / (1 + _reached(bench, cause)), crashed=True)


def _is_in_substitute(error: BaseException | None) -> bool:
    """Ours may not suit the caller's conventions, but shapes that do not fit are the caller's."""
    files = [file for file, _, _ in frames_of(error)]
    return (
        bool(files) and files[-1].endswith("substitutes.py") and not isinstance(error, ValueError)
    )


def frames_of(error: BaseException | None) -> list[Frame]:
    walked = traceback.walk_tb(error.__traceback__ if error else None)
    return [(frame.f_code.co_filename, line, frame.f_code.co_name) for frame, line in walked]


def _reached(bench: Bench, error: BaseException | None) -> int:
    """A later line is a little closer to working."""
    return sum(
        line for file, line, _ in frames_of(error) if bench.outline.program.place(file, line)
    )


def _blamed(bench: Bench, frames: Sequence[Frame]) -> Frame | None:
    """The innermost of the learner's frames, passing over helpers that are known to be right."""
    own = [frame for frame in frames if bench.outline.program.place(*frame[:2])]
    doubtful = [frame for frame in own if bench.outline.holding(*frame[:2]) not in bench.verified]
    return (doubtful or own)[-1] if own else None


def _culprit(bench: Bench, frames: Sequence[Frame]) -> Function | None:
    frame = _blamed(bench, frames)
    return bench.outline.holding(*frame[:2]) if frame else None


def _placed(
    bench: Bench, finding: Finding, frames: Sequence[Frame], function: Function | None
) -> Finding:
    frame = _blamed(bench, frames)
    place = frame and bench.outline.program.place(*frame[:2])
    if not frame or not place:
        return bench.at(finding, function)
    culprit = _culprit(bench, frames)
    return replace(finding, function=(culprit and repr(culprit)) or None, **place._asdict())


def _raised(bench: Bench, error: Exception, function: Function | None) -> Finding:
    program, frames = bench.outline.program, frames_of(error)
    culprit = _culprit(bench, frames) or function
    missing = (
        getattr(error, "name", None) if isinstance(error, NameError | AttributeError) else None
    )
    for piece in program.broken:
        if missing and any(name.rpartition(".")[2] == missing for name in piece.names):
            return piece.finding
    if culprit and (gap := habits.unfinished(bench, culprit)):
        return gap
    if culprit and isinstance(error, NameError) and missing in program.script_variables:
        return habits.leak(bench, culprit, str(missing))
    subject, text = culprit or "the code", " ".join(str(error).split())[:300]
    if isinstance(error, NameError) and missing:
        known = [*(culprit.value.__code__.co_varnames if culprit else ()), *program.definitions]
        similar = get_close_matches(missing, known, 1)
        advice = (
            f"did you mean {similar[0]}?"
            if similar
            else f"define or import {missing} before it is used"
        )
        finding = Finding(
            "undefined-name", f"{subject} uses {missing}, which is not defined", help=advice
        )
    elif isinstance(error, AttributeError) and missing and _is_never_set(bench, error.obj, missing):
        similar = get_close_matches(missing, dir(error.obj), 1)
        advice = f"did you mean {similar[0]}?" if similar else f"set {missing} before it is used"
        message = f"{subject} uses .{missing}, which no {type(error.obj).__name__} has"
        finding = Finding("undefined-name", message, help=advice)
    elif isinstance(error, AssertionError):
        advice = "either the value or the assert is wrong: print the shapes that it compares"
        finding = Finding(
            "failed-assert",
            f"an assert in {subject} fails",
            help=advice,
            notes=(text,) if text else (),
        )
    elif isinstance(error, ValueError | IndexError) and any(w in text for w in _SHAPE_WORDS):
        advice = (
            "write down each array's shape on this line; `shapecheck dims` prints the right ones"
        )
        finding = Finding(
            "shape-mismatch", f"the shapes do not fit in {subject}", help=advice, notes=(text,)
        )
    else:
        finding = Finding("function-raised", f"{subject} raises {type(error).__name__}: {text}")
    return _placed(bench, finding, frames, function)


def _is_never_set(bench: Bench, owner: object, name: str) -> bool:
    """Nothing in the program gives the learner's object this attribute, however it is called."""
    sets = re.compile(rf"\.{re.escape(name)}\b[^=(\n]*=(?!=)|setattr|__dict__|__getattr__")
    is_own = (
        type(owner) in bench.outline.classes and type(owner).__mro__[-2] in bench.outline.classes
    )
    return is_own and not any(sets.search(unit.text) for unit in bench.outline.program.units)
