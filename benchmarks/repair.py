"""How often `shapecheck check --fix` locates and fixes a planted fault, and how soon.

A fix is right only if the fixed file computes what the original did. Each FOLDER holds a checkout
for each row of its labels.tsv, which has the columns `id`, `path` and `truth`. Without one, five
small networks of our own are used. A run that is cut short, by --minutes, Ctrl-C or `kill`, gives
the figures of the faults so far. Time is the processor time of the whole command.
"""

import argparse
import ast
import contextlib
import json
import math
import os
import random
import shutil
import signal
import statistics
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import Figure, show
from benchmarks.repair_files import Row, checked, copy_of, errors_in, review, rows_of, used
from benchmarks.repair_networks import NETWORKS
from benchmarks.repair_planter import Fault, faults_of
from shapecheck.isolation import Limits, WorkerError, run_isolated
from shapecheck.source import Project, Unit, read_project

_JUDGE = "benchmarks.repair_judge"
_MOST_DRAWS = 3  # for each fault that is wanted, since some change nothing


@dataclass(frozen=True)
class Result:
    is_caught: bool
    is_first: bool  # the first error is on the faulty line
    is_suspected: bool  # or one of its first three suspects is
    is_fixed: bool
    is_wrong: bool  # a fix was offered, and the file does not compute what it did
    seconds: float


def confined(job: str, project: Project, **more: object) -> Any:
    try:
        payload = {"project": project.to_dict(), **more}
        return run_isolated(f"{_JUDGE}:{job}", payload, Limits(readable=project.readable))
    except WorkerError:
        return None


class Original:
    """A correct file, and what its trainings and layers compute."""

    def __init__(self, path: Path) -> None:
        self.path, self.project = path, read_project(path)
        seen = confined("survey", self.project) or {"lines": [], "subjects": {}}
        self.lines, self._subjects = seen["lines"], seen["subjects"]
        self._due: dict[bool, list[float]] = {}

    def numbers(self, project: Project, is_varied: bool) -> list[float]:
        return confined("computed", project, is_varied=is_varied, **self._subjects) or []

    def due(self, is_varied: bool = False) -> list[float]:
        if is_varied not in self._due:
            self._due[is_varied] = self.numbers(self.project, is_varied)
        return self._due[is_varied]

    def is_like(self, project: Project, is_varied: bool = False) -> bool:
        """Return whether it computes the same: if `is_varied`, at other strides and pads too."""
        pairs = zip(self.project.units, project.units, strict=False)
        if all(a.text == b.text or ast.dump(a.tree) == ast.dump(b.tree) for a, b in pairs):
            return True
        found, due = self.numbers(project, is_varied), self.due(is_varied)
        return len(found) == len(due) and np.allclose(found, due, rtol=1e-4, atol=1e-12)


def write(root: Path, unit: Unit, text: str) -> None:
    path = root / unit.file
    if unit.cell is not None:
        notebook = json.loads(path.read_bytes())
        notebook["cells"][unit.cell - 1]["source"] = text
        text = json.dumps(notebook, indent=1)
    path.write_text(text, encoding="utf-8")


def attempt(original: Original, unit: Unit, fault: Fault, misses: Path | None) -> Result | None:
    """Return what the command makes of a fault, or None if that changes no number."""
    path, project = original.path, original.project
    root = Path(project.root)
    saved = {root / file: (root / file).read_bytes() for file in project.files}
    write(root, unit, fault.text)
    start = used()
    report = checked(path, "--fix")
    errors = errors_in(report)
    seconds = used() - start
    is_offered = any(error["fix"] for error in errors)
    is_fixed = is_offered and original.is_like(read_project(path), is_varied=True)
    for file, data in saved.items():
        file.write_bytes(data)
    if misses and errors and not is_fixed:
        checkout = Path(os.path.commonpath([file.resolve() for file in saved] + [root.resolve()]))
        kept = Path(tempfile.mkdtemp(prefix=f"{fault.first}_", dir=misses))
        shutil.copytree(checkout, kept, symlinks=True, dirs_exist_ok=True)
        write(kept / root.resolve().relative_to(checkout), unit, fault.text)
        print("   kept as", kept / path.resolve().relative_to(checkout))
    if not errors and original.is_like(project.with_texts({unit: fault.text})):
        return None

    def holds(place: dict[str, Any]) -> bool:
        is_unit = (place["file"], place["cell"]) == (unit.file, unit.cell)
        return is_unit and fault.first <= (place["line"] or 0) <= fault.last

    is_first = any(map(holds, errors[:1]))
    is_suspected = is_first or any(holds(each) for e in errors[:1] for each in e["suspects"][:3])
    result = Result(
        bool(errors), is_first, is_suspected, is_fixed, is_offered and not is_fixed, seconds
    )
    line = fault.text.split("\n")[fault.first - 1].strip()
    place = ":".join(str(part) for part in (unit.file, unit.cell, fault.first) if part)
    word = verdict(result) if errors else f"missed ({report['verdict']})"
    print(word, f"{seconds:.1f}s", place, f"[{fault.kind}]", line)
    if errors and not is_fixed:
        print("      it was", unit.lines[fault.first - 1].strip())
    for error in errors if not is_fixed else ():
        added = [row[1:].strip() for row in (error["fix"] or "").split("\n")[2:] if row[:1] == "+"]
        print("     ", error["rule"], error["line"], [s["line"] for s in error["suspects"]], *added)
    return result


