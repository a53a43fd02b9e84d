"""Try each driver in turn, until every subject of a file has had its chance.

The searches are imported where they are needed, since importing them takes as long as a check.
"""

from __future__ import annotations

import gc
from dataclasses import dataclass, field, replace

from shapecheck.diagnosis.crashes import explained
from shapecheck.drivers import Execution
from shapecheck.findings import Finding
from shapecheck.isolation import Steps
from shapecheck.subjects.authored import Authored, as_note, authored
from shapecheck.subjects.course import course_of, with_course
from shapecheck.subjects.crashes import NetworkCode
from shapecheck.subjects.prefilters import (
    has_deep_layers,
    has_own_layers,
    has_unrun_mathematics,
    may_have_pairs,
)
from shapecheck.subjects.programs import SCRIPT_SECONDS, Program
from shapecheck.subjects.reasons import left_out, unexamined, unreadable
from shapecheck.subjects.results import STAGES, Result
from shapecheck.subjects.runs import Runner


@dataclass
class Examination:
    entry: str
    runner: Runner
    execution: Execution  # of the entry itself
    results: list[Result] = field(default_factory=list)
    notes: list[Finding] = field(default_factory=list)  # about the file as a whole


def examine(program: Program, steps: Steps, seed: int, entry: str) -> Examination:
    """Return a file's subjects, without the scripts beside it if they take all the memory."""
    is_frugal = has_deep_layers(program.project, entry)
    try:
        return _with_retry(Runner(program, steps, seed, is_frugal), entry)
    except MemoryError:
        pass  # its traceback holds the recordings
    gc.collect()
    if program.is_live or not program.scripts(entry):
        raise MemoryError
    return _examined(Runner(program, steps, seed, is_frugal, records_scripts=False), entry)


def _with_retry(runner: Runner, entry: str) -> Examination:
    """Return the examination, with a large training recorded if its layers decide nothing."""
    found = _examined(runner, entry)
    is_open = all(result.status == "unchecked" for result in found.results)
    if runner.has_given_up and is_open and not runner.is_late:
        return _examined(Runner(runner.program, runner.steps, runner.seed), entry)
    return found


def _examined(runner: Runner, entry: str) -> Examination:
    own = authored(runner, entry)
    course = course_of(runner, own.seen.execution)  # before our trials' recordings take memory
    is_settled = own.is_decided and not has_unrun_mathematics(own)
    run, results = (own, own.results) if is_settled else _with_other_drivers(runner, own)
    decided = [result for result in results if result.status != "unchecked"]
    if broken := unreadable(own, is_decided=bool(decided)):
        results = [broken, *decided]
    results = with_course(course, own.seen.execution, results or [unexamined(run)])
    if any(result.blocks for result in results):
        has_pairs = has_own_layers(own.seen.execution)
    else:
        has_pairs = runner.is_frugal or may_have_pairs(run, own.seen.execution)
    if has_pairs:
        from shapecheck.subjects.pairs import with_pairs

        results = with_pairs(runner, own.seen.driver, run, results)
    if not is_settled:
        from shapecheck.subjects.optimisers import with_optimisers

        results = with_optimisers(runner, own.seen.driver, results)
    if any(result.status == "unchecked" for result in results):
        from shapecheck.subjects.sure_crashes import with_sure_crash

        results = with_sure_crash(own.seen.execution, results)
    errors = {(e.file, e.cell, e.line) for result in results for e in result.errors}
    skipped = [n for n in left_out(own.seen.execution) if (n.file, n.cell, n.line) not in errors]
    is_decided = any(result.status != "unchecked" for result in results)
    is_as_written = own.seen.kind == "author" and not broken
    if is_decided and is_as_written and own.stopped_by and own.stopped_by.kind == "own":
        crash = as_note(explained(own.stopped_by.error, own.seen.execution))
        skipped += [crash] if (crash.file, crash.cell, crash.line) not in errors else []
    notes = [*skipped, *run.notes, *run.seen.execution.notes]
    return Examination(entry, runner, own.seen.execution, results, notes)


def _with_other_drivers(runner: Runner, own: Authored) -> tuple[Authored, list[Result]]:
    """Return the author's run that counts, and its subjects with those of an adapter or our own."""
    from shapecheck.subjects.guessed import Guesser

    base = own.seen.driver
    if not own.results and (adapter := Guesser(runner, base).declared()):
        return own, [adapter]
    run = own if own.results else _by_a_script(runner, base.entry) or own
    return run, _with_guesses(run, Guesser(runner, base).guessed(run.lines))


def _by_a_script(runner: Runner, entry: str) -> Authored | None:
    """Return the run of the first script that decides, or of a later one that shows a fault."""
    first = None
    for script in runner.program.scripts(entry) if runner.records_scripts else ():
        found = authored(runner, script, about=None if runner.program.is_live else entry)
        if found.is_decided and (runner.program.is_live or not found.has_passed):
            return found
        first = first or (found if found.is_decided else None)
        if runner.is_slow or (first and runner.seconds > SCRIPT_SECONDS):
            break
    return first


def _with_guesses(run: Authored, guessed: list[Result]) -> list[Result]:
    """Return the author's subjects, and those that their run leaves out or cannot decide."""
    if run.has_passed:
        guessed = [
            _as_leftover(result) if _is_leftover(result, run) else result for result in guessed
        ]
    decided = [result for result in guessed if result.status != "unchecked"]
    if any(result.crash for result in run.results):
        return run.results + decided
    if decided and not run.is_decided:
        return guessed
    if not run.results and not decided and run.stopped_by and run.stopped_by.kind != "own":
        return []  # what is missing says more than our failed calls
    return run.results + (guessed if run.is_decided or not run.results else [])


def _is_leftover(result: Result, run: Authored) -> bool:
    """Return whether it is no network of its own, but an unused caller of the one that passed."""
    if result.crash is None:
        return False
    code = NetworkCode(run.seen.execution)
    frames = [f for f in result.crash.frames if (f.filename, f.place.line) not in run.lines]
    return not any(code.has_own_products(frame, run.lines) for frame in frames)


def _as_leftover(result: Result) -> Result:
    notes = [replace(finding, severity="note") for finding in result.findings]
    reason = "nothing calls it, and it does not run"
    return replace(result, findings=notes, open_stages=dict.fromkeys(STAGES, reason), crash=None)
