"""What each array of a network is called, and the spec that its name implies."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal, NamedTuple

from shapecheck.errors import UsageError
from shapecheck.shapes.spec import Spec, parse_spec

if TYPE_CHECKING:
    from shapecheck.findings import Shape

Layout = Literal["columns", "rows"]
Shapes = Mapping[str, "Shape | None"]  # None for a value that is no array


class Convention(NamedTuple):
    """The specs of layer l, whose inputs come from layer p. A gradient has its array's spec."""

    layout: Layout
    W: str
    b: str
    A: str  # and Z
    about_W: str


_COLUMNS = Convention(
    "columns", "n{l} n{p}", "n{l} 1", "n{l} m", "row for each unit of its layer and one column"
)
_ROWS = Convention(
    "rows", "n{p} n{l}", "1 n{l}", "m n{l}", "column for each unit of its layer and one row"
)
# Z = A @ W.T + b is never inferred: it would excuse a rank-1 bias among columns.
_ROWS_WITH_W_TRANSPOSED = _ROWS._replace(W=_COLUMNS.W, about_W=_COLUMNS.about_W)
_CONVENTIONS = {
    None: (_COLUMNS, _ROWS),
    "columns": (_COLUMNS,),
    "rows": (_ROWS, _ROWS_WITH_W_TRANSPOSED),
}

KINDS = ("W", "b", "Z", "A", "Y", "dW", "db", "dZ", "dA")
_NAME = re.compile(r"(d?[WbZA])(0|[1-9][0-9]{0,3}|(?<=[ZA])L)( \(cached\))?")
CLASS_LABELS = "Y (labels)"  # one class number for each example, where Y is not one-hot


class Role(NamedTuple):
    kind: str
    layer: int


def conventions(layout: Layout | None) -> tuple[Convention, ...]:
    if layout not in _CONVENTIONS:
        raise UsageError(f'layout must be "columns" or "rows", not {layout!r}')
    return _CONVENTIONS[layout]


def role_of(name: str, depth: int) -> Role | None:
    if name in ("X", "dX"):
        return Role(name.replace("X", "A"), 0)
    if name in ("Y", CLASS_LABELS):
        return Role("Y", depth)
    parts = _NAME.fullmatch(name)
    return Role(parts[1], depth if parts[2] == "L" else int(parts[2])) if parts else None


def depth_of(shapes: Shapes, complete: bool) -> int:
    roles = [(name, role) for name in shapes if (role := role_of(name, 1))]
    if not complete:
        return max([1, *(role.layer for _, role in roles)])
    weights = [p.layer for name, p in roles if p.kind in ("W", "b") and "(" not in name]
    layers = weights or [p.layer for _, p in roles if p.kind in ("W", "b", "Z", "dW", "db")]
    # Past a gap, one array is a stray, but a pair of them is a layer.
    depth = 1
    for layer in sorted(set(layers)):
        if layer == depth + 1 or (depth < layer <= len(shapes) and layers.count(layer) > 1):
            depth = layer
    return depth


def spec_of(convention: Convention, role: Role, shape: Shape | None = None) -> Spec:
    text = {"W": convention.W, "b": convention.b}.get(role.kind[-1], convention.A)
    if text == _ROWS.b and shape is not None and len(shape) == 1:
        text = "n{l}"  # it broadcasts as a row does
    return parse_spec(text.format(l=role.layer, p=role.layer - 1))
