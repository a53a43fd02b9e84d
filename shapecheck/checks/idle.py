"""Weights that a step reads and never changes, and those that it changes and never reads."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from shapecheck.checks.comparison import TOLERANCE, Comparer, Comparison
from shapecheck.checks.faults import Fault
from shapecheck.checks.flow import Flow
from shapecheck.checks.points import generic_point, is_weight, other_operand
from shapecheck.checks.roles import Parameter, Read, Step, Training
from shapecheck.checks.updates import MADE
from shapecheck.checks.versions import is_self_assignment
from shapecheck.gradients.fitting import fit, fit_either_way
from shapecheck.gradients.kinds import is_only_decay
from shapecheck.recording.adjoints import adjoints
from shapecheck.recording.nodes import OVERWRITTEN, PRODUCTS, Node, ancestors, in_order
from shapecheck.recording.probing import NoDerivativeError
from shapecheck.recording.replay import Replay, ReplayError
from shapecheck.source.syntax import walk

_MOST_COMPARED = 400


def idle_faults(training: Training, flow: Flow, comparison: Comparison) -> Iterator[Fault]:
    if flow.step.gradients is not None:
        return
    start = min(p.before.index for p in (*flow.parameters, *flow.step.constants))
    forward = ancestors(comparison.objective.nodes, lambda node: node.index >= start)
    # A prediction before the training reads the weights too.
    own = [
        replace(c, reads=reads)
        for c in flow.step.constants
        if (reads := tuple(read for read in c.reads if read.node in forward))
    ]
    constants = [c for c in own if _may_be_weights(training, flow, c)]
    fault = next(_only_decayed(flow, comparison.replay, own, forward), None)
    if constants and not fault:
        fault = _never_updated(training, flow, comparison, constants, forward)
    if fault:
        yield replace(fault, severity="note") if _may_update_later(training) else fault


def _only_decayed(
    flow: Flow, replay: Replay, constants: list[Parameter], forward: set[Node]
) -> Iterator[Fault]:
    """Yield a fault for weights whose one update is a multiple of themselves."""
    for constant in filter(_is_drawn, reversed(constants)):
        read, weights = constant.reads[0].node, constant.before
        sums = (n for n in flow.nodes[read.index :] if n.name in ("add", "sub"))
        own = [n for n in sums if n.parents[0] is weights and is_self_assignment(n)]
        changes = own[0].parents[1:] if len(own) == 1 else ()
        if changes and is_only_decay(replay.array(changes[0]), replay.array(weights)):
            made = in_order(ancestors(changes, lambda node: node not in forward))
            decay = next((node for node in made if weights in node.parents), own[0])
            yield Fault("only-decay", "backward", decay, (constant,))


def _may_update_later(training: Training) -> bool:
    """Return whether its loop has an `if` around an update that the first steps have not run."""
    ran = {node.site.statement for node in training.steps[0].nodes}
    loop = walk(training.loop.statement) if training.loop else ()
    guarded = (n for each in loop if isinstance(each, ast.If) for n in walk(each))
    moves = (n for n in guarded if isinstance(n, ast.AugAssign) and isinstance(n.op, ast.Sub))
    return any(move not in ran and isinstance(move.value, ast.BinOp) for move in moves)


def repeated_step(training: Training, flow: Flow, comparison: Comparison) -> Iterator[Fault]:
    """Yield a fault if a loop works out one gradient again and again, and the update follows it."""
    match = comparison.matches[0]
    if len(training.steps) > 1 or match.claimed is None or match.parameter.after is None:
        return
    inputs = {other_operand(read) for read in match.parameter.reads}
    unused = [n for n in flow.reach.keys() - flow.used if n.site is match.claimed.site]
    if len(inputs) == 1 < len(unused):
        yield Fault("update-after-loop", "update", match.parameter.after, (match.parameter,))


def _may_be_weights(training: Training, flow: Flow, constant: Parameter) -> bool:
    read, other = constant.reads[0], other_operand(constant.reads[0])
    # A bias that was made before a long preparation of the data is a plain leaf by now.
    is_bias = read.node.name == "add" and constant.before.size < read.node.size
    is_made = constant.origin.name in MADE or (constant.origin.name == "leaf" and is_bias)
    if not is_made or other in flow.alone:
        return False
    if _is_under_bias(flow, read) and not _has_units(flow, read):
        return False  # it holds the examples, and the weights are the other operand
    if other in flow.reach and read.node.name in PRODUCTS:  # masked weights meet the examples so
        behind = ancestors([other], flow.reach.__contains__)
        if not any(each.name in PRODUCTS for node in behind for each in (node, *node.parents)):
            return False
    return len(training.steps) > 1 and (is_weight(constant) or read.node.name == "add")


def _is_under_bias(flow: Flow, read: Read) -> bool:
    """Return whether it is a product of two untrained matrices, and gets a trained bias."""
    is_untrained = read.node.name in PRODUCTS and read.node not in flow.reach
    return is_untrained and len(read.node.shape) == 2 and bool(_biases(flow, read.node))


def _biases(flow: Flow, product: Node) -> list[Node]:
    sums = (p.reads[0] for p in flow.parameters if p.reads[0].node.name == "add")
    return [read.operand for read in sums if product in read.node.parents]


def _has_units(flow: Flow, read: Read) -> bool:
    """Return whether it gives its product the axis along which the bias lies."""
    own = 0 if read.operand is read.node.parents[0] else 1
    bias = (1, 1, *_biases(flow, read.node)[0].shape)[-2:]
    return bias[own] == read.node.shape[own] and bias[1 - own] == 1


def _never_updated(
    training: Training,
    flow: Flow,
    comparison: Comparison,
    constants: list[Parameter],
    forward: set[Node],
) -> Fault | None:
    replay = comparison.replay
    true = adjoints(replay, comparison.objective.seeds(replay), forward.__contains__)
    spare = [node for node in in_order(flow.reach) if node not in flow.used and node not in forward]
    reached = [c for c in constants if c.before in true and true[c.before].any()]
    computed = [
        c for c in reached if _is_computed(true[c.before], spare, replay, comparison.tolerance)
    ]
    kept = {c.origin for step in training.steps[1:] for c in step.constants}
    frozen = [
        c
        for c in reached
        if c.origin in kept
        if other_operand(c.reads[0]) in flow.reach or _is_under_bias(flow, c.reads[0])
    ]
    frozen = [constant for constant in frozen if constant.origin.name in MADE]
    for constant in (c for c in constants if c.before in true and c.origin not in kept):
        later = _successor(flow.step, constant)
        if later and (constant in computed or _is_step(later, true[constant.before], replay)):
            return Fault("overwritten-value", "update", later, (constant,))
    for constant in reached:
        if shift := _blind_shift(flow, constant):
            return Fault("skipped-update", "update", shift, (constant,))
    computed = [constant for constant in computed if constant.origin in kept]
    if not (computed or frozen):
        return None
    fault = Fault("skipped-update", "update", flow.parameters[-1].after, tuple(computed or frozen))
    return fault if computed or any(map(_is_drawn, frozen)) else replace(fault, severity="note")


def _is_drawn(constant: Parameter) -> bool:
    """Return whether it is a layer's weights, and starts at random."""
    return constant.origin.name == "random" and is_weight(constant)


