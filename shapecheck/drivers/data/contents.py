"""The bytes of a stand-in file."""

from __future__ import annotations

import math
import re
import struct
from pathlib import Path
from typing import Any, Literal

import numpy as np

from shapecheck.drivers.data import tables
from shapecheck.drivers.data.clues import Clues
from shapecheck.drivers.data.examples import Examples, role_of
from shapecheck.drivers.folders import real_open

Format = Literal["table", "text", "idx", "image", "container"]

# A container, such as a pickle, holds only this and a name. Its reader makes up the rest, since
# only the program's own questions tell which keys it should have.
MARK = b"stand-in for "
_MOST_CELLS = 4_000_000  # in a table that the program reads line by line
_FORMATS: dict[Format, str] = {
    "idx": r"ubyte|idx[13]",
    "image": r"\.(png|jpe?g|bmp|gif|pgm|tiff?)$",
    "table": r"\.(csv|tsv|data|dat|train|test|tra|tes)$",
    "container": r"\.(pkl|pickle|p|np[yz]|h5|hdf5|mat|zip|tar|tgz)$|_batch|batches",
}
_WORDS = "the a cat dog bird sat ran flew on under over mat tree hill and then it was good bad"


def format_of(name: str, clues: Clues, is_binary: bool, other_layout: bool) -> Format:
    """Return the likeliest format of a file, for a reader that takes any."""
    name = name.lower().removesuffix(".gz")
    for found, pattern in _FORMATS.items():
        if re.search(pattern, name):
            return found
    if is_binary and not name.endswith(".txt"):
        return "container" if "pickle" in clues.words or role_of(name) == "both" else "idx"
    is_prose = not clues.delimiter or re.search(r"vocab|char|word|token|corpus", clues.words)
    return "text" if bool(is_prose) != other_layout else "table"


def content(
    name: str, format: Format, examples: Examples, clues: Clues, layout: tables.TableFormat
) -> bytes:
    """Return the uncompressed bytes of the file called `name`."""
    role = role_of(name.rpartition(".")[0] or name)
    match format:
        case "table":
            if examples.data_set.name == "Kaggle's digits" and name.startswith("test"):
                role = role if examples.other_layout else "inputs"
            shorter = examples.first(_MOST_CELLS // examples.data_set.features)
            return tables.table(shorter, role, clues, layout).encode()
        case "idx":
            array = examples.labels() if role_of(name) == "labels" else examples.images()
            header = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape)
            return header + array.astype(np.uint8).tobytes()
        case "image":
            return _image(name, examples)
        case "text":
            return _text(examples.seed, is_list=bool(re.search("name|dino|word", name.lower())))
    return MARK + name.encode()


def marked_name(source: Any) -> str | None:
    """Return the name in a stand-in container, given its path or open file, or else None."""
    if isinstance(source, Path):
        with real_open(source, "rb") as file:
            return marked_name(file)
    stream = getattr(source, "buffer", source)  # Python 2 opened pickles as text
    head = stream.peek(1000) if hasattr(stream, "peek") else b""
    return head.removeprefix(MARK).decode() if head.startswith(MARK) else None


def _image(name: str, examples: Examples) -> bytes:
    """Return a picture in the Netpbm format, which readers recognise whatever the file's suffix."""
    shape = examples.data_set.shape
    if len(shape) == 1:
        sides = [(math.isqrt(shape[0] // 3),) * 2 + (3,), (math.isqrt(shape[0]),) * 2]
        shape = next((s for s in sides if math.prod(s) == shape[0] >= 64), (32, 32, 3))
    pixels = np.random.default_rng([examples.seed, *name.encode()]).integers(0, 256, shape)
    header = f"P{5 if len(shape) == 2 else 6} {shape[1]} {shape[0]} 255\n"
    return header.encode() + pixels.astype(np.uint8).tobytes()


def _text(seed: int, is_list: bool) -> bytes:
    generator = np.random.default_rng(seed)
    if is_list:  # of names, in which programs count on all 26 letters
        letters = list("abcdefghijklmnopqrstuvwxyz")
        lines = ["".join(generator.choice(letters, 4 + n % 5)) for n in range(200)]
    else:
        lines = [" ".join(generator.choice(_WORDS.split(), 8)) + "." for _ in range(100)]
    return "\n".join(lines).encode() + b"\n"
