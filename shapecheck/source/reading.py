"""A path to a project: which files belong to it, and which may hold the network."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from shapecheck.findings import InputError
from shapecheck.source.files import SUFFIXES, limit_tokens, read_units
from shapecheck.source.packages import is_installed
from shapecheck.source.project import MODULE_ENDINGS, PACKAGE_DEPTH, Project, modules_meant
from shapecheck.source.syntax import DEFINITIONS, statements
from shapecheck.source.units import Unit
from shapecheck.source.users import TEST_FILE

MAX_FILES = 500
MAX_PROJECT_TOKENS = 1_000_000
_NOT_THE_LEARNERS = {"__MACOSX", "__pycache__", "node_modules", "site-packages"}
_ENVIRONMENT_MARKS = {"pyvenv.cfg", "conda-meta"}
_CHANGES_PATH = re.compile(r"path\.(append|insert|extend)|path *\+?=|chdir|\bcd ")
_MOST_NEIGHBOURS = 100
_MOST_USERS = 8
_LARGEST_USER = 5_000_000  # bytes; outputs make notebooks large


def read_project(
    path: str | os.PathLike[str],
    *,
    within: Path | None = None,
    data: Iterable[str | os.PathLike[str]] = (),
) -> Project:
    """Read a file with the modules that it imports, or a whole folder. No code is run.

    A folder's project holds nothing from outside it. A file's imports are followed wherever they
    lead, unless `within` names a folder to stay in. `data` names more paths for its run to read.
    """
    target = Path(path)
    project = _read_folder(target) if os.path.isdir(target) else _read_file(target, within)  # noqa: PTH112
    if not project.entries:
        reason = project.skipped[0] if project.skipped else f"{target} holds no Python code"
        raise InputError(reason)
    return replace(project, data=data_paths(data), home=Path.home().as_posix())


def data_paths(data: Iterable[str | os.PathLike[str]]) -> tuple[str, ...]:
    """Return the absolute form of each `--data` path, all of which must exist."""
    paths = [Path(path) for path in data]
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist, so it cannot be read as data")
    return tuple(path.resolve().as_posix() for path in paths)


def _read_file(path: Path, within: Path | None) -> Project:
    root = path.parent
    files = {path.name: read_units(path, path.name)}
    skipped: list[str] = []
    users = [] if within else [user for user in _users(path) if user != path.name]
    files |= {user: _read_or_skip(root / user, user, []) for user in users}
    folders, waiting = [root], list(files)
    for importer in waiting:
        here = (root / importer).parent
        limit_tokens([unit for file in files.values() for unit in file], path, MAX_PROJECT_TOKENS)
        folders += [f for f in _added_folders(files[importer], here) if f not in folders]
        for sibling in _siblings(files[importer], here, folders):
            name = Path(os.path.relpath(sibling, root)).as_posix()
            if name in files or (within and not _lies_in(sibling, within)):
                continue
            if len(files) >= MAX_FILES:
                raise InputError(f"{path} imports more than {MAX_FILES} files, which is the limit")
            files[name] = _read_or_skip(sibling, name, skipped)
            waiting.append(name)
    units = tuple(unit for file in files.values() for unit in file)
    is_written = any(unit.text.strip() for unit in files[path.name])
    # A module of classes may show how it is used only in a script beside it.
    beside = [u for u in users if files[u] and "/" not in u and not TEST_FILE.search(u)]
    scripts = [user for user in beside if user.endswith(".py")][:2]
    has_classes = any("class " in unit.text for unit in files[path.name])
    entries = (path.name, *(scripts if has_classes else ())) if is_written else ()
    return Project(str(path), units, entries, root.resolve().as_posix(), tuple(skipped))


def _users(path: Path) -> list[str]:
    """The scripts and notebooks near a module that import it, or import a module that does."""
    if path.suffix != ".py":
        return []
    texts = {}
    for other in islice(_neighbours(path), _MOST_NEIGHBOURS):
        with suppress(OSError):
            if other.is_file() and other.stat().st_size < _LARGEST_USER:
                texts[other] = other.read_bytes()
    found = [path]
    for used in found:
        name = re.escape(used.parent.name if used.stem == "__init__" else used.stem)
        imports = re.compile(rf"(from|import|%run) [\w., ]*\b{name}\b".encode())
        if used.suffix == ".py":
            found += [o for o, text in texts.items() if o not in found and imports.search(text)]
    return [Path(os.path.relpath(user, path.parent)).as_posix() for user in found[1:][:_MOST_USERS]]


def _neighbours(path: Path) -> Iterator[Path]:
    """The files beside it, then those of the folders above that are part of the same project."""
    for folder in _enclosing(path.parent):
        with suppress(OSError):
            names = sorted(name for name in os.listdir(folder) if name[0] != ".")  # noqa: PTH208
            yield from (folder / name for name in names if name.endswith(SUFFIXES))


def _enclosing(folder: Path) -> Iterator[Path]:
    """This folder, and those above it up to its repository's or its package's top."""
    here = folder.resolve()
    above = list(here.parents)[: PACKAGE_DEPTH - 1]
    yield folder
    for height, inner in enumerate([here, *above][: len(above)], 1):
        in_repository = any(os.path.exists(outer / ".git") for outer in above[height - 1 :])  # noqa: PTH110
        if not (in_repository or os.path.exists(inner / "__init__.py")):  # noqa: PTH110
            return
        yield folder.joinpath(*[".."] * height)


def _read_or_skip(path: Path, name: str, skipped: list[str]) -> list[Unit]:
    try:
        return read_units(path, name)
    except InputError as error:
        skipped.append(str(error).replace(str(path), name, 1))
        return []


def _lies_in(path: Path, folder: Path) -> bool:
    return Path(os.path.realpath(path)).is_relative_to(folder.resolve())


def _siblings(units: list[Unit], here: Path, folders: list[Path]) -> Iterator[Path]:
    wanted = [name for unit in units for found in unit.imports for name in modules_meant(*found)]
    above = here.resolve().parts
    for module in dict.fromkeys(wanted):
        bases = [here] if module.startswith(".") else list(dict.fromkeys([here, *folders]))
        top = module.partition("/")[0]
        if top in above[-PACKAGE_DEPTH:]:  # a file that names the package it lies in
            bases.append(here.joinpath(*[".."] * (above[::-1].index(top) + 1)))
        if not (module.startswith(".") or is_installed(module)):  # run from the project's top
            bases += [here.joinpath(*[".."] * height) for height in range(1, PACKAGE_DEPTH)]
        files = (f"{base}/{module}{ending}" for base in bases for ending in MODULE_ENDINGS)
        if found := next(filter(os.path.isfile, files), None):
            yield Path(found)


def _added_folders(units: list[Unit], here: Path) -> Iterator[Path]:
    """Where `sys.path.append(...)` and the like may point, read from their words alone."""
    for unit in units:
        if not _CHANGES_PATH.search(unit.text):
            continue
        for node in statements(unit.tree.body, into_definitions=False):
            if not isinstance(node, ast.Expr | ast.Assign | ast.AugAssign):
                continue
            if not _CHANGES_PATH.search(unit.lines[node.lineno - 1]):
                continue
            literals = [n for n in ast.walk(node) if isinstance(n, ast.Constant)]
            literals.sort(key=lambda n: (n.lineno, n.col_offset))
            words = [n.value.replace("\\", "/") for n in literals if isinstance(n.value, str)]
            tail = "/".join(word.strip("/") for word in words if word not in ("cd", "__file__"))
            # The last two are for a path computed from __file__, or true on another machine.
            guesses = [here / tail, here / ".." / tail, here / Path(tail).name]
            if words and Path(words[0]).is_absolute():
                guesses.insert(0, Path(words[0]))
            yield from filter(os.path.isdir, guesses)


def _read_folder(root: Path) -> Project:
    units: list[Unit] = []
    skipped: list[str] = []
    paths = list(islice(_source_files(root), MAX_FILES + 1))
    if len(paths) > MAX_FILES:
        raise InputError(
            f"{root} holds more than {MAX_FILES} Python files and notebooks, which is the "
            "limit: name the file that holds the network"
        )
    for path in paths:
        units += _read_or_skip(path, path.relative_to(root).as_posix(), skipped)
    limit_tokens(units, root, MAX_PROJECT_TOKENS)
    project = Project(str(root), tuple(units), (), root.resolve().as_posix(), tuple(skipped))
    return replace(project, entries=_rank_entries(project))


def _source_files(root: Path) -> Iterator[Path]:
    for folder, subfolders, names in os.walk(root):
        if Path(folder) != root and _ENVIRONMENT_MARKS.intersection(names + subfolders):
            subfolders.clear()
            continue
        subfolders[:] = sorted(s for s in subfolders if s[0] != "." and s not in _NOT_THE_LEARNERS)
        for name in sorted(names):
            if name.lower().endswith(SUFFIXES) and name[0] != ".":
                path = Path(folder, name)
                if _lies_in(path, root):
                    yield path


def _rank_entries(project: Project) -> tuple[str, ...]:
    """The file that reaches the most definitions comes first, and tests come last."""
    own = {file: sum(map(_count_definitions, units)) for file, units in project.files.items()}

    reach = {file: set(project.reached_from(file)) for file in project.files}

    def rank(file: str) -> tuple[bool, int, int, int]:
        total = sum(own[name] for name in reach[file] if not TEST_FILE.search(name))
        return bool(TEST_FILE.search(file)), -total, -len(reach[file]), -own[file]

    written = [f for f, units in project.files.items() if any(u.text.strip() for u in units)]
    entries: list[str] = []
    covered: set[str] = set()
    for file in sorted(written, key=rank):
        if file not in covered:  # a part alone could pass where the whole does not
            entries.append(file)
            covered |= reach[file]
    return tuple(entries)


def _count_definitions(unit: Unit) -> int:
    nodes = statements(unit.tree.body, into_definitions=True)
    return sum(isinstance(node, DEFINITIONS) for node in nodes)
