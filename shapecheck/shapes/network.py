"""The dimension rule of a network, as a function of names and shapes that never raises for them.

>>> report = network_report({"W1": (3, 4), "b1": (4, 1), "X": (3, 7)}, layout="columns")
>>> report.errors[0].message
'W1 looks transposed in layer 1'
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from numbers import Integral
from typing import Literal, NamedTuple

from shapecheck.findings import Check, DimensionRow, Finding, Operand, Report, Shape, UsageError
from shapecheck.shapes.blame import Blame, Seen, blame
from shapecheck.shapes.matching import Sizes, expected_shape
from shapecheck.shapes.slips import Slip, headline_in, source_note, words
from shapecheck.shapes.spec import Spec, parse_spec

Layout = Literal["columns", "rows"]
Shapes = Mapping[str, Shape | None]  # None for a value that is no array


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
_ROWS_WITH_W_TURNED = _ROWS._replace(W=_COLUMNS.W, about_W=_COLUMNS.about_W)
_CONVENTIONS = {
    None: (_COLUMNS, _ROWS),
    "columns": (_COLUMNS,),
    "rows": (_ROWS, _ROWS_WITH_W_TURNED),
}

_KINDS = ("W", "b", "Z", "A", "Y", "dW", "db", "dZ", "dA")
_NAME = re.compile(r"(d?[WbZA])(0|[1-9][0-9]{0,3}|(?<=[ZA])L)( \(cached\))?")
_MISSING_HELP = {
    "W": "every layer needs a W and a b, numbered from 1 with no gap",
    "dW": "every W needs its dW, and every b its db: check the range of the backward loop",
    "A": "each layer's cache must hold its input A_prev, which dW = dZ @ A_prev.T / m needs",
    "Z": "each layer's cache must hold its Z, which dZ = dA * g'(Z) needs",
}


class Place(NamedTuple):
    kind: str
    layer: int


@dataclass(frozen=True)
class Outcome:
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
    """Judge arrays named W1, b1, Z1, A0, AL, dW1, db1, dZ1, dA1, X, Y and so on.

    `layout=None` takes the layout that fits best. With `partial`, missing names are fine.
    """
    kinds = {place.kind for name in shapes if name != "X" and (place := _place(name, 1))}
    needed = {"W", "b"}
    needed |= {"dW", "db"} if kinds & {"dW", "db"} else set()
    needed |= {"Z", "A"} if "Z" in kinds else set()
    return judge(shapes, () if partial else needed, layout, layer_dims, m).report


def expected_dimensions(
    layer_dims: Sequence[int], m: int | None = None, layout: Layout = "columns"
) -> tuple[DimensionRow, ...]:
    """The shape of every array of a network, layer by layer."""
    sizes, convention = _given(layer_dims, m), _conventions(layout)[0]
    places = [Place("A", 0)] + [
        Place(kind, layer) for layer in range(1, len(layer_dims)) for kind in _KINDS if kind != "Y"
    ]
    return tuple(
        _row(f"{place.kind}{place.layer}", place, _spec(convention, place), None, sizes)
        for place in places
    )


def judge(
    shapes: Shapes,
    needed: Collection[str],
    layout: Layout | None = None,
    layer_dims: Sequence[int] | None = None,
    m: int | None = None,
) -> Outcome:
    """As `network_report`, where `needed` lists the kinds that every layer must have."""
    given = _given(layer_dims, m)
    depth = _depth(shapes, bool(needed)) if layer_dims is None else len(layer_dims) - 1
    # In the older numbering, "dA3" holds what layer 3 hands back, which has A2's shape.
    shifts = (0, 1) if "dA0" not in shapes and any(n.startswith("dA") for n in shapes) else (0,)
    outcomes = []
    for convention, shift in product(_conventions(layout), shifts):
        network = _Network(shapes, convention, depth, shift, bool(needed) or bool(layer_dims))
        outcomes.append(network.outcome(needed, given, layout is None))
        if not outcomes[-1].report.errors:
            break
    return min(outcomes, key=lambda outcome: sum(not row.ok for row in outcome.report.dimensions))


def _conventions(layout: Layout | None) -> tuple[Convention, ...]:
    if layout not in _CONVENTIONS:
        raise UsageError(f'layout must be "columns" or "rows", not {layout!r}')
    return _CONVENTIONS[layout]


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


def _place(name: str, depth: int) -> Place | None:
    if name in ("X", "Y"):
        return Place("A", 0) if name == "X" else Place("Y", depth)
    parts = _NAME.fullmatch(name)
    return Place(parts[1], depth if parts[2] == "L" else int(parts[2])) if parts else None


def _depth(shapes: Shapes, complete: bool) -> int:
    places = [(name, place) for name in shapes if (place := _place(name, 1))]
    if not complete:
        return max([1, *(place.layer for _, place in places)])
    weights = [p.layer for name, p in places if p.kind in ("W", "b") and "(" not in name]
    layers = weights or [p.layer for _, p in places if p.kind in ("W", "b", "Z", "dW", "db")]
    # Past a gap, one array is a stray, but a pair of them is a layer.
    depth = 1
    for layer in sorted(set(layers)):
        if layer == depth + 1 or (depth < layer <= len(shapes) and layers.count(layer) > 1):
            depth = layer
    return depth


def _spec(convention: Convention, place: Place, shape: Shape | None = None) -> Spec:
    text = {"W": convention.W, "b": convention.b}.get(place.kind[-1], convention.A)
    if text == _ROWS.b and shape is not None and len(shape) == 1:
        text = "n{l}"  # it broadcasts as a row does
    return parse_spec(text.format(l=place.layer, p=place.layer - 1))


def _row(name: str, place: Place, spec: Spec, shape: Shape | None, sizes: Sizes) -> DimensionRow:
    symbolic = f"({spec.text.replace(' ', ', ')}{',' * (len(spec.axes) == 1)})"
    return DimensionRow(name, place.layer, symbolic, expected_shape(spec, (), sizes, {}), shape)


def _listed(names: Sequence[str]) -> str:
    shown = [*names[:6], f"{len(names) - 6} more"] if len(names) > 7 else list(names)
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


class _Network:
    """The arrays, read under one convention and one numbering of dA."""

    def __init__(
        self, shapes: Shapes, convention: Convention, depth: int, shift: int, depth_known: bool
    ) -> None:
        self.shapes, self.convention, self.depth = shapes, convention, depth
        self.places: dict[str, Place] = {}
        self.arrays: list[Seen] = []
        for name, shape in shapes.items():
            place = _place(name, depth)
            if place is None or not (place.kind[-1] != "A") <= place.layer <= depth:
                continue
            if place.kind == "dA" and name != "dAL":
                place = Place("dA", place.layer - shift)
            self.places[name] = place
            spec = _spec(convention, place, shape)
            if not depth_known and (name == "Y" or name.endswith("L")):
                spec = parse_spec(convention.A.format(l="L"))
            if shape is not None:
                self.arrays.append(Seen(name, spec, tuple(shape)))
        # Where two arrays are equally suspect the later is blamed, so parameters come first.
        self.arrays.sort(key=lambda array: self.places[array.name].kind not in ("W", "b"))

    def outcome(self, needed: Collection[str], given: Sizes, inferred: bool) -> Outcome:
        verdict = self._blame(given)
        missing = dict(self._missing(needed))
        rows = self._rows(verdict, missing)
        findings = (*self._key_findings(missing), *self._shape_findings(verdict))
        layout = self.convention.layout
        check = Check("dimensions", "fail" if findings else "pass")
        if not findings and not self.arrays:
            check = Check("dimensions", "unchecked", "no array of a network was given")
        found = (f"examples are {layout}",) if inferred else ()
        report = Report("network", (check,), findings, found, rows)
        dims = tuple(verdict.sizes.get(f"n{layer}") for layer in range(self.depth + 1))
        return Outcome(report, layout, dims, verdict.sizes.get("m"))

    def _blame(self, given: Sizes) -> Blame:
        """Gradients follow from the forward pass, so they never outvote it."""
        forward = blame([a for a in self.arrays if a.name[0] != "d"], given, {})
        backward = blame([a for a in self.arrays if a.name[0] == "d"], forward.sizes, {})
        sources = {name: "the size given" if name == "m" else "layer_dims" for name in given}
        sources |= forward.sources | backward.sources
        return Blame(forward.slips | backward.slips, backward.sizes, sources)

    def _missing(self, needed: Collection[str]) -> Iterator[tuple[str, Place]]:
        for layer, kind in product(range(self.depth + 1), _KINDS):
            name, last = f"{kind}{layer}", layer == self.depth
            if layer == 0:
                wanted = name in needed  # elsewhere X stands in for A0
            elif last and kind in ("Z", "A"):  # dZ_L = A_L - Y needs just one of them
                wanted = kind == "Z" and kind in needed and f"A{layer}" not in self.shapes
            else:
                wanted = kind in needed
            if wanted and name not in self.shapes:
                yield name, Place(kind, layer)

    def _rows(self, verdict: Blame, missing: Mapping[str, Place]) -> tuple[DimensionRow, ...]:
        seen = {array.name: array for array in self.arrays}
        rows = []
        everything = {**self.places, **missing}.items()
        for name, place in sorted(everything, key=lambda i: (i[1].layer, _KINDS.index(i[1].kind))):
            array = seen.get(name)
            spec = array.spec if array else _spec(self.convention, place)
            row = _row(name, place, spec, array.shape if array else None, verdict.sizes)
            if array in verdict.slips:
                row = replace(row, expected=verdict.slips[array].expected, ok=False)
            rows.append(row if array else replace(row, ok=False))
        return tuple(rows)

    def _key_findings(self, missing: Mapping[str, Place]) -> Iterator[Finding]:
        strays = [name for name in self.shapes if name not in self.places]
        layers = f"{self.depth} layer{'s' * (self.depth > 1)}"
        groups: dict[str, list[str]] = {}
        for name, place in missing.items():
            groups.setdefault(place.kind.replace("b", "W"), []).append(name)
        for kind, names in groups.items():
            first = missing[names[0]].layer + (kind == "A")
            what = f"{_listed(names)} {'is' if len(names) == 1 else 'are'} missing"
            if kind in ("A", "Z"):
                role = "A_prev" if kind == "A" else kind
                message = f"no {role} is cached for layer {first}: {what}"
            else:
                message = f"{what}, {'from' if len(names) == 1 else 'starting at'} layer {first}"
            notes = (f"given, but not part of the network: {_listed(strays)}",) if strays else ()
            yield Finding(
                "missing-array", message, help=_MISSING_HELP[kind], tensor=names[0], notes=notes
            )
        if strays and not missing:
            yield Finding(
                "stray-array",
                f"{_listed(strays)} {'has' if len(strays) == 1 else 'have'} no place in a network "
                f"of {layers}",
                help=f"layers are numbered from 1 to {self.depth}: parameters are W1, b1, ... and "
                "gradients dW1, db1, ... Check the spelling, and the range of the loop",
                tensor=strays[0],
                operands=tuple(Operand(n, self.shapes[n], remark="stray") for n in strays[:7]),
            )
        if others := [name for name in self.places if self.shapes[name] is None]:
            yield Finding(
                "wrong-type",
                f"{_listed(others)} {'is not an array' if len(others) == 1 else 'are not arrays'}",
                help="np.array(...) makes an array from a list; None means that nothing was stored",
                tensor=others[0],
            )

    def _shape_findings(self, verdict: Blame) -> Iterator[Finding]:
        """One finding for each slip: a loop repeats it in every layer, and a cache copies it."""
        groups: dict[tuple[str, str], list[Seen]] = {}
        for array, slip in verdict.slips.items():
            kind = self.places[array.name].kind
            twin = array.name.removeprefix("d")
            copied = array.name[0] == "d" and self.shapes.get(twin) == array.shape
            if copied and any(other.name == twin for other in verdict.slips):
                kind = kind[1:]
            same_mistake = "" if kind in ("A", "Z", "Y") and not slip.familiar else kind
            groups.setdefault((same_mistake, slip.kind), []).append(array)
        for arrays in groups.values():
            yield self._shape_finding(arrays, verdict.slips[arrays[0]], verdict)

    def _shape_finding(self, arrays: Sequence[Seen], slip: Slip, verdict: Blame) -> Finding:
        first, *others = arrays
        kind, layer = self.places[first.name]
        rule, headline, advice = words(slip, first.name, computed=kind[0] == "d")
        if kind[-1] == "W" and slip.kind in ("transposed", "size"):
            advice = f"{first.name} has one {self.convention.about_W} for each input"
        names = {verdict.sources.get(name) for name in first.spec.text.split()}
        witnesses = [Operand(a.name, a.shape, str(a.spec)) for a in self.arrays if a.name in names]
        notes = source_note([first.spec], verdict.sizes, verdict.sources)
        if others:
            notes += (f"the same goes for {_listed([array.name for array in others])}",)
        return Finding(
            rule,
            headline_in(headline, f"layer {layer}" if layer and kind != "Y" else None),
            help=advice,
            tensor=first.name.removesuffix(" (cached)"),
            operands=(*witnesses, slip.operand(first.name)),
            notes=notes,
        )
