"""Fix a layer's backward pass, against the derivatives of its own forward pass.

No definition says what that forward pass should be. So a backward pass is not fitted to it while
an edit of the forward pass, which is about as small, makes the two agree as well.
"""

from __future__ import annotations

import ast
import math
import re

import numpy as np

from shapecheck.checks.pairs import PairVerdict
from shapecheck.drivers.pairs.building import Space
from shapecheck.findings import Finding
from shapecheck.gradients.pairs.calls import Claim
from shapecheck.gradients.pairs.judging import PairJudgement
from shapecheck.gradients.pairs.matching import Gradient
from shapecheck.repair.budget import Budget
from shapecheck.repair.candidates import Edit, SuspectStatement, may_rival, suspects_in
from shapecheck.repair.draft import Draft, spliced
from shapecheck.repair.edits.idioms import fractions
from shapecheck.repair.no_worse import if_harmless
from shapecheck.repair.pair_proof import PairProof
from shapecheck.repair.pair_trials import EditTrial, PairTrials
from shapecheck.repair.region import Region
from shapecheck.repair.revisions import Fix, Revision
from shapecheck.repair.search import ALIKE, PLAINLY, Found, Search
from shapecheck.seeding import preserved_generators
from shapecheck.source.syntax import spans
from shapecheck.subjects.examination import Examination
from shapecheck.subjects.results import Result

_FORWARD = 0.3  # the doubt of a line of the forward pass
_EVIDENT = 0.8  # the dearest edit that may change the layer's output
_FARTHEST_RIVAL = 2.3  # in cost
_MINUS = 0.4  # a minus sign is more often one too many than one too few
_SHARE = 0.75  # of the time, for the search; the rest is for rivals


def fixed_pair(
    examination: Examination, result: Result, draft: Draft, budget: Budget
) -> Fix | None:
    """Return the proved edits for a layer's error."""
    runner, others = examination.runner, examination.results
    # A crash that its text shows has no call of its own, but our call of the layer met it too.
    layers = (r.pair for r in others if r.reason and r.name == result.name.partition(".")[0])
    verdict = result.pair or next(filter(None, layers), None)
    if not verdict or not (failing := _failing(verdict)):
        return None
    if not verdict.is_authors and _may_be_shrunk(failing.wrong):
        return None
    with verdict.pair.outline.execution.active(), preserved_generators():
        space = Space(verdict.pair, runner.seed)
        trials, share = PairTrials(space, failing, runner.steps), budget.share(_SHARE)
        proof = PairProof(space, trials, verdict, others, runner)
        with trials.unrecorded():
            first = trials.of((), may_change_output=False)
            search = _PairSearch(trials, result.errors[0], draft, first, share)
            search.run()
            best = proof.best(search.ranked())
            if best is None or search.has_rival(best, proof, budget):
                return None
    revisions: list[Revision] = []
    for edit in sorted(best.edits, key=lambda each: -each.splices[0].start):  # offsets stay valid
        revisions.append(Revision(edit, revisions[-1].after if revisions else draft, result.errors))
    checked = f"on fresh values, the gradients of {result.name} are right"
    return if_harmless(Fix(tuple(revisions), result.errors[:1], checked), examination, result)


def _failing(verdict: PairVerdict) -> PairJudgement | None:
    """Return the call whose backward pass is wrong, or raises."""
    varied = [] if verdict.forward else [judgement for _, judgement in verdict.varied]
    calls = varied if verdict.is_right else [verdict.judgement]
    return next((each for each in calls if each and (each.wrong or each.guess)), None)


def _may_be_shrunk(wrong: list[Gradient]) -> bool:
    """Return whether we may have made an array one number, to fit another's wrong sum."""
    return len(wrong) > 1 and any(math.prod(gradient.shape) == 1 for gradient in wrong)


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


def _rank(trial: EditTrial) -> float:
    misshapen = sum(g.claim.value.shape != g.shape for g in trial.comparison.gradients)
    first = trial.edits[0]
    if trial.changes_output and _is_evident(first):  # such as `minimum` for a ReLU
        return first.cost - _FORWARD
    return sum(_cost(edit) + edit.suspect.doubt for edit in trial.edits) + ALIKE * misshapen


def _is_alike(first: dict[str, float], second: dict[str, float]) -> bool:
    return all(math.isclose(x, second.get(k, math.nan), rel_tol=1e-2) for k, x in first.items())


