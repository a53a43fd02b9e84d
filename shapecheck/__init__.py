"""Find wrong dimensions and wrong gradients in networks written by hand in NumPy.

PYTEST_DONT_REWRITE: this package may be imported before pytest starts.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from shapecheck.api import check as check
    from shapecheck.errors import GradientError as GradientError
    from shapecheck.errors import InputError as InputError
    from shapecheck.errors import ShapeError as ShapeError
    from shapecheck.errors import SpecError as SpecError
    from shapecheck.errors import UsageError as UsageError
    from shapecheck.findings import Finding as Finding
    from shapecheck.findings import Report as Report
    from shapecheck.gradients.api import assert_gradients as assert_gradients
    from shapecheck.gradients.api import check_gradients as check_gradients
    from shapecheck.gradients.pairs.live import assert_layer as assert_layer
    from shapecheck.gradients.pairs.live import check_layer as check_layer
    from shapecheck.shapes import Caches as Caches
    from shapecheck.shapes import Gradients as Gradients
    from shapecheck.shapes import Parameters as Parameters
    from shapecheck.shapes import assert_network as assert_network
    from shapecheck.shapes import assert_shape as assert_shape
    from shapecheck.shapes import checked as checked
    from shapecheck.shapes import checks_off as checks_off
    from shapecheck.tracing.live import watch as watch

# Each name is imported on first use, so that a caller pays only for the part that it needs.
_EXPORTS = {
    "findings": "Finding Report",
    "errors": "ShapeError GradientError UsageError SpecError InputError",
    "shapes": "checked assert_shape assert_network checks_off Parameters Gradients Caches",
    "gradients.api": "check_gradients assert_gradients",
    "gradients.pairs.live": "check_layer assert_layer",
    "tracing.live": "watch",
    "api": "check",
    "notebook": "load_ipython_extension unload_ipython_extension",
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names.split()}
__all__ = [name for name, module in _HOMES.items() if module != "notebook"]


if not TYPE_CHECKING:  # a type checker would take every misspelt name for Any

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'shapecheck' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"shapecheck.{_HOMES[name]}"), name)
        return value


def __dir__() -> list[str]:
    return sorted(__all__)
