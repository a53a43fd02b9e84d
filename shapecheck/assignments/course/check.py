"""Check the functions of a file in the course's skeleton, in the process that holds it."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass

import numpy as np

from shapecheck.assignments.calling import calling
from shapecheck.assignments.comparing import CRASHED, agree
from shapecheck.assignments.course import names
from shapecheck.assignments.course.cases import Form, cases
from shapecheck.assignments.course.definitions import Variant
from shapecheck.assignments.course.examination import CourseExamination, FunctionTrial
from shapecheck.assignments.course.layout import CourseCode
from shapecheck.assignments.course.names import ANY_DESIGN, Design
from shapecheck.assignments.course.network import CourseNetwork
from shapecheck.assignments.course.results import result_of
from shapecheck.assignments.course.skeleton import SIGNATURES, find_skeleton
from shapecheck.assignments.functions import DeclaredFunction, LoadedCode
from shapecheck.assignments.verdicts import Verdict
from shapecheck.drivers import Execution
from shapecheck.findings import Check, Finding
from shapecheck.isolation import Steps, Stopped

_LIMITS = ("timeout", "exited", "crashed", "asks-for-input", "out-of-memory", "output-flood")
_CERTAIN = ("unfinished", "syntax-error", "undefined-name", "leaked-global", *_LIMITS)
_LAYERS = (names.LINEAR, names.LAYER, names.LINEAR_BACK, names.LAYER_BACK)
_PASSES = (names.FORWARD, names.BACKWARD)


@dataclass(frozen=True)
class FunctionResult:
    """The outcome for one of the course's functions."""

    check: Check
    findings: tuple[Finding, ...]
    function: str  # the author's name for it
    suspects: tuple[str, ...]  # that name, then those of the helpers that have no check
    distance: float  # 0 passes; below 1 for wrong values, 2 for a wrong shape, 3 for a crash
    error: BaseException | None = None  # that it raised
    is_convention: bool = False  # it differs from the course's, perhaps by the author's choice

    @property
    def is_certain(self) -> bool:
        """Whether it fails whatever it is given, and whatever the other functions do."""
        return any(finding.rule in _CERTAIN for finding in self.findings)


@dataclass(frozen=True)
class CourseResult:
    blocks: Mapping[
        str, FunctionResult
    ]  # by the course's names; none for a function that is not there, or that we cannot call
    is_whole: bool  # the whole passes have the course's form too, as far as they are written
    examination: CourseExamination

    @property
    def checks(self) -> tuple[Check, ...]:
        return tuple(block.check for block in self.blocks.values())

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(finding for block in self.blocks.values() for finding in block.findings)

    @property
    def missing(self) -> tuple[str, ...]:
        """Those of the nine graded functions that the file neither has nor calls."""
        return tuple(name for name in names.GRADED if name not in self.examination.trials)


def check_course(
    execution: Execution, steps: Steps, seed: int, design: Design = ANY_DESIGN
) -> CourseResult | None:
    """Each function's outcome, or None if the code does not follow the skeleton."""
    code = LoadedCode.of(execution)
    functions = find_skeleton(code)
    if not _is_skeleton(code, functions):
        return None
    layout = CourseCode(code, functions)
    hidden, output, kinds = layout.kinds(design)
    is_whole = layout.has_course_keys()
    layout.functions = _to_try(layout, {*kinds, output}, is_whole)
    with execution.active(), calling(code) as undo:
        form = Form(layout.outputs(output), kinds, Variant(hidden, output), seed)
        form = _with_own_leak(layout, form, steps)
        examination = CourseExamination(layout, form, design, steps, undo)
        examination.run()
        if _has_other_axes(examination):
            return None
    trials = examination.trials
    bound = [name for name in names.STAGES if name in trials and not trials[name].is_unbound]
    blocks = {name: _block(examination, name, trials[name]) for name in bound}
    is_whole = is_whole and not any(trials[name].is_unbound for name in _PASSES if name in trials)
    is_whole = is_whole and not _has_own_passes(code, layout, trials)
    return CourseResult(blocks, is_whole, examination)


def follows_skeleton(execution: Execution) -> bool:
    """Whether `check_course` may have something to check. No function is called."""
    code = LoadedCode.of(execution)
    return _is_skeleton(code, find_skeleton(code))


def recheck(execution: Execution, result: CourseResult, name: str, steps: Steps) -> FunctionResult:
    """Return how one function of edited code does, on the same inputs and stand-ins.

    A crash is not explained, since that takes far longer than the call.
    """
    code, before, order = LoadedCode.of(execution), result.examination, list(names.STAGES)
    own = {part: function.name for part, function in before.layout.functions.items()}
    functions = {
        part: code.functions[n] for part, n in ({name: name} | own).items() if n in code.functions
    }
    with execution.active(), calling(code) as undo:
        again = CourseExamination(
            CourseCode(code, functions), before.form, before.design, steps, undo
        )
        earlier = set(order[: order.index(name)]) & functions.keys()
        again.matches = {n: variant for n, variant in before.matches.items() if n in earlier}
        again.strict = {name}
        for other, keeps_cache in before.network.stood_in.items():
            if order.index(other) < order.index(name):
                again.stand_in(other, keeps_cache)
        trial = (
            again.try_function(name, explains_crash=False)
            if name in functions
            else before.trials[name]
        )
    return _block(again, name, trial or FunctionTrial(Verdict(), distance=0.0))


