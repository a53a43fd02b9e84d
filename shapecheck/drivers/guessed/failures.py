"""Why no call ran, sorted by how much that says about the learner's code."""

from __future__ import annotations

import ast
import traceback
from dataclasses import dataclass
from difflib import get_close_matches
from enum import IntEnum

from shapecheck.drivers.crashes import classify, sizes_in
from shapecheck.drivers.functions import Function
from shapecheck.drivers.guessed.data import BATCH, STACKED
from shapecheck.drivers.guessed.draft import UPDATES
from shapecheck.drivers.guessed.plans import has_outputs
from shapecheck.drivers.guessed.search import PlanTrial
from shapecheck.drivers.names import value_role
from shapecheck.drivers.outline import Outline
from shapecheck.drivers.unavoidable import is_unavoidable
from shapecheck.source.syntax import names_in, statements


class Evidence(IntEnum):
    """The strongest comes last."""

    OUR_CALL = 0  # another call might have run
    NO_BACKWARD = 1  # there is a forward pass, and nothing that computes gradients
    EVERY_CALL = 2  # it raised in every call, whatever the layout
    NO_UPDATE = 3  # it runs, and leaves the weights as they are
    BACKWARD = 4  # the backward pass raised on the results of its own forward pass
    UNFINISHED = 5  # a function has no body yet
    UNAVOIDABLE = 6  # no argument could avoid it


@dataclass(frozen=True)
class Failure:
    evidence: Evidence
    function: str
    location: tuple[str, int]  # the function's co_filename and co_firstlineno
    error: BaseException | None = None  # with its traceback
    text: str = ""  # the driver that got furthest
    rest: str = ""  # a sketch of the call that it did not get to


def failure_of(outcome: PlanTrial, subject: Function) -> Failure:
    """Return what the furthest trial of a search shows."""
    function = outcome.draft.last_called or subject
    evidence = _evidence(outcome, function)
    stub = _stub(outcome.draft.outline, outcome)
    if stub and evidence is not Evidence.UNAVOIDABLE:
        function, evidence = stub, Evidence.UNFINISHED
    outcome.draft.repeats |= evidence is Evidence.NO_UPDATE  # only a loop shows that none comes
    text = outcome.draft.text()
    call = f"{'model.' if subject.owner else ''}{subject.name}("
    rest = f"for step in range({UPDATES}):\n    {call}{', '.join(subject.required)})"
    place = function.title, function.location
    return Failure(evidence, *place, outcome.error, text, "" if call in text else rest)


def misspelt_constructor(outline: Outline, kind: type) -> Function | None:
    """Return a method such as `_init_`, if the class has no `__init__` and nothing calls it."""
    methods = outline.methods[kind]
    names = [name for name in methods if name.startswith("_") and name.endswith("_")]
    close = [] if "__init__" in methods else get_close_matches("__init__", names, 1, 0.8)
    return methods[close[0]] if close and not outline.sites.calls[close[0]] else None


def _stub(outline: Outline, outcome: PlanTrial) -> Function | None:
    """Return an empty function that the trial needed. A layer's empty `update` is not one."""
    if isinstance(outcome.error, NotImplementedError):
        raising = _raised_in(outline, outcome.error)[0]
        return next((f for f in raising if not f.is_of_a_base), None)
    called = [f for f in outline.everything if f.is_stub and f.location in outcome.called]
    needed = [
        f
        for f in called
        if f.name != "__init__" and (f.owner is None or f.role in ("forward", "backward"))
    ]
    return next((f for f in needed if f.role != "utility" and not f.is_of_a_base), None)


def _evidence(outcome: PlanTrial, function: Function) -> Evidence:
    draft, outline, error = outcome.draft, outcome.draft.outline, outcome.error
    if error is None:
        has_run = draft.is_complete and draft.is_certain and not draft.has_blind_guess
        has_run = has_run and bool(draft.weights) and not draft.is_reshaped
        is_meant = function.role in ("train", "update") and draft.stages[-1] in ("train", "update")
        return Evidence.NO_UPDATE if has_run and is_meant else Evidence.OUR_CALL
    if not outcome.position or classify(error)[0] != "own":
        return Evidence.OUR_CALL
    if is_unavoidable(error, outline.execution, is_our_call=True, is_certain=draft.is_certain):
        return Evidence.UNAVOIDABLE
    is_about_shapes = isinstance(error, ValueError | LookupError | AssertionError)
    if not draft.is_certain or draft.has_blind_guess or not is_about_shapes:
        return Evidence.OUR_CALL
    if draft.stages[-1] == "backward":
        is_backward = _is_past_the_labels(outcome, function)
    else:
        is_backward = draft.stages[-1] in ("train", "both passes") and _follows_error(
            outline, error
        )
    # A size that we never met may be one that the code insists on, and that we failed to give.
    known = {size for array in draft.weights.values() for size in (*array.shape, array.size)}
    known |= {*draft.sizes_given, draft.data.n_in, draft.data.n_out, draft.data.m, BATCH, 0, 1, 2}
    is_explained = set(sizes_in(error)) <= known
    is_explained &= not outcome.hidden & {draft.data.n_in, draft.data.n_out}
    is_stacked_by_us = draft.data.layout in STACKED and f"{draft.data.m}," in str(error)
    if not is_explained or is_stacked_by_us or not has_outputs(draft):
        return Evidence.OUR_CALL
    return Evidence.BACKWARD if is_backward and draft.has_used_labels else Evidence.EVERY_CALL


def _raised_in(outline: Outline, error: BaseException) -> tuple[list[Function], int]:
    """Return the function that raised, once for each class that has it, and the line."""
    *_, (frame, line) = traceback.walk_tb(error.__traceback__)
    location = frame.f_code.co_filename, frame.f_code.co_firstlineno
    return [function for function in outline.everything if function.location == location], line


def _follows_error(outline: Outline, error: BaseException) -> bool:
    """Return whether a transposed product raised, after the function had subtracted the labels."""
    functions, line = _raised_in(outline, error)
    has_difference = has_transpose = False
    for node in (node for function in functions for node in function.nodes):
        match node:
            case ast.BinOp(ast.Name() | ast.Attribute(), ast.Sub(), ast.Name() | ast.Attribute()):
                has_difference |= node.lineno < line
            case ast.Attribute(attr="T" | "transpose" | "outer"):
                has_transpose |= node.lineno == line
    return isinstance(error, ValueError) and has_difference and has_transpose


def _is_past_the_labels(outcome: PlanTrial, backward: Function) -> bool:
    """Return whether the labels, whose form is our guess, were used before the line that raised."""
    labels = {p.name for p in backward.parameters if value_role(p.name) == "labels"}
    labels |= {name for name, text in outcome.draft.passed.items() if text == "Y"}
    line = outcome.position[0]
    body = statements(backward.node.body, into_definitions=False)
    simple = [node for node in body if not hasattr(node, "body")]
    return not any(
        (node.end_lineno or 0) >= line and labels & names_in(node) and node.lineno <= line
        for node in simple
    )
