"""The checks of one network, against itself and against a reference."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial

import numpy as np

from shapecheck.audit.bench import Bench
from shapecheck.audit.choice import audit_network
from shapecheck.audit.examination import Examination
from shapecheck.audit.gaps import filled
from shapecheck.audit.reference import Reference
from shapecheck.audit.result import Entry, Result
from shapecheck.audit.write_up import NO_NETWORK, write_up
from shapecheck.discovery import Outline
from shapecheck.findings import Report
from shapecheck.isolation import Steps
from shapecheck.shapes import checks_off
from shapecheck.source import Program

__all__ = ["NO_NETWORK", "Audit", "Entry", "Reference", "audit"]


@dataclass
class Audit:
    report: Report
    entries: dict[str, Entry]  # by check: the suspects, and how to try the check again
    outline: Outline
    exam: Examination | None  # the network as it was last examined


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
    outline = Outline(program, steps.step)
    bench = Bench(outline, reference, seed)
    unlimited = steps.step("audit", math.inf)  # each call of the learner's code has its own limit
    with checks_off(), np.errstate(all="ignore"), unlimited, filled(outline, reference.module):
        result = audit_network(bench, instance) or Result()
        report = write_up(bench, result, target, file)
    for entry in result.entries.values():
        entry.retry = entry.retry and partial(_under_callers_limits, outline, entry.retry)
    return Audit(report, result.entries, outline, result.exam)


def _under_callers_limits(outline: Outline, retry: Callable[[], float]) -> float:
    limited, outline.limited = outline.limited, nullcontext
    try:
        with checks_off(), np.errstate(all="ignore"):
            return retry()
    finally:
        outline.limited = limited
