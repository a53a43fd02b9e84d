"""`from module import *`, without importing a heavy module that nothing is taken from."""

from __future__ import annotations

import dis
import re
from collections.abc import Iterable
from contextlib import suppress
from types import CodeType, ModuleType
from typing import Any

from shapecheck.source.importing import Importer
from shapecheck.source.packages import BRING_NUMPY, DISPLAY
from shapecheck.source.placeholders import Inert, Lazy, real_module, unavailable
from shapecheck.source.syntax import nested_code

_TEST_CASES = re.compile("test", re.IGNORECASE)  # such a module gives a network nothing but `np`
_PLOTS = {"plt", "plot", "show", "figure", "title", "xlabel", "ylabel", "legend", "scatter",
          "imshow", "subplot", "subplots", "grid", "savefig", "axis"}  # fmt: skip


class Stars:
    def __init__(self, importer: Importer, namespace: dict[str, Any]) -> None:
        self.importer, self.namespace = importer, namespace
        self.unopened: list[str] = []

    def add(self, path: str) -> None:
        if path in BRING_NUMPY:
            self._take_all(real_module("numpy"))
            self._take_all(real_module("numpy.random"))
            self.namespace["np"] = self.importer.module("numpy")
        module = real_module(path) if path == "numpy" else self.importer.module(path)
        if isinstance(module, ModuleType):
            self._take_all(module)
            # What a sibling hoped to get by its own stars, this module may hope for too.
            self.unopened += vars(module).get("__unopened__", ())
        else:
            self.unopened.append(path)
            if self.importer.is_lost_helper(path):
                self.namespace.setdefault("np", self.importer.module("numpy"))
        self.namespace["__unopened__"] = self.unopened

    def _take_all(self, module: ModuleType) -> None:
        names = vars(module).get("__all__") or [n for n in vars(module) if not n.startswith("_")]
        own = "__builtins__" in vars(module) and module.__spec__ is None
        for name in names:
            # NumPy's `__all__` also lists submodules that take long to import.
            if name in vars(module) or (not own and name in ("random", "linalg")):
                self.namespace[name] = getattr(module, name)

    def fill_gaps(self, code: Iterable[CodeType], bound: set[str]) -> None:
        """Find the globals that functions read and nothing else explains."""
        if not self.unopened:
            return
        for name in sorted(self._gaps(code, bound)):
            value = self._find(name)
            if value is not None:
                self.namespace[name] = value

    def _gaps(self, code: Iterable[CodeType], bound: set[str]) -> set[str]:
        parts = [inner for outer in code for inner in nested_code(outer)]
        # A name that some function has as a variable is a slip here, and not an import.
        local = {name for part in parts for name in part.co_varnames}
        local -= self.importer.stand_ins.keys()
        known = bound | local | self.namespace.keys() | self.namespace["__builtins__"].keys()
        gaps: set[str] = set()
        for part in parts:
            gaps |= _globals_read(part) - known
        return gaps

    def _find(self, name: str) -> Any:
        lost = [path for path in self.unopened if self.importer.is_lost_helper(path)]
        lost.sort(key=lambda path: bool(_TEST_CASES.search(path)))
        if lost and name in self.importer.stand_ins:
            return self.importer.from_lost_helper(lost[0], name)
        shows = [path for path in self.unopened if path.partition("/")[0] in DISPLAY]
        if name in _PLOTS and (shows or lost):
            return Inert(name)
        if name == "math" and lost:
            return real_module(name)
        others = [p for p in self.unopened if p not in shows and not _TEST_CASES.search(p)]
        return Lazy(name, lambda: self._fetch(name, others)) if others else None

    def _fetch(self, name: str, paths: list[str]) -> Any:
        absent = []
        for path in reversed(paths):
            absent.append(path.strip("./").replace("/", "."))
            with suppress(ImportError):
                if not self.importer.is_missing(path):
                    module = real_module(absent[-1])
                    absent.pop()
                    if hasattr(module, name):
                        return getattr(module, name)
        if absent:
            reason = f"which may come from the module {absent[0]}, and that was not found"
            return unavailable(name, reason)._fetch()
        raise NameError(f"name {name!r} is not defined", name=name)


def _globals_read(code: CodeType) -> set[str]:
    """As `dis.get_instructions` would tell, at a twentieth of its cost."""
    names, extended = set(), 0
    for opcode, low in zip(code.co_code[::2], code.co_code[1::2], strict=True):
        argument = extended | low
        extended = argument << 8 if opcode == dis.EXTENDED_ARG else 0
        if opcode == _LOAD_GLOBAL:
            names.add(code.co_names[argument >> 1])
    return names


_LOAD_GLOBAL = dis.opmap["LOAD_GLOBAL"]
