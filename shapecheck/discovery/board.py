"""The values that pass from one of the learner's functions to the next."""

import re
from typing import Any

import numpy as np

from shapecheck.discovery import slots
from shapecheck.discovery.data import Form
from shapecheck.discovery.outline import Function
from shapecheck.discovery.slots import Path, Values, last_name
from shapecheck.discovery.vocabulary import value_role, words
from shapecheck.source import UNKNOWN


class Board:
    """Each value is known by the name that its function returned it under, and by its role."""

    def __init__(self, roles: dict[str, Any], module: dict[str, Any]) -> None:
        self.roles = roles
        self.named: dict[str, Any] = {}
        self.scope = [self.named, module]

    def post(self, function: Function, result: Any) -> dict[str, Any]:
        names = function.returns
        if function.node is None and isinstance(result, tuple):  # live code whose source is gone
            names = [None] * len(result)
        if isinstance(result, tuple) and len(result) == len(names) > 1:
            items = {name or f"value{i}": result[i] for i, name in enumerate(names)}
        else:
            items = {(names[0] if len(names) == 1 else None) or function.name: result}
        if result is not None:
            self.named |= items
        return items

    def look_up(self, name: str, role: str | None) -> Any:
        role = {"output": "Y_hat", "weak_rate": "rate"}.get(role or "", role)
        if role in ("X", "Y", "m", "rate", "lambd"):
            return self.roles[role]
        for key, value in reversed(self.named.items()):
            if key.lower() == name.lower():
                return value
        if role in self.roles:
            return self.roles[role]
        inside = [v[name] for v in self.named.values() if isinstance(v, dict) and name in v]
        return inside[-1] if inside else UNKNOWN


def numbers(root: Any) -> Values:
    return slots.read(root, slots.walk(root))


def find_output(results: Values, form: Form, m: int) -> Path | None:
    """The outermost array of the right shape; among equals an A before a Z, and then the last."""
    fitting = [
        path
        for path, value in results.items()
        if value.dtype.kind == "f"
        and form.columns(value, m) is not None
        and slots.path_role(path) not in ("W", "b", "slope", "moment")
        and (len(path) == 1 or slots.path_role(path) not in ("X", "Y"))
    ]

    def merit(path: Path) -> tuple[int, ...]:
        name, value = words(last_name(path)), results[path]
        is_last = value_role(name) in ("Y_hat", "output") and not re.fullmatch(r"a \d", name)
        # In a tuple there are no names to go by, but a Z is seldom all between -1 and 1.
        is_named = isinstance(path[-1], str)
        is_squashed = is_named or bool(np.abs(value).max() < 1)
        return (
            -sum(isinstance(key, str) for key in path),
            not name.startswith("z"),
            is_last,
            is_squashed,
            is_named,
            is_named or bool(value.min() >= 0),
        )

    return max(reversed(fitting), key=merit, default=None)


def _identity(path: Path) -> tuple[str | None, tuple[int, ...]]:
    """`W1`, `dW1` and `grad_w_1` are all ("W", (1,))."""
    name = re.sub(
        r"(?i)^(d[_ELJC]*d?|g_?|grad(ients?)?_?|nabla_?|delta_?)(?=[wb])|_?grad\w*$",
        "",
        last_name(path),
    )
    own = [int(n) for n in re.findall(r"\d+", name)]
    return value_role(name), tuple(own or [key for key in path if isinstance(key, int)][-1:])


def pair_gradients(parameters: Values, results: Values) -> dict[Path, Path]:
    """By name where the names tell, by place where the structures agree, and else by shape."""
    pairs = {}
    by_identity: dict[object, list[Path]] = {}
    for path in results:
        by_identity.setdefault(_identity(path), []).append(path)
    shapes = [value.shape for value in parameters.values()]
    for path, value in parameters.items():
        identity = _identity(path[1:])
        fitting = by_identity.get(identity, []) if identity[0] in ("W", "b") else []
        if fitting and len(fitting[0]) == 1 and fitting[0][0] == path[-1]:
            continue  # returned under the parameter's own name: a new value, not a gradient
        fitting = fitting or [p for p in results if len(p) > 1 and p[1:] == path[2:]]
        if not fitting and shapes.count(value.shape) == 1:
            unnamed = [
                p for p in results if _identity(p)[0] not in ("W", "b") or not _identity(p)[1]
            ]
            fitting = [p for p in unnamed if np.shape(results[p]) == value.shape]
        if len(fitting) == 1:
            pairs[path] = fitting[0]
    return pairs
