"""A network that is known through its author's own training step, whatever its style."""

import ast
import re
from typing import Any

import numpy as np

from shapecheck.discovery.data import EXAMPLES, Batch, Form, make_batch
from shapecheck.discovery.network import (
    LearnerError,
    Point,
    Trait,
    Weights,
    is_plainly_parameter,
    well_scaled,
)
from shapecheck.discovery.outline import Function
from shapecheck.discovery.rehearsal import Rehearsal, Run, Sighting
from shapecheck.discovery.sightings import (
    Activations,
    differs,
    distinct,
    pick_cost,
    pick_gradients,
    pick_output,
)
from shapecheck.discovery.slots import Path, Values, last_name, path_role
from shapecheck.discovery.vocabulary import STAGE_OF_ROLE, value_role
from shapecheck.findings import Stage
from shapecheck.source.syntax import statements

_CLIPS = re.compile(
    r"(clip\w*|norm)\(\s*(self\.)?(d[wb_]|g[wb_r]|nabla)|grad\w*_?clip|clip_?(grad|norm)", re.I
)
_ADAPTS = re.compile(r"/[^\n]*(sqrt|\*\* ?0?\.5)|np\.sign\(")
_NO_PARAMETERS = ("X", "Y", "pairs", "slope", "moment", "grads")
_MOST_DRAWS = 4
_MOST_NUDGED = 12  # the layers before these are taken at their names' word


class NotFollowedError(Exception):
    """The step runs, but we cannot make out a network in it."""


def candidates(run: Run) -> Values:
    """What could be a parameter: named like one, or an array that the step changed."""
    after = run.after[0] if run.after else {}
    found: Values = {}
    for path, value in run.start.items():
        role, new = path_role(path), after.get(path)
        is_float = value.dtype.kind == "f"
        if role in ("W", "b") and value.size:
            if value.ndim == 0 and new is not None and new.ndim:  # `b = 0`, until the first step
                found[path] = np.zeros(new.shape) + value
            elif value.ndim or is_float or differs(value, new):
                found[path] = value
        elif role not in _NO_PARAMETERS and new is not None and value.ndim and is_float:
            found |= {path: value} if value.shape == new.shape and differs(value, new) else {}
    # Of an array's names, the one that still holds the parameter after the step is its home.
    stepped = moved(run, found)
    homes = {
        run.identities.get(path, path): path for path in [*reversed(found), *reversed(stepped)]
    }
    return {path: value for path, value in found.items() if path in homes.values()}


def moved(run: Run, values: Values) -> list[Path]:
    after = run.after[0] if run.after else {}
    return [path for path, value in values.items() if path in after and differs(value, after[path])]


