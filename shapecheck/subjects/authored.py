"""The subjects of the author's own run: on their data, or else on stand-ins."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field, replace

from shapecheck.checks.idle import first_round, unapplied
from shapecheck.checks.judgement import Judgement
from shapecheck.checks.roles import Training
from shapecheck.checks.unfinished import judge_unapplied
from shapecheck.clues import Clue
from shapecheck.diagnosis.crashes import explained
from shapecheck.drivers import Crash
from shapecheck.findings import Finding, Stage
from shapecheck.isolation import Stopped
from shapecheck.recording.nodes import Caller, CodePlace, Node, ancestors
from shapecheck.source.syntax import spans
from shapecheck.subjects import crashes
from shapecheck.subjects.confirming import confirmed
from shapecheck.subjects.programs import SCRIPT_SECONDS, Driver
from shapecheck.subjects.results import STAGES, Result, of_judgement, undecided, with_forward
from shapecheck.subjects.runs import Observation, Runner

MOST_VARIANTS = 6
_FRUGAL_SECONDS = 2.5
_CUT_SHORT = "it crashes before its first step is over"
_EDITED_LINES = 3  # with more changes, a definition of the same name is another network
_FAILING_VARIANTS = 2  # that run cleanly, after which a fault is not our data's doing


@dataclass
class Authored:
    """What one script's own run showed."""

    seen: Observation
    results: list[Result] = field(default_factory=list)
    notes: list[Finding] = field(default_factory=list)
    stopped_by: Crash | None = None  # what kept it from training, and is no error
    lines: set[Caller] = field(default_factory=set)  # that its trainings ran

    @property
    def is_decided(self) -> bool:
        return any(result.status != "unchecked" for result in self.results)

    @property
    def is_whole(self) -> bool:
        return not any(result.judgement and result.judgement.doubt for result in self.results)

    @property
    def has_passed(self) -> bool:
        return bool(self.results) and all(result.status == "pass" for result in self.results)


def authored(runner: Runner, entry: str, about: str | None = None) -> Authored:
    """Return the subjects that `entry` trains: all of them, or those that run the file `about`."""
    tried: list[Authored] = []
    for variant in range(MOST_VARIANTS):
        found = _of_run(runner, runner.observe(Driver(entry, variant)), about)
        is_unsure = found.seen.run.was_hasty and not (found.is_decided and found.is_whole)
        if is_unsure and not runner.has_given_up:
            found = _of_run(runner, runner.observe(Driver(entry, variant, is_hasty=False)), about)
        tried.append(found)
        failing = [each for each in tried if each.is_decided]
        is_real = found.seen.kind == "author" and found.is_decided
        if found.has_passed or is_real or len(failing) >= _FAILING_VARIANTS:
            break
        is_stuck = (
            found.results or found.stopped_by or found.seen.run.untrained or _has_loops(found)
        )
        if not found.seen.execution.has_other_variant or not is_stuck or runner.is_slow:
            break
        if about and runner.seconds > SCRIPT_SECONDS:
            break  # later variants have more data, and a call of ours can stand in for the script
    return min(tried, key=_preference)


def _has_loops(found: Authored) -> bool:
    """Return whether its own statements call the network, which too few examples may keep idle."""
    code = crashes.NetworkCode(found.seen.execution)
    return any(code.runs(statement) for statement in found.seen.progress if statement)


def _preference(found: Authored) -> tuple[bool, ...]:
    is_crash = any(result.crash for result in found.results)
    return not found.has_passed, not found.is_decided, is_crash, not found.results


def _of_run(runner: Runner, seen: Observation, about: str | None) -> Authored:
    found, judged = Authored(seen), set[frozenset[object]]()
    for training in seen.run.trainings:
        nodes = step_nodes(training)
        lines = lines_of(nodes)
        files = {unit.file for name, _ in lines if (unit := seen.execution.units.get(name))}
        # The same lines with other constants, such as an L2 term that is now on, are judged anew.
        course = frozenset([*(node.site for node in nodes), *_zero_factors(nodes)])
        if course not in judged and (about is None or about in files):
            judged.add(course)
            judgement = _in_time(runner, seen, training)
            if judgement is None:
                return found
            result = of_judgement(name_of(training, seen), seen, judgement)
            if any(_is_corrected_later(error, seen) for error in result.errors):
                found.notes += [_as_earlier_draft(error) for error in result.errors]
                continue
            _add(found, result)
            found.lines |= lines | _cost_lines(judgement) if not judgement.doubt else set()
    if not found.results and about is None and (lost := never_updated(runner, seen)):
        found.results.append(lost)
    _add_crashes(runner, found, about)
    return found


