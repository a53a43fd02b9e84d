"""Calls that differ from a right one in an option or a size, behind which a fault may hide."""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from shapecheck.drivers.call_sites import CallSites
from shapecheck.drivers.pairs.building import Builder, Choices, Slot
from shapecheck.drivers.pairs.collaborators import Descent
from shapecheck.drivers.pairs.finding import FunctionPair
from shapecheck.drivers.pairs.layouts import InputLayout
from shapecheck.drivers.pairs.offers import DEFAULT, TESTING, Offer, role_of, strings_in
from shapecheck.source.syntax import identifier

_OTHER_VALUES = {"stride": (1, 2, 3), "pad": (0, 1, 2), "dilation": (2,), "groups": (2,)}
_MODES = re.compile(r"train|test|mode|phase|eval")


class Variation(NamedTuple):
    text: str  # such as "stride=2"
    calls: Sequence[tuple[InputLayout, Choices]]  # on several sizes, since its windows must fit one
    role: str | None = None
    name: str | None = None  # of the parameter
    value: Any = None
    usual: Any = None  # its value in the call that was right


def _value(builder: Builder, slot: Slot) -> Any:
    if builder.taken[slot] != DEFAULT:
        return builder.setting(builder.taken[slot])
    functions = (f for f in builder.pair.outline.everything if f.title == slot.function)
    return next((p.default for f in functions for p in f.parameters if p.name == slot.name), None)


def variations(builder: Builder) -> Iterator[Variation]:
    layout, choices = builder.layout, dict(builder.choices)
    for slot in builder.taken:
        if slot.function and slot.name:
            yield from _of_option(builder, slot)
    if Slot("", "optimiser") in builder.taken:  # which is left for other code to attach
        attached = {Slot("", "optimiser"): Offer("value", Descent())}
        yield Variation("an optimiser attached", [(layout, choices | attached)], "optimiser")
    if "H W" in layout.axes:
        wider = {Slot("", "W"): Offer("value", builder.sizes["W"] + 6)}
        yield Variation("an image that is wider than it is high", [(layout, choices | wider)])
    has_window = any(o.kind in ("size", "sizes") and "k" in o.what for o in builder.taken.values())
    if "pool" in builder.pair.words and has_window and builder.sizes["k"] == 2:
        larger = {Slot("", "k"): Offer("value", 3)}
        sides = [{Slot("", "H"): Offer("value", side)} for side in (6, 9)]
        calls = [(layout, choices | larger | side) for side in sides]
        yield Variation("a window of 3", calls, "window")
    if layout.rank == 2 and "ndim" in builder.pair.forward.attributes and not builder.pair.is_loss:
        images = [(InputLayout(axes), choices) for axes in ("m n H W", "m H W n")]
        yield Variation("images", images, "rank")


def _of_option(builder: Builder, slot: Slot) -> Iterator[Variation]:
    layout, choices = builder.layout, dict(builder.choices)
    role, usual = role_of(slot.name, builder.pair), _value(builder, slot)
    is_count = type(usual) is int or (type(usual) is tuple and all(type(x) is int for x in usual))
    if role in _OTHER_VALUES and is_count and ("H" in layout.axes or len(slot.name) > 2):
        for number in _OTHER_VALUES[role]:
            value = number if type(usual) is int else (number,) * len(usual)
            sides = [{Slot("", "H"): Offer("value", side)} for side in (builder.sizes["H"], 7, 8)]
            even = {Slot("", "n"): Offer("value", 2)} if role == "groups" else {}
            calls = [
                (layout, choices | side | even | {slot: Offer("value", value)}) for side in sides
            ]
            if value != usual:
                yield Variation(f"{slot.name}={value}", calls, role, slot.name, value, usual)
    elif isinstance(usual, str):
        for text in _strings(builder, slot):
            if text != usual and not TESTING.search(text) and "softmax" not in text.lower():
                calls = [(layout, choices | {slot: Offer("value", text)})]
                yield Variation(f"{slot.name}={text!r}", calls, "choice", slot.name, text, usual)


def plainer(builder: Builder) -> Iterator[Choices]:
    """Yield the choices with no pad, or a stride of 1, where the call has another."""
    for variation in variations(builder):
        number = variation.value[0] if isinstance(variation.value, tuple) else variation.value
        if (variation.role, number) in (("stride", 1), ("pad", 0)):
            yield variation.calls[0][1]


def _strings(builder: Builder, slot: Slot) -> list[str]:
    functions = [f for f in builder.pair.outline.everything if f.title == slot.function]
    if functions:
        return list(dict.fromkeys(functions[0].usage(slot.name).details("choice")))
    return strings_in(builder.pair.functions)


def testing(builder: Builder) -> Iterator[Choices]:
    """Yield the choices under which the layer may be in its mode for testing."""
    for slot in builder.taken:
        usual = _value(builder, slot) if slot.function and _MODES.search(slot.name) else None
        others = [not usual] if isinstance(usual, bool) else []
        if isinstance(usual, str):
            others = [*filter(TESTING.search, strings_in(builder.pair.functions)), "test"]  # type: ignore[list-item]
        yield from ({**builder.choices, slot: Offer("value", value)} for value in others)


def is_asked_for(
    variation: Variation, pair: FunctionPair, sites: CallSites, is_ignored: bool
) -> bool:
    """Return whether the author's code gives this value, or else never uses the layer at all."""
    first = pair.constructor or pair.forward
    calls = sites.calls[pair.owner.__name__ if pair.owner else pair.forward.node.name]
    given = [first.arguments_in(call).get(variation.name or "") for call in calls]
    tables = [table for call in calls for table in _dicts_given(call, sites)]
    for table in tables or [node for node in sites.nodes if isinstance(node, ast.Dict)]:
        entries = zip(table.keys, table.values, strict=True)
        given += [v for k, v in entries if getattr(k, "value", None) == variation.name]
    default = next((p.default for p in first.parameters if p.name == variation.name), None)
    values = [x for node in given for x in (sites.possible_values(node) if node else [default])]
    # Few poolings are meant for a stride other than their size, and a pad of 0 is a special case.
    is_unusual = variation.role == "stride" and "pool" in pair.words and not is_ignored
    is_unusual |= variation.role == "pad" and variation.value in (0, (0, 0))
    is_offered = not calls and not is_unusual
    return variation.name is not None and (is_offered or variation.value in values)


def _dicts_given(call: ast.Call, sites: CallSites) -> Iterator[ast.Dict]:
    """Yield the dicts among a call's arguments: for a variable, the one assigned just before."""
    for argument in (*call.args, *(keyword.value for keyword in call.keywords)):
        bound = sites.values[identifier(argument)]
        dicts = [each for each in (argument, *bound) if isinstance(each, ast.Dict)]
        earlier = sorted((d for d in dicts if d.lineno <= call.lineno), key=lambda d: d.lineno)
        yield from earlier[-1:] or dicts


def is_only_an_option(pair: FunctionPair, sites: CallSites) -> bool:
    """Return whether the code makes the layer only for a string that it gives nowhere."""
    name, nodes = pair.name.partition(".")[0], sites.nodes
    strings = Counter(n.value for n in nodes if isinstance(n, ast.Constant))
    unreached: set[ast.AST] = set()
    for node in nodes:
        match node:
            case ast.If(ast.Compare(_, [ast.Eq()], [ast.Constant(str(text))])) if strings[text] < 2:
                unreached.update(inner for line in node.body for inner in ast.walk(line))
    mentions = {n for n in nodes if identifier(n) == name}
    return bool(mentions) and mentions <= unreached
