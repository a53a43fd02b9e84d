"""One run's stand-ins: when one is needed, what it holds, and the record of each."""

from __future__ import annotations

import ast
import gzip
import os
import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path, PureWindowsPath
from typing import Any

from shapecheck.drivers.data import contents
from shapecheck.drivers.data.clues import Clues
from shapecheck.drivers.data.contents import Format
from shapecheck.drivers.data.examples import Examples, examples_for, is_named, is_test
from shapecheck.drivers.data.tables import TableFormat
from shapecheck.drivers.data.widths import width_wanted
from shapecheck.drivers.folders import Folders, real_open
from shapecheck.findings import Finding
from shapecheck.source.project import Project
from shapecheck.source.records import Place
from shapecheck.source.syntax import called_name, spans, statements, walk
from shapecheck.source.units import Unit

# A program that misses one of these starts afresh, or says so. Made-up ones would mislead it.
_NOT_DATA = re.compile(
    r"weight|bias|param|model|checkpoint|ckpt|save|config|setting|theta|network|^[wb]\d?\."
    r"|\.(json|ya?ml|toml|ini|log|py|ttf)$",
    re.IGNORECASE,
)
_MISSING, _REFUSED = "is not at hand", "is outside the project's folder"
_LFS_POINTER = b"version https://git-lfs"

# For each program, the number of features that a crash showed, and the first variant to have it.
_widths: dict[tuple[str, str], tuple[int, int | None]] = {}


@dataclass(frozen=True)
class StandIn:
    """Something that the program asked for, and what it got."""

    name: str  # a path, an address or a module
    replacement: str  # in words
    place: Place | None
    is_data: bool = True
    reason: str = _MISSING
    is_lacking: bool = True  # and not only cut short

    @property
    def note(self) -> Finding:
        where = self.place._asdict() if self.place else {}
        if not self.is_data:
            message = f"{self.name} was not found, so {self.replacement} stood in for it"
            advice = f"put {self.name}.py beside this file to have your own versions checked"
            return Finding("missing-module", message, "note", advice, **where)
        message = f"{self.name} {self.reason}, so {self.replacement} stood in for it"
        advice = "to check on your own data, name its file or folder with --data"
        advice = advice if self.is_lacking else ""
        return Finding("stand-in-data", message, "note", advice or None, **where)


