"""An update's formula, read off the recorded operations between its gradients and the new weights.

Every usual optimiser moves by a product of powers of running averages, such as `m / s**0.5`. An
epsilon and a clip leave that form as it is, and the recorded constants give each beta exactly.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from shapecheck.recording.derivatives import SAME_ELEMENTS
from shapecheck.recording.nodes import OVERWRITTEN, Node

_MOST_NODES = 300  # in five steps of any optimiser
_UNCHANGING = SAME_ELEMENTS | {"clip", "view", "nan_to_num"}
_POWERS = {"sqrt": 0.5, "square": 2.0, "reciprocal": -1.0}


class UnknownFormulaError(Exception):
    """The update has an operation that no usual optimiser has."""


class Scaling(NamedTuple):
    """A multiplication by `value ** exponent`."""

    node: Node
    value: float
    exponent: float


@dataclass(frozen=True, eq=False)
class Average:
    """One step's gradient, or a running total of a power of the gradients up to that step."""

    node: Node
    step: int
    power: float = 1.0
    is_signed: bool = True
    old: Term | None = None  # the share of earlier steps; None for the gradient itself
    new: Term | None = None
    is_mixed: bool = False  # with another average or the gradient, as in Nesterov's method

    @property
    def decay(self) -> float:
        return self.old.scale if self.old else 0.0


@dataclass(frozen=True, eq=False)
class Term:
    """`scale` times a product of powers of averages, plus a multiple of the weights."""

    factors: tuple[tuple[Average, float], ...] = ()
    scalings: tuple[Scaling, ...] = ()
    weights: float = 0.0
    nodes: tuple[Node, ...] = ()  # that multiplied, divided or raised its factors
    zero: Node | None = None  # the array of zeros that it is a multiple of
    decayed_at: Node | None = None  # where the weights were added to it, if it has no sign
    decayed_divisor: Node | None = None  # the same, of something that it was divided by

    @property
    def scale(self) -> float:
        with np.errstate(all="ignore"):
            return float(math.prod(np.float64(s.value) ** s.exponent for s in self.scalings))

    @property
    def degree(self) -> float:
        """Return the power to which it grows with the gradients."""
        return sum(average.power * exponent for average, exponent in self.factors)

    @property
    def is_signed(self) -> bool:
        return any(average.is_signed and exponent % 2 for average, exponent in self.factors)

    @property
    def step(self) -> int:
        return max((average.step for average, _ in self.factors), default=-1)


class FormulaReader:
    """Reads the updates of one parameter, whose steps end at the node indices `ends`."""

    def __init__(
        self,
        is_gradient: Callable[[Node], bool],
        weights: Collection[Node],
        ends: Sequence[int],
        size: int,
    ) -> None:
        self._is_gradient, self._weights, self._ends, self._size = is_gradient, weights, ends, size
        self._read: dict[Node, Term | float] = {}
        self._gradients: dict[int, Node] = {}
        self._budget = _MOST_NODES

    def term(self, node: Node) -> Term:
        """Return a value's formula, or raise `UnknownFormulaError`."""
        if node in self._weights and node.function and not self._is_gradient(node):
            found = self._computed(node)  # one step's result is the next step's weights
        else:
            found = self._value(node)
        if not isinstance(found, Term):
            raise UnknownFormulaError
        return found

    def _value(self, item: Any) -> Term | float:
        if type(item) is not Node:
            return _number(item)
        if item not in self._read:
            self._budget -= 1
            if self._budget < 0:
                raise UnknownFormulaError
            self._read[item] = self._of_node(item)
        return self._read[item]

    def _of_node(self, node: Node) -> Term | float:
        if node in self._weights:
            return Term(weights=1.0)
        if self._is_gradient(node):
            step = bisect_right(self._ends, node.index)
            if self._gradients.setdefault(step, node) is not node:
                raise UnknownFormulaError
            return Term(((Average(node, step), 1.0),))
        if node.size == 1 < self._size:
            return _number(node.value)  # a rate, or the factor of a clip by norm
        if node.function is None:
            return _number(node.value) if np.any(node.value) else Term(zero=node)
        return self._computed(node)

    def _computed(self, node: Node) -> Term | float:
        name = node.name
        if name in _UNCHANGING and node.size == node.parents[0].size:
            return self._value(node.parents[0])
        if name == "assign" and getattr(node.args[3], "size", 0) == node.size:
            return self._value(node.args[3])
        if name in ("add", "sub", "maximum", "mul", "truediv", "pow") and len(node.args) == 2:
            return _binary(node, *map(self._value, node.args))
        if name in (*_POWERS, "neg", "abs"):
            return _unary(node, self._value(node.parents[0]))
        raise UnknownFormulaError


def _number(value: Any) -> float:
    if value is OVERWRITTEN or not np.size(value) or np.asarray(value).dtype.kind not in "fiub":
        raise UnknownFormulaError
    array = np.asarray(value, dtype=float)
    if array.size > 1 and np.ptp(array):
        raise UnknownFormulaError
    return float(array.flat[0])


def _unary(node: Node, operand: Term | float) -> Term | float:
    if not isinstance(operand, Term):
        return _number(node.value)
    if node.name == "neg":
        return _scaled(operand, node, -1.0)
    if node.name == "abs":
        factors = tuple((replace(a, is_signed=False), e) for a, e in operand.factors)
        return replace(operand, factors=factors)
    return _raised(operand, node, _POWERS[node.name])


