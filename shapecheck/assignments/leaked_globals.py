"""A function that reads one of the script's variables, where it needs an argument."""

import ast
from difflib import get_close_matches

import numpy as np

from shapecheck.assignments.functions import DeclaredFunction, LoadedCode
from shapecheck.assignments.lines import at_function, at_node
from shapecheck.assignments.values import leaves
from shapecheck.clues import Clue
from shapecheck.findings import Finding
from shapecheck.source.syntax import nested_code, walk

_SIZES = ("m", "L")  # numbers that describe one data set or one network; others are settings


def leak(code: LoadedCode, function: DeclaredFunction, name: str) -> Finding:
    """The finding for that variable, where the function first reads it."""
    arguments = [parameter.name for parameter in function.parameters]
    advice = f"work {name} out from the arguments, or pass it in"
    for argument in get_close_matches(name, arguments, 1):
        advice = f"use the argument {argument}"
    place = code.script_variables[name]
    cell = f"cell {place.cell}, " if place.cell else ""
    finding = Finding(
        "leaked-global",
        f"{function.name} reads {name} from the script, not from its arguments",
        help=Clue(f"{advice}; a script variable is right only for the data that it was made for"),
        notes=(Clue(f"{name} is set at {cell}line {place.line}, outside any function"),),
    )
    reads = [node for node in _reads(function) if node.id == name]
    return at_node(finding, function, reads[0]) if reads else at_function(finding, function)


def suspected_leak(code: LoadedCode, function: DeclaredFunction) -> Finding | None:
    """Return a finding if a failed function reads a script's array, or its count of them."""
    for node in _reads(function):
        if node.id in code.script_variables:
            held = leaves(function.body.__globals__.get(node.id))
            if node.id in _SIZES or any(isinstance(leaf, np.ndarray) for _, leaf in held):
                return leak(code, function, node.id)
    return None


def _reads(function: DeclaredFunction) -> list[ast.Name]:
    """Its uses of global names, in the order of the text."""
    codes = list(nested_code(function.body.__code__))
    local = {name for code in codes for name in (*code.co_varnames, *code.co_cellvars)}
    nodes = (node for statement in function.statements for node in walk(statement))
    reads = [node for node in nodes if isinstance(node, ast.Name) and node.id not in local]
    return sorted(reads, key=lambda node: (node.lineno, node.col_offset))
