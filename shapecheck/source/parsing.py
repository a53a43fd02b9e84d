"""Parse as much of a file or cell as can be parsed, and keep a record of the rest."""

from __future__ import annotations

import ast
import re
import warnings
from contextlib import suppress
from typing import NamedTuple

from shapecheck.source import marimo
from shapecheck.source.lines import Line, logical_lines
from shapecheck.source.python2 import Python2Converter

# Cell magics whose body runs among the notebook's variables. No other defines anything.
_PYTHON_CELLS = {"time", "capture", "prun"}
_CELL_MAGIC = re.compile(r"\s*%%(\w+)")
_PROMPT = re.compile(r"[ \t]*(>>>|In \[\d+\]:)( |$)", re.MULTILINE)
_PROMPT_OR_CONTINUATION = re.compile(r"^[ \t]*(>>>|In \[\d+\]:|\.\.\.:?)( |$)", re.MULTILINE)
_INDENTATION = re.compile(r"^[ \t]+", re.MULTILINE)
_CONTINUES = re.compile(r"\s*(else|elif|except|finally)\b")
_HEADER = re.compile(r"\s*(?:async\s+)?(def|class)\s+(\w+)")
_BINDS = re.compile(r"\s*(?:(?:import|from)\s.*?(\w+)\s*$|(\w[\w, ]*)=(?!=))", re.MULTILINE)
_RETURN = re.compile(r"\s*return\b")
_HOLDS_DEFINITIONS = re.compile(r"\s*(?:class\s+(\w+)|if\s+__name__)")
_UNPARSABLE = (SyntaxError, ValueError, RecursionError, MemoryError)  # the last two: deep nesting
_BYTES_PER_CHARACTER = 500  # what the parser takes for the densest code


class SyntaxFault(NamedTuple):
    """A statement that does not parse."""

    names: tuple[str, ...]  # what it would have defined; a method is "Class.method"
    line: int
    column: int | None
    message: str


class Parsed(NamedTuple):
    tree: ast.Module
    faults: tuple[SyntaxFault, ...] = ()
    python2: bool = False
    mixes_tabs: bool = False  # it parses only with a tab as eight columns, as in Python 2


def parse(text: str) -> Parsed:
    magic = _CELL_MAGIC.match(text)
    if magic and magic[1] not in _PYTHON_CELLS:
        return Parsed(ast.Module([], []))
    if _PROMPT.match(text.lstrip("\n")):
        text = _PROMPT_OR_CONTINUATION.sub("", text)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # such as "\d" in a plot's label
        parsed = _parse_any_version(text)
        if parsed.faults and "\t" in text:
            spaced = _parse_any_version(
                _INDENTATION.sub(lambda indent: indent[0].expandtabs(), text)
            )
            parsed = parsed if spaced.faults else spaced._replace(mixes_tabs=True)
    return parsed._replace(tree=marimo.as_script(parsed.tree)) if "marimo" in text else parsed


def _parse_any_version(text: str) -> Parsed:
    parsed = _parse(text)
    if parsed.faults and (converter := Python2Converter(text)).text != text:
        converted = _parse(converter.text)
        if len(converted.faults) < len(parsed.faults):
            with suppress(RecursionError):
                return converted._replace(tree=converter.visit(converted.tree), python2=True)
    return parsed


def _parse(text: str) -> Parsed:
    try:
        tree = ast.parse(text)
    except _UNPARSABLE as error:
        if isinstance(error, MemoryError):  # the parser raises it for deep nesting too
            bytes(_BYTES_PER_CHARACTER * len(text))  # and this only if memory is short
        return _parse_in_pieces(text)
    if any(isinstance(statement, ast.Return) for statement in tree.body):
        return _parse_in_pieces(text)
    return Parsed(tree)


def _parse_in_pieces(text: str) -> Parsed:
    lines = logical_lines(text)
    python2 = any(line.python2 for line in lines)
    if python2:  # which let tabs and spaces mix
        lines = [line._replace(text=" " * line.indent + line.text.lstrip(" \t")) for line in lines]
    faults: list[SyntaxFault] = []
    body = [node for block in _blocks(lines) for node in _salvage(block, faults)]
    return Parsed(ast.Module(body, []), tuple(faults), python2)


