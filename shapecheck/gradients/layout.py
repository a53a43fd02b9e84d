"""Nested parameters as one flat vector, and back."""

import copy
import dataclasses
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shapecheck.findings import Shape, UsageError

Vector = NDArray[np.float64]
Path = tuple[Any, ...]
_Builder = Callable[[Vector], Any]

WEIGHT_NAME = re.compile(r"(?i)(w|b|weights?|bias(es)?|gamma|beta|kernel|theta)(_\w+|\d*)$")
_MAX_DEPTH = 32


class FlatTensor(NamedTuple):
    path: Path  # the keys, field names and indices that lead to it
    shape: Shape
    span: slice  # its place in the flat vector
    size: int
    original: Any

    @property
    def key(self) -> str:
        """Return the innermost name on its path."""
        return next((step for step in reversed(self.path) if isinstance(step, str)), "")

    @property
    def is_vector(self) -> bool:
        """Return whether it is like a bias: of shape (n,), (n, 1) or (1, n)."""
        return self.size == max(self.shape, default=1)

    @property
    def name(self) -> str:
        return path_text(self.path, "parameters")


def path_text(path: Path, root: str) -> str:
    text = "".join(f".{step}" if isinstance(step, str) else f"[{step!r}]" for step in path)
    return text[1:] if text.startswith(".") else root + text


def children(node: Any) -> dict[Any, Any] | None:
    """Return what a container holds, by key, field or index; None for anything else."""
    if isinstance(node, np.ndarray):
        return dict(enumerate(node)) if node.dtype == object and node.ndim == 1 else None
    if isinstance(node, Mapping):
        return dict(node)
    if isinstance(node, list | tuple):
        return dict(zip(getattr(node, "_fields", range(len(node))), node, strict=True))
    if isinstance(node, SimpleNamespace):
        return dict(vars(node))
    if dataclasses.is_dataclass(node) and not isinstance(node, type):
        return {f.name: getattr(node, f.name, None) for f in dataclasses.fields(node)}
    return None


def _fill(container: Any, items: Mapping[Any, Any]) -> Any:
    put = type(container).__setitem__ if hasattr(container, "__setitem__") else object.__setattr__
    for key, item in items.items():
        put(container, key, item)
    return container


def _remake(like: Any, items: dict[Any, Any]) -> Any:
    if isinstance(like, tuple):
        return getattr(like, "_make", tuple)(items.values())
    if type(like) is dict or (isinstance(like, Mapping) and not hasattr(like, "__setitem__")):
        return items
    return _fill(copy.copy(like), items)


def _is_number(node: Any) -> bool:
    return isinstance(node, int | float | np.integer | np.floating) and not isinstance(node, bool)


def _is_number_list(node: Any) -> bool:
    """Return whether it is a vector or a matrix typed out as a list."""
    if type(node) is not list or not node:
        return False
    if all(map(_is_number, node)):
        return True
    return all(map(_is_number_list, node)) and len({np.shape(row) for row in node}) == 1


def _leaf_builder(node: Any, span: slice, shape: Shape) -> _Builder:
    if isinstance(node, np.matrix):
        return lambda flat: flat[span].reshape(shape).view(np.matrix)
    if isinstance(node, list):
        return lambda flat: flat[span].reshape(shape).tolist()
    if _is_number(node):
        return lambda flat: flat[span.start]
    return lambda flat: flat[span].reshape(shape)


