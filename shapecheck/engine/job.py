"""The child's side: examine a project or live code, and look for fixes."""

import time
import traceback
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from shapecheck.drivers import LiveProgram
from shapecheck.engine.levels import at_level
from shapecheck.engine.request import Request, our_failure, undecided
from shapecheck.findings import Report
from shapecheck.isolation import Steps
from shapecheck.shapes import checks_off
from shapecheck.source import Project
from shapecheck.subjects.examination import Examination, examine
from shapecheck.subjects.programs import Files, Live, Program
from shapecheck.subjects.report import report_of

_MOST_ENTRIES = 8
_ENTRIES_SECONDS = 20.0  # of processor time, after which no further entry is started


def run(payload: dict[str, Any], steps: Steps, *, follows: bool = True) -> dict[str, Any]:
    """Unless it `follows` a training past its first steps, no verdict depends on a time limit."""
    return _answer(Files(Project.from_dict(payload["project"])), payload, steps, follows).to_dict()


def run_live(live: LiveProgram, payload: dict[str, Any], steps: Steps) -> dict[str, Any]:
    return _answer(Live(live, live.project), payload, steps).to_dict()


def _answer(
    program: Program, payload: dict[str, Any], steps: Steps, follows: bool = True
) -> Report:
    request = Request(**payload["request"])
    with warnings.catch_warnings(action="ignore"), checks_off():
        try:
            found, report = examined(program, steps, request.seed)
        except MemoryError:
            return undecided("its training is too large to follow; try it on fewer examples")
        if request.lines or (request.repair and any(e.operands for e in report.errors)):
            report = _amended(report, partial(_with_axis_names, found, request.lines))
        if request.repair and report.errors:
            steps.announce(at_level(report, request.help).to_dict())
            report = _amended(report, partial(_with_fixes, found))
        if any(r.judgement and r.judgement.training.loop for r in found.results):
            report = _amended(report, partial(_with_learning, found, follows and request.repair))
    return at_level(report, request.help)


def examined(program: Program, steps: Steps, seed: int) -> tuple[Examination, Report]:
    """In a folder, the first file that gives a verdict holds the network."""
    tried: list[tuple[Examination, Report]] = []
    deadline = time.process_time() + _ENTRIES_SECONDS
    for entry in program.project.entries[:_MOST_ENTRIES]:
        found = examine(program, steps, seed, entry)
        if tried and (_passes_without(found, tried[0][0]) or _fails_alone(found, tried[0][0])):
            continue
        tried.append((found, report_of(found, program.project.name)))
        if tried[-1][1].verdict != "unchecked":
            return tried[-1]
        if time.process_time() > deadline:
            break
    return max(tried, key=lambda each: _progress(*each))


def _passes_without(script: Examination, module: Examination) -> bool:
    """Return whether a script shows no error, and uses none of its module's unchecked layers."""
    layers = {r.name.partition(".")[0] for r in module.results if r.kind == "layer" and r.reason}
    imports = script.runner.program.project.reached_from(script.entry)
    if not layers or module.entry not in imports or any(r.errors for r in script.results):
        return False
    passed = [result for result in script.results if result.status == "pass"]
    ran = {node.site.function for r in passed if r.judgement for node in r.judgement.flow.used}
    names = {name.partition(".")[0] for name in (*ran, *(r.name for r in passed)) if name}
    return layers.isdisjoint(names)


def _fails_alone(script: Examination, module: Examination) -> bool:
    """Return whether a script that imports a module only crashes, and outside of that module."""
    project = script.runner.program.project
    failing = [result for result in script.results if result.errors]
    if not failing or module.entry not in project.reached_from(script.entry):
        return False
    own = set(project.reached_from(module.entry))
    return all(r.crash and own.isdisjoint(f.place.file for f in r.crash.frames) for r in failing)


def _progress(found: Examination, report: Report) -> tuple[int, bool]:
    passed = sum(check.status == "pass" for check in report.checks)
    return passed, not any(result.is_absent for result in found.results)


def _with_fixes(found: Examination, report: Report) -> Report:
    from shapecheck.repair.fixing import fixed  # a file that passes pays nothing

    return fixed(found, report)


def _with_axis_names(found: Examination, lines: bool, report: Report) -> Report:
    from shapecheck.annotate.lines import with_axis_names

    return with_axis_names(found, report, lines=lines)


def _with_learning(found: Examination, follows: bool, report: Report) -> Report:
    from shapecheck.learning import flow_faults  # nor does one that trains nothing

    if report.errors:
        return flow_faults.with_label_cause(found.results, report)
    if not follows or not any(r.seen and r.seen.trains_on_own_data for r in found.results):
        return flow_faults.with_flow_faults(found.results, report)
    from shapecheck.learning.check import with_learning

    return with_learning(found, report)


def _amended(report: Report, amend: Callable[[Report], Report]) -> Report:
    try:
        return amend(report)
    except Exception:  # our own failure is shown as such, and the verdict stands
        notes = our_failure(traceback.format_exc()).findings
        return replace(report, findings=(*report.findings, *notes))
