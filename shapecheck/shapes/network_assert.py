"""`assert_network`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from shapecheck.findings import DimensionRow, Report, ShapeError
from shapecheck.render.text import dimension_lines, plain
from shapecheck.shapes.network import judge
from shapecheck.shapes.network_names import CLASS_LABELS, Layout
from shapecheck.shapes.network_values import array_shape, cache_shapes, dict_shapes
from shapecheck.shapes.tracebacks import trim

__tracebackhide__ = True


@dataclass(frozen=True, repr=False)
class DimensionTable:
    """Each array's rule, expected shape and actual shape. Print it."""

    rows: tuple[DimensionRow, ...]
    layout: Layout

    def __repr__(self) -> str:
        return plain(dimension_lines(self.rows))

    def _repr_html_(self) -> str:
        from shapecheck.render.html import notebook_html

        return notebook_html("dimensions", Report("", dimensions=self.rows))


def assert_network(
    parameters: Mapping[str, Any],
    X: Any = None,
    Y: Any = None,
    caches: Sequence[Any] | Mapping[str, Any] | None = None,
    grads: Mapping[str, Any] | None = None,
    layer_dims: Sequence[int] | None = None,
    *,
    layout: Layout | None = None,
) -> DimensionTable:
    """Raise ShapeError unless the layers chain, m agrees, and no key is missing or stray.

    `layout` says whether examples are "columns" or "rows"; left out, it is inferred.

    >>> import numpy as np
    >>> assert_network({"W1": np.ones((4, 3)), "b1": np.ones((4, 1))}, X=np.ones((3, 7)))
        array  rule      expected  actual
        X      (n0, m)   (3, 7)    (3, 7)
        W1     (n1, n0)  (4, 3)    (4, 3)
        b1     (n1, 1)   (4, 1)    (4, 1)
    """
    shapes, needed = dict_shapes(parameters, "parameters"), {"W", "b"}
    if X is not None:
        shapes["X"] = array_shape(X)
    if Y is not None:
        outputs = judge(shapes, needed, layout, layer_dims).layer_dims[-1]
        shapes[CLASS_LABELS if _holds_classes(Y, outputs) else "Y"] = array_shape(Y)
    if caches is not None:
        shapes |= cache_shapes(caches)
        needed |= {"Z", "A"} if isinstance(caches, Mapping) else {"Z", "A", "A0"}
    if grads is not None:
        shapes |= dict_shapes(grads, "grads")
        needed |= {"dW", "db"}
    check = judge(shapes, needed, layout, layer_dims)
    try:
        if check.report.errors:
            raise ShapeError(check.report)
    except ShapeError as error:
        trim(error)
        raise
    return DimensionTable(check.report.dimensions, check.layout)


def _holds_classes(Y: Any, outputs: int | None) -> bool:
    """Return whether the labels are class numbers.

    Zeros and ones are not enough to tell: they would broadcast against a softmax unnoticed.
    """
    if not (isinstance(Y, np.ndarray) and Y.dtype.kind in "iu" and Y.size and Y.size in Y.shape):
        return False
    return bool(Y.min() >= 0 and 2 <= Y.max() < (outputs or 0))
