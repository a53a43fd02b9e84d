"""Fill one column of a gradebook from Canvas or Moodle, and leave every other cell as it is."""

from __future__ import annotations

import csv
import io
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from shapecheck.findings import UsageError
from shapecheck.grading.results import Row, number_text

_SEPARATORS = ",;\t|:"  # Moodle offers the colon
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?")
_DECIMAL_ZEROS = re.compile(r"[.,]0{1,2}$")  # pandas saves 11 as 11.0 in a column with a gap
_CANVAS_ASSIGNMENT = re.compile(r"(.*) \(\d+\)")
_CANVAS_NO_GRADE = ("EX", "N/A")  # excused, and not assigned
_PARTICIPANT = re.compile(r"\D+(\d+)")  # "Participant 7", in the site's language
_BOM = "\ufeff"


@dataclass
class Gradebook:
    table: list[list[str]]
    separator: str
    bom: str
    line_end: str
    platform: str = ""
    column: int = 0
    out_of: str = ""  # the column's full marks, as written there
    ids: dict[int, str] | None = None  # for each student's row: the platform's id, or ""
    name_columns: Sequence[int] = ()

    def fill(self, rows: Sequence[Row], max_score: float) -> tuple[bytes, list[str]]:
        """The new file, and a line for everything that the instructor should look at."""
        table = [list(line) for line in self.table]
        places = self._places(rows)
        full = float(self.out_of.replace(",", ".") or 0) or max_score
        notes = []
        if not self.out_of:
            notes.append("the column names no full marks, so the scores are not scaled")
        elif full != max_score:
            notes.append(f"scores are scaled from {number_text(max_score)} to {self.out_of} points")
        for row, place in zip(rows, places, strict=True):
            old = "" if place is None else table[place][self.column].strip()
            if place is None:
                notes.append(f"not matched to one row of the gradebook: {row.student}")
            elif row.score is None or row.status == "partly-checked" or old in _CANVAS_NO_GRADE:
                why = old if old in _CANVAS_NO_GRADE else row.status
                notes.append(f"left as it was: {row.student} ({why})")
            else:
                new = table[place][self.column] = self._number(row.score * full / max_score)
                if _NUMBER.fullmatch(old) and self._number(float(old.replace(",", "."))) != new:
                    notes.append(f"changed from {old} to {new}: {row.student}")
        for place in sorted(set(self.ids or ()) - set(places)):
            notes.append(f"no submission matched: {' '.join(table[place][:2])}")
        text = io.StringIO()
        csv.writer(text, delimiter=self.separator, lineterminator=self.line_end).writerows(table)
        return (self.bom + text.getvalue()).encode(errors="surrogateescape"), notes

    def _number(self, value: float) -> str:
        text = number_text(round(value, 2))
        by_comma = "," in self.out_of or (self.separator == ";" and "." not in self.out_of)
        return text.replace(".", ",") if by_comma else text

    def _places(self, rows: Sequence[Row]) -> list[int | None]:
        """Each submission's line: by id where both have one, else by a name that only one has."""
        by_id, by_name = defaultdict(set), defaultdict(set)
        for place, id in (self.ids or {}).items():
            by_id[id].add(place)
            for spelling in _spellings([self.table[place][c] for c in self.name_columns]):
                by_name[spelling].add(place)
        found = [
            by_id[row.id] if row.id and row.platform == self.platform else by_name[_key(row.name)]
            for row in rows
        ]
        places = [next(iter(lines)) if len(lines) == 1 else None for lines in found]
        claims = Counter(places)
        return [place if claims[place] == 1 else None for place in places]


def _key(text: str) -> str:
    letters = unicodedata.normalize("NFKC", text).casefold()
    return "".join(char for char in letters if unicodedata.category(char)[0] in "LMN")


def _spellings(cells: list[str]) -> set[str]:
    """How a file might be named after this student: a login, an address, or a name either way."""
    names = [*cells, *(cell.partition("@")[0] for cell in cells)]
    for parts in [cells[:2], *(re.split(r",| (?=\S+$)", cell, maxsplit=1) for cell in cells)]:
        names += ["".join(parts), "".join(reversed(parts))]
    return set(map(_key, names)) - {""}


