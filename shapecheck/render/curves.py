"""A training's curves: as a row of bars for a terminal, and as points for a page."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from shapecheck.findings import Curve


BARS, ASCII_BARS = "▁▂▃▄▅▆▇█", "_.,-=+*#"
_COLUMNS = 28
_NOT_FINITE = "!"
WIDTH, HEIGHT = 380, 130  # of a chart's plotting area


class Scale(NamedTuple):
    """Values as heights from 0 to 1: in proportion, or by their logs if they differ widely."""

    low: float
    high: float
    is_log: bool

    @classmethod
    def of(cls, curves: Sequence[Curve]) -> Scale:
        values = [v for curve in curves for v in (*curve.values, curve.constant) if v is not None]
        low, high = min(values, default=0.0), max(values, default=1.0)
        starts = [curve.values[0] or 0 for curve in curves if curve.values]
        is_log = low > 0 and high > 20 * max(starts, default=high)
        return cls(low if is_log else min(low, 0.0), high, is_log)

    def height(self, value: float) -> float:
        low, high, at = (
            math.log(x) if self.is_log else x / 2 for x in (self.low, self.high, value)
        )
        return (at - low) / (high - low) if high > low else 0.5


def value_text(value: float | None) -> str:
    return "not finite" if value is None else f"{value:.2g}"


def bars(curve: Curve, scale: Scale) -> str:
    count = min(_COLUMNS, len(curve.values))
    places = (
        round(column * (len(curve.values) - 1) / max(count - 1, 1)) for column in range(count)
    )
    values = (curve.values[place] for place in places)
    top = len(BARS) - 1
    return "".join(_NOT_FINITE if v is None else BARS[round(scale.height(v) * top)] for v in values)


def curve_rows(curves: Sequence[Curve]) -> list[tuple[str, str, str]]:
    scale = Scale.of(curves)
    return [
        (
            curve.label,
            bars(curve, scale),
            f"{value_text(curve.values[0])} to {value_text(curve.values[-1])}",
        )
        for curve in curves
    ]


class Plot(NamedTuple):
    curve: Curve
    points: str  # as an SVG polyline takes them
    broken_at: float | None  # the x at which it stops being finite


class Chart(NamedTuple):
    plots: list[Plot]
    low: str
    high: str
    steps: int
    constant: float | None  # the y of the best constant prediction
    is_log: bool
    width: int = WIDTH
    height: int = HEIGHT


def chart(curves: Sequence[Curve]) -> Chart:
    scale, steps = Scale.of(curves), max(max(curve.steps[-1] for curve in curves), 1)

    def y(value: float) -> float:
        return round(HEIGHT * (1 - scale.height(value)), 1)

    plots = []
    for curve in curves:
        pairs = [
            (round(WIDTH * s / steps, 1), v) for s, v in zip(curve.steps, curve.values, strict=True)
        ]
        points = " ".join(f"{x},{y(value)}" for x, value in pairs if value is not None)
        plots.append(Plot(curve, points, next((x for x, value in pairs if value is None), None)))
    constant = None if curves[0].constant is None else y(curves[0].constant)
    return Chart(
        plots, value_text(scale.low), value_text(scale.high), steps, constant, scale.is_log
    )
