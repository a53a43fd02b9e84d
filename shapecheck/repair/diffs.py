"""A draft's changes as a unified diff, and the changes that such a diff holds."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby

from shapecheck.repair.draft import Draft, Key, Line
from shapecheck.source import Unit

_CONTEXT = 2
_HEADER = re.compile(r"--- (.+?)(?: \(cell (\d+)\))?")
_HUNK = re.compile(r"@@ -(\d+),(\d+) \+\d+,(\d+) @@")


def as_diff(draft: Draft) -> str:
    return "".join(
        f"{line}\n"
        for key in dict.fromkeys(k for k, _ in draft.changes)
        for line in _unit(draft, key)
    )


def _unit(draft: Draft, key: Key) -> Iterator[str]:
    """Yield one unit's diff. Each removed line is followed at once by those that replace it."""
    name = key[0] if key[1] is None else f"{key[0]} (cell {key[1]})"
    yield from (f"--- {name}", f"+++ {name}")
    lines = draft.originals[key].text.removesuffix("\n").split("\n")
    changed = [number for own, number in draft.changes if own == key]
    shift = 0
    for is_shown, run in groupby(
        range(1, len(lines) + 1), lambda n: any(abs(n - other) <= _CONTEXT for other in changed)
    ):
        if is_shown:
            numbers = list(run)
            body = [
                text for n in numbers for text in _line(lines[n - 1], draft.changes.get((key, n)))
            ]
            count = sum(not text.startswith("-") for text in body)
            yield f"@@ -{numbers[0]},{len(numbers)} +{numbers[0] + shift},{count} @@"
            yield from body
            shift += count - len(numbers)


def _line(old: str, new: tuple[str, ...] | None) -> list[str]:
    if new is None:
        return [f" {old}"]
    if new[:1] == (old,):
        return [f" {old}", *(f"+{text}" for text in new[1:])]
    return [f"-{old}", *(f"+{text}" for text in new)]


def draft_with(units: Iterable[Unit], diffs: Iterable[str]) -> Draft:
    changes = {line: new for diff in diffs for line, new in changes_in(diff).items()}
    return replace(Draft.of(units), changes=changes)


def changes_in(diff: str) -> dict[Line, tuple[str, ...]]:
    """Return the changed lines of a diff that `as_diff` wrote."""
    changes: dict[Line, tuple[str, ...]] = {}
    rows = iter(diff.split("\n"))
    key: Key = ("", None)
    for row in rows:
        if header := _HEADER.fullmatch(row):
            key = header[1], int(header[2]) if header[2] else None
        elif hunk := _HUNK.fullmatch(row):
            number, old, new = int(hunk[1]) - 1, int(hunk[2]), int(hunk[3])
            kept: tuple[str, ...] = ()
            while (old or new) and (row := next(rows, "")):
                sign, text = row[0], row[1:]
                old, new = old - (sign != "+"), new - (sign != "-")
                number += sign != "+"
                kept = (*kept, text) if sign == "+" else (text,) * (sign == " ")
                if sign != " ":
                    changes[key, number] = kept
    return changes
