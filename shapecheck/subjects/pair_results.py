"""What a pair's verdict comes to, beside the trainings: one mistake gives one finding."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from shapecheck.checks.pairs import PairVerdict, against_peers
from shapecheck.clues import Clue
from shapecheck.diagnosis.crashes import explained
from shapecheck.drivers.call_sites import CallSites
from shapecheck.drivers.functions import Function
from shapecheck.drivers.pairs.finding import FunctionPair
from shapecheck.drivers.pairs.variations import Variation, is_asked_for, is_only_an_option
from shapecheck.findings import DriverKind, Finding
from shapecheck.gradients.pairs import wording
from shapecheck.gradients.pairs.judging import PairJudgement
from shapecheck.subjects import pair_findings
from shapecheck.subjects.coverage import Coverage
from shapecheck.subjects.results import Result
from shapecheck.subjects.runs import Runner

# These variations rest on a guess of ours, and so can show one kind of fault only.
_SHOWN_BY = {"rank": "wrong-gradient", "optimiser": "early-update"}


@dataclass
class Reporter:
    runner: Runner
    coverage: Coverage
    kind: DriverKind  # of the author's run
    verdicts: list[PairVerdict]

    def _cleared(self, pair: FunctionPair) -> list[Function]:
        """Return the backward passes of the other pairs that are right."""
        right = (v.pair for v in self.verdicts if v.is_right and not v.varied and v.pair != pair)
        return [each.backward for each in right if each.backward]

    def result(self, verdict: PairVerdict) -> Result | None:
        """Return the pair as a subject, or None if it adds nothing to the others."""
        pair, judgement, coverage = verdict.pair, verdict.judgement, self.coverage
        result = Result(pair.name, "layer", self.kind if verdict.is_authors else "guessed")
        result.is_used, result.pair = coverage.is_used(pair), verdict
        result.findings = [*self._of_call(verdict), *self._of_variations(verdict)[:1]]
        if judgement and judgement.comparison:
            compared, *facts = wording.facts(judgement.comparison)
            result.found = ["; ".join([*filter(None, [verdict.text]), compared]), *facts]
        if (
            result.errors
            and pair.backward
            and pair.outline.leaves_a_part(pair.forward, pair.backward)
        ):
            result.findings = []
            reason = (
                "your code does a part of its backward pass elsewhere; check a script that trains"
            )
            result.open_stages = {"backward": reason}
            return None if coverage.is_exercised(pair) else result
        if coverage.is_exercised(pair):
            is_listed = result.findings or (coverage.is_unlisted(pair) and verdict.is_right)
            return result if is_listed else None
        is_of_call = not verdict.is_right or not (verdict.varied or verdict.forward)
        if result.errors and is_of_call and self._is_unchosen(pair):
            return _as_unchosen(result)
        if verdict.is_right or (judgement and judgement.wrong):
            return result
        if not _is_named_by_entry(pair):
            return None  # a helper's helper, which may never be called
        if result.errors:
            return result
        if pair.backward and pair.backward.is_stub and "loss" not in pair.words:
            reason = "its backward pass is not written yet"
            return replace(result, open_stages={"backward": reason}) if pair.is_own else None
        reason = pair_findings.reason(verdict)
        return replace(result, open_stages={"backward": reason}) if pair.computes else None

    def _is_unchosen(self, pair: FunctionPair) -> bool:
        is_foreign = not pair.is_own and not self.coverage.is_used(pair)
        return is_foreign and is_only_an_option(pair, self._sites)

    @cached_property
    def _sites(self) -> CallSites:
        return CallSites([unit.tree for unit in self.runner.program.project.units])

    def _errors(self, judgement: PairJudgement, pair: FunctionPair, is_ours: bool) -> list[Finding]:
        return pair_findings.errors(judgement, pair, self.runner, self._cleared(pair), is_ours)

    def _of_call(self, verdict: PairVerdict) -> Iterator[Finding]:
        pair, judgement = verdict.pair, verdict.judgement
        if not self.coverage.is_used(pair) and (opposed := against_peers(verdict, self.verdicts)):
            (error,) = self._errors(opposed, pair, is_ours=True)
            note = Clue("the other losses that can take its place have the opposite sign")
            yield replace(error, notes=(note,))
        elif judgement:
            errors = self._errors(judgement, pair, not verdict.is_authors)
            yield from (error for error in errors if self._is_new(error, pair, judgement))
        elif verdict.error and pair_findings.is_unavoidable(verdict.error, pair):
            yield replace(explained(verdict.error, pair.outline.execution), check="forward")

    def _is_new(self, error: Finding, pair: FunctionPair, judgement: PairJudgement) -> bool:
        """Return whether no training has reported it, or shown it to be a convention."""
        coverage = self.coverage
        causes = (error.function, pair.forward.title)  # a wrong forward pass spoils each gradient
        if any(e.file == error.file and e.function in causes for e in coverage.errors):
            return False
        if not coverage.is_exercised(pair):
            return True
        units = pair.outline.execution.units.values()
        lines = {
            (u.filename, error.line) for u in units if (u.file, u.cell) == (error.file, error.cell)
        }
        is_only_dx = [gradient.source for gradient in judgement.wrong] == [judgement.passes.main]
        return is_only_dx and error.span is not None and lines.isdisjoint(coverage.judged)

    def _of_variations(self, verdict: PairVerdict) -> list[Finding]:
        """Return what the forward pass and the variations show, errors first."""
        pair, found = verdict.pair, []
        for fault, variation in verdict.forward:
            finding = pair_findings.of_forward(fault, pair)
            if variation:
                found.append(self._under(variation, finding, pair, is_certain=True))
            elif pair.is_own or self.coverage.is_used(pair):
                found.append(finding)
            else:
                found.append(replace(finding, severity="note"))
        for variation, failing in verdict.varied:
            is_certain = bool(failing.wrong) or variation.role in ("stride", "pad")
            errors, raised = self._errors(failing, pair, is_ours=True), failing.raised
            if not errors and variation.role == "window" and raised and raised.where == "backward":
                crash = explained(raised.error, pair.outline.execution)
                errors = [replace(crash, check="backward")]  # its forward pass took that window
            for error in errors:
                if error.rule == _SHOWN_BY.get(variation.role or "", error.rule):
                    found.append(self._under(variation, error, pair, is_certain))
        if self.coverage.is_exercised(pair):
            found = [f for f in found if all(f.rule != e.rule for e in self.coverage.findings)]
        return sorted(found, key=lambda finding: finding.severity)

    def _under(
        self, variation: Variation, error: Finding, pair: FunctionPair, is_certain: bool
    ) -> Finding:
        """Return a variation's error, or a note if the author never asks for it."""
        if variation.role == "rank":  # only a convolutional network sends images through it
            is_asked = self.runner.is_frugal and not self.coverage.is_exercised(pair)
        elif variation.role == "optimiser":  # it cannot learn without one
            is_asked = True
        else:
            is_asked = is_asked_for(variation, pair, self._sites, error.rule == "ignored-option")
        is_trained = self.coverage.has_trained and self.coverage.is_exercised(pair)
        error = replace(error, message=f"with {variation.text}, {error.message}")
        is_error = is_asked and is_certain and not is_trained
        return error if is_error else replace(error, severity="note")


def _as_unchosen(result: Result) -> Result:
    start = f"with {result.name}, which your code does not choose"
    notes = [replace(f, severity="note", message=f"{start}, {f.message}") for f in result.findings]
    reason = "it has a mistake, but your code does not choose it"
    return replace(result, findings=notes, open_stages={"backward": reason}, is_unchosen=True)


def _is_named_by_entry(pair: FunctionPair) -> bool:
    execution, name = pair.outline.execution, re.escape(pair.name.partition(".")[0])
    trees = (unit.tree for unit in execution.units.values() if unit.file == execution.entry)
    return any(re.search(rf"\b{name}\b", ast.unparse(tree)) for tree in trees)  # and no comment


def with_shared_errors(results: list[Result], pairs: list[FunctionPair]) -> list[Result]:
    """Return the results, where a pair that fails inside another one has that one's error."""
    own = {pair.name: pair.last_pass.title for pair in pairs}
    roots = {e.function: e for r in results for e in r.errors if e.function == own.get(r.name)}
    return [
        replace(r, findings=[roots.get(f.function, f) if f in r.errors else f for f in r.findings])
        for r in results
    ]
