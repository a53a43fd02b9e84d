"""The parts of a recorded training that say whether it learns."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise

from shapecheck.checks.flow import Flow, descendants
from shapecheck.checks.judgement import Judgement
from shapecheck.checks.layers import Layer
from shapecheck.checks.objectives import Pair, pair_groups
from shapecheck.checks.points import is_weight, other_operand
from shapecheck.checks.roles import Parameter, Read, Training
from shapecheck.checks.training import judge, step_to_judge
from shapecheck.diagnosis.places import Units
from shapecheck.drivers import Execution
from shapecheck.learning.picks import Pick, picks
from shapecheck.learning.progress import Reading
from shapecheck.learning.taps import label_signs, lowered_array
from shapecheck.recording.nodes import Node, ancestors
from shapecheck.recording.replay import Replay
from shapecheck.subjects.results import Result
from shapecheck.subjects.runs import Observation


@dataclass(frozen=True, eq=False)
class Network:
    judgement: Judgement
    pair: Pair  # where its outputs meet their labels
    seen: Observation
    passes: int  # such meetings in one step, as in a loop over examples or over time
    is_later: bool = False  # earlier trainings only tested the code

    @classmethod
    def of(cls, result: Result) -> Network | None:
        """Return None where the labels cannot be told from the rest of the step."""
        judgement, seen = result.judgement, result.seen
        if judgement is None or seen is None or judgement.comparison is None:
            return None
        known = judgement.comparison.objective.pairs
        groups = filter(None, (known, *pair_groups(judgement.flow)))
        usable = (group for group in groups if judgement.loss or _is_plain(group[0], judgement))
        tappable = (group for group in usable if _can_be_tapped(group[0], judgement.flow))
        group = picks(judgement.flow) or next(tappable, ())
        return cls(judgement, group[0], seen, len(group)) if group else None

    @classmethod
    def on_real_labels(cls, result: Result) -> Network | None:
        """Return it past any first trainings on random labels, with which a course tests code."""
        first = cls.of(result)
        if first is None or not first.has_random_labels:
            return first
        networks = map(cls.of, _other_runs(result))
        real = next((each for each in networks if each and not each.has_random_labels), None)
        return replace(real, is_later=True) if real else first

    @cached_property
    def _tests(self) -> list[Training]:
        """The trainings before this one, if they only tested the code."""
        trainings = self.seen.run.trainings
        return trainings[: trainings.index(self.judgement.training)] if self.is_later else []

    @cached_property
    def earlier_trainings(self) -> set[str]:
        """The text of the statements that ran such tests, which need not run again."""
        return {
            ast.unparse(statement)
            for (statement, before), (_, after) in pairwise(self.seen.progress.items())
            if statement and before.trainings < after.trainings <= len(self._tests)
        }

    @cached_property
    def tests_in_its_statement(self) -> int:
        """How many such tests cannot be left out, since one call such as `main()` runs all."""
        starts = (each.trainings for each in self.seen.progress.values())
        first = max((start for start in starts if start <= len(self._tests)), default=0)
        places = self.judgement.training.places
        return sum(len(test.steps) > 1 and test.places == places for test in self._tests[first:])

    @property
    def execution(self) -> Execution:
        return self.seen.execution

    @property
    def units(self) -> Units:
        return self.execution.units

    @property
    def layers(self) -> list[Layer]:
        return self.judgement.layers

    @cached_property
    def recorded(self) -> Replay:
        return Replay(self.judgement.flow.nodes)

    @cached_property
    def of_weights_alone(self) -> set[Node]:
        """Such as their decay. With an embedding there are no inputs, but the outputs count."""
        flow = self.judgement.flow
        return flow.alone.difference(descendants([self.pair.output], flow.nodes))

    @cached_property
    def first(self) -> Parameter:
        """The weights that read the inputs."""
        parameters = self.judgement.flow.parameters
        return next(filter(is_weight, parameters), parameters[0])

    @property
    def inputs(self) -> Node | None:
        node = other_operand(self.first.reads[0])
        return None if node in self.judgement.flow.reach else node

    @cached_property
    def first_reads(self) -> list[Read]:
        """Each recorded product of those weights with inputs, and none by a penalty."""
        steps, origin = self.judgement.training.steps, self.first.origin
        reads = [r for s in steps for p in s.parameters if p.origin is origin for r in p.reads]
        return [read for read in reads if read.node.site is reads[0].node.site]

    @property
    def cost(self) -> Node | None:
        """Return the cost, if it is made by an expression that makes nothing else."""
        comparison = self.judgement.comparison
        costs = comparison.objective.costs if comparison else ()
        cost, nodes = next(iter(costs), None), self.judgement.flow.nodes
        while cost and any(node.site is cost.site and node.size != cost.size for node in nodes):
            # An autograd engine wraps every value, the cost too, on one line.
            is_wrapped = [parent.size for parent in cost.parents] == [1]
            cost = cost.parents[0] if is_wrapped else None
        return cost

    @property
    def pair_source(self) -> ast.expr | ast.stmt:
        site = self.pair.node.site
        return site.statement if self.pair.labels is None else site.node

    @cached_property
    def reading(self) -> Reading:
        node, shape = self.pair.node, self.pair.output.shape
        is_live = type(node.args[0]) is Node and node.args[0] in self.judgement.flow.reach
        is_left = self.pair.labels is None or is_live
        last = self.layers[-1] if self.layers else None
        if last is None or self.pair.output.size % last.units:
            return Reading(is_left, shape[-1] if len(shape) > 1 else None)
        is_clear = len(shape) == 2 and shape[0] != shape[1]
        return Reading(is_left, last.units, shape[0] == last.units if is_clear else last.by_column)

    def labels_at(self, node: Node) -> Node | None:
        """Return the labels that meet the outputs at one run of the pair's operation."""
        is_pick = isinstance(self.pair, Pick)
        if self.pair.labels is not None and not is_pick:
            labels = node.args[int(self.reading.output_is_left)]
            return labels if type(labels) is Node else None
        index = node.args[1 if is_pick else 2]
        parts = index if type(index) is tuple else (index,)
        return next((i for i in parts if type(i) is Node and i.name != "arange"), None)

    @cached_property
    def has_random_labels(self) -> bool:
        """Whether the labels are drawn with no regard to the inputs."""
        labels = self.labels_at(self.pair.node)
        if labels is None or self.inputs is None:
            return False
        sources = _sources(labels)
        is_drawn = any(node.name == "random" for node in sources)
        return is_drawn and sources.isdisjoint(ancestors([self.inputs]))


