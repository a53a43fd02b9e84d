"""How often `shapecheck check --fix` locates and mends a planted fault, and how soon.

Faults are planted by text substitutions, which know nothing of the table of edits. A file counts
as fixed if its training then gives the same predictions as the correct file's.
"""

import argparse
import json
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.harness import Figure, show
from benchmarks.repair_networks import NETWORKS

SLIPS = [
    (r"\.T\b", ""),
    (r"axis=1", "axis=0"),
    (r"axis=0", "axis=1"),
    (r", keepdims=True", ""),
    (r", axis=\d, keepdims=True", ""),
    (r" / m\b", ""),
    (r" / m\b", " * m"),
    (r"shape\[1\]", "shape[0]"),
    (r"np\.sum", "np.mean"),
    (r" @ ", " * "),
    (r"np\.(?:dot|matmul)\(([\w.]+), ([\w.]+)\)", r"np.dot(\2, \1)"),
    (r" -= ", " += "),
    (r" -= ", " =- "),
    (r" - (lr|learning_rate) ", r" + \1 "),
    (r"(lr|learning_rate) \* ", ""),
    (r"\(1 - ", "(1 + "),
    (r"exp\(-", "exp("),
    (r" > 0", " < 0"),
    (r"maximum", "minimum"),
    (r" \+ (self\.)?b\d?\b", ""),
    (r" \* \(1 - [\w.]+\*\*2\)", ""),
    (r"(?<=\()A1\b(?!,)", "Z1"),
    (r"reversed\((\w+)\)", r"\1"),
    (r"L \+ 1", "L"),
    (r"l - 1\]", "l]"),
    (r"relu_backward\(dA, act", "sigmoid_backward(dA, act"),
]


class Fault(NamedTuple):
    line: int
    text: str


class Result(NamedTuple):
    located: bool
    fixed: bool
    wrong: bool  # every error came with a fix, and yet the predictions differ
    seconds: float


def predictions(code: str) -> np.ndarray | None:
    namespace = {"__name__": "__main__"}
    np.random.seed(0)
    try:
        with np.errstate(all="ignore"):
            exec(code, namespace)
        return np.asarray(namespace["result"], float)
    except Exception:
        return None


def behaves_alike(code: str, correct: str) -> bool:
    found, expected = predictions(code), predictions(correct)
    return np.shape(found) == np.shape(expected) and np.allclose(found, expected, 1e-7, 1e-10)


def planted(code: str, faults: list[Fault]) -> str:
    lines = dict(enumerate(code.split("\n"), 1)) | dict(faults)
    return "\n".join(lines.values())


def faults_of(code: str) -> Iterator[Fault]:
    lines = code.partition("if __name__")[0].split("\n")
    for number, line in enumerate(lines, 1):
        for pattern, slip in SLIPS if line.startswith(" ") else ():
            fault = Fault(number, re.sub(pattern, slip, line, count=1))
            if fault.text != line and not behaves_alike(planted(code, [fault]), code):
                yield fault


def attempt(code: str, faults: list[Fault]) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "net.py")
        path.write_text(planted(code, faults), encoding="utf-8")
        command = [sys.executable, "-m", "shapecheck", "check", str(path), "--fix", "--json", "-"]
        start = time.perf_counter()
        report = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)
        seconds = time.perf_counter() - start
        fixed = behaves_alike(path.read_text(encoding="utf-8"), code)
    errors = [finding for finding in report["findings"] if finding["severity"] == "error"]
    located = {fault.line for fault in faults} <= {error["line"] for error in errors}
    is_offered = bool(errors) and all(error["fix"] for error in errors)
    return Result(located, fixed, is_offered and not fixed, seconds)


def in_different_functions(code: str, faults: list[Fault], rng: random.Random) -> list[Fault]:
    lines = code.split("\n")
    by_function = {
        sum("def " in line for line in lines[: fault.line]): fault
        for fault in rng.sample(faults, len(faults))
    }
    return rng.sample(list(by_function.values()), min(rng.choice([2, 3]), len(by_function)))


def measure(full: bool = False) -> list[Figure]:
    rng = random.Random(0)
    singles, multiples = [], []
    for code in NETWORKS.values():
        faults = list(faults_of(code))
        singles += [attempt(code, [f]) for f in (faults if full else rng.sample(faults, 7))]
        for _ in range((5 if full else 1) * ("def " in code)):
            multiples.append(attempt(code, in_different_functions(code, faults, rng)))
    times = [result.seconds for result in singles if result.fixed]

    def share(name: str, hits: list[bool], target: float) -> Figure:
        detail = f"{sum(hits)} of {len(hits)}"
        return Figure(name, 100 * statistics.mean(hits), "at least", target, "%", detail)

    return [
        share("single faults located to the line", [r.located for r in singles], 90),
        share("single faults fixed", [r.fixed for r in singles], 90),
        share("files with two or three faults fully fixed", [r.fixed for r in multiples], 70),
        Figure("wrong fixes", sum(r.wrong for r in singles + multiples), "at most", 0, ""),
        Figure("median time to a fix", statistics.median(times), "at most", 1, " s"),
        Figure("95th percentile of that", float(np.percentile(times, 95)), "at most", 5, " s"),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--full", action="store_true", help="plant every fault, not a sample")
    show(measure(parser.parse_args().full))
