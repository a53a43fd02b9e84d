"""The update: every parameter keeps its shape, and moves downhill in proportion to the rate."""

import ast
from collections.abc import Iterator

import numpy as np

from shapecheck.audit.backward import Gradient
from shapecheck.audit.bench import Outcome
from shapecheck.audit.calibration import near
from shapecheck.audit.examination import Examination, flat
from shapecheck.audit.reference import close
from shapecheck.discovery import Batch, Point, Training, value_role

LARGE, SMALL, TINY = 0.5, 0.05, 1e-5
_MOST_DRAWS = 6
FORMULA = "each parameter needs W = W - learning_rate * dW"


def inspect_step(exam: Examination) -> tuple[Outcome, Gradient | None]:
    """What shows in the step alone, and the gradient that the step stands for."""
    large = _live_step(exam)
    bench, point, function = exam.bench, exam.point, exam.function("update")
    for name, value in point.items():
        if name not in large or large[name].shape != value.shape:
            shape = f"from {value.shape} to {large[name].shape}" if name in large else "or is lost"
            advice = (
                f"d{name} must have the shape of {name}: check axis= and keepdims=True in its sum"
            )
            culprit = function if "gradients" in exam.network.traits else exam.function("backward")
            message = f"{name} changes shape in the update, {shape}"
            return bench.fault(
                "update-changes-shape", message, culprit, advice, 2.0, tensor=name
            ), None
    if not np.isfinite(flat(large)).all() and _has_finite_gradients(exam):
        advice = "look for the root of a negative number, or for a division by 1 - beta**t at t = 0"
        return bench.fault(
            "nan-update", "a step turns the weights into NaN", function, advice
        ), None
    if not flat(large).any():
        advice = (
            "store the new values where the forward pass reads them, or return them; a copy is lost"
        )
        return bench.fault("no-update", "a step changes no parameter", function, advice, 2.0), None

    def at(rate: float) -> Gradient:
        return lambda point, batch: exam.step(point, rate, batch)

    if "rate" not in exam.network.traits:
        return _unread_rate(exam), at(LARGE)
    small = exam.step(point, SMALL)
    if close(flat(small) * SMALL, flat(large) * LARGE, 1e-9):
        return _ignores_rate(exam), at(1.0)
    noise = 1e-9 * np.abs(flat(large)).max()  # as in a bias before a batch normalisation
    bent = [name for name in point if np.abs(small[name] - large[name]).max() > noise]
    if not bent or exam.network.traits & {"adaptive", "clipped"}:
        return Outcome(), at(SMALL)

    def extrapolated(point: Point, batch: Batch) -> Point:
        first, second = (exam.step(point, rate, batch) for rate in (TINY, 2 * TINY))
        return {name: 2 * first[name] - second[name] for name in first}

    return _bent_step(exam, bent, small, large), extrapolated


def _has_finite_gradients(exam: Examination) -> bool:
    """Then a NaN is the update's own. Where they are not shown, it could be either's."""
    if "gradients" not in exam.network.traits:
        return exam.function("update") is not exam.function("backward")
    return all(
        np.isfinite(g).all() for g in exam.network.gradients(exam.point, exam.batch).values()
    )


def _live_step(exam: Examination) -> Point:
    """Behind a dead layer a zero step is right, and tells nothing: move to a live point."""
    for _ in range(_MOST_DRAWS):
        step = exam.step(exam.point, LARGE)
        if all(value.any() for value in step.values()) or "clipped" in exam.network.traits:
            return step
        exam.redraw()
    return exam.step(exam.point, LARGE)


def _ignores_rate(exam: Examination, name: str = "the step") -> Outcome:
    message = f"{name} is the same whatever the learning rate"
    return exam.bench.fault("ignored-rate", message, exam.function("update"), FORMULA)


def _unread_rate(exam: Examination) -> Outcome:
    """A rate that is taken and passed around, but enters no arithmetic."""
    network = exam.network
    if not isinstance(network, Training) or not network.rate_names:
        return Outcome()
    for node in _arithmetic(network):
        names = (getattr(part, "id", None) or getattr(part, "attr", "") for part in ast.walk(node))
        if any(value_role(name) in ("rate", "weak_rate") for name in names):
            return Outcome()
    return _ignores_rate(exam)


