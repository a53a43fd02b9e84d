"""Find each parameter's gradient among the recorded values, by comparing them with the true one."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shapecheck.checks.flow import Flow, descendants
from shapecheck.checks.roles import Parameter
from shapecheck.gradients.fitting import Fit, fit, fit_either_way, fit_with_decay
from shapecheck.recording.derivatives import SAME_ELEMENTS
from shapecheck.recording.nodes import Array, Node, ancestors, in_order
from shapecheck.recording.replay import Replay

# What an optimiser is made of: each element of the result comes from the same one of the operands.
ELEMENTWISE = SAME_ELEMENTS | frozenset(
    [
        "add",
        "sub",
        "mul",
        "truediv",
        "neg",
        "pow",
        "square",
        "sqrt",
        "abs",
        "sign",
        "clip",
        "maximum",
        "minimum",
        "where",
        "assign",
        "view",
    ]
)
_ROUNDING = 1e-11
_MOST_CANDIDATES = 60
_NEGLIGIBLE = 1e-3  # of the tolerance: a true gradient this far below its terms is zero


@dataclass(frozen=True, eq=False)
class Match:
    """One parameter's gradient beside the true one."""

    parameter: Parameter
    true: Array
    claimed: Node | None  # the value that is closest to being its gradient
    error: float
    chain: tuple[tuple[Node, float], ...] = ()  # the values that are multiples of the true gradient
    net: float | None = None  # the parameter's change, as such a multiple
    decay: float = 0.0  # the multiple of the weights that `claimed` has besides
    is_right: bool = False
    is_idle: bool = False  # the objective does not depend on it here, so nothing is shown

    @property
    def is_one_number(self) -> bool:
        """Whether its elements are one number, or that and its negative as for two classes' biases.

        Such a gradient is a multiple of many other values, and even of Adam's step.
        """
        sizes = np.abs(self.true).ravel()
        return sizes.size <= 2 and bool(np.allclose(sizes, sizes[:1], atol=0))


