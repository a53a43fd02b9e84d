"""The dimension rule of a network, as a function of names and shapes that never raises for them.

>>> report = network_report({"W1": (3, 4), "b1": (4, 1), "X": (3, 7)}, layout="columns")
>>> report.errors[0].message
'W1 looks transposed in layer 1'
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from numbers import Integral
from typing import NamedTuple

from shapecheck.findings import Check, DimensionRow, Report, Shape, UsageError
from shapecheck.shapes.blame import Blame, blame
from shapecheck.shapes.matching import Sizes, expected_shape
from shapecheck.shapes.network_findings import key_findings, shape_findings
from shapecheck.shapes.network_names import (
    CLASS_LABELS,
    KINDS,
    Convention,
    Role,
    Shapes,
    conventions,
    depth_of,
    role_of,
    spec_of,
)
from shapecheck.shapes.network_names import Layout as Layout
from shapecheck.shapes.nodes import Seen
from shapecheck.shapes.spec import Spec, parse_spec

_UNNUMBERED = ("W", "b", "dW", "db")


class NetworkCheck(NamedTuple):
    report: Report
    layout: Layout
    layer_dims: tuple[int | None, ...]
    m: int | None


def network_report(
    shapes: Shapes,
    *,
    layout: Layout | None = None,
    layer_dims: Sequence[int] | None = None,
    m: int | None = None,
    partial: bool = False,
) -> Report:
    """Return the report on arrays named W1, b1, Z1, A0, AL, dW1, db1, dZ1, dA1, X, Y and so on.

    `layout=None` takes the layout that fits best. With `partial`, missing names are fine, and so
    are one layer's W, b, dW and db without a number.
    """
    kinds = {role.kind for name in shapes if name != "X" and (role := role_of(name, 1))}
    needed = {"W", "b"}
    needed |= {"dW", "db"} if kinds & {"dW", "db"} else set()
    needed |= {"Z", "A"} if "Z" in kinds else set()
    return judge(shapes, () if partial else needed, layout, layer_dims, m).report


def expected_dimensions(
    layer_dims: Sequence[int], m: int | None = None, layout: Layout = "columns"
) -> tuple[DimensionRow, ...]:
    """Return the shape of every array of a network, layer by layer."""
    sizes, convention = _given(layer_dims, m), conventions(layout)[0]
    roles = [Role("A", 0)] + [
        Role(kind, layer) for layer in range(1, len(layer_dims)) for kind in KINDS if kind != "Y"
    ]
    return tuple(
        _row(f"{role.kind}{role.layer}", role, spec_of(convention, role), None, sizes)
        for role in roles
    )


def judge(
    shapes: Shapes,
    needed: Collection[str],
    layout: Layout | None = None,
    layer_dims: Sequence[int] | None = None,
    m: int | None = None,
) -> NetworkCheck:
    """Return the report and the sizes. `needed` lists the kinds that every layer must have."""
    given = _given(layer_dims, m)
    depth = depth_of(shapes, bool(needed)) if layer_dims is None else len(layer_dims) - 1
    # In the older numbering, "dA3" holds what layer 3 hands back, which has A2's shape.
    shifts = (0, 1) if "dA0" not in shapes and any(n.startswith("dA") for n in shapes) else (0,)
    checks = []
    for convention, shift in product(conventions(layout), shifts):
        network = _Network(shapes, convention, depth, shift, bool(needed) or layer_dims is not None)
        checks.append(network.check(needed, given, layout is None))
        if not checks[-1].report.errors:
            break
    return min(checks, key=lambda check: sum(not row.ok for row in check.report.dimensions))


def _given(layer_dims: Sequence[int] | None, m: int | None) -> Sizes:
    sizes: Sizes = {} if m is None else {"m": m}
    if layer_dims is None:
        return sizes
    dims = list(layer_dims) if isinstance(layer_dims, Collection) else []
    if len(dims) < 2 or not all(isinstance(size, Integral) and size > 0 for size in dims):
        raise UsageError(
            "layer_dims lists the number of inputs and then each layer's number of units, "
            f"such as [3, 4, 1], not {layer_dims!r}"
        )
    return sizes | {f"n{layer}": int(size) for layer, size in enumerate(dims)}


def _row(name: str, role: Role, spec: Spec, shape: Shape | None, sizes: Sizes) -> DimensionRow:
    symbolic = f"({spec.text.replace(' ', ', ')}{',' * (len(spec.axes) == 1)})"
    return DimensionRow(name, role.layer, symbolic, expected_shape(spec, (), sizes, {}), shape)


class _Network:
    """The arrays, read under one convention and one numbering of dA."""

    def __init__(
        self, shapes: Shapes, convention: Convention, depth: int, shift: int, depth_known: bool
    ) -> None:
        self.shapes, self.convention, self.depth = shapes, convention, depth
        self.roles: dict[str, Role] = {}
        self.arrays: list[Seen] = []
        for name, shape in shapes.items():
            is_lone = not depth_known and name in _UNNUMBERED
            role = Role(name, 1) if is_lone else role_of(name, depth)
            if role is None or not (role.kind[-1] != "A") <= role.layer <= depth:
                continue
            if role.kind == "dA" and name[-1].isdigit():
                role = Role("dA", role.layer - shift)
            self.roles[name] = role
            spec = spec_of(convention, role, shape)
            if not depth_known and (name == "Y" or name.endswith("L")):
                spec = parse_spec(convention.A.format(l="L"))
            if name == CLASS_LABELS:
                spec = parse_spec(
                    "m" if len(shape or ()) == 1 else convention.A.replace("n{l}", "1")
                )
            if shape is not None:
                self.arrays.append(Seen(name, spec, tuple(shape)))
        # Where two arrays are equally suspect the later is blamed, so parameters come first.
        self.arrays.sort(key=lambda array: self.roles[array.name].kind not in ("W", "b"))

    def check(self, needed: Collection[str], given: Sizes, inferred: bool) -> NetworkCheck:
        verdict = self._blame(given)
        missing = dict(self._missing(needed))
        rows = self._rows(verdict, missing)
        findings = (
            *key_findings(self.shapes, self.roles, missing, self.depth),
            *shape_findings(self.arrays, self.roles, verdict, self.convention),
        )
        layout = self.convention.layout
        status = Check("dimensions", "fail" if findings else "pass")
        if not findings and not self.arrays:
            status = Check("dimensions", "unchecked", "no array of a network was given")
        found = (f"examples are {layout}",) if inferred else ()
        report = Report("network", (status,), findings, found, rows)
        dims = tuple(verdict.sizes.get(f"n{layer}") for layer in range(self.depth + 1))
        return NetworkCheck(report, layout, dims, verdict.sizes.get("m"))

    def _blame(self, given: Sizes) -> Blame:
        """Return the arrays to blame. Gradients never outvote the forward pass."""
        forward = blame([a for a in self.arrays if a.name[0] != "d"], given, {})
        backward = blame([a for a in self.arrays if a.name[0] == "d"], forward.sizes, {})
        sources = {name: "the size given" if name == "m" else "layer_dims" for name in given}
        sources |= forward.sources | backward.sources
        return Blame(forward.mismatches | backward.mismatches, backward.sizes, sources)

    def _missing(self, needed: Collection[str]) -> Iterator[tuple[str, Role]]:
        for layer, kind in product(range(self.depth + 1), KINDS):
            name, last = f"{kind}{layer}", layer == self.depth
            if layer == 0:
                wanted = name in needed  # elsewhere X stands in for A0
            elif last and kind in ("Z", "A"):  # dZ_L = A_L - Y needs just one of them
                wanted = kind == "Z" and kind in needed and f"A{layer}" not in self.shapes
            else:
                wanted = kind in needed
            if wanted and name not in self.shapes:
                yield name, Role(kind, layer)

    def _rows(self, verdict: Blame, missing: Mapping[str, Role]) -> tuple[DimensionRow, ...]:
        seen = {array.name: array for array in self.arrays}
        rows = []
        everything = {**self.roles, **missing}.items()
        for name, role in sorted(everything, key=lambda i: (i[1].layer, KINDS.index(i[1].kind))):
            array = seen.get(name)
            spec = array.spec if array else spec_of(self.convention, role)
            row = _row(name, role, spec, array.shape if array else None, verdict.sizes)
            if array in verdict.mismatches:
                row = replace(row, expected=verdict.mismatches[array].expected, ok=False)
            rows.append(row if array else replace(row, ok=False))
        return tuple(rows)