def _binary(node: Node, left: Term | float, right: Term | float) -> Term | float:
    if not isinstance(left, Term) and not isinstance(right, Term):
        return _number(node.value)
    if node.name == "pow":
        if isinstance(right, Term) or not isinstance(left, Term):
            raise UnknownFormulaError
        return _raised(left, node, right)
    if node.name in ("mul", "truediv"):
        return _product(node, left, right, 1.0 if node.name == "mul" else -1.0)
    if node.name == "sub" and isinstance(right, Term):
        right = _scaled(right, node, -1.0)
    # A plain 0 is a total that has yet to start, and any other number is an epsilon.
    terms = [x if isinstance(x, Term) else Term() for x in (left, right) if _is_term(x)]
    return _sum(node, *terms) if len(terms) == 2 else terms[0]


def _is_term(operand: Term | float) -> bool:
    return isinstance(operand, Term) or operand == 0


def _scaled(term: Term, node: Node, value: float, exponent: float = 1.0) -> Term:
    scalings = (*term.scalings, Scaling(node, value, exponent))
    weights = term.weights * value**exponent if term.weights and value else 0.0
    return replace(term, scalings=scalings, weights=weights)


def _raised(term: Term, node: Node, exponent: float) -> Term:
    factors = tuple((average, power * exponent) for average, power in term.factors)
    scalings = tuple(s._replace(exponent=s.exponent * exponent) for s in term.scalings)
    if exponent % 2 == 0:
        scalings = tuple(s._replace(value=abs(s.value)) for s in scalings)
    if not factors and term.weights:
        raise UnknownFormulaError
    if exponent == 2 and any(average.is_mixed for average, _ in factors):
        raise UnknownFormulaError  # a variance, as in AdaBelief's (g - m)**2
    return replace(term, factors=factors, scalings=scalings, weights=0.0, nodes=(*term.nodes, node))


def _product(node: Node, left: Term | float, right: Term | float, exponent: float) -> Term:
    if not isinstance(right, Term):
        assert isinstance(left, Term)
        return _scaled(left, node, right, exponent)
    if exponent < 0:
        decayed_at = right.decayed_at if right.weights and not right.is_signed else None
        right = replace(_raised(right, node, exponent), decayed_divisor=decayed_at)
    if not isinstance(left, Term):
        return _scaled(right, node, left)
    if not (left.factors and right.factors):
        raise UnknownFormulaError
    exponents: dict[Average, float] = {}
    for average, power in left.factors + right.factors:
        exponents[average] = exponents.get(average, 0) + power
    return Term(
        tuple(exponents.items()),
        left.scalings + right.scalings,
        nodes=(*left.nodes, *right.nodes, node),
        decayed_divisor=left.decayed_divisor or right.decayed_divisor,
    )


def _expanded(node: Node, total: Term, change: Term) -> tuple[Term, Term] | None:
    """Return the two terms of `m + c * (g - m)` as those of `(1 - c) * m + c * g`."""
    inner = change.factors[0][0] if len(change.factors) == 1 and change.degree > 0 else None
    if inner is None or inner.old is None or inner.new is None or change.factors[0][1] != 1:
        return None
    if inner.old.factors != total.factors or total.weights or inner.old.scale >= 0:
        return None
    kept = 1 + change.scale * inner.old.scale / total.scale
    new = replace(inner.new, scalings=inner.new.scalings + change.scalings)
    return _scaled(total, node, kept), new


def _sum(node: Node, left: Term, right: Term) -> Term:
    left, right = _expanded(node, left, right) or (left, right)
    old, new = sorted((left, right), key=lambda term: (term.step, _is_fresh(term)))
    weights = left.weights + right.weights
    if not new.factors:
        return Term(weights=weights, zero=None if weights else left.zero or right.zero)
    # The zeros in which a gradient is gathered are no running average.
    is_start = old.zero is not None and (old.scale != 1 or new.degree != 1)
    if not old.factors and not (is_start and _is_fresh(new)):
        is_divisor = old.weights and not new.is_signed and not _is_fresh(new)
        return replace(new, weights=weights, decayed_at=node if is_divisor else new.decayed_at)
    if old.factors == new.factors:  # the new weights are decayed
        return replace(max(old, new, key=lambda term: abs(term.scale)), weights=weights)
    if len(new.factors) > 1 or len(old.factors) > 1:
        raise UnknownFormulaError
    if old.factors and not math.isclose(old.degree, new.degree):
        raise UnknownFormulaError
    is_signed = new.is_signed and node.name != "maximum"
    if old.step < new.step and _is_fresh(new):
        average = Average(node, new.step, new.degree, is_signed, old, new)
        return Term(((average, 1.0),), weights=old.weights)
    total = new if not _is_fresh(new) else old
    average = replace(total.factors[0][0], is_mixed=not _is_fresh(total))
    return replace(total, factors=((average, total.factors[0][1]),), weights=weights)


def _is_fresh(term: Term) -> bool:
    """Return whether it is made of one step's gradient alone."""
    return bool(term.factors) and all(average.old is None for average, _ in term.factors)
