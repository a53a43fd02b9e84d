"""What the child process does: confine itself, run one job, and write its result."""

from __future__ import annotations

import faulthandler
import inspect
import json
import math
import mmap
import os
import signal
import sys
import threading
import time
import traceback
from importlib import import_module
from pathlib import Path
from types import FrameType
from typing import IO, Any, NoReturn

from shapecheck.isolation import mailbox
from shapecheck.isolation.annotations import signature
from shapecheck.isolation.confine import confine, has_room
from shapecheck.isolation.limits import Limits, Stopped
from shapecheck.isolation.steps import TICK, Steps, TimedStep

_exit = os._exit
# Python compiles a sum of 3,000 terms, and reading its tree takes several frames for each.
_RECURSION_LIMIT = 10_000
_NO_MEMORY = "this computer has too little free memory for the check"


class ChildSteps(Steps):
    """Steps that the parent can see, so that it knows whom to blame if this process dies."""

    def __init__(self, limits: Limits, stops: list[Any], state: mmap.mmap, log: IO[bytes]):
        super().__init__(limits)
        self._stops = {
            key: Stopped(rule, message, map(tuple, frames)) for key, rule, message, frames in stops
        }
        self._state = state
        self._log = log
        self._changes = 0
        self._uses: dict[str, int] = {}
        self._forked = False
        self.news: IO[bytes] | None = None

    def announce(self, news: object) -> None:
        if self.news is not None:
            self.news.write(json.dumps(news).encode())

    def start(self) -> None:
        self._console.swap()
        os._exit = self._exit_with_stack
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=lambda: setattr(self, "_forked", True))
        if hasattr(signal, "SIGALRM"):
            signal.signal(signal.SIGALRM, self._on_alarm)
            signal.setitimer(signal.ITIMER_REAL, TICK, TICK)
        else:
            threading.Thread(target=self._tick_forever, daemon=True).start()

    def _enter(self, step: TimedStep) -> None:
        # The hash seed is fixed, so the nth step of a name has the same key after a restart.
        use = self._uses[step.name] = self._uses.get(step.name, 0) + 1
        step.key = hash((step.name, use)) or 1
        if step.key in self._stops:
            raise self._stops[step.key]
        self._open.append(step)
        self._publish()

    def _leave(self, step: TimedStep) -> None:
        self._open.pop()
        self._publish()
        if (stop := step.stop) and stop.rule == "timeout":  # too slow to repeat after a restart
            entry = [step.key, stop.rule, stop.message, stop.frames]
            self._log.write(json.dumps(entry).encode() + b"\n")

    def _publish(self) -> None:
        if self._forked:  # a copy made by os.fork() must not go on with the job
            _exit(0)
        self._changes += 1
        key, seconds = (self._open[-1].key, self._open[-1].seconds) if self._open else (0, 0)
        mailbox.STATE_LAYOUT.pack_into(self._state, 0, key, seconds, self._changes)

    def _on_alarm(self, number: int, frame: FrameType | None) -> None:
        if stop := self._tick(frame):
            raise stop.with_traceback(None)

    def _tick_forever(self) -> None:
        main = threading.main_thread().ident or 0
        while True:
            time.sleep(TICK)
            self._tick_from_thread(main)

    def _exit_with_stack(self, status: int) -> NoReturn:
        if not self._forked:
            faulthandler.dump_traceback(self._log, all_threads=False)
        _exit(status)


def run(folder: Path, libraries: list[str], *forked_target: object) -> NoReturn:
    try:
        result = (folder / mailbox.RESULT).open("wb")
        try:
            _finish(result, value=_run_job(folder, libraries, forked_target, result))
        except MemoryError:
            _finish(result, shortage=_NO_MEMORY)
        except BaseException:
            _finish(result, error=traceback.format_exc())
    finally:
        _exit(0)


def _finish(result: IO[bytes], **answer: object) -> NoReturn:
    result.write(json.dumps(answer).encode())
    result.flush()
    _exit(0)  # without waiting for the threads and exit handlers of foreign code


def _run_job(
    folder: Path, libraries: list[str], target: tuple[object, ...], result: IO[bytes]
) -> Any:
    request = json.loads((folder / mailbox.REQUEST).read_bytes())
    limits = Limits(*request["limits"])
    with (folder / mailbox.STATE).open("r+b") as file:
        state = mmap.mmap(file.fileno(), 0)
    log = (folder / mailbox.LOG).open("ab", buffering=0)
    news = (folder / mailbox.NEWS).open("wb", buffering=0) if request["is_heard"] else None
    faulthandler.enable(log, all_threads=False)
    # No server ends a spawned process if the parent dies.
    if request["spawned"] and math.isfinite(limits.overall):
        faulthandler.dump_traceback_later(limits.overall + 5, exit=True, file=log)
    module, _, function = request["job"].partition(":")
    job = getattr(import_module(module), function)
    _seed_global_generators()
    pickled = request.get("pickle") and Path(request["pickle"]).open("rb")  # noqa: SIM115
    inspect.signature = signature  # a job may delete a name that an annotation uses
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _RECURSION_LIMIT))
    is_short = not has_room(limits)
    confine(folder / mailbox.SCRATCH, libraries, limits)
    steps = ChildSteps(limits, request["stops"], state, log)
    if is_short:  # the code may be within its own limit
        steps.on_out_of_memory = lambda: _finish(result, shortage=_NO_MEMORY)
    steps.news = news
    steps.start()
    if pickled:  # only now, since unpickling runs the user's code
        from shapecheck.isolation.pickling import load

        target = (load(pickled, lambda reason: _finish(result, uncopied=reason)),)
    return job(*target, request["payload"], steps)


def _seed_global_generators() -> None:
    for name in ("random", "numpy.random"):
        if name in sys.modules:
            sys.modules[name].seed(0)
