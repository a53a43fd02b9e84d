"""Each forward and backward pair as a subject, as far as no training has judged it already."""

from __future__ import annotations

import ast
from dataclasses import replace

from shapecheck.checks import pairs as checks
from shapecheck.checks.pairs import PairVerdict
from shapecheck.drivers.guessed.layers import dense_layers
from shapecheck.drivers.outline import Outline
from shapecheck.drivers.pairs.building import Space
from shapecheck.drivers.pairs.capturing import Capture
from shapecheck.drivers.pairs.engines import GRADIENT, node_classes
from shapecheck.drivers.pairs.finding import FunctionPair, pairs_in
from shapecheck.gradients.pairs.calls import PairCall
from shapecheck.isolation import Stopped
from shapecheck.seeding import preserved_generators
from shapecheck.subjects.authored import Authored
from shapecheck.subjects.autograd import of_engine
from shapecheck.subjects.coverage import Coverage, is_deep
from shapecheck.subjects.pair_results import Reporter, with_shared_errors
from shapecheck.subjects.programs import Driver
from shapecheck.subjects.results import Result, undecided
from shapecheck.subjects.runs import Runner

_SECONDS = 4.0  # for one layer
_MOST_SCRIPTS = 2
_LEFT_TO_LAYERS = ("shortened", "no-derivative", "tied", "truncated")
_LEFT_OUT = "it is too large to record, so its layers were checked one by one"


def with_pairs(
    runner: Runner, driver: Driver, run: Authored, results: list[Result]
) -> list[Result]:
    """Return the results, with one for each autograd engine and each pair that they leave open."""
    execution = runner.loaded(driver)
    outline = Outline(execution)
    kinds = node_classes(outline)
    # An engine's operations are often written as pairs, which only it can call.
    every = [] if kinds else pairs_in(outline)
    if any(result.blocks for result in results):  # the course's pairs are judged already
        every = [p for p in every if p.is_own and p.computes and (p.owner or is_deep(p))]
    with execution.active(), preserved_generators():
        results = [r for r in results if not _is_our_misuse(r, every, runner)]
        results = [r for r in results if not (kinds and _is_backward_pass(r))]
        coverage = Coverage(run, results)
        pairs = [pair for pair in every if coverage.is_open(pair)]
        found = [of_engine(outline, kind, runner.steps, runner.seed) for kind in kinds]
        found += _of_pairs([Space(pair, runner.seed) for pair in pairs], runner, run, coverage)
    decided = {result.name for result in found if result.status != "unchecked"}
    if not decided:
        is_empty = all(map(_is_unexamined, results)) and not run.stopped_by
        return found if found and is_empty else results + found
    decided |= {f.title for pair in pairs if pair.name in decided for f in pair.functions}
    decided |= {pair.name.partition(".")[0] for pair in pairs if pair.name in decided}
    # Layers that are only imported say nothing of what the file itself does with them.
    is_own = bool(kinds) or any(pair.is_own for pair in pairs if pair.name in decided)
    stuck = [result for result in results if _is_unexamined(result) and run.stopped_by]
    results = [r for r in results if not _is_done(r, decided, is_own)] + found
    if _is_left_out(runner, run):
        training = next(iter(run.results), undecided("the training", run.seen.kind, _LEFT_OUT))
        return _in_place_of(
            training, [r for r in results if r.kind == "layer" or r.status != "unchecked"]
        )
    chains = {pair.name for pair in pairs if pair.is_network and not pair.computes}
    stuck = [*stuck, *(r for r in results if r.name in chains and r.reason)] if is_own else []
    return _in_place_of(stuck[0], [r for r in results if r is not stuck[0]]) if stuck else results


def _is_our_misuse(result: Result, pairs: list[FunctionPair], runner: Runner) -> bool:
    """Return whether it is a stack of ours that is wrong, though its layer alone is right.

    It may have an output layer inside it, or hand a backward pass its arrays in the wrong order.
    """
    pair = next((pair for pair in pairs if pair.name == result.name), None)
    if pair is None or result.driver_kind != "guessed" or not result.errors:
        return False
    if all(layer.kind is not pair.owner for layer in dense_layers(pair.outline)):
        return False  # we stack nothing else, and a right pair clears no other part of a network
    judgement = _limited(Space(pair, runner.seed), runner).judgement
    if not judgement or not judgement.comparison or not judgement.is_right:
        return False
    is_clash = result.crash is not None and isinstance(result.crash.error, ValueError)
    return is_clash or bool(judgement.comparison.form)


