"""The functions and classes of a program that has run, and what their text shows them to do."""

from __future__ import annotations

import ast
import inspect
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from types import FunctionType, ModuleType
from typing import Any

from shapecheck.drivers.execution import Execution
from shapecheck.drivers.guessed.examples import Examples
from shapecheck.drivers.guessed.names import function_role, value_role
from shapecheck.source.syntax import called_name, statements, walk

Location = tuple[str, int]  # a code object's co_filename and co_firstlineno

PRODUCTS = {"dot", "matmul", "einsum", "outer", "inner", "tensordot"}
DRAWS = {"randn", "rand", "random", "normal", "uniform", "standard_normal", "random_sample", "rvs"}
MASK_DRAWS = DRAWS | {"binomial"}  # from which dropout may make its mask
CREATORS = DRAWS | {"zeros", "ones", "empty", "full", "eye"}
_MATRIX_MAKERS = {"matrix", "mat", "asmatrix"}  # after these, `*` is a product too


@dataclass(eq=False)
class Function:
    """A function, or a method as one class has it."""

    name: str  # as a driver spells it, after the object for a method
    node: ast.FunctionDef
    live: FunctionType
    owner: type | None = None
    takes_self: bool = False

    @property
    def location(self) -> Location:
        return self.live.__code__.co_filename, self.live.__code__.co_firstlineno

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
    def sums_a_batch(self) -> bool:
        """Whether it is a backward pass that adds up examples along an axis."""
        sums = (call for call in self.calls if called_name(call) in ("sum", "mean"))
        has_axis = any(keyword.arg == "axis" for call in sums for keyword in call.keywords)
        return has_axis and self.transposes and "exp" not in self.called

    @cached_property
    def knows_of_batches(self) -> bool:
        """Whether it names an axis, or reads the length of one."""
        sums = [call for call in self.calls if called_name(call) in ("sum", "mean")]
        on_axis = any(c.keywords or any(type(a) is ast.Constant for a in c.args) for c in sums)
        lengths = (node.value for node in self.nodes if isinstance(node, ast.Subscript))
        return (
            on_axis
            or "len" in self.called
            or any(getattr(n, "attr", "") == "shape" for n in lengths)
        )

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

    def returned_names(self, count: int) -> list[str | None]:
        """Return the function's own name for each of `count` results, where it has one."""
        for node in reversed(self.nodes):
            if isinstance(node, ast.Return) and node.value:
                is_several = count > 1 and isinstance(node.value, ast.Tuple)
                parts = getattr(node.value, "elts", []) if is_several else [node.value]
                if len(parts) == count:
                    return [getattr(part, "id", getattr(part, "attr", None)) for part in parts]
        return [None] * count

    def arguments_in(self, call: ast.Call) -> dict[str, ast.expr]:
        """Return the expression that a call gives for each parameter."""
        given = dict(zip((p.name for p in self.parameters), call.args, strict=False))
        return given | {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}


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


