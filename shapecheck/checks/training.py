"""Judge one training run, or one backward pass, at one point."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from shapecheck.checks import forward
from shapecheck.checks.comparison import Comparer, Comparison
from shapecheck.checks.faults import Fault
from shapecheck.checks.flow import Flow
from shapecheck.checks.idle import idle_faults, never_read, repeated_step
from shapecheck.checks.judgement import Judgement
from shapecheck.checks.layers import dense_layers
from shapecheck.checks.objectives import is_normalised, own_objectives, pair_groups
from shapecheck.checks.points import Point, generic_point, is_weight
from shapecheck.checks.pooling import has_ties
from shapecheck.checks.recurrence import recurrence
from shapecheck.checks.roles import Step, Training
from shapecheck.checks.step_faults import gradient_faults, rate_faults
from shapecheck.recording.nodes import Node, ancestors
from shapecheck.recording.probing import NoDerivativeError
from shapecheck.recording.replay import Replay, ReplayError

_SOLVERS = {"solve", "inv", "pinv", "lstsq", "svd", "cho_solve"}
_SHRINKS = (1.0, 0.2, 0.01)  # of the weights, until no output saturates


def step_to_judge(training: Training) -> int:
    """Return the first step, unless only the second shows every parameter or has a cost."""
    if len(training.steps) < 3:
        return 0
    first, second = training.steps[:2]
    if len(second.parameters) < len(first.parameters):
        return 0
    if _has_cost(first):
        return 0
    return int(len(second.parameters) > len(first.parameters) or _has_cost(second))


def _has_cost(step: Step) -> bool:
    flow = Flow(step)
    return any(objective.is_binding for objective in own_objectives(flow, pair_groups(flow)))


def has_fitting_labels(training: Training) -> bool:
    """Return whether each output meets a label of its own, as made-up labels may not."""
    flow = Flow(training.steps[0])
    pair = next((group[0] for group in pair_groups(flow)), None)
    if pair is None or type(pair.labels) is not Node:
        return True
    if not 0 < pair.output.size == pair.labels.size == pair.node.size:
        return False
    a, y = pair.values(Replay(flow.nodes))
    is_softmax = pair.output.name == "truediv" and a.size > 1 and is_normalised(a)
    return not is_softmax or is_normalised(y.reshape(a.shape))


def judge(training: Training, index: int, seed: int, point: Point | None = None) -> Judgement:
    """Return what one step shows at `point`, or else at a random one."""
    flow, rng = Flow(training.steps[index]), np.random.default_rng(seed)
    if not all(p.reads[0].node.size and p.before.size for p in flow.parameters):
        return Judgement(training, flow, generic_point(flow, rng), doubt="no-examples")
    for shrink in _SHRINKS if point is None else _SHRINKS[:1]:
        result = Judgement(training, flow, point or generic_point(flow, rng, shrink))
        try:
            with np.errstate(all="ignore"):
                _judge(result, training.steps[index + 1 :], rng)
        except NoDerivativeError:
            result.doubt = "no-derivative"
        except ReplayError:
            result.doubt = "no-replay"
        if result.doubt not in ("flat", "not-finite"):
            break
    if flow.step.has_other_phase and not result.errors:
        result.doubt = result.doubt or "in-turns"
    if training.is_shortened and result.errors and not _are_loops_whole(result):
        result.faults, result.doubt = [], "shortened"
    elif result.comparison and result.comparison.wrong and has_ties(result.comparison):
        result.faults, result.doubt = [], "tied"
    elif (
        result.comparison and (found := recurrence(flow, result.comparison)) and found.is_truncated
    ):
        result.faults, result.doubt = [], "truncated"
    return result


def _are_loops_whole(result: Judgement) -> bool:
    """Return whether the loop that was cut short ran over examples, each with both its passes."""
    comparison = result.comparison
    return bool(
        comparison and len(comparison.objective.pairs) == len(result.flow.parameters[0].reads) > 1
    )


def _judge(result: Judgement, later: tuple[Step, ...], rng: np.random.Generator) -> None:
    flow, comparer = result.flow, Comparer(result.flow, result.point)
    result.faults += _structure(flow, comparer)
    if result.training.starts_over:
        first = flow.parameters[0]
        result.faults.append(Fault("restarted-training", "update", first.origin, (first,)))
    comparison, rival = _best(comparer)
    if comparison is None:
        result.doubt = "no-objective"
        result.faults += _unmoved(flow)
        if not any(map(is_weight, flow.parameters)):
            result.faults = []  # nothing shows that these sums are a training at all
        return
    objective = comparison.objective
    behind = ancestors(objective.nodes, flow.is_live)
    result.comparison, result.has_cost = comparison, objective.loss is None
    result.layers = dense_layers(flow, comparison.replay, behind)
    if result.has_cost and any(objective.costs[0] in (a.A, a.Z) for a in result.layers[-1:]):
        result.has_cost, result.doubt = False, "no-objective"  # a single output is no cost
        return
    usual = objective if objective.loss else comparer.loss_of(comparison)
    is_guess = objective.loss and not any(
        m.is_right and m.true.size > 1 for m in comparison.matches
    )
    result.loss = usual.loss.name if usual and usual.loss and not is_guess else None
    causes = [
        *forward.forward_faults(comparison.replay, behind, result.layers),
        *forward.crossed_labels(flow, behind | flow.used),
    ]
    result.faults += [*forward.initial_faults(result.training, result.layers), *causes]
    if any(fault.severity == "error" for fault in causes):
        result.faults = [f for f in result.faults if f.rule != "update-changes-shape"]
    elif not comparison.is_finite or comparison.is_flat:
        result.doubt = "flat" if comparison.is_finite else "not-finite"
    elif _is_other_method(flow, comparison) or (rival and _is_same_loss(result, comparison, rival)):
        result.doubt = "other-method"
    elif rival is not None:
        result.faults.append(_cost_fault(result, comparison, rival))
    elif comparison.wrong and not comparer.is_derivative(comparison):
        result.doubt = "no-derivative"
    else:
        result.faults += gradient_faults(result, comparer, comparison)
        following = later[0] if later else None
        result.faults += rate_faults(result, comparer, comparison, following, rng)
        if not result.errors:
            result.faults += idle_faults(result.training, flow, comparison)
            result.faults += repeated_step(result.training, flow, comparison)
        if not comparison.wrong:
            result.faults += never_read(flow, comparison)


def _structure(flow: Flow, comparer: Comparer) -> Iterator[Fault]:
    if reads := comparer.early_reads:
        changed = tuple(dict.fromkeys(flow.updated[read.operand] for read in reads))
        yield Fault("early-update", "backward", reads[0].node, changed)
    if lost := tuple(p for p in flow.parameters if p.is_lost):
        rule = "no-update" if len(lost) == len(flow.parameters) else "skipped-update"
        yield Fault(rule, "update", lost[0].after, lost)
    # A sum can only grow an array. A smaller result is the update of one of its parts.
    if reshaped := tuple(p for p in flow.parameters if p.after and p.after.size > p.before.size):
        yield Fault("update-changes-shape", "update", reshaped[-1].after, reshaped[::-1])


def _unmoved(flow: Flow) -> Iterator[Fault]:
    """Yield a fault if every update adds zeros that no example has gone into."""
    has_weights = any(is_weight(p) and p.origin.name == "random" for p in flow.parameters)
    is_still = not flow.used - flow.alone - set(flow.results)
    if flow.step.gradients is None and has_weights and is_still:
        yield Fault("zero-gradient", "backward", flow.results[-1], flow.parameters[::-1])


def _best(comparer: Comparer) -> tuple[Comparison | None, Comparison | None]:
    """Return the comparison to go by, and a right one that is at odds with the code's own cost."""
    tried: list[Comparison] = []
    for objective in comparer.objectives():
        is_bound = bool(tried) and tried[0].objective.is_binding
        if is_bound and not objective.is_binding and objective.loss is None:
            break
        if objective.loss and any(map(comparer.explains_output, tried)):
            continue
        found = comparer.compare(objective)
        if found.is_right and found.is_finite:
            if not is_bound or objective.is_binding:
                return found, None
            own = comparer.loss_of(tried[0]) or objective
            is_same_loss = own.loss is objective.loss and comparer.as_multiple(tried[0], objective)
            return tried[0], None if is_same_loss and not _is_partial(tried[0]) else found
        if objective.is_binding or objective.loss:
            tried.append(found)
    binding = [found for found in tried if found.objective.is_binding]
    if binding and (summed := comparer.with_another_term(binding[0])):
        return summed, None
    return min(binding or tried, key=_distance, default=None), None


