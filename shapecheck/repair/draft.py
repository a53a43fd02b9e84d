"""The learner's text with some edits in it, and the way back to the lines that they wrote."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from shapecheck.source import Unit

Key = tuple[str, int | None]  # a unit's file and cell
Line = tuple[Key, int]  # a line of the original text


class Splice(NamedTuple):
    """`text` takes the place of these characters of a unit."""

    start: int
    end: int
    text: str


def key_of(unit: Unit) -> Key:
    return unit.file, unit.cell


def spliced(text: str, splices: Iterable[Splice], offset: int = 0) -> str:
    for start, end, new in sorted(splices, reverse=True):
        text = text[: start - offset] + new + text[end - offset :]
    return text


@dataclass(frozen=True)
class Draft:
    """Each original line has become no, one or several lines, so that fixes stay separable."""

    originals: Mapping[Key, Unit]
    changes: Mapping[Line, tuple[str, ...]] = field(default_factory=dict)

    @classmethod
    def of(cls, units: Iterable[Unit]) -> Draft:
        return cls({key_of(unit): unit for unit in units})

    def numbered(self, key: Key) -> Iterator[tuple[int, str]]:
        """The lines as they are now, each with the number of the line that it comes from."""
        for number, line in enumerate(self.originals[key].lines, 1):
            yield from ((number, text) for text in self.changes.get((key, number), (line,)))

    def texts(self) -> dict[Unit, str]:
        keys = dict.fromkeys(key for key, _ in self.changes)
        return {self.originals[k]: "\n".join(text for _, text in self.numbered(k)) for k in keys}

    def origin(self, key: Key, line: int) -> int:
        numbers = [number for number, _ in self.numbered(key)]
        return numbers[min(line, len(numbers)) - 1]

    def edited(self, key: Key, splices: Iterable[Splice]) -> Draft:
        numbers, lines = map(list, zip(*self.numbered(key), strict=True))
        text = "\n".join(lines)
        for start, end, new in sorted(splices, reverse=True):
            first, last = text.count("\n", 0, start), text.count("\n", 0, end)
            old, count = numbers[first : last + 1], new.count("\n") + 1
            numbers[first : last + 1] = (old + old[-1:] * count)[:count]
            text = text[:start] + new + text[end:]
        original = self.originals[key].lines
        slots: list[list[str]] = [[] for _ in original]
        for number, line in zip(numbers, text.split("\n"), strict=True):
            slots[number - 1].append(line)
        changes = {line: new for line, new in self.changes.items() if line[0] != key}
        for number, (slot, line) in enumerate(zip(slots, original, strict=True), 1):
            if slot != [line]:
                changes[key, number] = tuple(slot)
        return replace(self, changes=changes)

    def differences(self, other: Draft) -> set[Line]:
        lines = {*self.changes, *other.changes}
        return {line for line in lines if self.changes.get(line) != other.changes.get(line)}

    def only(self, lines: Iterable[Line]) -> Draft:
        kept = sorted(set(lines) & self.changes.keys(), key=lambda line: line[1])
        return replace(self, changes={line: self.changes[line] for line in kept})
