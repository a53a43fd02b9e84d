"""Batch norm after a long training on one batch: testing must then give what training gives."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from shapecheck.drivers.pairs.finding import FunctionPair
from shapecheck.drivers.pairs.offers import TESTING, strings_in
from shapecheck.gradients.pairs.calls import PairCall
from shapecheck.gradients.pairs.results import attributes_of, newly_set, stored_output

_CALLS = 200  # in each half: enough for a momentum of 0.98
_SETTLED, _MOST_DIFFERENCE = 0.03, 0.3  # an unbiased variance of five examples makes 0.11
_MODE = re.compile(r"train|test|eval|infer|^mode$|phase")


def keeps_averages(pair: FunctionPair) -> bool:
    return bool(re.search(r"batch ?norm|\bbn\b", pair.words))


def differs_in_testing(pair: FunctionPair, call: PairCall, main: str) -> bool:
    """Return whether its output in testing stays far from that in training. It uses up the call."""
    arguments = dict(call.arguments)
    arguments[main] = 3 * arguments[main] + 2  # far from where the averages start
    switches = list(_switches(pair, call, arguments))
    if len(switches) != 1:
        return False
    ((holder, key, testing),) = switches
    training, outputs = holder[key], []
    try:
        for _ in range(2):
            usual = [_output(call, arguments, main) for _ in range(_CALLS)][-1]
            holder[key] = testing
            outputs.append(_output(call, arguments, main))
            holder[key] = training
    except Exception:  # the learner's code, which need not have a mode for testing
        return False
    if any(output.shape != usual.shape for output in outputs):
        return False
    drift, gap = (
        np.linalg.norm(outputs[1] - x) / np.linalg.norm(usual) for x in (outputs[0], usual)
    )
    return bool(drift < _SETTLED and gap > _MOST_DIFFERENCE)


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


def _output(call: PairCall, arguments: dict[str, Any], main: str) -> np.ndarray:
    attributes = attributes_of(call.forward)
    before = dict(attributes)
    result = call.forward(**arguments | {main: arguments[main].copy()})
    parts = stored_output(newly_set(attributes, before)) if result is None else result
    return np.array(parts[0] if isinstance(parts, tuple | list) else parts, dtype=float)
