"""Judge one call of a pair. No gradient is wrong until two points have shown it."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from dataclasses import dataclass, replace
from types import MethodType
from typing import Literal

import numpy as np

from shapecheck.gradients.pairs.binding import BindingGuess, guesses
from shapecheck.gradients.pairs.calls import Earlier, PairCall, Passes, RaisedError
from shapecheck.gradients.pairs.comparison import SMALL, PairComparison, compare
from shapecheck.gradients.pairs.derivatives import Differences
from shapecheck.gradients.pairs.matching import Gradient
from shapecheck.gradients.pairs.points import generic_point
from shapecheck.gradients.pairs.quick import quickly
from shapecheck.gradients.pairs.resetting import can_be_reset
from shapecheck.gradients.pairs.results import of_parts
from shapecheck.gradients.pairs.upstream import is_softmax, sendings

Doubt = Literal["no-output", "not-finite", "unrepeatable", "flat", "no-gradient", "unconfirmed"]


@dataclass(eq=False)
class PairJudgement:
    passes: Passes
    comparison: PairComparison | None = None
    raised: RaisedError | None = None
    guess: BindingGuess | None = None  # under which the backward pass raised
    doubt: Doubt | None = None

    @property
    def wrong(self) -> list[Gradient]:
        return self.comparison.wrong if self.comparison else []

    @property
    def is_right(self) -> bool:
        return self.comparison is not None and not self.wrong


def judge(call: PairCall, seed: int) -> PairJudgement:
    passes, rng = Passes(call, seed), np.random.default_rng([seed, 1])
    if found := quickly(passes, rng):
        return PairJudgement(passes, found)
    try:
        passes = Passes(_with_lazy_weights(passes), seed)
        differences = Differences(passes, generic_point(passes, rng, ()), seed)
        if doubt := _unusable(differences):
            return PairJudgement(passes, doubt=doubt)
        first = _at_first_point(differences, rng)
        return _confirmed(first.comparison, rng) if first.comparison else first
    except RaisedError as raised:
        return PairJudgement(passes, raised=raised)


def _with_lazy_weights(passes: Passes) -> PairCall:
    """Return the call on a copy of its layer that holds the weights which its first call makes."""
    call = passes.call
    if not isinstance(call.forward, MethodType) or not (made := passes.made_on_first_call()):
        return call
    owner, layer = call.forward.__self__, copy.copy(call.forward.__self__)
    vars(layer).update(made)
    backward = call.backward
    if isinstance(backward, MethodType) and backward.__self__ is owner:
        backward = MethodType(backward.__func__, layer)
    return replace(call, forward=MethodType(call.forward.__func__, layer), backward=backward)


def _unusable(differences: Differences) -> Doubt | None:
    outputs = differences.base.outputs
    if not (first := of_parts(outputs, [0])):
        return "no-output"
    if not all(np.isfinite(array).all() for array in first.values()):
        return "not-finite"
    again = differences.passes.forward(differences.point).outputs
    is_same = all(np.array_equal(again.get(k, ()), a, equal_nan=True) for k, a in outputs.items())
    return None if is_same else "unrepeatable"


def _at_first_point(differences: Differences, rng: np.random.Generator) -> PairJudgement:
    """Try each way to call the backward pass. A wrong one counts only if none is right."""
    found, tried = PairJudgement(differences.passes), list[PairComparison]()
    listed = guesses(differences.passes.call, differences.base)
    for guess in listed:
        if tried and listed[0].rules_out(guess):
            continue
        for form, sending in enumerate(sendings(guess, differences.base.outputs, rng)):
            try:
                tried.append(replace(compare(differences, guess, sending), form=form))
            except RaisedError as raised:
                found.raised, found.guess = found.raised or raised, found.guess or guess
                continue
            if tried[-1].is_right and _is_whole(tried[-1], tried):
                return PairJudgement(differences.passes, tried[-1])
    if telling := [each for each in tried if _is_telling(each, differences)]:
        return PairJudgement(differences.passes, min(telling, key=_doubt))
    if any(each.guess is listed[0] for each in tried):
        found.raised = None
    if not found.raised:
        found.doubt = "flat" if tried and tried[0].is_flat else "no-gradient"
    return found


def _doubt(found: PairComparison) -> tuple[bool, bool, int]:
    """Return the rank of a way to call it. Labels are borne out by a gradient that is right."""
    right = len(found.gradients) - len(found.wrong)
    is_usual = found.is_loss or bool(found.guess.parts("upstream") or found.guess.parts("labels"))
    return not found.is_linear, not is_usual, -right


def _is_whole(right: PairComparison, tried: list[PairComparison]) -> bool:
    """Return whether it accounts for as many arrays as the ways that were tried before."""
    return all(
        len(each.gradients) <= len(right.gradients) for each in tried if each.guess.is_likely
    )


def _is_telling(found: PairComparison, differences: Differences) -> bool:
    """Return whether a difference is the layer's doing, and not that of our guess."""
    if not found.wrong or found.is_flat or not found.guess.is_likely:
        return False
    if found.guess.parts("upstream"):
        return found.is_linear or found.guess.is_named
    if found.guess.parts("labels"):  # a right gradient shows that the loss was guessed rightly
        return any(each.factor and np.prod(each.shape) > 1 for each in found.gradients)
    if found.is_loss:
        # A parameter that we could only guess at may be the array whose gradient it returns.
        return found.guess.is_named and found.wrong[0].rule != "zero-gradient"
    output, claim = differences.base.outputs.get("0"), found.wrong[0].claim
    if output is None or not output.shape == found.wrong[0].shape == claim.value.shape:
        return False  # it is no elementwise derivative
    is_alone = len(found.gradients) == 1 and not found.without and claim.kind == "returned"
    return is_alone and not is_softmax(output) and bool(claim.value.any())


