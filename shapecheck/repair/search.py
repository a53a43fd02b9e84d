"""Find the edits with which a subject passes: on recorded values first, then on the real code."""

from __future__ import annotations

import ast
import math
import time
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from shapecheck.diagnosis.plainness import (
    is_cut_off,
    is_dense,
    is_settled,
    loose_ends,
    odd_layers,
    oddness,
)
from shapecheck.repair import proof
from shapecheck.repair.budget import SECONDS, Budget
from shapecheck.repair.candidates import (
    ALIKE,
    PLAINLY,
    Edit,
    edits_of,
    index_pairs,
    may_rescale,
    may_rival,
    pairs_of,
)
from shapecheck.repair.due import Amended, Due
from shapecheck.repair.outcomes import Outcome, Step
from shapecheck.repair.suspects import FAR, NEAR, suspects_of
from shapecheck.repair.trials import UNKNOWN, USELESS, Trials
from shapecheck.source.syntax import names_in

_FORWARD = 0.3  # the backward pass is written to suit the forward pass, and not the other way
_WHOLE_RUN = 0.9  # what the time of a whole run is worth, in rank
# Edits are tried up to each rank in turn, on the lines up to each doubt.
_BANDS = ((1.55, NEAR), (2.3, FAR), (3.0, math.inf), (3.8, math.inf), (math.inf, math.inf))
_SHARE = 0.7  # of the time that is left, for the faults behind one edit
_AT_ONCE = 12  # trials, between two looks at what they have found
_MOST_STEPS = 5
_MOST_FOLLOWED = 2  # of the edits that bring a subject closer, and do not make it pass
_MOST_PAIRED = 3  # statements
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


class _Found(NamedTuple):
    outcome: Outcome
    distance: tuple[float, ...]
    oddness: int
    cost: float  # how unlikely it is that these are the edits that the author needs

    @classmethod
    def of(cls, outcome: Outcome) -> _Found:
        odd = oddness(outcome.judgement) if outcome.judgement else 0
        is_chain = outcome.judgement is not None and is_dense(outcome.judgement)
        size = sum(
            step.cost + 1 + _FORWARD * step.edit.suspect.is_forward for step in outcome.steps
        )
        return cls(outcome, distance(outcome), odd, size + 2 * (odd + (not is_chain)))


def distance(outcome: Outcome) -> tuple[float, ...]:
    """Return how far a subject is from passing, as numbers to compare in order."""
    result, judgement = outcome.result, outcome.judgement
    if result.crash:
        steps = outcome.seen.run.untrained or [t.steps[0] for t in outcome.seen.run.trainings]
        progress = outcome.seen.progress.get(result.crash.statement)
        return 2, -(progress.products if progress else sum(len(s.nodes) for s in steps[-1:]))
    if judgement is None or judgement.comparison is None or judgement.doubt:
        return (1, len(result.errors)) if result.errors else (3,)
    due = Due(judgement)
    # A small penalty is lost among the gradients' own numbers.
    unmeasured = (f for f in judgement.errors if f.rule not in _MEASURED or f.rule.endswith("-l2"))
    blamed = sum(len(fault.parameters) or 1 for fault in unmeasured)
    return 0, due.distance(Amended(due.base)) + 2 * blamed, len(result.errors)


