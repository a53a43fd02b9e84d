"""Make one call of a pair from a set of choices, and measure how far it gets."""

from __future__ import annotations

import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from inspect import Parameter
from types import FunctionType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from shapecheck.drivers.functions import Function
from shapecheck.drivers.names import words
from shapecheck.drivers.pairs import collaborators, layouts, offers
from shapecheck.drivers.pairs.finding import FunctionPair
from shapecheck.drivers.pairs.layouts import InputLayout, shape_of
from shapecheck.drivers.pairs.offers import DEFAULT, INPUT, LABELS, Offer
from shapecheck.gradients.layout import WEIGHT_NAME
from shapecheck.gradients.pairs.calls import PairCall, as_exception
from shapecheck.render.text import shape_text
from shapecheck.seeding import reseed

_SETTING_UP = re.compile(r"init\w*|build|setup|set|connect|compile|configure|call")
_OPTIMISER = re.compile("optimi[sz]er")
_DEEPEST = 2  # objects that are made for the constructors of others


class Slot(NamedTuple):
    """One thing to choose: a parameter, a key of a dict, a size, or whether to call a method."""

    function: str
    name: str


Choices = Mapping[Slot, Offer]


class BuildError(Exception):
    """A constructor or a method that sets the layer up raised `error`."""

    def __init__(self, error: Exception, done: int) -> None:
        self.error, self.done = error, done


@dataclass
class Space:
    """What all the calls of one pair share."""

    pair: FunctionPair
    seed: int

    def __post_init__(self) -> None:
        self.offers = cache(self._offers)

    def _offers(
        self, layout: InputLayout, function: Function, name: str, is_key: bool
    ) -> list[Offer]:
        every = (*function.parameters, *_keywords(function))
        listed = (p for p in every if p.name == name and not is_key)
        parameter = next(listed, None) or Parameter(
            "_".join(words(name)) or "key", Parameter.KEYWORD_ONLY
        )
        usage = None if is_key else function.usage(name)
        return offers.offers(self.pair, layout, function, parameter, usage)


