"""What the subcommands share: the `--json` option and the exit status."""

import json
from pathlib import Path

import click

from shapecheck.findings import Report, UsageError

EXIT_STATUS = {"pass": 0, "fail": 1, "unchecked": 3}

json_option = click.option(
    "--json",
    "json_path",
    metavar="FILE",
    help="Write the report as JSON. With -, it goes to standard output, and nothing else does.",
)


def write_output(path: str, text: str) -> None:
    if path == "-":
        click.echo(text)
        return
    try:
        Path(path).write_text(text + "\n", encoding="utf-8")
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def write_json(report: Report, path: str) -> None:
    write_output(path, json.dumps(report.to_dict(), indent=2))
