"""Recognise the small constants that keep a log or a division finite.

`log(A + 1e-8)` with the gradient `A - Y` is correct code, though the two disagree a little, and
by a lot where A saturates. We watch one call to learn which constants and logs are in play.
"""

import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from types import FrameType
from typing import Any

import numpy as np

from shapecheck.gradients.problem import CallError
from shapecheck.gradients.slopes import Point

_LARGEST_EPSILON = 1.01e-3  # that we try to take out of a log, which proves itself
_LARGEST_UNPROVEN = 1.01e-5  # that we allow for without proof; a larger constant may be a rate
_ALWAYS_ALLOWED = 2e-5  # what a float32 constant inside float64 code can cause
_SATURATED = 1e-6
_LOGS = (np.log, math.log)
_OWN_PACKAGES = ("shapecheck", "numpy", "random", "contextlib")


class Guards:
    def __init__(self, point: Point) -> None:
        self._point = point
        self._constants: set[float] = set()
        self._homes: list[tuple[dict[str, Any], str]] = [(vars(np), "log"), (vars(math), "log")]
        self.removed: float | None = None  # added to each log's argument, it makes the two agree

    def _observe(self, frame: FrameType, event: str, _: object) -> None:
        namespace = frame.f_globals
        if event != "return" or str(namespace.get("__name__")).split(".")[0] in _OWN_PACKAGES:
            return
        names, local = frame.f_code.co_names, frame.f_locals
        attributes = getattr(local.get("self"), "__dict__", {})
        values = [*frame.f_code.co_consts, *local.values(), *map(attributes.get, names)]
        for name in names:
            values.append(value := namespace.get(name))
            known = any(home is namespace and key == name for home, key in self._homes)
            if any(value is log for log in _LOGS) and not known:  # from numpy import log
                self._homes.append((namespace, name))
        small = (float(value) for value in values if isinstance(value, float | np.floating))
        self._constants.update(value for value in small if 1e-17 < value < _LARGEST_EPSILON)

    @cached_property
    def constants(self) -> list[float]:
        """The small numbers in the code that the two functions run, the largest first."""
        point = self._point
        if sys.getprofile() is None:  # a running profiler could not be put back
            sys.setprofile(self._observe)
            try:
                with suppress(CallError):
                    point.problem.cost(point.flat.copy(), point.draw)
                    point.problem.gradient(point.flat.copy(), point.draw)
            finally:
                sys.setprofile(None)
        return sorted(self._constants, reverse=True)

    @contextmanager
    def _logs_through(self, change: Callable[[Any], Any]) -> Iterator[None]:
        def changed(log: Callable[..., Any], x: Any, *args: Any, **kwargs: Any) -> Any:
            return log(change(x), *args, **kwargs)

        originals = [(home, name, home[name]) for home, name in self._homes]
        try:
            for home, name, log in originals:
                home[name] = partial(changed, log)
            yield
        finally:
            for home, name, log in originals:
                home[name] = log

    def shifted(self, point: Point, shift: float) -> Point | None:
        """The same point under a cost whose logs take `x + shift`, if that is finite."""
        setting = partial(self._logs_through, lambda x: np.add(x, shift))
        with setting():
            cost = point.problem.cost_or_nan(point.flat.copy(), point.draw)
        if not math.isfinite(cost):
            return None
        place = (point.problem, point.sampler, point.flat, point.draw)
        return Point(*place, cost, point.gradient, point.fresh, point.cautious, setting)

    def smallest_log_argument(self, point: Point) -> float:
        """Infinite where the cost takes no log."""
        seen = [math.inf]

        def record(x: Any) -> Any:
            seen.append(float(np.min(x, initial=math.inf)))
            return x

        def look() -> None:
            with self._logs_through(record):
                point.problem.cost_or_nan(point.flat.copy(), point.draw)

        look()
        if len(seen) == 1 and self.constants and len(self._homes) > len(_LOGS):
            look()
        return min(seen)

    @property
    def epsilon(self) -> float:
        """The largest constant that may still be at work."""
        removed = abs(self.removed or 0)
        return max((c for c in self.constants if _LARGEST_UNPROVEN > c != removed), default=0.0)

    def slack(self, smallest: float, error: float) -> float:
        """The relative error that guards can cause where a log takes `smallest`.

        The constants are not looked up where none could explain `error`.
        """
        if smallest < _SATURATED:
            return math.inf
        reach = 100 + 10 / smallest
        if error > _ALWAYS_ALLOWED + _LARGEST_UNPROVEN * reach:
            return 0.0
        return _ALWAYS_ALLOWED + self.epsilon * reach
