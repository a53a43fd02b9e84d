"""Shape contracts: hints enforced while the code runs, and the dimension rule of a network.

For tools that are built on them:

- `is_checked(f)` tells whether `@checked` is on `f` already.
- `check_value(value, hint, name, frame=...)` checks one value within a checked call's sizes.
- `with on_violation(handler):` hands each ShapeError to `handler`, and the program carries on.
- `array_hint(annotation)` gives the `axes` and `dtypes` of a jaxtyping annotation. Each axis is
  a `Fixed`, `Named`, `Variadic` or `Computed` from `shapecheck.shapes.spec`.
- `shapecheck.shapes.network` holds the dimension rule as a pure function.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from shapecheck.shapes.arrays import ArrayHint, array_hint
from shapecheck.shapes.decorator import checked, is_checked
from shapecheck.shapes.network_hints import Caches, Gradients, Parameters
from shapecheck.shapes.nodes import UncheckedWarning
from shapecheck.shapes.switches import checks_off, on_violation

# These import the reports, which `@checked` needs only when a call fails.
_LATER = {
    "assert_shape": "asserts",
    "check_value": "asserts",
    "assert_network": "network_assert",
    "DimensionTable": "network_assert",
}
if TYPE_CHECKING:
    from shapecheck.shapes.asserts import assert_shape, check_value
    from shapecheck.shapes.network_assert import DimensionTable, assert_network
else:

    def __getattr__(name: str) -> Any:
        if name not in _LATER:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_LATER[name]}"), name)


__all__ = [
    "ArrayHint",
    "Caches",
    "DimensionTable",
    "Gradients",
    "Parameters",
    "UncheckedWarning",
    "array_hint",
    "assert_network",
    "assert_shape",
    "check_value",
    "checked",
    "checks_off",
    "is_checked",
    "on_violation",
]