class Matcher:
    def __init__(
        self, flow: Flow, replay: Replay, true: dict[Node, Array], tolerance: float
    ) -> None:
        self.flow, self.replay, self.true, self.tolerance = flow, replay, true, tolerance
        self.forward = ancestors(true, flow.reach.__contains__) - flow.alone

    def matches(self, has_cost: bool = True) -> list[Match]:
        """Return each parameter's match. With no cost to lack it, a gradient may hold a penalty."""
        if (claims := self.flow.step.gradients) is not None:
            return self._of_claims([n if has_cost else self._without_penalty(n) for n in claims])
        candidates = {p: list(self._candidates(p)) for p in self.flow.parameters}
        self.replay.compute([*self.flow.results, *(n for ns in candidates.values() for n in ns)])
        return [self._of_update(parameter, nodes) for parameter, nodes in candidates.items()]

    def _without_penalty(self, node: Node) -> Node:
        others = [parent for parent in node.parents if parent not in self.flow.alone]
        is_sum = node.name == "add" and len(node.parents) == 2 and len(others) == 1
        return (
            self._without_penalty(others[0]) if is_sum and others[0].shape == node.shape else node
        )

    def _true(self, parameter: Parameter) -> Array:
        """Return the true gradient, with zeros where its terms cancel up to rounding."""
        true = self.true.get(parameter.before, np.zeros(parameter.before.shape))
        terms = max(np.abs(self.true.get(r.node, 0)).max(initial=0) for r in parameter.reads[:8])
        is_zero = np.abs(true).max(initial=0) <= _NEGLIGIBLE * self.tolerance * terms
        return np.zeros(true.shape) if is_zero else true

    def _candidates(self, parameter: Parameter) -> Iterator[Node]:
        """Yield the values of the parameter's size that flow elementwise into its update."""
        size, flow = parameter.before.size, self.flow
        waiting = [parameter.after] if parameter.after else []
        seen = set(waiting)
        for node in waiting:
            if node is not parameter.after:
                yield node
            if node.name in ELEMENTWISE and len(waiting) < _MOST_CANDIDATES:
                for parent in node.parents:
                    is_new = parent not in seen and parent not in flow.alone
                    if is_new and parent in flow.reach and parent not in self.forward:
                        seen.add(parent)
                        waiting += [parent] if parent.size == size and parent.is_float else []

    @cached_property
    def _totals(self) -> set[Node]:
        """Return the numbers that sum up arrays, as a norm does and one output's error does not."""
        numbers = in_order(n for n in self.flow.used if n.size == 1 and n not in self.forward)
        sums = (n for n in numbers if n.name != "getitem" and any(p.size > 1 for p in n.parents))
        return descendants(sums, numbers)

    def _is_only_way(self, node: Node, parameter: Parameter) -> bool:
        """Return whether the update knows of the examples through this value alone."""
        flow = self.flow

        def is_between(each: Node) -> bool:
            is_scale = each.size == 1 < parameter.before.size and each in self._totals
            return each is not node and each in flow.reach and not is_scale

        assert parameter.after is not None
        found, waiting = set[Node](), [parameter.after]
        while waiting:
            if (each := waiting.pop()) in self.forward:
                return False
            new = {parent for parent in each.parents if is_between(parent)} - found
            found |= new
            waiting += new
        return True

    def _fits(self, nodes: list[Node], true: Array) -> dict[Node, Fit]:
        return {node: fit_either_way(self.replay.array(node), true) for node in nodes}

    def _of_update(self, parameter: Parameter, candidates: list[Node]) -> Match:
        assert parameter.after is not None
        true, before = self._true(parameter), self.replay.array(parameter.before)
        fits = self._fits(candidates, true)
        after = self.replay.array(parameter.after)
        change = after - before if after.shape == before.shape else None
        if not true.any():
            return self._of_flat(parameter, candidates, change)
        # A small L2 term is within the tolerance, and still tells the gradient from its first part.
        best = min((found.error for found in fits.values()), default=0)
        limit = min(self.tolerance, max(3 * best, _ROUNDING))
        close = [node for node in in_order(fits) if fits[node].error <= limit]
        chain = tuple((n, fits[n].factor) for n in close if self._is_only_way(n, parameter))
        net = Fit(0.0, 1.0) if change is None else fit(change, true)
        net_factor = net.factor if net.error <= self.tolerance else None
        if chain or net_factor is not None:
            error = fits[chain[0][0]].error if chain else net.error
            claimed = chain[0][0] if chain else parameter.after
            return Match(parameter, true, claimed, error, chain, net_factor, is_right=True)
        if change is not None:
            found, decay = fit_with_decay(change, true, before)
            if found.error <= self.tolerance:
                node = min(fits, key=lambda n: n.index, default=parameter.after)
                return Match(parameter, true, node, found.error, (), found.factor, decay, True)
        ways = [node for node in fits if self._is_only_way(node, parameter)]
        claimed = min(ways, key=lambda node: node.index, default=parameter.after)
        return Match(parameter, true, claimed, min([net.error, *(fits[n].error for n in ways)]))

    def _of_flat(self, parameter: Parameter, nodes: list[Node], change: Array | None) -> Match:
        """Return the match where the true gradient is zero, as for a bias before a batch norm."""
        true = np.zeros(parameter.before.shape)
        largest = max(np.abs(g).max(initial=0) for g in self.true.values())
        values = [*map(self.replay.array, nodes), *([] if nodes else [change])]
        sizes = [np.abs(value).max(initial=0) for value in values if value is not None]
        is_zero = bool(min(sizes, default=0) <= _NEGLIGIBLE * self.tolerance * largest)
        claimed = min(nodes, key=lambda node: node.index, default=parameter.after)
        return Match(
            parameter, true, claimed, float(not is_zero), is_right=is_zero, is_idle=is_zero
        )

    def _of_claims(self, gradients: list[Node]) -> list[Match]:
        self.replay.compute(gradients)
        reached = [p for p in self.flow.parameters if p.before in self.true]
        found: dict[Parameter, Match] = {}
        for parameter in sorted(reached, key=lambda p: -p.before.size):
            true = self._true(parameter)
            same_size = [node for node in gradients if node.size == true.size]
            if not true.any() and same_size:
                found[parameter] = self._of_flat(parameter, same_size, None)
                continue
            fits = self._fits(same_size, true)
            close = [node for node in fits if fits[node].error <= self.tolerance]
            if close:
                node = min(close, key=lambda node: abs(abs(fits[node].factor) - 1))
                chain = ((node, fits[node].factor),)
                found[parameter] = Match(
                    parameter, true, node, fits[node].error, chain, is_right=True
                )
                gradients.remove(node)
        for parameter in reached:
            if parameter not in found:
                found[parameter] = self._nearest(parameter, gradients)
        return [found[parameter] for parameter in reached]

    def _nearest(self, parameter: Parameter, gradients: list[Node]) -> Match:
        """Return the wrong gradient that is left for a parameter, and take it from the list."""
        true = self._true(parameter)
        floats = [node for node in gradients if node.is_float]
        fits = self._fits([node for node in floats if node.size == true.size], true)
        errors = dict.fromkeys(floats, 2.0) if len(gradients) <= len(self.flow.bits) else {}
        errors |= {node: found.error for node, found in fits.items()}
        if not errors:
            return Match(parameter, true, None, 1.0)
        node = min(errors, key=lambda node: (node.shape != true.shape, errors[node]))
        gradients.remove(node)
        return Match(parameter, true, node, min(errors[node], 1.0))