class Training:
    def __init__(self, rehearsal: Rehearsal, form: Form, first: Run, activations: Activations):
        self.rehearsal, self.form, self.script = rehearsal, form, rehearsal.script
        self.traits: set[Trait] = {"steps"}
        self.m = 1 if form.single else EXAMPLES
        self.late_error = first.error  # raised once the weights had moved
        self._rates: list[Path] = []
        ran = rehearsal.outline.holders(first.ran)
        self.ran = list(dict.fromkeys(filter(None, [*ran, self.script.trainer])))
        self._text = self._text_of(first)
        if re.search(r"(?i)drop|keep_?p|binomial|\brand\(", f"{self._text} {self.ran}"):
            self.traits.add("dropout")
        rng = np.random.default_rng(0)
        initial = candidates(first)
        values, batch = self._live_point(initial, rng)
        if self.m > 1 and self._depends_on_order(values, batch):
            self.m, batch = 1, batch.take([0])
        self._one_at_a_time = False
        if not self._identify(initial, values, batch, activations):
            self._one_at_a_time = True
            if batch.m == 1 or not self._identify(initial, values, batch.take([0]), activations):
                raise NotFollowedError
        point = self.weights.named(values)
        self._find_rate(first.start, point, batch)
        self.functions = self._functions()

    def describe(self) -> str:
        script = self.script
        if script.trainer and not script.trainer.unit:
            return "layers, which we chained into a network"
        if script.trainer:
            return f"a network that {script.trainer!r} trains"
        assert script.loop
        place = script.loop.unit.place(script.loop.node.lineno)
        cell = f"cell {place.cell}, " if place.cell else ""
        return f"a network that the loop at {cell}line {place.line} trains"

    def output(self, point: Point, batch: Batch) -> np.ndarray:
        if self._one_at_a_time and batch.m > 1:
            return np.hstack([self.output(point, batch.take([j])) for j in range(batch.m)])
        [value] = self._look(point, batch, [self._output], "forward")
        output = self.form.columns(value, batch.m)
        if output is None:
            raise LearnerError("forward", "output-shape", f"the output has shape {value.shape}")
        return output

    def cost(self, point: Point, batch: Batch) -> Any:
        assert self._cost
        if self._one_at_a_time and batch.m > 1:
            return np.mean([self.cost(point, batch.take([j])) for j in range(batch.m)])
        return self._look(point, batch, [self._cost], "cost")[0]

    def gradients(self, point: Point, batch: Batch) -> Point:
        keys = [self._gradients[path] for path in self.weights.paths.values()]
        found = self._look(point, batch, keys, "backward")
        return {
            n: self._sign * g.reshape(point[n].shape)
            for n, g in zip(self.weights.paths, found, strict=True)
        }

    def steps(self, point: Point, batch: Batch, rate: float, count: int = 1) -> list[Point]:
        run = self._run(point, batch, rate, steps=count)
        points = [self.weights.named(values) for values in run.after]
        if run.error and not (points and self.late_error):
            raise LearnerError(None) from run.error
        if not points:
            raise LearnerError("update", "no-update", "the training loop takes no step")
        return points[:1] if run.error else points

    def _run(self, point: Point, batch: Batch, rate: float, **options: Any) -> Run:
        values = self.weights.placed(point) | dict.fromkeys(self._rates, np.array(rate))
        return self.rehearsal.run(self.form, batch, values, rate=rate, **options)

    def _look(
        self, point: Point, batch: Batch, keys: list[Sighting], stage: Stage
    ) -> list[np.ndarray]:
        # At a rate of zero, a cost that is taken after the update is still the one at `point`.
        run = self._run(point, batch, 0.0 if stage == "cost" else 0.1, steps=0, sight=keys)
        if len(run.seen) < len(keys):
            raise LearnerError(stage) from run.error or NotFollowedError()
        return [run.seen[key] for key in keys]

    def _live_point(self, initial: Values, rng: np.random.Generator) -> tuple[Values, Batch]:
        """Of a few random points, the one at which most parameters move: no layer is dead there."""
        draws = []
        for _ in range(_MOST_DRAWS):
            values = {path: well_scaled(value.shape, rng) for path, value in initial.items()}
            batch = make_batch(self.form.n_x, self.form.n_y, self.m, rng)
            moves = len(moved(self.rehearsal.run(self.form, batch, values), values))
            draws.append((moves, values, batch))
            if moves == len(values):
                break
        return max(draws, key=lambda draw: draw[0])[1:]

    def _depends_on_order(self, values: Values, batch: Batch) -> bool:
        """Then the weights move after each example, and one example is one step."""
        flipped = batch.take(slice(None, None, -1))
        runs = [self.rehearsal.run(self.form, b, values).after for b in (batch, flipped)]
        if not all(runs):
            return False
        first, second = (run[0] for run in runs)
        alike = [
            np.allclose(first[p] - v, second[p] - v, 1e-6, 1e-13, equal_nan=True)
            for p, v in values.items()
            if p in first and first[p].shape == second[p].shape == v.shape and path_role(p) == "W"
        ]
        return not all(alike) and "dropout" not in self.traits

    def _identify(self, initial: Values, values: Values, batch: Batch, g: Activations) -> bool:
        sizes = {self.form.n_y * batch.m, 1, *(value.size for value in values.values())}
        base = self.rehearsal.run(self.form, batch, values, sight=lambda v, _: v.size in sizes)
        seen = distinct(base.seen)

        def changes(values: Values, batch: Batch) -> list[Sighting]:
            again = self.rehearsal.run(self.form, batch, values, sight=seen.keys()).seen
            return [key for key, value in seen.items() if differs(value, again.get(key))]

        labelled = changes(values, batch.relabelled())
        stepped = moved(base, values)
        trusted = [path for path in stepped if is_plainly_parameter(path)][:-_MOST_NUDGED]
        rng = np.random.default_rng(1)
        effects = {
            path: changes({**values, path: value + well_scaled(value.shape, rng)}, batch)
            for path, value in values.items()
            if path not in trusted
        }
        influences = {key: sum(key in effect for effect in effects.values()) for key in seen}
        # A parameter that has the output's size is seen too, and depends on itself.
        own = {value.tobytes() for value in values.values()}
        computed = {key: value for key, value in seen.items() if value.tobytes() not in own}
        output = pick_output(computed, influences, labelled, self.form, batch.m, g)
        if output is None or not any(influences[key] for key in labelled):
            return False
        if batch.m > 1 and not self._keeps_order(output, seen[output], values, batch):
            return False
        counting = [path for path in values if path in trusted or output in effects[path]]
        # One that is updated, and is no namesake's copy, is meant to count.
        names = {last_name(path) for path in counting}
        idle = [p for p in stepped if is_plainly_parameter(p) and last_name(p) not in names]
        parameters = {path: initial[path] for path in values if path in counting or path in idle}
        self.weights = Weights.of(parameters, self.form)
        # For their names, which a value's first sighting may not have, all its sightings count.
        telling = {seen[key].tobytes() for key in labelled if influences[key]}
        named = {key: value for key, value in base.seen.items() if value.tobytes() in telling}
        self._output, self._cost = output, pick_cost(named)
        self._find_gradients(named, {path: values[path] for path in parameters}, base)
        return True

    def _keeps_order(self, key: Sighting, before: np.ndarray, values: Values, batch: Batch) -> bool:
        """Whether the output's columns are our examples' own, in spite of any shuffling."""
        order = np.roll(np.arange(batch.m), 1)
        rolled = self.rehearsal.run(self.form, batch.take(order), values, steps=0, sight=[key])
        old, new = (self.form.columns(v, batch.m) for v in (before, rolled.seen.get(key, before)))
        assert old is not None
        alike = new is not None and np.allclose(old[:, order], new, equal_nan=True)
        return alike or not self._mentions(r"shuffle|permutation|choice|sample\(")

    def _find_gradients(self, seen: dict[Sighting, np.ndarray], values: Values, run: Run) -> None:
        """Only an adaptive step needs them, since it hides how large they are."""
        if self._mentions(_CLIPS):
            self.traits |= {"clipped", "guessed"}
        if self._mentions(r"shuffle|permutation|choice"):
            self.traits.add("shuffles")
        after = run.after[0] if run.after else {}
        moves = {
            p: after[p].ravel() - v.ravel()
            for p, v in values.items()
            if p in after and after[p].size == v.size
        }
        self._gradients = pick_gradients(seen, moves)
        if not self._mentions(_ADAPTS):
            roles = {function.role for function in self.ran}
            if len(self._gradients) == len(values) and roles >= {"backward", "update"}:
                self.traits.add("stores")
            return
        if len(self._gradients) < len(values) or self._one_at_a_time:
            self.traits.add("guessed")
            return
        for path, key in self._gradients.items():
            g, move = seen[key].ravel(), moves[path]
            self._sign = -1 if g @ move > 0 else 1  # some keep the way down, not the way up
            if abs(g @ move) < (1 - 1e-9) * np.linalg.norm(g) * np.linalg.norm(move):
                self.traits |= {"adaptive", "gradients"}

    def _find_rate(self, start: Values, point: Point, batch: Batch) -> None:
        """`alpha` may be a rate, a leak or a momentum: only a rate of zero stops the step."""
        numbers = [path for path, value in start.items() if value.ndim == 0]
        strong = [path for path in numbers if path_role(path) == "rate"]
        weak = [[*strong, path] for path in numbers if path_role(path) == "weak_rate"]
        everywhere = [p for p in numbers if weak and last_name(p) == last_name(weak[0][-1])]
        for self._rates in (strong, *weak, everywhere):
            run = self._run(point, batch, 0.0)
            if run.after and not moved(run, self.weights.placed(point)):
                self.traits.add("rate")
                break
        else:
            self._rates = strong
        self.rate_names = {last_name(path) for path in self._rates}
        if self._cost and ("rate" in self.traits or self._cost[0][3] == 1):
            self.traits.add("cost")

    def _mentions(self, pattern: str | re.Pattern[str]) -> bool:
        return bool(re.search(pattern, self._text))

    def _text_of(self, run: Run) -> str:
        """The statements that ran in a step, without their comments."""
        ran, loop = set(run.lines), self.script.loop
        trees = [(f.node, f.value.__code__.co_filename) for f in self.ran if f.role != "init"]
        texts = [
            ast.unparse(node)
            for tree, filename in [*trees, *([(loop.node, loop.unit.filename)] if loop else [])]
            for node in statements([tree] if tree else [], into_definitions=True)
            if (filename, node.lineno) in ran and not hasattr(node, "body")
        ]
        return "\n".join(text for text in texts if "rand" not in text or "sqrt" not in text)

    def _functions(self) -> dict[Stage, Function]:
        script, outline = self.script, self.rehearsal.outline
        found: dict[Stage, Function] = {}
        # Of several, the one that works with weights; of those, the outermost.
        for function in sorted(self.ran, key=_handles_weights):
            if (
                function.role in STAGE_OF_ROLE
                and function.role != "slope"
                and not function.activation
            ):
                found[STAGE_OF_ROLE[function.role]] = function
        if self._cost and (holder := outline.holding(*self._cost[0][:2])):
            found["cost"] = holder
        trainers = [f for f in self.ran if f.role == "train" or f is script.trainer]
        for trainer in (f for f in trainers if f.node):
            found.setdefault("backward", found.get("update", trainer))
            found.setdefault("forward", trainer)
        if "backward" in found:
            found.setdefault("update", found["backward"])
        return found


def _handles_weights(function: Function) -> bool:
    return bool(function.owner) and any(value_role(name) == "W" for name in function.mentions)
