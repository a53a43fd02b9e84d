"""The statements in which an edit is tried, from the recording's account of a fault."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator
from itertools import chain, permutations

from shapecheck.checks.judgement import Judgement
from shapecheck.diagnosis.gradients import Cause
from shapecheck.diagnosis.plainness import between, is_cut_off, is_dense, is_settled, odd_layers
from shapecheck.drivers import Crash
from shapecheck.recording.nodes import Caller, CodePlace, Node, ancestors
from shapecheck.repair.candidates import NEXT, SuspectStatement
from shapecheck.repair.outcomes import DraftRun
from shapecheck.repair.region import Region, own_units, regions_of
from shapecheck.source.syntax import called_name, spans

NEAR = 0.6  # the doubt of a line beside a suspect: its caller, or one that only names a value
FAR = 1.5  # and of any other line of the step
_MOST_NODES = 20_000  # of a step: its later examples run the same lines
# The rule of the edit that an error asks for.
_HINTS = {
    "outer-broadcast": "rank-one-array",
    "missing-slope": "missing-slope",
    "missing-l2": "missing-l2",
    "extra-l2": "missing-l2",
    "overwritten-gradient": "overwritten-value",
    "overwritten-value": "overwritten-value",
}
# The rules of edits that leave every shape as it is, and so cure no crash on a later line.
_RESCALING = frozenset(
    [
        "missing-average",
        "extra-average",
        "ignored-rate",
        "sum-or-mean",
        "missing-slope",
        "missing-l2",
    ]
)
# In another order, the lines of a forward pass or a cost are another formula.
_REORDERING = frozenset(["statement-order"])
# No check knows what the data should hold. It may be laid out anew, but not computed anew.
_COMPUTING = _RESCALING.union(
    [
        "missing-sum",
        "stray-sum",
        "missing-term",
        "wrong-sign",
        "wrong-operator",
        "wrong-activation",
    ],
    ["wrong-constant"],
)


class Statements:
    """Finds the statement on a line of the learner's code."""

    def __init__(self, outcome: DraftRun) -> None:
        self._units = own_units(outcome.seen.execution)
        self._regions: dict[str, list[Region]] = {}
        self._found: dict[Caller, tuple[Region, ast.stmt] | None] = {}

    def at(self, place: Caller) -> tuple[Region, ast.stmt] | None:
        filename, line = place
        if place not in self._found and filename in self._units:
            if filename not in self._regions:
                self._regions[filename] = regions_of(self._units[filename])
            region = next((r for r in self._regions[filename] if spans(r.node, line)), None)
            statement = region and region.statement_at(line)
            if region and region.function and line == region.node.lineno:
                statement = statement or region.node
            self._found[place] = (region, statement) if region and statement else None
        return self._found.get(place)

    def regions(self) -> Iterator[Region]:
        """Yield those of the files and cells that a line has been asked for."""
        return chain.from_iterable(self._regions.values())

    def among(self, places: Iterable[Caller]) -> Iterator[tuple[Region, ast.stmt]]:
        return filter(None, map(self.at, dict.fromkeys(places)))


def line_of(node: Node) -> Caller:
    return node.site.filename, node.site.node.lineno


def _with_callers(nodes: Iterable[Node], outer: Iterable[Caller] = ()) -> list[Caller]:
    stacks = dict.fromkeys((line_of(node), *node.callers) for node in nodes)
    return [place for stack in stacks for place in stack if place == stack[0] or place not in outer]


def suspects_of(outcome: DraftRun) -> list[SuspectStatement]:
    statements, result = Statements(outcome), outcome.result
    causes = [result.causes[error] for error in result.errors if error in result.causes]
    if result.crash:
        suspects = _of_crash(statements, outcome, result.crash)
    else:
        suspects = _of_step(statements, result.judgement, causes) if result.judgement else []
    hinted = frozenset(_HINTS[error.rule] for error in result.errors if error.rule in _HINTS)
    return [each._replace(hinted=hinted) if each.doubt <= NEAR else each for each in suspects]


