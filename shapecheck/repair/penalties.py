"""What a fix owes to an L2 term, which may be too small for the check of a gradient to hold."""

from __future__ import annotations

from shapecheck.checks.judgement import Judgement
from shapecheck.checks.points import is_weight
from shapecheck.checks.rates import is_same, penalised_by
from shapecheck.diagnosis.plainness import has_penalty
from shapecheck.gradients.fitting import fit_with_decay

_ROUNDING = 1e-11
_SPREAD = 1000  # between the errors of gradients that share an epsilon or a precision


def misfits_penalty(judgement: Judgement) -> bool:
    """Return whether a passing step's L2 terms are only nearly the cost's, or differ by layer."""
    if judgement.comparison is None or judgement.errors:
        return False
    if not has_penalty(judgement):
        found = [decay for decay in decays(judgement) if decay]
        return not all(is_same(decay, found[0]) for decay in found)
    matches = judgement.comparison.matches
    errors = [each.error for each in matches if not each.is_one_number and not each.is_idle]
    return max(errors, default=0) > max(_ROUNDING, _SPREAD * min(errors, default=0))


def lacks_penalty(judgement: Judgement) -> bool:
    """Return whether a gradient has an L2 term of which the cost has no trace.

    An edit of the backward pass could only do away with it, where the cost may have lost it.
    """
    assert judgement.comparison is not None
    extra = (p for fault in judgement.errors if fault.rule == "extra-l2" for p in fault.parameters)
    return not {p.before for p in extra} <= penalised_by(judgement.flow, judgement.comparison)


def decays(judgement: Judgement) -> list[float]:
    """Return the multiple of each weight matrix that its step adds to the true gradient."""
    comparison = judgement.comparison
    assert comparison is not None
    found = []
    for match in (each for each in comparison.matches if is_weight(each.parameter)):
        before = comparison.replay.array(match.parameter.before)
        end = match.parameter.after or match.claimed
        if end is None or end.shape != before.shape:
            continue
        step = comparison.replay.array(end) - (before if match.parameter.after else 0)
        fit, decay = fit_with_decay(step, match.true, before)
        is_decayed = fit.error < _ROUNDING and abs(decay) > _ROUNDING * abs(fit.factor) * _SPREAD
        found.append(decay / fit.factor if is_decayed and fit.factor else 0.0)
    return found
