"""`shapecheck grade`: scores and feedback for a whole class."""

import atexit
import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from shapecheck.cli.grading_options import (
    FILE,
    FILE_OR_FOLDER,
    FOLDER,
    assignment_options,
    read_assignment,
    show_coverage,
)
from shapecheck.findings import UsageError
from shapecheck.grading import reruns
from shapecheck.grading.batch import Batch
from shapecheck.grading.cluster import dask_pool
from shapecheck.grading.folder import LEDGER, OutputFolder
from shapecheck.grading.gradebook import Gradebook, read_gradebook
from shapecheck.grading.marking import Marker
from shapecheck.grading.overrides import Override, overrides_by_student, read_overrides
from shapecheck.grading.pools import local_pool
from shapecheck.grading.publishing import publish
from shapecheck.grading.records import Records
from shapecheck.grading.reruns import KeptTable
from shapecheck.grading.roster import Student, list_students, read_roster
from shapecheck.grading.rubric import Rubric
from shapecheck.grading.submissions import open_class
from shapecheck.isolation import Limits
from shapecheck.isolation.confine import landlock_version
from shapecheck.render.terminal import show

atexit.register(gc.freeze)  # or Python searches all that was imported for garbage as it ends

_UNCONFINED = (
    "this system has no Landlock, so only Python keeps a submission from your files and the "
    "network; see docs/isolation.md"
)


@click.command()
@click.argument("source", metavar="INPUT", type=FILE_OR_FOLDER)
@click.option(
    "--out",
    required=True,
    type=FOLDER,
    metavar="DIR",
    help="Where grades.csv and the feedback go. A later run adds to the class that is there.",
)
@assignment_options(Limits().memory_mb)
@click.option("--overrides", type=FILE, help="A CSV of student, check, points and comment.")
@click.option("--roster", type=FILE, help="A CSV of the class, with its logins and groups.")
@click.option("--student", metavar="NAME", help="All of INPUT is this one student's work.")
@click.option(
    "--days-late", type=click.IntRange(0), metavar="N", help="How late all of INPUT came in."
)
@click.option("--gradebook", type=FILE, help="A CSV from Canvas or Moodle, to fill a copy of.")
@click.option("--gradebook-column", metavar="TITLE", help="The column to fill, if it has several.")
@click.option(
    "--jobs", type=click.IntRange(1), metavar="N", help="Submissions at once.  [default: all cores]"
)
@click.option("--dask", metavar="ADDRESS", help="Send the jobs to this Dask scheduler.")
def command(
    source: Path,
    out: Path,
    overrides: Path | None,
    roster: Path | None,
    student: str | None,
    days_late: int | None,
    gradebook: Path | None,
    gradebook_column: str | None,
    jobs: int | None,
    dask: str | None,
    **options: Any,
) -> None:
    """Grade a class: a folder or zip of submissions, a platform's download, or a single file."""
    if out.resolve() == source.resolve():
        raise UsageError("--out must not be the folder of submissions itself")
    private = [source, out, *filter(None, [gradebook, overrides, roster])]
    assignment, scorer = read_assignment(private, **options)
    show_coverage(assignment.reference, assignment.seed)
    folder = OutputFolder(out)
    book = _gradebook(gradebook, gradebook_column, out)
    folder.claim("grades.csv", *["gradebook.csv"] * bool(book))
    tables = (
        KeptTable.find("roster", roster, folder),
        KeptTable.find("overrides", overrides, folder),
    )
    earlier_output = [ledger.parent for ledger in source.glob(f"*/{LEDGER}")]
    not_submissions = [*map(Path, assignment.limits.hidden), *options["helpers"], *earlier_output]
    notes = [] if dask or landlock_version() else [_UNCONFINED]
    records = Records(folder)
    batch = Batch(assignment, scorer, records, folder.path_to(source), days_late)
    with open_class(source, not_submissions, notes, student) as submissions:
        enrolled = records.enrol(submissions)
        now = {record.student for record in enrolled}
        carried = [record for record in records.all() if record.student not in now]
        reruns.refuse_another_assignment(carried, scorer.rubric, out)
        students, decisions = _students(records, scorer.rubric, *tables)
        workers = dask_pool(dask) if dask else local_pool(jobs)
        with workers as pool, _progress(len(now)) as advance:
            batch.run(list(zip(submissions, enrolled, strict=True)), pool, advance)

    rows = Marker(scorer, records, folder).mark(students, decisions)
    notes += [note for table in tables if table for note in table.keep(folder)]
    notes += [*reruns.stale_notes(records.all(), batch.settings), *batch.notes]
    notes += reruns.changes(records.earlier_grades, rows, scorer.rubric)
    counts = [
        (batch.reused, "unchanged since the last run"),
        (len(carried), "kept from earlier runs"),
    ]
    wrote = "; ".join([f"wrote {out / 'grades.csv'}", *(f"{n} {what}" for n, what in counts if n)])
    show([*publish(rows, scorer.rubric, folder, book, notes), [(wrote, "")]])


def _gradebook(path: Path | None, column: str | None, out: Path) -> Gradebook | None:
    if column and not path:
        raise UsageError("--gradebook-column needs --gradebook")
    if path and path.resolve() == (out / "gradebook.csv").resolve():
        raise UsageError(f"the filled copy would replace {path}; choose another --out")
    return read_gradebook(path, column) if path else None


def _students(
    records: Records, rubric: Rubric, roster: KeptTable | None, overrides: KeptTable | None
) -> tuple[list[Student], dict[str, list[Override]]]:
    """The class and each one's overrides, so that a wrong file is refused before any work."""
    people = None
    if roster:
        with roster.blamed():
            people = read_roster(roster.content)
    students = list_students(records.all(), people)
    if not overrides:
        return students, {}
    with overrides.blamed():
        return students, overrides_by_student(read_overrides(overrides.content, rubric), students)


@contextmanager
def _progress(total: int) -> Iterator[Callable[[], None]]:
    label = "grading" if sys.stderr.isatty() else ""  # in a pipe, click would print just this
    with click.progressbar(length=total, label=label, show_pos=True, file=sys.stderr) as bar:
        yield lambda: bar.update(1)
