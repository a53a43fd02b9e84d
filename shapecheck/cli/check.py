"""`shapecheck check`."""

import sys

import click

from shapecheck.api import DEFAULT_REFERENCE
from shapecheck.cli.output import EXIT_STATUS, json_option, write_json, write_output
from shapecheck.engine import check_path
from shapecheck.engine.request import Help
from shapecheck.isolation import Limits
from shapecheck.render.terminal import show
from shapecheck.render.text import report_lines


@click.command()
@click.argument("path")
@json_option
@click.option("--html", "html_path", metavar="FILE", help="Write the report as one web page.")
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
@click.option("--seed", type=click.IntRange(0), default=0, help="Chooses every check's inputs.")
@click.option(
    "--timeout",
    type=click.FloatRange(0, 3600, min_open=True),
    default=Limits().seconds,
    show_default=True,
    metavar="SECONDS",
    help="The time for each check.",
)
def command(
    path: str,
    json_path: str | None,
    html_path: str | None,
    reference: str,
    level: Help,
    seed: int,
    timeout: float,
) -> None:
    """Check the network in a .py file, a notebook or a folder."""
    report = check_path(path, reference=reference, seed=seed, help=level, limits=Limits(timeout))
    show(report_lines(report), sys.stderr if "-" in (json_path, html_path) else sys.stdout)
    if json_path:
        write_json(report, json_path)
    if html_path:
        from shapecheck.render.html import report_page

        write_output(html_path, report_page(report))
    sys.exit(EXIT_STATUS[report.verdict])
