"""Follow the calls and lines of running code."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any


@contextmanager
def traced_by(tracer: Callable[[FrameType, str, Any], Any]) -> Iterator[None]:
    """Return a context with this trace function, after which a debugger has its own back."""
    outer = sys.gettrace()
    sys.settrace(tracer)
    try:
        yield
    finally:
        sys.settrace(outer)
