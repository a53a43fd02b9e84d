"""What a function does with an argument, followed through assignments, attributes and calls."""

from __future__ import annotations

import ast
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from shapecheck.drivers.names import CREATORS
from shapecheck.recording.nodes import PRODUCTS
from shapecheck.source.syntax import called_name, identifier, walk

if TYPE_CHECKING:
    from shapecheck.drivers.functions import Function

_SAME_ITEMS = {"list", "tuple", "reversed", "array", "asarray", "copy", "deepcopy", "int", "tqdm"}
_TAKE_BOUNDS_FIRST = {"normal", "uniform"}
_DEEPEST = 2  # items of items


class Usage:
    """The kinds of thing that are done with one argument (depth 0), or its items (depth 1)."""

    def __init__(self, function: Function, parameter: str) -> None:
        self._seen: set[tuple[object, str, int]] = set()
        self._uses: dict[tuple[str, int], dict[Any, None]] = {}
        self._variable(function, parameter, 0)

    def has(self, kind: str, depth: int = 0) -> bool:
        return (kind, depth) in self._uses

    def details(self, kind: str, depth: int = 0) -> list[Any]:
        return list(self._uses.get((kind, depth), ()))

    @property
    def is_switch(self) -> bool:
        """Whether its truth is all that matters."""
        return set(self._uses) == {("flag", 0)}

    @cached_property
    def is_multiplied(self) -> bool:
        return self.has("operand") or self.has("operand", 1)

    @cached_property
    def is_compared(self) -> bool:
        """Whether it is subtracted or used as an index, as labels are."""
        return any(self.has(kind, depth) for kind in ("difference", "index") for depth in (0, 1))

    def _note(self, kind: str, depth: int, detail: Any = None) -> None:
        self._uses.setdefault((kind, depth), {})[detail] = None

    def _is_new(self, scope: object, name: str, depth: int) -> bool:
        is_new = abs(depth) <= _DEEPEST and (scope, name, depth) not in self._seen
        self._seen.add((scope, name, depth))
        return is_new

    def _variable(self, function: Function, name: str, depth: int) -> None:
        if self._is_new(function, name, depth):
            for node in function.nodes:
                if isinstance(node, ast.Name) and node.id == name and type(node.ctx) is ast.Load:
                    self._follow(function, node, depth)

    def _attribute(self, function: Function, name: str, depth: int) -> None:
        if function.owner and self._is_new(function.owner, name, depth):
            for method in function.outline.methods[function.owner].values():
                for node in method.nodes if name in method.attributes else ():
                    if isinstance(node, ast.Attribute) and node.attr == name:
                        self._follow(method, node, depth)

    def _bind(self, function: Function, target: ast.expr, depth: int) -> None:
        match target:
            case ast.Name(name):
                self._variable(function, name, depth)
            case ast.Attribute(attr=name):
                self._attribute(function, name, depth)
            case ast.Tuple(parts) | ast.List(parts):
                self._note("unpacked", depth, len(parts))
                for part in parts if depth >= 0 else ():
                    self._bind(function, part, depth + 1)

    def _follow(self, function: Function, node: ast.AST, depth: int) -> None:
        """Note what the expression around `node` does with it."""
        parent = function.parents[node]
        match parent:
            case ast.Call() | ast.keyword():
                self._in_call(function, node, parent, depth)
            case ast.Attribute():
                self._in_attribute(function, parent, depth)
            case ast.Subscript():
                self._in_subscript(function, node, parent, depth)
            case ast.BinOp():
                self._in_arithmetic(function, node, parent, depth)
            case ast.Tuple() | ast.List():
                self._in_sequence(function, node, parent, depth)
            case ast.Assign([target, *_], value) | ast.AnnAssign(target, _, value):
                if value is node:
                    self._bind(function, target, depth)
            case ast.For(target) | ast.comprehension(target):
                self._bind(function, target, depth + 1)
            case ast.Compare():
                self._in_comparison(parent, depth)
            case ast.If(test) | ast.IfExp(test) if test is node:
                self._note("flag", depth)
            case ast.Starred() | ast.IfExp() | ast.BoolOp():
                self._follow(function, parent, depth + isinstance(parent, ast.Starred))

    def _in_comparison(self, parent: ast.Compare, depth: int) -> None:
        for part in walk(parent):
            if isinstance(part, ast.Constant) and isinstance(part.value, str):
                self._note("choice", depth, part.value)
            elif isinstance(part, ast.Constant) and part.value is None:
                self._note("optional", depth)

    def _in_sequence(
        self, function: Function, node: ast.AST, parent: ast.Tuple | ast.List, depth: int
    ) -> None:
        match function.parents[parent]:
            case ast.Assign([ast.Tuple(parts)], value) if len(parts) == len(parent.elts):
                if value is parent:
                    self._bind(function, parts[parent.elts.index(node)], depth)  # type: ignore[arg-type]
            case ast.Subscript(slice=index) if index is parent:
                self._note("index", depth)
            case _:
                self._follow(function, parent, depth - 1)

    def _in_arithmetic(
        self, function: Function, node: ast.AST, parent: ast.BinOp, depth: int
    ) -> None:
        self._note("operand" if isinstance(parent.op, ast.MatMult) else "arithmetic", depth)
        sides = (parent.left, parent.right)
        if isinstance(parent.op, ast.Pow) and node is parent.right:
            self._note("exponent", depth)
        if isinstance(parent.op, ast.Sub):
            self._note("difference", depth)
        joins = any(isinstance(side, ast.Constant | ast.List | ast.BinOp) for side in sides)
        if isinstance(parent.op, ast.Add) and (joins or depth < 0):  # n + 1, or [n] + hidden
            self._follow(function, parent, depth)

    def _in_subscript(
        self, function: Function, node: ast.AST, parent: ast.Subscript, depth: int
    ) -> None:
        match parent.slice:
            case index if index is node:
                keys = self._keys_of(function, parent.value)
                for key in keys:
                    self._note("choice", depth, key)
                if not keys:
                    self._note("index", depth)
            case ast.Constant(str(key)):
                self._note("key", depth, key)
            case ast.Slice() | ast.Tuple():
                self._follow(function, parent, depth)
            case _:
                self._follow(function, parent, depth + 1)

    def _keys_of(self, function: Function, table: ast.expr) -> list[str]:
        """Return the strings in a table such as `{"relu": relu, "tanh": tanh}`."""
        name = identifier(table)
        live = function.live.__globals__.get(name or "", getattr(function.owner, name or "", None))
        keys = list(live) if isinstance(live, dict) else []
        methods = (
            function.outline.methods[function.owner].values() if function.owner else [function]
        )
        for node in (node for method in methods for node in method.nodes):
            match node:
                case ast.Assign([ast.Name(target) | ast.Attribute(attr=target)], ast.Dict(found)):
                    keys += [getattr(key, "value", None) for key in found if target == name]
        return [key for key in keys if isinstance(key, str)]

    def _in_attribute(self, function: Function, parent: ast.Attribute, depth: int) -> None:
        outer = function.parents[parent]
        if parent.attr in ("lower", "upper", "copy", "reshape", "astype"):
            self._follow(function, outer, depth)
        if parent.attr == "T":
            self._follow(function, parent, depth)
        if hasattr(np.ndarray, parent.attr):
            self._note("operand" if parent.attr in PRODUCTS else "array", depth)
        elif not any(hasattr(kind, parent.attr) for kind in (list, dict, str)):
            self._note("attribute", depth, parent.attr)

    def _in_call(self, function: Function, node: ast.AST, parent: ast.AST, depth: int) -> None:
        call = parent if isinstance(parent, ast.Call) else function.parents[parent]
        if not isinstance(call, ast.Call):
            return
        if call.func is node:
            self._note("called", depth, len(call.args))
            return
        for callee in function.meant_by(call.func):
            for name, argument in callee.arguments_in(call).items():
                if argument is node:
                    self._variable(callee, name, depth)
        self._in_library_call(function, node, call, depth)

    def _in_library_call(
        self, function: Function, node: ast.AST, call: ast.Call, depth: int
    ) -> None:
        name = called_name(call)
        if name in CREATORS and not (name in _TAKE_BOUNDS_FIRST and node in call.args[:2]):
            self._note("size", max(depth, 0))
        elif name in PRODUCTS:
            self._note("operand", depth)
        elif name in ("range", "trange", "xrange"):
            self._note("count", depth)
        elif name in ("pow", "power") and node in call.args[1:]:
            self._note("exponent", depth)
        elif name == "len":
            self._note("sequence", depth)
        elif name in _SAME_ITEMS:
            self._follow(function, call, depth)
        elif name == "append" and isinstance(call.func, ast.Attribute):
            self._bind(function, call.func.value, depth - 1)
        elif name in ("zip", "enumerate") and node in call.args:
            target = getattr(function.parents[call], "target", None)
            position = call.args.index(node) + (name == "enumerate")
            self._note("sequence", depth)
            for part in getattr(target, "elts", [])[position : position + 1]:
                self._bind(function, part, depth + 1)
