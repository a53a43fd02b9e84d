"""A class's download, sorted into one submission for each student."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from shapecheck.findings import InputError
from shapecheck.grading.archives import CODE, Entry, Unpacker, folder_entries, zip_entries

_MOODLE = re.compile(r"(?P<name>.*)_(?P<id>\d+)_assignsubmission_[a-z]+_?(?P<file>.*)")
_CANVAS = re.compile(  # there is no name when grading is anonymous
    r"(?:(?=(?:LATE_)?anon_)|(?P<name>.*?)_)(?P<late>LATE_)?(?P<id>\d+|anon_[A-Za-z0-9]+?)_"
    r"(?:(?P<upload>\d+)_(?P<file>.+)|(?:text|link)\.html)"
)
_UPLOADED_AGAIN = re.compile(r"-\d+(?=\.\w+$)")  # Canvas renames a second utils.py to utils-1.py


@dataclass(slots=True)
class Submission:
    student: str  # different for every submission
    name: str = ""  # as the platform or the file has it
    platform: str = ""  # "canvas", "moodle", or none
    id: str = ""  # the student's number there
    late: bool = False
    entries: list[Entry] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def read(self) -> dict[str, bytes]:
        """Its code, by relative path. Raises InputError if there is none, or too much."""
        unpacker = Unpacker(self.notes)
        if files := unpacker.code(self.entries):
            return files
        others = f", only {', '.join(unpacker.others[:3])}" if unpacker.others else ""
        raise InputError(f"there is no .py or .ipynb file{others}")


@contextmanager
def open_class(
    source: Path, skip: Collection[Path], notes: list[str]
) -> Iterator[list[Submission]]:
    """The submissions in a folder or a zip. `skip` names the instructor's own files."""
    if source.is_dir():
        skipped = {os.path.realpath(path) for path in skip}
        entries = list(folder_entries(source.resolve(), skipped))
        yield _sort(_unwrap(entries, source.resolve().name, zipped=False), source)
        return
    try:
        file = source.open("rb")
    except OSError as error:
        raise InputError(f"cannot read {source}: {error.strerror}") from None
    with file:
        entries = zip_entries(file, source.name, notes)
        yield _sort(_unwrap(entries, source.stem, zipped=True), source)


def _unwrap(entries: list[Entry], name: str, zipped: bool) -> list[Entry]:
    """Step into a lone folder that holds the class, but not into that of a lone student."""
    tops = {entry.parts[0] for entry in entries}
    inner = [entry._replace(parts=entry.parts[1:]) for entry in entries if entry.parts[1:]]
    if len(tops) != 1 or not inner or _MOODLE.fullmatch(top := tops.pop()):
        return entries
    children = {entry.parts[0] for entry in inner}
    loose_code = any(len(entry.parts) == 1 and entry.suffix in CODE for entry in inner)
    from_platform = any(_MOODLE.fullmatch(child) or _CANVAS.fullmatch(child) for child in children)
    if top == name or from_platform or (len(children) > 1 and (zipped or not loose_code)):
        return _unwrap(inner, top, zipped)
    return entries


def _sort(entries: list[Entry], source: Path) -> list[Submission]:
    items: defaultdict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        items[entry.parts[0]].append(entry)
    if not items:
        raise InputError(f"{source} holds no submissions")
    submissions = _from_moodle(items) + _from_canvas(items)
    submissions += _from_plain_names(items)
    _tell_namesakes_apart(submissions)
    return sorted(submissions, key=lambda each: (each.student.casefold(), each.student))


def _claim(items: dict[str, list[Entry]], pattern: re.Pattern[str]) -> list[re.Match[str]]:
    return [match for item in items if (match := pattern.fullmatch(item))]


def _renamed(entries: list[Entry], name: str) -> list[Entry]:
    return [entry._replace(parts=(name, *entry.parts[1:])) for entry in entries]


def _from_moodle(items: dict[str, list[Entry]]) -> list[Submission]:
    found: dict[str, Submission] = {}
    for match in _claim(items, _MOODLE):
        name = match["name"] or match["id"]
        submission = found.setdefault(match["id"], Submission(name, name, "moodle", match["id"]))
        submission.entries += _renamed(items.pop(match[0]), match["file"] or "files")
    return list(found.values())


def _from_canvas(items: dict[str, list[Entry]]) -> list[Submission]:
    matches = _claim(items, _CANVAS)
    if not _look_like_canvas(matches):
        return []
    found: dict[str, Submission] = {}
    taken: set[tuple[str, str]] = set()
    for match in sorted(matches, key=lambda match: -int(match["upload"] or 0)):  # newest first
        name = match["name"] or match["id"]
        submission = found.setdefault(match["id"], Submission(name, name, "canvas", match["id"]))
        submission.late |= bool(match["late"])
        file = _UPLOADED_AGAIN.sub("", match["file"] or match[0])
        entries = items.pop(match[0])
        if (match["id"], file) in taken:
            submission.notes.append(f"left out {match['file']}: a later upload replaces it")
        else:
            taken.add((match["id"], file))
            submission.entries += _renamed(entries, file)
    return list(found.values())


def _look_like_canvas(matches: list[re.Match[str]]) -> bool:
    """In ada_2027_11_net.py or hw_1_4711_net.py the number is no id: students share it."""
    owners = {(match["id"], match["name"]) for match in matches}
    uploads = [(match["id"], match["upload"]) for match in matches if match["upload"]]
    files = {match["file"] for match in matches if match["upload"]}
    if len(owners) == 1 and (len(uploads) > min(len(files), 3) or len(matches[0]["id"]) == 1):
        return False
    return len(owners) == len(dict(owners)) and len(uploads) == len(set(uploads))


def _from_plain_names(items: dict[str, list[Entry]]) -> list[Submission]:
    by_stem: defaultdict[str, list[str]] = defaultdict(list)
    for item, entries in items.items():
        is_file = entries[0].read and len(entries[0].parts) == 1
        by_stem[Path(item).stem if is_file else item].append(item)
    found = []
    for stem, names in by_stem.items():
        with_code = [n for n in names if any(e.suffix in (*CODE, ".zip") for e in items[n])]
        if len(with_code) > 1:  # ada.py and ada.ipynb: which one counts is not ours to guess
            found += [Submission(name, stem, entries=items[name]) for name in with_code]
        else:
            found.append(Submission(stem, stem, entries=[e for n in names for e in items[n]]))
    return found


def _tell_namesakes_apart(submissions: list[Submission]) -> None:
    counts = Counter(submission.student for submission in submissions)
    for number, submission in enumerate(submissions, 1):
        if counts[submission.student] > 1:
            submission.student += f" ({submission.id or f'#{number}'})"
