"""Grade the course's functions: the child's results go out, and are compared again outside it.

The child's word is taken for a fault, and never for a pass.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from shapecheck.assignments.course import matching, names
from shapecheck.assignments.course.cases import MOST_OUTPUTS, Form
from shapecheck.assignments.course.definitions import Variant
from shapecheck.assignments.course.names import Design
from shapecheck.assignments.values import decode
from shapecheck.assignments.verdicts import unpacked
from shapecheck.findings import Check, Finding, Report

# The function that may do a helper's work itself.
_CALLERS = {
    names.LINEAR: names.LAYER,
    names.LAYER: names.FORWARD,
    names.LINEAR_BACK: names.LAYER_BACK,
    names.LAYER_BACK: names.BACKWARD,
}


def judge(handed_in: Mapping[str, Any], design: Design, seed: int) -> Report:
    """The report on all nine graded functions, and on their helpers."""
    checks = {c["name"]: Check(**c) for c in handed_in["checks"] if c["name"] in names.STAGES}
    passed = [name for name in names.STAGES if name in checks and checks[name].status == "pass"]
    findings = unpacked(handed_in["findings"])
    for name in _unconfirmed(passed, handed_in, design, seed):
        checks[name] = replace(checks[name], status="fail")
        message = f"the results of {name} are not those of its definition"
        findings.append(Finding("wrong-values", message, function=name, check=name))
    for name, stage in reversed(names.GRADED.items()):
        caller = checks.get(_CALLERS.get(name, ""))
        if name in checks:
            continue
        if caller and caller.status == "pass":  # its work is done in there
            checks[name] = Check(name, "pass", stage=stage)
        elif name in handed_in["unbound"]:
            checks[name] = Check(name, "unchecked", str(handed_in["unbound"][name]), stage=stage)
        else:
            checks[name] = Check(name, "fail", stage=stage)
            findings.append(_missing(name))
    ordered = (replace(checks[n], stage=stage) for n, stage in names.STAGES.items() if n in checks)
    found = ("each function was compared with its definition, in networks of 2, 3 and 5 layers",)
    return Report("", tuple(ordered), tuple(findings), found, seed=seed)


def _missing(name: str) -> Finding:
    message = f"{name} is not defined"
    return Finding("missing-function", message, help=f"write {name}", function=name, check=name)


def _unconfirmed(
    passed: list[str], handed_in: Mapping[str, Any], design: Design, seed: int
) -> list[str]:
    """Those of the claimed passes that their results do not bear out."""
    matches: dict[str, Variant] = {}
    try:
        form = _form(handed_in["form"], design, seed)
        for name in passed:
            results = list(map(decode, handed_in["results"][name]))
            expected = matching.expected_variant(name, form, design, matches)
            candidates = matching.variants(name, expected, design)
            if variant := matching.matching_variant(name, results, form, candidates):
                matches[name] = variant
    except (LookupError, TypeError, ValueError, AttributeError):  # not what our child writes
        return passed
    while alone := matching.without_partner(matches):
        del matches[alone]
    return [name for name in passed if name not in matches]


def _form(given: list[Any], design: Design, seed: int) -> Form:
    """The child's choice of inputs, if it is one that the design allows."""
    outputs, kinds, hidden, output, leak = given
    is_allowed = hidden in design.hidden and hidden in kinds and output in design.outputs
    if not (is_allowed and 1 + (output == "softmax") <= outputs <= MOST_OUTPUTS and 0 < leak < 1):
        raise ValueError(given)
    return Form(outputs, tuple(kinds), Variant(hidden, output, leak), seed)
