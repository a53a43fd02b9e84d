"""Fix a layer's backward pass, against the derivatives of its own forward pass.

No definition says what that forward pass should be. So a backward pass is not fitted to it while
an edit of the forward pass, which is about as small, makes the two agree as well.
"""

from __future__ import annotations

import ast
import math
import re
from collections.abc import Iterator

import numpy as np

from shapecheck.checks.pairs import Verdict
from shapecheck.drivers.pairs.building import Space
from shapecheck.findings import Finding
from shapecheck.gradients.pairs.judging import Judgement
from shapecheck.gradients.pairs.properties import is_random
from shapecheck.repair.budget import Budget
from shapecheck.repair.candidates import (
    ALIKE,
    PLAINLY,
    Edit,
    Suspect,
    edits_of,
    may_rival,
    pairs_of,
)
from shapecheck.repair.draft import Draft, spliced
from shapecheck.repair.edits.idioms import fractions
from shapecheck.repair.outcomes import Step
from shapecheck.repair.pair_proof import PairProof
from shapecheck.repair.pair_trials import PairTrials, Trial
from shapecheck.repair.region import Region
from shapecheck.seeding import preserved_generators
from shapecheck.source.syntax import spans
from shapecheck.subjects.results import Result
from shapecheck.subjects.runs import Runner

_NEXT, _FORWARD, _ELSEWHERE = 0.1, 0.3, 0.5  # the doubt of a line
_EVIDENT = 0.8  # the dearest edit that may change the layer's output
_FARTHEST_RIVAL = 2.3  # in cost
_MINUS = 0.4  # a minus sign is more often one too many than one too few
_BANDS = (1.8, 2.8, math.inf)  # of rank: after each, the closest edit is followed
_SHARE = 0.75  # of the time, for the search; the rest is for rivals
_MOST_STEPS = 4


def fixed_pair(
    result: Result, others: list[Result], runner: Runner, draft: Draft, budget: Budget
) -> tuple[Step, ...]:
    """Return the proved edits for a layer's error, or none. The `others` have to go on passing."""
    verdict = result.pair
    failing = verdict and _failing(verdict)
    if not verdict or not failing:
        return ()
    with verdict.pair.outline.execution.active(), preserved_generators():
        space = Space(verdict.pair, runner.seed)
        trials = PairTrials(space, failing, runner.steps)
        search = _Search(trials, result.errors[0], draft, budget.share(_SHARE))
        proof = PairProof(space, trials, verdict, others, runner)
        with trials.unrecorded():
            search.run((), trials.of((), may_change_output=False))
            best = proof.best(search.ranked())
            if best is None or search.has_rival(best, proof, budget):
                return ()
    steps: list[Step] = []
    for edit in sorted(best.edits, key=lambda each: -each.splices[0].start):  # offsets stay valid
        steps.append(Step.of(edit, steps[-1].after if steps else draft, result.errors))
    return tuple(steps)


def _failing(verdict: Verdict) -> Judgement | None:
    """Return the call whose backward pass is wrong, or raises."""
    varied = [] if verdict.forward else [judgement for _, judgement in verdict.varied]
    calls = varied if verdict.is_right else [verdict.judgement]
    return next((each for each in calls if each and (each.wrong or each.guess)), None)


def _cost(edit: Edit) -> float:
    text = edit.region.unit.text
    added = sum(new.count("-") - text.count("-", start, end) for start, end, new in edit.splices)
    # The table already knows where a minus is often lost, as in the exponent of a sigmoid.
    is_open = edit.kinds[0].rule == "wrong-sign" and edit.cost >= _EVIDENT
    return edit.cost + _MINUS * added * is_open


def _is_likely_sign(edit: Edit) -> bool:
    return edit.kinds[0].rule == "wrong-sign" and _cost(edit) < _EVIDENT


