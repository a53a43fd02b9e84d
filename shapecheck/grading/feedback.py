"""What a student is given back: the points first, with a reason for each that was lost."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from shapecheck.findings import Finding, Report
from shapecheck.grading.grades import Grade
from shapecheck.grading.results import number_text
from shapecheck.grading.rubric import Rubric
from shapecheck.render.html import PointsLine, Scorecard, report_page
from shapecheck.render.text import Line, evidence_lines, finding_lines, paragraph, plain

# The textbook's own cost has this weakness, so the note would be on nearly every page.
_NOT_FOR_FEEDBACK = "saturated-log"


def pages(
    student: str, report: Report | None, grade: Grade, rubric: Rubric, remarks: Sequence[str]
) -> dict[str, str]:
    """The feedback in each of its forms, by file ending."""
    if report is not None:
        report = replace(report, findings=findings_to_tell(report))
    lines = list(points_lines(report, grade, rubric))
    told = [*remarks, *grade.unplaced]
    card = Scorecard(student, headline(grade, rubric), told, lines)
    return {".txt": plain(_lines(card, report)).rstrip() + "\n", ".html": report_page(report, card)}


def findings_to_tell(report: Report) -> tuple[Finding, ...]:
    """Errors first."""
    notes = [f for f in report.findings if f.severity != "error" and f.rule != _NOT_FOR_FEEDBACK]
    return (*report.errors, *notes)


def headline(grade: Grade, rubric: Rubric) -> str:
    if grade.total is None:
        return f"not scored, and left for the instructor ({grade.status})"
    total = f"{number_text(grade.total)} of {number_text(rubric.max_score)} points"
    return total if grade.status == "graded" else f"{total} ({grade.status})"


def points_lines(report: Report | None, grade: Grade, rubric: Rubric) -> Iterator[PointsLine]:
    """Lines that add up to the total."""
    errors = report.errors if report is not None else ()
    titles = [part_of(error, report, grade) for error in errors] if report is not None else []
    for title, names in parts(grade).items():
        got = math.fsum(grade.points[name] for name in names)
        most = math.fsum(rubric.points[name] for name in names)
        said = [grade.decided[name] for name in names if name in grade.decided]
        lost = [grade.lost[name] for name in names if name in grade.lost.keys() - grade.decided]
        first = titles.index(title) + 1 if title in titles and grade.lost.keys() & names else None
        if lost:
            said.append(errors[first - 1].message if first else lost[0])
        points = f"{number_text(got)}/{number_text(most)}"
        yield PointsLine(title, points, "; ".join(dict.fromkeys(said)), got < most, first)
    for each in grade.adjustments:
        points = f"{'-' if each.points < 0 else '+'}{number_text(abs(each.points))}"
        yield PointsLine(each.title, points if each.points else "0", each.reason, each.points < 0)


def parts(grade: Grade) -> dict[str, list[str]]:
    """The checks on each line: its own, or all of a stage's for work that has no such functions."""
    parts: dict[str, list[str]] = {}
    for name in grade.points:
        parts.setdefault(grade.stages.get(name, name), []).append(name)
    return parts


def part_of(finding: Finding, report: Report, grade: Grade) -> str | None:
    """The title of the line that a finding belongs to, if it is one of `parts`."""
    stages = {check.name: check.stage for check in report.checks if grade.stages}
    return stages.get(finding.check or "") or grade.stages.get(finding.check or "", finding.check)


def _lines(card: Scorecard, report: Report | None) -> Iterator[Line]:
    yield [(f"{card.student}: {card.headline}", "")]
    if card.points:
        yield []
        names = max(len(line.name) for line in card.points)
        points = max(len(line.points) for line in card.points)
        for line in card.points:
            lead = f"    {line.name:{names}}  {line.points:>{points}}  "
            yield from paragraph(lead, line.reason, indent=len(lead))
    for remark in card.remarks:
        yield []
        yield from paragraph("", remark, indent=0)
    if report is None:
        return
    yield []
    for finding in report.findings:
        yield from finding_lines(finding)
        yield []
    yield from evidence_lines(report)
    for fact in report.found:
        yield from paragraph("found: ", fact, indent=7)
