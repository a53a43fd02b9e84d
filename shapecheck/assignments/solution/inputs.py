"""Values for a function's arguments, drawn from their hints."""

from __future__ import annotations

import itertools
import math
from collections import abc, namedtuple
from collections.abc import Mapping, Sequence
from types import MappingProxyType, SimpleNamespace
from typing import Any, Literal, NamedTuple, get_args, get_origin

import numpy as np

from shapecheck.assignments.solution.domains import ArraySlot, Domain, fill
from shapecheck.findings import Shape, UsageError
from shapecheck.shapes import nodes
from shapecheck.shapes.arrays import ArrayHint
from shapecheck.shapes.matching import Sizes
from shapecheck.shapes.network_hints import NetworkHint, NetworkPart
from shapecheck.shapes.spec import Axis, Computed, Fixed, Named, Variadic

_DTYPES = ("float64", "int64", "bool", "float32", "int32", "uint8", "int16", "int8", "float16")
_STRIDE = 7919  # a prime, so that the first few cases spread over all combinations of options
_SMALLEST = 3  # with two examples, many a wrong formula is right
_ITEMS = 4  # in a list of any length: as layer sizes, that is three layers
_MOST_CHOICES = 4  # of a range of whole numbers, up to which each one is tried
_EXTREME = 1000.0
_MOST_NUMBERS = 100_000  # in one argument


class NoSuchCaseError(Exception):
    """These sizes make no sense for this function."""


class Style(NamedTuple):
    """What kind of case is wanted."""

    number: int = 0  # chooses the options
    square: bool = False  # all sizes are equal
    one: str | None = None  # this size is 1
    defaults: bool = False  # no argument that has a default is passed
    growth: int = 0  # makes sizes large enough to show a distribution
    is_extreme: bool = False  # numbers are large enough to overflow an exponential
    is_repeated: bool = False  # a method is called for the second time
    given: Mapping[str, Any] = MappingProxyType({})  # the instructor's own arguments


