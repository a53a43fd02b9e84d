"""The arrays that a call can reach, and how to run it on copies of them and leave no trace."""

from __future__ import annotations

import dis
import sys
import sysconfig
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from shapecheck.gradients.nested import Array, Arrays, items_of
from shapecheck.gradients.signatures import names_in
from shapecheck.seeding import is_generator

_ATOMS = (int, float, str, bool, type(None), np.generic, bytes, range, slice)
_STANDARD = sysconfig.get_path("stdlib")
_ABSENT: Any = object()


@lru_cache(maxsize=512)
def _is_library(module: str) -> bool:
    package = module.partition(".")[0]
    file = getattr(sys.modules.get(package), "__file__", None)
    if file is None:
        return package in sys.builtin_module_names
    is_installed = file.startswith(_STANDARD) or "site-packages" in file or "dist-packages" in file
    return package == "shapecheck" or (package != "__main__" and is_installed)


@lru_cache(maxsize=2048)
def _globals_in(code: CodeType) -> tuple[str, ...]:
    """Return the global variables that it uses. An attribute of the same name is none."""
    own = [step.argval for step in dis.get_instructions(code) if step.opname.endswith("_GLOBAL")]
    inner = [name for c in code.co_consts if isinstance(c, CodeType) for name in _globals_in(c)]
    return tuple(dict.fromkeys(own + inner))


Items = dict[Any, Any]


def _refill(container: Any, items: Items) -> None:
    if isinstance(container, np.ndarray):  # of objects, as ragged lists of weights become
        for index, item in items.items():
            container[np.unravel_index(index, container.shape)] = item
        return
    container.clear()
    if isinstance(container, dict | set):
        container.update(items if isinstance(container, dict) else items.values())
    else:
        container.extend(items.values())


def _set_variables(module: dict[str, Any], items: Items) -> None:
    for name, value in items.items():
        if value is _ABSENT:
            module.pop(name, None)
        else:
            module[name] = value


def _set_attributes(holder: Any, items: Items) -> None:
    for name, value in items.items():
        with suppress(AttributeError):  # frozen, or absent already
            if value is _ABSENT:
                delattr(holder, name)
            else:
                setattr(holder, name, value)