def _confirmed(first: PairComparison, rng: np.random.Generator) -> PairJudgement:
    """Return what two points agree on. The first has the code's own zeros, which hide faults."""
    shown = [first]
    for again in _at_other_points(first, rng):
        if not again.gradients or again.is_flat:
            continue
        for earlier in shown:
            blamed = {each.source for each in earlier.wrong} & {g.source for g in again.wrong}
            if blamed or not (earlier.wrong or again.wrong):
                again.gradients = [g for g in again.gradients if not g.rule or g.source in blamed]
                if not blamed:
                    _mark_stale(again, rng)
                return PairJudgement(first.passes, again)
        shown.append(again)
    return PairJudgement(first.passes, doubt="unconfirmed")


def _at_other_points(first: PairComparison, rng: np.random.Generator) -> Iterator[PairComparison]:
    passes = first.passes
    weights = [gradient.source for gradient in first.gradients]
    for _ in range(2):
        point = generic_point(passes, rng, weights)
        differences = Differences(passes, point, int(rng.integers(2**31)))
        forms = list(sendings(first.guess, differences.base.outputs, rng))
        if first.form < len(forms):
            yield replace(compare(differences, first.guess, forms[first.form]), form=first.form)


def _mark_stale(right: PairComparison, rng: np.random.Generator) -> None:
    """Mark the gradients that change when the layer has been called before."""
    passes, main = right.passes, right.passes.main
    if not right.guess.parts("upstream") or not main or not passes.state.has_memory:
        return
    if main not in passes.call.arguments or can_be_reset(passes.call):
        return
    plan, x = right.guess.plan(right.sent, SMALL), passes.sources[main]
    other = {main: rng.permutation(np.ravel(x)).reshape(x.shape).astype(float)}
    fresh = passes.both(right.point, plan)
    # With nothing sent back the first time, gradients that add up until they are zeroed are alike.
    for upstream in (0.0, SMALL):
        try:
            second = passes.both(right.point, plan, earlier=Earlier(other, upstream))
        except RaisedError:
            return
        if not all(_is_close(second.outputs.get(k), fresh.outputs[k]) for k in right.upstream):
            return  # its output has a memory too, as a running average gives it
        for index, gradient in enumerate(right.gradients):
            claim = gradient.claim
            is_exact = gradient.source == main or (not upstream and claim.kind != "applied")
            late, early = second.claims.get(claim.path), fresh.claims.get(claim.path)
            if is_exact and late and early and not _is_close(late.value, early.value):
                right.gradients[index] = replace(gradient, rule="stale-state")
        if right.wrong:
            return


def _is_close(one: np.ndarray | None, other: np.ndarray) -> bool:
    if one is None or one.shape != other.shape:
        return False
    return bool(np.linalg.norm(one - other) <= 1e-2 * np.linalg.norm(other))
