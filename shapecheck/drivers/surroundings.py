"""The clock, the keyboard, the command line and the seeds: the same in every run, and quick."""

from __future__ import annotations

import argparse
import datetime
import os
import random
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np

from shapecheck.drivers.patching import patched
from shapecheck.isolation import Stopped
from shapecheck.seeding import reseed
from shapecheck.source.placeholders import Inert

_START = 1_700_000_000.0  # seconds since 1970
_TICK = 0.01  # how far the clock moves each time that it is read
_MOST_PROMPTS = 30  # a program that asks more often is waiting in a menu
_ANSWERS = ("1", "2", "y")


class _Argument(str):
    """A word that serves as a file's name, a count and a rate."""

    def __int__(self) -> int:
        return 4

    def __float__(self) -> float:
        return 0.1


class _CommandLine(list[str]):
    """Has no arguments, unless the program takes one without asking."""

    def __init__(self, script: str, on_made_up: Callable[[], None]) -> None:
        super().__init__([script])
        self._on_made_up = on_made_up

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, int) and index >= len(self):
            self._on_made_up()
            return _Argument(f"argument{index}.csv")
        return super().__getitem__(index)


class Surroundings:
    def __init__(self, seed: int, variant: int, script: str) -> None:
        self._entropy = random.Random(seed)
        self._now = _START + seed
        self._variant = variant
        self._argv = _CommandLine(script, self._note_answer)
        self._errors = np.geterr()
        self.asked_at: list[float] = []  # the processor time of each made-up answer or argument
        reseed(seed)

    @property
    def forms(self) -> int:
        """How many variants differ."""
        return len(_ANSWERS) if self.asked_at else 1

    def builtins(self) -> dict[str, Any]:
        return {
            "input": self._answer,
            "raw_input": self._answer,
            "exit": sys.exit,
            "quit": sys.exit,
            "display": Inert("display"),
            "breakpoint": Inert("breakpoint"),
            "help": Inert("help"),
        }

    def replacements(self) -> dict[str, Any]:
        """Return what the program gets in place of these names of the standard library."""
        clocks = ("time", "perf_counter", "monotonic", "process_time", "clock")
        return {
            **{f"time.{name}": self._time for name in clocks},
            **{f"time.{name}_ns": lambda: int(self._time() * 1e9) for name in clocks},
            "timeit.default_timer": self._time,
            "time.sleep": self._sleep,
            "datetime.datetime": self._datetime(),
            "random.seed": lambda a=None, *rest: random.seed(self._seed(a), *rest),
            "random.Random": self._generator(),
            "random.SystemRandom": self._generator(),
            "os.urandom": self._entropy.randbytes,
            "os.get_terminal_size": lambda *args: os.terminal_size((80, 24)),
            "numpy.set_printoptions": Inert("set_printoptions"),
            "os.getpid": lambda: 1000,
            "os.system": lambda command: 0,
            "subprocess.call": lambda *args, **kwargs: 0,
            "subprocess.check_call": lambda *args, **kwargs: 0,
            "subprocess.run": lambda args, **kwargs: subprocess.CompletedProcess(args, 0, "", ""),
            "argparse.ArgumentParser": self._parser(),
            "getpass.getpass": self._answer,
            "shapecheck.check": Inert("check"),
        }

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Apply the program's settings, and take back whatever it changes in the process."""
        environment, depth = dict(os.environ), sys.getrecursionlimit()
        with (
            patched(sys, argv=self._argv, path=list(sys.path), stdout=sys.stdout),
            # Where every NumPy generator without a seed gets one.
            patched(np.random.bit_generator, randbits=self._entropy.getrandbits),
            warnings.catch_warnings(action="ignore"),
            np.errstate(**self._errors),
            np.printoptions(),
        ):
            try:
                yield
            finally:
                self._errors = np.geterr()
                sys.setrecursionlimit(depth)
                if dict(os.environ) != environment:
                    os.environ.clear()
                    os.environ.update(environment)

    def _time(self) -> float:
        self._now += _TICK
        return self._now

    def _sleep(self, seconds: float) -> None:
        self._now += seconds

    def _seed(self, given: Any) -> Any:
        return self._entropy.getrandbits(64) if given is None else given

    def _note_answer(self) -> None:
        self.asked_at.append(time.process_time())

    def _answer(self, prompt: object = "") -> str:
        self._note_answer()
        if len(self.asked_at) > _MOST_PROMPTS:
            raise Stopped("asks-for-input", "waits for keyboard input")
        if "y/n" in str(prompt).lower():
            return "yn"[self._variant % 2]
        return _ANSWERS[self._variant % len(_ANSWERS)]

    def _generator(self) -> type:
        seed = self._seed

        class Random(random.Random):
            def __init__(self, x: Any = None) -> None:
                super().__init__(seed(x))

        return Random

    def _datetime(self) -> type:
        clock = self._time

        class Datetime(datetime.datetime):
            @classmethod
            def now(cls, tz: datetime.tzinfo | None = None) -> Self:
                return cls.fromtimestamp(clock(), tz)

        return Datetime

    def _parser(self) -> type:
        note_answer = self._note_answer

        class ArgumentParser(argparse.ArgumentParser):
            def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
                if args is None and not sys.argv[1:]:
                    args = [word for action in self._actions for word in _required(action)]
                    if args:
                        note_answer()
                return super().parse_known_args(args, namespace)

        return ArgumentParser


def _required(action: argparse.Action) -> list[str]:
    """Return the words that satisfy an argument which cannot be left out."""
    if not action.required:
        return []
    numbers: dict[object, str] = {int: "4", float: "0.1"}
    value = next(map(str, action.choices or ()), numbers.get(action.type, action.dest))
    count = action.nargs if isinstance(action.nargs, int) else 1
    return [*action.option_strings[:1], *[value] * count]
