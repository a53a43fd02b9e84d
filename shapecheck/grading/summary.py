"""The class as a whole: its table of grades, who needs attention, and the commonest mistakes."""

from __future__ import annotations

import csv
import io
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from shapecheck.grading.gradebook import Filled
from shapecheck.grading.grades import MISSING, Row
from shapecheck.grading.marking import FREE_FORM, NO_SUBMISSION
from shapecheck.grading.results import number_text
from shapecheck.grading.rubric import Rubric
from shapecheck.grading.tables import as_text
from shapecheck.render.text import Line, paragraph, table
from shapecheck.rules import RULES

_SHOWN = 10
_UNMATCHED, _LEFT = "Not matched to one row of the gradebook", "Left as it was in the gradebook"
_FIRST = ("Not scored", "Flagged", "Partly checked", NO_SUBMISSION, "Not on the roster", _UNMATCHED)


class Concern(NamedTuple):
    """A student whom the instructor should look at."""

    student: str
    feedback: str = ""  # the name of their page, if they have one
    why: str = ""


class CommonMistake(NamedTuple):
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
    mistakes: tuple[CommonMistake, ...]  # the commonest first
    attention: dict[str, list[Concern]]  # by heading, the most pressing first


def summarise(rows: Sequence[Row], rubric: Rubric, book: Filled | None = None) -> ClassSummary:
    students: defaultdict[str, dict[str, None]] = defaultdict(dict)
    functions: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for row in rows:
        for rule, function in row.mistakes:
            students[rule][row.student] = None
            functions[rule][function] += 1
    mistakes = [
        CommonMistake(
            rule,
            RULES[rule].summary if rule in RULES else "",
            tuple(students[rule]),
            tuple(name for name, _ in functions[rule].most_common() if name),
        )
        for rule in sorted(students, key=lambda rule: (-len(students[rule]), rule))
    ]
    scored = [row for row in rows if row.score is not None]
    passed = {
        name: sum(row.points[index] >= points for row in scored if row.points)
        for index, (name, points) in enumerate(rubric.points.items())
        if points
    }
    scores = tuple(row.score or 0.0 for row in scored)
    return ClassSummary(
        rows, rubric.max_score, scores, passed, tuple(mistakes), _attention(rows, book)
    )


def _attention(rows: Sequence[Row], book: Filled | None) -> dict[str, list[Concern]]:
    found: dict[str, list[Concern]] = defaultdict(list, {heading: [] for heading in _FIRST})
    for row in rows:
        concerns = list(row.concerns)
        if book and row.student in book.unmatched:
            concerns.append((_UNMATCHED, ""))
        # Where the status is the reason, the student is listed already.
        if book and (why := book.left.get(row.student, row.status)) != row.status:
            concerns.append((_LEFT, why))
        for heading, why in concerns:
            found[heading].append(Concern(row.student, row.feedback, why))
    found[NO_SUBMISSION] += [Concern(name) for name in (book.absent if book else ())]
    if len(found[FREE_FORM]) > len(rows) / 2:  # that is the assignment, and no one stands out
        del found[FREE_FORM]
    return {heading: concerns for heading, concerns in found.items() if concerns}


def summary_lines(summary: ClassSummary, most: int | None = _SHOWN) -> Iterator[Line]:
    statuses = Counter(row.status for row in summary.rows)
    counts = ", ".join(f"{count} {status}" for status, count in statuses.most_common())
    noun = "student" if MISSING in statuses else "submission"
    yield [(f"{len(summary.rows)} {noun}{'s' * (len(summary.rows) != 1)}: {counts}", "bold")]
    if summary.scores:
        mean, median = statistics.fmean(summary.scores), statistics.median(summary.scores)
        yield [(f"mean {mean:.1f}, median {median:g}, out of {summary.max_score:g}", "")]
    if mistakes := summary.mistakes[:most]:
        cells = [(str(len(m.students)), m.rule, ", ".join(m.functions[:2])) for m in mistakes]
        yield []
        yield from table(
            [("students", "mistake", "mostly in"), *cells], ["bold"] + [""] * len(cells)
        )
    for heading, concerns in summary.attention.items():
        yield []
        yield [(f"{heading}:", "bold yellow")]
        for student, _, why in concerns[:most]:
            yield from paragraph("    ", f"{student}: {why}" if why else student, indent=6)
        if most and len(concerns) > most:
            yield [(f"    and {len(concerns) - most} more, in summary.html", "")]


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
                as_text(row.student),
                "" if row.score is None else number_text(row.score),
                number_text(rubric.max_score),
                row.status,
                *(map(number_text, row.points) if row.points else [""] * len(rubric.points)),
                as_text(row.id),
                "yes" if row.late else "",
                as_text(row.remarks),
            ]
        )
    return text.getvalue().encode("utf-8-sig", errors="replace")
