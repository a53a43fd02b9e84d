"""What one step of a training has shown at one point."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from shapecheck.checks.comparison import Comparison
from shapecheck.checks.faults import Fault
from shapecheck.checks.flow import Flow
from shapecheck.checks.layers import Layer
from shapecheck.checks.points import Point
from shapecheck.checks.roles import Training

Doubt = Literal[
    "no-objective",
    "flat",
    "not-finite",
    "no-derivative",
    "no-replay",
    "shortened",
    "tied",
    "truncated",
    "unconfirmed",
    "odd-labels",
    "in-turns",
    "no-examples",
    "other-method",
]


@dataclass(eq=False)
class Judgement:
    training: Training
    flow: Flow
    point: Point
    comparison: Comparison | None = None
    layers: list[Layer] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    doubt: Doubt | None = None  # why the gradients could not be judged
    loss: str | None = None  # the usual loss that the gradients belong to
    has_cost: bool = False  # the code's own, and it was compared
    has_responses: bool = False  # the update was tried
    optimiser: str | None = None  # the usual one that it is
    is_late: bool = False  # the first step showed none of its faults

    @property
    def errors(self) -> list[Fault]:
        return [fault for fault in self.faults if fault.severity == "error"]

    @property
    def examples(self) -> set[int]:
        """Return the numbers that may be the count of examples in the step."""
        reads = len(self.flow.parameters[0].reads)
        return {layer.examples * count for layer in self.layers[:1] for count in (1, reads)} | {
            reads
        }
