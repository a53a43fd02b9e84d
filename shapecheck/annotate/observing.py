"""Run a program once more, and note the axes of what its functions take, return and store."""

from __future__ import annotations

import ast
import functools
import time
from collections.abc import Sequence
from types import CodeType
from typing import TYPE_CHECKING, NamedTuple

from shapecheck.annotate.log import Log
from shapecheck.annotate.sites import LoggingInstrumenter, LoggingRecorder
from shapecheck.drivers import Execution
from shapecheck.drivers.outline import Outline
from shapecheck.isolation import Steps
from shapecheck.recording.instrument import compile_recorded
from shapecheck.seeding import reseed
from shapecheck.subjects.examination import Examination
from shapecheck.subjects.programs import Driver, Program

if TYPE_CHECKING:
    from shapecheck.annotate.layers import LayerCall

_SECONDS = 8.0  # after which the rest of a script is left out


class Runs(NamedTuple):
    """The ways in which a program is run."""

    drivers: list[Driver]
    layers: Sequence[LayerCall] = ()  # which are called after the first driver
    is_frugal: bool = False  # a large training is left out, as the check left it out


def runs_of(found: Examination) -> Runs:
    """Return the runs that the verdict rests on, or else the file's own."""
    judged = [r.driver for r in found.results if r.driver and r.status != "unchecked"]
    layers: list[LayerCall] = []
    if pairs := [r.pair for r in found.results if r.pair and r.status == "pass"]:
        from shapecheck.annotate.layers import layer_calls  # which takes as long as a small check

        layers = [call for pair in pairs for call in layer_calls(pair, found.runner.steps)]
    drivers = list(dict.fromkeys(judged)) or [Driver(found.entry)]
    if layers and drivers[0].entry != found.entry:
        drivers.insert(0, Driver(found.entry))
    return Runs(drivers, layers, found.runner.is_frugal and not judged)


def observe(
    program: Program,
    runs: Runs,
    steps: Steps,
    seed: int,
    *,
    follows: bool = True,
    is_lenient: bool = False,
) -> Log:
    """Return what the runs show. A training is cut short, and the script goes on after it.

    If it `is_lenient`, the script also goes on after an `assert_shape` that fails.
    """
    log = Log()
    recorder = LoggingRecorder(
        log, follows=follows, is_lenient=is_lenient, is_frugal=runs.is_frugal
    )
    loaded: dict[tuple[str, int], Execution] = {}
    for driver in runs.drivers:
        if driver[:2] not in loaded:
            loaded[driver[:2]] = _run_script(program, driver, recorder, steps, seed)
        if driver.text is not None:
            execution = loaded[driver[:2]]
            reseed(seed)
            with recorder.running(is_hasty=driver.is_hasty):
                execution.run(driver.text, namespace=dict(execution.namespace))
        if driver is runs.drivers[0] and runs.layers:
            _call_layers(runs.layers, loaded[driver[:2]], recorder, seed)
    log.executions = list(loaded.values())
    log.crashes = [crash for execution in log.executions for crash in execution.crashes]
    log.clash = recorder.clash
    return log


def _call_layers(
    layers: Sequence[LayerCall], execution: Execution, recorder: LoggingRecorder, seed: int
) -> None:
    outline, recorder.is_frugal = Outline(execution), False
    for layer in layers:
        with recorder.running(is_hasty=False):
            execution.run(
                "call()", namespace={"call": functools.partial(layer.make, outline, seed)}
            )


def _run_script(
    program: Program, driver: Driver, recorder: LoggingRecorder, steps: Steps, seed: int
) -> Execution:
    def compile(tree: ast.Module, filename: str) -> CodeType:
        return compile_recorded(recorder, tree, filename, LoggingInstrumenter)

    deadline = time.process_time() + _SECONDS
    script = driver._replace(text=None)
    with recorder.running(is_hasty=driver.is_hasty) as calls:
        execution = program.start(
            script, steps, compile, lambda _: time.process_time() > deadline, seed
        )
    for call in calls:
        call.is_made_up = execution.has_stand_in_data
    return execution
