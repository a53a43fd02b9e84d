"""Judge a training, and call no number wrong until the real code has shown it at a second point.

A replay keeps the branches that the recorded run took, and misses what the recorder missed. So the
program is run again from other weights, and the replay must predict that run.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from shapecheck.checks.faults import Fault
from shapecheck.checks.flow import Flow
from shapecheck.checks.judgement import Judgement
from shapecheck.checks.objectives import pair_groups
from shapecheck.checks.points import Point, generic_point, in_full_precision
from shapecheck.checks.roles import Step, Training
from shapecheck.checks.training import has_fitting_labels, judge, step_to_judge
from shapecheck.recording.nodes import OVERWRITTEN, PRODUCTS, Node, ancestors
from shapecheck.recording.replay import Replay, ReplayError
from shapecheck.recording.tape import NodeKey
from shapecheck.subjects.runs import Observation, Runner

# These are read off the order of the operations, or off the real run's own values.
_STRUCTURAL = {
    "early-update",
    "nan-weights",
    "no-update",
    "outer-broadcast",
    "restarted-training",
    "symmetric-weights",
    "update-after-loop",
    "update-changes-shape",
}
_SMALL_STEP = 2000  # nodes
_NUDGES = (1e-4, 1e-7)  # of each weight's size: small enough to leave the branches as they are


def confirmed(runner: Runner, seen: Observation, training: Training) -> Judgement:
    """Return the judgement of the first step that shows most, or of a second with more to show."""
    index = step_to_judge(training)
    found = _of_step(runner, seen, training, index)
    if not index and len(training.steps) > 2 and {f.rule for f in found.errors} == {"no-update"}:
        second = _of_step(runner, seen, training, 1)  # a rate may warm up from 0
        return found if second.errors or second.doubt else second
    if not found.errors and not found.doubt and (fault := _past_kink(runner, seen, found, index)):
        return replace(found, faults=[*found.faults, fault])
    judged = {parameter.origin for parameter in training.steps[index].parameters}
    # A bias that starts as a plain 0 is a recorded value only from the second step on.
    later = {p.origin for step in training.steps[1:2] for p in step.parameters}
    if found.errors or found.doubt or index or len(training.steps) < 3:
        return found
    # One example may hide a fault, as a label of 0 hides `output + label`.
    is_one = found.examples == {1} and len(found.flow.nodes) < _SMALL_STEP
    if later <= judged and not is_one and not _differs(found, training.steps[1]):
        return found
    second = _of_step(runner, seen, training, 1)
    return replace(second, is_late=True) if second.errors else found


def _past_kink(runner: Runner, seen: Observation, found: Judgement, index: int) -> Fault | None:
    """Return a fault if a lone ReLU output, which was on, has a gradient where it is off too."""
    last = found.layers[-1] if found.layers and found.has_cost else None
    if not last or last.activation != "relu" or last.A.size > 1 or len(last.weights.reads) > 1:
        return None
    own = [parameter.before for parameter in (last.weights, last.bias) if parameter]
    point = found.point | {node: -found.point[node] for node in own}
    real = _Rerun(runner, seen, found.training, index).at(point)
    off = real and judge(real, index, runner.seed, _real_point(real, index))
    if not off or off.doubt != "flat" or not off.has_cost or not off.comparison:
        return None
    # Momentum and weight decay go on there, so only the gradient's own product counts.
    claimed = (m.claimed for m in off.comparison.wrong if m.claimed)
    pairs = [pair for group in pair_groups(found.flow)[:1] for pair in group]
    if not pairs or not any(node.name in PRODUCTS for node in claimed):
        return None
    return Fault("missing-slope", "backward", pairs[0].node, (last.weights,))


def _differs(first: Judgement, following: Step) -> bool:
    """Return whether the next step runs other lines, or uses this step's forward pass again."""
    if first.comparison is None:
        return False
    forward = first.comparison.true.keys() - first.flow.alone
    flow = Flow(following)
    sites = {node.site for node in first.flow.used}
    if any(node.site not in sites for node in flow.used):
        return True
    behind = ancestors(flow.results, lambda node: node.index >= first.flow.step.end)
    return any(not forward.isdisjoint(node.parents) for node in behind)


def _of_step(runner: Runner, seen: Observation, training: Training, index: int) -> Judgement:
    first = judge(training, index, runner.seed)
    if not _numerical(first) and first.doubt not in ("no-replay", "not-finite", "flat"):
        return first
    if seen.kind != "author" and not has_fitting_labels(training):
        return replace(first, faults=[], doubt="odd-labels")
    point = generic_point(first.flow, np.random.default_rng(runner.seed + 1))
    rerun = _Rerun(runner, seen, training, index)
    again = rerun.at(point)
    if again is None:
        return _unconfirmed(first)
    second = judge(again, index, runner.seed + 1, _real_point(again, index))
    second.faults = [f for f in second.faults if f.stage != "initialisation"]
    second.faults += [f for f in first.faults if f.stage == "initialisation"]
    if not _numerical(second):
        return _unconfirmed(first) if second.doubt else second
    if not _is_faithful(second):
        return _unconfirmed(first)
    if _predicts(first, _keyed(second.point), again, index):
        return second
    return second if _predicts_nearby(second, rerun) else _unconfirmed(first)


