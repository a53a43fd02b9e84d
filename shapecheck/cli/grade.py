"""`shapecheck grade`: scores and feedback for a whole class."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from shapecheck.cli.grading_options import FILE, FILE_OR_FOLDER, assignment_options, read_assignment
from shapecheck.findings import UsageError
from shapecheck.grading.batch import Batch, dask_executor, local_executor
from shapecheck.grading.folder import LEDGER, OutputFolder
from shapecheck.grading.gradebook import read_gradebook
from shapecheck.grading.submissions import open_class
from shapecheck.grading.summary import grades_csv, summarise, summary_lines
from shapecheck.isolation import Limits
from shapecheck.isolation.confine import landlock_version
from shapecheck.render.html import class_page
from shapecheck.render.terminal import show
from shapecheck.render.text import paragraph, plain

_UNCONFINED = (
    "this system has no Landlock, so only Python keeps a submission from your files and the "
    "network; see docs/isolation.md"
)


@click.command()
@click.argument("source", metavar="FOLDER_OR_ZIP", type=FILE_OR_FOLDER)
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Where grades.csv and the feedback go. A rerun redoes only what has changed.",
)
@assignment_options(Limits().memory_mb)
@click.option("--gradebook", type=FILE, help="A CSV from Canvas or Moodle, to fill a copy of.")
@click.option("--gradebook-column", metavar="TITLE", help="The column to fill, if it has several.")
@click.option(
    "--jobs", type=click.IntRange(1), metavar="N", help="Submissions at once.  [default: all cores]"
)
@click.option("--dask", metavar="ADDRESS", help="Send the jobs to this Dask scheduler.")
def command(
    source: Path,
    out: Path,
    gradebook: Path | None,
    gradebook_column: str | None,
    jobs: int | None,
    dask: str | None,
    **options: Any,
) -> None:
    """Grade a class: a file or folder for each student, or a download from Canvas or Moodle."""
    if out.resolve() == source.resolve():
        raise UsageError("--out must not be the folder of submissions itself")
    if gradebook_column and not gradebook:
        raise UsageError("--gradebook-column needs --gradebook")
    private = [source, out, *filter(None, [gradebook])]
    assignment, scorer = read_assignment(private, **options)
    book = gradebook and read_gradebook(gradebook, gradebook_column)
    folder = OutputFolder(out)
    if gradebook and gradebook.resolve() == (out / "gradebook.csv").resolve():
        raise UsageError(f"the filled copy would replace {gradebook}; choose another --out")
    folder.claim("grades.csv", *["gradebook.csv"] * bool(book))
    earlier_output = [ledger.parent for ledger in source.glob(f"*/{LEDGER}")]
    not_submissions = [*map(Path, assignment.limits.hidden), *options["helpers"], *earlier_output]
    notes = [] if dask or landlock_version() else [_UNCONFINED]
    batch = Batch(assignment, scorer, folder)
    with (
        open_class(source, not_submissions, notes) as submissions,
        dask_executor(dask) if dask else local_executor(jobs) as (executor, workers),
        _progress(len(submissions)) as advance,
    ):
        rows = batch.run(submissions, executor, workers, advance)

    summary = summarise(rows, scorer.rubric)
    folder.write("grades.csv", grades_csv(rows, scorer.rubric))
    if book:
        filled, remarks = book.fill(rows, scorer.rubric.max_score)
        folder.write("gradebook.csv", filled)
        notes += [f"gradebook.csv: {remark}" for remark in remarks]
    noted = [line for note in notes for line in paragraph("note: ", note, "bold cyan")]
    folder.write("summary.txt", plain([*summary_lines(summary, None), [], *noted]).encode())
    folder.write("summary.html", class_page(summary, notes).encode(errors="replace"))
    for name in folder.kept:
        noted += paragraph("note: ", f"{name} was edited by hand, so it is kept", "bold cyan")
    reused = f"; {batch.reused} unchanged since the last run" if batch.reused else ""
    show([*summary_lines(summary), [], *noted, [(f"wrote {out / 'grades.csv'}{reused}", "")]])


@contextmanager
def _progress(total: int) -> Iterator[Callable[[], None]]:
    label = "grading" if sys.stderr.isatty() else ""  # in a pipe, click would print just this
    with click.progressbar(length=total, label=label, show_pos=True, file=sys.stderr) as bar:
        yield lambda: bar.update(1)
