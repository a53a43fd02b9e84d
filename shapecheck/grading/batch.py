"""A whole class: hand out the jobs, save each result as it arrives, and keep only a row."""

from __future__ import annotations

import os
import queue
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import import_module

from shapecheck import isolation
from shapecheck.findings import InputError, UsageError
from shapecheck.grading import feedback
from shapecheck.grading.assignment import Assignment, code_version, content_key
from shapecheck.grading.folder import OutputFolder, file_stems
from shapecheck.grading.job import check_submission
from shapecheck.grading.results import Outcome, Row
from shapecheck.grading.scoring import Scorer
from shapecheck.grading.submissions import Submission


@contextmanager
def local_executor(jobs: int | None) -> Iterator[tuple[Executor, int]]:
    """Threads are enough: each only waits for the child process that does its job's work."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    workers = jobs or cores or 1
    with ThreadPoolExecutor(workers) as executor:
        try:
            yield executor, workers
        except BaseException:
            executor.shutdown(wait=False, cancel_futures=True)
            isolation.interrupt()
            raise


@contextmanager
def dask_executor(address: str) -> Iterator[tuple[Executor, int]]:
    try:
        distributed = import_module("distributed")
    except ImportError:
        raise UsageError("--dask needs the `dask` extra: pip install '.[dask]'") from None
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        for worker, theirs in client.run(code_version, on_error="return").items():
            if theirs != code_version():
                raise UsageError(f"the Dask worker {worker} needs this same version of shapecheck")
        yield client.get_executor(pure=False), max(sum(client.nthreads().values()), 1)


@dataclass
class Batch:
    assignment: Assignment
    scorer: Scorer
    folder: OutputFolder
    reused: int = field(default=0, init=False)  # how many saved results still held

    def run(
        self,
        submissions: Sequence[Submission],
        executor: Executor,
        workers: int,
        advance: Callable[[], None],
    ) -> list[Row]:
        stems = file_stems(submission.student for submission in submissions)
        rows = {}
        for submission, outcome in self._outcomes(submissions, stems, executor, workers):
            rows[submission.student] = self._record(submission, stems[submission.student], outcome)
            advance()
        return [rows[submission.student] for submission in submissions]

    def _outcomes(
        self,
        submissions: Sequence[Submission],
        stems: dict[str, str],
        executor: Executor,
        workers: int,
    ) -> Iterator[tuple[Submission, Outcome]]:
        """Only a few submissions are read ahead, so memory does not grow with the class."""
        fingerprint = self.assignment.fingerprint()
        running: dict[Future[Outcome], tuple[Submission, str, str]] = {}
        done: queue.SimpleQueue[Future[Outcome]] = queue.SimpleQueue()

        def collect() -> tuple[Submission, Outcome]:
            future = done.get()
            submission, saved_as, key = running.pop(future)
            outcome = _outcome_of(future)
            self.folder.write(saved_as, outcome.to_json(key).encode())
            return submission, outcome

        for submission in submissions:
            try:
                files = submission.read()
            except InputError as error:
                yield submission, Outcome(failure="unreadable", reason=str(error))
                continue
            key = content_key(fingerprint + submission.student, files.items())
            saved_as = f"results/{stems[submission.student]}.json"
            saved = Outcome.from_json(self.folder.read_own(saved_as), key)
            if saved and not saved.is_our_fault:
                self.reused += 1
                yield submission, saved
                continue
            future = executor.submit(check_submission, self.assignment, submission.student, files)
            running[future] = submission, saved_as, key
            future.add_done_callback(done.put)
            while len(running) >= 2 * workers or not done.empty():
                yield collect()
        while running:
            yield collect()

    def _record(self, submission: Submission, stem: str, outcome: Outcome) -> Row:
        rubric = self.scorer.rubric
        score = self.scorer.score(outcome)
        for ending, text in feedback.pages(submission, outcome, score, rubric).items():
            self.folder.write(f"feedback/{stem}{ending}", text.encode(errors="replace"))
        errors = outcome.report.errors if outcome.report is not None else ()
        return Row(
            submission.student,
            submission.name,
            submission.platform,
            submission.id,
            submission.late,
            score.status,
            score.total,
            tuple(score.points.values()),
            tuple(dict.fromkeys((e.rule, e.check or e.function or "") for e in errors)),
            "; ".join(filter(None, [score.reason, *submission.notes[:5]]))[:1000],
            stem,
        )


def _outcome_of(future: Future[Outcome]) -> Outcome:
    try:
        return future.result()
    except Exception as error:  # a cluster lost the job
        return Outcome(failure="internal-error", reason=f"{type(error).__name__}: {error}")
