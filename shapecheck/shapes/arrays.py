"""What a jaxtyping annotation says about one array, and what an array says about itself."""

from __future__ import annotations

import re
import sys
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from shapecheck.shapes.spec import Axis, Spec, parse_spec

if TYPE_CHECKING:
    from shapecheck.findings import Shape

Dtypes = tuple[str | re.Pattern[str], ...]


@dataclass(frozen=True)
class ArrayHint:
    """`Float[ndarray, "n m"]`, taken apart."""

    array_type: Any  # a class, or typing.Any for whatever has a shape and a dtype
    spec: Spec
    dtypes: Dtypes | None = None  # names such as "float32"; None allows any
    dtype_name: str = "Shaped"

    @property
    def axes(self) -> tuple[Axis, ...]:
        return self.spec.axes

    @property
    def classes(self) -> tuple[type, ...]:
        if self.array_type is Any:
            return (object,)
        # NumPy hands back a scalar wherever a result has no axes, as from `a.sum()`.
        return (np.ndarray, np.generic) if self.array_type is np.ndarray else (self.array_type,)

    def is_array(self, value: object) -> bool:
        return (
            isinstance(value, self.classes) and hasattr(value, "shape") and hasattr(value, "dtype")
        )

    def allows_dtype(self, dtype: object) -> bool:
        if self.dtypes is None:
            return True
        names = dtype_names(dtype)
        return names[0] in self.dtypes or any(
            allowed.match(name) if isinstance(allowed, re.Pattern) else allowed == name
            for allowed in self.dtypes
            for name in names
        )


def array_hint(annotation: object) -> ArrayHint | None:
    """Return the axes and dtypes of a jaxtyping annotation, or None for any other hint.

    >>> from jaxtyping import Float32
    >>> hint = array_hint(Float32[np.ndarray, "n 1"])
    >>> hint.spec.text, hint.dtypes
    ('n 1', ('float32',))
    """
    jaxtyping = sys.modules.get("jaxtyping")  # whoever wrote such a hint has imported it
    if not (jaxtyping and isinstance(annotation, type(jaxtyping.AbstractArray))):
        return None
    if not hasattr(annotation, "dim_str"):
        return None
    dtypes = annotation.dtypes if isinstance(annotation.dtypes, tuple) else None
    spec = parse_spec(annotation.dim_str)
    return ArrayHint(annotation.array_type, spec, dtypes, annotation.dtype.__name__)


def dtype_names(dtype: Any) -> tuple[str, ...]:
    """Return the names that jaxtyping's dtype classes know a dtype by, the usual one first."""
    if isinstance(dtype, np.dtype):
        return _numpy_names(dtype, dtype.type.__name__)
    if hasattr(getattr(dtype, "type", None), "__name__"):  # JAX's random keys
        return (dtype.type.__name__,)
    if hasattr(dtype, "as_numpy_dtype"):  # TensorFlow
        return (dtype.as_numpy_dtype.__name__,)
    return (dtype if isinstance(dtype, str) else repr(dtype).rpartition(".")[2],)


@lru_cache(maxsize=256)
def _numpy_names(dtype: np.dtype[Any], scalar_name: str) -> tuple[str, ...]:
    # C's `long long` is an int64 too, although its scalar class has another name.
    return (str(dtype),) if dtype.names else (dtype.name, scalar_name)


def shape_of(value: object) -> Shape | None:
    shape = getattr(value, "shape", None)
    try:
        return None if shape is None else tuple(shape)
    except TypeError:  # the class `ndarray` has a `shape` too
        return None
