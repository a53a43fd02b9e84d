"""What a rubric demands beyond right results: activations, a loss, and doing without imports."""

from __future__ import annotations

import ast
from dataclasses import replace
from typing import NamedTuple

from shapecheck.assignments.course.names import COURSE_DESIGN, Design
from shapecheck.findings import Finding, Report, Stage
from shapecheck.source import Project
from shapecheck.source.syntax import called_name, imported_names, walk

FORBIDDEN = "forbidden-import"
_IMPORTING = ("import_module", "__import__")
_LOSSES: dict[str | None, str] = {  # the rubric's word for each of the engine's
    "binary cross-entropy": "cross-entropy",
    "squared error": "squared-error",
}


class Requirements(NamedTuple):
    hidden_activation: str | None = None
    output_activation: str | None = None
    loss: str | None = None
    forbidden_imports: tuple[str, ...] = ()
    summed_cost: bool = False  # whether the course's cost may be a sum, and no mean
    free_form: bool = True  # whether such work is scored, though it is judged in its own process

    @property
    def design(self) -> Design:
        """What the course's functions must compute."""
        loss = self.loss or ("squared-error" if self.output_activation == "linear" else None)
        return Design(
            (self.hidden_activation,) if self.hidden_activation else COURSE_DESIGN.hidden,
            (self.output_activation,) if self.output_activation else COURSE_DESIGN.outputs,
            (loss,) if loss else COURSE_DESIGN.losses,
            self.summed_cost,
        )


def with_architecture(report: Report, requirements: Requirements) -> Report:
    """The report on free-form work, with its forward and cost stages held to the rubric."""
    for architecture in report.architectures:
        *hidden, output = architecture.activations
        loss = _LOSSES.get(architecture.loss, architecture.loss)
        if output == "linear" and loss == "cross-entropy":  # the loss itself applies it
            output = "softmax" if architecture.loss == loss else "sigmoid"
        for kind in hidden:
            asked = requirements.hidden_activation or (
                "an activation" if kind == "linear" else None
            )
            report = _held_to(report, "forward", "a hidden layer", kind, asked)
        report = _held_to(
            report, "forward", "the last layer", output, requirements.output_activation
        )
        report = _held_to(report, "cost", "the cost", loss, requirements.loss)
    if not report.architectures:
        asked = requirements.hidden_activation or requirements.output_activation
        report = _held_to(report, "forward", "each layer", None, asked)
        report = _held_to(report, "cost", "the cost", None, requirements.loss)
    return report


def _held_to(
    report: Report, stage: Stage, part: str, used: str | None, asked: str | None
) -> Report:
    """The report, in which that stage does not pass unless this part uses what is asked for."""
    staged = [check for check in report.checks if check.stage == stage]
    if asked in (None, used) or not staged or any(check.status == "fail" for check in staged):
        return report
    if used is None:
        reason = f"we cannot tell whether {part} uses {asked}"
        checks = (
            replace(c, status="unchecked", reason=reason) if c in staged else c
            for c in report.checks
        )
        return replace(report, checks=tuple(checks))
    what = "no activation" if used == "linear" else used
    finding = Finding(
        "wrong-activation" if stage == "forward" else "wrong-cost",
        f"{part} uses {what}, and the assignment asks for {asked}",
        check=staged[-1].name,
    )
    checks = (
        replace(check, status="fail") if check == staged[-1] else check for check in report.checks
    )
    return replace(report, checks=tuple(checks), findings=(*report.findings, finding))


def with_forbidden_imports(report: Report, project: Project, forbidden: tuple[str, ...]) -> Report:
    """The report, with an error at the first import of each forbidden module."""
    found: dict[str, Finding] = {}
    for unit in project.units if forbidden else ():
        for node in walk(unit.tree):
            for module in forbidden:
                if any(f"{name}.".startswith(f"{module}.") for name in _imported(node)):
                    finding = Finding(
                        FORBIDDEN,
                        f"this assignment does not allow {module}",
                        help="take the import out, and write that part yourself",
                        **unit.place(getattr(node, "lineno", 1))._asdict(),
                    )
                    found.setdefault(module, finding)
    return replace(report, findings=(*report.findings, *found.values()))


def _imported(node: ast.AST) -> list[str]:
    match node:
        case ast.Call(_, [ast.Constant(str(name)), *_]) if called_name(node) in _IMPORTING:
            return [name]
    return imported_names(node)
