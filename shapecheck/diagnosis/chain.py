"""The words for where an error stops being right on its way back, and for how it differs."""

import ast
from collections.abc import Iterator

from shapecheck.diagnosis.locating import Location
from shapecheck.diagnosis.names import variable
from shapecheck.diagnosis.places import Units
from shapecheck.recording.nodes import Node

_DIFFERENCES = {
    "unmasked": "it should be 0 for some units, and is right for the rest",
    "masked": "it is 0 for some units that should pass the error on, and is right for the rest",
    "rescaled": "its signs are right, but each entry is off by a factor of its own",
    "other": "it is not the cost's derivative for any value of the forward pass",
}


def _named(node: Node, units: Units) -> str | None:
    unit = units.get(node.site.filename)
    if unit is None:
        return None
    cell = f" of cell {unit.cell}" if unit.cell else ""
    return f"{variable(node) or 'the value'} on line {node.site.node.lineno}{cell}"


def chain(location: Location, units: Units) -> Iterator[str]:
    last, wrong = location.last_right, location.first_wrong
    right = last and _named(last, units)
    if not last or not right:
        return
    following = wrong and wrong.node.site.statement is not last.site.statement
    if location.lacks_derivative:
        yield f"{right} is right for the activation's output, but is used for its input"
    elif wrong and following and (name := _named(wrong.node, units)):
        yield f"{right} is still right; {name}, which comes from it, is not"
        yield _DIFFERENCES[wrong.difference]
    elif last.site.statement is location.suspects[0].site.statement:
        yield f"{ast.unparse(last.site.node)} is still right; the mistake is in what is done to it"
    else:
        yield f"{right} is still right; the mistake comes after it"
