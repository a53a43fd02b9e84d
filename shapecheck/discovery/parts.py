"""A network whose initialisation, forward pass, cost, backward pass and update we call in turn."""

import re
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from types import CodeType
from typing import Any

import numpy as np

from shapecheck.discovery import slots
from shapecheck.discovery.adapter import PREFIX
from shapecheck.discovery.binding import (
    SWITCHED_ON,
    UnboundError,
    authors_constant,
    call_with,
    invented,
    shrunk,
    sizes,
)
from shapecheck.discovery.board import Board, find_output, numbers, pair_gradients
from shapecheck.discovery.chance import reseed
from shapecheck.discovery.data import EXAMPLES, Batch, Form, make_batch
from shapecheck.discovery.network import (
    LearnerError,
    Point,
    Trait,
    Weights,
    is_plainly_parameter,
)
from shapecheck.discovery.outline import Function, Outline
from shapecheck.discovery.slots import Path, Values, path_role
from shapecheck.discovery.vocabulary import value_role
from shapecheck.findings import Stage
from shapecheck.source import UNKNOWN
from shapecheck.source.syntax import names_in

# What an argument with an unfamiliar name most likely wants, in order.
_USUAL: dict[Stage, tuple[str, ...]] = {
    "initialisation": ("dims",),
    "forward": ("X", "parameters"),
    "cost": ("Y_hat", "Y"),
    "backward": ("Y_hat", "Y", "cache"),
    "update": ("parameters", "grads"),
}


@dataclass
class Plan:
    """Which functions make up one network."""

    functions: dict[Stage, Function]
    make: Callable[[dict[str, Any]], Any] | None = None  # the object that owns them, if any
    hidden: tuple[int, ...] | None = None  # the sizes to ask for; None for the author's own
    shrinks: bool = False  # whether the large sizes in the author's settings are made small
    # Each takes the place of a stage that is broken or missing, and returns what that would.
    stand_ins: dict[Stage, Callable[[Board], Any]] = field(default_factory=dict)

    def has(self, stage: Stage) -> bool:
        return stage in self.functions or stage in self.stand_ins


def _names_agree(pairs: dict[Path, Path]) -> bool:
    """Where dW2 is W2's gradient, a W1 without a dW1 has none."""
    return bool(pairs) and all(f"d{p[-1]}" == g[-1] for p, g in pairs.items())


def _reads_rate(function: Function) -> bool:
    return bool(function.node and "learning_rate" in names_in(function.node))


