"""Run a gradient check here, or on a copy of the user's functions if logs must be replaced."""

import math
import os
import time
from contextlib import suppress
from typing import Any

from shapecheck.findings import Check, Report
from shapecheck.gradients.engine import Options, run_here
from shapecheck.gradients.logs import NeedsCopyError
from shapecheck.gradients.problem import Functions
from shapecheck.isolation import Limits, Steps, WorkerError, run_on_copy

_NO_MEMORY_LIMIT = 1 << 30  # in MB: in the user's own process there was none either


def run(functions: Functions, parameters: Any, options: Options) -> Report:
    started = time.monotonic()
    with suppress(NeedsCopyError):
        return run_here(functions, parameters, options)
    folder = os.getcwd()  # noqa: PTH109
    # Only to end a hang, as of a library whose threads did not survive the copy.
    total = math.inf if options.exhaustive else 120 + 200 * (time.monotonic() - started)
    limits = Limits(memory_mb=_NO_MEMORY_LIMIT, total_seconds=total, readable=(folder,))
    try:
        result = run_on_copy(f"{__name__}:job", (functions, parameters, options), folder, limits)
    except WorkerError as error:
        return _undecided(str(error).strip().rpartition("\n")[2])
    report = Report.from_dict(result)
    for finding in report.errors:
        if finding.rule == "function-raised":  # it ran in this process, so the copy is to blame
            return _undecided(finding.message)
    return report


def job(target: tuple[Functions, Any, Options], folder: str, steps: Steps) -> dict[str, Any]:
    os.chdir(folder)
    return run_here(*target).to_dict()


def _undecided(cause: str) -> Report:
    reason = (
        "the gradient differs from the cost's derivative, which an epsilon or a clip in a log may "
        f"explain. That is tried on a read-only copy of your functions, and there: {cause}"
    )
    return Report("the gradient", (Check("gradient", "unchecked", reason),))
