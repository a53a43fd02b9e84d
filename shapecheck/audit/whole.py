"""The checks of one network from end to end, stage by stage."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from shapecheck.audit import steps, update
from shapecheck.audit.backward import Gradient, check_backward
from shapecheck.audit.bench import Outcome
from shapecheck.audit.cost import check_cost
from shapecheck.audit.crashes import explain, guarded
from shapecheck.audit.examination import Examination
from shapecheck.audit.forward import check_forward, stability_notes
from shapecheck.audit.initialisation import check_initial
from shapecheck.discovery import Batch, LearnerError, Parts, Training
from shapecheck.findings import Stage

Outcomes = dict[str, Outcome]  # by stage, and "learning"
STAGES: tuple[Stage, ...] = ("initialisation", "forward", "cost", "backward", "update")


def examine(exam: Examination) -> Outcomes:
    outcomes = _Run(exam).all()
    # A check may find that the fault lies in another stage's function.
    owners = {repr(f): stage for stage, f in exam.network.functions.items()}
    for stage, outcome in list(outcomes.items()):
        for finding in list(outcome.errors):
            owner = owners.get(finding.function or "", stage)
            own = exam.network.functions.get(stage)  # type: ignore[call-overload]
            if owner != stage and finding.function != repr(own):
                outcome.findings.remove(finding)
                outcomes[owner] = outcomes.get(owner, Outcome()) + replace(
                    outcome, findings=[finding], reason=None
                )
                outcome.distance = 0.0
                if not outcome.errors and (outcome.crashed or stage in ("cost", "update")):
                    outcome.reason = blocked_by(owner)
    return outcomes


def blocked_by(name: str) -> str:
    return f"it cannot be tried until {name} is mended"


def has_errors(outcomes: Iterable[Outcome]) -> bool:
    return any(outcome.errors for outcome in outcomes)


class _Run:
    def __init__(self, exam: Examination) -> None:
        self.exam, self.network, self.bench = exam, exam.network, exam.bench
        self.outcomes: Outcomes = {}
        self.step: Gradient | None = None

    def check(self, name: str, stage: Stage, probe: Callable[[Examination], Outcome]) -> Outcome:
        function = self.exam.function(stage)
        outcome = guarded(self.bench, function, lambda: probe(self.exam))
        self.outcomes[name] = self.outcomes.get(name, Outcome()) + outcome
        return outcome

    def block(self, cause: str, *stages: Stage) -> Outcomes:
        present = [s for s in stages if s in self.network.functions or s in ("forward", "backward")]
        return self.outcomes | {
            s: Outcome(reason=blocked_by(cause)) for s in present if s not in self.outcomes
        }

    def all(self) -> Outcomes:
        network, traits = self.network, self.network.traits
        if self.check("initialisation", "initialisation", self.initialisation).crashed:
            return self.block("the initialisation", *STAGES)
        forward = self.check("forward", "forward", check_forward)
        if forward.status != "pass":
            return self.block("the forward pass", *STAGES)
        if "clipped" in traits:
            self.keep_gradients_small()
        if "cost" in traits:
            self.check("cost", "cost", check_cost)
            if (
                self.outcomes["cost"].errors
                and self.outcomes["cost"].errors[0].rule == "wrong-activation"
            ):
                return self.block("the forward pass", *STAGES)
        self.learning()
        if (
            isinstance(network, Training)
            and network.late_error
            and not has_errors(self.outcomes.values())
        ):
            self.late_error(network.late_error)
        if self.bench.explains:
            notes = guarded(self.bench, None, lambda: stability_notes(self.exam))
            self.outcomes["forward"] += Outcome([f for f in notes.findings if f.severity == "note"])
        return self.outcomes

    def initialisation(self, exam: Examination) -> Outcome:
        network = self.network
        layers = 0
        if isinstance(network, Parts):
            if network.failure and network.failure.stage == "initialisation":
                raise network.failure
            layers = len(network.plan.hidden or ()) + 1 if "dims" in network.used else 0
        return check_initial(
            self.bench, network.weights.initial, exam.function("initialisation"), layers
        )

    def keep_gradients_small(self) -> None:
        """With labels near the output, nothing is large enough to be clipped."""
        exam = self.exam
        if "indices" not in exam.network.form.labels:
            nearby = exam.output + 0.01 * exam.rng.standard_normal(exam.output.shape)
            exam.batch = Batch(exam.batch.X, nearby)

    def inspect_step(self, exam: Examination) -> Outcome:
        outcome, self.step = update.inspect_step(exam)
        return outcome

    def learning(self) -> None:
        traits = self.network.traits
        shows_gradients = "gradients" in traits
        if not shows_gradients and "steps" not in traits:
            self.outcomes["backward"] = Outcome(reason="no backward pass was found")
            return
        if shows_gradients:
            tried = self.check("backward", "backward", self.try_gradients)
            if tried.crashed:
                self.outcomes = self.block("the backward pass", "update")
                return
        stepped = (
            self.check("update", "update", self.inspect_step) if "steps" in traits else Outcome()
        )
        ignores_rate = any(finding.rule == "ignored-rate" for finding in stepped.errors)
        if not shows_gradients and (self.step is None or ignores_rate):
            self.outcomes = self.block("the update", "backward")
            return
        backward = self.check("backward", "backward", lambda exam: check_backward(exam, self.step))
        if "steps" not in traits:
            if function := self.network.functions.get("update"):
                reason = f"it is not clear what to pass to {function!r}"
                self.outcomes["update"] = Outcome(reason=reason)
            return
        if (
            self.step is None
            and any(row.remark and "shape" in row.remark for row in self.exam.rows)
        ) or (self.step is None and any(f.rule == "missing-gradient" for f in backward.errors)):
            self.outcomes["update"] = Outcome(reason=blocked_by("the backward pass"))
        elif not stepped.errors and not stepped.crashed:
            self.rest_of_update(backward)

    def try_gradients(self, exam: Examination) -> Outcome:
        exam.network.gradients(exam.point, exam.batch)
        return Outcome()

    def rest_of_update(self, backward: Outcome) -> None:
        exam, network = self.exam, self.network
        probes: list[Callable[[Examination], Outcome]] = []
        if "gradients" in network.traits and not exam.update_completes:
            probes.append(lambda exam: update.check_against_gradients(exam, bool(backward.errors)))
        if not network.traits & {"adaptive", "clipped", "resets"}:
            probes.append(steps.check_second_step)
        varies = network.traits & {"dropout", "adaptive", "clipped"}
        if "shuffles" in network.traits and exam.batch.m > 1 and not varies and not backward.errors:
            probes.append(steps.check_shuffling)
        if exam.batch.m == 1 and not network.form.single and not varies and not backward.errors:
            probes += [steps.check_two_examples, steps.check_several_examples]
        for probe in probes:
            if self.check("update", "update", probe).status != "pass":
                break
        if not has_errors(self.outcomes.values()) and backward.status == "pass":
            self.check("learning", "update", steps.check_learning)

    def late_error(self, error: Exception) -> None:
        """Raised after the update, where progress is reported. Only a cost's is a fault."""
        failure = LearnerError("cost")
        failure.__cause__ = error
        with np.errstate(all="ignore"):
            outcome = explain(self.bench, failure, None)
        function = (
            self.bench.outline.named((outcome.errors[0].function or "").rpartition(".")[2])
            if outcome.errors
            else []
        )
        if function and function[0].role == "cost":
            self.outcomes["cost"] = Outcome(reason=f"the cost raises {error!r} on our examples")
