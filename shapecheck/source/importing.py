"""What `import` means in a learner's module: a sibling, a real module, or a placeholder."""

from __future__ import annotations

import posixpath
import sys
from collections.abc import Callable, Mapping, Sequence
from types import ModuleType, SimpleNamespace
from typing import Any

from shapecheck.source import outdated, packages
from shapecheck.source.placeholders import Inert, Lazy, Wrapper, real_module, unavailable
from shapecheck.source.project import Project
from shapecheck.source.purity import MODULE_PREFIX
from shapecheck.source.syntax import module_path


class Importer:
    """One module's `__import__`. The learner's modules never enter `sys.modules` through it."""

    def __init__(
        self,
        project: Project,
        file: str,
        sibling: Callable[[str], ModuleType],
        stand_ins: Mapping[str, object],
    ) -> None:
        self.project, self.file, self.sibling, self.stand_ins = project, file, sibling, stand_ins
        self.stood_in: dict[str, list[str]] = {}  # by the missing module

    def __call__(
        self,
        name: str,
        globals: object = None,
        locals: object = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> Any:
        if isinstance(fromlist, list):  # C code, such as NumPy's, importing for itself
            return __import__(name, fromlist=fromlist)
        path = module_path(packages.RENAMED_SINCE_PYTHON2.get(name, name), level)
        if fromlist:
            return SimpleNamespace(**{item: self.member(path, item) for item in fromlist})
        top, *rest = path.split("/")
        module = inner = self.module(top)
        for part in rest if self.is_own(top) else ():
            top += "/" + part
            setattr(inner, part, inner := self.module(top))
        if rest and top in packages.EAGER:
            self.module(path)
        return module

    def is_own(self, path: str) -> bool:
        return bool(self.project.resolve(path, self.file)) or self.project.is_package(path)

    def is_missing(self, path: str) -> bool:
        return not self.is_own(path) and not packages.is_installed(path.partition("/")[0])

    def is_lost_helper(self, path: str) -> bool:
        return path.partition("/")[0] not in packages.WELL_KNOWN and self.is_missing(path)

    def module(self, path: str) -> Any:
        if file := self.project.resolve(path, self.file):
            return self.sibling(file)
        if self.project.is_package(path):
            return ModuleType(MODULE_PREFIX + path)
        if path == "numpy":
            return outdated.numpy_for(self.project.files[self.file])
        top, name = path.partition("/")[0], path.replace("/", ".")
        if top in packages.DISPLAY or packages.SCORES in path:
            return Inert(name)
        if top in packages.WRAPPERS:
            return Wrapper(name)
        if self.is_lost_helper(path):
            return LostHelper(path, self)
        if top in packages.EAGER or (top in sys.stdlib_module_names and name in sys.modules):
            try:
                return real_module(name)
            except ImportError:
                pass  # a part of NumPy that has since gone matters only if it is used
        return Lazy(name, lambda: real_module(name))

    def member(self, path: str, name: str) -> Any:
        module = self.module(path)
        if isinstance(module, Lazy):
            loaded = sys.modules.get(path.replace("/", "."))
            return vars(loaded)[name] if loaded and name in vars(loaded) else module._part(name)
        if hasattr(module, name):
            return getattr(module, name)
        inner = posixpath.join(path, name)
        if not self.is_own(path) or self.is_own(inner):
            return self.module(inner)
        if not self.project.resolve(path, self.file):
            return LostHelper(inner, self)
        # In a circle of imports, the other module may not have got to this name yet.
        reason = f"which {posixpath.basename(path)} does not define when it is loaded"
        return Lazy(name, lambda: vars(module).get(name) or unavailable(name, reason)._fetch())

    def from_lost_helper(self, path: str, name: str) -> Any:
        shown = path.strip("./").replace("/", ".")
        if name in ("np", "numpy"):
            return self.module("numpy")
        if name not in self.stand_ins:
            return unavailable(name, f"from the module {shown}, which was not found")
        self.stood_in.setdefault(shown, []).append(name)
        return self.stand_ins[name]


class LostHelper(Lazy):
    """A module that is neither installed nor among the learner's files."""

    def __init__(self, path: str, importer: Importer) -> None:
        name = path.replace("/", ".")
        super().__init__(name, unavailable(f"the module {name}", "which was not found")._fetch)
        self._path, self._importer = path, importer

    def _part(self, name: str) -> Any:
        return self._importer.from_lost_helper(self._path, name)

    _attribute = _part
