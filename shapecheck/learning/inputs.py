"""Changes to the scale of the inputs, made where the array is set."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from shapecheck.checks.points import is_weight, other_operand
from shapecheck.drivers import Execution
from shapecheck.learning.changes import Change, edited, line_after, number
from shapecheck.learning.network import Network
from shapecheck.learning.places import operand_source
from shapecheck.learning.settings import Settings
from shapecheck.recording.derivatives import SAME_ELEMENTS
from shapecheck.recording.nodes import Node, Part, ancestors
from shapecheck.recording.replay import Replay
from shapecheck.repair.draft import Draft
from shapecheck.source.syntax import statements, targets
from shapecheck.source.units import Unit
from shapecheck.subjects.runs import Observation

_LARGE, ABNORMAL = 8.0, 40.0  # for the largest input
_MOST_ARRAYS = 4  # such as the training, validation and test sets
_MOST_READS = 8
_SAME_VALUES = SAME_ELEMENTS | {"getitem", "view"}
Observe = Callable[[Draft], Observation]


class InputVariable(NamedTuple):
    """A variable that holds inputs, and the statement that sets it."""

    unit: Unit
    statement: ast.stmt
    name: str


def scaled_inputs(network: Network, draft: Draft, observe: Observe) -> Iterator[Change]:
    """Yield the edits that bring large inputs to about 1: by one divisor, or by standardising."""
    inputs, labels = network.inputs, network.labels_at(network.pair.node)
    seen = largest_input(network)
    if inputs is None or not _LARGE < seen < np.inf:
        return
    reader = network.first.reads[0].node
    chain = _chain([reader, inputs], seen, network.recorded, _label_sources(labels))
    array = _set_at(chain, network.execution)
    if array is None:
        return
    values = network.recorded.array(chain[-1])
    largest = float(np.abs(values).max())
    is_pixels = values.min() >= 0 and 128 <= largest <= 255
    size = largest if values.min() >= 0 else float(np.sqrt(np.mean(values.astype(float) ** 2)))
    divisor = "255" if is_pixels else number(size, 1)
    first = edited(draft, [line_after(*array[:2], f"{array.name} = {array.name} / {divisor}")])
    whole = _with_other_sets(first, network, divisor, seen / 4, observe)
    facts = largest, 1 / float(divisor), largest / ABNORMAL
    unit, statement, _ = array
    action = f"inputs divided by {divisor}"
    yield Change("inputs", whole or first, unit, statement, action, *facts, whole is not None)
    features = network.first.before.size // (network.layers[0].units if network.layers else 1)
    if values.ndim == 2 and values.shape.count(features) == 1:
        x, axis = array.name, 1 - values.shape.index(features)
        options = "axis=0" if axis == 0 else "axis=1, keepdims=True"
        line = f"{x} = ({x} - {x}.mean({options})) / ({x}.std({options}) + 1e-8)"
        standard = edited(draft, [line_after(*array[:2], line)])
        action = "standardised inputs"  # another set would need this one's mean and spread
        yield Change("inputs", standard, unit, statement, action, *facts, whole is first)


def largest_input(network: Network) -> float:
    inputs = map(other_operand, network.first_reads[:_MOST_READS] if network.inputs else ())
    return max((_largest(network.recorded, node) for node in inputs if node), default=0)


def rescaled_labels(network: Network, draft: Draft) -> Iterator[Change]:
    """Yield the edit that turns labels of two values, such as 1 and 2, into 0 and 1."""
    labels = network.labels_at(network.pair.node)
    chain = [network.pair.node, labels] if labels else []
    while chain and chain[-1].name in _SAME_VALUES and chain[-1].parents:
        chain.append(chain[-1].parents[0])
    array = _set_at(chain, network.execution) if chain else None
    values = np.unique(network.recorded.array(chain[-1])) if array else ()
    if array and len(values) == 2:
        y, middle = array.name, number(float(np.mean(values)))
        changed = edited(draft, [line_after(*array[:2], f"{y} = ({y} > {middle}) * 1")])
        yield Change("data", changed, *array[:2], "labels of 0 and 1")


def _largest(replay: Replay, node: Node) -> float:
    values = np.asarray(replay[node])  # which may be too large to copy
    return max(float(values.max(initial=0)), -float(values.min(initial=0)))


def _label_sources(labels: Node | None) -> set[Node]:
    """A call that splits inputs and labels takes both, so nothing is followed past it."""
    return ancestors([labels], lambda node: node.name != "part") if labels else set()


def _chain(chain: list[Node], largest: float, replay: Replay, labelled: set[Node]) -> list[Node]:
    """Return a reader and its inputs, with their earlier forms that hold no labels."""
    while parents := [p for p in chain[-1].parents if p.size >= chain[-1].size / 2]:
        parent = max(parents, key=lambda each: each.size)
        is_term = chain[-1].name == "add" and len(parents) > 1
        if is_term or parent in labelled or _largest(replay, parent) < largest / 2:
            break
        chain.append(parent)
    return chain


def _set_at(chain: list[Node], execution: Execution) -> InputVariable | None:
    """Return the first variable to hold the inputs, and cut the chain there."""
    units = execution.units
    if chain[-1].name == "leaf" and (loaded := _loaded(chain[-2], chain[-1], execution)):
        return loaded
    while len(chain) > 1:
        site = chain[-1].site
        if (name := target_of(chain[-1])) and site.filename in units:
            return InputVariable(units[site.filename], site.statement, name)
        chain.pop()
    return None


def target_of(node: Node) -> str | None:
    """Return the plain variable that a value is assigned to."""
    statement = node.site.statement
    if not isinstance(statement, ast.Assign):
        return None
    target, value = statement.targets[0], statement.value
    if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
        pairs = zip(target.elts, value.elts, strict=False)
        target, value = next((p for p in pairs if p[1] is node.site.node), (target, value))
    if value is not node.site.node:
        return None
    if isinstance(node.function, Part) and isinstance(target, ast.Tuple):
        target = target.elts[node.function.path[0]]
    return target.id if isinstance(target, ast.Name) and node.name != "leaf" else None


def _loaded(reader: Node, node: Node, execution: Execution) -> InputVariable | None:
    """Return the assignment of an array that the recorder first met when it was used."""
    source = operand_source(reader, node)
    inner = (n.value for n in [reader.site.node] if isinstance(n, ast.Attribute | ast.Subscript))
    source = source or next(inner, None)
    units = execution.units
    names = [name for name, value in execution.namespace.items() if value is node.value]
    names = names or _wholes(node.value, execution.namespace)
    names = names or (Settings(units.values()).names_behind(source) if source else [])
    found = [
        InputVariable(unit, statement, target.id)
        for unit in units.values()
        for statement in statements(unit.tree.body, into_definitions=True)
        if isinstance(statement, ast.Assign) and not isinstance(statement.value, ast.Name)
        if statement is not reader.site.statement
        for target in targets(statement)
        if isinstance(target, ast.Name) and target.id in names
    ]
    found.reverse()  # of several assignments to one name, the last has made the array
    return min(found, key=lambda variable: names.index(variable.name), default=None)


def _wholes(part: object, namespace: dict[str, Any]) -> list[str]:
    """Return the variables whose array this is a row of, the smallest first."""
    arrays = {name: value for name, value in namespace.items() if type(value) is np.ndarray}
    if not isinstance(part, np.ndarray):
        return []
    larger = (name for name, array in arrays.items() if array.size > part.size)
    return sorted(
        (name for name in larger if np.shares_memory(arrays[name], part)),
        key=lambda name: arrays[name].size,
    )


def _with_other_sets(
    draft: Draft, network: Network, divisor: str, large: float, observe: Observe
) -> Draft | None:
    """Return the draft in which the trained network is given no unscaled inputs either."""
    for _ in range(_MOST_ARRAYS):
        seen = observe(draft)
        raw = next(_unscaled(seen, network, max(large, _LARGE)), None)
        if raw is None:
            return draft
        array = _set_at(raw, seen.execution)
        if (
            array is None
            or ast.unparse(array.statement) == f"{array.name} = {array.name} / {divisor}"
        ):
            return None  # it is not found, or is taken for one that has been scaled
        draft = edited(draft, [line_after(*array[:2], f"{array.name} = {array.name} / {divisor}")])
    return None


def _unscaled(seen: Observation, network: Network, large: float) -> Iterator[list[Node]]:
    """Yield the chains of large inputs that meet weights of the first layer's shape."""
    for step in (*seen.run.untrained, *(training.steps[0] for training in seen.run.trainings)):
        replay = Replay(step.nodes)
        for weights in filter(is_weight, (*step.parameters, *step.constants)):
            if weights.before.shape != network.first.before.shape:
                continue
            for read in weights.reads[:_MOST_READS]:
                inputs = other_operand(read)
                if inputs is not None and (largest := _largest(replay, inputs)) > large:
                    yield _chain([read.node, inputs], largest, replay, _tables(inputs))


def _tables(inputs: Node) -> set[Node]:
    """Return the arrays of which the inputs are a part, since the rest may be labels."""
    cuts = (n for n in ancestors([inputs]) if n.name == "getitem")
    return {n.parents[0] for n in cuts if n.size < n.parents[0].size}
