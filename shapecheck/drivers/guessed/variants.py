"""From one call that runs to several, so that no verdict rests on a single guess of ours."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from shapecheck.drivers.functions import Function, Location
from shapecheck.drivers.guessed.building import ranked
from shapecheck.drivers.guessed.data import N_OUT, SINGLE
from shapecheck.drivers.guessed.draft import DriverDraft, Switch, Workspace
from shapecheck.drivers.guessed.failures import Failure, failure_of
from shapecheck.drivers.guessed.search import Plan, PlanTrial, run, search
from shapecheck.drivers.names import DRAWS, value_role

_EXTRA_TRIALS = 25  # to add one more call to a driver that runs
_MOST_OPTIONS = 8
_MEASURES = {"log", "log2", "square", "mean", "sum", "norm", "power", "average", "dot"}


@dataclass(frozen=True)
class Guess:
    """The drivers for one network."""

    name: str
    texts: tuple[str, ...] = ()  # the calls that ran cleanly, the best first
    options: tuple[tuple[str, str], ...] = ()  # another value of a setting, and its text
    failure: Failure | None = None
    is_certain: bool = True  # if not, a difference may come from our arguments
    functions: frozenset[Location] = frozenset()  # that the drivers run
    used_options: frozenset[str] = frozenset()  # that the author also passes somewhere
    has_our_layers: bool = False  # we chose which layers follow one another

    @property
    def adapter(self) -> str:
        """The text to show: the best driver, or else the best attempt with a comment."""
        if self.texts or not self.failure:
            return next(iter(self.texts), "")
        error, lines = self.failure.error, self.failure.text.splitlines()
        result = f"raises {type(error).__name__}" if error else "does not train yet"
        # Saved and checked, a call that raises would count as the learner's own.
        last = [i for i, line in enumerate(lines) if not line.startswith(" ")][-1:]
        advice = [
            f"# The call below is a guess, and {result}. Change the data and the arguments,",
            f"# so that {self.failure.function} is called in your way. Then remove each # below.",
        ]
        ran = lines[: sum(last)]
        rest = [f"# {line}" for line in [*lines[sum(last) :], *self.failure.rest.splitlines()]]
        return "\n".join([*ran, *advice, *rest, ""]) if lines else ""


def complete(space: Workspace, plan: Plan, found: PlanTrial, subject: Function, name: str) -> Guess:
    """Return a guess with the author's update and cost added, and with its variants."""
    failure = None
    if found.draft.gradients and not found.draft.repeats and "builder" in found.draft.taken:
        updated, failure = _extended(space, plan, found, "update", _updates(space, subject))
        found = next(iter(updated), found)
    outcomes = [found]
    if "builder" in found.draft.taken and not found.draft.is_seeded_by_us:
        costs = _costs(space, subject, found)
        measured, broken = _extended(space, plan, found, "cost", costs, every=True)
        # A cost whose arguments we had to guess can confirm the gradients, but not refute them.
        is_sure = measured and all(_is_its_cost(outcome.draft, subject) for outcome in measured)
        outcomes = measured if is_sure else [found, *measured]
        # Beside a trainer, we may have had no way to call the forward pass that a cost needs.
        failure = failure or (broken if "train" not in found.draft.stages else None)
    best = outcomes[0]
    outcomes += [other for outcome in outcomes for other in _resized(space, plan, outcome)]
    switched = list(islice(_switched(space, plan, best), _MOST_OPTIONS))
    outcomes += [outcome for switch, outcome in switched if switch.is_ours]
    return Guess(
        name,
        tuple(dict.fromkeys(outcome.draft.text() for outcome in outcomes)),
        tuple((switch.text, outcome.draft.text()) for switch, outcome in switched),
        failure,
        # Our layers may not end as the author's loss needs them to.
        best.draft.is_certain and (best.draft.is_seeded_by_us or not best.draft.has_our_layers),
        frozenset(best.called),
        frozenset(switch.text for switch, _ in switched if switch.value in switch.used),
        best.draft.has_our_layers or "builder" not in best.draft.taken,
    )


def _is_its_cost(draft: DriverDraft, subject: Function) -> bool:
    return (
        draft.is_certain
        and draft.choices["cost"].owner is subject.owner
        and not draft.is_cost_of_inputs
    )


def _settled(outcome: PlanTrial) -> dict[str, object]:
    return {**outcome.draft.choices, **outcome.draft.taken}


