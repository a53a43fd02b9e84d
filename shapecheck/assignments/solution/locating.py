"""Find a reference without importing it, and tell a secret solution from the course's network."""

from __future__ import annotations

import os
import re
from collections.abc import Collection
from dataclasses import replace
from importlib.machinery import ModuleSpec
from importlib.util import cache_from_source, find_spec
from pathlib import Path
from typing import NamedTuple

from shapecheck.findings import InputError, UsageError
from shapecheck.source import Project

JOB = "shapecheck.assignments.solution.attempt:run"
LIVE_JOB = "shapecheck.assignments.solution.attempt:run_live"
EXAMINER = "shapecheck.assignments.solution.examiner"
SELF_CHECK_SUFFIX = ".json"
_SHIPPED = "dnn_reference"  # installed with us, and it would do many an assignment's work


class SolutionSource(NamedTuple):
    """Where a secret solution is."""

    path: Path
    content: bytes
    module: str | None  # its name, if it is to be imported

    @property
    def is_self_check(self) -> bool:
        """Whether it holds only calls and their results, as `shapecheck handout` saves them."""
        return self.path.suffix.lower() == SELF_CHECK_SUFFIX

    @property
    def folder(self) -> Path:
        """The folder that it, or its package, is imported from."""
        is_package = bool(self.module) and self.path.name == "__init__.py"
        return self.path.parents[(self.module or "").count(".") + is_package]

    @property
    def hidden(self) -> tuple[str, ...]:
        """What a submission must not be able to read."""
        paths = _files_of(self.path)
        shipped = _SHIPPED.encode() not in self.content and _spec(_SHIPPED)
        return paths + _files_of(Path(shipped.origin)) if shipped and shipped.origin else paths

    def kept_out_of(self, project: Project) -> Project:
        """Return the project without the solution, which may lie in it or be imported."""
        if Path(project.name).is_file() and self.path.samefile(project.name):
            return project  # the instructor tries the solution itself
        text = re.sub(r"\r\n?", "\n", self.content.decode("utf-8-sig", "replace"))
        root = Path(project.root)
        secret = {
            unit.file
            for unit in project.units
            if (root.is_absolute() and (root / unit.file).resolve() == self.path)
            or (unit.text == text and unit.file not in project.entries)  # among the handouts
        }
        if secret.issuperset(project.entries):
            raise InputError(f"{project.name} holds no Python code but the solution")
        return replace(
            project,
            units=tuple(unit for unit in project.units if unit.file not in secret),
            entries=tuple(entry for entry in project.entries if entry not in secret),
        )


def secret_solution(reference: str, course_functions: Collection[str]) -> SolutionSource | None:
    """Return its source, or None for a module with the course's built-in functions."""
    if os.path.isfile(reference):  # noqa: PTH113 - it takes any text without raising
        return _read(reference, None)
    spec = _spec(reference)
    if spec is None or spec.origin is None:
        meant = f"; did you mean {reference}.py?" * os.path.isfile(f"{reference}.py")  # noqa: PTH113
        raise UsageError(f"the reference {reference} is neither a file nor a module{meant}")
    source = _read(spec.origin, reference)
    return None if all(name.encode() in source.content for name in course_functions) else source


def _spec(name: str) -> ModuleSpec | None:
    if name.endswith(".py") or not all(part.isidentifier() for part in name.split(".")):
        return None
    try:
        return find_spec(name)
    except (ImportError, ValueError):
        return None


def _read(file: str, module: str | None) -> SolutionSource:
    path = Path(file)
    if path.suffix.lower() not in (".py", SELF_CHECK_SUFFIX):
        raise UsageError(f"the solution {module or file} must be a Python file (.py)")
    try:
        return SolutionSource(path.resolve(), path.read_bytes(), module)
    except OSError as error:
        raise UsageError(f"the solution {file} cannot be read: {error.strerror}") from None


def _files_of(path: Path) -> tuple[str, ...]:
    if path.name == "__init__.py":
        return (str(path.parent),)
    compiled = Path(cache_from_source(str(path))).parent.glob(f"{path.stem}.*.pyc")
    return (str(path), *map(str, compiled))
