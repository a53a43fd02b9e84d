"""The one protocol behind which every learner's network stands."""

import re
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from shapecheck.discovery.data import Batch, Form
from shapecheck.discovery.outline import Function
from shapecheck.discovery.slots import Path, Values, last_name, path_role, spelling
from shapecheck.findings import Stage

Point = dict[str, np.ndarray]  # a value for each parameter, by its name
Trait = Literal[
    "cost",
    "gradients",
    "steps",
    "rate",  # `steps` can set the learning rate
    "adaptive",  # as Adam, whose step is no multiple of the gradient
    "clipped",  # it caps large gradients on purpose
    "dropout",
    "shuffles",
    "stores",  # its backward pass leaves the gradients for an update of another name
    "resets",  # a method of its own, which we do not call, clears the gradients
    "guessed",  # a failure might come from the way in which we call it
]


class LearnerError(Exception):
    """The learner's code raised `__cause__`, or gave a result that cannot be used."""

    def __init__(self, stage: Stage | None, rule: str = "function-raised", message: str = ""):
        super().__init__(message)
        self.stage, self.rule, self.message = stage, rule, message


class Layer(NamedTuple):
    W: str
    b: str | None
    turned: bool  # W is (n_prev, n_l)


@dataclass
class Weights:
    """A network's parameters: where they are kept, what we call them, and how they start."""

    paths: dict[str, Path]
    initial: Point
    layers: list[Layer]  # empty where they do not form a plain chain

    @classmethod
    def of(cls, values: Values, form: Form) -> "Weights":
        """Parameters that chain get the course's names, W1, b1 and so on; others keep their own."""
        chain = _chain(values, form)
        paths: dict[str, Path] = {}
        layers = []
        for l, (W, b, turned) in enumerate(chain, start=1):
            paths |= {f"W{l}": W, f"b{l}": b} if b else {f"W{l}": W}
            layers.append(Layer(f"W{l}", (b and f"b{l}") or None, turned))
        for path in values:
            if path not in paths.values():
                name = spelling(path[1:])
                paths[name + "'" * (name in paths) * len(paths)] = path
        return cls(
            paths, {name: values[path].astype(float) for name, path in paths.items()}, layers
        )

    def placed(self, point: Point) -> Values:
        return {self.paths[name]: value for name, value in point.items()}

    def named(self, values: Values) -> Point:
        """A bias may turn from (n,) into (1, n) as it is updated, and no harm is done."""
        point = {name: values[path] for name, path in self.paths.items() if path in values}
        for name, value in point.items():
            if value.shape == (1, *self.initial[name].shape):
                point[name] = value[0]
        return point

    def renamed(self) -> list[str]:
        own = {name: spelling(path[1:]) for name, path in self.paths.items()}
        return [f"{name} is {own[name]}" for name in own if own[name].lower() != name.lower()]

    def random(self, rng: np.random.Generator) -> Point:
        return {name: well_scaled(value.shape, rng) for name, value in self.initial.items()}


def well_scaled(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Neither vanishing nor saturating. The longer side stands for the number of inputs."""
    return np.asarray(rng.standard_normal(shape) * np.sqrt(1.5 / max((*shape, 3))))


def is_plainly_parameter(path: Path) -> bool:
    return bool(re.fullmatch(r"(?i)(w|b|weights?|bias|biases)_?\d*", last_name(path)))


def _chain(values: Values, form: Form) -> list[tuple[Path, Path | None, bool]]:
    def number(path: Path) -> list[int]:
        return [int(digits) for digits in re.findall(r"\d+", last_name(path))]

    paths = sorted(values, key=number) if all(map(number, values)) else list(values)
    biases = [path for path in paths if path_role(path) == "b"]
    matrices = [path for path in paths if path not in biases and values[path].ndim == 2]
    if not matrices:
        return []
    shapes = [values[path].shape for path in matrices]
    for turned in (False, True) if form.by_column else (True, False):
        sizes = [shape[::-1] if turned else shape for shape in shapes]
        units = [n_l for n_l, _ in sizes]
        if [n_prev for _, n_prev in sizes] == [form.n_x, *units[:-1]] and units[-1] == form.n_y:
            paired = biases if len(biases) == len(matrices) else [None] * len(matrices)
            return [(W, b, turned) for W, b in zip(matrices, paired, strict=True)]
    return []


class Network(Protocol):
    """Pure functions of a point and a batch, which raise `LearnerError` for the code's faults."""

    form: Form
    weights: Weights
    functions: dict[Stage, Function]  # who answers for each stage
    traits: set[Trait]
    m: int  # how many examples one step should see

    @property
    def ran(self) -> list[Function]:
        """The learner's functions that take part."""

    def describe(self) -> str: ...

    def output(self, point: Point, batch: Batch) -> np.ndarray:
        """(n_y, m)"""

    def cost(self, point: Point, batch: Batch) -> Any: ...

    def gradients(self, point: Point, batch: Batch) -> Point:
        """As the code gives them, under each parameter's name; one that is absent is left out."""

    def steps(self, point: Point, batch: Batch, rate: float, count: int = 1) -> list[Point]:
        """The parameters after each of up to `count` consecutive steps."""
