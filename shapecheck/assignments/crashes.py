"""Turn whatever stopped a call into a finding, or into the reason why nothing was decided."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace

from shapecheck.assignments.functions import DeclaredFunction, LoadedCode
from shapecheck.assignments.leaked_globals import leak
from shapecheck.assignments.lines import at_function
from shapecheck.assignments.unfinished import unfinished
from shapecheck.assignments.verdicts import Verdict, failed
from shapecheck.diagnosis.crashes import described
from shapecheck.drivers.crashes import learners_frames
from shapecheck.findings import Finding
from shapecheck.isolation import ProcessRefusedError, Stopped


def explain(
    code: LoadedCode,
    error: BaseException,
    function: DeclaredFunction,
    trusted: Collection[DeclaredFunction],
    again: Callable[[], object],
) -> Verdict:
    """Return the verdict on `function`, whose call raised, and which `again` repeats.

    A crash in a trusted helper is its caller's.
    """
    if isinstance(error, ImportError | OSError) and not isinstance(error, ProcessRefusedError):
        return Verdict(reason=f"the code needs something that is not here ({error})")
    frames = learners_frames(error, code.by_filename)
    doubtful = [frame for frame in frames if code.holding(frame) not in trusted]
    frame = next(reversed(doubtful or frames), None)
    culprit = (frame and code.holding(frame)) or function
    if not isinstance(error, Stopped) and (cause := _cause(code, error, culprit)):
        return failed(cause)
    finding = at_function(described(error, culprit.name), culprit)
    finding = replace(finding, **frame.place._asdict()) if frame else finding
    return failed(_with_operands(code, finding, again))


def _with_operands(code: LoadedCode, finding: Finding, again: Callable[[], object]) -> Finding:
    """A shape error with its operands, which one more run under the instrumenter shows."""
    function = code.functions.get(finding.function or "")
    if finding.rule != "shape-mismatch" or function is None or function.unit is None:
        return finding
    from shapecheck.tracing.recompile import observing  # code that runs pays nothing for it

    with observing(function.body, function.unit.tree) as watcher, suppress(Exception, Stopped):
        again()
    for seen in reversed(watcher.findings):
        if seen.severity == "error" and seen.line == finding.line and seen.operands:
            place = {"file": finding.file, "cell": finding.cell, "source": finding.source}
            return replace(seen, function=function.name, **place)  # type: ignore[arg-type]
    return finding


def _cause(code: LoadedCode, error: BaseException, culprit: DeclaredFunction) -> Finding | None:
    """What lies behind the crash: unreadable code, a gap, or a variable of the script."""
    missing = error.name if isinstance(error, NameError | AttributeError) else None
    for piece in code.broken:
        if any(name.rpartition(".")[2] == missing for name in piece.names):
            return piece.finding
    if gap := unfinished(culprit):
        return gap
    if isinstance(error, NameError) and missing and missing in code.script_variables:
        return leak(code, culprit, missing)
    return None
