"""What plays which part in a recorded run."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from shapecheck.recording.nodes import CodePlace, Node


class Read(NamedTuple):
    """A parameter meets another value."""

    node: Node
    operand: Node  # the parameter, or a transpose, slice or copy of it


@dataclass(frozen=True, eq=False)
class Parameter:
    """An array that the output depends on, in one step."""

    origin: Node  # the same in every step: the draw or the array that it started as
    before: Node
    reads: tuple[Read, ...]  # by the forward pass
    updates: tuple[Node, ...] = ()  # that lead from `before` to `after`
    is_lost: bool = False  # the next step reads `before` again

    @property
    def after(self) -> Node | None:
        return self.updates[-1] if self.updates else None


@dataclass(frozen=True, eq=False)
class Step:
    """One forward pass, or several whose gradients add up, and what follows from it."""

    nodes: list[Node]  # the whole tape
    end: int  # where the next step starts
    parameters: tuple[Parameter, ...]  # in the order in which they are read
    constants: tuple[Parameter, ...] = ()  # what the step reads in the same way, and never changes
    gradients: tuple[Node, ...] | None = None  # where a driver says which they are
    cost: Node | None = None  # the same
    has_other_phase: bool = False  # more weights are trained with it, in passes of their own


@dataclass(frozen=True, eq=False)
class Training:
    """The first steps of one network, or one backward pass whose gradients are claimed."""

    steps: tuple[Step, ...]
    loop: CodePlace | None = None
    is_shortened: bool = False  # a loop inside a step was cut short
    starts_over: bool = False  # each turn of its loop makes new parameters

    @property
    def places(self) -> frozenset[CodePlace]:
        """Return the places that read or update its parameters, which tell networks apart."""
        return frozenset(
            node.site
            for parameter in self.steps[0].parameters
            for node in (*(read.node for read in parameter.reads), *parameter.updates)
        )
