"""`check_gradients` for a forward and a backward function, turned into a cost and its gradient."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from types import MethodType
from typing import Any

import numpy as np

from shapecheck.findings import Report
from shapecheck.gradients.copied import run
from shapecheck.gradients.engine import Options
from shapecheck.gradients.layout import WEIGHT_NAME, Vector, VectorLayout
from shapecheck.gradients.places import at_faulty_lines
from shapecheck.gradients.problem import Functions
from shapecheck.gradients.ratios import same
from shapecheck.gradients.signatures import parameters_of


def _positional(function: Callable[..., Any], required: bool = False) -> list[str]:
    listed = (p for p in parameters_of(function) if p.kind <= p.POSITIONAL_OR_KEYWORD)
    return [p.name for p in listed if p.default is p.empty or not required]


class PairCost:
    """A forward and a backward function, under the cost sum(output * R) for a fixed random R."""

    def __init__(
        self, forward: Callable[..., Any], backward: Callable[..., Any], inputs: Any, seed: int
    ) -> None:
        self.forward, self.backward, self._seed = forward, backward, seed
        names = _positional(forward)
        self._by_keyword = isinstance(inputs, Mapping) and set(inputs) <= set(names)
        if not self._by_keyword:
            values = inputs if isinstance(inputs, tuple | list) else (inputs,)
            names += [f"input{place}" for place in range(len(names), len(values))]
            inputs = dict(zip(names, values, strict=False))
        self.inputs: dict[str, Any] = dict(inputs)
        self._backward_names = _positional(backward, required=True)
        self.upstream: Vector = np.zeros(0)
        self.functions = Functions(
            self._cost, self._gradient, forward, backward, weighted=self._weighted
        )

    def _run(self, inputs: dict[str, Any]) -> tuple[Any, tuple[Any, ...]]:
        result = self.forward(**inputs) if self._by_keyword else self.forward(*inputs.values())
        output, *caches = result if isinstance(result, tuple) else (result,)
        if self.upstream.shape != np.shape(output):
            self.upstream = np.random.default_rng([self._seed, 1]).normal(size=np.shape(output))
        return output, tuple(caches)

    def _weighted(self, inputs: dict[str, Any]) -> tuple[Any, Vector]:
        return self._run(inputs)[0], self.upstream

    def _cost(self, inputs: dict[str, Any]) -> Any:
        output, _ = self._run(inputs)
        return np.multiply(output, self.upstream).sum()

    def _gradient(self, inputs: dict[str, Any]) -> Any:
        _, caches = self._run(inputs)
        # What the caches leave open comes from the inputs: by name, as `activation`, or in order.
        wanted = self._backward_names[1 + len(caches) :]
        spare = iter(inputs.values())
        extra = [inputs[name] if name in inputs else next(spare, None) for name in wanted]
        result = self.backward(self.upstream.copy(), *caches, *extra)
        if isinstance(result, Mapping) and not any(isinstance(v, Mapping) for v in inputs.values()):
            return result
        values = result if isinstance(result, tuple | list) else (result,)
        return dict(zip(_owners(values, inputs), values, strict=False))


def _owners(gradients: Sequence[Any], inputs: dict[str, Any]) -> list[str]:
    """Return the input of each gradient: by shape where that is certain, else in order."""
    arrays = {name: value for name, value in inputs.items() if isinstance(value, np.ndarray)}
    by_shape = {array.shape: name for name, array in arrays.items()}
    shapes = [getattr(gradient, "shape", None) for gradient in gradients]
    if len(by_shape) == len(arrays) and len(by_shape.keys() & shapes) == len(shapes):
        return [by_shape[gradient.shape] for gradient in gradients]
    return [name for name, value in inputs.items() if not isinstance(value, str | None)]


def check_block(block: PairCost, options: Options) -> Report:
    """Return the report on the inputs' gradients, and on a layer object's own."""
    report = _check_inputs(block, options)
    report = at_faulty_lines(report, block.functions, block.inputs, options.seed)
    if report.verdict != "pass" or not isinstance(block.forward, MethodType):
        return report
    from shapecheck.gradients.pairs.live import with_own_gradients

    return with_own_gradients(report, block.forward, block.backward, block.inputs, options.seed)


def _check_inputs(block: PairCost, options: Options) -> Report:
    """Return the report, where the weights' gradients are all sums over examples or all means."""
    report = run(block.functions, block.inputs, replace(options, diagnose=True))
    factors = {row.tensor: row.factor for row in report.gradients if row.factor}
    for axis in (-1, 0) if factors and block.upstream.shape else ():
        m, tensors = block.upstream.shape[axis], VectorLayout(block.inputs).tensors
        shared = {  # by the examples on that axis, as W and b are
            t.path[0]
            for t in tensors
            if WEIGHT_NAME.match(t.key) or not t.shape or t.shape[axis] != m
        }
        if m > 1 and any(same(factors.get(f"d{name}", 1), 1 / m) for name in shared):
            functions = replace(block.functions, averaged=(frozenset(shared), m))
            report = run(functions, block.inputs, replace(options, m=m))
            fact = f"the weights' gradients are means over m = {m} examples, not sums"
            return replace(report, found=(*report.found, fact))
    return report
