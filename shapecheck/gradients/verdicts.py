"""From the measurements to each tensor's mistake, or to the doubt that leaves it open."""

import math
from collections import Counter
from dataclasses import replace
from typing import Literal

import numpy as np

from shapecheck.gradients.derivatives import Point
from shapecheck.gradients.elements import check_every_element
from shapecheck.gradients.layout import Vector
from shapecheck.gradients.measurements import Measurements
from shapecheck.gradients.mistakes import (
    UNEXPLAINED,
    Mistake,
    explain,
    explain_slight,
    shape_mistake,
)
from shapecheck.gradients.problem import CallError
from shapecheck.gradients.ratios import same, whole_ratio

_Unmeasured = Literal["kink", "saturated", "flat", "noisy"]
_Unsteady = Literal["random-cost", "random-gradient", "accumulates"]
Doubt = _Unmeasured | _Unsteady | Literal["constant-cost", "unconfirmed", "no-other-point"]


def evident_mistakes(given: Point) -> dict[int, Mistake]:
    """Return the mistakes that show in the gradient alone, by the index of their tensors."""
    gradient, mistakes = given.gradient, {}
    for index, tensor in enumerate(given.problem.layout.tensors):
        if index in gradient.missing:
            mistakes[index] = Mistake("missing-gradient")
        elif index in gradient.misshapen:
            mistakes[index] = shape_mistake(tensor, gradient.misshapen[index])
        elif math.isfinite(given.cost) and not np.isfinite(gradient.flat[tensor.span]).all():
            mistakes[index] = Mistake("nan-gradient")
    return mistakes


def measured_mistakes(measured: Measurements, diagnose: bool) -> dict[int, Mistake]:
    """Return the mistakes that the cost's derivatives show, those of the last layer first."""
    layout, layers = measured.layout, measured.layout.layers
    mistakes: dict[int, Mistake] = {}
    for index in sorted(measured.probes, key=lambda i: (-(layers[i] or 0), layout.sizes[i])):
        tensor, slight = layout.tensors[index], measured.having(index, "slight")
        if measured.is_wrong(index):
            layer = layers[index] or 0
            unexplained = [layers[i] or 0 for i in mistakes if mistakes[i] is UNEXPLAINED]
            thorough = sum(at > layer for at in unexplained) < 2
            thorough &= not layer or layer not in unexplained
            found = explain(tensor, measured.probes[index], thorough) if diagnose else UNEXPLAINED
            mistakes[index] = found
        elif slight and (small := explain_slight(tensor, slight)):
            mistakes[index] = small
    if diagnose:
        _name_lone_ratios(measured, mistakes)
        _merge_within_layers(layers, mistakes)
    return mistakes


def _name_lone_ratios(measured: Measurements, mistakes: dict[int, Mistake]) -> None:
    """Take one element's ratio for a factor, if it is whole or another tensor has it too."""
    known = [mistake.factor for mistake in mistakes.values() if mistake.factor]
    for index, mistake in mistakes.items():
        probes = measured.having(index, "differs")
        if mistake is UNEXPLAINED and len(probes) == probes[0].direction.size == 1:
            ratio = probes[0].claimed / probes[0].derivative
            is_whole = (whole_ratio(ratio) or math.inf) < 100 and not same(ratio, 1)
            if is_whole or any(same(ratio, factor) for factor in known):
                mistakes[index] = Mistake("factor", factor=ratio)


def _is_vague(mistake: Mistake) -> bool:
    odd_factor = bool(mistake.factor) and not whole_ratio(mistake.factor or 1)
    return odd_factor or mistake.kind in ("wrong-elements", "wrong-gradient")


def _merge_within_layers(layers: list[int | None], mistakes: dict[int, Mistake]) -> None:
    """Drop the names that a wrong dZ earns by luck in a small W or b: elements, or a factor."""
    for layer in set(layers) - {None}:
        vague = [i for i in mistakes if layers[i] == layer and _is_vague(mistakes[i])]
        if len(vague) > 1 and not all(mistakes[index].factor for index in vague):
            mistakes.update({i: UNEXPLAINED for i in vague if mistakes[i].kind != "wrong-gradient"})


def add_every_element(measured: Measurements, mistakes: dict[int, Mistake]) -> None:
    """Try each element of each tensor, at the first point that decided that tensor."""
    probes = {}
    for index in measured.probes:
        if decisive := measured.having(
            index, "differs" if index in mistakes else "agrees", "slight"
        ):
            probes[index] = decisive[0]
    slight = [p.error for i, p in probes.items() if p.outcome == "slight" and i not in mistakes]
    tensors = measured.layout.tensors
    found = check_every_element(tensors, probes, max([1e-4, *(100 * error for error in slight)]))
    for index, elements in found.items():
        if elements:
            mistake = mistakes.get(index, UNEXPLAINED)
            if index not in mistakes or (
                mistake is UNEXPLAINED and len(elements) <= tensors[index].size / 4
            ):
                mistake = Mistake("wrong-elements")
            if mistake.kind in ("wrong-elements", "wrong-gradient"):
                mistakes[index] = replace(mistake, elements=tuple(elements))


def doubt_of_all(measured: Measurements) -> Doubt | None:
    """Return why the measured differences say nothing of the gradient, if they do not."""
    if all(measured.support(index) and not measured.is_wrong(index) for index in measured.probes):
        return None
    given, probes = measured.given, [p for own in measured.probes.values() for p in own]
    if probes and not any(probe.derivative for probe in probes):
        everything = slice(0, given.flat.size)
        moved = given.cost_at(everything, given.direction(everything))
        if {moved, *(probe.point.cost for probe in probes)} == {given.cost}:
            return "constant-cost"
    return _unsteadiness(given)


def _unsteadiness(given: Point) -> _Unsteady | None:
    def again() -> Vector:
        given.problem.cost(given.flat.copy())
        return np.nan_to_num(given.problem.gradient(given.flat.copy()).flat)

    def close(a: Vector, b: Vector) -> bool:
        return bool(np.abs(a - b).max() <= 1e-7 * np.abs(b).max())

    try:
        if close(second := again(), np.nan_to_num(given.gradient.flat)):
            return None
        third, fourth = again(), again()
    except CallError:
        return "random-gradient"
    grows = not close(third, second) and close(fourth - third, third - second)
    return "accumulates" if grows else "random-gradient"


def doubt_of(measured: Measurements, index: int) -> Doubt | None:
    """Return why a tensor with no mistake does not pass, or None if it does."""
    if measured.having(index, "differs"):
        return "unconfirmed"
    if any(map(measured.support, measured.probes if index in measured.unused else [index])):
        return None
    if measured.fresh_points and not measured.has_fresh_point:
        return "no-other-point"
    outcomes = (probe.outcome for probe in measured.probes[index])
    counts = Counter[Doubt](x for x in outcomes if x in ("kink", "saturated", "flat", "noisy"))
    return max(counts, key=counts.__getitem__, default="noisy")


def relative_error(measured: Measurements, index: int, mistake: Mistake | None) -> float | None:
    """Return a tensor's error, over the probes that its status rests on."""
    if mistake and mistake.factor is not None and mistake.penalty is None:
        return abs(mistake.factor - 1) / max(abs(mistake.factor), 1)
    probes = measured.having(index, "differs", "slight") if mistake else measured.support(index)
    if not probes:
        return 0.0 if index in measured.unused else None
    return math.hypot(*(probe.error for probe in probes)) / math.sqrt(len(probes))
