"""Beside the submission: call its functions on the inputs, and hand back what they give."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from difflib import get_close_matches
from typing import Any, NoReturn, TypedDict

import numpy as np
import numpy.random  # here, or each child would import it

from shapecheck.assignments import crashes
from shapecheck.assignments.calling import UnboundError, calling, plain_parameters
from shapecheck.assignments.functions import DeclaredFunction, LoadedCode
from shapecheck.assignments.lines import at_formula, at_function
from shapecheck.assignments.loading import MOST_ENTRIES, definitions_of, loading_notes
from shapecheck.assignments.solution.calls import SolutionCall, bound, perform
from shapecheck.assignments.unfinished import unfinished
from shapecheck.assignments.values import decode, encode
from shapecheck.assignments.verdicts import Verdict, failed, packed
from shapecheck.clues import Clue
from shapecheck.drivers import LiveProgram, execute_live
from shapecheck.findings import Finding
from shapecheck.isolation import Steps, Stopped
from shapecheck.shapes.refusals import refusal_in
from shapecheck.source import Project


class AttemptRequest(TypedDict):
    """All that a submission's process is told."""

    signatures: dict[str, list[str]]  # the graded functions' argument names
    calls: dict[str, list[SolutionCall]]  # by the function to be tried
    answered: list[str]  # functions whose calls are answered from outside
    answers: dict[str, Any]  # by the question's key


class _Unanswered(BaseException):
    """Ends a call that has to wait for the next round."""


def run(payload: dict[str, Any], steps: Steps) -> dict[str, Any]:
    project, request = Project.from_dict(payload["project"]), payload["request"]
    codes, notes, missing = list[LoadedCode](), list[Finding](), set(request["signatures"])
    with ExitStack() as loaded:
        for entry in project.entries:
            words = re.findall(r"\w+", "\n".join(unit.text for unit in project.files[entry]))
            is_wanted = any(name.partition(".")[0] in words for name in missing)
            if not codes or (is_wanted and len(codes) < MOST_ENTRIES):
                execution = definitions_of(project, entry, steps)
                loaded.enter_context(execution.active())
                codes.append(LoadedCode.of(execution))
                notes += loading_notes(execution)
                missing -= codes[-1].functions.keys()
        namespaces = [namespace for code in codes for namespace in code.namespaces]
        code = LoadedCode(namespaces, [unit for code in codes for unit in code.units])
        return attempt(code, request, steps) | {"notes": packed(notes)}


def run_live(program: LiveProgram, request: AttemptRequest, steps: Steps) -> dict[str, Any]:
    execution = execute_live(program, steps)
    with execution.active():
        return attempt(LoadedCode.of(execution), request, steps)


def attempt(code: LoadedCode, request: AttemptRequest, steps: Steps) -> dict[str, Any]:
    with calling(code) as undo:
        caller = _Caller(code, request, steps, undo)
        for name in request["answered"]:
            caller.put(name, caller.asker(name))
        # Helpers go first, so that one that never returns is not waited for again in its callers.
        names = sorted(request["calls"], key=lambda name: len(caller.uses(name)))
        functions = {name: caller.try_function(name) for name in names}
        return {"functions": functions, "questions": caller.questions, "notes": []}


class _Caller:
    def __init__(self, code: LoadedCode, request: AttemptRequest, steps: Steps, undo: ExitStack):
        self.code, self.request, self.steps, self.undo = code, request, steps, undo
        self.questions: dict[str, Any] = {}
        self.raised: set[str] = set()
        self.found = {n: code.functions[n] for n in request["signatures"] if n in code.functions}
        self.callables = {name: function.value for name, function in self.found.items()}
        self.callables |= code.classes

    def put(self, name: str, substitute: Callable[..., Any]) -> None:
        """Until the attempt ends, the submission's own code calls `substitute` for this name."""
        self.undo.enter_context(self.code.replaced(name, substitute))
        self.callables[name] = substitute

    def uses(self, name: str) -> list[str]:
        reached = self.code.reach([self.found[name]] if name in self.found else [])
        names = {used for function in reached for used in (function.name, *function.mentions)}
        return [other for other in self.request["signatures"] if other in names - {name}]

    def try_function(self, name: str) -> dict[str, Any]:
        if name not in self.found:
            if name.partition(".")[0] in self.code.script_variables:
                return {"missing": True, "reason": f"write {name} with def, to have it checked"}
            return {"missing": True, "findings": packed([self._missing(name)])}
        function, results = self.found[name], list[Any]()
        try:
            error: BaseException | None = self._call_all(name, results)
        except Stopped as stop:
            error = stop
            if "." not in name:
                self.put(name, _not_again)
        self.raised |= {name} if error else set()
        verdict = self._explained(function, error) if error else Verdict()
        blank = Finding("", "")
        lines = [at_formula(replace(blank, tensor=n), function, n or "") for n in function.returns]
        gap = unfinished(function)
        return {
            "results": results,
            "findings": packed(verdict.findings),
            "reason": verdict.reason,
            "stopped": isinstance(error, Stopped),
            "uses": self.uses(name),
            "places": packed([at_function(blank, function), *lines]),
            "unfinished": packed([gap] if gap else []),
        }

    def _call_all(self, name: str, results: list[Any]) -> Exception | None:
        """Fill `results`, with None for a call that raised, and return the first exception."""
        errors: list[Exception] = []
        for call in self.request["calls"][name]:
            results.append(None)
            try:
                with suppress(_Unanswered), self.steps.step(name):
                    results[-1] = perform(call, self.callables)
            except Exception as error:
                errors.append(error)
        return errors[0] if errors else None

    def _explained(self, function: DeclaredFunction, error: BaseException) -> Verdict:
        name = function.name
        if isinstance(error, UnboundError):
            message = f"{name} cannot be called as {self._form(name)}"
            advice = Clue("keep the arguments and the defaults that the assignment gives it")
            return failed(at_function(Finding("wrong-signature", message, help=advice), function))
        # A graded helper that took its own calls well was given the wrong shapes by this one.
        sound = [f for other, f in self.found.items() if other not in self.raised]
        trusted = sound if refusal_in(error) else []
        return crashes.explain(
            self.code, error, function, trusted, lambda: self._call_all(name, [])
        )

    def _form(self, name: str) -> str:
        return f"{name}({', '.join(self.request['signatures'][name])})"

    def _missing(self, name: str) -> Finding:
        if error := self.code.syntax_error(name):
            return error
        others = self.code.functions.keys() - self.request["signatures"].keys()
        advice = f"define {self._form(name)}"
        for similar in get_close_matches(name, sorted(others), 1, 0.75):
            advice = f"if {similar} is meant to be it, give it the name {name}"
        return Finding("missing-function", f"{name} is not defined", help=advice, function=name)

    def asker(self, name: str) -> Callable[..., Any]:
        """A function that looks its result up, or notes the question for the next round."""
        names = self.request["signatures"][name]
        parameters = self.found[name].parameters if name in self.found else []
        binding = bound(parameters or plain_parameters(names), names, [])

        def ask(*args: Any, **kwargs: Any) -> Any:
            given = binding.received(args, kwargs)
            question = [name, {key: encode(value) for key, value in given.items()}]
            key = hashlib.sha256(json.dumps(question).encode()).hexdigest()
            if key not in self.request["answers"]:
                self.questions[key] = question
                raise _Unanswered
            if (answer := self.request["answers"][key]) is None:
                raise ValueError(f"these arguments do not suit {name}")
            for argument, value in answer["state"].items():
                _overwrite(given[argument], decode(value))
            return decode(answer["result"])

        return ask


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
