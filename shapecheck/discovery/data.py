"""Examples of our own, and the forms in which learners' code expects them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

EXAMPLES = 11  # a prime that is no layer's size, and enough to show each of ten classes


class Batch(NamedTuple):
    """Examples as columns. Y is one-hot, or a single row of 0 and 1."""

    X: np.ndarray
    Y: np.ndarray

    @property
    def m(self) -> int:
        return int(self.X.shape[1])

    def take(self, columns: Any) -> "Batch":
        return Batch(self.X[:, columns], self.Y[:, columns])

    def relabelled(self) -> "Batch":
        return Batch(self.X, 1 - self.Y if len(self.Y) == 1 else np.roll(self.Y, 1, axis=0))


def make_batch(n_x: int, n_y: int, m: int, rng: np.random.Generator) -> Batch:
    # The highest class comes first, since code often takes the number of classes from Y.max().
    classes = max(n_y, 2)
    labels = (-1 - np.arange(m)) % classes
    labels[classes:] = rng.integers(classes, size=len(labels[classes:]))
    Y = np.eye(classes)[:, labels][-n_y:]
    return Batch(rng.standard_normal((n_x, m)), Y)


class Layout(NamedTuple):
    description: str
    arrange: Callable[[np.ndarray], Any]  # from columns
    single: bool = False  # it holds one example


LAYOUTS = {
    "columns": Layout("examples as columns", lambda a: a),
    "rows": Layout("examples as rows", lambda a: a.T),
    "stacked columns": Layout("a column for each example", lambda a: a.T[:, :, None]),
    "stacked rows": Layout("a row for each example", lambda a: a.T[:, None, :]),
    "column": Layout("one column at a time", lambda a: a, single=True),
    "flat": Layout("one example at a time", lambda a: a[:, 0], single=True),
    "row": Layout("one row at a time", lambda a: a.T, single=True),
}
# Each turns the index of each example's class into labels.
_INDICES: dict[str, Callable[[np.ndarray], Any]] = {
    "indices": lambda index: index,
    "row of indices": lambda index: index[None, :],
    "column of indices": lambda index: index[:, None],
    "index": lambda index: index[0],
}


@dataclass(frozen=True)
class Form:
    """One guess at how the code wants its examples, and at their sizes."""

    inputs: str  # a key of LAYOUTS
    labels: str  # a key of LAYOUTS or of _INDICES
    n_x: int
    n_y: int
    lambd: float = 0.7  # L2 is switched on, since a mistake in it does not show at its default

    @property
    def single(self) -> bool:
        return LAYOUTS[self.inputs].single

    @property
    def by_column(self) -> bool:
        return self.inputs in ("columns", "column")

    def X(self, batch: Batch) -> Any:
        return LAYOUTS[self.inputs].arrange(batch.X).copy()

    def Y(self, batch: Batch) -> Any:
        if self.labels in LAYOUTS:
            return LAYOUTS[self.labels].arrange(batch.Y).copy()
        index = batch.Y.argmax(axis=0) if self.n_y > 1 else batch.Y[0].astype(int)
        return _INDICES[self.labels](index)

    def data(self, batch: Batch) -> dict[str, Any]:
        """The value for each role that a name may have."""
        X, Y = self.X(batch), self.Y(batch)
        pairs = (
            [(X, Y)]
            if self.single or "columns" in (self.inputs, self.labels)
            else list(zip(X, Y, strict=True))
        )
        sizes = {"m": batch.m, "batch_size": batch.m, "n_x": self.n_x, "n_y": self.n_y}
        return {"X": X, "Y": Y, "pairs": pairs, "lambd": self.lambd, **sizes}

    def columns(self, output: np.ndarray, m: int) -> np.ndarray | None:
        """An output with its examples as columns, or None if that is not what it can be."""
        if output.size != self.n_y * m:
            return None
        if m == 1 or self.n_y == 1 or output.ndim == 1:
            return output.reshape(m, self.n_y).T
        squeezed = output.squeeze()
        if squeezed.shape == (self.n_y, m):
            return squeezed
        return squeezed.T if squeezed.shape == (m, self.n_y) else None

    def __str__(self) -> str:
        labels = "" if self.labels in LAYOUTS or self.n_y == 1 else ", with integer labels"
        return LAYOUTS[self.inputs].description + labels


def forms(n_x: int, n_y: int, layouts: list[str]) -> list[Form]:
    """The likeliest first: labels laid out like the inputs, then class indices."""
    found = []
    for inputs in layouts:
        others = {
            "columns": ["indices", "row of indices", "rows"],
            "rows": ["indices", "column of indices", "columns"],
            "stacked columns": ["indices", "rows"],
            "stacked rows": ["indices", "rows"],
        }.get(inputs, ["flat", "index"])
        found += [Form(inputs, labels, n_x, n_y) for labels in dict.fromkeys([inputs, *others])]
    return found
