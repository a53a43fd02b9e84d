"""The one rewriter: a copy of a syntax tree, in which chosen expressions call a site.

A site is written as a placeholder string, and `link` puts the object itself among the code's
constants. So no name is added to any namespace, and the result cannot be saved as bytecode.
"""

import ast
from collections.abc import Sequence
from types import CodeType
from typing import Any, TypeVar, cast

from shapecheck.source.syntax import Function

_Node = TypeVar("_Node", bound=ast.AST)
# Hints and patterns are not ordinary expressions.
_UNTOUCHED = {"annotation", "returns", "type_params", "pattern"}


class Rewriter:
    """Subclasses say, in `instrument`, what becomes of each node."""

    def __init__(self, owner: object = None) -> None:
        self.owner = owner  # which `owner_of` finds from a frame or a function
        self.sites: dict[str, object] = {}

    def rewrite(self, tree: _Node) -> _Node:
        """Return an instrumented copy. The tree itself is not changed."""
        return cast(_Node, self.copy(tree))

    def compile(self, tree: ast.Module, filename: str) -> CodeType:
        return self.link(compile(self.rewrite(tree), filename, "exec", dont_inherit=True))

    def link(self, code: CodeType) -> CodeType:
        """Return the code with its sites in place, and the owner as its last constant."""
        return code.replace(co_consts=(*map(self._linked, code.co_consts), self.owner))

    def _linked(self, constant: object) -> object:
        if type(constant) is CodeType:
            return self.link(constant)
        return self.sites.get(constant, constant) if type(constant) is str else constant

    def copy(self, old: ast.AST) -> ast.AST:
        """Return an instrumented copy of one node, whose children are instrumented first."""
        if not old._fields:
            return old
        new = ast.AST.__new__(type(old))
        vars(new).update(vars(old))
        for field in old._fields:
            value = getattr(old, field, None)
            if field in _UNTOUCHED:
                continue
            if isinstance(value, ast.AST):
                setattr(new, field, self.copy(value))
            elif isinstance(value, list):
                setattr(new, field, [made for item in value for made in self.copies(item)])
        return self.instrument(old, new)

    def copies(self, old: Any) -> list[Any]:
        """Return what stands in a list in the place of one item."""
        return [self.copy(old) if isinstance(old, ast.AST) else old]

    def instrument(self, old: Any, new: Any) -> ast.AST:
        """Return what stands in the place of `old`, given its copy. A new node needs a place."""
        raise NotImplementedError

    def call(self, site: object, method: str, at: Any, *arguments: ast.expr) -> ast.Call:
        """Return a call of one of a site's methods, placed where the node `at` is."""
        key = f"\0site {id(site)}"
        self.sites[key] = site
        # On one line, because a method call over several is placed at its last.
        line, left = at.lineno, at.col_offset
        right = at.end_col_offset if at.end_lineno == line else left
        place = {"lineno": line, "end_lineno": line, "col_offset": left, "end_col_offset": right}
        function = ast.Attribute(ast.Constant(key, **place), method, ast.Load(), **place)
        for argument in arguments:
            if not hasattr(argument, "lineno"):
                vars(argument).update(place)
        return ast.Call(function, list(arguments), [], **place)

    def statement(self, site: object, method: str, at: Any, *arguments: ast.expr) -> ast.stmt:
        """Return such a call as a test, since a notebook might display an expression statement."""
        call = self.call(site, method, at, *arguments)
        return ast.copy_location(ast.If(call, [ast.copy_location(ast.Pass(), call)], []), call)


def body_of(function: Function) -> list[ast.stmt]:
    """Return its statements, but for the docstring."""
    return function.body[ast.get_docstring(function, clean=False) is not None :]


def guard(
    function: Function,
    body: list[ast.stmt],
    on_error: Sequence[ast.stmt] = (),
    on_exit: Sequence[ast.stmt] = (),
) -> None:
    """Give a copied function this body, with what runs when an exception, or anything, ends it."""
    handlers = []
    if on_error:
        again = ast.copy_location(ast.Raise(), body[0])
        handlers = [ast.copy_location(ast.ExceptHandler(None, None, [*on_error, again]), body[0])]
    docstring = function.body[: len(function.body) - len(body_of(function))]
    guarded = ast.copy_location(ast.Try(body, handlers, [], list(on_exit)), body[0])
    function.body = [*docstring, guarded]


def owner_of(code: CodeType) -> object:
    """Return the owner of the rewriter that made this code."""
    return code.co_consts[-1] if code.co_consts else None