def _is_corrected_later(error: Finding, seen: Observation) -> bool:
    """Return whether a later cell holds a new version of the definition around an error."""
    name = (error.function or "<module>").partition(".")[0]
    cells = seen.execution.project.files.get(error.file or "", ())
    versions = [
        ast.unparse(statement).splitlines()
        for unit in cells
        if unit.cell and error.cell and unit.cell >= error.cell
        for statement in unit.tree.body
        if getattr(statement, "name", None) == name
    ]
    if len(versions) < 2:
        return False
    old, new = versions[0], versions[-1]
    return 0 < sum(line not in new for line in old) <= _EDITED_LINES >= abs(len(new) - len(old))


def _as_earlier_draft(error: Finding) -> Finding:
    remark = Clue(
        "a later cell replaces part of this network, so the verdict is about that version"
    )
    return replace(error, severity="note", notes=(remark,), suspects=(), check=None)


def _in_time(runner: Runner, seen: Observation, training: Training) -> Judgement | None:
    """Return the judgement, unless it takes long and the network's layers can stand in for it."""
    if not runner.is_frugal:
        return confirmed(runner, seen, training)
    try:
        with runner.steps.step("a training of layers", _FRUGAL_SECONDS):
            return confirmed(runner, seen, training)
    except Stopped:
        runner.has_given_up = True
        return None


def _cost_lines(judgement: Judgement) -> set[Caller]:
    costs = judgement.comparison.objective.costs if judgement.comparison else ()
    return lines_of(ancestors(costs, judgement.flow.reach.__contains__))


def step_nodes(training: Training) -> set[Node]:
    step = training.steps[0]
    results = step.gradients or [p.after for p in step.parameters if p.after]
    first = min(parameter.reads[0].node.index for parameter in step.parameters)
    return ancestors(results, lambda node: node.index >= first)


def _zero_factors(nodes: set[Node]) -> set[tuple[CodePlace]]:
    plain = ((node, arg) for node in nodes for arg in node.args if type(arg) in (int, float))
    return {(node.site,) for node, arg in plain if node.name == "mul" and arg == 0}


def lines_of(nodes: set[Node]) -> set[Caller]:
    own = {(node.site.filename, node.site.node.lineno) for node in nodes}
    return own.union(*{node.callers for node in nodes})


def name_of(training: Training, seen: Observation) -> str:
    """Return the function that trains, or where the script does."""
    last = training.steps[0].parameters[-1]
    place = training.loop or (last.after or last.reads[0].node).site
    if place.function:
        return place.function
    unit = seen.execution.units.get(place.filename)
    where = f"in cell {unit.cell}" if unit and unit.cell else f"on line {place.node.lineno}"
    return f"the training {where}"


def _add(found: Authored, result: Result) -> None:
    """Add a result. A function that trains several times keeps only its worst."""
    order = ["unchecked", "pass", "fail"]
    for index, earlier in enumerate(found.results):
        if earlier.name == result.name:
            if order.index(result.status) > order.index(earlier.status):
                found.results[index] = result
            return
    found.results.append(result)


def never_updated(runner: Runner, seen: Observation) -> Result | None:
    """Return an error for a loop that works out gradients, and applies none."""
    for step in filter(None, map(first_round, seen.run.untrained)):
        if lost := unapplied(step, runner.seed):
            flow, fault = lost
            training = Training((flow.step,))
            judgement = Judgement(training, flow, {}, faults=[fault])
            result = of_judgement(name_of(training, seen), seen, judgement)
            reason = "it can be checked once the weights are updated"
            left = dict.fromkeys(STAGES[:-1], reason)
            if right := judge_unapplied(step, seen.own_files, runner.seed):
                left = {} if right.has_cost else {"cost": reason}
            return replace(result, kind="training", found=[], open_stages=left, lacks_update=False)
    return None


