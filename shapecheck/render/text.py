"""Results as lines of styled text, which a terminal colours and everything else joins."""

from __future__ import annotations

import re
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from shapecheck.render.curves import curve_rows
from shapecheck.render.diffs import diff_lines

if TYPE_CHECKING:
    from shapecheck.findings import Curve, DimensionRow, Finding, GradientRow, Report

WIDTH = 80
Line = Sequence[tuple[str, str]]  # pieces of (text, rich style)

_STYLES = {
    "error": "bold red",
    "fail": "bold red",
    "note": "bold cyan",
    "pass": "bold green",
    "unchecked": "bold yellow",
}
# Controls, marks that reorder text, and the surrogates for a file name's stray bytes.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_LONG_TABLE = 30
_MOST_LISTED = 6
_wrap = partial(textwrap.wrap, break_long_words=False, break_on_hyphens=False)


def visible(text: str) -> str:
    """Return a learner's text without the characters that would steer the terminal."""
    return _CONTROL.sub(lambda match: repr(match.group())[1:-1], text)


def plain(lines: Iterable[Line]) -> str:
    return "\n".join(visible("".join(text for text, _ in line)).rstrip() for line in lines)


def named_shape(shape: Sequence[int] | None, axes: Sequence[str]) -> str:
    """Return a shape such as `(n_l=4, m=11)`. An axis with no name shows only its size."""
    if shape is None or len(axes) != len(shape) or not shape:
        return shape_text(shape)
    pairs = zip(axes, shape, strict=True)
    parts = [f"{name}={size}" if name not in ("", "1") else str(size) for name, size in pairs]
    return f"({', '.join(parts)}{',' * (len(parts) == 1)})"


def shape_text(shape: Sequence[int | None] | None) -> str:
    if shape is None:
        return "-"
    sizes = ["?" if size is None else str(size) for size in shape]
    return f"({', '.join(sizes)}{',' * (len(sizes) == 1)})"


def listed(items: Sequence[str]) -> str:
    if len(items) > _MOST_LISTED:
        return f"{', '.join(items[:_MOST_LISTED])} and {len(items) - _MOST_LISTED} more"
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def error_text(error: float | None) -> str:
    return "-" if error is None else f"{error:.0e}" if error else "0"


def place_text(finding: Finding) -> str:
    return _place_text(finding.file, finding.cell, finding.line, finding.function)


def _place_text(
    file: str | None, cell: int | None, line: int | None, function: str | None = None
) -> str:
    parts = [file, cell and f"cell {cell}", line and f"line {line}", function and f"in {function}"]
    return ", ".join(part for part in parts if part)


def suspects_text(finding: Finding) -> str:
    """Return the other lines that may hold the mistake, or "" if there are none."""
    own = finding.file, finding.cell
    places = [
        f"line {each.line}"
        if (each.file, each.cell) == own
        else _place_text(each.file, each.cell, each.line)
        for each in finding.suspects
        if (each.file, each.cell, each.line) != (*own, finding.line)
    ]
    return f"if this line is right, look at {', then '.join(places)}" if places else ""


def paragraph(lead: str, text: str, style: str = "", indent: int = 2) -> Iterator[Line]:
    """Wrap the first line of `text` after `lead`. Later lines are code, and stay as they are."""
    prose, *code = text.split("\n")
    wrapped = _wrap(prose, WIDTH, initial_indent=lead, subsequent_indent=" " * indent) or [lead]
    yield [(lead, style), (wrapped[0][len(lead) :], "")]
    yield from ([(line, "")] for line in wrapped[1:] + code)


def _width(text: str) -> int:
    """Return the width in columns: a Chinese or Korean character takes two, an accent none."""
    if text.isascii():
        return len(visible(text))
    return sum(
        0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF")
        for c in visible(text)
    )