@dataclass
class Builder:
    space: Space
    layout: InputLayout
    choices: Choices
    taken: dict[Slot, Offer] = field(default_factory=dict)
    offered: dict[Slot, list[Offer]] = field(default_factory=dict)
    texts: list[str] = field(default_factory=list)  # of the calls, to show

    def __post_init__(self) -> None:
        self.pair = self.space.pair
        gates = 4 if "lstm" in self.pair.words and not self.pair.has_gates_apart else 1
        usual = self.layout.sizes | {"k": 2 if "pool" in self.pair.words else 3, "g": gates}
        others = {"g": (1, 4, 3), "n": (1,), "H": (7, 8, 9), "k": (2, 3)}
        if self.pair.is_network:  # its layers may fit only the images of MNIST or CIFAR
            others["H"] = (28, 32)
        self.sizes = {
            name: self._choose(
                Slot("", name), [Offer("value", x) for x in (size, *others.get(name, ()))]
            ).what
            for name, size in usual.items()
        }
        self.sizes["W"] += self.sizes["H"] - usual["H"]
        self._done = 0

    def _choose(self, slot: Slot, offered: list[Offer]) -> Offer:
        self.offered[slot] = offered
        self.taken[slot] = self.choices.get(slot, offered[0])
        return self.taken[slot]

    def call(self) -> PairCall:
        """Return the call that the choices describe. Raises `BuildError`."""
        pair = self.pair
        reseed(self.space.seed)
        owner = self._layer(pair.owner) if pair.owner else None
        arguments, positional = self._arguments(pair.forward, 0)
        self.texts.append(_text(pair.forward.node.name, arguments))
        return pair.call(owner, arguments, positional)

    def _layer(self, kind: type) -> Any:
        layer = self._instance(kind, 0)
        for name in _unset(layer):  # a network tells each layer the shape of its input
            if shapes := offers.of_input_shape(name, self.pair, self.layout):
                self._fill(layer, name, shapes)
        for method in self.pair.outline.methods[kind].values():
            is_setup = any(map(_SETTING_UP.fullmatch, words(method.name)))
            is_setup &= method.name != "__init__" and self.pair.forward.name not in method.called
            if is_setup and not method.is_stub and method not in self.pair.functions:
                either = [Offer("value", False), Offer("value", True)]
                is_all = self._choose(Slot("", "set-up"), either).what
                if self._choose(Slot(method.title, ""), either).what != is_all:
                    self._run(getattr(layer, method.name), method, 0)
        for name in _unset(layer):
            if arrays := offers.of_attribute(name, self.pair, self.layout):
                self._fill(layer, name, [Offer("value"), *arrays])
            elif _OPTIMISER.search(name):
                offer = self._choose(Slot("", "optimiser"), [Offer("value")])
                setattr(layer, name, offer.what)
        return layer

    def _fill(self, layer: object, name: str, offered: list[Offer]) -> None:
        slot = Slot(type(layer).__name__, name)
        setattr(layer, name, self._made(slot, self._choose(slot, offered), self.pair.forward, 0))

    def _instance(self, kind: type, depth: int) -> Any:
        return self._run(kind, self.pair.outline.constructor(kind), depth)

    def _run(self, target: Any, function: Function | None, depth: int) -> Any:
        arguments, count = self._arguments(function, depth) if function else ({}, 0)
        self.texts += [] if depth else [_text(target.__name__, arguments)]
        items = list(arguments.items())
        try:
            made = target(*(value for _, value in items[:count]), **dict(items[count:]))
        except (Exception, SystemExit) as error:
            raise BuildError(as_exception(error), self._done) from None
        self._done += depth == 0 and isinstance(target, type)
        return made

    def _arguments(self, function: Function, depth: int) -> tuple[dict[str, Any], int]:
        """Return the arguments by name, and how many of the first are passed by position."""
        fixed = self._data(function) if function is self.pair.forward else {}
        found: dict[str, Any] = {} if function.parameters else dict.fromkeys(fixed)
        found = {name: self._made(Slot("", name), fixed[name], function, depth) for name in found}
        positional, sizes = len(found), set[Offer]()
        for index, parameter in enumerate(function.parameters):
            slot = Slot(function.title, parameter.name)
            offered = self.space.offers(self.layout, function, parameter.name, False)
            if offered[0] in sizes and offered[0].what == "n":  # the second size is the output's
                offered = sorted(offered, key=lambda offer: offer != Offer("size", "o"))
            offer = fixed.get(parameter.name) or self._choose(slot, offered)
            sizes.add(offer)
            if offer != DEFAULT:
                found[parameter.name] = self._made(slot, offer, function, depth)
                positional += positional == index and parameter.kind is not parameter.KEYWORD_ONLY
        for parameter in _keywords(function):
            slot = Slot(function.title, parameter.name)
            offered = self.space.offers(self.layout, function, parameter.name, False)
            found = found | self._made(slot, self._choose(slot, offered), function, depth)
        return found, positional

    def _data(self, forward: Function) -> dict[str, Offer]:
        """Return which parameter takes the input, and which takes a loss's labels."""
        names = [parameter.name for parameter in forward.parameters] or ["x"]
        if not self.pair.is_loss:
            inputs = [
                n
                for n in names
                if not WEIGHT_NAME.match(n) and not forward.usage(n).has("key") and n != "ctx"
            ]
            return {inputs[0]: INPUT} if inputs else {}
        output, labels = sorted(forward.required[:2], key=offers.is_labels)
        return dict(
            zip(
                (output, labels),
                (LABELS, INPUT) if self.layout.is_swapped else (INPUT, LABELS),
                strict=True,
            )
        )

    def setting(self, offer: Offer) -> Any:
        """Return the plain value or the size that an offer stands for, and None for any other."""
        if offer.kind in ("size", "sizes"):
            shape = shape_of(offer.what, self.sizes)
            return shape[0] if offer.kind == "size" else shape
        return offer.what if offer.kind == "value" else None

    def _made(self, slot: Slot, offer: Offer, function: Function, depth: int) -> Any:
        if offer.kind in ("value", "size", "sizes"):
            return self.setting(offer)
        if offer.kind == "object":
            return self._instance(offer.what, depth + 1) if depth < _DEEPEST else None
        if offer.kind == "below":
            return collaborators.LayerBelow(shape_of(offer.what, self.sizes))
        if offer.kind == "fields":
            keys = offer._replace(kind="keys")
            return SimpleNamespace(**self._made(slot, keys, function, depth))
        if offer.kind == "keys":
            slots = {key: Slot(f"{slot.function}({slot.name})", key) for key in offer.what}
            chosen = {
                k: self._choose(s, self.space.offers(self.layout, function, k, True))
                for k, s in slots.items()
            }
            return {
                key: self._made(slots[key], each, function, depth) for key, each in chosen.items()
            }
        # Each array has a stream of its own, so that it stays the same when another choice changes.
        return self._array(
            offer, np.random.default_rng([self.space.seed, zlib.crc32(slot.name.encode())])
        )

    def _array(self, offer: Offer, rng: np.random.Generator) -> Any:
        if offer.kind == "array":
            return rng.normal(size=shape_of(offer.what, self.sizes)) * (
                1 if offer.what == self.layout.axes else 0.5
            )
        if offer.kind == "tokens":
            return layouts.inputs(InputLayout(offer.what, "tokens"), self.sizes, rng)[()]
        if offer == INPUT:
            return layouts.inputs(self.layout, self.sizes, rng)
        if offer.what in ("labels", "classes"):
            layout = self.layout._replace(labels="classes") if offer != LABELS else self.layout
            return layouts.labels(layout, self.sizes, rng)
        return np.ones(shape_of(offer.what, self.sizes), dtype=int)  # a mask


def _unset(layer: object) -> list[str]:
    return [name for name, held in getattr(layer, "__dict__", {}).items() if held is None]


def _keywords(function: Function) -> list[Parameter]:
    """Return its `**kwargs`, if it has any."""
    starred = function.node.args.kwarg
    return [Parameter(starred.arg, Parameter.VAR_KEYWORD)] if starred else []


def _text(name: str, arguments: dict[str, Any]) -> str:
    def shown(value: Any) -> str:
        if isinstance(value, np.ndarray):
            return f"<{shape_text(value.shape)[1:-1].rstrip(',').replace(', ', '×')}>"
        if isinstance(value, dict):
            return "{" + ", ".join(f"{key!r}: {shown(item)}" for key, item in value.items()) + "}"
        if isinstance(value, SimpleNamespace):
            return _text("settings", vars(value))
        if isinstance(value, FunctionType):
            return "<a function>"
        is_plain = isinstance(value, int | float | str | tuple | None)
        return repr(value) if is_plain else f"{type(value).__name__}()"

    return f"{name}({', '.join(f'{key}={shown(value)}' for key, value in arguments.items())})"
