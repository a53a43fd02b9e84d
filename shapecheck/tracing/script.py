"""Run a script as `python SCRIPT` would, with its own code watched."""

import builtins
import os
import sys
import threading
from collections.abc import Sequence
from importlib.machinery import PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType, TracebackType
from typing import NamedTuple

from shapecheck.findings import Check, CheckError, Finding, InputError, Report
from shapecheck.shapes.numpy_errors import ExplainedError
from shapecheck.shapes.tracebacks import entries
from shapecheck.tracing.crashes import explain
from shapecheck.tracing.importing import Finder, compile_watched
from shapecheck.tracing.watcher import Watcher

_TO_THE_END = "runs to its end"
_INTERRUPTED = 130
_OUR_FRAMES = 200  # those below the script, and those that examine its deepest operation
_MACHINERY = ("shapecheck.tracing", "importlib._bootstrap", "_frozen_importlib")


class ScriptRun(NamedTuple):
    report: Report
    status: int  # the script's own exit status


def run_script(script: str, arguments: Sequence[str], watcher: Watcher) -> ScriptRun:
    """Return how it ran. `__main__`, `sys.argv` and `sys.path` stay the script's."""
    path = Path(script).absolute()
    if path.suffix == ".ipynb":
        raise InputError(
            f"{script} is a notebook. Put %load_ext shapecheck in its first cell, "
            "or use shapecheck check"
        )
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {script}: {error.strerror}") from None
    main = _become_main(path, [script, *arguments])
    Finder(watcher).install()
    _forget_shadowed_modules(sys.path[0])
    _add_recursion_room()
    process = os.getpid()
    try:
        exec(compile_watched(data, str(path), watcher), vars(main))
        status, ending = 0, Check(_TO_THE_END, "pass")
    except SystemExit as stop:
        status, ending = _exited(stop.code)
    except BaseException as error:
        status, ending = _raised(error, watcher)
    if os.getpid() != process:  # a forked child has no report to give
        sys.exit(status)
    if any(t is not threading.current_thread() and not t.daemon for t in threading.enumerate()):
        threading._shutdown()  # type: ignore[attr-defined]  # wait, as Python does at exit
    return ScriptRun(Report(script, (watcher.check(), ending), tuple(watcher.findings)), status)


def _become_main(path: Path, argv: list[str]) -> ModuleType:
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(
        __annotations__={},
        __builtins__=builtins,
        __file__=str(path),
        __cached__=None,
        __loader__=SourceFileLoader("__main__", str(path)),
    )
    sys.argv = argv
    sys.path[: 0 if sys.flags.safe_path else 1] = [str(path.resolve().parent)]
    return main


def _forget_shadowed_modules(folder: str) -> None:
    """Let the script import its own click.py, though we have imported another by that name."""
    specs = {name: getattr(module, "__spec__", None) for name, module in sys.modules.copy().items()}
    shadowed = {
        name
        for name, spec in specs.items()
        if spec and spec.has_location and "." not in name  # nothing shadows a built-in module
        if (own := PathFinder.find_spec(name, [folder])) and own.origin not in (None, spec.origin)
    }
    for name in specs:
        if name.partition(".")[0] in shadowed:
            del sys.modules[name]


def _add_recursion_room() -> None:
    """Keep our frames from counting against the script's limit, even one that it sets itself."""
    get_limit, set_limit = sys.getrecursionlimit, sys.setrecursionlimit

    def set_scripts_limit(limit: int, /) -> None:
        set_limit(limit + _OUR_FRAMES if 0 < limit < 2**30 else limit)

    set_scripts_limit(get_limit())
    sys.getrecursionlimit = lambda: get_limit() - _OUR_FRAMES
    sys.setrecursionlimit = set_scripts_limit


def _exited(code: object) -> tuple[int, Check]:
    if code is not None and not isinstance(code, int):
        print(code, file=sys.stderr)
        code = 1
    if not code:
        return 0, Check(_TO_THE_END, "pass")
    return code, Check(_TO_THE_END, "unchecked", f"the script exited with status {code}")


def _raised(error: BaseException, watcher: Watcher) -> tuple[int, Check]:
    if isinstance(error, ExplainedError) and explain(error):  # which says more
        error = error.original.with_traceback(error.__traceback__)
    if isinstance(error, CheckError) and set(error.findings) <= set(watcher.findings):
        found: Sequence[Finding | None] = error.findings  # --strict has stopped it
    else:
        found = [explain(error)]
        error.__traceback__ = _without_our_frames(error)
        sys.excepthook(type(error), error, error.__traceback__)
        watcher.findings += error.findings if isinstance(error, CheckError) else filter(None, found)
    for finding in filter(None, found):
        if watcher.on_finding:
            watcher.on_finding(finding)
    if isinstance(error, KeyboardInterrupt):
        return _INTERRUPTED, Check(_TO_THE_END, "unchecked", "the script was interrupted")
    return 1, Check(_TO_THE_END, "fail", f"the script raised {type(error).__name__}")


def _without_our_frames(error: BaseException) -> TracebackType | None:
    """Return a traceback without our loader, or the import machinery that it exposes."""
    kept = [entry for entry, module in entries(error) if not module.startswith(_MACHINERY)]
    for earlier, later in zip(kept, [*kept[1:], None], strict=False):
        earlier.tb_next = later
    return kept[0] if kept else None
