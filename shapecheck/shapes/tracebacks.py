"""Tracebacks that end at the user's line."""

from collections.abc import Iterator
from types import FrameType, TracebackType

from shapecheck.errors import ShapeError


def trim(error: BaseException) -> None:
    """Drop the frame that has just caught `error`. Only a ShapeError loses all our frames.

    Follow this with a bare `raise`, which adds no frame to the traceback.
    """
    entry = error.__traceback__ and error.__traceback__.tb_next
    while isinstance(error, ShapeError) and entry and _is_ours(entry.tb_frame):
        entry = entry.tb_next
    error.__traceback__ = entry


def entries(error: BaseException) -> Iterator[tuple[TracebackType, str]]:
    """Yield the entries of its traceback, outermost first, each with its module's name."""
    entry = error.__traceback__
    while entry:
        yield entry, str(entry.tb_frame.f_globals.get("__name__"))
        entry = entry.tb_next


def _is_ours(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith("shapecheck.shapes.")


def is_wrapper(frame: FrameType) -> bool:
    """Return whether it runs the code that `@checked` has put around a function."""
    return "_sc_function" in frame.f_globals
