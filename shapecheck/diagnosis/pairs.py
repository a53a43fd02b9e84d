"""Find the line at which a pair's backward pass goes wrong, from a recording of its call."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

import numpy as np

from shapecheck.checks import comparison as recorded
from shapecheck.checks.flow import Flow
from shapecheck.checks.matching import Match
from shapecheck.checks.objectives import Objective
from shapecheck.checks.roles import Parameter, Read, Step
from shapecheck.diagnosis.locating import Location, Locator
from shapecheck.gradients.nested import Arrays
from shapecheck.gradients.pairs.calls import RaisedError
from shapecheck.gradients.pairs.comparison import SMALL, PairComparison
from shapecheck.gradients.pairs.matching import Gradient
from shapecheck.isolation import Steps, Stopped
from shapecheck.recording.adjoints import adjoints
from shapecheck.recording.nodes import CodePlace, Node, ancestors
from shapecheck.recording.probing import NoDerivativeError
from shapecheck.recording.recorder import Recorder
from shapecheck.recording.replay import Replay, ReplayError

_SECONDS = 2.0


class _Recording:
    """The nodes of one call's sources, outputs, upstream gradients and claims, by path."""

    def __init__(self, recorder: Recorder, site: CodePlace) -> None:
        self._recorder, self._site = recorder, site
        self.nodes: dict[str, dict[str, Node]] = {}

    def __call__(self, event: str, arrays: Arrays) -> None:
        tape = self._recorder.tape
        found = {path: tape.node_of(self._site, array) for path, array in arrays.items()}
        self.nodes[event] = {path: node for path, node in found.items() if type(node) is Node}


def cause(
    found: PairComparison, recorder: Recorder, steps: Steps, site: CodePlace
) -> tuple[list[Gradient], Location]:
    """Return the wrong gradients, with the nearest to the mistake first, and where that lies."""
    recording = _Recording(recorder, site)
    recorder.start(None)
    try:
        with steps.step("the search for a line", _SECONDS):
            found.passes.both(found.point, found.guess.plan(found.sent, SMALL), listener=recording)
            recorder.stop()
            return _located(found, recording.nodes, recorder.tape.nodes)
    except (Stopped, RaisedError, NoDerivativeError, ReplayError):
        return found.wrong, Location(())
    finally:
        recorder.stop()


def _located(
    found: PairComparison, named: dict[str, dict[str, Node]], tape: list[Node]
) -> tuple[list[Gradient], Location]:
    claims = {g.source: named["claims"].get(g.claim.path) for g in found.wrong}
    seeds = {
        node: found.upstream[path]
        for path, node in named["outputs"].items()
        if path in found.upstream
    }
    if None in claims.values() or not seeds:
        return found.wrong, Location(())
    inputs = [*named["sources"].values(), *named.get("upstream", {}).values()]
    parameters = {node: Parameter(node, node, (Read(node, node),)) for node in inputs}
    results = tuple(node for node in claims.values() if node)
    flow = Flow(Step(tape, len(tape), tuple(parameters.values()), (), results))
    flow.alone = set(named["sources"].values())  # the input is a parameter here too
    replay = Replay(tape)
    true = adjoints(replay, seeds, flow.reach.__contains__)
    locator = Locator(flow, recorded.Comparison(Objective(tuple(seeds)), replay, true, [], 0.0))
    places = {}
    for gradient in found.wrong:
        source, claim = named["sources"][gradient.source], claims[gradient.source]
        match = Match(parameters[source], true.get(source, np.zeros(source.shape)), claim, 1.0)
        places[gradient.source] = _location(locator, gradient, match, set(inputs), found.is_loss)
    # What goes wrong first is the root, and a line that several depend on is the likeliest.
    wrong = sorted(
        found.wrong, key=lambda g: min((n.index for n in places[g.source].suspects), default=0)
    )
    blamed = Counter(
        s for place in places.values() for s in {n.site.statement for n in place.suspects}
    )
    location = places[wrong[0].source]
    ranked = sorted(location.suspects, key=lambda node: -blamed[node.site.statement])
    return wrong, replace(location, suspects=tuple(ranked))


def _location(
    locator: Locator, gradient: Gradient, match: Match, inputs: set[Node], is_loss: bool
) -> Location:
    assert match.claimed is not None
    if gradient.rule == "early-update":
        location = Location(_late_reads(locator, match.claimed))
    elif gradient.rule == "wrong-sign" and is_loss:
        behind = locator.behind(match.claimed)
        location = Location((*(n for n in behind if n.name in ("sub", "neg")), match.claimed))
    elif gradient.factor is not None:
        location = locator.of_factor(
            replace(match, chain=((match.claimed, gradient.factor),)), None
        )
    else:
        location = locator.of_wrong(match)
    own = tuple(node for node in location.suspects if node not in inputs)
    end_of_forward = max((node.index for node in locator.forward), default=0)
    own = tuple(node for node in own if node.index > end_of_forward) or own
    is_shown = location.last_right is not None and location.last_right not in inputs
    return replace(location, suspects=own) if is_shown else Location(own)


def _late_reads(locator: Locator, claim: Node) -> tuple[Node, ...]:
    """Return where a gradient reads weights that the backward pass has already changed."""
    behind = locator.behind(claim)
    changed = {n for n in behind if n.name in ("sub", "add") and n.parents[0] in locator.flow.alone}
    return (
        *(n for n in behind if changed & ancestors(n.parents) and n.name != "transpose"),
        claim,
    )[:3]
