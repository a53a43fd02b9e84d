"""Functions that read files: each reads the real file if it can, and a stand-in if not."""

from __future__ import annotations

import gzip
import os
import pickle
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from shapecheck.drivers.data import containers, contents
from shapecheck.drivers.data.caching import remembered
from shapecheck.drivers.data.containers import Container
from shapecheck.drivers.data.examples import DISTINCT
from shapecheck.drivers.data.supply import Supply, file_name
from shapecheck.drivers.data.tables import TableFormat
from shapecheck.drivers.folders import real_open
from shapecheck.drivers.libraries import Libraries
from shapecheck.drivers.patching import patched

_READING_SECONDS = 60.0  # a library's time on a large file is not charged to the learner's line
_LARGE = 5_000_000  # numbers in a table
_LARGE_FILE = 10_000_000  # bytes


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


class Readers:
    def __init__(self, supply: Supply, libraries: Libraries) -> None:
        self._supply, self._libraries = supply, libraries

    def replacements(self) -> dict[str, Any]:
        return {
            **{
                f"os.path.{t.__name__}": partial(self._exists, t)
                for t in (os.path.exists, os.path.isfile, os.path.isdir)
            },
            "io.open": self.open,
            "codecs.open": lambda path, mode="r", encoding=None, *_, **__: self.open(
                path, mode, encoding=encoding
            ),
            "gzip.open": partial(self._gzip, gzip.open),
            "gzip.GzipFile": partial(self._gzip, gzip.GzipFile),
            "pickle.load": self._unpickle,
            "pickle.loads": self._unpickle_bytes,
            "pickle._Unpickler": self._unpickler,
            "numpy.load": self._load,
            "numpy.fromfile": self._fromfile,
            "numpy.loadtxt": partial(self._numpy_text, np.loadtxt),
            "numpy.genfromtxt": partial(self._numpy_text, np.genfromtxt),
            "pandas.read_csv": partial(self._pandas, "read_csv"),
            "pandas.read_table": partial(self._pandas, "read_table"),
            "pandas.read_excel": partial(self._pandas, "read_excel"),
            "seaborn.load_dataset": lambda name, **_: self._pandas("read_csv", f"{name}.csv"),
            "h5py.File": self._hdf5,
            "scipy.io.loadmat": self._matlab,
        }

    def entered(self) -> AbstractContextManager[None]:
        """Let `Path.open`, and with it `read_text` and `read_bytes`, find stand-ins too."""
        real_path_open, real_exists = Path.open, Path.exists

        def is_programs(path: Path) -> bool:
            return not path.is_absolute() or self._supply.folders.is_written(path)

        def open_path(path: Path, *args: Any, **kwargs: Any) -> Any:
            return (self.open if is_programs(path) else real_path_open)(path, *args, **kwargs)

        def exists(path: Path, **options: Any) -> bool:
            return real_exists(path, **options) or (
                is_programs(path) and self._supply.is_required(path)
            )

        return patched(Path, open=open_path, exists=exists)

    def _exists(self, test: Callable[[Any], bool], path: Any) -> bool:
        return test(path) or (is_path(path) and self._supply.is_required(path))

    def open(self, file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        if is_path(file) and not set(mode) & set("wxa+"):
            found = self._supply.readable(file, is_binary="b" in mode)
            return real_open(found, mode, *args, **kwargs)
        return self._supply.folders.open(file, mode, *args, **kwargs)

    def _gzip(self, opener: Callable[..., Any], filename: Any = None, *args: Any, **kw: Any) -> Any:
        mode = (args[0] if args else kw.get("mode")) or "r"
        if is_path(filename) and "r" in mode:
            found = self._supply.real_file(filename)
            if not found or contents.marked_name(found):
                found = self._supply.file(filename, is_binary="t" not in mode, compress=True)
            filename = found
        return opener(filename, *args, **kw)

    def _container(self, source: Any) -> tuple[Any, str | None]:
        """Return the file to read, and its name if it is a stand-in."""
        if is_path(source):
            source = self._supply.readable(source, "container")
        return source, contents.marked_name(source)

    def _unpickle(self, file: Any, **kwargs: Any) -> Any:
        if name := contents.marked_name(file):
            return containers.unpickled(self._supply, name, kwargs.get("encoding") == "bytes")
        return pickle.load(getattr(file, "buffer", file), **{"encoding": "latin1", **kwargs})

    def _unpickler(self, file: Any, **kwargs: Any) -> Any:
        return SimpleNamespace(load=partial(self._unpickle, file, **kwargs))

    def _unpickle_bytes(self, data: bytes, **kwargs: Any) -> Any:
        if data.startswith(contents.MARK):
            return containers.unpickled(self._supply, data.removeprefix(contents.MARK).decode())
        return pickle.loads(data, **kwargs)

    def _load(self, file: Any, *args: Any, **kwargs: Any) -> Any:
        source, name = self._container(file)
        if name is None:
            return np.load(source, *args, **kwargs)
        if name.endswith(".npy"):
            return containers.array_named(name.removesuffix(".npy"), self._supply.examples(name))
        return Container(self._supply, name, flat=False)

    def _fromfile(self, file: Any, *args: Any, **kwargs: Any) -> Any:
        if is_path(file):
            file = self._supply.readable(file, "idx")
        return np.fromfile(file, *args, **kwargs)

    def _hdf5(self, name: Any, mode: str = "r", **kwargs: Any) -> Any:
        source, folders = name, self._supply.folders
        if mode == "r":
            source, stand_in = self._container(name)
            if stand_in:
                return Container(self._supply, stand_in, flat=False)
        elif is_path(name):
            source = folders.for_writing(name) if mode == "w" else folders.for_changing(name)
        return self._libraries.real("h5py").File(source, mode, **kwargs)

    def _matlab(self, file_name: Any, *args: Any, **kwargs: Any) -> Any:
        if is_path(file_name) and not Path(file_name).suffix:
            file_name = f"{file_name}.mat"
        source, name = self._container(file_name)
        if name:
            return Container(self._supply, name, flat=True, matrices=True)
        return self._libraries.real("scipy.io").loadmat(source, *args, **kwargs)

    def _numpy_text(self, read: Callable[..., Any], fname: Any, *args: Any, **kwargs: Any) -> Any:
        if not is_path(fname):
            return read(fname, *args, **kwargs)
        if found := self._supply.real_file(fname):
            return self._read_once(
                read, found, args, self._fewer(fname, found, "max_rows") | kwargs
            )
        layout = TableFormat(
            kwargs.get("delimiter") or " ",
            header=kwargs.get("skiprows", 0)
            + kwargs.get("skip_header", 0)
            + (kwargs.get("names") is True),
            width=_width(kwargs.get("usecols")),
            is_numeric=kwargs.get("dtype", float) not in (str, "str", object, None)
            and "converters" not in kwargs,
            rows=DISTINCT,
        )
        table = self._read_once(read, self._supply.file(fname, "table", layout), args, kwargs)
        axis = -1 if kwargs.get("unpack") else 0
        return table.take(self._repeats(fname, table.shape[axis], kwargs.get("max_rows")), axis)

    def _pandas(self, reader: str, filepath_or_buffer: Any, *args: Any, **kwargs: Any) -> Any:
        path, pandas = filepath_or_buffer, self._libraries.real("pandas")
        if kwargs.pop("delim_whitespace", False):  # removed in pandas 3
            kwargs["sep"] = r"\s+"
        if not is_path(path):
            return getattr(pandas, reader)(path, *args, **kwargs)
        if found := self._supply.real_file(path):
            return self._read_once(
                getattr(pandas, reader), found, args, self._fewer(path, found, "nrows") | kwargs
            )
        kept = ("header", "names", "usecols", "index_col", "dtype", "converters", "parse_dates")
        options = {key: value for key, value in kwargs.items() if key in kept}
        file = self._supply.file(path, "table", _frame_layout(options))
        frame = self._read_once(pandas.read_csv, file, (), options)
        rows = self._repeats(path, len(frame), kwargs.get("nrows"))
        if len(rows) * frame.shape[1] > _LARGE and set(frame.dtypes) == {np.dtype(int)}:
            frame = frame.astype(np.int16)  # pixels, of which programs keep several copies
        frame = frame.iloc[rows]
        return frame if kwargs.get("index_col") is not None else frame.reset_index(drop=True)

    def _fewer(self, path: Any, found: Path, option: str) -> dict[str, int]:
        """Return the option that reads only the start of a large real table, in later variants."""
        if found.stat().st_size < _LARGE_FILE:
            return {}
        self._supply.forms = max(self._supply.forms, 2)
        if not self._supply.variant:
            return {}
        rows = self._supply.examples(os.fspath(path)).rows
        self._supply.record(
            self._supply.folders.shown(path),
            f"its first {rows} rows",
            reason="is large",
            is_lacking=False,
        )
        return {option: rows}

    def _repeats(self, path: Any, length: int, most: int | None) -> Any:
        """Return the row numbers that stretch a short stand-in table to its full length."""
        rows = self._supply.examples(os.fspath(path)).rows
        return np.arange(min(rows, most or rows)) % length

    def _read_once(
        self, read: Callable[..., Any], path: Path, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        with self._libraries.steps.step(f"read {file_name(path)}", _READING_SECONDS):
            if self._supply.folders.is_written(path):
                return read(path, *args, **kwargs)
            return remembered(read, path, args, kwargs)


def _width(columns: Any) -> int:
    numbers = [
        n for n in np.ravel(columns if columns is not None else []).tolist() if type(n) is int
    ]
    return max(numbers, default=-1) + 1


def _frame_layout(options: dict[str, Any]) -> TableFormat:
    names = options.get("names")
    header = options.get("header", None if names is not None else 0)
    asked = [options.get("index_col"), *(options.get("usecols") or ())]
    return TableFormat(
        ",",
        header=header + 1 if isinstance(header, int) else 0,
        width=len(names) if names is not None else 0,
        names=tuple(name for name in asked if isinstance(name, str)),
        rows=DISTINCT,
    )
