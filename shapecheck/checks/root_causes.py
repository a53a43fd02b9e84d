"""Slips that explain a step's errors better than the numbers do. Alone, they prove nothing."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

import numpy as np

from shapecheck.checks.faults import Fault
from shapecheck.checks.judgement import Judgement
from shapecheck.recording.nodes import PRODUCTS, Node, in_order

_OF_SIZE = {"stale-gradient", "wrong-factor", "missing-average", "extra-average"}
_OF_LABELS = {"wrong-cost", "cost-mismatch", "wrong-gradient", "wrong-sign"}


def with_root_cause(judgement: Judgement) -> list[Fault]:
    """Return its faults, with one slip in the place of the errors if that causes them all."""
    rules = {fault.rule for fault in judgement.errors}
    slips = chain(
        _repeated_updates(judgement) if rules and rules <= _OF_SIZE else (),
        wrapped_integers(judgement) if rules and rules <= _OF_LABELS else (),
    )
    if slip := next(slips, None):
        return [*(fault for fault in judgement.faults if fault.severity != "error"), slip]
    return judgement.faults


def _repeated_updates(judgement: Judgement) -> Iterator[Fault]:
    """Yield each update that moves a parameter by the very gradient that an earlier one has."""
    applied: dict[tuple[Node, Node], Node] = {}
    for parameter in (p for step in judgement.training.steps for p in step.parameters):
        for update in (node for node in parameter.updates if node.name in ("add", "sub")):
            change = update.parents[-1]
            while change.name in ("mul", "truediv", "neg") and len(change.parents) == 1:
                change = change.parents[0]
            is_gradient = change in judgement.flow.used and change not in judgement.flow.alone
            if is_gradient and applied.setdefault((parameter.origin, change), update) is not update:
                yield Fault("repeated-update", "update", update, (parameter,))


def wrapped_integers(judgement: Judgement) -> Iterator[Fault]:
    """Yield each unsigned array that has gone below 0, and then meets the network's output."""
    flow, comparison = judgement.flow, judgement.comparison
    if comparison is None:
        return
    users = (node for node in flow.used | comparison.true.keys() if node.name not in PRODUCTS)
    for node in in_order({p for user in users for p in user.parents if not p.is_float}):
        if node.name in ("neg", "sub") and np.asarray(comparison.replay[node]).dtype.kind == "u":
            operands = (comparison.replay.array(a) if type(a) is Node else a for a in node.args)
            if node.function and np.any(node.function(*operands) < 0):  # as floats, they can
                is_backward = any(node in user.parents for user in flow.used)
                yield Fault("wrap-around", "backward" if is_backward else "cost", node)
