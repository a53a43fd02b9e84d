"""All that is the same for every submission, as plain data that needs no shared disk."""

from __future__ import annotations

import hashlib
import json
import os
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from itertools import chain
from pathlib import Path

import numpy as np

from shapecheck.engine import secret_solution
from shapecheck.engine.request import Help
from shapecheck.findings import UsageError
from shapecheck.grading.archives import Entry, Unpacker, folder_entries
from shapecheck.grading.requirements import Requirements
from shapecheck.isolation import Limits
from shapecheck.source import read_project

Files = Mapping[str, bytes]  # by relative path, with forward slashes


@dataclass(frozen=True)
class Assignment:
    reference: str  # a module's name, or the path of a solution
    solution: Files  # that file first, then the modules beside it that it imports
    helpers: Files
    checks: tuple[str, ...]
    seed: int = 0
    help: Help = "why"
    repair: bool = False
    limits: Limits = Limits()  # noqa: RUF009 - immutable
    requirements: Requirements = Requirements()  # noqa: RUF009 - immutable

    def fingerprint(self) -> str:
        """Changes whenever a saved report could: with these settings, the reference or our code."""
        limits = self.limits._replace(hidden=(), readable=())
        settings = [self.checks, self.seed, self.help, self.repair, limits, self.requirements]
        reference = self.solution.items() or module_files(self.reference.partition(".")[0])
        versions = [sys.version_info[:2], np.__version__, code_version()]
        files = chain(reference, self.helpers.items(), self.data_files())
        return content_key(json.dumps([settings, versions]), files)

    def data_files(self) -> Iterator[tuple[str, bytes]]:
        """What `--data` lets a submission read, each under the number and name of its path."""
        hidden = set(map(os.path.realpath, self.limits.hidden))
        for number, path in enumerate(map(Path, self.limits.readable)):
            top = (str(number), path.name)
            single = [Entry(top, 0, path.read_bytes)]
            for entry in folder_entries(path, hidden, top, False) if path.is_dir() else single:
                if entry.read:
                    yield "/".join(entry.parts), entry.read()

    def local_reference(self) -> str:
        """`reference`, or a private copy of the solution on a machine that lacks it."""
        paths = {Path(self.reference).parent / name: text for name, text in self.solution.items()}
        if all(path.is_file() and path.read_bytes() == text for path, text in paths.items()):
            return self.reference
        with _copying:
            return str(Path(_copy(tuple(self.solution.items())).name, next(iter(self.solution))))


_copying = threading.Lock()


@cache
def _copy(files: tuple[tuple[str, bytes], ...]) -> tempfile.TemporaryDirectory[str]:
    folder = tempfile.TemporaryDirectory(prefix="shapecheck-")
    write_files(Path(folder.name), dict(files))
    return folder


@cache
def code_version() -> str:
    """Our code itself, since an install from git changes while its version number does not."""
    files = module_files("shapecheck")
    return content_key("", ((path, text.replace(b"\r\n", b"\n")) for path, text in files))


def module_files(name: str) -> Iterator[tuple[str, bytes]]:
    """The files of an importable package or module, by their paths in a wheel."""
    spec = find_spec(name)
    for root in (spec and spec.submodule_search_locations) or ():
        for folder, inner, files in os.walk(root, followlinks=True):
            inner[:] = sorted(set(inner) - {"__pycache__"})
            prefix = Path(name, os.path.relpath(folder, root)).as_posix()
            yield from ((f"{prefix}/{f}", Path(folder, f).read_bytes()) for f in sorted(files))
    if spec and spec.origin and spec.has_location and not spec.submodule_search_locations:
        yield Path(spec.origin).name, Path(spec.origin).read_bytes()


def content_key(salt: str, files: Iterable[tuple[str, bytes]]) -> str:
    hasher = hashlib.sha256(salt.encode())
    for path, content in files:
        hasher.update(f"\0{path}\0{len(content)}\0".encode())
        hasher.update(content)
    return hasher.hexdigest()


def write_files(folder: Path, files: Files) -> None:
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


def read_solution(reference: str) -> dict[str, bytes]:
    """Nothing for a package, which must be installed wherever it is used."""
    source = secret_solution(reference)
    if source is None or (source.module and source.module != source.path.stem):
        return {}
    folder = source.path.parent
    names = read_project(source.path, within=folder).files
    return {name: (folder / name).read_bytes() for name in [source.path.name, *names]}


def read_helpers(paths: Sequence[Path]) -> dict[str, bytes]:
    """Each path is a module, a package, or a folder or zip of modules."""
    helpers: dict[str, bytes] = {}
    for path in paths:
        entries = [Entry((path.name,), path.stat().st_size, path.read_bytes)]
        found = Unpacker().code(folder_entries(path) if path.is_dir() else entries)
        if not found:
            raise UsageError(f"there is no .py or .ipynb file in the helper {path}")
        package = f"{path.resolve().name}/" if path.is_dir() else ""
        helpers |= {package + name: content for name, content in found.items()}
    return helpers
