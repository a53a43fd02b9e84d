"""Readers of pictures, and stand-ins for missing folders of them."""

from __future__ import annotations

import glob
import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from shapecheck.drivers.data.readers import is_path
from shapecheck.drivers.data.supply import Supply
from shapecheck.drivers.libraries import Libraries
from shapecheck.source.packages import is_installed
from shapecheck.source.placeholders import Inert

_PICTURES = 12  # in each stand-in folder
_SUFFIX = re.compile(r"\.(png|jpe?g|bmp|pgm)\b")
_GREY, _COLOUR, _UNCHANGED = 0, 1, -1  # OpenCV's flags


class Images:
    def __init__(self, supply: Supply, libraries: Libraries) -> None:
        self._supply, self._libraries = supply, libraries

    def replacements(self) -> dict[str, Any]:
        readers = (
            "imageio",
            "imageio.v2",
            "imageio.v3",
            "skimage.io",
            "scipy.ndimage",
            "scipy.misc",
        )
        windows = ("imshow", "waitKey", "namedWindow", "destroyAllWindows", "imwrite")
        found = {
            **{f"{module}.imread": self._array for module in readers},
            **{f"cv2.{name}": Inert(name) for name in windows},
            "matplotlib.pyplot.imread": self._as_matplotlib,
            "matplotlib.image.imread": self._as_matplotlib,
            "PIL.Image.open": self._open,
            "cv2.imread": self._as_opencv,
            "cv2.IMREAD_GRAYSCALE": _GREY,
            "cv2.IMREAD_COLOR": _COLOUR,
            "cv2.IMREAD_UNCHANGED": _UNCHANGED,
            "os.listdir": self._listdir,
            "glob.glob": self._glob,
        }
        return found if is_installed("cv2") else found | {"cv2.resize": self._resized}

    def _file(self, path: Any) -> Any:
        return self._supply.readable(path, "image") if is_path(path) else path

    def _open(self, fp: Any, *args: Any, **kwargs: Any) -> Any:
        image = self._libraries.real("PIL.Image").open(self._file(fp), *args, **kwargs)
        image.show = Inert("show")
        return image

    def _array(self, path: Any, *args: Any, **options: Any) -> Any:
        is_grey = options.get("flatten") or options.get("as_gray")
        mode = "F" if is_grey else options.get("mode")
        return np.array(self._open(path).convert(mode) if mode else self._open(path))

    def _as_matplotlib(self, fname: Any, format: str | None = None) -> Any:
        pixels = self._array(fname)
        return np.divide(pixels, 255, dtype=np.float32) if str(fname).endswith(".png") else pixels

    def _as_opencv(self, filename: Any, flags: int = _COLOUR) -> Any:
        if is_installed("cv2"):
            return self._libraries.real("cv2").imread(os.fspath(self._file(filename)), flags)
        pixels = self._array(filename, mode={_GREY: "L", _COLOUR: "RGB"}.get(flags))
        return pixels[..., ::-1].copy() if pixels.ndim == 3 else pixels  # blue comes first

    def _resized(self, src: Any, dsize: tuple[int, int], *args: Any, **kwargs: Any) -> Any:
        self._supply.record("cv2", "a simpler resize", is_data=False)
        rows, columns = (
            np.arange(n) * old // n for n, old in zip(dsize[::-1], src.shape, strict=False)
        )
        return src[rows][:, columns]

    def _listdir(self, path: Any = ".") -> list[str]:
        clues = self._supply.clues
        if self._supply.folders.for_reading(path) or not clues.calls("imread", "open", "load_img"):
            return os.listdir(path)  # noqa: PTH208
        # With one listing inside another, the outer one is of the classes' folders.
        if clues.lists_folders_in_folders and not Path(path).name.isdigit():
            return [str(n) for n in range(self._supply.examples(str(path)).data_set.classes)]
        suffix = _SUFFIX.search(clues.words)
        return [f"{n}{suffix[0] if suffix else '.png'}" for n in range(_PICTURES)]

    def _glob(self, pathname: Any, **kwargs: Any) -> list[str]:
        pattern = os.fspath(pathname)
        found = sorted(glob.glob(pattern, **kwargs))  # noqa: PTH207
        if found or not _SUFFIX.search(pattern):
            return found
        return [re.sub(r"\*+|\?", str(n), pattern) for n in range(_PICTURES)]
