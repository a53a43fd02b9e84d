"""How far a backward pass carries the error back through time."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from shapecheck.checks.comparison import Comparison
from shapecheck.checks.flow import Flow, descendants
from shapecheck.checks.roles import Parameter
from shapecheck.recording.nodes import PRODUCTS, Node, in_order


class Recurrence(NamedTuple):
    """Weights that multiply what they have helped to make in the time step before."""

    weights: Parameter
    sequences: int
    reads: int
    carries: list[Node]  # the products that send an error back through them
    used: int  # how often the most used of those lines leads to an update

    @property
    def is_truncated(self) -> bool:
        """Return whether each error goes back some steps, and neither one nor all of them."""
        steps, count = self.reads // self.sequences, self.used / self.sequences
        return 2 <= count < steps - 2 or steps < count < steps * (steps - 1) / 2


def recurrence(flow: Flow, comparison: Comparison) -> Recurrence | None:
    """Return the first weights with a wrong gradient that are recurrent."""
    for match in comparison.wrong:
        reads = {r.node for r in match.parameter.reads if r.node in comparison.true}
        if len(reads) < 3 or any(node.name not in PRODUCTS for node in reads):
            continue
        later = descendants(reads, in_order(flow.reach))
        sequences = sum(later.isdisjoint(node.parents) for node in reads)  # their first steps
        if sequences * 3 > len(reads):
            continue
        bit = flow.bits[match.parameter.before]
        carries = [
            node
            for node in in_order(flow.reach)
            if node.name in PRODUCTS
            and node not in comparison.true
            and node not in flow.after_update
            if any(parent in flow.alone and flow.reach[parent] == bit for parent in node.parents)
            if node.site is not match.parameter.reads[0].node.site
        ]
        used = Counter(node.site for node in carries if node in flow.used)
        return Recurrence(
            match.parameter, sequences, len(reads), carries, max(used.values(), default=0)
        )
    return None
