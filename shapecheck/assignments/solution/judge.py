"""Judge each function outside the submission's process, so that a bug costs points once.

Round one tries every function as it is. A function that fails and uses a broken one is tried again
in new processes, where calls of the broken one are answered by the solution. By then the broken
one's verdict is settled, and no text that those processes write reaches the report.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from shapecheck.assignments.loading import with_notes
from shapecheck.assignments.solution import caches
from shapecheck.assignments.solution.attempt import AttemptRequest
from shapecheck.assignments.solution.calls import Instance, Performed, SolutionCall
from shapecheck.assignments.solution.exams import Exam
from shapecheck.assignments.solution.misses import (
    Describer,
    Miss,
    beyond_chance,
    is_sampled,
    misses,
)
from shapecheck.assignments.values import Foreign, decode, leaves
from shapecheck.assignments.verdicts import Verdict, unpacked, waiting_for
from shapecheck.clues import Clue
from shapecheck.findings import Finding, Report
from shapecheck.render.text import listed
from shapecheck.rules import RULES

RunSubmission = Callable[[AttemptRequest], dict[str, Any]]
Ask = Callable[
    [dict[str, SolutionCall]], dict[str, Any] | None
]  # the solution's answers, if it has any

_MOST_ROUNDS = 60  # one for each call of a broken function that a caller makes in a row
_MOST_QUESTIONS = 5000
_CACHE_NOTE = Clue("if this function looks right, see what {} puts in the cache")
_SLIPS = (
    *("wrong-sign", "wrong-factor", "wrong-scale", "missing-average", "extra-average"),
    *("lost-keepdims", "wrong-axis"),
)


class Tried:
    """What came back for one function."""

    def __init__(self, data: dict[str, Any]) -> None:
        self.missing, self.stopped = bool(data.get("missing")), bool(data.get("stopped"))
        self.reason: str | None = data.get("reason")
        self.results = [row and Performed(*row) for row in data.get("results", ())]
        self.uses: list[str] = data.get("uses", [])
        self.findings, self.places, self.unfinished = (
            unpacked(data.get(key, ())) for key in ("findings", "places", "unfinished")
        )


def judge(exam: Exam, run_submission: RunSubmission, ask: Ask, target: str) -> Report:
    return _Judge(exam, run_submission, ask).report(target)


class _Judge:
    def __init__(self, exam: Exam, run_submission: RunSubmission, ask: Ask) -> None:
        self.exam, self.run_submission, self.ask = exam, run_submission, ask
        handed_in = run_submission(
            self._request({name: self._calls(name) for name in exam.tasks}, [], {})
        )
        self.first = {name: Tried(handed_in["functions"][name]) for name in exam.tasks}
        self.notes = unpacked(handed_in["notes"])
        self.settled: dict[str, Verdict] = {}
        self.redrawn: set[str] = set()  # right, but with other random numbers than the solution

    def report(self, target: str) -> Report:
        names = list(self.exam.tasks)
        verdicts = {name: self._settle(name, ()) for name in names}
        if all([f.rule for f in v.findings] == ["missing-function"] for v in verdicts.values()):
            reason = f"none of the assignment's functions is defined here: {listed(names)}"
            verdicts = {name: Verdict(reason=reason) for name in names}
        checks, findings = [], list[Finding]()
        for name, verdict in verdicts.items():
            is_backward = bool(self.exam.tasks[name].forwards) or "backward" in name
            check, own = verdict.reported(name, "backward" if is_backward else "forward")
            checks.append(check)
            findings += own
        told = with_notes(findings, self.notes)
        count = sum(map(len, self.exam.cases.values()))
        found = (f"compared with the instructor's solution, on {count} calls",)
        return Report(target, tuple(checks), told, found, seed=self.exam.seed)

    def _calls(self, name: str) -> list[SolutionCall]:
        return [case.call for case in self.exam.cases[name]]

    def _request(
        self, calls: dict[str, Any], answered: list[str], answers: dict[str, Any]
    ) -> AttemptRequest:
        signatures = {name: list(task.parameters) for name, task in self.exam.tasks.items()}
        return AttemptRequest(
            signatures=signatures, calls=calls, answered=answered, answers=answers
        )

    def _settle(self, name: str, waiting: tuple[str, ...]) -> Verdict:
        if name not in self.settled:
            self.settled[name] = self._verdict(name, (*waiting, name))
        return self.settled[name]

    def _verdict(self, name: str, waiting: tuple[str, ...]) -> Verdict:
        tried, task = self.first[name], self.exam.tasks[name]
        verdict = self._marked(name, tried)
        if verdict.status == "pass" or tried.missing:
            return verdict
        if tried.unfinished:
            return Verdict(tuple(tried.unfinished))
        if tried.stopped and all(finding.function == name for finding in tried.findings):
            return verdict  # it is not called again
        forwards = set(task.forwards)
        earlier = [self.first[other].uses for other in (*forwards, *task.before)]
        needed = {*tried.uses, *forwards, *task.before}.union(*earlier)
        broken = [
            other
            for other in self.exam.tasks
            if other in needed
            and other not in waiting
            and name not in self.exam.tasks[other].calls  # whose answer would do this one's work
            and (self._settle(other, waiting).status != "pass" or other in self.redrawn)
        ]
        prepared = {*forwards, *task.before}
        helpers = [other for other in broken if other not in prepared or other in tried.uses]
        try:
            if forwards.intersection(broken):
                return self._without_forward(name, broken, helpers, verdict)
            if prepared.intersection(broken):
                return self._on_our_object(name, broken, helpers)
            if helpers:
                again = self._again(name, self._calls(name), helpers)
                return _given(self._marked(name, again), helpers)
        except _CannotAnswerError:
            return waiting_for(broken)
        return verdict.noted(_CACHE_NOTE.format(min(forwards))) if forwards else verdict

    def _on_our_object(self, name: str, broken: list[str], helpers: list[str]) -> Verdict:
        """Return a method's verdict on the attributes that the solution's methods leave."""
        calls = []
        for case in self.exam.cases[name]:
            held = case.performed.attributes_before
            calls.append(
                case.call | {"instance": Instance(constructor=None, attributes=held, before=[])}
            )
        again = self._again(name, calls, helpers)
        if again.findings:  # it may look for what it needs under other names
            return waiting_for(broken)
        return _given(self._marked(name, again), broken)

    def _marked(self, name: str, tried: Tried) -> Verdict:
        cases = self.exam.cases[name]
        if tried.findings or tried.reason:
            return Verdict(
                tuple(replace(f, severity="error") for f in tried.findings), tried.reason
            )
        if len(tried.results) != len(cases) or not all(tried.results):
            return Verdict(reason="it gave no result")
        pairs = list(zip(cases, tried.results, strict=True))
        verdict = self._described(name, [miss for pair in pairs for miss in misses(*pair)])
        if verdict.status != "fail":
            changes = {
                argument: argument in performed.returned
                for case, performed in pairs
                for argument in case.call["arguments"]
                if argument in performed.changed and argument not in case.performed.changed
            }
            place = self.first[name].places[0]
            found = tuple(_change(place, name, *change) for change in changes.items())
            return Verdict(found, verdict.reason)
        return verdict

    def _described(self, name: str, found: list[Miss]) -> Verdict:
        if certain := beyond_chance(found):
            return Verdict(tuple(Describer(name, self.first[name].places).findings(certain)))
        if found and is_sampled(found):
            self.redrawn.add(name)
            return Verdict()
        reason = (
            "its shapes are right, but it draws other random numbers than the solution: "
            "draw them with the calls, and in the order, that the assignment states"
        )
        return Verdict(reason=reason if found else None)

    def _without_forward(
        self, name: str, broken: list[str], helpers: list[str], first: Verdict
    ) -> Verdict:
        """Return a pass if some right cache gives right results, a fail if none is to blame."""
        cases, results = self.exam.cases[name], self.first[name].results
        own = [row.caches if row else None for row in results or [None] * len(cases)]
        own += [None] * (len(cases) - len(own))
        if not helpers and all(map(caches.is_sound, cases, own)):
            return first
        guesses = list(map(caches.corrected_calls, cases, own))
        rows = iter(
            self._again(name, [call for calls in guesses for call in calls], helpers).results
        )
        found: list[Miss] = []
        for case, calls in zip(cases, guesses, strict=True):
            returned = [row for _ in calls if (row := next(rows, None))]
            if not returned:
                return waiting_for(broken)
            outcomes = [list(misses(case, row)) for row in returned]
            found += sorted(outcomes, key=len)[0]
        verdict = self._described(name, found)
        # A slip in one result, beside others that are right, is not the doing of a foreign cache.
        is_partial = len({miss.path for miss in found}) < len(list(leaves(cases[0].expected)))
        is_slip = is_partial and all(finding.rule in _SLIPS for finding in verdict.findings)
        if verdict.status != "fail" or is_slip:
            return _given(verdict, broken)
        return waiting_for(broken)

    def _again(self, name: str, calls: list[SolutionCall], helpers: list[str]) -> Tried:
        if any("." in helper for helper in helpers):
            raise _CannotAnswerError  # a method is not answered
        answered, answers = self._with_partners(name, helpers), dict[str, Any]()
        for _ in range(_MOST_ROUNDS):
            handed_in = self.run_submission(self._request({name: calls}, answered, answers))
            if not handed_in["questions"]:
                return self._without_text(name, Tried(handed_in["functions"][name]))
            asked = {key: self._call(answered, *q) for key, q in handed_in["questions"].items()}
            if len(answers) + len(asked) > _MOST_QUESTIONS or not (new := self.ask(asked)):
                break
            answers |= new
        raise _CannotAnswerError

    def _with_partners(self, name: str, helpers: list[str]) -> list[str]:
        """Return the helpers with their caches' writers and readers, which share a layout."""
        tasks, answered = self.exam.tasks, list(helpers)
        for helper in answered:
            readers = {other for other, task in tasks.items() if helper in task.forwards}
            for partner in sorted(readers.union(tasks[helper].forwards) - {name, *answered}):
                if name not in tasks[partner].calls:
                    answered.append(partner)
        return answered

    def _call(self, answered: list[str], function: str, arguments: dict[str, Any]) -> SolutionCall:
        """The solution's call for a question of the submission's."""
        found = [leaf for _, leaf in leaves(list(map(decode, arguments.values())))]
        if function not in answered or any(isinstance(leaf, Foreign) for leaf in found):
            raise _CannotAnswerError
        names = [name for name in self.exam.tasks[function].parameters if name in arguments]
        if len(names) < len(arguments):
            raise _CannotAnswerError  # the student's version takes more
        ordered = {name: arguments[name] for name in names}
        return SolutionCall(function=function, arguments=ordered, by_name=[], caches={})

    def _without_text(self, name: str, tried: Tried) -> Tried:
        """Return it without its own messages, which could carry out an answer that it saw."""
        first = self.first[name]
        seen = {(finding.rule, finding.line): finding for finding in first.findings}
        tried.findings = [
            seen.get((finding.rule, finding.line))
            or replace(
                first.places[0],
                rule=finding.rule if finding.rule in RULES else "function-raised",
                message=f"{name} stops with an error of its own",
                help=Clue(
                    "fix the functions that it calls, and run the check again to see that error"
                ),
            )
            for finding in tried.findings[:1]
        ]
        tried.reason = tried.reason and (first.reason or "it needs something that is not here")
        return tried


class _CannotAnswerError(Exception):
    """The solution cannot stand in for the broken function here."""


def _given(verdict: Verdict, broken: list[str]) -> Verdict:
    return verdict.noted(Clue(f"this remains with a correct {listed(broken)} in place of yours"))


def _change(place: Finding, function: str, argument: str, is_returned: bool) -> Finding:
    """Return a note for an update in place that is handed back, or else an error."""
    return replace(
        place,
        rule="changed-argument",
        severity="note" if is_returned else "error",
        message=f"{function} changes its argument {argument}",
        tensor=argument,
        help=f"the caller's {argument} changes too: write a = a - b, not a -= b, or work on a copy",
    )
