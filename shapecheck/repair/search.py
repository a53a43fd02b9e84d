"""Mend one failing check: by one edit, or by a chain in which each edit comes closer."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

from shapecheck.audit import Audit, Entry
from shapecheck.audit.result import UNTRIED, distance_of
from shapecheck.findings import Finding
from shapecheck.repair import proof
from shapecheck.repair.draft import Draft, key_of
from shapecheck.repair.ranking import Edit, ranked
from shapecheck.repair.workshop import Workshop

_LONGEST_CHAIN = 3  # in one function
_MOST_EDITS = 6
_FRESH_SEEDS = 2
# Each round tries the edits up to this place in the ranking, then follows so many leads.
_ROUNDS = ((150, 1), (600, 2), (2500, 2))
_MOST_RELOADS = 60
_PLAINER_WITHIN = 1.0  # how much dearer an edit may be, to win by being less odd


class Step(NamedTuple):
    """One edit, with the draft that it leads to and what the audit said before it."""

    edit: Edit
    before: Draft
    after: Draft
    check: str
    errors: list[Finding]


Chain = list[Step]


class Lead(NamedTuple):
    distance: float
    step: Step


@dataclass
class Search:
    workshop: Workshop
    start: Audit
    check: str
    seeds: Iterator[int]
    partial: Chain | None = None  # mends the check, and lets a further fault show
    closest: Step | None = None  # the best lead, where there is no fix

    def run(self, draft: Draft) -> Chain | None:
        chain = self._extend([], draft, self.start, self.check)
        if chain is None and self.partial and self._is_proved(self.partial):
            chain = self.partial
        return chain and self._trimmed(chain)

    def _extend(self, chain: Chain, draft: Draft, found: Audit, check: str) -> Chain | None:
        entry = found.entries[check]
        errors = [f for f in found.report.errors if f.check == check] or entry.outcome.errors
        edits = ranked(self.workshop.regions(found, entry), errors)
        edits = [edit for edit in edits if self._may_follow(chain, edit)]
        scan = _Scan(self, chain, draft, found, check, errors)
        done = 0
        for end, leads in _ROUNDS[: max(len(_ROUNDS) - len(chain), 2)]:
            if fix := scan.through(edits[done:end]):
                return fix
            done = end
            for step in scan.best_leads(leads if not chain else 1):
                if fix := self._follow([*chain, step]):
                    return fix
        return None

    def _may_follow(self, chain: Chain, edit: Edit) -> bool:
        own = [
            step for step in chain if repr(step.edit.region.function) == repr(edit.region.function)
        ]
        return len(own) < _LONGEST_CHAIN

    def _follow(self, chain: Chain) -> Chain | None:
        if len(chain) >= _MOST_EDITS or self.workshop.is_spent:
            return None
        with self.workshop.opened(chain[-1].after) as after:
            if after is None or proof.cheats(self.start, after, [step.edit for step in chain]):
                return None
            if len(chain) == 1:
                self.closest = self.closest or chain[0]
            if self.partial is None and self.mends(after, chain):
                self.partial = chain
            known = set(proof.failing(self.start)) - {self.check}
            left = [name for name in proof.failing(after) if name not in known]
            left = left or proof.failing(after)
            return self._extend(chain, chain[-1].after, after, left[0]) if left else None

    def mends(self, after: Audit, chain: Chain) -> bool:
        return (
            proof.is_cleared(after, self.check)
            and proof.is_vouched_for(after, self.check)
            and not proof.harms(self.start, after)
            and not proof.cheats(self.start, after, [step.edit for step in chain])
        )

    def settles(self, after: Audit, chain: Chain) -> bool:
        if not after.report.errors and after.report.verdict != "pass":
            was_open = self.start.report.checks
            if any(
                c.decisive and c.status != "pass" and c not in was_open for c in after.report.checks
            ):
                return False
        checks = {step.check for step in chain}
        return (
            self.mends(after, chain)
            and not proof.reveals(self.start, after)
            and not checks.intersection(proof.failing(after))
        )

    def _is_proved(self, chain: Chain) -> bool:
        """On sizes and values that took no part in choosing the edits."""
        holds = self.mends if chain is self.partial else self.settles
        for _ in range(_FRESH_SEEDS):
            with self.workshop.opened(chain[-1].after, next(self.seeds)) as after:
                if after is None or not holds(after, chain):
                    return False
        return True

    def _trimmed(self, chain: Chain) -> Chain:
        """Without any edit that came closer only by luck."""
        for step in chain[:-1] if chain is not self.partial else ():
            lines = step.after.differences(step.before)
            rest = [other for other in chain if other is not step]
            if any(lines & other.after.differences(other.before) for other in rest):
                continue
            undone = [
                other._replace(after=_undone(other.after, step), before=_undone(other.before, step))
                for other in rest
            ]
            if self._is_proved(undone):
                return self._trimmed(undone)
        return chain


def _undone(draft: Draft, step: Step) -> Draft:
    lines = step.after.differences(step.before)
    kept = {**draft.only(draft.changes.keys() - lines).changes, **step.before.only(lines).changes}
    return Draft(draft.originals, kept)


class _Scan:
    """One pass over the edits of one draft."""

    def __init__(
        self,
        search: Search,
        chain: Chain,
        draft: Draft,
        found: Audit,
        check: str,
        errors: list[Finding],
    ) -> None:
        self.search, self.workshop, self.chain, self.draft = search, search.workshop, chain, draft
        self.found, self.check, self.errors = found, check, errors
        self.entry = found.entries[check]
        self.entries = [self.entry, *self._blocked()]
        self.distance = _distance(found, check)
        self.leads: list[Lead] = []
        self.followed: set[float] = set()
        self.reloads = 0

    def _blocked(self) -> list[Entry]:
        entries = self.found.entries.values()
        return [e for e in entries if e.retry and e.outcome.reason and e.stage == "backward"][:1]

    def through(self, edits: list[Edit]) -> Chain | None:
        """The first fix that is proved, unless a plainer one follows soon."""
        best: tuple[int, Chain] | None = None
        for edit in edits:
            if self.workshop.is_spent:
                break
            if best and (not best[0] or edit.cost > best[1][-1].edit.cost + _PLAINER_WITHIN):
                break
            if (odd := self._try(edit)) and (not best or odd[0] < best[0]):
                best = odd if self.search._is_proved(odd[1]) else best
        return best[1] if best else None

    def _step(self, edit: Edit) -> Step:
        after = self.draft.edited(key_of(edit.region.unit), edit.splices)
        return Step(edit, self.draft, after, self.check, self.errors)

    def _try(self, edit: Edit) -> tuple[int, Chain] | None:
        if self.workshop.can_swap(edit, self.entry):
            distances = self.workshop.distances(edit, self.entries)
            if distances is None:
                return None
            if distances[-1]:
                self._note(distances[-1] * _REVEALED ** (len(distances) - 1), edit)
                return None
        elif self.reloads > _MOST_RELOADS * (1 + 4 * (edit.region.function is None)):
            return None
        else:
            self.reloads += 1
        step = self._step(edit)
        with self.workshop.opened(step.after) as after:
            if after is None:
                return None
            if self.search.settles(after, [*self.chain, step]):
                return proof.oddness(after), [*self.chain, step]
            if after.report.errors and not proof.harms(self.search.start, after):
                self._note(_distance(after, self.check), edit)
        return None

    def _note(self, distance: float, edit: Edit) -> None:
        if _is_closer(distance, self.distance):
            self.leads.append(Lead(distance, self._step(edit)))

    def best_leads(self, count: int) -> Iterator[Step]:
        """Edits with the same distance most likely do the same, so only one of them is followed."""
        for distance, step in sorted(self.leads, key=self._promise):
            if count and round(distance, 9) not in self.followed:
                self.followed.add(round(distance, 9))
                count -= 1
                yield step

    def _promise(self, lead: Lead) -> float:
        return min(lead.distance / self.distance, 1) * 3 + lead.step.edit.cost


_REVEALED = 0.01  # a fault in a later check weighs this little against one in the check at hand


def _distance(found: Audit, check: str) -> float:
    outcomes = {name: entry.outcome for name, entry in found.entries.items()}
    if check in outcomes and outcomes[check].status != "pass":
        return distance_of(outcomes, check)
    return _REVEALED * min(sum(distance_of(outcomes, n) for n in proof.failing(found)), UNTRIED)


def _is_closer(new: float, old: float) -> bool:
    """Between two crashes, the distances differ by little."""
    return new < old - 1e-9 if old > UNTRIED / 2 else new < 0.9 * old


def fresh_seeds(seed: int) -> Iterator[int]:
    return count(seed + 1001)
