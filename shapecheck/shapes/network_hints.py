"""Hints for a whole network: `Parameters`, `Gradients` and `Caches`."""

from enum import Enum
from typing import Annotated, Any, TypeAlias

from numpy import ndarray


class Part(Enum):
    PARAMETERS = "Parameters"
    GRADIENTS = "Gradients"
    CACHES = "Caches"


Parameters: TypeAlias = Annotated[dict[str, ndarray], Part.PARAMETERS]
Gradients: TypeAlias = Annotated[dict[str, ndarray], Part.GRADIENTS]
Caches: TypeAlias = Annotated[list[Any], Part.CACHES]
