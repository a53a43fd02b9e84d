"""The class as a whole: its table of grades, and its commonest mistakes."""

from __future__ import annotations

import csv
import io
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from shapecheck.grading.results import Row, number_text
from shapecheck.grading.rubric import Rubric
from shapecheck.render.text import Line, paragraph, table, visible
from shapecheck.rules import RULES

_SHOWN = 10


class Mistake(NamedTuple):
    rule: str
    summary: str
    students: tuple[str, ...]
    functions: tuple[str, ...]  # the commonest first


@dataclass(frozen=True)
class ClassSummary:
    rows: Sequence[Row]
    max_score: float
    scores: tuple[float, ...]  # of those that have one
    passed: dict[str, int]  # for each check that has points, how many earned them
    mistakes: tuple[Mistake, ...]  # the commonest first


def summarise(rows: Sequence[Row], rubric: Rubric) -> ClassSummary:
    students: defaultdict[str, dict[str, None]] = defaultdict(dict)
    functions: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for row in rows:
        for rule, function in row.mistakes:
            students[rule][row.student] = None
            functions[rule][function] += 1
    mistakes = [
        Mistake(
            rule,
            RULES[rule].summary if rule in RULES else "",
            tuple(students[rule]),
            tuple(name for name, _ in functions[rule].most_common() if name),
        )
        for rule in sorted(students, key=lambda rule: (-len(students[rule]), rule))
    ]
    scored = [row for row in rows if row.score is not None]
    passed = {
        name: sum(row.points[index] > 0 for row in scored)
        for index, (name, points) in enumerate(rubric.points.items())
        if points
    }
    scores = tuple(row.score or 0.0 for row in scored)
    return ClassSummary(rows, rubric.max_score, scores, passed, tuple(mistakes))


def summary_lines(summary: ClassSummary, most: int | None = _SHOWN) -> Iterator[Line]:
    statuses = Counter(row.status for row in summary.rows)
    counts = ", ".join(f"{count} {status}" for status, count in statuses.most_common())
    yield [(f"{len(summary.rows)} submission{'s' * (len(summary.rows) != 1)}: {counts}", "bold")]
    if summary.scores:
        mean, median = statistics.fmean(summary.scores), statistics.median(summary.scores)
        yield [(f"mean {mean:.1f}, median {median:g}, out of {summary.max_score:g}", "")]
    if mistakes := summary.mistakes[:most]:
        cells = [(str(len(m.students)), m.rule, ", ".join(m.functions[:2])) for m in mistakes]
        yield []
        yield from table(
            [("students", "mistake", "mostly in"), *cells], ["bold"] + [""] * len(cells)
        )
    if unusual := [row for row in summary.rows if row.status != "graded"]:
        yield []
        for row in unusual[:most]:
            yield from paragraph(f"{row.status}: ", f"{row.student}: {row.remarks}", "bold yellow")
        if most and len(unusual) > most:
            yield [(f"and {len(unusual) - most} more, in grades.csv", "")]


def grades_csv(rows: Sequence[Row], rubric: Rubric) -> bytes:
    """With a byte-order mark, without which Excel misreads every name that is not ASCII."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(
        ["student", "score", "max_score", "status", *rubric.points, "id", "late", "remarks"]
    )
    for row in rows:
        writer.writerow(
            [
                _as_text(row.student),
                "" if row.score is None else number_text(row.score),
                number_text(rubric.max_score),
                row.status,
                *(map(number_text, row.points) if row.points else [""] * len(rubric.points)),
                row.id,
                "yes" if row.late else "",
                _as_text(row.remarks),
            ]
        )
    return text.getvalue().encode("utf-8-sig", errors="replace")


def _as_text(cell: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, even in quotes.

    One that expects semicolons starts a new cell at each, so those are covered too.
    """
    parts = visible(" ".join(cell.replace("\t", " ").splitlines())).split(";")
    return ";".join("'" * part.lstrip(' "').startswith(tuple("=+-@")) + part for part in parts)
