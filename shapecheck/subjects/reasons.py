"""Why no driver got through: as an error where the code is to blame, and else as a reason."""

from __future__ import annotations

import ast
import re
from dataclasses import replace
from pathlib import PurePath

from shapecheck.checks.roles import Step
from shapecheck.diagnosis.crashes import explained
from shapecheck.drivers import Crash, Execution
from shapecheck.findings import Finding
from shapecheck.recording.nodes import PRODUCTS
from shapecheck.render.text import place_text
from shapecheck.source import Broken
from shapecheck.source.packages import install_advice
from shapecheck.subjects.authored import Authored, crashed
from shapecheck.subjects.crashes import NetworkCode
from shapecheck.subjects.results import Result, undecided

_NO_NETWORK = "no neural network was found: nothing here looks like a forward or a backward pass"
NO_BACKWARD = "no backward pass was found, so there are no gradients to check yet"
_FRAMEWORK = re.compile(r"\b(torch|tensorflow|keras|jax)\b")
_NOT_MADE_OUT = "we could not make out how this network is built and trained"


def unreadable(found: Authored, is_decided: bool) -> Result | None:
    """Return an error for code that Python cannot read.

    One such line keeps a whole script from starting. In a cell or in another file, it counts only
    if it is part of a network that cannot be decided without it.
    """
    execution = found.seen.execution
    code = NetworkCode(execution)
    for crash in (each for each in execution.crashes if each.kind == "unparsable"):
        lost = [name for name in crash.defines if name not in execution.namespace]
        names = [part for name in lost for part in name.split(".")]
        is_used = any(code.uses(name) or name in code.names for name in names)
        is_stray = crash.place.cell is not None or crash.place.file != execution.entry
        text = execution.units[crash.frames[-1].filename].text
        is_code = any(re.search(rf"\bdef +{name}\b", text) for name in names)
        is_code |= any(re.search(rf"\b{name}\(", text) for name in code.names)
        if not is_stray or ((is_used or is_code) and not is_decided):
            finding = explained(crash.error, execution)
            function = crash.defines[0] if len(crash.defines) == 1 else None
            finding = replace(finding, function=function, **crash.place._asdict())
            return crashed(function or "the script", found.seen, crash, finding)
    return None


def left_out(execution: Execution) -> list[Finding]:
    """Return a note for each piece that Python cannot read."""
    units = execution.units.values()
    return [Broken.at(unit, fault).note for unit in units for fault in unit.parsed.faults]


def unexamined(found: Authored) -> Result:
    """Return the one result of a file in which nothing could be judged."""
    seen = found.seen
    if not NetworkCode(seen.execution).exists and not seen.run.untrained:
        reason = _framework_reason(seen.execution) or _NO_NETWORK
        return replace(undecided("the network", seen.kind, reason), is_absent=True)
    if found.stopped_by:
        reason = reason_for(found.stopped_by, seen.execution)
    elif seen.run.untrained and all(map(_only_goes_forward, seen.run.untrained)):
        reason = NO_BACKWARD
    else:
        reason = _framework_reason(seen.execution) or _NOT_MADE_OUT
    return undecided("the network", seen.kind, reason)


def _framework_reason(execution: Execution) -> str | None:
    statements = (n for tree in execution.trees.values() for n in tree.body)
    imports = (ast.unparse(n) for n in statements if isinstance(n, ast.Import | ast.ImportFrom))
    used = _FRAMEWORK.search(" ".join(imports))
    return used and f"it uses {used[0]}, and only gradients that are written by hand are checked"


def _only_goes_forward(step: Step) -> bool:
    reads = {read.node for constant in step.constants for read in constant.reads}
    products = [node for node in step.nodes if node.name in PRODUCTS]
    return reads.issuperset(products) and len({n.site for n in products}) == len(products)


def reason_for(crash: Crash, execution: Execution) -> str:
    """Return why a crash that is no error leaves the network unchecked."""
    finding = explained(crash.error, execution)
    where = place_text(replace(finding, function=None, **crash.place._asdict()))
    if crash.kind == "internal":
        return f"shapecheck itself failed with {crash.error!r} ({where}); please report it"
    if crash.kind == "missing-package":
        advice = install_advice(crash.missing or "")
        return f"it needs {crash.missing}, which is not installed ({where}){advice}"
    if crash.kind == "missing-file":
        return f"it reads {PurePath(crash.missing or '').name}, which is not there ({where})"
    if crash.kind == "refused" and crash.missing:
        return f"it reads {crash.missing}, which lies outside its folder; allow that with --data"
    if crash.kind == "own" and execution.has_stand_in_data:
        return f"on data that we made up, {finding.message} ({where}); put its own data beside it"
    advice = "; --timeout allows more" if finding.rule == "timeout" else ""
    return f"it stops before it trains: {finding.message} ({where}){advice}"
