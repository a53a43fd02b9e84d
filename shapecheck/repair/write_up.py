"""A report, with each error that has a fix moved to the faulty line."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from shapecheck.clues import Clue
from shapecheck.findings import Finding, Report
from shapecheck.render.text import place_text
from shapecheck.repair.diffs import as_diff
from shapecheck.repair.draft import Draft, key_of
from shapecheck.repair.revisions import Fix, Revision, lines_of
from shapecheck.rules import RULES

# These tell how a mistake shows. The edit that fixes it tells what it is.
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
# What is not written yet, or cannot be read, needs more than a small edit.
BEYOND_REPAIR = {"unfinished", "syntax-error"}
_PLACE = ("file", "cell", "line", "source", "span", "function")
_NO_FIX = Clue("no small edit was found that is sure to fix this")


def written_up(report: Report, fixes: list[Fix], likeliest: Mapping[str, Finding]) -> Report:
    """Return it with the fixes. `likeliest` has by check a better line than an error's `def`."""
    findings, done = [], set[int]()
    for finding in report.findings:
        index = next((i for i, fix in enumerate(fixes) if _is_among(finding, fix.errors)), None)
        if index is None:
            findings.append(_unfixed(finding, likeliest.get(finding.check or "")))
        elif index not in done:
            done.add(index)
            findings += _findings(fixes[index], finding, report)
    return replace(report, findings=tuple(findings))


def _unfixed(finding: Finding, line: Finding | None) -> Finding:
    if finding.severity != "error" or finding.rule in BEYOND_REPAIR:
        return finding
    if line and _is_at_def(finding):
        finding = replace(finding, **{field: getattr(line, field) for field in _PLACE})
    return replace(finding, notes=(*finding.notes, _NO_FIX))


def _is_at_def(finding: Finding) -> bool:
    return (finding.source or "def ").lstrip().startswith("def ")


def _is_among(finding: Finding, errors: list[Finding]) -> bool:
    return finding.severity == "error" and identity(finding) in map(identity, errors)


def identity(finding: Finding) -> tuple[object, ...]:
    """Return what tells one error from another, however it is worded."""
    return finding.rule, finding.file, finding.cell, finding.line


def _grouped(revisions: Sequence[Revision]) -> list[list[Revision]]:
    """Return the edits grouped by line, so that each fix applies to the file as it is."""
    groups: list[list[Revision]] = []
    for revision in revisions:
        joined = [group for group in groups if lines_of(group) & revision.lines]
        groups = [group for group in groups if not lines_of(group) & revision.lines]
        groups.append([*(other for group in joined for other in group), revision])
    return groups


def _findings(fix: Fix, shown: Finding, report: Report) -> list[Finding]:
    groups = _grouped(fix.revisions)
    proof = f"{fix.checked} with {'it' if len(groups) == 1 else f'the {len(groups)} fixes'}"
    failing = [check.name for check in report.checks if check.status == "fail"]
    findings = []
    for revisions in groups:
        finding = _named(revisions[0], fix.revisions, report)
        kinds = (kind for revision in revisions for kind in revision.edit.kinds)
        subject, colon, _ = (shown.check or "").rpartition(": ")
        own = (
            name for name in failing if name in (finding.check, f"{subject}{colon}{finding.check}")
        )
        findings.append(
            replace(
                finding,
                help=Clue("; and ".join(dict.fromkeys(kind.reason for kind in kinds))),
                fix=as_diff(fix.draft.only(lines_of(revisions))),
                proof=proof,
                check=next(own, shown.check),
                suspects=(),
            )
        )
    return findings


def _named(revision: Revision, revisions: Sequence[Revision], report: Report) -> Finding:
    """Return the finding in the check's words where they name the mistake, or else the edit's."""
    symptom, rule = _symptom(revision), RULES[revision.edit.kinds[0].rule]
    own = _matter(symptom)
    if not revision.before.changes:  # the report may have added to it, such as the names of axes
        symptom = next((f for f in report.errors if _is_among(f, [symptom])), symptom)
    finding = _moved(symptom, revision)
    later = [
        other
        for other in revisions[revisions.index(revision) + 1 :]
        if not other.lines & revision.lines
    ]
    if own in (_matter(in_original(e, other.before)) for other in later for e in other.errors):
        # It tells of another fault.
        return replace(finding, rule=rule.name, message=rule.summary, notes=(), tensor=None)
    is_elsewhere = (symptom.cell, symptom.line) != (finding.cell, finding.line)
    is_misled = is_elsewhere and revision.edit.suspect.is_forward
    if symptom.rule not in _VAGUE and not is_misled:
        return finding
    notes = () if is_misled else symptom.notes
    if is_elsewhere and not _is_at_def(symptom):
        notes = (*notes, Clue(f"it shows at {place_text(symptom)}"))
    return replace(
        finding, rule=rule.name, message=rule.summary, notes=(Clue(symptom.message), *notes)
    )


def _matter(error: Finding) -> tuple[object, ...]:
    """Return what stays the same in an error that an edit has not touched."""
    return (error.rule, error.function, error.tensor) if error.tensor else identity(error)


def _symptom(revision: Revision) -> Finding:
    """Return the error on the edited line, or else one that suspects it, or else the first."""
    line = revision.edit.lines[0]
    own = (error for error in revision.errors if error.line == line)
    near = (error for error in revision.errors if any(each.line == line for each in error.suspects))
    return in_original(next(own, next(near, revision.errors[0])), revision.before)


def _moved(finding: Finding, revision: Revision) -> Finding:
    """Return it at the characters that an edit replaces, in the text as the learner wrote it."""
    region, splices, line = revision.edit.region, revision.edit.splices, revision.edit.lines[0]
    key = key_of(region.unit)
    place = revision.before.originals[key].place(revision.before.origin(key, line))
    source, start = place.source or "", region.starts[line - 1]
    span = splices[0].start - start, splices[-1].end - start
    if source != region.unit.lines[line - 1] or not 0 <= span[0] < span[1] <= len(source):
        span = len(source) - len(source.lstrip()), len(source.partition("#")[0].rstrip() or source)
    is_same_line = (finding.file, finding.cell, finding.line) == place[:3]
    return replace(
        finding,
        function=region.function,
        span=span,
        label=finding.label if is_same_line else None,
        **place._asdict(),
    )


def in_original(finding: Finding, draft: Draft) -> Finding:
    """Return a draft's finding at the line that the learner wrote."""
    key = finding.file or "", finding.cell
    if key not in draft.originals or not finding.line:
        return finding
    place = draft.originals[key].place(draft.origin(key, finding.line))
    span = finding.span if place.source == finding.source else None
    return replace(finding, span=span, **place._asdict())
