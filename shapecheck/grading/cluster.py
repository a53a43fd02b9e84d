"""Jobs on a Dask cluster. A fault of the cluster stops the run, and never becomes a grade."""

from __future__ import annotations

import sys
import time
from collections.abc import Collection, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from shapecheck.findings import UsageError
from shapecheck.grading.assignment import Assignment, code_version
from shapecheck.grading.candidates import Choice, check_best
from shapecheck.grading.pools import Pool

_POLL_SECONDS = 1.0
_CARRY_ON = "What was finished is saved: run the command again, with or without --dask."
_SAME_VERSIONS = (
    "The scheduler and every worker need this machine's versions of Python, Dask, NumPy and "
    "shapecheck."
)


def environment() -> dict[str, str]:
    """The versions that a job's result, or its way there and back, depends on."""
    python = ".".join(map(str, sys.version_info[:2]))
    packages = {"Dask": import_module("distributed").__version__, "NumPy": np.__version__}
    return {"Python": python, **packages, "shapecheck": code_version()[:12]}


def _difference(ours: dict[str, str], theirs: dict[str, str]) -> str:
    return ", ".join(
        f"{name} {theirs[name]}, not {ours[name]}" for name in theirs if theirs[name] != ours[name]
    )


def _run_if_same(expected: dict[str, str], assignment: Assignment, *arguments: Any) -> Choice:
    """Each job compares versions, since a worker may join at any time."""
    if difference := _difference(expected, environment()):
        raise UsageError(f"a worker has {difference}")
    if missing := [path for path in assignment.limits.readable if not Path(path).exists()]:
        raise UsageError(f"a worker lacks the data {missing[0]}")
    return check_best(assignment, *arguments)


class _Cluster(Pool):
    def __init__(self, client: Any, patience: float) -> None:
        super().__init__(client.get_executor(pure=False), 0)
        self._client, self._patience = client, patience
        self._environment = environment()
        self._wait_for_a_worker()
        packages = self._ask("versions")["packages"]
        python = ".".join(packages["python"].split(".")[:2])
        theirs = {"Python": python, "Dask": packages["distributed"]}
        if difference := _difference(self._environment, theirs):
            raise UsageError(f"the Dask scheduler has {difference}. {_SAME_VERSIONS}")

    def submit(self, *arguments: Any) -> Future[Choice]:
        if self._client.status != "running":
            raise _lost()
        return self._executor.submit(_run_if_same, self._environment, *arguments)

    def finished(self, futures: Collection[Future[Choice]]) -> dict[Future[Choice], Choice]:
        while not (done := wait(futures, _POLL_SECONDS, FIRST_COMPLETED).done):
            self._wait_for_a_worker()
        # A job reports its own failures, so any other is the cluster's. Good results come first.
        if good := {f: f.result() for f in done if not f.cancelled() and not f.exception()}:
            return good
        if any(future.cancelled() for future in done):
            raise _lost()
        error = done.pop().exception()
        raise UsageError(
            f"the Dask cluster cannot run a job: {error}. {_SAME_VERSIONS} {_CARRY_ON}"
        )

    def _wait_for_a_worker(self) -> None:
        deadline = time.monotonic() + self._patience
        while not (threads := sum(self._ask("ncores").values())):
            if time.monotonic() > deadline:
                raise UsageError(
                    f"the Dask scheduler has had no worker for {self._patience:g} s. {_CARRY_ON}"
                )
            time.sleep(_POLL_SECONDS / 4)
        self.workers = threads

    def _ask(self, question: str) -> Any:
        if (scheduler := self._client.scheduler) is None or self._client.status != "running":
            raise _lost()
        try:
            return self._client.sync(getattr(scheduler, question), callback_timeout=self._patience)
        except (OSError, CancelledError, RuntimeError):  # a timeout is an OSError
            raise _lost() from None


def _lost() -> UsageError:
    return UsageError(f"the connection to the Dask scheduler was lost. {_CARRY_ON}")


@contextmanager
def dask_pool(address: str) -> Iterator[Pool]:
    """Yield the pool at a scheduler's address."""
    try:
        distributed, dask = import_module("distributed"), import_module("dask")
    except ImportError:
        raise UsageError("--dask needs the `dask` extra: pip install '.[dask]'") from None
    patience = dask.utils.parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    try:
        yield _Cluster(client, patience)
    finally:
        with suppress(OSError):
            client.close(timeout=2 * _POLL_SECONDS)
