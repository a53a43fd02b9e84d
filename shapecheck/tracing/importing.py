"""Watch the user's own modules as they are imported. No bytecode is read or written for them."""

import ast
import site
import sys
import sysconfig
from collections.abc import Callable, Sequence
from functools import cache
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, SourceFileLoader, SourcelessFileLoader
from importlib.util import decode_source
from pathlib import Path
from types import CodeType, ModuleType

from shapecheck.source.live import shown_name
from shapecheck.tracing.rewrite import WatchRewriter
from shapecheck.tracing.watched import WatchedSource
from shapecheck.tracing.watcher import Watcher

__tracebackhide__ = True
Finish = Callable[[ast.Module, bytes, str], object]  # pytest's own rewriting, after ours
_OURS = {"shapecheck", "pytest_shapecheck", "pytest_plugin"}


@cache
def _installed() -> tuple[Path, ...]:
    places = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
    return tuple(Path(place).resolve() for place in (*places, site.getusersitepackages()))


def is_own_code(module: str, filename: str) -> bool:
    path = Path(filename).resolve()
    if module.partition(".")[0] in _OURS or {"site-packages", "dist-packages"} & set(path.parts):
        return False
    return not any(map(path.is_relative_to, _installed()))


def compile_watched(
    data: bytes, filename: str, watcher: Watcher, finish: Finish | None = None
) -> CodeType:
    tree = compile(data, filename, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
    assert isinstance(tree, ast.Module)
    source = WatchedSource(tree, decode_source(data).split("\n"), shown_name(filename), watcher)
    try:
        rewriter = WatchRewriter(source, asserts=finish is None)
        rewritten = rewriter.rewrite(tree)
        if finish:
            finish(rewritten, data, filename)
        return rewriter.link(compile(rewritten, filename, "exec", dont_inherit=True))
    except (RecursionError, SyntaxError):
        code = compile(data, filename, "exec", dont_inherit=True)  # raises if the fault is theirs
    watcher.unwatched(source.name, "it is nested too deeply")
    return code


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, watcher: Watcher, finish: Finish | None) -> None:
        super().__init__(name, path)
        self.watcher, self.finish = watcher, finish

    def get_code(self, fullname: str) -> CodeType:
        return compile_watched(self.get_data(self.path), self.path, self.watcher, self.finish)


class Finder(MetaPathFinder):
    """Lets the other finders find a module, and then takes over its loading."""

    def __init__(self, watcher: Watcher, root: Path | None = None) -> None:
        self.watcher = watcher
        self.root = root
        self.finishers: dict[type, Finish] = {}  # for loaders that rewrite source themselves

    def install(self) -> None:
        _installed()  # sysconfig imports a module on first use, which must not come back to us
        sys.meta_path.insert(0, self)

    def uninstall(self) -> None:
        if self in sys.meta_path:
            sys.meta_path.remove(self)

    def wants(self, module: str, filename: str) -> bool:
        inside = self.root is None or Path(filename).resolve().is_relative_to(self.root)
        return inside and is_own_code(module, filename)

    def find_spec(
        self, fullname: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        later = sys.meta_path[sys.meta_path.index(self) + 1 :] if self in sys.meta_path else []
        specs = (f.find_spec(fullname, path, target) for f in later if hasattr(f, "find_spec"))
        spec = next(filter(None, specs), None)
        if spec and spec.has_location and spec.origin and self.wants(fullname, spec.origin):
            kind = type(spec.loader)
            if kind is SourceFileLoader or kind in self.finishers:
                spec.loader = _Loader(fullname, spec.origin, self.watcher, self.finishers.get(kind))
            elif kind is SourcelessFileLoader:
                self.watcher.unwatched(fullname, "it has no source")
        return spec
