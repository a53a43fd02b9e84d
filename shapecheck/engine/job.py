"""The child's side: load a project, and audit the network in it."""

import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

from shapecheck.audit import NO_NETWORK, Audit, Reference, audit
from shapecheck.discovery import held_still
from shapecheck.engine.answer import answer
from shapecheck.engine.request import Request
from shapecheck.isolation import Steps, Stopped
from shapecheck.source import Program, Project, Unit, load

_MOST_ENTRIES = 8


def run(payload: dict[str, Any], steps: Steps) -> dict[str, Any]:
    project, request = Project.from_dict(payload["project"]), Request(**payload["request"])
    job = _Job(project, Reference(import_module(request.reference)), steps)
    with warnings.catch_warnings(action="ignore"), held_still():
        started = time.process_time()
        entry, found = job.first_verdict(request.seed)
        edited, examine = partial(job.edited, entry), partial(job.audit, entry)
        return answer(found, request, edited, examine, steps, started).to_dict()


@dataclass
class _Job:
    project: Project
    reference: Reference
    steps: Steps

    def first_verdict(self, seed: int) -> tuple[str, Audit]:
        """In a folder, the first file that gives a verdict holds the network."""
        audits = {}
        for entry in self.project.entries[:_MOST_ENTRIES]:
            audits[entry] = self.audit(entry, self.load(self.project, entry), seed)
            if audits[entry].report.verdict != "unchecked":
                return entry, audits[entry]
        return max(audits.items(), key=lambda item: _progress(item[1]))

    def audit(self, entry: str, program: Program, seed: int) -> Audit:
        target = self.project.name
        return audit(program, self.reference, self.steps, target=target, file=entry, seed=seed)

    def load(self, project: Project, entry: str) -> Program:
        return load(project, entry, self.reference.stand_ins(project.units), self._guard)

    @contextmanager
    def edited(self, entry: str, texts: Mapping[Unit, str]) -> Iterator[Program]:
        project = self.project
        for unit, text in texts.items():
            project = project.with_text(unit, text)
        yield self.load(project, entry)

    @contextmanager
    def _guard(self, name: str) -> Iterator[None]:
        try:
            with self.steps.step(name):
                yield
        except Stopped as stop:  # the loader leaves out a statement that raises
            raise RuntimeError(f"it {stop.message}") from None


def _progress(found: Audit) -> tuple[int, bool]:
    checks = found.report.checks
    return sum(c.status == "pass" for c in checks), checks[0].reason != NO_NETWORK
