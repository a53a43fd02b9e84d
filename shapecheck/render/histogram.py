"""The bars of the class page's chart of scores."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

_MOST_BARS = 15


class Bar(NamedTuple):
    start: float  # it counts the scores from here up to the next bar's start
    students: int


def histogram(scores: Sequence[float], max_score: float) -> list[Bar]:
    """Return bars of a round width. Full marks have the last bar to themselves."""
    least = (max_score or 1) / _MOST_BARS
    power = 10.0 ** math.floor(math.log10(least))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
    if all(score == int(score) for score in (max_score, *scores)):
        step = max(step, 1)
    last = math.ceil(round(max_score / step, 6))
    counts = Counter(
        last if round(score - max_score, 6) >= 0 else math.floor(round(score / step, 6))
        for score in scores
    )
    return [Bar(min(index * step, max_score), counts[index]) for index in range(last + 1)]
