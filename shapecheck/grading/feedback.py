"""What a student is given back."""

from __future__ import annotations

from collections.abc import Iterator

from shapecheck.findings import Report
from shapecheck.grading.results import Outcome, Score, number_text
from shapecheck.grading.rubric import Rubric
from shapecheck.grading.submissions import Submission
from shapecheck.render.html import Scorecard, report_page
from shapecheck.render.text import Line, paragraph, plain, report_lines, table

_MOST_NOTES = 20


def pages(submission: Submission, outcome: Outcome, score: Score, rubric: Rubric) -> dict[str, str]:
    """The feedback in each of its forms, by file ending."""
    points = [
        (name, f"{number_text(got)}/{number_text(rubric.points[name])}", score.lost.get(name, ""))
        for name, got in score.points.items()
    ]
    remarks = list(filter(None, [score.reason, *submission.notes[:_MOST_NOTES]]))
    card = Scorecard(submission.student, headline(score, rubric), remarks, points)
    return {
        ".txt": plain(_lines(card, outcome.report)) + "\n",
        ".html": report_page(outcome.report, card),
    }


def headline(score: Score, rubric: Rubric) -> str:
    if score.total is None:
        return f"not scored, and left for the instructor ({score.status})"
    total = f"{number_text(score.total)} of {number_text(rubric.max_score)} points"
    return total if score.status == "graded" else f"{total} ({score.status})"


def _lines(card: Scorecard, report: Report | None) -> Iterator[Line]:
    yield [(f"{card.student}: {card.headline}", "")]
    for remark in card.remarks:
        yield from paragraph("  ", remark)
    if card.points:
        yield []
        yield from table(card.points, [""] * len(card.points))
    if report is not None:
        yield []
        yield from report_lines(report)
