"""The course's skeleton, function by function, so that each mistake is found in its own place."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial

from shapecheck.audit import habits, substitutes
from shapecheck.audit.activations import check_named
from shapecheck.audit.bench import Bench, Outcome
from shapecheck.audit.blocks import Blocks
from shapecheck.audit.crashes import guarded
from shapecheck.audit.examination import Examination
from shapecheck.audit.initialisation import check_shapes, check_two_layers
from shapecheck.audit.result import Entry, Result, distance_of, quietly, stage_of, with_cause
from shapecheck.audit.whole import STAGES, Outcomes, blocked_by, examine, has_errors
from shapecheck.discovery import BLOCKS, WHOLE, Function, Parts, Plan, activation_in, wire
from shapecheck.findings import Stage

_COURSE = ["relu", "sigmoid"]
_SPOIL_CACHES = ("incomplete-cache", "leaked-global", "unfinished")


def audit_course(bench: Bench, plan: Plan, functions: dict[str, Function]) -> Result:
    course = _Course(bench, plan, functions)
    entries = course.check_blocks()
    suspects = [entry for entry in entries.values() if entry.outcome.errors]
    if suspects and course.is_right_as_it_stands(suspects):
        course.blocks.substitutes.clear()
        course.own = None
        for entry in suspects:  # a convention of the author's, then
            entry.outcome = Outcome() if entry.outcome.crashed else entry.outcome.as_notes()
    with course.substituted(course.blocks.substitutes):
        result = course.check_whole()
    for name, entry in entries.items():
        if not course.is_used(name, result.exam):
            first = next(iter(result.entries.values()))
            first.outcome += Outcome() if entry.outcome.crashed else entry.outcome.as_notes()
        elif entry.outcome.reason and result.status == "pass":
            entry.outcome = Outcome()  # we could not call it alone, but it works in its place
    entries = {name: entry for name, entry in entries.items() if course.is_used(name, result.exam)}
    result.entries = dict(sorted({**entries, **result.entries}.items(), key=_place_in_course))
    course.refine(result)
    return result


def _place_in_course(item: tuple[str, Entry]) -> int:
    return STAGES.index(item[1].stage) if item[1].stage else len(STAGES)


def _lacks_own_cache(forward: Entry | None, backward: Outcome) -> bool:
    """It raised on a cache of our making, which need not be laid out as the learner's would be."""
    return (
        bool(forward and forward.outcome.crashed) and backward.errors[0].rule == "function-raised"
    )


def _spellings(function: Function | None) -> list[str]:
    texts = [x for x in function.literals if isinstance(x, str) and len(x) < 12] if function else []
    return list(dict.fromkeys(text for text in texts if activation_in(text)))


