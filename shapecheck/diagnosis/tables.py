"""What a report shows of a judged network: its description, dimensions and gradients."""

from __future__ import annotations

from collections.abc import Iterable

from shapecheck.checks.judgement import Judgement
from shapecheck.diagnosis.gradients import Cause
from shapecheck.diagnosis.names import Names
from shapecheck.diagnosis.plainness import are_in_line
from shapecheck.findings import Architecture, DimensionRow, GradientRow, Shape, Status
from shapecheck.shapes.network import network_report

_MOST_ROWS = 200
_MOST_SIZES = 8


def description(judgement: Judgement) -> list[str]:
    """Return what was recognised, and what was assumed."""
    layers, count = judgement.layers, len(judgement.flow.parameters)
    facts = [f"{count} trained array{'s' * (count > 1)}"]
    if layers and are_in_line(layers):
        inputs = layers[0].weights.reads[0].operand.size // max(layers[0].units, 1)
        sizes = _shortened([inputs, *(layer.units for layer in layers)])
        kinds = _shortened([layer.activation or "its own activation" for layer in layers])
        layout = "as columns" if layers[0].by_column else "as rows"
        layout = "one at a time" if layers[0].examples == 1 else layout
        facts = [f"layer sizes [{sizes}] with {kinds}, and examples {layout}"]
    if renamed := Names(judgement).renamed():
        facts.append(f"in the tables, {', '.join(renamed[:4])}{', and so on' * (len(renamed) > 4)}")
    if judgement.loss and not judgement.has_cost:
        facts.append(f"with no cost to go by, {judgement.loss} was assumed")
    if judgement.optimiser:
        facts.append(f"the update is {judgement.optimiser}")
    return facts


def _shortened(items: list[object]) -> str:
    shown = items if len(items) <= _MOST_SIZES else [*items[:3], "...", *items[-2:]]
    return ", ".join(map(str, shown))


def architecture(judgement: Judgement) -> Architecture:
    return Architecture(tuple(layer.activation for layer in judgement.layers), judgement.loss)


def gradient_rows(judgement: Judgement, causes: Iterable[Cause]) -> tuple[GradientRow, ...]:
    if judgement.comparison is None or judgement.doubt:
        return ()
    faults = {
        parameter: cause.fault
        for cause in causes
        for parameter in cause.fault.parameters
        if cause.fault.stage == "backward" and cause.fault.severity == "error"
        if cause.fault.rule != "early-update"
    }
    names, rows = Names(judgement), []
    for match in judgement.comparison.matches[:_MOST_ROWS]:
        parameter, fault = match.parameter, faults.get(match.parameter)
        status: Status = "fail" if fault else "pass" if match.is_right else "unchecked"
        factor = fault.factor if fault and not fault.rule.endswith("-l2") else None
        error = abs(factor - 1) / max(abs(factor), 1) if factor else match.error
        shape, layer = parameter.before.shape, names.layers.get(parameter)
        kind = fault.rule if fault else None
        rows.append(
            GradientRow(names.gradient(parameter), status, shape, layer, error, kind, factor)
        )
    return tuple(rows)


def dimension_rows(judgement: Judgement) -> tuple[DimensionRow, ...]:
    """Return the table of dimensions, or nothing for a layout that the notation does not have."""
    layers, names = judgement.layers, Names(judgement)
    if not layers or judgement.comparison is None:
        return ()
    shapes: dict[str, Shape] = {"X": layers[0].inputs.shape}
    shapes |= {symbol: parameter.before.shape for parameter, symbol in names.symbols.items()}
    for number, layer in enumerate(layers, start=1):
        shapes |= {f"Z{number}": layer.Z.shape, f"A{number}": layer.A.shape}
    layout = "columns" if layers[0].by_column else "rows"
    if not all(row.ok for row in network_report(shapes, layout=layout, partial=True).dimensions):  # type: ignore[arg-type]
        return ()
    for match in judgement.comparison.matches:
        if match.parameter in names.symbols and match.claimed:
            is_as_given = not match.is_right or judgement.flow.step.gradients is not None
            shown = match.claimed if is_as_given else match.parameter.before
            shapes[f"d{names.symbols[match.parameter]}"] = shown.shape
    return network_report(shapes, layout=layout, partial=True).dimensions  # type: ignore[arg-type]
