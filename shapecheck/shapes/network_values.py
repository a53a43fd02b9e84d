"""Parameters, gradients and caches, as people keep them, read into names and shapes."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import permutations, product
from numbers import Number
from typing import TYPE_CHECKING, Any

from shapecheck.errors import UsageError
from shapecheck.shapes.arrays import shape_of
from shapecheck.shapes.matching import match
from shapecheck.shapes.network_names import Convention, Role, conventions, spec_of

if TYPE_CHECKING:
    from shapecheck.findings import Shape

Named = dict[str, "Shape | None"]

ROLES = {"A_prev": Role("A", 0), "W": Role("W", 1), "b": Role("b", 1), "Z": Role("Z", 1)}
GROUP = (tuple, list)  # not a sequence pattern, which the arrays of newer NumPy versions match
_CACHE_KEY = re.compile(r"([WwbZzAa])([0-9]+|L)")
_PARAMETER_KEY = re.compile(r"[Wb][0-9]+")
_NAMES = "activations"  # the key under which parameters may name each layer's activation


def array_shape(value: object) -> Shape | None:
    shape = shape_of(value)
    return () if shape is None and isinstance(value, Number) else shape


def dict_shapes(arrays: object, what: str) -> Named:
    """Return the shapes in `parameters` or `grads`. A stray key is quoted."""
    d = "" if what == "parameters" else "d"
    if not isinstance(arrays, Mapping):
        raise UsageError(
            f'{what} must be a dict such as {{"{d}W1": {d}W1, "{d}b1": {d}b1}}, '
            f"not {type(arrays).__name__}"
        )

    def name(key: object) -> str:
        fits = isinstance(key, str) and (key[:1] == "d" if d else _PARAMETER_KEY.fullmatch(key))
        return str(key) if fits else repr(key)

    return {name(key): array_shape(value) for key, value in arrays.items() if key != _NAMES}


def cache_shapes(caches: object) -> Named:
    """Return the shapes in the caches, without dropout masks and the like."""
    shapes: Named = {}
    if isinstance(caches, Mapping):
        for key, value in caches.items():
            if parts := _CACHE_KEY.fullmatch(str(key)):
                name = key if parts[1] == "b" else key.upper()
                shapes[name + " (cached)" * (name[0] in "Wb")] = array_shape(value)
        return shapes
    if not isinstance(caches, Sequence):
        raise _unreadable(caches)
    for layer, cache in enumerate(caches, 1):
        names = (f"A{layer - 1}", f"W{layer} (cached)", f"b{layer} (cached)", f"Z{layer}")
        held = layer_cache(cache)
        shapes |= {
            name: array_shape(held[role])
            for name, role in zip(names, ROLES, strict=True)
            if role in held
        }
    return shapes


def layer_cache(cache: Any) -> Mapping[str, Any]:
    """Return one layer's cache by role. Arrays with no names are told apart by their shapes."""
    if isinstance(cache, Mapping) and cache.keys() & ROLES:
        return {"A_prev": cache["A"], **cache} if "A" in cache else cache
    if not isinstance(cache, GROUP) or len(cache) < 2:
        raise _unreadable(cache)
    linear, Z = cache[0], _unwrapped(cache[1])
    if isinstance(linear, Mapping):
        return layer_cache({**linear, "Z": Z})
    if isinstance(linear, GROUP):
        orders = [(*order, "Z") for order in _orders(("A_prev", "W", "b"), len(linear[:3]))]
        named = getattr(linear, "_fields", ())[1:3] == ("W", "b")
        return _best_reading([*linear[:3], Z], orders[:1] if named else orders)
    if ROLES.keys() & (fields := getattr(cache, "_fields", ())):
        return layer_cache(dict(zip(fields, cache, strict=True)))
    if len(cache) > len(ROLES):
        raise _unreadable(cache)
    return _best_reading(cache, _orders(tuple(ROLES), len(cache)))


def _unwrapped(Z: Any) -> Any:
    if isinstance(Z, Mapping):
        return Z.get("Z")
    return Z[0] if isinstance(Z, GROUP) and Z else Z


def _orders(roles: tuple[str, ...], count: int) -> list[tuple[str, ...]]:
    """Return ways to read `count` unnamed arrays, the likeliest first."""
    return [roles[len(roles) - count :], *permutations(roles, count)]


def _best_reading(arrays: Sequence[Any], orders: Iterable[tuple[str, ...]]) -> dict[str, Any]:
    readings = [dict(zip(order, arrays, strict=True)) for order in orders]

    def fits(convention: Convention, reading: dict[str, Any]) -> bool:
        shapes = {ROLES[role]: shape_of(array) or () for role, array in reading.items()}
        pairs = [(spec_of(convention, place, shape), shape) for place, shape in shapes.items()]
        return match(pairs, {}, {}) is not None

    every = conventions("columns") + conventions("rows")
    tries = [*product(every, readings[:1]), *product(every, readings[1:])]
    return next((reading for c, reading in tries if fits(c, reading)), readings[0])


def _unreadable(value: object) -> UsageError:
    return UsageError(
        "caches must be a list with one ((A_prev, W, b), Z) for each layer, or a dict with the "
        f"keys Z1, A1, ...; found {type(value).__name__}"
    )
