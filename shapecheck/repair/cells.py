"""A running notebook's cells, with a report's fixes in them."""

from shapecheck.findings import Report
from shapecheck.repair.diffs import draft_with
from shapecheck.source import Project


def fixed_cells(project: Project, report: Report) -> list[str]:
    """Return the new text of each cell that a fix changes, in the order in which they ran."""
    texts = draft_with(project.units, (error.fix or "" for error in report.errors)).texts()
    cells = [unit for unit in texts if unit.file.startswith("In [")]
    return [texts[unit].rstrip() for unit in sorted(cells, key=lambda u: (len(u.file), u.file))]
