"""The geometry of the lecture's diagram: forward blocks above, backward below, caches between.

Each layer is a tile of its own, so that a deep network wraps like text and never shrinks.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

from shapecheck.render.boxes import edge_lengths
from shapecheck.render.text import shape_text

if TYPE_CHECKING:
    from shapecheck.findings import DimensionRow, LayerArray, LayerRow, Report

MOST_LAYERS = 100  # past this, only the tables are shown

_BANDS = {"forward": ("W", "b", "A"), "cache": ("Z",), "backward": ("dA", "dZ", "dW", "db")}
_ROLES = {"parameter": "forward", "value": "forward", "gradient": "backward"}
_ONLY_IF_WRONG = ("dA", "dZ")
# A finding that names one with no number is about code that all the layers share. That does not
# hold for A and dZ, which come from each layer's own activation.
_IN_EVERY_LAYER = ("W", "b", "Z", "dW", "db")
_NAME = re.compile(r"(d?[WbZA])(\d{1,4}|L)( \(cached\))?")
_CHARACTER = 7.3  # the width of one, in the 12px monospace font
_LINE, _HEADING, _TOP = 14, 22, 24
_SHAFT = 22  # the length of an arrow between two bands
_GAP = 32  # and of one between two layers
_ONE_ROW = 7  # tiles: five layers, with the input and the cost
_MARGINS = 59  # in a block, beside its text: the small box on the left and the mark on the right


class DrawnArray(NamedTuple):
    """One array in a block."""

    name: str
    symbolic: str
    lines: tuple[str, ...]  # its shape, then the shape that it needs if that is another
    status: str  # "fail", "pass", "unchecked", or "" where only its shape is known
    seen: bool
    sizes: tuple[int | None, ...]


class DrawnSlot(NamedTuple):
    y: int
    height: int
    entry: DrawnArray


class DrawnBlock(NamedTuple):
    band: str
    y: int
    height: int
    slots: tuple[DrawnSlot, ...]


@dataclass(frozen=True)
class Tile:
    kind: str  # "input", "layer" or "cost"
    layer: int
    blocks: tuple[DrawnBlock, ...]
    label: str = ""  # what kind of layer it is

    @property
    def title(self) -> str:
        if self.kind != "layer":
            return self.kind
        parts = [f"layer {self.layer}" if self.layer else "", self.label]
        return ": ".join(filter(None, parts))

    @property
    def entries(self) -> list[DrawnArray]:
        return [slot.entry for block in self.blocks for slot in block.slots]

    @property
    def block_width(self) -> int:
        texts = [text for e in self.entries for text in (f"{e.name} {e.symbolic}", *e.lines)]
        texts.append(self.title)
        return round(max([5, *map(len, texts)]) * _CHARACTER) + _MARGINS


class Placed(NamedTuple):
    tile: Tile
    block_width: int
    width: int  # with the arrows on its right
    share: float  # the most that it takes of a row, in percent
    share_on_a_phone: float


@dataclass(frozen=True)
class Drawing:
    tiles: tuple[Tile, ...]
    height: int
    arrows: Mapping[str, int]  # the height at which each band's arrows run
    edges: Mapping[int | None, int]  # for the small box beside each array
    is_recorded: bool = False  # its names are the learner's own, and not the notation's

    @property
    def entries(self) -> list[DrawnArray]:
        return [entry for tile in self.tiles for entry in tile.entries]

    @property
    def block_width(self) -> int:
        """Return one width for all layers, so that the rows of a wrapped drawing line up."""
        return max(tile.block_width for tile in self.tiles)

    @property
    def placed(self) -> list[Placed]:
        """Return each tile with its share of the page's width.

        A short network shrinks a little to keep to one row, and a phone takes two tiles.
        """
        is_short, widest = len(self.tiles) <= _ONE_ROW, self.block_width
        blocks = [t.block_width if is_short and t.kind != "layer" else widest for t in self.tiles]
        widths = [block + _GAP for block in blocks]
        if self.tiles[-1].kind == "cost":
            widths[-1] -= _GAP
        pair = 2 * (widest + _GAP)
        row = sum(widths) if is_short else pair
        return [
            Placed(tile, block, width, 99.9 * width / row, 99.9 * width / pair)
            for tile, block, width in zip(self.tiles, blocks, widths, strict=True)
        ]


Entries = dict[tuple[str, int], DrawnArray]  # by kind and layer


def drawing(report: Report) -> Drawing | None:
    """Return the diagram, or None unless the report tells of a network's layers."""
    if report.layers and all(row.ok for row in report.dimensions):
        lines = {error.line for error in report.errors}
        return _of_recording(tuple(_agreeing(row, lines) for row in report.layers))
    entries = _entries(report)
    layers = sorted({layer for kind, layer in entries if layer > 0 and kind != "Y"})
    plan = list(_plan(entries))
    tiles = [Tile("layer", layer, tuple(_blocks(plan, entries, layer))) for layer in layers]
    inputs = {"forward": entries.get(("A", 0)), "backward": entries.get(("dA", 0))}
    labels = next((entry for (kind, _), entry in entries.items() if kind == "Y"), None)
    return _with_ends(tiles, inputs, labels)


