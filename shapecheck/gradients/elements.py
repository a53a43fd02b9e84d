"""Find single wrong elements: by halving a tensor, or by trying every one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shapecheck.gradients.derivatives import DirectionProbe, Point, central, measure
from shapecheck.gradients.layout import FlatTensor, Vector

_MOST = 5  # more wrong elements than this are a wrong formula


class Element(NamedTuple):
    place: tuple[int, ...]
    claimed: float
    true: float


class _Part(NamedTuple):
    """A run of a tensor's elements, with its share of a probe's disagreement."""

    start: int
    stop: int
    gap: float


def _element(tensor: FlatTensor, point: Point, offset: int, excess: float) -> Element:
    claimed = float(point.gradient.flat[tensor.span.start + offset])
    place = tuple(int(i) for i in np.unravel_index(offset, tensor.shape))
    return Element(place, claimed, claimed - excess)


class _Search:
    def __init__(self, probe: DirectionProbe) -> None:
        self._probe = probe
        self.threshold = 10 * probe.bar + 1e-4 * abs(probe.gap)

    def gap(self, start: int, stop: int, weights: Vector | float = 1.0) -> float:
        probe = self._probe
        span = slice(probe.span.start + start, probe.span.start + stop)
        direction = probe.direction[start:stop] * weights
        derivative = central(probe.point, span, direction, probe.step).derivative
        return float(probe.point.gradient.flat[span].dot(direction)) - derivative

    def narrowed(self, part: _Part) -> _Part:
        """Return the run around a lone wrong element, whose place a ramp of weights shows."""
        length = part.stop - part.start
        share = self.gap(part.start, part.stop, np.arange(length) / length) / part.gap
        if not 0 <= share + 0.5 / length <= 1:
            return part
        middle = part.start + round(share * length)
        reach = int(length * self._probe.bar / abs(part.gap))
        start, stop = max(middle - reach, part.start), min(middle + reach + 1, part.stop)
        holds_all = abs(self.gap(start, stop) - part.gap) <= self.threshold
        return _Part(start, stop, part.gap) if holds_all else part

    def split(self, part: _Part, aim: bool) -> list[_Part]:
        length = part.stop - part.start
        if length == 1:
            return [part]
        if aim and length > 32 and (inner := self.narrowed(part)).stop - inner.start < length / 2:
            return [inner]
        middle = part.start + length // 2
        left = self.gap(part.start, middle)
        halves = [_Part(part.start, middle, left), _Part(middle, part.stop, part.gap - left)]
        return [half for half in halves if not abs(half.gap) <= self.threshold]


def find_wrong_elements(tensor: FlatTensor, probe: DirectionProbe) -> tuple[Element, ...]:
    """Return the few elements that account for all of a probe's disagreement, if a few do."""
    if tensor.size <= 2 or not abs(probe.gap) > 300 * probe.bar:
        return ()
    most = min(_MOST, max(1, tensor.size // 4))
    search = _Search(probe)
    parts = [_Part(0, tensor.size, probe.gap)]
    level = 0
    while 0 < len(parts) <= most and any(part.stop - part.start > 1 for part in parts):
        # Aiming is wasted on a dense error, which the first three halvings expose.
        parts = [half for part in parts for half in search.split(part, level % 3 == 0 < level)]
        level += 1
    if len(parts) > most:
        return ()
    return tuple(
        _element(tensor, probe.point, part.start, part.gap / probe.direction[part.start])
        for part in parts
    )


def check_every_element(
    tensors: Sequence[FlatTensor], probes: dict[int, DirectionProbe], slack: float
) -> dict[int, list[Element]]:
    """Return the wrong elements of each tensor, at the point of its probe."""
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    hidden = not (console.is_terminal or console.is_jupyter)
    wrong: dict[int, list[Element]] = {index: [] for index in probes}
    jobs = [(index, offset) for index in probes for offset in range(tensors[index].size)]
    shown = track(jobs, "Checking each element", console=console, transient=True, disable=hidden)
    for index, offset in shown:
        tensor, point = tensors[index], probes[index].point
        span = slice(tensor.span.start + offset, tensor.span.start + offset + 1)
        scale = float(point.scales[span.start])
        typical = probes[index].size / tensor.size**0.5
        size = max(abs(float(point.gradient.flat[span.start])) * scale, typical)
        probe = measure(point, span, np.array([scale]), 100 * size)
        if probe.outcome == "differs" and abs(probe.gap) > slack * size:
            wrong[index].append(_element(tensor, point, offset, probe.gap / scale))
    return wrong