class Parts:
    def __init__(self, outline: Outline, plan: Plan, form: Form) -> None:
        self.outline, self.plan, self.form = outline, plan, form
        self.functions = plan.functions
        home = plan.functions.get("forward") or next(iter(plan.functions.values()), None)
        self._module = home.value.__globals__ if home else {}
        self.m = 1 if form.single else EXAMPLES
        self.traits: set[Trait] = {"cost"} if "cost" in plan.functions else set()
        if any(re.search("zero|reset|clear", f.name) for f in outline.functions):
            self.traits.add("resets")
        update = plan.functions.get("update")
        if update and any("sqrt" in f.mentions for f in outline.reach(update)):
            self.traits.add("adaptive")
        self.weights = Weights({}, {}, [])
        self.used: set[str] = set()  # the roles that some argument took
        self._settings: dict[tuple[Stage, str], Any] = {}
        self._output: Path | None = None
        self._pairs: dict[Path, Path] = {}
        self.reached = 0  # how many stages ran
        self.failure: LearnerError | None = None
        try:
            self._explore()
        except LearnerError as error:
            self.failure = error

    def describe(self) -> str:
        names = dict.fromkeys(map(repr, self.functions.values()))
        return "a network made of " + ", ".join(names)

    @property
    def has_authors_settings(self) -> bool:
        """Whether a list or a table of the author's, which may be tied to the sizes, was used."""
        return any(isinstance(value, list | tuple | dict) for value in self._settings.values())

    @property
    def is_plain(self) -> bool:
        """Whether each argument's name, or its default, told what it wants."""
        settings = (value_role(name) for _, name in self._settings)
        error = self.failure and self.failure.__cause__
        # It looks for an entry that no course has, or treats the layer sizes as something else.
        is_own_key = isinstance(error, KeyError) and not re.fullmatch(
            r"'d?[WwbAaZz]_?-?\d+'", str(error)
        )
        is_own_sizes = (
            isinstance(error, TypeError) and "subscriptable" in str(error) and not self.reached
        )
        is_guessed = "guessed" in self.traits or is_own_key or is_own_sizes
        return not is_guessed and all(role in ("n_h", "flag") for role in settings)

    def output(self, point: Point, batch: Batch) -> np.ndarray:
        board = self._through("forward", point, batch)
        output = self.form.columns(np.asarray(board.roles["Y_hat"]), batch.m)
        if output is None:
            raise self._misshapen(board.roles["Y_hat"], batch.m)
        return output

    def cost(self, point: Point, batch: Batch) -> Any:
        result = self._call("cost", self._through("forward", point, batch))
        if isinstance(result, tuple):  # the cost comes with its gradient
            return next(
                (item for item in result if np.ndim(item) == 0 and np.isreal(item)), result[0]
            )
        return result

    def gradients(self, point: Point, batch: Batch) -> Point:
        board = self._through("forward", point, batch)
        found = self._backward(board)
        pairs = self._pairs or pair_gradients(self.weights.placed(point), found)
        paths = self.weights.paths
        return {n: found[pairs[p]] for n, p in paths.items() if p in pairs and pairs[p] in found}

    def steps(self, point: Point, batch: Batch, rate: float, count: int = 1) -> list[Point]:
        board = self._through("initialisation", point, batch, rate)
        points = []
        for _ in range(count):
            self._forward(board, batch.m)
            if self.plan.has("backward"):
                self._backward(board)
            if "update" in self.functions:
                self._update(board)
            points.append(self.weights.named(slots.read(board.scope, self.weights.placed(point))))
            board.roles |= self.form.data(batch)
        return points

    @cached_property
    def ran(self) -> list[Function]:
        """The learner's functions that a step calls, as far as it gets."""
        codes: dict[CodeType, None] = {}
        previous = sys.getprofile()
        sys.setprofile(lambda frame, event, arg: codes.setdefault(frame.f_code))
        try:
            with suppress(LearnerError):
                self._explore()
        finally:
            sys.setprofile(previous)
        return self.outline.holders(codes)

    def kept(self, point: Point, batch: Batch) -> list[np.ndarray]:
        """Every array that there is after a forward pass."""
        return [value for _, value in slots.arrays(self._through("forward", point, batch).named)]

    def _explore(self) -> None:
        """Find the parameters, the output and the gradients, by running each stage once."""
        form, rng = self.form, np.random.default_rng(0)
        batch = make_batch(form.n_x, form.n_y, self.m, rng)
        board = self._through("initialisation", {}, batch)
        made = self._candidates(board)
        self.weights = Weights.of(made, form)
        if not made:
            raise LearnerError("initialisation", "no-parameters", "gives no weights")
        self.reached = 1
        point = self.weights.random(rng)
        output = self.output(point, batch)
        self.reached = 2
        unclear = [
            n
            for n, p in self.weights.paths.items()
            if not (self.weights.layers and is_plainly_parameter(p))
        ]
        idle = {
            self.weights.paths[name]
            for name in unclear
            if np.array_equal(output, self.output({**point, name: point[name] * 2 + 1}, batch))
        }
        if idle:  # one that is given a gradient is meant to count, and its idleness is a fault
            meant = self._given_gradients(point, batch)
            idle = {path for path in idle if path not in meant or not is_plainly_parameter(path)}
            self.weights = Weights.of({p: v for p, v in made.items() if p not in idle}, form)
            point = self.weights.random(rng)
        failure = self._explore_cost(point, batch)
        self._explore_learning(point, batch)
        if failure:
            raise failure

    def _given_gradients(self, point: Point, batch: Batch) -> set[Path]:
        try:
            names = self.gradients(point, batch) if self.plan.has("backward") else point
        except LearnerError:
            names = point
        return {self.weights.paths[name] for name in names}

    def _explore_cost(self, point: Point, batch: Batch) -> LearnerError | None:
        try:
            self.reached += "cost" in self.traits and np.size(self.cost(point, batch)) == 1
        except UnboundError:
            self.traits.discard("cost")
        except LearnerError as error:
            return error
        return None

    def _explore_learning(self, point: Point, batch: Batch) -> None:
        values = self.weights.placed(point)
        if self.plan.has("backward"):
            self.traits |= {"gradients", "steps"} if "update" in self.functions else {"gradients"}
            board = self._through("forward", point, batch)
            found = self._backward(board)
            after = slots.read(board.scope, values)
            self._pairs = pair_gradients(values, found)
            if any(not np.array_equal(value, after.get(p, value)) for p, value in values.items()):
                self.traits.add("steps")
                returned = [path for path in self._pairs.values() if path[0] != "self"]
                if len(returned) < len(values) or any(path_role(p) != "slope" for p in returned):
                    self.traits.discard("gradients")  # they show only in the update
            elif (
                len(self._pairs) < len(values)
                and "steps" in self.traits
                and not _names_agree(self._pairs)
            ):
                self.traits.discard("gradients")
            elif not self._pairs and found:
                self.traits.add("guessed")
            fits = all(found[g].shape == values[p].shape for p, g in self._pairs.items())
            self.reached += 1 + fits
        elif "update" in self.functions:
            self.traits.add("steps")
        if "steps" in self.traits:
            try:
                [after_step] = self.steps(point, batch, 0.1)
            except UnboundError:
                if "gradients" not in self.traits:
                    raise
                self.traits.discard("steps")
                self._settings = {k: v for k, v in self._settings.items() if k[0] != "update"}
                return
            self.reached += 1 + all(after_step.get(n, v).shape == v.shape for n, v in point.items())
            update = self.functions.get("update")
            if update and update.name.startswith(PREFIX) and not _reads_rate(update):
                return  # an adapter for a network that sets its own rate
            if "rate" in self.used or self._rate_slots(self._through("initialisation", {}, batch)):
                self.traits.add("rate")

    def _candidates(self, board: Board) -> Values:
        found = {(0, *path): value for path, value in numbers(board.named).items()}
        if not any(value.ndim for value in found.values()):
            reach = self.outline.reach_from(self.functions.values())
            read = {name for function in reach for name in function.mentions}
            found |= {(1, *p): v for p, v in numbers(board.scope[1]).items() if p[0] in read}
        others = ("X", "Y", "pairs", "slope", "moment", "grads", "cache")
        return {
            path: value
            for path, value in found.items()
            if path_role(path) in ("W", "b")
            or (value.ndim and value.dtype.kind == "f" and path_role(path) not in others)
            if value.ndim or value.dtype.kind == "f"
        }

    def _rate_slots(self, board: Board) -> list[slots.Slot]:
        found = slots.walk(board.named.get("self")).items()
        return [s for p, s in found if path_role(p) == "rate" and np.ndim(s.value) == 0]

    def _through(self, stage: Stage, point: Point, batch: Batch, rate: float = 0.1) -> Board:
        """A network made afresh and set to `point`, after its initialisation or a forward pass."""
        form, plan = self.form, self.plan
        roles = {**sizes(form.n_x, form.n_y), **SWITCHED_ON, **form.data(batch), "rate": rate}
        if plan.hidden is None:
            del roles["dims"]
        else:
            roles["dims"] = [form.n_x, *plan.hidden, form.n_y]
        board = Board(roles, self._module)
        reseed()
        if plan.make:
            board.named["self"] = self._run("initialisation", partial(plan.make, roles))
            for slot in self._rate_slots(board):
                slot.put(np.array(rate))
        if plan.has("initialisation") and not (plan.make and self._candidates(board)):
            result = self._call("initialisation", board)
            if "initialisation" in plan.stand_ins:
                board.named["parameters"] = result
            else:
                board.post(self.functions["initialisation"], result)
            roles |= {} if result is None else {"parameters": result}
        slots.write(board.scope, self.weights.placed(point))
        if stage == "forward":
            self._forward(board, batch.m)
        return board

    def _forward(self, board: Board, m: int) -> None:
        reseed()
        result = self._call("forward", board)
        if "forward" in self.plan.stand_ins:
            items = dict(zip(("AL", "caches"), result, strict=True))
        else:
            items = board.post(self.functions["forward"], result)
        source = items if result is not None else {"self": board.named.get("self")}
        slot = slots.find(source, self._output) if self._output else None
        if slot is None:
            self._output = find_output(numbers(source), self.form, m)
            slot = slots.find(source, self._output) if self._output else None
        if slot is None:
            raise self._misshapen(result[0] if isinstance(result, tuple) and result else result, m)
        others = [value for value in items.values() if value is not slot.value]
        board.roles["Y_hat"] = slot.value
        board.roles["cache"] = others[0] if len(others) == 1 else result

    def _misshapen(self, output: Any, m: int) -> LearnerError:
        shape = (self.form.n_y, m) if self.form.by_column else (m, self.form.n_y)
        came = f"shape {output.shape}" if isinstance(output, np.ndarray) else "no array"
        message = f"gives {came} as the output, where {shape} is needed"
        return LearnerError("forward", "output-shape", message)

    def _backward(self, board: Board) -> Values:
        """Every array that could be a gradient: those returned, or else those newly stored."""
        result = self._call("backward", board)
        if "backward" in self.plan.stand_ins:
            items = {"grads": result}
        else:
            items = board.post(self.functions["backward"], result)
        containers = [value for value in items.values() if isinstance(value, dict | list)]
        board.roles["grads"] = containers[0] if len(containers) == 1 else result
        stored = numbers({"self": board.named.get("self")})
        stored = {path: value for path, value in stored.items() if path_role(path) == "slope"}
        returned = numbers(items)
        return returned if len(returned) >= len(self.weights.paths) else returned | stored

    def _update(self, board: Board) -> None:
        result = self._call("update", board)
        homes = list(dict.fromkeys(str(p[1]) for p in self.weights.paths.values() if p[0] == 0))
        if result is None or homes == ["self"] or not homes:
            return
        results = result if isinstance(result, tuple) else (result,)
        board.named |= dict(
            zip(homes, results if len(homes) > 1 or len(results) > 1 else [result], strict=False)
        )
        board.roles["parameters"] = board.named[homes[0]] if len(homes) == 1 else result

    def _call(self, stage: Stage, board: Board) -> Any:
        if stand_in := self.plan.stand_ins.get(stage):
            return self._run(stage, lambda: stand_in(board))
        function = self.functions[stage]
        values = self._arguments(stage, function, board)
        target = getattr(board.named["self"], function.name) if function.owner else function.exposed
        return self._run(stage, lambda: call_with(target, function, values))

    def _run(self, stage: Stage, call: Callable[[], Any]) -> Any:
        try:
            with self.outline.limited(stage):
                return call()
        except UnboundError:
            raise
        except Exception as error:
            raise LearnerError(stage) from error

    def _arguments(self, stage: Stage, function: Function, board: Board) -> Mapping[str, Any]:
        values: dict[str, Any] = {}
        taken: set[str | None] = set()
        for parameter, role in zip(function.parameters, function.takes, strict=True):
            name, optional = parameter.name, parameter.default is not parameter.empty
            if role == "pairs" and stage == "forward":
                role = "X"
            repeated = role in taken and role in ("X", "Y")
            misleading = (stage, role) == ("cost", "X") and self._wants_output(function)
            value = UNKNOWN if repeated or misleading else board.look_up(name, role)
            is_option = isinstance(parameter.default, str | bool) or (
                parameter.default is None
                and role in (*SWITCHED_ON, "Y_hat", "X")
                and name not in board.named
            )
            if optional and (value is UNKNOWN or is_option or (stage, role) == ("forward", "Y")):
                continue
            if role == "weak_rate" and stage not in ("backward", "update"):
                value = parameter.default if optional else UNKNOWN  # a leak, say
            if value is UNKNOWN:
                value = self._setting(stage, function, name)
            if value is UNKNOWN:
                role = self._guess(stage, function, name, taken, board)
                value = board.roles[role]
            taken.add(role)
            self.used.add("rate" if role == "weak_rate" and stage != "forward" else role or "")
            values[name] = value
        return values

    def _wants_output(self, function: Function) -> bool:
        return (
            not function.owner and len(function.parameters) == 2 and "Y_hat" not in function.takes
        )

    def _setting(self, stage: Stage, function: Function, name: str) -> Any:
        if (stage, name) not in self._settings:
            usual = invented(self.outline, function, name, self.form.n_y)
            is_size = function.takes[[p.name for p in function.parameters].index(name)] == "n_h"
            value = usual if is_size else authors_constant(self.outline, function, name)
            value = shrunk(value) if self.plan.shrinks else value
            self._settings[stage, name] = usual if value is UNKNOWN else value
        return self._settings[stage, name]

    def _guess(
        self, stage: Stage, function: Function, name: str, taken: set[str | None], board: Board
    ) -> str:
        named = {"Y_hat" if role == "output" else role for role in function.takes}
        left = [r for r in _USUAL[stage] if r not in named | taken and r in board.roles]
        if not left or function.takes[[p.name for p in function.parameters].index(name)] == "slope":
            raise UnboundError(function, name)
        if len(left) > 1 and not (stage == "forward" and function.owner):
            self.traits.add("guessed")
        return left[0]
