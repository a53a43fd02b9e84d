"""Run the annotated program, and find the hints that it breaks."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterable
from traceback import walk_stack, walk_tb
from types import FrameType
from typing import NamedTuple

import numpy as np

from shapecheck.annotate.log import Log
from shapecheck.annotate.observing import Runs, observe
from shapecheck.drivers import Crash
from shapecheck.findings import ShapeError
from shapecheck.isolation import Steps
from shapecheck.shapes import on_violation
from shapecheck.shapes.tracebacks import is_wrapper
from shapecheck.subjects.programs import Program

_LARGEST_SIZE = 40  # in a driver of ours; a larger number is the author's own
_MOST_VIOLATIONS = 20  # that are kept for one function

_CallSite = tuple[FrameType, int]


class Proof(NamedTuple):
    broken: dict[str, str]  # why, by the function whose hints a call breaks
    difference: str | None  # how else the program differs with the hints
    is_resized: bool  # it also ran at other sizes
    refuted: set[tuple[str | None, str]]  # the assertions that fail: function and target
    differing: str | None  # a function whose results are not what they were


class Baseline(NamedTuple):
    """What the program does without the hints. It holds none of its arrays, which may be large."""

    results: list[dict[tuple[str | None, int], float]]
    crashes: set[tuple[type, str]]

    @classmethod
    def of(cls, log: Log) -> Baseline:
        return cls(log.results, set(map(_key, log.crashes)))

    def differing(self, log: Log) -> str | None:
        """Return the first function that gave other results in this run."""
        for ours, theirs in zip(self.results, log.results, strict=False):
            for key in (key for key in ours if key in theirs):
                if not np.isclose(ours[key], theirs[key], rtol=1e-4, atol=1e-6, equal_nan=True):
                    return key[0]
        return None


def prove(program: Program, runs: Runs, before: Baseline, steps: Steps, seed: int) -> Proof:
    violations: dict[str, dict[_CallSite, str]] = {}

    def note(error: ShapeError) -> None:
        for finding in error.findings:
            if len(sites := violations.setdefault(finding.function or "", {})) < _MOST_VIOLATIONS:
                sites.setdefault(_call_site(), finding.message)

    resized = [d._replace(text=_resized(d.text)) for d in runs.drivers if d.text is not None]
    with on_violation(note):
        runs = runs._replace(drivers=[*runs.drivers, *resized])
        after = observe(program, runs, steps, seed, follows=False, is_lenient=True)
    new = [
        crash
        for crash in after.crashes
        if crash.kind == "own" and _key(crash) not in before.crashes
    ]
    # At other sizes the code itself may refuse, as when it expects 784 pixels.
    own = [crash for crash in new if crash.frames[0].place.file in program.project.files]
    error = next((crash.error for crash in own if not crash.follows), None)
    difference = None if error is None else f"with them it raises {type(error).__name__}: {error}"
    # A hint is right to refuse a call that NumPy then refuses too.
    refused = {site for crash in after.crashes for site in _refused_calls(crash)}
    broken = {
        function: why
        for function, sites in violations.items()
        for site, why in reversed(sites.items())
        if site not in refused
    }
    return Proof(
        broken, difference, bool(resized) and not new, after.refuted, before.differing(after)
    )


def _call_site() -> _CallSite:
    """Return where the checked function that is running was called."""
    stack = list(walk_stack(sys._getframe()))
    wrappers = (place for place, (frame, _) in enumerate(stack) if is_wrapper(frame))
    return stack[next(wrappers, -1) + 1]


def _refused_calls(crash: Crash) -> Iterable[_CallSite]:
    is_about_shapes = crash.kind == "own" and isinstance(crash.error, ValueError | AssertionError)
    return walk_tb(crash.error.__traceback__) if is_about_shapes else ()


def _key(crash: Crash) -> tuple[type, str]:
    return type(crash.error), crash.frames[-1].function


def _resized(text: str) -> str:
    """Return a driver in which each size from 3 up is larger, and equal sizes are still equal."""
    tree = ast.parse(text)
    keys = {node.slice for node in ast.walk(tree) if isinstance(node, ast.Subscript)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and type(node.value) is int and node not in keys:
            node.value += 2 * (3 <= node.value <= _LARGEST_SIZE)
    return ast.unparse(tree)
