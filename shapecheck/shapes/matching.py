"""The one rule for whether shapes fit their specs. The result never depends on their order."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from shapecheck.shapes.spec import Axis, Computed, Fixed, Spec, Variadic, parse_spec

if TYPE_CHECKING:
    from shapecheck.findings import Shape

# "n" and "n+1" hold an int, "*batch" a shape, and "#batch" what all `*#batch` broadcast to.
Sizes = dict[str, Any]


class Demand(NamedTuple):
    """The part of a shape at `place` equals `wanted`: a number, or all else of that name."""

    place: int | slice
    wanted: int | str
    axis: Axis


@lru_cache(maxsize=4096)
def demands(spec: Spec) -> tuple[Demand, ...]:
    """Return what a spec asks of a shape, for both `bind` and the generated guards."""
    return tuple(_demands(spec))


def _demands(spec: Spec) -> Iterator[Demand]:
    for position, axis in enumerate(spec.axes):
        from_end = position - len(spec.axes)
        place = position if spec.variadic is None or position < spec.variadic else from_end
        if isinstance(axis, Fixed):
            yield Demand(place, axis.size, axis)
        elif axis.name is None:
            continue
        elif isinstance(axis, Variadic):
            key = ("#" if axis.broadcast else "*") + axis.name
            yield Demand(slice(position, from_end + 1 or None), key, axis)
        else:
            yield Demand(place, axis.name, axis)


def rank_fits(spec: Spec, rank: int) -> bool:
    return rank == len(spec.axes) if spec.variadic is None else rank >= len(spec.axes) - 1


def bind(spec: Spec, shape: Shape, sizes: Sizes) -> bool:
    """Return whether a shape fits, and add its sizes. After a False, `sizes` is of no use."""
    if not rank_fits(spec, len(shape)):
        return False
    for place, wanted, axis in demands(spec):
        actual = shape[place]
        if axis.broadcast and actual == 1:
            continue
        if isinstance(wanted, int):
            fits = actual == wanted
        elif axis.broadcast and isinstance(actual, tuple):
            sizes[wanted] = broadcast(sizes.get(wanted, ()), actual)
            fits = sizes[wanted] is not None
        else:
            fits = sizes.setdefault(wanted, actual) == actual
        if not fits:
            return False
    return True


def broadcast(*shapes: Shape) -> Shape | None:
    """Return the shape that these broadcast to, if there is one."""
    result: list[int] = []
    for shape in shapes:
        result[:0] = shape[: max(len(shape) - len(result), 0)]
        for axis, size in enumerate(shape, -len(shape)):
            if result[axis] == 1:
                result[axis] = size
            elif size != 1 and size != result[axis]:
                return None
    return tuple(result)


def computed_size(axis: Computed, sizes: Sizes, arguments: Mapping[str, Any]) -> Any:
    """Return the size that a formula gives, or None while one of its names has no size."""
    return axis.value(sizes, arguments) if axis.size_names <= sizes.keys() else None


def settled(sizes: Sizes, arguments: Mapping[str, Any]) -> bool:
    """Return whether what waits for all arrays holds: arithmetic, and `*#batch` to `*batch`."""
    for key, actual in sizes.items():
        if key.isidentifier() or key[0] == "*":
            continue
        if key[0] == "#":
            whole: Any = sizes.get("*" + key[1:], actual)
            if broadcast(whole, actual) != whole:
                return False
        elif computed_size(computed_axis(key), sizes, arguments) not in (None, actual):
            return False
    return True


def computed_axis(key: str) -> Computed:
    (axis,) = parse_spec(key).axes
    assert isinstance(axis, Computed)
    return axis


def lasting(sizes: Sizes) -> Sizes:
    """Return the sizes without `{self.n}`: the function is free to change its arguments."""
    return {
        key: size
        for key, size in sizes.items()
        if "{" not in key or not computed_axis(key).size_names <= sizes.keys()
    }


def match(
    shapes: Iterable[tuple[Spec, Shape]], given: Sizes, arguments: Mapping[str, Any]
) -> Sizes | None:
    """Return the sizes under which every shape fits, or None."""
    sizes = dict(given)
    fits = all(bind(spec, shape, sizes) for spec, shape in shapes)
    return sizes if fits and settled(sizes, arguments) else None


def expected_shape(
    spec: Spec, shape: Sequence[int], sizes: Sizes, arguments: Mapping[str, Any]
) -> tuple[int | None, ...]:
    """Return the shape that `sizes` call for, with None where they do not tell."""
    expected: list[int | None] = []
    for axis in spec.axes:
        if isinstance(axis, Fixed):
            expected.append(axis.size)
        elif isinstance(axis, Variadic):
            unknown = [None] * (len(shape) - len(spec.axes) + 1)
            known = sizes.get(f"*{axis.name}", sizes.get(f"#{axis.name}"))
            expected += unknown if known is None else known
        elif isinstance(axis, Computed):
            size = computed_size(axis, sizes, arguments)
            expected.append(sizes.get(axis.name) if size is None else size)
        else:
            expected.append(sizes.get(axis.name or ""))
    return tuple(expected)
