"""Name the way in which a block's result differs from the reference's."""

from typing import Any

import numpy as np

from shapecheck.audit.bench import Bench, Outcome
from shapecheck.audit.calibration import near
from shapecheck.audit.reference import ACTIVATIONS, close, distance
from shapecheck.discovery import EXAMPLES, Function, LearnerError
from shapecheck.findings import Operand

FORMULAS = {
    "sigmoid": "A = 1 / (1 + np.exp(-Z))",
    "relu": "A = np.maximum(0, Z)",
    "leaky_relu": "A = np.maximum(0.01 * Z, Z)",
    "tanh": "A = np.tanh(Z)",
    "softmax": "each column of A is exp(Z) over that column's sum of exp(Z)",
}
_MEANINGS = {
    "dA_prev": "the error goes back through the same weights that the input came forward through",
    "dW": "each weight's gradient is its unit's dZ times its input, averaged over the examples",
    "db": "each bias's gradient is its unit's dZ, averaged over the examples",
}


def leak_of(A: Any, Z: np.ndarray) -> float | None:
    """The slope below zero, if A is a leaky ReLU of Z."""
    if not isinstance(A, np.ndarray) or A.shape != Z.shape:
        return None
    leak = float(A.flat[Z.argmin()] / Z.min())
    return leak if 0 < leak < 1 and close(A, np.maximum(Z, leak * Z)) else None


def _misshapen(
    bench: Bench, function: Function, name: str, value: Any, true: np.ndarray
) -> Outcome | None:
    if value is None:
        raise LearnerError(None, "function-raised", f"gives None for {name}")
    shape = np.shape(value) if isinstance(value, np.ndarray | float | np.floating) else None
    if shape == true.shape:
        return None
    rule, advice = (
        "shape-mismatch",
        _MEANINGS.get(name, "it needs one row for each unit and one column for each example"),
    )
    if shape == true.shape[::-1]:
        rule = "transposed"
    elif name == "db" and shape == true.shape[:1]:
        rule, advice = (
            "lost-keepdims",
            "b is a column, so db must be one too, or the update turns b into a matrix",
        )
    elif name == "db" and shape is not None and np.size(value) == 1:
        rule, advice = (
            "summed-over-all-axes",
            "each unit has a bias of its own, so sum over the examples only",
        )
    elif name == "db" and np.size(value) == EXAMPLES:
        rule, advice = (
            "wrong-axis",
            "examples are columns, so the sum over them runs along the rows",
        )
    operand = Operand(name, shape, remark=f"expected {true.shape}")
    notes = [f"tried on a layer of {len(true)} units, with m = {EXAMPLES} examples"] * (
        name != "dA_prev"
    )
    return bench.fault(
        rule,
        f"{name} has the wrong shape",
        function,
        advice,
        2.0,
        tensor=name,
        operands=(operand,),
        notes=notes,
    )


def in_activation(bench: Bench, function: Function, kind: str, Z: np.ndarray, A: Any) -> Outcome:
    reference = bench.reference
    true = reference.activate(kind, Z)
    if close(A, true) or (kind == "leaky_relu" and leak_of(A, Z)):
        return Outcome()
    if wrong_shape := _misshapen(bench, function, "A", A, true):
        return wrong_shape
    rule, message = "wrong-activation", f"{function!r} does not compute {kind}"
    if kind == "softmax" and (np.allclose(A.sum(axis=1), 1) or np.isclose(A.sum(), 1)):
        rule, message = (
            "softmax-axis",
            "softmax sums over the examples, not over each example's classes",
        )
    elif close(A, reference.activate(kind, -Z)):
        message = f"{function!r} computes {kind} of -Z: a minus sign is missing or extra"
    advice = f"compare it with the definition of {kind}"
    return bench.fault(rule, message, function, advice, distance(A, true), tensor="A")


def in_layer(
    bench: Bench,
    function: Function,
    spelling: str,
    value: Any,
    true: np.ndarray,
    Z: np.ndarray,
    b: np.ndarray,
) -> Outcome:
    name = "Z" if spelling == "linear" else "A"
    if wrong_shape := _misshapen(bench, function, name, value, true):
        return wrong_shape
    rule, message = (
        "wrong-forward",
        f"{name} is not {'W A_prev + b' if name == 'Z' else f'{spelling}(W A_prev + b)'}",
    )
    used = next(
        (g for g in ("linear", *ACTIVATIONS) if close(value, bench.reference.activate(g, Z))), None
    )
    if used:
        rule, message = (
            "wrong-activation",
            f'{function!r} applies {used} when it is asked for "{spelling}"',
        )
    notes = ["the bias is left out"] * close(value, Z - b) + ["the bias is subtracted"] * close(
        value, Z - 2 * b
    )
    advice = (
        "each unit adds its bias to a weighted sum of its inputs, and the activation comes last"
    )
    return bench.fault(
        rule, message, function, advice, distance(value, true), tensor=name, notes=notes
    )


