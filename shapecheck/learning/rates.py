"""Changes to the learning rate, and to the number of steps."""

from __future__ import annotations

import ast
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from shapecheck.checks.roles import Parameter
from shapecheck.learning.changes import Change, Edit, edited, number, replaced, term_of
from shapecheck.learning.network import Network
from shapecheck.learning.places import operand_source
from shapecheck.learning.settings import Setting, Settings, factors
from shapecheck.recording.nodes import PRODUCTS, Node
from shapecheck.repair.draft import Draft
from shapecheck.source.syntax import spans

_MOST_NUMBERS = 4  # that are tried for being the rate
_USUAL = 5e-4, 3.0  # a rate outside this range is tried before other changes
Probe = Callable[[Draft, Setting], float | None]  # an expression's first value in a draft


@dataclass
class Rate:
    network: Network
    settings: Settings
    draft: Draft
    probe: Probe

    @cached_property
    def _use(self) -> tuple[Setting, float] | None:
        return _use(self.network)

    @property
    def is_swept(self) -> bool:
        return self._use is not None and self.settings.is_swept(self._use[0].value)

    @cached_property
    def written(self) -> Setting | None:
        """The number in the text that sets the rate: doubling it doubles the rate."""
        if self._use is None:
            return None
        use, value = self._use
        numbers = sorted(
            self.settings.numbers(use), key=lambda each: not math.isclose(_value(each), value)
        )
        if len(numbers) == 1 and math.isclose(_value(numbers[0]), value):
            return numbers[0]
        for setting in numbers[:_MOST_NUMBERS]:
            if setting.value in factors(use.value):
                return setting
            doubled = edited(self.draft, [replaced(*setting, repr(2 * _value(setting)))])
            if math.isclose(abs(self.probe(doubled, use) or 0), 2 * value, rel_tol=1e-6):
                return setting
        return None

    @property
    def value(self) -> float | None:
        return _value(self.written) if self.written else self._use and self._use[1]

    def times(self, factor: float) -> Change | None:
        value = self.value
        oddity = (value / _USUAL[1] if factor < 1 else _USUAL[0] / value) if value else 0
        if self.written and value:
            places, text = [self.written], number(value * factor)
            edits: list[Edit] = [replaced(*self.written, text)]
            action = f"a learning rate of {text}"
        else:
            places = list(self._steps())
            edits = [replaced(*each, f"{number(factor)} * {term_of(*each)}") for each in places]
            action = f"updates {number(factor)} times the size"
        if not places:
            return None
        draft = edited(self.draft, edits)
        return Change("rate", draft, *places[0], action, value, factor, oddity)

    def _steps(self) -> Iterator[Setting]:
        """Yield what each update adds or subtracts."""
        for parameter in self.network.judgement.flow.parameters:
            for update in parameter.updates:
                unit, change = self.network.units.get(update.site.filename), update.parents[-1]
                source = update.name in ("add", "sub") and operand_source(update, change)
                if unit and source and change not in self.network.of_weights_alone:
                    yield Setting(unit, source)


def _use(network: Network) -> tuple[Setting, float] | None:
    """Return the plain number by which the update multiplies the gradient, and its value."""
    waiting = [node for node in [network.first.after] if node]
    for node in waiting:
        found = _plain_factor(node, network)
        if found and (unit := network.units.get(node.site.filename)):
            return Setting(unit, found[0]), found[1]
        if node.name not in PRODUCTS or node.site.statement is waiting[0].site.statement:
            others = (
                p for p in node.parents if p not in network.of_weights_alone and p not in waiting
            )
            waiting += [p for p in others if _is_gradient(p, network)]
    return None


def has_abnormal_rate(network: Network) -> bool:
    use = _use(network)
    return use is not None and not _USUAL[0] <= use[1] <= _USUAL[1]


def _value(setting: Setting) -> Any:
    return ast.literal_eval(setting.value)


def _is_gradient(node: Node, network: Network) -> bool:
    """Return whether it is made from the first weights' gradient, or is part of their update."""
    first: Parameter = network.first
    is_in_update = first.after is not None and node.site.statement is first.after.site.statement
    return is_in_update or (node.size == first.before.size and node in network.judgement.flow.reach)


def _plain_factor(node: Node, network: Network) -> tuple[ast.expr, float] | None:
    if node.name != "mul":
        return None
    for argument in node.args:
        is_node = type(argument) is Node
        if is_node and (argument.size != 1 or argument in network.judgement.flow.reach):
            continue
        value = network.recorded[argument] if is_node else argument
        source = operand_source(node, argument)
        if source and np.ndim(value) == 0 and any(factors(source)):
            return source, abs(float(value))
    return None


def more_steps(network: Network, settings: Settings, draft: Draft, factor: int) -> Iterator[Change]:
    """Yield the edits that may make the outermost loop of the training run longer."""
    training = network.judgement.training
    place = training.loop or network.pair.node.site
    lines = [*network.pair.node.callers[::-1], (place.filename, place.node.lineno)]
    for filename, line in lines:
        unit = network.units.get(filename)
        loops = (n for n in ast.walk(unit.tree) if isinstance(n, ast.For)) if unit else ()
        for loop in (loop for loop in loops if spans(loop, line)):
            calls = (n for n in ast.walk(loop.iter) if isinstance(n, ast.Call))
            end = next((c.args[:2][-1] for c in calls if _is_range(c)), None)
            if unit is None or end is None:
                continue
            end = end.left if isinstance(end, ast.BinOp) and isinstance(end.op, ast.Add) else end
            for setting in settings.numbers(Setting(unit, end))[:1]:
                count = _value(setting)
                longer = edited(draft, [replaced(*setting, repr(count * factor))])
                yield Change("steps", longer, *setting, f"{factor} times the steps", count, factor)
                return


def _is_range(call: ast.Call) -> bool:
    return bool(call.args) and ast.unparse(call.func).endswith("range")
