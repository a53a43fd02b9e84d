"""Where each cell's source lies in a notebook's JSON text."""

import json
import re
from collections.abc import Iterator

Span = tuple[int, int]
_PUNCTUATION = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


def source_spans(text: str) -> Iterator[Span]:
    """One for every cell, in order."""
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
