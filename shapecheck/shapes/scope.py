"""The names that an annotation can see, for annotations that are kept as text."""

import ast
import builtins
import inspect
import re
import sys
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from types import FrameType
from typing import Any

from shapecheck.errors import SpecError
from shapecheck.shapes.spec import parse_spec


class UnresolvedError(Exception):
    """An annotation names something that does not exist, or not yet."""


@dataclass(frozen=True)
class Scope:
    module: dict[str, Any]
    frames: tuple[FrameType, ...] = ()  # of the functions and classes around it, innermost first
    own: Mapping[str, Any] = field(default_factory=dict)  # its class, and its type parameters
    owner: type | None = None
    unfinished: tuple[str, ...] = ()  # classes whose bodies are running, innermost first

    @classmethod
    def around(cls, target: Any, frame: FrameType | None) -> "Scope":
        """Return the scope of a function or class that is being defined somewhere below `frame`."""
        module = getattr(target, "__globals__", None)
        qualname, frames = getattr(target, "__qualname__", ""), []
        while frame is not None:
            if module is None and frame.f_globals.get("__name__") == target.__module__:
                module = frame.f_globals
            if frame.f_globals is module and (
                qualname.startswith(frame.f_code.co_qualname + ".")
                # exec() may give top-level code a namespace of its own
                or (frame.f_code.co_name == "<module>" and frame.f_locals is not module)
            ):
                frames.append(frame)
            frame = frame.f_back
        module = _module_names(target.__module__) if module is None else module
        classes = tuple(frame.f_code.co_name for frame in frames if _is_class_body(frame))
        return cls(module, tuple(frames), unfinished=classes).within(target)

    def finished(self) -> "Scope":
        """Return the same scope at the first call, by when the class around a method exists."""
        scope = replace(self, unfinished=())
        try:
            owner = scope.resolve(self.unfinished[0]) if self.unfinished else None
        except UnresolvedError:
            return scope
        return replace(scope, owner=self.owner or owner)

    def within(self, target: Any) -> "Scope":
        """Return the scope of the annotations on a class's fields, or on a function."""
        own = {**self.own, **{p.__name__: p for p in getattr(target, "__type_params__", ())}}
        if not isinstance(target, type):
            return replace(self, own=own)
        here = self.module.get("__name__") == target.__module__
        scope = self if here else Scope(_module_names(target.__module__))
        return replace(scope, own={**own, target.__name__: target}, owner=target)

    def resolve(self, text: str) -> Any:
        """Return an annotation's value, as it would be had Python not postponed it."""
        # In a notebook the name may exist already, but for the class of the cell's last run.
        if set(re.findall(r"\w+", text)) & set(self.unfinished):
            raise UnresolvedError(f"{text} is still being defined")
        functions: list[Any] = []
        classes: list[Any] = [vars(self.owner)] if self.owner else []
        for frame in self.frames:
            (classes if _is_class_body(frame) else functions).append(frame.f_locals)
        # Classes come last, since a method named `list` must not hide the type.
        names = ChainMap(dict(self.own), *functions, self.module, vars(builtins), *classes)
        try:
            return eval(text, {}, names)
        except SyntaxError:
            raise SpecError(
                f'"{text}" is not a type. A shape is written Float[ndarray, "{text}"]'
            ) from None
        except ValueError as error:  # jaxtyping refused a shape; ours is the fuller message
            for node in ast.walk(ast.parse(text.strip())):
                if isinstance(node, ast.Constant) and isinstance(node.value, str):
                    parse_spec(node.value)
            raise SpecError(f"{text} is not a valid hint: {error}") from None
        except (NameError, AttributeError, TypeError) as error:
            raise UnresolvedError(f"{text} cannot be resolved ({error})") from None


def _is_class_body(frame: FrameType) -> bool:
    return not frame.f_code.co_flags & inspect.CO_NEWLOCALS and frame.f_code.co_name != "<module>"


def _module_names(name: str) -> dict[str, Any]:
    return vars(sys.modules[name]) if name in sys.modules else {}
