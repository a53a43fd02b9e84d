"""Hold W1, b1, Z1, A1, dW1 and their kind to the dimension rule.

Nothing is carried from one assignment to the next. Each value is compared with the arrays that
stand beside it at that moment and belong with it, so another batch or model cannot interfere.
"""

import ast
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from shapecheck.findings import Finding, Shape
from shapecheck.shapes.frames import FrameView, contents, shape_in
from shapecheck.shapes.matching import broadcast
from shapecheck.shapes.network import network_report
from shapecheck.tracing import names
from shapecheck.tracing import operations as ops
from shapecheck.tracing.assignments import size_of, stored
from shapecheck.tracing.conventions import Conventions, canonical, parts_of
from shapecheck.tracing.lineage import flow, weight_product
from shapecheck.tracing.operand_pairs import long_axes
from shapecheck.tracing.source import definitions_in
from shapecheck.tracing.watched import WatchedSource

__tracebackhide__ = True
Table = dict[str, Shape]
_MOST_NAMES = 2000


@dataclass
class _Named:
    """A value that is about to get a name of the notation."""

    conventions: Conventions
    view: FrameView
    target: ast.AST
    value: ast.expr | None
    kind: str
    layer: str
    shape: Shape
    siblings: Table  # what the same statement stores before it

    @property
    def name(self) -> str:
        return self.kind + self.layer

    @cached_property
    def beside(self) -> Table:
        """Return the arrays in the same dict, object or set of variables."""
        if isinstance(self.target, ast.Name):
            return _table(self.view.locals)
        if isinstance(getattr(self.target, "ctx", None), ast.Store):
            return _table(contents(self.view.value(self.target.value)))  # type: ignore[attr-defined]
        return {}

    def nearby(self, name: str) -> list[Shape]:
        """Return every array of that name among the variables, in their dicts, or on `self`."""
        return list(dict.fromkeys(table[name] for table in self._tables if name in table))

    @cached_property
    def _tables(self) -> list[Table]:
        frame = self.view.frame
        seen = {n: v for n in frame.f_code.co_names if (v := frame.f_globals.get(n)) is not None}
        seen |= self.view.locals
        own = contents(seen.get("self"))
        dicts = [value for value in (*seen.values(), *own.values()) if type(value) is dict]
        return [self.beside, *map(_table, (seen, own, *dicts))]


def check(source: WatchedSource, view: FrameView, node: ast.AST, value: object) -> None:
    """Report each part of a value that does not fit the name under which `node` stores it."""
    written = {definition.target: definition.value for definition in definitions_in(node)}
    if isinstance(node, ast.Dict):
        written = {key: value for key, value in zip(node.keys, node.values, strict=True) if key}
    siblings: Table = {}
    for target, name, part in stored(view, node, value):
        (kind, layer), shape = parts_of(name), size_of(part)
        if not kind or shape is None or len(shape) > 2 or 0 in shape:
            continue
        named = _Named(
            source.conventions, view, target, written.get(target), kind, layer, shape, siblings
        )
        if layer != "0" and not _is_consequence(named, source.watcher.known_wrong):
            _judge(source, named)
        siblings[named.name] = shape


def _is_consequence(named: _Named, known_wrong: dict[Shape, str]) -> bool:
    """Return whether an earlier finding made this shape, and not the same slip in this line."""
    computed = named.value is not None and not names.label(named.value)
    return named.shape in known_wrong and not (computed and known_wrong[named.shape] == named.kind)


