"""What a door asks of the engine, and the answer when the engine itself fails."""

from typing import Literal, NamedTuple

from shapecheck.findings import Check, Finding, Report

Help = Literal["where", "why", "fix"]


class Request(NamedTuple):
    reference: str
    seed: int
    help: Help
    repair: bool


def our_failure(trace: str, target: str = "") -> Report:
    last = trace.strip().rpartition("\n")[2]
    note = Finding(
        "internal-error",
        f"shapecheck itself failed: {last}",
        "note",
        f"this says nothing about your code; please report it, with this text:\n{trace.strip()}",
    )
    reason = "shapecheck failed before it reached a verdict"
    checks = (
        Check("forward", "unchecked", reason, stage="forward"),
        Check("backward", "unchecked", reason, stage="backward"),
    )
    return Report(target, checks, (note,))