def _climbs(edit: Edit) -> bool:
    """Return whether it turns a layer's own `W -= step` into `+=`, to suit another's mistake."""
    statement = edit.suspect.statement
    is_update = isinstance(statement, ast.AugAssign) and isinstance(statement.value, ast.BinOp)
    is_kept = isinstance(getattr(statement, "target", None), ast.Attribute)
    is_scaled = is_update and any(
        name in edit.region.text(statement) for name in fractions(edit.region, statement)
    )
    return is_scaled and is_kept and edit.splices[0].text.strip() == "+="


def _is_evident(edit: Edit) -> bool:
    return edit.cost < _EVIDENT and edit.kinds[0].rule in ("wrong-function", "wrong-operator")


def _rank(trial: Trial) -> float:
    misshapen = sum(g.claim.value.shape != g.shape for g in trial.comparison.gradients)
    first = trial.edits[0]
    if trial.changes_output and _is_evident(first):  # such as `minimum` for a ReLU
        return first.cost - _FORWARD
    return sum(_cost(edit) + edit.suspect.doubt for edit in trial.edits) + ALIKE * misshapen


def _is_alike(first: dict[str, float], second: dict[str, float]) -> bool:
    return all(math.isclose(x, second.get(k, math.nan), rel_tol=1e-2) for k, x in first.items())


class _Search:
    def __init__(self, trials: PairTrials, error: Finding, draft: Draft, budget: Budget) -> None:
        self._trials, self._error, self._draft, self._budget = trials, error, draft, budget
        self._is_dropout = is_random(trials.passes)  # its output has a definition: the same mean
        self._passing: list[Trial] = []
        self._first: Trial | None = None  # with no edit, unless that raises
        self._edits: list[Edit] = []  # of the unedited code
        self._tried: set[Edit] = set()  # alone, and to the end

    def run(self, made: tuple[Edit, ...], before: Trial | None) -> None:
        """Collect the edits with which the call is right, beside those that are `made`."""
        regions = self._trials.regions(made)
        suspects = sorted((s for r in regions for s in self._suspects(r)), key=lambda s: s.doubt)
        edits = [edit for edit in edits_of(suspects) if all(_is_apart(edit, e) for e in made)]
        if not made:
            self._first, self._edits = before, edits
        for low, high in zip((-math.inf, *_BANDS), _BANDS, strict=False):
            tried = self._useful([e for e in edits if low <= e.rank < high], made, before)
            closest = min(tried, key=lambda t: (len(t.comparison.wrong), _rank(t)), default=None)
            if closest and not self._passing and len(closest.edits) < _MOST_STEPS:
                self.run(closest.edits, closest)
        if not made and not self._passing and not self._budget.is_spent:
            list(self._useful(pairs_of(suspects[:2]), made, before))

    def _suspects(self, region: Region) -> Iterator[Suspect]:
        error, unit = self._error, region.unit
        places = [
            (error.file, error.cell, error.line),
            *((s.file, s.cell, s.line) for s in error.suspects),
        ]
        shown = [line for file, cell, line in places if (file, cell) == (unit.file, unit.cell)]
        shapes = [array.shape for array in self._trials.passes.sources.values() if array.ndim > 1]
        region.examples = {n for shape in shapes[:1] for n in (shape[0], shape[-1])} - {1}
        is_forward = region in self._trials.forward
        for statement in region.statements:
            own = (i for i, n in enumerate(shown) if n and region.statement_at(n) is statement)
            doubt = next((i * _NEXT for i in own), _FORWARD if is_forward else _ELSEWHERE)
            yield Suspect(region, statement, doubt, is_forward)

    def _useful(
        self, edits: list[Edit], made: tuple[Edit, ...], before: Trial | None
    ) -> Iterator[Trial]:
        """Yield the trials that leave fewer gradients wrong, and keep those that leave none."""
        for edit in edits:
            own = (trial.edits[-1].rank for trial in self._passing)
            if self._budget.is_spent or edit.rank > min(own, default=math.inf) + ALIKE:
                return
            is_evident = not made and (
                self._is_dropout or _is_evident(edit) or _is_likely_sign(edit)
            )
            trial = self._trials.of((*made, edit), may_change_output=is_evident)
            if not made and (trial or is_evident or not edit.suspect.is_forward):
                self._tried.add(edit)
            if trial and _is_closer(trial, before) and self._is_truthful(edit):
                self._passing += [trial] if trial.comparison.is_right else []
                yield from [] if trial.changes_output else [trial]

    def _is_truthful(self, edit: Edit) -> bool:
        """An edit that drops a constant or a factor may hide that the other pass has lost it."""
        region = edit.region
        rule, text = edit.kinds[0].rule, region.unit.text
        start, end = region.span(region.node)
        words = set(re.findall(r"[\w.]+", " ".join(text[a:b] for a, b, _ in edit.splices)))
        left = set(re.findall(r"[\w.]+", spliced(text[start:end], edit.splices, start)))
        drops = rule in ("wrong-constant", "extra-term") and bool(words - left)
        return not drops and not _climbs(edit) and not Step.of(edit, self._draft, []).is_untruthful

    def ranked(self) -> list[Trial]:
        """Return the trials that pass and leave the right gradients alone, the best first."""
        first = self._first
        right = [g.source for g in first.comparison.gradients if not g.rule] if first else []
        kept = {source: first.factors[source] for source in right} if first else {}
        return sorted(
            (t for t in self._passing if _is_alike(kept, t.factors) and _has_one_scale(t, first)),
            key=_rank,
        )

    def has_rival(self, best: Trial, proof: PairProof, budget: Budget) -> bool:
        """Return whether an edit that is about as small passes with other numbers, or may."""
        limit = _rank(best) + PLAINLY
        farthest = min(limit - _FORWARD, _FARTHEST_RIVAL)
        wrong = self._first.comparison.wrong if self._first else []
        is_scale_open = any(g.factor for g in wrong) or len(best.factors) == 1
        for edit in (edit for edit in self._edits if may_rival(edit, best.edits)):
            is_open = edit.suspect.is_forward or is_scale_open or best.changes_output
            if is_open and _cost(edit) < farthest and edit not in self._tried:
                if budget.is_spent:
                    return True
                trial = self._trials.of((edit,), may_change_output=True)
                if trial and trial.comparison.is_right and _is_closer(trial, self._first):
                    self._passing.append(trial)
        rivals = (other for other in self._passing if _rank(other) < limit)
        return any(not _give_the_same(best, each) and proof.is_unbiased(each) for each in rivals)