def _judge(source: WatchedSource, named: _Named) -> None:
    contexts = list(_CONTEXTS[named.kind](named))
    name = named.name
    findings = [_fault(named.conventions.layouts, {**c, name: named.shape}) for c in contexts]
    if not findings or not all(findings) or (finding := findings[0]) is None:
        return
    shapes = {**contexts[0], name: named.shape}
    known = source.watcher.known_wrong
    if any(known.get(shape) in ("", parts_of(n)[0]) for n, shape in contexts[0].items()):
        return
    transposed = named.kind in ("dZ", "dA") and named.shape[::-1] in contexts[0].values()
    open_question = named.kind in ("W", "b") and _may_be_meant(named, shapes)
    if transposed or open_question or not named.conventions.is_a_network:
        finding = replace(finding, severity="note")
    group = named.conventions.made_with(named.target, "Wb") if named.kind in ("W", "b") else {}
    made = {key.replace("#", named.layer): target for key, target in group.items()}
    culprit = made.get(finding.tensor or "", named.target)
    wrong = shapes.get(finding.tensor or name)
    source.report(finding, culprit, wrong)


def _may_be_meant(named: _Named, shapes: Table) -> bool:
    """Return whether a forward pass elsewhere may transpose each W, or give a layer two heads."""
    frame = named.view.frame
    in_script = frame.f_globals.get("__file__") == frame.f_code.co_filename
    if named.conventions.products or (in_script and frame.f_globals.get("__name__") == "__main__"):
        return False
    twin = named.kind == "W" and shapes.get(f"W{int(named.layer) - 1}") == named.shape
    return twin or _fault([(True, True), (False, True)], shapes) is None


def _fault(layouts: Sequence[tuple[bool, bool]], shapes: Table) -> Finding | None:
    """Return what the dimension rule says, unless one of this file's layouts accepts the shapes."""
    if any(len(shape) > 2 for shape in shapes.values()):
        return None
    faults = []
    for columns, transposed in layouts:
        plain = {name: _as_matrix(name, shape, columns) for name, shape in shapes.items()}
        if transposed:
            other = {
                n: shapes[n][::-1] if "W" in n and len(shapes[n]) == 2 else s
                for n, s in plain.items()
            }
            if not network_report(
                other, layout="columns" if columns else "rows", partial=True
            ).errors:
                return None
        errors = network_report(plain, layout="columns" if columns else None, partial=True).errors
        if not errors:
            return None
        faults.append(errors)
    fault = min(faults, key=len)[0]
    operands = [replace(o, shape=shapes.get(o.name, o.shape)) for o in fault.operands]
    return replace(fault, operands=tuple(operands), check=None)


def _as_matrix(name: str, shape: Shape, columns: bool) -> Shape:
    """Return a vector's shape as one example or one unit. Misuse shows where it is added."""
    if len(shape) != 1 or name[:2] in ("dW", "db"):
        return shape
    return (*shape, 1) if columns != (name[0] == "W") else (1, *shape)


def _parameter_context(new: _Named) -> Iterator[Table]:
    """Yield the parameters that were created together with this one."""
    updated = new.value and any(names.mentions(r, new.value) for r in (names.RATE, names.GRADIENT))
    if not new.layer or updated or "W0" in new.beside:
        return
    layer, beside, group = int(new.layer), new.beside, new.conventions.made_with(new.target, "Wb")
    own = {name.replace("#", new.layer) for name in group}
    if canonical(new.target).endswith("#"):
        own |= {f"W{layer - 1}", f"b{layer - 1}"}
    context = {name: beside[name] for name in own if name in beside} | new.siblings
    layers = [layer - 1, layer] if new.conventions.chained(layer) else [layer]
    wanted = [f"{kind}{each}" for each in layers for kind in "Wb" if each > 0]
    context = {
        n: context[n] for n in wanted if n in context and _binds(new.conventions, n, context[n])
    }
    weighted = any(name[0] == "W" for name in (*context, new.name))
    if context and weighted and _binds(new.conventions, new.name, new.shape):
        yield context


def _binds(conventions: Conventions, name: str, shape: Shape) -> bool:
    """Return whether its shape fixes a layer's sizes. A single number as a bias does not."""
    kind, layer = parts_of(name)
    return math.prod(shape) > (kind == "b") and shape != () and not conventions.adapts(kind, layer)


