"""Put a network together from layer classes, for a file that never does so itself."""

import inspect
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle, pairwise
from typing import Any

from shapecheck.discovery.binding import UnboundError, call_with, invented
from shapecheck.discovery.board import numbers, pair_gradients
from shapecheck.discovery.outline import Function, Outline
from shapecheck.discovery.slots import path_role, write
from shapecheck.discovery.vocabulary import activation_in, value_role
from shapecheck.source import UNKNOWN

_ELEMENTWISE = ("tanh", "relu", "leaky_relu", "sigmoid")


class Chain:
    """The plainest container, for layers that come without one. Its cost is the squared error."""

    def __init__(self, layers: list[Any], calls: list[dict[str, Function]]) -> None:
        self.layers, self._calls = layers, calls

    def train(self, X: Any, Y: Any, learning_rate: float) -> None:
        output = X
        for layer, calls in zip(self.layers, self._calls, strict=True):
            output = _pass(layer, calls["forward"], output, learning_rate)
        error = output - Y
        for layer, calls in zip(self.layers[::-1], self._calls[::-1], strict=True):
            error = _pass(layer, calls["backward"], error, learning_rate)
        for layer, calls in zip(self.layers, self._calls, strict=True):
            if "update" in calls:
                _pass(layer, calls["update"], learning_rate, learning_rate)
            elif len(calls["backward"].parameters) == 1:
                _descend(layer, learning_rate)


Chain.__module__ = "assembled"  # so that its layers are looked into, as a learner's object is
CHAIN_TRAINER = Function("train", Chain.train, None, None, Chain)  # type: ignore[arg-type]


def _descend(layer: Any, rate: float) -> None:
    """For a layer that only stores its gradients, and leaves the step to someone else."""
    kept = {(0, *path): value for path, value in numbers(layer).items()}
    weights = {path: value for path, value in kept.items() if path_role(path) in ("W", "b")}
    slopes = {path[1:]: value for path, value in kept.items() if path_role(path) == "slope"}
    pairs = pair_gradients(weights, slopes)
    if len(pairs) < len(weights):
        raise UnboundError(type(layer).__name__, "the gradients in an update")
    write([layer], {path: weights[path] - rate * slopes[slope] for path, slope in pairs.items()})


def _pass(layer: Any, method: Function, value: Any, rate: float) -> Any:
    required = [
        p.name for p in method.parameters if p.default is p.empty or p is method.parameters[0]
    ]
    if any(value_role(name) not in ("rate", "weak_rate") for name in required[1:]):
        raise UnboundError(method, required[-1])
    return getattr(layer, method.name)(*[value, rate][: len(required)])


class Assembly:
    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        layers = [kind for kind in outline.classes if self._is_layer(kind)]
        bases = {base for kind in layers for base in kind.__mro__[1:]}
        self.dense = next((kind for kind in layers[::-1] if self._makes_weights(kind)), None)
        self._activations: list[Callable[[], Any]] = [
            kind
            for kind in layers
            if activation_in(kind.__name__) in _ELEMENTWISE and not self._needs(kind)
        ]
        wrappers = [k for k in layers if len(self._needs(k)) == 2 and not self._makes_weights(k)]
        if wrappers and not (self._activations and wrappers[-1] in bases):
            self._activations += [
                partial(wrappers[-1], *pair) for pair in self._pairs(_ELEMENTWISE)
            ]

    def methods(self, kind: type) -> dict[str, Function]:
        roles = ("forward", "backward", "update")
        return {f.role: f for f in self.outline.members(kind)[::-1] if f.role in roles and f.role}

    def _is_layer(self, kind: type) -> bool:
        found = self.methods(kind)
        takes_labels = any("Y" in f.takes for f in self.outline.members(kind))
        return {"forward", "backward"} <= found.keys() and not takes_labels

    def _constructor(self, kind: type) -> Function | None:
        return next((f for f in self.outline.members(kind) if f.name == "__init__"), None)

    def _needs(self, kind: type) -> list[str]:
        function = self._constructor(kind)
        return [p.name for p in function.parameters if p.default is p.empty] if function else []

    def _makes_weights(self, kind: type) -> bool:
        function = self._constructor(kind)
        names = function.mentions if function else set()
        is_dense = not any(
            word in kind.__name__.lower() for word in ("conv", "norm", "rnn", "lstm")
        )
        draws = any(
            f.mentions & {"random", "zeros", "ones", "randn"}
            for f in self.outline.reach_from(filter(None, [function]))
        )
        return is_dense and draws and len(self._needs(kind)) >= 2 and "W" in map(value_role, names)

    def _pairs(self, kinds: tuple[str | None, ...]) -> Iterator[tuple[Any, Any]]:
        """A function with its derivative, whose name starts or ends with its own."""
        functions = self.outline.members(None)
        for function in functions:
            if function.activation in kinds and function.role in ("activation", "cost"):
                slopes = [f for f in functions if f.role == "slope" and function.name in f.name]
                yield from ((function.exposed, slope.exposed) for slope in slopes[:1])

    def layers(self, known: dict[str, Any]) -> list[Any]:
        dense, function = self.dense, self.dense and self._constructor(self.dense)
        assert dense
        assert function
        first, second, *rest = self._needs(dense)
        if value_role(first) == "n_y" or value_role(second) == "n_x":
            first, second = second, first
        settings = {name: invented(self.outline, function, name, known["n_y"]) for name in rest}
        for name in (name for name, value in settings.items() if value is UNKNOWN):
            raise UnboundError(function, name)
        layers, activations = [], cycle(self._activations)
        for n_prev, n_l in pairwise(known["dims"]):
            layers.append(call_with(dense, function, {first: n_prev, second: n_l, **settings}))
            layers += [next(activations)()] if self._activations else []
        return layers[: -1 if self._activations else None]  # a last ReLU could be dead

    def chain(self, known: dict[str, Any]) -> Chain:
        layers = self.layers(known)
        return Chain(layers, [self.methods(type(layer)) for layer in layers])

    def container(self, kind: type, known: dict[str, Any]) -> Any:
        """The author's own container, given its layers at once or one by one, and then its loss."""
        layers, members = self.layers(known), self.outline.members(kind)
        loss = next(
            (pair for pair in self._pairs((None,)) if "entropy" not in pair[0].__name__), ()
        )
        add = next((f for f in members if f.name.startswith(("add", "append"))), None)
        needs, function = self._needs(kind), self._constructor(kind)
        takes_any = function and function.value.__code__.co_flags & inspect.CO_VARARGS
        if takes_any:
            model = kind(*layers)
        else:
            model = kind(*[layers][: len(needs) % 2], *loss[: len(needs) // 2 * 2])
            for layer in layers if add and not len(needs) % 2 else ():
                getattr(model, add.name)(layer) if add else None
        for method in members:
            names = [p.name for p in method.parameters]
            if (
                loss
                and method is not function
                and len(names) == 2
                and all("loss" in n or "cost" in n for n in names)
            ):
                getattr(model, method.name)(*loss)
        return model
