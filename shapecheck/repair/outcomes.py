"""One subject in a draft of the program: how it comes out when the real code is run."""

from __future__ import annotations

import gc
from dataclasses import dataclass, replace
from functools import cached_property

from shapecheck.checks.judgement import Judgement
from shapecheck.checks.roles import Training
from shapecheck.checks.training import judge, step_to_judge
from shapecheck.diagnosis.crashes import explained
from shapecheck.diagnosis.plainness import oddness
from shapecheck.drivers import Crash
from shapecheck.repair.candidates import Edit
from shapecheck.repair.draft import Draft
from shapecheck.repair.resizing import other_widths, resized, resized_text
from shapecheck.repair.revisions import Revision
from shapecheck.subjects.authored import crashed, name_of, never_updated
from shapecheck.subjects.confirming import confirmed
from shapecheck.subjects.guessed import Guesser
from shapecheck.subjects.results import Result, of_judgement
from shapecheck.subjects.runs import Observation, Runner


@dataclass(eq=False)
class DraftRun:
    original: Runner
    draft: Draft
    runner: Runner  # of the draft
    seen: Observation
    result: Result
    place: int  # of the subject among the run's trainings, so that no other stands in for it
    revisions: tuple[Revision, ...] = ()

    @classmethod
    def of(cls, runner: Runner, draft: Draft, result: Result) -> DraftRun | None:
        """Return the subject in the unedited program, or None if its driver cannot repeat it."""
        seen = result.seen
        if seen is None or (place := _place(seen, result)) is None:
            return None
        return cls(runner, draft, runner, seen, result, place)

    @cached_property
    def judgement(self) -> Judgement | None:
        """Return its judgement at the point that all drafts share."""
        return None if self.result.crash else self.judged_in(self.seen)

    @cached_property
    def oddness(self) -> int:
        return oddness(self.judgement) if self.judgement else 0

    def judged_in(self, seen: Observation) -> Judgement | None:
        training = _at(seen, self.place)
        return judge(training, step_to_judge(training), self.runner.seed) if training else None

    def observed_again(self) -> Observation:
        return self.runner.observe(self.seen.driver, trainings=self.place + 1)

    def edited(self, edit: Edit) -> DraftRun | None:
        revision = Revision(edit, self.draft, self.result.errors)
        return self.in_draft(revision.after, (*self.revisions, revision))

    def afresh(self, seed: int) -> DraftRun | None:
        """Return it on other values, and at other widths too unless the program rules them out."""
        widths = other_widths(self.judgement) if self.judgement else {}
        driver = self.seen.driver
        wider = driver._replace(text=driver.text and resized_text(driver.text, widths))
        draft = resized(self.draft, self.runner.program.project.units, widths)
        if draft != self.draft or wider != driver:
            found = replace(self, seen=replace(self.seen, driver=wider)).in_draft(
                draft, self.revisions, seed
            )
            is_decided = found and found.result.status != "unchecked" and not found.result.crash
            if found and is_decided and len(found.seen.crashes) <= len(self.seen.crashes):
                return found
        return self.in_draft(self.draft, self.revisions, seed)

    def in_draft(
        self, draft: Draft, revisions: tuple[Revision, ...] = (), seed: int | None = None
    ) -> DraftRun | None:
        """Return the same subject in another draft, or None if it is no longer there.

        With a `seed` of its own the whole program is run, and the verdict is confirmed.
        """
        gc.collect(1 if seed is None else 2)  # an earlier draft's recording may be very large
        runner = runner_of(self.original, draft, seed)
        if has_new_syntax_error(self.original, runner):
            return None
        seen = runner.observe(self.seen.driver, trainings=self.place + 1 if seed is None else None)
        outcome = DraftRun(self.original, draft, runner, seen, self.result, self.place, revisions)
        training, crash = _at(seen, self.place), self._new_crash(seen)
        judgement = None
        if training is not None:
            judgement = (
                outcome.judged_in(seen) if seed is None else confirmed(runner, seen, training)
            )
        if judgement is not None and (judgement.errors or crash is None):
            outcome.result = of_judgement(self.result.name, seen, judgement)
            outcome.judgement = judgement
        elif crash is not None:
            finding = explained(crash.error, seen.execution)
            outcome.result = crashed(self.result.name, seen, crash, finding)
        elif lost := never_updated(runner, seen):
            outcome.result = lost
        else:
            return self._guessed_again(outcome) if self.result.crash and seen.driver.text else None
        return outcome

    def _guessed_again(self, outcome: DraftRun) -> DraftRun | None:
        """Return it under a new driver, since ours went only as far as the crash."""
        driver = self.seen.driver._replace(text=None)
        results = Guesser(outcome.runner, driver).guessed(set())
        named = [result for result in results if result.name == self.result.name]
        result = next(iter(named or results[: len(results) == 1]), None)
        found = DraftRun.of(outcome.runner, outcome.draft, result) if result else None
        return found and replace(found, original=self.original, revisions=outcome.revisions)

    def _new_crash(self, seen: Observation) -> Crash | None:
        """Return the crash that ends the subject's own statement."""
        training = _at(seen, self.place)
        if training is not None and training.loop is not None:  # it trained until it was cut short
            return None
        own = [
            crash for crash in seen.crashes if not crash.follows and crash.kind in ("own", "limit")
        ]
        old = {(c.place.source, type(c.error)) for c in self.seen.crashes if not self._ends(c)}
        return next((c for c in own if (c.place.source, type(c.error)) not in old), None)

    def _ends(self, crash: Crash) -> bool:
        if self.result.crash:
            return crash.place == self.result.crash.place
        training = _at(self.seen, self.place)
        progress = self.seen.progress.get(crash.statement)
        return bool(training and not training.loop and (progress is None or progress.products))


def runner_of(original: Runner, draft: Draft, seed: int | None = None) -> Runner:
    program = original.program.with_texts(draft.texts())
    runner = Runner(program, original.steps, original.seed if seed is None else seed)
    runner.is_frugal = original.is_frugal
    return runner


def has_new_syntax_error(original: Runner, edited: Runner) -> bool:
    pairs = zip(original.program.project.units, edited.program.project.units, strict=True)
    return any(
        new is not old and len(new.parsed.faults) > len(old.parsed.faults) for old, new in pairs
    )


def _at(seen: Observation, place: int) -> Training | None:
    return seen.run.trainings[place] if place < len(seen.run.trainings) else None


def _place(seen: Observation, result: Result) -> int | None:
    trainings = seen.run.trainings
    if result.crash is not None:
        crash = next((c for c in seen.crashes if c.place == result.crash.place), None)
        if crash is None:
            return None
        # A training that a crash ends is kept only at the end of the run.
        progress = seen.progress.get(crash.statement)
        return progress.trainings if progress else 0
    if result.judgement is None:
        return None
    wanted = _outline(result.judgement.training)
    same = (i for i, training in enumerate(trainings) if _outline(training) == wanted)
    named = (i for i, training in enumerate(trainings) if name_of(training, seen) == result.name)
    return next(same, next(named, None if trainings else 0))


def _outline(training: Training) -> list[object]:
    """Return what is the same in every run of a training, and differs between two of them."""
    return [
        (parameter.before.shape, read.node.site, read.node.count)
        for parameter in training.steps[0].parameters
        for read in parameter.reads[:1]
    ]
