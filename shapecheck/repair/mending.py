"""Mend one failing check after another, and tell of each fault at its own line."""

from contextlib import nullcontext

from shapecheck.audit import Audit
from shapecheck.findings import Report
from shapecheck.repair import proof
from shapecheck.repair.draft import Draft
from shapecheck.repair.search import Chain, Search, Step, fresh_seeds
from shapecheck.repair.workshop import Workshop
from shapecheck.repair.write_up import Mended, write_up

# What is not written yet, or cannot be read, needs more than a small edit.
_BEYOND_REPAIR = {"unfinished", "syntax-error"}


def mend(found: Audit, workshop: Workshop) -> Report:
    """The report of `found`, with a proved fix on each error for which there is one."""
    draft = Draft.of(found.outline.program.units)
    seeds = fresh_seeds(workshop.seed)
    chain: Chain = []
    tried: dict[str, Step | None] = {}
    last = found.report
    with workshop.impatient():
        while True:
            with workshop.opened(draft) if chain else nullcontext(found) as now:
                if now is None:
                    break
                last = now.report
                check = next((name for name in _open_to_repair(now) if name not in tried), None)
                if check is None or workshop.is_spent:
                    break
                search = Search(workshop, now, check, seeds)
                steps = search.run(draft)
            if steps:
                chain += steps
                draft = steps[-1].after
            else:
                tried[check] = search.closest
    return write_up(found, Mended(chain, draft, last, tried))


def _open_to_repair(found: Audit) -> list[str]:
    return [
        name
        for name in proof.failing(found)
        if not _BEYOND_REPAIR.intersection(f.rule for f in found.entries[name].outcome.errors)
    ]
