"""Folders and zips as flat lists of entries, without their clutter and within limits.

Nothing is unpacked to the disk here, and only code and zips are ever read.
"""

from __future__ import annotations

import io
import os
import re
import stat
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import IO, NamedTuple

from shapecheck.findings import InputError

MOST_ENTRIES = 200_000  # in one zip
LARGEST_CLASS_GB = 50  # unpacked
LARGEST_SUBMISSION_MB = 250  # its code and its zips, unpacked
MOST_FILES = 500  # of code and zips, in one submission
DEEPEST_ZIP = 4

CODE = (".py", ".ipynb")
_CLUTTER = {"__macosx", "__pycache__", "thumbs.db", "desktop.ini", "site-packages", "node_modules"}
_UNREADABLE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)

Parts = tuple[str, ...]


class Entry(NamedTuple):
    parts: Parts
    size: int
    read: Callable[[], bytes] | None  # None for a folder

    @property
    def suffix(self) -> str:
        return Path(self.parts[-1]).suffix.lower() if self.read else ""


class TooLargeError(InputError):
    """Past one of the limits above."""


def is_clutter(name: str) -> bool:
    return name.startswith((".", "~$")) or name.lower() in _CLUTTER


def clean(name: str) -> str:
    """One spelling for a name, whichever system stored it, and one that can be written out."""
    return unicodedata.normalize("NFC", name.encode(errors="replace").decode())


def folder_entries(
    folder: Path, skip: Collection[str] = (), parts: Parts = (), follow_links: bool = True
) -> Iterator[Entry]:
    """A link is followed only at the top, where it is the instructor's and not a student's."""
    try:
        items = sorted(os.scandir(folder), key=lambda item: item.name)
    except OSError as error:
        if not parts:
            raise InputError(f"cannot read {folder}: {error.strerror}") from None
        return
    for item in items:
        if is_clutter(item.name) or item.path in skip or (item.is_symlink() and not follow_links):
            continue
        here = (*parts, clean(item.name))
        if item.is_dir():
            yield Entry(here, 0, None)
            yield from folder_entries(Path(item.path), skip, here, follow_links=False)
        elif item.is_file():
            yield Entry(here, item.stat().st_size, Path(item.path).read_bytes)


def zip_entries(file: IO[bytes], name: str, notes: list[str]) -> list[Entry]:
    try:
        archive = zipfile.ZipFile(file)
    except _UNREADABLE as error:
        raise InputError(f"{name} is not a readable zip ({error})") from None
    members = archive.infolist()
    if len(members) > MOST_ENTRIES:
        raise TooLargeError(f"{name} has more than {MOST_ENTRIES:,} entries")
    if sum(member.file_size for member in members) > LARGEST_CLASS_GB << 30:
        raise TooLargeError(f"{name} unpacks to more than {LARGEST_CLASS_GB} GB")
    entries = []
    for member in members:
        path = _member_name(member).replace("\\", "/")
        parts = tuple(part for part in path.split("/") if part not in ("", "."))
        if ".." in parts or stat.S_ISLNK(member.external_attr >> 16):
            notes.append(f"left out {path} in {name}: it is a link, or leads out of its folder")
        elif parts and not any(map(is_clutter, parts)):
            read = None if path.endswith("/") else partial(_read_member, archive, member)
            entries.append(Entry(parts, member.file_size, read))
    return entries


def _member_name(member: zipfile.ZipInfo) -> str:
    try:  # macOS writes UTF-8 names without the flag that says so
        flagged = member.flag_bits & 0x800
        return clean(member.filename if flagged else member.filename.encode("cp437").decode())
    except UnicodeError:
        return clean(member.filename)


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    # Only these two methods stop at the size that was asked for, whatever the header claims.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("its compression method is not the usual one, deflate")
    if member.flag_bits & 1:
        raise ValueError("it needs a password")
    with archive.open(member) as file:
        return file.read(member.file_size + 1)


def without_wrappers(files: dict[Parts, bytes]) -> dict[Parts, bytes]:
    """Drop the folders that hold everything."""
    levels = zip(*(parts[:-1] for parts in files), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    return {parts[shared:]: content for parts, content in files.items()}


@dataclass
class Unpacker:
    """Collects the code of one submission, from its zips as well."""

    notes: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)  # the names of files that are not code
    _size: int = 0
    _count: int = 0

    def code(self, entries: Iterable[Entry]) -> dict[str, bytes]:
        files = without_wrappers(self._collect(entries, depth=0))
        return {"/".join(map(_portable, parts)): files[parts] for parts in sorted(files)}

    def _collect(self, entries: Iterable[Entry], depth: int) -> dict[Parts, bytes]:
        files: dict[Parts, bytes] = {}
        for entry in entries:
            if entry.suffix in CODE:
                stem = entry.parts[-1][: -len(entry.suffix)]
                files[(*entry.parts[:-1], stem + entry.suffix)] = self._read(entry)
            elif entry.suffix == ".zip":
                inner = without_wrappers(self._open_zip(entry, depth))
                folder = (*entry.parts[:-1], entry.parts[-1][:-4])
                files |= {folder + parts: content for parts, content in inner.items()}
            elif entry.read:
                self.others.append(entry.parts[-1])
        return files

    def _open_zip(self, entry: Entry, depth: int) -> dict[Parts, bytes]:
        if depth == DEEPEST_ZIP:
            raise TooLargeError(f"its zips are nested more than {DEEPEST_ZIP} deep")
        inner = zip_entries(io.BytesIO(self._read(entry)), entry.parts[-1], self.notes)
        return self._collect(inner, depth + 1)

    def _read(self, entry: Entry) -> bytes:
        assert entry.read
        self._size += entry.size
        self._count += 1
        if self._size > LARGEST_SUBMISSION_MB << 20:
            raise TooLargeError(f"its code and zips come to more than {LARGEST_SUBMISSION_MB} MB")
        if self._count > MOST_FILES:
            raise TooLargeError(f"it has more than {MOST_FILES} files of code")
        try:
            return entry.read()
        except _UNREADABLE as error:
            raise InputError(f"cannot read {entry.parts[-1]}: {error}") from None


def _portable(name: str) -> str:
    """A name that every system can write, and that stays in its folder: no drive, no `..`."""
    return re.sub(r'[\x00-\x1f<>:"/\\|?*]|[. ]$', "_", name)
