"""The sizes under which a walk's items all fit, trying every option of every union."""

from collections.abc import Iterable, Mapping
from typing import Any

from shapecheck.shapes.matching import Sizes, bind, lasting, settled
from shapecheck.shapes.nodes import Item, Seen, UnionHint


def solve(items: Iterable[Item], start: list[Sizes], arguments: Mapping[str, Any]) -> list[Sizes]:
    """Return each set of sizes that fits. A later array may still rule some out."""
    return [lasting(sizes) for sizes in _advance(items, start) if settled(sizes, arguments)]


def _advance(items: Iterable[Item], start: list[Sizes]) -> list[Sizes]:
    readings = [dict(sizes) for sizes in start]
    for item in items:
        if isinstance(item, Seen):
            readings = [sizes for sizes in readings if bind(item.spec, item.shape, sizes)]
        elif isinstance(item, UnionHint):
            branches = (s for option in item.options for s in _advance(option, readings))
            # Without merging equal readings, a list of unions would double them at each item.
            readings = list({frozenset(sizes.items()): sizes for sizes in branches}.values())
        else:
            return []
    return readings
