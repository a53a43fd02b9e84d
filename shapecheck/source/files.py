"""One file on disk to its units."""

from __future__ import annotations

import json
import re
import tokenize
from collections.abc import Collection
from itertools import islice
from pathlib import Path

from shapecheck.findings import InputError
from shapecheck.source.units import Unit

MAX_FILE_MB = 200  # outputs make notebooks large
MAX_CODE_MB = 5  # the code alone, with its strings and comments
MAX_TOKENS = 300_000  # a check takes over a kilobyte of memory for each
SUFFIXES = (".py", ".ipynb")
_TOKEN = re.compile(r"""("{3}|'{3})[\s\S]*?\1|"[^"\n]*"|'[^'\n]*'|#.*|\d[\w.]*|\w+|\S""")
_NOTEBOOK_START = re.compile(rb'\s*\{\s*"(cells|metadata|nbformat|worksheets)"')


def read_units(path: Path, file: str) -> list[Unit]:
    """Return a file's text, or each of a notebook's cells, under the name `file`."""
    data = _read_bytes(path)
    if path.suffix.lower() == ".ipynb" or _NOTEBOOK_START.match(data):
        cells = _cells(data, path)
    elif path.suffix.lower() == ".py":
        cells = [(None, _decode(data, path))]
    else:
        raise InputError(f"{path} is not a Python file (.py), a notebook (.ipynb) or a folder")
    if sum(len(text) for _, text in cells) > MAX_CODE_MB * 10**6:
        raise InputError(f"{path} holds more than {MAX_CODE_MB} MB of code, which is the limit")
    units = [Unit(file, cell, re.sub(r"\r\n?", "\n", text)) for cell, text in cells]
    limit_tokens(units, path, MAX_TOKENS)
    return units


def limit_tokens(units: Collection[Unit], path: Path, most: int) -> None:
    """Raise `InputError` if the units have more tokens than that. Nothing is parsed."""
    if sum(len(unit.text) for unit in units) <= most:
        return
    tokens = (token for unit in units for token in _TOKEN.finditer(unit.text))
    if next(islice(tokens, most, None), None):
        raise InputError(
            f"{path} holds more than {most:,} names, numbers and symbols, which is the limit: "
            "keep data in a file of its own, and name the file that holds the network"
        )


def _read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_FILE_MB * 10**6:
            raise InputError(f"{path} is larger than {MAX_FILE_MB} MB, which is the limit")
        if not path.is_file():
            raise InputError(f"{path} is not a regular file")
        return path.read_bytes()
    except FileNotFoundError:
        raise InputError(f"{path} does not exist") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None


def _decode(data: bytes, path: Path) -> str:
    if b"\0" in data:
        raise InputError(f"{path} is binary or UTF-16, which Python cannot run: save it as UTF-8")
    # A stray byte is nearly always in a comment. Anywhere else it shows as a syntax error.
    head = data[:1000].decode(errors="replace").encode().splitlines(keepends=True)
    try:
        return data.decode(tokenize.detect_encoding(iter(head).__next__)[0], errors="replace")
    except (SyntaxError, LookupError, UnicodeError) as error:
        raise InputError(f"{path} has a coding line that Python refuses: {error}") from None


def _cells(data: bytes, path: Path) -> list[tuple[int | None, str]]:
    if not data or data.isspace():
        raise InputError(f"{path} is empty")
    try:
        notebook = json.loads(data)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text, as a notebook must be") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a notebook, or is damaged: {error}") from None
    try:
        sheets = notebook.get("worksheets", [notebook])  # format 3 has them, and "input"
        cells = (cell for sheet in sheets for cell in sheet["cells"])
        return [
            (number, "".join(cell.get("source") or cell.get("input") or ""))
            for number, cell in enumerate(cells, 1)
            if cell["cell_type"] == "code"
        ]
    except (KeyError, TypeError, AttributeError):
        raise InputError(f"{path} is not a notebook: it has no readable list of cells") from None
