"""Find a program's autograd engines, and how to take a gradient with each."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from shapecheck.drivers.functions import Function
from shapecheck.drivers.outline import Outline

Array = np.ndarray
_BACKWARD = re.compile(r"back_?(w.rd|prop|pass)|reverse|^grad(ient)?s?$")
GRADIENT = re.compile(r"(?i)grad|deriv|adjoint|^_?(g|d|dx|delta|diff|partial)$")
_NO_OPERATOR = re.compile(r"^_|back|grad|plot|draw|graph|save|show|print|vi[sz]")
_TRACKING = re.compile(r"(?<!no)(?<!no_)grad|train|track")
_ENDINGS: tuple[Callable[[Engine, Any], tuple[Any, ...]], ...] = (
    lambda engine, out: (out,),
    lambda engine, out: (out.sum(),),
    lambda engine, out: (out, np.ones(engine.value(out).shape)[()]),
    lambda engine, out: (out, engine.kind(np.ones(engine.value(out).shape))),
    lambda engine, out: (_seeded(out, np.ones(engine.value(out).shape)[()]),),
)


@dataclass(frozen=True)
class Engine:
    kind: type
    backward: Function
    switches: tuple[str, ...]  # the constructor's parameters that ask for a gradient
    is_scalar: bool
    ending: Callable[[Engine, Any], tuple[Any, ...]]  # the arguments of `backward`, for a result
    holder: str  # the attribute with a node's value, or none if a node is an array itself

    def leaf(self, value: Array) -> Any:
        return self.kind(
            float(value) if self.is_scalar else np.array(value),
            **dict.fromkeys(self.switches, True),
        )

    def value(self, node: Any) -> Array:
        is_held = self.holder and isinstance(node, self.kind)
        return np.asarray(getattr(node, self.holder) if is_held else node, float)

    def gradient(self, node: Any) -> Array:
        names = [name for name in _attributes(node) if GRADIENT.search(name)]
        held = [getattr(node, name) for name in sorted(names, key=len)]
        found = next(
            (
                g
                for g in held
                if isinstance(g, self.kind) or not (callable(g) or isinstance(g, bool))
            ),
            None,
        )
        return self.value(0.0 if found is None else found)

    def run_backward(self, out: Any, upstream: Array) -> None:
        """Take the gradient of sum(out * upstream)."""
        self.backward.live(*self.ending(self, out * self.leaf(upstream)))


def _seeded(node: Any, ones: Array) -> Any:
    """Return the node with a gradient of 1, which some engines leave to their user."""
    setattr(node, min(filter(GRADIENT.search, _attributes(node)), key=len), ones)
    return node


def _attributes(node: Any) -> list[str]:
    return [*getattr(node, "__dict__", ()), *getattr(node, "__slots__", ())]


def node_classes(outline: Outline) -> list[type]:
    """Return the classes that overload arithmetic and keep a gradient."""
    kinds = [k for k in outline.methods if hasattr(k, "__add__") and hasattr(k, "__mul__")]
    kinds = [kind for kind in kinds if _backwards(outline, kind)]
    return [kind for kind in kinds if kind in outline.used and kind.__base__ not in kinds]


def _backwards(outline: Outline, kind: type) -> list[Function]:
    functions = [*outline.methods[kind].values(), *(f for f in outline.functions if not f.owner)]
    named = [f for f in functions if _BACKWARD.search(f.name.lower()) and len(f.required) < 2]
    return sorted(named, key=lambda function: function.name.startswith("_"))


def unary_functions(outline: Outline, kind: type) -> list[Function]:
    """Return the methods and the functions that may make a node of one other node."""
    methods = [f for f in outline.methods[kind].values() if len(f.required) + f.takes_self == 1]
    plain = [f for f in outline.functions if not f.owner and len(f.required) == 1]
    return [
        function
        for function in (*methods, *plain)
        if function.returns and not _NO_OPERATOR.search(function.name.lower())
    ]


def engines(outline: Outline, kind: type) -> Iterator[Engine]:
    """Yield each way in which the class may be used, with arrays first."""
    constructor = outline.constructor(kind) or outline.methods[kind].get("__new__")
    listed = constructor.parameters[1:] if constructor else []
    switches = tuple(
        p.name
        for p in listed
        if _TRACKING.search(p.name) and (isinstance(p.default, bool) or "req" in p.name)
    )
    has_arrays = any(hasattr(kind, name) for name in ("__matmul__", "matmul", "dot", "mm", "sum"))
    has_arrays |= bool(constructor and constructor.attributes & {"array", "asarray", "shape"})
    for is_scalar in (False, True)[not has_arrays :]:
        sample = np.full(() if is_scalar else (2, 3), 0.75)
        for holder in _holders(kind, sample, switches):
            for backward in _backwards(outline, kind):
                yield from (
                    Engine(kind, backward, switches, is_scalar, e, holder) for e in _ENDINGS
                )


def _holders(kind: type, sample: Array, switches: tuple[str, ...]) -> list[str]:
    if np.ndarray in kind.__mro__:
        return [""]
    with suppress(Exception):  # the learner's constructor, which may refuse this kind of value
        node = kind(sample if sample.ndim else float(sample), **dict.fromkeys(switches, True))
        held = {name: getattr(node, name, None) for name in _attributes(node)}
        numbers = {n: v for n, v in held.items() if isinstance(v, float | np.ndarray | np.floating)}
        return [name for name, value in numbers.items() if np.array_equal(value, sample)][:1]
    return []
