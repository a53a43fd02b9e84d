"""Judge a pair under each call that can be found. It is wrong only if none of them is right."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from shapecheck.checks.running_averages import fault_in_testing, keeps_averages
from shapecheck.drivers.pairs.building import Builder, BuildError, Choices, Space
from shapecheck.drivers.pairs.capturing import reduced
from shapecheck.drivers.pairs.finding import FunctionPair
from shapecheck.drivers.pairs.layouts import InputLayout
from shapecheck.drivers.pairs.search import CallSearch, CallTrial, Stage, attempt
from shapecheck.drivers.pairs.variations import Variation, plainer, testing, variations
from shapecheck.gradients.pairs import properties
from shapecheck.gradients.pairs.calls import PairCall, Passes, RaisedError
from shapecheck.gradients.pairs.comparison import PairComparison
from shapecheck.gradients.pairs.judging import PairJudgement, judge
from shapecheck.gradients.pairs.matching import Gradient, is_named_after, last_name
from shapecheck.gradients.pairs.properties import ForwardFault
from shapecheck.gradients.pairs.results import attributes_of

_MOST_CALLS = 10
_BIAS = re.compile("b|bias|biases|beta|gamma")
_ROUNDING = 1e-6  # the gradient of a bias that a normalisation cancels is no larger
_MISSHAPEN = ("gradient-shape", "summed-over-all-axes")


@dataclass(eq=False)
class PairVerdict:
    pair: FunctionPair
    text: str = ""  # of the call
    judgement: PairJudgement | None = None
    error: Exception | None = None  # that kept the forward pass from running
    is_authors: bool = False  # the call is from the author's run
    builder: Builder | None = None
    varied: list[tuple[Variation, PairJudgement]] = field(default_factory=list)  # those that fail
    forward: list[tuple[ForwardFault, Variation | None]] = field(default_factory=list)

    @property
    def is_right(self) -> bool:
        return self.judgement is not None and self.judgement.is_right

    @property
    def comparison(self) -> PairComparison | None:
        return self.judgement.comparison if self.judgement else None

    @property
    def wrong(self) -> list[Gradient]:
        return self.judgement.wrong if self.judgement else []


def searched(space: Space) -> PairVerdict:
    """Return the verdict under the first call that is right, or else under the most telling."""
    pair, search, judged = space.pair, CallSearch(space), list[PairVerdict]()
    partly: PairVerdict | None = None
    narrow: PairVerdict | None = None
    for trial in islice(search.trials(), _MOST_CALLS):
        assert trial.call is not None
        if not trial.builder.layout.has_batch and _is_for_batches(pair, judged):
            continue
        judgement = judge(trial.call, space.seed)
        verdict = PairVerdict(pair, trial.text, judgement, builder=trial.builder)
        if verdict.is_right:
            if any(_hides(judgement.passes, v) or _relabels(verdict, v) for v in judged):
                continue
            if _has_one_window(verdict):
                narrow = narrow or verdict
            elif trial.progress != (Stage.CLEAN, 0):
                partly = partly or verdict  # some of its results fit no array, so another call may
            else:
                return verdict
        elif other := _with_plain_options(space, trial.builder) or _as_applied(space, verdict):
            return other
        elif not _may_be_misshapen(judgement, trial.builder):
            judged.append(verdict)
        if verdict.is_right or (judged and judged[-1].wrong):
            search.hurry()
    error = search.furthest.error if search.furthest else None
    is_refuted = any(v.wrong and not _has_one_window(v) for v in judged)
    if partly and any(_is_silent_on(partly, verdict) for verdict in judged):
        partly = None
    fallback = partly or (None if is_refuted else narrow)
    return fallback or min(judged, key=_doubt, default=PairVerdict(pair, error=error))


def _is_silent_on(right: PairVerdict, other: PairVerdict) -> bool:
    """Return whether it has no gradient for weights whose gradient another call shows wrong."""
    if right.comparison is None or other.judgement is None:
        return False
    weights = (g.source for g in other.wrong if other.judgement.passes.is_weight(g.source))
    return any(source in right.comparison.without for source in weights)


def _has_one_window(verdict: PairVerdict) -> bool:
    """Return whether it took our image for one so small that its loops turn only once."""
    found, builder = verdict.comparison, verdict.builder
    if not found or not builder or "H" not in builder.layout.axes:
        return False
    has_filters = len(found.gradients) > 1  # then one axis of length 1 may be a single filter's
    return any(array.shape.count(1) > has_filters for array in list(found.upstream.values())[:1])


def _may_be_misshapen(judgement: PairJudgement, builder: Builder) -> bool:
    """Return whether the arrays that we made up may be what is wrong."""
    if isinstance(next(iter(judgement.passes.call.arguments.values()), None), dict):
        return True  # its input comes with sizes, which may not be the ones that we gave it
    if judgement.raised:
        return any(offer.kind == "array" for offer in builder.choices.values())
    rules = {gradient.rule in _MISSHAPEN for gradient in judgement.wrong}
    return len(rules) > 1 and any(offer.kind == "array" for offer in builder.taken.values())


def _with_plain_options(space: Space, builder: Builder) -> PairVerdict | None:
    """Return a right verdict if only a stride or a pad was wrong, which a variation then shows."""
    for choices in plainer(builder):
        trial = attempt(space, builder.layout, choices)
        if trial.call and (judgement := judge(trial.call, space.seed)).is_right:
            return PairVerdict(space.pair, trial.text, judgement, builder=trial.builder)
    return None


def _as_applied(space: Space, stored: PairVerdict) -> PairVerdict | None:
    """Return a right verdict if an optimiser gets other gradients than those that looked wrong.

    A part that serves every time step keeps only the last step's, and its owner applies their sum.
    """
    wrong = {gradient.source for gradient in stored.wrong}
    for variation in variations(stored.builder) if wrong and stored.builder else ():
        if variation.role == "optimiser" and (trial := attempt(space, *variation.calls[0])).call:
            found = PairVerdict(space.pair, trial.text, judge(trial.call, space.seed))
            gradients = found.comparison.gradients if found.is_right and found.comparison else []
            if wrong <= {each.source for each in gradients if each.claim.kind == "applied"}:
                return replace(found, builder=trial.builder)
    return None


def _doubt(verdict: PairVerdict) -> tuple[bool, ...]:
    is_misshapen = any(gradient.rule in _MISSHAPEN for gradient in verdict.wrong)
    return bool(verdict.judgement and verdict.judgement.doubt), not verdict.wrong, is_misshapen


def _is_for_batches(pair: FunctionPair, judged: list[PairVerdict]) -> bool:
    """Return whether one example alone could only hide what a batch or a sequence has shown."""
    ran = [v.judgement for v in judged if v.judgement and not v.judgement.raised]
    rules = {gradient.rule for judgement in ran for gradient in judgement.wrong}
    backward = pair.last_pass.own_reach
    if any(function.reduces_an_axis for function in backward):
        return bool(rules) or any(judgement.doubt == "no-gradient" for judgement in ran)
    is_recurrent = bool(re.search("rnn|lstm|gru|recur", pair.words))
    return bool(rules) and rules.isdisjoint(_MISSHAPEN) and is_recurrent and len(judged) > 2


def _hides(passes: Passes, earlier: PairVerdict) -> bool:
    """Return whether it has one unit, one time step or equal sizes, where others show a fault."""
    found, before = earlier.comparison, earlier.judgement
    if before and before.raised and before.raised.where != "forward":
        return len(_widths(passes)) < len(_widths(before.passes))
    if not found or not found.wrong or any(each.rule in _MISSHAPEN for each in found.wrong):
        return False
    is_scaled = all(g.factor and not passes.is_weight(g.source) for g in found.gradients)
    if is_scaled and not found.is_loss and len(found.wrong) < len(found.gradients):
        return True  # one input's gradient is exact, and another's is off by a size
    if len(found.gradients) - len(found.wrong) < 2:  # too little to show that the call is proper
        shrunk = (g for g in found.wrong if g.source in passes.sources and np.prod(g.shape) > 1)
        return any(passes.sources[gradient.source].size == 1 for gradient in shrunk)
    return any(
        array.squeeze().ndim < found.passes.sources.get(path, array).squeeze().ndim
        for path, array in passes.sources.items()
        if passes.is_weight(path) or (earlier.pair.forward.loops and array.squeeze().ndim < 2)
    )


def _relabels(right: PairVerdict, earlier: PairVerdict) -> bool:
    """Return whether a wrong gradient of the input passes here as a bias's, for one example."""
    found = right.comparison
    wrong = {g.claim.path for g in earlier.wrong if found and g.source in found.without}
    return found is not None and any(g.claim.path in wrong for g in found.gradients)


