"""Beside the submission: call its functions on the inputs, and hand back what they give."""

from __future__ import annotations

import ast
import hashlib
import inspect
import json
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, replace
from difflib import get_close_matches
from types import ModuleType
from typing import Any, NoReturn, TypedDict

import numpy as np

from shapecheck.audit import Entry, Reference, habits
from shapecheck.audit.bench import Bench, Outcome
from shapecheck.audit.crashes import guarded
from shapecheck.audit.lines import pointed
from shapecheck.discovery import Function, LearnerError, Outline
from shapecheck.findings import Finding
from shapecheck.isolation import Steps, Stopped
from shapecheck.solution.calls import Call, WrongSignatureError, perform, quiet
from shapecheck.solution.values import decode, encode
from shapecheck.source import Definition, Program, Project, load

_MOST_ENTRIES = 8


class Paper(TypedDict):
    """All that a submission's process is told."""

    signatures: dict[str, list[str]]  # the graded functions' argument names
    calls: dict[str, list[Call]]  # by the function to be tried
    answered: list[str]  # functions whose calls are answered from outside
    answers: dict[str, Any]  # by the question's key


class _Unanswered(BaseException):
    """Ends a call that has to wait for the next round."""


def run(payload: dict[str, Any], steps: Steps) -> dict[str, Any]:
    project, paper = Project.from_dict(payload["project"]), payload["paper"]

    @contextmanager
    def guard(name: str) -> Iterator[None]:
        try:
            with steps.step(name):
                yield
        except Stopped as stop:  # the loader leaves out a statement that raises
            raise RuntimeError(f"it {stop.message}") from None

    programs: list[Program] = []
    missing = set(paper["signatures"])
    for entry in project.entries:
        text = "\n".join(unit.text for unit in project.files[entry])
        if not programs or missing.intersection(re.findall(r"\w+", text)):
            programs.append(load(project, entry, guard=guard))
            missing -= programs[-1].definitions.keys()
        if len(programs) == _MOST_ENTRIES:
            break
    return attempt(programs, paper, steps)


def attempt(programs: list[Program], paper: Paper, steps: Steps) -> dict[str, Any]:
    with warnings.catch_warnings(action="ignore"), quiet(), ExitStack() as undo:
        sitting = _Sitting(programs, paper, steps, undo)
        for name in paper["answered"]:
            sitting.put(name, sitting.asker(name))
        # Helpers go first, so that one that never returns is not waited for again in its callers.
        names = sorted(paper["calls"], key=lambda name: len(sitting.uses(name)))
        return {
            "functions": {name: sitting.try_function(name) for name in names},
            "questions": sitting.questions,
            "notes": [asdict(note) for program in programs for note in program.findings],
        }


