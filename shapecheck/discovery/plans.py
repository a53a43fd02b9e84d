"""Propose, from names, which functions make up a network; then find the data that they accept."""

import copy
import math
import re
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from shapecheck.discovery.adapter import PREFIX
from shapecheck.discovery.assembly import CHAIN_TRAINER, Assembly
from shapecheck.discovery.binding import HIDDEN, INPUTS, UnboundError, authors_constant, construct
from shapecheck.discovery.data import Form, forms
from shapecheck.discovery.outline import Function, Outline
from shapecheck.discovery.parts import Parts, Plan
from shapecheck.discovery.reader import Reader
from shapecheck.discovery.rehearsal import Builder, Rehearsal, restored
from shapecheck.discovery.script import Script
from shapecheck.discovery.slots import Values, arrays
from shapecheck.discovery.trials import expects_batches, likely_sizes, output_widths
from shapecheck.discovery.vocabulary import words
from shapecheck.findings import Stage

Maker = Callable[[dict[str, Any]], Any]
WHOLE: dict[Stage, str] = {
    "initialisation": "initialize_parameters_deep",
    "forward": "L_model_forward",
    "cost": "compute_cost",
    "backward": "L_model_backward",
    "update": "update_parameters",
}
_OPTION_WORDS = {"drop": "keep_prob", "regu": "lambd", "reg": "lambd", "deep": "deep", "l": "deep"}
_OPTIONS = {"lambd", "keep_prob", "drop_prob"}
_ADAPTER: dict[str, Stage] = {
    "build": "initialisation",
    "forward": "forward",
    "cost": "cost",
    "gradients": "backward",
    "step": "update",
}
_MOST_VARIANTS = 4


def _outermost(outline: Outline, functions: list[Function]) -> list[Function]:
    inner = {g for f in functions for g in outline.reach(f)[1:] if f not in outline.reach(g)}
    named = [f for f in functions if f.name in WHOLE.values()]
    return [
        f
        for f in functions
        if f in named or (f not in inner and not set(named) & set(outline.reach(f)))
    ]


def is_one_layer(function: Function) -> bool:
    """It takes one layer's W and b, or one layer's gradient, and so is no whole pass."""
    names = [p.name.lower() for p in function.parameters]
    one_layer = function.takes.count("W") == 1 and function.takes.count("b") == 1
    has_labels = "Y" in function.takes
    upstream = function.takes[:1] == ["slope"] and not has_labels
    return (one_layer and not has_labels and any(n[0] in "ahz" for n in names)) or upstream


def _options(function: Function) -> set[str | None]:
    named = {_OPTION_WORDS.get(word[:4]) for word in words(function.name).split()} - {None}
    return {*named, *_OPTIONS.intersection(role or "" for role in function.takes)}


def _partner(functions: list[Function], backward: Function | None) -> Function | None:
    """The one with the same options as the backward pass, and of equals the latest."""
    wanted = _options(backward) if backward else set()
    return max(
        reversed(functions),
        key=lambda f: (not _options(f) - wanted - {"deep"}, len(_options(f) & wanted)),
        default=None,
    )


def _plans(outline: Outline, owner: type | None) -> Iterator[dict[Stage, Function]]:
    members = outline.members(owner)
    if owner:  # a class may leave its cost to a plain function
        members += [f for f in outline.members(None) if f.role == "cost"]

    def having(*roles: str) -> list[Function]:
        found = [f for f in members if f.role in roles and not is_one_layer(f)]
        return [f for f in found if not f.activation or f.role == "cost"]

    costs = [
        f
        for f in having("cost")
        if "Y" in f.takes or (len(f.takes) == 2 and "parameters" not in f.takes)
    ]
    costs = [*_outermost(outline, costs), *(f for f in costs if "lambd" in f.takes)]
    costs = list(dict.fromkeys(costs))
    costs = [f for f in costs if f.owner] or costs
    # A `loss(X, y=None)` gives the scores without labels, and the cost and gradients with them.
    both = [f for f in costs if any("grad" in (name or "") for name in f.returns)]
    forwards = _outermost(outline, having("forward")) or [f for f in both if "X" in f.takes]
    forwards = forwards or having("predict")[:1]
    backwards = [f for f in _outermost(outline, having("backward")) if "Y" in f.takes or owner]
    updates = [
        f for f in having("update") if "pairs" not in f.takes and (owner or len(f.takes) > 1)
    ]
    updates = sorted(_outermost(outline, updates), key=lambda f: len(f.parameters))
    inits = [f for f in _outermost(outline, having("init")) if f.name != "__init__"]
    inits = [f for f in inits if "zero" not in f.name.lower()] or inits
    init = max(reversed(inits), key=lambda f: "dims" in f.takes, default=None)
    chosen: list[Function | None] = [*reversed(backwards or both)] or [None]
    for backward in chosen[:_MOST_VARIANTS]:
        found: dict[Stage, Function | None] = {
            "initialisation": init,
            "forward": _partner(forwards, backward),
            "cost": backward if backward in both else _sole(outline, costs, backward),
            "backward": backward,
            "update": updates[0] if updates else None,
        }
        if backward and found["update"] in outline.reach(backward):
            found["update"] = None
        if found["forward"] or not owner:
            yield {stage: function for stage, function in found.items() if function}


