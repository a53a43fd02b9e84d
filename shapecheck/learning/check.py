"""Add to a report whether the author's own training learns, and if not, why."""

from __future__ import annotations

import math
import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from shapecheck.checks.session import Run
from shapecheck.findings import Report
from shapecheck.learning import flow_faults, wording
from shapecheck.learning.activity import activity
from shapecheck.learning.causes import cause_of
from shapecheck.learning.experiments import Experiments, has_abnormal_value
from shapecheck.learning.flow_faults import with_findings
from shapecheck.learning.following import Plan, Trial, follow
from shapecheck.learning.network import Network, own_training
from shapecheck.learning.progress import FEWEST_STEPS, diagnosis_seconds
from shapecheck.recording.replay import Replay
from shapecheck.subjects.examination import Examination
from shapecheck.subjects.results import Result
from shapecheck.subjects.runs import Runner

_SPARE_SECONDS = 0.6  # of a diagnosis: to start the child, to end an experiment, and for the words
_BROKEN_SECONDS = 0.5  # after a NaN, for the program to get to any other training
_LARGE_PASS = 2e9  # multiplications going forward; a step then takes a quarter of a second
_NOT_FOLLOWED = "its steps are too large to follow here; `shapecheck run` shows whether it learns"


class TrainingBudget(NamedTuple):
    """In seconds of processor time."""

    training: float  # 0 for a training that has been seen to learn
    after_learning: float  # a quick training is followed to its end all the same
    script: float = 0  # what the user's own run took, if there was one
    is_strict: bool = False  # `training` must do for all, unless the training is seen to fail

    def is_enough(self, trial: Trial) -> bool:
        if not trial.is_finite:
            return trial.seconds > _BROKEN_SECONDS
        learns = trial.learns if self.is_strict else trial.learns_well
        return trial.learned_at is not None and learns and trial.seconds > self.after_learning


_CHECKING = TrainingBudget(1.9, 0.3, is_strict=True)


def with_learning(examination: Examination, report: Report) -> Report:
    """Return a report that has no errors so far, with what a longer run shows."""
    return examined(examination.runner, examination.results, report, _CHECKING, time.process_time())


def examined(
    runner: Runner, results: list[Result], report: Report, budget: TrainingBudget, started: float
) -> Report:
    """Return the report with the training's curves and faults. Time counts from `started`."""
    own = own_training(results)
    network = None
    if own and not flow_faults.empty_batch(own):
        network = Network.on_real_labels(own)
    if network is None:
        return flow_faults.with_flow_faults(results, report)
    is_followed = budget.training > 0
    if budget.is_strict and _is_too_large(network):
        is_followed, report = False, replace(report, found=(*report.found, _NOT_FOLLOWED))
    trials, seconds = _followed(runner, network, budget) if is_followed else ([], 0.0)
    trial = next((each for each in trials if each.learns), trials[0] if trials else None)
    learns = trial.learns if trial else not budget.training
    fault = flow_faults.of_the_data(network, trial, learns=learns)
    findings = list(flow_faults.of_the_predictions(network))
    if trial is None:
        return with_findings(report, [fault, *findings])
    layers = activity(network, trial)
    is_open = budget.is_strict and not trial.has_failed
    allowed = diagnosis_seconds(budget.script or seconds) - _SPARE_SECONDS
    allowed = budget.training if is_open else allowed
    experiments = Experiments(runner, network, trial, started + allowed - time.process_time())
    cure = experiments.cure_of(fault.rule) if fault and not learns else None
    if fault and (cure or fault.severity == "error" or network.has_random_labels):
        fault = wording.with_cure(fault, trial, cure)
    elif _deserves_experiments(trial, network):
        cause = cause_of(experiments, _is_alone(network.seen.run, network, trials), is_open)
        if (
            cause.cure
            or not trial.is_finite
            or (trial.has_failed and not network.has_random_labels)
        ):
            findings.append(wording.finding_for(cause, network, layers))
    facts = (*report.found, _fact(trial))
    report = replace(report, found=facts, curves=wording.curves(trial), activity=layers)
    return with_findings(report, [fault, *findings])


def _is_too_large(network: Network) -> bool:
    """Return whether a check has time for few steps beyond the recorded ones, which look sound."""
    reads = (read for layer in network.layers for read in layer.weights.reads)
    work = sum(math.sqrt(math.prod(n.size for n in (r.node, *r.node.parents))) for r in reads)
    if work < _LARGE_PASS or has_abnormal_value(network):
        return False
    last = network.judgement.training.steps[-1]
    recorded = Replay(last.nodes)
    ends = [p.after for p in last.parameters if p.after]
    costs = [n for n in last.nodes if network.cost and n.site is network.cost.site]
    return all(np.isfinite(recorded.array(node)).all() for node in (*ends, *costs))


def _followed(
    runner: Runner, network: Network, budget: TrainingBudget
) -> tuple[list[Trial], float]:
    """Return the trainings, and the time that their run took.

    Under a strict budget, one that is stuck half way leaves the rest for trying abnormal values.
    """
    started, half = time.process_time(), budget.training / 2
    is_suspect = budget.is_strict and has_abnormal_value(network)

    def is_enough(trial: Trial) -> bool:
        return budget.is_enough(trial) or (is_suspect and trial.seconds > half and trial.is_stuck)

    trials = follow(runner, network, Plan(budget.training, is_enough))
    return trials, time.process_time() - started


def _deserves_experiments(trial: Trial, network: Network) -> bool:
    if not trial.is_finite:
        return True
    if trial.steps < FEWEST_STEPS or (network.has_random_labels and trial.learns):
        return False
    if trial.learns:
        is_over = trial.is_finished or trial.has_levelled
        return is_over and trial.progress is not None and not trial.progress.has_halved
    return trial.has_varied_labels


def _is_alone(run: Run, network: Network, trials: list[Trial]) -> bool:
    """Return whether all the program's trainings failed: one of several may be meant to."""
    places = network.judgement.training.places
    trainings = [training for training in run.trainings if len(training.steps) > 1]
    is_same_code = all(training.places == places for training in trainings)
    is_all_seen = len(trials) >= len(trainings) and (len(trials) == 1 or trials[-1].is_finished)
    return is_same_code and is_all_seen


def _fact(trial: Trial) -> str:
    if not trial.is_finite or not trial.has_varied_labels:
        return f"the training was followed for {trial.steps} steps"
    if trial.learns:
        how = "" if trial.learns_well else " in part" if trial.is_finished else " so far"
        return f"it learns{how}: after {trial.steps} steps {wording.outcome(trial)}"
    if trial.is_finished:
        return f"after its {trial.steps} steps {wording.outcome(trial)}"
    return (
        f"it has not learned yet after {trial.steps} steps; `shapecheck run` follows it to its end"
    )