def _widths(passes: Passes) -> set[int]:
    weights = (array for path, array in passes.sources.items() if passes.is_weight(path))
    return {length for array in weights for length in array.shape} - {1}


def against_peers(verdict: PairVerdict, every: Iterable[PairVerdict]) -> PairJudgement | None:
    """Return a loss's judgement as wrong, if the losses that can replace it have the other sign.

    One loss alone may leave its sign to the update, but no update suits both signs.
    """
    found, signs = verdict.comparison, _signs(verdict)
    peers = [_signs(v) for v in every if v is not verdict and _interface(v) == _interface(verdict)]
    peers = [each for each in peers if each]
    if not found or not verdict.judgement or not signs or len(peers) < 2:
        return None
    if (properties.output(found.passes, found.point) < 0).any():
        return None  # a likelihood, which is meant to grow
    wrong = [
        replace(gradient, factor=-1.0, rule="wrong-sign")
        for gradient in found.gradients
        if all(peer.get(gradient.source) == -signs.get(gradient.source, 0) for peer in peers)
    ]
    wrong.sort(key=lambda gradient: signs[gradient.source])  # and so not the labels'
    comparison = replace(found, gradients=wrong[:1])
    return replace(verdict.judgement, comparison=comparison) if wrong else None


def _interface(verdict: PairVerdict) -> list[object]:
    passes = verdict.pair.forward, verdict.pair.last_pass
    return [(function.name, function.required) for function in passes]