def _extended(
    space: Workspace,
    plan: Plan,
    found: PlanTrial,
    key: str,
    candidates: list[Function],
    every: bool = False,
) -> tuple[list[PlanTrial], Failure | None]:
    """Return the outcomes with one more call, or the failure of a function named for the job."""
    clean, failure = [], None
    for function in candidates:
        outcome = search(space, plan, _settled(found) | {key: function}, _EXTRA_TRIALS)
        if not outcome.is_clean and found.draft.data.n_out > 1 and key == "cost":
            narrow = _settled(found) | {key: function, "n_out": 1}
            other = search(space, plan, narrow, 2)
            outcome = other if other.is_clean else outcome
        if outcome.can_be_judged:
            clean.append(outcome)
        elif function.role == key and not failure and (outcome.error or key == "update"):
            failure = failure_of(outcome, function)
        if (clean and not every) or (failure and key == "update"):
            break
    return clean, None if clean else failure


def _updates(space: Workspace, subject: Function) -> list[Function]:
    outline = space.outline

    def may_update(f: Function) -> bool:
        reach = f.reach
        if subject in reach or f in subject.reach or any(g.called & DRAWS for g in reach):
            return False
        if f.owner not in (None, subject.owner) or (not f.owner and len(f.required) < 2):
            return False
        is_beside = f.owner is subject.owner and f.live.__globals__ is subject.live.__globals__
        subtracts = f.is_elementwise and any(g.updates for g in reach)
        return f.role == "update" or (f.role in ("train", None) and is_beside and subtracts)

    costs = ranked(list(filter(may_update, outline.functions)), "update", subject)
    return sorted(costs, key=lambda f: (f.role != "update", len(f.required), costs[f]))


def _costs(space: Workspace, subject: Function, found: PlanTrial) -> list[Function]:
    """Return the functions that may be the cost, unless the driver computes one already."""
    outline = space.outline
    candidates = [
        f
        for f in outline.functions
        if f.role in ("cost", None)
        and (f.owner in (None, subject.owner) or not f.products)
        and (f.role == "cost" or f.called & _MEASURES)
        and len(f.parameters) + (f.owner is not None and f.owner is subject.owner) > 1
        and not f.name.startswith("__")
        and subject not in f.reach
        and not any(g.updates and g.products for g in f.reach)
    ]
    ran = [f for f in subject.reach if f.location in found.called]
    has_cost = any("log" in f.called or (f.role == "cost" and f.called & _MEASURES) for f in ran)
    if found.draft.cost or (has_cost and "train" in found.draft.stages):
        return []
    used = [f for f in candidates if f in ran and f.role == "cost"]
    named = [f for f in candidates if f.role == "cost"]
    unused = [f for f in candidates if f.location not in found.called]
    own = [f for f in used if f.owner is subject.owner]
    return list(ranked(own or used or named or unused, "cost", subject))


def _resized(space: Workspace, plan: Plan, found: PlanTrial) -> Iterator[PlanTrial]:
    """Yield the same call with one output, with the author's own depth, and on one example."""
    settled = _settled(found)
    changes: list[dict[str, object]] = []
    # A softmax over one output is constant, and would show nothing.
    ran = [f for f in space.outline.everything if f.location in found.called]
    has_softmax = any(f.is_softmax for f in ran)
    if settled["n_out"] == N_OUT and not has_softmax:
        changes.append({"n_out": 1})
    if "hidden layers" in settled and 3 in _authors_lengths(space):
        changes += [{"hidden layers": 1} | change for change in [{}, *changes]]
    # Code for one example may run on a batch too, and then sum a softmax over all of it.
    if has_softmax and not _is_for_batches(space, ran):
        changes += [{"layout": layout} for layout in SINGLE]
    for change in changes:
        outcome = run(space, plan, settled | change)
        if outcome.is_clean:
            yield outcome


def _is_for_batches(space: Workspace, ran: list[Function]) -> bool:
    nodes = space.outline.sites.nodes
    names = (getattr(node, "id", None) or getattr(node, "arg", None) or "" for node in nodes)
    passes = [function for function in ran if not function.draws]
    is_batched = any(f.reduces_an_axis or f.reads_a_length for f in passes)
    return is_batched or "batch" in map(value_role, names)


def _authors_lengths(space: Workspace) -> set[int]:
    """Return the length of each list of sizes that the author writes."""
    nodes = space.outline.sites.nodes
    lists = [node.elts for node in nodes if isinstance(node, ast.List | ast.Tuple)]
    lengths = {len(items) for items in lists if all(map(_is_size, items))}
    return lengths if max(lengths, default=0) <= 3 else set()


def _is_size(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and type(node.value) is int and node.value > 0


def _switched(space: Workspace, plan: Plan, found: PlanTrial) -> Iterator[tuple[Switch, PlanTrial]]:
    """Yield the same call with each other value of each setting."""
    for setting, switch in found.draft.switches.items():
        for value in [value for value in switch.values if value != switch.value]:
            choices = _settled(found) | {f"switch {setting}": value}
            outcome = run(space, plan, choices, confirm=False)
            if outcome.is_clean:
                yield switch._replace(value=value), outcome
