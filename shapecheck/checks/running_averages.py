"""Batch norm after a long training on one batch: testing must then give what training gives."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from shapecheck.drivers.pairs.finding import FunctionPair
from shapecheck.drivers.pairs.offers import TESTING, strings_in
from shapecheck.gradients.pairs.calls import PairCall
from shapecheck.gradients.pairs.properties import ForwardFault
from shapecheck.gradients.pairs.results import attributes_of, newly_set, stored_output
from shapecheck.source.syntax import identifier

_CALLS = 200  # in each half: enough for a momentum of 0.98
_SETTLED, _MOST_DIFFERENCE = 0.03, 0.3  # an unbiased variance of five examples makes 0.11
_ROUNDING = 1e-9
_MODE = re.compile(r"train|test|eval|infer|^mode$|phase")


def keeps_averages(pair: FunctionPair) -> bool:
    return bool(re.search(r"batch ?norm|\bbn\b", pair.words))


def fault_in_testing(pair: FunctionPair, call: PairCall, main: str) -> ForwardFault | None:
    """Return what is wrong with the averages that it tests with. It uses up the call."""
    arguments = dict(call.arguments)
    arguments[main] = 3 * arguments[main] + 2  # far from where the averages start
    switches = list(_switches(pair, call, arguments))
    if len(switches) != 1:
        return None
    ((holder, key, testing),) = switches
    training, x = holder[key], arguments[main]

    def tested_after(*batches: np.ndarray) -> np.ndarray:
        for batch in batches:
            _output(call, arguments, main, batch)
        holder[key] = testing
        tested = _output(call, arguments, main, x)
        holder[key] = training
        return tested

    try:
        early, late = (tested_after(*[x] * _CALLS) for _ in range(2))
        usual = _output(call, arguments, main, x)
        moved, back = tested_after(-2 * x), tested_after(x)
    except Exception:  # the learner's code, which need not have a mode for testing
        return None
    if any(output.shape != usual.shape for output in (early, late, moved, back)):
        return None
    drift, gap, move, trace = (
        np.linalg.norm(late - other) / np.linalg.norm(usual)
        for other in (early, usual, moved, back)
    )
    if drift < _SETTLED and gap > _MOST_DIFFERENCE:
        return ForwardFault("running-average")
    is_last_batch = move > _MOST_DIFFERENCE and trace < _ROUNDING
    name = is_last_batch and _momentum(pair, call, arguments)
    return ForwardFault("forgetful-average", name) if name else None


def _momentum(pair: FunctionPair, call: PairCall, arguments: dict[str, Any]) -> str | None:
    """Return the name of a share between 0 and 1, which the forward pass takes from 1."""
    defaults = {parameter.name: parameter.default for parameter in pair.forward.parameters}
    values = attributes_of(call.forward) | defaults | arguments
    for node in (node for function in pair.forward.own_reach for node in function.nodes):
        match node:
            case ast.BinOp(ast.Constant(1), ast.Sub(), share):
                value = values.get(name := identifier(share) or "")
                if isinstance(value, float) and 0 < value < 1:
                    return name
    return None


def _switches(
    pair: FunctionPair, call: PairCall, arguments: dict[str, Any]
) -> Iterator[tuple[dict[str, Any], str, Any]]:
    """Yield each argument, key or attribute that sets the mode, with its value for testing."""
    for parameter in pair.forward.parameters:
        if _MODE.search(parameter.name):
            arguments.setdefault(parameter.name, parameter.default)
    attributes = attributes_of(call.forward)
    for holder in (arguments, *(x for x in arguments.values() if isinstance(x, dict)), attributes):
        for key, value in holder.items():
            is_read = holder is not attributes or any(key in f.attributes for f in pair.functions)
            if not _MODE.search(str(key)) or not is_read or "trainable" in key:
                continue
            if isinstance(value, bool):
                yield holder, key, not value
            elif isinstance(value, str):
                yield holder, key, next(filter(TESTING.search, strings_in(pair.functions)), "test")


def _output(call: PairCall, arguments: dict[str, Any], main: str, x: np.ndarray) -> np.ndarray:
    attributes = attributes_of(call.forward)
    before = dict(attributes)
    result = call.forward(**arguments | {main: x.copy()})
    parts = stored_output(newly_set(attributes, before)) if result is None else result
    return np.array(parts[0] if isinstance(parts, tuple | list) else parts, dtype=float)
