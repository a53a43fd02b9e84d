"""Put one call together: its arguments, the calls that it depends on, and a method's object."""

from __future__ import annotations

import ast
import inspect
import random
from dataclasses import dataclass
from typing import Any

import numpy as np

from shapecheck.assignments.solution import methods
from shapecheck.assignments.solution.calls import (
    CONSTRUCTOR,
    Instance,
    Performed,
    SolutionCall,
    item_of,
    perform,
)
from shapecheck.assignments.solution.exams import ANY
from shapecheck.assignments.solution.inputs import Draw, NoSuchCaseError
from shapecheck.assignments.solution.reading import Solution, Task
from shapecheck.assignments.solution.running import failure_text
from shapecheck.assignments.values import (
    Foreign,
    decode,
    encode,
    is_numeric,
    leaves,
    path_text,
    with_leaves,
)
from shapecheck.findings import UsageError
from shapecheck.isolation import Stopped
from shapecheck.shapes.matching import match
from shapecheck.shapes.nodes import HintNode, Plain, Seen
from shapecheck.shapes.spec import Spec

_FIRST_DRAWS = np.random.RandomState(0).rand(), random.Random(0).random()


@dataclass
class CallMaker:
    solution: Solution
    draw: Draw

    def perform(self, call: SolutionCall) -> tuple[Performed, bool]:
        """What the solution gives, and whether it drew random numbers for that."""
        try:
            with self.solution.steps.step(call["function"]):
                performed = perform(call, self.solution.functions)
                return performed, (np.random.rand(), random.random()) != _FIRST_DRAWS
        except Stopped as stop:
            raise UsageError(f"it {stop.message}") from None
        except Exception as error:
            raise NoSuchCaseError(f"it {failure_text(error)}") from None

    def call(self, task: Task, waiting: tuple[str, ...] = ()) -> SolutionCall:
        if task.name in waiting:
            raise UsageError(f"{' and '.join(waiting)} each need the other's result")
        waiting = (*waiting, task.name)
        instance = self._instance(task, waiting) if task.owner and not task.is_constructor else None
        earlier, values = {}, {}
        for name, _ in (*task.caches.values(), *task.results.values()):
            if name not in earlier:
                earlier[name], values[name] = self._earlier(self.solution.tasks[name], waiting)
        taken = {name: item_of(values[f], index) for name, (f, index) in task.results.items()}
        given = self._arguments(task, dict.fromkeys(task.caches) | taken)
        self._require_constraint(task)
        names = list(task.parameters)
        gap = next((place for place, name in enumerate(names) if name not in given), len(names))
        keywords = [n for n, p in task.parameters.items() if p.kind is p.KEYWORD_ONLY]
        call = SolutionCall(
            function=task.name,
            arguments={name: encode(given[name]) for name in names if name in given},
            by_name=[name for name in given if name in keywords or name in names[gap:]],
            caches={name: (earlier[f], index) for name, (f, index) in task.caches.items()},
        )
        return {**call, "instance": instance} if instance else call

    def _earlier(self, task: Task, waiting: tuple[str, ...]) -> tuple[SolutionCall, Any]:
        """A call that another depends on, and its result. It must be a valid call by itself."""
        call = self.call(task, waiting)
        result = decode(self.perform(call)[0].result)
        require_sound({"result": without_caches(result, task)})
        bind_sizes(task.result, result, self.draw)
        return call, result

    def _arguments(self, task: Task, given: dict[str, Any]) -> dict[str, Any]:
        draw = self.draw
        for name in task.hints.keys() & draw.style.given.keys():
            bind_sizes(task.hints[name], draw.given[name], draw)
            if type(draw.given[name]) is int:
                draw.sizes.setdefault(name, draw.given[name])
            given.setdefault(name, draw.given[name])
        # Arrays come last, since a size such as {n} needs its argument.
        for name in sorted(task.hints, key=lambda name: task.hints[name].has_arrays):
            if name in given:
                continue
            choices = other_defaults(task, name)
            if choices is not None and (draw.style.defaults or len(choices) == 1):
                draw.given[name] = choices[0]
            elif draw.style.defaults and has_default(task, name):
                draw.given[name] = task.parameters[name].default
            else:
                if name not in draw.given:
                    hint = task.hints[name]
                    value = (
                        draw.option(name, choices)
                        if choices
                        else draw.value(hint, name, task.domains)
                    )
                    draw.given[name] = value
                given[name] = draw.given[name]
            if choices and type(draw.given[name]) is int and name in _axis_names(task):
                draw.sizes.setdefault(name, draw.given[name])
        return given

    def _require_constraint(self, task: Task) -> None:
        if (constraint := self.solution.constraints.get(task.name)) is None:
            return
        known = {**self.draw.sizes, **self.draw.given}
        try:
            names = inspect.signature(constraint).parameters
            if unknown := [name for name in names if name not in known]:
                raise UsageError(f"its constraint takes {unknown[0]}, which is no size or argument")
            holds = bool(constraint(**{name: known[name] for name in names}))
        except UsageError:
            raise
        except Exception as error:  # the instructor's
            raise UsageError(f"its constraint {failure_text(error)}") from None
        if not holds:
            raise NoSuchCaseError("its constraint does not hold")

    def _instance(self, task: Task, waiting: tuple[str, ...]) -> Instance:
        tasks = self.solution.tasks
        if task.owner not in self.draw.instances:
            constructor = self.call(tasks[f"{task.owner}.{CONSTRUCTOR}"], waiting)
            self.draw.instances[task.owner] = constructor, self._weights(task.owner, constructor)
        constructor, attributes = self.draw.instances[task.owner]
        before = [self._earlier(tasks[name], waiting)[0] for name in task.before]
        for call in before:
            del call["instance"]
        return Instance(constructor=constructor, attributes=attributes, before=before)

    def _weights(self, owner: str, constructor: SolutionCall) -> dict[str, Any]:
        """The arrays that the constructor makes for the forward pass, none of them constant.

        Both sides get these, so that neither another way of drawing them nor a zero bias matters.
        """
        tasks = [task for task in self.solution.tasks.values() if task.owner == owner]
        forward = [t.function for t in tasks if t.function and methods.is_forward(t.name)]
        read = {n for f in self.solution.code.reach(forward) for n in methods.attributes_read(f)}
        performed, is_random = self.perform(constructor)

        def varied(_: object, leaf: Any) -> Any:
            is_constant = (
                isinstance(leaf, np.ndarray)
                and leaf.dtype.kind == "f"
                and leaf.size
                and not np.ptp(leaf)
            )
            return leaf + self.draw.rng.uniform(0.2, 0.8, leaf.shape) if is_constant else leaf

        return {
            name: encode(with_leaves(value, varied) if name in read else value)
            for name, value in made_arrays(constructor, performed).items()
            if name in read or is_random
        }


