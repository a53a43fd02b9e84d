"""`shapecheck run`."""

import ast
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import TextIO

import click

from shapecheck.cli.output import EXIT_STATUS, Output, as_json, json_option
from shapecheck.findings import LineShape
from shapecheck.render.terminal import show
from shapecheck.render.text import finding_lines, paragraph, training_lines, verdict_lines


@click.command("run", context_settings={"allow_interspersed_args": False})
@json_option
@click.option("--strict", is_flag=True, help="Stop the script at the first error.")
@click.option("--trace", is_flag=True, help="Print each line that ran, with the shapes it made.")
@click.argument("script")
@click.argument("arguments", metavar="[ARGS]...", nargs=-1, type=click.UNPROCESSED)
def command(
    script: str, arguments: tuple[str, ...], json_output: Output | None, strict: bool, trace: bool
) -> None:
    """Run a script, and report silent shape bugs, and a network that does not learn.

    Findings go to standard error. The exit status is 1 after any error, and otherwise the
    script's own. Everything after SCRIPT is passed to it.
    """
    _import_numpy_as(script)
    _keep_freed_memory()
    from shapecheck.learning.script import ScriptFollower
    from shapecheck.tracing.script import run_script
    from shapecheck.tracing.watcher import Watcher, print_finding, trace_printer

    reserved = _reserve_stdout() if json_output and json_output.is_stdout else None
    stderr = sys.stderr
    watcher = Watcher(
        print_finding, trace_printer(_line_shapes(script)) if trace else None, strict=strict
    )
    watcher.taps = follower = ScriptFollower(script, arguments)
    report, status = run_script(script, arguments, watcher)
    with suppress(Exception):  # it may be the script's own object; Python tries again at exit
        sys.stdout.flush()
    watched = len(report.findings)
    if not report.errors and not status and not stderr.closed:
        report = follower.with_learning(report)
    if not stderr.closed:
        later = (line for f in report.findings[watched:] for line in (*finding_lines(f), []))
        show([*training_lines(report), *later], stderr)
        if report.verdict == "pass" and report.curves:
            show(
                paragraph("", f"to check the gradients too: shapecheck check {script}", ""), stderr
            )
        show(verdict_lines(report), stderr)
    if reserved:
        with reserved:
            print(as_json(report), file=reserved)
    elif json_output:
        json_output.write(as_json(report))
    sys.exit(1 if report.errors else status or EXIT_STATUS[report.verdict])


def _line_shapes(script: str) -> tuple[LineShape, ...]:
    from shapecheck.engine import line_shapes

    return line_shapes(script)


def _import_numpy_as(script: str) -> None:
    """We need NumPy first, but it reads the script's settings, such as its threads, only once."""
    before = dict(os.environ)
    with suppress(OSError, SyntaxError, ValueError, RecursionError):  # running it will tell
        os.environ.update(_early_settings(ast.parse(Path(script).read_bytes()), before))
    import_module("numpy")
    for name in os.environ.keys() - before.keys():
        del os.environ[name]
    os.environ.update(before)


def _keep_freed_memory() -> None:
    """Watching changes the order in which arrays are freed, and glibc may then return and refetch
    its pages in every step. Once it has freed a large block, it keeps twice as much (mallopt(3)).
    """
    import_module("numpy").empty(16 << 20, "uint8")


def _early_settings(tree: ast.Module, environment: dict[str, str]) -> Iterator[tuple[str, str]]:
    """The constants put into os.environ before any import that might bring in NumPy."""
    for statement in tree.body:
        match statement:
            case ast.Import(names=[ast.alias(name=name), *_]) | ast.ImportFrom(module=str(name)):
                if name.partition(".")[0] not in sys.stdlib_module_names:
                    return
            case ast.Assign(targets=targets, value=ast.Constant(value=str(value))):
                for target in targets:
                    match target:
                        case ast.Subscript(value=holder, slice=ast.Constant(value=str(name))):
                            if ast.unparse(holder).endswith("environ"):
                                yield name, value
            case ast.Expr(ast.Call(called, [ast.Constant(str(name)), ast.Constant(str(value))])):
                if ast.unparse(called).endswith("environ.setdefault") and name not in environment:
                    yield name, value


def _reserve_stdout() -> TextIO:
    """Send what the script and its children print to standard error, and keep the real output."""
    sys.stdout.flush()
    reserved = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)
    return reserved
