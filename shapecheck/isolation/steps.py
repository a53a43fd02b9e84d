"""Steps: the stretches of a job in which someone else's code runs, each with its own limits.

A step reads no clock. A ticker charges the time that passes to the innermost open step.
"""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from types import FrameType, TracebackType
from typing import NoReturn

from shapecheck.isolation.console import Console
from shapecheck.isolation.limits import MEGABYTE, Frame, Limits, Stopped, out_of_memory, timed_out

TICK = 0.01
_ASLEEP = 0.0005  # less processor time than this between two ticks: the code is waiting
_OUR_FOLDER = str(Path(__file__).parent)


class TimedStep:
    __slots__ = ("_steps", "key", "name", "printed", "seconds", "spent", "stop")

    def __init__(self, steps: Steps, name: str, seconds: float) -> None:
        self._steps = steps
        self.name = name
        self.seconds = seconds
        self.key = 0
        self.spent = -TICK  # the first tick also covers time from before the step
        self.printed = 0
        self.stop: Stopped | None = None  # kept, since a bare `except:` may swallow it

    def __enter__(self) -> None:
        self._steps._enter(self)

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        self._steps._leave(self)
        if isinstance(error, MemoryError):
            self._steps.on_out_of_memory()
        if error is None and self.stop is None:
            return
        if isinstance(error, KeyboardInterrupt) and self._steps.interactive:
            return
        if stop := self.stop or _as_stop(error, trace):
            raise stop from None


class Steps:
    """What a job is handed. It puts `with steps.step(name):` around each use of foreign code."""

    interactive = False  # whether a KeyboardInterrupt can be the user's own

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.on_out_of_memory: Callable[[], object] = lambda: None
        self._open: list[TimedStep] = []
        self._console = Console(self._printed, self._ask)
        self._processor_time = time.process_time()

    def step(self, name: str, seconds: float | None = None) -> TimedStep:
        """Raises `Stopped` if the code inside loops, exits, reads input or outgrows a limit."""
        return TimedStep(self, name, self.limits.seconds if seconds is None else seconds)

    def announce(self, news: object) -> None:
        """Tell a `listening` parent of a JSON value, once, ahead of the job's result."""

    def _enter(self, step: TimedStep) -> None:
        self._open.append(step)

    def _leave(self, step: TimedStep) -> None:
        self._open.pop()

    def _blame(self, stop: Stopped, frame: FrameType | None) -> Stopped:
        stop.frames = _stack(frame)
        for step in self._open[-1:]:
            stop = step.stop = step.stop or stop
        return stop

    def _ask(self, *args: object, **kwargs: object) -> NoReturn:
        stop = Stopped("asks-for-input", "waits for keyboard input")
        raise self._blame(stop, sys._getframe())

    def _printed(self, size: int) -> None:
        if self._open:
            step = self._open[-1]
            step.printed += size
            if step.printed > self.limits.output_mb * MEGABYTE:
                stop = Stopped("output-flood", f"printed more than {self.limits.output_mb} MB")
                raise self._blame(stop, sys._getframe())

    def _tick(self, frame: FrameType | None) -> Stopped | None:
        """Charge one tick, and return what to raise in `frame` if its step is out of time.

        Waiting for a busy processor is free, so a loaded machine gives the same verdicts.
        """
        before, self._processor_time = self._processor_time, time.process_time()
        used = self._processor_time - before
        for step in self._open[-1:]:
            step.spent += used if used > _ASLEEP else TICK
            if step.spent > step.seconds and not _in_bookkeeping(frame):
                return self._blame(timed_out(step.seconds), frame)
        return None

    def _tick_from_thread(self, thread: int) -> None:
        """Where signals cannot serve. It interrupts Python code, but no sleep and no C call."""
        if self._tick(sys._current_frames().get(thread)):
            import ctypes

            interrupt = ctypes.pythonapi.PyThreadState_SetAsyncExc
            interrupt(ctypes.c_ulong(thread), ctypes.py_object(Stopped))


class InProcessSteps(Steps):
    """Steps for live objects in the user's own process: no memory limit, and no restart."""

    interactive = True

    def __init__(self, limits: Limits = Limits()) -> None:  # noqa: B008 - immutable
        super().__init__(limits)
        self._ticking = False
        self._thread = 0
        self._lock = threading.Lock()

    def _enter(self, step: TimedStep) -> None:
        with self._lock:
            if not self._open:
                self._thread = threading.get_ident()
                self._console.swap()
            if not self._ticking:
                import ctypes  # noqa: F401 - now, so that the ticker never pauses to import it

                self._ticking = True
                self._processor_time = time.process_time()
                threading.Thread(target=self._tick_while_open, daemon=True).start()
            super()._enter(step)

    def _leave(self, step: TimedStep) -> None:
        super()._leave(step)
        if not self._open:
            self._console.swap()

    def _tick_while_open(self) -> None:
        while self._ticking:
            time.sleep(TICK)
            with self._lock:
                if not self._open:
                    self._ticking = False
                    return
            self._tick_from_thread(self._thread)


def _in_bookkeeping(frame: FrameType | None) -> bool:
    """Whether a step is just being opened or closed, which must not be torn."""
    while frame is not None:
        if (
            frame.f_code is TimedStep.__enter__.__code__
            or frame.f_code is TimedStep.__exit__.__code__
        ):
            return True
        frame = frame.f_back
    return False


def _as_stop(error: BaseException | None, trace: TracebackType | None) -> Stopped | None:
    if isinstance(error, MemoryError):
        stop = out_of_memory()
    elif isinstance(error, SystemExit | KeyboardInterrupt):
        stop = Stopped("exited", "ends the whole program")
    else:
        return None
    while trace is not None:
        code = trace.tb_frame.f_code
        stop.frames.append((code.co_filename, trace.tb_lineno, code.co_name))
        trace = trace.tb_next
    return stop


def _stack(frame: FrameType | None) -> list[Frame]:
    frames = []
    while frame is not None:
        frames.append((frame.f_code.co_filename, frame.f_lineno or 0, frame.f_code.co_name))
        frame = frame.f_back
    return foreign(frames[::-1])


def foreign(frames: list[Frame]) -> list[Frame]:
    return [frame for frame in frames if not frame[0].startswith(_OUR_FOLDER)]
