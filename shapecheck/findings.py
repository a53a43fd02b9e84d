"""The one result type. Exceptions carry it; every other output only renders it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any, Literal, TypeVar

from shapecheck.errors import CheckError as CheckError
from shapecheck.errors import GradientError as GradientError
from shapecheck.errors import InputError as InputError
from shapecheck.errors import ShapeError as ShapeError
from shapecheck.errors import SpecError as SpecError
from shapecheck.errors import UsageError as UsageError
from shapecheck.render.text import finding_lines, plain, report_lines

SCHEMA = 1

Status = Literal["pass", "fail", "unchecked"]
Severity = Literal["error", "note"]
Stage = Literal["initialisation", "forward", "cost", "backward", "update"]
SubjectKind = Literal["training", "gradients", "functions", "layer", "optimiser", "autograd"]
DriverKind = Literal["author", "stand-in", "declared", "guessed"]
Shape = tuple[int, ...]


@dataclass(frozen=True)
class Operand:
    """One of the arrays that take part in a mismatch."""

    name: str  # an argument's name, or an expression's source text
    shape: Shape | None  # None for a value that is no array
    spec: str | None = None  # what was promised, such as '"n_l n_prev"'
    remark: str | None = None  # set on the culprit, such as "expected (4, 3)"
    clashing_axes: tuple[int, ...] = ()
    axes: tuple[str, ...] = ()  # what each counts, such as "m", or "" where that is unknown
    expected: tuple[int | None, ...] | None = None  # the culprit's right shape, where it is known


@dataclass(frozen=True)
class Suspect:
    """A line that may hold a mistake."""

    file: str
    cell: int | None
    line: int


@dataclass(frozen=True)
class Curve:
    """The course of one training."""

    label: str  # "as written"
    quantity: str  # "cost" for the code's own, or "mean squared error"
    steps: tuple[int, ...]
    values: tuple[float | None, ...]  # None where it is not finite
    constant: float | None = None  # its value for the best constant prediction
    skill: float | None = None  # at its end: 0 for that constant, 1 for no error


@dataclass(frozen=True)
class LayerActivity:
    """One layer at the end of a training. A figure is None where it does not apply."""

    layer: int
    activation: str | None
    mean: float | None  # of its activations
    spread: float | None  # their standard deviation
    dead: float | None  # the share of its units that give 0 for every example
    saturated: float | None  # the share of its activations that are within 0.01 of a limit
    step: float | None  # the size of one update, as a share of the size of its weights


@dataclass(frozen=True)
class Finding:
    """One mistake, or one thing worth knowing, at its cause."""

    rule: str
    message: str
    severity: Severity = "error"
    help: str | None = None
    function: str | None = None
    tensor: str | None = None
    file: str | None = None
    cell: int | None = None  # counts all of a notebook's cells, from 1
    line: int | None = None  # from 1, within the cell or file
    source: str | None = None  # the text of that line
    span: tuple[int, int] | None = None  # the characters of `source` to underline
    label: str | None = None  # printed beside the underline
    operands: tuple[Operand, ...] = ()
    notes: tuple[str, ...] = ()  # the evidence
    fix: str | None = None  # a unified diff
    proof: str | None = None  # why the fix can be trusted: "all 13 functions pass with it"
    check: str | None = None  # the name of the check that it belongs to
    suspects: tuple[Suspect, ...] = ()  # the likeliest first, where no one line is certain
    curves: tuple[Curve, ...] = ()  # the training as written, and with the fix

    def __str__(self) -> str:
        return plain(finding_lines(self))

    def _repr_html_(self) -> str:
        from shapecheck.render.html import notebook_html

        return notebook_html("finding", self)


@dataclass(frozen=True)
class Check:
    """One thing that was tested, and how it came out."""

    name: str
    status: Status
    reason: str | None = None  # why it is unchecked, and the way forward
    decisive: bool = True  # left unchecked, it keeps the whole verdict from passing
    stage: Stage | None = None  # the part of a network that it tests
    absent: bool = False  # it is unchecked because the code has no such part


@dataclass(frozen=True)
class Subject:
    """Something that was judged on its own, such as one of a file's networks."""

    name: str
    kind: SubjectKind
    driver: DriverKind
    status: Status
    reason: str | None = None  # why it is unchecked


@dataclass(frozen=True)
class Architecture:
    """A dense network, as far as it was recognised."""

    activations: tuple[str | None, ...]  # "relu", "sigmoid", "linear" and so on, for each layer
    loss: str | None  # "cross-entropy", "binary cross-entropy", "squared error", "absolute error"