def _with_ends(
    layers: list[Tile],
    inputs: Mapping[str, DrawnArray | None],
    labels: DrawnArray | None = None,
    *,
    is_recorded: bool = False,
) -> Drawing | None:
    """Return the drawing of these layers, between the input's arrays (by band) and the cost."""
    if not 0 < len(layers) <= MOST_LAYERS:
        return None
    arrows = {block.band: block.y + block.height // 2 for block in layers[0].blocks}
    first = tuple(
        _end_block(band, y, inputs[band]) for band, y in arrows.items() if inputs.get(band)
    )
    tiles = [Tile("input", 0, first), *layers] if first else [*layers]
    if labels or "backward" in arrows:
        tiles.append(Tile("cost", 0, (_end_block("forward", arrows["forward"], labels),)))
    height = max(block.y + block.height for tile in tiles for block in tile.blocks) + 2
    sizes = (size for tile in tiles for entry in tile.entries for size in entry.sizes)
    return Drawing(tuple(tiles), height, arrows, edge_lengths(sizes, 3, 9, 24), is_recorded)


def _agreeing(row: LayerRow, lines: set[int | None]) -> LayerRow:
    """Return the layer with its mark on the error's line, where a fix or a block has moved that."""
    if all(array.line is None or array.line in lines for array in row.arrays):
        return row
    roles = [array.role for array in row.arrays]
    is_added = roles.count("gradient") > roles.count("parameter")
    arrays = row.arrays[:-1] if is_added else row.arrays
    wrong = next((array for array in arrays if array.status == "fail"), None)
    line = next(iter(lines)) if len(lines) == 1 else None
    return replace(row, arrays=tuple(replace(a, line=line if a is wrong else None) for a in arrays))


def _of_recording(rows: tuple[LayerRow, ...]) -> Drawing | None:
    layers = [row for row in rows if row.kind != "input"]
    entries: Entries = {}
    rooms: dict[str, dict[str, int]] = {"forward": {}, "backward": {}}
    for number, row in enumerate(layers, start=1):
        for band, room in rooms.items():
            for place, array in enumerate(a for a in row.arrays if _ROLES[a.role] == band):
                key = f"{band} {place}"
                entries[key, number] = _recorded_entry(array)
                room[key] = max(room.get(key, 0), _slot_height(entries[key, number]))
    plan = [(band, room) for band, room in rooms.items() if room]
    tiles, trained = [], 0
    for number, row in enumerate(layers, start=1):
        is_trained = any(array.role == "parameter" for array in row.arrays)
        trained += is_trained
        blocks = tuple(_blocks(plan, entries, number))
        tiles.append(Tile("layer", trained if is_trained else 0, blocks, row.kind))
    has_input = rows[0].kind == "input" and rows[0].arrays
    inputs = {"forward": _recorded_entry(rows[0].arrays[0])} if has_input else {}
    return _with_ends(tiles, inputs, is_recorded=True)


def _recorded_entry(array: LayerArray) -> DrawnArray:
    lines = [shape_text(array.shape)]
    if array.line:
        lines += ["first goes wrong", f"on line {array.line}"]
    return DrawnArray(array.name, array.axes, tuple(lines), array.status or "", True, array.shape)


def _statuses(report: Report) -> dict[str, str]:
    statuses: dict[str, str] = {row.tensor: row.status for row in report.gradients}
    wrong = {row.name for row in report.dimensions if not row.ok}
    located = {_stem(name) for name in [*wrong, *(n for n in statuses if statuses[n] == "fail")]}
    for tensor in filter(None, (finding.tensor for finding in report.errors)):
        if tensor in _IN_EVERY_LAYER and tensor not in located:
            statuses |= {
                name: "fail" for name, _, _ in _arrays(report, {}) if _stem(name) == tensor
            }
        elif f"{tensor} (cached)" not in wrong:  # then the original may well be right
            statuses[tensor] = "fail"
    return statuses


def _stem(name: str) -> str:
    return name.rstrip("0123456789")


def _entries(report: Report) -> Entries:
    entries: Entries = {}
    for name, layer, entry in _arrays(report, _statuses(report)):
        parts = _NAME.fullmatch(name)
        kind = parts[1] if parts else {"X": "A", "Y": "Y"}.get(name.partition(" ")[0])
        if kind is None or (kind in _ONLY_IF_WRONG and entry.status != "fail"):
            continue
        rival = entries.get((kind, layer))
        if rival is None or (entry.status == "fail" and rival.status != "fail"):
            entries[kind, layer] = entry
    return entries


def _arrays(report: Report, statuses: Mapping[str, str]) -> Iterator[tuple[str, int, DrawnArray]]:
    """Yield each array's name, layer and entry."""
    for each in report.dimensions:
        yield each.name, each.layer, _entry(each, statuses.get(each.name, ""))
    # A gradient check knows no dimension rule, but does know each parameter's shape.
    named = [(row, _NAME.fullmatch(row.tensor)) for row in report.gradients]
    known = {row.name for row in report.dimensions}
    for row, parts in named:
        if not (parts and parts[1] in ("dW", "db") and parts[2].isdigit()):
            continue
        for name in (row.tensor[1:], row.tensor):
            if name not in known:
                # A gradient that failed may well have another shape than its parameter.
                seen = name != row.tensor or row.status == "pass"
                lines, status = (shape_text(row.shape),), statuses.get(name, "")
                yield name, int(parts[2]), DrawnArray(name, "", lines, status, seen, row.shape)


def _entry(row: DimensionRow, status: str) -> DrawnArray:
    seen = row.actual is not None
    sizes = row.expected if row.actual is None else row.actual
    lines: tuple[str, ...] = (shape_text(sizes),)
    if not row.ok:
        lines = (shape_text(sizes) if seen else "missing", f"needs {shape_text(row.expected)}")
    name = row.name.replace(" (cached)", " cached")
    return DrawnArray(name, row.symbolic, lines, status if row.ok else "fail", seen, sizes)


def _slot_height(entry: DrawnArray) -> int:
    return _LINE * (1 + len(entry.lines)) + 8


def _plan(entries: Entries) -> Iterator[tuple[str, dict[str, int]]]:
    """For each band, the room that each kind of array takes in every layer."""
    heights: dict[str, int] = {}
    for (kind, layer), entry in entries.items():
        if layer > 0:
            heights[kind] = max(heights.get(kind, 0), _slot_height(entry))
    has_backward = any(kind in heights for kind in _BANDS["backward"])
    for band, kinds in _BANDS.items():
        room = {kind: heights[kind] for kind in kinds if kind in heights}
        if room or has_backward or band == "forward":
            yield band, room


def _blocks(
    plan: Iterable[tuple[str, dict[str, int]]], entries: Entries, layer: int
) -> Iterator[DrawnBlock]:
    top = _TOP
    for band, room in plan:
        slots, y = [], top + _HEADING
        for kind, height in room.items():
            if entry := entries.get((kind, layer)):
                slots.append(DrawnSlot(y, _slot_height(entry), entry))
            y += height
        yield DrawnBlock(band, top, y + 3 - top, tuple(slots))
        top = y + 3 + _SHAFT


def _end_block(band: str, middle: int, entry: DrawnArray | None) -> DrawnBlock:
    height = _slot_height(entry) if entry else 30
    top = middle - height // 2
    return DrawnBlock(band, top - 3, height + 6, (DrawnSlot(top, height, entry),) if entry else ())
