"""Put a report's fixes into the learner's files, and change no other byte."""

import codecs
import difflib
import json
import os
import re
import shutil
import tempfile
import tokenize
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from typing import NamedTuple

from shapecheck.findings import InputError, Report
from shapecheck.render.text import visible
from shapecheck.repair.diffs import as_diff, draft_with
from shapecheck.repair.draft import Draft, Splice, spliced
from shapecheck.repair.notebooks import read_source, source_spans
from shapecheck.repair.spelling import Spelt, as_spelling, decoded, respelt, text_of
from shapecheck.source import Project, read_project

Changes = Mapping[int, tuple[str, ...]]  # by line
_UNDECODED = re.compile("[\ufffd\udc80-\udcff]+")


class Patch(NamedTuple):
    path: Path
    old: bytes
    new: bytes
    draft: Draft

    def diff(self) -> bytes:
        """Return a diff for `patch`, or for a notebook one to read, cell by cell."""
        if any(cell for (_, cell), _ in self.draft.changes):
            return visible(as_diff(self.draft)).encode()
        name = _quoted(self.path.as_posix())
        sides = (re.findall(rb"[^\n]*\n|[^\n]+", data) for data in (self.old, self.new))
        lines = difflib.diff_bytes(difflib.unified_diff, next(sides), next(sides), name, name)
        ending = b"\n\\ No newline at end of file\n"
        return b"".join(line if line.endswith(b"\n") else line + ending for line in lines)

    def write(self) -> Path:
        """Write it, and return where the original is kept. An earlier one is never overwritten."""
        target = self.path.resolve()  # a link stays a link
        if not os.access(target, os.W_OK):
            raise InputError(f"{self.path} is read-only, so it was not changed")
        try:
            # Each file gets its name only once it is whole, by a rename on its own disk.
            with _staged(self.new, target) as new, _staged(self.old, self.path) as original:
                if target.read_bytes() != self.old:
                    raise _changed(self.path)
                kept = original.replace(self._name_for_original())
                new.replace(target)
        except OSError as error:
            raise InputError(f"cannot write {self.path}: {error.strerror}") from None
        return kept

    def _name_for_original(self) -> Path:
        names = (f"{self.path.name}{f'.{n}' * (n > 1)}.orig" for n in count(1))
        return next(path for path in map(self.path.with_name, names) if not os.path.lexists(path))


@contextmanager
def _staged(content: bytes, like: Path) -> Iterator[Path]:
    """A temporary file with this content, beside `like` and with its mode."""
    with tempfile.TemporaryDirectory(dir=like.parent, prefix=".shapecheck-") as folder:
        path = Path(folder, "part")
        with path.open("wb") as file:
            shutil.copymode(like, path)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        yield path


def _quoted(name: str) -> bytes:
    """The name as it is, or with controls in it, in the quotes that `patch` and git read."""
    raw = os.fsencode(name)
    if name.isprintable():
        return raw
    return b'"%s"' % re.sub(rb'[^ -~]|["\\]', lambda byte: b"\\%03o" % ord(byte[0]), raw)


def _changed(name: object) -> InputError:
    return InputError(f"{name} changed while it was being checked, so it was left as it is")


def patches(project: Project, report: Report) -> list[Patch]:
    """Return a patch for each fixed file. `project` is the code as it was before the check."""
    return patches_from(project, [error.fix or "" for error in report.errors])


def patches_from(project: Project, diffs: Iterable[str]) -> list[Patch]:
    """Return a patch for each file that the diffs change."""
    draft = draft_with(project.units, diffs)
    root = Path(project.name) if Path(project.name).is_dir() else Path(project.name).parent
    files = [file for file in project.files if any(key[0] == file for key, _ in draft.changes)]
    try:
        contents = {file: (root / file).read_bytes() for file in files}
    except OSError:
        raise _changed(project.name) from None
    if files and read_project(project.name).units != project.units:
        raise _changed(project.name)
    found = []
    for file, data in contents.items():
        own = draft.only(line for line in draft.changes if line[0][0] == file)
        cells: dict[int | None, dict[int, tuple[str, ...]]] = {}
        for ((_, cell), number), new in own.changes.items():
            cells.setdefault(cell, {})[number] = new
        new_data = _in_script(data, cells[None]) if None in cells else _in_notebook(data, cells)
        found.append(Patch(root / file, data, new_data, own))
    return found


