"""`shapecheck handout`: the starter and the self-check of an assignment."""

from pathlib import Path

import click

from shapecheck.cli.grading_options import FILE, FOLDER, show_coverage
from shapecheck.engine import check_names, secret_solution
from shapecheck.findings import UsageError
from shapecheck.grading.handout import handout_files
from shapecheck.grading.rubric import read_rubric


@click.command()
@click.argument("solution")
@click.option("--out", required=True, type=FOLDER, metavar="DIR", help="For the students' files.")
@click.option("--rubric", type=FILE, help="Its level of help applies to the self-check.")
@click.option("--force", is_flag=True, help="Replace the files of an earlier handout.")
def command(solution: str, out: Path, rubric: Path | None, force: bool) -> None:
    """Write a starter file and notebook from SOLUTION, and a self-check that holds no solution.

    SOLUTION is your annotated file, or dnn_reference for the L-layer network.
    """
    source = secret_solution(solution)
    if source and source.path.is_relative_to(out.resolve()):
        raise UsageError(
            f"{out} holds the solution, which would be handed out; choose another --out"
        )
    chosen = read_rubric(rubric, check_names(solution))
    show_coverage(solution)
    files = {out / name: text.encode() for name, text in handout_files(solution, chosen).items()}
    try:
        for path, content in files.items():
            if not force and path.exists() and path.read_bytes() != content:
                raise UsageError(f"{path} is there already; --force replaces it")
        out.mkdir(parents=True, exist_ok=True)
        for path, content in files.items():
            path.write_bytes(content)
    except OSError as error:
        raise UsageError(f"cannot write to {out}: {error.strerror}") from None
    click.echo(f"wrote {', '.join(path.name for path in files)} to {out}")
