"""Tell a learner's live code from a library's, and name its files."""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

from shapecheck.source.packages import WELL_KNOWN

_INSTALLED = {"site-packages", "dist-packages"}
_INPUT_NUMBER = re.compile(r"<ipython-input-(\d+)-")


def namespace_of(target: object) -> dict[str, Any]:
    if isinstance(target, Mapping):
        return {name: value for name, value in target.items() if isinstance(name, str)}
    if isinstance(target, ModuleType | SimpleNamespace):
        return dict(vars(target))
    if isinstance(target, type | FunctionType):
        return {target.__name__: target}
    # An object brings its class, and the classes of its layers.
    parts = list(getattr(target, "__dict__", {}).values())
    parts += [item for part in parts if isinstance(part, list | tuple) for item in part]
    return {type(part).__name__: type(part) for part in [target, *parts]}


def is_learners(function: FunctionType, home: str) -> bool:
    """Whether a function is no library's. `home` is the package that is being checked."""
    return is_own_code(
        str(function.__globals__.get("__name__")), function.__code__.co_filename, home
    )


def is_own_code(module: str, filename: str, home: str) -> bool:
    package = module.partition(".")[0]
    if package in (home, "__main__") and package != "builtins":
        return True
    if package in sys.stdlib_module_names:
        return not filename.startswith(("<frozen", str(Path(ast.__file__).parent)))
    return package not in WELL_KNOWN and not _INSTALLED.intersection(Path(filename).parts)


def ipython_shell() -> Any:
    """Return the running IPython shell, or None, without importing IPython."""
    return getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()


def shown_name(filename: str) -> str:
    """Return the name to show for a file. A kernel knows a cell by its execution count."""
    counts = getattr(getattr(ipython_shell(), "compile", None), "_filename_map", {})
    if filename in counts:
        return f"In [{counts[filename]}]"
    if number := _INPUT_NUMBER.match(filename):
        return f"In [{number[1]}]"
    path = Path(filename)
    return path.relative_to(Path.cwd()).as_posix() if path.is_relative_to(Path.cwd()) else filename
