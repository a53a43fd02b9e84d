"""The forward pass: the reference's where we know the architecture, and sound in any case."""

import numpy as np

from shapecheck.audit.bench import Outcome
from shapecheck.audit.examination import Examination
from shapecheck.audit.losses import is_distribution
from shapecheck.discovery import Function, LearnerError

_SATURATING = 1e4  # times the last weights


def check_forward(exam: Examination) -> Outcome:
    bench, network, function = exam.bench, exam.network, exam.function("forward")
    output = exam.output
    if not np.isfinite(output).all():
        advice = "look for 0/0, the log or root of a negative number, or an exp that overflows"
        return bench.fault("nan-output", "the output holds NaN or infinity", function, advice)
    if exam.batch.m > 1 and not is_distribution(output) and output.min() >= 0:
        totals = {"the examples": output.sum(axis=1), "all the examples at once": output.sum()}
        for over, total in totals.items():
            if np.allclose(total, 1):
                return bench.fault(
                    "softmax-axis",
                    f"softmax sums over {over}, not over each example's classes",
                    softmax_of(exam) or function,
                    "each example's probabilities must add up to 1: sum with keepdims=True and "
                    f"axis={int(not network.form.by_column)}",
                )
    exam.activations = bench.reference.recognise(
        exam.point, network.weights.layers, exam.batch.X, output
    )
    return Outcome() if exam.activations else _unused_parameters(exam)


def softmax_of(exam: Examination) -> Function | None:
    functions = exam.bench.outline.functions
    return next(
        (f for f in functions if f.activation == "softmax" and f.role in ("activation", "forward")),
        None,
    )


def _unused_parameters(exam: Examination) -> Outcome:
    """Tried at a few points, since at one a whole layer may be dead."""
    network = exam.network
    unused = list(exam.point)
    for _ in range(4):
        point, other, batch = (
            *(network.weights.random(exam.rng) for _ in range(2)),
            exam.new_batch(),
        )
        output = network.output(point, batch)
        unused = [
            n
            for n in unused
            if np.array_equal(output, network.output({**point, n: other[n]}, batch))
        ]
        if not unused:
            return Outcome()
    if exam.batch.m == 1 and len(unused) > len(exam.point) / 2:
        return Outcome(reason="the output hardly depends on the parameters")
    return exam.bench.fault(
        "unused-parameter",
        f"the output does not depend on {', '.join(unused[:6])}",
        exam.function("forward"),
        "each layer computes Z = W A_prev + b from the A of the layer before: check what is fed "
        "to each layer, and the range of the loop",
        len(unused) / len(exam.point),
        tensor=unused[0],
    )


def stability_notes(exam: Examination) -> Outcome:
    """Right at ordinary values, but NaN once the network is very sure of itself."""
    bench, network = exam.bench, exam.network
    if not network.weights.layers:
        return Outcome()
    last = network.weights.layers[-1].W
    point = {**exam.point, last: exam.point[last] * _SATURATING}
    try:
        output = network.output(point, exam.batch)
        if not np.isfinite(output).all() and is_distribution(exam.output):
            advice = "subtract each example's largest Z before the exp; the result is the same"
            function = softmax_of(exam) or exam.function("forward")
            return bench.note(
                "unshifted-softmax", "softmax overflows to NaN for large Z", function, advice
            )
        if np.isfinite(output).all() and exam.has_cost and not np.isfinite(exam.own_cost(point)):
            message = "the cost is NaN or infinite once an output rounds to exactly 0 or 1"
            advice = "if that happens in training, clip first: np.clip(AL, 1e-12, 1 - 1e-12)"
            return bench.note("saturated-log", message, exam.function("cost"), advice)
    except LearnerError:  # some authors raise on NaN themselves
        pass
    return Outcome()
