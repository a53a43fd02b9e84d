"""Where each cell's source lies in a notebook's JSON text, and how it is written there."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from shapecheck.repair.spelling import Spelt

Span = tuple[int, int]
_PUNCTUATION = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()
# One character of a string, after any gaps between the strings of a list.
_CHARACTER = re.compile(
    r'(?P<gap>(?:"\s*,\s*")*)'
    r"""(?P<character>\\ud[89ab]..\\ud[c-f]..|\\u....|\\.|[^"\\])""",
    re.IGNORECASE,
)


class CellSource(NamedTuple):
    """A cell's source as JSON text: one string, or a list of strings that are cut anywhere."""

    opening: str
    lines: list[Spelt]
    gaps: list[str]  # before each line: what ends one string and starts the next, if anything
    comma: str  # the gap for a new line
    closing: str


def read_source(text: str) -> CellSource:
    """Return the parts of a source's JSON text, which is not empty."""
    start = end = text.index('"') + 1
    lines: list[Spelt] = []
    gaps: list[str] = []
    last = "\n"
    while found := _CHARACTER.match(text, end):
        character, spelling = json.loads(f'"{found["character"]}"'), found[0]
        if last == "\n" or (last == "\r" and character != "\n"):
            lines.append([])
            gaps.append(found["gap"])
            spelling = found["character"]
        lines[-1].append((character, spelling))
        last, end = character, found.end()
    indent = text[1 : start - 1]
    comma = next(filter(None, gaps[1:]), f'",{indent}"' if text.startswith("[") else "")
    return CellSource(text[:start] + gaps[0], lines, ["", *gaps[1:]], comma, text[end:])


def source_spans(text: str) -> Iterator[Span]:
    """Yield where each cell's source lies in a notebook's text, in order."""
    notebook = _members(text, text.index("{"))
    sheets = [notebook]
    if "worksheets" in notebook:  # format 3
        sheets = [_members(text, start) for start, _ in _items(text, notebook["worksheets"][0])]
    for sheet in sheets:
        for start, _ in _items(text, sheet["cells"][0]):
            cell = _members(text, start)
            yield cell.get("source") or cell.get("input", (start, start))


def _items(text: str, bracket: int) -> Iterator[Span]:
    """An array's values, or an object's keys and values in turn."""
    end = bracket + 1
    while (gap := _PUNCTUATION.match(text, end)) and text[gap.end()] not in "]}":
        end = _DECODER.raw_decode(text, gap.end())[1]
        yield gap.end(), end


def _members(text: str, bracket: int) -> dict[str, Span]:
    items = _items(text, bracket)
    return {json.loads(text[start:end]): next(items) for start, end in items}
