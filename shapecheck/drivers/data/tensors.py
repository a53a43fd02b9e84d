"""Just enough of torch and torchvision to hand images over to NumPy."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from shapecheck.drivers.data.examples import Array, Examples
from shapecheck.source.placeholders import MissingPackage


class Tensor:
    def __init__(self, array: Any) -> None:
        self._array = np.asarray(array)
        self.shape = self._array.shape

    def numpy(self) -> Array:
        return self._array

    def __array__(self, dtype: Any = None, copy: object = None) -> Array:
        return np.array(self._array, dtype)

    def __len__(self) -> int:
        return len(self._array)

    def __getitem__(self, index: Any) -> Tensor:
        return Tensor(self._array[index])

    def __truediv__(self, divisor: float) -> Tensor:
        return Tensor(self._array / divisor)

    def reshape(self, *shape: Any) -> Tensor:
        return Tensor(self._array.reshape(*shape))

    view = reshape

    def size(self, axis: int | None = None) -> Any:
        return self.shape if axis is None else self.shape[axis]

    def float(self) -> Tensor:
        return Tensor(self._array.astype(np.float32))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        raise MissingPackage("the code needs torch, which is not installed", name="torch")


class TorchImages:
    """A data set of torchvision's. Any transform is taken to be `ToTensor`."""

    def __init__(self, examples: Examples, tensor: Callable[[Array], Any], transform: Any) -> None:
        self._images, self._labels = examples.images(), examples.labels()
        self._tensor, self._transform = tensor, transform
        is_grey = self._images.ndim == 3
        self.data = self.train_data = self.test_data = (
            tensor(self._images) if is_grey else self._images
        )
        self.targets = self.train_labels = self.test_labels = tensor(self._labels)
        self.classes = [str(n) for n in range(examples.data_set.classes)]

    def __len__(self) -> int:
        return len(self._labels)

    def __getitem__(self, index: int) -> tuple[Any, int]:
        image = self._images[index]
        if self._transform is not None:
            image = self._tensor(np.atleast_3d(image).transpose(2, 0, 1) / np.float32(255))
        return image, int(self._labels[index])


class DataLoader:
    def __init__(self, dataset: Any, batch_size: int = 1, *args: Any, **kwargs: Any) -> None:
        self.dataset, self.batch_size = dataset, batch_size
        self._starts = range(0, len(dataset), batch_size)

    def __len__(self) -> int:
        return len(self._starts)

    def __iter__(self) -> Iterator[list[Tensor]]:
        for start in self._starts:
            rows = range(len(self.dataset))[start : start + self.batch_size]
            yield [Tensor(part) for part in zip(*(self.dataset[n] for n in rows), strict=True)]


def _transform(*args: Any, **kwargs: Any) -> Callable[[Any], Any]:
    return lambda image: image


REPLACEMENTS: dict[str, Any] = {
    "torch.utils.data.DataLoader": DataLoader,
    **{
        f"torchvision.transforms.{n}": _transform
        for n in ("Compose", "ToTensor", "Normalize", "Lambda")
    },
}
