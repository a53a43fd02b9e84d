"""The audit's report, with each error moved to the faulty line and given its fix."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from shapecheck.audit import Audit
from shapecheck.findings import Check, Finding, Report
from shapecheck.render.text import place_text
from shapecheck.repair.diffs import as_diff
from shapecheck.repair.draft import Draft, Line, key_of
from shapecheck.repair.search import Chain, Step
from shapecheck.rules import RULES

# These tell how a mistake shows. The edit that mends it tells what it is.
_VAGUE = {
    "cost-not-scalar",
    "cost-rises",
    "failed-assert",
    "function-raised",
    "gradient-shape",
    "nan-cost",
    "nan-gradient",
    "nan-output",
    "shape-crash",
    "shape-mismatch",
    "wrong-cost",
    "wrong-elements",
    "wrong-forward",
    "wrong-gradient",
    "wrong-update",
    "zero-gradient",
}
NO_FIX = "no small edit was found that mends this"


@dataclass
class Mended:
    chain: Chain
    draft: Draft
    report: Report  # of the draft
    unmended: dict[str, Step | None]  # by check: the edit that came closest


def write_up(found: Audit, mended: Mended) -> Report:
    report, groups = found.report, _grouped(mended.chain)
    fixed = [_fixed(steps, mended, len(groups)) for steps in groups]
    left = [_unfixed(error, mended) for error in mended.report.errors]
    names = {check.name for check in report.checks}
    first = next(check.name for check in report.checks if check.status == "fail")
    errors = [f if f.check in names else replace(f, check=first) for f in (*fixed, *left)]
    notes = [finding for finding in report.findings if finding.severity == "note"]
    return replace(report, findings=(*notes, *errors), checks=tuple(_checks(report, errors)))


def _checks(report: Report, errors: list[Finding]) -> Iterator[Check]:
    """A check that an earlier fault had blocked may since have shown a fault of its own."""
    failed = {error.check for error in errors}
    for check in report.checks:
        yield replace(check, status="fail", reason=None) if check.name in failed else check


def _lines(steps: Chain) -> set[Line]:
    return {line for step in steps for line in step.lines}


def _grouped(chain: Chain) -> list[Chain]:
    """Edits of one line make one finding, so that every fix applies to the file as it is."""
    groups: list[Chain] = []
    for step in chain:
        joined = [group for group in groups if _lines(group) & _lines([step])]
        groups = [group for group in groups if not _lines(group) & _lines([step])]
        groups.append([*(other for group in joined for other in group), step])
    return groups


def _fixed(steps: Chain, mended: Mended, fixes: int) -> Finding:
    step = steps[0]
    finding = _symptom(step)
    placed = _at_edit(finding, step)
    notes = list(finding.notes)
    if (
        finding.source
        and finding.line != placed.line
        and not finding.source.lstrip().startswith("def ")
    ):
        if finding.rule in _VAGUE or finding.function != placed.function:
            notes.append(f"it shows at {place_text(finding)}")
    is_echo = any(
        finding.message == e.message for other in _after(step, mended) for e in other.errors
    )
    if is_echo:  # it outlived this edit, so it tells of another fault
        notes = []
    if (is_echo or finding.rule in _VAGUE) and (rule := RULES.get(step.edit.kind.rule)):
        notes = [finding.message] * (not is_echo) + notes
        placed = replace(placed, rule=rule.name, message=rule.summary)
    return replace(
        placed,
        help="; and ".join(dict.fromkeys(other.edit.kind.reason for other in steps)),
        notes=tuple(notes),
        fix=as_diff(mended.draft.only(_lines(steps))),
        proof=_proof(step.check, mended.report, fixes),
        check=step.check,
    )


def _after(step: Step, mended: Mended) -> Chain:
    """The later edits, on other lines."""
    later = mended.chain[mended.chain.index(step) + 1 :]
    return [other for other in later if not other.lines & step.lines]


def _symptom(step: Step) -> Finding:
    """Of the check's errors, the one on the edited line, or else the first."""
    line = _edited_line(step)
    finding = next((error for error in step.errors if error.line == line), step.errors[0])
    return _in_original(finding, step.before)


def _edited_line(step: Step) -> int:
    text, first = step.edit.region.unit.text, step.edit.splices[0]
    is_removal = text.startswith("\n", first.start) and not first.text
    return text.count("\n", 0, first.start) + 1 + is_removal


def _at_edit(finding: Finding, step: Step) -> Finding:
    region, line = step.edit.region, _edited_line(step)
    key = key_of(region.unit)
    place = step.before.originals[key].place(step.before.origin(key, line))
    source, start = place.source or "", region.starts[line - 1]
    span = step.edit.splices[0].start - start, step.edit.splices[-1].end - start
    if source != region.unit.lines[line - 1] or not 0 <= span[0] < span[1] <= len(source):
        span = len(source) - len(source.lstrip()), len(source.partition("#")[0].rstrip() or source)
    is_same_line = (finding.file, finding.cell, finding.line) == place[:3]
    return replace(
        finding,
        function=repr(region.function) if region.function else None,
        span=span,
        label=finding.label if is_same_line else None,
        **place._asdict(),
    )


def _proof(check: str, report: Report, fixes: int) -> str:
    if report.verdict != "pass":
        return f"the check of {check} passes with it"
    passed = sum(check.status == "pass" for check in report.checks)
    every = f"all {passed}" if passed == len(report.checks) else f"{passed} of {len(report.checks)}"
    return f"{every} checks pass with {'it' if fixes == 1 else f'the {fixes} fixes'}"


def _in_original(finding: Finding, draft: Draft) -> Finding:
    key = finding.file or "", finding.cell
    if key not in draft.originals or not finding.line:
        return finding
    place = draft.originals[key].place(draft.origin(key, finding.line))
    span = finding.span if place.source == finding.source else None
    return replace(finding, span=span, **place._asdict())


def _unfixed(error: Finding, mended: Mended) -> Finding:
    error = _in_original(error, mended.draft)
    if error.check not in mended.unmended:
        return error
    closest = mended.unmended[error.check or ""]
    if closest and (error.source or "").lstrip().startswith("def "):
        error = _at_edit(error, closest)
    return replace(error, notes=(*error.notes, NO_FIX))
