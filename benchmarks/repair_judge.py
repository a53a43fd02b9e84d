"""What a file computes in trainings and layers, to tell whether a fix has restored it.

It runs confined.
"""

import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

import numpy as np

from shapecheck.checks.judgement import Judgement
from shapecheck.checks.pairs import PairVerdict, searched
from shapecheck.checks.roles import Step
from shapecheck.checks.training import judge
from shapecheck.drivers.outline import Outline
from shapecheck.drivers.pairs.building import Space
from shapecheck.drivers.pairs.finding import pairs_in
from shapecheck.drivers.pairs.search import Stage, attempt
from shapecheck.drivers.pairs.variations import variations
from shapecheck.gradients.pairs import judging
from shapecheck.gradients.pairs.comparison import SMALL, PairComparison
from shapecheck.isolation import Steps
from shapecheck.recording.nodes import Array, Caller, ancestors
from shapecheck.recording.replay import Replay
from shapecheck.seeding import preserved_generators
from shapecheck.source import Project
from shapecheck.subjects.examination import examine
from shapecheck.subjects.programs import Driver, Files
from shapecheck.subjects.runs import Runner

_SEED = 77  # not that of the check


def survey(payload: dict[str, Any], steps: Steps) -> dict[str, Any]:
    """Return the trainings and the layers of a correct file that pass, and the lines they run."""
    project = Project.from_dict(payload["project"])
    found = examine(Files(project), steps, 0, project.entries[0])
    is_failing = any(result.errors for result in found.results)
    passing = [] if is_failing else [r for r in found.results if r.status == "pass"]
    drivers, places = [], []
    for result in passing:
        if result.driver and result.judgement and result.judgement.comparison:
            drivers.append(list(result.driver))
            units = found.runner.loaded(result.driver).units
            places += [(units.get(name), line) for name, line in _trained(result.judgement)]
    layers = [result.name for result in passing if result.kind == "layer"]
    for _, verdict in _verdicts(found.runner, found.entry, layers):
        units = verdict.pair.outline.execution.units
        places += [(units.get(name), line) for name, line in _called(verdict)]
    own = set(project.units)
    lines = {(unit.file, unit.cell, line) for unit, line in places if unit and unit in own}
    subjects = {"drivers": drivers, "entry": found.entry, "layers": layers}
    return {"subjects": subjects, "lines": sorted(lines, key=str)}


def _trained(judgement: Judgement) -> set[Caller]:
    assert judgement.comparison is not None
    flow = judgement.flow
    nodes = ancestors([*flow.results, *judgement.comparison.objective.nodes], flow.reach.get)
    start = min(parameter.reads[0].node.index for parameter in flow.parameters)
    nodes = {node for node in nodes if node.index >= start}
    places = {(node.site.filename, node.site.node.lineno) for node in nodes}
    return places.union(*{node.callers[:2] for node in nodes})


def _called(verdict: PairVerdict) -> set[Caller]:
    lines: set[Caller] = set()

    def trace(frame: FrameType, event: str, argument: object) -> Any:
        lines.add((frame.f_code.co_filename, frame.f_lineno))
        return trace

    if verdict.judgement and verdict.judgement.comparison:
        sys.settrace(trace)
        try:
            _of_call(verdict.judgement.comparison)
        finally:
            sys.settrace(None)
    return lines


def _verdicts(runner: Runner, entry: str, layers: list[str]) -> Iterator[tuple[Space, PairVerdict]]:
    if layers:
        execution = runner.loaded(Driver(entry))
        with execution.active(), preserved_generators():
            for pair in pairs_in(Outline(execution)):
                if pair.name in layers:
                    space = Space(pair, _SEED)
                    with runner.steps.step(pair.name):
                        verdict = searched(space)
                    yield space, verdict


def computed(payload: dict[str, Any], steps: Steps) -> list[float]:
    """Return sums of the outputs, the gradients and the updates of each training and layer."""
    runner = Runner(Files(Project.from_dict(payload["project"])), steps, _SEED)
    runner.is_frugal = not payload["drivers"]
    numbers: list[float] = []
    for driver in payload["drivers"]:
        for training in runner.observe(Driver(*driver)).run.trainings[:1]:
            numbers += [x for step in training.steps[:2] for x in _of_step(step)]
            judgement = judge(training, 0, _SEED)
            if judgement.has_cost and judgement.comparison:
                numbers.append(judgement.comparison.objective.value(Replay(judgement.flow.nodes)))
    for space, verdict in _verdicts(runner, payload["entry"], payload["layers"]):
        for each in (verdict.judgement, *(_varied(space, verdict) if payload["is_varied"] else ())):
            numbers += _of_call(each.comparison) if each and each.comparison else []
    return [number if np.isfinite(number) else 1e300 for number in numbers]


def _total(value: Array) -> float:
    flat = np.asarray(value).ravel()
    return float(flat @ np.cos(np.arange(flat.size)))


def _of_step(step: Step) -> Iterator[float]:
    array = Replay(step.nodes).array
    yield from (_total(array(node)) for node in step.gradients or ())
    yield from (
        _total(array(p.after)) - _total(array(p.before)) for p in step.parameters if p.after
    )


def _varied(space: Space, verdict: PairVerdict) -> Iterator[judging.PairJudgement]:
    for variation in variations(verdict.builder) if verdict.builder else ():
        trials = (attempt(space, *call) for call in variation.calls)
        if call := next((t.call for t in trials if t.stage >= Stage.BACKWARD), None):
            yield judging.judge(call, _SEED)


def _of_call(found: PairComparison) -> list[float]:
    outcome = found.passes.both(found.point, found.guess.plan(found.sent, SMALL))
    paths = {gradient.claim.path for gradient in found.gradients}
    claims = (claim.value for claim in outcome.claims.values() if claim.path in paths)
    return [_total(value) for value in (*map(outcome.outputs.__getitem__, found.upstream), *claims)]
