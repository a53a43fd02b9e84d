"""Stand-ins for what holds arrays by name: pickles, .npz, .mat and HDF5 files, loaders' results."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from shapecheck.drivers.data.examples import Array, Examples, is_test, role_of
from shapecheck.drivers.data.supply import Supply, file_name

_CLASS_NAMES = re.compile(r"classes|names", re.IGNORECASE)
_USUAL_KEYS = ("x_train", "y_train", "x_test", "y_test")
_CIFAR_BATCH, _SHORT_BATCH = 10_000, 1200  # examples; programs join five batches


class Container(dict[Any, Any]):
    """Has whichever key the program asks for, and fills it by the key's name."""

    def __init__(self, supply: Supply, name: str, flat: bool, matrices: bool = False) -> None:
        self._supply, self._name, self._flat, self._matrices = supply, name, flat, matrices

    def __missing__(self, key: Any) -> Any:
        if isinstance(key, int) and re.search("train|test", self._name):
            return _pair(self._supply.examples(self._name))[key]
        if isinstance(key, int):
            return _pair(self._supply.examples(self._name, test=key > 0))
        word = key.decode() if isinstance(key, bytes) else key
        examples = self._supply.examples(self._name, is_test(word) or None)
        if "_batch" in self._name:
            # Whole batches take seconds and gigabytes, so the rest of the program is tried first.
            supply = self._supply
            is_whole = supply.variant > 0 and _CIFAR_BATCH in supply.clues.fixed_counts
            is_whole &= supply.is_for_entry
            examples = examples.resized(_CIFAR_BATCH) if is_whole else examples.first(_SHORT_BATCH)
        self[key] = self._value(word, examples)
        return self[key]

    def _value(self, word: str, examples: Examples) -> Any:
        if _CLASS_NAMES.search(word):
            return np.array([f"class {n}".encode() for n in range(examples.data_set.classes)])
        is_labels = role_of(word) == "labels"
        if self._matrices:  # MATLAB has no vectors, and its MNIST has an example in each column
            matrix = examples.labels()[:, None] if is_labels else examples.inputs()
            return matrix.T if ("original" in self._name) != examples.other_layout else matrix
        if is_labels:
            return examples.labels().tolist() if "_batch" in self._name else examples.labels()
        return examples.inputs() if self._flat != examples.other_layout else examples.images()

    def get(self, key: Any, default: Any = None) -> Any:
        return self[key]

    @property
    def files(self) -> list[str]:
        return list(self or _USUAL_KEYS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        """Nothing is open."""

    close = __exit__


def array_named(word: str, examples: Examples) -> Array:
    """Return the array that a variable or file of this name would hold."""
    if role_of(word) == "labels":
        return examples.one_hot() if examples.other_layout else examples.labels()
    return examples.inputs()


def unpickled(supply: Supply, name: str, has_bytes: bool = False) -> Any:
    """Return what the running statement seems to expect of a pickle, or of an unknown loader."""
    target = supply.assignment_target()
    if isinstance(target, ast.Tuple | ast.List):
        return _shaped_like(target, supply, name)
    if role_of(file_name(name).partition(".")[0]) != "both":
        return array_named(file_name(name), supply.examples(name))
    if name.endswith("mnist.pkl.gz"):
        return tuple(pairs(supply, name))
    examples = supply.examples(name)
    match supply.clues.use_of(getattr(target, "id", "")):
        case "pairs":
            return list(zip(*_pair(examples), strict=True))
        case "rows":
            return np.column_stack(_pair(examples)[:: -1 if examples.other_layout else 1])
    if examples.other_layout and "_batch" not in name:
        return _pair(examples)
    container = Container(supply, name, flat=True)
    for key in ("data", "labels") if "_batch" in name else ():  # for programs that loop over it
        container.get(key.encode() if has_bytes else key)
    return container


def _shaped_like(target: ast.expr, supply: Supply, name: str) -> Any:
    if isinstance(target, ast.Tuple | ast.List):
        return tuple(_shaped_like(part, supply, name) for part in target.elts)
    word = ast.unparse(target).removeprefix("self.")
    examples = supply.examples(name, is_test(word) or None)
    if _CLASS_NAMES.search(word):
        return Container(supply, name, flat=True)[word]
    if role_of(word) == "both" and word != "data":
        return _pair(examples)
    return _scaled(examples) if role_of(word) != "labels" else array_named(word, examples)


def _scaled(examples: Examples) -> Array:
    return examples.inputs().astype(np.float32) / np.float32(examples.data_set.brightest + 1)


def _pair(examples: Examples) -> tuple[Array, Array]:
    return _scaled(examples), examples.labels()


def pairs(supply: Supply, name: str) -> Iterator[tuple[Array, Array]]:
    """Yield the training, validation and test examples, as Nielsen's mnist.pkl.gz holds them."""
    for test in (False, True, True):
        yield _pair(supply.examples(name, test))
