"""Run a program under the recorder, as often as need be and the same each time."""

from __future__ import annotations

import ast
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

from shapecheck.checks.session import MOST_SECONDS, Run, Session
from shapecheck.drivers import CLAIM, Compile, Crash, Execution
from shapecheck.drivers.interpreter import Skip
from shapecheck.findings import DriverKind
from shapecheck.isolation import Steps
from shapecheck.recording.instrument import compile_recorded
from shapecheck.recording.nodes import Node
from shapecheck.recording.recorder import Recorder
from shapecheck.recording.tape import NodeKey
from shapecheck.seeding import reseed
from shapecheck.subjects.programs import SCRIPT_SECONDS, Driver, Program

_PATIENCE = 8.0  # seconds of processor time


@dataclass
class StatementProgress:
    """What the recorder saw while one top-level statement ran."""

    products: int
    trainings: int  # complete ones, before it
    cuts: int  # before it ended
    refused: list[Node] = field(default_factory=list)  # the operands of an operation that raised


@dataclass(eq=False)
class Observation:
    driver: Driver
    execution: Execution
    run: Run
    crashes: list[Crash]
    progress: dict[ast.stmt | None, StatementProgress] = field(default_factory=dict)
    refused: list[Node] = field(default_factory=list)  # the operands of the last that raised

    @property
    def kind(self) -> DriverKind:
        if self.driver.text is not None:
            return "guessed"
        return "stand-in" if self.execution.has_stand_in_data else "author"

    @property
    def trains_on_own_data(self) -> bool:
        """Whether it does, though it may go on to ask for something to predict."""
        return self.driver.text is None and not self.execution.has_made_up_data(self.run.trained_at)

    @property
    def own_files(self) -> set[str]:
        """Return the filenames of the learner's code, without our drivers."""
        units = self.execution.units
        return {name for name, unit in units.items() if not unit.file.startswith("<")}


@dataclass(eq=False)
class Runner:
    program: Program
    steps: Steps
    seed: int
    is_frugal: bool = False  # a large training is left out, since its layers can be judged
    records_scripts: bool = True  # those beside the file, which may train it

    def __post_init__(self) -> None:
        self.recorder = Recorder()
        self.has_given_up = False  # on a large training
        self._started = time.process_time()
        self._compiled: dict[tuple[str, int, int], CodeType] = {}
        self._loaded: dict[tuple[str, int], Execution] = {}

    @property
    def seconds(self) -> float:
        """Return the processor time that the check has taken so far."""
        return time.process_time() - self._started

    @property
    def is_slow(self) -> bool:
        """Return whether the runs have taken so long that no further script should be tried."""
        return self.has_given_up or self.is_late

    @property
    def is_late(self) -> bool:
        return self.seconds > _PATIENCE

    def _compile(self, tree: ast.Module, filename: str) -> CodeType:
        """Each statement is compiled once, so that a rerun has the same sites."""
        key = filename, tree.body[-1].lineno, tree.body[-1].col_offset
        if key not in self._compiled:
            self._compiled[key] = compile_recorded(self.recorder, tree, filename)
        return self._compiled[key]

    def start(self, driver: Driver, compile: Compile, skip: Skip) -> Execution:
        self._forget_live_runs()
        return self.program.start(driver, self.steps, compile, skip, self.seed)

    def definitions(self, entry: str) -> Execution:
        self._forget_live_runs()
        return self.program.definitions(entry, self.steps)

    def _forget_live_runs(self) -> None:
        if self.program.is_live:
            self._loaded.clear()

    def observe(
        self, driver: Driver, injected: Mapping[NodeKey, Any] = {}, trainings: int | None = None
    ) -> Observation:
        """Return what a driver's run shows, up to so many `trainings` if they are given."""
        if driver.text is not None:
            return self._observe_text(driver, driver.text, injected)
        seconds = MOST_SECONDS if driver.entry in self.program.project.entries else SCRIPT_SECONDS
        session = Session(
            self.recorder, injected, hasty=driver.is_hasty, frugal=self.is_frugal, seconds=seconds
        )
        statements = _Statements(session, self.recorder, trainings)
        try:
            execution = self.start(driver, self._compile, statements.skips)
            statements.close()
            run = session.finish(_claim(execution.namespace))
        finally:
            self.recorder.stop()
        self.has_given_up |= run.is_too_large
        self._loaded.setdefault(driver[:2], execution)
        return Observation(driver, execution, run, list(execution.crashes), statements.progress)

    def unrecorded(self, driver: Driver, skip: Skip) -> None:
        """Run a driver with the recorder off, and so with no loop cut short."""
        self.start(driver, self._compile, skip)

    def loaded(self, driver: Driver) -> Execution:
        """Return the program as its own run has left it."""
        if driver[:2] not in self._loaded:
            self.observe(driver._replace(text=None))
        return self._loaded[driver[:2]]

    def _observe_text(
        self, driver: Driver, text: str, injected: Mapping[NodeKey, Any]
    ) -> Observation:
        execution = self.loaded(driver)
        namespace = {k: v for k, v in execution.namespace.items() if k != CLAIM}
        reseed(self.seed)
        session = Session(self.recorder, injected, hasty=driver.is_hasty, frugal=self.is_frugal)
        try:
            crashes = execution.run(text, namespace=namespace)
            run = session.finish(_claim(namespace))
        finally:
            self.recorder.stop()
        refused = self.recorder.refused[1] if self.recorder.refused else []
        return Observation(driver, execution, run, crashes, refused=refused)


def _claim(namespace: dict[str, Any]) -> tuple[Any, Any, Any] | None:
    claim = namespace.get(CLAIM)
    return claim if isinstance(claim, tuple) and len(claim) == 3 else None


class _Statements:
    """Hears of each top-level statement before it runs."""

    def __init__(self, session: Session, recorder: Recorder, enough: int | None) -> None:
        self.progress: dict[ast.stmt | None, StatementProgress] = {}
        self._session, self._recorder, self._enough = session, recorder, enough
        self._running: StatementProgress | None = None

    def skips(self, statement: ast.stmt) -> bool:
        self.close()
        run = self._session.run
        if self._session.is_late or (self._enough and len(run.trainings) >= self._enough):
            return True
        self._running = StatementProgress(self._session.products, len(run.trainings), run.cuts)
        self.progress[statement] = self._running
        return False

    def close(self) -> None:
        if self._running is not None:
            self._running.products = self._session.products - self._running.products
            self._running.cuts = self._session.run.cuts
            self._running.refused = self._recorder.refused[1] if self._recorder.refused else []
        self._running = self._recorder.refused = None
