"""Turn the tensors' mistakes into findings: one for each cause."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from shapecheck.findings import Finding, GradientRow
from shapecheck.gradients.derivatives import Point
from shapecheck.gradients.factors import FactorNames
from shapecheck.gradients.layout import FlatTensor
from shapecheck.gradients.mistakes import Mistake
from shapecheck.gradients.places import in_function
from shapecheck.gradients.problem import describe
from shapecheck.gradients.ratios import factor_text, same
from shapecheck.render.text import listed, shape_text
from shapecheck.rules import RULES

_LISTED = 6

# Where the user has given the cost, these rules are worded otherwise than for a training.
_ADVICE = {
    "missing-average": "the cost is a mean over examples, so its gradient is one too",
    "extra-average": "divide by m once only, and only if the cost is a mean over examples, "
    "not a sum",
    "wrong-sign": "the gradient points uphill, and the update subtracts it: look for Y - A where "
    "A - Y belongs, or a minus that the cost has and the gradient lacks",
    "wrong-factor": "each constant in the cost, such as 1/2 or 1/m, is in its gradient too",
    "wrong-gradient": "compare each step of the backward pass with the forward step that it undoes",
    "nan-gradient": "look for 0/0, the log of 0, or an exp that overflows; with cross-entropy, "
    "dZ = A - Y needs no division",
    "gradient-shape": "a gradient has the shape of its parameter; in a sum, check axis= and "
    "keepdims=True",
    "missing-gradient": "return a gradient for each parameter, in the same structure or under keys "
    "such as dW1; keep values that are not learned out of the parameters",
}
_HEADLINES = {
    "gradient-shape": "{gradient} has the wrong shape",
    "missing-gradient": "{gradient} is missing",
}


@dataclass(frozen=True)
class WrongTensor:
    """One tensor's mistake."""

    name: str  # of the gradient
    tensor: FlatTensor
    layer: int | None
    mistake: Mistake


def _rule(mistake: Mistake, names: FactorNames) -> str:
    return names.name(mistake.factor or 1).rule if mistake.kind == "factor" else mistake.kind


def _remark(fault: WrongTensor) -> str:
    """Return a few words for the tensor's row in the table."""
    mistake = fault.mistake
    if mistake.kind == "factor":
        text = f"{factor_text(mistake.factor or 1)} times the true gradient"
        return f"{text}, {mistake.detail}" if mistake.detail else text
    if mistake.penalty is not None:
        verb = "lacks" if mistake.penalty > 0 else "has an extra"
        return f"{verb} {abs(mistake.penalty):.4g} * {fault.tensor.name}"
    if mistake.shape is not None:
        return f"shape {shape_text(mistake.shape)}, not {shape_text(fault.tensor.shape)}"
    if mistake.elements:
        return "wrong at " + listed([str(list(e.place)) for e in mistake.elements])
    return mistake.detail


def diagnosed(row: GradientRow, fault: WrongTensor, names: FactorNames) -> GradientRow:
    """Return a failing row with its kind of mistake."""
    mistake = fault.mistake
    factor = mistake.factor if mistake.penalty is None else None
    return replace(row, kind=_rule(mistake, names), factor=factor, remark=_remark(fault) or None)


def _follows(
    fault: WrongTensor, cause: list[WrongTensor], spreads: bool, names: FactorNames
) -> bool:
    """Return whether `cause`, in the same or a later layer, accounts for `fault` too."""
    root, mistake = cause[0].mistake, fault.mistake
    if root.kind == mistake.kind == "factor" and root.factor and mistake.factor:
        if names.mistaken_side(root.factor) and names.mistaken_side(mistake.factor):
            return True  # m read from the wrong axis is another number in each layer
        # A factor in dA_prev is applied again in each layer on the way back.
        powers = range(1, 2 + abs((cause[0].layer or 0) - (fault.layer or 0)))
        return any(same(math.prod([root.factor] * power), mistake.factor) for power in powers)
    if root.kind == mistake.kind:
        return True
    if root.shape is not None and mistake.shape is not None:
        return fault.tensor.key.rstrip("0123456789") == cause[0].tensor.key.rstrip("0123456789")
    return spreads and mistake.kind == "wrong-gradient"