def _add_crashes(runner: Runner, found: Authored, about: str | None) -> None:
    seen = found.seen
    code = crashes.NetworkCode(seen.execution)
    trained = [result for result in found.results if result.judgement]
    is_whole = any(r.judgement.training.loop for r in trained if r.judgement)
    for crash in seen.crashes:
        if crash.follows:
            continue
        is_about = about is None or any(frame.place.file == about for frame in crash.frames)
        is_network = is_about and crashes.in_network(seen, crash, code)
        is_first = not any(result.crash for result in found.results)
        # A notebook keeps the cells that its author went on to correct.
        is_final = not is_whole or crash.frames[0].place.cell is None
        if is_network and is_first and is_final and crashes.is_proof(runner, seen, crash):
            _add_crash(runner, found, crash, [] if is_whole else trained)
        elif crash.kind == "own" and trained and not is_whole and _ends(crash, trained[-1]):
            trained[-1].open_stages |= dict.fromkeys(STAGES[3:], _CUT_SHORT)
        elif not trained and (is_network or crash.kind != "own" or not found.stopped_by):
            found.stopped_by = crash if is_network or not found.stopped_by else found.stopped_by
        elif seen.kind == "author" and crash.kind == "own" and about is None:
            progress = seen.progress.get(crash.statement)
            if progress and not progress.cuts and not found.notes:
                found.notes.append(as_note(explained(crash.error, seen.execution)))


def _ends(crash: Crash, result: Result) -> bool:
    """Return whether a crash comes in the statement that makes a training's only update."""
    steps = result.judgement.training.steps if result.judgement else ()
    last = steps[0].parameters[-1].after if len(steps) == 1 else None
    if last is None or crash.statement is None:
        return False
    own = (line for name, line in lines_of({last}) if name == crash.frames[0].filename)
    return any(spans(crash.statement, line) for line in own)


def as_note(finding: Finding) -> Finding:
    message = f"{finding.message}; the check went on without that statement"
    return replace(finding, severity="note", message=message)


def _add_crash(runner: Runner, found: Authored, crash: Crash, unfinished: list[Result]) -> None:
    """Put a crash in the place of the trainings that it ended, unless one has an error."""
    if any(result.errors for result in unfinished):
        return
    seen = found.seen
    from shapecheck.subjects.watched import with_shapes  # code that runs pays nothing for it

    finding = with_shapes(runner, seen.driver, crash, explained(crash.error, seen.execution))
    name = next((f.function for f in crash.frames if f.function != "<module>"), "the script")
    found.results = [result for result in found.results if result not in unfinished]
    result = with_forward(crashed(name, seen, crash, finding), seen, runner.seed)
    for begun in unfinished[:1]:  # it had updated some weights, and so the rest has been judged
        for stage in (stage for stage in STAGES[:3] if stage not in begun.open_stages):
            result.open_stages.pop(stage, None)
    found.results.append(result)
    found.lines |= {(frame.filename, frame.place.line) for frame in crash.frames}


def crashed(name: str, seen: Observation, crash: Crash | None, finding: Finding) -> Result:
    stage = _stage(seen, crash)
    result = undecided(name, seen.kind, "it can be checked once the code runs", is_used=True)
    result.driver, result.seen, result.crash = seen.driver, seen, crash
    result.findings = [replace(finding, check=stage)]
    return result


def _stage(seen: Observation, crash: Crash | None) -> Stage:
    """Return how far a step had come, as far as the recorder can tell."""
    progress = seen.progress.get(crash.statement) if crash else None
    refused = progress.refused if progress else seen.refused
    has_multiplied = progress.products if progress else seen.run.untrained or seen.run.trainings
    if not has_multiplied:
        return "forward"
    differences = [n for n in ancestors(refused) if n.name == "sub" and len(n.parents) == 2]
    has_error = any(node.parents[0].shape == node.parents[1].shape for node in differences)
    return "backward" if has_error or not refused else "forward"
