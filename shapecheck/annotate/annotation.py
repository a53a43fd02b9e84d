"""What the child process answers to `shapecheck annotate`."""

from typing import NamedTuple


class Annotation(NamedTuple):
    diff: str = ""
    functions: tuple[str, ...] = ()  # that it annotates
    not_run: tuple[str, ...] = ()  # functions that no driver calls
    broken: tuple[tuple[str, str], ...] = ()  # those whose hints did not hold, and why
    is_resized: bool = False  # the hints held at other sizes too
    varying: str | None = None  # a function whose results differ between any two runs
    reason: str | None = None  # why nothing can be annotated
