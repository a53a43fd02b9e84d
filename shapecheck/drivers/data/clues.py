"""What a program's own text says about the data that it expects. Comments are never read."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable
from functools import cached_property
from typing import Literal

from shapecheck.drivers.data.columns import TableUse, table_use
from shapecheck.source.syntax import called_name, named_values, walk
from shapecheck.source.units import Unit

_INPUTS = re.compile(r"inp|feat|^n_?x$|^n_?in|^d(im)?_?in|^in_|^d$", re.IGNORECASE)
_OUTPUTS = re.compile(r"out(?!er)|class|label|^n_?y$|^k$", re.IGNORECASE)
_EXAMPLES = re.compile(r"^[mn]$|^[mn]_?train|sampl|exampl|train|rows|images|total|split", re.I)
_NOT_EXAMPLES = re.compile(r"epoch|iter|step|hid|seed|state|print|every|rate", re.IGNORECASE)
_TAKE_COUNTS = {"permutation", "choice", "randint", "arange", "sample", "zeros", "ones"}
_NO_LAYERS = {"range", "subplots", "subplot", "randint", "uniform", "reshape", "figure", "print"}


class Clues:
    def __init__(self, units: Iterable[Unit]) -> None:
        self._nodes = [node for unit in units for node in _in_order(unit.tree)]
        self._calls = [node for node in self._nodes if isinstance(node, ast.Call)]
        self._constants: dict[str, int] = {}
        self._settings: list[tuple[str, int]] = []
        for node in self._nodes:
            for name, value in named_values(node).items():
                if (number := self._number(value)) is not None:
                    self._constants.setdefault(name, number)
                    self._settings.append((name, number))

    @cached_property
    def words(self) -> str:
        """The program's names, numbers and short strings, in order and in lower case."""
        fields = ("id", "attr", "module", "name", "value")
        found = (getattr(node, field, None) for node in self._nodes for field in fields)
        words = (str(word) for word in found if isinstance(word, str | int))
        return " ".join(word for word in words if word.count(" ") < 3).lower()

    @cached_property
    def numbers(self) -> set[int]:
        return self._numbers(node for node in self._nodes if isinstance(node, ast.Constant))

    def use_of(self, variable: str) -> Literal["pairs", "rows"] | None:
        """Return whether a variable is looped over in pairs, or treated as a table."""
        for node in self._nodes:
            match node:
                case ast.For(target, ast.Name(name)) if name == variable:
                    return "pairs" if isinstance(target, ast.Tuple) else "rows"
                case ast.Subscript(ast.Name(name), index) if name == variable:
                    return "rows" if isinstance(index, ast.Tuple | ast.Slice) else None
        return None

    def calls(self, *names: str) -> list[ast.Call]:
        return [call for call in self._calls if called_name(call) in names]

    @cached_property
    def input_sizes(self) -> list[int]:
        """How many features an example may have, likeliest first."""
        named = [n for name, n in self._settings if _INPUTS.search(name)]
        widths = [stop - start for start, stop in self.column_ranges if stop > start]
        pairs = [n for sizes in self._layer_sizes[:1] for n in sizes[:2]]
        firsts = [sizes[0] for sizes in self._layer_sizes if len(sizes) > 2]
        return list(dict.fromkeys(n for n in [*widths[:1], *named, *firsts, *pairs] if n > 0))

    @cached_property
    def output_sizes(self) -> list[int]:
        """How many outputs the network may have, likeliest first."""
        named = [n for name, n in self._settings if _OUTPUTS.search(name)]
        eyes = [self._number(call.args[0]) for call in self.calls("eye") if call.args]
        lasts = [sizes[-1] for sizes in self._layer_sizes if len(sizes) > 2]
        pairs = [sizes[-1] for sizes in self._layer_sizes[-1:]]
        return list(dict.fromkeys(n for n in [*named, *eyes, *lasts, *pairs] if n and n <= 200))

    @cached_property
    def example_counts(self) -> list[int]:
        """Numbers that the program calls its count of examples."""
        return [n for name, n in self._settings if _EXAMPLES.search(name) and n > 10]

    @cached_property
    def batch_size(self) -> int:
        return max((n for name, n in self._settings if "batch" in name.lower()), default=0)

    @cached_property
    def fixed_counts(self) -> set[int]:
        """Numbers that the program reshapes to or divides by, so that no other count will do."""
        divisions = [n for n in self._nodes if isinstance(n, ast.BinOp) and type(n.op) is ast.Div]
        return self._sizes_in("reshape") | self._numbers(node.right for node in divisions)

    @cached_property
    def possible_counts(self) -> set[int]:
        """All numbers that may be a count of examples."""
        named = {n for name, n in self._settings if not _NOT_EXAMPLES.search(name)}
        return named | self.fixed_counts | self._sizes_in(*_TAKE_COUNTS)

    @cached_property
    def split_points(self) -> set[int]:
        """Where slices start: the 1000 of `data[1000:]`."""
        return self._numbers(n.lower for n in self._nodes if isinstance(n, ast.Slice))

    @cached_property
    def column_ranges(self) -> list[tuple[int, int]]:
        """The (start, stop) of each `table[:, start:stop]`; a stop of 0 is the end."""
        ranges = [part for part in self._second_indices if isinstance(part, ast.Slice)]
        return [(self._number(r.lower) or 0, self._number(r.upper) or 0) for r in ranges]

    @cached_property
    def last_column(self) -> int:
        """The highest column that is asked for by its number."""
        stops = [stop - 1 for _, stop in self.column_ranges]
        return max([0, *stops, *self._numbers(self._second_indices)])

    @cached_property
    def table(self) -> TableUse:
        return table_use(self._nodes)

    @cached_property
    def delimiter(self) -> str | None:
        """What the program splits its lines at, if it says."""
        given = [k.value for c in self._calls for k in c.keywords if k.arg == "delimiter"]
        given += [call.args[0] if call.args else ast.Constant(" ") for call in self.calls("split")]
        marks = [getattr(node, "value", None) for node in given]
        return next((mark for mark in (",", ";", "\t", " ") if mark in marks), None)

    @cached_property
    def lists_folders_in_folders(self) -> bool:
        """Whether a folder is listed inside a loop that follows, or runs over, another listing."""
        listings = self.calls("listdir")
        loops = [node for node in self._nodes if isinstance(node, ast.For)]
        inner = (part for loop in loops for line in loop.body for part in walk(line))
        return len(listings) > 1 and any(part in listings[1:] for part in inner)

    @cached_property
    def _second_indices(self) -> list[ast.expr]:
        indices = [node.slice for node in self._nodes if isinstance(node, ast.Subscript)]
        pairs = [index.elts for index in indices if isinstance(index, ast.Tuple)]
        seconds = [pair[1] for pair in pairs if len(pair) == 2 and isinstance(pair[0], ast.Slice)]
        # A round number splits examples that have been put in columns.
        return [n for n in seconds if not any(k and k % 50 == 0 for k in self._numbers(walk(n)))]

    @cached_property
    def _layer_sizes(self) -> list[list[int]]:
        """Each run of whole numbers in a list or a call: `[4, 8, 3]`, `Dense(4, 8)`."""
        runs = [node.elts for node in self._nodes if isinstance(node, ast.List)]
        runs += [call.args for call in self._calls if called_name(call) not in _NO_LAYERS]
        numbers = [[n for part in run if (n := self._number(part)) is not None] for run in runs]
        return [sizes for sizes in numbers if len(sizes) > 1 and min(sizes) > 0 and max(sizes) > 1]

    def _sizes_in(self, *functions: str) -> set[int]:
        arguments = [argument for call in self.calls(*functions) for argument in call.args]
        return self._numbers(part for a in arguments for part in getattr(a, "elts", [a]))

    def _numbers(self, nodes: Iterable[ast.AST | None]) -> set[int]:
        return {number for node in nodes if (number := self._number(node)) is not None}

    def _number(self, node: ast.AST | None) -> int | None:
        match node:
            case ast.Constant(int(value)) if not isinstance(value, bool):
                return value
            case ast.Name(name) | ast.Attribute(attr=name):
                return self._constants.get(name)
            case ast.BinOp(left, ast.Mult(), right):
                return (self._number(left) or 0) * (self._number(right) or 0) or None
        return None


def _in_order(tree: ast.AST) -> list[ast.AST]:
    nodes = [node for node in walk(tree) if hasattr(node, "lineno")]
    return sorted(nodes, key=lambda n: (getattr(n, "lineno", 0), getattr(n, "col_offset", 0)))