def _in_script(data: bytes, changes: Changes) -> bytes:
    head = data[:1000].decode(errors="replace").encode().splitlines(keepends=True)
    encoding = tokenize.detect_encoding(iter(head).__next__)[0]
    mark = codecs.BOM_UTF8 if encoding == "utf-8-sig" else b""
    encoding = encoding.removesuffix("-sig")
    raw = data.removeprefix(mark).splitlines(keepends=True)
    lines = [line.decode(encoding, "surrogateescape") for line in raw]
    # A byte that is no part of the encoding was read as U+FFFD, and has to come back.
    strays = (run for n in sorted(changes) for run in _UNDECODED.findall(lines[n - 1]))
    changes = {
        number: tuple(_UNDECODED.sub(lambda run: next(strays, run[0]), line) for line in new)
        for number, new in sorted(changes.items())
    }
    old = {number: decoded(raw[number - 1], encoding) for number in changes}

    def written(number: int, text: str) -> bytes:
        spell = partial(as_spelling, encoding=encoding)
        line = respelt(text, _own_first(old, number), spell).encode("latin-1")
        # In an encoding with shift states, such as ISO-2022-JP, characters cannot be moved singly.
        is_sound = line.decode(encoding, "surrogateescape") == text
        return line if is_sound else text.encode(encoding, "surrogateescape")

    return mark + b"".join(
        written(number, text) if number in changes else raw[number - 1]
        for number, text in _changed_lines(lines, changes)
    )


def _own_first(old: Mapping[int, Spelt], number: int) -> Spelt:
    """Return the characters to reuse: those of the replaced line, then of other changed ones."""
    return [*old[number], *(pair for other in old if other != number for pair in old[other])]


def _changed_lines(lines: list[str], changes: Changes) -> Iterator[tuple[int, str]]:
    """Each line of the new text, with the number of the old line that it is or replaces."""
    usual = lines[0][len(lines[0].rstrip("\r\n")) :] or "\n"
    for number, line in enumerate(lines, 1):
        if number not in changes:
            yield number, line
        elif new := changes[number]:
            ending = line[len(line.rstrip("\r\n")) :]
            yield from ((number, text + (ending or usual)) for text in new[:-1])
            yield number, new[-1] + ending


def _in_notebook(data: bytes, cells: Mapping[int | None, Changes]) -> bytes:
    """Return the notebook with only the changed characters of its JSON text written anew."""
    encoding = json.detect_encoding(data)
    text = data.decode(encoding, "surrogatepass")
    splices = [
        Splice(start, end, _in_cell(text[start:end], cells[number]))
        for number, (start, end) in enumerate(source_spans(text), 1)
        if number in cells
    ]
    return spliced(text, splices).encode(encoding, "surrogatepass")


def _in_cell(old: str, changes: Changes) -> str:
    source = read_source(old)
    changed = {number: source.lines[number - 1] for number in changes}
    pieces: list[str] = []
    previous = 0

    def spell(character: str) -> str:
        return json.dumps(character, ensure_ascii=old.isascii())[1:-1]

    for number, text in _changed_lines(list(map(text_of, source.lines)), changes):
        if previous:
            pieces.append(source.comma if number == previous else source.gaps[number - 1])
        if number in changes:
            pieces.append(respelt(text, _own_first(changed, number), spell))
        else:
            pieces += (spelling for _, spelling in source.lines[number - 1])
        previous = number
    return source.opening + "".join(pieces) + source.closing
