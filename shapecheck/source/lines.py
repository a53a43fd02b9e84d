"""Cut text that does not parse into statements, and put its magics and old prints into Python 3.

`tokenize` gives up at the first fault, which is where this has to carry on. No line moves.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

_TOKEN = re.compile(
    r"""
    (?P<skip> \"\"\"(?:\\.|[^\\])*?\"\"\" | '''(?:\\.|[^\\])*?'''
            | "(?:\\.|[^\\"\n])*"? | '(?:\\.|[^\\'\n])*'? | \\\n )
    | (?P<comment> \#[^\n]* ) | (?P<open> [(\[{] ) | (?P<close> [)\]}] ) | (?P<end> \n )
    """,
    re.VERBOSE | re.DOTALL,
)
_BLANK = re.compile(r"[ \t\f]*(#.*)?\n")
_INDENT = re.compile(r"[ \t]*")
_NEVER_IN_BRACKETS = re.compile(r"[ \t]*(def|class|import|return)\s")
_NO_STATEMENT = re.compile(r"[ \t]*[)\]}#\n]")
_MAGIC = re.compile(
    r"""([ \t]*)(?:
        (?:(\w[\w, ]*)=[ ]*)? (?:%%?(\w+)|!) ((?:.*\\\n)*.*)  # %magic, !shell, files = !ls
        | \?.* | [\w.]+\?\??[ ]*                              # help
        | (?:pip3?|conda|cd|ls|mkdir)[ ]+[-\w/~"'](?!=).*     # magics typed without their %
    )\n""",
    re.VERBOSE,
)
_TIMED = re.compile(r"(?m)^([ \t]*(?:\w+ *= *)?)%time +(?=\S)")
_OLD_CLAUSE = re.compile(r"([ \t]*except +[\w.]+) *,(?= *[a-z_]+ *:)|([ \t]*raise +[\w.]+) *,")
_OLD_PRINT = re.compile(r"""((?:[^"'#\n]*:)?[ \t]*)print[ \t]*(?=["'>]|(?<=\s)[\w\[{-])""")


class Line(NamedTuple):
    """One logical line, with the blank lines and comments that follow it."""

    number: int
    indent: int
    text: str
    python2: bool = False


def logical_lines(text: str) -> list[Line]:
    return list(_scan(_TIMED.sub(r"\1", text) + "\n"))


def _scan(text: str) -> Iterator[Line]:
    start, number, unbalanced_until = 0, 1, 0
    while start < len(text):
        if blank := _BLANK.match(text, start):  # only before the first statement
            start, number = blank.end(), number + 1
            continue
        if magic := _MAGIC.match(text, start):
            end, code = magic.end(), _as_python(magic)
        else:
            end, closed = _statement_end(text, start, by_indent=start < unbalanced_until)
            if not closed:
                unbalanced_until = max(end, unbalanced_until)
                end, _ = _statement_end(text, start, by_indent=True)
            code = text[start:end]
        if old := _OLD_PRINT.match(code):
            code = _without_print(code, old)
        if clause := _OLD_CLAUSE.match(code):
            code = _with_new_clause(code, clause)
        after = end
        while blank := _BLANK.match(text, after):
            after = blank.end()
        yield Line(number, _indent(text, start), code + text[end:after], bool(old or clause))
        start, number = after, number + text.count("\n", start, after)


def _without_print(code: str, old: re.Match[str]) -> str:
    """Return a Python 2 print as a tuple, whose parts still run, each in its own column."""
    rest = code[old.end() :]
    if rest.startswith(">"):
        return f"{old[1]}pass" + "\n" * code.count("\n")
    return old[1] + "(),".ljust(old.end() - len(old[1])) + rest


def _with_new_clause(code: str, old: re.Match[str]) -> str:
    """Return `except E, error:` or `raise E, "text"` as Python 3 writes it."""
    head, rest = old[1] or old[2], code[old.end() :]
    return f"{head} as {rest}" if old[1] else f"{head} from None; {rest}"


def _indent(text: str, start: int) -> int:
    spaces = _INDENT.match(text, start)
    return len(spaces[0].expandtabs()) if spaces else 0


def _statement_end(text: str, start: int, *, by_indent: bool) -> tuple[int, bool]:
    """Where the statement ends, and whether its brackets were closed by then."""
    depth, own = 0, _indent(text, start)
    for token in _TOKEN.finditer(text, start):
        depth += (token.lastgroup == "open") - (token.lastgroup == "close")
        if token.lastgroup != "end":
            continue
        end = token.end()
        if depth <= 0:
            return end, True
        if _NEVER_IN_BRACKETS.match(text, end):
            return end, False
        if by_indent and _indent(text, end) <= own and not _NO_STATEMENT.match(text, end):
            return end, False
    return len(text), False


def _as_python(magic: re.Match[str]) -> str:
    """The call that IPython's own export writes. It is read for `%run`, and never run."""
    indent, target, name, argument = magic.groups("")
    call = f"get_ipython().run_line_magic({name!r}, {argument.strip()!r})"
    return indent + (f"{target}= " if target else "") + call + "\n" * magic[0].count("\n")
