"""What has to hold of an edited layer, before the edit may be called a fix."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np

from shapecheck.checks.pairs import PairVerdict, searched, vary
from shapecheck.drivers.pairs.building import Space
from shapecheck.gradients.pairs.calls import Passes, RaisedError
from shapecheck.gradients.pairs.judging import judge
from shapecheck.gradients.pairs.properties import is_random, output
from shapecheck.isolation import Stopped
from shapecheck.repair.candidates import Edit
from shapecheck.repair.edits.idioms import is_index
from shapecheck.repair.pair_trials import EditTrial, PairTrials
from shapecheck.repair.search import FRESH_SEED
from shapecheck.subjects.results import Result
from shapecheck.subjects.runs import Runner

_MOST_PROVED = 3
_EXACT = 1e-4
_BLUR = 1e-3  # by which an epsilon keeps a normalisation from ignoring a scale


class PairProof:
    def __init__(
        self,
        space: Space,
        trials: PairTrials,
        verdict: PairVerdict,
        others: list[Result],
        runner: Runner,
    ) -> None:
        self._space = Space(space.pair, space.seed + FRESH_SEED)
        self._trials, self._verdict, self._steps = trials, verdict, runner.steps
        self._others = [r.pair for r in others if r.pair and r.status == "pass"]
        self._ignored: set[str] = set()
        with suppress(RaisedError, Stopped), self._steps.step("a proof"):
            self._ignored = _ignored(trials.passes)

    def best(self, trials: list[EditTrial]) -> EditTrial | None:
        """Return the first that holds at other strides and sizes, or else one that counts nothing.

        A layer may have another fault behind an option. But an edit of an index or a size may be
        right only by a coincidence, and then it is that fault.
        """
        holding = []
        for trial in filter(self.keeps_forward, trials[:_MOST_PROVED]):
            with suppress(RaisedError, Stopped), self._edited(trial):
                if self._holds(trial):
                    if (verdict := self._varied()).is_right and not verdict.varied:
                        return trial
                    holding.append(trial)
        plain = (t for t in holding if not any(map(_counts, t.edits)))
        return None if self._verdict.is_right else next(plain, None)

    def keeps_forward(self, trial: EditTrial) -> bool:
        """Return False if it passes by spoiling the forward pass.

        A dropout must drop and keep the mean. What ignored a shift or a scale of its input, as a
        normalisation or a softmax does, did not do so by accident.
        """
        with suppress(RaisedError, Stopped), self._edited(trial):
            if trial.changes_output and not self._ignored <= _ignored(self._trials.passes):
                return False
            if is_random(self._trials.passes):
                return all(fault.rule != "dropout-scale" for fault, _ in self._varied().forward)
        return not self._trials.is_dropout

    @contextmanager
    def _edited(self, trial: EditTrial) -> Iterator[None]:
        with self._trials.edited(trial.edits), self._steps.step("a proof"):
            yield

    def _holds(self, trial: EditTrial) -> bool:
        """Return whether it is right on fresh values, as are the layers that share its code."""
        edited = {edit.region.node.lineno for edit in trial.edits}
        calls = [self._trials.passes.call] + [
            other.judgement.passes.call
            for other in self._others
            if other.judgement and any(f.node.lineno in edited for f in other.pair.functions)
        ]
        fresh = (judge(call, self._space.seed) for call in calls)
        return _is_exact(trial) and all(judgement.is_right for judgement in fresh)

    def _varied(self) -> PairVerdict:
        verdict = searched(self._space)
        if verdict.is_right:
            vary(self._space, verdict)
        return verdict


def _ignored(passes: Passes) -> set[str]:
    """Return which changes of the whole input leave the output as it is."""
    if passes.main is None:
        return set()
    x, base = passes.sources[passes.main].astype(float), output(passes, {})
    moved = {"shift": x + 1, "scale": x * 2} if np.ptp(base) > 0 else {}
    outputs = {name: output(passes, {passes.main: each}) for name, each in moved.items()}
    return {name for name, y in outputs.items() if np.allclose(y, base, atol=_BLUR * np.ptp(base))}


def _is_exact(trial: EditTrial) -> bool:
    """Return whether it is closer than the check asks, since one of many edits may be lucky."""
    is_single = any(output.dtype != float for output in trial.outputs)
    return is_single or all(each.error < _EXACT for each in trial.comparison.gradients)


def _counts(edit: Edit) -> bool:
    """Return whether it changes an index or a size."""
    region, start = edit.region, edit.splices[0].start
    nodes = region.expressions(edit.suspect.statement)
    around = (node for node in nodes if region.span(node)[0] <= start <= region.span(node)[1])
    return any(region.value(node).kind == "int" or is_index(region, node) for node in around)
