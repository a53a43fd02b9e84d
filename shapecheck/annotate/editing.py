"""Write hints into a function's header, and add what they need to its file."""

from __future__ import annotations

import ast
import re
import tokenize
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from shapecheck.annotate.signatures import RESULT, Vocabulary
from shapecheck.repair.draft import Line, key_of
from shapecheck.source import Unit

_WIDTH = 100
_HOMES = {
    "typing": ("Annotated", "Any", "TypedDict"),
    "jaxtyping": ("Bool", "Float", "Int", "Real", "Shaped", "UInt"),
    "numpy": ("ndarray",),
    "shapecheck": ("Caches", "Gradients", "Parameters", "assert_shape", "checked"),
}
_PARAMETER = re.compile(r"^((?:\s|#[^\n]*\n)*)(\w+)([ \t]*=[ \t]*)?")

Changes = dict[Line, tuple[str, ...]]


def is_ours(module: str | None, name: str) -> bool:
    """Return whether an import gives a name the meaning that hints need."""
    return name in _HOMES.get((module or "").partition(".")[0], ())


def has_checked(definition: ast.FunctionDef | ast.ClassDef) -> bool:
    return any(ast.unparse(each).endswith("checked") for each in definition.decorator_list)


def header_changes(
    unit: Unit, function: ast.FunctionDef, hints: Mapping[str, str], decorator: str | None
) -> Changes:
    text = "\n".join(unit.lines[function.lineno - 1 : function.body[0].lineno])
    cuts, colon, has_comments = _punctuation(text)
    pieces = [_hinted(text[start + 1 : end], hints) for start, end in pairwise(cuts)]
    opening, indent = text[: cuts[0] + 1], text[: function.col_offset]
    closing = f") -> {hints[RESULT]}" if RESULT in hints else text[cuts[-1] : colon]
    header = opening + ",".join(pieces) + closing
    if not has_comments and any(len(line) >= _WIDTH for line in header.split("\n")):
        inner = indent + ("\t" if "\t" in unit.lines[function.body[0].lineno - 1] else "    ")
        listed = "".join(f"\n{inner}{piece.strip()}," for piece in pieces if piece.strip())
        if RESULT in hints:
            closing = f") -> {_wrapped(hints[RESULT], len(indent), indent, inner)}"
        header = f"{opening}{listed}\n{indent}{closing}" if listed else opening + closing
    last = function.lineno + text.count("\n", 0, colon)
    lines = (header + text[colon:].partition("\n")[0]).split("\n")
    changes: Changes = {(key_of(unit), n): () for n in range(function.lineno, last + 1)}
    decorators = [f"{indent}@{decorator}"] if decorator else []
    return changes | {(key_of(unit), function.lineno): (*decorators, *lines)}


def assertion_changes(unit: Unit, statement: ast.Assign, shape: str, function: str) -> Changes:
    last = statement.end_lineno or statement.lineno
    indent = unit.lines[statement.lineno - 1][: statement.col_offset]
    target = ast.unparse(statement.targets[0])
    return {(key_of(unit), last): (unit.lines[last - 1], f"{indent}{function}({target}, {shape})")}


def variable_changes(unit: Unit, target: ast.Name, hint: str) -> Changes:
    line, end = unit.lines[target.lineno - 1].encode(), target.end_col_offset
    head, rest = line[:end].decode(), line[end:].decode().lstrip().removeprefix("=").lstrip()
    return {(key_of(unit), target.lineno): (f"{head}: {hint} = {rest}",)}


def _tokens(text: str) -> Iterator[tuple[tokenize.TokenInfo, int, int]]:
    """Yield each token with its offset, and the depth of the brackets around it."""
    lines, depth = [f"{line}\n" for line in text.split("\n")], 0
    for token in tokenize.generate_tokens(iter(lines).__next__):
        is_bracket = token.type == tokenize.OP
        depth -= is_bracket and token.string in ")]}"
        yield token, sum(map(len, lines[: token.start[0] - 1])) + token.start[1], depth
        depth += is_bracket and token.string in "([{"


