"""A driver in the making: its lines so far, the values that they made, and the choices taken."""

from __future__ import annotations

import keyword
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from shapecheck.drivers.functions import Function
from shapecheck.drivers.guessed import data
from shapecheck.drivers.guessed.data import Data
from shapecheck.drivers.guessed.probe import Probe, arrays_in
from shapecheck.drivers.names import value_role
from shapecheck.drivers.outline import Outline
from shapecheck.gradients.nested import Arrays

Choices = Mapping[str, Any]

UPDATES = 3
_RESERVED = {"X", "Y", "np", "rng", "step", "self"}


class DeadEndError(Exception):
    """A trial cannot go on, though nothing of the learner's has raised."""


@dataclass
class Workspace:
    """What all the trials on one program share."""

    outline: Outline
    probe: Probe
    works: Callable[[str], bool]  # whether a driver trains, or claims gradients
    layers: Callable[[DriverDraft], list[str]]  # expressions that make a small stack of layers
    trials: int  # that are left
    deadline: float = float("inf")  # in processor time, after which none are


@dataclass(frozen=True, eq=False)
class Value:
    """Something that a later call can be given."""

    text: str
    live: Any
    role: str | None  # what we know it to be
    name: str | None = None  # what the learner calls it
    is_part: bool = False  # of another value


class Switch(NamedTuple):
    """A setting that every function gets alike, and the values that it could have."""

    name: str
    value: str
    values: list[str]
    is_ours: bool  # the author never says which they use
    used: tuple[str, ...] = ()  # the values that the author passes

    @property
    def text(self) -> str:
        return f"{self.name}={self.value}"


def _are_alike(first: Any, second: Any) -> bool:
    sizes = [sorted(a.size for a in arrays_in(value, "").values()) for value in (first, second)]
    return type(first) is type(second) and sizes[0] == sizes[1] != []


