"""Try the author's functions one by one, with a stand-in for each that turns out to be broken."""

from __future__ import annotations

import ast
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

from shapecheck.assignments import crashes
from shapecheck.assignments.calling import UnboundError
from shapecheck.assignments.comparing import CRASHED, MISSHAPEN, distance
from shapecheck.assignments.course import matching, names
from shapecheck.assignments.course.cases import CourseCase, Form, cases, true_results
from shapecheck.assignments.course.definitions import Variant
from shapecheck.assignments.course.layout import CourseCode
from shapecheck.assignments.course.matching import Result
from shapecheck.assignments.course.mistakes import Mistakes
from shapecheck.assignments.course.names import Design
from shapecheck.assignments.course.network import CourseNetwork, ForeignCacheError
from shapecheck.assignments.course.results import CACHE, RETURNED, lacking_from_cache, result_of
from shapecheck.assignments.differences import differences
from shapecheck.assignments.leaked_globals import suspected_leak
from shapecheck.assignments.lines import at_formula, at_node
from shapecheck.assignments.unfinished import unfinished
from shapecheck.assignments.verdicts import Verdict, failed, waiting_for
from shapecheck.clues import Clue
from shapecheck.findings import Finding
from shapecheck.isolation import Steps, Stopped
from shapecheck.seeding import reseed

_HELPERS = (*names.ACTIVATIONS, *names.ACTIVATIONS_BACK)
_CALLED = (*_HELPERS, names.LINEAR, names.LAYER, names.LINEAR_BACK, names.LAYER_BACK)


@dataclass(frozen=True)
class FunctionTrial:
    """How one function did."""

    verdict: Verdict
    results: tuple[Result, ...] = ()  # none, if it crashed
    distance: float = CRASHED
    keeps_cache: bool = False  # it is wrong, but its cache will do for a stand-in
    is_unbound: bool = False  # we could not call it by itself
    error: BaseException | None = None  # that it raised
    was_stopped: bool = False  # by a limit, so that it is not called again


