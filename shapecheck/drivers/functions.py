"""One of the learner's functions, and what its text shows it to do."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from types import FunctionType
from typing import TYPE_CHECKING

from shapecheck.drivers.names import CREATORS, function_role, value_role
from shapecheck.drivers.usage import Usage
from shapecheck.recording.nodes import PRODUCTS
from shapecheck.source.syntax import called_name, identifier, walk

if TYPE_CHECKING:
    from shapecheck.drivers.outline import Outline

Location = tuple[str, int]  # a code object's co_filename, and a line


@dataclass(eq=False)
class Function:
    """A function, or a method as one class has it."""

    outline: Outline = field(repr=False)
    name: str  # as a driver spells it, after the object for a method
    node: ast.FunctionDef
    live: FunctionType
    owner: type | None = None
    takes_self: bool = False
    _usages: dict[str, Usage] = field(default_factory=dict, repr=False)

    @property
    def location(self) -> Location:
        return self.live.__code__.co_filename, self.live.__code__.co_firstlineno

    @property
    def is_of_entry(self) -> bool:
        """Whether its text is in the checked file."""
        execution = self.outline.execution
        return execution.units[self.location[0]].file == execution.entry

    @property
    def title(self) -> str:
        return f"{self.owner.__name__}.{self.name}" if self.owner else self.name

    @property
    def called_as(self) -> str:
        is_constructor = self.name == "__init__"
        return self.owner.__name__ if self.owner and is_constructor else self.node.name

    @cached_property
    def role(self) -> str | None:
        return function_role(self.node.name)

    @cached_property
    def parameters(self) -> list[inspect.Parameter]:
        listed = list(inspect.signature(self.live).parameters.values())[self.takes_self :]
        starred = [p for p in listed if p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        return [p for p in listed if p not in starred or value_role(p.name) == "sizes"]

    @cached_property
    def required(self) -> list[str]:
        return [p.name for p in self.parameters if p.default is p.empty]

    @cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        return {inner: node for node in self.nodes for inner in ast.iter_child_nodes(node)}

    @cached_property
    def nodes(self) -> list[ast.AST]:
        return list(walk(self.node))

    @cached_property
    def calls(self) -> list[ast.Call]:
        return [node for node in self.nodes if isinstance(node, ast.Call)]

    @cached_property
    def called(self) -> set[str | None]:
        return set(map(called_name, self.calls))

    @cached_property
    def attributes(self) -> set[str]:
        return {node.attr for node in self.nodes if isinstance(node, ast.Attribute)}

    @cached_property
    def stores(self) -> set[str]:
        """The attributes that it assigns."""
        found = (node for node in self.nodes if isinstance(node, ast.Attribute))
        return {node.attr for node in found if isinstance(node.ctx, ast.Store)}

    @cached_property
    def accumulates(self) -> set[str]:
        """The attributes that it adds to."""
        sums = (n for n in self.nodes if isinstance(n, ast.AugAssign) and type(n.op) is ast.Add)
        return {n.attr for node in sums for n in walk(node.target) if type(n) is ast.Attribute}

    @cached_property
    def names(self) -> set[str]:
        return {node.id for node in self.nodes if isinstance(node, ast.Name)}

    @cached_property
    def globals_set(self) -> set[str]:
        return {name for node in self.nodes if isinstance(node, ast.Global) for name in node.names}

    @cached_property
    def returns(self) -> bool:
        return any(isinstance(node, ast.Return) and node.value for node in self.nodes)

    @cached_property
    def returns_several(self) -> bool:
        return any(isinstance(n, ast.Return) and type(n.value) is ast.Tuple for n in self.nodes)

    @cached_property
    def transposes(self) -> bool:
        return bool(self.attributes & {"T", "transpose", "outer", "einsum"})

    @cached_property
    def loops(self) -> bool:
        return any(isinstance(node, ast.For | ast.While) for node in self.nodes)

    @cached_property
    def updates(self) -> bool:
        return any(map(_is_update, self.nodes))

    @cached_property
    def reduces_an_axis(self) -> bool:
        """Whether it sums or averages along an axis, as over a batch."""
        return any(
            any(keyword.arg == "axis" for keyword in call.keywords)
            or any(isinstance(argument, ast.Constant) for argument in call.args)
            for call in self.calls
            if called_name(call) in ("sum", "mean")
        )

    @cached_property
    def reads_a_length(self) -> bool:
        indexed = (node.value for node in self.nodes if isinstance(node, ast.Subscript))
        return "len" in self.called or any(getattr(n, "attr", "") == "shape" for n in indexed)

    @cached_property
    def is_softmax(self) -> bool:
        quotients = (n for n in self.nodes if isinstance(n, ast.BinOp) and type(n.op) is ast.Div)
        divisors = {called_name(n.right) for n in quotients if isinstance(n.right, ast.Call)}
        return "exp" in self.called and "sum" in divisors

    @cached_property
    def is_stub(self) -> bool:
        return all(map(_does_nothing, self.node.body))

    @property
    def is_of_a_base(self) -> bool:
        """Return whether other classes inherit it, so that it may be empty on purpose."""
        kinds = (kind for kind in getattr(self.owner, "__mro__", ()) if self.name in vars(kind))
        return any(type.__subclasses__(kind) for kind in list(kinds)[:1])

    @cached_property
    def own_products(self) -> int:
        """How many matrix products its own text has."""
        return sum(_is_product(node, self.outline.has_matrices) for node in self.nodes)

    @cached_property
    def products(self) -> int:
        return sum(function.own_products for function in self.reach)

    @property
    def is_elementwise(self) -> bool:
        """Whether it may be free of products. With `np.matrix`, `*` can be either."""
        return not self.products or (self.outline.has_matrices and not self.transposes)

    @property
    def draws(self) -> bool:
        """Whether it may make new arrays, and multiplies none."""
        return any(f.called & CREATORS for f in self.reach) and self.is_elementwise

    @property
    def multiplying(self) -> set[Location]:
        """The functions with matrix products that it may call. They identify a network."""
        return {function.location for function in self.reach if function.own_products}

    @cached_property
    def reach(self) -> list[Function]:
        """The function itself, and all that it may call."""
        reached = [self]
        for caller in reached:
            found = [caller.meant_by(call.func) for call in caller.calls]
            unknown = (c.func for c, meant in zip(caller.calls, found, strict=True) if not meant)
            if any(isinstance(node, ast.Name) for node in unknown):
                found.append(self.outline.named.get("__call__", []))
            reached += dict.fromkeys(f for same in found for f in same if f not in reached)
        return reached

    @cached_property
    def own_reach(self) -> list[Function]:
        """The function itself, and the plain functions and its own methods that it may call."""
        reached = [self]
        for caller in reached:
            meant = (f for call in caller.calls for f in caller.meant_by(call.func))
            reached += dict.fromkeys(
                f for f in meant if f.owner in (None, self.owner) and f not in reached
            )
        return reached

    def meant_by(self, node: ast.AST) -> list[Function]:
        """Return the functions that a name or an attribute in its text may stand for."""
        found = self.outline.named.get(identifier(node) or "", [])
        if not isinstance(node, ast.Attribute):
            found = [f for f in found if not f.owner or f.name == "__init__"]
            return [f for f in found if f.live.__globals__ is self.live.__globals__] or found
        if self.takes_self and getattr(node.value, "id", None) == self.node.args.args[0].arg:
            return [f for f in found if f.owner is self.owner]
        return [f for f in found if f.owner is None or f.owner is not self.owner]

    def usage(self, parameter: str) -> Usage:
        if parameter not in self._usages:
            self._usages[parameter] = Usage(self, parameter)
        return self._usages[parameter]

    def holds_any(self, lines: Iterable[Location]) -> bool:
        """Return whether one of these lines is in it."""
        (filename, first), last = self.location, self.node.end_lineno or 0
        return any(name == filename and first <= line <= last for name, line in lines)

    def returned_names(self, count: int) -> list[str | None]:
        """Return the function's own name for each of `count` results, where it has one."""
        for node in reversed(self.nodes):
            if isinstance(node, ast.Return) and node.value:
                is_several = count > 1 and isinstance(node.value, ast.Tuple)
                parts = getattr(node.value, "elts", []) if is_several else [node.value]
                if len(parts) == count:
                    return list(map(identifier, parts))
        return [None] * count

    def arguments_in(self, call: ast.Call) -> dict[str, ast.expr]:
        """Return the expression that a call gives for each parameter."""
        given = dict(zip((p.name for p in self.parameters), call.args, strict=False))
        return given | {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}