def _blocks(lines: list[Line]) -> list[list[Line]]:
    """Group lines into the outermost statements."""
    blocks: list[list[Line]] = []
    for line in lines:
        if blocks and _belongs(line, blocks[-1]):
            blocks[-1].append(line)
        else:
            blocks.append([line])
        if len(blocks) > 1 and _returns_outside(line, blocks[-1]) and _header(blocks[-2]):
            blocks[-2].extend(blocks.pop())  # a line of that function has lost its indent
    return blocks


def _belongs(line: Line, block: list[Line]) -> bool:
    if block[-1].text.lstrip().startswith("@") or _CONTINUES.match(line.text):
        return True
    return line.indent > block[0].indent


def _returns_outside(line: Line, block: list[Line]) -> bool:
    return bool(_RETURN.match(line.text)) and not _header(block)


def _header(block: list[Line]) -> re.Match[str] | None:
    first = next((line for line in block if not line.text.lstrip().startswith("@")), block[0])
    return _HEADER.match(first.text)


def _salvage(block: list[Line], faults: list[SyntaxFault], owner: str = "") -> list[ast.stmt]:
    try:
        return _parse_block(block)
    except _UNPARSABLE as error:
        fault = _fault(block, error, owner)
    if not owner and (holder := _HOLDS_DEFINITIONS.match(block[0].text)):
        shell = _empty_shell(block[0])
        if shell and len(block) > 1:
            known = len(faults)
            prefix = f"{holder[1]}." if holder[1] else ""
            body = [n for inner in _blocks(block[1:]) for n in _salvage(inner, faults, prefix)]
            shell.body = body or shell.body
            shell.end_lineno = max(shell.lineno, shell.body[-1].end_lineno or 0)
            if len(faults) == known:  # each part is sound, but they do not line up
                faults.append(fault)
            return [shell]
    faults.append(fault)
    return []


def _empty_shell(header: Line) -> ast.ClassDef | ast.If | None:
    filler = Line(header.number, header.indent + 1, " " * (header.indent + 1) + "pass\n")
    try:
        shell = _parse_block([header, filler])[0]
    except _UNPARSABLE:
        return None
    return shell if isinstance(shell, ast.ClassDef | ast.If) else None


def _parse_block(block: list[Line]) -> list[ast.stmt]:
    """Return a block's statements. An indented one is parsed under an `if`, to keep its columns."""
    opening = "if 1:\n" if block[0].indent else "\n"
    tree = ast.parse(opening + "".join(line.text for line in block))
    body = tree.body
    if block[0].indent and isinstance(body[0], ast.If):
        body = body[0].body + body[1:]
    for node in body:
        if isinstance(node, ast.Return):
            raise SyntaxError("'return' outside function", ("", node.lineno, None, None))
    ast.increment_lineno(tree, block[0].number - 2)
    return body


def _fault(block: list[Line], error: BaseException, owner: str) -> SyntaxFault:
    shift = block[0].number - 2
    last = block[-1].number + block[-1].text.rstrip().count("\n")
    line = min((getattr(error, "lineno", None) or 2) + shift, last)
    message = getattr(error, "msg", None) or "this statement is nested too deeply"
    message = re.sub(r"(?<=line )\d+", lambda number: str(int(number[0]) + shift), message)
    names = tuple(owner + name for name in _names(block))
    return SyntaxFault(names, line, getattr(error, "offset", None), message)


def _names(block: list[Line]) -> list[str]:
    if header := _header(block):
        return [header[2]]
    inner = [header[2] for line in block if (header := _HEADER.match(line.text))]
    if binds := _BINDS.match(block[0].text):
        return re.findall(r"\w+", binds[1] or binds[2]) + inner
    # Such as a function whose `def` is misspelt.
    return inner or re.findall(r"^\s*(?:\w+ +)?(\w+) *\(.*\) *: *$", block[0].text, re.MULTILINE)
