"""A failure shows the learner's lines, our message, and the seed that repeats it."""

from collections.abc import Generator
from typing import Any

import pytest

from .fixtures import SEEDED

OUR_PACKAGES = {"shapecheck", "dnn_reference", "pytest_shapecheck"}


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    if call.excinfo is not None and not item.config.getoption("fulltrace", False):
        _hide_our_frames(call.excinfo)
    report = yield
    seeded = SEEDED.intersection(getattr(item, "fixturenames", ()))
    if report.failed and seeded and hasattr(report.longrepr, "addsection"):
        seed = item.config.option.shapecheck_seed
        report.longrepr.addsection("shapecheck", f"--shapecheck-seed={seed} repeats this result")  # type: ignore[union-attr]
    return report


def _is_ours(entry: Any) -> bool:
    return str(entry.frame.f_globals.get("__name__")).partition(".")[0] in OUR_PACKAGES


def _hide_our_frames(excinfo: pytest.ExceptionInfo[BaseException]) -> None:
    """Keep them only where our code broke down, since a bug report then needs them."""
    if not any(map(_is_ours, excinfo.traceback)):
        return
    from shapecheck.findings import CheckError, UsageError

    if excinfo.errisinstance((CheckError, UsageError)) or not _is_ours(excinfo.traceback[-1]):
        excinfo.traceback = excinfo.traceback.filter(lambda entry: not _is_ours(entry))
