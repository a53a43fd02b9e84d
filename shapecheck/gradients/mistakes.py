"""The third stage: which kind of mistake explains a tensor's wrong gradient?"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from shapecheck.findings import Shape
from shapecheck.gradients.derivatives import DirectionProbe, central
from shapecheck.gradients.elements import Element, find_wrong_elements
from shapecheck.gradients.kinds import is_only_decay
from shapecheck.gradients.layout import FlatTensor, Vector

_PROBES = 3
# The share of the disagreement that an explanation may leave over. An exact one goes first; the
# others leave room for an epsilon in the cost.
_EXACT, _LOOSE, _ROUGH = 1e-6, 4e-3, 3e-2


@dataclass(frozen=True)
class Mistake:
    kind: str  # a rule's name; "factor" until the factor has been named
    factor: float | None = None  # claimed / true
    penalty: float | None = None  # true - claimed, as a multiple of the tensor itself
    detail: str = ""
    elements: tuple[Element, ...] = ()
    shape: Shape | None = None


UNEXPLAINED = Mistake("wrong-gradient")


def shape_mistake(tensor: FlatTensor, shape: Shape) -> Mistake:
    size = math.prod(shape)
    if not tensor.is_vector and shape == tensor.shape[::-1]:
        return Mistake("transposed-gradient", shape=shape)
    if tensor.is_vector and size != tensor.size and size == max(shape, default=1):
        return Mistake("wrong-axis", shape=shape)
    return Mistake("gradient-shape", shape=shape)


def _another(probe: DirectionProbe, direction: Vector) -> DirectionProbe:
    """Return a further probe at the same point, with the step that is known to work there."""
    point, span = probe.point, probe.span
    found = central(point, span, direction, probe.step / 10)
    claimed = float(point.gradient.flat[span].dot(direction))
    bar = probe.bar + found.rounding
    return DirectionProbe(
        point, span, direction, claimed, probe.size, found.derivative, bar, probe.step
    )


class _Case:
    """One wrong tensor, with enough probes to test an explanation against."""

    def __init__(self, tensor: FlatTensor, probes: Sequence[DirectionProbe]) -> None:
        self.tensor = tensor
        self.lead = max(probes, key=lambda probe: (probe.point.fresh, abs(probe.gap) / probe.bar))
        self.probes = list(probes)
        self.leeway = _LOOSE
        # Two probes test one unknown well, unless their error bars leave room for luck.
        self.extend(2 if all(abs(probe.gap) > 1e5 * probe.bar for probe in probes) else _PROBES)
        # At one point, a single element's error is a multiple of anything.
        self.freedom = tensor.size * len({id(probe.point) for probe in probes})

    def extend(self, count: int) -> None:
        while len(self.probes) < count:
            self.probes.append(_another(self.lead, self.lead.point.direction(self.lead.span)))

    def along(self, of: Callable[[Vector, Vector], Vector]) -> list[float]:
        """Return each probe's derivative, were `of(gradient, parameter)` the true gradient."""
        span, shape = self.tensor.span, self.tensor.shape
        pairs = [(p.point.gradient.flat[span], p.point.flat[span]) for p in self.probes]
        guesses = [of(g.reshape(shape), x.reshape(shape)).ravel() for g, x in pairs]
        return [float(g.dot(p.direction)) for g, p in zip(guesses, self.probes, strict=True)]

    def fit(self, base: Sequence[float] | float, *terms: Sequence[float]) -> list[float] | None:
        """Return the weights for which `base + sum(weight * term)` is each derivative, if any."""
        derivatives, gaps, bars = np.array([(p.derivative, p.gap, p.bar) for p in self.probes]).T
        rest, weights = derivatives - base, np.zeros(0)
        allowed = self.leeway * np.minimum(np.abs(gaps), np.abs(derivatives)) + 3 * bars + 1e-300
        allowed += self.leeway * min(np.abs(gaps[-1]), np.abs(derivatives[-1]))
        columns = np.array(terms).reshape(-1, len(derivatives)).T
        if self.freedom <= len(terms) or not np.isfinite(columns.sum() + rest.sum()):
            return None
        if terms:
            weights = np.linalg.lstsq(columns / allowed[:, None], rest / allowed, rcond=None)[0]
        explained = (np.abs(rest - columns @ weights) <= allowed).all()
        return [float(weight) for weight in weights] if explained else None

    @property
    def claims(self) -> list[float]:
        return [probe.claimed for probe in self.probes]


def _unused(case: _Case) -> Mistake | None:
    if all(abs(probe.derivative) <= probe.bar for probe in case.probes):
        return Mistake("wrong-gradient", detail="the cost does not depend on it")
    return None


def _factor(case: _Case) -> Mistake | None:
    weights = None if _unused(case) else case.fit(0.0, case.claims)
    return Mistake("factor", factor=1 / weights[0]) if weights and weights[0] else None


def _l2(case: _Case) -> Mistake | None:
    if weights := case.fit(case.claims, case.along(lambda g, x: x)):
        return Mistake("missing-l2" if weights[0] > 0 else "extra-l2", penalty=weights[0])
    return None


