"""Find each network that has not run yet, and a driver for it."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial

from shapecheck.drivers.execution import Execution
from shapecheck.drivers.functions import Function, Location
from shapecheck.drivers.guessed import layers, plans
from shapecheck.drivers.guessed.draft import Workspace
from shapecheck.drivers.guessed.failures import (
    Evidence,
    Failure,
    failure_of,
    misspelt_constructor,
)
from shapecheck.drivers.guessed.probe import Probe, ProbeRaisedError
from shapecheck.drivers.guessed.search import TRIALS, Plan, PlanTrial, search
from shapecheck.drivers.guessed.variants import Guess, complete
from shapecheck.drivers.names import value_role
from shapecheck.drivers.outline import Outline
from shapecheck.isolation import Steps

MOST_TRIALS = 900  # for one program


Attempt = Callable[[str], bool]  # whether a driver trains, or claims gradients


@contextmanager
def workspace(execution: Execution, attempt: Attempt, steps: Steps) -> Iterator[Workspace]:
    """Return a context in which the program's functions can be tried out."""
    with execution.active():
        outline = Outline(execution)
        probe = Probe(outline, steps)
        yield Workspace(outline, probe, cache(attempt), layers.expressions, MOST_TRIALS)


def guess(
    execution: Execution,
    attempt: Attempt,
    already_run: Set[Location],
    steps: Steps,
    seconds: float = math.inf,
) -> list[Guess]:
    """Return drivers for every network that has none of the lines `already_run`."""
    with workspace(execution, attempt, steps) as space:
        space.deadline = time.process_time() + seconds
        return _Finder(space, already_run).find()


