"""`watch`: instrument functions that already exist, in place."""

import ast
import dis
import functools
import inspect
import linecache
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar, overload

from shapecheck.findings import UsageError
from shapecheck.source.live import shown_name
from shapecheck.tracing.importing import is_own_code
from shapecheck.tracing.recompile import recompiled
from shapecheck.tracing.rewrite import WatchRewriter
from shapecheck.tracing.watched import WatchedSource, source_of
from shapecheck.tracing.watcher import Watcher, print_finding, trace_printer

_Target = TypeVar("_Target")


@overload
def watch(*, strict: bool = ..., trace: bool = ...) -> Callable[[_Target], _Target]: ...
@overload
def watch(target: _Target, /, *, strict: bool = ..., trace: bool = ...) -> _Target: ...
def watch(target: Any = ..., /, *, strict: bool = False, trace: bool = False) -> Any:
    """Look for shape bugs whenever a function, a class's methods or a module's functions run.

    The target is changed in place and returned, so this is also a decorator. Each finding is
    printed to standard error once. With `strict`, an error raises ShapeError instead. With
    `trace`, the shape of each assignment is printed too.
    """
    if target is ...:
        return functools.partial(watch, strict=strict, trace=trace)
    if not (callable(target) or isinstance(target, ModuleType | classmethod | property)):
        raise UsageError(
            f"watch needs a function, a class or a module, not {type(target).__name__}"
        )
    watcher = Watcher(print_finding, trace_printer() if trace else None, strict=strict)
    functions = list(functions_in(target))
    own = [f for f in functions if is_own_code(f.__module__ or "", f.__code__.co_filename)]
    name = getattr(target, "__name__", type(target).__name__)
    if not own:
        reason = "it is part of an installed package" if functions else "it has no Python source"
        watcher.unwatched(name, reason)
    instrument(own, watcher, exits=True)
    return target


def functions_in(target: Any) -> Iterator[FunctionType]:
    """Yield the functions that a target defines, under any decorators, but not its imports."""
    waiting, seen = [target], set()
    module: str | None = None
    while waiting:
        item = waiting.pop()
        if id(item) in seen:
            continue
        seen.add(id(item))
        kind = type(item)
        if issubclass(kind, type | ModuleType):
            home = item.__module__ if issubclass(kind, type) else vars(item).get("__name__")
            module = module or home
            if _lies_in(home, module):
                waiting += [
                    *vars(item).values(),
                    *(item.__bases__ if issubclass(kind, type) else ()),
                ]
        elif kind is FunctionType:
            waiting += [vars(item).get("__wrapped__"), *_enclosed_functions(item)]
            generated = item.__code__.co_filename.startswith("<") and item is not target
            wraps = "__wrapped__" in vars(item) and "<locals>" in item.__code__.co_qualname
            if _lies_in(item.__module__, module) and not (
                wraps or (generated and not _lines(item))
            ):
                yield item
        else:
            waiting += _wrapped_by(item)


def _lies_in(module: str | None, package: str | None) -> bool:
    return package is None or f"{module}.".startswith(f"{package}.")


def _enclosed_functions(function: FunctionType) -> Iterator[object]:
    """Yield the functions in a closure, where a decorator without `wraps` keeps the real one."""
    for cell in function.__closure__ or ():
        try:
            if type(cell.cell_contents) is FunctionType:
                yield cell.cell_contents
        except ValueError:  # not bound yet
            continue


def _wrapped_by(item: Any) -> list[object]:
    if type(item) is property:
        return [item.fget, item.fset]
    if inspect.ismethod(item) or type(item) in (staticmethod, classmethod):
        return [item.__func__]
    if type(item) in (functools.partial, functools.cached_property):
        return [item.func]
    return [inspect.getattr_static(item, "__wrapped__", None)] if callable(item) else []


def _lines(function: FunctionType) -> list[str]:
    return linecache.getlines(function.__code__.co_filename, function.__globals__)


def instrument(functions: Iterable[FunctionType], watcher: Watcher, exits: bool = False) -> None:
    by_file = defaultdict(list)
    for function in functions:
        by_file[function.__code__.co_filename].append(function)
    for filename, group in by_file.items():
        linecache.checkcache(filename)
        lines, codes = _lines(group[0]), [function.__code__ for function in group]
        try:
            tree = ast.parse("".join(lines))
            fresh = recompiled(codes, tree)
        except SyntaxError:  # the file has changed
            tree, fresh = ast.Module([], []), [None] * len(codes)
        source = WatchedSource(tree, lines, shown_name(filename), watcher)
        made = recompiled(codes, tree, WatchRewriter(source, exits=exits))
        for function, plain, watched in zip(group, fresh, made, strict=True):
            if reason := _why_not(function.__code__, plain):
                watcher.unwatched(function.__qualname__, reason)
            elif watched and _takes_over(watcher, source_of(function.__code__)):
                function.__code__ = watched


def _why_not(live: CodeType, fresh: CodeType | None) -> str | None:
    """Return the reason why a function cannot be watched, given what its file now compiles to."""
    if live.co_name == "<lambda>":
        return "a lambda is watched only inside a function or a script"
    if fresh is None:
        return "its source cannot be found"
    is_rewritten = source_of(live) or "@pytest_ar" in live.co_names
    if not is_rewritten and _outline(fresh) != _outline(live):
        return "its file has changed since it was imported"
    return None


def _takes_over(watcher: Watcher, earlier: WatchedSource | None) -> bool:
    """Return False if an earlier watcher, whose caller may collect its findings, will do."""
    return not earlier or bool(watcher.strict or watcher.on_assignment or earlier.watcher.strict)


def _outline(code: CodeType) -> list[object]:
    """Return the names, constants and operators, which do not depend on the rest of the file."""
    named = {*dis.hasconst, *dis.hasname, *dis.haslocal, *dis.hasfree, *dis.hascompare}
    return [
        _outline(step.argval) if type(step.argval) is CodeType else step.argval
        for step in dis.get_instructions(code)
        if step.opcode in named or step.opname.startswith(("BINARY_", "UNARY_", "LOAD_SMALL"))
    ]
