"""The search for a fix: try edits, the likeliest first, and follow those that come closer.

Each kind of subject has a subclass, which names the suspect statements and judges an edit.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Generic, NamedTuple, TypeVar

from shapecheck.repair.budget import Budget
from shapecheck.repair.candidates import Edit, SuspectStatement, edits_of, pairs_of

PLAINLY = 0.7  # by this much an edit must be cheaper than another that gives other numbers
ALIKE = 0.3  # and within this, the one that reads best is chosen among those that give the same
FRESH_SEED = 1001  # added to the user's own, for values that the search never saw

Evidence = TypeVar("Evidence")


class Found(NamedTuple, Generic[Evidence]):
    """Some edits with which a subject passes, or is closer to passing."""

    edits: tuple[Edit, ...]
    evidence: Evidence
    cost: float  # how unlikely it is that these are the edits that the author needs
    distance: tuple[float, ...] = ()  # from passing, to compare in order; empty if it passes


class Search(ABC, Generic[Evidence]):
    """One failing draft, and the edits that are tried on it."""

    # Each round tries the edits below a rank, on the lines below a doubt.
    limits: tuple[tuple[float, float], ...] = ((math.inf, math.inf),)
    margin = ALIKE  # in rank: how far it goes on beyond an edit that passes
    most_edits = 1  # one after another
    most_followed = 1  # in a round, of the edits that only bring the subject closer
    share = 1.0  # of the time that is left, for the faults behind one edit
    most_paired: int | None = 0  # statements, in which two edits are tried at once

    def __init__(
        self, suspects: Iterable[SuspectStatement], made: tuple[Edit, ...], budget: Budget
    ) -> None:
        self.suspects = sorted(suspects, key=lambda suspect: suspect.doubt)
        self.made, self.budget = made, budget
        self.edits: list[Edit] = []  # all that have been proposed so far
        self.passing: list[Found[Evidence]] = []
        self.reached = 0.0  # the rank below which every edit has had its trial
        self._closer: list[Found[Evidence]] = []

    @abstractmethod
    def judged(self, edit: Edit) -> Found[Evidence] | None:
        """Return the subject with one more edit, or None if that brings it no closer."""

    def behind(self, found: Found[Evidence], budget: Budget) -> list[Found[Evidence]]:
        """Return the ways to pass with further edits."""
        return []

    def run(self) -> list[Found[Evidence]]:
        """Return the ways to pass that it finds, as far as they may be the best or its rival."""
        for bound, edits in self._rounds():
            self.try_round(edits, bound)
            if self.budget.is_spent:
                break
            self.reached = max(self.reached, bound)
            if self.is_needless(bound):
                break
        return self.passing

    def _rounds(self) -> Iterator[tuple[float, list[Edit]]]:
        """Yield the edits below each bound of rank. Those of far lines are not made before then."""
        low, nearer, waiting = -math.inf, -math.inf, list[Edit]()
        for bound, doubt in self.limits:
            new = edits_of(each for each in self.suspects if nearer <= each.doubt < doubt)
            self.edits += new
            waiting = [*(edit for edit in waiting if edit.rank >= low), *new]
            yield bound, sorted((e for e in waiting if e.rank < bound), key=lambda e: e.rank)
            low, nearer = bound, doubt
        if not self.passing:
            yield 0.0, self.paired(self.suspects[: self.most_paired])

    def paired(self, suspects: list[SuspectStatement]) -> list[Edit]:
        """Return the double edits for the last round."""
        return [] if self.made else pairs_of(suspects)

    def try_round(self, edits: list[Edit], bound: float) -> None:
        self.try_each(edits)
        self.follow()

    def try_each(self, edits: Iterable[Edit]) -> None:
        for edit in edits:
            if self.is_skipped(edit) or self.budget.is_spent or not (found := self.judged(edit)):
                continue
            (self._closer if found.distance else self.passing).append(found)
            self._closer.sort(key=lambda each: (each.distance, each.cost))
            del self._closer[self.most_followed :]  # each may hold a recording

    def follow(self) -> None:
        """Look for a further fault behind each of the edits that have come closest."""
        closest, self._closer = self._closer, []
        for found in closest:
            if len(found.edits) < self.most_edits and not (self.passing or self.budget.is_spent):
                self.passing += self.behind(found, self.budget.share(self.share))

    def is_needless(self, rank: float) -> bool:
        """Return whether an edit of this rank could be neither the best, nor a rival of it."""
        return any(rank > found.edits[-1].rank + self.margin for found in self.passing)

    def is_skipped(self, edit: Edit) -> bool:
        return self.is_needless(edit.rank)


def without_rival(
    passing: Iterable[Found[Evidence]], are_alike: Callable[[Evidence, Evidence], bool]
) -> Found[Evidence] | None:
    """Return the cheapest, unless one that is about as cheap computes something else."""
    best, *others = sorted(passing, key=lambda found: found.cost)
    rivals = (other for other in others if other.cost < best.cost + PLAINLY)
    return best if all(are_alike(best.evidence, other.evidence) for other in rivals) else None