def _sole(outline: Outline, costs: list[Function], backward: Function | None) -> Function | None:
    """With several costs to choose from, one that the author never calls is not the network's."""
    called = [f for f in costs if outline.program.calls(f.name)] if len(costs) > 1 else costs
    suited = [f for f in costs if backward and _options(f) & _options(backward) - {"deep"}]
    return _partner(suited or called or costs, backward)


def makers(reader: Reader, kind: type, instance: object = None) -> list[Maker]:
    """Ways to get a fresh object: a copy of the one given, as the author does, or by names."""
    if isinstance(instance, kind):
        return [lambda known: copy.deepcopy(instance)]

    def replay(builder: Builder, name: str, known: dict[str, Any]) -> Any:
        with restored([builder.script.namespace]):
            builder.build(known)
            if not isinstance(builder.script.namespace.get(name), kind):
                raise builder.failure or UnboundError(kind.__name__, "its arguments")
            return builder.script.namespace[name]

    found: list[Maker] = []
    for script, name in list(reader.building(kind))[:1]:
        versions = dict.fromkeys([script.shrunk, script])
        found += [partial(replay, Builder(reader.outline, s), name) for s in versions]
    return [*found, partial(construct, reader.outline, kind)]


def rehearsals(
    reader: Reader, scripts: list[Script], instance: object = None
) -> Iterator[Rehearsal]:
    """Ways to run the training: as the author does, and failing that by the trainers' names."""
    outline = reader.outline
    for script in scripts:
        yield from (
            Rehearsal(outline, version) for version in dict.fromkeys([script.shrunk, script])
        )
    for trainer in reader.trainers()[:_MOST_VARIANTS]:
        kinds = [type(instance)] if instance is not None else outline.classes[::-1]
        kind = next((k for k in kinds if trainer in outline.members(k)), None)
        if kind:
            yield from (
                Rehearsal(outline, reader.of_trainer(trainer), make)
                for make in makers(reader, kind, instance)
            )
        elif instance is None:
            yield Rehearsal(outline, reader.of_trainer(trainer))
    if instance is None and not scripts and (assembly := Assembly(outline)).dense:
        owners = [
            (k, f)
            for f in reader.trainers()
            for k in outline.classes[::-1]
            if f in outline.members(k)
        ]
        for kind, trainer in owners[:_MOST_VARIANTS]:
            yield Rehearsal(outline, reader.of_trainer(trainer), partial(assembly.container, kind))
        if not reader.trainers():
            script = reader.of_trainer(CHAIN_TRAINER, {})
            script.reach = [
                f for f in outline.functions if f.role in ("forward", "backward", "update")
            ]
            yield Rehearsal(outline, script, assembly.chain)


def adapter_plan(outline: Outline) -> Plan | None:
    functions = {
        _ADAPTER[f.name.removeprefix(PREFIX)]: f
        for f in outline.members(None)
        if f.name.startswith(PREFIX) and f.name.removeprefix(PREFIX) in _ADAPTER
    }
    return Plan(functions, hidden=HIDDEN) if "forward" in functions else None


def function_plans(outline: Outline, seed: int) -> list[Plan]:
    return [Plan(functions, hidden=_hidden(functions, seed)) for functions in _plans(outline, None)]


