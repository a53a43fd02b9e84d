"""Styled lines to a stream: in colour on a terminal, plain in a pipe."""

import os
import sys
from collections.abc import Iterable
from typing import TextIO

from shapecheck.render.text import Line, plain, visible


def show(lines: Iterable[Line], stream: TextIO | None = None) -> None:
    stream = stream or sys.stdout
    encoding = stream.encoding or "utf-8"

    def printable(text: str) -> str:
        return text.encode(encoding, "backslashreplace").decode(encoding)

    if not stream.isatty() or os.environ.get("NO_COLOR"):
        print(printable(plain(lines)), file=stream)
        return
    from rich.console import Console  # rich also looks after old Windows consoles
    from rich.text import Text

    console = Console(file=stream, soft_wrap=True)
    for line in lines:
        console.print(Text.assemble(*((printable(visible(text)), style) for text, style in line)))
