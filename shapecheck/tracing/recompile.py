"""Instrumented code for a function that already exists."""

import __future__

import ast
from collections.abc import Iterator
from types import CodeType

from shapecheck.tracing.rewrite import Rewriter
from shapecheck.tracing.source import Function


def instrumented(live: CodeType, tree: Function, rewriter: Rewriter) -> CodeType | None:
    """None where `tree` does not have the closure of the live code."""
    code = compiled_like(live, rewriter.rewrite(tree))
    return code and rewriter.link(code)


def compiled_like(live: CodeType, tree: Function) -> CodeType | None:
    """Compile inside a stand-in for the scopes around it: closures and private names need them."""
    *outer, _ = live.co_qualname.split(".")
    follows = zip(outer, [*outer[1:], ""], strict=False)
    classes = [name for name, after in follows if "<locals>" not in (name, after)]
    bound = classes[-1] if classes else tree.name
    lines = [f"def outer({', '.join(live.co_freevars)}):"]
    lines += [] if bound in live.co_freevars else [f" global {bound}"]
    lines += [f" class {bound}: pass" if classes else " pass"]
    module = ast.parse("\n".join(lines))
    holder = [
        node for node in ast.walk(module) if isinstance(node, ast.FunctionDef | ast.ClassDef)
    ][-1]
    holder.body[-1] = tree
    flags = live.co_flags & __future__.annotations.compiler_flag
    whole = compile(module, live.co_filename, "exec", flags=flags, dont_inherit=True)
    first_line = min(node.lineno for node in (tree, *tree.decorator_list))
    for code in list(_nested(whole))[1 + bool(classes) :]:
        if (code.co_name, code.co_firstlineno) == (tree.name, first_line):
            fits = code.co_freevars == live.co_freevars
            return _renamed(code, code.co_qualname, live.co_qualname) if fits else None
    return None


def _nested(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if type(constant) is CodeType:
            yield constant
            yield from _nested(constant)


def _renamed(code: CodeType, old: str, new: str) -> CodeType:
    def rename(value: object) -> object:
        if type(value) is CodeType:
            return _renamed(value, old, new)
        # A class body holds its own qualified name as a constant.
        return name if type(value) is str and value == code.co_qualname and is_inner else value

    name = code.co_qualname.replace(old, new, 1)
    is_inner = code.co_qualname != old
    return code.replace(co_qualname=name, co_consts=tuple(map(rename, code.co_consts)))
