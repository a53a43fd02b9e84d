"""Train again with one change at a time, until one of them makes the network learn."""

from __future__ import annotations

import copy
import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from shapecheck.learning import examples, guards, initial, inputs
from shapecheck.learning.activity import movement
from shapecheck.learning.changes import Change
from shapecheck.learning.following import Plan, Trial, follow
from shapecheck.learning.network import Network
from shapecheck.learning.pairing import paired
from shapecheck.learning.rates import Rate, has_abnormal_rate, more_steps
from shapecheck.learning.settings import Setting, Settings
from shapecheck.learning.taps import as_number
from shapecheck.repair.draft import Draft
from shapecheck.subjects.runs import Observation, Runner

_HIGHER = tuple(10.0**power for power in range(1, 7))
_LOWER = tuple(1 / factor for factor in _HIGHER)
_LONGER = 10
_LEAST_TRIES = 8
_TYPICAL_RATE = 0.3
_OTHER_SEEDS = 3
_SEED_SECONDS = 0.2  # even when time is up, to see whether the program sets its own seed
_STEADY_STEPS = 30  # a cost that breaks sooner was never on its way down
_SHARE = 1 / 12  # of the budget: an experiment that learns goes on for this long, or to its end
_BETTER = 2 / 3  # of the error of a training that learns a little: what a change may leave of it
_FAR_ODDER = 4  # times
_CALM = 0.3  # steps that move the weights by less than this share in all are not too large
_STILL = 0.02  # weights that move less than this share of their size have hardly moved


class Experiment(NamedTuple):
    change: Change
    trial: Trial


def has_abnormal_value(network: Network) -> bool:
    """Return whether the first steps already give an experiment something to suspect."""
    draft = Draft.of(network.units.values())
    starts = (*initial.rescaled_weights(network, draft), *initial.zeroed_biases(network, draft))
    is_large = inputs.largest_input(network) > inputs.ABNORMAL
    return is_large or has_abnormal_rate(network) or any(each.is_abnormal for each in starts)