def table(rows: Sequence[Sequence[str]], styles: Sequence[str]) -> Iterator[Line]:
    """Yield a table's lines. The last column wraps, below the others if they leave it no room."""
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    for (*cells, last), style in zip(rows, styles, strict=True):
        padded = (c + " " * (w + 2 - _width(c)) for c, w in zip(cells, widths, strict=False))
        lead = "    " + "".join(padded)
        indent = _width(lead)
        if indent + _width(last) <= WIDTH or not last:
            lines = [(lead + last).rstrip()]
        elif indent <= WIDTH - 24:
            first, *rest = _wrap(last, WIDTH - indent) or [""]
            lines = [lead + first, *(" " * indent + line for line in rest)]
        else:
            lines = [lead.rstrip(), *(" " * 8 + line for line in _wrap(last, WIDTH - 8))]
        yield from ([(line, style)] for line in lines)


def dimension_lines(rows: Sequence[DimensionRow]) -> Iterator[Line]:
    cells = [
        (
            r.name,
            r.symbolic,
            shape_text(r.expected),
            shape_text(r.actual),
            "" if r.ok else "<- wrong",
        )
        for r in rows
    ]
    styles = ["" if row.ok else "red" for row in rows]
    return table([("array", "rule", "expected", "actual", ""), *cells], ["bold", *styles])


def gradient_lines(rows: Sequence[GradientRow]) -> Iterator[Line]:
    cells = [
        (
            row.tensor,
            shape_text(row.shape),
            error_text(row.error),
            row.status,
            row.remark or row.kind or "",
        )
        for row in rows
    ]
    styles = ["red" if row.status == "fail" else "" for row in rows]
    return table([("gradient", "shape", "error", "status", ""), *cells], ["bold", *styles])


def curve_lines(curves: Sequence[Curve]) -> Iterator[Line]:
    if curves:
        yield [(f"    the {curves[0].quantity}, step by step:", "dim")]
        yield from table(curve_rows(curves), ["", "green"][: len(curves)])


def training_lines(report: Report) -> Iterator[Line]:
    """The training's curve, unless a finding shows it already."""
    if report.curves and not any(finding.curves for finding in report.findings):
        yield from curve_lines(report.curves)
        yield []


def _excerpt(finding: Finding, gutter: int) -> Iterator[Line]:
    bar = (" " * gutter + " | ", "blue")
    if finding.source is None:
        return
    yield [bar]
    yield [(f"{finding.line or '':>{gutter}} | ", "blue"), (finding.source.expandtabs(4), "")]
    style = _STYLES[finding.severity]
    mark = ""
    if finding.span:
        start, end = (_width(finding.source[:column].expandtabs(4)) for column in finding.span)
        mark = " " * start + "^" * max(end - start, 1)
    label = finding.label or ""
    if len(bar[0] + mark + label) < WIDTH:
        marks = [f"{mark} {label}"]
    else:
        marks = [mark, *textwrap.wrap(label, WIDTH - len(bar[0]))]
    yield from ([bar, (text, style)] for text in marks if text.strip())


def _body(finding: Finding) -> Iterator[Line]:
    diff = list(diff_lines(finding.fix or ""))
    changes = [line for line in diff if line.sign == "+"] or diff
    gutter = 1 + len(str(max([finding.line or 1, *(line.number for line in changes)])))
    if finding.file:
        yield [(" " * gutter + "--> ", "blue"), (place_text(finding), "")]
    yield from _excerpt(finding, gutter)
    if finding.operands:
        rows = [
            (
                o.name,
                named_shape(o.shape, o.axes),
                o.spec or "",
                f"<- {o.remark}" if o.remark else "",
            )
            for o in finding.operands
        ]
        yield from table(rows, ["red" if o.remark else "" for o in finding.operands])
    lead = " " * gutter + " = " if finding.file else "  "
    for note in filter(None, (*finding.notes, suspects_text(finding))):
        yield from paragraph(lead, note, "blue", len(lead))
    yield from curve_lines(finding.curves)
    if finding.help:
        yield from paragraph("help: ", finding.help, "bold", 6)
    if changes:
        yield [("fix", "bold green"), (f" ({finding.proof}):" if finding.proof else ":", "")]
        for sign, number, text in changes:
            bar, style = ("|", "green") if sign == "+" else ("- remove:", "red")
            yield [(f"{number:>{gutter}} {bar} ", "blue"), (text.expandtabs(4), style)]