def _by_cause(
    faults: Sequence[WrongTensor], layers: Sequence[int | None], names: FactorNames
) -> list[list[WrongTensor]]:
    """Return the faults of each cause, the latest layer's first, since errors flow from there."""
    groups: list[list[WrongTensor]] = []
    for fault in sorted(faults, key=lambda fault: -(fault.layer or 0)):
        for group in groups:
            top = group[0].layer
            # Only a wrong dZ reaches earlier layers, and it spoils all of its own layer.
            spreads = sum(member.layer == top for member in group) == layers.count(top) > 1
            if _follows(fault, group, spreads and group[0].mistake.penalty is None, names):
                group.append(fault)
                break
        else:
            groups.append([fault])
    return groups


def _entry(
    group: list[WrongTensor], right: Sequence[tuple[str, int | None]]
) -> tuple[str, str] | None:
    """Return where an error enters the backward pass, and the help for that place."""
    layer = group[0].layer
    if layer is None or len({at for _, at in right} | {fault.layer for fault in group}) == 1:
        return None
    if siblings := [name for name, at in right if at == layer]:
        return (
            f"the error enters at layer {layer}, where {listed(siblings)} is right",
            f"this layer's dZ is right, so check the line that makes {group[0].name} from it",
        )
    if any(at is not None and at > layer for _, at in right):
        return (
            f"the error enters at layer {layer}, on the way back from the layer after it",
            f"check dA{layer} = W{layer + 1}.T @ dZ{layer + 1}, and dZ{layer} = dA{layer} * "
            f"g'(Z{layer}), where g is the activation of layer {layer}",
        )
    return (
        f"the error enters at layer {layer}, where the backward pass starts",
        "check the derivative of the cost, and of the last activation",
    )


def _evidence(fault: WrongTensor, names: FactorNames) -> list[str]:
    mistake = fault.mistake
    if mistake.kind.endswith("-l2") and mistake.penalty:
        size = abs(mistake.penalty)
        text = f"that is λ = {size:.4g} in λ * W"
        if len(counts := names.example_counts) == 1:
            text += f", or λ = {size * counts[0]:.4g} in λ / m * W with m = {counts[0]}"
        return [text]
    return [
        f"{fault.name}{list(e.place)} is {e.claimed:.4g}, but the cost's derivative is {e.true:.4g}"
        for e in mistake.elements[:_LISTED]
    ]


def findings(
    given: Point, faults: list[WrongTensor], rows: list[GradientRow], names: FactorNames
) -> Iterator[Finding]:
    """Yield a finding for each cause, in the gradient function."""
    right = [(row.tensor, row.layer) for row in rows if row.status == "pass"]
    for group in _by_cause(faults, given.problem.layout.layers, names):
        fault, finding = group[0], _finding(group[0], names)
        notes = _evidence(fault, names)
        if finding.rule == "missing-gradient":
            notes.append(f"the function returned {describe(given.gradient.returned)}")
        if entry := _entry(group, right):
            if finding.rule == "wrong-gradient" and not fault.mistake.detail:
                finding = replace(finding, message=f"{finding.message}: {entry[0]}", help=entry[1])
            elif finding.rule in ("wrong-factor", "wrong-sign", "zero-gradient", "nan-gradient"):
                notes.append(entry[0])
        if len(group) > 1:
            notes.append(f"the same cause affects {listed([other.name for other in group[1:]])}")
        if right:
            notes.append(f"right: {listed([name for name, _ in right])}")
        # With the rest of its layer right, dZ is right, and the fault is in the tensor's own line.
        own_line = fault.mistake.shape is not None or any(at == fault.layer for _, at in right)
        finding = replace(finding, notes=tuple(notes))
        yield in_function(finding, given.problem.functions.gradient_source, own_line)


def _finding(fault: WrongTensor, names: FactorNames) -> Finding:
    rule, label = RULES[_rule(fault.mistake, names)], _remark(fault)
    headline, count = _HEADLINES.get(rule.name, rule.headline), len(fault.mistake.elements)
    if fault.mistake.kind == "factor":
        _, phrase, meaning = names.name(fault.mistake.factor or 1)
        headline, label = "{gradient} " + phrase, f"{label}, {meaning}" if meaning else label
    words = {
        "gradient": fault.name,
        "name": fault.tensor.name,
        "cost": "the cost",
        "count": f"{count} element{'s' * (count > 1)}",
    }
    return Finding(
        rule.name,
        headline.format(**words),
        help=_ADVICE.get(rule.name, rule.advice).format(**words),
        tensor=fault.name,
        label=label or None,
        check=fault.name,
    )
