"""How much longer the search may take."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from shapecheck.isolation import Steps

SECONDS = 3.0  # of processor time, for all of a report's errors
# After so long, one statement of an edited program counts as endless.
BLOCK_SECONDS, RUN_SECONDS = 0.3, 2.0


class Budget:
    def __init__(self, seconds: float) -> None:
        self._end = time.process_time() + seconds

    def share(self, fraction: float) -> "Budget":
        return Budget(fraction * (self._end - time.process_time()))

    def extend(self, seconds: float) -> None:
        self._end += seconds

    @property
    def is_spent(self) -> bool:
        return time.process_time() >= self._end


@contextmanager
def time_limit(steps: Steps, seconds: float) -> Iterator[None]:
    """Stop a statement that takes longer than this, whatever the user's own limit."""
    limits = steps.limits
    steps.limits = limits._replace(seconds=min(limits.seconds, seconds))
    try:
        yield
    finally:
        steps.limits = limits
