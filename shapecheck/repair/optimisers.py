"""Fix an optimiser that nothing calls, so that it takes the steps of the one it is named after."""

from __future__ import annotations

import numpy as np

from shapecheck.checks.optimiser_forms import OptimiserForm
from shapecheck.recording.nodes import Array
from shapecheck.recording.replay import Replay
from shapecheck.repair.budget import RUN_SECONDS, Budget, time_limit
from shapecheck.repair.candidates import Edit, suspects_in
from shapecheck.repair.draft import Draft
from shapecheck.repair.no_worse import if_harmless
from shapecheck.repair.outcomes import has_new_syntax_error, runner_of
from shapecheck.repair.proof import suits_optimiser
from shapecheck.repair.region import regions_of
from shapecheck.repair.revisions import Fix, Revision
from shapecheck.repair.search import FRESH_SEED, PLAINLY, Found, Search, without_rival
from shapecheck.repair.tracing import Tracer, class_names
from shapecheck.subjects.examination import Examination
from shapecheck.subjects.optimisers import forms_under
from shapecheck.subjects.results import Result
from shapecheck.subjects.runs import Runner


def fixed_optimiser(
    examination: Examination, result: Result, draft: Draft, budget: Budget
) -> Fix | None:
    """Return the one smallest edit that leaves no slip."""
    runner = examination.runner
    with time_limit(runner.steps, RUN_SECONDS):
        search = _OptimiserSearch(result, runner, draft, budget)
        if not search.run() or budget.is_spent:  # a rival may not have been tried
            return None
        best = without_rival(search.passing, np.allclose)
        if not best or not search.judged(best.edits[0], runner.seed + FRESH_SEED):
            return None
    revision = Revision(best.edits[0], draft, result.errors)
    fix = Fix((revision,), result.errors, f"{result.name} takes the usual steps")
    return if_harmless(fix, examination, result)


class _OptimiserSearch(Search[Array]):
    """Judges an edit by the form of the update. The evidence is the weights that it ends with."""

    margin = PLAINLY

    def __init__(self, result: Result, runner: Runner, draft: Draft, budget: Budget) -> None:
        assert result.driver is not None
        self._name, self._driver = result.name, result.driver
        self._runner, self._draft = runner, draft
        units, error = runner.program.project.units, result.errors[0]
        regions = [r for unit in units for r in regions_of(unit) if r.function]
        regions = [region for region in regions if region.function == error.function]
        with Tracer(regions, class_names(units)).running():
            forms_under(runner, self._driver)
        super().__init__((s for r in regions for s in suspects_in(r, [error])), (), budget)

    def judged(self, edit: Edit, seed: int | None = None) -> Found[Array] | None:
        revision = Revision(edit, self._draft, [])
        if not suits_optimiser(edit) or revision.is_misleading:
            return None
        edited = runner_of(self._runner, revision.after, seed)
        if has_new_syntax_error(self._runner, edited):
            return None
        forms, nodes = forms_under(edited, self._driver)[1], edited.recorder.tape.nodes
        if not forms or not all(_is_usual(form, self._name) for form in forms):
            return None
        weights = Replay(nodes).array(max(nodes[::-1], key=lambda node: node.size))
        return Found((edit,), weights, edit.rank)


def _is_usual(form: OptimiserForm, name: str) -> bool:
    """Return whether it has no slip, and is the optimiser whose name it goes by."""
    is_named = (form.name or "").lower() in name.lower().replace("_", "")
    return not form.slips and form.is_textbook and is_named
