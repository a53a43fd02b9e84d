"""The usual ways to get a shape wrong, and the words for each."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from shapecheck.clues import Clue
from shapecheck.findings import Operand, Shape
from shapecheck.render.text import listed, shape_text
from shapecheck.shapes.matching import Sizes, demands, expected_shape, match, rank_fits
from shapecheck.shapes.nodes import Headline
from shapecheck.shapes.spec import Computed, Fixed, Named, Spec

_EXAMPLES = (Named("m"), Named("batch"), Named("n_samples"), Named("n_examples"))
_RULES = {  # the rule under which each kind of mismatch is reported
    "size": "shape-mismatch",
    "rank": "shape-mismatch",
    "transposed": "transposed",
    "row": "rows-for-columns",
    "examples": "rows-for-columns",
    "flat": "rank-one-array",
    "all axes": "wrong-axis",
    "other axis": "wrong-axis",
}


@dataclass(frozen=True)
class Mismatch:
    kind: str
    spec: Spec
    shape: Shape
    expected: tuple[int | None, ...]

    @property
    def familiar(self) -> bool:
        return self.kind not in ("size", "rank")

    @property
    def clashing_axes(self) -> tuple[int, ...]:
        if len(self.shape) != len(self.expected):
            return tuple(range(len(self.shape)))
        stretched = {
            place % len(self.shape)
            for place, _, axis in demands(self.spec)
            if axis.broadcast and isinstance(place, int) and self.shape[place] == 1
        }
        pairs = enumerate(zip(self.shape, self.expected, strict=True))
        return tuple(i for i, (a, b) in pairs if b not in (None, a) and i not in stretched)

    def operand(self, name: str) -> Operand:
        remark = f"expected {shape_text(self.expected)}"
        return Operand(
            name, self.shape, str(self.spec), remark, self.clashing_axes, expected=self.expected
        )


def recognise(
    spec: Spec, shape: Shape, sizes: Sizes, arguments: Mapping[str, Any], real: bool = True
) -> Mismatch:
    """Return the kind of mismatch, found by trying the change that would undo it."""
    expected = expected_shape(spec, shape, sizes, arguments)
    for kind, corrected in _corrections(spec, shape) if real else ():
        if match([(spec, corrected)], sizes, arguments) is not None:
            return Mismatch(kind, spec, shape, corrected)
    bad_sum = _bad_sum(spec, shape, sizes) if real else None
    if bad_sum or not rank_fits(spec, len(shape)):
        return Mismatch(bad_sum or "rank", spec, shape, expected)
    return Mismatch("size", spec, shape, _nearest(spec, shape, sizes, arguments))


def _nearest(
    spec: Spec, shape: Shape, sizes: Sizes, arguments: Mapping[str, Any]
) -> tuple[int | None, ...]:
    """Return the expected shape, with the array's own size wherever nothing else tells."""
    own = dict(sizes)
    for place, wanted, axis in demands(spec):
        if isinstance(wanted, str) and not (axis.broadcast and shape[place] == 1):
            own.setdefault(wanted, shape[place])
    expected = expected_shape(spec, shape, own, arguments)
    if len(expected) != len(shape):
        return expected
    return tuple(mine if size is None else size for mine, size in zip(shape, expected, strict=True))


def _corrections(spec: Spec, shape: Shape) -> Iterator[tuple[str, Shape]]:
    if len(shape) >= 2:
        kind = "transposed"
        if len(spec.axes) == len(shape) == 2 and Fixed(1) in spec.axes:
            kind = "row"
        elif len(spec.axes) == len(shape) == 2 and any(axis in _EXAMPLES for axis in spec.axes):
            kind = "examples"
        yield kind, (*shape[:-2], shape[-1], shape[-2])
    for place in range(len(shape), -1, -1) if shape else ():
        corrected = (*shape[:place], 1, *shape[place:])
        if len(corrected) == len(spec.axes) and (len(shape) == 1 or spec.axes[place] == Fixed(1)):
            yield "flat", corrected


def _bad_sum(spec: Spec, shape: Shape, sizes: Sizes) -> str | None:
    """Return which wrong sum gave this shape, where a column or row was expected."""
    if spec.variadic is not None or len(spec.axes) != 2 or Fixed(1) not in spec.axes:
        return None
    if any(axis in _EXAMPLES for axis in spec.axes):
        return None
    if shape in ((), (1,), (1, 1)):
        return "all axes"
    m = sizes.get("m")
    return "other axis" if shape in ((m,), (1, m) if spec.axes[1] == Fixed(1) else (m, 1)) else None


