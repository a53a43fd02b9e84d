"""What can be judged of a network whose backward pass or update is not written."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from shapecheck.checks import forward
from shapecheck.checks.flow import Flow
from shapecheck.checks.judgement import Judgement
from shapecheck.checks.layers import Layer, dense_layers
from shapecheck.checks.objectives import USUAL_LOSSES, own_objectives
from shapecheck.checks.points import generic_point, is_weight, other_operand
from shapecheck.checks.roles import Parameter, Step, Training
from shapecheck.checks.training import judge
from shapecheck.checks.updates import MADE
from shapecheck.gradients.fitting import fit
from shapecheck.recording.adjoints import adjoints
from shapecheck.recording.nodes import Array, Node, ancestors
from shapecheck.recording.probing import NoDerivativeError
from shapecheck.recording.replay import Replay, ReplayError

_CLOSE = 1e-3


def judge_forward(step: Step, own_files: set[str], seed: int) -> Judgement | None:
    """Return what the forward pass shows, if dense layers lead to an output with an activation."""
    made = _parameters(step, own_files)
    if not any(map(is_weight, made)):
        return None
    flow = Flow(Step(step.nodes, step.end, made))
    result = Judgement(
        Training((flow.step,)), flow, generic_point(flow, np.random.default_rng(seed))
    )
    replay, reached = Replay(flow.nodes, result.point), set(flow.reach)
    try:
        with np.errstate(all="ignore"):
            result.layers = dense_layers(flow, replay, reached)
            if not result.layers or not np.isfinite(replay.array(result.layers[-1].A)).all():
                return None
            result.faults += forward.initial_faults(result.training, result.layers)
            result.faults += forward.forward_faults(replay, reached, result.layers)
            result.loss = next(_usual_costs(flow, replay, result.layers[-1]), None)
    except (NoDerivativeError, ReplayError):
        return None
    result.has_cost = result.loss is not None
    return result


def judge_unapplied(step: Step, own_files: set[str], seed: int) -> Judgement | None:
    """Return what a step without an update shows, if it works out every gradient rightly."""
    made = _parameters(step, own_files)
    if not any(map(is_weight, made)):
        return None
    flow, sizes = Flow(Step(step.nodes, step.end, made)), {p.before.size for p in made}
    last = max(read.index for read in flow.forward_reads)
    later = (n for n in flow.reach if n.index > last and n not in flow.alone)
    gradients = tuple(node for node in later if node.size in sizes and node.shape)
    if not gradients:
        return None
    result = judge(Training((Step(step.nodes, step.end, made, (), gradients),)), 0, seed)
    return None if result.errors or result.doubt else result


def _parameters(step: Step, own_files: set[str]) -> tuple[Parameter, ...]:
    """Return the weights and biases that the code makes and the step reads."""
    made = [
        replace(constant, updates=())
        for constant in (*step.parameters, *step.constants)
        if constant.origin.name in MADE and constant.origin.site.filename in own_files
        if is_weight(constant) or constant.reads[0].node.name == "add"
    ]
    made = [c for c in made if not any(_is_first_state(c, other) for other in made)]
    # Random examples look like weights, but the function that makes the last layer makes none.
    own = {c.before for c in made if c.origin.site.function == made[-1].origin.site.function}
    found = [c for c in made if c.before in own or other_operand(c.reads[0]) not in own]
    products = [c.reads[0].node for c in found if is_weight(c)]
    return tuple(found) if len(set(products)) == len(products) else ()  # else they look alike


def _is_first_state(state: Parameter, weights: Parameter) -> bool:
    """Return whether the weights multiply it, and next multiply what came of that product."""
    first, *later = weights.reads
    if not later or other_operand(first) is not state.reads[0].operand:
        return False
    following = other_operand(later[0])
    behind = ancestors([following] if following else [], lambda n: n.index >= first.node.index)
    return first.node in behind


def _usual_costs(flow: Flow, replay: Replay, last: Layer) -> Iterator[str]:
    """Yield the usual losses of which one of the code's scalars is a positive multiple."""
    a = replay.array(last.A)
    for objective in own_objectives(flow, []):
        true = adjoints(replay, objective.seeds(replay), flow.is_live).get(last.A)
        if true is None:
            continue
        for y in [*_labels(flow, replay, objective.costs, last.A), (true != 0) * 1.0]:
            for loss in USUAL_LOSSES:
                found = fit(true, loss.derivative(a, y)) if loss.fits(a, y) else None
                if found and found.factor > 0 and found.error < _CLOSE:
                    yield loss.name


def _labels(flow: Flow, replay: Replay, costs: tuple[Node, ...], output: Node) -> list[Array]:
    tail = ancestors(costs, lambda node: node.index > output.index and node in flow.reach)
    constants = {parent for node in tail for parent in node.parents if parent not in flow.reach}
    return [replay.array(n).reshape(output.shape) for n in constants if n.size == output.size]
