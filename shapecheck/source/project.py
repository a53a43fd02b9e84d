"""A learner's code, as text: all that a child process needs to load it."""

from __future__ import annotations

import os
import posixpath
import sys
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

from shapecheck.source.packages import WELL_KNOWN, is_installed
from shapecheck.source.units import Unit

MODULE_ENDINGS = (".py", "/__init__.py", ".ipynb")
PACKAGE_DEPTH = 3  # how many folders above a file may be packages that it imports by name
_HANDOUTS = "handouts/"
_DATA_CACHES = (".keras/datasets", "scikit_learn_data")


@dataclass(frozen=True)
class Project:
    name: str  # the path as the user gave it
    units: tuple[Unit, ...]
    entries: tuple[str, ...]  # the files that may hold the network, likeliest first
    root: str = "."  # the folder that each unit's `file` is relative to
    skipped: tuple[str, ...] = ()  # why some of its files could not be read
    data: tuple[str, ...] = ()  # absolute paths of further files and folders that it may read
    home: str | None = None  # the user's own folder, which holds the caches of data sets

    @property
    def readable(self) -> tuple[str, ...]:
        """The paths that a run of the program needs to read, for `Limits.readable`."""
        caches = [f"{self.home}/{cache}" for cache in _DATA_CACHES] if self.home else []
        above = {posixpath.dirname(file) for file in self.files if file.startswith("../")}
        folders = [posixpath.normpath(f"{self.root}/{folder}") for folder in sorted(above)]
        return (self.root, *folders, *self.data, *filter(os.path.exists, caches))

    @cached_property
    def files(self) -> dict[str, list[Unit]]:
        files: dict[str, list[Unit]] = {}
        for unit in self.units:
            files.setdefault(unit.file, []).append(unit)
        return files

    def to_dict(self) -> dict[str, Any]:
        plain = {field.name: getattr(self, field.name) for field in fields(self)}
        return plain | {"units": [[unit.file, unit.cell, unit.text] for unit in self.units]}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Project:
        tuples = {name: tuple(data[name]) for name in ("entries", "skipped", "data")}
        return cls(**{**data, **tuples, "units": tuple(Unit(*row) for row in data["units"])})

    def with_helpers(self, helpers: Project) -> Project:
        """Add modules, such as an instructor's handouts. The learner's own copy comes first."""
        added = [
            replace(unit, file=_HANDOUTS + unit.file)
            for unit in helpers.units
            if _HANDOUTS + unit.file not in self.files
        ]
        return replace(self, units=(*self.units, *added))

    def with_texts(self, texts: Mapping[Unit, str]) -> Project:
        """A copy in which some units read differently. The others are not parsed again."""
        units = (replace(old, text=texts[old]) if old in texts else old for old in self.units)
        return replace(self, units=tuple(units))

    def resolve(self, module: str, importer: str) -> str | None:
        """The file that `importer` means by `module` (as in `Import`), if it is the learner's."""
        top = module.partition("/")[0]
        if top == "numpy":
            return None
        public = top in sys.stdlib_module_names or top in WELL_KNOWN
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(importer), module))
        for ending in MODULE_ENDINGS[:2] if public else MODULE_ENDINGS:
            file = posixpath.normpath(beside + ending)
            if file in self.files and file != importer:
                return file
        # A learner's package may have a well-known name, such as `autograd`, and its own modules.
        if top in sys.stdlib_module_names or (public and top == module):
            return None
        # Wherever else it lies, the author had it on the path somehow: take the nearest.
        found = [file for file in self._by_module.get(module.lstrip("./"), ()) if file != importer]
        return min(found, key=lambda file: _distance(file, importer), default=None)

    def is_package(self, module: str) -> bool:
        """Whether some folder of the project has this name."""
        top = module.partition("/")[0]
        public = top in sys.stdlib_module_names or top in WELL_KNOWN
        name = module.strip("./")
        if public or not name:
            return not public
        # The folder of a project may well share its name with an installed package that it uses.
        paths = self.files if is_installed(top) else map(self._long, self.files)
        return any(f"/{name}/" in f"/{path}" for path in paths)

    def imported_by(self, file: str) -> list[str]:
        if file not in self._imports:
            imports = (found for unit in self.files[file] for found in unit.imports)
            files = (self.resolve(name, file) for i in imports for name in modules_meant(*i))
            self._imports[file] = list(filter(None, files))
        return self._imports[file]

    @cached_property
    def _imports(self) -> dict[str, list[str]]:
        return {}

    def reached_from(self, file: str) -> list[str]:
        """The file, and all that it imports, directly or through others."""
        files = [file]
        for importer in files:
            files += sorted(set(self.imported_by(importer)) - set(files))
        return files

    def _long(self, file: str) -> str:
        """Return a module's name with the folders above it, as in `from project.utils import f`."""
        return posixpath.normpath("/".join([*self.root.split("/")[-PACKAGE_DEPTH:], file]))

    @cached_property
    def _by_module(self) -> dict[str, list[str]]:
        index: dict[str, list[str]] = {}
        for file in self.files:
            parts = posixpath.splitext(self._long(file))[0].removesuffix("/__init__").split("/")
            for start in range(len(parts)):
                index.setdefault("/".join(parts[start:]), []).append(file)
        return index


def modules_meant(module: str, names: tuple[str, ...]) -> list[str]:
    """Return the modules that an import may read: a, a/b and a/b/c for `from a.b import c`."""
    parts = module.split("/")
    packages = ["/".join(parts[:n]) for n in range(1, len(parts)) if parts[n - 1].strip(".")]
    return [*packages, module, *(posixpath.join(module, name) for name in names if name != "*")]


def _distance(file: str, importer: str) -> tuple[bool, int, int, bool]:
    shared = len(set(PurePosixPath(file).parents) & set(PurePosixPath(importer).parents))
    return file.startswith(_HANDOUTS), -shared, file.count("/"), not file.endswith(".py")