def verdict(result: Result) -> str:
    if result.is_fixed or result.is_wrong:
        return "fixed" if result.is_fixed else "WRONG"
    return "located" if result.is_first else "elsewhere"


def results_for(
    path: Path, count: int, rng: random.Random, misses: Path | None
) -> Iterator[Result]:
    """Yield the results for faults of as many kinds as possible, each of which changes a number."""
    original = Original(path)
    if not original.lines or not original.due():
        print("skipped, since no training or layer of it passes as it is")
        return
    project = original.project
    by_kind: dict[str, list[tuple[Unit, Fault]]] = {}
    for unit in project.units:
        lines = {line for *key, line in original.lines if key == [unit.file, unit.cell]}
        for fault in faults_of(unit.text, unit.tree, lines) if lines else ():
            by_kind.setdefault(fault.kind, []).append((unit, fault))
    kinds = rng.sample(sorted(by_kind), len(by_kind)) * count
    drawn = list(dict.fromkeys(rng.choice(by_kind[kind]) for kind in kinds))
    for unit, fault in drawn[: _MOST_DRAWS * count]:
        if count and (result := attempt(original, unit, fault, misses)):
            count -= 1
            yield result


def own_rows(folder: Path) -> Iterator[Row]:
    for name, code in NETWORKS.items():
        (folder / name).mkdir()
        (folder / name / "net.py").write_text(code, encoding="utf-8")
        yield Row(folder / name, "net.py", "")


@contextlib.contextmanager
def skipping() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # one odd checkout must not end a long run
        print("skipped the rest of it:", repr(error))


def planted(rows: list[Row], options: argparse.Namespace) -> Iterator[Result]:
    """Yield the results file by file. What one file cannot take of the `total`, the next do."""
    most, left = options.faults, options.total or options.faults * len(rows)
    for place, row in enumerate(rows):
        count = min(most, math.ceil(left / (len(rows) - place)))
        if count:
            print("==", row.name, f"(file {place + 1} of {len(rows)})")
            with skipping(), copy_of(row) as path:
                rng = random.Random(f"{options.seed} {row.name}")
                for result in results_for(path, count, rng, options.misses):
                    left -= 1
                    yield result


def figures(results: list[Result]) -> list[Figure]:
    times, caught = [r.seconds for r in results], sum(r.is_caught for r in results)

    def share(name: str, hits: list[bool], target: float) -> Figure:
        detail = f"{sum(hits)} of {len(hits)} planted, {caught} caught"
        return Figure(name, 100 * statistics.mean(hits), "at least", target, "%", detail)

    return [
        share("faults caught", [r.is_caught for r in results], 98),
        share("first error on the faulty line", [r.is_first for r in results], 90),
        share("among three suspects", [r.is_suspected for r in results], 98),
        share("fixed", [r.is_fixed for r in results], 85),
        Figure("wrong fixes", sum(r.is_wrong for r in results), "at most", 0, ""),
        Figure("median time of the command", statistics.median(times), "at most", 0.7, " s"),
        Figure("95th percentile of that", float(np.percentile(times, 95)), "at most", 4, " s"),
    ]


def parsed() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, metavar="FOLDER")
    parser.add_argument("--ids", nargs="*", default=[], help="only these rows")
    parser.add_argument("--faults", type=int, default=7, help="the most for one file")
    parser.add_argument("--full", action="store_const", dest="faults", const=35, help="--faults 35")
    parser.add_argument("--total", type=int, help="stop at so many, spread over the files")
    parser.add_argument(
        "--buggy",
        type=Path,
        metavar="OUT",
        help="plant nothing: fix the files labelled buggy, and save the copies and diffs in OUT",
    )
    parser.add_argument("--minutes", type=float, help="stop after so long, by the clock")
    parser.add_argument("--misses", type=Path, help="keep each unfixed fault in this folder")
    parser.add_argument("--seed", type=int, default=0)
    return parser.parse_args()


def main() -> None:
    options = parsed()
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    for number in (signal.SIGALRM, signal.SIGTERM, signal.SIGINT):
        signal.signal(number, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 60 * (options.minutes or 0))
    if options.misses:
        options.misses.mkdir(parents=True, exist_ok=True)
    rows = rows_of(options.folders, "buggy" if options.buggy else "correct", options.ids)
    random.Random(options.seed).shuffle(rows)  # so that a run that is cut short is a fair sample
    if options.buggy:
        show(review(rows[: options.total], options.buggy))
        return
    results: list[Result] = []
    with tempfile.TemporaryDirectory() as scratch, contextlib.suppress(KeyboardInterrupt):
        rows = rows if options.folders else list(own_rows(Path(scratch)))
        results.extend(planted(rows, options))
    if not results:
        sys.exit("no fault could be planted")
    show(figures(results))


if __name__ == "__main__":
    main()