def _of_step(
    statements: Statements, judgement: Judgement, causes: list[Cause]
) -> list[SuspectStatement]:
    flow, comparison = judgement.flow, judgement.comparison
    start = min(parameter.reads[0].node.index for parameter in flow.parameters)
    forward = ancestors(
        comparison.objective.nodes if comparison else (), lambda n: n.index >= start
    )
    back = ancestors(flow.results, lambda node: node.index >= start) - forward
    own = (node for node in flow.nodes[start:][:_MOST_NODES] if node in back or node in forward)
    outer = set.intersection(*({*node.callers} for node in own))
    doubts: dict[tuple[Region, ast.stmt], float] = {}
    for doubt, places in _blamed(judgement, causes, forward, outer):
        for found in statements.among(places):
            doubts[found] = min(doubts.get(found, FAR), doubt)
    doubts |= dict.fromkeys(_silent_callees(statements, doubts, flow.nodes[start:]), NEAR)
    going_back = set(statements.among(_with_callers(back, outer)))
    going_forward = set(statements.among(_with_callers(forward, outer)))
    is_open = not is_settled(judgement) and not all(map(_is_of_update, causes))
    undone = _undone(judgement, causes)
    doubted = going_forward if undone is None else {*statements.among(_with_callers(undone, outer))}
    regions = {region for region, _ in (*doubts, *going_back, *going_forward)}
    suspects, is_cut = [], is_cut_off(judgement)
    for key in ((r, statement) for r in sorted(regions, key=_order) for statement in r.statements):
        if _repeats_steps(*key, going_forward, going_back):
            continue
        is_forward, doubt = key in going_forward, doubts.get(key, FAR)
        if is_forward and is_open and key in doubted:
            doubt = min(doubt, NEAR)
        elif is_forward and doubt == FAR and key not in going_back:
            continue
        elif key not in going_back and _serves(*key, doubts):
            doubt = min(doubt, NEAR if _is_in_step(*key, judgement.training.loop) else FAR)
        is_hopeless = is_cut and not is_forward  # no gradient can suit weights with no effect
        barred = _REORDERING if is_forward and key not in going_back else frozenset()
        suspects.append(
            SuspectStatement(*key, doubt + FAR * is_hopeless, is_forward, barred=barred)
        )
    return suspects


def _silent_callees(
    statements: Statements, doubts: dict[tuple[Region, ast.stmt], float], nodes: list[Node]
) -> Iterator[tuple[Region, ast.stmt]]:
    """Yield the lines of functions that the likeliest lines call, and that compute nothing."""
    calls = (n for (_, line), doubt in doubts.items() if doubt < NEAR for n in ast.walk(line))
    called = {called_name(node) for node in calls if isinstance(node, ast.Call)}
    computing = {node.site.function for node in nodes}
    for region in statements.regions():
        name = region.function or ""
        if name.rpartition(".")[2] in called and name not in computing:
            yield from ((region, statement) for statement in region.statements)


def _is_of_update(cause: Cause) -> bool:
    """Return whether no forward pass can explain it, as a negated cost would a wrong sign."""
    return cause.fault.stage == "update" and cause.fault.rule != "wrong-sign"


def _undone(judgement: Judgement, causes: list[Cause]) -> list[Node] | None:
    """Return the only forward steps that can be at fault, or None if any can."""
    if is_dense(judgement) or any(cause.fault.stage != "backward" for cause in causes):
        return None
    return [node for cause in causes for node in cause.location.undone]


def _serves(region: Region, statement: ast.stmt, blamed: Iterable[tuple[Region, ast.stmt]]) -> bool:
    """Return whether it stands around a blamed statement, or one of the two uses the other."""
    others = [other for each, other in blamed if each is region]
    if hasattr(statement, "body"):
        return any(spans(statement, other.lineno) for other in others)
    pairs = (pair for other in others for pair in permutations((statement, other)))
    return any(_words(region, _target(first)) & _words(region, second) for first, second in pairs)


