"""The functions that may be a forward pass and its backward pass. Running them confirms it."""

from __future__ import annotations

import ast
import inspect
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from shapecheck.drivers.crashes import TracebackEntry, traceback_in
from shapecheck.drivers.functions import Function
from shapecheck.drivers.names import words
from shapecheck.drivers.outline import Outline
from shapecheck.gradients.pairs.binding import UPSTREAM
from shapecheck.gradients.pairs.calls import Given, PairCall
from shapecheck.source.syntax import called_name, identifier

# Each in the order of preference.
_FORWARD = (
    r"(feed)?for?(w.rd)s?(prop\w*|pass)?|fwd|fprop|fw|ff",
    r"call|function|func|fn|f|activate|activation|loss|cost|predict|output|evaluate|value|apply|run",
)
_BACKWARD = (
    r"back(w.rd)s?(prop\w*|pass)?|back(prop\w*|pass)?|bwd|bprop|bw|bp|bptt",
    r"grad|gradient|deriv\w*|prime|delta|diff|df|d",
)
_SHORTEST_STEM = 4
_SETTING = re.compile(r"^(lr|alpha|wd|reg)$|rate|momentum|decay")
_FILLER = re.compile(r"pass|prop\w*|feed|get|cal(c\w*)?|compute|do")
_LOSS = re.compile(r"loss|cost|entropy|^mse|hinge|criterion|^n?ll|^b?ce$|error")
_MATHEMATICS = {"dot", "matmul", "einsum", "multiply", "sum", "where", "outer", "reshape", "at"}
_MATHEMATICS |= {"correlate2d", "convolve2d", "tensordot", "mean", "repeat", "transpose"}


@dataclass(frozen=True)
class FunctionPair:
    outline: Outline
    forward: Function
    backward: Function | None  # None where the forward pass returns a loss with its gradient

    @property
    def owner(self) -> type | None:
        return self.forward.owner

    @property
    def last_pass(self) -> Function:
        """The function that gives the gradients."""
        return self.backward or self.forward

    @property
    def constructor(self) -> Function | None:
        return self.outline.constructor(self.owner) if self.owner else None

    @property
    def name(self) -> str:
        is_main = self.owner and not _stem(self.forward, _FORWARD)
        return self.owner.__name__ if self.owner and is_main else self.forward.title

    @cached_property
    def words(self) -> str:
        return " ".join(words(self.name))

    @property
    def is_own(self) -> bool:
        """Return whether the checked file defines it, and not one of its modules."""
        passes = (self.forward, self.last_pass)
        is_here = any(f.live.__globals__ is self.outline.namespace for f in passes)
        return is_here or getattr(self.owner, "__module__", None) == "__main__"

    @property
    def is_loss(self) -> bool:
        return len(self.forward.required) > 1 and any(
            map(_LOSS.search, [*words(self.name), self.forward.name])
        )

    def call(self, owner: object, arguments: dict[str, Any], positional: int) -> PairCall:
        """Return a call of the passes: of those of `owner`, if they are methods."""

        def bound(function: Function) -> Any:
            return function.live if owner is None else getattr(owner, function.name)

        backward = bound(self.backward) if self.backward else None
        return PairCall(
            bound(self.forward),
            backward,
            arguments,
            positional,
            self.returned,
            _set_elsewhere(self.outline),
            shown=self._given_output,
            settings=self._settings,
        )

    def traceback(self, error: BaseException) -> list[TracebackEntry]:
        return traceback_in(error, self.outline.execution.units)

    def failing_lines(self, error: BaseException) -> str:
        return " ".join(entry.source for entry in self.traceback(error))

    @cached_property
    def _given_output(self) -> dict[str, Given]:
        """Return the backward function's parameters to which the author hands the output."""
        if self.owner or self.backward is None:
            return {}
        nodes = self.outline.nodes
        outputs = {
            ast.unparse(node.targets[0])
            for node in nodes
            if isinstance(node, ast.Assign) and isinstance(node.value, ast.Call)
            if called_name(node.value) == self.forward.node.name
        }
        return {
            name: Given("result")
            for call in nodes
            if isinstance(call, ast.Call) and called_name(call) == self.backward.node.name
            for name, argument in self.backward.arguments_in(call).items()
            if ast.unparse(argument) in outputs
        }

    @cached_property
    def _settings(self) -> dict[str, tuple[bool | None, ...]]:
        """Return values for each parameter that the backward pass only tests, or never reads."""
        found: dict[str, tuple[bool | None, ...]] = {}
        if self.backward is None:
            return found
        for name in self.backward.required:
            if name not in self.backward.names:
                found[name] = (None,)
            elif self.backward.usage(name).is_switch:
                found[name] = (False, True)
        return found

    @cached_property
    def returned(self) -> tuple[str | None, ...]:
        """Return the forward pass's own names for its results."""
        listed = (self.forward.returned_names(count) for count in range(8, 0, -1))
        return tuple(next((names for names in listed if any(names)), []))

    @cached_property
    def functions(self) -> list[Function]:
        """Return both passes, and all that they may call."""
        passes = filter(None, (self.forward, self.backward))
        return list(dict.fromkeys(f for each in passes for f in each.own_reach))

    @cached_property
    def is_network(self) -> bool:
        """Return whether its constructor makes several layers."""
        return len(self.parts) > 1

    @cached_property
    def parts(self) -> set[type]:
        """Return the classes that its constructor makes, and those that they make in turn."""
        kinds = [self.owner] if self.owner else []
        for kind in kinds:
            called = getattr(self.outline.constructor(kind), "called", ())
            kinds += [k for k in self.outline.methods if k.__name__ in called and k not in kinds]
        return set(kinds[1:])

    @cached_property
    def has_gates_apart(self) -> bool:
        """Return whether it names a forget gate's weights, which else lie beside the others'."""
        nodes = (node for function in self.functions for node in function.nodes)
        names = (identifier(node) or getattr(node, "value", "") for node in nodes)
        return any(isinstance(name, str) and re.fullmatch(r"[Ww]\w{0,2}f", name) for name in names)

    @cached_property
    def computes(self) -> bool:
        """Return whether the backward pass is more than a list of calls of other layers."""
        reached = self.last_pass.own_reach
        return any(is_mathematics(node) for function in reached for node in function.nodes)


