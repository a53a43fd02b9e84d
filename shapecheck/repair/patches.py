"""Put a report's fixes into the learner's files, and change no other byte."""

import difflib
import json
import os
import re
import shutil
import tempfile
import tokenize
from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import NamedTuple

from shapecheck.findings import InputError, Report
from shapecheck.repair.diffs import as_diff, changes_in
from shapecheck.repair.draft import Draft, Splice, spliced
from shapecheck.repair.notebooks import source_spans
from shapecheck.source import Project, read_project

Changes = Mapping[int, tuple[str, ...]]  # by line
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_UNDECODED = re.compile("[\ufffd\udc80-\udcff]+")


class Patch(NamedTuple):
    path: Path
    old: bytes
    new: bytes
    draft: Draft

    def diff(self) -> bytes:
        """For `patch` to apply, or for a notebook, cell by cell for a person to read."""
        if any(cell for (_, cell), _ in self.draft.changes):
            return as_diff(self.draft).encode(errors="replace")
        name = os.fsencode(self.path.as_posix())
        sides = (re.findall(rb"[^\n]*\n|[^\n]+", data) for data in (self.old, self.new))
        lines = difflib.diff_bytes(difflib.unified_diff, next(sides), next(sides), name, name)
        ending = b"\n\\ No newline at end of file\n"
        return b"".join(line if line.endswith(b"\n") else line + ending for line in lines)

    def write(self) -> Path:
        """Returns where the original is kept. An earlier original is never overwritten."""
        target = self.path.resolve()  # a link stays a link
        if not os.access(target, os.W_OK):
            raise InputError(f"{self.path} is read-only, so it was not changed")
        try:
            with tempfile.TemporaryDirectory(dir=target.parent, prefix=".shapecheck-") as folder:
                staged = Path(folder, target.name)
                with staged.open("wb") as file:
                    file.write(self.new)
                    os.fsync(file.fileno())
                shutil.copymode(target, staged)
                if target.read_bytes() != self.old:
                    raise _changed(self.path)
                kept = self._keep_original()
                staged.replace(target)
        except OSError as error:
            raise InputError(f"cannot write {self.path}: {error.strerror}") from None
        return kept

    def _keep_original(self) -> Path:
        names = (f"{self.path.name}{f'.{n}' * (n > 1)}.orig" for n in count(1))
        kept = next(path for path in map(self.path.with_name, names) if not os.path.lexists(path))
        with kept.open("xb") as file:
            shutil.copymode(self.path, kept)
            file.write(self.old)
        return kept


def _changed(name: object) -> InputError:
    return InputError(f"{name} changed while it was being checked, so it was left as it is")


def patches(project: Project, report: Report) -> list[Patch]:
    """`project` is the code as it was read before the check began."""
    changes = {
        line: new for error in report.errors for line, new in changes_in(error.fix or "").items()
    }
    draft = Draft(Draft.of(project.units).originals, changes)
    root = Path(project.name) if Path(project.name).is_dir() else Path(project.name).parent
    files = [file for file in project.files if any(key[0] == file for key, _ in changes)]
    try:
        contents = {file: (root / file).read_bytes() for file in files}
    except OSError:
        raise _changed(project.name) from None
    if files and read_project(project.name).units != project.units:
        raise _changed(project.name)
    found = []
    for file, data in contents.items():
        own = draft.only(line for line in changes if line[0][0] == file)
        cells: dict[int | None, dict[int, tuple[str, ...]]] = {}
        for ((_, cell), number), new in own.changes.items():
            cells.setdefault(cell, {})[number] = new
        new_data = _in_script(data, cells[None]) if None in cells else _in_notebook(data, cells)
        found.append(Patch(root / file, data, new_data, own))
    return found


def _in_script(data: bytes, changes: Changes) -> bytes:
    head = data[:1000].decode(errors="replace").encode().splitlines(keepends=True)
    encoding = tokenize.detect_encoding(iter(head).__next__)[0]
    lines = _LINE.findall(data.decode(encoding, "surrogateescape"))
    # A byte that is no part of the encoding was read as U+FFFD, and has to come back.
    strays = (run for n in sorted(changes) for run in _UNDECODED.findall(lines[n - 1]))
    changes = {
        number: tuple(_UNDECODED.sub(lambda run: next(strays, run[0]), line) for line in new)
        for number, new in sorted(changes.items())
    }
    return "".join(_changed_lines(lines, changes)).encode(encoding, "surrogateescape")


def _changed_lines(lines: list[str], changes: Changes) -> Iterator[str]:
    usual = lines[0][len(lines[0].rstrip("\r\n")) :] or "\n"
    for number, line in enumerate(lines, 1):
        if number not in changes:
            yield line
        elif new := changes[number]:
            ending = line[len(line.rstrip("\r\n")) :]
            yield from (text + (ending or usual) for text in new[:-1])
            yield new[-1] + ending


def _in_notebook(data: bytes, cells: Mapping[int | None, Changes]) -> bytes:
    """Only the changed strings of the JSON text are written anew."""
    encoding = json.detect_encoding(data)
    text = data.decode(encoding, "surrogatepass")
    splices = []
    for number, (start, end) in enumerate(source_spans(text), 1):
        if number in cells:
            source = json.loads(text[start:end])
            lines = list(_changed_lines(_LINE.findall("".join(source)), cells[number]))
            splices.append(Splice(start, end, _as_json(lines, text[start:end])))
    return spliced(text, splices).encode(encoding, "surrogatepass")


def _as_json(lines: list[str], old: str) -> str:
    """In the form, layout and escapes of the `old` text."""
    if old.startswith('"'):
        return json.dumps("".join(lines), ensure_ascii=old.isascii())
    items = list(re.finditer(r'"(?:[^"\\]|\\.)*"', old))
    spelt = {json.loads(item[0]): item[0] for item in items}
    opening, closing = old[: items[0].start()], old[items[-1].end() :]
    comma = old[items[0].end() : items[1].start()] if items[1:] else f",{opening[1:]}"
    written = (spelt.get(line) or json.dumps(line, ensure_ascii=old.isascii()) for line in lines)
    return opening + comma.join(written) + closing
