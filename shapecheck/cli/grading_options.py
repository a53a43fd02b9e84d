"""The options that `grade` and `gradescope` share, and the assignment that they describe."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from shapecheck.api import DEFAULT_REFERENCE
from shapecheck.cli.options import seed_option, timeout_option
from shapecheck.engine import check_names, secret_solution
from shapecheck.engine.solved import prepared
from shapecheck.findings import UsageError
from shapecheck.grading.assignment import Assignment, read_helpers, read_solution
from shapecheck.grading.rubric import read_rubric
from shapecheck.grading.scoring import Scorer
from shapecheck.isolation import Limits

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FILE_OR_FOLDER = click.Path(exists=True, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)

Command = Callable[..., Any]


def assignment_options(memory_mb: int) -> Callable[[Command], Command]:
    options = [
        click.option(
            "--reference",
            default=DEFAULT_REFERENCE,
            metavar="MODULE_OR_FILE",
            help="Your own solution, for another assignment than the L-layer network.",
        ),
        click.option("--rubric", type=FILE, help="Points, required functions and help, in TOML."),
        click.option(
            "--helper",
            "helpers",
            type=FILE_OR_FOLDER,
            multiple=True,
            help="A module that you handed out, or a folder of them. May be repeated.",
        ),
        click.option(
            "--data",
            type=FILE_OR_FOLDER,
            multiple=True,
            help="A data file or folder that every submission may read. May be repeated.",
        ),
        timeout_option,
        click.option(
            "--memory",
            type=click.IntRange(128),
            default=memory_mb,
            show_default=True,
            metavar="MB",
            help="The memory for each submission.",
        ),
        seed_option,
        click.option(
            "--repair", is_flag=True, help="Search for each mistake's exact line. Slower."
        ),
    ]

    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def show_coverage(reference: str, seed: int = 0) -> None:
    """Print what the checks of an instructor's solution vary, and what is not graded."""
    if source := secret_solution(reference):
        for line in prepared(source, seed).coverage:
            click.echo(line)
        click.echo()


def read_assignment(
    private: Sequence[Path],
    *,
    reference: str,
    rubric: Path | None,
    helpers: Sequence[Path],
    timeout: float,
    memory: int,
    seed: int,
    repair: bool,
    data: Sequence[Path] = (),
) -> tuple[Assignment, Scorer]:
    """`private` names what no submission may read, beside the solution and the rubric."""
    stages = check_names(reference)
    chosen = read_rubric(rubric, stages)
    solution = read_solution(reference)
    hidden = [*private, *filter(None, [rubric])]
    if source := secret_solution(reference):
        hidden += [source.path.parent / name for name in solution]
    for path in data:
        if secrets := [each for each in hidden if path.resolve().is_relative_to(each.resolve())]:
            raise UsageError(f"no submission may read {secrets[0]}, so move the data out of it")
    readable = tuple(str(path.resolve()) for path in data)
    assignment = Assignment(
        reference,
        solution,
        read_helpers(helpers),
        tuple(stages),
        seed,
        chosen.help,
        repair or chosen.help == "fix",
        Limits(timeout, memory, hidden=tuple(map(str, hidden)), readable=readable),
        chosen.requirements,
    )
    return assignment, Scorer(chosen, stages)
