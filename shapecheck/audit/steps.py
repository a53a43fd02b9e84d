"""What shows only over two steps, or over several examples."""

import re

import numpy as np

from shapecheck.audit.bench import Outcome
from shapecheck.audit.examination import Examination, flat
from shapecheck.audit.reference import close
from shapecheck.audit.update import FORMULA, SMALL, TINY
from shapecheck.discovery import EXAMPLES, LearnerError, Point, shuffling

_KEEPS_STATE = re.compile(
    r"(?i)mom|vel|beta|decay|gamma|rho|sched|prev_?d|old|last|\b[vs]_?d?[wb]?\b|\bmu\b"
)


def check_second_step(exam: Examination) -> Outcome:
    """The second step should be a first step from where the first one ended, bar momentum."""
    network, batch = exam.network, exam.batch
    points = network.steps(exam.point, batch, SMALL, 2)
    if len(points) < 2 or any(
        points[1].get(n, v[..., None]).shape != v.shape for n, v in exam.point.items()
    ):
        return Outcome(reason="the code stops after one step, so a second was not checked")
    [afresh] = network.steps(points[0], batch, SMALL)
    start, first, second, fresh = (flat(p) for p in (exam.point, *points, afresh))
    if close(second - first, fresh - first) or not np.isfinite(second).all():
        return Outcome()
    if (stale := _stale(exam, points[0], points[1], afresh)).errors:
        return stale
    basis = np.column_stack([fresh - first, first - start])
    shares = np.linalg.lstsq(basis, second - first, rcond=None)[0]
    if close(basis @ shares, second - first):  # momentum, or a rate that decays
        if shares[1] > -0.1:
            return Outcome()
        message, advice = "the second step undoes the first", "momentum adds to the last step"
        return exam.bench.fault("wrong-sign", message, exam.function("update"), advice)
    names = " ".join(
        name for f in network.ran for name in (*f.mentions, *f.value.__code__.co_varnames)
    )
    if _KEEPS_STATE.search(names) or not network.ran or network.traits & {"dropout", "guessed"}:
        return Outcome(reason="the first step is right, but the second follows an unknown rule")
    message = "the second step is not the gradient at the weights that the first one left"
    advice = "something from the first step is still there: start each list and total afresh"
    return exam.bench.fault("stale-gradient", message, exam.function("backward"), advice)


def _stale(exam: Examination, first: Point, second: Point, afresh: Point) -> Outcome:
    """`afresh` is what the second step would be if it were a first."""
    for name, value in exam.point.items():
        before = first[name] - value
        if before.any() and close(second[name] - afresh[name], before):
            return exam.bench.fault(
                "stale-gradient",
                f"the second step of {name} adds the first step's gradient again",
                exam.function("backward"),
                "a gradient that is added up with += must be set back to zero after each update",
                tensor=name,
            )
    return Outcome()


def check_two_examples(exam: Examination) -> Outcome:
    """Where each example makes a step, the second must not bring the first's gradient along."""
    network, batch = exam.network, exam.new_batch(2)
    [first] = network.steps(exam.point, batch.take([0]), SMALL)
    [afresh] = network.steps(first, batch.take([1]), SMALL)
    [both] = network.steps(exam.point, batch, SMALL)
    return _stale(exam, first, both, afresh)


def check_several_examples(exam: Examination) -> Outcome:
    """Where single examples were checked: a tiny step on several is a sum of their gradients."""
    batch, point, function = exam.new_batch(EXAMPLES), exam.point, exam.function("backward")
    if "rate" not in exam.network.traits:
        expected = point
        for j in range(batch.m):
            [expected] = exam.network.steps(expected, batch.take([j]), SMALL)
        [actual] = exam.network.steps(point, batch, SMALL)
        if close(flat(actual) - flat(point), flat(expected) - flat(point)):
            return Outcome()
    rate = TINY / 10
    singles = [flat(exam.step(point, rate, batch.take([j]))) for j in range(batch.m)]
    decays = [flat({name: value * (name == own) for name, value in point.items()}) for own in point]
    basis, step = np.column_stack([*singles, *decays]), flat(exam.step(point, rate, batch))
    shares = np.linalg.lstsq(basis, step, rcond=None)[0]
    if close(singles[-1] * (step @ singles[-1]) / (singles[-1] @ singles[-1]), step, 1e-4):
        advice = "add each example's gradient to the total with +=; = keeps only the last"
        return exam.bench.fault("lost-examples", "only the last example counts", function, advice)
    if close(basis @ shares, step, 1e-2):
        return Outcome()
    if "rate" not in exam.network.traits:
        return Outcome(reason="it is right for one example, but several move it in an unknown way")
    message = "the step is right for one example, but wrong for several"
    advice = "look for a reshape where a transpose belongs, or a total that keeps only one example"
    return exam.bench.fault("wrong-gradient", message, function, advice)


def check_shuffling(exam: Examination) -> Outcome:
    """The step of a whole batch is the same in any order, if each label stays with its example."""
    in_order = flat(exam.step(exam.point, SMALL))
    try:
        with shuffling():
            shuffled = flat(exam.step(exam.point, SMALL))
    except LearnerError:
        return Outcome(reason="it raises when it shuffles our examples")
    if close(shuffled, in_order):
        return Outcome()
    trainer = exam.network.ran[-1] if exam.network.ran else None
    advice = "draw one order, and index both X and the labels with it"
    return exam.bench.fault("labels-shuffled", "the labels lose their examples", trainer, advice)


def check_learning(exam: Examination) -> Outcome:
    cost = exam.cost_of(exam.implied)
    size = np.abs(flat(exam.step(exam.point, SMALL))).max()
    points = exam.network.steps(exam.point, exam.batch, 1e-3 / max(size, 1), 3)
    if cost(points[-1]) < cost(exam.point):
        return Outcome()
    if "rate" not in exam.network.traits or exam.is_regularised or not size:
        return Outcome(
            reason="the cost did not fall, which a fixed rate or weight decay can explain"
        )
    return exam.bench.fault(
        "cost-rises", "a few small steps raise the cost", exam.function("update"), FORMULA
    )
