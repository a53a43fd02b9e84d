"""The calls that a function is tried on, with the solution's results: made once for a class."""

from __future__ import annotations

import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from shapecheck.assignments.solution import arguments, methods
from shapecheck.assignments.solution.arguments import CallMaker
from shapecheck.assignments.solution.calls import CONSTRUCTOR, Performed, SolutionCall, perform
from shapecheck.assignments.solution.exams import ANY, Case, Exam, Graded
from shapecheck.assignments.solution.inputs import Draw, NoSuchCaseError, Style
from shapecheck.assignments.solution.reading import Solution, Task
from shapecheck.assignments.solution.running import blamed_on
from shapecheck.assignments.values import Foreign, decode, is_numeric, leaves, path_text
from shapecheck.findings import UsageError

_FEWEST, _MOST = 3, 24  # cases with sizes that all differ
_TRIES = 40  # for sizes that suit the function, as a kernel must fit in its image
_CONSTRAINED_TRIES = 400
_MOST_ONES = 5
_GROWTHS = (16, 4, 1)  # the first that keeps the arrays within their limit is taken


class _NothingToCompareError(UsageError):
    """The call returns nothing, and changes nothing."""


def exam_for(solution: Solution, seed: int, for_students: bool) -> Exam:
    """Return the exam. One `for_students` has numbers of its own, and no instructor's case."""
    source = solution.source
    cases, left_out = dict[str, list[Case]](), dict(solution.left_out)
    for name, task in solution.tasks.items():
        rng = np.random.default_rng([seed, zlib.crc32(name.encode()), for_students])
        maker = _Maker(solution, task, rng)
        try:
            cases[name] = list(maker.cases())
        except UsageError as error:
            if not task.owner:
                with blamed_on(source, name):
                    raise
            if not (task.is_constructor and isinstance(error, _NothingToCompareError)):
                left_out[name] = str(error)
            continue
        with blamed_on(source, name):
            cases[name] += [] if for_students else maker.own_cases()
    if not cases:
        name = next(name for name in solution.tasks if name in left_out)
        raise UsageError(f"in the solution {source.path.name}, {name}: {left_out[name]}")
    tasks = {name: _graded(solution.tasks[name], cases) for name in cases}
    return Exam(tasks, cases, seed, left_out)


def _graded(task: Task, graded: Mapping[str, object]) -> Graded:
    before = [f"{task.owner}.{CONSTRUCTOR}", *task.before] if not task.is_constructor else []
    forwards = {name for name, _ in task.caches.values()}
    kept = ([name for name in graded if name in some] for some in (task.calls, forwards, before))
    return Graded(list(task.parameters), *kept)


