"""`shapecheck check`."""

import sys
from typing import TYPE_CHECKING, TextIO

import click

from shapecheck.api import DEFAULT_REFERENCE
from shapecheck.cli.options import data_option, seed_option, timeout_option
from shapecheck.cli.output import EXIT_STATUS, Output, as_json, html_option, json_option
from shapecheck.cli.progress import progress
from shapecheck.engine import check_path
from shapecheck.engine.request import Help
from shapecheck.findings import Report, UsageError
from shapecheck.isolation import Limits
from shapecheck.render.terminal import show
from shapecheck.render.text import paragraph, report_lines, visible
from shapecheck.source import Project, read_project

if TYPE_CHECKING:
    from shapecheck.repair.patches import Patch


@click.command()
@click.argument("path")
@data_option
@json_option
@html_option
@click.option("--diff", is_flag=True, help="Print the proved fixes as a patch, and change nothing.")
@click.option("--fix", is_flag=True, help="Apply the proved fixes. The original is kept as .orig.")
@click.option(
    "--reference",
    default=DEFAULT_REFERENCE,
    metavar="MODULE_OR_FILE",
    help="An instructor's solution to compare with, for another assignment.",
)
@click.option(
    "--level",
    type=click.Choice(["where", "why", "fix"]),
    default="fix",
    show_default=True,
    help="How much help to give: the line, the reason too, or the edit as well.",
)
@seed_option
@timeout_option
def command(
    path: str,
    data: tuple[str, ...],
    json_output: Output | None,
    html_output: Output | None,
    diff: bool,
    fix: bool,
    reference: str,
    level: Help,
    seed: int,
    timeout: float,
) -> None:
    """Check the network in a .py file, a notebook or a folder."""
    is_piped = any(output and output.is_stdout for output in (json_output, html_output))
    if json_output and html_output and json_output.path == html_output.path:
        raise UsageError("--json and --html need a file each")
    if diff and (fix or is_piped):
        raise UsageError("--diff cannot go with --fix, nor share standard output with a report")
    if (diff or fix) and level != "fix":
        raise UsageError(f"--diff and --fix give the edit away, which --level {level} holds back")
    project = read_project(path) if diff or fix else None
    with progress():
        report = check_path(
            path,
            reference=reference,
            seed=seed,
            help=level,
            limits=Limits(timeout),
            data=data,
            lines=bool(html_output),
        )
    stream = sys.stderr if is_piped or diff else sys.stdout
    show(report_lines(report), stream)
    if json_output:
        json_output.write(as_json(report))
    if html_output:
        from shapecheck.render.html import report_page

        html_output.write(report_page(report))
    if project and report.errors:
        _hand_over(project, report, stream, writes=fix)
    sys.exit(EXIT_STATUS[report.verdict])


def _hand_over(project: Project, report: Report, stream: TextIO, *, writes: bool) -> None:
    from shapecheck.repair.patches import patches

    found = patches(project, report)
    for patch in found:
        if writes:
            kept = patch.write()
            show(
                paragraph("fixed: ", f"{patch.path} (the original is {kept})", "bold green"), stream
            )
        else:
            print_patch(patch)
    if writes and found:
        show(paragraph("next: ", "check it again; this report is of the original", "bold"), stream)
    if left := sum(not error.fix for error in report.errors):
        text = (
            f"{left} of {len(report.errors)} errors {'has' if left == 1 else 'have'} no proved fix"
        )
        show(paragraph("left to do: ", text, "bold yellow"), stream)


def print_patch(patch: "Patch") -> None:
    if sys.stdout.isatty():  # the lines of code may hold controls too
        click.echo(visible(patch.diff().decode(errors="replace").replace("\r\n", "\n")), nl=False)
    else:
        click.echo(patch.diff(), nl=False)
