"""Each building block of the course's skeleton, called on its own beside the reference's.

Caches are opaque: a backward block is fed what the learner's own forward block made.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from shapecheck.audit import differences
from shapecheck.audit.bench import Bench, Outcome
from shapecheck.audit.reference import close
from shapecheck.discovery import (
    EXAMPLES,
    Function,
    LearnerError,
    UnboundError,
    activation_in,
    arrays,
    call_with,
    value_role,
)

_OFF = {"lambd": 0.0, "keep_prob": 1.0, "drop_prob": 0.0, "flag": False, "m": EXAMPLES}
N_PREV, N_L = 5, 3
COURSE_ACTIVATIONS = ("relu", "sigmoid")


def spellings_in(function: Function | None) -> list[str]:
    """The names of activations that a function's text holds, as the learner spells them."""
    texts = [x for x in function.literals if isinstance(x, str) and len(x) < 12] if function else []
    return list(dict.fromkeys(filter(activation_in, texts)))


def block_roles(function: Function) -> dict[str, str | None]:
    """A block's first unexplained argument is its input, whatever that is called."""
    roles = dict(zip((p.name for p in function.parameters), function.takes, strict=True))
    is_backward = function.role in ("backward", "slope")
    first = next(
        (n for n, r in roles.items() if r not in ("W", "b", "activation", "cache", *_OFF)), None
    )
    if first and (not is_backward or len(roles) > 1):
        roles[first] = "slope" if is_backward else "X"
    rest = [
        p.name
        for p in function.parameters
        if p.default is p.empty and roles[p.name] not in ("slope", "activation", "W", "b", *_OFF)
    ]
    if is_backward and len(rest) == 1:
        roles[rest[0]] = "cache"
    return roles


def call_block(
    bench: Bench,
    function: Function,
    known: Mapping[str, Any],
    target: Callable[..., Any] | None = None,
) -> Any:
    roles, values = block_roles(function), {}
    for parameter in function.parameters:
        role = roles[parameter.name] or ""
        if role in known:
            values[parameter.name] = known[role]
        elif role in _OFF:
            values[parameter.name] = _OFF[role]
        elif parameter.default is parameter.empty:
            raise UnboundError(function, parameter.name)
    try:
        with bench.outline.limited(function.name):
            return call_with(target or function.exposed, function, values)
    except Exception as error:
        raise LearnerError(None) from error


def first(result: Any) -> Any:
    return result[0] if isinstance(result, tuple | list) and result else result


def cache_in(result: Any) -> Any:
    if not isinstance(result, tuple) or len(result) < 2:
        return None
    return result[1] if len(result) == 2 else result[1:]