def _is_backward_pass(result: Result) -> bool:
    """Return whether its updates are only an engine's `node.grad += ...`."""
    parameters = result.judgement.training.steps[0].parameters if result.judgement else ()
    statements = [p.after.site.statement for p in parameters if p.after]
    return any(
        isinstance(each, ast.AugAssign) and GRADIENT.search(getattr(each.target, "attr", ""))
        for each in statements
    )


def _is_unexamined(result: Result) -> bool:
    return result.status == "unchecked" and result.name == "the network"


def _is_done(result: Result, decided: set[str], is_own: bool) -> bool:
    """Return whether it is undecided, and its functions have now been judged."""
    is_same = not decided.isdisjoint({result.name, result.name.partition(".")[0]})
    if result.status != "unchecked":
        return False
    if result.is_used:  # a layer that updates itself looks like a training with no cost
        return result.name in decided and result.kind == "training" and not result.crash
    return is_same or (is_own and _is_unexamined(result))


def _is_left_out(runner: Runner, run: Authored) -> bool:
    doubts = {result.judgement.doubt for result in run.results if result.judgement}
    return not run.is_decided and (runner.has_given_up or not doubts.isdisjoint(_LEFT_TO_LAYERS))


def _in_place_of(training: Result, results: list[Result]) -> list[Result]:
    """Return the results with the layers, and not the training, as what the verdict rests on."""
    return [*(replace(r, is_used=True) for r in results), replace(training, is_used=False)]


def _of_pairs(
    spaces: list[Space], runner: Runner, run: Authored, coverage: Coverage
) -> list[Result]:
    verdicts: dict[FunctionPair, PairVerdict] = {}
    for space in sorted(spaces, key=lambda space: len(space.pair.parts)):
        wrong = {p.owner for p, v in verdicts.items() if v.judgement and v.judgement.wrong}
        if wrong.isdisjoint(space.pair.parts):  # or else it would only repeat their mistake
            verdicts[space.pair] = _limited(space, runner)
    # To see how the author calls a pair, their code must run again.
    wanted = [
        pair
        for pair, verdict in verdicts.items()
        if pair.computes and not verdict.is_right
        if (is_deep(pair) if coverage.is_exercised(pair) else not coverage.has_trained)
    ]
    calls = _authors_calls(wanted, runner, run.seen.driver)
    for space in spaces:
        if call := calls.get(space.pair):
            verdicts[space.pair] = _trusted(verdicts[space.pair], _limited(space, runner, call))
    reporter = Reporter(runner, coverage, run.seen.kind, list(verdicts.values()))
    results = filter(None, map(reporter.result, verdicts.values()))
    return with_shared_errors(list(results), list(verdicts))


def _trusted(ours: PairVerdict, authors: PairVerdict) -> PairVerdict:
    """Return the verdict to go by. Where both are wrong, our smaller call shows the line best."""
    if authors.is_right or not ours.judgement:
        return authors if authors.judgement else ours
    is_telling = ours.judgement.raised or (authors.judgement and not authors.judgement.doubt)
    return authors if is_telling and not ours.judgement.wrong else ours


def _seconds(pair: FunctionPair, runner: Runner) -> float:
    """Return its time limit. Little can be wrong in a mere chain of layers that are right."""
    if pair.is_network and not (pair.computes and pair.is_own):
        return _SECONDS / (8 if runner.is_late else 3)
    return _SECONDS * (1 + pair.is_network)


def _limited(space: Space, runner: Runner, call: PairCall | None = None) -> PairVerdict:
    verdict = PairVerdict(space.pair)
    try:
        with runner.steps.step(space.pair.name, _seconds(space.pair, runner)):
            verdict = checks.of_authors_call(space, call) if call else checks.searched(space)
            if verdict.is_right:
                checks.vary(space, verdict)
    except Stopped:
        pass  # what was shown until then stands
    return verdict


def _authors_calls(
    pairs: list[FunctionPair], runner: Runner, driver: Driver
) -> dict[FunctionPair, PairCall]:
    if not pairs:
        return {}
    found: dict[FunctionPair, PairCall] = {}
    entry = pairs[0].outline.execution.entry
    for script in [entry, *runner.program.scripts(entry)[:_MOST_SCRIPTS]]:
        if wanted := [pair for pair in pairs if pair not in found]:
            capture = Capture(wanted)
            with capture.listening():
                runner.unrecorded(
                    driver if driver.entry == script else Driver(script), capture.skips
                )
            found |= capture.calls
    return found
