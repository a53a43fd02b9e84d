"""Decide why a training fails, and whether the evidence is enough for an error."""

from __future__ import annotations

from dataclasses import dataclass

from shapecheck.findings import Severity
from shapecheck.learning.experiments import Experiment, Experiments
from shapecheck.learning.following import Trial
from shapecheck.learning.progress import LEAST_STEPS

_VERY_ODD = 2.0
_FAR_TOO_LOW = 100  # times
_QUICK_SECONDS = 0.3  # such a training is also tried for longer, if it learns only in part


@dataclass(frozen=True)
class Diagnosis:
    failed: Trial
    cure: Experiment | None
    severity: Severity
    tried: tuple[Experiment, ...]
    lucky: Trial | None = None  # from another seed
    was_cut_short: bool = False  # the experiments ran out of time


def cause_of(experiments: Experiments, is_only_training: bool, is_brief: bool) -> Diagnosis:
    """Return the cause. If there is time for only a brief look, abnormal values alone are tried.

    An error needs a cost that is not finite, or no learning and a change that cures it.
    """
    failed = experiments.failed
    if failed.learns:
        cure = experiments.early_cause(_VERY_ODD) or _solved_by_more_steps(experiments)
        return Diagnosis(failed, cure, "note", tuple(experiments.tried))
    if failed.is_finite and experiments.network.has_random_labels:  # they can only be memorised
        return Diagnosis(
            failed, experiments.early_cause(_VERY_ODD), "note", tuple(experiments.tried)
        )
    if failed.is_finite and not failed.is_finished:
        cure = experiments.early_cause() if is_brief else experiments.cause()
        return Diagnosis(failed, cure, "note", tuple(experiments.tried))
    experiments = experiments.from_a_fair_start()
    failed, cure = experiments.failed, experiments.cause()
    was_cut_short = experiments.left <= 0
    is_error = not failed.is_finite or (cure is not None and _is_proof(experiments, cure))
    is_error = is_error and is_only_training and not experiments.rate.is_swept
    if not is_error and failed.is_finite and (cure is None or _is_slight(cure)):
        cure = experiments.longer() or cure
    is_redrawn = cure is None or (cure.change.kind == "weights" and not cure.change.is_abnormal)
    others = experiments.other_starts() if is_error or (is_redrawn and not was_cut_short) else None
    lucky = next((trial for trial in others or () if trial.learns), None)
    cure = None if lucky and is_redrawn else cure  # other weights helped only as another seed does
    is_unsure = others is not None and all(t.is_cut_short(failed.steps) for t in others)
    is_odd = cure is not None and cure.change.is_abnormal
    severity: Severity = "error" if is_error and not lucky and (is_odd or not is_unsure) else "note"
    return Diagnosis(failed, cure, severity, tuple(experiments.tried), lucky, was_cut_short)


def _solved_by_more_steps(experiments: Experiments) -> Experiment | None:
    """A training that learns in part stops too early only if more steps leave almost no error."""
    failed = experiments.failed
    is_quick = failed.is_finished and failed.seconds < _QUICK_SECONDS
    cure = experiments.longer() if is_quick and not failed.learns_well else None
    return cure if cure and cure.trial.progress and cure.trial.progress.is_solved else None


def _is_slight(cure: Experiment) -> bool:
    """Return whether it only speeds the training up a little, as more steps would do too."""
    change = cure.change
    return change.kind == "rate" and 1 < change.factor < _FAR_TOO_LOW and not change.is_abnormal


def _is_proof(experiments: Experiments, cure: Experiment) -> bool:
    failed, change = experiments.failed, cure.change
    if failed.progress is None or not failed.progress.is_stuck or failed.steps < LEAST_STEPS:
        return False
    if not cure.trial.learns_well and not change.is_abnormal:
        return False
    if change.kind == "rate" and change.factor > 1:
        return change.factor >= _FAR_TOO_LOW and experiments.is_still
    if change.kind == "rate" or (change.kind == "inputs" and change.is_abnormal):
        return True
    return change.is_abnormal and experiments.is_only_slow() is False