class _Course:
    def __init__(self, bench: Bench, plan: Plan, functions: dict[str, Function]) -> None:
        self.bench, self.plan, self.functions = bench, plan, functions
        spellings = {}
        for stage in ("forward", "backward"):
            block = functions.get(f"linear_activation_{stage}")
            asked = _spellings(plan.functions.get(stage))  # type: ignore[call-overload]
            known = _spellings(block)
            # What the caller asks for and the block has no branch for is the caller's mistake.
            defaults = [d for d in (block.value.__defaults__ or () if block else ()) if d in known]
            usual = [text for text in known if activation_in(text) in _COURSE]
            spellings[stage] = [
                t for t in dict.fromkeys([*asked, *defaults] if asked else usual or _COURSE)
            ]
        self.blocks = Blocks(bench, functions, spellings)
        self.own: Examination | None = None
        whole = [plan.functions.get(stage) for stage in ("forward", "backward")]
        self.is_complete = all(f and not habits.unfinished(bench, f) for f in whole)

    def is_used(self, name: str, exam: Examination | None) -> bool:
        function, outline = self.functions[name], self.bench.outline
        if self.is_complete and function not in outline.reach_from(self.plan.functions.values()):
            return False
        if (
            function.activation
            and exam
            and exam.activations
            and not _spellings(self.plan.functions.get("backward"))
        ):
            return function.activation in exam.activations
        layer = self.functions.get(f"linear_activation_{BLOCKS[name]}")
        whole = self.plan.functions.get(BLOCKS[name])
        if (
            name.startswith("linear")
            or not _spellings(layer)
            or (whole and function.name in whole.mentions)
        ):
            return True
        kinds = {activation_in(text) for texts in self.blocks.spellings.values() for text in texts}
        return function.activation in kinds or (
            "relu" in kinds and function.activation in _COURSE and len(kinds) == 1
        )

    @contextmanager
    def substituted(self, names: "dict[str, object] | list[str]") -> Iterator[None]:
        with ExitStack() as stack:
            for name in names:
                original, substitute = self.functions[name].exposed, self.blocks.substitutes[name]
                stack.enter_context(self.bench.outline.program.replaced(original, substitute))
            yield

    def check_blocks(self) -> dict[str, Entry]:
        bench, blocks, entries = self.bench, self.blocks, {}
        for name, function in self.functions.items():
            broken = list(blocks.substitutes)
            with self.substituted(broken):
                outcome = guarded(bench, function, partial(blocks.probe, name))
            outcome = with_cause(bench, outcome, function, leaks=True)
            helpers = [f for f in bench.outline.reach(function) if f not in self.functions.values()]
            entries[name] = Entry(
                BLOCKS[name],
                outcome,
                [function, *helpers],
                partial(self._retry_block, name, broken),
            )
            if outcome.errors:
                may_call = not outcome.crashed and outcome.errors[0].rule not in _SPOIL_CACHES
                blocks.substitutes[name] = substitutes.for_block(blocks, name, may_call)
                maker = entries.get(name.replace("backward", "forward"))
                if maker is not entries[name] and _lacks_own_cache(maker, outcome):
                    entries[name].outcome = Outcome(
                        reason=blocked_by(name.replace("backward", "forward"))
                    )
            elif outcome.status == "pass":
                bench.verified.add(function)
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
        outcomes, self.own = self._examine(quietly(self.bench), self.plan)
        is_right = not has_errors(outcomes.values()) and not outcomes["backward"].reason
        used = [f for name, f in self.functions.items() if self.is_used(name, self.own)]
        return is_right and not check_named(self.bench, used, whole_is_right=True).errors

    def _examine(self, bench: Bench, plan: Plan) -> tuple[Outcomes, Examination | None]:
        networks: list[Parts] = []

        def find() -> Outcome:
            networks.extend(wire(bench.outline, plan, ["columns", "rows"]))
            return Outcome()

        outcome = guarded(replace(bench, explains=True), None, find)
        if not networks:
            culprit = outcome.errors[0].function if outcome.errors else None
            reaches = {
                s: map(repr, bench.outline.reach(f))
                for s, f in plan.functions.items()
                if s not in plan.stand_ins
            }
            stage = next((s for s, names in reaches.items() if culprit in names), "forward")
            rest = Outcome(reason=outcome.reason or blocked_by(str(culprit)))
            return {"forward": rest, "backward": rest, stage: outcome}, None
        tried = []
        for network in networks[:3]:
            exam = Examination(bench, network, is_skeleton=True)
            tried.append((examine(exam), exam))
            if not has_errors(tried[-1][0].values()):
                return tried[-1]
        outcomes, exam = tried[0]
        if "initialisation" not in plan.stand_ins and not outcomes["initialisation"].errors:
            outcomes["initialisation"] += check_shapes(exam)
        return outcomes, exam

    def _retry_stage(self, plan: Plan, broken: list[str], stage: str) -> float:
        with self.substituted(broken):
            return distance_of(self._examine(quietly(self.bench), plan)[0], stage)

    def check_whole(self) -> Result:
        """After a stage has failed, the reference takes its place for the later ones."""
        bench, plan = self.bench, self.plan
        entries: dict[str, Entry] = {}
        for stage in ("initialisation", "forward", "backward"):
            if stage not in plan.functions:
                plan = self._without(plan, stage)  # type: ignore[arg-type]
                if stage != "initialisation":
                    reason = f"no {WHOLE[stage]} was found"  # type: ignore[index]
                    entries[stage] = Entry(stage_of(stage), Outcome(reason=reason))
        while True:
            outcomes, exam = self._examine(bench, plan)
            if not self.blocks.substitutes and not self.own:
                self.own = exam
            outcomes = {
                name: with_cause(bench, outcome, plan.functions.get(name), leaks=True)  # type: ignore[call-overload]
                for name, outcome in outcomes.items()
                if name not in entries
                and (name not in plan.stand_ins or name in self.plan.functions)
            }
            failed = next((s for s in STAGES if s in outcomes and outcomes[s].errors), None)
            is_last = failed is None or not self._hides_others(failed, outcomes)
            for name in outcomes if is_last else [failed]:
                retry = partial(self._retry_stage, plan, list(self.blocks.substitutes), name)
                entries[name] = Entry(stage_of(name), outcomes[name], self._suspects(name), retry)  # type: ignore[arg-type,index]
            if failed is None or is_last:
                break
            plan = self._without(plan, failed)
        entries = {WHOLE.get(name, name): entry for name, entry in entries.items()}  # type: ignore[call-overload]
        if self.blocks.substitutes and exam and not self.own:
            exam.rows, exam.gradient_shapes = (), {}  # they are partly the reference's
        return Result(entries | self._other_initialisers(), exam, self.own)

    def _hides_others(self, stage: Stage, outcomes: Outcomes) -> bool:
        later = [outcomes[s] for s in STAGES[STAGES.index(stage) + 1 :] if s in outcomes]
        is_obstacle = any(outcome.status != "pass" for outcome in later) or outcomes[stage].stopped
        if stage == "initialisation":
            is_obstacle &= outcomes[stage].errors[0].rule not in (
                "symmetric-weights",
                "nan-weights",
            )
            forward = self.plan.functions.get("forward")
            return is_obstacle and (
                not forward or any(re.match(r"W\d?$", str(x)) for x in forward.literals)
            )
        return is_obstacle and (
            stage == "forward"
            or outcomes[stage].crashed
            or bool(outcomes.get("update", Outcome()).reason)
        )

    def _without(self, plan: Plan, stage: Stage) -> Plan:
        if stage in ("cost", "update"):
            return replace(plan, functions={s: f for s, f in plan.functions.items() if s != stage})
        return replace(
            plan, stand_ins={**plan.stand_ins, stage: substitutes.for_stage(self.blocks, stage)}
        )

    def _suspects(self, name: str) -> list[Function]:
        """A wrong gradient may stem from the forward pass, or from a block that we took as right."""
        stages = [name, "forward", "cost"] if name == "backward" else [name]
        start = [self.plan.functions[s] for s in stages if s in self.plan.functions]  # type: ignore[comparison-overlap,index]
        broken = [self.functions[block] for block in self.blocks.substitutes]
        return [f for f in self.bench.outline.reach_from(start) if f not in broken]

    def _other_initialisers(self) -> dict[str, Entry]:
        """The course asks for a two-layer `initialize_parameters` as well."""
        entries = {}
        for function in self.bench.outline.members(None):
            if (
                function.role == "init"
                and function.takes == ["n_x", "n_h", "n_y"]
                and function not in self.plan.functions.values()
            ):

                def probe(bench: Bench, function: Function = function) -> Outcome:
                    return guarded(bench, function, partial(check_two_layers, bench, function))

                outcome = with_cause(self.bench, probe(self.bench), function, leaks=True)
                retry = lambda probe=probe: distance_of({"": probe(quietly(self.bench))}, "")  # noqa: E731
                entries[function.name] = Entry("initialisation", outcome, [function], retry)
        return entries

    def refine(self, result: Result) -> None:
        """Move a wrong gradient to its cause, where that is not the backward loop."""
        backward, exam = result.entries.get(WHOLE["backward"]), result.exam
        if not backward or not exam or not backward.outcome.errors or backward.outcome.crashed:
            return
        finding, summed = backward.outcome.errors[0], self.blocks.summed
        if summed and finding.rule == "missing-average":
            name = next(name for name, function in self.functions.items() if function is summed)
            outcome = replace(backward.outcome, findings=[self.bench.at(finding, summed)])
        elif finding.rule == "wrong-gradient" and (outcome := self._forward_at_fault(exam)).errors:
            name = WHOLE["forward"]
        else:
            return
        culprit = result.entries[name].suspects[:1]
        result.entries[name] = replace(
            backward,
            stage=result.entries[name].stage,
            outcome=outcome,
            suspects=[*culprit, *backward.suspects],
        )
        backward.outcome = Outcome()

    def _forward_at_fault(self, exam: Examination) -> Outcome:
        function = self.plan.functions.get("forward")
        reach = self.bench.outline.reach(function) if function else []
        names = " ".join(
            name for f in reach for name in (f.name, *f.mentions, *f.value.__code__.co_varnames)
        )
        expected = [activation_in(text) for text in self.blocks.spellings["backward"]]
        if "forward" in exam.network.plan.stand_ins or re.search(
            "(?i)drop|keep_?p|norm|std", names
        ):  # type: ignore[attr-defined]
            return Outcome()
        used = exam.activations
        if (
            used is None
            and all(f in self.bench.verified for f in reach[1:])
            and exam.network.weights.layers
        ):
            message = "the output is not that of these layers, applied one after another"
            advice = "layer l needs the A of layer l - 1, with its own W and its own b"
            return self.bench.fault("wrong-forward", message, function, advice)
        if (
            used
            and set(expected) == set(_COURSE)
            and used != ("relu",) * (len(used) - 1) + ("sigmoid",)
        ):
            message = (
                f"the layers use {', '.join(used)}, but the backward pass undoes relu and sigmoid"
            )
            return self.bench.fault(
                "wrong-activation", message, function, "use the same activation in both directions"
            )
        return Outcome()
