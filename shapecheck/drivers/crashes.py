"""What stopped a statement, as data, and whether an earlier failure explains it."""

from __future__ import annotations

import ast
import errno
import re
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import FrameType, ModuleType
from typing import Literal, NamedTuple
from urllib.error import URLError

from shapecheck.isolation import Frame, Stopped
from shapecheck.source.placeholders import is_placeholder
from shapecheck.source.records import Place
from shapecheck.source.syntax import bound_names, changed_names, names_in, spans, walk
from shapecheck.source.units import Unit

CrashKind = Literal[
    "missing-package", "missing-file", "refused", "limit", "unparsable", "internal", "own"
]
# These keep the recorder's books, and carry out none of the learner's operations.
_BOOKKEEPING = ("shapecheck.recording.tape", "shapecheck.checks.session")


class NotDefinedError(ImportError):
    """One of the learner's own modules lacks a name that is imported from it."""


class CrashFrame(NamedTuple):
    """One of the learner's frames."""

    filename: str
    function: str  # "<module>" at the top level
    place: Place


class TracebackEntry(NamedTuple):
    """One of the learner's frames, with its variables."""

    frame: FrameType
    line: int
    offset: int  # of the instruction
    unit: Unit

    @property
    def location(self) -> tuple[str, int]:
        return self.unit.filename, self.line

    @property
    def source(self) -> str:
        return self.unit.place(self.line).source or ""

    @property
    def nodes(self) -> list[ast.AST]:
        """The nodes on its line, and those around them."""
        return [node for node in walk(self.unit.tree) if spans(node, self.line)]

    def value_of(self, name: str) -> object:
        return self.frame.f_locals.get(name, self.frame.f_globals.get(name, ...))


@dataclass(frozen=True, eq=False)
class Crash:
    """A top-level statement that did not finish."""

    error: BaseException  # with its traceback; a `Stopped` for a limit
    kind: CrashKind
    frames: tuple[CrashFrame, ...]  # outermost first; never empty
    statement: ast.stmt | None = None  # None if it does not parse
    missing: str | None = None  # the package or path that is missing or refused
    defines: tuple[str, ...] = ()  # the names that it would have bound
    follows: bool = False  # from an earlier crash, a statement left out, or a placeholder
    cause: Crash | None = None  # the first crash of those that it follows from

    @property
    def place(self) -> Place:
        """The innermost of the learner's lines."""
        return self.frames[-1].place


def sizes_in(text: object) -> list[int]:
    """Return the whole numbers that an error or a line mentions."""
    return [int(number) for number in re.findall(r"\b\d+\b", str(text))]


def classify(error: BaseException) -> tuple[CrashKind, str | None]:
    """Return the kind of an exception, and the package or path that it is about."""
    if isinstance(error, Stopped | MemoryError):
        return "limit", None
    if isinstance(error, SyntaxError):
        return "unparsable", None
    if isinstance(error, ImportError) and not isinstance(error, NotDefinedError):
        return "missing-package", error.name
    if isinstance(error, PermissionError | URLError | ConnectionError):
        return "refused", error.filename and str(error.filename)
    if isinstance(error, FileNotFoundError | NotADirectoryError | IsADirectoryError):
        return "missing-file", error.filename and str(error.filename)
    if isinstance(error, OSError) and error.errno == errno.EFBIG:
        return "limit", None
    modules = (f.f_globals.get("__name__") for f, _ in traceback.walk_tb(error.__traceback__))
    if any(name in _BOOKKEEPING for name in modules) and not isinstance(error, RecursionError):
        return "internal", None
    return "own", None


def frames_of(error: BaseException) -> Sequence[Frame]:
    """Return the file, line and function of each frame of an exception, outermost first."""
    if isinstance(error, Stopped):
        return error.frames
    walked = traceback.walk_tb(error.__traceback__)
    return [(frame.f_code.co_filename, line, frame.f_code.co_name) for frame, line in walked]


def learners_frames(error: BaseException, units: Mapping[str, Unit]) -> tuple[CrashFrame, ...]:
    """Return the frames of an exception that lie in `units`, outermost first."""
    return tuple(
        CrashFrame(filename, function, units[filename].place(line or 1))
        for filename, line, function in frames_of(error)
        if filename in units
    )


def traceback_in(error: BaseException | None, units: Mapping[str, Unit]) -> list[TracebackEntry]:
    """Return the entries of an exception's traceback that lie in `units`, outermost first."""
    found, trace = [], error.__traceback__ if error else None
    while trace:
        if unit := units.get(trace.tb_frame.f_code.co_filename):
            found.append(TracebackEntry(trace.tb_frame, trace.tb_lineno or 1, trace.tb_lasti, unit))
        trace = trace.tb_next
    return found


def involves_placeholder(error: BaseException, units: Mapping[str, Unit]) -> bool:
    """Return whether the line that raised reads a variable that holds a placeholder's result."""
    return not isinstance(error, NameError) and any(
        is_placeholder(last.value_of(node.id))
        for last in traceback_in(error, units)[-1:]
        for node in last.nodes
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)
    )


class Damage:
    """The names that do not hold what the author meant, each with the crash that is to blame.

    None stands for a statement that was left out on purpose.
    """

    def __init__(self) -> None:
        self._names: dict[str, Crash | None] = {}
        self._imported: set[str] = set()
        self._anything: list[Crash | None] = []  # after these, any name may be undefined

    def add(self, statement: ast.stmt | None, crash: Crash | None) -> None:
        """Take note of a statement that crashed or was left out."""
        names = changed_names(statement) if statement else set(crash.defines if crash else ())
        names -= self._imported  # `np.random.shuffle(X)` does nothing to np
        blamed = crash and (crash.cause or crash)
        self._names |= dict.fromkeys(names, blamed)
        if "*" in names:
            self._anything.append(blamed)

    def spread(self, statement: ast.stmt) -> None:
        """Take note of a statement that finished: its results are as sound as its inputs."""
        if isinstance(statement, ast.Import):
            self._imported |= bound_names(statement)
        if not self._names:
            return
        is_definition = isinstance(statement, ast.FunctionDef | ast.ClassDef)
        causes = [] if is_definition else self._among(names_in(statement))
        for name in bound_names(statement):
            if causes:
                self._names[name] = causes[0]
            else:
                self._names.pop(name, None)

    def causes(self, statement: ast.stmt, error: BaseException) -> list[Crash | None]:
        """Return the earlier failures that may explain this one."""
        if isinstance(error, NameError) and error.name:
            return self._among({error.name}) or self._anything
        names = names_in(statement)
        if isinstance(error, AttributeError) and isinstance(error.obj, ModuleType):
            names.add(error.name or "")
        if isinstance(statement, ast.ImportFrom):
            names = {alias.name for alias in statement.names}
        for frame, _ in traceback.walk_tb(error.__traceback__):
            if frame.f_globals.get("__name__") == "__main__" and frame.f_code.co_name != "<module>":
                names |= set(frame.f_code.co_names)
        return self._among(names)

    def _among(self, names: set[str]) -> list[Crash | None]:
        return [crash for name, crash in self._names.items() if name in names]
