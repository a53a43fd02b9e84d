"""Turning checks off, and sending violations somewhere other than up the stack."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, TypeVar

from shapecheck.errors import ShapeError

if TYPE_CHECKING:
    from shapecheck.findings import Report

__tracebackhide__ = True

Handler = Callable[[ShapeError], object]
_Value = TypeVar("_Value")

OFF: ContextVar[bool] = ContextVar("shapecheck_off", default=False)
_HANDLER: ContextVar[Handler | None] = ContextVar("shapecheck_handler", default=None)


def off_by_environment() -> bool:
    return os.environ.get("SHAPECHECK_OFF", "").strip().lower() in {"1", "true", "yes", "on"}


def is_off() -> bool:
    return OFF.get() or off_by_environment()


@contextmanager
def _setting(variable: ContextVar[_Value], value: _Value) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


@contextmanager
def checks_off() -> Iterator[None]:
    """Skip the checks of `@checked` inside this block, in this thread or task only."""
    with _setting(OFF, True):
        yield


@contextmanager
def on_violation(handler: Handler | None) -> Iterator[None]:
    """Inside this block, hand each broken hint's ShapeError to `handler` and carry on.

    `None` goes back to raising. `assert_shape` and `assert_network` always raise.
    """
    with _setting(_HANDLER, handler):
        yield


def is_handled() -> bool:
    return _HANDLER.get() is not None


def violated(report: Report, handler: Handler | None = None) -> None:
    handler = handler or _HANDLER.get()
    if handler is None:
        raise ShapeError(report)
    handler(ShapeError(report))
