"""The cost on its own: one finite number, which is lower for a better output."""

import re

import numpy as np

from shapecheck.audit.bench import Outcome
from shapecheck.audit.examination import Examination
from shapecheck.audit.losses import recognise
from shapecheck.discovery import LearnerError

_SAMPLES = 4


def check_cost(exam: Examination) -> Outcome:
    bench, network, function = exam.bench, exam.network, exam.function("cost")
    value = np.asarray(network.cost(exam.point, exam.batch))
    if value.dtype.kind not in "fiu":
        raise LearnerError("cost", "cost-not-scalar", "does not return a number")
    # Outside the course, a loss for each example or output is usual: its caller takes the mean.
    if value.size > 1 and (exam.is_skeleton or value.size > exam.output.size):
        advice = "multiply with *, add all the losses up with np.sum, and divide by m"
        message = f"the cost has shape {value.shape}, but must be one number"
        return bench.fault("cost-not-scalar", message, function, advice, 2.0)
    if not np.isfinite(value).all():
        return _not_finite(exam)
    batches = [
        exam.batch,
        exam.new_batch().relabelled(),
        *(exam.new_batch() for _ in range(_SAMPLES - 2)),
    ]
    samples = [(network.output(exam.point, batch), batch.Y) for batch in batches]
    found = recognise(exam.losses, samples, [exam.own_cost(exam.point, batch) for batch in batches])
    if found and found.factor < 0 and found.penalty >= 0 and not _is_maximised(exam):
        advice = "a cost must fall as the output nears the labels: look for a missing minus sign"
        return bench.fault("wrong-sign", f"the cost is minus {found.loss.name}", function, advice)
    exam.recognised = found
    exam.has_cost = not (found and found.factor < 0)
    return Outcome()


def _is_maximised(exam: Examination) -> bool:
    """A likelihood is negative on purpose. So is a cost whose penalty is subtracted too."""
    text = "\n".join(unit.text for unit in exam.bench.outline.program.units)
    return not exam.is_skeleton and bool(
        re.search(r"(?i)ascent|maximi[sz]|def \w*likelihood", text)
    )


def _not_finite(exam: Examination) -> Outcome:
    bench, output = exam.bench, exam.output
    if exam.is_skeleton and exam.activations and not (output.min() > 0 and output.max() < 1):
        return bench.fault(
            "wrong-activation",
            f"the last layer uses {exam.activations[-1]}, whose values are no probabilities",
            exam.function("forward"),
            'cross-entropy needs outputs between 0 and 1: end with "sigmoid" or "softmax"',
        )
    advice = (
        "look for the log of a negative number, or for the labels and the output changing places"
    )
    return bench.fault(
        "nan-cost",
        "the cost is NaN or infinite for ordinary outputs",
        exam.function("cost"),
        advice,
        2.0,
    )
