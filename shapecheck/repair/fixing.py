"""Give each of a report's errors a proved fix, where one can be found in time."""

from __future__ import annotations

from shapecheck.findings import Finding, Report
from shapecheck.repair.budget import SECONDS, Budget
from shapecheck.repair.course import fixed_course
from shapecheck.repair.draft import Draft
from shapecheck.repair.no_worse import passes_with
from shapecheck.repair.revisions import Fix, lines_of
from shapecheck.repair.trainings import fixed_training
from shapecheck.repair.write_up import BEYOND_REPAIR, identity, written_up
from shapecheck.subjects.examination import Examination
from shapecheck.subjects.results import Result


def fixed(examination: Examination, report: Report) -> Report:
    """Return the report with its fixes, each at the faulty line. The verdict stays."""
    # A slow program gets as long again as its check took, or its reruns would use up the time.
    budget = Budget(SECONDS + min(examination.runner.seconds, SECONDS))
    found, likeliest_lines = list[Fix](), dict[str, Finding]()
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
                fix, likeliest_lines = fixed_course(examination, result, draft, budget)
            else:
                fix = _fix_for(examination, result, draft, budget)
        except MemoryError:  # the recordings of a large network leave no room for another
            break
        clashes = [f for f in found if fix and lines_of(fix.revisions) & lines_of(f.revisions)]
        if fix and not clashes:
            found.append(fix)
        elif fix and fix.draft == clashes[0].draft:
            clashes[0].errors.extend(fix.errors)
        elif not found:
            unfixed.append(result)
    for result in unfixed:
        _share(found, examination, result)
    return written_up(report, found, likeliest_lines)


def _fix_for(examination: Examination, result: Result, draft: Draft, budget: Budget) -> Fix | None:
    if result.kind == "layer":
        from shapecheck.repair.pairs import fixed_pair  # most files have no layers

        return fixed_pair(examination, result, draft, budget)
    if result.kind == "optimiser":
        from shapecheck.repair.optimisers import fixed_optimiser

        return fixed_optimiser(examination, result, draft, budget)
    return fixed_training(examination, result, draft, budget)


def _share(found: list[Fix], examination: Examination, result: Result) -> bool:
    """Give a subject's errors to the fix for another that does away with them too, if one does."""
    shared = next((fix for fix in found if passes_with(fix, examination.runner, result)), None)
    if shared:
        shared.errors.extend(result.errors)
    return shared is not None
