"""Any network as a row of layers, cut where its forward pass reads a weight or changes class."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from shapecheck.checks.judgement import Judgement
from shapecheck.checks.points import other_operand
from shapecheck.checks.roles import Parameter
from shapecheck.diagnosis.gradients import Cause
from shapecheck.diagnosis.names import Names, operand_text, variable
from shapecheck.findings import DimensionRow, GradientRow, LayerArray, LayerRow
from shapecheck.recording.nodes import CodePlace, Node, ancestors, in_order

_MOST_PARAMETERS = 8  # that are drawn in one layer; an LSTM has as many
_MOST_VALUES = 2
_LONGEST_NAME = 20


@dataclass(eq=False)
class _Layer:
    number: int
    owner: str  # the class whose method computes it, or ""
    parameters: list[Parameter] = field(default_factory=list)
    values: dict[CodePlace, Node] = field(default_factory=dict)  # the first that each place makes


def layer_rows(
    judgement: Judgement,
    causes: Iterable[Cause],
    gradients: Sequence[GradientRow],
    dimensions: Sequence[DimensionRow],
) -> tuple[LayerRow, ...]:
    """Return the input, then each layer with its arrays and the place of the first mistake."""
    if judgement.comparison is None:
        return ()
    layer_of = _layers_by_node(judgement, judgement.comparison.objective.nodes)
    layers = sorted(set(layer_of.values()), key=lambda layer: layer.number)
    if not layers:
        return ()
    writer = _Writer(judgement, gradients, dimensions)
    mistakes = dict(_mistakes(causes, layer_of))
    is_one_class = len({layer.owner for layer in layers}) == 1
    rows = [
        LayerRow(
            writer.activation(layer) if is_one_class else layer.owner,
            _marked(list(writer.arrays(layer)), mistakes.get(layer)),
        )
        for layer in layers
    ]
    return (*writer.inputs(layers[0]), *(row for row in rows if row.arrays))


def _layers_by_node(judgement: Judgement, outputs: Iterable[Node]) -> dict[Node, _Layer]:
    """Return the latest layer that each value comes from, so that time steps add none."""
    flow = judgement.flow
    read = {read.node: parameter for parameter in flow.parameters for read in parameter.reads}
    found: dict[Node, _Layer] = {}
    homes: dict[Parameter | tuple[_Layer, str], _Layer] = {}
    for node in in_order((ancestors(outputs, flow.is_live) - flow.alone) & (flow.used | set(read))):
        before = (found[parent] for parent in node.parents if parent in found)
        layer = max(before, key=lambda each: each.number, default=None)
        owner, parameter = (node.site.function or "").rpartition(".")[0], read.get(node)
        if parameter is not None:
            if parameter not in homes:
                shared = _joined(node, layer, homes.values())
                homes[parameter] = shared or _Layer(len(homes), owner)
                homes[parameter].parameters.append(parameter)
            layer = homes[parameter]
        elif layer and owner and layer.owner and owner != layer.owner:
            layer = homes.setdefault((layer, owner), _Layer(len(homes), owner))
        if layer:
            found[node] = layer
            layer.values.setdefault(node.site, node)
    return found


def _joined(read: Node, before: _Layer | None, known: Iterable[_Layer]) -> _Layer | None:
    """Return the layer of a bias, or of a weight that shares its statement with another."""
    if before and read.name in ("add", "sub") and before.parameters:
        return before
    for layer in list(known)[-1:]:
        sites = [parameter.reads[0].node.site for parameter in layer.parameters]
        if read.site not in sites and any(site.statement is read.site.statement for site in sites):
            return layer if before in (None, layer) and not _is_chained(read, layer) else None
    return None


def _is_chained(read: Node, layer: _Layer) -> bool:
    return any(parent in layer.values.values() for parent in read.parents)


def _mistakes(
    causes: Iterable[Cause], layer_of: dict[Node, _Layer]
) -> Iterator[tuple[_Layer, LayerArray]]:
    for cause in causes:
        fault, location = cause.fault, cause.location
        if fault.stage != "backward" or fault.severity != "error" or not location.suspects:
            continue
        reads = (parameter.reads[0].node for parameter in fault.parameters)
        node, due = location.suspects[0], location.due
        layer = next((layer_of[each] for each in (due, *reads) if each in layer_of), None)
        if layer:
            name, line = _stored_as(node) or "the error", node.site.node.lineno
            yield layer, LayerArray(_short(name), "gradient", node.shape, "", "fail", line)


def _marked(arrays: list[LayerArray], mistake: LayerArray | None) -> tuple[LayerArray, ...]:
    """Return the arrays with the mistake: on the gradient that it is, or else after them."""
    if mistake is None:
        return tuple(arrays)
    for place, array in enumerate(arrays):
        if (array.name, array.role, array.status) == (mistake.name, "gradient", "fail"):
            return (*arrays[:place], replace(array, line=mistake.line), *arrays[place + 1 :])
    return (*arrays, mistake)


def _stored_as(node: Node) -> str | None:
    """Return the variable that a node's statement sets, or the function that returns it."""
    statement = node.site.statement
    if isinstance(statement, ast.Return):
        return f"{(node.site.function or '').rpartition('.')[2]}()"
    if isinstance(statement, ast.Assign | ast.AugAssign):
        target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
        is_part = node.name == "assign" and isinstance(target, ast.Subscript)
        return ast.unparse(getattr(target, "value", target) if is_part else target)
    return None


