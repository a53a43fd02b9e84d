"""The places where someone's code keeps numbers: dicts, lists, attributes, nested at will."""

import re
from collections.abc import Iterator, Mapping
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from shapecheck.discovery.vocabulary import value_role

Path = tuple[str | int, ...]
Values = dict[Path, np.ndarray]

_DEPTH = 7
_LONGEST = 2000  # a longer list is data or history, not layers
_RUNNING_MEANS = re.compile(r"(?i)[vsm](_?(t|hat|corr\w*|adam))?")
_NUMBERS = (np.ndarray, float, np.floating, int, np.integer)
_OPAQUE = (str, bytes, type, ModuleType, FunctionType, BuiltinFunctionType, MethodType)


class Slot(NamedTuple):
    owner: Any  # the dict, list or tuple that holds the value; for an attribute, the `__dict__`
    key: Any

    @property
    def value(self) -> Any:
        return self.owner[self.key]

    def put(self, value: np.ndarray) -> None:
        """In place where that is exact, so that every alias of the array sees the change."""
        old = self.value
        if not isinstance(old, np.ndarray):
            self.owner[self.key] = value.item() if value.ndim == 0 else value.copy()
        elif old.dtype == np.float64 and old.shape == value.shape and old.flags.writeable:
            old[...] = value
        elif not isinstance(self.owner, tuple):
            self.owner[self.key] = value.copy().view(type(old))


def _inside(thing: Any) -> Any:
    """The container that holds a thing's parts, if it has any that we may look at."""
    if isinstance(thing, dict | list | tuple):
        return thing
    if isinstance(thing, np.ndarray):
        return thing if thing.dtype == object and thing.ndim == 1 else None
    if (
        thing is None
        or isinstance(thing, _OPAQUE)
        or type(thing).__module__.startswith("shapecheck")
    ):
        return None
    return getattr(thing, "__dict__", None) if hasattr(type(thing), "__weakref__") else None


def walk(root: Any, *, aliases: bool = False) -> dict[Path, Slot]:
    """Every array and number below `root`; without `aliases`, each under its shortest path only."""
    found: dict[Path, Slot] = {}
    seen: set[int] = set()
    waiting: list[tuple[Any, Path]] = [(_inside(root), ())]
    for owner, path in waiting:
        if owner is None or id(owner) in seen or len(path) > _DEPTH or len(owner) > _LONGEST:
            continue
        seen.add(id(owner))
        for key, value in owner.items() if isinstance(owner, dict) else enumerate(owner):
            if not isinstance(key, str | int) or str(key).startswith("__"):
                continue
            if (inner := _inside(value)) is not None:
                waiting.append((inner, (*path, key)))
            elif isinstance(value, np.ndarray):
                if (aliases or id(value) not in seen) and value.dtype.kind in "fiu":
                    seen.add(id(value))
                    found[*path, key] = Slot(owner, key)
            elif isinstance(value, _NUMBERS) and not isinstance(value, bool):
                found[*path, key] = Slot(owner, key)
    return found


def find(root: Any, path: Path) -> Slot | None:
    owner = _inside(root)
    try:
        for key in path[:-1]:
            owner = _inside(owner[key])
        owner[path[-1]]
    except (LookupError, TypeError):
        return None
    return Slot(owner, path[-1])


def read(root: Any, paths: Mapping[Path, object]) -> Values:
    """Copies of what is at `paths` now. A place that is gone, or holds no number, is left out."""
    slots = {path: find(root, path) for path in paths}
    return {
        path: np.array(slot.value)
        for path, slot in slots.items()
        if slot and isinstance(slot.value, _NUMBERS)
    }


def write(root: Any, values: Values) -> None:
    for path, value in values.items():
        if slot := find(root, path):
            slot.put(value)


def arrays(thing: Any) -> Iterator[tuple[Path, np.ndarray]]:
    """The arrays in a result, which may be one array itself."""
    for path, slot in walk([thing]).items():
        if isinstance(slot.value, np.ndarray):
            yield path[1:], np.asarray(slot.value)


def last_name(path: Path) -> str:
    return next((key for key in reversed(path) if isinstance(key, str)), "")


def path_role(path: Path) -> str | None:
    """`weights[0]` holds weights, but `grads["W1"]` and Adam's `v["W1"]` hold no parameter."""
    names = [key for key in path if isinstance(key, str)]
    for name in names[:-1]:
        if value_role(name) == "moment" or _RUNNING_MEANS.fullmatch(name):
            return "moment"
        if value_role(name) in ("grads", "slope"):
            return "slope"
    return value_role(names[-1]) if names else None


def spelling(path: Path) -> str:
    """A path as the author would write it, less the obvious start: `W1`, `layers[0].weights`."""
    keys = list(path)
    while len(keys) > 1 and isinstance(keys[1], str) and not re.search(r"\d", str(keys[0])):
        keys.pop(0)
    text = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys)
    return text.lstrip(".")