@lru_cache(maxsize=1)
def _set_elsewhere(outline: Outline) -> frozenset[str]:
    """Return the attributes that code assigns or empties on objects other than its own."""
    found = map(_changed_attribute, outline.nodes)
    return frozenset(x.attr for x in found if x and getattr(x.value, "id", "") != "self")


def _changed_attribute(node: ast.AST) -> ast.Attribute | None:
    match node:
        case ast.Attribute(ctx=ast.Store()):
            return node
        case ast.Attribute(ast.Attribute() as held, "clear" | "fill"):
            return held
        case ast.Subscript(ast.Attribute() as held, ctx=ast.Store() | ast.Del()):
            return held
    return None


def is_mathematics(node: ast.AST) -> bool:
    match node:
        case (
            ast.BinOp(op=ast.Mult() | ast.MatMult() | ast.Div())
            | ast.AugAssign(op=ast.Mult() | ast.Div())
        ):
            return True
        case ast.BinOp(ast.Name() | ast.Attribute(), ast.Sub(), ast.Name() | ast.Attribute()):
            return True
        case ast.BinOp(ast.Name() | ast.Call(), ast.Add(), ast.Name() | ast.Call()):
            return True
        case ast.AugAssign(ast.Subscript()) | ast.Assign(
            [ast.Subscript(slice=ast.Compare() | ast.Attribute())]
        ):
            return True
    return isinstance(node, ast.Attribute) and node.attr in _MATHEMATICS


def _words(function: Function) -> tuple[str, ...]:
    """Return the words of its name, where the "d" of `conv2d` is no derivative."""
    name = function.node.name
    return words(re.sub(r"(?<=\d)[dD](?![a-z])", "", name)) or (name,)


def _rank(function: Function, patterns: tuple[str, ...]) -> int | None:
    spelt = _words(function)
    if function.node.name.startswith("test"):
        return None
    ranks = (i for i, p in enumerate(patterns) if any(re.fullmatch(p, word) for word in spelt))
    return next(ranks, None)


def _stem(function: Function, patterns: tuple[str, ...]) -> tuple[str, ...]:
    """Return what is left of its name without the word for its direction."""
    rank = _rank(function, patterns)
    own = re.compile(patterns[rank]) if rank is not None else _FILLER
    return tuple(w for w in _words(function) if not own.fullmatch(w) and not _FILLER.fullmatch(w))


