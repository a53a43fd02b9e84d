"""Arrays and their containers as JSON, which is all that crosses to or from a submission."""

from __future__ import annotations

import base64
import dataclasses
import math
from collections import namedtuple
from collections.abc import Callable, Iterator, Mapping
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

MOST_NUMBERS = 500_000  # in one value
_MOST_PARTS = 2_000
_DEEPEST = 20
_KINDS = "biufc"
_NUMBERS = (np.number, np.bool_, int, float)

Path = tuple[Any, ...]


@dataclasses.dataclass(frozen=True)
class Foreign:
    """Stands for what cannot cross: a function, say, or an array past the limit."""

    kind: str
    shape: tuple[int, ...] | None = None


class Field(NamedTuple):
    """An attribute's name, as a step of a path."""

    name: str


def encode(value: Any) -> Any:
    return _Encoder().encode(value, 0)


class _Encoder:
    def __init__(self) -> None:
        self.numbers, self.parts = MOST_NUMBERS, _MOST_PARTS

    def encode(self, value: Any, depth: int) -> Any:
        self.parts -= 1
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in _KINDS:
            return self._array(value)
        if value is None or isinstance(value, int | float):
            return value if not isinstance(value, int) or abs(value) < 2**63 else math.inf
        if isinstance(value, str):
            return value[:1000]
        if isinstance(value, np.random.Generator):
            return ["generator"]
        inner = parts(value)
        if inner is None or depth > _DEEPEST or len(inner) > self.parts:
            kind = value.kind if isinstance(value, Foreign) else type(value).__name__
            return ["foreign", kind, None]
        items = [self.encode(item, depth + 1) for item in inner.values()]
        if isinstance(value, Mapping):
            return ["dict", [self.encode(key, depth + 1) for key in inner], items]
        if isinstance(value, list | tuple):
            kind = "list" if isinstance(value, list) else "tuple"
            return [kind, list(getattr(value, "_fields", ())), items]
        return ["object", [field.name for field in inner], items]

    def _array(self, value: Any) -> Any:
        if value.size > self.numbers:
            return ["foreign", "ndarray", list(value.shape)]
        self.numbers -= value.size
        data = base64.b64encode(value.tobytes()).decode()
        shape = None if isinstance(value, np.generic) else list(value.shape)
        return ["array", value.dtype.str, shape, data]


def decode(data: Any) -> Any:
    """A new value each time. It makes nothing but numbers and containers, whatever it is given."""
    match data:
        case None | int() | float() | str():
            return data
        case ["array", str(dtype), shape, str(text)] if np.dtype(dtype).kind in _KINDS:
            flat = np.frombuffer(base64.b64decode(text), dtype)
            return flat[0] if shape is None else flat.reshape(shape).copy()
        case ["generator"]:  # it follows the global generator, which each call seeds
            return np.random.default_rng(np.random.randint(2**31))
        case ["dict", keys, items]:
            return dict(zip(map(decode, keys), map(decode, items), strict=True))
        case ["list", _, items]:
            return list(map(decode, items))
        case ["tuple", [], items]:
            return tuple(map(decode, items))
        case ["tuple", fields, items]:
            return namedtuple("Record", fields, rename=True)(*map(decode, items))
        case ["object", fields, items]:
            return SimpleNamespace(**dict(zip(fields, map(decode, items), strict=True)))
        case ["foreign", kind, shape]:
            return Foreign(str(kind), shape and tuple(map(int, shape)))
    raise ValueError("not an encoded value")


def parts(value: Any) -> dict[Any, Any] | None:
    """What a container holds, by index, key or `Field`."""
    if type(value) is np.ndarray:  # the usual leaf, spared the slow tests below
        return None
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, SimpleNamespace):
        return {Field(name): item for name, item in vars(value).items()}
    if dataclasses.is_dataclass(value) and not isinstance(value, type | Foreign):
        return {Field(f.name): getattr(value, f.name, None) for f in dataclasses.fields(value)}
    return None


def leaves(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    inner = parts(value) if len(path) <= _DEEPEST else None
    if inner is None:
        yield path, value
    for key, item in (inner or {}).items():
        yield from leaves(item, (*path, key))


def with_leaves(value: Any, change: Callable[[Path, Any], Any], path: Path = ()) -> Any:
    """A decoded value's containers, around other leaves."""
    inner = parts(value)
    if inner is None:
        return change(path, value)
    items = {key: with_leaves(item, change, (*path, key)) for key, item in inner.items()}
    if isinstance(value, SimpleNamespace):
        return SimpleNamespace(**{field.name: item for field, item in items.items()})
    build = getattr(value, "_make", type(value))
    return items if isinstance(value, dict) else build(items.values())


def path_text(root: str, path: Path) -> str:
    return root + "".join(f".{p.name}" if isinstance(p, Field) else f"[{p!r}]" for p in path)


def is_numeric(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.dtype.kind in _KINDS
    return isinstance(value, _NUMBERS)
