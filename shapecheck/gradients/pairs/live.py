"""`check_layer`: the gradients of one layer, on the user's own objects and inputs."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from numbers import Integral
from typing import Any

from shapecheck.findings import Check, Finding, GradientError, Report, Status, Subject, UsageError
from shapecheck.gradients import places
from shapecheck.gradients.pairs import wording
from shapecheck.gradients.pairs.calls import Function, PairCall, RaisedError
from shapecheck.gradients.pairs.judging import PairJudgement, judge
from shapecheck.gradients.signatures import parameters_of
from shapecheck.seeding import preserved_generators

_FORWARDS = ("forward", "forward_pass", "forward_propagation", "feedforward", "fprop", "__call__")
_BACKWARDS = ("backward", "backward_pass", "backward_propagation", "backprop", "bprop", "gradient")
_FORMS = "call check_layer(layer, x), or check_layer(forward, x, W, b, backward=backward)"


def check_layer(
    layer: object, /, *inputs: Any, backward: Callable[..., Any] | None = None, seed: int = 0
) -> Report:
    """Send a random gradient back through a layer, and compare every gradient with the true one.

    Gradients may be returned, stored or applied, under any names. The layer is left as it was.

    >>> import numpy as np
    >>> x = np.linspace(-1, 1, 12).reshape(3, 4)
    >>> check_layer(np.tanh, x, backward=lambda dout, x: dout * (1 - np.tanh(x) ** 2)).verdict
    'pass'
    >>> check_layer(np.tanh, x, backward=lambda dout, x: dout * (1 - x**2)).verdict
    'fail'

    Args:
        layer: An object with `forward` and `backward` methods, or the forward function.
        inputs: The forward pass's arguments.
        backward: The backward function, unless the object has one.
        seed: The same seed gives the same report.
    """
    if not isinstance(seed, Integral) or seed < 0:
        raise UsageError(f"seed must be a whole number from 0 up, but is {seed!r}")
    if isinstance(layer, type):
        raise UsageError(f"{layer.__name__} is a class: make a layer of it first; {_FORMS}")
    forward, name = _method(layer, _FORWARDS), getattr(layer, "__name__", type(layer).__name__)
    backward = backward or _method(getattr(layer, "__self__", layer), _BACKWARDS)
    if forward is None or not callable(backward):
        missing = "forward" if forward is None else "backward"
        raise UsageError(f"{name} has no {missing} pass; {_FORMS}")
    if not inputs:
        raise UsageError(f"the layer's input is missing; {_FORMS}")
    names = [p.name for p in parameters_of(forward) if p.kind is not p.VAR_POSITIONAL]
    names += [f"input{place}" if place else "x" for place in range(len(names), len(inputs))]
    arguments = dict(zip(names, inputs, strict=False))
    return _report(name, PairCall(forward, backward, arguments, len(arguments)), int(seed))


def assert_layer(
    layer: object, /, *inputs: Any, backward: Callable[..., Any] | None = None, seed: int = 0
) -> Report:
    """As `check_layer`, but raise `GradientError` unless the verdict is pass."""
    __tracebackhide__ = True
    report = check_layer(layer, *inputs, backward=backward, seed=seed)
    if report.verdict != "pass":
        raise GradientError(report)
    return report


def with_own_gradients(
    report: Report, forward: Function, backward: Function, inputs: dict[str, Any], seed: int
) -> Report:
    """Return a report on a layer's inputs, with what its own weights' gradients show."""
    names = [parameter.name for parameter in parameters_of(forward)]
    is_in_order = list(inputs) == names[: len(inputs)] or not set(inputs) <= set(names)
    positional = len(inputs) if is_in_order else 0
    own = _report(
        "the layer's own gradients", PairCall(forward, backward, inputs, positional), seed
    )
    rows = tuple(row for row in own.gradients if row.tensor[1:] not in inputs)
    if not rows and own.verdict == "pass":
        return replace(report, found=(*report.found, *own.found[1:]))
    return replace(
        report,
        checks=(*report.checks, *own.checks),
        findings=(*report.findings, *own.findings),
        gradients=(*report.gradients, *rows),
        found=(*report.found, *own.found),
    )


def _method(layer: object, names: tuple[str, ...]) -> Function | None:
    name = next((name for name in names if callable(getattr(layer, name, None))), None)
    is_function = name == "__call__" and hasattr(layer, "__name__") and callable(layer)
    return layer if is_function else name and getattr(layer, name)  # type: ignore[return-value]


def _report(name: str, call: PairCall, seed: int) -> Report:
    with preserved_generators():
        judgement = judge(call, seed)
    findings = tuple(replace(finding, check=name) for finding in _findings(judgement, call))
    comparison, reason = judgement.comparison, _reason(judgement)
    status: Status = "fail" if findings else "unchecked" if reason else "pass"
    reason = reason if status == "unchecked" else None
    return Report(
        name,
        (Check(name, status, reason, stage="backward"),),
        findings,
        tuple(wording.facts(comparison)) if comparison else (),
        gradients=tuple(wording.rows(comparison)) if comparison else (),
        seed=seed,
        subjects=(Subject(name, "layer", "declared", status, reason),),
    )


def _findings(judgement: PairJudgement, call: PairCall) -> Iterator[Finding]:
    if judgement.comparison and judgement.wrong:
        # Weights' gradients come before the input's, which most layers work out last.
        wrong = sorted(judgement.wrong, key=lambda each: each.source == judgement.passes.main)
        finding = wording.finding(judgement.comparison, wrong)
        yield places.in_function(finding, call.backward or call.forward, assignment=True)
    elif (raised := judgement.raised) and (judgement.guess is None or judgement.guess.is_likely):
        yield places.at_raise(Finding("function-raised", _raises(raised)), raised.error)


def _raises(raised: RaisedError) -> str:
    return f"the {raised.where} pass raises {type(raised.error).__name__}: {raised.error}"


def _reason(judgement: PairJudgement) -> str | None:
    if judgement.raised:
        advice = "wrap it in a function that takes the upstream gradient and the cache"
        return f"{_raises(judgement.raised)}; we may have called it wrongly, so {advice}"
    return wording.DOUBTS[judgement.doubt] if judgement.doubt else None
