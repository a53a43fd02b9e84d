"""Results as HTML: whole pages that need no network, and pieces for a notebook."""

from __future__ import annotations

import base64
import hashlib
import statistics
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from shapecheck.render import text
from shapecheck.render.boxes import pictured
from shapecheck.render.curves import chart, value_text
from shapecheck.render.diffs import diff_lines, marked_lines
from shapecheck.render.drawing import drawing
from shapecheck.render.histogram import histogram
from shapecheck.rules import RULES

if TYPE_CHECKING:
    from shapecheck.findings import Finding, LineShape, Report
    from shapecheck.grading.summary import ClassSummary


class PointsLine(NamedTuple):
    name: str
    points: str  # "0/1", or "-0.9"
    reason: str = ""
    is_lost: bool = False
    error: int | None = None  # which of the report's errors explains it, counted from 1


class Scorecard(NamedTuple):
    """What makes a report's page into a student's feedback."""

    student: str
    headline: str  # "12 of 14 points"
    remarks: Sequence[str] = ()
    points: Sequence[PointsLine] = ()


def report_page(report: Report | None, scorecard: Scorecard | None = None) -> str:
    """Return a whole page. A submission that could not be read has a scorecard and no report."""
    return _render("report.html", report=report, scorecard=scorecard)


def class_page(summary: ClassSummary, notes: Sequence[str] = ()) -> str:
    """Return the class's page, which links to each student's in the folder `feedback`."""
    scores = [row.score for row in summary.rows if row.score is not None]
    script = Path(__file__).with_name("templates").joinpath("class.js").read_text(encoding="utf-8")
    return _render(
        "class.html",
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        pages={row.student: row.feedback for row in summary.rows},
        summary=summary,
        notes=notes,
        scores=scores,
        statistics=statistics,
        bars=histogram(scores, summary.max_score),
        link=lambda name: quote(f"feedback/{name}.html", errors="surrogateescape"),
    )


def notebook_html(
    part: Literal["report", "error", "finding", "dimensions"], value: Report | Finding
) -> str:
    """Return a cell's output. An exception's, the "error", has no list of checks."""
    return _render("notebook.html", part=part, value=value)


def _by_function(arrays: Sequence[LineShape]) -> Iterator[tuple[str, list[list[LineShape]]]]:
    """Yield each function's title, and the arrays of each of its lines."""
    for (file, cell, function), own in groupby(arrays, attrgetter("file", "cell", "function")):
        title = ", ".join(filter(None, [file, cell and f"cell {cell}", function]))
        yield title, [list(line) for _, line in groupby(own, attrgetter("line"))]


def _render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def _shown(value: object) -> object:
    """Return a value without the characters that a page cannot show."""
    is_text = isinstance(value, str) and not isinstance(value, Markup)
    return text.visible(str(value)) if is_text else value


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("shapecheck.render"),
        autoescape=True,
        finalize=_shown,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        optimized=False,  # folding constants takes longer than all the pages of a class
    )
    environment.filters.update(
        shape=text.shape_text,
        named=text.named_shape,
        by_function=_by_function,
        error=text.error_text,
        place=text.place_text,
        left_open=text.left_open,
        drawing=drawing,
        chart=chart,
        value=value_text,
        pictured=pictured,
        marked_lines=marked_lines,
        diff_lines=diff_lines,
        suspects=text.suspects_text,
        number=lambda value: f"{round(value, 2):g}",
    )
    environment.globals.update(RULES=RULES, MARKS={"pass": "✓", "fail": "✗", "unchecked": "?"})
    return environment