def _is_faithful(judgement: Judgement) -> bool:
    """Return whether, from a run's own parameters, the replay gives the values that the run had."""
    replay = Replay(judgement.flow.nodes, judgement.point)
    kept = [node for node in judgement.flow.used if node.value is not OVERWRITTEN and node.is_float]
    try:
        replay.compute(kept)
    except ReplayError:
        return False
    pairs = ((replay.array(node), np.asarray(node.value, float)) for node in kept)
    # Single precision may tip a few values over a kink, so only a gross difference counts.
    return not any(
        a.shape != b.shape or np.linalg.norm(a - b) > 0.05 * np.linalg.norm(b) > 1e-4
        for a, b in pairs
    )


def _numerical(judgement: Judgement) -> list[Fault]:
    return [fault for fault in judgement.errors if fault.rule not in _STRUCTURAL]


def _unconfirmed(judgement: Judgement) -> Judgement:
    faults = [fault for fault in judgement.faults if fault not in _numerical(judgement)]
    return replace(judgement, faults=faults, doubt=judgement.doubt or "unconfirmed")


def _key(node: Node) -> NodeKey:
    return node.site, node.count


def _keyed(point: Point) -> dict[NodeKey, Any]:
    return {_key(node): value for node, value in point.items()}


def _real_point(training: Training, index: int) -> Point:
    step = training.steps[index]
    recorded = Replay(step.nodes)
    return {p.before: in_full_precision(recorded[p.before]) for p in step.parameters}


class _Rerun:
    def __init__(self, runner: Runner, seen: Observation, training: Training, index: int) -> None:
        self._runner, self._driver, self.index = runner, seen.driver, index
        self._count = seen.run.trainings.index(training) + 1
        self._keys = {_key(parameter.before) for parameter in training.steps[index].parameters}

    def at(self, point: Point) -> Training | None:
        """Return the same training, as the real code does it from these parameters."""
        seen = self._runner.observe(self._driver, _keyed(point), self._count)
        for training in seen.run.trainings:
            steps = training.steps[self.index : self.index + 1]
            if any(_key(p.before) in self._keys for step in steps for p in step.parameters):
                return training
        return None


def _predicts(judgement: Judgement, point: dict[NodeKey, Any], real: Training, index: int) -> bool:
    """Return whether the replay gives, at another point, the outputs that the real code gave."""
    changes = _changes(judgement, point, real, index)
    return changes is not None and bool(changes[0] <= 2e-3 * changes[1])


def _changes(
    judgement: Judgement, point: dict[NodeKey, Any], real: Training, index: int
) -> tuple[float, float] | None:
    """Return how far the replay misses the real run, and how far that is from the judged point."""
    if judgement.comparison is None or any(_key(n) not in point for n in judgement.point):
        return None
    nodes = real.steps[index].nodes
    twins = {_key(node): node for node in nodes}
    outputs = judgement.comparison.objective.nodes[-50:]
    if not np.isfinite(judgement.comparison.replay.array(outputs[-1])).all():
        outputs = [judgement.flow.parameters[-1].reads[0].node]
    if any(_key(node) not in twins or twins[_key(node)].shape != node.shape for node in outputs):
        return None
    given = {node: point[_key(node)] for node in judgement.point}
    replays = Replay(judgement.flow.nodes, given), Replay(judgement.flow.nodes, judgement.point)
    recorded = Replay(nodes)
    try:
        truth = np.concatenate([recorded.array(twins[_key(node)]).ravel() for node in outputs])
        there, here = (np.concatenate([r.array(n).ravel() for n in outputs]) for r in replays)
    except ReplayError:
        return None
    is_finite = np.isfinite(truth + here)
    missed, moved = (float(np.linalg.norm((truth - x)[is_finite])) for x in (there, here))
    return (missed, moved) if moved else None


def _predicts_nearby(judgement: Judgement, rerun: _Rerun) -> bool:
    rng = np.random.default_rng(0)
    for nudge in _NUDGES:
        point = {
            node: value * (1 + nudge * rng.normal()) + nudge * rng.normal(size=node.shape) * 0.1
            for node, value in judgement.point.items()
        }
        if (real := rerun.at(point)) is None:
            continue
        changes = _changes(judgement, _keyed(_real_point(real, rerun.index)), real, rerun.index)
        if changes and changes[0] <= 0.02 * changes[1]:
            return True
    return False