def class_plans(reader: Reader, kind: type, seed: int, instance: object = None) -> Iterator[Plan]:
    for functions in _plans(reader.outline, kind):
        if not any("Y" in f.takes for f in reader.outline.members(kind)):
            return  # one layer, not a network
        for make in makers(reader, kind, instance):
            yield Plan(dict(functions), make, _hidden(functions, seed))


def _hidden(functions: dict[Stage, Function], seed: int) -> tuple[int, ...]:
    """A forward pass that spells out "W1" and "W2" has just that many layers."""
    literals = functions["forward"].literals if "forward" in functions else []
    keys = [key for key in literals if isinstance(key, str)]
    depth = max((int(key[1:]) for key in keys if re.fullmatch(r"[Ww]\d", key)), default=0)
    sizes = [*HIDDEN, 7, 8, 9, 12, 13, 14] * 2
    return tuple(sizes[seed % 4 :][: depth - 1 if depth > 1 else len(HIDDEN)])


def _names_activations(functions: list[Function]) -> bool:
    return any(
        x in ("sigmoid", "softmax") for f in functions for x in f.literals if isinstance(x, str)
    )


def _authors_width(outline: Outline, plan: Plan) -> list[int]:
    """The number of outputs that the author asks for, where that can be read off."""
    init = plan.functions.get("initialisation")
    for parameter, role in zip(init.parameters, init.takes, strict=True) if init else ():
        if init and role in ("dims", "n_y"):
            value = authors_constant(outline, init, parameter.name, arrays=True)
            width = value[-1] if isinstance(value, list | tuple) and value else value
            if isinstance(width, int):
                return [1] if width == 1 else [3, width]
    return []


def wire(outline: Outline, plan: Plan, layouts: list[str] | None = None) -> list[Parts]:
    """The network under each form of data with which it gets furthest, the likeliest first."""
    reach = outline.reach_from(plan.functions.values())
    if layouts is None:
        layouts = ["rows", "columns"] if plan.make else ["columns", "rows"]
        layouts += [] if expects_batches(reach) else ["flat", "column", "row"]
    forward = [f for stage, f in plan.functions.items() if stage == "forward"]
    widths = output_widths(
        outline,
        forward if plan.stand_ins or _names_activations(forward) else outline.reach_from(forward),
    )
    widths = _authors_width(outline, plan) or widths
    stages = plan.functions.keys() | plan.stand_ins.keys()
    complete = 2 + ("cost" in stages) + 2 * ("backward" in stages) + 2 * ("update" in stages)
    first = Form(layouts[0], layouts[0], INPUTS, widths[0])
    glance = Parts(outline, plan, first)
    versions = [plan]
    if glance.has_authors_settings:  # a list of activations, say, goes with the author's own sizes
        versions = [replace(plan, hidden=None, shrinks=small) for small in (True, False)] + versions
    tried = []
    for version in versions:
        with suppress(*[UnboundError] * (version is not plan)):
            start = glance if version is plan else Parts(outline, version, first)
            tried += _in_each_form(start, layouts, widths, complete)
        if any(parts.reached > 2 for parts in tried):
            break
    best = max(parts.reached for parts in tried)
    found = list({parts.form: parts for parts in tried if parts.reached == best}.values())
    return sorted(found, key=_progress, reverse=True) if best == 1 else found


def _progress(parts: Parts) -> float:
    """How many arrays a failed forward pass had made: with the wrong form, it stops at once."""
    error = parts.failure and parts.failure.__cause__
    if not error:
        return math.inf  # it ran, though we find no output in it
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    own = (frame for frame in frames if parts.outline.is_learners(frame.f_code))
    return len({id(value) for frame in own for _, value in arrays(dict(frame.f_locals))})


def _in_each_form(
    glance: Parts, layouts: list[str], widths: list[int], complete: int
) -> list[Parts]:
    def made(n_x: int, n_y: int) -> Values:
        weights = Parts(glance.outline, glance.plan, replace(glance.form, n_x=n_x, n_y=n_y)).weights
        return weights.placed(weights.initial)

    tried = [glance]
    for n_x, n_y in likely_sizes(made, widths) if 0 < glance.reached < complete else ():
        tried += [Parts(glance.outline, glance.plan, form) for form in forms(n_x, n_y, layouts)]
        reached = max(parts.reached for parts in tried)
        if reached == complete or (reached > 2 and "dims" not in glance.used):
            break
    return tried