def made_arrays(constructor: SolutionCall, performed: Performed) -> dict[str, Any]:
    """The public attributes that hold arrays which a constructor made, and was not given."""
    given = list(constructor["arguments"].values())
    made = {}
    for name, encoded in performed.attributes.items():
        held = [leaf for _, leaf in leaves(decode(encoded))]
        has_own = any(isinstance(leaf, np.ndarray) and encode(leaf) not in given for leaf in held)
        is_plain = not any(isinstance(leaf, Foreign) for leaf in held)
        if has_own and is_plain and encoded not in given and not name.startswith("_"):
            made[name] = decode(encoded)
    return made


def has_default(task: Task, name: str) -> bool:
    return task.parameters[name].default is not inspect.Parameter.empty


def other_defaults(task: Task, name: str) -> list[Any] | None:
    """The default and the values near it, for an argument whose hint does not say what is legal."""
    hint, default = task.hints[name], task.parameters[name].default
    parts = list(hint.descendants())
    if not has_default(task, name) or any(p in task.domains or p.has_arrays for p in parts):
        return None
    if not any(
        type(p) is HintNode or (isinstance(p, Plain) and _is_open_ended(p.hint)) for p in parts
    ):
        return None
    if type(default) is int:  # 0 is often no legal value, so it is not made up
        return [default, default + 1, default - 1 if default > 1 else default + 2]
    if type(default) is str:
        return list(dict.fromkeys([default, *_compared_with(task, name)]))
    return [default]


def _is_open_ended(hint: Any) -> bool:
    return isinstance(hint, type) and hint not in (bool, float, type(None), np.random.Generator)


def _compared_with(task: Task, name: str) -> list[str]:
    """The strings that the solution tests this argument for."""
    body = task.function.node if task.function else None
    tests = [node for node in (ast.walk(body) if body else ()) if isinstance(node, ast.Compare)]
    parts = (part for t in tests if getattr(t.left, "id", "") == name for part in ast.walk(t))
    return [p.value for p in parts if isinstance(p, ast.Constant) and isinstance(p.value, str)]


def _axis_names(task: Task) -> set[str]:
    nodes = (node for hint in (*task.hints.values(), task.result) for node in hint.descendants())
    axes = (axis for node in nodes for axis in getattr(getattr(node, "hint", None), "axes", ()))
    return {getattr(axis, "name", "") for axis in axes}


def without_caches(result: Any, task: Task) -> Any:
    if not isinstance(result, tuple | list):
        return result
    hidden = {index % len(result) for index in task.opaque if result}
    if not hidden or len(hidden) == len(result):
        return result
    return tuple(ANY if index in hidden else item for index, item in enumerate(result))


def require_sound(outputs: dict[str, Any]) -> None:
    """Refuse a case whose arrays are empty or not finite, as when a filter outgrows its image."""
    for (root, *path), leaf in leaves(outputs):
        # -inf is a fair value, as in an attention mask.
        if is_numeric(leaf) and not (np.size(leaf) and np.all(np.isfinite(leaf) | (leaf < 0))):
            problem = "holds NaN or infinity" if np.size(leaf) else "is empty"
            raise NoSuchCaseError(f"{path_text(root, tuple(path))} {problem}")


def bind_sizes(hint: HintNode, value: Any, draw: Draw) -> dict[str, Spec | None]:
    """Return each part's spec, or None for a misfit, and learn the sizes that only it has."""
    specs: dict[str, Spec | None] = {}
    for item in hint.look(value, "result"):
        if isinstance(item, Seen) and not item.derived:
            sizes = match([(item.spec, item.shape)], draw.sizes, draw.given)
            if sizes is None:
                specs[item.name] = None
            elif not any("{" in name for name in sizes):
                draw.sizes.update(sizes)
                specs[item.name] = item.spec
    return specs
