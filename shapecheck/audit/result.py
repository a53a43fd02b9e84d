"""What the audit of one network comes to, before it is written up."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from shapecheck.audit import habits
from shapecheck.audit.bench import CRASHED, Bench, Outcome
from shapecheck.audit.examination import Examination
from shapecheck.audit.whole import STAGES, Outcomes
from shapecheck.discovery import Function, Script
from shapecheck.findings import Stage, Status

CERTAIN = {
    "unfinished",
    "syntax-error",
    "undefined-name",
    "nan-update",
}  # faults, whatever data was given
OUR_CALL = "that may come from the way in which we called it"
UNTRIED = 2 * CRASHED  # the distance of a check that an earlier fault keeps from running


@dataclass
class Entry:
    """One check."""

    stage: Stage | None
    outcome: Outcome
    suspects: list[Function] = field(default_factory=list)  # where a fault may lie, likeliest first
    # Repeats the check, quietly, on the functions as they are now. 0 means that it passes.
    retry: Callable[[], float] | None = None
    script: Script | None = None  # whose own loop may hold the fault


@dataclass
class Result:
    entries: dict[str, Entry] = field(default_factory=dict)
    exam: Examination | None = None
    own: Examination | None = None  # with nothing stood in for, where `exam` has something
    left_out: list[str] = field(default_factory=list)  # other networks in the same program

    @property
    def status(self) -> Status:
        statuses = {name: entry.outcome.status for name, entry in self.entries.items()}
        if "fail" in statuses.values():
            return "fail"
        stages = {entry.stage for entry in self.entries.values()}
        decisive = [
            statuses[n] for n, e in self.entries.items() if e.stage in ("forward", "backward")
        ]
        return (
            "pass"
            if {"forward", "backward"} <= stages and set(decisive) == {"pass"}
            else "unchecked"
        )

    @property
    def rules(self) -> set[str]:
        return {f.rule for entry in self.entries.values() for f in entry.outcome.errors}

    @property
    def crashed(self) -> bool:
        return any(entry.outcome.crashed for entry in self.entries.values())

    @property
    def stopped(self) -> bool:
        return any(entry.outcome.stopped for entry in self.entries.values())

    def doubt(self, reason: str) -> None:
        """Turn each error into a check that is left open."""
        for entry in self.entries.values():
            if errors := entry.outcome.errors:
                entry.outcome = Outcome(
                    reason=f"{errors[0].message}; but {reason}", crashed=entry.outcome.crashed
                )
        if not any(
            e.stage in ("forward", "backward") and e.outcome.reason for e in self.entries.values()
        ):
            self.entries["backward"] = Entry("backward", Outcome(reason=reason))


def stage_of(name: str) -> Stage | None:
    return next((stage for stage in STAGES if stage == name), None)


def quietly(bench: Bench) -> Bench:
    return replace(bench, explains=False)


def distance_of(outcomes: Outcomes, name: str) -> float:
    outcome = outcomes.get(name)
    if outcome is None or (outcome.reason and not outcome.errors and name != "update"):
        return UNTRIED
    return max(outcome.distance, 1e-6) if outcome.errors else UNTRIED * outcome.crashed


def with_cause(
    bench: Bench, outcome: Outcome, function: Function | None, *, leaks: bool
) -> Outcome:
    """A function that is unfinished, or that reads a stray variable, fails for just that reason."""
    if function is None or outcome.status == "pass" or outcome.stopped:
        return outcome
    cause = habits.unfinished(bench, function)
    is_own = outcome.errors and outcome.errors[0].function == repr(function)
    if leaks and is_own and outcome.errors[0].rule != "leaked-global":
        cause = cause or habits.suspected_leak(bench, function)
    return replace(outcome, findings=[cause], reason=None) if cause else outcome