@dataclass
class Experiments:
    runner: Runner
    network: Network
    failed: Trial
    seconds: float
    tried: list[Experiment] = field(default_factory=list)
    seed_offset: int = 0

    def __post_init__(self) -> None:
        self._deadline = time.process_time() + self.seconds
        self._draft = Draft.of(self.runner.program.project.units)

    @cached_property
    def _settings(self) -> Settings:
        return Settings(self.network.units.values())

    @cached_property
    def rate(self) -> Rate:
        return Rate(self.network, self._settings, self._draft, self._first_value)

    @property
    def left(self) -> float:
        return self._deadline - time.process_time()

    @cached_property
    def movement(self) -> float | None:
        return movement(self.network, self.failed)

    @property
    def is_still(self) -> bool:
        return self.movement is not None and self.movement < _STILL

    def cause(self) -> Experiment | None:
        """Return the likeliest change that makes it learn well, or else the one that helps most."""
        suspects, others = self._groups
        return self._among_suspects(suspects) or self._first_of(others)

    def from_a_fair_start(self) -> Experiments:
        """Return these, or else those from another seed, if only there a suspect is borne out.

        From some first weights a small network gets stuck, whatever is put right.
        """
        suspects = self._groups[0]
        if not any(suspects) or self._first_of(suspects) or self.left < 4 * self.failed.seconds:
            return self
        others = self.other_starts(1)
        if not others or not others[0].is_finished or others[0].learns_well:
            return self
        again = copy.copy(self)
        again.failed, again.tried, again.seed_offset = others[0], [], 1
        return again if again._first_of(suspects) else self

    def _among_suspects(self, suspects: list[list[Change]]) -> Experiment | None:
        """Each gets a short turn first, and then the whole training."""
        return self._first_of(suspects) or self._first_of(suspects, is_patient=True)

    def early_cause(self, oddity: float = 1) -> Experiment | None:
        """Return a change of an abnormal value that makes it learn within the steps seen so far."""
        found = self._among_suspects([g for g in self._groups[0] if g and g[0].oddity > oddity])
        return found if found and found.trial.learns_well else None

    def cure_of(self, rule: str) -> Experiment | None:
        """Return a change that fixes a fault of the data, and makes it learn."""
        if rule == "labels-out-of-range":
            return self._best_of(inputs.rescaled_labels(self.network, self._draft))
        found = examples.mismatch(self.network, examples.batches(self.network))
        return self._best_of(paired(self.network, found, self._draft)) if found else None

    def _first_of(self, groups: list[list[Change]], is_patient: bool = False) -> Experiment | None:
        """Return the first to learn well, or else the best that learns.

        Once a change has helped, a value that is far less abnormal can at most hide the cause.
        """
        found: list[Experiment] = []
        for group in filter(None, groups):
            if found and found[0].change.oddity > _FAR_ODDER * max(group[0].oddity, 1):
                break
            best = self._best_of(group, is_patient)
            if best and (best.trial.learns_well or _guards(best)):
                return best
            found += filter(None, [best])
        return max(found, key=_score, default=None)

    def _best_of(self, changes: Iterable[Change], is_patient: bool = True) -> Experiment | None:
        """Return the first that learns well, going on only while the results improve."""
        best = None
        for change in changes:
            if self.left <= 0:
                break
            found = self.run(change, is_patient)
            if best and (found is None or _score(found) < _score(best)):
                break
            best = found
            if best and (best.trial.learns_well or self.left < 3 * best.trial.seconds):
                break
        return best

    @cached_property
    def _groups(self) -> tuple[list[list[Change]], list[list[Change]]]:
        """The changes of abnormal values, the oddest first, and the others."""
        network, draft, failed = self.network, self._draft, self.failed
        scaled = list(inputs.scaled_inputs(network, draft, self._observe))
        weights = list(initial.rescaled_weights(network, draft))
        biases = list(initial.zeroed_biases(network, draft))
        lower, higher = self._rates(_LOWER), self._rates(_HIGHER) if failed.is_finite else []
        is_calm = failed.is_finite and self.movement is not None and self.movement < _CALM
        lower = [] if is_calm else lower
        guarded = [] if failed.is_finite else self._guards()
        smaller = [change for change in weights if change.factor < 1]
        larger = [change for change in weights if change.factor >= 1]
        if is_calm or (failed.is_finite and not self._is_unstable()):
            groups, last = [scaled, biases, higher, larger, smaller, lower], []
        else:  # small first weights can explain only a training that is slow
            groups, last = [scaled, biases, lower, smaller, higher], [larger]
        suspects = [group for group in groups if group and group[0].is_abnormal]
        suspects.sort(key=lambda group: -group[0].oddity)
        others = [*(group for group in groups if group not in suspects), *last]
        is_late = failed.learned_at is not None and failed.broke_at > _STEADY_STEPS
        if is_late and lower not in suspects:
            return [*guarded, *suspects], others
        return suspects, [*others, *guarded]

    def _is_unstable(self) -> bool:
        """Return whether the error has jumped up, or the weights have grown many times over."""
        progress = self.failed.progress
        assert progress is not None
        has_grown = (self.movement or 0) > 3 and progress.skill < -0.05
        errors = [window.error for window in progress.windows]
        return has_grown or progress.error > 1.2 * max(errors[0], progress.constant_error)

    def _guards(self) -> list[list[Change]]:
        softmax = list(guards.shifted_softmax(self.network, self._draft))
        has_overflowed = any(kind == "overflow" for kind, _ in self.failed.errors)
        return [
            softmax if has_overflowed else [],
            list(guards.guarded_logs(self.network, self._draft)),
        ]

    def _rates(self, factors: tuple[float, ...]) -> list[Change]:
        if factors[0] > 1 and self.movement:  # skip those that would still leave it where it is
            factors = tuple(f for f in factors if f * self.movement > 5 * _STILL) or factors[-1:]
        changes = list(filter(None, map(self.rate.times, factors)))
        if changes and changes[0].is_abnormal:  # go straight to a usual rate
            changes.sort(key=lambda c: abs(math.log((c.value or 1) * c.factor / _TYPICAL_RATE)))
        return changes

    def run(self, change: Change, is_patient: bool = True) -> Experiment | None:
        """Return the experiment if the change makes the network learn."""
        steps = self.failed.steps * (change.factor if change.kind == "steps" else 1)
        patience = steps if is_patient else steps * self._patience
        done = next((each for each in self.tried[::-1] if each.change.draft == change.draft), None)
        if done is None or (done.trial.is_cut_short(patience) and not done.trial.learns):
            plan = Plan(
                self.left, self._is_decided(steps, patience), change.draft, self.seed_offset
            )
            trials = follow(self.runner, self.network, plan)
            self.tried.append(done := Experiment(change, trials[0] if trials else Trial()))
        return done if self._works(done) else None

    @property
    def _patience(self) -> float:
        """The share of a long training in which a change must show, so that others get a turn."""
        return min(1, max(0.2, self.seconds / (_LEAST_TRIES * self.failed.seconds + 1e-9)))

    def _is_decided(self, steps: float, patience: float = math.inf) -> Callable[[Trial], bool]:
        def is_decided(trial: Trial) -> bool:
            has_had_time = trial.seconds > _SHARE * self.seconds
            has_had_time &= steps == self.failed.steps or _is_solved(trial)
            is_shown = trial.learns_well and has_had_time and self._is_past_the_break(trial)
            is_as_long = (self.failed.is_finished or self.failed.is_finite) and trial.steps >= steps
            is_given_up = self.failed.is_finite and trial.steps >= patience and trial.is_stuck
            return not trial.is_finite or is_shown or is_as_long or is_given_up

        return is_decided

    def _is_past_the_break(self, trial: Trial) -> bool:
        """Return whether it has outlasted the step at which the failed training went wrong."""
        failed = self.failed
        if failed.is_finite and failed.learned_at is None:
            return True
        return trial.is_finished or trial.steps >= min(3 * failed.broke_at + 50, failed.steps)

    def _works(self, experiment: Experiment) -> bool:
        trial, failed = experiment.trial, self.failed
        is_better = failed.is_stuck or trial.error < _BETTER * failed.error
        return trial.learns and is_better and self._is_past_the_break(trial)

    def is_only_slow(self) -> bool | None:
        """Return whether ten times the rate learns, as ten times the steps then would."""
        change = self.rate.times(_HIGHER[0])
        if change is None or self.left < self.failed.seconds or self._patience < 1:
            return None
        return self.run(change) is not None

    def longer(self) -> Experiment | None:
        changes = more_steps(self.network, self._settings, self._draft, _LONGER)
        return self._best_of(changes) if self.left > 2 * self.failed.seconds else None

    def other_starts(self, count: int = _OTHER_SEEDS) -> list[Trial] | None:
        """Return the training from other seeds, up to one that learns. None if it sets its own."""
        assert self.failed.progress is not None
        first, found = repr(self.failed.progress.windows[0].error), list[Trial]()
        is_decided = self._is_decided(self.failed.steps)

        def is_same(trial: Trial) -> bool:
            windows = trial.progress.windows if trial.progress else ()
            return bool(windows) and repr(windows[0].error) == first

        for offset in range(self.seed_offset + 1, self.seed_offset + count + 1):
            if found and (found[-1].learns or self.left < self.failed.seconds):
                break
            seconds = max(self.left, _SEED_SECONDS)
            plan = Plan(seconds, lambda t: is_same(t) or is_decided(t), seed_offset=offset)
            found += follow(self.runner, self.network, plan)[:1]
            if found and is_same(found[-1]):
                return None
        return found

    def _observe(self, draft: Draft) -> Observation:
        runner = self.runner
        edited = Runner(runner.program.with_texts(draft.texts()), runner.steps, runner.seed)
        return edited.observe(self.network.seen.driver)

    def _first_value(self, draft: Draft, setting: Setting) -> float | None:
        values: list[float | None] = []
        listener = setting.unit.filename, setting.value, lambda v: values.append(as_number(v))
        plan = Plan(self.left, lambda trial: bool(values), draft, listeners=(listener,))
        follow(self.runner, self.network, plan)
        return values[0] if values else None


def _is_solved(trial: Trial) -> bool:
    return trial.progress is not None and trial.progress.is_solved


def _guards(experiment: Experiment) -> bool:
    """Return whether it only keeps the numbers finite, and so cannot make it learn better."""
    return experiment.change.kind in ("log", "softmax")


def _score(experiment: Experiment) -> float:
    return experiment.trial.progress.score if experiment.trial.progress else 0.0
