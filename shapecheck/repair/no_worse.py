"""The author's own program must run as far after a fix, and learn as well."""

from __future__ import annotations

import numpy as np

from shapecheck.checks.judgement import Judgement
from shapecheck.drivers import Crash, Execution
from shapecheck.recording.replay import Replay, ReplayError
from shapecheck.repair.draft import Draft
from shapecheck.repair.outcomes import DraftRun, runner_of
from shapecheck.repair.revisions import Fix
from shapecheck.subjects.examination import Examination
from shapecheck.subjects.programs import Driver
from shapecheck.subjects.results import Result
from shapecheck.subjects.runs import Runner

_SETTLING_STEPS = 30


def if_harmless(
    fix: Fix, examination: Examination, own: Result, edited: Runner | None = None
) -> Fix | None:
    """Return the fix if the author's run gets as far as it did, and what passed still passes.

    `edited` has already run the program with the fix.
    """
    runner, driver = examination.runner, own.driver or Driver(examination.entry)
    edited = edited or runner_of(runner, fix.draft)
    if not _runs_as_far(runner.loaded(driver), edited.loaded(driver), fix.draft):
        return None
    others = (r for r in examination.results if r is not own and r.status == "pass" and r.judgement)
    return None if any(passes_with(fix, runner, each) is False for each in others) else fix


def passes_with(fix: Fix, runner: Runner, result: Result) -> bool | None:
    """Return whether a training passes with the fix, or None if its driver cannot repeat it."""
    if not (before := DraftRun.of(runner, Draft(fix.draft.originals), result)):
        return None
    after = before.in_draft(fix.draft)
    return after is not None and after.result.status == "pass"


def _runs_as_far(old: Execution, new: Execution, draft: Draft) -> bool:
    """Return whether every statement of the author's own run that finished still does."""
    known = {_start(crash) for crash in old.crashes}
    # What follows a crash was not really run before, so it may now fail for the first time.
    reached = min((_start(crash) for crash in old.crashes if crash.kind == "own"), default=None)
    for crash in new.crashes:
        file, cell, line = _start(crash)
        if (file, cell or None) in draft.originals:
            line = draft.origin((file, cell or None), line)
        is_new = (file, cell, line) not in known and crash.kind in ("own", "limit")
        if is_new and not crash.follows and (reached is None or (file, cell, line) < reached):
            return False
    return True


def _start(crash: Crash) -> tuple[str, int, int]:
    place = crash.frames[0].place
    return place.file, place.cell or 0, crash.statement.lineno if crash.statement else place.line


def learns_as_well(before: DraftRun, after: DraftRun) -> bool:
    """Return whether the updates are finite, and lower the cost if they did before.

    A large rate may overshoot in its first steps, and settle all the same.
    """
    for steps in (1, _SETTLING_STEPS):
        old, new = (_descent(each.judgement, steps) for each in (before, after))
        if new is None or not np.isfinite(new):
            return new is None and steps == 1
        if new > 0 or old is None or not old > 0 or new >= old:
            return True
    return False


def _descent(judgement: Judgement | None, steps: int) -> float | None:
    """Return how far the real update, taken so many times, lowers the cost of its own examples."""
    if judgement is None or judgement.comparison is None or judgement.flow.step.gradients:
        return None
    nodes, objective = judgement.flow.nodes, judgement.comparison.objective
    updates = [(p.before, p.after) for p in judgement.flow.parameters if p.after]
    replay = recorded = Replay(nodes)
    try:
        for _ in range(steps):
            moved = {old: replay[new] for old, new in updates if new.shape == old.shape}
            if not all(np.isfinite(value).all() for value in moved.values()):
                return float("nan")
            replay = Replay(nodes, moved)
        with np.errstate(all="ignore"):
            gain = objective.value(recorded) - objective.value(replay)
    except ReplayError:
        return None
    return gain if np.isfinite(gain) else None
