"""Score `shapecheck annotate` on public files: `python -m benchmarks.annotating_files FOLDER`.

FOLDER has a checkout in each `<id>/`, and a `labels.tsv` with the columns `id`, `path` and `truth`.
Each correct file is annotated in memory, and run again from another seed with its hints enforced.
Then slips are planted in the functions that ran, one at a time. No file is changed.
The figures of `benchmarks.annotating` follow.
"""

import argparse
import ast
import csv
import linecache
import random
import re
import time
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import annotating
from benchmarks.harness import Figure, show
from shapecheck.annotate.annotating import annotated
from shapecheck.annotate.hinting import HintedFunction, definitions
from shapecheck.annotate.log import Log
from shapecheck.annotate.observing import Runs, observe, runs_of
from shapecheck.drivers import Crash
from shapecheck.drivers.outdated import is_python2
from shapecheck.engine import MEMORY_MB
from shapecheck.engine.job import examined
from shapecheck.findings import InputError, ShapeError
from shapecheck.isolation import Limits, Steps, WorkerError, run_isolated
from shapecheck.repair.diffs import changes_in
from shapecheck.repair.draft import Draft
from shapecheck.shapes import checks_off
from shapecheck.shapes.numpy_errors import ExplainedError
from shapecheck.source import Project, Unit, read_project
from shapecheck.subjects.programs import Files

_SECONDS = 20.0  # for one file, after which it gets no further slip
BY_A_HINT, EXPLAINED = "a hint or an assert_shape", "NumPy or an assert, explained"


class Slip(NamedTuple):
    where: HintedFunction
    node: ast.expr
    text: str  # in the place of the node

    def planted(self) -> str:
        node, lines = self.node, [line.encode() for line in self.where.unit.lines]
        head, tail = lines[node.lineno - 1], lines[(node.end_lineno or 0) - 1]
        new = head[: node.col_offset] + self.text.encode() + tail[node.end_col_offset :]
        lines[node.lineno - 1 : node.end_lineno] = [new]
        return b"\n".join(lines).decode()


def slips(project: Project, file: str, log: Log) -> Iterator[Slip]:
    """Yield a transpose for each oblong matrix that a function stores, and each lost keepdims."""
    shapes = {(s.filename, s.line): [a.size for a in axes[0]] for s, axes in log.stored.items()}
    for each in definitions(project.files[file]):
        if (each.unit.filename, each.node.lineno) not in log.calls:
            continue
        for node in ast.walk(each.node):
            if isinstance(node, ast.Assign) and not isinstance(node.targets[0], ast.Tuple):
                shape = shapes.get((each.unit.filename, node.lineno), ())
                if len(shape) == len(set(shape)) == 2:
                    yield Slip(each, node.value, f"({ast.unparse(node.value)}).T")
            elif isinstance(node, ast.keyword) and node.arg == "keepdims":
                has_run = (each.unit.filename, node.lineno) in shapes
                yield from [Slip(each, node.value, "False")] if has_run else []


def fate(slip: Slip, crash: Crash | None) -> str:
    if crash is None:
        return "silent"
    unit, node = slip.where.unit, slip.where.node
    is_inside = any(
        (place.file, place.cell) == (unit.file, unit.cell)
        and node.lineno <= place.line <= (node.end_lineno or 0)
        for _, _, place in crash.frames
    )
    if not isinstance(crash.error, ShapeError):
        return "another error, there" if is_inside else "another error, later"
    if not is_inside and crash.error.findings[0].function != slip.where.title:
        return "ShapeError, later"
    return EXPLAINED if isinstance(crash.error, ExplainedError) else BY_A_HINT


def kind(crash: Crash) -> tuple[type, str]:
    return type(getattr(crash.error, "original", crash.error)), crash.frames[-1].function


def rerun(program: Files, runs: Runs, steps: Steps, *, follows: bool = False) -> Log:
    """Return a run from another seed, whose source can be read as that of a file on disk can."""
    for unit in program.project.units:
        linecache.cache[unit.filename] = 0, None, _as_python(unit), unit.filename
    return observe(program, runs, steps, 1, follows=follows)


def _as_python(unit: Unit) -> list[str]:
    """Return the lines, with a cell's magics taken out as IPython takes them out."""
    return [re.sub(r"^(\s*)[%!]\w.*", r"\1pass", line) + "\n" for line in unit.lines]


def tried(slip: Slip, hinted: Files, runs: Runs, steps: Steps, excused: set[Any]) -> str:
    try:
        log = rerun(hinted.with_texts({slip.where.unit: slip.planted()}), runs, steps)
    except MemoryError:  # as when a row and a column broadcast to a huge square
        return "out of memory"
    return fate(slip, next((c for c in log.crashes if kind(c) not in excused), None))