def _is_step(node: Node, true: np.ndarray, replay: Replay) -> bool:
    """Return whether it is a plain number times the gradient, even one of zeros or of one unit."""
    is_scaled = node.name == "mul" and len(node.parents) == 1 and node.size == true.size
    return is_scaled and fit_either_way(replay.array(node), true).error <= TOLERANCE


def _blind_shift(flow: Flow, constant: Parameter) -> Node | None:
    """Return its update, if that adds one number in every step and no gradient."""
    sums = (n for n in flow.nodes[constant.reads[0].node.index + 1 :] if n.name in ("add", "sub"))
    own = (node for node in sums if node.parents == (constant.before,) and node.args[1] != 0)
    return next(filter(is_self_assignment, own), None)


def _successor(step: Step, constant: Parameter) -> Node | None:
    """Return what the next step reads in a constant's place, if it is made from the gradients."""
    read = constant.reads[-1]  # a sequence or a loop over examples reads it several times
    place = read.node.parents.index(read.operand)
    later = (n for n in step.nodes[read.node.index + 1 :] if n.site is read.node.site)
    own = read.node.name, read.node.callers, read.node.shape
    again = next((n for n in later if (n.name, n.callers, n.shape) == own), None)
    if again is None or len(again.parents) <= place:
        return None
    operand = again.parents[place]
    while operand.name == "transpose":
        operand = operand.parents[0]
    is_made = read.node in ancestors([operand], lambda node: node.index >= read.node.index)
    return operand if is_made and constant.before not in operand.parents else None


