"""How one file uses the notation. Correct networks bend it, and their source shows where."""

import ast
from functools import cached_property

from shapecheck.tracing import names
from shapecheck.tracing import operations as ops
from shapecheck.tracing.lineage import WeightProduct, flow, nearest_product, weight_product
from shapecheck.tracing.source import Definition, Source, start

_RESHAPERS = ops.NEW_AXES | {"ravel", "flatten", "squeeze"}


def parts_of(name: str) -> tuple[str, str]:
    """Return ("dW", "2") for dW_2, "#" for a computed layer, and nothing for other names."""
    parts = names.NOTATION.fullmatch(name)
    return (parts[1], parts[2] or "") if parts else ("", "")


def canonical(node: ast.AST) -> str:
    return "".join(parts_of(names.label(node)))


def holder_text(target: ast.AST) -> str:
    return ast.unparse(target.value) if isinstance(target, ast.Attribute | ast.Subscript) else ""


class Conventions:
    def __init__(self, source: Source) -> None:
        self.source = source

    @cached_property
    def assignments(self) -> list[Definition]:
        found = [d for each in self.source.definitions.values() for d in each]
        return sorted(
            (d for d in found if names.is_notation(d.target)), key=lambda d: start(d.target)
        )

    @cached_property
    def products(self) -> list[WeightProduct]:
        """Return the forward pass's products: added to a bias, or stored as a layer's output."""
        found = []
        for node in ast.walk(self.source.tree):
            if product := weight_product(node):
                outer = ops.operation(self.source.parents[node])
                stored = any(names.is_a(names.LAYER_OUTPUT, t) for t in self.source.targets(node))
                if stored or (outer and outer.kind == "add"):
                    found.append(product)
        return found

    @cached_property
    def layouts(self) -> list[tuple[bool, bool]]:
        """Return whether examples are columns, and whether W is transposed before it is used."""
        used = {(p.columns, ops.transposed(p.weight) is not None) for p in self.products}
        return sorted(used, key=lambda u: (u[1], not u[0])) or [(True, False), (False, False)]

    @cached_property
    def joins(self) -> bool:
        """Return whether arrays are joined, as when a bias is folded into W."""
        return any(
            names.label(node) in ops.JOINS or ops.dotted(node) == "np.append"
            for node in ast.walk(self.source.tree)
        )

    @cached_property
    def is_a_network(self) -> bool:
        """Return whether more than W1 and W2 are named, which could be any two matrices."""
        kinds = {parts_of(names.label(node))[0] for node in ast.walk(self.source.tree)}
        return bool(kinds & {"b", "Z", "A", "dW"}) or any(
            parts_of(names.key_text(node))[0] == "b" for node in ast.walk(self.source.tree)
        )

    @cached_property
    def counts_differently(self) -> bool:
        """Return whether the input is layer 1, so that Z2 = W1 @ A1."""
        for _, target, value in self.assignments:
            product = value and nearest_product(self.source, value, activations=True)
            if product and canonical(target)[0] in "ZA" and canonical(product.weight)[:1] == "W":
                return _layer_text(target) != _layer_text(product.weight)
        return False

    @cached_property
    def adapted(self) -> set[str]:
        """Return the names that are reshaped, transposed or summed on their way to being used."""
        adapted = ((node, _adapted_by(node)) for node in ast.walk(self.source.tree))
        return {canonical(inner) for node, inner in adapted if inner and self._feeds_a_value(node)}

    def _feeds_a_value(self, node: ast.AST) -> bool:
        return not isinstance(self.source.statement(node), ast.Expr | ast.Assert)

    def adapts(self, kind: str, layer: str) -> bool:
        return bool({kind + layer, kind + "#", kind} & self.adapted)

    def chained(self, layer: int) -> bool:
        """Return whether this layer's input is the output of the layer before it."""
        uses = [p for p in self.products if canonical(p.weight) == f"W{layer}"]
        if not uses:
            return not self.joins
        for use in uses:
            before = nearest_product(self.source, use.other, activations=True)
            steps = flow(self.source, use.other, activations=True)
            if any(names.label(n) in ops.JOINS for s in steps for n in ast.walk(s.node)):
                return False
            if before is None or canonical(before.weight) != f"W{layer - 1}":
                return False
        return True

    def made_with(self, target: ast.AST, kinds: str) -> dict[str, ast.expr]:
        """Return the names set before `target` in its holder, since any of them was set again."""
        scope, holder = self.source.function(target), holder_text(target)
        group: dict[str, ast.expr] = {}
        for _, other, _ in self.assignments:
            name = canonical(other)
            same_place = self.source.function(other) is scope and holder_text(other) == holder
            if name[0] in kinds and same_place:
                group = {} if name in group else group
                if other is target:
                    return group
                group[name] = other
        return {}


def _adapted_by(node: ast.AST) -> ast.expr | None:
    if inner := ops.transposed(node):
        return None if canonical(inner)[:1] == "W" else inner  # the backward pass transposes W
    if isinstance(node, ast.Subscript):
        sliced = any(isinstance(part, ast.Slice) for part in ast.walk(node.slice))
        return node.value if sliced or ops.indexes_with_none(node) else None
    if not isinstance(node, ast.Call) or not ops.arguments(node):
        return None
    inner = ops.arguments(node)[0]
    # One gradient for each example, averaged at the update.
    averaged = ops.callee(node) in ("sum", "mean", "average") and ops.reduction_axis(node)
    reshaped = ops.callee(node) in _RESHAPERS
    return inner if reshaped or (averaged and canonical(inner)[:1] == "d") else None


def _layer_text(node: ast.AST) -> str:
    """Return what follows the letter: 2 for Z2, and the expression for a computed key."""
    node = ops.transposed(node) or node
    layer = parts_of(names.label(node))[1]
    if layer == "#" and isinstance(node, ast.Subscript):
        return ast.unparse(node.slice).replace(parts_of(names.label(node))[0], "", 1)
    return layer