def in_slope(
    bench: Bench, function: Function, kind: str, Z: np.ndarray, dA: np.ndarray, dZ: Any
) -> Outcome:
    reference = bench.reference
    A, true = reference.activate(kind, Z), reference.backward(kind, dA, Z)
    if (
        kind == "leaky_relu"
        and isinstance(dZ, np.ndarray)
        and dZ.shape == Z.shape
        and leak_of(dZ / dA * Z, Z)
    ):
        return Outcome()
    if kind == "softmax":
        if not close(dZ, dA * A * (1 - A)):
            return (
                Outcome()
            )  # passing dA on, or subtracting it from A, suits a caller that sends A - Y or Y
        advice = "each output depends on every Z of its example; with cross-entropy, dZ = A - Y"
        return bench.fault(
            "softmax-slope",
            "softmax is given the elementwise slope of a sigmoid",
            function,
            advice,
            tensor="dZ",
        )
    if wrong_shape := _misshapen(bench, function, "dZ", dZ, true):
        return wrong_shape
    rule, message = "wrong-slope", f"dZ is not dA times the slope of {kind}"
    advice = "multiply dA, element by element, by the activation's slope at the cached Z"
    if kind == "relu" and (close(dZ, dA) or close(dZ, np.maximum(dA, 0))):
        how = "is never applied" if close(dZ, dA) else "tests dA, not Z"
        rule, message = "relu-mask", f"the ReLU mask {how}"
        advice = "a unit that was off in the forward pass, where Z <= 0, must pass no error back"
    elif close(dZ, reference.backward(kind, dA, A)):
        message = f"the slope of {kind} is taken at A, where it needs Z"
    elif close(dZ, dA * (Z * (1 - Z) if kind == "sigmoid" else 1 - Z**2)):
        message = f"the slope of {kind} is given Z, where its formula needs A"
    elif close(dZ, -true):
        rule, message = "wrong-sign", "dZ has the wrong sign"
    return bench.fault(rule, message, function, advice, distance(dZ, true), tensor="dZ")


def in_gradients(
    bench: Bench,
    function: Function,
    spelling: str,
    found: dict[str, Any],
    true: dict[str, np.ndarray],
    dA: np.ndarray,
    dZ: np.ndarray,
) -> Outcome:
    wrong = [name for name in ("dW", "db", "dA_prev") if not close(found[name], true[name])]
    total = sum(distance(found[name], true[name]) for name in wrong)
    if len(wrong) == 3 and spelling != "linear":
        message = (
            f'the gradients for "{spelling}" do not start from dZ = dA * g\'(Z) of that activation'
        )
        advice = "each branch must call its own activation's backward step, and hand that dZ on"
        return bench.fault("wrong-slope", message, function, advice, total, tensor="dZ")
    outcome, rules = Outcome(distance=total), set()
    for name in wrong:
        [finding] = _in_gradient(
            bench, function, name, found[name], true[name], len(wrong) == 1
        ).findings
        if finding.rule not in rules:
            outcome.findings.append(finding)
        rules.add(finding.rule)
    return outcome


def _in_gradient(
    bench: Bench, function: Function, name: str, value: Any, true: np.ndarray, alone: bool
) -> Outcome:
    if wrong_shape := _misshapen(bench, function, name, value, true):
        return wrong_shape
    notes = ["the other gradients of the layer are right"] * alone
    factor = float(np.sum(value * true) / np.sum(true * true))
    if not factor or not close(value, factor * true):
        return bench.fault(
            "wrong-gradient",
            f"{name} has the right shape but the wrong values",
            function,
            _MEANINGS[name],
            tensor=name,
            notes=notes,
        )
    label = f"{factor:.4g} times the true gradient, with m = {EXAMPLES} examples"
    if near(factor, EXAMPLES):
        rule, phrase, advice = (
            "missing-average",
            "is m times too large",
            "the cost is a mean over examples, so its gradient is one too",
        )
    elif near(factor, 1 / EXAMPLES):
        rule, phrase, advice = (
            "extra-average",
            "is m times too small",
            "1/m enters once, in dW and db",
        )
    elif near(factor, -1):
        rule, phrase, advice = (
            "wrong-sign",
            "has the wrong sign",
            "the minus belongs in the update, not in the gradient",
        )
    else:
        rule, phrase, advice = (
            "wrong-factor",
            f"is {factor:.4g} times what it should be",
            "m must count the examples, which are the columns",
        )
    return bench.fault(
        rule, f"{name} {phrase}", function, advice, tensor=name, label=label, notes=notes
    )
