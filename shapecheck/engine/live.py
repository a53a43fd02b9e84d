"""Audit code that is already running in this process, and leave its variables as they were."""

import copy
import time
import traceback
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

from shapecheck.audit import Audit, Reference, audit
from shapecheck.discovery import DATA, Outline, held_still, value_role
from shapecheck.engine.answer import answer
from shapecheck.engine.request import Request, our_failure
from shapecheck.findings import Report
from shapecheck.isolation import InProcessSteps
from shapecheck.repair.live import following
from shapecheck.source import Place, Program, ScriptVariable

_HOLDERS = (Mapping, ModuleType, SimpleNamespace, type, FunctionType)
_UNSEEN = ScriptVariable(
    Place("", None, 0, None), None, ran=False
)  # set in a cell with no function


def check_live(target: object, request: Request) -> Report:
    is_object = not isinstance(target, _HOLDERS)
    name = (
        target.get("__name__") if isinstance(target, Mapping) else getattr(target, "__name__", None)
    )
    name = "this notebook" if name == "__main__" else str(name or type(target).__name__)
    reference = Reference(import_module(request.reference))
    try:
        program = Program.from_namespace(target)
        file = program.units[0].file if program.units else "network.py"
        steps, instance = InProcessSteps(), target if is_object else None

        def examine(program: Program, seed: int) -> Audit:
            return audit(
                program, reference, steps, target=name, file=file, seed=seed, instance=instance
            )

        with warnings.catch_warnings(action="ignore"), held_still(), _set_aside(program):
            started = time.process_time()
            found = examine(program, request.seed)
            return answer(
                found, request, partial(following, found.outline), examine, steps, started
            )
    except Exception:
        return our_failure(traceback.format_exc(), name)


@contextmanager
def _set_aside(program: Program) -> Iterator[None]:
    """Data is taken away, so that a leak shows as it does in a file; all else is a copy."""
    read = {name for function in Outline(program).functions for name in function.mentions}
    saved = [(namespace, dict(namespace)) for namespace in program.namespaces]
    try:
        for namespace, variables in saved:
            for name, value in variables.items():
                if name.startswith("_") or callable(value) or isinstance(value, ModuleType):
                    continue
                is_data = value_role(name) in (*DATA, "m")
                if is_data or (name not in read and _holds_numbers(value)):
                    del namespace[name]
                    program.script_variables.setdefault(name, _UNSEEN)
                elif name in read:
                    with suppress(Exception):  # a lock or an open file, which holds no weights
                        namespace[name] = copy.deepcopy(value)
        yield
    finally:
        for namespace, variables in saved:
            for name in namespace.keys() - variables.keys():
                del namespace[name]
            namespace.update(variables)


def _holds_numbers(value: Any) -> bool:
    return not isinstance(value, str | bool | None)
