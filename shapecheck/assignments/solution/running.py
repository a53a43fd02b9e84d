"""Load the instructor's solution, and word its failures."""

from __future__ import annotations

import linecache
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType

from shapecheck.assignments.functions import LoadedCode, unwrapped
from shapecheck.assignments.solution.locating import SolutionSource
from shapecheck.findings import UsageError
from shapecheck.isolation import Steps, Stopped
from shapecheck.source import Unit

_LOADING_SECONDS = 30


@contextmanager
def blamed_on(source: SolutionSource, function: str) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise UsageError(f"in the solution {source.path.name}, {function}: {error}") from None


def failure_text(error: BaseException) -> str:
    if isinstance(error, Stopped):
        return error.message
    frames = traceback.extract_tb(error.__traceback__)
    ours = str(Path(__file__).parents[2])
    line = next((f" at line {f.lineno}" for f in frames if not f.filename.startswith(ours)), "")
    return f"raises {type(error).__name__}{line}: {error}"


def load(source: SolutionSource, steps: Steps) -> ModuleType:
    """Return its module. It may import the modules, and read the files, that lie beside it."""
    sys.path.insert(0, str(source.folder))
    os.chdir(source.path.parent)
    try:
        with steps.step("load", _LOADING_SECONDS):
            return import_module(source.module) if source.module else _run_file(source)
    except (Exception, Stopped) as error:
        raise UsageError(f"the solution {source.path.name} {failure_text(error)}") from None


def code_of(module: ModuleType) -> LoadedCode:
    """The solution, with the other modules that its functions come from."""
    bodies = filter(None, map(unwrapped, vars(module).values()))
    spaces = {str(module.__file__): vars(module)}
    spaces |= {b.__code__.co_filename: b.__globals__ for b in bodies if _is_own(b, module)}
    units = [Unit(file, None, "".join(linecache.getlines(file)), file) for file in spaces]
    return LoadedCode(list(spaces.values()), units)


def _is_own(definition: object, module: ModuleType) -> bool:
    """Whether a function or class was written in the solution's own module or package."""
    home = str(getattr(definition, "__module__", ""))
    return home.partition(".")[0] == module.__name__.partition(".")[0]


def _run_file(source: SolutionSource) -> ModuleType:
    module = sys.modules["_solution"] = ModuleType("_solution")
    module.__file__ = str(source.path)
    exec(compile(source.content, module.__file__, "exec", dont_inherit=True), vars(module))
    return module
