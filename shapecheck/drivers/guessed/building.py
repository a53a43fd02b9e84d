"""The first lines of a driver: the model that a function works on."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import pairwise

from shapecheck.drivers.functions import Function
from shapecheck.drivers.guessed.arguments import call_text, construction, instance
from shapecheck.drivers.guessed.data import N_IN
from shapecheck.drivers.guessed.draft import DriverDraft
from shapecheck.drivers.guessed.offers import SIZES, is_self_contained
from shapecheck.drivers.names import DRAWS, value_role
from shapecheck.drivers.outline import Outline
from shapecheck.source.syntax import called_name, root_name

_MOST_CANDIDATES = 4


def ranked(candidates: list[Function], role: str, partner: Function) -> dict[Function, float]:
    """Return the cost of trying each function in a role, beside one that is already chosen."""

    def cost(function: Function) -> float:
        names = {p.name for p in function.parameters}, {p.name for p in partner.parameters}
        likeness = _likeness(function.name, partner.name)
        likeness += len(names[0] & names[1]) / (1 + len(names[0] | names[1]))
        distance = min(abs(function.node.lineno - partner.node.lineno), 500) / 2000
        return {role: 1.0, None: 1.8}.get(function.role, 2.6) - likeness / 2 + distance

    costs = {function: cost(function) for function in candidates if function.role != "utility"}
    return {f: costs[f] for f in sorted(costs, key=costs.__getitem__)[:_MOST_CANDIDATES]}


@lru_cache(maxsize=4096)
def _likeness(first: str, second: str) -> float:
    return SequenceMatcher(None, first, second).ratio()


def callee(draft: DriverDraft, function: Function) -> str:
    """Return the text that names a function, with an object to call it on if it needs one."""
    if function.owner is None:
        return function.name
    if function.takes_self or function.owner in draft.objects:
        return f"{instance(draft, function.owner)}.{function.name}"
    return f"{draft.outline.classes[function.owner]}.{function.name}"


def call(draft: DriverDraft, function: Function, patience: int = 200_000) -> object:
    """Add a call to the driver, and return its result."""
    draft.lines.append(callee(draft, function) + call_text(draft, function))
    return draft.probe.run(draft.lines[-1], patience)


def build(draft: DriverDraft, subject: Function) -> None:
    """Make whatever holds the weights that `subject` uses."""
    draft.stages.append("build")
    if subject.owner:
        _build_object(draft, subject.owner)
    outline = draft.outline
    builders = [
        f
        for f in outline.functions
        if f.owner in (None, subject.owner)
        and f.name != "__init__"
        and f.draws
        and (f.owner or f.returns or f.globals_set)
    ]
    chosen = draft.choose("builder", _ways_to_build(draft, subject, builders))
    if isinstance(chosen, Function):
        draft.model += draft.keep(chosen, call(draft, chosen), "model")
    elif chosen == "one vector":  # two layers and their biases, unrolled
        data, hidden = draft.data, draft.data.hidden[0]
        text = f"rng.normal(size={hidden} * {data.n_in + 1} + {data.n_out} * {hidden + 1})"
        draft.model.append(draft.define(draft.variable(subject.required[0], "w"), text, "model"))
    elif chosen:
        _invent_weights(draft, subject, by_rows=chosen == "rows")
    if not subject.owner:
        draft.model += [value for value in draft.values if value.role == "object"]
    draft.weights = draft.snapshot()


def _ways_to_build(
    draft: DriverDraft, subject: Function, builders: list[Function]
) -> dict[object, float]:
    """Return the cost of each builder, of none, and of each way to make up the weights."""
    has_any_depth = any(f.loops for f in subject.reach)
    costs: dict[object, float] = {
        builder: cost + 0.4 * (builder.loops != has_any_depth)
        for builder, cost in ranked(builders, "build", subject).items()
    }
    has_own = any(f.called & DRAWS and f.draws for f in subject.reach)
    roles = set(map(value_role, subject.required))
    takes = roles & {"model", "weight"}
    has_weights = any(array.ndim > 1 for array in draft.held().values())
    if has_weights:
        costs = {f: cost for f, cost in costs.items() if getattr(f, "owner", None)}
    costs[None] = 0 if has_weights or (has_own and not takes) else 2.0
    if not subject.owner and _weight_names(subject)[0] and not any(map(_makes_weights, builders)):
        costs |= {"rows": 1.9 if takes else 2.4, "columns": 2.0 if takes else 2.5}
    if not subject.owner and "reshape" in subject.called and roles >= set(SIZES):
        costs["one vector"] = 0.5
    return costs


def _makes_weights(builder: Function) -> bool:
    return builder.role == "build" or "weight" in map(value_role, builder.names)


def _weight_names(subject: Function) -> tuple[list[str], list[str], str | None]:
    """Return the names of the weights and the biases, and of the dict that holds them, if any."""
    names, holder = subject.required, None
    for parameter in subject.required:
        keys = subject.usage(parameter).details("key")
        if any(value_role(key) == "weight" for key in keys):
            names, holder = keys, parameter
    weights = sorted(name for name in names if value_role(name) == "weight")
    biases = sorted(name for name in names if value_role(name) == "bias")
    return weights or [name for name in names[:1] if not value_role(name)], biases, holder


def _invent_weights(draft: DriverDraft, subject: Function, by_rows: bool) -> None:
    """Make the arrays of a network whose file has no function to make them."""
    weights, biases, holder = _weight_names(subject)
    sizes = [draft.data.n_in, *draft.data.hidden[: len(weights) - 1], draft.data.n_out]
    pairs = list(pairwise(sizes))
    shapes = dict(zip(weights, pairs if by_rows else [pair[::-1] for pair in pairs], strict=False))
    for name, size in zip(biases, sizes[1:], strict=False):
        shapes[name] = (1, size) if by_rows else (size, 1)
    made = {name: f"rng.normal(size={shape})" for name, shape in shapes.items()}
    if holder:
        made = {holder: "{" + ", ".join(f"{key!r}: {text}" for key, text in made.items()) + "}"}
    for name, text in made.items():
        draft.model.append(draft.define(draft.variable(name, "weights"), text, "model"))


def _build_object(draft: DriverDraft, kind: type) -> None:
    name = draft.objects[kind] = draft.variable("model", "model")
    adder = next(filter(_adds_a_layer, draft.outline.methods[kind].values()), None)
    authors = next(_authors_lines(draft.outline, kind, name), None)
    costs = {"ours": 0.5} | ({"the author's": 0.0 if adder else 2.0} if authors else {})
    if draft.choose("model", costs) != "ours" and authors:
        draft.last_called = draft.outline.constructor(kind)
        draft.model.append(draft.define(name, authors[0], "model"))
        for line in authors[1:]:
            draft.do(line)
        return
    if (factory := _factory(draft.outline, kind)) and draft.choose("factory", {True: 0, False: 1}):
        made = f"{draft.outline.classes[kind]}.{factory.name}{call_text(draft, factory)}"
    else:
        made = construction(draft, kind)
    draft.model.append(draft.define(name, made, "model"))
    if adder and not draft.held():
        for layer in draft.space.layers(draft):
            draft.do(f"{name}.{adder.name}({layer})")


def _factory(outline: Outline, kind: type) -> Function | None:
    """Return the class method that draws the weights, where the constructor only takes them."""
    constructor = outline.constructor(kind)
    if constructor is None or constructor.draws:
        return None
    methods = outline.methods[kind].values()
    return next((f for f in methods if "cls" in f.called and f.draws), None)


def _adds_a_layer(method: Function) -> bool:
    is_setter = method.name != "__init__" and method.role in (None, "build") and not method.products
    if not is_setter or len(method.required) != 1 or "append" not in method.called:
        return False
    wanted = method.usage(method.required[0]).details("attribute")
    return any(attribute in method.outline.named for attribute in wanted)


def _authors_lines(outline: Outline, kind: type, name: str) -> Iterator[list[str]]:
    """Yield each expression with which the author makes an object, and the calls that follow."""
    for body in outline.sites.blocks():
        for position, statement in enumerate(body):
            match statement:
                case ast.Assign([ast.Name(variable)], ast.Call() as made) if called_name(
                    made
                ) == kind.__name__ and is_self_contained(made, outline.namespace):
                    later = _set_up_calls(outline, kind, variable, body[position + 1 :])
                    yield [ast.unparse(made), *(name + text[len(variable) :] for text in later)]


def _set_up_calls(outline: Outline, kind: type, name: str, body: list[ast.stmt]) -> Iterator[str]:
    namespace = {**outline.namespace, name: kind}
    for statement in body:
        match statement:
            case ast.Assign([ast.Name(variable)]) if variable == name:
                return
            case ast.Expr(ast.Call(ast.Attribute(attr=attr)) as made) if root_name(made) == name:
                method = outline.methods[kind].get(attr)
                is_set_up = method and method.role != "utility" and not method.products
                # The width of the author's data is the one size that we are free to choose.
                text = re.sub(r"[\w.]+\.shape\[-?\d\]", str(N_IN), ast.unparse(made))
                if is_set_up and is_self_contained(ast.parse(text), namespace):
                    yield text