class _Finder:
    def __init__(self, space: Workspace, already_run: Set[Location]) -> None:
        self.space, self.outline = space, space.outline
        self.covered = {f.location for f in self.outline.everything if f.holds_any(already_run)}
        self.has_run = bool(self.covered)
        self.found: list[Guess] = []
        self.failed: list[tuple[Function, Failure]] = []
        self.shallow: list[Function] = []  # trainers that ran only with fewer layers than ours
        used = (f for f in self.outline.functions if (f.owner or f) in self.outline.used)
        self.candidates = [f for f in used if f.role != "utility" and f.name != "__init__"]

    def find(self) -> list[Guess]:
        outline = self.outline
        self._check_constructors()
        dense = layers.dense_layers(outline)
        candidates = [f for f in self.candidates if all(f.owner is not d.kind for d in dense)]
        trainers = [f for f in candidates if _may_train(f)]
        for trainer in self._outermost_first(trainers, "train"):
            if not any(f.location in self.covered for f in trainer.reach if f in trainers):
                self._try(trainer, partial(plans.train, trainer))
        backwards = [f for f in candidates if _may_go_backward(f)]
        backwards = self._outermost_first(backwards, "backward")
        for backward in sorted(backwards, key=lambda f: not self._takes_labels(f)):
            is_inner = any(f.role == "backward" and backward in f.reach[1:] for f in backwards)
            is_doubted = backward.loops and any(backward in f.reach for f in self.shallow)
            if not is_inner and (is_doubted or self._is_new(backward)):
                self._try(backward, partial(plans.chain, backward))
        for layer in dense:
            if layer.backward in self.candidates and self._is_new(layer.backward):
                self._try(layer.backward, partial(layers.assemble, layer))
        self._report_failures()
        return self.found or ([] if self.has_run else self._unfinished())

    def _outermost_first(self, functions: list[Function], role: str) -> list[Function]:
        def order(f: Function) -> tuple[bool, bool, int]:
            return f.role != role, not (f.parameters or f.owner), -len(f.reach)

        return sorted(functions, key=order)

    def _takes_labels(self, function: Function) -> bool:
        names = [parameter.name for parameter in function.parameters]
        usages = [function.usage(name) for name in names if not value_role(name)]
        is_compared = any(usage.is_compared and not usage.is_multiplied for usage in usages)
        return is_compared or "labels" in map(value_role, names)

    def _is_new(self, function: Function) -> bool:
        """Return whether it may be the backward pass of a network that has no result yet."""
        stopped = [f for f, failure in self.failed if failure.evidence >= Evidence.BACKWARD]
        if function.location in self.covered or any(function in f.reach for f in stopped):
            return False
        if self._takes_labels(function):  # two networks may share their layers
            passes = [f for f in function.reach if _may_go_backward(f) and self._takes_labels(f)]
            return not any(f.location in self.covered for f in passes)
        is_one_layer = not function.owner and bool(self.has_run or self.found)
        return not is_one_layer and bool(function.multiplying - self.covered)

    def _try(self, subject: Function, plan: Plan) -> None:
        outcome = _best_call(self.space, plan)
        draft = outcome.draft
        self.shallow = [f for f in self.shallow if subject not in f.reach]
        if not outcome.can_be_judged:
            self.failed.append((subject, failure_of(outcome, subject)))
            return
        if subject.location not in self.covered:
            self.found.append(complete(self.space, plan, outcome, subject, _name(subject)))
            self.covered |= self.found[-1].functions | outcome.called
        if draft.taken.get("hidden layers") == 1 and "train" in draft.stages:
            self.shallow.append(subject)

    def _check_constructors(self) -> None:
        for kind, name in self.outline.classes.items():
            method = misspelt_constructor(self.outline, kind)
            members = [f for f in self.candidates if f.owner is kind]
            if method and method.required and any(f.products for f in members):
                text = f"{name}({', '.join('3' for _ in method.required)})"
                try:
                    with self.space.probe.trial():
                        self.space.probe.run(text)
                except ProbeRaisedError as raised:
                    place = method.title, method.location
                    failure = Failure(Evidence.UNAVOIDABLE, *place, raised.error, f"{text}\n")
                    self.found.append(Guess(name, failure=failure))
                    self.candidates = [f for f in self.candidates if f not in members]

    def _report_failures(self) -> None:
        """Add the strongest failure of each network, to its drivers if it has any."""
        networks = [set(found.functions) for found in self.found]
        for subject, failure in sorted(self.failed, key=lambda failed: -failed[1].evidence):
            products = subject.multiplying
            is_strong = failure.evidence >= Evidence.NO_UPDATE
            place = next((i for i, known in enumerate(networks) if known & products), None)
            if place is not None and subject.owner and self.found[place].name != _name(subject):
                place = None  # its layers ran, but not the class that holds them
                products |= {subject.location}
            if place is not None:
                known = self.found[place]
                is_meant = is_strong or subject.role == "train"
                if not known.failure and is_meant and subject.role in ("train", "backward"):
                    self.found[place] = replace(known, failure=failure)
            elif self._is_network(subject, failure, products) and all(
                found.name != _name(subject) for found in self.found
            ):
                self.found.append(Guess(_name(subject), failure=failure))
                networks.append(products)

    def _is_network(self, subject: Function, failure: Failure, products: set[Location]) -> bool:
        """Return whether a function that we could not run is likely to train a network."""
        if not products - self.covered and failure.evidence < Evidence.BACKWARD:
            return False
        takes = {value_role(parameter.name) for parameter in subject.parameters}
        is_named = subject.role == "train" or (subject.role == "backward" and "labels" in takes)
        is_alone = not self.has_run and not self.found
        has_backward = any(f.transposes or f.role == "backward" for f in subject.reach)
        return is_named or (has_backward and (is_alone or failure.evidence >= Evidence.BACKWARD))

    def _unfinished(self) -> list[Guess]:
        """Return what is missing from a program in which nothing computes gradients."""
        forward = next((f for f in self.candidates if f.own_products), None)
        passes = [f for f in self.candidates if f.role in ("forward", "backward") and f.is_stub]
        # An imported class may be the base of others that this file never loads.
        stub = next((f for f in passes if f.is_of_entry and not f.is_of_a_base), None)
        if self.failed and not stub:
            return [Guess(_name(self.failed[0][0]), failure=self.failed[0][1])]
        if function := stub or forward:
            evidence = Evidence.UNFINISHED if stub else Evidence.NO_BACKWARD
            failure = Failure(evidence, function.title, function.location)
            return [Guess(_name(function), failure=failure)]
        return []


def _best_call(space: Workspace, plan: Plan) -> PlanTrial:
    """Return a call at our own sizes, or else at those for which the code was written."""
    outcome = search(space, plan, {})
    taken = outcome.draft.taken
    pinned: dict[str, object] = {}
    if not outcome.is_clean and taken.get("sizes") == "ours":
        pinned = {"sizes": "theirs"}
    elif outcome.is_clean and outcome.draft.skips_last_layer and taken.get("hidden layers") == 2:
        pinned = {"hidden layers": 1}  # the constructor takes any depth, and the passes only one
    other = search(space, plan, pinned, TRIALS // 4) if pinned else outcome
    return other if other.is_clean else outcome


def _name(subject: Function) -> str:
    return subject.owner.__name__ if subject.owner else subject.name


def _may_train(function: Function) -> bool:
    reach = function.reach
    if function.role == "train":
        return function.products > 0
    is_other = function.role in ("forward", "predict", "cost", "backward")
    return not is_other and function.products > 1 and any(f.updates for f in reach)


def _may_go_backward(function: Function) -> bool:
    if function.role in ("forward", "predict", "train") or not function.products:
        return False
    is_cost = "log" in function.called and not function.stores and not function.returns_several
    return function.role == "backward" or (
        not is_cost and any(f.transposes for f in function.reach)
    )