class Outline:
    """All of the learner's functions, and which of them a driver can name."""

    def __init__(self, execution: Execution) -> None:
        self.execution, self.namespace, self.trees = execution, execution.namespace, execution.trees
        self._nodes = {
            (filename, min([node.lineno, *(line.lineno for line in node.decorator_list)])): node
            for filename, tree in self.trees.items()
            for node in statements(tree.body, into_definitions=True)
            if isinstance(node, ast.FunctionDef)
        }
        self.classes: dict[type, str] = {}  # those that a driver can name
        self.functions: list[Function] = []  # likewise, with the methods of those classes
        self.methods: dict[type, dict[str, Function]] = {}
        self.named: dict[str, list[Function]] = defaultdict(list)  # all, as code mentions them
        self._reach: dict[Function, list[Function]] = {}
        self._seen: set[int] = set()
        self.examples = Examples(execution)
        modules = list(execution.modules.values())
        self._add(self.namespace, "")
        for name, value in list(self.namespace.items()):
            if isinstance(value, ModuleType) and value in modules:
                self._add(vars(value), f"{name}.")
        for module in modules:
            self._add(vars(module), None)
        self.everything = list(dict.fromkeys(f for same in self.named.values() for f in same))
        self._has_matrices = any(f.called & _MATRIX_MAKERS for f in self.everything)
        self.own_products = {f: sum(map(self._is_product, f.nodes)) for f in self.everything}

    def _add(self, namespace: dict[str, Any], prefix: str | None) -> None:
        for name, value in list(namespace.items()):
            if id(value) in self._seen or not isinstance(value, type | FunctionType):
                continue
            self._seen.add(id(value))
            found = self._members(value, f"{prefix or ''}{name}")
            for function in found:
                is_constructor = function.name == "__init__"
                self.named[name if is_constructor else function.node.name].append(function)
            if found and prefix is not None and not name.startswith("_"):
                self.functions += found
                if isinstance(value, type):
                    self.classes[value] = prefix + name

    def _members(self, value: Any, name: str) -> list[Function]:
        if not isinstance(value, type):
            return list(self._function(name, value, None))
        members = {k: v for base in reversed(value.__mro__) for k, v in vars(base).items()}
        found = [f for k, v in members.items() for f in self._function(k, v, value)]
        if found:
            self.methods[value] = {function.name: function for function in found}
        return found

    def _function(self, name: str, value: Any, owner: type | None) -> Iterator[Function]:
        if isinstance(value, FunctionType | staticmethod | classmethod):
            live = inspect.unwrap(value)  # type: ignore[arg-type]
            code = getattr(live, "__code__", None)
            if code and (node := self._nodes.get((code.co_filename, code.co_firstlineno))):
                is_method = owner is not None and not isinstance(value, staticmethod)
                takes_self = is_method and bool(node.args.args)
                yield Function(name, node, live, owner, takes_self)

    def _is_product(self, node: ast.AST) -> bool:
        if isinstance(node, ast.BinOp):
            is_star = self._has_matrices and isinstance(node.op, ast.Mult)
            return is_star or isinstance(node.op, ast.MatMult)
        match node:
            case ast.Call(args=[ast.BinOp(op=ast.Mult()) as terms], keywords=[ast.keyword("axis")]):
                is_cost = any(getattr(inner, "attr", "") == "log" for inner in walk(terms))
                return called_name(node) == "sum" and not is_cost  # a product, written out
        return isinstance(node, ast.Call) and called_name(node) in PRODUCTS

    def meant_by(self, node: ast.AST, within: Function) -> list[Function]:
        """Return the functions that a name or an attribute may stand for."""
        if isinstance(node, ast.Name):
            found = [f for f in self.named.get(node.id, ()) if not f.owner or f.name == "__init__"]
            own = [f for f in found if f.live.__globals__ is within.live.__globals__]
            return own or found
        if not isinstance(node, ast.Attribute):
            return []
        found = self.named.get(node.attr, [])
        if within.takes_self and getattr(node.value, "id", None) == within.node.args.args[0].arg:
            return [f for f in found if f.owner is within.owner]
        return [f for f in found if f.owner is None or f.owner is not within.owner]

    def reach(self, function: Function) -> list[Function]:
        """Return the function and all that it may call."""
        if function not in self._reach:
            self._reach[function] = reached = [function]
            for caller in reached:
                reached += [f for f in self._callees(caller) if f not in reached]
        return self._reach[function]

    def _callees(self, caller: Function) -> Iterable[Function]:
        called = [call.func for call in caller.calls]
        found = [self.meant_by(node, caller) for node in called]
        if not all(f or not isinstance(n, ast.Name) for n, f in zip(called, found, strict=True)):
            found.append(self.named.get("__call__", []))
        return dict.fromkeys(f for same in found for f in same)

    def multiplying(self, function: Function) -> set[Location]:
        """Return the functions with matrix products that it may call. They identify a network."""
        return {f.location for f in self.reach(function) if self.own_products[f]}

    def products(self, function: Function) -> int:
        return sum(self.own_products[f] for f in self.reach(function))

    def draws(self, function: Function) -> bool:
        """Return whether it may make new arrays, and multiplies none."""
        creates = any(f.called & CREATORS for f in self.reach(function))
        return creates and self.is_elementwise(function)

    def leaves_a_part(self, forward: Function, backward: Function) -> bool:
        """Return whether the caller runs a part's backward pass, as `layer.activation.backward`."""
        for node in (node for tree in self.trees.values() for node in walk(tree)):
            match node:
                case ast.Attribute(ast.Attribute(holder, part), backward.name):
                    is_left = part in forward.attributes - backward.attributes
                    if is_left and ast.unparse(holder) != "self":
                        return True
        return False

    def is_elementwise(self, function: Function) -> bool:
        """Return whether it may be free of products. With `np.matrix`, `*` can be either."""
        return not self.products(function) or (self._has_matrices and not function.transposes)

    def constructor(self, kind: type) -> Function | None:
        return self.methods[kind].get("__init__")
