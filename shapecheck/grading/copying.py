"""Notice a copy of the installed reference, even under other names."""

from __future__ import annotations

import ast
import zlib
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from shapecheck.assignments.course.names import GRADED
from shapecheck.findings import Finding
from shapecheck.grading.borrowing import borrowed

if TYPE_CHECKING:
    from shapecheck.assignments.functions import DeclaredFunction

_FEWEST = 6  # of the nine; a short function can come out the same by chance

Fingerprints = Mapping[str, list[int]]


def fingerprints(texts: list[bytes]) -> Fingerprints:
    """For each graded function in the reference's files, a number for each statement."""
    trees = (ast.parse(t) for t in texts if any(f"def {name}(".encode() in t for name in GRADED))
    return {
        node.name: list(map(_fingerprint, _work(node)))
        for tree in trees
        for node in tree.body
        if isinstance(node, ast.FunctionDef) and node.name in GRADED
    }


def copied_functions(
    functions: Mapping[str, DeclaredFunction], reference: str, originals: Fingerprints
) -> list[Finding]:
    """A finding for each graded function that is the reference's, if most of them are."""
    copies = [name for name in originals if _is_copy(functions.get(name), originals[name])]
    findings = []
    for name in copies if len(copies) >= _FEWEST else ():
        unit, node = functions[name].unit, functions[name].node
        place = unit.place(node.lineno)._asdict() if unit and node else {}
        finding = borrowed(f"{reference}.{name}", name, place)
        findings.append(replace(finding, message=f"{name} is a copy of {reference}.{name}"))
    return findings


def _is_copy(function: DeclaredFunction | None, original: list[int]) -> bool:
    work = _work(function.node) if function and function.node else []
    return len(work) == len(original) and all(
        _fingerprint(statement) == number for statement, number in zip(work, original, strict=True)
    )


def _work(function: ast.FunctionDef) -> list[ast.stmt]:
    return function.body[bool(ast.get_docstring(function, clean=False)) :]


def _fingerprint(statement: ast.stmt) -> int:
    """Only its structure counts: no name, comment or layout."""
    return zlib.crc32(" ".join(type(node).__name__ for node in ast.walk(statement)).encode())