class DriverDraft:
    def __init__(self, space: Workspace, choices: Choices) -> None:
        self.space, self.outline, self.probe = space, space.outline, space.probe
        self.choices = choices
        self.taken: dict[str, Any] = {}
        self.alternatives: dict[str, tuple[int, dict[Any, float]]] = {}  # stage, and costs
        self.stages: list[str] = []  # that have been entered
        self.setup: list[str] = []
        self.body: list[str] = []  # one step
        self.lines = self.setup  # where the next line goes
        self.repeats = False
        self.values: list[Value] = []
        self.model: list[Value] = []
        self.objects: dict[type, str] = {}
        self.weights: Arrays = {}  # copies, from before the first step
        self.results: Arrays = {}  # of the forward pass
        self.switches: dict[str, Switch] = {}
        self.sizes_given: list[int] = []
        self.size_choices: dict[int, str] = {}  # the choice that gave each of those
        self.last_called: Function | None = None
        self.passed: dict[str, str] = {}  # the arguments of the last call
        self.constants: dict[str, str] = {}  # sizes by parameter, which stay the same
        self.has_used_labels = False
        self.has_our_layers = False
        self.is_certain = True  # no argument that changes the numbers was a toss-up
        self.has_blind_guess = False  # some argument was chosen with no evidence at all
        self.is_complete = False  # every line has run
        self.is_reshaped = False  # the step changed the shape of a parameter
        self.skips_last_layer = False  # the step left it as it was
        self.output_widths: list[int] = []  # if they are not the labels'
        self.output: Value | None = None
        self.cost: str | None = None
        self.is_cost_of_inputs = False  # it compares the output with X, and not with the labels
        self.gradients: list[str] = []  # that no update has used
        self.is_seeded_by_us = False  # the backward pass starts from a gradient of ours
        self.data = self._make_data()

    def choose(self, key: str, costs: dict[Any, float], stage: int | None = None) -> Any:
        """Return the label that this trial was told to take, or else the cheapest."""
        if not costs:
            raise DeadEndError(f"nothing fits {key}")
        label = self.choices.get(key)
        if key not in self.choices or not (label in costs or key == "n_out"):
            label = min(costs, key=costs.__getitem__)
        self.alternatives[key] = len(self.stages) if stage is None else stage, costs
        self.taken[key] = label
        return label

    def forbid(self, key: str, labels: tuple[Any, ...]) -> None:
        """Keep the search from changing a choice to one of these."""
        stage, costs = self.alternatives.get(key, (0, {}))
        if costs:
            self.alternatives[key] = stage, {k: c for k, c in costs.items() if k not in labels}

    def _make_data(self) -> Data:
        layout = self.choose("layout", {name: 0.2 + i / 10 for i, name in enumerate(data.LAYOUTS)})
        forms = data.label_forms(layout)
        labels = self.choose("labels", {name: 0.8 + i / 5 for i, name in enumerate(forms)})
        spare = data.N_IN + 4 * (self.choices.get("n_out") == data.N_IN)
        n_in = self.taken["n_in"] = self.choices.get("n_in", spare)
        n_out = self.choose("n_out", {data.N_OUT - (n_in == data.N_OUT): 0, 1: 0.9})
        enough = data.EXAMPLES if n_out < data.EXAMPLES else data.BATCH * (n_out // data.BATCH + 1)
        m = self.choose("examples", {enough: 0, data.MANY_EXAMPLES: 1.5})
        made = Data(layout, labels, n_in, n_out, m)
        self.probe.namespace |= {"np": np, "step": 0}
        for line in made.lines():
            name, _, expression = line.partition(" = ")
            self.probe.namespace[name] = self.probe.own(expression)
            self.setup.append(line)
        self.values += [Value("X", self.probe.own("X"), "inputs")]
        self.values += [Value("Y", self.probe.own("Y"), "labels")]
        return made

    def variable(self, name: str | None, fallback: str) -> str:
        """Return a name for a new variable that hides nothing which the driver needs."""
        name = name if name and not keyword.iskeyword(name) and name.strip("_") else fallback
        in_use = _RESERVED | {value.text for value in self.values} | set(self.objects.values())
        if name in in_use or callable(self.probe.namespace.get(name)):
            name = fallback if name != fallback and not name.startswith(fallback) else f"{name}_"
            return self.variable(name, name)
        return name

    def define(self, name: str, expression: str, role: str | None = None) -> Value:
        """Add a line to the set-up, and return the value that it makes."""
        self.setup.append(f"{name} = {expression}")
        self.probe.namespace[name] = live = self.probe.run(expression)
        self.values.append(Value(name, live, role, name))
        return self.values[-1]

    def do(self, statement: str) -> None:
        self.lines.append(statement)
        self.probe.run(statement, mode="exec")

    def keep(self, function: Function, result: Any, role: str) -> list[Value]:
        """Name the results of the call on the last line, and return them."""
        if result is None:
            return []
        parts = list(result) if isinstance(result, tuple) and len(result) > 1 else [result]
        kept = []
        for name, live in zip(function.returned_names(len(parts)), parts, strict=True):
            variable = self.variable(name, role)
            self.probe.namespace[variable] = live
            kept.append(Value(variable, live, role, name))
            self.values.append(kept[-1])
        names = ", ".join(value.text for value in kept)
        self.lines[-1] = f"{names} = {self.lines[-1]}"
        if len(kept) > 1:
            self.values.append(Value(f"({names})", result, role, is_part=True))
        for value in kept:
            entries = value.live.items() if isinstance(value.live, dict) else ()
            self.values += [
                Value(f"{value.text}[{key!r}]", item, value_role(key), key, is_part=True)
                for key, item in entries
                if isinstance(key, str)
            ]
        return kept

    def rebind(self, function: Function, result: Any) -> None:
        """Assign the results of the call on the last line to the variables that they replace."""
        parts = list(result) if isinstance(result, tuple) else [result]
        whole = [value for value in self.values if not value.is_part and value.name]
        # Gradients have the parameters' shapes too, so shapes alone say little of a trainer.
        by_shape = function.role == "train" or function.is_elementwise
        targets: list[str] = []
        for name, live in zip(function.returned_names(len(parts)), parts, strict=True):
            found = [
                v.text for v in whole if v.name == name or v.text == self.passed.get(name or "")
            ]
            found += [v.text for v in self.model if by_shape and _are_alike(v.live, live)]
            targets.append(next((text for text in found if text not in targets), "_"))
        if set(targets) != {"_"}:
            self.probe.namespace.update(zip(targets, parts, strict=True))
            self.lines[-1] = f"{', '.join(targets)} = {self.lines[-1]}"

    def held(self) -> Arrays:
        """Return the arrays that the model holds now."""
        found: Arrays = {}
        for value in self.model:
            found |= arrays_in(self.probe.own(value.text), value.text)
        data = [value.live for value in self.values if value.role in ("inputs", "labels")]
        return {path: a for path, a in found.items() if all(a is not each for each in data)}

    def matrices(self) -> Arrays:
        """Return the weight matrices. Buffers for gradients start as zeros, and are left out."""
        found = {path: array for path, array in self.weights.items() if array.ndim > 1}
        return (
            {path: array for path, array in found.items() if array.any()} or found or self.weights
        )

    def has_stepped(self) -> bool:
        return not self.matrices().keys().isdisjoint(self.changed_since(self.weights))

    def snapshot(self) -> Arrays:
        return {path: np.array(array) for path, array in self.held().items()}

    def changed_since(self, before: Arrays) -> Arrays:
        held = self.held().items()
        return {
            path: array
            for path, array in held
            if path not in before or array.tobytes() != before[path].tobytes()
        }

    @property
    def uses_data(self) -> bool:
        return any(re.search(r"\b[XY]\b(?! = )", line) for line in [*self.setup, *self.body])

    def text(self) -> str:
        body = self.body
        if self.repeats:
            body = [f"for step in range({UPDATES}):", *(f"    {line}" for line in body)]
        lines = [*self.setup, *body]
        if self.is_complete and not self.uses_data:  # the code has its own
            lines = [line for line in lines if not line.startswith(("X = ", "Y = "))]
        return "\n".join(["import numpy as np", "", *lines, ""])
