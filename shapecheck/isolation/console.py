"""Stand-ins for the standard streams: printing is counted and dropped, and reading is refused."""

from __future__ import annotations

import builtins
import io
import sys
from collections.abc import Callable
from typing import Any, NoReturn


class _Sink(io.TextIOBase):
    encoding = "utf-8"

    def __init__(self, printed: Callable[[int], None]) -> None:
        self._printed = printed
        self.buffer = self  # bytes are dropped in the same way

    def write(self, text: str) -> int:
        self._printed(len(text))
        return len(text)

    def reconfigure(self, **options: object) -> None:
        """Scripts call this to choose an encoding."""

    def close(self) -> None:
        """Later steps print too."""


class _Keyboard(io.TextIOBase):
    def __init__(self, ask: Callable[..., NoReturn]) -> None:
        self.read = self.readline = ask  # type: ignore[method-assign]
        self.buffer = self

    def close(self) -> None:
        """`exit()` closes standard input on its way out."""


class Console:
    def __init__(self, printed: Callable[[int], None], ask: Callable[..., NoReturn]) -> None:
        sink = _Sink(printed)
        self._other: tuple[Any, ...] = (sink, sink, _Keyboard(ask), ask)

    def swap(self) -> None:
        """Put the stand-ins in place; a second call puts the originals back."""
        current = sys.stdout, sys.stderr, sys.stdin, builtins.input
        sys.stdout, sys.stderr, sys.stdin, builtins.input = self._other
        self._other = current