def _is_product(node: ast.AST, has_matrices: bool) -> bool:
    match node:
        case ast.BinOp(op=op):
            return isinstance(op, ast.MatMult) or (has_matrices and isinstance(op, ast.Mult))
        case ast.Call(args=[ast.BinOp(op=ast.Mult()) as terms], keywords=[ast.keyword("axis")]):
            is_cost = any(getattr(inner, "attr", "") == "log" for inner in walk(terms))
            return called_name(node) == "sum" and not is_cost  # a product, written out
    return isinstance(node, ast.Call) and called_name(node) in PRODUCTS


def _is_update(node: ast.AST) -> bool:
    """Return whether it has the form of `W -= step`, `W = W - step` or `w - rate * g`."""
    match node:
        case ast.AugAssign(value=ast.Constant()):
            return False
        case ast.AugAssign(target, ast.Sub() | ast.Add(), value):
            return not isinstance(target, ast.Name) or isinstance(value, ast.BinOp | ast.Name)
        case ast.Assign([target], ast.BinOp(left, ast.Sub() | ast.Add())):
            return ast.unparse(target) == ast.unparse(left) or isinstance(left, ast.BinOp)
        case ast.BinOp(left, ast.Sub(), ast.BinOp(op=ast.Mult() | ast.Div() | ast.MatMult())):
            return not isinstance(left, ast.Constant)
    return False


def _does_nothing(statement: ast.stmt) -> bool:
    match statement:
        case ast.Pass() | ast.Raise() | ast.Expr(ast.Constant()):
            return True
        case ast.Return(None | ast.Constant(None)):
            return True
    return False