class _Sitting:
    def __init__(self, programs: list[Program], paper: Paper, steps: Steps, undo: ExitStack):
        self.programs, self.paper, self.steps, self.undo = programs, paper, steps, undo
        self.questions: dict[str, Any] = {}
        self.found: dict[str, tuple[Bench, Function]] = {}
        for program in reversed(programs):
            bench = Bench(Outline(program, steps.step), Reference(ModuleType("none")), 0)
            for name in paper["signatures"]:
                definition = _definition(program, name)
                for function in bench.outline.functions:
                    if definition and function.exposed is definition.value:
                        self.found[name] = bench, function
        self.callables = {name: function.exposed for name, (_, function) in self.found.items()}

    def put(self, name: str, substitute: Callable[..., Any]) -> None:
        """Until the attempt ends, the submission's own code calls `substitute` for this name."""
        for program in self.programs:
            if name in self.callables:
                self.undo.enter_context(program.replaced(self.callables[name], substitute))
            for namespace in program.namespaces:
                if name not in namespace:
                    namespace[name] = substitute
                    self.undo.callback(namespace.pop, name, None)
        self.callables[name] = substitute

    def uses(self, name: str) -> list[str]:
        if name not in self.found:
            return []
        bench, function = self.found[name]
        reached = bench.outline.reach(function)
        names = {used for f in reached for used in (f.name, *f.mentions)}
        return [other for other in self.paper["signatures"] if other in names - {name}]

    def try_function(self, name: str) -> dict[str, Any]:
        if name not in self.found:
            if any(name in program.script_variables for program in self.programs):
                return {"missing": True, "reason": f"write {name} with def, to have it checked"}
            return {"missing": True, "findings": [asdict(self._missing(name))]}
        bench, function = self.found[name]
        results: list[Any] = []
        outcome = guarded(bench, function, lambda: self._probe(name, results))
        if outcome.stopped:
            self.put(name, _not_again)
        blank = bench.finding("", "", function)
        entry = Entry(None, Outcome(), [function])
        lines = [pointed(bench, replace(blank, tensor=item), entry) for item in function.returns]
        gap = habits.unfinished(bench, function)
        return {
            "results": results,
            "findings": [asdict(finding) for finding in outcome.errors],
            "reason": outcome.reason,
            "stopped": outcome.stopped,
            "uses": self.uses(name),
            "places": [asdict(place) for place in (blank, *lines)],
            "unfinished": [asdict(gap)] if gap else [],
        }

    def _probe(self, name: str, results: list[Any]) -> Outcome:
        errors: list[Exception] = []
        results.clear()
        with self.steps.step(name):
            for call in self.paper["calls"][name]:
                results.append(None)
                try:
                    with suppress(_Unanswered):
                        results[-1] = perform(call, self.callables)
                except MemoryError:
                    raise
                except Exception as error:
                    errors.append(error)
        if errors and isinstance(errors[0], WrongSignatureError):
            bench, function = self.found[name]
            message = f"{name} cannot be called as {name}({errors[0]})"
            advice = "keep the arguments and the defaults that the assignment gives it"
            return bench.fault("wrong-signature", message, function, advice)
        if errors:
            raise LearnerError(None) from errors[0]
        return Outcome()

    def _missing(self, name: str) -> Finding:
        for program in self.programs:
            for piece in program.broken:
                if name in piece.names:
                    return piece.finding
        others = {n for p in self.programs for n in p.definitions} - self.paper["signatures"].keys()
        advice = f"define {name}({', '.join(self.paper['signatures'][name])})"
        for similar in get_close_matches(name, sorted(others), 1, 0.75):
            advice = f"if {similar} is meant to be it, give it the name {name}"
        return Finding("missing-function", f"{name} is not defined", help=advice, function=name)

    def asker(self, name: str) -> Callable[..., Any]:
        """A function that looks its result up, or notes the question for the next round."""
        own = inspect.signature(self.callables[name]) if name in self.callables else None

        def ask(*args: Any, **kwargs: Any) -> Any:
            names = self.paper["signatures"][name]
            given = dict(zip(names, args, strict=False)) | kwargs
            with suppress(TypeError):
                if own and (bound := own.bind(*args, **kwargs).arguments):
                    renamed = dict(zip(own.parameters, names, strict=False))
                    same = bound.keys() <= set(names)
                    given = {k if same else renamed.get(k, k): v for k, v in bound.items()}
            question = [name, {key: encode(value) for key, value in given.items()}]
            key = hashlib.sha256(json.dumps(question).encode()).hexdigest()
            if key not in self.paper["answers"]:
                self.questions[key] = question
                raise _Unanswered
            if (answer := self.paper["answers"][key]) is None:
                raise ValueError(f"these arguments do not suit {name}")
            for argument, value in answer["state"].items():
                _overwrite(given[argument], decode(value))
            return decode(answer["result"])

        return ask


def _definition(program: Program, name: str) -> Definition | None:
    """`softmax = my_softmax` defines it too."""
    variable = program.script_variables.get(name)
    alias = variable.node.id if variable and isinstance(variable.node, ast.Name) else ""
    return program.definitions.get(name) or program.definitions.get(alias)


def _not_again(*args: Any, **kwargs: Any) -> NoReturn:
    raise RuntimeError("a function that it needs did not return")


def _overwrite(argument: Any, value: Any) -> None:
    """Repeat an update that was made in place."""
    if isinstance(argument, np.ndarray):
        argument[...] = value
    elif isinstance(argument, dict):
        argument.update(value)
    elif isinstance(argument, list):
        argument[:] = value
    elif hasattr(argument, "__dict__"):
        vars(argument).update(vars(value))
