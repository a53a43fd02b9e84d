"""Jobs on this machine's cores."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any

from shapecheck import isolation
from shapecheck.grading.candidates import Choice, check_best
from shapecheck.grading.results import Outcome


class Pool:
    def __init__(self, executor: Executor, workers: int) -> None:
        self._executor = executor
        self.workers = workers

    def submit(self, *arguments: Any) -> Future[Choice]:
        """Return the future result of `check_best` on these arguments."""
        return self._executor.submit(check_best, *arguments)

    def finished(self, futures: Collection[Future[Choice]]) -> dict[Future[Choice], Choice]:
        """The results of the jobs that are done, as soon as there is one."""
        return {f: _result(f) for f in wait(futures, return_when=FIRST_COMPLETED).done}


def _result(future: Future[Choice]) -> Choice:
    error = future.exception()
    if isinstance(error, Exception):  # our bug must not cost the class its run
        return Choice(Outcome(failure="internal-error", reason=f"{type(error).__name__}: {error}"))
    return future.result()


@contextmanager
def local_pool(jobs: int | None) -> Iterator[Pool]:
    """Threads are enough: each only waits for the child process that does its job's work."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    workers = jobs or cores or 1
    with ThreadPoolExecutor(workers) as executor:
        try:
            yield Pool(executor, workers)
        except BaseException:
            executor.shutdown(wait=False, cancel_futures=True)
            isolation.interrupt()
            raise