def _signs(verdict: PairVerdict) -> dict[str, float]:
    """Return the sign of a right loss's gradient beside the true one, for each argument."""
    found = verdict.comparison
    gradients = found.gradients if found and found.is_loss and verdict.is_right else []
    return {each.source: float(np.sign(each.factor)) for each in gradients if each.factor}


def of_authors_call(space: Space, call: PairCall) -> PairVerdict:
    rng, judged = np.random.default_rng(space.seed), list[PairVerdict]()
    for smaller in reduced(call, space.pair.is_loss, rng):
        judgement = judge(smaller, space.seed)
        judged.append(PairVerdict(space.pair, "", judgement, is_authors=True))
        if judgement.is_right:
            return judged[-1]
        if judgement.wrong and len(judged) == 1 and _size(call) > 5000:
            break  # the whole batch would take long, and show the same
    return min(judged[::-1], key=_doubt)


def _size(call: PairCall) -> int:
    return sum(value.size for value in call.arguments.values() if isinstance(value, np.ndarray))


def vary(space: Space, verdict: PairVerdict) -> None:
    """Add to a right verdict what other options and sizes show, and the forward pass's faults."""
    builder, right = verdict.builder, verdict.comparison
    try:
        if right and right.passes.main and not right.is_loss:
            verdict.forward += [(fault, None) for fault in _forward_faults(space, builder, right)]
    except (RaisedError, BuildError):
        pass  # the layer insists on inputs of another kind
    for variation in variations(builder) if builder else ():
        trials = (attempt(space, layout, choices) for layout, choices in variation.calls)
        accepted = (trial for trial in trials if trial.stage >= Stage.BACKWARD)
        if builder and (fault := _ignored(space, builder, variation)):
            verdict.forward.append((fault, variation))
        elif failing := _failing(space, accepted):
            verdict.varied.append((variation, failing))


def _failing(space: Space, trials: Iterable[CallTrial]) -> PairJudgement | None:
    failing = None
    for trial in trials:
        assert trial.call is not None
        judgement = judge(trial.call, space.seed)
        if judgement.is_right:
            return None
        if judgement.wrong or (judgement.raised and not failing):
            failing = failing if failing and failing.wrong else judgement
    return failing


def _passes(space: Space, layout: InputLayout, choices: Choices) -> Passes:
    return Passes(Builder(space, layout, choices).call(), space.seed)


