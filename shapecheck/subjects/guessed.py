"""The subjects that nothing calls, each under the drivers that we write or an adapter gives."""

from __future__ import annotations

import math
from dataclasses import replace

from shapecheck.checks.training import has_fitting_labels
from shapecheck.diagnosis.blanks import blank_behind
from shapecheck.diagnosis.crashes import explained
from shapecheck.drivers.adapters import declared
from shapecheck.drivers.guessed import Evidence, Failure, Guess, guess
from shapecheck.findings import DriverKind, Finding
from shapecheck.isolation import Stopped
from shapecheck.recording.nodes import Caller
from shapecheck.subjects import crashes
from shapecheck.subjects.authored import crashed, never_updated
from shapecheck.subjects.confirming import confirmed
from shapecheck.subjects.programs import Driver
from shapecheck.subjects.reasons import NO_BACKWARD, reason_for
from shapecheck.subjects.results import Result, of_judgement, undecided, with_forward
from shapecheck.subjects.runs import Observation, Runner
from shapecheck.subjects.watched import with_shapes

_FRUGAL_SECONDS = 5.0  # for the search, where the layers can be judged in its place


class Guesser:
    def __init__(self, runner: Runner, base: Driver) -> None:
        self._runner, self._base = runner, base
        self._execution = runner.loaded(base)
        self._seen: dict[str, Observation] = {}

    def _observe(self, text: str) -> Observation:
        if text not in self._seen:
            self._seen[text] = self._runner.observe(self._base._replace(text=text))
        return self._seen[text]

    def _attempt(self, text: str) -> bool:
        # Code that has outgrown a limit once would do so in each further trial, and as slowly.
        if any(isinstance(c.error, Stopped) for seen in self._seen.values() for c in seen.crashes):
            return False
        return any(map(has_fitting_labels, self._observe(text).run.trainings))

    def declared(self) -> Result | None:
        found = declared(self._execution, self._attempt, self._runner.steps)
        return replace(self._result(found, "declared"), is_used=True) if found else None

    def guessed(self, already_run: set[Caller]) -> list[Result]:
        """Return a result for each network that has none of the lines `already_run`."""
        seconds = _FRUGAL_SECONDS if self._runner.is_frugal else math.inf
        found = guess(self._execution, self._attempt, already_run, self._runner.steps, seconds)
        return [self._result(each, "guessed") for each in found]

    def _result(self, found: Guess, kind: DriverKind) -> Result:
        result = self._of_texts(found)
        if found.failure and not (result and result.errors):
            is_right = result is not None and result.status == "pass"
            failed = self._of_failure(found, found.failure, is_right)
            if result and "update" in result.open_stages and failed.reason:
                result.open_stages["update"], result.lacks_update = failed.reason, False
            if is_right and result and found.failure.evidence is Evidence.NO_UPDATE:
                failed.open_stages = {s: w for s, w in result.open_stages.items() if s != "update"}
            result = failed if failed.errors or result is None else result
        result = result or undecided(found.name, kind, "no call of it could be made to train")
        if result.status == "pass":
            self._add_options(found, result)
        return replace(result, driver_kind=kind, is_used=False, adapter=found.adapter or None)

    def _judged(self, found: Guess, text: str) -> Result | None:
        seen = self._observe(text)
        trainings = sorted(seen.run.trainings, key=lambda t: -len(t.steps[0].parameters))
        if not trainings:
            return None
        judgement = confirmed(self._runner, seen, trainings[0])
        if found.has_our_layers:
            judgement.faults = [f for f in judgement.faults if f.rule != "missing-activation"]
        return of_judgement(found.name, seen, judgement)

    def _of_texts(self, found: Guess) -> Result | None:
        """Return the first call's result that passes. An error must show in every call."""
        judged = []
        for text in found.texts:
            if result := self._judged(found, text):
                if result.status == "pass":
                    return result
                judged.append(result)
        failing = [result for result in judged if result.errors]
        is_in_ours = any(result.errors[0].file == "<driver>" for result in failing)
        if failing and (is_in_ours or not found.is_certain):
            reason = f"{failing[0].errors[0].message}; but that may come from how we called it"
            return undecided(found.name, "guessed", reason)
        return next(iter(failing or judged), None)

    def _add_options(self, found: Guess, result: Result) -> None:
        """Note each mistake behind an option. If the author uses that option, nothing passes."""
        for setting, text in found.options:
            other = self._judged(found, text)
            is_used = setting in found.used_options
            for error in other.errors[:1] if other else ():
                remark = "" if is_used else ", which your code does not use"
                message = f"with {setting}{remark}: {error.message}"
                result.findings.append(replace(error, severity="note", message=message))
                # It is no error, since they may use it for one layer or with other settings.
                if is_used:
                    reason = f"it looks wrong with {setting}; check a script that trains with that"
                    result.open_stages.setdefault("backward", reason)

    def _of_failure(self, found: Guess, failure: Failure, has_right_gradients: bool) -> Result:
        seen = self._observe(failure.text)
        crash = next(iter(seen.crashes), None)
        if failure.evidence is Evidence.UNFINISHED:
            advice = "write the rest of it, and run the check again"
            finding = Finding("unfinished", f"{failure.function} is not finished", help=advice)
            result = crashed(found.name, seen, crash, self._at_definition(finding, failure))
        elif failure.error is not None and self._is_proof(seen, failure, has_right_gradients):
            finding = explained(failure.error, self._execution)
            if finding.file is None:
                finding = self._at_definition(finding, failure)
            finding = with_shapes(self._runner, seen.driver, crash, finding) if crash else finding
            result = crashed(found.name, seen, crash, finding)
        elif failure.error is None and (lost := never_updated(self._runner, seen)):
            return replace(lost, name=found.name)
        else:
            result = undecided(found.name, "guessed", self._reason(seen, failure))
        return with_forward(result, seen, self._runner.seed)

    def _is_proof(self, seen: Observation, failure: Failure, has_right_gradients: bool) -> bool:
        if failure.error and blank_behind(failure.error, self._execution.trees):
            return True
        if failure.evidence is not Evidence.EVERY_CALL:
            return failure.evidence >= Evidence.BACKWARD
        is_update = any(crashes.is_at_update(crash, self._execution) for crash in seen.crashes[:1])
        return (has_right_gradients and is_update) or crashes.is_among_own_results(seen.refused)

    def _reason(self, seen: Observation, failure: Failure) -> str:
        if failure.evidence is Evidence.NO_BACKWARD:
            return NO_BACKWARD
        if seen.crashes and seen.crashes[0].kind != "own":
            return reason_for(seen.crashes[0], seen.execution)
        if failure.error is None:
            return f"we found no call of {failure.function} that leads to a training"
        message = explained(failure.error, self._execution).message
        return f"{message}; but that may come from how we called it"

    def _at_definition(self, finding: Finding, failure: Failure) -> Finding:
        place = self._execution.place(*failure.location)
        return replace(finding, function=failure.function, **(place._asdict() if place else {}))
