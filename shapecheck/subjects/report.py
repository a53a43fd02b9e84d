"""The one verdict: from the subjects' results to a report's checks."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator
from dataclasses import replace

from shapecheck.diagnosis import tables
from shapecheck.diagnosis.recorded_layers import layer_rows
from shapecheck.findings import Check, Finding, Report, Stage, Status, Subject
from shapecheck.subjects.examination import Examination
from shapecheck.subjects.results import STAGES, Result

_DECISIVE: tuple[Stage, ...] = ("forward", "backward")
_WHOLE = "the whole network"
_DRIVERS = {
    "author": "run as written",
    "stand-in": "run on made-up data",
    "declared": "run through the adapter",
    "guessed": "called by us on made-up data",
}


def report_of(found: Examination, target: str) -> Report:
    results = found.results
    is_run = any(result.is_used for result in results)
    checks: list[Check] = []
    findings: dict[tuple[object, ...], Finding] = {_key(note): note for note in found.notes}
    for result in results:
        prefix = f"{result.name}: " if len(results) > 1 else ""
        # What the author's own run does not use cannot keep that run from passing.
        counts = (result.is_used or not is_run) and not result.is_unchosen
        is_single = result.kind in ("layer", "autograd")  # it has no stages to speak of
        if is_single:
            checks.append(
                Check(result.name, result.status, _subject(result).reason, counts, "backward")
            )
        else:
            checks += _of_blocks(result) if result.blocks else _checks(result, prefix, counts)
        for finding in result.findings:
            name = _WHOLE if result.blocks else f"{prefix}{finding.check}"
            name = result.name if is_single else name
            is_staged = finding.check in STAGES
            findings.setdefault(
                _key(finding), replace(finding, check=name) if is_staged else finding
            )
    shown = min(
        results, key=lambda r: (r.judgement is None, r.status != "fail", r.status != "pass")
    )
    judgement = shown.judgement
    dimensions = tables.dimension_rows(judgement) if judgement else ()
    gradients = tables.gradient_rows(judgement, shown.causes.values()) if judgement else ()
    return Report(
        target,
        tuple(checks),
        (*findings.values(), *_adapter_notes(found, checks)),
        tuple(fact for result in results for fact in _facts(result)),
        dimensions,
        gradients,
        found.runner.seed,
        tuple(map(_subject, results)),
        tuple(
            tables.architecture(r.judgement) for r in results if r.judgement and r.judgement.layers
        ),
        layer_rows(judgement, shown.causes.values(), gradients, dimensions) if judgement else (),
    )


def _key(finding: Finding) -> tuple[object, ...]:
    """Two subjects that share a faulty line share its finding."""
    if not finding.line:
        return (replace(finding, check=None),)
    return finding.severity, finding.rule, finding.file, finding.cell, finding.line


def _checks(result: Result, prefix: str, counts: bool) -> Iterator[Check]:
    failed = {finding.check for finding in result.errors}
    if result.kind == "optimiser":
        yield Check(f"{prefix}update", result.status, result.reason, counts, "update")
        return
    for stage in STAGES:
        reason = None if stage in failed else result.open_stages.get(stage)
        status = "fail" if stage in failed else "unchecked" if reason else "pass"
        absent = stage == "update" and result.lacks_update and not result.reason
        yield Check(prefix + stage, status, reason, counts and stage in _DECISIVE, stage, absent)  # type: ignore[arg-type]


def _of_blocks(result: Result) -> list[Check]:
    has_error = any(finding.check in STAGES for finding in result.errors)
    status: Status = "fail" if has_error else "unchecked" if result.reason else "pass"
    reason = result.reason if status == "unchecked" else None
    return [*result.blocks, Check(_WHOLE, status, reason, not result.errors, "backward")]


def _subject(result: Result) -> Subject:
    reason = result.reason if result.status == "unchecked" else None
    return Subject(result.name, result.kind, result.driver_kind, result.status, reason)


def _facts(result: Result) -> list[str]:
    if not result.found:
        return []
    first, *rest = result.found
    return [f"{result.name}, {_DRIVERS[result.driver_kind]}: {first}", *rest]


def _adapter_notes(found: Examination, checks: list[Check]) -> list[Finding]:
    """Return the driver to start from, if a subject that counts was left open for want of one."""
    is_open = any(check.decisive and check.status == "unchecked" for check in checks)
    adapters = [r.adapter for r in found.results if r.status == "unchecked" and r.adapter]
    if not is_open or not adapters or any(result.errors for result in found.results):
        return []
    from shapecheck.drivers.adapters import printed

    advice = "save this as adapter.py beside it, adjust it, and check that file:\n"
    advice += textwrap.indent(printed(adapters[0], found.entry), "    ")
    return [
        Finding("needs-adapter", "a few lines can show us how to call this network", "note", advice)
    ]
