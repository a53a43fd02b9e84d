"""The child's side: load a project, and audit the network in it."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from shapecheck.audit import NO_NETWORK, Audit, Reference, audit
from shapecheck.discovery import held_still
from shapecheck.engine.request import Request
from shapecheck.isolation import Steps, Stopped
from shapecheck.source import Project, load

_MOST_ENTRIES = 8


def run(payload: dict[str, Any], steps: Steps) -> dict[str, Any]:
    project, request = Project.from_dict(payload["project"]), Request(**payload["request"])
    reference = Reference(import_module(request.reference))
    with warnings.catch_warnings(action="ignore"), held_still():
        return audit_project(project, reference, steps, request.seed).report.to_dict()


def audit_project(project: Project, reference: Reference, steps: Steps, seed: int) -> Audit:
    """In a folder, the first file that gives a verdict holds the network."""

    @contextmanager
    def guard(name: str) -> Iterator[None]:
        try:
            with steps.step(name):
                yield
        except Stopped as stop:  # the loader leaves out a statement that raises
            raise RuntimeError(f"it {stop.message}") from None

    audits = []
    for entry in project.entries[:_MOST_ENTRIES]:
        program = load(project, entry, reference.stand_ins(), guard)
        audits.append(audit(program, reference, steps, target=project.name, file=entry, seed=seed))
        if audits[-1].report.verdict != "unchecked":
            return audits[-1]
    return max(audits, key=_progress)


def _progress(found: Audit) -> tuple[int, bool]:
    checks = found.report.checks
    return sum(c.status == "pass" for c in checks), checks[0].reason != NO_NETWORK