def finding_lines(finding: Finding) -> Iterator[Line]:
    lead = f"{finding.severity}[{finding.rule}]: "
    yield from paragraph(lead, finding.message, _STYLES[finding.severity])
    yield from _body(finding)


def left_open(report: Report) -> dict[str, list[str]]:
    """The names of the unchecked checks, by their reason."""
    reasons: dict[str, list[str]] = {}
    for check in report.checks:
        if check.status == "unchecked" and check.reason:
            reasons.setdefault(check.reason, []).append(check.name)
    return reasons


def evidence_lines(report: Report) -> Iterator[Line]:
    """The tables that show a fault, and the reason for each check that was left open."""
    if faulty := {row.layer for row in report.dimensions if not row.ok}:
        rows = report.dimensions
        shown = [row for row in rows if row.layer in faulty or len(rows) <= _LONG_TABLE]
        yield from dimension_lines(shown)
        if len(shown) < len(rows):
            yield [(f"    the {len(rows) - len(shown)} arrays of the other layers fit", "dim")]
        yield []
    if any(row.status != "pass" for row in report.gradients):
        yield from gradient_lines(report.gradients)
        yield []
    for reason, names in left_open(report).items():
        is_all = len(names) == len(report.checks)
        text = reason if is_all else f"{_grouped(names)}: {reason}"
        yield from paragraph("unchecked: ", text, _STYLES["unchecked"])
        yield []


def _grouped(names: Iterable[str]) -> str:
    """Return checks as a list, in which those of one subject share its name."""
    groups: dict[str, list[str]] = {}
    for name in names:
        subject, _, stage = name.rpartition(": ")
        groups.setdefault(subject, []).append(stage)
    return ", ".join(
        f"{subject} ({', '.join(stages)})" if subject else ", ".join(stages)
        for subject, stages in groups.items()
    )


def verdict_lines(report: Report) -> Iterator[Line]:
    passed = sum(check.status == "pass" for check in report.checks)
    failed = [check.name for check in report.checks if check.status == "fail"]
    summary = f"{report.target}: {passed} of {len(report.checks)} checks passed"
    if failed:
        summary += f"; failed: {_grouped(failed)}"
    elif passed and (left := [c.name for c in report.checks if c.status == "unchecked"]):
        summary += f"; not checked: {_grouped(left)}"
    if report.seed is not None and report.verdict != "pass":
        summary += f" (seed {report.seed})"
    return paragraph(f"{report.verdict}: ", summary, _STYLES[report.verdict])


def report_lines(report: Report) -> Iterator[Line]:
    for fact in report.found:
        yield from paragraph("found: ", fact, "dim", 7)
    if report.found:
        yield []
    yield from training_lines(report)
    # Errors come last, where the eye lands when the output has scrolled.
    for finding in sorted(report.findings, key=lambda finding: finding.severity == "error"):
        yield from finding_lines(finding)
        yield []
    yield from evidence_lines(report)
    yield from verdict_lines(report)


def exception_lines(report: Report) -> Iterator[Line]:
    """As `report_lines`, but the headline comes first, to follow the exception's name."""
    lines: list[Line] = []
    others = list(report.findings)
    if report.errors:
        others.remove(first := report.errors[0])
        lines += [[(first.message, "bold")], *_body(first), []]
    else:
        lines += [[(f"{report.target} could not be checked", "bold")]]
    for finding in others:
        lines += [*finding_lines(finding), []]
    lines += evidence_lines(report)
    if report.seed is not None:
        lines.append([(f"seed={report.seed} repeats this result", "dim")])
    return iter(lines if lines[-1] else lines[:-1])