def _is_partial(comparison: Comparison) -> bool:
    return any(match.parameter.before not in comparison.true for match in comparison.matches)


def _distance(comparison: Comparison) -> tuple[bool, int, float]:
    """Return how badly it explains the gradients, above all those of the last layer."""
    matches = comparison.matches
    last = max((at for at, match in enumerate(matches) if is_weight(match.parameter)), default=-2)
    errors = [match.error for match in matches[last:]]
    return not comparison.is_finite, len(comparison.wrong), round(sum(errors), 2)


def _is_other_method(flow: Flow, comparison: Comparison) -> bool:
    """Return whether the step solves a system as Newton's does, or aims at its own prediction.

    Or it moves single numbers by a sign, which is a multiple of any gradient.
    """
    claims = [match.claimed if match.true.size == 1 else None for match in comparison.matches]
    if all(node and "sign" in {n.name for n in (node, *node.parents)} for node in claims):
        return True
    if not comparison.wrong:
        return False
    behind = ancestors(comparison.objective.nodes, flow.is_live)
    if any(node.name in _SOLVERS for node in flow.used - behind):
        return True
    differences = (n.parents for n in flow.used if n.name == "sub" and len(n.parents) == 2)
    is_own_target = any(a.shape == b.shape and {a, b} <= behind for a, b in differences)
    return is_own_target and not pair_groups(flow)


def _is_same_loss(result: Judgement, own: Comparison, rival: Comparison) -> bool:
    """Return whether the gradients differ from the cost only in weighing the examples."""
    loss, is_weighted = rival.objective.loss, rival.objective.pairs[0].weights is not None
    return is_weighted and not _is_partial(own) and loss is not None and loss.name == result.loss


def _cost_fault(result: Judgement, own: Comparison, rival: Comparison) -> Fault:
    assert rival.objective.loss is not None
    names = (rival.objective.loss.name, *([result.loss] if result.loss else []))
    rule = "cost-mismatch" if result.loss and not _is_partial(own) else "wrong-cost"
    return Fault(rule, "cost", own.objective.costs[-1], names=names)
