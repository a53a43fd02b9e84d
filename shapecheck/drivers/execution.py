"""One run of a program, and all that it left behind."""

from __future__ import annotations

import ast
import builtins
import gc
import math
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import FrameType, MappingProxyType, ModuleType
from typing import Any

from shapecheck.drivers import outdated
from shapecheck.drivers.crashes import Crash
from shapecheck.drivers.data.downloads import Downloads
from shapecheck.drivers.data.helpers import Helpers
from shapecheck.drivers.data.images import Images
from shapecheck.drivers.data.packages import Packages
from shapecheck.drivers.data.readers import Readers
from shapecheck.drivers.data.supply import StandIn, Supply
from shapecheck.drivers.definitions import not_needed_by_definitions
from shapecheck.drivers.folders import Folders
from shapecheck.drivers.importing import Importer
from shapecheck.drivers.interpreter import Compile, Interpreter, Skip, plain_compile
from shapecheck.drivers.libraries import Libraries
from shapecheck.drivers.surroundings import Surroundings
from shapecheck.findings import Finding, UsageError
from shapecheck.isolation import Steps
from shapecheck.source.project import Project
from shapecheck.source.records import Place
from shapecheck.source.units import Unit

_MUCH_MEMORY = 300 << 20  # bytes at the peak; below it, a collection is not worth its time
CLAIM = "adapter_claim"  # the variable in which a driver names parameters, gradients and the cost
_BRIEF_SECONDS = 1.0  # for a statement that only has to supply a function's constants


def execute(
    project: Project,
    entry: str,
    steps: Steps,
    *,
    compile: Compile = plain_compile,
    seed: int = 0,
    variant: int = 0,
    skip: Skip | None = None,
    seconds: float | None = None,
    definitions_only: bool = False,
    helpers: Mapping[str, object] = MappingProxyType({}),
) -> Execution:
    """Return the result of running `entry` as `__main__`, one top-level statement at a time.

    Args:
        compile: Makes the code of every statement, in the entry and in the learner's modules. The
            tree is shared, so it must not change it.
        variant: Chooses among the plausible forms of whatever has to be made up.
        skip: Asked before each top-level statement that is no import or definition.
        seconds: The limit for each statement, if not that of `steps`.
        definitions_only: Run only imports, definitions and the statements whose results they read.
        helpers: Functions by name, for imports from a module that is nowhere to be found.
    """
    if entry not in project.files:
        raise UsageError(f"{entry} is not one of the files of {project.name}")
    if definitions_only:
        skip, seconds = not_needed_by_definitions(project), seconds or _BRIEF_SECONDS
    python2 = outdated.python2_files(project, entry)
    interpreter = Interpreter(steps, compile, skip, seconds, python2)
    _free_earlier_runs()
    execution = Execution(project, entry, interpreter, seed, variant, helpers)
    execution.run_units(project.files[entry])
    return execution


def _free_earlier_runs() -> None:
    """Collect garbage in a large process: a run's variables form cycles that hold its arrays."""
    if sys.platform != "win32":
        import resource

        unit = 1 if sys.platform == "darwin" else 1024
        if resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit < _MUCH_MEMORY:
            return
    gc.collect()


