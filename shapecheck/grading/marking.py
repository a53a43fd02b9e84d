"""From the saved results to each student's row and feedback."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from shapecheck.findings import Report
from shapecheck.grading import feedback
from shapecheck.grading.folder import OutputFolder, file_stems
from shapecheck.grading.grades import MISSING, Grade, Row, days_late, final_grade
from shapecheck.grading.overrides import Override
from shapecheck.grading.records import Record, Records
from shapecheck.grading.roster import Student
from shapecheck.grading.scoring import Scorer

_LONGEST_REMARKS = 1000
NO_SUBMISSION = "No submission"
FREE_FORM = "Free-form, and so judged inside its own process"
_HEADINGS = {MISSING: NO_SUBMISSION, "flagged": "Flagged", "partly-checked": "Partly checked"}


class _Work(NamedTuple):
    record: Record
    report: Report | None
    grade: Grade
    days_late: int


@dataclass(frozen=True)
class Marker:
    scorer: Scorer
    records: Records
    folder: OutputFolder

    def mark(
        self, students: Sequence[Student], overrides: Mapping[str, Sequence[Override]]
    ) -> list[Row]:
        """Each student's row. Their feedback is written, and that of rows now gone is removed."""
        stems = file_stems(student.name for student in students)
        rows = [
            self._row(each, stems[each.name], overrides.get(each.name, ())) for each in students
        ]
        current = {f"feedback/{stem}" for stem in stems.values()}
        for name in self.folder.names("feedback"):
            if name.rpartition(".")[0] not in current:
                self.folder.remove_own(name)
        return rows

    def _row(self, student: Student, stem: str, overrides: Sequence[Override]) -> Row:
        works = self._works(student, overrides)
        nothing = _Work(
            Record("", ""), None, final_grade(None, self.scorer.rubric, 0, overrides), 0
        )
        record, report, grade, days = max(works, key=lambda w: w.grade.rank, default=nothing)
        is_own = any(each.student == record.student for each in student.own)
        concerns = list(_concerns(student, record, grade, overrides))
        if others := [each.record.student for each in works if each.record is not record]:
            why = f"the best counts: {record.student}, and not {', '.join(others)}"
            concerns.append(("Several submissions", why))
        remarks = [grade.reason, record.choice, *record.notes]
        if works and not is_own:
            remarks.append(f"this is the submission of {record.student}")
        remarks = list(filter(None, remarks))
        pages = feedback.pages(student.name, report, grade, self.scorer.rubric, remarks)
        for ending, text in pages.items():
            self.folder.write(f"feedback/{stem}{ending}", text.encode(errors="replace"))
        errors = report.errors if report is not None else ()
        has_id = is_own and record.id
        return Row(
            student.name,
            record.name if is_own else student.name,
            record.platform if has_id else "",
            record.id if has_id else student.id,
            bool(days),
            grade.status,
            grade.total,
            tuple(grade.points.values()),
            tuple(dict.fromkeys((e.rule, e.check or e.function or "") for e in errors)),
            "; ".join([*grade.comments, *remarks])[:_LONGEST_REMARKS],
            stem,
            (*student.aliases, *([record.email, record.id] if is_own and record.email else [])),
            "; ".join(grade.comments),
            tuple(concerns),
        )

    def _works(self, student: Student, overrides: Sequence[Override]) -> list[_Work]:
        """What may count for a student. A partner's work does only if they have no code."""
        works = [self._work(record, overrides) for record in student.own + student.shared]
        if all(work.report is None for work in works):
            works += [self._work(r, overrides) for r in student.partners if r not in student.own]
        return works

    def _work(self, record: Record, overrides: Sequence[Override]) -> _Work:
        record = self.records[record.student]  # as this run left it
        outcome, rubric = self.records.outcome(record.student), self.scorer.rubric
        days = days_late(record, rubric)
        grade = final_grade(self.scorer.score(outcome), rubric, days, overrides)
        return _Work(record, outcome.report, grade, days)


def _concerns(
    student: Student, record: Record, grade: Grade, overrides: Sequence[Override]
) -> Iterator[tuple[str, str]]:
    if grade.status != "graded":
        why = grade.reason if grade.status in _HEADINGS else f"{grade.status}: {grade.reason}"
        if grade.total is None and any(each.points is not None for each in overrides):
            why += "; its override needs an empty `check`, to set the total"
        elif grade.status == MISSING:
            why = ""
        yield _HEADINGS.get(grade.status, "Not scored"), why
    if not student.is_listed:
        yield "Not on the roster", ""
    if record.choice:
        yield "Several files", record.choice
    if grade.stages and grade.total:
        yield FREE_FORM, ""