class CourseExamination:
    def __init__(
        self, layout: CourseCode, form: Form, design: Design, steps: Steps, undo: ExitStack
    ) -> None:
        self.layout, self.form, self.design, self.steps = layout, form, design, steps
        self.network = CourseNetwork(layout, form.usual, undo)
        self.matches: dict[str, Variant] = {}
        self.strict: set[str] = set()  # those whose variant no other function goes along with
        self.trials: dict[str, FunctionTrial] = {}

    def run(self) -> None:
        self._try_from(next(iter(names.STAGES)))
        while (name := self._without_partner()) and name not in self.strict:
            self.strict.add(name)
            self._try_from(name)

    def _without_partner(self) -> str | None:
        forward, cost = self.matches.get(names.FORWARD), self.matches.get(names.COST)
        undone = self.layout.spellings(names.BACKWARD).keys()
        if forward and (forward.hidden, forward.output) != ("relu", "sigmoid"):
            is_courses = undone == {"relu", "sigmoid"} and names.BACKWARD not in self.matches
            needs_probabilities = (
                forward.output == "linear" and names.COST in self.trials and not cost
            )
            if (is_courses or needs_probabilities) and forward != self.form.usual:
                return names.FORWARD
        return matching.without_partner(self.matches)

    def _try_from(self, first: str) -> None:
        order = list(names.STAGES)
        for name in order[order.index(first) :]:
            if name in self.network.stood_in or (
                name in self.trials and self.trials[name].was_stopped
            ):
                continue
            trial = self.try_function(name) if name in self.layout.functions else self._gap(name)
            if trial is None:
                continue
            self.trials[name] = trial
            if trial.verdict.status != "pass" and not trial.is_unbound:
                self.stand_in(name, trial.keeps_cache)

    def stand_in(self, name: str, keeps_cache: bool) -> None:
        if name in (*_CALLED, names.FORWARD):
            self.network.stand_in(name, keeps_cache)

    def _gap(self, name: str) -> FunctionTrial | None:
        """The trial of a function that is unreadable, or that is called and not defined."""
        code = self.layout.code
        if error := code.syntax_error(name):
            return FunctionTrial(failed(error))
        if name not in _CALLED or not (call := self.layout.first_call(name)):
            return None
        caller, node = call
        if name in caller.body.__globals__ or isinstance(node.func, ast.Attribute):
            if name not in _HELPERS:
                return FunctionTrial(Verdict(reason="it is imported from outside this project"))
            self.stand_in(name, keeps_cache=False)  # the course hands these out
            return None
        message = f"{name} is used here, but it is not defined"
        finding = at_node(
            Finding("undefined-name", message, help=Clue(f"write {name}")), caller, node
        )
        return FunctionTrial(failed(replace(finding, function=name)))

    def try_function(self, name: str, *, explains_crash: bool = True) -> FunctionTrial | None:
        """Return how it does, or None for a function that only the whole pass can judge."""
        self.matches.pop(name, None)
        if name in (names.LINEAR_BACK, names.LAYER_BACK) and self.layout.has_own_results(name):
            return FunctionTrial(
                Verdict(reason="it returns its gradients in its own form"), is_unbound=True
            )
        self.network.skips_derivative = any(
            match.skips_derivative for match in self.matches.values()
        )
        try:
            results = self._results(name)
        except UnboundError as error:
            reason = f"we cannot tell what its argument {error} takes"
            return FunctionTrial(Verdict(reason=reason), is_unbound=True)
        except ForeignCacheError:
            return FunctionTrial(
                waiting_for(list(map(self.layout.own_name, self.network.stood_in)))
            )
        except (Exception, Stopped) as error:  # the author's, or what their results made of ours
            verdict = self._crashed(name, error) if explains_crash else Verdict(reason="it raises")
            return FunctionTrial(verdict, error=error, was_stopped=isinstance(error, Stopped))
        trial = self._judged(name, results)
        rules = [finding.rule for finding in trial.verdict.findings]
        if name == "softmax_backward" and rules not in ([], ["softmax-slope"], ["unfinished"]):
            return None  # it may take A - Y or the labels for its dA
        return trial

    def _results(self, name: str) -> tuple[Result, ...]:
        with self.steps.step(name):
            reseed()
            return tuple(result_of(self.network, name, case) for case in cases(name, self.form))

    def _crashed(self, name: str, error: BaseException) -> Verdict:
        code, function = self.layout.code, self.layout.functions[name]
        trusted = [self.layout.functions[other] for other in self.matches]
        verdict = crashes.explain(code, error, function, trusted, partial(self._results, name))
        if isinstance(error, Stopped) or not verdict.findings:
            return verdict
        [finding] = verdict.findings
        if finding.rule in ("unfinished", "syntax-error", "leaked-global", "undefined-name"):
            return verdict
        if cause := unfinished(function) or suspected_leak(code, function):
            return failed(cause)
        # It was given a cache of our making, which need not be laid out as the author's is.
        maker = name.replace("backward", "forward")
        is_foreign = maker != name and self.network.stood_in.get(maker) is False
        caches = [key for key, role in self.network.binding(name).taken.items() if role == CACHE]
        is_reading = any(key in (finding.source or "") for key in caches)
        is_reading = is_reading and not isinstance(error, IndexError)  # that is a miscount
        if is_foreign and is_reading and finding.rule == "function-raised":
            return waiting_for([self.layout.own_name(maker)])
        return verdict

    def _judged(self, name: str, results: tuple[Result, ...]) -> FunctionTrial:
        expected = matching.expected_variant(name, self.form, self.design, self.matches)
        candidates = matching.variants(name, expected, self.design)
        if name in self.strict:
            candidates = iter([expected])
        variant = matching.matching_variant(name, results, self.form, candidates)
        tried = [pair for pair in zip(cases(name, self.form), results, strict=True) if pair[1]]
        lacking = lacking_from_cache(self.network, name, *tried[0]) if tried else None
        if not tried:
            return FunctionTrial(
                Verdict(reason="it applies no activation that we know"), is_unbound=True
            )
        if variant and not lacking:
            self.matches[name] = variant
            return FunctionTrial(Verdict(), results, 0.0)
        wrong = [pair for pair in tried if not matching.is_right(name, *pair, variant or expected)]
        function = self.layout.functions[name]
        if cause := unfinished(function) or suspected_leak(self.layout.code, function):
            return FunctionTrial(failed(cause), results, MISSHAPEN)
        if wrong:
            findings = Mistakes(name, function.name, wrong, expected).findings()
        else:
            findings = [_incomplete_cache(function.name, str(lacking))]
        verdict = Verdict(tuple(at_formula(f, function, *_keys(f)) for f in findings))
        far = _distance(name, wrong, expected)
        return FunctionTrial(verdict, results, far, keeps_cache=not lacking and far < MISSHAPEN)


def _keys(finding: Finding) -> list[str]:
    """The variables whose formula a finding is about: dW2, or else dW."""
    return [finding.tensor, finding.tensor.rstrip("0123456789")] if finding.tensor else []


def _incomplete_cache(function: str, lacking: str) -> Finding:
    message = f"the cache of {function} lacks {lacking}"
    if lacking == CACHE:
        message = f"{function} returns no cache"
    advice = Clue("the backward step needs each layer's input, its W, its b and its Z")
    return Finding("incomplete-cache", message, help=advice, tensor=CACHE)


def _distance(name: str, wrong: list[tuple[CourseCase, Result]], variant: Variant) -> float:
    if not wrong or names.STAGES[name] == "initialisation":
        return 1.0
    case, result = wrong[0]
    true = true_results(name, case, variant)
    apart = [distance(each.got, each.true) for each in differences(case, result, true)]
    return max(sum(apart) / len(true) if RETURNED not in result else MISSHAPEN, 1e-6)