def read_gradebook(path: Path, column: str | None) -> Gradebook:
    try:
        # Bytes that are not UTF-8 go back out unchanged, so Excel's own encodings survive.
        text = path.read_bytes().decode(errors="surrogateescape")
        book = _parse(text)
        header = [cell.strip() for cell in book.table[0]]
        if {"id", "section"} <= set(map(_key, header)):
            _as_canvas(book, header, column)
        elif not _as_moodle_worksheet(book, header, column):
            _as_plain_table(book, header, column)
    except (OSError, ValueError, csv.Error) as error:
        raise UsageError(f"cannot use the gradebook {path}: {error}") from None
    return book


def _parse(text: str) -> Gradebook:
    if "\0" in text:
        raise ValueError("it is a workbook or UTF-16 text; save it as CSV UTF-8")
    bom, text = _BOM * text.startswith(_BOM), text.removeprefix(_BOM)

    def split(separator: str) -> list[list[str]]:
        lines = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
        return [line for line in lines if any(map(str.strip, line))]

    separator = max(_SEPARATORS, key=lambda each: len(next(iter(split(each)), [])))
    table = split(separator)
    if len(table) < 2 or len(table[0]) < 2:
        raise ValueError("it needs a first line of column names, and then a line for each student")
    if sum(map(bool, table[0])) < 2:
        raise ValueError(f'its first line, "{table[0][0]}", must be the column names; remove it')
    table = [line + [""] * (len(table[0]) - len(line)) for line in table]
    return Gradebook(table, separator, bom, "\r\n" if "\r\n" in text else "\n")


def _choose(header: list[str], candidates: Sequence[int], wanted: str | None) -> int:
    chosen = list(candidates)
    if wanted is not None:
        titles = {c: (header[c], _CANVAS_ASSIGNMENT.sub(r"\1", header[c])) for c in candidates}
        chosen = [c for c in candidates if wanted.casefold() in map(str.casefold, titles[c])]
    if len(chosen) != 1:
        names = ", ".join(f'"{header[c]}"' for c in candidates) or "it has no assignment's column"
        raise ValueError(f"name the column to fill with --gradebook-column: {names}")
    return chosen[0]


def _as_canvas(book: Gradebook, header: list[str], column: str | None) -> None:
    assignments = [c for c, title in enumerate(header) if _CANVAS_ASSIGNMENT.fullmatch(title)]
    book.platform, book.column = "canvas", _choose(header, assignments, column)
    keys = list(map(_key, header))
    book.name_columns = range(keys.index("section"))
    ids = [_DECIMAL_ZEROS.sub("", line[keys.index("id")].strip()) for line in book.table]
    book.ids = {place: id for place, id in enumerate(ids) if place and id}
    for line in book.table[1:]:
        if "pointspossible" in map(_key, line):
            book.out_of = _full_marks(line[book.column])


def _as_moodle_worksheet(book: Gradebook, header: list[str], column: str | None) -> bool:
    """Its headers are in the site's language, but the grade always stands before its maximum."""
    students = book.table[1:]
    ids = [_PARTICIPANT.fullmatch(line[0].strip()) for line in students]
    maxima = [
        c
        for c in range(2, len(header))
        if len({line[c] for line in students}) == 1 and re.fullmatch(r"\d+[.,]\d+", students[0][c])
    ]
    if len(maxima) > 1 and maxima[1] == maxima[0] + 1:  # everyone has the same grade already
        del maxima[0]
    if "Grade" in header[:-1]:
        maxima = [header.index("Grade") + 1]
    if not all(ids) or not maxima:
        return False
    book.platform = "moodle"
    book.column = _choose(header, range(len(header)), column) if column else maxima[0] - 1
    book.out_of = _full_marks(students[0][maxima[0]])
    book.ids = {place: match[1] for place, match in enumerate(ids, 1) if match}
    book.name_columns = range(1, min(book.column, 4))
    return True


def _as_plain_table(book: Gradebook, header: list[str], column: str | None) -> None:
    """Such as the export of Moodle's whole gradebook, which has names but no participant ids."""
    book.column = _choose(header, range(len(header)), column)
    book.ids = dict.fromkeys(range(1, len(book.table)), "")
    book.name_columns = range(min(book.column, 6))


def _full_marks(cell: str) -> str:
    if cell.strip() and not _NUMBER.fullmatch(cell.strip()):
        raise ValueError(f'the column is out of "{cell}", which is not a plain number of points')
    return cell.strip()