def own_training(results: Iterable[Result]) -> Result | None:
    """Return the first subject that the author's own run trains in a loop, on their own data."""
    own = (result for result in results if result.seen and result.seen.trains_on_own_data)
    runs = (each for result in own for each in chain([result], _other_runs(result)))
    first = None
    for each in filter(lambda each: each.has_steps, runs):
        if not _has_one_example(each):
            return each
        first = first or each  # a tutorial may begin with such a toy
    return first


def _has_one_example(result: Result) -> bool:
    """Return whether every step reads the very same example, which has nothing to teach."""
    assert result.judgement is not None
    steps = result.judgement.training.steps
    inputs = {other_operand(step.parameters[0].reads[0]) for step in steps}
    return result.judgement.examples == {1} and len(inputs) == 1


def _other_runs(result: Result) -> Iterator[Result]:
    """Yield the later loops. Only the first use was judged, which may be a test."""
    if result.judgement is None or result.seen is None or result.errors:
        return
    own = result.judgement.training
    for training in result.seen.run.trainings[1:]:
        if training is not own and training.loop:
            judgement = judge(training, step_to_judge(training), 0)
            if not judgement.errors:
                yield replace(result, judgement=judgement)


def _sources(node: Node) -> set[Node]:
    """Return the leaves that a value comes from, without those that only pick its examples."""
    found, waiting = {node}, [node]
    while waiting:
        each = waiting.pop()
        is_selection = each.name == "getitem" and each.parents[0].name not in ("eye", "identity")
        is_lookup = is_selection and each.size > each.parents[0].size
        new = set(each.parents[:1] if is_selection and not is_lookup else each.parents) - found
        found |= new
        waiting += new
    return {each for each in found if not each.parents}


def _is_plain(pair: Pair, judgement: Judgement) -> bool:
    """Return whether it is `A - Y` or `Y / A`, and so meets labels though no usual loss fits."""
    is_last = any(pair.output is layer.A for layer in judgement.layers[-1:])
    return pair.node.name == "sub" or (pair.node.name == "truediv" and is_last)


def _can_be_tapped(pair: Pair, flow: Flow) -> bool:
    site = pair.node.site
    if any(update.site is site for parameter in flow.parameters for update in parameter.updates):
        return False  # a helper that subtracts anything, as in a class for matrices
    if pair.labels is None:  # all of a batch's true classes must be lowered at once
        is_whole = (
            pair.node.args[3].size > 1 or max(pair.output.shape, default=1) == pair.output.size
        )
        return is_whole and lowered_array(site.statement) is not None
    if isinstance(site.node, ast.AugAssign):
        return not isinstance(site.node.target, ast.Subscript) and bool(lowered_array(site.node))
    return label_signs(site.node) is not None
