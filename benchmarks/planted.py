"""Check healthy scripts, plant faults that stop them from learning, and score the diagnoses.

    python -m benchmarks.planted FOLDER... [--programs 40] [--healthy 60] [--minutes M]

A FOLDER holds one checkout for each row of its labels.tsv, which has the columns id, path, truth.
Two judges say whether a script learns: the product, and the script's own cost where it has one.
A plant counts if either says that it fails, and a fix only if neither does.
"""

import argparse
import csv
import math
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import shapecheck
from benchmarks.harness import Figure, show
from benchmarks.own_costs import MOST_SECONDS, Costs
from benchmarks.plants import FAULTS, Fault, planted
from shapecheck.drivers import scripts_that_use
from shapecheck.drivers.patching import patched
from shapecheck.findings import Finding, InputError, Report
from shapecheck.isolation import Limits, Steps, WorkerError, run_isolated
from shapecheck.learning import check, flow_faults, job
from shapecheck.learning.following import Trial, follow
from shapecheck.repair.diffs import changes_in
from shapecheck.repair.draft import Draft
from shapecheck.source import Project, read_project

_FAILED, _CURED = 0.25, 0.5  # shares of the healthy script's fall in its own cost


class Script(NamedTuple):
    project: Project
    healthy: Costs  # before any fault was planted


class Outcome(NamedTuple):
    report: Report
    learns: bool | None  # None if no training was followed and measured
    seconds: float


def diagnosing_job(payload: dict[str, Any], steps: Steps) -> tuple[Any, ...]:
    """Return the fields of an `Outcome`. This runs in the confined child."""
    trials: list[Trial] = []

    def noted(*arguments: Any) -> list[Trial]:
        trials.extend(follow(*arguments))
        return trials

    with patched(check, follow=noted):
        report = job.run(payload, steps)
    measured = [trial.learns for trial in trials if trial.has_varied_labels or not trial.is_finite]
    return report, any(measured) if measured else None, time.process_time()


def _in_child(function: str, project: Project, **payload: object) -> Any:
    limits = Limits(memory_mb=4096, readable=project.readable)
    whole = {"project": project.to_dict(), "arguments": [], "failed": [], **payload}
    preload = "benchmarks.planted", "benchmarks.own_costs"
    return run_isolated(f"benchmarks.{function}", whole, limits, preload)


def costs_of(project: Project) -> Costs:
    return Costs(*_in_child("own_costs:job", project))


def diagnosed(script: Script, training: float = MOST_SECONDS, after: float = 0.1) -> Outcome:
    """Return what `run` finds in its child, which leaves a training that learns `after` so long."""
    budget = check.TrainingBudget(training, after, script.healthy.seconds)
    report, *rest = _in_child("planted:diagnosing_job", script.project, budget=budget)
    return Outcome(Report.from_dict(report), *rest)


def _described(finding: Finding | None) -> str:
    return f"{finding.severity}[{finding.rule}] on line {finding.line}" if finding else "nothing"


def _paths(folders: list[Path], ids: list[str]) -> list[tuple[str, Path]]:
    """Return the correct files, those that run as they stand first."""
    found = []
    for folder in folders:
        with (folder / "labels.tsv").open(encoding="utf-8") as table:
            for row in csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE):
                if row["truth"] == "correct" and (not ids or row["id"] in ids):
                    path = folder / row["id"] / row["path"]
                    found.append((row.get("runs") != "yes", row["id"], path))
    return [(name, path) for _, name, path in sorted(found)]


def _healthy(name: str, path: Path, counts: Counter[str]) -> Script | None:
    """Check a correct file, and return it, or a script beside it, if that learns on its data."""
    project, report = read_project(path), shapecheck.check(path)
    findings, found = list(report.findings), None
    is_own = any(subject.driver == "author" for subject in report.subjects)
    entries = project.entries[0], *scripts_that_use(project, project.entries[0])[:2]
    for entry in entries if is_own and not report.errors else ():
        own = replace(project, entries=(entry,))
        script = Script(own, costs_of(own))
        longer, learns, _ = diagnosed(script)
        findings += longer.findings
        if not longer.errors and (learns or script.healthy.falling):
            found = script
            break
    about = [finding for finding in findings if finding.check == flow_faults.CHECK]
    is_false = any(finding.severity == "error" for finding in about)
    counts.update(healthy=1, followed=bool(report.curves), false=is_false)
    said = [*dict.fromkeys(map(_described, about)), *report.found[-1:][: len(report.curves)]]
    cost = f"(own cost: {found.healthy.falling})" if found else ""
    print("WRONG" if is_false else "     ", name, report.verdict, *said, cost, flush=True)
    return found


