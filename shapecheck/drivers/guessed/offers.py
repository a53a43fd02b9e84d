"""What could be passed for one parameter, each at a cost that reflects the evidence for it."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from inspect import Parameter
from types import ModuleType
from typing import Any

import numpy as np

from shapecheck.drivers.functions import Function
from shapecheck.drivers.guessed.data import BATCH
from shapecheck.drivers.guessed.draft import DriverDraft, Switch, Value
from shapecheck.drivers.guessed.probe import arrays_in
from shapecheck.drivers.names import value_role, words
from shapecheck.drivers.usage import Usage
from shapecheck.source.syntax import names_in

# By label: the cost, and the text or a function that adds set-up lines and returns the text.
Offers = dict[str, tuple[float, str | Callable[[], str]]]

NAMED, USED, BLIND = 0.0, 1.0, 3.0  # the name says so; the code uses it so; nothing says so
SIZES = ("n_in", "hidden", "n_out")
_NUMBERS = {"quiet": "False", "rate": "0.1", "penalty": "0.1", "keep": "1.0", "drop": "0.0"}
_NUMBERS |= {"count": "5", "long count": "100", "small count": "2", "none": "None"}
_ARRAYS = ("inputs", "output", "weight", "bias", "model", "cache", "gradients")
# The kinds of value that a parameter of each name is never given.
_NEVER: dict[str, tuple[str, ...]] = {"output": ("model",)}
_NEVER |= dict.fromkeys(("weight", "bias"), ("inputs", "labels", "output", "cache"))
_OFF = ("0", "0.0", "1.0", "False", "None")
_LAST_ACTIVATIONS = ("softmax", "sigmoid")


@dataclass(frozen=True)
class ArgumentRequest:
    """One parameter of one call."""

    draft: DriverDraft
    function: Function
    parameter: Parameter
    role: str | None  # by its name
    given: list[str]  # the labels of the call's earlier arguments

    @property
    def usage(self) -> Usage:
        return self.function.usage(self.parameter.name)

    @property
    def is_size(self) -> bool:
        return self.role in (*SIZES, "sizes") or self.usage.has("size") or self.usage.has("size", 1)


def results(request: ArgumentRequest, values: list[Value]) -> Offers:
    """Offer the data, the model and the results of earlier calls."""
    offers: Offers = {}
    role, usage = request.role, request.usage
    for position, value in enumerate(values):
        if value.role in _NEVER.get(role or "", ()):
            continue
        cost = BLIND + value.is_part + position / 100 - looks_like(value, usage)
        if value.role == "model" and isinstance(value.live, float):
            cost -= 0.6  # before a number of ours
        if role and role == ("gradients" if value.role == "upstream" else value.role):
            cost = NAMED
        elif value.name and words(value.name) == words(request.parameter.name):
            cost = NAMED + 0.1
        elif role and value.name and role == value_role(value.name):
            cost = USED + position / 100
        offers.setdefault(value.text, (cost, value.text))
    # Another array in the output's place could only make a wrong call get further.
    named = {text: offer for text, offer in offers.items() if offer[0] < USED}
    return named if named and role == "output" else offers


def fits(live: Any, usage: Usage) -> bool:
    """Return whether a value could survive what the function does with it."""
    if isinstance(live, np.ndarray | np.generic):
        return not usage.has("key") and not usage.has("called")
    wanted = usage.details("attribute")
    return not wanted or any(hasattr(live, name) for name in wanted)


def looks_like(value: Value, usage: Usage) -> bool:
    """Return whether a value is used as one of its kind usually is."""
    if isinstance(value.live, dict):
        return any(key in value.live for key in usage.details("key"))
    if isinstance(value.live, tuple | list):
        has_weights = value.role == "model" and usage.has("operand", 1)
        return has_weights or len(value.live) in usage.details("unpacked")
    if value.role == "upstream":
        return usage.is_multiplied or not usage.is_compared
    if value.role in ("labels", "output"):
        return usage.is_compared and not usage.is_multiplied
    return usage.is_multiplied and isinstance(value.live, np.ndarray)


def numbers(request: ArgumentRequest) -> Offers:
    """Offer sizes, counts and settings."""
    data, role, usage = request.draft.data, request.role, request.usage
    is_list = usage.has("size", 1) or isinstance(request.parameter.default, list | tuple)
    has_records = usage.has("attribute", 1) or usage.has("key", 1)
    is_list |= role == "sizes" and not usage.has("count") and not has_records
    if request.is_size and is_list:
        return _lists_of_sizes(request)
    if role in _ARRAYS or any(map(usage.has, ("operand", "key", "attribute", "called", "choice"))):
        return {}
    hidden = data.hidden[request.given.count("hidden") % len(data.hidden)]
    sizes = {"n_in": data.n_in, "hidden": hidden, "n_out": data.n_out, "examples": data.examples}
    texts = _NUMBERS | sizes | {"batch": min(BATCH, data.examples)}
    if role in SIZES:
        return {role: (NAMED, str(texts[role]))}
    costs = _by_usage(request)
    if role in texts and not (role == "examples" and usage.has("size")):
        costs[role] = NAMED
    if usage.has("exponent") and request.draft.stages[-1] == "update":
        return {"step": (NAMED, "step + 1")}  # Adam counts from 1
    if role == "count":
        costs["long count"] = USED
    return {label: (cost, str(texts[label])) for label, cost in costs.items()}


def _by_usage(request: ArgumentRequest) -> dict[str, float]:
    usage = request.usage
    if usage.has("size") and request.role not in ("batch", "count"):
        costs = dict.fromkeys(SIZES, USED + 0.5) | {_size_by_place(request): USED}
        return {k: cost for k, cost in costs.items() if k == "hidden" or k not in request.given}
    if usage.has("count"):
        costs = {"small count": USED + 0.2, "batch": USED + 0.5, "long count": USED + 1}
        return costs | {"small count" if request.function.name == "__init__" else "batch": USED}
    is_factor = usage.has("arithmetic") and not usage.has("difference") and not usage.has("array")
    return {
        "rate": BLIND - 0.5 if is_factor else BLIND + 0.5,
        "quiet": USED if usage.has("flag") else BLIND + 2,
        "examples": BLIND + 1,
        "none": BLIND + 2,
    }


def _size_by_place(request: ArgumentRequest) -> str:
    """Return which size a parameter is, if the inputs come first and the outputs last."""
    name, sizes = request.parameter.name, size_parameters(request.function)
    if len(sizes) > 1 and name in (sizes[0], sizes[-1]):
        return "n_in" if name == sizes[0] else "n_out"
    return "hidden"


def size_parameters(function: Function) -> list[str]:
    return [p.name for p in function.parameters if function.usage(p.name).has("size")]


def _lists_of_sizes(request: ArgumentRequest) -> Offers:
    draft, data = request.draft, request.draft.data

    def text(first: list[int], last: list[int]) -> str:
        fixed = [count - len(first + last) for count in request.usage.details("unpacked")]
        depths = dict.fromkeys(fixed, -1.0) or {2: 0, 1: 1.6, 3: 2.2}
        sizes = first + data.hidden[: draft.choose("hidden layers", depths)] + last
        draft.sizes_given += sizes
        return str(sizes)

    others = set(size_parameters(request.function)) - {request.parameter.name}
    has_ends = bool(others) or "n_in" in (value_role(p.name) for p in request.function.parameters)
    is_inner = request.role == "hidden" or has_ends
    return {
        "sizes": (NAMED + is_inner, partial(text, [data.n_in], [data.n_out])),
        "hidden sizes": (NAMED + 0.2 + (not is_inner), partial(text, [], [])),
        "later sizes": (USED + 0.4, partial(text, [], [data.n_out])),
    }


def strings(request: ArgumentRequest) -> Offers:
    """Offer the strings that the parameter, or each of its items, is compared with."""
    draft, items = request.draft, request.usage.details("choice", 1)

    def one_for_each_layer(inner: str) -> str:
        lasts = [item for item in _LAST_ACTIVATIONS if item in items]
        draft.is_certain &= bool(lasts)  # the backward pass may count on one that we do not know
        last = draft.choices.get("switch last", next(iter(lasts), inner))
        draft.switches["last"] = Switch("a last activation", last, lasts, is_ours=True)
        return str([inner] * draft.taken.get("hidden layers", 2) + [last])

    offers: Offers = {repr(text): (USED, repr(text)) for text in request.usage.details("choice")}
    for item in items:
        offers[f"all {item}"] = (
            USED + (item in _LAST_ACTIVATIONS) / 2,
            partial(one_for_each_layer, item),
        )
    return offers


def functions(request: ArgumentRequest) -> Offers:
    """Offer the learner's own functions, for a parameter that is called."""
    outline, counts = request.draft.outline, request.usage.details("called")

    def text(function: Function) -> str:
        request.draft.is_certain = False  # it may not be the one whose derivative is passed
        return function.name

    fitting = [f for f in outline.functions if not f.owner and len(f.required) in counts]
    return {
        function.name: (USED + position / 100, partial(text, function))
        for position, function in enumerate(fitting)
        if function.name not in request.given and not function.products
    }


