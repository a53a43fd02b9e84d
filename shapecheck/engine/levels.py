"""How much of what we know a report gives away: the line, the reason too, or the edit as well."""

from dataclasses import replace

from shapecheck.clues import Clue
from shapecheck.engine.request import Help
from shapecheck.findings import Finding, GradientRow, Report
from shapecheck.rules import grading, loading

# These say why the code could not be run or checked, and hold no part of the answer.
_NO_ANSWER = {
    *(rule.name for rule in (*loading.RULES, *grading.RULES)),
    "unfinished",
    "needs-adapter",
}


def at_level(report: Report, help: Help) -> Report:
    """Return what this level shows. The verdict and the checks are the same at every level."""
    if help == "fix":
        return report
    if help == "why":
        return replace(report, findings=tuple(map(_why, report.findings)))
    return replace(
        report,
        findings=tuple(dict.fromkeys(map(_where, report.findings))),
        dimensions=tuple(report.dimensions if all(row.ok for row in report.dimensions) else ()),
        gradients=tuple(
            GradientRow(r.tensor, r.status, r.shape, r.layer) for r in report.gradients
        ),
    )


def _if_clue(text: str | None) -> str | None:
    return text if isinstance(text, Clue) else None


def _why(finding: Finding) -> Finding:
    finding = replace(finding, fix=None, proof=None)
    if finding.rule in _NO_ANSWER:
        return finding
    return replace(
        finding,
        help=_if_clue(finding.help),
        label=_if_clue(finding.label),
        notes=tuple(filter(_if_clue, finding.notes)),
    )


def _where(finding: Finding) -> Finding:
    """Built afresh, since even a rule's name can tell what to change."""
    if finding.rule in _NO_ANSWER or finding.rule == "convention":
        return _why(finding)
    is_error = finding.severity == "error"
    return Finding(
        "look-here",
        "there is a mistake here" if is_error else "this deserves a second look",
        finding.severity,
        function=finding.function,
        file=finding.file,
        cell=finding.cell,
        line=finding.line,
        source=finding.source,
        check=finding.check,
    )