class Search:
    """One failing draft, and the edits that are tried on it."""

    def __init__(self, outcome: Outcome, budget: Budget) -> None:
        self._outcome, self._budget = outcome, budget
        self._suspects = suspects_of(outcome)
        self._passing: list[_Found] = []
        self._closer: list[_Found] = []
        self._followed: list[_Found] = []
        self._promising: list[tuple[float, Edit]] = []
        self._unknown: list[Edit] = []
        self._evident: dict[Outcome, bool] = {}
        self._reached = 0.0  # the rank below which every edit has had its trial

    def run(self) -> Outcome | None:
        """Return the one best draft that passes, or else the closest, or None."""
        if not self._suspects:
            return None
        started = time.process_time()
        self._prepare()
        if not self._outcome.steps:  # a program that is slow to load still gets its trials
            self._budget.extend(min(time.process_time() - started, SECONDS))
        judgement = self._outcome.judgement
        if self._has_two_scales and judgement and proof.is_sum_beside_mean(judgement):
            return None
        for bound, edits in self._bands():
            self._try_on_values(edits)
            self._try_further(bound)
            self._reached = self._reached if self._budget.is_spent else max(self._reached, bound)
            if self._budget.is_spent or self._is_needless(bound, is_forward=True):
                break
        if self._passing:
            return self._only_best()
        closest = min(self._followed, key=lambda each: (each.distance, each.cost), default=None)
        return closest.outcome if closest else None

    @property
    def _best(self) -> _Found:
        return min(self._passing, key=lambda each: each.cost)

    def _prepare(self) -> None:
        regions = list(dict.fromkeys(suspect.region for suspect in self._suspects))
        self._trials = Trials(self._outcome, regions)
        judgement = self._outcome.judgement
        self._distance = distance(self._outcome)
        self._is_measured = bool(
            judgement and any(fault.rule in _MEASURED for fault in judgement.errors)
        )
        anchors = proof.right_factors(judgement) if judgement and judgement.comparison else []
        self._has_one_scale, self._has_two_scales = len(anchors) == 1, len(anchors) > 1
        # Then the numbers of a fix are given in advance, and only its wording can differ.
        self._is_determined = bool(judgement and is_settled(judgement) and self._has_one_scale)
        # What only the backward pass reads is as good as unread by the forward pass.
        ends = loose_ends(judgement) if judgement and is_cut_off(judgement) else []
        loose = {name for node in ends for name in names_in(node.site.statement, ast.Store)}
        for region in regions:
            region.examples = _examples(self._outcome) - {1}
            region.unread |= {name for name in loose if name in region.names}

    def _bands(self) -> Iterator[tuple[float, list[Edit]]]:
        """Yield the edits below each bound of rank. Those of far lines are not made before then."""
        waiting, edits = sorted(self._suspects, key=lambda each: each.doubt), list[Edit]()
        paired = waiting[:_MOST_PAIRED]
        for bound, doubt in _BANDS:
            edits += edits_of(each for each in waiting if each.doubt < doubt)
            waiting = [each for each in waiting if each.doubt >= doubt]
            yield bound, sorted((e for e in edits if e.rank < bound), key=lambda e: e.rank)
            edits = [edit for edit in edits if edit.rank >= bound]
        if not self._passing:
            yield 0.0, index_pairs(edits_of(paired)) + pairs_of(paired)

    def _is_needless(self, rank: float, is_forward: bool = False) -> bool:
        """Return whether an edit could be neither the best, nor a rival of the best."""
        if not self._passing:
            return False
        best = self._best
        own = sum(step.edit.rank for step in best.outcome.steps[len(self._outcome.steps) :])
        if best.outcome not in self._evident:
            self._evident[best.outcome] = self._is_evident(best)
        if self._is_determined or self._evident[best.outcome]:
            return rank >= own + ALIKE
        # A dearer edit may yet make an odd network a usual one.
        return rank >= own + PLAINLY + (is_forward and best.oddness > 0)

    def _fix(self) -> list[Edit]:
        best = self._best.outcome
        return [step.edit for step in best.steps[len(self._outcome.steps) :]]

    def _is_skipped(self, edit: Edit) -> bool:
        if not self._passing:
            return False
        fix = self._fix()
        is_dearer = edit.rank >= sum(each.rank for each in fix) + ALIKE
        may_pass = may_rescale(edit) if self._has_two_scales else may_rival(edit, fix)
        is_no_rival = is_dearer and not may_pass
        if is_no_rival or self._is_needless(edit.rank, edit.suspect.is_forward):
            return True
        # Beside a right gradient, all fixes of the backward pass give the same numbers.
        is_backward = not any(each.suspect.is_forward for each in (edit, *fix))
        is_wording = self._is_determined or (is_backward and self._has_one_scale)
        is_wording |= self._evident[self._best.outcome] and fix[0].suspect.is_forward
        return is_wording and not self._reads_better(edit)

    def _is_evident(self, found: _Found) -> bool:
        """Return whether a usual network came of editing the likeliest lines or the odd ones.

        So it does of any line of the backward pass, if some gradients were right before.
        """
        old, new = self._outcome.judgement, found.outcome.judgement
        if (
            old
            and new
            and odd_layers(old)
            and is_dense(new) >= is_dense(old)
            and not odd_layers(new)
        ):
            return len(found.outcome.steps) == 1
        edits = [step.edit for step in found.outcome.steps]
        is_near = all(e.suspect.doubt < NEAR or e.kinds[0].rule in e.suspect.hinted for e in edits)
        is_vouched = self._has_one_scale and not any(edit.suspect.is_forward for edit in edits)
        return (is_near or is_vouched) and not found.oddness and not self._has_two_scales

    def _try_on_values(self, edits: list[Edit]) -> None:
        for start in range(0, len(edits), _AT_ONCE):
            some = edits[start : start + _AT_ONCE]
            some = [e for e in some if not self._is_skipped(e)]
            if not some or self._budget.is_spent:
                continue
            with self._trials.active():
                live = (edit for edit in some if not self._budget.is_spent)
                tried = [(self._trial(edit), edit) for edit in live]
            self._try_whole(edit for left, edit in tried if left == 0)
            self._promising += [(left, edit) for left, edit in tried if 0 < left < UNKNOWN]
            self._unknown += [e for left, e in tried if left == UNKNOWN and len(e.kinds) == 1]

    def _trial(self, edit: Edit) -> float:
        """Two faults tell the kind of their fix, which one step's gradients may not show."""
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
        if self._passing and can_tell:
            # A rival that passes would have shown in its trial, unless it is in the forward pass.
            fix, due = self._fix(), [] if self._is_plain() else due
            due = [edit for edit in due if edit.suspect.is_forward and may_rival(edit, fix)]
        self._try_whole(sorted(due, key=lambda edit: edit.rank))
        # Many edits get past a crash. Each is run at once, and followed only after the others.
        has_crashed = self._outcome.result.crash is not None
        if not self._passing and (has_crashed or bound > _BANDS[0][0]):
            self._promising.sort(key=lambda pair: (pair[0], pair[1].rank))
            self._try_whole(edit for _, edit in self._promising[: 2 * _MOST_FOLLOWED])
            self._promising.clear()
            if bound > _BANDS[has_crashed][0]:
                self._follow()

    def _is_plain(self) -> bool:
        judgement = self._best.outcome.judgement
        return judgement is not None and not odd_layers(judgement)

    def _try_whole(self, edits: Iterable[Edit]) -> None:
        for edit in edits:
            if self._is_skipped(edit) or self._budget.is_spent:
                continue
            started = time.process_time()
            try:
                after = self._outcome.edited(edit)
            except MemoryError:  # what has been found leaves no room for another recording
                self._budget.extend(-math.inf)
                return
            if after is None:
                continue
            has_passed = after.result.status == "pass"
            is_better = has_passed or distance(after) < self._distance
            if is_better and not proof.cheats(self._outcome, after):
                if has_passed and not self._passing:  # this run is a part of the proof
                    self._budget.extend(time.process_time() - started)
                (self._passing if has_passed else self._closer).append(_Found.of(after))
                self._closer.sort(key=lambda each: (each.distance, each.cost))
                del self._closer[_MOST_FOLLOWED:]  # each holds a recording

    def _reads_better(self, edit: Edit) -> bool:
        """Return whether it would be chosen before those that pass, which takes no run to tell."""
        best = self._best.outcome.steps
        own = sum(step.cost for step in best[len(self._outcome.steps) :])
        return Step.of(edit, self._outcome.draft, []).cost < own

    def _follow(self) -> None:
        """Look for a further fault behind each of the edits that have come closest."""
        best, self._closer = self._closer, []
        for found in best:
            is_bettered = any(other.distance <= found.distance for other in self._followed)
            if self._budget.is_spent or self._passing or is_bettered:
                continue
            further = None
            if len(found.outcome.steps) < _MOST_STEPS:
                further = Search(found.outcome, self._budget.share(_SHARE)).run()
            last = _Found.of(further) if further else found
            if last.outcome.result.status != "pass":
                self._followed.append(last)
            elif not self._passes_alone(last.outcome.steps[-1].edit):
                self._passing.append(last)

    def _passes_alone(self, last: Edit) -> bool:
        """Try the last of several edits alone, since the others may only have hidden its fault."""
        statement, texts = ast.dump(last.suspect.statement), [each.text for each in last.splices]
        same = edits_of(each for each in self._suspects if ast.dump(each.statement) == statement)
        self._try_whole(edit for edit in same if [each.text for each in edit.splices] == texts)
        return bool(self._passing)

    def _only_best(self) -> Outcome | None:
        most = max(_trained(each.outcome) for each in self._passing)
        whole = (each for each in self._passing if _trained(each.outcome) == most)
        best, *others = sorted(whole, key=lambda each: each.cost)
        is_thorough = self._is_needless(self._reached) or not self._budget.is_spent
        if not (is_thorough or self._is_determined or self._is_evident(best)):
            return None  # a rival may not have been tried
        rivals = (other.outcome for other in others if other.cost < best.cost + PLAINLY)
        is_alone = all(_compute_the_same(best.outcome, other) for other in rivals)
        return best.outcome if is_alone else None


def _trained(outcome: Outcome) -> int:
    """Return how many parameters learn. After a crash, nothing else tells that one has gone."""
    return len(outcome.judgement.flow.parameters) if outcome.judgement else 0


def _compute_the_same(first: Outcome, second: Outcome) -> bool:
    if first.judgement is None or second.judgement is None:
        return False
    a, b = proof.behaviour(first.judgement), proof.behaviour(second.judgement)
    return a.shape == b.shape and bool(np.allclose(a, b, rtol=1e-4, atol=0))


def _examples(outcome: Outcome) -> set[int]:
    """Return the numbers that may be the count of examples. Before a crash, any length may."""
    if outcome.judgement is not None:
        return outcome.judgement.examples
    steps = outcome.seen.run.untrained[-1:]
    reads = (read.node for step in steps for each in step.constants for read in each.reads[:1])
    return {length for node in reads for length in node.shape}