def containers(request: ArgumentRequest) -> Offers:
    """Offer the examples as pairs or as objects, and lists of layers."""
    draft, usage = request.draft, request.usage
    offers = _records(draft, usage.details("attribute"), "{}", "XY")
    offers |= _records(draft, usage.details("attribute", 1), "[{} for x, y in zip(X, Y)]", "xy")
    is_pairs = 2 in usage.details("unpacked", 1) and not draft.results
    if is_pairs or request.role == "pairs":
        offers["pairs"] = (NAMED if is_pairs else USED + 1.5, draft.data.pairs)
    if request.role == "pairs" or (2 in usage.details("unpacked") and not draft.results):
        offers["both"] = (USED + 1.7, "(X, Y)")
    if any(name in draft.outline.named for name in usage.details("attribute", 1)):
        offers["layers"] = (NAMED - 0.1, lambda: f"[{', '.join(draft.space.layers(draft))}]")
    return offers


def _records(draft: DriverDraft, fields: list[str], around: str, variables: str) -> Offers:
    if len(fields) != 2 or any(field in draft.outline.named for field in fields):
        return {}

    def text(order: str) -> str:
        if (line := "from types import SimpleNamespace") not in draft.setup:
            draft.setup.insert(0, line)
            draft.probe.run(line, mode="exec")
        inner = ", ".join(map("=".join, zip(fields, order, strict=True)))
        return around.format(f"SimpleNamespace({inner})")

    return {order: (USED - 0.1, partial(text, order)) for order in (variables, variables[::-1])}


