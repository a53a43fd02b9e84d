"""Stand-in examples as lines of text."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np

from shapecheck.drivers.data.clues import Clues
from shapecheck.drivers.data.examples import DISTINCT, Examples, Role

_LABEL_NAME = re.compile(r"label|target|class|outcome|species|result|output|^y$", re.IGNORECASE)


@dataclass(frozen=True)
class TableFormat:
    """What the call that reads a table says about it."""

    delimiter: str | None = None
    header: int = 0  # how many lines come before the data
    width: int = 0  # the least number of columns
    names: tuple[str, ...] = ()  # columns that it must have
    is_numeric: bool = False
    is_whole: bool = False  # the program reads its numbers with int()
    rows: int | None = None  # fewer than the examples have, if the reader repeats them itself


@dataclass(frozen=True)
class _Column:
    name: str
    values: tuple[str, ...] = ()  # for a column of categories
    is_label: bool = False


def table(examples: Examples, role: Role, clues: Clues, layout: TableFormat) -> str:
    """Return the text of a file with one example to a line."""
    delimiter = layout.delimiter or clues.delimiter or ","
    few = examples.first(DISTINCT)
    columns = _columns(examples, role, clues, layout)
    values = few.inputs()
    if layout.is_whole and values.dtype.kind == "f":
        values = (4 * values).astype(int)
    features = iter(np.resize(values.T, (len(columns), few.rows)).astype(str).tolist())
    labels = few.labels()
    cells = []
    for position, column in enumerate(columns):
        if column.values and not layout.is_numeric:
            chosen = labels if column.is_label else np.arange(few.rows) // (position + 2)
            cells.append([column.values[int(n) % len(column.values)] for n in chosen])
        else:
            cells.append(labels.astype(str).tolist() if column.is_label else next(features))
    if role == "labels" and examples.other_layout:
        cells = few.one_hot().T.astype(int).astype(str).tolist()
        columns = [_Column(str(n)) for n in range(len(cells))]
    lines = [delimiter.join(row) for row in zip(*cells, strict=True)]
    header = [delimiter.join(column.name for column in columns)] * layout.header
    body = (lines[n % len(lines)] for n in range(min(layout.rows or examples.rows, examples.rows)))
    return "\n".join([*header, *body]) + "\n"


def _columns(examples: Examples, role: Role, clues: Clues, layout: TableFormat) -> list[_Column]:
    data_set = examples.data_set
    if role == "labels":
        return [
            _Column(next(filter(_LABEL_NAME.search, clues.table.columns), "label"), is_label=True)
        ]
    asked = {**dict.fromkeys(layout.names, ()), **clues.table.columns}
    if not examples.is_known:
        columns = _inferred(examples, asked, clues, layout)
    elif data_set.columns:
        columns = _renamed(_parsed(data_set.columns), asked, examples.other_layout)
    elif data_set.brightest:
        columns = _renamed(_parsed(f"!label,pixel*{data_set.features}"), asked, False)
    else:
        columns = _renamed(_parsed(f"x*{data_set.features},!label"), asked, False)
    return [column for column in columns if role == "both" or not column.is_label]


def _parsed(header: str) -> list[_Column]:
    columns = []
    for part in header.split(","):
        name, _, values = part.removeprefix("!").partition("=")
        stem, _, count = name.partition("*")
        names = [f"{stem}{n}" for n in range(int(count))] if count else [name]
        choices = tuple(values.split("|")) if values else ()
        columns += [_Column(name, choices, part.startswith("!")) for name in names]
    return columns


def _renamed(
    columns: list[_Column], asked: dict[str, tuple[str, ...]], as_numbers: bool
) -> list[_Column]:
    """Return a known set's columns, under the names and with the values that the program uses."""
    names = {column.name for column in columns}
    new = [name for name in asked if name not in names]
    dropped = [_Column(name) for name in new if re.fullmatch(r"(?i)id|unnamed.*", name)]
    new = [name for name in new if _Column(name) not in dropped]
    label = next((name for name in new if _LABEL_NAME.search(name) or asked[name]), None)
    label = label or (new[0] if len(new) == 1 else None)
    others = [name for name in new if name != label]
    renamed = []
    for column in columns:
        name = column.name
        if name not in asked:
            name = (label if column.is_label else others.pop(0) if others else None) or name
        values = () if as_numbers and column.is_label else column.values
        if len(asked.get(name, ())) >= len(values):
            values = asked.get(name, ())
        renamed.append(_Column(name, values, column.is_label))
    return renamed + dropped


def _inferred(
    examples: Examples, asked: dict[str, tuple[str, ...]], clues: Clues, layout: TableFormat
) -> list[_Column]:
    """Return the columns that the program names, filled up to the width that it seems to need."""
    names, use = list(asked), clues.table
    # The label is read, and then dropped from the features. Other dropped columns are extra.
    likely = [name for name in names if name in use.read and name in use.dropped]
    likely += [*filter(_LABEL_NAME.search, names), *(n for n in names[::-1] if n in use.read)]
    label = next(iter(likely), "label")
    extra = len(use.dropped - {label})
    values = asked.get(label, ()) if asked else clues.table.categories
    values += ("other",) * (len(values) == 1)
    columns = [_Column(name, asked[name]) for name in names if name != label]
    width = layout.width or max(examples.data_set.features + 1 + extra, clues.last_column + 1)
    columns += [_Column(f"x{n}") for n in range(width - 1 - len(columns))]
    is_first = (1, 0) in clues.column_ranges or bool(examples.data_set.brightest)
    at = 0 if is_first != examples.other_layout else len(columns)
    return [*columns[:at], _Column(label, values, is_label=True), *columns[at:]]
