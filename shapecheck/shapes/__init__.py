"""Shape contracts: hints enforced while the code runs, and the dimension rule of a network."""

from shapecheck.shapes.arrays import ArrayHint, array_hint
from shapecheck.shapes.decorator import checked
from shapecheck.shapes.network_assert import assert_network
from shapecheck.shapes.network_hints import Caches, Gradients, Parameters
from shapecheck.shapes.switches import checks_off, on_violation

__all__ = [
    "ArrayHint",
    "Caches",
    "Gradients",
    "Parameters",
    "array_hint",
    "assert_network",
    "checked",
    "checks_off",
    "on_violation",
]
