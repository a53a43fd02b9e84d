"""Functions of the course that are called but missing, or that Python cannot read.

Such a gap would keep the functions around it from running. With an unfinished function in its
place, each of them is judged on its own.
"""

import inspect
import re
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from shapecheck.discovery import (
    BLOCKS,
    WHOLE,
    Function,
    Outline,
    function_role,
    is_one_layer,
    restored,
)
from shapecheck.findings import Finding
from shapecheck.source import Program

_COURSE = (*BLOCKS, *WHOLE.values())


@contextmanager
def filled(outline: Outline, reference: ModuleType) -> Iterator[None]:
    program = outline.program
    is_course = sum(name in program.definitions for name in _COURSE if "_" in name) >= 2
    with restored(program.namespaces):
        for name, cause in dict(_gaps(outline) if is_course else ()).items():
            stub: dict[str, Any] = {}
            exec(
                f"def {name}({_parameters(program, name, reference)}): raise NotImplementedError",
                stub,
            )
            for namespace in program.namespaces:
                namespace[name] = stub[name]
            outline.add(Function(name, stub[name], None, None, None, stub[name], cause))
        yield


def _gaps(outline: Outline) -> Iterator[tuple[str, Finding]]:
    program = outline.program
    roles = {f.role for f in outline.functions if f.name not in BLOCKS and not is_one_layer(f)}
    for name in _COURSE:
        callers = [f for f in outline.functions if name in f.mentions and f.role != "aside"]
        has_another = name in WHOLE.values() and function_role(name) in roles
        is_bound = any(
            name in f.value.__globals__ or name in f.value.__code__.co_varnames for f in callers
        )
        calls = program.calls(name) if callers and not is_bound and not has_another else []
        for call in (c for c in calls if getattr(c.node.func, "id", None) and c.function):
            place = call.unit.place(call.node.lineno)._asdict()
            message = f"{name} is used here, but it is not defined"
            yield (
                name,
                Finding("undefined-name", message, help=f"write {name}", function=name, **place),
            )
            break
    for piece in program.broken:
        yield from (
            (n, piece.finding) for n in piece.names if n in _COURSE and n not in program.definitions
        )


def _parameters(program: Program, name: str, reference: ModuleType) -> str:
    """The learner's own, where those can be read."""
    own = re.search(rf"def +{name} *\(([\w\s,]*)\)", "\n".join(unit.text for unit in program.units))
    names = re.findall(r"\w+", own[1]) if own else []
    if names and all(map(str.isidentifier, names)) and len(set(names)) == len(names):
        return ", ".join(names)
    usual = inspect.signature(getattr(reference, name)).parameters.values()
    return ", ".join(parameter.name for parameter in usual if parameter.default is parameter.empty)
