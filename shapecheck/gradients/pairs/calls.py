"""One call of a forward pass and its backward pass, which can be repeated on other values."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from shapecheck.gradients.kinds import is_only_decay
from shapecheck.gradients.layout import WEIGHT_NAME
from shapecheck.gradients.nested import Array, Arrays, floats_in
from shapecheck.gradients.pairs import results
from shapecheck.gradients.state import State
from shapecheck.seeding import preserved_generators, reseed

Function = Callable[..., Any]
Pass = Literal["forward", "backward"]
# Hears of the live arrays: the "sources", "outputs", "upstream" and "claims", in that order.
Listener = Callable[[str, Arrays], None]
_SHARED = re.compile(r"(?i)(w\w{0,3}|b\w?|\w*(weight|bias|gamma|beta|kernel|filter)\w*)$")


class Given(NamedTuple):
    """What one parameter of a backward pass is given."""

    kind: Literal[
        "upstream", "labels", "part", "result", "argument", "shape", "softmax", "kept", "value"
    ]
    key: Any = None  # the index of a part of the result, a name, or the value


Binding = dict[str, Given]


@dataclass(frozen=True, eq=False)
class PairCall:
    forward: Function
    backward: Function | None  # None where the forward pass returns a loss and its gradients
    arguments: dict[str, Any]  # by name, in order
    positional: int  # how many of them are passed by position
    returned: tuple[str | None, ...] = ()  # the forward pass's own names for its results
    set_elsewhere: frozenset[str] = frozenset()  # attributes that code outside the class changes
    shown: Mapping[str, Given] = field(default_factory=dict)  # what its author gives the backward
    # All the values that can make a difference, for a parameter of the backward that is no number.
    settings: Mapping[str, tuple[bool | None, ...]] = field(default_factory=dict)


class Earlier(NamedTuple):
    """A call that comes before the one that is judged."""

    arguments: Arrays  # those that differ
    upstream: float  # every element of its upstream gradient


class RaisedError(Exception):
    """One of the passes raised `error`."""

    def __init__(self, where: Pass, error: Exception) -> None:
        self.where, self.error = where, error


def as_exception(error: Exception | SystemExit) -> Exception:
    """Return the error itself, or one for the `exit()` with which a layer refuses its input."""
    if isinstance(error, Exception):
        return error
    return RuntimeError("it calls exit()").with_traceback(error.__traceback__)


class Claim(NamedTuple):
    """An array that the backward pass returned or changed, and that may be a gradient."""

    kind: Literal["returned", "stored", "applied", "inner"]
    path: str
    value: Array  # of an applied one, the change
    name: str | None = None  # the local variable that held it
    constant: Array | None = None  # the part that does not come from the upstream gradient

    def is_decay_of(self, weights: Array) -> bool:
        """Return whether it is a multiple of the weights, whatever is sent back."""
        is_constant = self.constant is not None and not self.value.any()
        return is_constant and is_only_decay(np.asarray(self.constant), weights)


@dataclass
class PassResults:
    parts: list[Any]  # of the forward pass's result
    outputs: Arrays  # copies of the arrays among those, by paths such as "0" and "1[2]"
    kept: dict[str, Any] = field(default_factory=dict)  # the attributes that it set
    overwritten: set[str] = field(default_factory=set)  # by the forward pass: they are no weights
    claims: dict[str, Claim] = field(default_factory=dict)


# The binding, and what is sent: each output's upstream gradient, or else the "labels".
Plan = Callable[[PassResults], tuple[Binding, Mapping[str, Any]]]


class Passes:
    """Runs a call as often as need be, each time from the same state and with the same draws."""

    def __init__(self, call: PairCall, seed: int) -> None:
        self.call, self.seed = call, seed
        self._arguments = dict(call.arguments)
        self._functions = tuple(filter(None, (call.forward, call.backward)))
        self.state = State({**self._arguments, "": self._arguments}, self._functions)
        self.sources = {
            path: array
            for path, array in self.state.arrays.items()
            if array.dtype.kind == "f" and array.size and np.isfinite(array).all()
        }

    @cached_property
    def main(self) -> str | None:
        """Return the layer's input among the sources, or None if that holds no floats."""
        for name, value in self._arguments.items():
            if isinstance(value, np.ndarray | list) and not WEIGHT_NAME.match(name):
                return name if name in self.sources else None
            inner = [path for path in self.sources if path.startswith(f"{name}['")]
            if len(inner) == 1 and not _SHARED.match(inner[0].split("'")[1]):
                return inner[0]  # an array beside its sizes
        return None

    def is_weight(self, path: str) -> bool:
        """Return whether all examples share it, as far as its place or its name tells."""
        is_shared = not self.is_argument(path) or "['" in path or bool(_SHARED.match(path))
        return is_shared and path != self.main

    def is_argument(self, path: str) -> bool:
        return path.partition("[")[0].partition(".")[0] in self._arguments

    def forward(self, point: Arrays, draw: int = 0) -> PassResults:
        with self._from(point, draw):
            return self._forward()[0]

    def both(
        self,
        point: Arrays,
        plan: Plan,
        *,
        earlier: Earlier | None = None,
        listener: Listener | None = None,
        with_locals: bool = False,
    ) -> PassResults:
        """Return what both passes give.

        Args:
            plan: Says, once the forward pass has run, how to call the backward pass.
            earlier: A call that is made first.
            with_locals: Also name the claims, and add the backward pass's local variables.
        """
        hear = listener or (lambda event, arrays: None)
        with self._from(point, 0) as copies:
            if earlier is not None:
                self._earlier_call(earlier, plan)
            hear("sources", {path: copies[path] for path in self.sources})
            outcome, result = self._forward(hear)
            held = self._held()
            outcome.overwritten = {
                path
                for path in self.sources
                if not self.is_argument(path)
                and not _is_same(held.get(path), (self.sources | point)[path])
            }
            before = {path: (array, array.copy()) for path, array in held.items()}
            binding, sent = plan(outcome)
            with results.local_arrays(with_locals) as variables:
                returned = self._backward(self._arguments, outcome, result, binding, sent, hear)
            arrays, after = floats_in(returned, "result"), self._held()
            outcome.claims = _claims(arrays, before, after, variables)
            hear("claims", arrays | after)
            return outcome

    def made_on_first_call(self) -> dict[str, Any]:
        """Return what the first forward pass sets, if a second one keeps any of its arrays."""
        attributes = results.attributes_of(self.call.forward)
        if self.main not in self._arguments or not self.main or not attributes:
            return {}
        with self._from({}, 0):
            fresh = dict(attributes)
            self._forward()
            first = results.newly_set(attributes, fresh)
            started = {name: np.copy(v) for name, v in first.items() if isinstance(v, np.ndarray)}
            self._forward(arguments=self._arguments | {self.main: self.sources[self.main] / 2})
            kept = {
                name: value
                for name, value in first.items()
                if attributes.get(name) is value
                and (name not in started or _is_same(value, started[name]))
            }
        # Running averages start beside the weights, and change with every call.
        return started | kept if floats_in(kept) else {}

    @contextmanager
    def _from(self, point: Arrays, draw: int) -> Iterator[Arrays]:
        own = self.state.generators
        with preserved_generators(own) if own else nullcontext(), np.errstate(all="ignore"):
            reseed(self.seed + draw, own)
            with self.state.on_copies(point) as copies:
                yield copies

    def _held(self) -> Arrays:
        arrays = State(self._arguments, self._functions).arrays
        return {path: a for path, a in arrays.items() if a.dtype.kind == "f" and a.size}

    def _earlier_call(self, earlier: Earlier, plan: Plan) -> None:
        arguments = self._arguments | earlier.arguments
        outcome, result = self._forward(arguments=arguments)
        sent = {path: np.full(a.shape, earlier.upstream) for path, a in outcome.outputs.items()}
        self._backward(arguments, outcome, result, plan(outcome)[0], sent, None)
        reseed(self.seed, self.state.generators)

    def _forward(
        self, hear: Listener | None = None, arguments: dict[str, Any] | None = None
    ) -> tuple[PassResults, Any]:
        items, count = list((arguments or self._arguments).items()), self.call.positional
        before = dict(results.attributes_of(self.call.forward))
        try:
            result = self.call.forward(*(v for _, v in items[:count]), **dict(items[count:]))
        except (Exception, SystemExit) as error:
            raise RaisedError("forward", as_exception(error)) from None
        parts = list(result) if results.has_parts(result) else [result]
        kept = results.newly_set(results.attributes_of(self.call.forward), before)
        if result is None or result is getattr(self.call.forward, "__self__", self.call.forward):
            parts = results.stored_output(kept)
        live = {
            path: array
            for index, part in enumerate(parts)
            if index == 0 or not results.is_cache(part)
            for path, array in floats_in(part, str(index)).items()
        }
        if hear:
            hear("outputs", live)
        return PassResults(parts, {path: np.array(a) for path, a in live.items()}, kept), result

    def _backward(
        self,
        arguments: dict[str, Any],
        outcome: PassResults,
        result: Any,
        binding: Binding,
        sent: Mapping[str, Any],
        hear: Listener | None,
    ) -> Any:
        if self.call.backward is None:
            return outcome.parts[1:]
        upstream: Arrays = {}

        def value(kind: str, key: Any) -> Any:
            if kind == "upstream":
                made = results.shaped_like(outcome.parts[key], str(key), sent)
                upstream.update(floats_in(made, str(key)))
                return made
            if kind == "labels":
                return sent["labels"].copy()
            if kind == "value":
                return deepcopy(key)  # an optimiser must start afresh in each call
            if kind == "softmax":
                exps = np.exp(arguments[key]) if np.ndim(arguments[key]) else np.ones(1)
                return exps / exps.sum(-1, keepdims=True)
            if kind == "shape":
                return np.shape(arguments[key])
            if kind == "result":
                return result
            held: Any = {"part": outcome.parts, "kept": outcome.kept, "argument": arguments}[kind]
            return held.get(key) if kind == "kept" else held[key]

        values = {name: value(*given) for name, given in binding.items()}
        if hear:
            hear("upstream", upstream)
        named = {name[1:]: values.pop(name) for name in binding if name.startswith("=")}
        try:
            return self.call.backward(*values.values(), **named)
        except (Exception, SystemExit) as error:
            raise RaisedError("backward", as_exception(error)) from None


def _claims(
    returned: Arrays,
    before: dict[str, tuple[Array, Array]],
    after: Arrays,
    variables: dict[int, tuple[str, Array]],
) -> dict[str, Claim]:
    found: dict[str, Claim] = {}
    copies = {id(array): copy for array, copy in before.values()}
    for path, array in returned.items():
        name = variables.get(id(array), (None,))[0]
        found[path] = Claim("returned", path, np.array(array), name)
    for path, array in after.items():
        old = before[path][1] if path in before else None
        if _is_same(copies.get(id(array)), array) and (old is None or _is_same(old, array)):
            continue
        found[path] = Claim("stored", path, np.array(array))
        if old is not None and old.shape == array.shape:
            found[f"change of {path}"] = Claim("applied", path, np.asarray(array - old))
    for index, (name, array) in enumerate(variables.values()):
        found[f"{name} {index}"] = Claim("inner", name, np.array(array), name)
    return found


def _is_same(one: Array | None, other: Array) -> bool:
    return one is not None and one.shape == other.shape and bool((one == other).all())
