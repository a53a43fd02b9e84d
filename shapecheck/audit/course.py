"""The course's skeleton, function by function, so that each mistake is found in its own place."""

import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial

from shapecheck.audit import habits, substitutes
from shapecheck.audit.activations import check_named
from shapecheck.audit.bench import Bench, Outcome
from shapecheck.audit.blocks import COURSE_ACTIVATIONS, Blocks, spellings_in
from shapecheck.audit.causes import move_to_cause
from shapecheck.audit.crashes import guarded
from shapecheck.audit.examination import Examination
from shapecheck.audit.initialisation import check_shapes, check_two_layers
from shapecheck.audit.result import Entry, Result, distance_of, quietly, stage_of, with_cause
from shapecheck.audit.routes import discover
from shapecheck.audit.whole import STAGES, Outcomes, blocked_by, examine, has_errors
from shapecheck.discovery import BLOCKS, WHOLE, Function, Plan, activation_in, wire
from shapecheck.findings import Stage

_PASSES: tuple[Stage, ...] = ("forward", "backward")
_SPOIL_CACHES = ("incomplete-cache", "leaked-global", "unfinished")
_MOST_FORMS = 3


def audit_course(bench: Bench, plan: Plan, functions: dict[str, Function]) -> Result:
    course = _Course(bench, plan, functions)
    blocks = course.check_blocks()
    suspects = [entry for entry in blocks.values() if entry.outcome.errors]
    if suspects and course.is_right_as_it_stands(suspects):
        course.blocks.substitutes.clear()
        course.own = None
        for entry in suspects:  # a convention of the author's, then
            entry.outcome = Outcome() if entry.outcome.crashed else entry.outcome.as_notes()
    with course.substituted(course.blocks.substitutes):
        result = course.check_whole()
    is_right, first = result.status == "pass", next(iter(result.entries.values()))
    entries = {}
    for name, entry in blocks.items():
        if course.is_used(name, result.exam):
            entries[name] = entry
            if entry.outcome.reason and is_right:
                entry.outcome = Outcome()  # we could not call it alone, but it works in its place
        elif not entry.outcome.crashed:
            first.outcome += entry.outcome.as_notes()
    entries |= result.entries | _other_initialisers(bench, plan)
    order = {stage: place for place, stage in enumerate([*STAGES, None])}
    result.entries = dict(sorted(entries.items(), key=lambda item: order[item[1].stage]))
    move_to_cause(result, course.blocks)
    return result


def _other_initialisers(bench: Bench, plan: Plan) -> dict[str, Entry]:
    """The course asks for a two-layer `initialize_parameters` as well."""

    def probe(bench: Bench, function: Function) -> Outcome:
        return guarded(bench, function, partial(check_two_layers, bench, function))

    def retry(function: Function) -> float:
        return distance_of({"": probe(quietly(bench), function)}, "")

    return {
        f.name: Entry(
            "initialisation",
            with_cause(bench, probe(bench, f), f, leaks=True),
            [f],
            partial(retry, f),
        )
        for f in bench.outline.members(None)
        if f.role == "init"
        and f.takes == ["n_x", "n_h", "n_y"]
        and f not in plan.functions.values()
    }


