"""Values for the arguments of someone's function."""

import ast
import inspect
from collections.abc import Callable, Mapping
from typing import Any

from shapecheck.discovery.outline import Function, Outline
from shapecheck.discovery.vocabulary import (
    SUPPLIED,
    activation_in,
    function_role,
    is_held_out,
    value_role,
)
from shapecheck.source import UNKNOWN
from shapecheck.source.syntax import called_name, statements

HIDDEN = (5, 4)  # with 6 inputs, 1 or 3 outputs and 11 examples, no two sizes are alike
INPUTS = 6
LARGE = 16  # a size above this is only slower to check
# Dropout is switched on, since a mistake in it does not show at its default.
SWITCHED_ON = {"keep_prob": 0.8, "drop_prob": 0.2}
_HOPS = 2
_ALWAYS_OURS = (*SUPPLIED, "lambd", "rate")
_LAST_RESORT = {
    "flag": False,
    "epochs": 1,
    "decay": 0.0,
    "keep_prob": 1.0,
    "drop_prob": 0.0,
    "rate": 0.1,
    "weak_rate": 0.1,
}
_BY_NAME = {"beta": 0.9, "beta1": 0.9, "beta2": 0.999, "seed": 0, "eps": 1e-8}
_BY_NAME |= dict.fromkeys(["momentum", "rho", "mu"], 0.9)


class UnboundError(Exception):
    """We cannot tell what an argument wants. That is our limit, and no fault of the learner's."""

    def __init__(self, function: object, name: str) -> None:
        super().__init__(f"it is not clear what to pass as {name} to {function}")


def arguments_of(call: ast.Call, function: Function) -> dict[str, ast.expr]:
    """The expression that a call gives for each parameter."""
    names = [parameter.name for parameter in function.parameters]
    given = {}
    for name, argument in zip(names, call.args, strict=False):
        if isinstance(argument, ast.Starred):
            break
        given[name] = argument
    return given | {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}


def authors_constant(
    outline: Outline, function: Function, name: str, hops: int = _HOPS, *, arrays: bool = False
) -> Any:
    """The value that the author last passes as `name`, followed through the callers."""
    is_constructor = function.owner and function.name == "__init__"
    called = function.owner.__name__ if function.owner and is_constructor else function.name
    calls = outline.program.calls(called)
    if hops == _HOPS and value_role(name) in ("dims", "n_y") and not is_constructor:
        # A call with no forward pass to follow only tries the function out.
        calls = [call for call in calls if _runs_forward(outline, call.function)]
    for call in reversed(calls):
        argument = arguments_of(call.node, function).get(name)
        if argument is None:
            continue
        if (value := outline.program.constant(argument, arrays=arrays)) is not UNKNOWN:
            return value
        for caller in outline.named((call.function or "").rpartition(".")[2]) if hops else ():
            for parameter in caller.parameters:
                if isinstance(argument, ast.Name) and parameter.name == argument.id:
                    value = authors_constant(
                        outline, caller, parameter.name, hops - 1, arrays=arrays
                    )
                    if value is UNKNOWN and parameter.default is not parameter.empty:
                        value = parameter.default
                    if value is not UNKNOWN:
                        return value
    return UNKNOWN


def _runs_forward(outline: Outline, caller: str | None) -> bool:
    """Whether a function, or else a loop of the script, goes on to use the network."""
    if caller:
        reach = outline.reach_from(outline.named(caller.rpartition(".")[2]))
        return any(f.owner or f.role in ("forward", "backward") for f in reach)
    tops = (
        node
        for unit in outline.program.units
        for node in statements(unit.tree.body, into_definitions=False)
    )
    return any(isinstance(node, ast.For | ast.While) and _calls_forward(node) for node in tops)


def _calls_forward(loop: ast.AST) -> bool:
    calls = (node for node in ast.walk(loop) if isinstance(node, ast.Call))
    return any(function_role(called_name(call) or "") == "forward" for call in calls)


def shrunk(value: Any) -> Any:
    """A setting with a small size for each large one; equal sizes stay equal."""
    if isinstance(value, dict):
        return {key: shrunk(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(shrunk, value))
    return 4 + value % 13 % 6 if type(value) is int and value > LARGE else value


def sizes(n_x: int, n_y: int) -> dict[str, Any]:
    return {"n_x": n_x, "n_y": n_y, "dims": [n_x, *HIDDEN, n_y]}


def invented(outline: Outline, function: Function, name: str, n_y: int) -> Any:
    """A usual value for a setting that neither the author nor a default provides."""
    role = value_role(name)
    if role == "n_h":
        if name.endswith(("sizes", "dims", "layers", "list")):
            return len(HIDDEN) if name.startswith(("n", "num")) else list(HIDDEN)
        hidden = [p.name for p in function.parameters if value_role(p.name) == "n_h"]
        return (*HIDDEN, 7, 8, 9)[hidden.index(name) % 5]
    if role == "activation":
        spelt = [
            s for f in outline.functions for s in f.literals if isinstance(s, str) and len(s) < 12
        ]
        known: dict[str | None, Any] = {activation_in(text): text for text in reversed(spelt)}
        last = known.get("softmax" if n_y > 1 else "sigmoid") or known.get("sigmoid", UNKNOWN)
        inner = known.get("relu") or known.get("tanh") or last
        if name.endswith(("s", "list")):
            return [inner] * len(HIDDEN) + [last]
        return last if any(word in name for word in ("out", "last", "final")) else inner
    return _LAST_RESORT.get(role or "", _BY_NAME.get(name.replace("_", "").lower(), UNKNOWN))


def call_with(target: Callable[..., Any], function: Function, values: Mapping[str, Any]) -> Any:
    """Call by keyword where Python allows it, so that defaults can be skipped."""
    only = [p.name for p in function.parameters if p.kind is inspect.Parameter.POSITIONAL_ONLY]
    rest = {name: value for name, value in values.items() if name not in only}
    return target(*(values[name] for name in only), **rest)


def fill(
    outline: Outline,
    function: Function,
    known: Mapping[str, Any],
    passed: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Arguments for a trainer or a constructor. `passed` is the author's own call, if any."""
    takes = set(function.takes)
    spare = [] if "pairs" in takes else [role for role in ("X", "Y") if role not in takes]
    synonyms = {"output": "Y" if "Y" in spare else "", "pairs": "X" if "Y" in takes else "pairs"}
    values = {}
    for parameter, role in zip(function.parameters, function.takes, strict=True):
        name, role = parameter.name, synonyms.get(role or "", role or "")
        optional = parameter.default is not parameter.empty
        value = (passed or {}).get(name, UNKNOWN)
        omitted = optional and name not in (passed or {})
        if omitted and (is_held_out(name) or (passed is not None and role not in _ALWAYS_OURS)):
            continue
        if role in known and (role in _ALWAYS_OURS or value is UNKNOWN):
            value = known[role]
        if value is UNKNOWN and optional:
            continue
        if value is UNKNOWN and role != "n_h":
            value = authors_constant(outline, function, name)
        if value is UNKNOWN:
            value = invented(outline, function, name, known["n_y"])
        if value is UNKNOWN and spare and function.name != "__init__":
            value = known[spare.pop(0)]
        if value is UNKNOWN:
            raise UnboundError(function, name)
        values[name] = value
    return values


def construct(outline: Outline, kind: type, known: Mapping[str, Any]) -> Any:
    """An object made without the author's example, from what its arguments are called."""
    for function in outline.members(kind):
        if function.name == "__init__":
            return call_with(kind, function, fill(outline, function, known))
    return kind()
