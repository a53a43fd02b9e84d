"""`shapecheck annotate`."""

import sys
from typing import TextIO

import click

from shapecheck.annotate.annotation import Annotation
from shapecheck.cli.check import print_patch
from shapecheck.cli.options import data_option, seed_option, timeout_option
from shapecheck.cli.output import EXIT_STATUS
from shapecheck.cli.progress import progress
from shapecheck.engine import annotate_path
from shapecheck.findings import Report, UsageError
from shapecheck.isolation import Limits
from shapecheck.render.terminal import show
from shapecheck.render.text import paragraph, report_lines
from shapecheck.repair.patches import patches_from


@click.command()
@click.argument("path")
@click.option("--diff", is_flag=True, help="Print the hints as a patch. This is the default.")
@click.option("--write", is_flag=True, help="Apply them. The original is kept as .orig.")
@data_option
@seed_option
@timeout_option
def command(
    path: str, diff: bool, write: bool, data: tuple[str, ...], seed: int, timeout: float
) -> None:
    """Write shape hints with named dimensions for a .py file, a notebook or a folder."""
    if diff and write:
        raise UsageError("--diff cannot go with --write")
    with progress():
        project, report, annotation = annotate_path(
            path, seed=seed, limits=Limits(timeout), data=data
        )
    stream = sys.stdout if write else sys.stderr
    if report.verdict == "fail":
        show(report_lines(report), stream)
        _say("not annotated", "hints would freeze the mistake; fix it first", "red", stream)
        sys.exit(EXIT_STATUS["fail"])
    for patch in patches_from(project, [annotation.diff]):
        if write:
            _say("written", f"{patch.path} (the original is {patch.write()})", "green", stream)
        else:
            print_patch(patch)
    sys.exit(_summarise(report, annotation, stream))


def _say(lead: str, text: str, colour: str, stream: TextIO) -> None:
    show(paragraph(f"{lead}: ", text, f"bold {colour}"), stream)


def _summarise(report: Report, annotation: Annotation, stream: TextIO) -> int:
    """Say what was proved and what was left out, and return the exit status."""
    for function, why in annotation.broken:
        _say("left out", f"{function}, whose hints did not hold: {why}", "yellow", stream)
    if annotation.not_run:
        _say("left out", f"{', '.join(annotation.not_run)}, which nothing calls", "yellow", stream)
    if not annotation.diff:
        reasons = (check.reason for check in report.checks if check.decisive and check.reason)
        reason = annotation.reason or next(reasons, None)
        is_done = reason is None and not annotation.broken
        reason = reason or "no function that ran takes or returns an array without a hint"
        _say("not annotated", reason, "yellow", stream)
        return EXIT_STATUS["pass" if is_done else "unchecked"]
    if report.verdict == "unchecked":
        text = "its gradients could not be checked, so the hints say only what the code does"
        _say("note", text, "yellow", stream)
    count = len(annotation.functions)
    proof = "the code gives the same results with the hints"
    if annotation.varying:
        proof = f"the code runs with the hints ({annotation.varying} gives new results in each run)"
    proof += ", and runs at other sizes" if annotation.is_resized else ""
    what = f"{count} function{'s' * (count > 1)}" if count else "the script's variables"
    _say("annotated", f"{what}; {proof}", "green", stream)
    return EXIT_STATUS["pass"]