def _only_decay(case: _Case) -> Mistake | None:
    point, span = case.lead.point, case.tensor.span
    is_decay = is_only_decay(point.gradient.flat[span], point.flat[span])
    return Mistake("only-decay") if is_decay else None


def _l1(case: _Case) -> Mistake | None:
    signs = case.along(lambda g, x: np.sign(x))
    if case.tensor.size > 1 and (weights := case.fit(case.claims, signs)):
        detail = f"it is off by {-weights[0]:.3g} * sign({case.tensor.name}), an L1 term"
        return Mistake("wrong-gradient", detail=detail)
    return None


def _transposed(case: _Case) -> Mistake | None:
    shape = case.tensor.shape
    if len(shape) != 2 or min(shape) == 1:
        return None
    # The second undoes a reshape that stood in for a transpose.
    for undo in (lambda g, x: g.T, lambda g, x: g.reshape(shape[::-1]).T):
        if case.fit(case.along(undo)) is not None:
            return Mistake("transposed-gradient")
    return None


def _wrong_axis(case: _Case) -> Mistake | None:
    """Return a mistake if a bias's gradient has the right total, as any sum of dZ has."""
    tensor, lead = case.tensor, case.lead
    gradient = lead.point.gradient.flat[tensor.span]
    if tensor.size == 1 or not tensor.is_vector:
        return None
    scale = float(lead.point.scales[tensor.span].mean())
    total = _another(lead, np.full(tensor.size, scale))
    allowed = 3 * total.bar + 1e-5 * abs(total.derivative)
    if np.ptp(gradient) == 0 and abs(gradient[0] * scale - total.derivative) <= allowed:
        return Mistake("wrong-axis", detail="every element holds the sum of them all")
    # Under softmax the total is zero, whatever else is wrong.
    is_zero = abs(total.derivative) <= 3 * total.bar
    if abs(total.gap) <= allowed and (not is_zero or lead.size <= allowed):
        return Mistake("wrong-axis", detail="its total is right, but not its elements")
    return None


def _elements(case: _Case) -> Mistake | None:
    elements = find_wrong_elements(case.tensor, case.lead)
    for probe in (p for p in case.probes if p.point is case.lead.point and elements):
        direction = probe.direction.reshape(case.tensor.shape)
        explained = sum((e.claimed - e.true) * direction[e.place] for e in elements)
        if abs(probe.gap - explained) > 0.01 * abs(case.lead.gap) + 3 * probe.bar:
            return None
    return Mistake("wrong-elements", elements=elements) if elements else None


def _factor_beside_l2(case: _Case) -> Mistake | None:
    """Return a factor on the data's part alone, as when only the L2 term has its 1/m."""
    if case.tensor.size <= 3:
        return None
    case.extend(_PROBES + 1)
    penalties = case.along(lambda g, x: x)
    if case.fit(0.0, penalties):
        return None  # the cost has no other part
    weights = case.fit(0.0, case.claims, penalties)
    if weights and weights[0] and abs(weights[0] - 1) > _LOOSE:
        return Mistake("factor", 1 / weights[0], weights[1], "apart from an L2 term")
    return None


def _first(case: _Case, *tests: Callable[[_Case], Mistake | None]) -> Mistake | None:
    return next(filter(None, (test(case) for test in tests)), None)


def explain(tensor: FlatTensor, probes: Sequence[DirectionProbe], thorough: bool) -> Mistake:
    """Return the mistake. One that a later layer may hand down needs no `thorough` search."""
    if not any(probe.size for probe in probes):
        return Mistake("zero-gradient", factor=0.0)
    wrong = [probe for probe in probes if probe.outcome == "differs"]
    case = _Case(tensor, wrong)
    case.leeway = _EXACT
    exact = _first(case, _factor, _l2, _unused, _transposed, _only_decay)
    if exact or not thorough:
        return exact or UNEXPLAINED
    # The given point may be saturated, which blurs a fit. A single element needs every point.
    if tensor.size > 1:
        case.probes = [probe for probe in case.probes if probe.point.fresh] or case.probes
    case.extend(_PROBES)
    if exact := _factor_beside_l2(case):
        return exact
    case.leeway = _LOOSE
    tests = (_factor, _l2, _transposed, _l1, _wrong_axis, _factor_beside_l2, _elements)
    return _first(case, *tests) or UNEXPLAINED


def explain_slight(tensor: FlatTensor, probes: Sequence[DirectionProbe]) -> Mistake | None:
    """Return a mistake whose form a difference has, though it is as small as an epsilon's."""
    if tensor.size < 3:
        return None
    case = _Case(tensor, probes[-1:])
    case.extend(_PROBES + 1)
    if tensor.size < 8:
        return _l2(case)
    # An epsilon may be at work as well, so the fit is rough, and more probes must bear it out.
    case.leeway = _ROUGH
    if _first(case, _l2, _l1):
        case.extend(2 * _PROBES + 1)
        return _first(case, _l2, _l1)
    # Behind dead units an epsilon too touches few elements, but changes none of them by much.
    found = _elements(case)
    elements = found.elements if found else ()
    is_large = all(not math.isclose(e.claimed, e.true, rel_tol=0.01) for e in elements)
    return found if is_large else None
