"""What an update does with a gradient, found by replaying it on a gradient of our own."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from shapecheck.checks.flow import Flow
from shapecheck.checks.matching import Match
from shapecheck.checks.points import in_full_precision
from shapecheck.checks.roles import Parameter, Step
from shapecheck.gradients.fitting import fit, fit_either_way
from shapecheck.recording.nodes import Array, Node
from shapecheck.recording.replay import Replay

_PROBE_SIZE = 1e-2  # below any clip, and above any epsilon
_LINEAR = 1e-4  # float32 parameters round a small step to about this share


@dataclass(frozen=True)
class Response:
    """How one parameter moves."""

    rate: float  # its change as a multiple of the true gradient: below 0 is downhill
    is_linear: bool = True  # False for Adam and its kin, of whose `rate` only the sign counts
    is_finite: bool = True
    decay: float = 0.0  # its change with no gradient, as a multiple of itself
    carried: float = 0.0  # the share of this step's change that the next step repeats


def responses(
    flow: Flow, matches: list[Match], following: Step | None, rng: np.random.Generator
) -> dict[Parameter, Response]:
    """Return the response of each parameter whose gradient is right."""
    probes = {m.chain[0][0]: _probe(rng, m.chain[0][0].shape) for m in matches if m.chain}
    recorded = Replay(flow.nodes)
    start = {p.before: in_full_precision(recorded[p.before]) for p in flow.parameters}
    typed = {node: _typed(node, probe) for node, probe in probes.items()}
    signed = [{node: sign * probe for node, probe in typed.items()} for sign in (1, -1)]
    now = [Replay(flow.nodes, start | given) for given in signed]
    later = _later(flow, following, signed)
    found = {}
    for match in matches:
        if match.chain:
            node, factor = match.chain[0]
            found[match.parameter] = _response(match.parameter, probes[node], factor, now, later)
        elif match.net is not None:
            found[match.parameter] = Response(match.net, decay=match.decay)
    return found


def _probe(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """Return numbers of either sign, none of which is near 0."""
    draws = rng.uniform(-_PROBE_SIZE / 2, _PROBE_SIZE / 2, shape)
    return np.asarray(draws + np.copysign(_PROBE_SIZE / 2, draws))


def _typed(node: Node, probe: Array) -> Array:
    return np.asmatrix(probe) if isinstance(node.value, np.matrix) else np.asarray(probe)


def _later(
    flow: Flow, following: Step | None, signed: list[dict[Node, Array]]
) -> dict[Node, Array]:
    """Return, by origin, how the next step's result follows this step's gradient."""
    if following is None:
        return {}
    held = {p.before for p in following.parameters} | set(flow.results)
    nodes = following.nodes[: following.end]
    up, down = (Replay(nodes, given, held=held) for given in signed)
    return {
        p.origin: (up.array(p.after) - down.array(p.after)) / 2
        for p in following.parameters
        if p.after in up.reached and p.after
    }


def _response(
    parameter: Parameter, probe: Array, factor: float, now: list[Replay], later: dict[Node, Array]
) -> Response:
    assert parameter.after is not None
    up, down = (replay.array(parameter.after) for replay in now)
    before = now[0].array(parameter.before)
    if not (np.isfinite(up).all() and np.isfinite(down).all()):
        return Response(0.0, is_finite=not np.isfinite(before).all())
    if up.size != probe.size or up.size != before.size:
        return Response(0.0, is_linear=False)
    change, drift = (up - down) / 2, (up + down) / 2 - before.reshape(up.shape)
    found = fit_either_way(probe, change)
    is_linear = found.error < _LINEAR and found.factor != 0 and not _adapts(parameter, probe)
    rate = factor / found.factor if is_linear else float(np.sign(found.factor)) * factor
    is_noise = np.abs(drift).max() <= 1e-12 * np.abs(before).max() or not before.any()
    shrinks = fit(drift, before)
    # Momentum drifts too, and among a few numbers it may point roughly along the weights.
    is_decay = shrinks.error <= (0.7 if before.size >= 6 else _LINEAR)
    following = later.get(parameter.origin, np.zeros(0))
    repeated = fit(following, change) if following.size == change.size else None
    return Response(
        rate,
        is_linear,
        decay=shrinks.factor if is_decay and not is_noise else 0.0,
        carried=repeated.factor if is_linear and repeated and repeated.error < _LINEAR else 0.0,
    )


def _adapts(parameter: Parameter, probe: Array) -> bool:
    """Return whether the step is divided by something made from the gradient.

    Its response may look linear all the same: for one number, or for a step of a fixed length.
    """
    waiting, seen = [parameter.after], set[Node]()
    while waiting and len(seen) < 40:
        node = waiting.pop(0)
        if node is None or node in seen or node.index <= parameter.reads[-1].node.index:
            continue
        seen.add(node)
        if node.name in ("sqrt", "norm", "sign") or (node.name == "pow" and _is_root(node)):
            return True
        is_arithmetic = node.name in ("add", "sub", "mul", "truediv", "neg", "getitem")
        if is_arithmetic and node.size in (1, probe.size):
            waiting += node.parents
    return False


def _is_root(node: Node) -> bool:
    return isinstance(node.args[1], float) and abs(node.args[1]) == 0.5
