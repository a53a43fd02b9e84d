"""One run's submissions: hand out the jobs, and save each result as it arrives."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace

from shapecheck.findings import InputError
from shapecheck.grading.assignment import Assignment, Files, content_key
from shapecheck.grading.candidates import Choice
from shapecheck.grading.pools import Pool
from shapecheck.grading.records import Record, Records
from shapecheck.grading.results import Outcome
from shapecheck.grading.scoring import Scorer
from shapecheck.grading.submissions import Submission

_MOST_NOTES = 20


@dataclass
class Batch:
    assignment: Assignment
    scorer: Scorer
    records: Records
    source: str  # the folder, zip or file
    days_late: int | None = None  # of all its submissions, if the instructor says so
    reused: int = field(default=0, init=False)  # how many saved results still held
    notes: list[str] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        self.settings = self.assignment.fingerprint()

    def run(
        self, work: Sequence[tuple[Submission, Record]], pool: Pool, advance: Callable[[], None]
    ) -> None:
        """Only a few submissions are read ahead, so memory does not grow with the class."""
        running: dict[Future[Choice], Record] = {}

        def collect() -> None:
            for future, (outcome, remark) in pool.finished(running).items():
                self.records.save(replace(running.pop(future), choice=remark), outcome)
                advance()

        for submission, earlier in work:
            if job := self._job(submission, earlier):
                record, files = job
                running[pool.submit(self.assignment, self.scorer, record.student, files)] = record
            else:
                advance()
            while len(running) >= 2 * pool.workers:
                collect()
        while running:
            collect()

    def _job(self, submission: Submission, earlier: Record) -> tuple[Record, Files] | None:
        """What is to be checked. None if the submission is settled without running its code."""
        try:
            files, problem = submission.read(), ""
        except InputError as error:
            files, problem = {}, str(error)
        record = self._record(submission, earlier, files)
        if self._is_superseded(record, earlier):
            why = f"the submission from {earlier.source or 'before'} counts"
            self.notes.append(f"{record.student}: {why}, and not the one in {self.source}")
        elif problem:
            self.records.save(record, Outcome(failure="unreadable", reason=problem))
        elif saved := self._still_holds(record, earlier):
            self.reused += 1
            self.records.save(replace(record, choice=earlier.choice), saved)
        else:
            return record, files
        return None

    def _still_holds(self, record: Record, earlier: Record) -> Outcome | None:
        """The saved result, unless anything that it depends on has changed."""
        if record.key != earlier.key or (earlier.choice and record.chosen_by != earlier.chosen_by):
            return None
        saved = self.records.outcome(earlier.student)
        return None if saved.is_our_fault else saved

    def _is_superseded(self, record: Record, earlier: Record) -> bool:
        """Whether it was resubmitted since, or has no code where another source had some."""
        if record.source == earlier.source or not earlier.key:
            return False
        if not record.work:
            return self.records.outcome(earlier.student).report is not None
        return record.work in earlier.replaced

    def _record(self, submission: Submission, earlier: Record, files: Files) -> Record:
        # Only the contents count as the work: Canvas renames a file that is uploaded again.
        work = content_key("", (("", text) for text in sorted(files.values()))) if files else ""
        is_same = work == earlier.work
        replaced = list(earlier.replaced)
        if earlier.work and not is_same and earlier.source != self.source:
            replaced.append(earlier.work)
        days_late = self.days_late
        if days_late is None and is_same:
            days_late = earlier.days_late
        return replace(
            earlier,
            submitted=submission.submitted or (earlier.submitted if is_same else ""),
            late=submission.late if submission.platform else is_same and earlier.late,
            days_late=days_late,
            notes=submission.notes[:_MOST_NOTES],
            choice="",
            chosen_by=str(list(self.scorer.rubric.points.values())),
            source=self.source,
            work=work,
            replaced=replaced,
            settings=self.settings,
            checks=list(self.scorer.rubric.points),
            key=content_key(self.settings + earlier.student, files.items()),
        )
