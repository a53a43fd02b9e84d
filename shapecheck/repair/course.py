"""Fix the course's functions one after another, each against its definition."""

from __future__ import annotations

import ast
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from shapecheck.assignments.course.check import CourseResult, FunctionResult, check_course, recheck
from shapecheck.assignments.functions import unwrapped
from shapecheck.diagnosis.places import placed
from shapecheck.drivers import Execution
from shapecheck.findings import Finding
from shapecheck.repair.budget import BLOCK_SECONDS, Budget, time_limit
from shapecheck.repair.candidates import Edit, SuspectStatement, index_pairs, suspects_in
from shapecheck.repair.draft import Draft
from shapecheck.repair.edits.idioms import target_text
from shapecheck.repair.functions import edited_function
from shapecheck.repair.no_worse import if_harmless
from shapecheck.repair.outcomes import runner_of
from shapecheck.repair.region import own_units, regions_of
from shapecheck.repair.revisions import Fix, Revision
from shapecheck.repair.search import FRESH_SEED, Found, Search
from shapecheck.repair.tracing import Tracer, class_names
from shapecheck.repair.write_up import BEYOND_REPAIR, in_original
from shapecheck.subjects.examination import Examination
from shapecheck.subjects.results import Result


@dataclass
class _Course:
    """A draft's functions, as they come out one by one. Nothing is run before it is asked for."""

    examination: Examination
    draft: Draft
    revisions: tuple[Revision, ...] = ()
    seed: int = 0  # added to the user's own

    @cached_property
    def execution(self) -> Execution:
        return runner_of(self.examination.runner, self.draft).definitions(self.examination.entry)

    @cached_property
    def result(self) -> CourseResult | None:
        runner = self.examination.runner
        return check_course(self.execution, runner.steps, runner.seed + self.seed)

    @property
    def blocks(self) -> Mapping[str, FunctionResult]:
        return self.result.blocks if self.result else {}

    def having(self, status: str) -> set[str]:
        return {name for name, block in self.blocks.items() if block.check.status == status}

    def rechecked(self, name: str) -> FunctionResult:
        assert self.result is not None
        return recheck(self.execution, self.result, name, self.examination.runner.steps)

    def suspects(self, name: str) -> list[SuspectStatement]:
        block, units = self.blocks[name], own_units(self.execution).values()
        regions = [r for unit in units for r in regions_of(unit) if r.function in block.suspects]
        with Tracer(regions, class_names(units)).running():
            self.rechecked(name)
        for region in regions:
            # The examples are columns, and the checks have more of them than of anything else.
            values = (v for scope in region.scopes.values() for v in scope.variables.values())
            region.examples = {max((v.shape[1] for v in values if len(v.shape) == 2), default=0)}
        return [each for region in regions for each in suspects_in(region, block.findings)]


def fixed_course(
    examination: Examination, result: Result, draft: Draft, budget: Budget
) -> tuple[Fix | None, dict[str, Finding]]:
    """Return the fix for as many functions as possible, and the likeliest line of each other."""
    names = [check.name for check in result.blocks if check.status != "pass"]
    course = _Course(examination, draft)
    with time_limit(examination.runner.steps, BLOCK_SECONDS):
        for name in names:
            if name in course.having("fail") - result.conventions and not budget.is_spent:
                course = _fixed(course, name, budget)
        lines = {name: at for name in course.having("fail") if (at := _last_formula(course, name))}
    passing, total = course.having("pass"), len(course.blocks)
    errors = [error for error in result.errors if error.check in passing]
    count = "all" if len(passing) == total else f"{len(passing)} of"
    fix = Fix(course.revisions, errors, f"{count} {total} functions pass")
    return if_harmless(fix, examination, result) if course.revisions else None, lines


def _fixed(course: _Course, name: str, budget: Budget) -> _Course:
    """Return the draft in which a function passes, or else the same draft."""
    if any(finding.rule in BEYOND_REPAIR for finding in course.blocks[name].findings):
        return course
    passing = _CourseSearch(course, name, (), budget).run()
    return min(passing, key=lambda found: found.cost).evidence if passing else course


def _last_formula(course: _Course, name: str) -> Finding | None:
    """Return a blank finding at the last formula that ran, for the wrong array if it has one."""
    block = course.blocks[name]
    formulas = [
        (region, statement)
        for region, statement, *_ in course.suspects(name)
        if region.function == block.function
        if isinstance(statement, ast.Assign | ast.AugAssign | ast.Return)
        if any(isinstance(node, ast.BinOp) for node in region.nodes(statement))
    ]
    tensors = {finding.tensor for finding in block.findings}
    named = [formula for formula in formulas if target_text(*formula) in tensors]
    for region, statement in (named or formulas)[-1:]:
        finding = placed(Finding("", ""), region.unit, statement, region.function)
        return in_original(finding, course.draft)
    return None


class _CourseSearch(Search[_Course]):
    """Judges an edit against the function's definition, so all that pass compute the same."""

    limits = ((2.6, math.inf), (math.inf, math.inf))
    margin, most_edits, most_followed, share, most_paired = 0.6, 3, 3, 0.5, None

    def __init__(self, course: _Course, name: str, made: tuple[Edit, ...], budget: Budget) -> None:
        super().__init__(course.suspects(name), made, budget)
        self._course, self._name, self._block = course, name, course.blocks[name]

    def try_round(self, edits: list[Edit], bound: float) -> None:
        is_first = bound == self.limits[0][0]
        super().try_round(edits + index_pairs(edits) if is_first else edits, bound)

    def judged(self, edit: Edit) -> Found[_Course] | None:
        course, region = self._course, edit.region
        function = unwrapped(region.namespace.get(region.function or ""))
        with edited_function(function, region, edit.splices) as is_edited:
            block = course.rechecked(self._name) if is_edited else self._block
        if not block.distance < self._block.distance * 0.999:
            return None
        errors = [finding for finding in self._block.findings if finding.severity == "error"]
        revision, edits = Revision(edit, course.draft, errors), (*self.made, edit)
        after = replace(course, draft=revision.after, revisions=(*course.revisions, revision))
        if block.check.status != "pass":
            return Found(edits, after, edit.rank, (round(block.distance, 3),))
        is_proved = not revision.is_misleading and self._is_proved(after)
        return Found(edits, after, revision.cost) if is_proved else None

    def behind(self, found: Found[_Course], budget: Budget) -> list[Found[_Course]]:
        after = found.evidence
        if after.revisions[-1].is_misleading or self._name not in after.having("fail"):
            return []
        return _CourseSearch(after, self._name, found.edits, budget).run()

    def _is_proved(self, after: _Course) -> bool:
        """Return whether the function passes on fresh inputs too, and no other has suffered."""
        due = self._course.having("pass") | {self._name}
        if not due <= after.having("pass") & replace(after, seed=FRESH_SEED).having("pass"):
            return False
        known = {f.rule for block in self._course.blocks.values() for f in block.findings}
        return all(finding.rule in known for finding in after.blocks[self._name].findings)