def _is_computed(true: np.ndarray, spare: list[Node], replay: Replay, tolerance: float) -> bool:
    """Return whether the step works out this gradient, and then leaves it unused."""
    nodes = [node for node in spare if node.size == true.size and node.is_float][-_MOST_COMPARED:]
    if true.size == 1:
        nodes = [node for node in nodes if node.name in ("sum", "mean")]
        nodes = [node for node in nodes if node.parents[0] not in spare]
    return any(fit_either_way(replay.array(node), true).error <= tolerance for node in nodes)


def never_read(flow: Flow, comparison: Comparison) -> Iterator[Fault]:
    """Yield a bias that has a gradient, though the forward pass leaves it out."""
    if flow.step.gradients is not None:
        return
    used = {parent for node in flow.nodes for parent in node.parents}
    biased = {p for parameter in flow.parameters for r in parameter.reads for p in r.node.parents}
    products = [p.reads[0].node for p in flow.parameters if is_weight(p)]
    errors = [comparison.true[n] for n in products if n in comparison.true and n not in biased]
    if not errors:
        return
    made = [node for node in flow.nodes[: products[0].index] if node.name in MADE]
    idle = {node.size: node for node in made if node not in used}
    for node in in_order(set(flow.reach) - flow.used - used):
        is_sum = node.name in ("add", "sub") and is_self_assignment(node) and len(node.parents) == 2
        is_update = is_sum and node.parents[0] not in flow.reach and node.parents[1].name == "mul"
        if not (is_update or node.size in idle):
            continue
        # One number is a multiple of any other, so it has to be made like a step.
        scaled = node.parents[1].parents if is_update and node.parents[0].name in MADE else ()
        if node.size == 1 and not (len(scaled) == 1 and scaled[0] in flow.used):
            continue
        value = comparison.replay.array(node.parents[1] if is_update else node)
        sums = [g.sum(axis) for g in errors for axis in range(g.ndim)]
        sums += errors if is_update else []  # with one example, there is nothing to sum
        if any(s.size == value.size and fit(value, s).error <= comparison.tolerance for s in sums):
            yield Fault("unused-parameter", "forward", node)
            return


def first_round(step: Step) -> Step | None:
    """Return the first turn of a loop that reads the same weights again and again."""
    weights = [c for c in step.constants if _is_drawn(c)]
    if not weights:
        return None
    first = min((c.reads[0] for c in weights), key=lambda read: read.node.index)
    again = [n for n in step.nodes if n.site is first.node.site and n.callers == first.node.callers]
    again = [n for n in again if n.shape == first.node.shape]
    if len(again) < 3 or _is_moved_unseen(step, weights[-1]):
        return None
    end = again[1].index
    constants = tuple(
        replace(c, reads=reads)
        for c in step.constants
        if (reads := tuple(read for read in c.reads if read.node.index < end))
    )
    return Step(step.nodes, end, (), constants) if any(map(_is_drawn, constants)) else None


def _is_moved_unseen(step: Step, weights: Parameter) -> bool:
    """Return whether code that is not recorded has replaced or changed the weights."""
    first = weights.reads[0].node
    later = (node for node in step.nodes[first.index :] if node.name == "leaf")
    if any(node.site is first.site and node.shape == weights.before.shape for node in later):
        return True
    if first.value is OVERWRITTEN:
        return False
    again = Replay(step.nodes, {weights.before: Replay(step.nodes)[weights.before]})
    return not np.allclose(again.array(first), first.value, rtol=1e-4, equal_nan=True)


def unapplied(step: Step, seed: int) -> tuple[Flow, Fault] | None:
    """Return a fault if a loop's first round works out true gradients, and applies none."""
    end = step.end
    last = [c for c in step.constants if _is_drawn(c)][-1]
    scope = Flow(Step(step.nodes, end, (last,)))
    gradients = tuple(n for n in scope.reach if n.size == last.before.size and n not in scope.alone)
    if not gradients or last.before.size < 2:
        return None
    flow = Flow(Step(step.nodes, end, (last,), (), gradients[-_MOST_COMPARED:]))
    try:
        comparer = Comparer(flow, generic_point(flow, np.random.default_rng(seed)))
        for objective in comparer.objectives():
            if (found := comparer.compare(objective)).is_right:
                return flow, Fault("no-update", "update", found.matches[0].claimed, (last,))
    except (NoDerivativeError, ReplayError):
        pass
    return None
