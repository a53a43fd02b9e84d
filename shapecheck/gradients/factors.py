"""Give a factor its name: m, 1/m, a sign, a layer's width."""

from collections import Counter
from functools import cached_property
from typing import NamedTuple

from shapecheck.gradients.problem import Problem
from shapecheck.gradients.ratios import factor_text, same, whole_ratio
from shapecheck.gradients.state import State


class FactorName(NamedTuple):
    rule: str
    phrase: str  # completes "dW2 ..."
    meaning: str = ""  # follows "11 times the true gradient"


class FactorNames:
    def __init__(self, problem: Problem, m: int | None) -> None:
        self._problem = problem
        self._hint = m
        self._widths = {size for tensor in problem.layout.tensors for size in tensor.shape}

    @cached_property
    def example_counts(self) -> list[int]:
        """Return what m may be: the hint, or a side of the data that no parameter has."""
        if self._hint:
            return [self._hint]
        own = {id(tensor.original) for tensor in self._problem.layout.tensors}
        held = State({}, (self._problem.functions.cost_source,)).arrays.values()
        data = [array for array in held if array.ndim and id(array) not in own]
        sides = Counter(side for array in data for side in {array.shape[0], array.shape[-1]})
        ranked = [side for side, _ in sides.most_common() if side > 1]
        # Where m equals a layer's width, it is the side that X and Y share.
        shared = [side for side in ranked[:1] if sides[side] > 1]
        return [side for side in ranked if side not in self._widths] or shared

    def _is_m(self, whole: int) -> bool:
        if self.example_counts:
            return whole in self.example_counts
        is_network = len(self._problem.layout.tensors) > 1 and any(self._problem.layout.layers)
        return is_network and whole > 2 and whole not in self._widths

    def name(self, factor: float) -> FactorName:
        whole = whole_ratio(factor)
        if whole == 1 and factor < 0:
            return FactorName("wrong-sign", "has the wrong sign")
        direction = "large" if abs(factor) > 1 else "small"
        sign = ", and has the wrong sign" * (factor < 0)
        if whole is None or whole == 1:
            phrase = f"is {factor_text(factor)} times the true gradient"
            return FactorName("wrong-factor", phrase, self._divisor_text(factor))
        if self._is_m(whole):
            rule = "missing-average" if abs(factor) > 1 else "extra-average"
            meaning = f"with m = {whole} examples"
            if not self.example_counts:
                meaning = f"if there are m = {whole} examples"
            return FactorName(rule, f"is m times too {direction}{sign}", meaning)
        meaning = f"and {whole} is {self._width_text(whole)}" if whole in self._widths else ""
        phrase = f"is {whole} times too {direction}{sign}"
        return FactorName("wrong-factor", phrase, meaning if whole > 2 else "")

    def mistaken_side(self, factor: float) -> int | None:
        """Return the layer's width by which a gradient was divided, where m belongs."""
        counts = self.example_counts
        return next((w for w in self._widths for m in counts if same(factor, m / w)), None)

    def _divisor_text(self, factor: float) -> str:
        if side := self.mistaken_side(factor):
            m = round(factor * side)
            return f"as if divided by {side}, {self._width_text(side)}, and not by m = {m}"
        if any(same(factor, m / (m - 1)) for m in self.example_counts if m > 1):
            return "as if divided by m - 1, and not by m"
        return ""

    def _width_text(self, width: int) -> str:
        layout = self._problem.layout
        for tensor, layer in zip(layout.tensors, layout.layers, strict=True):
            if tensor.size == width and layer is not None:
                return f"the width of layer {layer}"
        owner = next(tensor for tensor in layout.tensors if width in tensor.shape)
        return f"a layer's width (a side of {owner.name})"