def _plants(
    scripts: dict[str, Script], counts: Counter[str]
) -> Iterator[tuple[str, Fault, Script]]:
    """Yield a plant for the script with the fewest so far, of the kind with the fewest so far."""
    waiting = [(name, fault) for name in scripts for fault in FAULTS]
    while waiting:
        name, fault = min(waiting, key=lambda each: (counts[each[0]], counts[each[1].name]))
        waiting.remove((name, fault))
        if faulty := planted(scripts[name].project, fault):
            yield name, fault, scripts[name]._replace(project=faulty)


def _share(script: Script) -> float:
    """Return NaN, which is neither above nor below any bound, if it has no cost of its own."""
    share = costs_of(script.project).share_of(script.healthy) if script.healthy.falling else None
    return math.nan if share is None else share


def _is_cured(script: Script, finding: Finding) -> bool:
    """Return whether the fix, as the user is shown it, learns in a new process."""
    if not finding.fix:
        return False
    draft = replace(Draft.of(script.project.units), changes=changes_in(finding.fix))
    fixed = script._replace(project=script.project.with_texts(draft.texts()))
    return bool(diagnosed(fixed, 2 * MOST_SECONDS).learns) and not _share(fixed) < _CURED


def _score(name: str, fault: Fault, script: Script, counts: Counter[str]) -> None:
    report, learns, seconds = diagnosed(script)
    has_failed = learns is False or (learns is None and report.errors)
    if not has_failed and not _share(script) < _FAILED:
        why = "it learns all the same" if learns else "no training is seen to fail"
        print(f"      {name}, {fault.name}: not counted, since {why}", flush=True)
        return
    if not has_failed:  # it may learn at first and fail later, and `run` follows it to its end
        report, _, seconds = diagnosed(script, after=MOST_SECONDS)
    first = next(iter((*report.errors, *report.findings)), None)
    is_right = first is not None and first.rule == fault.rule
    is_cured = first is not None and _is_cured(script, first)
    allowed = max(5, 3 * script.healthy.seconds)
    counts.update([name, fault.name], planted=1, right=is_right, cured=is_cured)
    counts.update(proved=is_right and bool(report.errors), late=seconds > allowed)
    print(
        f"{'right' if is_right else 'WRONG'} {name}, {fault.name}: {_described(first)},",
        f"{'cured' if is_cured else 'not cured'}, {seconds:.1f} s of {allowed:.1f}",
        f"({counts['right']} right and {counts['cured']} cured of {counts['planted']})",
        *([] if has_failed else ["(only its own cost shows the failure)"]),
        flush=True,
    )


def measure(paths: list[tuple[str, Path]], programs: int, minutes: float) -> list[Figure]:
    """Return the figures for as many files and plants as were started in time."""
    counts: Counter[str] = Counter()
    scripts, deadline = {}, time.monotonic() + 60 * minutes
    for name, path in paths:
        try:
            if time.monotonic() < deadline and (found := _healthy(name, path, counts)):
                scripts[name] = found
        except (InputError, WorkerError) as error:
            print(f"      {name}: no result: {str(error)[-600:]}", flush=True)
    for name, fault, script in _plants(scripts, counts):
        if counts["planted"] >= programs or time.monotonic() > deadline:
            break
        try:
            _score(name, fault, script, counts)
        except WorkerError as error:
            counts.update([name, fault.name], planted=1)
            print(f"WRONG {name}, {fault.name}: no result: {str(error)[-600:]}", flush=True)
    total, files = counts["planted"], sum(counts[name] > 0 for name in scripts)
    right, cured = (100 * counts[key] / total if total else None for key in ("right", "cured"))
    followed = f"{counts['followed']} train on their own data"
    spread = f"{counts['right']}, of which {counts['proved']} as errors; from {files} scripts"
    return [
        Figure(
            f"errors on {counts['healthy']} healthy", counts["false"], "at most", 0, "", followed
        ),
        Figure(f"true cause first, of {total} planted", right, "at least", 90, "%", spread),
        Figure("the fix makes it learn", cured, "at least", 75, "%", str(counts["cured"])),
        Figure("diagnoses over 5 s and 3 times the training", counts["late"], "at most", 0, ""),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.planted", description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--ids", nargs="*", default=[], help="take only these rows")
    parser.add_argument("--programs", type=int, default=40, help="stop at so many planted faults")
    parser.add_argument("--healthy", type=int, default=60, help="check so many correct scripts")
    parser.add_argument("--minutes", type=float, default=math.inf, help="start nothing after this")
    given = parser.parse_args()
    show(measure(_paths(given.folders, given.ids)[: given.healthy], given.programs, given.minutes))
