"""Hold each operator of an autograd engine to NumPy's value, and to its own derivative."""

from __future__ import annotations

import operator
from collections.abc import Container, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, Literal

import numpy as np

from shapecheck.checks.operators import OperatorCase, cases
from shapecheck.drivers.outline import Outline
from shapecheck.drivers.pairs.engines import Engine, unary_functions
from shapecheck.isolation.tracers import traced_by
from shapecheck.recording.nodes import Array, Caller

_STEP = 2e-3  # long enough for an engine in float32
_TOLERANCE = 5e-3
Problem = Literal["value", "gradient", "overwritten", "raised", "refused", "idle"]


class _RefusedError(Exception):
    """The engine does not offer this expression."""


@dataclass(eq=False)
class OperatorTrial:
    case: OperatorCase
    problem: Problem | None = None
    operand: int = 0  # whose gradient is wrong
    error: Exception | None = None
    forward: list[Caller] = field(default_factory=list)  # the lines that each pass ran
    backward: list[Caller] = field(default_factory=list)


def gives_gradients(engine: Engine) -> bool | None:
    """Return whether the gradients of a sum are not zero, or None if it cannot be used this way."""
    try:
        a, b = (engine.leaf(np.full(() if engine.is_scalar else (2, 3), x)) for x in (2.0, 3.0))
        out = a + b
        engine.run_backward(out, np.ones(engine.value(out).shape))
        return any(engine.gradient(node).any() for node in (a, b))
    except Exception:  # the learner's code, under a guess of ours
        return None


def has_idle_backward(engine: Engine) -> bool:
    """Return whether its backward pass runs and leaves zeros, with no switch that we may lack."""
    if engine.backward.name != "backward" or engine.backward.returns or not engine.is_scalar:
        return False
    held = getattr(engine.leaf(np.array(2.0)), "__dict__", {})
    has_switch = any(isinstance(value, bool) for value in held.values())
    return held.get("grad") == 0 and not has_switch and gives_gradients(engine) is False


def trials(engine: Engine, outline: Outline, seed: int) -> Iterator[OperatorTrial]:
    rng, files = np.random.default_rng(seed), outline.trees
    for case in cases(engine.kind, unary_functions(outline, engine.kind), engine.is_scalar):
        if issubclass(engine.kind, np.ndarray) and case.method not in outline.methods[engine.kind]:
            continue  # NumPy's own method, which knows nothing of gradients
        try:
            # As everywhere, a number is wrong only if it is so at two points.
            first = _trial(engine, case, rng, files)
            yield _trial(engine, case, rng, files) if first.problem else first
        except _RefusedError as refusal:
            error = refusal.__cause__
            yield OperatorTrial(
                case, "refused", error=error if isinstance(error, Exception) else None
            )


def _operands(engine: Engine, case: OperatorCase, rng: np.random.Generator) -> list[Array]:
    """Return values that lie far from 0 and from each other, where the kinks are."""
    found = []
    for shape in [()] * len(case.shapes) if engine.is_scalar else case.shapes:
        size = int(np.prod(shape))
        values = case.least + rng.uniform(0, 0.2) + 0.9 * rng.permutation(size) / size
        signs = (-1) ** (np.arange(size) * (case.signs == "mixed") + (case.signs == "negative"))
        found.append(np.reshape(values * signs, shape))
    return found


def _value(engine: Engine, case: OperatorCase, operands: list[Array]) -> Array:
    try:
        out = case.expression(*map(engine.leaf, operands))
        value = engine.value(out)
    except Exception as error:  # the learner's code, which need not offer everything
        raise _RefusedError from error
    if not isinstance(out, engine.kind) or not np.isfinite(value).all():
        raise _RefusedError
    return value


def _trial(
    engine: Engine, case: OperatorCase, rng: np.random.Generator, files: Container[str]
) -> OperatorTrial:
    operands, trial = _operands(engine, case, rng), OperatorTrial(case)
    with _lines(files, trial.forward):
        value = _value(engine, case, operands)
    if case.definition and not _is_close(value, np.asarray(case.definition(*operands))):
        trial.problem = "value"
        return trial
    if not np.array_equal(value, _value(engine, case, operands)):
        raise _RefusedError  # it draws random numbers
    upstream = rng.uniform(0.5, 2, value.shape)
    true = [_true(engine, case, operands, index, upstream) for index in range(len(operands))]
    if not case.definition and not true[0].any():
        raise _RefusedError  # it has no derivative to give, as an argmax has none
    for uses in (1, 2):
        leaves = [engine.leaf(operand) for operand in operands]
        try:
            out = case.expression(*leaves)
            out = out if uses == 1 else out + case.expression(*leaves)
            with _lines(files, trial.backward):
                engine.run_backward(out, upstream)
        except Exception as error:  # the learner's code
            trial.problem, trial.error = "raised", error
            return trial
        try:
            claimed = [engine.gradient(leaf) for leaf in leaves]
        except Exception:  # it keeps this gradient in a form that we cannot read
            raise _RefusedError from None
        if not case.definition and not claimed[0].any():
            raise _RefusedError  # it may be meant to cut the graph, or to pass a step by
        if case.expression is operator.pow and not claimed[1].any():
            claimed.pop()  # many engines take an exponent for a constant
        if wrong := [i for i, g in enumerate(claimed) if not _is_close(g, uses * true[i])]:
            trial.problem, trial.operand = "gradient" if uses == 1 else "overwritten", wrong[0]
            return trial
    return trial


def _true(
    engine: Engine, case: OperatorCase, operands: list[Array], index: int, upstream: Array
) -> Array:
    found = np.zeros(operands[index].shape)
    for place in np.ndindex(found.shape):
        for sign in (1, -1):
            moved = [np.array(operand) for operand in operands]
            moved[index][place] += sign * _STEP
            found[place] += sign * np.sum(_value(engine, case, moved) * upstream) / (2 * _STEP)
    return found


def _is_close(claimed: Array, true: Array) -> bool:
    if claimed.size != true.size:
        return not claimed.any() and not true.any()
    return bool(
        np.abs(claimed.ravel() - true.ravel()).max() <= _TOLERANCE * max(np.abs(true).max(), 0.1)
    )


def _lines(files: Container[str], found: list[Caller]) -> AbstractContextManager[None]:
    def trace(frame: FrameType, event: str, argument: object) -> Any:
        if frame.f_code.co_filename not in files:
            return None
        found.append((frame.f_code.co_filename, frame.f_lineno))
        return trace

    return traced_by(trace)
