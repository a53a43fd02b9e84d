"""The first weights: finite, one matrix for each layer, and not all alike."""

import re
from dataclasses import replace
from itertools import pairwise

import numpy as np

from shapecheck.audit.bench import Bench, Outcome
from shapecheck.audit.dimensions import course_shapes
from shapecheck.audit.examination import Examination
from shapecheck.discovery import Function, LearnerError, Point, value_role
from shapecheck.findings import Shape
from shapecheck.shapes.network import network_report


def check_initial(
    bench: Bench, initial: Point, function: Function | None, layers: int = 0
) -> Outcome:
    """`layers` is how many were asked for, where that is known."""
    for name, value in initial.items():
        if not np.isfinite(value).all():
            advice = "look for a division by zero, or the root of a negative number, in its scale"
            return bench.fault(
                "nan-weights", f"{name} starts as NaN or infinity", function, advice, tensor=name
            )
    matrices = {n: v for n, v in initial.items() if v.ndim == 2 and value_role(n) != "b"}
    if 0 < len(matrices) < layers:
        return bench.fault(
            "missing-layer",
            f"{layers + 1} layer sizes need {layers} weight matrices, not {len(matrices)}",
            function,
            "each size after the input's needs a W and a b: check the range of the loop",
        )
    for (name, W), (_, following) in pairwise(matrices.items()):
        if min(W.shape) > 1 and np.ptp(W) == 0 and (np.ptp(following) == 0 or not W.any()):
            return bench.fault(
                "symmetric-weights",
                f"all the weights of {name} start as {W.flat[0]:g}, so its units stay alike",
                function,
                "start from small random weights, such as np.random.randn(n_l, n_prev) * 0.01; "
                "only the biases may start at zero",
                tensor=name,
            )
    return Outcome()


def _against_the_rule(
    bench: Bench, shapes: dict[str, Shape], dims: list[int], function: Function | None
) -> Outcome:
    report = network_report(shapes, layout="columns", layer_dims=dims)
    wrong = sum(not row.ok for row in report.dimensions)
    notes = (f"for the layer sizes {dims}",)
    findings = [bench.at(replace(finding, notes=notes), function) for finding in report.errors[:1]]
    return Outcome(findings, distance=wrong / len(report.dimensions))


def check_shapes(exam: Examination) -> Outcome:
    """For the course's skeleton, once something has gone wrong: are these the course's shapes?"""
    found = course_shapes(exam)
    return (
        _against_the_rule(exam.bench, *found, exam.function("initialisation"))
        if found
        else Outcome()
    )


def check_two_layers(bench: Bench, function: Function) -> Outcome:
    dims = [6, 4, 3]
    try:
        with bench.outline.limited(function.name):
            initial = function.exposed(*dims)
    except Exception as error:
        raise LearnerError("initialisation") from error
    if not isinstance(initial, dict) or not all(
        isinstance(v, np.ndarray) for v in initial.values()
    ):
        return Outcome(reason="it returns no dict of arrays")
    shapes = {name: value.shape for name, value in initial.items()}
    is_course = all(re.fullmatch(r"[Wb]\d+", name) for name in shapes)
    outcome = _against_the_rule(bench, shapes, dims, function) if is_course else Outcome()
    return outcome if outcome.errors else check_initial(bench, initial, function)
