"""The two kinds of program that can be run: a project's files, and live code."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

from shapecheck.assignments.course.handouts import handed_out
from shapecheck.assignments.loading import definitions_of
from shapecheck.drivers import (
    Compile,
    Execution,
    LiveProgram,
    execute,
    execute_live,
    scripts_that_use,
)
from shapecheck.drivers.interpreter import Skip
from shapecheck.isolation import Steps
from shapecheck.source import Project, Unit

SCRIPT_SECONDS = 2.0  # for a script beside the file, or an earlier cell, to get to its training
_MOST_SCRIPTS = 3
_MOST_CELLS = 12
_CELL = "cell:"  # before a cell's name: the cell is run, and does not only define


class Driver(NamedTuple):
    """A small program that runs the learner's code."""

    entry: str  # the file that is run
    variant: int = 0  # of whatever has to be made up for it
    text: str | None = None  # what is run after it, in the place of its own training
    is_hasty: bool = True  # a long loop over examples takes only the first of them


@dataclass(frozen=True)
class Files:
    project: Project
    is_live: ClassVar[bool] = False

    def start(
        self, driver: Driver, steps: Steps, compile: Compile, skip: Skip, seed: int
    ) -> Execution:
        return execute(
            self.project,
            driver.entry,
            steps,
            compile=compile,
            seed=seed,
            variant=driver.variant,
            skip=skip,
            seconds=None if driver.entry in self.project.entries else SCRIPT_SECONDS,
            helpers=handed_out(self.project),
        )

    def scripts(self, entry: str) -> list[str]:
        """Return the entries that may train what `entry` defines, the likeliest first."""
        return scripts_that_use(self.project, entry)[:_MOST_SCRIPTS]

    def definitions(self, entry: str, steps: Steps) -> Execution:
        """Return the program with its functions defined and not instrumented."""
        return definitions_of(self.project, entry, steps, **handed_out(self.project))

    def with_texts(self, texts: Mapping[Unit, str]) -> Files:
        return Files(self.project.with_texts(texts))


@dataclass(frozen=True)
class Live:
    live: LiveProgram
    project: Project
    is_live: ClassVar[bool] = True  # all its runs share their variables and functions

    def start(
        self, driver: Driver, steps: Steps, compile: Compile, skip: Skip, seed: int
    ) -> Execution:
        cells = [driver.entry.removeprefix(_CELL)] if driver.entry.startswith(_CELL) else []
        return execute_live(
            self.live,
            steps,
            cells=cells,
            project=self.project,
            compile=compile,
            seed=seed,
            variant=driver.variant,
            skip=skip,
            seconds=SCRIPT_SECONDS,
        )

    def scripts(self, entry: str) -> list[str]:
        return [_CELL + cell for cell in self.live.cells[:_MOST_CELLS]]

    def definitions(self, entry: str, steps: Steps) -> Execution:
        return execute_live(self.live, steps, project=self.project)

    def with_texts(self, texts: Mapping[Unit, str]) -> Live:
        return replace(self, project=self.project.with_texts(texts))


Program = Files | Live