def _is_skeleton(code: LoadedCode, functions: Mapping[str, DeclaredFunction]) -> bool:
    """Whether the network is built from functions for one layer, or has only our names."""
    unreadable = {name for piece in code.broken for name in piece.names}
    exact = {name for name in names.GRADED if name in code.functions or name in unreadable}
    # A linear step with no room for a bias only shares the name, and so does its way back.
    linear = functions.get(names.LINEAR)
    is_other = linear is not None and len(linear.parameters) < len(SIGNATURES[names.LINEAR][0])
    layers = (names.LAYER, names.LAYER_BACK) if is_other else _LAYERS
    if exact & {*layers, *_PASSES} or sum(name in functions for name in layers) > 1:
        return True
    return bool(exact) and not is_other and code.functions.keys() <= names.STAGES.keys()


def _has_own_passes(
    code: LoadedCode, layout: CourseCode, trials: Mapping[str, FunctionTrial]
) -> bool:
    """Whether the layers are put together in another way than by the course's two passes."""
    if any(name in trials for name in _PASSES):
        return False
    layers = {layout.own_name(name) for name in _LAYERS}
    has_class = any("." in name and f.mentions & layers for name, f in code.functions.items())
    return has_class or not code.functions.keys() & names.GRADED.keys()


def _to_try(layout: CourseCode, kinds: set[str], is_whole: bool) -> dict[str, DeclaredFunction]:
    """The functions but for activations that the network never applies."""
    functions = dict(layout.functions)
    callers = [functions[name] for name in (*_LAYERS, *_PASSES) if name in functions]
    used = layout.code.reach(callers)
    is_complete = names.LAYER in functions and names.LAYER_BACK in functions
    for name, function in layout.functions.items():
        kind = name.removesuffix("_backward")
        if kind in names.ACTIVATIONS:
            is_named = function in used or function.name == name or not is_complete
            if kind not in kinds or not is_named:
                del functions[name]
        elif name not in _LAYERS and not is_whole:
            del functions[name]
    return functions


def _with_own_leak(layout: CourseCode, form: Form, steps: Steps) -> Form:
    """Return the form with the author's own slope for a leaky ReLU below zero."""
    name = "leaky_relu" if "leaky_relu" in layout.functions else names.LAYER
    if "leaky_relu" not in form.kinds or name not in layout.functions:
        return form
    case = cases(names.LAYER, form._replace(kinds=("leaky_relu",)))[0]
    Z = case.inputs["Z"]
    with suppress(Exception, Stopped), steps.step(name):  # its own trial reports a crash
        A = result_of(CourseNetwork(layout, form.usual, ExitStack()), name, case)["A"]
        if 0 < (leak := float(A.flat[Z.argmin()] / Z.min())) < 1:
            return form._replace(usual=form.usual._replace(leak=leak))
    return form


def _has_other_axes(examination: CourseExamination) -> bool:
    """Whether examples are rows, or W is transposed, and no function has the course's layout."""
    layout, name = examination.layout, names.LINEAR
    if name not in layout.functions:
        name = names.LAYER
    agreeing = (name, names.INITIALISE, names.LINEAR_BACK)
    if name not in layout.functions or examination.matches.keys() & agreeing:
        return False
    if examination.trials[name].was_stopped or not layout.functions.keys() & agreeing[1:]:
        return False
    case = cases(names.LAYER, examination.form._replace(kinds=("relu",)))[0]
    A, W, b, Z = (case.inputs[role] for role in ("A_prev", "W", "b", "Z"))
    true = Z if name == names.LINEAR else np.maximum(Z, 0)
    layouts = [(A.T, W.T, b.T, true.T), (A.T, W, b.T, true.T), (A, W.T, b, true)]
    for A_prev, weights, bias, result in layouts:
        inputs = case.inputs | {"A_prev": A_prev, "W": weights, "b": bias}
        with suppress(Exception, Stopped), examination.steps.step(name):
            got = result_of(examination.network, name, case._replace(inputs=inputs))
            if agree(got.get("Z", got.get("A")), result):
                return True
    return False


def _block(examination: CourseExamination, name: str, trial: FunctionTrial) -> FunctionResult:
    layout, verdict, stage = examination.layout, trial.verdict, names.STAGES[name]
    function = layout.functions.get(name)
    helpers = layout.code.reach([function])[1:] if function and verdict.findings else []
    private = [helper.name for helper in helpers if helper not in layout.functions.values()]
    check, findings = verdict.reported(name, stage, stage in ("forward", "backward"))
    return FunctionResult(
        check,
        findings,
        layout.own_name(name),
        (layout.own_name(name), *private),
        CRASHED if check.reason else trial.distance,
        trial.error,
    )