def variables(request: ArgumentRequest) -> Offers:
    """Offer the script's variable of the same name, or a table of settings with the right keys."""
    namespace, name = request.draft.outline.namespace, request.parameter.name
    offers: Offers = {}
    is_model = request.role in ("weight", "bias", "model") and arrays_in(namespace.get(name), "")
    if is_model or is_setting(namespace.get(name)):
        offers[f"global {name}"] = (USED + 1.2, name)
    if keys := set(request.usage.details("key") or request.usage.details("key", 1)):
        for other, value in namespace.items():
            table = value[0] if isinstance(value, list) and value else value
            if isinstance(table, dict) and keys <= set(table) and is_setting(value):
                offers[f"global {other}"] = (USED, other)
    return offers


def authors_arguments(function: Function, name: str) -> list[str]:
    """Return what the author passes for a parameter, where it needs no data.

    The last comes first, but any value that switches an option on comes before one that does not.
    """
    sites, namespace = function.outline.sites, function.outline.namespace
    given = [function.arguments_in(call).get(name) for call in sites.calls[function.called_as]]
    texts: list[str] = []
    for argument in filter(None, given):
        texts += map(ast.unparse, sites.constants(argument))
        if is_self_contained(argument, namespace):
            texts.append(ast.unparse(argument))
    texts.reverse()
    return sorted(texts, key=lambda text: text in _OFF)


def is_self_contained(node: ast.AST, namespace: dict[str, Any]) -> bool:
    """Return whether code reads only settings, functions, classes and modules."""
    found = [namespace.get(name, getattr(builtins, name, None)) for name in names_in(node)]
    is_known = all(callable(v) or isinstance(v, ModuleType) or is_setting(v) for v in found)
    return is_known and not isinstance(node, ast.Starred)


def is_setting(value: Any) -> bool:
    """Return whether it is a number, a string, or a short collection of those."""
    if isinstance(value, dict | list | tuple):
        items = value.values() if isinstance(value, dict) else value
        return 0 < len(value) < 20 and all(map(is_setting, items))
    return isinstance(value, int | float | str)
