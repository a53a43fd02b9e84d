"""Run part of a recording again, on other values."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

import numpy as np

from shapecheck.recording.nodes import OVERWRITTEN, Node, ancestors, assign, in_order, mapped

Patch = Callable[[Node], Callable[..., Any] | None]  # another function for some of the nodes
_READS = ("getitem", "view")


class ReplayError(Exception):
    """A recorded operation refuses the values that it is given now."""


class Replay:
    """The values of a recording when some of its nodes are `given` other ones.

    Only what a given node reaches is computed again, and only when it is asked for. The nodes
    that are `held` keep their recorded values.
    """

    def __init__(
        self,
        tape: list[Node],
        given: Mapping[Node, Any] = {},
        patch: Patch | None = None,
        held: Collection[Node] = (),
    ) -> None:
        self._values = dict(given)
        self._patch = patch
        self.given = given
        self.reached = set(given)
        for node in tape[min((node.index for node in given), default=len(tape)) :]:
            if not self.reached.isdisjoint(node.parents) and node not in held:
                self.reached.add(node)
        if held:
            recorded = Replay(tape)
            recorded.compute(held)
            self._values |= {node: recorded[node] for node in held if node not in given}

    def __getitem__(self, node: Node) -> Any:
        if self._is_missing(node):
            self.compute([node])
        return self._values.get(node, node.value)

    def _is_missing(self, node: Node) -> bool:
        return node not in self._values and (node in self.reached or node.value is OVERWRITTEN)

    def compute(self, wanted: Iterable[Node]) -> None:
        """Compute many at once, so that a run of writes to one array shares one copy of it."""
        wanted = set(wanted)
        nodes = in_order(ancestors(wanted, self._is_missing))
        passing = _passing_versions(nodes, wanted)
        values = self._values
        with np.errstate(all="ignore"):
            for node in nodes:
                source = node.parents[0]
                reuse = source in passing and node.name == "assign"
                value = self._run(node, reuse)
                if reuse:
                    del values[source]
                values[node] = value.copy() if source in passing and not reuse else value

    def _run(self, node: Node, reuse: bool) -> Any:
        args, kwargs = self.arguments(node)
        function = (self._patch and self._patch(node)) or node.function
        assert function is not None
        try:
            return assign(*args, reuse=True) if reuse else function(*args, **kwargs)  # type: ignore[misc]
        except (ArithmeticError, ValueError, IndexError, TypeError, AttributeError) as error:
            raise ReplayError(f"{node.name} on line {node.site.node.lineno}: {error}") from error

    def arguments(self, node: Node) -> tuple[list[Any], Mapping[str, Any]]:
        """Return a node's arguments, with values in the place of nodes."""
        args = [self[a] if type(a) is Node else mapped(a, self.value) for a in node.args]
        return args, node.kwargs and mapped(node.kwargs, self.value)

    def value(self, item: Any) -> Any:
        """Return a node's value, and anything else as it is."""
        return self[item] if type(item) is Node else item

    def array(self, node: Node) -> np.ndarray:
        return np.asarray(self[node], dtype=float)


def _passing_versions(nodes: list[Node], wanted: set[Node]) -> set[Node]:
    """Return the writes whose results are only indexed, and then written to once more."""
    passing = {node for node in nodes if node.name == "assign"} - wanted
    if not passing:
        return passing
    writes: Counter[Node] = Counter()
    for node in nodes:
        source, *others = node.parents
        passing.difference_update(others)
        if writes[source] or node.name not in (*_READS, "assign"):
            passing.discard(source)
        writes[source] += node.name == "assign"
    return passing
