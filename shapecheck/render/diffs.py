"""A fix's unified diff, as the lines to show."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")
_TOKEN = re.compile(r"\w+|\W")
_LONGEST_MATCHED = 400  # matching takes quadratic time

Pieces = list[tuple[str, bool]]  # text, and whether to mark it


class DiffLine(NamedTuple):
    sign: str  # "-" or "+"
    number: int  # in the old text for "-", and in the new for "+"
    text: str


def diff_lines(diff: str) -> Iterator[DiffLine]:
    """The lines that go and come. A hunk's counts tell its end from the next file's header."""
    number, left = {"-": 0, "+": 0}, {"-": 0, "+": 0}
    for line in diff.split("\n"):
        if hunk := _HUNK.match(line):
            number = {"-": int(hunk[1]), "+": int(hunk[3])}
            left = {"-": int(hunk[2] or 1), "+": int(hunk[4] or 1)}
            continue
        for sign in "-+":
            if left[sign] and line.startswith((sign, " ")):
                if line[0] == sign:
                    yield DiffLine(sign, number[sign], line[1:].rstrip("\r"))
                number[sign] += 1
                left[sign] -= 1


def marked_lines(diff: str) -> list[tuple[DiffLine, Pieces]]:
    """As `diff_lines`, with what changes within a line marked."""
    lines = list(diff_lines(diff))
    old, new = ([line for line in lines if line.sign == sign] for sign in "-+")
    partners = dict(zip(old + new, new + old, strict=True)) if len(old) == len(new) else {}
    return [(line, _pieces(line.text, partners.get(line, line).text)) for line in lines]


def _pieces(text: str, other: str) -> Pieces:
    if len(text) + len(other) > 2 * _LONGEST_MATCHED:
        return [(text, False)]
    tokens = _TOKEN.findall(text)
    steps = SequenceMatcher(None, tokens, _TOKEN.findall(other), autojunk=False).get_opcodes()
    return [("".join(tokens[i:j]), tag != "equal") for tag, i, j, _, _ in steps if i < j]
