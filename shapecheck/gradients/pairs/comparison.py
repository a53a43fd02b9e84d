"""Compare what a backward pass gives with the true gradients, for one call at one point."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from shapecheck.gradients.kinds import rule_for
from shapecheck.gradients.nested import Array, Arrays
from shapecheck.gradients.pairs import scales
from shapecheck.gradients.pairs.binding import BindingGuess
from shapecheck.gradients.pairs.calls import Claim, Passes, PassResults
from shapecheck.gradients.pairs.derivatives import Differences
from shapecheck.gradients.pairs.matching import ClaimMatcher, Gradient, compared, is_named_after
from shapecheck.gradients.pairs.points import is_mask
from shapecheck.gradients.pairs.upstream import Sending, normalised_axis

# No gradient this small is clipped, and being a power of 2 it changes no digit.
SMALL = 2.0**-14
_ROUNDING, _CURVED = 1e-6, 1e-2  # of a decay in single precision; of the linear part
Convention = Literal["softmax-with-loss", "loss-of-logits", "local-derivative"]


@dataclass(eq=False)
class PairComparison:
    passes: Passes
    guess: BindingGuess
    point: Arrays
    sent: dict[str, Any]
    upstream: Arrays
    gradients: list[Gradient] = field(default_factory=list)
    without: list[str] = field(default_factory=list)  # arrays with an effect and no gradient
    convention: Convention | None = None
    is_linear: bool = True  # in what was taken for the upstream gradient
    is_loss: bool = False
    form: int = 0  # which of its guess's sendings it had
    is_flat: bool = False  # the input has no effect, so little can show

    @property
    def wrong(self) -> list[Gradient]:
        return [gradient for gradient in self.gradients if gradient.rule]

    @property
    def is_right(self) -> bool:
        return bool(self.gradients) and not self.wrong and not self.is_flat


def compare(differences: Differences, guess: BindingGuess, sending: Sending) -> PairComparison:
    """Return the comparison under the loss that explains most. Raises `RaisedError`."""
    run = _Backward(differences, guess, sending.sent)
    found = [
        _ClaimComparer(differences, run, upstream).comparison() for upstream in sending.upstreams
    ]
    best = max(found, key=lambda each: len(each.gradients) - 2 * len(each.wrong))
    return replace(best, convention="softmax-with-loss") if sending.is_of_logits else best


class _Backward:
    """The claims of a backward pass.

    Those for an upstream gradient are the part that changes sign with it. That leaves out weight
    decay and whatever earlier calls have added up.
    """

    def __init__(self, differences: Differences, guess: BindingGuess, sent: dict[str, Any]) -> None:
        self._differences, self.guess, self.sent = differences, guess, sent
        self.has_upstream = bool(guess.parts("upstream"))
        self.outcome = self.at(SMALL)
        self.claims = dict(self.outcome.claims)
        if self.has_upstream:
            self._split(self.at(-SMALL).claims)

    def at(self, scale: float) -> PassResults:
        passes, point = self._differences.passes, self._differences.point
        return passes.both(point, self.guess.plan(self.sent, scale), with_locals=True)

    def _split(self, opposite: dict[str, Claim]) -> None:
        for key, claim in self.outcome.claims.items():
            other = opposite.get(key, claim).value
            other = other if other.shape == claim.value.shape else claim.value
            with np.errstate(all="ignore"):
                odd = np.asarray((claim.value - other) / (2 * SMALL))
                self.claims[key] = claim._replace(value=odd, constant=(claim.value + other) / 2)

    @cached_property
    def _at_rest(self) -> dict[str, Claim]:
        return {claim.path: claim for claim in self.at(0.0).claims.values()}

    def is_curved(self, claim: Claim) -> bool:
        """Return whether it has a square of the upstream gradient, which a small one hides."""
        even = claim.constant
        if even is None or claim.kind not in ("returned", "stored") or not even.any():
            return False
        rest = self._at_rest.get(claim.path)
        if rest is None or rest.value.shape != even.shape:
            return False
        rounding = _ROUNDING * np.linalg.norm(rest.value)
        square = np.linalg.norm(even - rest.value)
        return bool(square > rounding + _CURVED * SMALL**2 * np.linalg.norm(claim.value))

    def is_proportional(self, claim: Claim) -> bool:
        """Return whether a change doubles with the upstream gradient: under Adam it does not."""
        key = f"change of {claim.path}"
        small, large = self.outcome.claims[key].value, self.at(2 * SMALL).claims[key].value
        return not self.has_upstream or np.allclose(
            (large - small) / SMALL, claim.value, rtol=0.05, atol=1e-3 * np.abs(claim.value).max()
        )


class _ClaimComparer:
    def __init__(self, differences: Differences, run: _Backward, upstream: Arrays) -> None:
        self.differences, self.run, self.upstream = differences, run, upstream
        self.passes = passes = differences.passes
        self.outputs = {path: differences.base.outputs[path] for path in upstream}
        self.size = sum(array.size for array in self.outputs.values())
        self.has_labels = "labels" in run.sent
        arrays = [a for a in passes.call.arguments.values() if isinstance(a, np.ndarray)]
        is_summary = not run.has_upstream and not self.has_labels
        self.is_loss = is_summary and (len(arrays) > 1 or self.size == 1)
        averaged = [*self.outputs.values(), *(arrays if self.is_loss else ())]
        self.counts = scales.counts_in(array.shape for array in averaged)
        every = {path: differences.of(path, upstream) for path in passes.sources}
        self.true = {path: true for path, true in every.items() if true and true.is_sharp}
        self.is_flat = passes.main is not None and passes.main not in self.true and not self.is_loss

    def comparison(self) -> PairComparison:
        run, passes = self.run, self.passes
        found = PairComparison(passes, run.guess, self.differences.point, run.sent, self.upstream)
        found.is_loss, found.is_flat = self.is_loss, self.is_flat
        claims = [*run.claims.values(), *self._untouched()]
        matcher = ClaimMatcher(self.differences, self.true, claims, self.size)
        gradients = [g for g in matcher.gradients(self._blameless()) if self._shows_something(g)]
        right = list(self._scaled([each for each in gradients if each.factor is not None]))
        wrong = [replace(each, rule=self._rule(each)) for each in gradients if each.factor is None]
        by_source = {each.source: each for each in (*right, *wrong)}
        found.gradients = [self._with_even_part(found, by_source[g.source]) for g in gradients]
        if self._may_have_labels(found):
            found.gradients = []
        left_out = by_source.keys() | self._blameless()
        found.without = [path for path in self.true if path not in left_out]
        if not run.has_upstream and not self.has_labels and not self.is_loss:
            found.convention = "local-derivative"
            if any(passes.is_weight(each.source) for each in right):
                found.gradients = []  # no caller could multiply a weight's gradient by an error
        if self.is_loss and len(found.wrong) == 1 and (fused := self._of_logits(found.wrong[0])):
            found.gradients = [fused if each.rule else each for each in found.gradients]
            found.convention = "loss-of-logits"
        return found

    def _may_have_labels(self, found: PairComparison) -> bool:
        """Return whether what we took for a gradient may be labels, as in `output + y`.

        The gradients are then far from zero for labels of zero, which only dx would show.
        """
        if found.guess.is_named or any(g.source == self.passes.main for g in found.gradients):
            return False
        rests = (gradient.claim.constant for gradient in found.gradients)
        return bool(found.gradients) and all(rest is not None and rest.any() for rest in rests)

    def _rule(self, gradient: Gradient) -> str:
        claim, weights = gradient.claim, self.differences.value(gradient.source)
        rule = rule_for(claim.value, weights)
        if rule == "summed-over-all-axes" and claim.kind == "returned" and claim.value.size > 1:
            return "wrong-gradient"  # only a stored sum is spread over an array
        return "only-decay" if claim.is_decay_of(weights) else rule

    def _untouched(self) -> Iterator[Claim]:
        """Yield the stored gradients that start as zeros, and that the backward pass forgets."""
        changed = {claim.path for claim in self.run.claims.values()}
        for path, array in self.passes.sources.items():
            claim = Claim("stored", path, array)
            is_idle = path not in changed and path not in self.true and not array.any()
            if is_idle and any(is_named_after(claim, source) for source in self.true):
                yield claim

    def _blameless(self) -> set[str]:
        """Return the arrays that need no gradient: masks, labels and running values."""
        masks = {path for path in self.true if is_mask(self.differences.value(path))}
        return masks - {None if self.is_loss else self.passes.main} | self.run.outcome.overwritten

    def _shows_something(self, gradient: Gradient) -> bool:
        """Return False for what an optimiser or a clip has shaped, which proves nothing."""
        if gradient.factor is not None or gradient.claim.value.size != np.prod(gradient.shape):
            return True
        largest = float(np.abs(gradient.claim.value).max())
        if not self.run.has_upstream and not self.is_loss and self.has_labels:
            return not (largest and round(largest, 4) == round(largest, 12))
        has_inner = any(
            c.kind == "inner" and c.value.shape == gradient.shape and c.value.any()
            for c in self.run.claims.values()
        )
        return (
            gradient.claim.kind != "applied"
            or has_inner
            or self.run.is_proportional(gradient.claim)
        )

    def _scaled(self, right: list[Gradient]) -> Iterator[Gradient]:
        if self.has_labels:
            weights = [each for each in right if self.passes.is_weight(each.source)]
            weights.sort(key=lambda each: -np.prod(each.shape))
            return scales.of_rates(right, weights, self.counts)
        if self.is_loss:
            return scales.of_loss(right, self.counts, self.passes.call.backward is None)
        return scales.of_layer(self.passes, right, self.counts)

    def _with_even_part(self, found: PairComparison, gradient: Gradient) -> Gradient:
        """Return it as wrong if it is not linear in the upstream one. Weights may add a decay."""
        claim = gradient.claim
        is_updating = any(
            c.kind == "applied" and c.path in self.true for c in self.run.claims.values()
        )
        if gradient.factor is not None and not is_updating and self.run.is_curved(claim):
            return replace(gradient, factor=None, rule="wrong-gradient")
        if gradient.source != self.passes.main or claim.constant is None:
            return gradient
        rest, size = np.linalg.norm(claim.constant) / SMALL, np.linalg.norm(claim.value)
        if is_updating and gradient.factor is not None and rest > 1e-11 * size:
            return replace(gradient, rule="early-update")
        found.is_linear &= bool(np.isfinite(size))
        if rest > 1e-2 * size:
            found.is_linear = False
            return replace(gradient, factor=None, rule="wrong-gradient")
        return gradient

    def _of_logits(self, gradient: Gradient) -> Gradient | None:
        """Return it as right, if a loss applies the derivative of its softmax or sigmoid too."""
        for source in self.true:
            p = np.asarray(self.differences.value(source))
            if p.size != gradient.claim.value.size or not ((p > 0) & (p < 1)).all():
                continue
            for through in _output_activations(p):
                true = self.differences.of(source, self.upstream, through)
                found = true and compared(source, p.shape, gradient.claim, true)
                if found and found.factor is not None:
                    return found
        return None


def _output_activations(p: Array) -> Iterator[Callable[[Array], Array]]:
    """Yield the derivatives of the sigmoid, and of the softmax, that may have given `p`."""
    yield lambda move: p * (1 - p) * move
    if (axis := normalised_axis(p)) is not None:
        yield lambda move: p * (move - (p * move).sum(axis, keepdims=True))
