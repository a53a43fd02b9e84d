"""`--shapecheck=PATH`: one test for each check of a file."""

import json
import os
from collections.abc import Generator, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from shapecheck.findings import Check, Finding, Report, UsageError
from shapecheck.render.text import finding_lines, paragraph, plain, verdict_lines


class AuditPlugin:
    def __init__(self, config: pytest.Config) -> None:
        self.config = config

    @cached_property
    def reports(self) -> dict[str, Report]:
        """By absolute path. xdist's workers are sent them, so that all collect the same tests."""
        if sent := getattr(self.config, "workerinput", {}).get("shapecheck"):
            return {path: Report.from_dict(data) for path, data in json.loads(sent).items()}
        given = self.config.option.shapecheck or self.config.getini("shapecheck")
        targets = {str(Path(path).resolve()): path for path in given}
        return {path: self._check(str(target)) for path, target in targets.items()}

    def _check(self, target: str) -> Report:
        from shapecheck.api import check

        option = self.config.option
        try:
            return check(
                target,
                reference=option.shapecheck_reference,
                seed=option.shapecheck_seed,
                help=option.shapecheck_help,
            )
        except UsageError as error:
            raise pytest.UsageError(f"--shapecheck: {error}") from None

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        _ = self.reports  # an unreadable file stops the run here, as a wrong call

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        data = {path: report.to_dict() for path, report in self.reports.items()}
        node.workerinput["shapecheck"] = json.dumps(data)

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        collected = yield
        if isinstance(collector, pytest.Session):
            for path, report in self.reports.items():
                nodeid = f"{_label(Path(path), self.config.rootpath)}::shapecheck"
                collected.result.append(
                    AuditedFile.from_parent(
                        collector, path=Path(path), nodeid=nodeid, report=report
                    )
                )
        return collected

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for report in self.reports.values():
            lines = [line for fact in report.found for line in paragraph("found: ", fact, indent=7)]
            for finding in report.findings:
                if finding.severity == "note":
                    lines += finding_lines(finding)
            terminalreporter.section("shapecheck")
            terminalreporter.line(plain([*lines, *verdict_lines(report)]))


def _label(path: Path, root: Path) -> str:
    # Windows has no relative path from one drive to another.
    return Path(os.path.relpath(path, root) if path.drive == root.drive else path).as_posix()


class AuditedFile(pytest.File):
    def __init__(self, *, report: Report, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.report = report

    def collect(self) -> Iterator[pytest.Item]:
        report, unshown = self.report, list(self.report.errors)
        for check in report.checks:
            errors = [
                error
                for error in report.errors
                if check.status == "fail" and check.name in (error.function, error.check)
            ]
            unshown = [error for error in unshown if error not in errors]
            yield self._item(check, errors)
        # Whatever else keeps the verdict from passing must fail the run too.
        if unshown:
            yield self._item(Check("verdict", "fail"), unshown)
        elif report.verdict == "unchecked" and not any(check.decisive for check in report.checks):
            yield self._item(Check("verdict", "unchecked", "no network was checked"), [])

    def _item(self, check: Check, errors: list[Finding]) -> pytest.Item:
        item = CheckItem.from_parent(
            self, name=check.name, failure=_failure(check, errors, self.report)
        )
        if check.status == "unchecked" and not check.decisive:
            item.add_marker(pytest.mark.skip(reason=f"{check.name}: {check.reason}"))
        return item


def _failure(check: Check, errors: list[Finding], report: Report) -> str | None:
    if check.status == "pass":
        return None
    parts = [plain(finding_lines(error)) for error in errors]
    if check.status == "unchecked":  # a skip would let the run exit as though it had passed
        parts = [plain(paragraph("unchecked: ", check.reason or "this could not be decided"))]
    elif not errors:
        reason = check.reason or "this follows from a mistake that another failure shows"
        parts = [plain(paragraph("fail: ", reason))]
    if report.seed is not None:
        parts.append(f"--shapecheck-seed={report.seed} repeats this result")
    return "\n\n".join(parts)


class CheckItem(pytest.Item):
    def __init__(self, *, failure: str | None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.failure = failure

    def runtest(self) -> None:
        if self.failure is not None:
            pytest.fail(self.failure, pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"{self.path.name}: {self.name}"