def pairs_in(outline: Outline) -> list[FunctionPair]:
    """Return the pairs of the entry itself, and those of its modules that it mentions."""
    plain = [function for function in outline.everything if function.owner is None]
    found = [pair for pair in _by_stem(outline, plain) if not pair.name.startswith("_")]
    paired = {function for pair in found for function in (pair.forward, pair.backward)}
    found += [FunctionPair(outline, f, None) for f in plain if f not in paired and _gives_both(f)]
    for kind, methods in outline.methods.items():
        if not {"__add__", "__mul__"} & set(methods) and not inspect.isabstract(kind):
            found += _of_class(outline, list(methods.values()))
    return [
        p for p in found if not p.forward.is_stub and (p.forward.owner or p.forward) in outline.used
    ]


def _is_backward(function: Function) -> bool:
    """Return whether its name says so. One such as `conv_grad` must also take a gradient."""
    rank, stem = _rank(function, _BACKWARD), _stem(function, _BACKWARD)
    if rank == 0 and not (stem and _words(function) == ("back", *stem)):
        return True
    return rank is not None and any(UPSTREAM.search(name.lower()) for name in function.required)


def _by_stem(outline: Outline, functions: list[Function]) -> Iterator[FunctionPair]:
    for backward in functions:
        if not _is_backward(backward):
            continue
        stem, scope = _stem(backward, _BACKWARD), backward.live.__globals__
        fitting = [f for f in functions if _rank(f, _FORWARD) == 0 and _stem(f, _FORWARD) == stem]
        fitting += [f for f in functions if _words(f) == stem]
        if not fitting and len(longer := [f for f in functions if _spells_out(f, stem)]) == 1:
            fitting = longer
        fitting.sort(key=lambda function: function.live.__globals__ is not scope)
        if fitting and fitting[0] is not backward and fitting[0].parameters:
            yield FunctionPair(outline, fitting[0], backward)


def _spells_out(function: Function, stem: tuple[str, ...]) -> bool:
    """Return whether it is called `max_pool` for "maxpool", or `convolve` for "conv"."""
    spelt, short = _words(function), "".join(stem)
    is_longer = len(spelt) == 1 and len(short) >= _SHORTEST_STEM and spelt[0].startswith(short)
    return (is_longer or "".join(spelt) == short) and _rank(function, _BACKWARD) is None


def _of_class(outline: Outline, methods: list[Function]) -> list[FunctionPair]:
    def best(patterns: tuple[str, ...], is_plain: bool = True) -> list[Function]:
        ranked = [f for f in methods if _rank(f, patterns) is not None]
        ranked = [f for f in ranked if not (is_plain and _stem(f, patterns))]
        return sorted(ranked, key=lambda f: (_rank(f, patterns), f.is_stub, f.name.startswith("_")))

    forwards = [f for f in best(_FORWARD) if f.parameters or _takes_any(f)]
    backwards = best(_BACKWARD)
    if not forwards or not backwards:
        if found := list(_by_stem(outline, methods)):
            return found
        forwards = [f for f in best(_FORWARD[:1], is_plain=False) if f.parameters]
        if len(forwards) != 1 or not backwards:
            return []
    backward = backwards[0]
    if backward.is_stub or _only_updates(backward):
        takers = [f for f in methods if f.required and UPSTREAM.search(f.required[0].lower())]
        takers = [f for f in takers if not f.is_stub and f not in forwards and f.name[0] != "_"]
        others = (f for f in backwards if f.required and not f.is_stub and not _only_updates(f))
        backward = next((f for f in takers if f.returns), None) or next(others, backward)
    return [FunctionPair(outline, _keeping_most(outline, forwards, backward), backward)]


def _only_updates(function: Function) -> bool:
    """Return whether it takes nothing but rates, so that another method must take the gradient."""
    names = [parameter.name.lower() for parameter in function.parameters]
    return bool(names) and all(map(_SETTING.search, names))


def _keeping_most(outline: Outline, forwards: list[Function], backward: Function) -> Function:
    """Return the first, unless one that calls it also keeps what the backward pass needs."""
    first = forwards[0]
    constructor = outline.constructor(first.owner) if first.owner else None
    lacking = backward.attributes - backward.stores - (constructor.stores if constructor else set())
    lacking -= {name for function in first.own_reach for name in function.stores}
    around = (f for f in forwards if f.parameters and first in f.own_reach)
    return next((function for function in around if function.stores & lacking), first)


def _takes_any(function: Function) -> bool:
    return function.node.args.vararg is not None


def _gives_both(function: Function) -> bool:
    """Return whether it may return a loss of its first argument, and that argument's gradient."""
    names = function.returned_names(2)
    is_gradient = bool(names[1] and re.match(r"d|.*grad", names[1]))
    return is_gradient and len(function.required) == 2 and bool(_LOSS.search(function.name.lower()))