class Blocks:
    def __init__(
        self, bench: Bench, functions: dict[str, Function], spellings: dict[str, list[str]]
    ):
        """`spellings` has the activations that the whole forward and backward pass ask for."""
        self.bench, self.functions, self.spellings = bench, functions, spellings
        self.substitutes: dict[str, Callable[..., Any]] = {}
        self.summed: Function | None = None  # the block that leaves 1/m to its caller
        rng = bench.rng()
        self.A_prev = rng.standard_normal((N_PREV, EXAMPLES))
        self.W, self.b = rng.standard_normal((N_L, N_PREV)) / 2, rng.standard_normal((N_L, 1))
        self.dA = rng.standard_normal((N_L, EXAMPLES))
        self.Z = bench.reference.module.linear_forward(self.A_prev, self.W, self.b)[0]

    def probe(self, name: str) -> Outcome:
        function = self.functions[name]
        if name == "linear_forward":
            return self._layer_forward(function, "linear" if not self._activates(function) else "")
        if name == "linear_backward":
            return self._layer_backward(function, "linear", "linear_forward")
        if name.startswith("linear_activation"):
            for spelling in self.spellings[name.rpartition("_")[2]]:
                outcome = (
                    self._layer_forward(function, spelling)
                    if name.endswith("forward")
                    else self._layer_backward(function, spelling, "linear_activation_forward")
                )
                if outcome.errors:
                    return outcome
            return Outcome()
        if name == "softmax_backward":
            with suppress(LearnerError):  # its caller may put the labels into its cache
                return self._activation_backward(function, "softmax")
            raise UnboundError(function, "its cache")
        if name.endswith("_backward"):
            return self._activation_backward(function, name.removesuffix("_backward"))
        A = first(call_block(self.bench, function, {"X": self.Z.copy()}))
        return differences.in_activation(self.bench, function, name, self.Z, A)

    def call(self, name: str, known: Mapping[str, Any]) -> Any:
        return call_block(self.bench, self.functions[name], known, self.substitutes.get(name))

    def _activates(self, function: Function) -> bool:
        return any(f.activation for f in self.bench.outline.reach(function))

    def _inputs(self, activation: str) -> dict[str, Any]:
        return {
            "X": self.A_prev.copy(),
            "W": self.W.copy(),
            "b": self.b.copy(),
            "activation": activation,
        }

    def _layer_forward(self, function: Function, spelling: str) -> Outcome:
        kind = activation_in(spelling) or spelling
        if not kind:
            raise UnboundError(function, "its activation")
        result = call_block(self.bench, function, self._inputs(spelling))
        expected = self.bench.reference.activate(kind, self.Z)
        if close(first(result), expected) or (
            kind == "leaky_relu" and differences.leak_of(first(result), self.Z)
        ):
            return self._cache(function, cache_in(result))
        return differences.in_layer(
            self.bench, function, spelling, first(result), expected, self.Z, self.b
        )

    def _cache(self, function: Function, cache: Any) -> Outcome:
        """The backward block can only work from a cache that holds this layer's input."""
        partner = self.functions.get(
            next(n for n, f in self.functions.items() if f is function).replace(
                "forward", "backward"
            )
        )
        needs_all = (
            partner
            and list(block_roles(partner).values()).count("cache") == 1
            and len(partner.parameters) <= 3
        )
        held = [value for _, value in arrays(cache)]
        for name, value in {"A_prev": self.A_prev, "W": self.W}.items():
            if needs_all and held and not any(close(other, value) for other in held):
                advice = "the backward step needs the layer's input, its W and its b"
                return self.bench.fault(
                    "incomplete-cache", f"the cache of {function!r} lacks {name}", function, advice
                )
        return Outcome()

    def _cache_for(self, forward: str, spelling: str) -> Any:
        if forward in self.functions:
            cache = cache_in(self.call(forward, self._inputs(spelling)))
            if cache is not None:
                return cache
        if forward == "linear_forward":
            return self.A_prev.copy(), self.W.copy(), self.b.copy()
        raise UnboundError(self.functions[forward.replace("forward", "backward")], "its cache")

    def _layer_backward(self, function: Function, spelling: str, forward: str) -> Outcome:
        reference, kind = self.bench.reference, activation_in(spelling) or spelling
        if kind in ("softmax", "leaky_relu"):
            return Outcome()  # its slope is the author's to choose, or to leave to the cost
        known = {
            "slope": self.dA.copy(),
            "cache": self._cache_for(forward, spelling),
            "activation": spelling,
        }
        result = call_block(self.bench, function, known)
        dZ = reference.backward(kind, self.dA, self.Z)
        expected = reference.module.linear_backward(
            dZ, reference.module.LinearCache(self.A_prev, self.W, self.b)
        )
        true = dict(zip(("dA_prev", "dW", "db"), expected, strict=True))
        found = gradients_in(function, result)
        if found is None:
            raise UnboundError(function, "its results")
        if all(close(found[name], true[name] * EXAMPLES) for name in ("dW", "db")):
            self.summed = self.summed or function
            found |= {name: found[name] / EXAMPLES for name in ("dW", "db")}
        return differences.in_gradients(self.bench, function, spelling, found, true, self.dA, dZ)

    def _activation_backward(self, function: Function, kind: str) -> Outcome:
        reference = self.bench.reference
        A = reference.activate(kind, self.Z)
        own = cache_in(self.call(kind, {"X": self.Z.copy()})) if kind in self.functions else None
        takes_dA = "slope" in block_roles(function).values()
        dA = self.dA if takes_dA else np.ones_like(self.dA)
        caches = [own] if own is not None and takes_dA else [self.Z, A]
        results = [
            call_block(
                self.bench,
                function,
                {"slope": dA.copy(), "cache": np.copy(c) if isinstance(c, np.ndarray) else c},
            )
            for c in caches
        ]
        results = [np.asarray(r, float) if isinstance(r, np.ndarray) else r for r in results]
        if any(close(result, reference.backward(kind, dA, self.Z)) for result in results):
            return Outcome()
        return differences.in_slope(self.bench, function, kind, self.Z, dA, results[0])


def gradient_order(function: Function) -> list[str]:
    """The order in which a backward block returns dA_prev, dW and db."""
    kinds = [
        value_role((name or "").removeprefix("d").removeprefix("_")) for name in function.returns
    ]
    order = [{"W": "dW", "b": "db"}.get(kind or "", "dA_prev") for kind in kinds]
    return order if sorted(order) == ["dA_prev", "dW", "db"] else ["dA_prev", "dW", "db"]


def gradients_in(function: Function, result: Any) -> dict[str, Any] | None:
    if result is None:
        raise LearnerError(None, "function-raised", "returns nothing")
    if not isinstance(result, tuple | list) or len(result) != 3:
        return None
    return dict(zip(gradient_order(function), result, strict=True))
