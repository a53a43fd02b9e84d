"""Labels that meet the outputs as an index: `-1 / P[rows, y]` starts the backward pass."""

from __future__ import annotations

import numpy as np

from shapecheck.checks.flow import Flow
from shapecheck.checks.objectives import Pair, is_normalised
from shapecheck.learning.taps import picked_divisor
from shapecheck.recording.nodes import Array, in_order
from shapecheck.recording.replay import Replay


class Pick(Pair):
    """Its node picks each example's true class from the probabilities. `labels` is the index."""

    def values(self, replay: Replay) -> tuple[Array, Array]:
        outputs = replay.array(self.output)
        labels = np.zeros(outputs.shape)
        labels[replay.arguments(self.node)[0][1]] = 1
        return outputs, labels


def picks(flow: Flow) -> tuple[Pair, ...]:
    """Return the first place that picks so, with its pair for every example."""
    divisors = {picked_divisor(node.site.node) for node in flow.used}
    replay = Replay(flow.nodes)
    found = [
        Pick(node.parents[0], node, node.args[1])
        for node in in_order(flow.used)
        if node.name == "getitem" and node.site.node in divisors
        if is_normalised(replay.array(node.parents[0]))
    ]
    return tuple(pair for pair in found if pair.node.site is found[0].node.site)
