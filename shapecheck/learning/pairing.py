"""Changes that give each example its own label again."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from shapecheck.learning.changes import Change, edited, line_after, replaced, text_of
from shapecheck.learning.examples import Order, OrderMismatch
from shapecheck.learning.inputs import target_of
from shapecheck.learning.network import Network
from shapecheck.repair.draft import Draft
from shapecheck.source.syntax import spans
from shapecheck.source.units import Unit

_ACTION = "the same examples on both sides"


def paired(network: Network, found: OrderMismatch, draft: Draft) -> Iterator[Change]:
    """Yield the edits that pick inputs and labels with one index, or else reorder neither."""
    yield from _with_one_index(network, found, draft)
    inputs, labels = found.batch
    edits = []
    for node in (*inputs.apart_from(labels), *labels.apart_from(inputs)):
        unit, source = network.units.get(node.site.filename), node.site.node
        if unit and node.name == "shuffle" and isinstance(node.site.statement, ast.Expr):
            edits.append(replaced(unit, node.site.statement.value, "pass"))
        elif unit and isinstance(source, ast.Subscript) and node.shape == node.parents[0].shape:
            edits.append(replaced(unit, source, text_of(unit, source.value)))
    if edits and (unit := network.units.get(found.node.site.filename)):
        action = "the examples left in their order"
        yield Change("data", edited(draft, edits), unit, found.node.site.statement, action)


def _with_one_index(network: Network, found: OrderMismatch, draft: Draft) -> Iterator[Change]:
    site, (inputs, labels) = found.node.site, found.batch
    unit, blamed = network.units.get(site.filename), site.node
    if unit is None or not isinstance(blamed, ast.Subscript):
        return
    own, other = (inputs, labels) if found.node in inputs.selections else (labels, inputs)
    for twin in (node.site for node in other.apart_from(own)):
        is_beside = (twin.filename, twin.function) == (site.filename, site.function)
        if is_beside and isinstance(twin.node, ast.Subscript):
            index = text_of(unit, twin.node.slice)
            edits = [replaced(unit, each.slice, index) for each in _alike(blamed, unit)]
            yield Change("data", edited(draft, edits), unit, blamed, _ACTION)
            break
    if isinstance(site.statement, ast.Assign) and (name := _variable(other, network)):
        line = f"{name} = {name}[{text_of(unit, blamed.slice)}]"
        longer = edited(draft, [line_after(unit, site.statement, line)])
        yield Change("data", longer, unit, blamed, _ACTION)


def _alike(selection: ast.Subscript, unit: Unit) -> list[ast.Subscript]:
    """Return it with the same selections elsewhere in its loop, such as that for the cost."""
    loops = [
        n for n in ast.walk(unit.tree) if isinstance(n, ast.For) and spans(n, selection.lineno)
    ]
    parts = (n for loop in loops[-1:] for n in ast.walk(loop) if isinstance(n, ast.Subscript))
    return [selection, *(part for part in parts if ast.dump(part) == ast.dump(selection))]


def _variable(order: Order, network: Network) -> str | None:
    """Return the name of the array that was left in its order."""
    namespace = network.execution.namespace
    names = (name for name, value in namespace.items() if value is order.root.value)
    return target_of(order.root) or next(names, None)
