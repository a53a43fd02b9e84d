"""How much longer the search may take."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from shapecheck.isolation import Steps

SECONDS = 3.0  # of processor time, for all of a report's errors


class Budget:
    def __init__(self, seconds: float = SECONDS) -> None:
        self._end = time.process_time() + seconds
        self._earliest = time.monotonic() + seconds

    def share(self, fraction: float) -> "Budget":
        return Budget(fraction * (self._end - time.process_time()))

    def extend(self, seconds: float) -> None:
        self._end += seconds
        self._earliest += seconds

    @property
    def is_spent(self) -> bool:
        """Reading processor time is a system call, and it cannot pass faster than the clock."""
        now = time.monotonic()
        if now >= self._earliest:
            self._earliest = now + self._end - time.process_time()
        return now >= self._earliest


@contextmanager
def impatient(steps: Steps, seconds: float) -> Iterator[None]:
    """Stop a statement that takes longer than this, whatever the user's own limit."""
    limits = steps.limits
    steps.limits = limits._replace(seconds=min(limits.seconds, seconds))
    try:
        yield
    finally:
        steps.limits = limits
