"""Find each tensor's gradient in whatever the gradient function returned."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from shapecheck.findings import Shape
from shapecheck.gradients.layout import FlatTensor, Path, Vector, VectorLayout, children, path_text

# The plain key comes last, since one dict may hold both W1 and dW1.
_KEY_FORMS = ("d{}", "d_{}", "grad_{}", "grad{}", "{}_grad", "nabla_{}", "g{}", "{}")


@dataclass
class ClaimedGradient:
    """The claimed gradient at one point. A tensor that is absent or misshapen holds zeros."""

    flat: Vector
    paths: list[Path]  # where each tensor's gradient was found
    missing: set[int] = field(default_factory=set)
    misshapen: dict[int, Shape] = field(default_factory=dict)
    rounding: float = 0.0  # the machine epsilon of its coarsest dtype, if coarser than float64
    returned: Any = None

    def name(self, index: int, tensor: FlatTensor) -> str:
        """Return its name as the user writes it: db2, layers[0].dW, gradient[1]."""
        path = list(self.paths[index])
        if path == list(tensor.path) and tensor.key:
            last = max(place for place, step in enumerate(path) if isinstance(step, str))
            path[last] = "d" + path[last]
        return path_text(tuple(path), "gradient")


def _step(node: Any, key: Any, siblings: dict[Any, int]) -> tuple[Any, Any]:
    """Return the key under which `node` holds the gradient for `key`, and that gradient or None."""
    items = node if type(node) is dict else children(node)
    if items is None:
        return key, None
    if not isinstance(key, str):
        return key, items[key] if key in items else _by_place(node, key, siblings)
    # Where both x and dx are parameters, dx is no name for the gradient of x.
    for form in _KEY_FORMS:
        name = form.format(key)
        if name in items and (name == key or name not in siblings):
            return name, items[name]
    for name in items:
        if str(name).lower() == "d" + key.lower() and str(name)[1:] not in siblings:
            return name, items[name]
    return key, _by_place(node, key, siblings)


def _by_place(node: Any, key: Any, siblings: dict[Any, int]) -> Any:
    """Return the item in the key's place, where a tuple such as (dW, db) answers a dict."""
    if type(node) in (list, tuple) and len(node) == len(siblings):
        return node[siblings[key]]
    return None


def _numbers(value: Any) -> np.ndarray | None:
    if hasattr(value, "filled") and isinstance(value, np.ma.MaskedArray):  # np.ma loads slowly
        value = value.filled(0)  # as sums treat a masked entry
    try:
        array = np.asarray(value)
    except ValueError:  # a ragged list
        return None
    return array if array.dtype.kind in "fiub" else None


class GradientReader:
    def __init__(self, layout: VectorLayout) -> None:
        self._layout = layout
        self._siblings: dict[Path, dict[Any, int]] = {}  # each container's keys, with their places
        for tensor in layout.tensors:
            for depth, key in enumerate(tensor.path):
                keys = self._siblings.setdefault(tensor.path[:depth], {})
                keys.setdefault(key, len(keys))

    def _find(self, node: Any, path: Path) -> tuple[Path, Any]:
        found = []
        for depth, key in enumerate(path):
            if isinstance(node, np.ndarray) and node.ndim and node.dtype != object:
                node = list(node)  # np.array([da, db]) for the parameters (a, b)
            name, node = _step(node, key, self._siblings[path[:depth]])
            found.append(name)
        return tuple(found), node

    def read(self, returned: Any) -> ClaimedGradient:
        gradient = ClaimedGradient(np.zeros(self._layout.size), [], returned=returned)
        for index, tensor in enumerate(self._layout.tensors):
            path, value = self._find(returned, tensor.path)
            gradient.paths.append(path)
            array = _numbers(value)
            if array is None:
                gradient.missing.add(index)
            elif array.shape != tensor.shape and not array.size == tensor.size == 1:
                gradient.misshapen[index] = array.shape
            else:
                gradient.flat[tensor.span] = array.ravel()
                if array.itemsize < 8 and array.dtype.kind == "f":
                    gradient.rounding = max(gradient.rounding, float(np.finfo(array.dtype).eps))
        return gradient