@dataclass(frozen=True)
class DimensionRow:
    """One array of a network: the shape that it needs beside the shape that it has."""

    name: str  # "W1", "A0", "db2"
    layer: int
    symbolic: str  # "(n1, n0)"
    expected: tuple[int | None, ...]  # None for a size that nothing tells
    actual: Shape | None  # None where the array is missing, or was not given
    ok: bool = True


@dataclass(frozen=True)
class GradientRow:
    """One tensor's gradient beside the derivative of the cost."""

    tensor: str
    status: Status
    shape: Shape = ()
    layer: int | None = None
    error: float | None = None  # relative; None where it is not a finite number
    kind: str | None = None  # the rule that names the mistake
    factor: float | None = None  # set where the gradient is this multiple of the true one
    remark: str | None = None


@dataclass(frozen=True)
class LayerArray:
    """One array of a recorded layer, under the name that the code gives it."""

    name: str
    role: Literal["parameter", "value", "gradient"]
    shape: Shape
    axes: str = ""  # "(n1, n0)"
    status: Status | None = None
    line: int | None = None  # set where the backward pass first goes wrong


@dataclass(frozen=True)
class LayerRow:
    """One stage of a forward pass as it was recorded, with its part of the backward pass."""

    kind: str  # "input", a class of the learner's, an activation, or ""
    arrays: tuple[LayerArray, ...]


@dataclass(frozen=True)
class LineShape:
    """An array that a line stores, as it was the first time."""

    file: str
    cell: int | None
    line: int
    source: str
    function: str | None
    target: str
    shape: Shape
    axes: tuple[str, ...]


@dataclass(frozen=True, repr=False)
class Report:
    """Everything that one run found out about one target."""

    target: str
    checks: tuple[Check, ...] = ()
    findings: tuple[Finding, ...] = ()
    found: tuple[str, ...] = ()  # what was recognised, and what was assumed
    dimensions: tuple[DimensionRow, ...] = ()
    gradients: tuple[GradientRow, ...] = ()
    seed: int | None = None
    subjects: tuple[Subject, ...] = ()
    architectures: tuple[Architecture, ...] = ()  # of the networks among them
    layers: tuple[LayerRow, ...] = ()  # of the network that the tables show
    lines: tuple[LineShape, ...] = ()  # only where a page was asked for
    curves: tuple[Curve, ...] = ()  # of the training that was followed
    activity: tuple[LayerActivity, ...] = ()  # of its layers

    @property
    def schema(self) -> int:
        return SCHEMA

    @property
    def errors(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.severity == "error")

    @property
    def verdict(self) -> Status:
        """Derived, so that no report can pass without a check that passed."""
        if self.errors or any(check.status == "fail" for check in self.checks):
            return "fail"
        decisive = {check.status for check in self.checks if check.decisive}
        return "pass" if decisive == {"pass"} else "unchecked"

    def __bool__(self) -> bool:
        """`assert report` holds only for a pass."""
        return self.verdict == "pass"

    def to_dict(self) -> dict[str, Any]:
        return {"schema": SCHEMA, "target": self.target, "verdict": self.verdict, **asdict(self)}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Report:
        return _rebuild(cls, data)

    def __repr__(self) -> str:
        return plain(report_lines(self))

    def _repr_html_(self) -> str:
        from shapecheck.render.html import notebook_html

        return notebook_html("report", self)


_Record = TypeVar("_Record")
_ROW_TYPES: dict[str, type] = {
    "checks": Check,
    "findings": Finding,
    "operands": Operand,
    "dimensions": DimensionRow,
    "gradients": GradientRow,
    "subjects": Subject,
    "suspects": Suspect,
    "architectures": Architecture,
    "layers": LayerRow,
    "lines": LineShape,
    "arrays": LayerArray,
    "curves": Curve,
    "activity": LayerActivity,
}


def _rebuild(kind: type[_Record], data: Mapping[str, Any]) -> _Record:
    """Undo `asdict` and JSON, which turn records into dicts and tuples into lists."""
    values = {f.name: data[f.name] for f in fields(kind) if f.name in data}  # type: ignore[arg-type]
    for name, value in values.items():
        if name in _ROW_TYPES:
            values[name] = tuple(_rebuild(_ROW_TYPES[name], row) for row in value)
        elif isinstance(value, list):
            values[name] = tuple(value)
    return kind(**values)