def _punctuation(text: str) -> tuple[list[int], int, bool]:
    """Return a header's brackets and the commas between them, its colon, and if it has comments."""
    cuts: list[int] = []
    is_open, has_comments, lambdas = False, False, 0
    for token, offset, depth in _tokens(text):
        has_comments |= token.type == tokenize.COMMENT
        if depth == 0 and token.string == ":":
            return cuts, offset, has_comments
        if depth == 0 and token.string == ("(" if not cuts else ")" if is_open else None):
            cuts.append(offset)
            is_open = not is_open
        elif is_open and depth == 1:
            lambdas += (token.string == "lambda") - (token.string == ":" and lambdas > 0)
            cuts += [offset] if token.string == "," and not lambdas else []
    raise ValueError(f"no header in {text!r}")


def _hinted(parameter: str, hints: Mapping[str, str]) -> str:
    found = _PARAMETER.match(parameter)
    if not found or found[2] not in hints:
        return parameter
    equals = " = " if found[3] else ""
    return f"{found[1]}{found[2]}: {hints[found[2]]}{equals}{parameter[found.end() :]}"


def _wrapped(hint: str, column: int, indent: str, inner: str) -> str:
    tree = ast.parse(hint, mode="eval").body
    is_tuple = isinstance(tree, ast.Subscript) and hint.startswith("tuple[")
    if column + len(f") -> {hint}:") <= _WIDTH or not is_tuple:
        return hint
    items = getattr(tree.slice, "elts", [tree.slice])  # type: ignore[attr-defined]
    listed = "".join(f"\n{inner}{ast.get_source_segment(hint, item)}," for item in items)
    return f"tuple[{listed}\n{indent}]"


def preamble_changes(
    units: Sequence[Unit], first: tuple[Unit, int], words: Vocabulary, changes: Changes
) -> Changes:
    """Return the change that adds the imports and types, on top of the `changes` so far.

    `first` is the first function with new hints.
    """
    earlier = [
        (unit, node)
        for unit in units[: units.index(first[0]) + 1]
        for node in unit.tree.body
        if unit is not first[0] or node.lineno <= first[1]
    ]
    imports = [(u, n) for u, n in earlier if isinstance(n, ast.Import | ast.ImportFrom)]
    have = {
        alias.asname or alias.name
        for _, node in imports
        for alias in node.names
        if is_ours(getattr(node, "module", None), alias.name)
    }
    lines = list(_imports({name: spelt for name, spelt in words.used.items() if spelt not in have}))
    for definition, name in words.types.items():
        if isinstance(definition, str):
            lines += ["", *f"{name} = {_wrapped(definition, len(name), '', '    ')}".split("\n")]
        else:
            lines += ["", "", f"class {name}({words('TypedDict')}):"]
            lines += [f"    {key}: {hint}" for key, hint in definition]
    if imports:
        unit, node = imports[-1]
        number = node.end_lineno or node.lineno
        is_followed = "".join(unit.lines[number : number + 1]).strip()
        above, below = [], [*lines, ""] if words.types and is_followed else lines
    else:
        unit, top = earlier[-1]
        number = min([top.lineno, *(each.lineno for each in getattr(top, "decorator_list", ()))])
        while number > 3 and unit.lines[number - 2].startswith("# "):
            number -= 1  # the comment above a function stays with it
        above, below = [*lines, "", ""], []
    line = key_of(unit), number
    return {line: (*above, *changes.get(line, [unit.lines[number - 1]]), *below)}


def _imports(names: Mapping[str, str]) -> Iterator[str]:
    for module, offered in _HOMES.items():
        listed = [n if names[n] == n else f"{n} as {names[n]}" for n in offered if n in names]
        if listed:
            yield f"from {module} import {', '.join(listed)}"
