"""A file in the course's skeleton: its functions one by one, beside the network as a whole."""

from __future__ import annotations

import re
from dataclasses import replace

from shapecheck.assignments.comparing import MISSHAPEN
from shapecheck.assignments.course import names
from shapecheck.assignments.course.check import (
    CourseResult,
    FunctionResult,
    check_course,
    follows_skeleton,
)
from shapecheck.checks.judgement import Judgement
from shapecheck.checks.rates import is_same
from shapecheck.drivers import Execution
from shapecheck.rules import shapes, tracing
from shapecheck.subjects.results import STAGES, Result
from shapecheck.subjects.runs import Runner

_NOTATION = re.compile(r"(?i)d?[WbAZ]?_?-?\d*(\.0)?")
_OF_SHAPES = {rule.name for rule in (*shapes.RULES, *tracing.RULES)}
_DIFFERS = "it differs from the course's, and can be checked once the network's error is fixed"
NAME = "the course's functions"


def course_of(runner: Runner, execution: Execution) -> CourseResult | None:
    if not follows_skeleton(execution):
        return None
    return check_course(runner.definitions(execution.entry), runner.steps, runner.seed)


def with_course(
    course: CourseResult | None, execution: Execution, results: list[Result]
) -> list[Result]:
    """Return the results, with one for the course's functions in the place of their network's."""
    if course is None or not course.blocks:
        return results
    functions = {name for block in course.blocks.values() for name in block.suspects}
    wholes = [result for result in results if _is_built_from(result, functions)]
    whole = min(wholes, key=lambda r: ["fail", "pass", "unchecked"].index(r.status), default=None)
    asked = [b for b in course.blocks.values() if not _has_own_sizes(b, execution, whole)]
    blocks = [_beside(block, whole, course) for block in asked]
    result = replace(whole or Result(NAME, "functions", "declared"), name=NAME, is_used=True)
    result.blocks = [block.check for block in blocks]
    result.conventions = {block.check.name for block in blocks if block.is_convention}
    own = [finding for block in blocks for finding in block.findings]
    if broken := [block.function for block in blocks if block.check.status == "fail"]:
        reason = f"it can be checked once {broken[0]} is fixed"
        result.kind, result.findings, result.crash = "functions", own, None
        result.open_stages = dict.fromkeys(STAGES, reason)
    elif whole is None or whole.status == "unchecked":
        is_complete = course.is_whole and not course.missing
        reason = (whole.reason if whole else None) or "we could not call its passes together"
        reason = f"{course.missing[0]} is not written yet" if course.missing else reason
        result.kind, result.findings = "functions", own
        result.open_stages = {} if is_complete else dict.fromkeys(STAGES, reason)
    else:
        result.findings = [*own, *whole.findings]
    return [result, *(other for other in results if other not in wholes)]


def _is_built_from(result: Result, functions: set[str]) -> bool:
    ran = (
        {node.site.function for node in result.judgement.flow.reach} if result.judgement else set()
    )
    ran |= {frame.function for frame in result.crash.frames} if result.crash else set()
    return not ran - {"<module>"} or not ran.isdisjoint(functions)


def _has_own_sizes(block: FunctionResult, execution: Execution, whole: Result | None) -> bool:
    """Return whether it is an initialiser that is given no sizes, in a network that has run."""
    code = getattr(execution.namespace.get(block.function), "__code__", None)
    has_run = whole is not None and whole.judgement is not None
    return has_run and block.check.stage == "initialisation" and bool(code and not code.co_argcount)


def _beside(block: FunctionResult, whole: Result | None, course: CourseResult) -> FunctionResult:
    """Return the block without its findings if it differs from the course only by a convention."""
    is_decided = whole is not None and (whole.status == "pass" or (whole.is_used and whole.errors))
    if _wants_more(block) and not is_decided:
        return _left_open(block, "it needs arguments of another kind than the course's")
    if block.check.status == "pass" or block.is_certain or whole is None:
        return block
    if not (_has_run_through(whole) and _shows_enough(whole)):
        return block
    is_borne_out = block.check.stage in ("forward", "cost", "backward") and _is_exact(whole)
    if whole.errors:
        is_borne_out = is_borne_out and all(error.check == "update" for error in whole.errors)
        is_own = is_borne_out or (_has_other_form(block) and _fails_elsewhere(whole, block, course))
        if is_own and block.findings:
            return replace(_left_open(block, _DIFFERS), is_convention=True)
        return block
    if not (is_borne_out or _has_other_form(block)):
        return block
    if whole.judgement and not _has_run(block, whole.judgement):
        reason = "it does not take the course's arguments, and the training does not call it"
        return _left_open(block, reason, decisive=False)
    return replace(block, check=replace(block.check, status="pass", reason=None), findings=())


def _left_open(block: FunctionResult, reason: str, *, decisive: bool = True) -> FunctionResult:
    check = replace(block.check, status="unchecked", reason=reason, decisive=decisive)
    return replace(block, check=check, findings=())


def _has_other_form(block: FunctionResult) -> bool:
    """Return whether it takes or gives other shapes than the course's, so values say nothing."""
    is_misshapen = all(finding.rule in _OF_SHAPES for finding in block.findings)
    return block.distance >= MISSHAPEN or is_misshapen


def _has_run_through(whole: Result) -> bool:
    """Return whether a whole step was judged, in which the author's shapes fit each other."""
    if not whole.errors:
        return whole.status == "pass"
    judgement = whole.judgement
    if whole.crash or judgement is None or judgement.comparison is None or judgement.doubt:
        return False
    rules = {fault.rule for fault in judgement.errors} | {error.rule for error in whole.errors}
    return rules.isdisjoint(_OF_SHAPES)


def _fails_elsewhere(whole: Result, block: FunctionResult, course: CourseResult) -> bool:
    """Return whether no error can be the block's. A caller's may show in any other function."""
    places = {error.function for error in whole.errors if error.check != "update"}
    if block.check.name not in (names.LAYER, names.FORWARD, names.LAYER_BACK, names.BACKWARD):
        return places.isdisjoint(block.suspects)
    wrong = [b for b in course.blocks.values() if b.findings and not _has_other_form(b)]
    return places <= {name for other in wrong for name in other.suspects}


def _wants_more(block: FunctionResult) -> bool:
    """Return whether it looks into its arguments for something that the course's do not hold."""
    if block.is_certain:
        return False
    if isinstance(block.error, KeyError):
        return not _NOTATION.fullmatch(str(next(iter(block.error.args), "")))
    return isinstance(block.error, TypeError) and "'int' object is not subs" in str(block.error)


def _has_run(block: FunctionResult, judgement: Judgement) -> bool:
    """Return whether the function took part. One that only calls others leaves no operation."""
    ran = {node.site.function for node in judgement.flow.nodes}
    return block.check.stage in ("forward", "backward") or not ran.isdisjoint(block.suspects)


def _shows_enough(whole: Result) -> bool:
    """Return whether it ran as its author runs it, or else at a size that hides nothing."""
    layers = whole.judgement.layers if whole.judgement else []
    is_general = len(layers) > 2 and layers[0].examples > 1 and layers[0].units > 1
    return whole.driver_kind != "guessed" or (is_general and whole.kind == "training")


def _is_exact(whole: Result) -> bool:
    """Return whether every gradient is its own cost's, with no factor, and the step descends."""
    judgement = whole.judgement
    if judgement is None or judgement.comparison is None or not judgement.has_cost:
        return False
    matches = [match for match in judgement.comparison.matches if not match.is_idle]
    return all(any(is_same(factor, 1) for _, factor in match.chain) for match in matches)
