"""Find the edits with which a training passes: on recorded values first, then on the real code."""

from __future__ import annotations

import ast
import math
import time

import numpy as np

from shapecheck.diagnosis.plainness import (
    is_cut_off,
    is_dense,
    is_settled,
    loose_ends,
    odd_layers,
)
from shapecheck.repair import no_worse, proof
from shapecheck.repair.budget import BLOCK_SECONDS, RUN_SECONDS, SECONDS, Budget, time_limit
from shapecheck.repair.candidates import (
    Edit,
    SuspectStatement,
    edits_of,
    index_pairs,
    may_rescale,
    may_rival,
    pairs_of,
)
from shapecheck.repair.distances import EditedReplay, TrueGradients
from shapecheck.repair.draft import Draft
from shapecheck.repair.outcomes import DraftRun
from shapecheck.repair.revisions import Fix, Revision
from shapecheck.repair.search import ALIKE, FRESH_SEED, PLAINLY, Found, Search, without_rival
from shapecheck.repair.suspects import FAR, NEAR, suspects_of
from shapecheck.repair.trials import UNKNOWN, USELESS, Trials
from shapecheck.repair.write_up import identity, in_original
from shapecheck.source.syntax import names_in
from shapecheck.subjects.examination import Examination
from shapecheck.subjects.results import Result

_FORWARD = 0.3  # the backward pass is written to suit the forward pass, and not the other way
_WHOLE_RUN = 0.9  # what the time of a whole run is worth, in rank
_AT_ONCE = 12  # trials, between two looks at what they have found
# The faults that one step's true gradients show.
_MEASURED = {
    "wrong-gradient",
    "missing-average",
    "extra-average",
    "wrong-factor",
    "wrong-sign",
    "missing-l2",
    "extra-l2",
    "early-update",
    "lost-examples",
    "lost-carry",
    "overwritten-gradient",
    "zero-gradient",
    "update-changes-shape",
    "wrong-cost",
    "cost-mismatch",
}


def fixed_training(
    examination: Examination, result: Result, draft: Draft, budget: Budget
) -> Fix | None:
    """Return the proved edits for a training's errors, or for some of them."""
    runner = examination.runner
    if (first := DraftRun.of(runner, draft, result)) is None:
        return None
    with time_limit(runner.steps, min(BLOCK_SECONDS + 2 * runner.seconds, RUN_SECONDS)):
        if not (found := _best(first, budget)):
            return None
    best = found.evidence
    if proof.suits_odd_forward(first, best) or not no_worse.learns_as_well(first, best):
        return None
    first.judgement = None  # its recording may take the room that the next one needs
    fresh = best.afresh(runner.seed + FRESH_SEED)
    if fresh is None or not proof.has_steady_factors(best.judgement, fresh.judgement):
        return None
    left = {identity(in_original(error, fresh.draft)) for error in fresh.result.errors}
    is_apart = _has_right_gradients(fresh) and left < set(map(identity, result.errors))
    if fresh.result.status != "pass" and not is_apart:
        return None
    errors = [error for error in result.errors if identity(error) not in left]
    checked = "only the other errors are left" if left else "on fresh values, the checks pass"
    fix = Fix(best.revisions, errors, checked)
    return no_worse.if_harmless(fix, examination, result, fresh.runner)


def _has_right_gradients(outcome: DraftRun) -> bool:
    judgement = outcome.judgement
    comparison = judgement.comparison if judgement and not judgement.doubt else None
    return comparison is not None and not comparison.wrong


def _best(outcome: DraftRun, budget: Budget) -> Found[DraftRun] | None:
    """Return the one best draft that passes, or else the closest."""
    suspects = suspects_of(outcome)
    return _TrainingSearch(outcome, suspects, budget).best() if suspects else None


def _distance_of(outcome: DraftRun) -> tuple[float, ...]:
    """Return how far a subject is from passing, as numbers to compare in order."""
    result, judgement = outcome.result, outcome.judgement
    if result.crash:
        steps = outcome.seen.run.untrained or [t.steps[0] for t in outcome.seen.run.trainings]
        progress = outcome.seen.progress.get(result.crash.statement)
        return 2, -(progress.products if progress else sum(len(s.nodes) for s in steps[-1:]))
    if judgement is None or judgement.comparison is None or judgement.doubt:
        return (1, len(result.errors)) if result.errors else (3,)
    due = TrueGradients(judgement)
    # A small penalty is lost among the gradients' own numbers.
    unmeasured = (f for f in judgement.errors if f.rule not in _MEASURED or f.rule.endswith("-l2"))
    blamed = sum(len(fault.parameters) or 1 for fault in unmeasured)
    return 0, due.distance(EditedReplay(due.base)) + 2 * blamed, len(result.errors)


