"""Choose among the versions of a function that a notebook defines more than once.

The last one wins, as in Python, unless the other functions fit an earlier one better.
"""

from __future__ import annotations

import ast
import inspect
from collections.abc import Iterator
from types import FunctionType
from typing import NamedTuple

from shapecheck.source.placeholders import Lazy
from shapecheck.source.records import Definition
from shapecheck.source.syntax import FUNCTIONS, names_in, statements


class _Use(NamedTuple):
    caller: Definition
    call: ast.Call
    unpacked: int | None  # how many values the caller takes apart; 1 if it computes with the result


def choose(versions: dict[str, list[Definition]]) -> dict[str, Definition]:
    chosen = {name: found[-1] for name, found in versions.items()}
    contested = [name for name, found in versions.items() if len(found) > 1]
    uses = _uses(versions) if contested else {}
    rivals = {name: _rivals(versions[name]) for name in contested}
    for name in reversed(contested):  # callers mostly follow what they call, so settle them first
        live = [use for use in uses.get(name, ()) if chosen[use.caller.name] is use.caller]
        chosen[name] = _best(rivals[name], live, uses)
    for name, winner in chosen.items():
        winner.others = tuple(version for version in versions[name] if version is not winner)
        winner.namespace[name] = winner.value
    for name in contested:
        for use in uses.get(name, ()):
            _keep_fitting(use, chosen[name], rivals[name])
    return chosen


def _rivals(versions: list[Definition]) -> list[Definition]:
    """A later version with the same call form is a correction, and replaces the earlier one."""
    latest = {(_form(version), _is_foreign(version)): version for version in versions}
    return [version for version in versions if version in latest.values()]


def _best(rivals: list[Definition], live: list[_Use], uses: dict[str, list[_Use]]) -> Definition:
    weights = {name: _dependants(name, uses) for name in {use.caller.name for use in live}}

    def merit(version: Definition) -> tuple[bool, int]:
        fitting = {use.caller.name for use in live if _fits(use, version)}
        return not _is_foreign(version), sum(weights[name] for name in fitting)

    return max(reversed(rivals), key=merit)


def _uses(versions: dict[str, list[Definition]]) -> dict[str, list[_Use]]:
    uses: dict[str, list[_Use]] = {}
    for found in versions.values():
        for caller in found:
            for name, call, unpacked in _calls(caller):
                if name in versions and name != caller.name:
                    uses.setdefault(name, []).append(_Use(caller, call, unpacked))
    return uses


def _calls(caller: Definition) -> Iterator[tuple[str, ast.Call, int | None]]:
    unpacked: dict[ast.AST, int] = {}
    for node in ast.walk(caller.node) if caller.node else ():  # a parent comes before its children
        match node:
            case ast.Assign([ast.Tuple(items)], value):
                unpacked[value] = len(items)
            case ast.Assign([ast.Name()], value):
                unpacked[value] = 0
            case ast.BinOp(left, _, right):
                unpacked[left] = unpacked[right] = 1
            case ast.Call(ast.Name(name)):
                yield name, node, unpacked.get(node)


def _dependants(name: str, uses: dict[str, list[_Use]]) -> int:
    """How many functions stand or fall with this one, itself included."""
    reached, fresh = {name}, {name}
    while fresh := {use.caller.name for n in fresh for use in uses.get(n, ())} - reached:
        reached |= fresh
    return len(reached)


def _returned(version: Definition) -> frozenset[int]:
    """The lengths of the tuples that it returns, with 1 for any other value."""
    if isinstance(version.node, FUNCTIONS):
        body = statements(version.node.body, into_definitions=False)
        values = [node.value for node in body if isinstance(node, ast.Return) and node.value]
        return frozenset(len(v.elts) if isinstance(v, ast.Tuple) else 1 for v in values)
    return frozenset({1})


def _signature(version: Definition) -> inspect.Signature | None:
    try:
        return inspect.signature(version.value)
    except (TypeError, ValueError):
        return None


def _form(version: Definition) -> object:
    signature = _signature(version)
    return tuple(signature.parameters) if signature else None, _returned(version)


def _is_foreign(version: Definition) -> bool:
    """Whether it is written with another framework, or for plain numbers."""
    if not isinstance(version.node, (*FUNCTIONS, ast.ClassDef)):
        return False
    for name in names_in(version.node):
        value = version.namespace.get(name)
        if isinstance(value, Lazy) and value._label.startswith(("torch", "tensorflow", "keras")):
            return True
    return "math.exp(" in ast.unparse(version.node) and len(version.node.body) <= 3


def _fits(use: _Use, version: Definition) -> bool:
    returned = _returned(version)
    if use.unpacked == 0 and returned != {1}:
        return False  # possible, but a version that returns one value fits better
    if use.unpacked and use.unpacked not in returned:
        return False
    call, signature = use.call, _signature(version)
    spread = any(isinstance(a, ast.Starred) for a in call.args)
    if signature is None or spread or not all(keyword.arg for keyword in call.keywords):
        return True
    try:
        signature.bind(*call.args, **{str(keyword.arg): None for keyword in call.keywords})
    except TypeError:
        return False
    return True


def _keep_fitting(use: _Use, winner: Definition, rivals: list[Definition]) -> None:
    """Point a caller that was written for another version at that version."""
    other = next((version for version in reversed(rivals) if _fits(use, version)), None)
    if other is None or _fits(use, winner) or _is_foreign(other):
        return
    parts = ast.walk(use.caller.node or ast.Pass())
    if any(isinstance(part, ast.Attribute) and part.attr == winner.name for part in parts):
        return  # a code object has one entry for both `tanh` and `np.tanh`
    alias = f"{winner.name} (version {rivals.index(other) + 1})"
    winner.namespace[alias] = other.value
    value = use.caller.value
    for function in vars(value).values() if isinstance(value, type) else [value]:
        if isinstance(function, FunctionType):
            code = function.__code__
            names = tuple(alias if name == winner.name else name for name in code.co_names)
            function.__code__ = code.replace(co_names=names)
