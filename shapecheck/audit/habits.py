"""What a function's text shows: that it is unfinished, or that it reads the script's variables."""

import ast
import dis
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from shapecheck.audit.bench import Bench
from shapecheck.discovery import Function, is_held_out, value_role
from shapecheck.findings import Finding
from shapecheck.source.syntax import assigned, names_in, nested_code, statements

_PASSED_ALONG = ("parameters", "grads", "rate", "weak_rate", "dims", "cache", "Y_hat")


def at_node(
    bench: Bench, finding: Finding, function: Function, node: ast.stmt | ast.expr
) -> Finding:
    place = bench.outline.program.place(function.value.__code__.co_filename, node.lineno)
    if place is None or place.source is None:
        return bench.at(finding, function)
    text = place.source.encode()  # the tree counts columns in bytes
    end = node.end_col_offset if node.end_lineno == node.lineno else len(text)
    start, end = (len(text[:column].decode(errors="ignore")) for column in (node.col_offset, end))
    return replace(finding, function=repr(function), span=(start, end), **place._asdict())


def _is_blank(node: ast.AST | None) -> bool:
    """The placeholders that course templates leave to be filled in."""
    if isinstance(node, ast.Tuple):
        return all(map(_is_blank, node.elts))
    return isinstance(node, ast.Constant) and node.value in (None, ...)


def gap_in(function: Function) -> ast.stmt | None:
    """The first statement that still waits to be written."""
    if function.node is None:
        return None
    body = [
        n
        for n in function.node.body
        if not (isinstance(n, ast.Expr) and isinstance(n.value, ast.Constant))
    ]
    if all(isinstance(n, ast.Pass) or (isinstance(n, ast.Return) and not n.value) for n in body):
        return body[0] if body else function.node
    nodes = list(statements(body, into_definitions=False))
    written = {parameter.name for parameter in function.parameters}
    for node in nodes:
        if not (isinstance(node, ast.Assign) and _is_blank(node.value)):
            written |= assigned(node).keys()
    for node in nodes:
        match node:
            case ast.Raise(error) if (
                error and "NotImplemented" in ast.unparse(error) and node in body
            ):
                return node
            case ast.Assign([target], value) if _is_blank(value):
                if not isinstance(target, ast.Attribute) and not assigned(node).keys() & written:
                    return node
            case ast.For(body=[ast.Pass()]):
                return node
            case ast.Return(value) if value is not None:
                given = value.elts if isinstance(value, ast.Tuple) else [value]
                names = {item.id for item in given if isinstance(item, ast.Name)}
                if (_is_blank(value) and node in body) or (
                    names - written and _has_marks(function)
                ):
                    return node
    # A template whose gaps are only comments leaves the dict that it returns empty.
    return function.node if _has_empty_marks(function) else None


def _text(function: Function) -> str:
    unit, node = function.unit, function.node
    return "\n".join(unit.lines[node.lineno - 1 : node.end_lineno]) if unit and node else ""


def _has_marks(function: Function) -> bool:
    return bool(re.search(r"(?i)#.*(code (starts )?here|todo|your code)", _text(function)))


def _has_empty_marks(function: Function) -> bool:
    """With no code of the learner's just above them, where many write it instead."""
    above = r"""^\s*(#.*|.*(:|\"{3}))\s*\n"""
    start, end = r"\s*#.*(start code here|code starts here).*\n", r"\s*#.*(end code|code ends)"
    return bool(re.search(rf"(?im){above}{start}(\s*(#.*)?\n)*?{end}", _text(function)))


def unfinished(bench: Bench, function: Function) -> Finding | None:
    if (gap := gap_in(function)) is None:
        return function.gap
    finding = Finding(
        "unfinished",
        f"{function!r} is not finished",
        help="write the rest of it, and run the check again",
    )
    return at_node(bench, finding, function, gap)


def globals_read(function: Function, among: Iterable[str]) -> list[str]:
    names = function.mentions.intersection(among)
    codes = nested_code(function.value.__code__) if names else ()
    loads = (
        i.argval for code in codes for i in dis.get_instructions(code) if i.opname == "LOAD_GLOBAL"
    )
    return list(dict.fromkeys(name for name in loads if name in names))


def leak(bench: Bench, function: Function, name: str) -> Finding:
    role = value_role(name)
    own = [p.name for p, r in zip(function.parameters, function.takes, strict=True) if r == role]
    advice = (
        f"use the argument {own[0]}"
        if own and role
        else f"work {name} out from the arguments, or pass it in"
    )
    place = bench.outline.program.script_variables[name].place
    cell = f"cell {place.cell}, " if place.cell else ""
    finding = Finding(
        "leaked-global",
        f"{function!r} reads {name} from the script, not from its arguments",
        help=f"{advice}; a script variable is right only for the data that it was made for",
        notes=(f"{name} is set at {cell}line {place.line}, outside any function",)
        * bool(place.line),
    )
    names = (n for n in ast.walk(function.node or ast.Pass()) if isinstance(n, ast.Name))
    first = min((n for n in names if n.id == name), key=lambda n: n.lineno, default=None)
    return at_node(bench, finding, function, first) if first else bench.at(finding, function)


def evident_leaks(bench: Bench, functions: Iterable[Function]) -> Iterator[Finding]:
    """Script variables that are read in the place of an argument for the same thing."""
    for function in functions:
        if (
            function.role not in ("init", "forward", "cost", "backward", "update")
            or not function.node
        ):
            continue
        for name in globals_read(function, bench.outline.program.script_variables):
            role = value_role(name)
            own = [
                p.name
                for p, r in zip(function.parameters, function.takes, strict=True)
                if r == role
            ]
            is_declared = any(
                isinstance(n, ast.Global) and name in n.names for n in function.node.body
            )
            if not own or is_held_out(name) or is_declared:
                continue
            if role in ("X", "Y") or (
                role in _PASSED_ALONG and not names_in(function.node) & set(own)
            ):
                yield leak(bench, function, name)


def suspected_leak(bench: Bench, function: Function) -> Finding | None:
    """For a function that has failed: a script variable that holds arrays, or counts them."""
    for name in globals_read(function, bench.outline.program.script_variables):
        is_array = getattr(function.value.__globals__.get(name), "ndim", 0) > 0
        if is_array or value_role(name) in ("parameters", "grads", "m", "dims", "cache"):
            return leak(bench, function, name)
    return None