class _PairSearch(Search[EditTrial]):
    """Judges an edit on one failing call. All edits are written against the unedited text."""

    limits = ((1.8, math.inf), (2.8, math.inf), (math.inf, math.inf))
    most_edits, most_paired = 4, 2

    def __init__(
        self,
        trials: PairTrials,
        error: Finding,
        draft: Draft,
        before: EditTrial | None,
        budget: Budget,
    ) -> None:
        """`before` is the call with the edits made so far, unless that raises."""
        self._trials, self._error, self._draft, self._before = trials, error, draft, before
        self._is_dropout = trials.is_dropout  # its output has a definition: the same mean
        self._tried: set[Edit] = set()  # to the end
        made = before.edits if before else ()
        super().__init__((s for r in trials.regions(made) for s in self._suspects(r)), made, budget)

    def _suspects(self, region: Region) -> list[SuspectStatement]:
        shapes = [array.shape for array in self._trials.passes.sources.values() if array.ndim > 1]
        region.examples = {n for shape in shapes[:1] for n in (shape[0], shape[-1])} - {1}
        if region not in self._trials.forward:
            return suspects_in(region, [self._error])
        return [s._replace(is_forward=True) for s in suspects_in(region, [self._error], _FORWARD)]

    def judged(self, edit: Edit) -> Found[EditTrial] | None:
        if not all(_is_apart(edit, other) for other in self.made):
            return None
        if self._error.rule == "only-decay" and edit.splices[0].text.strip() == "-=":
            return None  # a layer alone is right with either sign, but this one grows the weights
        is_evident = self._is_dropout or _is_evident(edit) or _is_likely_sign(edit)
        trial = self._trials.of((*self.made, edit), may_change_output=is_evident and not self.made)
        if trial or is_evident or not edit.suspect.is_forward:
            self._tried.add(edit)
        if not trial or not _is_closer(trial, self._before) or not self._is_truthful(edit):
            return None
        if trial.comparison.is_right:
            return Found(trial.edits, trial, _rank(trial))
        if trial.changes_output or len(edit.kinds) > 1:
            return None
        return Found(trial.edits, trial, _rank(trial), (len(trial.comparison.wrong),))

    def behind(self, found: Found[EditTrial], budget: Budget) -> list[Found[EditTrial]]:
        return _PairSearch(self._trials, self._error, self._draft, found.evidence, budget).run()

    def _is_truthful(self, edit: Edit) -> bool:
        """Return False if it drops a constant or a factor, which the other pass may have lost."""
        region = edit.region
        rule, text = edit.kinds[0].rule, region.unit.text
        start, end = region.span(region.node)
        words = set(re.findall(r"[\w.]+", " ".join(text[a:b] for a, b, _ in edit.splices)))
        left = set(re.findall(r"[\w.]+", spliced(text[start:end], edit.splices, start)))
        drops = rule in ("wrong-constant", "extra-term") and bool(words - left)
        return not drops and not _climbs(edit) and not Revision(edit, self._draft, []).is_misleading

    def ranked(self) -> list[EditTrial]:
        """Return the trials that pass and leave the right gradients alone, the best first."""
        first, passing = self._before, (found.evidence for found in self.passing)
        right = [g.source for g in first.comparison.gradients if not g.rule] if first else []
        kept = {source: first.factors[source] for source in right} if first else {}
        sound = (t for t in passing if _is_alike(kept, t.factors) and _has_one_scale(t, first))
        return sorted(sound, key=_rank)

    def has_rival(self, best: EditTrial, proof: PairProof, budget: Budget) -> bool:
        """Return whether an edit that is about as small passes with other numbers, or may."""
        limit = _rank(best) + PLAINLY
        farthest = min(limit - _FORWARD, _FARTHEST_RIVAL)
        wrong = self._before.comparison.wrong if self._before else []
        is_scale_open = any(g.factor for g in wrong) or len(best.factors) == 1
        passing = [found.evidence for found in self.passing]
        for edit in (edit for edit in self.edits if may_rival(edit, best.edits)):
            is_open = edit.suspect.is_forward or is_scale_open or best.changes_output
            if is_open and _cost(edit) < farthest and edit not in self._tried:
                if budget.is_spent:
                    return True
                trial = self._trials.of((edit,), may_change_output=True)
                if trial and trial.comparison.is_right and _is_closer(trial, self._before):
                    passing.append(trial)
        rivals = (other for other in passing if _rank(other) < limit)
        return any(not _give_the_same(best, each) and proof.keeps_forward(each) for each in rivals)


def _give_the_same(first: EditTrial, second: EditTrial) -> bool:
    pairs = zip(first.outputs, second.outputs, strict=False)
    is_same = all(a.shape == b.shape and np.allclose(a, b) for a, b in pairs)
    return is_same and _is_alike(first.factors, second.factors)


def _is_apart(first: Edit, second: Edit) -> bool:
    lines = range(second.lines[0], second.lines[1] + 1)
    is_near = any(spans(first.suspect.statement, n) or n in first.lines for n in lines)
    return first.region is not second.region or not is_near


def _is_closer(trial: EditTrial, before: EditTrial | None) -> bool:
    """Return whether fewer gradients are wrong, and none has gone out of sight."""
    found = trial.comparison
    if before is None:
        return len(found.wrong) < len(found.gradients) and not found.is_flat
    old = before.comparison
    shown = {g.source: g.claim for g in found.gradients}
    is_whole = all(g.source in shown and _stays(g.claim, shown[g.source]) for g in old.gradients)
    return is_whole and len(found.wrong) < len(old.wrong)


def _stays(old: Claim, new: Claim) -> bool:
    """Return whether a gradient is still where its caller looks for it."""
    is_moved = old.kind == "stored" and old.path != new.path
    return old.kind == "inner" or (old.kind == new.kind and not is_moved)


def _has_one_scale(trial: EditTrial, before: EditTrial | None) -> bool:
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
