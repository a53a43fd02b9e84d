"""The table of a network's dimensions, from the arrays that its own code made."""

import re
from contextlib import suppress

from shapecheck.audit.examination import Examination
from shapecheck.audit.reference import close
from shapecheck.discovery import LearnerError, Parts
from shapecheck.findings import DimensionRow, Shape
from shapecheck.shapes.network import network_report


def course_shapes(exam: Examination) -> tuple[dict[str, Shape], list[int]] | None:
    """The initial shapes and the sizes that we asked for, if the names are the course's."""
    network = exam.network
    if not isinstance(network, Parts) or "dims" not in network.used or network.plan.hidden is None:
        return None
    weights, form = network.weights, network.form
    shapes = {str(path[-1]): weights.initial[name].shape for name, path in weights.paths.items()}
    dims = [form.n_x, *network.plan.hidden, form.n_y]
    adds_a_layer = f"W{len(dims)}" in shapes
    is_course = form.by_column and all(re.fullmatch(r"[Wb]\d+", name) for name in shapes)
    return (shapes, dims) if shapes and is_course and not adds_a_layer else None


def dimension_table(exam: Examination) -> tuple[DimensionRow, ...]:
    network = exam.network
    form, layers, m = network.form, network.weights.layers, exam.batch.m
    shapes, dims = course_shapes(exam) or ({}, None)
    if not shapes and not layers:
        return ()
    shapes = shapes or {name: value.shape for name, value in network.weights.initial.items()}
    by_column = form.by_column or (
        form.inputs in ("stacked columns", "flat") and not layers[0].turned
    )
    shapes |= exam.gradient_shapes | {"X": (form.n_x, m) if by_column else (m, form.n_x)}
    if isinstance(network, Parts) and exam.activations:
        with suppress(LearnerError):
            shapes |= _layer_shapes(exam, network, exam.activations)
    layout = "columns" if by_column else "rows"
    return network_report(shapes, layout=layout, layer_dims=dims, partial=True).dimensions  # type: ignore[arg-type]


def _layer_shapes(
    exam: Examination, network: Parts, activations: tuple[str, ...]
) -> dict[str, Shape]:
    """Caches are opaque, so each Z and A is known by its value."""
    reference, kept = exam.bench.reference, network.kept(exam.point, exam.batch)
    shapes, A = {}, exam.batch.X
    for l, (layer, g) in enumerate(zip(network.weights.layers, activations, strict=True), start=1):
        Z = reference.linear(exam.point, layer, A)
        A = reference.activate(g, Z)
        for name, true in {f"Z{l}": Z, f"A{l}": A}.items():
            for value in kept:
                if value.size == true.size and (close(value, true) or close(value.T, true)):
                    shapes[name] = value.shape
    return shapes