def _activation_context(new: _Named) -> Iterator[Table]:
    """Yield A's own Z, or else the layer's weights and the input from the same pass."""
    if not new.layer or new.value is None or canonical(new.value) or new.shape == ():
        return
    conventions, beside = new.conventions, new.beside
    steps = [step.node for step in flow(conventions.source, new.value, activations=True)]
    written = {canonical(node).replace("#", new.layer) for node in ast.walk(new.value)}
    if (own := "Z" + new.layer) in written and own in beside and new.kind == "A":
        if not conventions.joins and not _same_vector(beside[own], new.shape):
            yield {own: beside[own]}
        return
    weights = "W" + new.layer
    products = [n for n in steps if (o := ops.operation(n)) and o.kind == "matmul"]
    foreign = products and not ((p := weight_product(products[0])) and canonical(p.weight)[1:])
    opaque = not products and not ops.dotted(getattr(new.value, "func", new.value)).startswith(
        "np."
    )
    if foreign or opaque or conventions.joins or conventions.counts_differently or new.nearby("W0"):
        return
    if len(new.shape) == 1 or (not products and not new.nearby("b" + new.layer)):
        return
    before = f"A{int(new.layer) - 1}"
    same_pass = before in conventions.made_with(new.target, "ZA") and conventions.chained(
        int(new.layer)
    )
    earlier = {before: beside[before]} if same_pass and before in beside else {}
    yield from ({weights: shape, **earlier} for shape in new.nearby(weights) if len(shape) == 2)


def _gradient_context(new: _Named) -> Iterator[Table]:
    """Yield the array that it is the gradient of. Any one of that name will do."""
    if new.conventions.adapts(new.kind, new.layer) or (not new.layer and not _in_one_layer(new)):
        return
    twins = new.nearby(new.name[1:])
    if not any(_interchangeable(twin, new.shape) for twin in twins):
        yield from ({new.name[1:]: twin} for twin in twins if twin != ())


def _in_one_layer(new: _Named) -> bool:
    """Return whether dW and db stand in a function with no loop, and so for one layer."""
    source = new.conventions.source
    function = source.function(new.target)
    if function is None or any(isinstance(n, ast.For | ast.While) for n in ast.walk(function)):
        return False
    return {"dW", "db"} <= {names.label(node) for node in ast.walk(function)}


def _signal_context(new: _Named) -> Iterator[Table]:
    """Yield the layer's output, whose shape dZ and dA have. dA may be numbered one layer up."""
    conventions = new.conventions
    if not new.layer or conventions.joins or conventions.counts_differently or new.shape == ():
        return
    layers = [int(new.layer)] + [int(new.layer) - 1] * (new.kind == "dA")
    twins = [new.nearby(f"Z{layer}") + new.nearby(f"A{layer}") for layer in layers]
    if all(twins) and not any(_same_vector(t, new.shape) for each in twins for t in each):
        yield {"Z" + new.layer: twins[0][0]}


def _same_vector(first: Shape, second: Shape) -> bool:
    flat = min(len(first), len(second)) < 2 and max(len(long_axes(s)) for s in (first, second)) < 2
    return first == second or (flat and math.prod(first) == math.prod(second))


def _interchangeable(parameter: Shape, gradient: Shape) -> bool:
    """Return whether an update pairs the values off correctly, as (n,) does with (1, n)."""
    both = broadcast(parameter, gradient)
    return both is not None and math.prod(both) == math.prod(parameter) == math.prod(gradient)


def _table(holder: dict[object, object] | dict[str, object]) -> Table:
    found = {}
    for key, value in list(holder.items()) if len(holder) <= _MOST_NAMES else ():
        if type(key) is str and (shape := shape_in(value)) is not None:
            found[_usual_spelling(key)] = shape
    return found


@lru_cache(maxsize=2 * _MOST_NAMES)
def _usual_spelling(name: str) -> str:
    return "".join(parts_of(name))


_CONTEXTS = {
    **dict.fromkeys(("W", "b"), _parameter_context),
    **dict.fromkeys(("Z", "A"), _activation_context),
    **dict.fromkeys(("dW", "db"), _gradient_context),
    **dict.fromkeys(("dZ", "dA"), _signal_context),
}
