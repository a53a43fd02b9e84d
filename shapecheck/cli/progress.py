"""On a terminal, show each error as soon as it is known, while its fix is being looked for."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from shapecheck.findings import Report
from shapecheck.isolation.runner import listening
from shapecheck.render.terminal import show
from shapecheck.render.text import paragraph, place_text


@contextmanager
def progress() -> Iterator[None]:
    """A pipe or a file gets the report alone."""
    has_started = False

    def hear(news: Any) -> None:
        nonlocal has_started
        if not has_started:
            has_started = True
            for error in Report.from_dict(news).errors:
                text = ": ".join(filter(None, [place_text(error), error.message]))
                show(paragraph("found: ", text, "bold red"), sys.stderr)
            print("looking for a fix ", end="", file=sys.stderr)
        print(".", end="", file=sys.stderr, flush=True)

    try:
        with listening(hear) if sys.stderr.isatty() else nullcontext():
            yield
    finally:
        if has_started:
            print("\n", file=sys.stderr)
