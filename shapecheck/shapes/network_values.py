"""Parameters, gradients and caches, as people keep them, read into names and shapes."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import permutations
from numbers import Number
from typing import Any

from shapecheck.findings import Shape, UsageError
from shapecheck.shapes.arrays import shape_of
from shapecheck.shapes.matching import match
from shapecheck.shapes.spec import parse_spec

Named = dict[str, Shape | None]

_ROLES = {"A_prev": "n_prev m", "W": "n_l n_prev", "b": "n_l 1", "Z": "n_l m"}
_CACHE_KEY = re.compile(r"([WbZA])([0-9]+|L)")
_PARAMETER_KEY = re.compile(r"[Wb][0-9]+")


def array_shape(value: object) -> Shape | None:
    shape = shape_of(value)
    return () if shape is None and isinstance(value, Number) else shape


def dict_shapes(arrays: object, what: str) -> Named:
    """The shapes in `parameters` or `grads`. A key of the wrong sort is quoted, so it is stray."""
    d = "" if what == "parameters" else "d"
    if not isinstance(arrays, Mapping):
        raise UsageError(
            f'{what} must be a dict such as {{"{d}W1": {d}W1, "{d}b1": {d}b1}}, '
            f"not {type(arrays).__name__}"
        )

    def name(key: object) -> str:
        fits = isinstance(key, str) and (key[:1] == "d" if d else _PARAMETER_KEY.fullmatch(key))
        return str(key) if fits else repr(key)

    return {name(key): array_shape(value) for key, value in arrays.items()}


def cache_shapes(caches: object) -> Named:
    """Other things that a cache holds, such as dropout masks, are no part of the rule."""
    shapes: Named = {}
    if isinstance(caches, Mapping):
        for key, value in caches.items():
            if parts := _CACHE_KEY.fullmatch(str(key)):
                shapes[key + " (cached)" * (parts[1] in "Wb")] = array_shape(value)
        return shapes
    if not isinstance(caches, Sequence):
        raise _unreadable(caches)
    for layer, cache in enumerate(caches, 1):
        names = (f"A{layer - 1}", f"W{layer} (cached)", f"b{layer} (cached)", f"Z{layer}")
        held = layer_cache(cache)
        shapes |= {
            name: array_shape(held[role])
            for name, role in zip(names, _ROLES, strict=True)
            if role in held
        }
    return shapes


def layer_cache(cache: Any) -> Mapping[str, Any]:
    """One layer's cache, by role."""
    match cache:
        case [[A_prev, W, b], Z, *_]:
            return {"A_prev": A_prev, "W": W, "b": b, "Z": _unwrapped(Z)}
        case [[*linear], Z, *_] if len(linear) > 3:
            return dict(zip(_ROLES, [*linear[:3], _unwrapped(Z)], strict=True))
        case [[*linear], Z, *_]:
            orders = [(*order, "Z") for order in _orders(("A_prev", "W", "b"), len(linear))]
            return _best_reading([*linear, _unwrapped(Z)], orders)
        case Mapping() if cache.keys() & _ROLES:
            return (
                {"A_prev": cache["A"], **cache}
                if cache.keys() & {"A", "A_prev"} == {"A"}
                else cache
            )
        case tuple() if set(getattr(cache, "_fields", ())) & {*_ROLES}:
            return layer_cache(cache._asdict())  # type: ignore[attr-defined]
        case [*arrays] if 2 <= len(arrays) <= len(_ROLES):
            return _best_reading(arrays, _orders(tuple(_ROLES), len(arrays)))
    raise _unreadable(cache)


def _unwrapped(Z: Any) -> Any:
    match Z:
        case [first, *_] | {"Z": first}:
            return first
    return Z


def _orders(roles: tuple[str, ...], count: int) -> list[tuple[str, ...]]:
    """Ways to read `count` unnamed arrays, the likeliest first."""
    return [roles[len(roles) - count :], *permutations(roles, count)]


def _best_reading(arrays: Sequence[Any], orders: Iterable[tuple[str, ...]]) -> dict[str, Any]:
    readings = [dict(zip(order, arrays, strict=True)) for order in orders]

    def fits(reading: dict[str, Any]) -> bool:
        shapes = [(parse_spec(_ROLES[role]), shape_of(a) or ()) for role, a in reading.items()]
        return match(shapes, {}, {}) is not None

    return next(filter(fits, readings), readings[0])


def _unreadable(value: object) -> UsageError:
    return UsageError(
        "caches must be a list with one ((A_prev, W, b), Z) for each layer, or a dict with the "
        f"keys Z1, A1, ...; found {type(value).__name__}"
    )
