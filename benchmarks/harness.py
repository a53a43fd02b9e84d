"""What the benchmarks share: a fair timer, and a figure beside its target."""

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Figure:
    name: str
    value: float | None  # None where a peer or a data set is missing; `detail` says which
    bound: Literal["at least", "at most"]
    target: float
    unit: str = "x"
    detail: str = ""  # the raw measurements behind a ratio

    @property
    def outcome(self) -> str:
        if self.value is None:
            return "skipped"
        met = self.value >= self.target if self.bound == "at least" else self.value <= self.target
        return "met" if met else "MISSED"


def race(
    contenders: Mapping[str, Callable[[], object]], rounds: int = 7, calls: int = 1
) -> dict[str, float]:
    """Each contender's best seconds for a call. They take turns, so noise hits them alike."""
    best = dict.fromkeys(contenders, float("inf"))
    for _ in range(rounds):
        for name, contender in contenders.items():
            start = time.perf_counter()
            for _ in range(calls):
                contender()
            best[name] = min(best[name], (time.perf_counter() - start) / calls)
    return best


def show(figures: Iterable[Figure]) -> None:
    for figure in figures:
        value = "-" if figure.value is None else f"{figure.value:.3g}{figure.unit}"
        target = f"{figure.bound} {figure.target:g}{figure.unit}"
        print(
            f"{figure.outcome:7} {figure.name}: {value} (target: {target})  {figure.detail}",
            flush=True,
        )