class _Course:
    def __init__(self, bench: Bench, plan: Plan, functions: dict[str, Function]) -> None:
        self.bench, self.plan, self.functions = bench, plan, functions
        spellings: dict[str, list[str]] = {stage: self._asked_for(stage) for stage in _PASSES}
        self.blocks = Blocks(bench, functions, spellings)
        self.own: Examination | None = None  # with nothing stood in for
        passes = [plan.functions.get(stage) for stage in _PASSES]
        self.is_complete = all(f and not habits.unfinished(bench, f) for f in passes)

    def _asked_for(self, stage: Stage) -> list[str]:
        """The activations that a whole pass names, or else the course's two."""
        block = self.functions.get(f"linear_activation_{stage}")
        known = spellings_in(block)
        if asked := spellings_in(self.plan.functions.get(stage)):
            defaults = (block and block.value.__defaults__) or ()
            return list(dict.fromkeys([*asked, *(text for text in known if text in defaults)]))
        return [t for t in known if activation_in(t) in COURSE_ACTIVATIONS] or [*COURSE_ACTIVATIONS]

    def is_used(self, name: str, exam: Examination | None) -> bool:
        function, outline, passes = self.functions[name], self.bench.outline, self.plan.functions
        if self.is_complete and function not in outline.reach_from(passes.values()):
            return False
        if not function.activation:
            return True
        if exam and exam.activations and not spellings_in(passes.get("backward")):
            return function.activation in exam.activations
        whole = passes.get(BLOCKS[name])
        is_an_option = spellings_in(self.functions.get(f"linear_activation_{BLOCKS[name]}"))
        if not is_an_option or (whole and function.name in whole.mentions):
            return True
        kinds = {activation_in(text) for texts in self.blocks.spellings.values() for text in texts}
        return function.activation in (COURSE_ACTIVATIONS if kinds == {"relu"} else kinds)

    @contextmanager
    def substituted(self, names: Iterable[str]) -> Iterator[None]:
        with ExitStack() as stack:
            for name in names:
                original, substitute = self.functions[name].exposed, self.blocks.substitutes[name]
                stack.enter_context(self.bench.outline.program.replaced(original, substitute))
            yield

    def check_blocks(self) -> dict[str, Entry]:
        bench, blocks = self.bench, self.blocks
        entries: dict[str, Entry] = {}
        for name, function in self.functions.items():
            broken = list(blocks.substitutes)
            with self.substituted(broken):
                outcome = guarded(bench, function, partial(blocks.probe, name))
            outcome = with_cause(bench, outcome, function, leaks=True)
            if outcome.errors:
                rule, maker = outcome.errors[0].rule, name.replace("backward", "forward")
                may_call = not outcome.crashed and rule not in _SPOIL_CACHES
                blocks.substitutes[name] = substitutes.for_block(blocks, name, may_call)
                # It had a cache of our making, which need not be laid out as the learner's is.
                if (
                    rule == "function-raised"
                    and maker in entries
                    and entries[maker].outcome.crashed
                ):
                    outcome = Outcome(reason=blocked_by(maker))
            elif outcome.status == "pass":
                bench.verified.add(function)
            helpers = [f for f in bench.outline.reach(function) if f not in self.functions.values()]
            retry = partial(self._retry_block, name, broken)
            entries[name] = Entry(BLOCKS[name], outcome, [function, *helpers], retry)
        return entries

    def _retry_block(self, name: str, broken: list[str]) -> float:
        bench = quietly(self.bench)
        blocks = Blocks(bench, self.functions, self.blocks.spellings)
        blocks.substitutes = {other: self.blocks.substitutes[other] for other in broken}
        with self.substituted(broken):
            outcome = guarded(bench, self.functions[name], partial(blocks.probe, name))
        return distance_of({name: outcome}, name)

    def is_right_as_it_stands(self, suspects: list[Entry]) -> bool:
        """A block may differ from the reference's, if the whole makes up for it."""
        if not self.is_complete or any(entry.outcome.stopped for entry in suspects):
            return False
        outcomes, self.own = _examine(quietly(self.bench), self.plan)
        if has_errors(outcomes.values()) or outcomes["backward"].reason:
            return False
        used = [f for name, f in self.functions.items() if self.is_used(name, self.own)]
        return not check_named(self.bench, used, whole_is_right=True).errors

    def check_whole(self) -> Result:
        """After a stage has failed, the reference takes its place for the later ones."""
        plan, broken = self.plan, list(self.blocks.substitutes)
        entries: dict[str, Entry] = {}
        for stage in STAGES:
            if stage not in plan.functions:
                plan = self._without(plan, stage)
                if stage in _PASSES:
                    entries[stage] = Entry(stage, Outcome(reason=f"no {WHOLE[stage]} was found"))
        while True:
            outcomes, exam = _examine(self.bench, plan)
            self.own = self.own or (None if broken else exam)
            fresh = {
                name: with_cause(self.bench, outcome, self._function(name), leaks=True)
                for name, outcome in outcomes.items()
                if name not in entries and (name not in plan.stand_ins or self._function(name))
            }
            failed = next((s for s in STAGES if s in fresh and fresh[s].errors), None)
            obstacle = failed if failed and self._hides_others(failed, fresh) else None
            for name in [obstacle] if obstacle else fresh:
                retry = partial(self._retry_stage, plan, broken, name)
                entries[name] = Entry(stage_of(name), fresh[name], self._suspects(name), retry)
            if obstacle is None:
                break
            plan = self._without(plan, obstacle)
        if broken and exam and not self.own:
            exam.rows, exam.gradient_shapes = (), {}  # they are partly the reference's
        named = {WHOLE[e.stage] if e.stage else name: e for name, e in entries.items()}
        return Result(named, exam, self.own)

    def _function(self, name: str) -> Function | None:
        return next((f for stage, f in self.plan.functions.items() if stage == name), None)

    def _retry_stage(self, plan: Plan, broken: list[str], name: str) -> float:
        with self.substituted(broken):
            return distance_of(_examine(quietly(self.bench), plan)[0], name)

    def _hides_others(self, stage: Stage, outcomes: Outcomes) -> bool:
        failed = outcomes[stage]
        later = [outcomes[s] for s in STAGES[STAGES.index(stage) + 1 :] if s in outcomes]
        if all(outcome.status == "pass" for outcome in later) and not failed.stopped:
            return False
        if stage == "initialisation":
            forward = self.plan.functions.get("forward")
            has_our_keys = not forward or any(re.match(r"W\d?$", str(x)) for x in forward.literals)
            return has_our_keys and failed.errors[0].rule not in (
                "symmetric-weights",
                "nan-weights",
            )
        return stage == "forward" or failed.crashed or bool(outcomes.get("update", failed).reason)

    def _without(self, plan: Plan, stage: Stage) -> Plan:
        if stage in ("cost", "update"):
            return replace(plan, functions={s: f for s, f in plan.functions.items() if s != stage})
        stand_in = substitutes.for_stage(self.blocks, stage)
        return replace(plan, stand_ins={**plan.stand_ins, stage: stand_in})

    def _suspects(self, name: str) -> list[Function]:
        """A wrong gradient may stem from the forward pass, or from a block that seemed right."""
        stages = [name, "forward", "cost"] if name == "backward" else [name]
        reach = self.bench.outline.reach_from(filter(None, map(self._function, stages)))
        broken = [self.functions[block] for block in self.blocks.substitutes]
        return [function for function in reach if function not in broken]


def _examine(bench: Bench, plan: Plan) -> tuple[Outcomes, Examination | None]:
    networks, outcome = discover(bench, partial(wire, bench.outline, plan, ["columns", "rows"]))
    if not networks:
        culprit = outcome.errors[0].function if outcome.errors else None
        holders = (
            stage
            for stage, function in plan.functions.items()
            if stage not in plan.stand_ins
            if any(repr(f) == culprit for f in bench.outline.reach(function))
        )
        rest = Outcome(reason=outcome.reason or blocked_by(str(culprit)))
        return {"forward": rest, "backward": rest, next(holders, "forward"): outcome}, None
    tried = []
    for network in networks[:_MOST_FORMS]:
        exam = Examination(bench, network, is_skeleton=True)
        tried.append((examine(exam), exam))
        if not has_errors(tried[-1][0].values()):
            return tried[-1]
    outcomes, exam = tried[0]
    if "initialisation" not in plan.stand_ins and not outcomes["initialisation"].errors:
        outcomes["initialisation"] += check_shapes(exam)
    return outcomes, exam
