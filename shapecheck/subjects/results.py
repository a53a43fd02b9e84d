"""What the examination of one subject comes to."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from shapecheck.checks.judgement import Judgement
from shapecheck.checks.root_causes import with_root_cause
from shapecheck.checks.unfinished import judge_forward
from shapecheck.diagnosis import tables, wording
from shapecheck.diagnosis.gradients import Cause
from shapecheck.drivers import Crash
from shapecheck.findings import Check, DriverKind, Finding, Stage, Status, SubjectKind
from shapecheck.subjects.our_choices import as_asked_for
from shapecheck.subjects.programs import Driver
from shapecheck.subjects.runs import Observation

if TYPE_CHECKING:
    from shapecheck.checks.pairs import PairVerdict

STAGES: tuple[Stage, ...] = ("initialisation", "forward", "cost", "backward", "update")


@dataclass(eq=False)
class Result:
    name: str
    kind: SubjectKind
    driver_kind: DriverKind
    driver: Driver | None = None  # which runs it again
    findings: list[Finding] = field(default_factory=list)  # each with its stage as its `check`
    # Why a stage was left open. A stage that is neither here nor in an error has passed.
    open_stages: dict[Stage, str] = field(default_factory=dict)
    is_used: bool = False  # by the author's own run
    is_unchosen: bool = False  # only an option that nobody chooses leads to it
    is_absent: bool = False  # the file has no network at all
    lacks_update: bool = False  # it only works out gradients
    found: list[str] = field(default_factory=list)
    # The evidence, for whoever looks for a fix.
    judgement: Judgement | None = None
    seen: Observation | None = None  # the run that it judges
    causes: dict[Finding, Cause] = field(default_factory=dict)
    crash: Crash | None = None
    pair: PairVerdict | None = None  # of a layer that was judged alone
    blocks: list[Check] = field(default_factory=list)  # of its functions, in the place of stages
    conventions: set[str] = field(default_factory=set)  # blocks that may differ by choice
    adapter: str | None = None  # the driver to show, if it is left unchecked

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]

    @property
    def has_steps(self) -> bool:
        """Return whether a loop was seen to take several steps."""
        training = self.judgement.training if self.judgement else None
        return training is not None and training.loop is not None and len(training.steps) > 1

    @property
    def reason(self) -> str | None:
        """Return why it is undecided: a network needs both of its passes checked."""
        if self.kind == "optimiser":
            return self.open_stages.get("update")
        return self.open_stages.get("forward") or self.open_stages.get("backward")

    @property
    def status(self) -> Status:
        return "fail" if self.errors else "unchecked" if self.reason else "pass"


def undecided(name: str, kind: DriverKind, reason: str, *, is_used: bool = False) -> Result:
    return Result(name, "training", kind, None, [], dict.fromkeys(STAGES, reason), is_used)


def of_judgement(name: str, seen: Observation, judgement: Judgement) -> Result:
    judgement.faults = [as_asked_for(fault, seen) for fault in with_root_cause(judgement)]
    is_claim = judgement.flow.step.gradients is not None
    result = Result(name, "gradients" if is_claim else "training", seen.kind, seen.driver)
    result.judgement, result.is_used = judgement, seen.driver.text is None
    result.causes = {f: cause for cause, f in wording.findings(judgement, seen.execution.units)}
    result.findings = list(result.causes)
    result.seen, result.found = seen, tables.description(judgement)
    failed = {finding.check for finding in result.errors}
    if not judgement.has_cost:
        result.open_stages["cost"] = "the training step computes no cost to check"
    if is_claim:
        result.open_stages["update"] = "no update was found"
        result.lacks_update = True
    if judgement.doubt:
        result.open_stages |= dict.fromkeys(STAGES[1:], wording.DOUBTS[judgement.doubt])
    elif failed & {"forward", "cost"} and not judgement.has_responses:
        result.open_stages |= dict.fromkeys(STAGES[3:], "it can be checked once the error is fixed")
    elif "backward" in failed and not judgement.has_responses:
        result.open_stages.setdefault("update", "it can be checked once the gradients are right")
    return result


def with_forward(result: Result, seen: Observation, seed: int) -> Result:
    """Return the result with the stages judged that ran before its driver stopped."""
    begun = [training.steps[0] for training in seen.run.trainings]  # it stopped within an update
    steps = seen.run.untrained or begun
    if not steps or any(finding.check not in STAGES[3:] for finding in result.errors):
        return result
    judgement = judge_forward(steps[-1], seen.own_files, seed)
    if judgement is None:
        return result
    judged = {"initialisation", "forward", *(["cost"] if judgement.has_cost else [])}
    findings = [finding for _, finding in wording.findings(judgement, seen.execution.units)]
    result.findings += findings
    result.open_stages = {s: why for s, why in result.open_stages.items() if s not in judged}
    result.judgement, result.found = judgement, tables.description(judgement)
    return result