class Supply:
    def __init__(
        self,
        project: Project,
        entry: str,
        folders: Folders,
        seed: int,
        variant: int,
        running_line: Callable[[], tuple[Unit, int] | None],
    ) -> None:
        self._project, self._entry, self.folders = project, entry, folders
        self.seed, self.variant, self._running_line = seed, variant, running_line
        self.stood_in: dict[str, StandIn] = {}
        self._program = (project.root, entry)
        self.is_for_entry = entry in project.entries  # and not for a script that only uses it
        self._guessed: Examples | None = None  # the first whose name is no known set's
        self._refused: set[str] = set()
        _folder()  # now, since a folder that is made during the run would go with the run
        self.forms = 1  # how many variants differ

    @cached_property
    def clues(self) -> Clues:
        live = [unit.file for unit in self._project.units if unit.compiled_as]
        files = [*self._project.reached_from(self._entry), *live]
        return _clues(
            tuple(unit for file in dict.fromkeys(files) for unit in self._project.files[file])
        )

    def examples(self, name: str, test: bool | None = None) -> Examples:
        """Return the examples that a path or loader of this name stands for."""
        test = is_test(file_name(name)) if test is None else test
        since, width = _widths.get(self._program, (0, None))
        since, width = (since, width) if since <= self.variant else (0, None)
        examples = examples_for(name, self.clues, self.seed, self.variant - since, test, width)
        self.forms = max(self.forms, since + examples.forms)
        if not is_named(name):
            self._guessed = self._guessed or examples
        return examples

    def learn_from(self, errors: list[BaseException]) -> None:
        """Give later variants the number of features that these crashes ask for."""
        if self._guessed and (width := width_wanted(errors, self._guessed)):
            _widths.setdefault(self._program, (self.variant + 1, width))
            self.forms = max(self.forms, _widths[self._program][0] + 1)

    def is_required(self, path: Any) -> bool:
        """Return whether the program is asking for a data file, and gives up if it is missing."""
        if _NOT_DATA.search(file_name(path)):
            return False
        match self._running_statement():
            case ast.Assert():
                return True
            case ast.If(test, body, orelse):
                is_negated = any(isinstance(node, ast.Not) for node in walk(test))
                return any(map(_gives_up, body if is_negated else orelse))
        return False

    def record(self, name: str, replacement: object, **details: Any) -> None:
        running = self._running_line()
        place = running[0].place(running[1]) if running else None
        self.stood_in.setdefault(name, StandIn(name, str(replacement), place, **details))

    def assignment_target(self) -> ast.expr | None:
        """Return what the running statement assigns to."""
        statement = self._running_statement()
        return statement.targets[0] if isinstance(statement, ast.Assign) else None

    def _running_statement(self) -> ast.stmt | None:
        if not (running := self._running_line()):
            return None
        unit, line = running
        around = statements(unit.tree.body, into_definitions=True)
        found = [node for node in around if spans(node, line)]
        return found[-1] if found else None

    def real_file(self, path: Any) -> Path | None:
        """Return the file's true place, or None if a stand-in must take it."""
        found = None if "://" in str(path) else self.folders.for_reading(path)
        try:
            if found is None:
                raise self.folders.not_found(path)
            with real_open(found, "rb") as file:
                is_pointer = file.read(len(_LFS_POINTER)) == _LFS_POINTER
            return None if is_pointer or self._lacks_images(os.fsdecode(path)) else found
        except (FileNotFoundError, PermissionError) as error:
            if isinstance(error, PermissionError):
                self._refused.add(os.fsdecode(path))
            if _NOT_DATA.search(file_name(path)):
                raise
            return None

    def readable(self, path: Any, format: Format | None = None, is_binary: bool = False) -> Path:
        """Return the real file, or else a stand-in for it."""
        return self.real_file(path) or self.file(path, format, is_binary=is_binary)

    def _lacks_images(self, labels: str) -> bool:
        """Return whether these are IDX labels without their images, which they would not match."""
        images = re.sub("labels(.)idx1", r"images\1idx3", labels)
        if images == labels or self.folders.is_written(self.folders.for_reading(labels) or Path()):
            return False
        found = self.folders.for_reading(images)
        return found is None or (self.folders.is_written(found) and bool(self.stood_in))

    def file(
        self,
        path: Any,
        format: Format | None = None,
        layout: TableFormat | None = None,
        *,
        is_binary: bool = False,
        compress: bool = False,
    ) -> Path:
        """Return a stand-in file for `path`. Later runs find it already written."""
        name, examples = file_name(path), self.examples(os.fsdecode(path))
        format = format or contents.format_of(name, self.clues, is_binary, examples.other_layout)
        layout = layout or TableFormat(
            header=len(self.clues.calls("DictReader")[:1]),
            is_whole=" int " in self.clues.words
            and (examples.other_layout or "float" not in self.clues.words),
        )
        shown = {"text": "random words", "image": "a random picture"}.get(format, examples)
        reason = _REFUSED if os.fsdecode(path) in self._refused else _MISSING
        label = self.folders.shown(path)
        label = os.path.dirname(label) or label if format == "image" else label  # noqa: PTH120
        self.record(label, shown, reason=reason)
        compress = compress or (name.endswith(".gz") and not name.endswith(".tar.gz"))
        return _written(name, format, examples, self.clues, layout, compress)


def _gives_up(node: ast.stmt) -> bool:
    match node:
        case ast.Expr(ast.Call() as call):
            return called_name(call) in ("exit", "quit")
    return isinstance(node, ast.Raise | ast.Return)


def file_name(path: Any) -> str:
    return PureWindowsPath(os.fsdecode(path).partition("?")[0]).name


@lru_cache(maxsize=4)
def _clues(units: tuple[Unit, ...]) -> Clues:
    return Clues(units)


@cache
def _folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="stand-ins-")


_files: dict[object, Path] = {}


def _written(
    name: str, format: Format, examples: Examples, clues: Clues, layout: TableFormat, compress: bool
) -> Path:
    # Only a table depends on the program's text, so the others outlive an edit of it.
    key = (name, format, examples, layout, compress, clues if format == "table" else None)
    if key not in _files:
        data = contents.content(name, format, examples, clues, layout)
        path = Path(_folder().name, f"{len(_files)}{'.gz' if compress else ''}")
        with real_open(path, "wb") as file:
            file.write(gzip.compress(data, 0, mtime=0) if compress else data)
        _files[key] = path
    return _files[key]