def job(payload: dict[str, Any], steps: Steps) -> dict[str, Any]:
    warnings.simplefilter("ignore")
    program, start = Files(Project.from_dict(payload["project"])), time.process_time()
    with checks_off():
        found, report = examined(program, steps, 0)
    checking = time.process_time() - start
    if report.verdict == "fail":
        return {"why": f"it fails its check: {', '.join(error.rule for error in report.errors)}"}
    entry, runs = found.entry, runs_of(found)
    del found
    annotation = annotated(program, entry, runs, steps, 0, is_folder=False)
    if not annotation.diff:
        why = annotation.reason or f"nothing to annotate; {len(annotation.not_run)} not run"
        return {"why": why, "is_python2": is_python2(program.project.files[entry])}
    seconds = [checking, time.process_time() - start]
    draft = Draft(Draft.of(program.project.units).originals, changes_in(annotation.diff))
    hinted = program.with_texts(draft.texts())
    log = rerun(hinted, runs, steps, follows=True)
    files = sorted({unit.file for unit in draft.texts()})
    possible = [slip for file in files for slip in slips(hinted.project, file, log)]
    known = {kind(crash): str(crash.error)[:200] for crash in log.crashes if crash.kind == "own"}
    excused = {kind(crash) for crash in log.crashes}
    del log
    before = set(map(kind, rerun(program, runs, steps).crashes)) if known else set()
    errors = [message for key, message in known.items() if key not in before]
    fates = []
    for slip in random.Random(0).sample(possible, min(len(possible), payload["slips"])):
        line = slip.where.unit.lines[slip.node.lineno - 1].strip()
        fates.append((tried(slip, hinted, runs, steps, excused), f"{slip.where.title}: {line}"))
        if time.process_time() - start > _SECONDS:
            break
    return {"errors": errors, "fates": fates, "seconds": seconds, **annotation._asdict()}


def score(path: Path, planted: int) -> dict[str, Any]:
    try:
        project = read_project(path)
        limits = Limits(memory_mb=MEMORY_MB, readable=project.readable)
        payload = {"project": project.to_dict(), "slips": planted}
        return run_isolated("benchmarks.annotating_files:job", payload, limits)
    except (InputError, WorkerError) as error:
        return {"why": str(error)[-400:]}


def figures(scores: list[dict[str, Any]]) -> list[Figure]:
    done = [each for each in scores if "why" not in each]
    fates = Counter(fate for each in done for fate, _ in each["fates"])
    caught, total = fates[BY_A_HINT] + fates[EXPLAINED], fates.total()
    checking, annotating = (sum(each["seconds"][i] for each in done) for i in (0, 1))
    old = sum(each.get("is_python2", False) for each in scores)
    counted = f"{len(done)} of {len(scores)}; {old} of the others are Python 2, which has no hints"
    return [
        Figure("files annotated", 100 * len(done) / len(scores), "at least", 90, "%", counted),
        Figure("that then fail to run", sum(bool(d["errors"]) for d in done), "at most", 0, ""),
        Figure(
            "slips that raise ShapeError in or at the faulty function",
            100 * caught / total if total else None,
            "at least",
            95,
            "%",
            f"{caught} of {total}: {dict(fates.most_common())}",
        ),
        Figure(
            "the child's processor time, over checking", annotating / (checking or 1), "at most", 2
        ),
    ]


def lines(found: dict[str, Any]) -> Iterator[str]:
    """Yield one file's result, and then all that was missed in it."""
    if "why" in found:
        yield f"not annotated: {found['why']}"
        return
    missed = [f"{fate}: {at}" for fate, at in found["fates"] if fate not in (BY_A_HINT, EXPLAINED)]
    times = "check {:.1f} s, annotate {:.1f} s".format(*found["seconds"])
    caught = f"{len(found['fates']) - len(missed)} of {len(found['fates'])} slips"
    yield f"{len(found['functions'])} functions; {times}; {caught}"
    yield from missed
    yield from (f"left out: {why}" for _, why in found["broken"])
    yield from (f"FAILS TO RUN: {error}" for error in found["errors"])


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.annotating_files", description=__doc__
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("ids", nargs="*", help="only the ids that start with one of these")
    parser.add_argument("--most", type=int, default=40, help="files, spread evenly over the list")
    parser.add_argument("--slips", type=int, default=3, help="planted in each file")
    parser.add_argument("--diffs", type=Path, help="a folder in which to save each file's diff")
    parser.add_argument("--files-only", action="store_true", help="skip benchmarks.annotating")
    options = parser.parse_intermixed_args()
    with (options.folder / "labels.tsv").open(encoding="utf-8") as file:
        listed = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        prefixes = tuple(options.ids) or ""
        rows = [r for r in listed if r["truth"] == "correct" and r["id"].startswith(prefixes)]
    count = min(len(rows), options.most)
    if count < 1:
        parser.error("no correct file is chosen")
    scores = []
    for row in (rows[i * len(rows) // count] for i in range(count)):
        scores.append(found := score(options.folder / row["id"] / row["path"], options.slips))
        print(row["id"], "\n    ".join(lines(found)), flush=True)
        if options.diffs and "diff" in found:
            (options.diffs / f"{row['id']}.diff").write_text(found["diff"], encoding="utf-8")
    show(figures(scores))
    if not options.files_only:
        show(annotating.measure())


if __name__ == "__main__":
    main()
