"""Hints for a whole network: `Parameters`, `Gradients` and `Caches`."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

from numpy import ndarray

from shapecheck.errors import UsageError
from shapecheck.shapes.network_values import GROUP, cache_shapes, dict_shapes
from shapecheck.shapes.nodes import Headline, Item, Seen, Shaped, TypeFault
from shapecheck.shapes.spec import parse_spec

if TYPE_CHECKING:
    from shapecheck.findings import Shape
    from shapecheck.shapes.network import NetworkCheck


class NetworkPart(Enum):
    """Each value lists the kinds of array that every layer must have."""

    Parameters = ("W", "b")
    Gradients = ("dW", "db")
    Caches = ("Z", "A", "A0")


Parameters: TypeAlias = Annotated[dict[str, ndarray], NetworkPart.Parameters]
Gradients: TypeAlias = Annotated[dict[str, ndarray], NetworkPart.Gradients]
Caches: TypeAlias = Annotated[list[Any], NetworkPart.Caches]

# What a sound network shows to the other arguments.
LAYER_SIZES = parse_spec("n_x *hidden_layers n_y")
EXAMPLES = parse_spec("m")
NetworkSizes: TypeAlias = "tuple[Shape, Shape | None]"  # as those two specs take them
_REMEMBERED = 256


@dataclass(eq=False, kw_only=True)
class NetworkHint(Shaped):
    part: NetworkPart
    _sound: dict[tuple[Any, ...], NetworkSizes] = field(default_factory=dict)

    def fits_outside(self, value: Any) -> bool:
        return isinstance(value, list if self.part is NetworkPart.Caches else dict)

    def look(self, value: Any, name: str) -> list[Item]:
        try:
            check = self._checked(value)
        except UsageError as error:
            return self.wrong_type(value, name, str(error))
        if errors := check.report.errors:
            first = errors[0]
            headline = Headline(f"{name}: {first.message}", is_long=True)
            parts = first.help, first.tensor, first.operands, first.notes
            return [TypeFault(first.rule, headline, *parts, check.report.dimensions)]
        layer_sizes, examples = _sizes(check)
        items: list[Item] = [Seen(f"{name} (layer sizes)", LAYER_SIZES, layer_sizes, True)]
        return [*items, Seen(f"{name} (examples)", EXAMPLES, examples, True)] if examples else items

    def sizes(self, value: Any) -> NetworkSizes:
        """Return a sound network's sizes quickly, and raise for whatever it cannot vouch for."""
        if not self.fits_outside(value):
            raise TypeError
        if self.part is NetworkPart.Caches:
            key = _caches_key(value)
        else:
            key = (*value, *[array.shape for array in value.values()])
        if (sizes := self._sound.get(key)) is None:
            if len(self._sound) >= _REMEMBERED:
                self._sound.clear()
            sizes = self._sound[key] = _sizes(self._checked(value))
        return sizes

    def _checked(self, value: Any) -> NetworkCheck:
        if self.part is NetworkPart.Caches:
            shapes = cache_shapes(value)
        else:
            shapes = dict_shapes(
                value, "parameters" if self.part is NetworkPart.Parameters else "grads"
            )
        return _judged(self.part, tuple(shapes.items()))


def _caches_key(caches: list[Any]) -> tuple[Any, ...]:
    """Return all that decides how each `((A_prev, W, b), Z)` is read. Another form raises."""
    key: list[Any] = []
    for cache in caches:
        if not (isinstance(cache, GROUP) and isinstance(linear := cache[0], GROUP)):
            raise TypeError
        A_prev, W, b = linear
        key += type(linear), A_prev.shape, W.shape, b.shape, cache[1].shape
    return tuple(key)


@lru_cache(maxsize=_REMEMBERED)
def _judged(part: NetworkPart, shapes: tuple[tuple[str, Shape | None], ...]) -> NetworkCheck:
    from shapecheck.shapes.network import judge  # most functions take no whole network

    return judge(dict(shapes), part.value, "columns")


def _sizes(check: NetworkCheck) -> NetworkSizes:
    if check.report.errors:
        raise ValueError
    layer_sizes: Any = check.layer_dims  # a sound network leaves none of them unknown
    return layer_sizes, None if check.m is None else (check.m,)
