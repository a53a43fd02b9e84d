"""Which paths a child may read. Landlock and the audit hook enforce the same answer."""

from __future__ import annotations

import contextlib
import os
from collections import deque
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from shapecheck.isolation.limits import Limits
from shapecheck.isolation.mailbox import PREFIX

MOST_ENTRIES = 200_000  # a project may be a whole home folder, and every job searches it


class Access(NamedTuple):
    """Real paths, each of which stands for everything below it too."""

    files: list[str]  # may be read
    folders: list[str]  # may be listed
    hidden: list[str]  # may not be listed, though they lie in `folders`


def access(libraries: list[str], limits: Limits, scratch: Path) -> Access:
    """What a job may read: Python's `libraries`, and what its limits make readable."""
    jobs = str(scratch.parent.parent)  # holds other jobs' folders
    files = list(_without(libraries, [*limits.hidden, jobs]))
    folders, hidden = list(libraries), list(limits.hidden)
    for root in dict.fromkeys(limits.readable):
        if Path(root).exists() and not within(root, limits.hidden):
            secrets = list(_secrets(root, limits.hidden, jobs))
            files += _without([root], secrets, changing=jobs)
            folders.append(root)
            hidden += secrets
    return Access(files, folders, hidden)


def within(path: str, roots: Collection[str]) -> bool:
    """Whether `path` is one of `roots`, or lies below one."""
    while path not in roots:
        if (parent := os.path.dirname(path)) == path:  # noqa: PTH120 - pathlib is ten times slower
            return False
        path = parent
    return True


def _secrets(root: str, hidden: Collection[str], jobs: str) -> Iterator[str]:
    """What to keep unreadable in `root`: hidden entries, and the folders left unsearched."""
    waiting, seen = deque([root] if Path(root).is_dir() else []), 0
    while waiting and seen < MOST_ENTRIES:
        folder = waiting.popleft()
        prefixes = (".", PREFIX) if folder == jobs else (".",)
        disk = _disk(folder)
        for entry in _entries(folder):
            seen += 1
            if entry.name.startswith(prefixes) or entry.path in hidden:
                yield entry.path
            elif not entry.is_dir(follow_symlinks=False):
                continue
            elif _disk(entry.path) != disk:  # a network drive would take minutes to search
                yield entry.path
            else:
                waiting.append(entry.path)
    yield from waiting


def _without(roots: list[str], hidden: list[str], changing: str | None = None) -> Iterator[str]:
    """Yield paths that cover `roots` but for what is hidden there, as Landlock can only allow.

    The folder `changing` is never allowed as a whole, as hidden entries may yet appear in it.
    """
    secrets = set(hidden)
    mixed = {str(parent) for secret in secrets for parent in Path(secret).parents} | {changing}
    waiting = list(roots)
    while waiting:
        if (path := waiting.pop()) in secrets:
            continue
        if path in mixed:
            waiting += [entry.path for entry in _entries(path) if not entry.is_symlink()]
        else:
            yield path


def _entries(folder: str) -> list[os.DirEntry[str]]:
    with contextlib.suppress(OSError):  # it is gone, or is closed to this user anyway
        return list(os.scandir(folder))
    return []


def _disk(folder: str) -> int | None:
    """Return the folder's device. `os.path.ismount` would resolve its whole path each time."""
    with contextlib.suppress(OSError):
        return os.stat(folder).st_dev  # noqa: PTH116
    return None
