"""A failure shows the learner's lines, our message, and the seed that repeats it."""

import re
from collections.abc import Generator
from typing import Any

import pytest

from .fixtures import SEEDED

OUR_PACKAGES = {"shapecheck", "dnn_reference", "pytest_shapecheck"}
NUMPY_REFUSAL = re.compile("not aligned|core dimension|broadcast|cannot reshape")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    if call.excinfo is not None and not item.config.getoption("fulltrace", False):
        _hide_our_frames(call.excinfo)
    report = yield
    seeded = SEEDED.intersection(getattr(item, "fixturenames", ()))
    add_section = getattr(report.longrepr, "addsection", None)
    if call.excinfo is not None and report.failed and seeded and add_section:
        add_section("shapecheck", _next_steps(call.excinfo, item.config))
    return report


def _next_steps(excinfo: pytest.ExceptionInfo[BaseException], config: pytest.Config) -> str:
    steps = f"--shapecheck-seed={config.option.shapecheck_seed} repeats this result"
    refused = excinfo.type is ValueError and NUMPY_REFUSAL.search(str(excinfo.value))
    if refused and not config.option.shapecheck_watch:
        steps += "\n--shapecheck-watch names the arrays that do not fit, and the likely cause"
    return steps


def _is_ours(entry: Any) -> bool:
    return str(entry.frame.f_globals.get("__name__")).partition(".")[0] in OUR_PACKAGES


def _hide_our_frames(excinfo: pytest.ExceptionInfo[BaseException]) -> None:
    """Keep them only where our code broke down, since a bug report then needs them."""
    if not any(map(_is_ours, excinfo.traceback)):
        return
    from shapecheck.findings import CheckError, UsageError

    if excinfo.errisinstance((CheckError, UsageError)) or not _is_ours(excinfo.traceback[-1]):
        excinfo.traceback = excinfo.traceback.filter(lambda entry: not _is_ours(entry))