class State:
    """All that some values and global variables hold and some functions mention, as it is now."""

    def __init__(
        self,
        roots: Mapping[str, Any],
        functions: tuple[Any, ...] = (),
        variables: Iterable[tuple[dict[str, Any], str]] = (),
    ) -> None:
        self.arrays: Arrays = {}
        self.numbers: dict[str, float] = {}
        self.generators: list[Any] = []
        self.functions: list[FunctionType] = []  # the nearest first
        self.has_memory = False  # whether it holds an object, in which a call may leave values
        self._holders: list[tuple[Callable[[Items], None], Items]] = []  # how to set, and what
        self._lists: dict[str, list[Any]] = {}  # of NumPy's numbers, each of which is an array
        self._seen: dict[int, Any] = {}
        self._classes: dict[type, set[str]] = {}  # with the names that have been followed
        self._mentioned, self._roots = {"__call__"}, set(roots)
        owners = [type(getattr(function, "__self__", function)) for function in functions]
        modules = (getattr(each, "__module__", None) or "" for each in (*owners, *functions))
        self._homes = {name.partition(".")[0] for name in modules} - {"builtins", "numpy"}
        self._waiting = deque([*roots.items(), *(("self", function) for function in functions)])
        for module, name in variables:
            self._hold_variables(module, [name], f"{module['__name__']}.")
        while self._waiting:
            while self._waiting:
                self._visit(*self._waiting.popleft())
            self._visit_methods()

    def _is_ours(self, thing: Any) -> bool:
        module = getattr(thing, "__module__", None) or ""
        return module.partition(".")[0] in self._homes or not _is_library(module)

    def _visit(self, path: str, value: Any) -> None:
        if isinstance(value, _ATOMS):
            if isinstance(value, int | float) and value:
                self.numbers[path] = value
        elif id(value) not in self._seen and value is not _ABSENT:
            self._seen[id(value)] = value
            if isinstance(value, np.ndarray) and value.dtype != object:
                self.arrays[path] = value
            elif isinstance(value, tuple | list | dict | deque | set | np.ndarray):
                self._visit_items(path, value)
            elif isinstance(value, FunctionType | MethodType | partial):
                self._visit_callable(path, value)
            elif isinstance(value, type):
                own = filter(self._is_ours, value.__mro__)
                self._classes = {kind: set() for kind in own} | self._classes
            elif isinstance(value, SimpleNamespace) or self._is_ours(type(value)):
                self._visit_object(path, value)
            elif is_generator(value):
                self.generators.append(value)

    def _visit_items(self, path: str, value: Any) -> None:
        items = dict(enumerate(value) if isinstance(value, set) else items_of(value) or ())
        if not isinstance(value, tuple):
            self._holders.append((partial(_refill, value), items))
        if type(value) is list and value and all(isinstance(x, np.floating) for x in value):
            self.arrays[path], self._lists[path] = np.array(value), value
            return
        self._waiting += [(f"{path}[{key!r}]", item) for key, item in items.items()]

    def _hold(self, write: Callable[[Items], None], items: Items, prefix: str) -> None:
        self._holders.append((write, items))
        for name, item in items.items():
            self._waiting.append((f"{prefix}{name}" if prefix else self._outer(name), item))

    def _hold_variables(self, module: dict[str, Any], names: Iterable[str], prefix: str) -> None:
        """Hold only these, since other code may be using the rest of the module."""
        items = {name: module.get(name, _ABSENT) for name in names}
        self._hold(partial(_set_variables, module), items, prefix)

    def _hold_attributes(self, holder: Any, names: Iterable[str], prefix: str) -> None:
        items = {name: getattr(holder, name, _ABSENT) for name in names}
        self._hold(partial(_set_attributes, holder), items, prefix)

    def _visit_object(self, path: str, value: Any) -> None:
        self.has_memory = True
        self._waiting.append((path, type(value)))
        if hasattr(value, "__dict__"):
            self._hold(partial(_refill, vars(value)), dict(vars(value)), f"{path}.")
        slots = [name for kind in type(value).__mro__ for name in vars(kind).get("__slots__", ())]
        if slots:
            self._hold_attributes(value, [name for name in slots if name[:2] != "__"], f"{path}.")

    def _visit_callable(self, path: str, value: Any) -> None:
        if isinstance(value, MethodType):
            self._waiting += [(path, value.__self__), (path, value.__func__)]
        elif isinstance(value, partial):
            self._waiting += [(path, value.func), (path, value.args), (path, value.keywords)]
        elif hasattr(value, "__wrapped__"):
            self._waiting.append((path, value.__wrapped__))
        elif self._is_ours(value):
            names = names_in(value.__code__)
            self._mentioned.update(names)
            self._hold_variables(value.__globals__, _globals_in(value.__code__), "")
            self.functions.append(value)
            self._waiting += [(path, value.__defaults__), (path, value.__kwdefaults__)]
            for name, cell in zip(value.__code__.co_freevars, value.__closure__ or (), strict=True):
                items = {"cell_contents": _ABSENT}
                with suppress(ValueError):  # not assigned yet
                    items["cell_contents"] = cell.cell_contents
                self._holders.append((partial(_set_attributes, cell), items))
                self._waiting.append((self._outer(name), items["cell_contents"]))
            for module in map(value.__globals__.get, names):
                if type(module) is ModuleType and not _is_library(module.__name__):
                    self._hold_variables(vars(module), names, f"{module.__name__}.")

    def _outer(self, name: str) -> str:
        """Return the path of an outer variable, which must not be taken for an argument."""
        return f"the outer {name}" if name in self._roots else name

    def _visit_methods(self) -> None:
        """Only what the code mentions is followed: another method may mention the data set."""
        for kind in self._classes:
            names = self._mentioned.intersection(vars(kind)) - self._classes[kind]
            self._classes[kind] |= names
            for name in sorted(names):
                member = vars(kind)[name]
                member = getattr(member, "fget", getattr(member, "__func__", member))
                if callable(member) or hasattr(member, "__get__"):
                    self._waiting.append(("self", member))
                else:
                    self._hold_attributes(kind, [name], f"{kind.__name__}.")

    @contextmanager
    def on_copies(self, values: Arrays) -> Iterator[Arrays]:
        """Put a copy in the place of each array, and afterwards put everything back.

        The copies are in full precision, and hold `values` where those are given.
        """
        copies = {path: _copy(values.get(path, array)) for path, array in self.arrays.items()}
        by_identity = {id(self.arrays[path]): copy for path, copy in copies.items()}

        def replaced(value: Any) -> Any:
            if isinstance(value, tuple) and not all(isinstance(item, _ATOMS) for item in value):
                return getattr(value, "_make", tuple)(map(replaced, value))
            return by_identity.get(id(value), value)

        try:
            for write, items in self._holders:
                write({key: replaced(item) for key, item in items.items()})
            for path, numbers in self._lists.items():
                numbers[:] = copies[path]
            yield copies
        finally:
            for write, items in self._holders:
                write(items)


def _copy(array: Array) -> Array:
    return array.astype(float) if array.dtype.kind == "f" else array.copy()