class VectorLayout:
    """Where each tensor lies in a flat float64 vector. Paths in `settings` stay as they are."""

    def __init__(self, parameters: Any, settings: Collection[Path] = ()) -> None:
        self.tensors: list[FlatTensor] = []
        self.size = 0
        self._settings = settings
        self._containers: list[tuple[Any, dict[Any, Any]]] = []
        self.build = self._plan(parameters, ())
        if not self.tensors:
            raise UsageError(
                "parameters must be a NumPy array, or dicts, lists, tuples or dataclasses of "
                f"arrays, but this {type(parameters).__name__} holds no numbers"
            )
        pieces = [np.asarray(tensor.original).ravel() for tensor in self.tensors]
        self.given: Vector = np.concatenate(pieces, dtype=np.float64)
        self.starts = np.array([tensor.span.start for tensor in self.tensors])
        self.sizes = np.array([tensor.size for tensor in self.tensors])

    def _plan(self, node: Any, path: Path) -> _Builder:
        if len(path) > _MAX_DEPTH:
            raise UsageError(f"parameters hold themselves, or nest over {_MAX_DEPTH} deep")
        if path in self._settings:
            return lambda flat: copy.copy(node)
        is_array = isinstance(node, np.ndarray) and node.dtype != object
        if is_array or _is_number(node) or _is_number_list(node):
            return self._plan_tensor(node, path)
        items = children(node)
        if items is None:
            foreign = hasattr(node, "__array__") and not isinstance(node, np.generic)
            if foreign or isinstance(node, complex):
                name, kind = path_text(path, "parameters"), type(node).__name__
                raise UsageError(f"{name} is a {kind}; give a NumPy array of real numbers")
            return lambda flat: node
        self._containers.append((node, items))
        plans = [(key, self._plan(item, (*path, key))) for key, item in items.items()]
        return lambda flat: _remake(node, {key: plan(flat) for key, plan in plans})

    def _plan_tensor(self, node: Any, path: Path) -> _Builder:
        array = np.asarray(node)
        if array.dtype.kind == "c":
            raise UsageError(f"{path_text(path, 'parameters')} is complex; give real numbers")
        if array.dtype.kind not in "fiu" or not array.size:
            return lambda flat: array.copy()
        span = slice(self.size, self.size + array.size)
        self.size = span.stop
        self.tensors.append(FlatTensor(path, array.shape, span, array.size, node))
        return _leaf_builder(node, span, array.shape)

    def norms(self, flat: Vector) -> Vector:
        """Return the length of each tensor's part of a flat vector."""
        return np.sqrt([flat[t.span].dot(flat[t.span]) for t in self.tensors])

    @cached_property
    def usual_scales(self) -> Vector:
        """Return He's scale for each tensor. Its longer side stands for the unknown fan-in."""
        fans = [
            t.size / max(t.shape[0], t.shape[-1]) if len(t.shape) > 2 else max(t.shape, default=1)
            for t in self.tensors
        ]
        return np.sqrt(2 / np.maximum(fans, 3))

    def scales(self, flat: Vector) -> Vector:
        """Return the typical size of each tensor's elements."""
        rms = self.norms(flat) / np.sqrt(self.sizes)
        return np.where(rms > 0, rms, self.usual_scales)

    @cached_property
    def layers(self) -> list[int | None]:
        """Return each tensor's layer: the number in its name, or else its place in a list."""
        paths = [tensor.path for tensor in self.tensors]
        if all(len(path) == 1 and isinstance(path[0], int) for path in paths):
            is_bias = [tensor.is_vector for tensor in self.tensors]
            half = len(paths) // 2
            if len(paths) % 2 == 0 and all(is_bias[1::2]):  # W1, b1, W2, b2
                return [index // 2 + 1 for index in range(len(paths))]
            if len(paths) % 2 == 0 and all(is_bias[half:]):  # W1, W2, b1, b2
                return [index % half + 1 for index in range(len(paths))]
        if all(len(p) == 2 and isinstance(p[0], int) and isinstance(p[1], int) for p in paths):
            biases = [t.is_vector for t in self.tensors if t.path[0] == 1]
            if paths[-1][0] == 1 and all(biases):  # (weights, biases)
                return [path[1] + 1 for path in paths]
        return [_layer_in(path) for path in paths]

    @contextmanager
    def preserved(self) -> Iterator[None]:
        """Restore the originals afterwards, which a function may reach through a global."""
        try:
            yield
        finally:
            for tensor in self.tensors:
                self._restore(tensor)
            for container, items in self._containers:
                now = children(container) or {}
                if any(now.get(key) is not item for key, item in items.items()):
                    _fill(container, items)

    def _restore(self, tensor: FlatTensor) -> None:
        array, before = tensor.original, self.given[tensor.span].reshape(tensor.shape)
        if isinstance(array, np.ndarray) and array.flags.writeable and array.shape == tensor.shape:
            if (array.astype(np.float64, copy=False) != before).any():
                array[...] = before
        elif isinstance(array, list) and array != before.tolist():
            array[:] = before.tolist()


def _layer_in(path: Path) -> int | None:
    for step in path:
        if isinstance(step, int):
            return step + 1
        if digits := re.search(r"\d+", str(step)):
            return int(digits[0])
    return None
