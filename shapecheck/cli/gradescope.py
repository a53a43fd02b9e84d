"""`shapecheck gradescope`: write an autograder zip. The zip then runs this command with --run."""

import json
from pathlib import Path
from typing import Any

import click

from shapecheck.cli.grading_options import assignment_options, read_assignment
from shapecheck.findings import InputError, UsageError
from shapecheck.grading.archives import folder_entries
from shapecheck.grading.gradescope import autograder_zip, results
from shapecheck.grading.job import check_submission
from shapecheck.grading.results import Outcome
from shapecheck.grading.submissions import Submission

_MEMORY_MB = 400  # with our own processes, within Gradescope's default of 768 MB


@click.command()
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    default="autograder.zip",
    show_default=True,
    help="The zip to write.",
)
@assignment_options(_MEMORY_MB)
@click.option("--run", "root", type=click.Path(exists=True, path_type=Path), hidden=True)
def command(out: Path, root: Path | None, **options: Any) -> None:
    """Write a Gradescope autograder that scores as `grade` does."""
    if root:
        _run(root, options)
        return
    assignment, scorer = read_assignment([], **options)
    content = autograder_zip(assignment, options["rubric"])
    try:
        with out.open("xb") as file:
            file.write(content)
    except FileExistsError:
        raise UsageError(f"{out} exists already. Remove it, or choose another --out.") from None
    except OSError as error:
        raise UsageError(f"cannot write {out}: {error.strerror}") from None
    click.echo(
        f"wrote {out}: set the assignment's autograder points to {scorer.rubric.max_score:g}"
    )


def _run(root: Path, options: dict[str, Any]) -> None:
    assignment, scorer = read_assignment([root / "results"], **options)
    submission = Submission("submission")
    try:
        submission.entries += folder_entries(root / "submission", follow_links=False)
        outcome = check_submission(assignment, submission.student, submission.read())
    except InputError as error:
        outcome = Outcome(failure="unreadable", reason=str(error))
    written = results(outcome, scorer.score(outcome), scorer.rubric, submission.notes)
    (root / "results").mkdir(exist_ok=True)
    (root / "results" / "results.json").write_text(json.dumps(written, indent=1), encoding="utf-8")
