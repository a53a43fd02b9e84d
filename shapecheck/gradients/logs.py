"""Watch a call of the user's code for its logs, and for the small constants that guard them."""

import math
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property, partial
from types import FrameType
from typing import Any

import numpy as np

from shapecheck.gradients.derivatives import Point
from shapecheck.gradients.layout import Vector
from shapecheck.gradients.problem import CallError
from shapecheck.isolation.confine import is_confined

_LARGEST_CONSTANT = 1.01e-3
_LARGEST_UNNAMED = 1.01e-5  # a larger constant may be a rate, unless its name says epsilon
LARGEST_EPSILON = 1.01e-4
SATURATED = 1e-6  # a log's argument below this may have been clipped, or rounded
_LOGS = (np.log, math.log)
_OWN_PACKAGES = ("shapecheck", "numpy", "random", "contextlib")


class NeedsCopyError(Exception):
    """The logs have to be replaced, which is never done in the user's own process."""


class Logs:
    def __init__(self, point: Point) -> None:
        self._point = point
        self._is_likely = defaultdict[float, bool](bool)  # to be an epsilon, by each small constant
        self._takes_logs = False
        self._homes = {(id(home), "log"): home for home in (vars(np), vars(math))}

    def _observe(self, frame: FrameType, event: str, _result: object) -> None:
        namespace = frame.f_globals
        if event != "return" or str(namespace.get("__name__")).split(".")[0] in _OWN_PACKAGES:
            return
        code = frame.f_code
        named = [*frame.f_locals.items(), *((name, namespace.get(name)) for name in code.co_names)]
        keys = [*code.co_names, *(c for c in code.co_consts if isinstance(c, str))]
        for _, value in list(named):  # self.eps, config["eps"]
            holder = value if type(value) is dict else getattr(value, "__dict__", None)
            if holder and value is not np:
                named += [(key, holder.get(key)) for key in keys]
        for name, value in (*named, *(("", constant) for constant in code.co_consts)):
            if isinstance(value, float | np.floating) and 1e-17 < value < _LARGEST_CONSTANT:
                limit = LARGEST_EPSILON if "eps" in name.lower() else _LARGEST_UNNAMED
                self._is_likely[float(value)] |= float(value) < limit
        for name in code.co_names:  # from numpy import log
            if any(namespace.get(name) is log for log in _LOGS):
                self._homes[id(namespace), name] = namespace
                self._takes_logs = True
        if "log" in code.co_names and any(value is np or value is math for _, value in named):
            self._takes_logs = True

    @cached_property
    def constants(self) -> list[float]:
        """Return the small numbers in the code that the two functions run, the largest first."""
        point = self._point
        previous: Any = sys.getprofile()
        sys.setprofile(self._observe)
        try:
            with suppress(CallError):
                point.problem.cost(point.flat.copy(), point.draw)
                point.problem.gradient(point.flat.copy(), point.draw)
        finally:
            # Before Python 3.12, cProfile leaves an object here that only it can put back.
            getattr(previous, "enable", partial(sys.setprofile, previous))()
        return sorted(self._is_likely, reverse=True)

    def _calls_logs(self) -> bool:
        _ = self.constants  # the same watched calls show the logs
        return self._takes_logs

    @contextmanager
    def _logs_through(self, change: Callable[[Any], Any]) -> Iterator[None]:
        def changed(log: Callable[..., Any], x: Any, *args: Any, **kwargs: Any) -> Any:
            return log(change(x), *args, **kwargs)

        if not is_confined():
            if self._calls_logs():
                raise NeedsCopyError
            yield
            return
        originals = [(home, name, home[name]) for (_, name), home in self._homes.items()]
        try:
            for home, name, log in originals:
                home[name] = partial(changed, log)
            yield
        finally:
            for home, name, log in originals:
                home[name] = log

    def shifted(self, point: Point, shift: float) -> Point | None:
        """Return the same point under a cost whose logs take `x + shift`, if that is finite."""
        setting = partial(self._logs_through, lambda x: np.add(x, shift))
        with setting():
            cost = point.problem.cost_or_nan(point.flat.copy(), point.draw)
        return replace(point, cost=cost, setting=setting) if math.isfinite(cost) else None

    def _log_arguments(self, flat: Vector, draw: int) -> Vector:
        seen: list[Any] = [np.zeros(0)]

        def record(x: Any) -> Any:
            seen.append(np.array(x, dtype=np.float64).ravel())
            return x

        with self._logs_through(record):
            self._point.problem.cost_or_nan(flat.copy(), draw)
        return np.concatenate(seen)

    def smallest_log_argument(self, point: Point) -> float:
        """Return the least value that the parameters move and a log takes, or else infinity."""
        values = self._log_arguments(point.flat, point.draw)
        if not values.size and self.constants and len(self._homes) > len(_LOGS):
            values = self._log_arguments(point.flat, point.draw)
        if values.min(initial=math.inf) < SATURATED:
            # The log of a label, as in Y * log(Y + 1e-12), is as small everywhere.
            is_fixed = np.ones(values.size, dtype=bool)
            for flat in (np.full(point.flat.size, 2 * SATURATED), self._point.flat):
                others = self._log_arguments(flat, point.draw)
                is_fixed &= others.size == values.size and others == values
            values = values[~is_fixed]
        return float(values.min(initial=math.inf))

    @property
    def likely(self) -> list[float]:
        """Return the constants that are small enough, or so named, to be taken for epsilons."""
        return [constant for constant in self.constants if self._is_likely[constant]]