def _arithmetic(network: Training) -> Iterator[ast.AST]:
    script = network.script
    trees: list[ast.AST | None] = [f.node for f in network.rehearsal.outline.functions]
    for tree in filter(
        None, [*trees, script.loop and script.loop.node, *(s.node for s in script.setup)]
    ):
        for node in ast.walk(tree):
            is_product = isinstance(node, ast.Call) and getattr(node.func, "attr", "") in (
                "multiply",
                "dot",
            )
            if is_product or isinstance(getattr(node, "op", None), ast.Mult | ast.Div):
                yield node


def _bent_step(exam: Examination, bent: list[str], small: Point, large: Point) -> Outcome:
    """The step is not in proportion to the rate."""
    for name in bent:
        if close(small[name] * SMALL, large[name] * LARGE, 1e-9):
            return _ignores_rate(exam, f"the step of {name}")
    weights = [name for name, value in exam.point.items() if value_role(name) != "b"]
    layers = exam.network.weights.layers
    last = {layers[-1].W, layers[-1].b} if layers else set(weights[-1:])
    if last.isdisjoint(bent):
        return exam.bench.fault(
            "early-update",
            "a layer's weights are updated before the error has passed back through them",
            exam.function("backward"),
            "compute the error for the layer before, W.T @ dZ, first, and only then change W",
            notes=[f"the step of {', '.join(bent[:6])} is out of proportion to the learning rate"],
        )
    return Outcome()


def check_against_gradients(exam: Examination, backward_failed: bool) -> Outcome:
    """For a network that shows its gradients: the step is the rate times them, right or wrong."""
    bench, function, point = exam.bench, exam.function("update"), exam.point
    given, step = exam.network.gradients(point, exam.batch), exam.step(point, SMALL)
    factors = {}
    for name, g in given.items():
        g = (
            np.broadcast_to(g, point[name].shape)
            if g.size < point[name].size
            else g.reshape(point[name].shape)
        )
        if not g.any() or not np.isfinite(g).all() or np.abs(g).max() < 1e-12:
            continue
        if not step[name].any():
            advice = f"{FORMULA}: check the range of the loop, and the keys"
            return bench.fault(
                "skipped-update", f"{name} is never updated", function, advice, tensor=name
            )
        if np.abs(g).max() > 1e-7:  # a smaller step is partly lost in the rounding of W
            factors[name] = _factor(step[name], g, point[name])
    if "adaptive" in exam.network.traits:
        return _adaptive(exam, given, step)
    known = {name: factor for name, factor in factors.items() if factor is not None}
    usual = next((known[n] for n in known if point[n].size > 1), 1.0)
    wrong = [n for n in factors if n not in known or not near(known[n], usual, 1e-6)]
    lenient = backward_failed and not exam.is_skeleton  # its gradients may be negated on purpose
    if not lenient and (uphill := [name for name in known if known[name] < 0]):
        advice = "the gradient points uphill, so subtract it"
        message = f"the update moves {uphill[0]} uphill"
        return bench.fault(
            "wrong-sign", message, function, advice, len(uphill) / len(point), tensor=uphill[0]
        )
    if wrong:
        message = f"the step of {wrong[0]} is not the learning rate times d{wrong[0]}"
        return bench.fault(
            "wrong-update", message, function, FORMULA, len(wrong) / len(point), tensor=wrong[0]
        )
    is_sum = (
        exam.factor != 1
        or backward_failed
        or (exam.recognised and near(exam.recognised.factor, exam.batch.m))
    )
    if exam.is_skeleton and "rate" in exam.network.traits and not near(usual, 1) and not is_sum:
        message = f"the step is {usual:.4g} times the learning rate times the gradient"
        return bench.fault("wrong-update", message, function, FORMULA, 0.5)
    return Outcome()


def _factor(step: np.ndarray, g: np.ndarray, value: np.ndarray) -> float | None:
    """k, if the step is k times the gradient, perhaps with weight decay."""
    if close(step, (k := float(np.sum(step * g) / np.sum(g * g))) * g):
        return k
    basis = np.column_stack([g.ravel(), value.ravel()])
    k, decay = np.linalg.lstsq(basis, step.ravel(), rcond=None)[0]
    return float(k) if 0 < decay < 1 and close(step, k * g + decay * value) else None


def _adaptive(exam: Examination, given: Point, step: Point) -> Outcome:
    for name, g in given.items():
        if np.any(step[name].ravel() * g.ravel() < 0):
            message = f"the update moves part of {name} uphill"
            return exam.bench.fault(
                "wrong-sign", message, exam.function("update"), "subtract the step", tensor=name
            )
    return Outcome(
        reason="it goes downhill, but the size of an adaptive step (as Adam's) is not checked"
    )
