"""Which values of one step depend on which of its parameters."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

from shapecheck.checks.roles import Parameter, Read, Step
from shapecheck.checks.versions import is_self_assignment, meets_list
from shapecheck.recording.nodes import PRODUCTS, Node, ancestors, in_order


def descendants(seeds: Iterable[Node], nodes: Iterable[Node]) -> set[Node]:
    """Return the seeds and all that comes from them, through `nodes` in the order of the tape."""
    found = set(seeds)
    for node in nodes:
        if not found.isdisjoint(node.parents):
            found.add(node)
    return found


class Flow:
    def __init__(self, step: Step) -> None:
        self.step, self.parameters = step, step.parameters
        self.bits = {p.before: 1 << index for index, p in enumerate(step.parameters)}
        self.reach: dict[Node, int] = dict(self.bits)  # only of nodes that a parameter reaches
        self.alone: set[Node] = set(self.bits)  # made of parameters and plain numbers only
        self.updated: dict[Node, Parameter] = {}  # versions of a parameter after its update
        self.late_reads: list[Read] = []  # of those versions
        written = {
            node: p
            for p in step.parameters
            for node in p.updates
            if node is p.after or node.name == "assign" or _replaces(node, p)
        }
        self.nodes = step.nodes[: step.end]
        for node in self.nodes[min(node.index for node in self.bits) :]:
            if node not in self.bits:
                self._follow(node, written.get(node))

    def _follow(self, node: Node, written: Parameter | None) -> None:
        reach = 0
        for parent in node.parents:
            reach |= self.reach.get(parent, 0)
        if reach:
            self.reach[node] = reach
            if all(parent in self.alone for parent in node.parents) and not meets_list(node):
                self.alone.add(node)
        late = [parent for parent in node.parents if parent in self.updated]
        if written or (late and (len(late) == len(node.parents) or node.name == "getitem")):
            self.updated[node] = written or self.updated[late[0]]
        elif late:
            self.late_reads += [Read(node, parent) for parent in late]

    def is_live(self, node: Node) -> bool:
        """Return whether it depends on the parameters as they were before the update."""
        return node in self.reach and node not in self.updated

    @cached_property
    def results(self) -> list[Node]:
        """Return what the step comes to: the new parameters, or the claimed gradients."""
        return list(self.step.gradients or [p.after for p in self.parameters if p.after])

    @cached_property
    def used(self) -> set[Node]:
        """Return all that the results come from: most of both passes."""
        return ancestors(self.results, self.reach.__contains__)

    @cached_property
    def after_update(self) -> set[Node]:
        """Return what the new parameters go into, as when a cost is measured again."""
        products = {read.node for read in self.late_reads if read.node.name in PRODUCTS}
        return descendants(products, in_order(self.reach)) if products else products

    @cached_property
    def forward_reads(self) -> set[Node]:
        found = {read.node for parameter in self.parameters for read in parameter.reads}
        joined = found & self.alone  # such as weights and their bias, which a product then reads
        for node in self.nodes[min((node.index for node in joined), default=len(self.nodes)) :]:
            if met := joined.intersection(node.parents):
                if node in self.alone:
                    joined.add(node)
                elif node.name in PRODUCTS:
                    found.add(node)
                    joined -= ancestors(met, joined.__contains__)
        return found

    @cached_property
    def backward(self) -> set[Node]:
        """Return the values that hold a parameter's gradient or an error that has passed it."""
        return descendants(filter(self._is_reverse, self.reach), in_order(self.reach))

    def _is_reverse(self, node: Node) -> bool:
        """Return whether it multiplies an error by a layer's weights, or by that layer's input."""
        if node.name not in PRODUCTS or node in self.forward_reads or node in self.alone:
            return False
        if any(parent in self.alone for parent in node.parents):
            return True
        return node in self.used and any(node.size == p.before.size > 1 for p in self.parameters)


def _replaces(update: Node, parameter: Parameter) -> bool:
    """Return whether it is `W -= step` itself, and not a sum such as `dW += decay * W`."""
    old = update.parents[0]
    return is_self_assignment(update) and (
        old is parameter.before or (old in parameter.updates and old.site is update.site)
    )
