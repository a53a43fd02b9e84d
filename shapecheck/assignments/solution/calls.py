"""Make one call, in the same way for the solution and for a submission."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, NotRequired, TypedDict

import numpy as np

from shapecheck.assignments.calling import Binding, UnboundError, pair_up
from shapecheck.assignments.values import decode, encode, leaves
from shapecheck.seeding import reseed

CONSTRUCTOR = "__init__"


class SolutionCall(TypedDict):
    function: str  # "relu", or "Dense.forward"
    arguments: dict[str, Any]  # encoded, in the order of the solution's signature
    by_name: list[str]  # those that the solution takes only as keywords
    caches: dict[
        str, tuple[SolutionCall, int]
    ]  # arguments that are an item of an earlier call's result
    instance: NotRequired[Instance]  # for a method


class Instance(TypedDict):
    """How the object of a method's call is prepared."""

    constructor: SolutionCall | None  # without one, the object has nothing but `attributes`
    attributes: dict[str, Any]  # encoded, and set on the new object
    before: list[SolutionCall]  # methods that are called first


class Performed(NamedTuple):
    """All encoded."""

    result: Any
    changed: dict[str, Any]  # the arguments that the call changed, as it left them
    returned: list[str]  # those of them that are also part of the result
    caches: dict[str, Any]  # as they went in
    attributes_before: dict[str, Any]  # of a method's object
    attributes: dict[str, Any]


Functions = Mapping[str, Callable[..., Any]]  # classes too, by their own names


def perform(call: SolutionCall, functions: Functions) -> Performed:
    instance = _instance(call, functions)
    held = _attributes(instance)
    arguments = _arguments(call, functions)
    before = {name: encode(value) for name, value in arguments.items()}
    result = _invoke(call, functions, instance, arguments)
    if call["function"].endswith(CONSTRUCTOR):
        instance, result = result, None
    after = {name: encode(arguments[name]) for name in arguments if name not in call["caches"]}
    changed = {name: value for name, value in after.items() if value != before[name]}
    handed_back = {id(result), *(id(leaf) for _, leaf in leaves(result))}
    returned = [
        name
        for name in changed
        if any(id(leaf) in handed_back for leaf in _arrays(arguments[name]))
    ]
    caches = {name: before[name] for name in call["caches"]}
    return Performed(encode(result), changed, returned, caches, held, _attributes(instance))


def item_of(result: Any, index: int) -> Any:
    return result[index] if isinstance(result, tuple | list) else result


def bound(parameters: list[inspect.Parameter], names: list[str], by_name: list[str]) -> Binding:
    """Return which of the solution's arguments each of these parameters takes.

    By name where the names agree, so that neither other names nor another order is a fault.
    """
    own = {parameter.name for parameter in parameters}
    same = names if own.issuperset(names) else own.intersection(by_name)
    ordered = [name for name in names if name not in by_name]
    return Binding(parameters, pair_up(parameters, {name: name for name in same}, ordered))


def _arrays(value: Any) -> list[np.ndarray]:
    return [leaf for _, leaf in leaves(value) if isinstance(leaf, np.ndarray)]


def _attributes(instance: object) -> dict[str, Any]:
    return {name: encode(value) for name, value in getattr(instance, "__dict__", {}).items()}


def _instance(call: SolutionCall, functions: Functions) -> Any:
    if "instance" not in call:
        return None
    plan = call["instance"]
    if plan["constructor"]:
        instance = _result(plan["constructor"], functions, None)
    else:
        kind: Any = functions[call["function"].partition(".")[0]]
        instance = kind.__new__(kind)
    for name, value in plan["attributes"].items():
        setattr(instance, name, decode(value))
    for earlier in plan["before"]:
        _result(earlier, functions, instance)
    return instance


def _result(call: SolutionCall, functions: Functions, instance: Any) -> Any:
    return _invoke(call, functions, instance, _arguments(call, functions))


def _arguments(call: SolutionCall, functions: Functions) -> dict[str, Any]:
    """Return the call's arguments, and leave the global generators freshly seeded."""
    caches = {
        name: item_of(_result(earlier, functions, _instance(earlier, functions)), index)
        for name, (earlier, index) in call["caches"].items()
    }
    reseed()
    return {name: decode(value) for name, value in call["arguments"].items()} | caches


def _invoke(
    call: SolutionCall, functions: Functions, instance: Any, arguments: dict[str, Any]
) -> Any:
    owner, _, method = call["function"].partition(".")
    function = getattr(instance, method) if method not in ("", CONSTRUCTOR) else functions[owner]
    parameters, by_name = list(inspect.signature(function).parameters.values()), call["by_name"]
    if any(p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in parameters):
        positional = [value for name, value in arguments.items() if name not in by_name]
        return function(*positional, **{name: arguments[name] for name in by_name})
    binding = bound(parameters, list(arguments), by_name)
    if lost := arguments.keys() - binding.taken.values():
        raise UnboundError(min(lost))
    return binding.call(function, arguments)
