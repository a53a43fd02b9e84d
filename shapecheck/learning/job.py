"""The child's side of `run` and of the notebook extension: rerun a training, and experiment."""

from __future__ import annotations

import ast
import sys
import time
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from shapecheck.diagnosis.places import at_node
from shapecheck.drivers import Compile, Execution
from shapecheck.drivers.interpreter import Skip
from shapecheck.findings import Finding, Report
from shapecheck.isolation import Steps
from shapecheck.learning.check import TrainingBudget, examined
from shapecheck.learning.flow_faults import with_findings, with_label_cause
from shapecheck.learning.network import Network, own_training
from shapecheck.source import Project, Unit
from shapecheck.source.syntax import Position, position
from shapecheck.subjects.authored import authored
from shapecheck.subjects.programs import Driver, Files
from shapecheck.subjects.results import Result
from shapecheck.subjects.runs import Runner

_CLEAR_SKILL = 0.3


@dataclass(frozen=True)
class _WithArguments(Files):
    arguments: tuple[str, ...] = ()

    def start(
        self, driver: Driver, steps: Steps, compile: Compile, skip: Skip, seed: int
    ) -> Execution:
        waiting = [self.arguments]

        def skips(statement: ast.stmt) -> bool:
            if waiting:  # only now is `sys.argv` the program's own
                sys.argv[1:] = waiting.pop()
            return skip(statement)

        return super().start(driver, steps, compile, skips, seed)

    def with_texts(self, texts: Mapping[Unit, str]) -> _WithArguments:
        return replace(self, project=self.project.with_texts(texts))


def run(payload: dict[str, Any], steps: Steps) -> dict[str, Any]:
    """With no time for the training, only the faults of the flow are looked for."""
    started = time.process_time()
    project, budget = Project.from_dict(payload["project"]), TrainingBudget(*payload["budget"])
    runner = Runner(_WithArguments(project, tuple(payload["arguments"])), steps, 0)
    with warnings.catch_warnings(action="ignore"):
        found = authored(runner, project.entries[0])
        result = own_training(found.results)
        if result is None:
            return Report("").to_dict()
        if result.errors and budget.training:  # a wrong gradient explains more than an experiment
            return with_label_cause([result], with_findings(Report(""), result.errors)).to_dict()
        report = examined(runner, [result], Report(""), budget, started)
    failed = {tuple(line) for line in payload["failed"]}
    return replace(report, findings=report.findings or _unlucky(result, report, failed)).to_dict()


def _unlucky(result: Result, rerun: Report, failed: set[Position]) -> tuple[Finding, ...]:
    """Return a note if the user's own run failed where ours, from another seed, has learned."""
    network = Network.of(result)
    if network is None or not any((curve.skill or 0) > _CLEAR_SKILL for curve in rerun.curves):
        return ()
    if position(network.pair_source) not in failed:
        return ()
    finding = Finding(
        "does-not-learn",
        "this run did not learn, though a second run of the same code does",
        "note",
        "the first weights may have been unlucky: run it again, or give it more hidden units",
    )
    return (at_node(finding, network.first.origin, network.units),)
