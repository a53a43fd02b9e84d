"""Find where the backward pass first goes wrong.

A value that is a multiple of a true adjoint clears all that it comes from. What lies between the
last such value and a wrong gradient is suspect.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Literal, NamedTuple

import numpy as np

from shapecheck.checks.comparison import Comparison
from shapecheck.checks.flow import Flow
from shapecheck.checks.matching import Match
from shapecheck.checks.rates import is_same
from shapecheck.gradients.fitting import fit, fit_either_way
from shapecheck.recording.adjoints import adjoints
from shapecheck.recording.derivatives import SAME_ELEMENTS
from shapecheck.recording.nodes import Array, CodePlace, Node, ancestors, in_order

_MOST_COMPARED = 1500  # values of each pass
_MOST_DESCRIBED = 40
_MOST_SHARES = 64  # of one gradient
_SURE_SIGNS = 12  # fewer may agree by chance
_PROJECTIONS = 6
_LOOSE = 1e-3  # an epsilon blurs an adjoint by less


class Right(NamedTuple):
    """A value of the backward pass that is a multiple of the adjoint of a forward value."""

    forward: Node
    factor: float


class Wrong(NamedTuple):
    """The first value after a right one that is no adjoint."""

    node: Node
    difference: Literal["unmasked", "masked", "rescaled", "other"]


@dataclass(frozen=True)
class Location:
    suspects: tuple[Node, ...]  # the likeliest first
    last_right: Node | None = None
    due: Node | None = None  # the forward value whose adjoint `last_right` is
    first_wrong: Wrong | None = None
    lacks_derivative: bool = False  # `last_right` goes on as if there were no activation
    undone: tuple[Node, ...] = ()  # the forward steps that the suspects are meant to undo


class Locator:
    def __init__(self, flow: Flow, comparison: Comparison) -> None:
        self.flow, self.comparison = flow, comparison
        self.forward = ancestors(comparison.objective.nodes, flow.reach.__contains__)
        self.backward = in_order(flow.used - self.forward - flow.alone - flow.updated.keys())

    @cached_property
    def right(self) -> dict[Node, Right]:
        replay, true = self.comparison.replay, self.comparison.true
        claimed = [n for n in self.backward if n.is_float and n.size > 1 and n.name != "assign"]
        claimed += [n for n in self._last_writes() if n.size > 1]
        claimed = (
            claimed[: _MOST_COMPARED // 2] + claimed[_MOST_COMPARED // 2 :][-_MOST_COMPARED // 2 :]
        )
        replay.compute(claimed)
        wholes = [(node, true[node]) for node in in_order(true)[-4 * _MOST_COMPARED :]]
        by_size: dict[int, list[tuple[Node, Array]]] = {}
        for node, adjoint in (*wholes, *self._shares()):
            if node.size > 1 and adjoint.any():
                by_size.setdefault(node.size, []).append((node, adjoint))
        fingerprints = {
            size: np.array([_fingerprint(a) for _, a in each]) for size, each in by_size.items()
        }
        found = {}
        for node in claimed:
            if node.size in fingerprints:
                value = replay.array(node)
                alike = np.max(
                    [abs(fingerprints[node.size] @ _fingerprint(v)) for v in (value, value.T)], 0
                )
                # Of several with one adjoint, such as a product and its sum with a bias, the first.
                for index in np.flatnonzero(alike > 1 - _LOOSE)[:4]:
                    due, adjoint = by_size[node.size][index]
                    factor, error = fit_either_way(value, adjoint)
                    if error < _LOOSE and factor:
                        found[node] = Right(due, factor)
                        break
        return found

    def _shares(self) -> Iterator[tuple[Node, Array]]:
        """Yield the part of a wrong gradient that is due from each example or time step."""
        replay, true = self.comparison.replay, self.comparison.true
        for match in self.comparison.wrong:
            reads = [read for read in match.parameter.reads if read.node in true]
            for node, operand in reads if 1 < len(reads) <= _MOST_SHARES else ():
                share = adjoints(replay, {node: true[node]}, {node, operand}.__contains__)
                yield from [(operand, share[operand])] if operand in share else []

    def one_share(self, match: Match) -> tuple[Node, ...]:
        """Return the lines that hand it on, if a gradient is only what is due from one use."""
        end = match.claimed
        right = self.right.get(end) if end else None
        reads = [read for read in match.parameter.reads if read.node in self.comparison.true]
        if not end or not right or len(reads) < 2 or end.name == "add":
            return ()
        if not any(right.forward in (*read, *read.node.parents) for read in reads):
            return ()
        later = self.behind(match.parameter.after or end)
        same = (n for n in later if n.index > end.index and self.right.get(n) == right)
        return (*[node for node in same if node.callers == end.callers and node.count][:1], end)

    def _last_writes(self) -> set[Node]:
        """Return the arrays that were filled piece by piece, each as it is when it is used."""
        whole = (n for n in self.backward if n.name not in ("assign", "getitem", "view"))
        return {p for node in whole for p in node.parents if p.name == "assign" and p.is_float}

    def not_undone(self, sound: Iterable[Node]) -> tuple[Node, ...]:
        """Return the forward steps that no right value has gone back through, the latest first.

        `sound` has the parameters whose gradients are right.
        """
        first = min(self.right, key=lambda node: node.index, default=None)
        cleared = set(sound) | {
            right.forward
            for right in self.right.values()
            if first and is_same(right.factor, self.right[first].factor)
            if right.forward not in self.flow.alone  # one share of a gradient clears nothing
        }
        passed, open_ways = set[tuple[CodePlace, int]](), dict[tuple[CodePlace, int], Node]()
        for node in in_order(self.forward):
            for side, parent in enumerate(node.parents):
                if parent in cleared:
                    cleared.add(node)
                    passed.add((node.site, side))
                elif parent in self.forward and parent.is_float:
                    open_ways[node.site, side] = node
        nodes = {node for way, node in open_ways.items() if way not in passed and _computes(node)}
        return tuple(in_order(nodes)[::-1])

    def behind(self, node: Node) -> list[Node]:
        """Return the backward pass as far as it leads to a node."""
        flow = self.flow

        def is_backward(each: Node) -> bool:
            is_parameter = each in flow.updated and each is not node
            return each in flow.reach and each not in self.forward and not is_parameter

        return in_order(ancestors([node], is_backward))

    def of_wrong(self, match: Match) -> Location:
        """Return the suspects for a gradient that is no multiple of the true one."""
        end = match.claimed or match.parameter.reads[0].node
        path = [node for node in self.behind(end) if node not in self.flow.alone] or [end]
        right = [node for node in path if node in self.right and node is not end]
        cleared = ancestors(right, lambda node: node not in self.forward)
        open_nodes = [node for node in path if node not in cleared] or [end]
        tainted = set(right)
        for node in open_nodes:
            if not tainted.isdisjoint(node.parents):
                tainted.add(node)
        after = [node for node in open_nodes if node in tainted and _computes(node)]
        if not after:
            computing = [node for node in open_nodes if _computes(node)] or [end]
            moved = [n for n in computing[0].parents if n in open_nodes]
            return Location((computing[0], *moved, *computing[1:]))
        if len({node.site for node in after}) < len(after):
            # One round's share of a gradient is no adjoint, even where it is right.
            after.sort(key=lambda node: node.size == end.size)
        first = after[0]
        last = max(ancestors([first], tainted.__contains__) & set(right), key=lambda n: n.index)
        beside = [n for n in open_nodes[::-1] if n not in tainted and _computes(n)]
        factors = [
            n for n in beside if n in ancestors([first], lambda each: each not in self.forward)
        ]
        moved = [n for n in first.parents if n in open_nodes]  # a line may only pass a value on
        ranked = [first, *factors, *moved, *after[1:], last, *beside]
        due = self.right[last].forward
        if idle := self._idle_mask(last):
            mask, error = idle
            return Location(tuple(dict.fromkeys([mask, *ranked])), error, self.right[error].forward)
        return Location(tuple(dict.fromkeys(ranked)), last, due, self._wrong(after))

    def _idle_mask(self, last: Node) -> tuple[Node, Node] | None:
        """Return a mask that lets everything through, and the error that it multiplies.

        The product is still an adjoint, but only since it has done nothing.
        """
        replay = self.comparison.replay
        run = ancestors([last], lambda node: node in self.right and node.size == last.size)
        for node in in_order(node for node in run if node.name in ("mul", "multiply")):
            errors = [parent for parent in node.parents if parent in self.right]
            masks = (p for p in node.parents if p in self.flow.reach and p not in self.right)
            for mask in masks if errors else ():
                if mask.size > 1 and (replay.array(mask) == 1).all():
                    return mask, errors[0]
        return None

    def _wrong(self, after: list[Node]) -> Wrong:
        """Return the result of the first statement among some nodes, beside the true adjoints."""
        node = [each for each in after if each.site.statement is after[0].site.statement][-1]
        value = self.comparison.replay.array(node)
        alike = (true for true in self.comparison.true.values() if true.shape == value.shape)
        for true in islice(alike, _MOST_DESCRIBED) if value.size > 3 else ():
            both = (true != 0) & (value != 0)
            if both.sum() > 1 and not both.all() and fit(value[both], true[both]).error < _LOOSE:
                return Wrong(node, "unmasked" if value[~both].any() else "masked")
            if both.sum() >= _SURE_SIGNS and (value[both] * true[both] > 0).all():
                return Wrong(node, "rescaled")
        return Wrong(node, "other")

    def of_factor(self, match: Match, usual: Match | None) -> Location:
        """Return the suspects for a gradient whose factor is not that of `usual`."""
        chain = [node for node, _ in match.chain]
        end = chain[0] if chain else match.claimed or match.parameter.reads[0].node
        own = [n for n in self.behind(end) if n in self.right and n not in chain]
        own = [n for n in own if self.right[n].forward not in self.flow.alone]
        shared = set(self.behind(usual.claimed)) if usual and usual.claimed else set()
        start = [node for node in own if node in shared][-1:] if usual else own[:1]
        changed = None
        if start and not is_same(self.right[own[-1]].factor, self.right[start[0]].factor):
            last = self.right[own[-1]].factor
            later = [node for node in own if node.index > start[0].index]
            changed = next(node for node in later if is_same(self.right[node].factor, last))
        elif start and not usual and not is_same(self.right[start[0]].factor, 1):
            changed = start[0]
        elif (
            usual and match.chain and usual.chain and is_same(match.chain[0][1], usual.chain[0][1])
        ):
            scaled = (n for n, f in match.chain if not any(is_same(f, g) for _, g in usual.chain))
            changed = next(
                scaled, match.parameter.after if len(chain) >= len(usual.chain) else None
            )
        ranked = [changed, *chain[:1], *chain[1:], match.parameter.after, *own[::-1], end]
        return Location(tuple(dict.fromkeys(node for node in ranked if node)))


def after_lines(nodes: tuple[Node, ...], count: int) -> int:
    """Return how many of the first nodes lie within so many statements."""
    seen = set()
    for place, node in enumerate(nodes):
        seen.add(node.site.statement)
        if len(seen) > count:
            return place
    return len(nodes)


def _computes(node: Node) -> bool:
    return node.name not in SAME_ELEMENTS and node.name not in ("view", "getitem")


def _fingerprint(value: Array) -> Array:
    """Return a few projections of an array, scaled to length 1, which its multiples share."""
    flat = value.ravel()
    rows = -(-flat.size // 1024)
    folded = np.resize(flat, (rows, 1024)).sum(0) if flat.size > 1024 else flat
    projected = _DIRECTIONS[:, : folded.size] @ (folded / (np.abs(folded).max() or 1))
    return np.asarray(np.nan_to_num(projected / (np.linalg.norm(projected) or 1)))


_DIRECTIONS = np.random.default_rng(0).normal(size=(_PROJECTIONS, 1024))