class Draw:
    """The sizes, options and numbers of one case."""

    def __init__(self, rng: np.random.Generator, pool: int, style: Style) -> None:
        """The first `pool` sizes come in a random order."""
        self.rng, self.style, self.sizes = rng, style, Sizes()
        self.given: dict[str, Any] = dict(style.given)  # so that a backward's x is its forward's
        self.options: dict[str, Any] = {}
        self.instances: dict[str, Any] = {}  # by class, so that all methods get the same weights
        self.combinations = 1  # of the options met so far
        self._number = style.number * _STRIDE
        shuffled = (_SMALLEST + rng.permutation(pool)).tolist()
        distinct = itertools.chain(shuffled, itertools.count(_SMALLEST + pool))
        sizes = itertools.repeat(4) if style.square else distinct
        self._unused = (size + (size - 2) * style.growth for size in sizes)
        self._layers: list[int] = []
        self._drawn: list[str] = []

    @property
    def count(self) -> int:
        """How many sizes it has drawn. Those that follow from others are not among them."""
        return len(self._drawn)

    def option(self, name: str, choices: Sequence[Any]) -> Any:
        """One of the choices. Successive cases go through every combination."""
        self.options[name] = self._pick(choices)
        return self.options[name]

    def size(self, name: str) -> int:
        if name not in self.sizes:
            self._drawn.append(name)
            self.sizes[name] = 1 if name == self.style.one else next(self._unused)
        return int(self.sizes[name])

    def value(
        self, node: nodes.HintNode, name: str, domains: Mapping[nodes.HintNode, Domain]
    ) -> Any:
        return self._value(node, name, domains, None)

    def _value(
        self,
        node: nodes.HintNode,
        name: str,
        domains: Mapping[nodes.HintNode, Domain],
        domain: Domain | None,
    ) -> Any:
        domain = domains.get(node, domain)

        def inner(part: nodes.HintNode, key: object) -> Any:
            return self._value(
                part, key if isinstance(key, str) else f"{name}[{key}]", domains, domain
            )

        match node:
            case nodes.Array():
                return self._array(node.hint, domain)
            case NetworkHint() if node.part is not NetworkPart.Caches:
                return self._network("d" * (node.part is NetworkPart.Gradients), domain)
            case nodes.Either():
                return inner(self._pick(node.options), name)
            case nodes.Tuple(named=None):
                return tuple(inner(item, place) for place, item in enumerate(node.items))
            case nodes.Tuple():
                fields = node.named._fields
                return namedtuple("Record", fields)(*map(inner, node.items, fields))
            case nodes.RecordHint():
                record = {key: inner(part, key) for key, part in node.fields.items()}
                return record if node.keyed else SimpleNamespace(**record)
            case nodes.Each(key=nodes.HintNode() as key):
                return {k: inner(node.item, place) for place, k in enumerate(_keys(key))}
            case nodes.Each() if node.container is tuple or issubclass(list, node.container):
                items = [inner(node.item, place) for place in range(_ITEMS)]
                return tuple(items) if node.container is tuple else items
            case nodes.Plain():
                return self._plain(node, name, domain)
        raise _cannot_make(name, node)

    def _pick(self, options: Sequence[Any]) -> Any:
        self._number, index = divmod(self._number, len(options))
        self.combinations *= len(options)
        return options[index]

    def _plain(self, node: nodes.Plain, name: str, domain: Domain | None) -> Any:
        hint = node.hint
        if hint is bool or get_origin(hint) is Literal:
            return self.option(name, get_args(hint) or (True, False))
        if hint is int and domain and domain.kind == "between":
            choices = range(math.ceil(domain.low), math.floor(domain.high) + 1)
            if 0 < len(choices) <= _MOST_CHOICES:
                return self.option(name, choices)
        if hint is int and domain is None:
            if name.isidentifier():
                return self.size(name)
            return self.options.setdefault(name, next(self._unused))  # an item of a list
        if hint in (int, float):
            return hint(fill(domain, self._place((), (), hint is int), self.rng))
        if hint is type(None):
            return None
        if hint is np.random.Generator:
            return self.rng  # only its kind is sent
        raise _cannot_make(name, node)

    def _array(self, hint: ArrayHint, domain: Domain | None) -> Any:
        dtype = next((np.dtype(d) for d in _DTYPES if hint.allows_dtype(np.dtype(d))), None)
        if dtype is None:
            raise UsageError(f"arrays of {hint.dtype_name} cannot be made; use Float, Int or Bool")
        shape = tuple(size for axis in hint.axes for size in self._sides(axis))
        domain = Domain("binary") if dtype.kind == "b" and domain is None else domain
        place = self._place(shape, hint.axes, dtype.kind != "f")
        if math.prod(shape) > _MOST_NUMBERS and self.style.growth:
            raise NoSuchCaseError("its arrays would be too large")
        is_extreme = self.style.is_extreme and domain is None and dtype.kind == "f"
        return np.array(fill(domain, place, self.rng) * (_EXTREME if is_extreme else 1), dtype)

    def _place(self, shape: Shape, axes: Sequence[Axis], whole: bool) -> ArraySlot:
        def position(name: str) -> int:
            for place, axis in enumerate(axes):
                if name == (str(axis.size) if isinstance(axis, Fixed) else axis.name):
                    is_late = any(isinstance(earlier, Variadic) for earlier in axes[:place])
                    return place + (len(shape) - len(axes)) * is_late
            raise UsageError(f"a domain names the axis {name}, which its array does not have")

        def classes(name: str) -> int:
            if (count := int(name) if name.isdecimal() else self.size(name)) < 2:
                raise NoSuchCaseError("there must be two classes or more")
            return count

        return ArraySlot(shape, whole, position, classes)

    def _sides(self, axis: Axis) -> Shape:
        match axis:
            case Fixed(size):
                return (size,)
            case Named(name):
                return (self.size(name) if name else next(self._unused),)
            case Variadic(name):
                key = f"*{name or ''}"
                if key not in self.sizes:
                    self.sizes[key] = (next(self._unused), next(self._unused))
                return tuple(self.sizes[key])
        assert isinstance(axis, Computed)
        size = axis.value({name: self.size(name) for name in sorted(axis.size_names)}, self.given)
        if not isinstance(size, int) or size < 1:
            raise NoSuchCaseError(f"the size {axis.name} comes to {size}")
        return (size,)

    def _network(self, prefix: str, domain: Domain | None) -> dict[str, Any]:
        """Weights of He's scale, so that no unit saturates."""
        if not self._layers:
            hidden = self._sides(Variadic("hidden_layers"))
            self._layers = [self.size("n_x"), *hidden, self.size("n_y")]
        arrays = {}
        for layer, (n_prev, n) in enumerate(itertools.pairwise(self._layers), 1):
            for letter, shape in (("W", (n, n_prev)), ("b", (n, 1))):
                numbers = fill(domain, self._place(shape, (), whole=False), self.rng)
                arrays[f"{prefix}{letter}{layer}"] = numbers / (1 if domain else np.sqrt(n_prev))
        return arrays


def _keys(node: nodes.HintNode) -> abc.Sequence[Any]:
    hint = getattr(node, "hint", str)
    return get_args(hint) or ((1, 2) if hint is int else ("W", "b"))


def _cannot_make(name: str, node: nodes.HintNode) -> UsageError:
    return UsageError(
        f"no value can be made for {name}, of type {node.text}; give it a default, or a hint such "
        'as Float[ndarray, "n m"], float, Literal["relu", "tanh"], a TypedDict or Parameters'
    )