def _give_the_same(first: Trial, second: Trial) -> bool:
    pairs = zip(first.outputs, second.outputs, strict=False)
    is_same = all(a.shape == b.shape and np.allclose(a, b) for a, b in pairs)
    return is_same and _is_alike(first.factors, second.factors)


def _is_apart(first: Edit, second: Edit) -> bool:
    lines = range(second.lines[0], second.lines[1] + 1)
    is_near = any(spans(first.suspect.statement, n) or n in first.lines for n in lines)
    return first.region is not second.region or not is_near


def _is_closer(trial: Trial, before: Trial | None) -> bool:
    """Return whether fewer gradients are wrong, and none has gone out of sight."""
    found = trial.comparison
    if before is None:
        return len(found.wrong) < len(found.gradients) and not found.is_flat
    old = before.comparison
    shown = {g.source: g.claim.kind for g in found.gradients}
    is_whole = all(
        g.source in shown and g.claim.kind in ("inner", shown[g.source]) for g in old.gradients
    )
    return is_whole and len(found.wrong) < len(old.wrong)


def _has_one_scale(trial: Trial, before: Trial | None) -> bool:
    """Return whether each gradient that was wrong is exact, or has the factor of another."""
    found, factors = trial.comparison, trial.factors
    if before is None and found.without:
        return False
    if len(factors) == 1 and not (before and before.factors):
        return True  # the edit has not chosen its scale
    return all(
        any(
            math.isclose(factors[gradient.source], other, rel_tol=1e-2)
            for other in (1, *(x for k, x in factors.items() if k != gradient.source))
        )
        for gradient in (before.comparison.wrong if before else found.gradients)
    )