def _target(statement: ast.stmt) -> ast.stmt | ast.expr:
    targets: list[ast.expr] = getattr(statement, "targets", [])
    return targets[0] if targets else getattr(statement, "target", statement)


def _words(region: Region, node: ast.stmt | ast.expr) -> set[str]:
    return set(re.findall(r"[^\W\d]\w*", region.text(node))) - {"self", "np"}


def _blamed(
    judgement: Judgement, causes: list[Cause], forward: set[Node], outer: set[Caller]
) -> Iterator[tuple[float, list[Caller]]]:
    """Yield the lines that the recording points at, with their doubt."""
    for cause in causes:
        for place, node in enumerate(cause.location.suspects):
            own, *callers = _with_callers([node], outer)
            yield min(place * NEXT, NEAR), [own]
            yield NEAR, callers
            if cause.fault.rule == "outer-broadcast":  # the labels may be flat from the start
                labels = [each for each in node.parents if each not in judgement.flow.reach]
                yield NEAR, _with_callers(ancestors(labels), outer)
    for layer in odd_layers(judgement):
        yield NEXT, [line_of(node) for node in between(judgement, layer, forward)]


def _repeats_steps(
    region: Region, statement: ast.stmt, *passes: set[tuple[Region, ast.stmt]]
) -> bool:
    """Return whether it is a loop around both passes, whose header no gradient depends on."""
    return isinstance(statement, ast.For | ast.While) and all(
        any(each is region and spans(statement, inner.lineno) for each, inner in lines)
        for lines in passes
    )


def _order(region: Region) -> tuple[str, int, int]:
    return region.unit.file, region.unit.cell or 0, region.node.lineno


def _is_in_step(region: Region, statement: ast.stmt, loop: CodePlace | None) -> bool:
    """Return False for what a function does before its training loop, or after it."""
    if loop is None or loop.filename != region.unit.filename:
        return True
    if not spans(region.node, loop.node.lineno):
        return True
    return loop.node.lineno < statement.lineno <= (loop.node.end_lineno or 0)


def _of_crash(statements: Statements, outcome: DraftRun, crash: Crash) -> list[SuspectStatement]:
    seen = outcome.seen
    crash = next((each for each in seen.crashes if each.place == crash.place), crash)
    progress = seen.progress.get(crash.statement)
    frames = [(frame.filename, frame.place.line) for frame in reversed(crash.frames)]
    shown = [
        (name, error.line or 0)
        for error in outcome.result.errors
        for name, unit in seen.execution.units.items()
        if (unit.file, unit.cell) == (error.file, error.cell)
    ]
    behind = ancestors(progress.refused if progress else seen.refused)
    ran = [node for step in seen.run.untrained for node in step.nodes[-_MOST_NODES:]]
    doubts: dict[tuple[Region, ast.stmt], float] = {}
    for doubt, places in (
        (0.0, [*shown, *frames[:1]]),
        (NEAR, [*frames, *_with_callers(behind)]),
    ):
        for found in statements.among(places):
            doubts.setdefault(found, doubt)
    near = {region for region, _ in doubts}
    functions = {region for region, _ in statements.among(_with_callers(ran)) if region.function}
    suspects = []
    for region in sorted(near | functions, key=_order):
        is_setup = not region.function and not hasattr(region.node, "body")
        barred = _COMPUTING if is_setup else _RESCALING
        for statement in dict.fromkeys([region.node, *region.statements]):
            doubt = doubts.get((region, statement), NEAR + NEXT if region in near else FAR)
            suspects.append(
                SuspectStatement(region, statement, doubt, barred=barred if doubt else frozenset())
            )
    return suspects
