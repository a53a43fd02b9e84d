"""Give each of a report's errors a proved fix, where one can be found in time."""

from __future__ import annotations

from dataclasses import replace

from shapecheck.findings import Report
from shapecheck.repair import no_worse, proof
from shapecheck.repair.budget import SECONDS, Budget, impatient
from shapecheck.repair.course import Course, fixed_course, likeliest_lines
from shapecheck.repair.draft import Draft
from shapecheck.repair.outcomes import Outcome, Step, runner_of
from shapecheck.repair.search import Search
from shapecheck.repair.write_up import BEYOND_REPAIR, Fixed, identity, in_original, written_up
from shapecheck.subjects.examination import Examination
from shapecheck.subjects.programs import Driver
from shapecheck.subjects.results import Result
from shapecheck.subjects.runs import Runner

# After so long, one statement of an edited program counts as endless.
_BLOCK_SECONDS, _RUN_SECONDS = 0.3, 2.0


def fixed(examination: Examination, report: Report) -> Report:
    """Return the report with its fixes, each at the faulty line. The verdict stays."""
    # A slow program gets as long again as its check took, or its reruns would use up the time.
    budget = Budget(SECONDS + min(examination.runner.seconds, SECONDS))
    found, clues = list[Fixed](), dict[str, Step]()
    draft = Draft.of(examination.runner.program.project.units)
    unfixed: list[Result] = []
    for result in examination.results:
        covered = {identity(error) for each in found for error in each.errors}
        errors = [
            e for e in result.errors if e.rule not in BEYOND_REPAIR and identity(e) not in covered
        ]
        if not errors or _share(found, examination, result) or budget.is_spent:
            continue
        try:
            if any(check.status == "fail" for check in result.blocks):
                fix = _of_blocks(examination, result, draft, budget, clues)
            else:
                fix = _SEARCHES.get(result.kind, _of_training)(examination, result, draft, budget)
        except MemoryError:  # the recordings of a large network leave no room for another
            break
        clashes = [other for other in found if fix and fix.lines & other.lines]
        if fix and not clashes:
            found.append(fix)
        elif fix and fix.steps[-1].after == clashes[0].steps[-1].after:
            clashes[0].errors.extend(fix.errors)
        elif not found:
            unfixed.append(result)
    for result in unfixed:
        _share(found, examination, result)
    return written_up(report, found, clues)


def _share(found: list[Fixed], examination: Examination, result: Result) -> bool:
    """Give a subject's errors to the fix for another that does away with them too, if one does."""
    shared = next((fix for fix in found if _passes_with(fix, examination, result)), None)
    if shared:
        shared.errors.extend(result.errors)
    return shared is not None


def _passes_with(fix: Fixed, examination: Examination, result: Result) -> bool:
    """Return whether the fix for another subject has done away with this one's errors too."""
    draft = fix.steps[-1].after
    before = Outcome.of(examination.runner, Draft(draft.originals), result)
    after = before and before.in_draft(draft)
    return after is not None and after.result.status == "pass"


def _of_blocks(
    examination: Examination, result: Result, draft: Draft, budget: Budget, clues: dict[str, Step]
) -> Fixed | None:
    runner = examination.runner
    names = {check.name for check in result.blocks if check.status != "pass"} - result.conventions
    with impatient(runner.steps, _BLOCK_SECONDS):
        course = Course.of(runner, examination.entry, draft)
        course = course and fixed_course(course, names, budget)
    clues |= likeliest_lines(course) if course else {}
    if not course or not course.steps:
        return None
    if not _harms_nothing(examination, result, course.draft, runner_of(runner, course.draft)):
        return None
    passing = course.having("pass")
    errors = [error for error in result.errors if error.check in passing]
    count, total = len(passing), len(course.result.blocks)
    checked = f"{'all' if count == total else f'{count} of'} {total} functions pass"
    return Fixed(course.steps, errors, checked)


def _of_pair(
    examination: Examination, result: Result, draft: Draft, budget: Budget
) -> Fixed | None:
    from shapecheck.repair.pairs import fixed_pair  # most files have no layers

    if result.pair is None:  # a crash that its text shows, which our call of the layer met too
        layers = (each for each in examination.results if each.pair and each.reason)
        pair = next((r.pair for r in layers if r.name == result.name.partition(".")[0]), None)
        result = replace(result, pair=pair)
    steps = fixed_pair(result, examination.results, examination.runner, draft, budget)
    checked = f"on fresh values, the gradients of {result.name} are right"
    return _if_harmless(examination, result, Fixed(steps, result.errors[:1], checked))


def _of_optimiser(
    examination: Examination, result: Result, draft: Draft, budget: Budget
) -> Fixed | None:
    from shapecheck.repair.optimisers import fixed_optimiser

    with impatient(examination.runner.steps, _RUN_SECONDS):
        steps = fixed_optimiser(result, examination.runner, draft, budget)
    checked = f"{result.name} takes the usual steps"
    return _if_harmless(examination, result, Fixed(steps, result.errors, checked))


def _if_harmless(examination: Examination, result: Result, fix: Fixed) -> Fixed | None:
    if not fix.steps:
        return None
    draft = fix.steps[-1].after
    edited = runner_of(examination.runner, draft)
    return fix if _harms_nothing(examination, result, draft, edited) else None


def _of_training(
    examination: Examination, result: Result, draft: Draft, budget: Budget
) -> Fixed | None:
    runner = examination.runner
    first = Outcome.of(runner, draft, result)
    if first is None:
        return None
    with impatient(runner.steps, min(_BLOCK_SECONDS + 2 * runner.seconds, _RUN_SECONDS)):
        best = Search(first, budget).run()
    if (
        best is None
        or proof.suits_odd_forward(first, best)
        or not no_worse.learns_as_well(first, best)
    ):
        return None
    first.judgement = None  # its recording may take the room that the next one needs
    fresh = best.afresh(runner.seed + proof.FRESH_SEED)
    if fresh is None or not _is_cleared(first, fresh):
        return None
    if not proof.has_steady_factors(best.judgement, fresh.judgement):
        return None
    if not _harms_nothing(examination, result, best.draft, fresh.runner):
        return None
    left = {identity(in_original(error, best.draft)) for error in fresh.result.errors}
    errors = [error for error in result.errors if identity(error) not in left]
    checked = "only the other errors are left" if left else "on fresh values, the checks pass"
    return Fixed(best.steps, errors, checked)


_SEARCHES = {"layer": _of_pair, "optimiser": _of_optimiser}


def _is_cleared(first: Outcome, fresh: Outcome) -> bool:
    """Return whether it passes, or has right gradients and only errors that were known apart."""
    if fresh.result.status == "pass":
        return True
    judgement = fresh.judgement
    if (
        judgement is None
        or judgement.comparison is None
        or judgement.doubt
        or judgement.comparison.wrong
    ):
        return False
    left = {identity(in_original(error, fresh.draft)) for error in fresh.result.errors}
    return left < set(map(identity, first.result.errors))


def _harms_nothing(examination: Examination, own: Result, draft: Draft, edited: Runner) -> bool:
    """Return whether the author's run gets as far as it did, and what passed still passes."""
    runner, unedited = examination.runner, Draft(draft.originals)
    driver = own.driver or Driver(examination.entry)
    if not no_worse.runs_as_far(runner.loaded(driver), edited.loaded(driver), draft):
        return False
    for result in examination.results:
        if result is not own and result.status == "pass" and result.judgement:
            before = Outcome.of(runner, unedited, result)
            after = before and before.in_draft(draft)
            if before and (after is None or after.result.status != "pass"):
                return False
    return True
