"""`shapecheck dims`: the shape of every array of a network, to compare with by eye."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

import click

from shapecheck.findings import UsageError
from shapecheck.render.terminal import show
from shapecheck.render.text import Line, shape_text, table
from shapecheck.shapes.network import Layout, expected_dimensions

_MOST_LAYERS = 1000
_SIZE = re.compile(r"0*[1-9][0-9]{0,11}")


@click.command()
@click.argument("sizes", nargs=-1, required=True)
@click.option("-m", type=click.IntRange(1), metavar="M", help="The number of examples.")
@click.option("--rows", is_flag=True, help="Examples are rows, as in Z = A @ W + b.")
def command(sizes: tuple[str, ...], m: int | None, rows: bool) -> None:
    """Print every array's shape, and the number of parameters.

    SIZES is the number of inputs, then each layer's number of units:

    \b
        shapecheck dims 12288 20 7 5 1 -m 209
    """
    layer_dims = _layer_dims(sizes)
    show([*_table(layer_dims, m, "rows" if rows else "columns"), [], _total(layer_dims)])


def _layer_dims(sizes: Sequence[str]) -> list[int]:
    """A list pasted from Python, with its brackets and commas, does as well."""
    words = " ".join(sizes).strip("[]() ").replace(",", " ").split()
    for word in words:
        if not _SIZE.fullmatch(word):
            raise UsageError(f"a size is a whole number from 1 up, of 12 digits at most: {word!r}")
    if len(words) < 2:
        raise UsageError("give the number of inputs and at least one layer, such as: 3 4 1")
    if len(words) > _MOST_LAYERS + 1:
        raise UsageError(f"at most {_MOST_LAYERS} layers can be shown")
    return [int(word) for word in words]


def _table(layer_dims: Sequence[int], m: int | None, layout: Layout) -> Iterator[Line]:
    cells = [("layer", "array", "gradient", "rule", "shape", "parameters")]
    arrays = (row for row in expected_dimensions(layer_dims, m, layout) if row.name[0] != "d")
    for layer, rows in groupby(arrays, lambda row: row.layer):
        if layer:
            cells.append(("",) * 6)
        for index, row in enumerate(rows):
            title = "" if index else str(layer or "input")
            name, gradient = (row.name, f"d{row.name}") if layer else ("X = A0", "")
            shape = shape_text(row.expected).replace("?", "m")
            count = {"W": layer_dims[layer] * layer_dims[layer - 1], "b": layer_dims[layer]}
            parameters = f"{count[name[0]]:,}" if name[0] in count else ""
            cells.append((title, name, gradient, row.symbolic, shape, parameters))
    cells += [("",) * 6, ("labels", "Y", "", *cells[-1][3:])]
    return table(cells, ["bold"] + [""] * (len(cells) - 1))


def _total(layer_dims: Sequence[int]) -> Line:
    count = sum(n * (n_prev + 1) for n_prev, n in pairwise(layer_dims))
    layers = len(layer_dims) - 1
    return [
        (f"{count:,} parameters in {layers} layer{'s' * (layers > 1)}. ", "bold"),
        ("A gradient has the shape of its array.", ""),
    ]
