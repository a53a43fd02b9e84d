"""Find the networks on a tape, with the parameters of each of their steps."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from shapecheck.checks.flow import descendants
from shapecheck.checks.roles import Parameter, Read, Step
from shapecheck.checks.versions import (
    KEEP_VERSION,
    VersionedArray,
    VersionTracker,
    is_self_assignment,
)
from shapecheck.recording.nodes import PRODUCTS, Node

MADE = ("random", "zeros", "ones", "full", "zeros_like")  # as against data that is loaded
_FIRST_SOURCES = 16  # the first layer's weights are among them
_MOST_RECENT = 200


class UpdateFinder(VersionTracker):
    def starts_over(self, start: int, times: int) -> bool:
        """Return whether so many arrays that were made since a node have had one step each."""
        if self.lead is None or len(self.lead.starts) > 1:
            return False
        made = [s for s in self.sources[-_MOST_RECENT:] if s.updates and s.origin.index >= start]
        return len(made) >= times and any(source.origin.name == "random" for source in made)

    def is_nudging(self, start: int, times: int) -> bool:
        """Return whether weights have been nudged and read so often since a node."""
        return any(
            source.nudges >= times <= len(source.reads) and source.reads[-times].node.index >= start
            for source in self.sources[:_MOST_RECENT]
        )

    def rereads(self, start: int, times: int) -> bool:
        """Return whether products have read one version of a source so often since a node."""
        return any(
            len(source.reads) >= times
            and source.reads[-times].node.index >= max(start, source.starts[-1])
            and source.reads[-1].node.name in PRODUCTS
            for source in self.sources[:_FIRST_SOURCES]
        )

    def networks(self) -> list[tuple[Step, ...]]:
        """Return the steps of each network: the parameters whose updates depend on each other."""
        self.advance()
        groups: list[tuple[int, list[VersionedArray]]] = []
        trained = [source for source in self.sources if self._real(source, source.updates)]
        all_bits = sum(source.bit for source in trained)
        for source in trained:
            bits, members = source.bit | self._reach[source.updates[-1].index] & all_bits, [source]
            for group in [group for group in groups if group[0] & bits]:
                groups.remove(group)
                bits, members = bits | group[0], group[1] + members
            groups.append((bits, members))
        return [steps for _, members in groups if (steps := self._steps(members))]

    def _real(self, source: VersionedArray, updates: list[Node]) -> list[Node]:
        """Return the sums that replace the parameter, or were meant to."""
        if kept := [node for node in updates if node in self._was_read]:
            return kept
        for index, node in reversed(list(enumerate(updates))):
            if self._is_meant(source, node):
                return updates[: index + 1] if source.reads else []
        return []

    def _is_meant(self, source: VersionedArray, update: Node) -> bool:
        """Return whether a sum that no forward pass has read yet is an update all the same."""
        if update.name == "assign":
            return self._is_meant(source, update.args[3]) if type(update.args[3]) is Node else False
        old = update.parents[0]
        while old not in self._was_read and old.name in KEEP_VERSION and self._previous(old):
            is_own = is_self_assignment(old) or old.site.statement is update.site.statement
            if old.name in ("mul", "truediv") and not is_own:
                return False  # a gradient that starts from its penalty, as `dW = 0.1 * W`
            old = self._previous(old) or old
        if self._source[old.index] is not source or old not in self._was_read:
            return False
        is_dead_end = update not in self._was_used and source.origin.name in MADE
        return is_self_assignment(update) or is_dead_end

    def _steps(self, sources: list[VersionedArray]) -> tuple[Step, ...]:
        steps = []
        # A sum such as `dW + 0.1 * W` is no update, unless it replaces the weights.
        idle = [source for source in self.sources if not self._real(source, source.updates)]
        for start, read_until, end in self._spans(sources):
            parameters = [p for s in sources for p in self._parameters(s, start, read_until, end)]
            if parameters:
                changed = {parameter.origin for parameter in parameters}
                unchanged = (source for source in idle if source.origin not in changed)
                constants = self._as_read(unchanged, start, read_until)
                steps.append(Step(self.nodes, end, _in_order(parameters), constants))
        seen = {parameter.origin for step in steps for parameter in step.parameters}
        arrays = (s for s in sources if np.size(s.origin.value) > 1)
        kept = (s for s in arrays if not self._was_read.isdisjoint(s.updates))
        if any(source.origin not in seen and source.origin.name in MADE for source in kept):
            steps = [replace(step, has_other_phase=True) for step in steps]
        return tuple(steps)

    def _spans(self, sources: list[VersionedArray]) -> Iterator[tuple[int, int, int]]:
        """Yield where each step starts, where its own forward passes end, and where it ends.

        A pass in the middle of an update only measures the cost, and starts no step.
        """
        lead = min(sources, key=lambda source: (-len(source.starts), source.starts[0]))
        start = 0
        for again in (_first_start(sources, at) for at in lead.starts[1:]):
            if again > start:
                end = self._end_of_update(sources, start, again)
                yield start, again, end
                start = end
        yield start, len(self.nodes), len(self.nodes)

    def _end_of_update(self, sources: list[VersionedArray], start: int, again: int) -> int:
        """Return `again`, or the place after the updates that the step has yet to make."""
        read = (source for source in sources if _between(source.reads, start, again))
        firsts = (next((n for n in s.updates if n.index >= start), None) for s in read)
        due = {node for node in firsts if node and node.index > again}
        if not due:
            return again
        end = max(node.index for node in due)
        reads = (r.node for source in sources for r in _between(source.reads, again, end))
        due -= descendants(reads, self.nodes[again : end + 1])
        last = max((node.index for node in due), default=again)
        later = (r for source in sources for r in _between(source.reads, last, len(self.nodes))[:1])
        return min((read.node.index for read in later), default=len(self.nodes)) if due else again

    def _parameters(
        self, source: VersionedArray, start: int, read_until: int, end: int
    ) -> Iterable[Parameter]:
        reads = _between(source.reads, start, read_until)
        updates = self._real(source, [n for n in source.updates if start <= n.index < end])
        if not reads or not updates:
            return
        versions = {read: self._line(read.operand, start) for read in reads}
        read_now = set().union(*versions.values())
        by_version: dict[Node, list[Node]] = {}
        anchors: dict[Node, Node] = {}
        for update in updates:
            node: Node | None = update
            while node is not None and node not in read_now and node not in anchors:
                node = self._previous(node)
            if node is not None and node is not update:
                anchors[update] = anchors.get(node, node)
                by_version.setdefault(anchors[update], []).append(update)
        is_read_again = source.reads[-1].node.index >= end
        for before, made in by_version.items():
            own = tuple(read for read in reads if before in versions[read])
            is_lost = is_read_again and self._was_read.isdisjoint(made)
            yield Parameter(source.origin, before, own, tuple(made), is_lost)

    def _line(self, node: Node | None, start: int) -> set[Node]:
        """Return a version and those that it comes from, back to the last step's update."""
        line = set()
        while node is not None:
            line.add(node)
            is_update = self._version[node.index] == node.index
            node = None if is_update and node.index < start else self._previous(node)
        return line

    def _as_read(
        self, sources: Iterable[VersionedArray], start: int, end: int
    ) -> tuple[Parameter, ...]:
        found = []
        for source in sources:
            if reads := _between(source.reads, start, end):
                shared = set.intersection(*(self._line(read.operand, 0) for read in reads))
                before = max(shared, key=lambda node: node.index, default=source.origin)
                while before.name == "transpose" and before is not source.origin:
                    before = before.parents[0]
                found.append(Parameter(source.origin, before, tuple(reads)))
        return _in_order(found)

    def untrained(self) -> Step:
        """Return the tape as one step with no parameters, in which every source is a constant."""
        self.advance()
        end = len(self.nodes)
        return Step(self.nodes, end, (), self._as_read(self.sources, 0, end))

    def claimed(self, parameters: list[Node], gradients: list[Node], cost: Node | None) -> Step:
        """Return the tape as one step, whose parameters and gradients a driver names."""
        self.advance()
        parts = (self._source[node.index] for node in parameters)
        if joins := {part.joined.site for part in parts if part and part.joined} - self._joins:
            self._joins |= joins
            self._start_over()
            self.advance()
        found = []
        for node in dict.fromkeys(parameters):
            if source := self._source[node.index]:
                reads = tuple(r for r in source.reads if node in self._line(r.operand, 0))
                found += [Parameter(source.origin, node, reads)] if reads else []
        return Step(self.nodes, len(self.nodes), _in_order(found), (), tuple(gradients), cost)


def _first_start(sources: list[VersionedArray], start: int) -> int:
    """Return where a step really starts, as another parameter may be read before the lead."""
    updates = (node.index for source in sources for node in source.updates if node.index < start)
    updated = max(updates, default=start)
    return min([start, *(at for source in sources for at in source.starts if at > updated)])


def _in_order(parameters: list[Parameter]) -> tuple[Parameter, ...]:
    return tuple(sorted(parameters, key=lambda parameter: parameter.reads[0].node.index))


def _between(reads: list[Read], start: int, end: int) -> list[Read]:
    first, last = (bisect_left(reads, at, key=lambda read: read.node.index) for at in (start, end))
    return reads[first:last]