class _TrainingSearch(Search[DraftRun]):
    """Judges an edit by a run of the program, unless a trial on recorded values rules it out."""

    limits = ((1.55, NEAR), (2.3, FAR), (3.0, math.inf), (3.8, math.inf), (math.inf, math.inf))
    most_edits, most_followed, share, most_paired = 5, 2, 0.7, 3

    def __init__(self, outcome: DraftRun, suspects: list[SuspectStatement], budget: Budget) -> None:
        started = time.process_time()
        super().__init__(suspects, tuple(each.edit for each in outcome.revisions), budget)
        regions = list(dict.fromkeys(suspect.region for suspect in suspects))
        self._outcome, self._trials = outcome, Trials(outcome, regions)
        self._followed: list[Found[DraftRun]] = []  # as close as they have come
        self._promising: list[tuple[float, Edit]] = []
        self._unknown: list[Edit] = []
        self._evident: dict[DraftRun, bool] = {}
        self._distance, judgement = _distance_of(outcome), outcome.judgement
        self._is_measured = bool(judgement and any(f.rule in _MEASURED for f in judgement.errors))
        anchors = proof.right_factors(judgement) if judgement and judgement.comparison else []
        self._has_one_scale, self._has_two_scales = len(anchors) == 1, len(anchors) > 1
        # Then the numbers of a fix are given in advance, and only its wording can differ.
        self._is_determined = bool(judgement and is_settled(judgement) and self._has_one_scale)
        # What only the backward pass reads is as good as unread by the forward pass.
        ends = loose_ends(judgement) if judgement and is_cut_off(judgement) else []
        loose = {name for node in ends for name in names_in(node.site.statement, ast.Store)}
        for region in regions:
            region.examples = _examples(outcome) - {1}
            region.unread |= {name for name in loose if name in region.names}
        if not self.made:  # a program that is slow to load still gets its trials
            budget.extend(min(time.process_time() - started, SECONDS))

    def best(self) -> Found[DraftRun] | None:
        judgement = self._outcome.judgement
        if self._has_two_scales and judgement and proof.is_sum_beside_mean(judgement):
            return None
        if not self.run():
            return min(self._followed, key=lambda each: (each.distance, each.cost), default=None)
        most = max(_trained(each.evidence) for each in self.passing)
        whole = (each for each in self.passing if _trained(each.evidence) == most)
        best = without_rival(whole, _compute_the_same)
        is_thorough = self.is_needless(self.reached, is_forward=False) or not self.budget.is_spent
        # Otherwise a rival may not have been tried.
        is_sure = is_thorough or self._is_determined or (best and self._is_evident(best.evidence))
        return best if is_sure else None

    @property
    def _cheapest(self) -> DraftRun:
        return min(self.passing, key=lambda each: each.cost).evidence

    @property
    def _fix(self) -> list[Edit]:
        """Return the edits that the cheapest way to pass adds to this draft."""
        return [each.edit for each in self._cheapest.revisions[len(self.made) :]]

    def paired(self, suspects: list[SuspectStatement]) -> list[Edit]:
        return index_pairs(edits_of(suspects)) + pairs_of(suspects)

    def is_needless(self, rank: float, is_forward: bool = True) -> bool:
        if not self.passing:
            return False
        own = sum(edit.rank for edit in self._fix)
        if self._is_determined or self._is_evident(self._cheapest):
            return rank >= own + ALIKE
        # A dearer edit may yet make an odd network a usual one.
        return rank >= own + PLAINLY + (is_forward and self._cheapest.oddness > 0)

    def is_skipped(self, edit: Edit) -> bool:
        if not self.passing:
            return False
        fix = self._fix
        is_dearer = edit.rank >= sum(each.rank for each in fix) + ALIKE
        may_pass = may_rescale(edit) if self._has_two_scales else may_rival(edit, fix)
        if (is_dearer and not may_pass) or self.is_needless(edit.rank, edit.suspect.is_forward):
            return True
        # Beside a right gradient, all fixes of the backward pass give the same numbers.
        is_backward = not any(each.suspect.is_forward for each in (edit, *fix))
        is_wording = self._is_determined or (is_backward and self._has_one_scale)
        is_wording |= self._is_evident(self._cheapest) and fix[0].suspect.is_forward
        return is_wording and not self._reads_better(edit)

    def _is_evident(self, after: DraftRun) -> bool:
        if after not in self._evident:
            self._evident[after] = self._is_usual_at_once(after)
        return self._evident[after]

    def _is_usual_at_once(self, after: DraftRun) -> bool:
        """Return whether a usual network came of editing the likeliest lines or the odd ones.

        So it does of any line of the backward pass, if some gradients were right before.
        """
        old, new = self._outcome.judgement, after.judgement
        edits = [revision.edit for revision in after.revisions]
        was_odd = old and new and odd_layers(old) and is_dense(new) >= is_dense(old)
        if was_odd and new and not odd_layers(new):
            return len(edits) == 1
        is_near = all(e.suspect.doubt < NEAR or e.kinds[0].rule in e.suspect.hinted for e in edits)
        is_vouched = self._has_one_scale and not any(edit.suspect.is_forward for edit in edits)
        return (is_near or is_vouched) and not after.oddness and not self._has_two_scales

    def try_round(self, edits: list[Edit], bound: float) -> None:
        for start in range(0, len(edits), _AT_ONCE):
            some = [edit for edit in edits[start : start + _AT_ONCE] if not self.is_skipped(edit)]
            if not some or self.budget.is_spent:
                continue
            with self._trials.active():
                tried = [(self._trial(edit), edit) for edit in some if not self.budget.is_spent]
            self.try_each(edit for left, edit in tried if left == 0)
            self._promising += [(left, edit) for left, edit in tried if 0 < left < UNKNOWN]
            self._unknown += [e for left, e in tried if left == UNKNOWN and len(e.kinds) == 1]
        self._try_further(bound)

    def _trial(self, edit: Edit) -> float:
        """Return what it leaves wrong. Two faults tell the kind of their fix by themselves."""
        rules = {error.rule for error in self._outcome.result.errors}
        kinds = [kind.rule for kind in edit.kinds]
        if "early-update" in rules and kinds == ["statement-order"]:
            return 0.0
        if rules == {"unused-parameter"}:  # a bias that is still zero changes nothing
            is_added = kinds == ["missing-term"] and "+" in edit.splices[0].text
            return 0.0 if is_added and edit.suspect.is_forward else USELESS
        return self._trials.of(edit, self._is_measured)

    def _try_further(self, bound: float) -> None:
        """Try what takes a whole run. Where trials can tell, such edits wait their turn longer."""
        can_tell = self._is_measured or self._outcome.result.crash
        limit = bound - _WHOLE_RUN if can_tell else bound
        due = [edit for edit in self._unknown if edit.rank < limit]
        self._unknown = [edit for edit in self._unknown if edit.rank >= limit]
        if self.passing and can_tell:
            # A rival that passes would have shown in its trial, unless it is in the forward pass.
            judgement = self._cheapest.judgement
            due = [] if judgement and not odd_layers(judgement) else due
            due = [edit for edit in due if edit.suspect.is_forward and may_rival(edit, self._fix)]
        self.try_each(sorted(due, key=lambda edit: edit.rank))
        # Many edits get past a crash. Each is run at once, and followed only after the others.
        has_crashed = self._outcome.result.crash is not None
        if not self.passing and (has_crashed or bound > self.limits[0][0]):
            self._promising.sort(key=lambda pair: (pair[0], pair[1].rank))
            self.try_each(edit for _, edit in self._promising[: 2 * self.most_followed])
            self._promising.clear()
            if bound > self.limits[has_crashed][0]:
                self.follow()

    def judged(self, edit: Edit) -> Found[DraftRun] | None:
        started = time.process_time()
        try:
            after = self._outcome.edited(edit)
        except MemoryError:  # what has been found leaves no room for another recording
            self.budget.extend(-math.inf)
            return None
        if after is None:
            return None
        distance = () if after.result.status == "pass" else _distance_of(after)
        if distance >= self._distance or proof.is_invalid(self._outcome, after):
            return None
        if not distance and not self.passing:  # this run is a part of the proof
            self.budget.extend(time.process_time() - started)
        size = sum(r.cost + 1 + _FORWARD * r.edit.suspect.is_forward for r in after.revisions)
        is_chain = after.judgement is not None and is_dense(after.judgement)
        cost = size + 2 * (after.oddness + (not is_chain))
        return Found((*self.made, edit), after, cost, distance)

    def _reads_better(self, edit: Edit) -> bool:
        """Return whether it would be chosen before those that pass, which takes no run to tell."""
        own = sum(each.cost for each in self._cheapest.revisions[len(self.made) :])
        return Revision(edit, self._outcome.draft, []).costs_less_than(own)

    def behind(self, found: Found[DraftRun], budget: Budget) -> list[Found[DraftRun]]:
        if any(other.distance <= found.distance for other in self._followed):
            return []
        last = _best(found.evidence, budget) or found
        if last.distance:
            self._followed.append(last)
            return []
        # The last edit is tried alone, since the others may only have hidden its fault.
        edit = last.edits[-1]
        statement, texts = ast.dump(edit.suspect.statement), [each.text for each in edit.splices]
        same = edits_of(each for each in self.suspects if ast.dump(each.statement) == statement)
        self.try_each(each for each in same if [new.text for new in each.splices] == texts)
        return [] if self.passing else [last]


def _trained(outcome: DraftRun) -> int:
    """Return how many parameters learn. After a crash, nothing else tells that one has gone."""
    return len(outcome.judgement.flow.parameters) if outcome.judgement else 0


def _compute_the_same(first: DraftRun, second: DraftRun) -> bool:
    if first.judgement is None or second.judgement is None:
        return False
    a, b = proof.behaviour(first.judgement), proof.behaviour(second.judgement)
    return a.shape == b.shape and bool(np.allclose(a, b, rtol=1e-4, atol=0))


def _examples(outcome: DraftRun) -> set[int]:
    """Return the numbers that may be the count of examples. Before a crash, any length may."""
    if outcome.judgement is not None:
        return outcome.judgement.examples
    steps = outcome.seen.run.untrained[-1:]
    reads = (read.node for step in steps for each in step.constants for read in each.reads[:1])
    return {length for node in reads for length in node.shape}