class _Maker:
    def __init__(self, solution: Solution, task: Task, rng: np.random.Generator) -> None:
        self.solution, self.task, self.rng = solution, task, rng
        self.pool = 5  # of sizes; it grows, so that a late axis can be the shortest
        self.combinations = 1

    def cases(self) -> Iterator[Case]:
        first = self._required(Style())
        yield first
        yield from self._possible(
            Style(n) for n in range(1, min(max(self.combinations, _FEWEST), _MOST))
        )
        yield from self._possible(self._special_styles(first))
        if first.is_random and self._draws_itself(first.call):
            yield from self._samples()

    def own_cases(self) -> list[Case]:
        given = self.solution.cases.get(self.task.name, [])
        if not isinstance(given, list | tuple) or not all(isinstance(g, dict) for g in given):
            raise UsageError('its CASES must be a list of dicts, such as [{"Z": np.zeros((2, 3))}]')
        known = {name for task in self.solution.tasks.values() for name in task.parameters}
        if unknown := [name for each in given for name in each if name not in known]:
            raise UsageError(f"one of its CASES gives {unknown[0]}, which is no argument")
        return [self._required(Style(given=each)) for each in given]

    def _special_styles(self, first: Case) -> Iterator[Style]:
        task = self.task
        if any(arguments.has_default(task, name) for name in task.parameters):
            yield Style(defaults=True)
        yield from (Style(n, square=True) for n in range(min(self.combinations, _FEWEST)))
        names = [name for name in first.sizes if name.isidentifier()]
        yield from (Style(one=name) for name in names[:_MOST_ONES])
        if task.owner and not task.is_constructor:
            yield Style(is_repeated=True)
        if task.function and "exp" in task.function.mentions:
            yield Style(is_extreme=True)

    def _samples(self) -> Iterator[Case]:
        for growth in _GROWTHS:
            if found := list(self._possible(Style(n, growth=growth) for n in range(_FEWEST))):
                yield from found
                return

    def _draws_itself(self, call: SolutionCall) -> bool:
        return CallMaker(self.solution, Draw(self.rng, self.pool, Style())).perform(call)[1]

    def _possible(self, styles: Iterator[Style]) -> Iterator[Case]:
        """Yield a case for each of the styles that the solution can do."""
        for style in styles:
            with suppress(NoSuchCaseError):
                yield self._search(style)

    def _required(self, style: Style) -> Case:
        try:
            return self._search(style)
        except NoSuchCaseError as error:
            raise UsageError(
                f"{error}. If an argument cannot take every value, state its domain, as in "
                'Annotated[Float[ndarray, "n m"], "positive"]'
            ) from None

    def _search(self, style: Style) -> Case:
        """A valid case, if possible with no chance size of 1: one window shows no stride."""
        problems, narrow = [], None
        for attempt in range(_CONSTRAINED_TRIES if self.solution.constraints else _TRIES):
            draw = Draw(self.rng, self.pool, style)
            try:
                case = self._case(CallMaker(self.solution, draw))
            except NoSuchCaseError as error:
                problems.append(f"with {_setting(draw)}, {error}")
                self.pool = max(self.pool, draw.count)
                if attempt >= _FEWEST and (style.growth or style.is_extreme):
                    break
                continue
            self.combinations = max(self.combinations, draw.combinations)
            by_chance = {name for name, size in case.sizes.items() if size == 1} - draw.given.keys()
            if not by_chance or style != Style(style.number) or attempt >= _TRIES:
                return case
            narrow = narrow or case
            self.pool = max(self.pool, draw.count)
        if narrow:
            return narrow
        raise NoSuchCaseError(problems[0])

    def _case(self, maker: CallMaker) -> Case:
        draw, call = maker.draw, maker.call(self.task)
        if draw.style.is_repeated:
            plan, bare = call["instance"], call.copy()
            del bare["instance"]
            plan["before"] = [*plan["before"], bare, *plan["before"]]
        performed, is_random = maker.perform(call)
        result = decode(performed.result)
        if not is_random and maker.perform(call)[0].result != performed.result:
            raise UsageError(
                "it gives another result each time; draw from np.random's own functions, or take "
                "the generator as an argument: rng: np.random.Generator"
            )
        # A solution that only uses an argument as scratch space asks nobody to do the same.
        state = {
            name: value
            for name, value in ((n, decode(v)) for n, v in performed.changed.items())
            if result is None or not (name in performed.returned or is_numeric(value))
        }
        expected, attributes = (
            arguments.without_caches(result, self.task),
            self._stored(call, performed),
        )
        _require_comparable({"result": expected, **state, "self": attributes}, draw.style)
        specs = arguments.bind_sizes(self.task.result, result, draw)
        if None in specs.values() and self._strays_from_defaults(draw):
            raise NoSuchCaseError("its result does not fit its hint")
        if draw.style.is_extreme:
            self._require_no_overflow(call)
        return Case(
            call,
            expected,
            state,
            attributes,
            performed._replace(result=None, attributes={}),  # `expected` has them, less caches
            {path: spec for path, spec in specs.items() if spec},
            draw.sizes,
            draw.options,
            _setting(draw),
            is_random or self._has_hidden_weights(maker, call, performed),
            bool(draw.style.growth),
            draw.style.is_extreme,
        )

    def _stored(self, call: SolutionCall, performed: Performed) -> dict[str, Any]:
        """The public arrays that a method must leave on its object. A cache is not among them."""
        if self.task.is_constructor:
            return arguments.made_arrays(call, performed)
        stored = {}
        for name, encoded in performed.attributes.items():
            is_weight = name in call["instance"]["attributes"]  # a running mean, say
            is_cache = name.startswith("_") or (
                methods.is_forward(self.task.name) and not is_weight
            )
            has_arrays = all(isinstance(leaf, np.ndarray) for _, leaf in leaves(decode(encoded)))
            if has_arrays and not is_cache and encoded != performed.attributes_before.get(name):
                stored[name] = decode(encoded)
        return stored

    def _has_hidden_weights(
        self, maker: CallMaker, call: SolutionCall, performed: Performed
    ) -> bool:
        """Whether the constructor draws numbers that we cannot copy to a student's object."""
        if "instance" not in call or not (constructor := call["instance"]["constructor"]):
            return False
        held = (decode(value) for value in performed.attributes_before.values())
        has_objects = any(isinstance(leaf, Foreign) for _, leaf in leaves(list(held)))
        return has_objects and maker.perform(constructor)[1]

    def _strays_from_defaults(self, draw: Draw) -> bool:
        """Whether an argument has a value that we made up, and that its hint does not vouch for."""
        choices = {name: arguments.other_defaults(self.task, name) for name in self.task.hints}
        return any(c and draw.options.get(name, c[0]) != c[0] for name, c in choices.items())

    def _require_no_overflow(self, call: SolutionCall) -> None:
        """Only a solution that guards its exponential asks the same of others."""
        try:
            with (
                self.solution.steps.step(self.task.name),
                np.errstate(over="raise", divide="raise", invalid="raise"),
            ):
                perform(call, self.solution.functions)
        except FloatingPointError:
            raise NoSuchCaseError("it overflows") from None


def _require_comparable(outputs: dict[str, Any], style: Style) -> None:
    found = [(path, leaf) for path, leaf in leaves(outputs) if leaf is not None and leaf is not ANY]
    if not found and style == Style():
        raise _NothingToCompareError(
            "it returns nothing and changes no argument, so nothing can be compared"
        )
    for (root, *path), leaf in found:
        if isinstance(leaf, Foreign) and style.growth:
            raise NoSuchCaseError("its result is too large")
        if isinstance(leaf, Foreign | np.random.Generator):
            raise UsageError(
                f"{path_text(root, tuple(path))} cannot be compared; return small arrays, numbers, "
                'tuples and dicts, or mark that item as Annotated[Any, "cache"]'
            )
    if not found:
        raise NoSuchCaseError("it changes nothing")
    arguments.require_sound(outputs)


def _setting(draw: Draw) -> str:
    sizes = {name.lstrip("*") or "...": size for name, size in draw.sizes.items()}
    told = ", ".join(f"{name} = {value!r}" for name, value in (sizes | draw.options).items())
    remarks = {
        ", and each default": draw.style.defaults,
        ", in a second call on the same object": draw.style.is_repeated,
        ", and inputs in the thousands": draw.style.is_extreme,
        ", in a case of the instructor's": bool(draw.style.given),
    }
    return (told or "the annotated shapes") + "".join(
        text for text, is_so in remarks.items() if is_so
    )
