"""One network at one well-scaled point, with what the checks learn about it on the way."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from shapecheck.audit.bench import Bench
from shapecheck.audit.losses import Loss, Recognised, usual_losses
from shapecheck.discovery import (
    ADAPTER_PREFIX,
    Batch,
    Function,
    Network,
    Point,
    make_batch,
    value_role,
)
from shapecheck.findings import GradientRow, Shape, Stage

_MAKE_ARRAYS = {"zeros", "ones", "full", "random", "randn"}
Cost = Callable[[Point], float]


class Examination:
    def __init__(self, bench: Bench, network: Network, *, is_skeleton: bool = False) -> None:
        self.bench, self.network, self.is_skeleton = bench, network, is_skeleton
        self.rng = bench.rng()
        self.point = network.weights.random(self.rng)
        self.batch = self.new_batch()
        self.activations: tuple[str, ...] | None = None  # where the reference has this network
        self.has_cost = False  # of its own, and sound
        self.recognised: Recognised | None = None
        self.implied: Loss | None = None  # what the gradients were held to, for want of one
        self.factor = 1.0  # of the step to the gradient of the cost
        self.update_completes = False  # the gradients are right only after the update's own work
        self.rows: tuple[GradientRow, ...] = ()
        self.gradient_shapes: dict[str, Shape] = {}

    def redraw(self) -> None:
        self.point, self.batch = self.network.weights.random(self.rng), self.new_batch()
        vars(self).pop("output", None)

    def new_batch(self, m: int | None = None) -> Batch:
        form = self.network.form
        batch = make_batch(form.n_x, form.n_y, m or self.network.m, self.rng)
        return (
            batch.relabelled()
            if batch.m == 1 and form.n_y == 1 and self.rng.random() < 0.5
            else batch
        )

    def function(self, stage: Stage) -> Function | None:
        found = self.network.functions.get(stage)
        if found is None and stage == "initialisation":  # a constructor, which we only call
            inits = [f for f in self.bench.outline.functions if f.role == "init"]
            return next((f for f in inits[::-1] if f.mentions & _MAKE_ARRAYS), None)
        if found is None and stage == "backward":
            found = self.network.functions.get("update")
        if found and found.name.startswith(ADAPTER_PREFIX):
            return [*self.bench.outline.reach(found), found][1]
        return found

    @cached_property
    def output(self) -> np.ndarray:
        return self.network.output(self.point, self.batch)

    @cached_property
    def is_regularised(self) -> bool:
        functions = self.bench.outline.reach_from(self.network.functions.values())
        names = (name for f in functions for name in (*f.mentions, *f.value.__code__.co_varnames))
        return any(value_role(name) == "lambd" for name in names)

    @cached_property
    def losses(self) -> list[Loss]:
        return usual_losses(self.bench.reference, self.output)

    def own_cost(self, point: Point, batch: Batch | None = None) -> float:
        return float(np.sum(self.network.cost(point, batch or self.batch)))

    def cost_of(self, loss: Loss | None, batch: Batch | None = None) -> Cost:
        """A usual loss of the network's output, or for None the learner's own cost."""
        batch = batch or self.batch
        if loss is None:
            return lambda point: self.own_cost(point, batch)
        return lambda point: loss.value(self.network.output(point, batch), batch.Y)

    def step(self, point: Point, rate: float, batch: Batch | None = None) -> Point:
        """What one step subtracts, over the rate. A parameter that lost its shape keeps the new."""
        [after] = self.network.steps(point, batch or self.batch, rate)
        return {
            name: (point[name] - new) / rate if new.shape == point[name].shape else new
            for name, new in after.items()
        }


def flat(point: Point) -> np.ndarray:
    return np.concatenate([np.ravel(value) for value in point.values()])