def _ignored(space: Space, builder: Builder, variation: Variation) -> ForwardFault | None:
    if variation.role not in ("stride", "pad", "groups", "dilation"):
        return None
    layout, choices = variation.calls[0]
    usual = {slot: offer for slot, offer in choices.items() if slot.name != variation.name}
    usual |= {slot: offer for slot, offer in builder.choices.items() if slot.name == variation.name}
    try:
        one, other = (properties.output(_passes(space, layout, c), {}) for c in (choices, usual))
    except (RaisedError, BuildError):
        return None
    if variation.role == "stride" and max(one.shape.count(1), other.shape.count(1)) > 1:
        return None  # a single window lies in the same place under any stride
    is_same = one.shape == other.shape and np.allclose(one, other)
    if variation.role == "stride" and not is_same:
        is_same = properties.ignores_stride(*sorted((one, other), key=np.size))
    return ForwardFault("ignored-option", variation.name) if is_same else None


def _forward_faults(
    space: Space, builder: Builder | None, right: PairComparison
) -> Iterator[ForwardFault]:
    passes, point, main = right.passes, right.point, right.passes.main or ""
    x, pair = passes.sources[main], space.pair
    if builder and keeps_averages(pair) and main in passes.call.arguments:
        call = Builder(space, builder.layout, builder.choices).call()
        if fault := fault_in_testing(pair, call, main):
            yield fault
    if name := _unused_weight(pair, right):
        yield ForwardFault("unused-parameter", name)
    if x.ndim > 2 and not properties.is_random(passes):
        is_recurrent = re.search("rnn|lstm|gru|recurrent", pair.words) and pair.forward.loops
        if x.ndim == 4 and properties.scrambles(passes, point):
            yield ForwardFault("mixed-examples")
        elif is_recurrent and len(list(properties.separate_axes(passes, point))) > 1:
            yield ForwardFault("no-memory")
        elif x.ndim == 3 and _attends_to_all(pair) and properties.splits_sequence(passes, point):
            yield ForwardFault("mixed-tokens")
    elif builder and properties.is_random(passes):
        bias = properties.dropout_bias(passes, _testing(space, builder))
        yield from [ForwardFault("dropout-scale", factor=bias)] if bias else []


def _words_of_forward(pair: FunctionPair) -> set[str]:
    reached = pair.forward.own_reach
    strings = (n.value for f in reached for n in f.nodes if isinstance(n, ast.Constant))
    return {x for f in reached for x in f.names | f.attributes} | set(map(str, strings))


def _attends_to_all(pair: FunctionPair) -> bool:
    text = " ".join([pair.words, *filter(str.isidentifier, _words_of_forward(pair))]).lower()
    return "head" in text and not re.search("window|local|sparse|chunk|band|span|conv", text)


def _unused_weight(pair: FunctionPair, right: PairComparison) -> str | None:
    """Return a bias or a gain that gets a gradient, and that the forward pass does not mention."""
    passes, used = right.passes, _words_of_forward(pair)
    effective = {*right.without, *(gradient.source for gradient in right.gradients)}
    named = [p for p in passes.sources if _BIAS.fullmatch(last_name(p)) and "grad" not in p]
    idle = [path for path in named if path not in effective and last_name(path) not in used]
    if not idle or not right.guess.parts("upstream") or any(path in effective for path in named):
        return None
    claims = passes.both(right.point, right.guess.plan(right.sent)).claims.values()
    given = [claim for claim in claims if np.abs(claim.value).max() > _ROUNDING]
    return next((last_name(p) for p in idle if any(is_named_after(c, p) for c in given)), None)


def _testing(space: Space, builder: Builder) -> Passes | None:
    """Return the layer in its mode for testing, by an argument or else by an attribute."""
    for choices in testing(builder):
        if not properties.is_random(passes := _passes(space, builder.layout, choices)):
            return passes
    call = Builder(space, builder.layout, builder.choices).call()
    attributes = attributes_of(call.forward)
    for name in [name for name in attributes if isinstance(attributes[name], bool)]:
        attributes[name] = not attributes[name]
        if not properties.is_random(passes := Passes(call, space.seed)):
            return passes
        attributes[name] = not attributes[name]
    return None
