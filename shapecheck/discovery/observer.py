"""Pause the author's training loop between its steps, and see what its functions compute.

The loop runs unchanged under `sys.settrace`, so it needs no source and no cooperation.
"""

import sys
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from types import CodeType, FrameType
from typing import Any, NamedTuple

Scope = list[dict[str, Any]]  # a frame's locals, then its globals
_Tracer = Callable[[FrameType, str, Any], Any]


class Enough(BaseException):
    """Raised by a callback that has seen all it needs; no `except Exception` can stop it."""


class Site(NamedTuple):
    """Where a step of training begins: each turn of a loop, or else each call of a function."""

    filename: str
    function: str
    body: range | None = None  # the lines inside the loop


class Observer:
    """`between` is called before the first step and after each; `returned` during the first."""

    def __init__(
        self,
        site: Site,
        between: Callable[[int, Scope], None],
        follows: Callable[[CodeType], bool],
        returned: Callable[[CodeType, int, Any, FrameType], None],
    ) -> None:
        self._site, self._between = site, between
        self._follows, self._returned = follows, returned
        self._frame: FrameType | None = None
        self._in_step = False
        self._returns: Counter[CodeType] = Counter()
        self.pauses = 0
        self.lines: list[tuple[str, int]] = []  # those that ran, in the functions followed

    def run(self, train: Callable[[], object], calls: int) -> None:
        previous = sys.gettrace()
        sys.settrace(self._on_call)
        try:
            for _ in range(calls):
                train()
        except Enough:
            pass
        finally:
            sys.settrace(previous)

    def _on_call(self, frame: FrameType, event: str, arg: Any) -> _Tracer | None:
        code, site = frame.f_code, self._site
        if self._frame is None and (code.co_name, code.co_filename) == site[1::-1]:
            self._frame = frame
            if site.body is None:
                self._begin(frame)
            return self._on_site
        if self.pauses == 1 and self._follows(code):
            return self._on_helper
        return None

    def _on_helper(self, frame: FrameType, event: str, arg: Any) -> _Tracer:
        if event == "return":
            self._returns[frame.f_code] += 1
            self._returned(frame.f_code, self._returns[frame.f_code], arg, frame)
        else:
            self.lines.append((frame.f_code.co_filename, frame.f_lineno))
        return self._on_helper

    def _on_site(self, frame: FrameType, event: str, arg: Any) -> _Tracer:
        self.lines.append((frame.f_code.co_filename, frame.f_lineno))
        body = self._site.body
        if event == "return":
            self._frame = None
            with suppress(Enough):  # it would take the place of an error that is on its way out
                self._end(frame, arg)
        elif event == "line" and body is not None:
            if frame.f_lineno in body:
                self._begin(frame)
            else:
                self._end(frame, None)
        return self._on_site

    def _begin(self, frame: FrameType) -> None:
        self._in_step = True
        if not self.pauses:
            self._pause(frame)

    def _end(self, frame: FrameType, result: Any) -> None:
        if self._in_step:
            self._in_step = False
            if self.pauses == 1 and self._follows(frame.f_code):
                self._returned(frame.f_code, 0, result, frame)
            self._pause(frame)

    def _pause(self, frame: FrameType) -> None:
        self.pauses += 1
        if frame.f_code.co_name == "<module>":
            self._between(self.pauses - 1, [frame.f_globals, {}])
            return
        before = dict(frame.f_locals)
        after = dict(before)
        self._between(self.pauses - 1, [after, frame.f_globals])
        # Python copies these back into the frame when the trace function returns.
        frame.f_locals.update({k: v for k, v in after.items() if v is not before.get(k)})
