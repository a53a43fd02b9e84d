"""The words for what one call of a pair showed, in the learner's own names."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from shapecheck.clues import Clue
from shapecheck.findings import Finding, GradientRow, Status
from shapecheck.gradients.pairs.comparison import Convention, PairComparison
from shapecheck.gradients.pairs.judging import Doubt
from shapecheck.gradients.pairs.matching import Gradient
from shapecheck.gradients.pairs.properties import ForwardFault
from shapecheck.gradients.ratios import factor_text
from shapecheck.render.text import listed, shape_text
from shapecheck.rules import RULES

# A layer has no cost and no m, so these rules are worded otherwise than for a training.
_TEXTS = {
    "wrong-gradient": (
        "{gradient} is not the derivative of the forward pass",
        Clue(
            "undo each step of the forward pass, the last first; a value that is used several "
            "times gets the sum of their gradients"
        ),
    ),
    "missing-average": (
        "{gradient} is {factor} times too large",
        Clue(
            "it is a sum where a mean is due: "
            "divide it as the forward pass or the other gradients do"
        ),
    ),
    "extra-average": (
        "{gradient} is only {factor} of what it should be",
        Clue("it is a mean where a sum is due, or is divided by a size once too often"),
    ),
    "wrong-factor": (
        "{gradient} is {factor} times what it should be",
        Clue("look for a constant that one pass has and the other lacks"),
    ),
    "wrong-sign": (
        "{gradient} has the wrong sign: it is {factor} times what it should be",
        Clue("look for a minus too many, or for a difference that is the wrong way round"),
    ),
    "zero-gradient": (
        "{gradient} stays zero, whatever is sent back",
        Clue(
            "check that it is worked out from the incoming gradient, and that the result is stored"
        ),
    ),
    "summed-over-all-axes": (
        "{gradient} is one number for the whole array",
        Clue("each element needs its own: sum only over the axes along which the array was shared"),
    ),
    "gradient-shape": (
        "{gradient} has shape {actual}, but {name} has {shape}",
        Clue("sum over the axes along which the array was shared, and take off any padding"),
    ),
    "early-update": (
        "the weights are updated before {gradient} is taken from them",
        Clue("work out the gradient of the input first, and change the weights afterwards"),
    ),
    "unused-parameter": (
        "{name} is given a gradient, but the forward pass never uses it",
        Clue("use {name} in the forward pass, or else leave it out of the layer"),
    ),
    "dropout-scale": (
        "with dropout the output is on average {factor} times what it is without",
        Clue(
            "divide by the share of units that is kept; or else multiply by that share when testing"
        ),
    ),
}
_CONVENTIONS: dict[Convention, str] = {
    "softmax-with-loss": "its backward pass leaves out the softmax's derivative, which is right "
    "only after a loss that gives the output minus the labels",
    "loss-of-logits": "its gradient is that of the last activation's input, so that activation "
    "must hand it on as it is",
    "local-derivative": "its backward pass gives the derivative, for the caller to multiply by",
}
DOUBTS: dict[Doubt, str] = {
    "no-output": "its forward pass gives no array of floats",
    "not-finite": "its forward pass gives NaN or infinity on these inputs",
    "unrepeatable": "its forward pass gives other results each time, even from the same seed",
    "flat": "its output does not change with its input, so its gradient shows nothing",
    "no-gradient": "no gradient was found among what its backward pass returns, stores or applies",
    "unconfirmed": "its gradients look wrong at one point, but a second did not bear that out",
}


def short(path: str) -> str:
    return path.removeprefix("self.")


def _worded(rule: str, stage: str, **words: object) -> Finding:
    headline, advice = _TEXTS.get(rule) or (RULES[rule].headline, RULES[rule].advice)
    return Finding(rule, headline.format(**words), help=advice.format(**words), check=stage)


def finding(comparison: PairComparison, wrong: list[Gradient]) -> Finding:
    """Return the one finding for a pair's wrong gradients. The first is nearest to the cause."""
    first, *others = wrong
    assert first.rule is not None
    name, claim = short(first.source), first.claim
    found = _worded(
        first.rule,
        "backward",
        name=name,
        gradient=f"the gradient of {name}",
        factor=first.factor and factor_text(first.factor),
        shape=shape_text(first.shape),
        actual=shape_text(claim.value.shape),
    )
    notes = [f"also wrong: the gradients of {_names(others)}"] if others else []
    if right := [gradient for gradient in comparison.gradients if not gradient.rule]:
        notes.append(f"right: the gradients of {_names(right)}")
    is_stored = claim.kind == "stored" and claim.path != first.source
    tensor = short(claim.path) if is_stored else claim.name or f"d{name}"
    return replace(found, tensor=tensor, notes=tuple(map(Clue, notes)))


def _names(gradients: list[Gradient]) -> str:
    return listed([short(gradient.source) for gradient in gradients])


def facts(comparison: PairComparison) -> Iterator[str]:
    """Yield what was compared, and what was not."""
    yield f"compared the gradients of {_names(comparison.gradients)}"
    if comparison.without:
        yield f"it gives no gradient for {listed([short(path) for path in comparison.without])}"
    if comparison.convention and not comparison.wrong:
        yield _CONVENTIONS[comparison.convention]
    factors = {g.factor for g in comparison.gradients if comparison.is_loss and not g.rule}
    for factor in factors - {None}:
        if abs((factor or 1) - 1) > 0.01:
            yield f"its gradient is {factor_text(factor or 1)} times the derivative of its loss"


def rows(comparison: PairComparison) -> Iterator[GradientRow]:
    for each in comparison.gradients:
        factor = each.factor if each.rule else None
        error = abs(factor - 1) if factor else min(each.error, 1.0)
        status: Status = "fail" if each.rule else "pass"
        yield GradientRow(
            f"d{short(each.source)}", status, each.shape, None, error, each.rule, factor
        )


def of_forward(fault: ForwardFault) -> Finding:
    return _worded(fault.rule, "forward", name=fault.option, factor=f"{fault.factor or 0:.1f}")