class Execution:
    """A program's variables, crashes and surroundings. More code can be run in it."""

    def __init__(
        self,
        project: Project,
        entry: str,
        interpreter: Interpreter,
        seed: int,
        variant: int,
        helpers: Mapping[str, object],
        namespace: dict[str, Any] | None = None,
    ) -> None:
        self.project, self.entry, self.variant = project, entry, variant
        self._interpreter = interpreter
        self._notes: dict[str, Finding] = {}
        self._is_active = False
        self._folders = Folders(project, entry)
        self._surroundings = Surroundings(seed, variant, entry)
        self._supply = Supply(project, entry, self._folders, seed, variant, self._running_line)
        find_helper = Helpers(self._supply, helpers).find
        self.libraries = libraries = Libraries(interpreter.steps, self._note_outdated, find_helper)
        self._readers = Readers(self._supply, libraries)
        sources = (
            self._surroundings,
            self._readers,
            Images(self._supply, libraries),
            Downloads(self._supply),
            Packages(self._supply, libraries, self._readers),
        )
        for source in sources:
            libraries.replace(source.replacements())
        names = {
            **vars(builtins),
            **self._surroundings.builtins(),
            **outdated.support(self._note_outdated, bool(interpreter.python2)),
            "open": self._readers.open,
        }
        self._importer = Importer(project, interpreter, libraries, self._folders, names)
        if namespace is None:
            with self.active():
                self.modules[entry] = self._importer.new_module(entry, "__main__")
            namespace = vars(self.modules[entry])
        self.namespace = namespace
        for unit in (unit for unit in project.files[entry] if unit.parsed.mixes_tabs):
            message = "tabs and spaces are mixed, which only Python 2 allows: indent with spaces"
            line = next(n for n, text in enumerate(unit.lines, 1) if "\t" in text)
            self._note_outdated(message, unit.place(line))
        showing_age = (f for f in interpreter.python2 if outdated.is_python2(project.files[f]))
        if file := min(showing_age, default=None):
            message = "this is Python 2, and was checked as such"
            self._note_outdated(message, outdated.python2_place(project.files[file]))

    @property
    def stood_in(self) -> list[StandIn]:
        """The files, downloads and modules that were made up."""
        return list(self._supply.stood_in.values())

    @property
    def has_stand_in_data(self) -> bool:
        return self.has_made_up_data(math.inf)

    def has_made_up_data(self, until: float) -> bool:
        """Return whether any data is ours, but for answers after a moment of processor time."""
        return self.has_made_up_answers(until) or any(item.is_data for item in self.stood_in)

    def has_made_up_answers(self, until: float) -> bool:
        """Return whether we had answered a question, or given an argument, by that moment."""
        return any(moment <= until for moment in self._surroundings.asked_at)

    @property
    def has_other_variant(self) -> bool:
        """Whether the next `variant` would make up something else."""
        return self.variant + 1 < max(self._supply.forms, self._surroundings.forms)

    @property
    def missing_modules(self) -> set[str]:
        """The modules that the program imports, which are neither its own nor installed."""
        return self.libraries.missing

    @property
    def modules(self) -> dict[str, ModuleType]:
        """The entry and the learner's modules that it imported, by file."""
        return self._importer.modules

    @property
    def units(self) -> dict[str, Unit]:
        """All code that has run, by the filename that its code objects carry."""
        return self._interpreter.units

    @property
    def trees(self) -> dict[str, ast.Module]:
        """The trees as written, by filename. They are shared: copy one before changing it."""
        return {filename: unit.tree for filename, unit in self.units.items()}

    @property
    def crashes(self) -> list[Crash]:
        return self._interpreter.crashes

    @property
    def notes(self) -> list[Finding]:
        """What the learner should know about how the code was run. Crashes are not among them."""
        skipped = [Finding("broken-cell", reason, "note") for reason in self.project.skipped]
        # One note is enough for the several files of one data set.
        stand_ins = {item.name if not item.is_data else "": item for item in self.stood_in[::-1]}
        return [*skipped, *self._notes.values(), *(i.note for i in reversed(stand_ins.values()))]

    def place(self, filename: str, line: int) -> Place | None:
        """Return where a frame's `co_filename` and line lie, or None outside the learner's code."""
        unit = self.units.get(filename)
        return unit.place(line) if unit else None

    def run(
        self, source: str, *, file: str = "<driver>", namespace: dict[str, Any] | None = None
    ) -> list[Crash]:
        """Run more code, by default among the entry's variables, and return its crashes."""
        if namespace is not None:
            namespace.setdefault("__builtins__", self.namespace["__builtins__"])
        with self._interpreter.afresh():
            return self.run_units([Unit(file, None, source)], namespace)

    def run_units(self, units: list[Unit], namespace: dict[str, Any] | None = None) -> list[Crash]:
        """Run cells or files as part of the program, and return their crashes."""
        known = len(self.crashes)
        with self.active():
            self._interpreter.run(units, self.namespace if namespace is None else namespace)
        if namespace is None:  # a guessed call says nothing about the data
            self._supply.learn_from([crash.error for crash in self.crashes[known:]])
        return self.crashes[known:]

    def adopt(self, file: str, namespace: dict[str, Any]) -> None:
        """Count a module that is already alive among the program's own."""
        module = sys.modules.get(namespace.get("__name__", ""))
        if module is None or vars(module) is not namespace:
            module = ModuleType(file)
            vars(module).update(namespace)
        self.modules[file] = module

    def builtins_for(self, namespace: dict[str, Any]) -> dict[str, Any]:
        """Return the built-in names with which a live module runs."""
        return self._importer.builtins_for(self.entry, namespace)

    @contextmanager
    def active(self) -> Iterator[None]:
        """Put the program's folder, modules and settings in place, to call its functions."""
        if self._is_active:
            yield
            return
        self._is_active = True
        try:
            with (
                self._surroundings.entered(),
                self._folders.entered(),
                self._importer.entered(),
                self._readers.entered(),
            ):
                yield
        finally:
            self._is_active = False

    def _running_line(self) -> tuple[Unit, int] | None:
        frame: FrameType | None = sys._getframe()
        while frame and frame.f_code.co_filename not in self.units:
            frame = frame.f_back
        return (self.units[frame.f_code.co_filename], frame.f_lineno) if frame else None

    def _note_outdated(self, message: str, place: Place | None = None) -> None:
        if message not in self._notes:
            if running := self._running_line():
                place = running[0].place(running[1])
            where = place._asdict() if place else {}
            self._notes[message] = Finding("outdated-code", message, "note", **where)
