"""Slice a script down to the statements that build its network, with our data for the author's."""

import ast
import copy
import re
from inspect import ismodule

from shapecheck.discovery.binding import arguments_of
from shapecheck.discovery.learning import BUILDS, TOUCHES_THE_WORLD, Learning, calls_in
from shapecheck.discovery.outline import Outline
from shapecheck.discovery.script import Script, Statement
from shapecheck.discovery.vocabulary import DATA, SUPPLIED, function_role, value_role
from shapecheck.source import is_placeholder
from shapecheck.source.syntax import (
    DEFINITIONS,
    assigned,
    called_name,
    inner_statements,
    names_in,
    root_name,
    targets,
)

_SIZE = re.compile(r"^\d+$|^(len|int|\w+\.ceil)\(|shape\[-?\d\]$|^\w+ // ")


def add_setup(
    learning: Learning, script: Script, before: list[Statement], needed: set[str]
) -> Script:
    """Give `script` those of the statements `before` it on which the `needed` names depend."""
    outline = learning.outline
    defined = outline.program.definitions.keys()
    needed = (needed | {name for f in script.reach for name in f.mentions}) - defined
    script.free = set(needed)
    for node, unit in reversed(before):
        values = assigned(node)
        supplied = {name for name in values if _is_supplied(name, values[name])}
        counts = {name for name in supplied & needed if value_role(name) == "m"}
        if counts and any(value_role(name) in ("X", "Y") for name in names_in(node)):
            script.counted |= counts
        touched = {n for n in _touched(node) - supplied if not ismodule(script.namespace.get(n))}
        is_wanted = touched & needed or _initialises_globals(node, outline)
        needed -= supplied
        if not is_wanted or learning.trains(node):
            continue
        node = _with_our_data(node, outline)
        if not _is_harmless(node, outline, script):
            continue
        script.setup.insert(0, Statement(node, unit))
        built = [f for name in names_in(node) for f in outline.named(name)]
        if isinstance(node, ast.Assign):
            # Weights that are neither drawn nor built may be saved ones, which we do not have.
            is_made = built or "rand" in ast.unparse(node)
            needed -= {name for name in values if is_made or value_role(name) not in ("W", "b")}
        read = names_in(node) | {name for f in outline.reach_from(built) for name in f.mentions}
        needed |= read - defined - supplied
        script.free |= needed
    return script


def filled_by(node: ast.stmt) -> str | None:
    """The object that a statement such as `net.add(layer)` or `net.rate = 0.1` sets up."""
    match node:
        case ast.Expr(ast.Call(ast.Attribute(attr=name)) as call) if name != "seed":
            builds = BUILDS.match(name) or function_role(name) in (
                None,
                "init",
                "model",
                "activation",
            )
            return root_name(call) if builds else None
    return next((root_name(t) for t in targets(node) if not isinstance(t, ast.Name)), None)


def _is_supplied(name: str, value: ast.expr | None) -> bool:
    """Whether it is ours to give. `inputs = 2` and `features = X.shape[1]` are sizes, not data."""
    role = value_role(name)
    if role in DATA and value is not None:
        return not _SIZE.search(ast.unparse(value))
    return role in SUPPLIED or (role == "lambd" and isinstance(value, ast.Constant))


def _touched(node: ast.stmt) -> set[str]:
    if isinstance(node, DEFINITIONS):
        return set()
    if isinstance(node, ast.For):
        return {filled_by(part) or "" for part in inner_statements(node)}
    filled = filled_by(node)
    return {*assigned(node), *([filled] if filled and value_role(filled) not in DATA else [])}


def _initialises_globals(node: ast.stmt, outline: Outline) -> bool:
    """A bare call such as `init_weights()`."""
    match node:
        case ast.Expr(ast.Call(ast.Name(name))):
            return any(f.role == "init" and not f.owner for f in outline.named(name))
    return False


def _with_our_data(node: ast.stmt, outline: Outline) -> ast.stmt:
    """A copy in which `Net(table.values)` or `set_labels(encode(y))` is handed our examples."""
    node = copy.deepcopy(node)
    for call in calls_in(node):
        for function in outline.named(called_name(call))[-1:]:
            given = arguments_of(call, function)
            ours = {
                id(value): ast.copy_location(ast.Name(f"{role}_of_ours", ast.Load()), value)
                for name, value in given.items()
                if (role := value_role(name)) in ("X", "Y") and not _SIZE.search(ast.unparse(value))
                if not isinstance(value, ast.Name | ast.Constant) or _is_unfamiliar(value, outline)
            }
            call.args = [ours.get(id(value), value) for value in call.args]
            for keyword in call.keywords:
                keyword.value = ours.get(id(keyword.value), keyword.value)
    return node


def _is_unfamiliar(value: ast.expr, outline: Outline) -> bool:
    """A name that is not known for data, and holds no constant."""
    is_known = value_role(getattr(value, "id", "X")) in (*DATA, "n_x", "n_y", "n_h")
    return not is_known and not isinstance(outline.program.constant(value), int)


def _is_harmless(node: ast.stmt, outline: Outline, script: Script) -> bool:
    for call in calls_in(node):
        name = called_name(call) or ""
        callees = [f for f in outline.named(name) if f.name != "__init__"]
        if any(map(TOUCHES_THE_WORLD.fullmatch, {name, *(n for f in callees for n in f.mentions)})):
            return False
        is_report = function_role(name) == "aside" and not isinstance(
            script.namespace.get(name), type
        )
        if is_report or is_placeholder(script.namespace.get(root_name(call) or "")):
            return False
    return not isinstance(node, ast.While)
