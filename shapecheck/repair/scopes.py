"""The variables that exist on a line, and what kind of value an expression has there."""

from __future__ import annotations

import ast
from collections.abc import Collection
from functools import cached_property
from types import FrameType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from shapecheck.source.syntax import called_name, root_name

_KINDS: list[tuple[str, Any]] = [
    ("array", np.ndarray),
    ("flag", bool | np.bool_),
    ("int", int | np.integer),
    ("float", float | np.floating),
    ("text", str),
    ("dict", dict),
    ("list", list | tuple),
    ("module", ModuleType),
]
_PURE = {"len", "str", "int", "float", "abs", "shape", "dot", "sum", "mean", "reshape", "transpose"}
_PURE |= {"astype", "copy", "flatten", "ravel", "squeeze", "max", "min", "argmax", "repeat"}
_MOST_KEYS = 100


class SeenValue(NamedTuple):
    kind: str  # one of `_KINDS`, "function", "other", or "unknown" where we did not see it
    shape: tuple[int, ...] = ()
    number: float | None = None
    keys: tuple[str, ...] = ()

    def may_be(self, *kinds: str) -> bool:
        return self.kind == "unknown" or self.kind in kinds


UNSEEN = SeenValue("unknown")


def described(value: Any) -> SeenValue:
    other = "function" if callable(value) else "other"
    kind = next((kind for kind, types in _KINDS if isinstance(value, types)), other)
    is_record = kind == "dict" and len(value) <= _MOST_KEYS
    return SeenValue(
        kind,
        value.shape if kind == "array" else (),
        value if kind in ("int", "float") else None,
        tuple(key for key in value if isinstance(key, str)) if is_record else (),
    )


class LineScope:
    """A line's variables, the first time that it ran. `classes` names the learner's own."""

    def __init__(self, frame: FrameType, classes: Collection[str]) -> None:
        self.locals, self.globals = dict(frame.f_locals), frame.f_globals
        self._classes = classes
        self._values: dict[str, SeenValue] = {}

    @cached_property
    def variables(self) -> dict[str, SeenValue]:
        """Return the local variables, with the attributes of the learner's own objects."""
        named = {name: value for name, value in self.locals.items() if not name.startswith("__")}
        for name, value in list(named.items()):
            if type(value).__name__ in self._classes:
                named |= {f"{name}.{k}": v for k, v in getattr(value, "__dict__", {}).items()}
        return {name: described(value) for name, value in named.items()}

    def value(self, text: str) -> SeenValue:
        """Return what an expression gives, unless it calls something that may change the state."""
        if text not in self._values:
            found = self.evaluated(text) if self._is_pure(text) else UNSEEN
            self._values[text] = UNSEEN if found is UNSEEN else described(found)
        return self._values[text]

    def evaluated(self, text: str) -> Any:
        try:
            with np.errstate(all="ignore"):
                return eval(f"({text})", self.globals, self.locals)
        except Exception:  # the learner's expression, or an edit of it, may raise anything
            return UNSEEN

    def _is_pure(self, text: str) -> bool:
        try:
            nodes = list(ast.walk(ast.parse(f"({text})", mode="eval")))
        except SyntaxError:
            return False
        calls = (node for node in nodes if isinstance(node, ast.Call))
        return all(called_name(call) in _PURE or self._is_numpy(call) for call in calls)

    def _is_numpy(self, call: ast.Call) -> bool:
        owner = self.globals.get(root_name(call.func) or "")
        has_output = any(keyword.arg == "out" for keyword in call.keywords)
        writes = has_output or called_name(call) in ("at", "shuffle", "copyto", "save", "seed")
        return getattr(owner, "__name__", None) == "numpy" and not writes
