"""An author's network as it is called: their functions, with ours in place of the broken ones."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np

from shapecheck.assignments.calling import Binding, plain_parameters
from shapecheck.assignments.comparing import agree
from shapecheck.assignments.course import definitions, names
from shapecheck.assignments.course.definitions import Array, Variant
from shapecheck.assignments.course.layout import CourseCode
from shapecheck.assignments.course.skeleton import SIGNATURES, SWITCHED_OFF, bound, kind_named
from shapecheck.assignments.values import leaves, with_leaves

Values = Mapping[str, Any]  # by role


class ForeignCacheError(Exception):
    """A stand-in cannot read the cache that it was given."""


class CourseNetwork:
    def __init__(self, layout: CourseCode, usual: Variant, undo: ExitStack) -> None:
        """Stand-ins stay in the author's modules until `undo` closes."""
        self.layout, self.usual, self._undo = layout, usual, undo
        self.stood_in: dict[str, bool] = {}  # whether each still makes the author's own cache
        self.skips_derivative = False  # the author's caller sends the output's dZ as its dA
        self._bindings: dict[str, Binding] = {}

    def binding(self, name: str) -> Binding:
        """Return that of the author's function, or else the course's own."""
        if name not in self._bindings:
            function = self.layout.functions.get(name)
            parameters = function.parameters if function else plain_parameters(SIGNATURES[name][0])
            self._bindings[name] = bound(name, parameters)
        return self._bindings[name]

    def takes(self, name: str, role: str) -> bool:
        return role in self.binding(name).taken.values()

    def call(self, name: str, values: Values) -> Any:
        """The result of the author's function, or of ours if theirs is broken or missing."""
        if name in self.stood_in or name not in self.layout.functions:
            return self._stand_in(name, values)
        return self.call_own(name, values)

    def call_own(self, name: str, values: Values) -> Any:
        function, known = self.layout.functions[name], {**SWITCHED_OFF, **values}
        if "activation" in known:
            spelt = self.layout.spelt.get(name, self.layout.spelt[names.LAYER])
            known["activation"] = spelt.get(known["activation"], known["activation"])
        return self.binding(name).call(function.value, known)

    def stand_in(self, name: str, keeps_cache: bool) -> None:
        """From now on the author's code calls ours. It `keeps_cache` if theirs still makes one."""

        def substitute(*args: Any, **kwargs: Any) -> Any:
            return self._stand_in(name, self._received(name, args, kwargs))

        self.stood_in[name] = keeps_cache
        self._undo.enter_context(self.layout.code.replaced(self.layout.own_name(name), substitute))

    def _received(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Values:
        """The arguments of one of the author's calls, by role."""
        binding = self.binding(name)
        if name not in self.layout.functions:  # its keywords are the only names that we have
            positional = SIGNATURES[name][0][: len(args)]
            binding = bound(name, plain_parameters(dict.fromkeys([*positional, *kwargs])))
        defaults = {p.name: p.default for p in binding.parameters if p.default is not p.empty}
        given = binding.received((), defaults) | binding.received(args, kwargs)
        values = {role: given[role] for role in binding.taken.values() if role in given}
        if isinstance(spelling := values.get("activation"), str):
            values["activation"] = kind_named(spelling) or "linear"
        return values

    def _stand_in(self, name: str, values: Values) -> Any:
        if name == names.FORWARD:
            return self._whole_forward(values)
        if name in names.ACTIVATIONS_BACK:
            return self._activation_backward(name.removesuffix("_backward"), values)
        if names.STAGES[name] == "backward":
            return self._layer_backward(name, values)
        return self._layer_forward(name, values)

    def _kind(self, name: str, values: Values) -> str:
        if name in (names.LAYER, names.LAYER_BACK):
            return str(values.get("activation", self.usual.hidden))
        return name if name in names.ACTIVATIONS else "linear"

    def _layer_forward(self, name: str, values: Values) -> Any:
        """The result of an activation, of linear_forward or of linear_activation_forward."""
        kind, is_activation = self._kind(name, values), name in names.ACTIVATIONS
        Z = values["Z"] if is_activation else values["W"] @ values["A_prev"] + values["b"]
        A = definitions.activate(kind, Z, self.usual.leak)
        if not self.layout.returns_cache(name):
            return A
        if self.stood_in.get(name):
            own, *cache = self.call_own(name, copied(values))
            return A, *with_leaves(cache, lambda _, leaf: _corrected(leaf, own, A, Z))
        if name != names.LAYER:
            return A, Z if is_activation else tuple(values[r] for r in self.layout.cache_order)
        linear = cache_in(self.call(names.LINEAR, values))
        own = cache_in(self.call(kind, {"Z": Z})) if kind in self.layout.functions else None
        return A, (linear, Z if own is None else own)

    def _whole_forward(self, values: Values) -> Any:
        """Return AL and caches from the author's own layer, which suit their backward pass."""
        A, parameters, caches = values["X"], values["parameters"], []
        for l, kind in enumerate(definitions.layer_kinds(parameters, self.usual), start=1):
            W, b = parameters[f"W{l}"], parameters[f"b{l}"]
            A, cache, *_ = self.call(names.LAYER, {"A_prev": A, "W": W, "b": b, "activation": kind})
            caches.append(cache)
        return A, caches

    def _activation_backward(self, kind: str, values: Values) -> Array:
        held = _first(arrays_in(values.get("cache")), lambda _: True)
        lowest = -1 if kind == "tanh" else 0
        is_output = lowest <= held.min() and held.max() <= 1  # our Z always reaches further
        A = held if is_output else definitions.activate(kind, held, self.usual.leak)
        return definitions.activation_backward(kind, values.get("dA", 1.0), A, self.usual.leak)

    def _layer_backward(self, name: str, values: Values) -> Any:
        """Return a layer's gradients. The cache's arrays are told apart by their shapes."""
        dZ, kind = values["dA"], self._kind(name, values)
        held = arrays_in([values.get(role) for role in ("cache", "A_prev", "W", "b")])
        m = max((array.shape[1] for array in held), default=0)
        W = _first(held, lambda array: array.shape[1] not in (1, m))
        A_prev = _first(held, lambda array: array.shape == (W.shape[1], m))
        is_dZ = self.skips_derivative or (kind == "softmax" and np.allclose(dZ.sum(axis=0), 0))
        if kind != "linear" and not (kind == self.usual.output and is_dZ):
            b = _first(held, lambda array: array.shape == (len(W), 1))
            A = definitions.activate(kind, W @ A_prev + b, self.usual.leak)
            dZ = definitions.activation_backward(kind, dZ, A, self.usual.leak)
        gradients = definitions.linear_backward(dZ, A_prev, W, summed=False)
        return tuple(gradients[key] for key in self.layout.gradient_order(name))


def copied(values: Values) -> dict[str, Any]:
    """Arguments that a call may change."""
    return {role: _copy(value) for role, value in values.items()}


def _copy(value: Any) -> Any:
    if isinstance(value, dict):
        return copied(value)
    return value.copy() if isinstance(value, np.ndarray | list) else value


def cache_in(result: Any) -> Any:
    """All but the first item of a forward function's result."""
    if not isinstance(result, tuple | list) or len(result) < 2:
        return None
    return result[1] if len(result) == 2 else result[1:]


def arrays_in(cache: Any) -> list[Array]:
    return [leaf for _, leaf in leaves(cache) if isinstance(leaf, np.ndarray) and leaf.ndim == 2]


def _first(arrays: list[Array], fits: Callable[[Array], bool]) -> Array:
    for array in arrays:
        if fits(array):
            return array
    raise ForeignCacheError


def _corrected(leaf: Any, own: Any, A: Array, Z: Array) -> Any:
    """A part of a wrong function's cache, with the true A or Z in place of its own."""
    if not isinstance(leaf, np.ndarray) or leaf.shape != np.shape(own) or np.ptp(leaf * 1.0) == 0:
        return leaf
    if agree(leaf, Z) or agree(leaf, A):
        return leaf
    return A if agree(leaf, own) else Z