def _short(name: str) -> str:
    name = name.removeprefix("self.")
    if len(name) > _LONGEST_NAME and "['" in name and name.endswith("']"):
        name = name.rpartition("['")[2].removesuffix("']")
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"


class _Writer:
    def __init__(
        self,
        judgement: Judgement,
        gradients: Sequence[GradientRow],
        dimensions: Sequence[DimensionRow],
    ) -> None:
        assert judgement.comparison is not None
        self._names, self._dense = Names(judgement), judgement.layers
        matches = judgement.comparison.matches
        self._gradients = {m.parameter: (m, r) for m, r in zip(matches, gradients, strict=False)}
        axes = {row.name: row.symbolic for row in dimensions}
        self._axes = {p.before: axes.get(s, "") for p, s in self._names.symbols.items()}
        for number, layer in enumerate(judgement.layers, start=1):
            self._axes |= dict.fromkeys([layer.Z, layer.A], axes.get(f"Z{number}", ""))
        self._axes |= {layer.inputs: axes.get("X", "") for layer in judgement.layers[:1]}

    def activation(self, layer: _Layer) -> str:
        dense = (each for each in self._dense if each.weights in layer.parameters)
        return next((each.activation or "" for each in dense), "")

    def inputs(self, first: _Layer) -> Iterator[LayerRow]:
        for parameter in first.parameters[:1]:
            read = parameter.reads[0]
            if (data := other_operand(read)) is None:
                continue
            name = operand_text(read.node, data)
            while data.name == "getitem" and data.site.statement is read.node.site.statement:
                name, data = operand_text(data, data.parents[0]), data.parents[0]
            array = LayerArray(
                _short(name or "input"), "value", data.shape, self._axes.get(data, "")
            )
            yield LayerRow("input", (array,))

    def arrays(self, layer: _Layer) -> Iterator[LayerArray]:
        parameters = layer.parameters[:_MOST_PARAMETERS]
        for parameter in parameters:
            yield self._array(self._names.in_its_layer(parameter), "parameter", parameter.before)
        results = (node for node in layer.values.values() if _is_result(node))
        named = {name: node for node in results if (name := _stored_as(node))}
        for name, node in list(named.items())[-_MOST_VALUES:]:
            yield self._array(name, "value", node)
        for parameter in parameters:
            if parameter in self._gradients:
                match, row = self._gradients[parameter]
                is_own = match.claimed is not None and match.claimed is not parameter.after
                own = variable(match.claimed) if match.claimed and is_own else None
                is_plain = own and "[" not in own.replace("['", "")
                name = (
                    own if own and is_plain else f"d{_short(self._names.in_its_layer(parameter))}"
                )
                axes = self._axes.get(parameter.before, "")
                yield LayerArray(_short(name), "gradient", row.shape, axes, row.status)

    def _array(self, name: str, role: str, node: Node) -> LayerArray:
        return LayerArray(_short(name), role, node.shape, self._axes.get(node, ""))  # type: ignore[arg-type]


def _is_result(node: Node) -> bool:
    """Return whether it is the array that its statement stores or returns."""
    statement = node.site.statement
    value = getattr(statement, "value", None)
    returned = getattr(value, "elts", []) if isinstance(statement, ast.Return) else []
    is_whole = node.name == "assign" or node.site.node in (statement, value, *returned[:1])
    return is_whole and node.is_float and bool(node.shape)
