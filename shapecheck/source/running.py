"""Code that is already running, as a project. Nothing in it changes."""

from __future__ import annotations

import gc
import linecache
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

from shapecheck.source.live import ipython_shell, is_learners, is_own_code, namespace_of, shown_name
from shapecheck.source.project import Project
from shapecheck.source.syntax import is_definition, names_used
from shapecheck.source.units import Unit

OBJECT_NAME = "network"  # the variable that holds a target which is an object
_LONGEST_SEARCHED = 1000  # a longer list is data, and holds no functions
_HOLDERS = (Mapping, ModuleType, SimpleNamespace, type, FunctionType)


@dataclass(frozen=True, eq=False)
class LiveProgram:
    """A notebook's variables, a module, a dict or an object, with the source behind it."""

    project: Project  # its entry holds the target's definitions
    namespace: dict[str, Any]
    functions: tuple[FunctionType, ...]  # all of the learner's that it reaches, methods included
    cells: tuple[str, ...] = ()  # the files of the cells that do more than define, latest first

    @classmethod
    def of(cls, target: object, data: tuple[str, ...] = ()) -> LiveProgram:
        """Describe a target. This belongs in its own process, which knows the cells' numbers."""
        namespace = vars(target) if isinstance(target, ModuleType) else target
        if not (isinstance(namespace, dict) and "__name__" in namespace):
            namespace = {"__name__": "__main__", **namespace_of(target)}
        if not isinstance(target, _HOLDERS):
            namespace[OBJECT_NAME] = target
        home = getattr(target, "__name__", None) or type(target).__module__
        functions = tuple(_reachable(namespace, home.partition(".")[0]))
        units = {unit.file: unit for unit in map(_unit_of, functions)}
        entry = next(iter(units), "network.py")
        history = [units.get(cell.file, cell) for cell in _history(namespace)]
        units = {entry: Unit(entry, None, "")} | units | {cell.file: cell for cell in history}
        name = "this notebook" if history else str(getattr(target, "__name__", home))
        root, user = Path.cwd().as_posix(), Path.home().as_posix()
        project = Project(name, tuple(units.values()), (entry,), root, (), data, user)
        acting = [cell.file for cell in history if not all(map(is_definition, cell.tree.body))]
        return cls(project, namespace, functions, tuple(reversed(acting)))


def public_variables(namespace: Mapping[str, Any]) -> dict[str, Any]:
    """Return the variables without those in which IPython keeps old inputs and results."""
    is_shell = "_ih" in namespace
    return {
        name: value
        for name, value in namespace.items()
        if isinstance(name, str) and not (is_shell and is_shells(name))
    }


def is_shells(name: str) -> bool:
    """Return whether IPython sets a variable of this name, which the checked code runs without."""
    own = ("In", "Out", "get_ipython", "exit", "quit", "open", "_ih", "_oh", "_dh")
    return name in own or (name.startswith("_") and not name.strip("_i0123456789"))


def _reachable(namespace: dict[str, Any], home: str) -> Iterator[FunctionType]:
    """Yield the learner's functions that the variables lead to, without asking any object."""
    waiting: list[object] = list(public_variables(namespace).values())
    seen = {id(namespace)}
    for value in waiting:
        if id(value) in seen:
            continue
        seen.add(id(value))
        if type(value) is FunctionType and is_learners(value, home) and _has_source(value):
            yield value
        waiting += _parts(value, home)


def _parts(value: Any, home: str) -> list[object]:
    kind = type(value)
    if kind is FunctionType:
        names = names_used(value.__code__) if is_learners(value, home) else ()
        read = [value.__globals__.get(name) for name in sorted(names)]
        return [*read, value.__closure__, value.__defaults__, vars(value)]
    if issubclass(kind, ModuleType):
        return list(vars(value).values()) if _is_learners_module(value, home) else []
    if issubclass(kind, type):
        return [*vars(value).values(), *value.__bases__] if _is_learners_class(value, home) else []
    if kind in (list, tuple, dict, set):
        return gc.get_referents(value) if len(value) <= _LONGEST_SEARCHED else []
    holds_code = kind.__module__ in ("builtins", "functools", "collections", "types", "numpy")
    is_frame = kind.__name__ in ("frame", "traceback", "builtin_function_or_method")
    return (
        gc.get_referents(value)
        if (holds_code and not is_frame) or _is_learners_class(kind, home)
        else []
    )


def _is_learners_class(kind: type, home: str) -> bool:
    module = sys.modules.get(kind.__module__)
    return module is None or _is_learners_module(module, home)


def _is_learners_module(module: ModuleType, home: str) -> bool:
    name, file = vars(module).get("__name__", ""), vars(module).get("__file__")
    is_package = (
        "__path__" in vars(module) and name.partition(".")[0] not in sys.stdlib_module_names
    )
    return (bool(file) or is_package or name in (home, "__main__")) and is_own_code(
        name, file or "", home
    )


def _has_source(function: FunctionType) -> bool:
    return bool(linecache.getlines(function.__code__.co_filename, function.__globals__))


def _unit_of(function: FunctionType) -> Unit:
    filename = function.__code__.co_filename
    text = "".join(linecache.getlines(filename, function.__globals__))
    return Unit(shown_name(filename), None, text, filename)


def _history(namespace: dict[str, Any]) -> list[Unit]:
    """Return the cells that a kernel has run, each at its last run, if these are its variables."""
    shell = ipython_shell()
    if shell is None or shell.user_ns is not namespace:
        return []
    texts = shell.history_manager.input_hist_raw
    last_run = {text: number for number, text in enumerate(texts) if text.strip()}
    ordered = sorted(last_run.items(), key=lambda item: item[1])
    return [Unit(f"In [{n}]", None, text, f"<In [{n}]>") for text, n in ordered]