def words(
    mismatch: Mismatch, name: str, computed: bool, is_certain: bool = False
) -> tuple[str, Headline, str]:
    """Return the rule, the headline and the help.

    `computed` is for a result, not an input. `is_certain` says that the spec is beyond doubt.
    """
    spec, shape = mismatch.spec, mismatch.shape
    if mismatch.kind in ("all axes", "other axis") and not computed:
        mismatch = replace(mismatch, kind="size" if rank_fits(spec, len(shape)) else "rank")
    expected = shape_text(mismatch.expected)
    column = mismatch.expected[-1:] == (1,) and spec.axes[0] != Fixed(1)
    line, other = ("column", "row") if column else ("row", "column")
    keep = f"sum(..., axis={int(column)}, keepdims=True)"
    reshape = f".reshape({'-1, 1' if column else '1, -1'})"
    reshape_it = f"{name} needs the shape {expected}"
    if None in mismatch.expected:
        reshape_it += ", where ? is any size"
    if not is_certain:
        reshape_it += ". If it is right as it is, the mistake lies where that shape comes from"
    if mismatch.kind == "flat" and computed:
        return (
            "lost-keepdims",
            Headline(f"{name} has lost an axis", "as from a sum without keepdims"),
            f"a sum or a mean drops its axis unless you pass keepdims=True; {name} must be "
            f"{expected}, or it will broadcast the wrong way",
        )
    rank = f"{'' if spec.variadic is None else 'at least '}{_axes(len(mismatch.expected))}"
    given, wanted = (
        ("rows", "columns") if spec.axes and spec.axes[-1] in _EXAMPLES else ("columns", "rows")
    )
    headline, advice = {
        "size": (_size_headline(mismatch, name), Clue(reshape_it)),
        "rank": (
            Headline(f"{name} has {_axes(len(shape))}", f"where {spec} needs {rank}"),
            Clue(reshape_it),
        ),
        "transposed": (Headline(f"{name} looks transposed"), _transpose_help(mismatch, name)),
        "row": (
            Headline(
                f"{name} looks transposed: it is a {other} where a {line} belongs", is_long=True
            ),
            f"{name}.T is the {line} {expected}",
        ),
        "examples": (
            Headline(f"{name} looks transposed: its examples are {given}", f"not {wanted}"),
            f"{name}.T has the shape {expected}. Transpose it; a reshape would mix the examples up",
        ),
        "flat": (
            Headline(f"{name} is a rank-1 array where a {line} belongs")
            if len(shape) == 1
            else Headline(f"{name} lacks an axis of size 1"),
            f"{shape_text(shape)} broadcasts differently from {expected}. Create it with the "
            f"shape {expected}{f', or use {name}{reshape}' * (len(shape) == 1)}; if it comes "
            "from a sum or a mean, pass keepdims=True",
        ),
        "all axes": (
            Headline(f"{name} is one number", "as from a sum over all axes"),
            f"each unit needs its own sum over the examples: use {keep}",
        ),
        "other axis": (
            Headline(f"{name} has one entry for each example", "as from a sum over the wrong axis"),
            f"add up the examples, not the units: use {keep}",
        ),
    }[mismatch.kind]
    return _RULES[mismatch.kind], headline, advice


def _axes(count: int) -> str:
    return {0: "no axes", 1: "1 axis"}.get(count, f"{count} axes")


def _size_headline(mismatch: Mismatch, name: str) -> Headline:
    if len(mismatch.clashing_axes) != 1 or len(mismatch.shape) != len(mismatch.expected):
        return Headline(f"{name} has the wrong shape")
    (place,) = mismatch.clashing_axes
    wanted = str(mismatch.expected[place])
    for demand in demands(mismatch.spec):
        here = demand.place in (place, place - len(mismatch.shape))
        if here and isinstance(demand.wanted, str):
            wanted = f"{demand.wanted} = {wanted}"
    return Headline(f"axis {place} of {name} has size {mismatch.shape[place]}", f"not {wanted}")


def _transpose_help(mismatch: Mismatch, name: str) -> str:
    names = [getattr(axis, "name", None) for axis in mismatch.spec.axes]
    if names == ["n_l", "n_prev"]:
        return Clue(f"{name} has one row for each unit of this layer and one column for each input")
    transposed = f"{name}.T" if len(mismatch.shape) == 2 else f"{name}.swapaxes(-1, -2)"
    return f"{transposed} has the shape {shape_text(mismatch.expected)}"


def source_note(specs: Iterable[Spec], sizes: Sizes, sources: Mapping[str, str]) -> tuple[str, ...]:
    """Return where the sizes in these specs came from: "n = 3 comes from A, and m = 4 from b"."""
    wanted: set[object] = set()
    for spec in specs:
        for _, key, axis in demands(spec):
            wanted |= {key, *(axis.size_names if isinstance(axis, Computed) else ())}
            if isinstance(key, str) and key[0] in "*#":
                wanted |= {"*" + key[1:], "#" + key[1:]}
    facts: dict[str, list[str]] = {}
    for name, source in sources.items():
        if name in wanted and name in sizes:
            facts.setdefault(source, []).append(f"{name.lstrip('*#')} = {sizes[name]}")
    parts: list[str] = []
    for source, told in facts.items():
        verb = "" if parts else "comes " if len(told) == 1 else "come "
        parts.append(f"{listed(told)} {verb}from {source}")
    if len(parts) > 1:
        parts[-1] = "and " + parts[-1]
    return (", ".join(parts),) if parts else ()
