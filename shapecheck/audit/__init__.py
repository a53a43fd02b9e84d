"""The checks of one network, against itself and against a reference."""

from dataclasses import dataclass

from shapecheck.audit.bench import Bench
from shapecheck.audit.choice import audit_network
from shapecheck.audit.reference import Reference
from shapecheck.audit.result import Entry
from shapecheck.audit.write_up import NO_NETWORK, write_up
from shapecheck.discovery import Outline
from shapecheck.findings import Report
from shapecheck.isolation import Steps
from shapecheck.source import Program

__all__ = ["NO_NETWORK", "Audit", "Entry", "Reference", "audit"]


@dataclass
class Audit:
    report: Report
    entries: dict[str, Entry]  # by check: the suspects, and how to try the check again
    outline: Outline


def audit(
    program: Program,
    reference: Reference,
    steps: Steps,
    *,
    target: str,
    file: str,
    seed: int = 0,
    instance: object = None,
) -> Audit:
    """Call it, and `load` before it, within `discovery.held_still()`.

    `file` is the one that an adapter would import; `instance` is a network object to copy.
    """
    bench = Bench(Outline(program), reference, steps, seed)
    result = audit_network(bench, instance)
    return Audit(
        write_up(bench, result, target, file), result.entries if result else {}, bench.outline
    )
