"""`pytest --shapecheck-watch`: watch the project's own modules while its tests run."""

import ast
import sys
from collections.abc import Generator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest
from _pytest.assertion.rewrite import AssertionRewritingHook, rewrite_asserts

from shapecheck.findings import Finding, Report
from shapecheck.tracing.crashes import explain
from shapecheck.tracing.importing import Finder
from shapecheck.tracing.live import functions_in, instrument
from shapecheck.tracing.watcher import Watcher

_KEY = "shapecheck_watch"


class WatchPlugin:
    """Each test keeps its outcome. Errors are listed at the end, and fail the run."""

    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.watcher = Watcher()
        self.findings: dict[tuple[object, ...], Finding] = {}
        self.files = 0
        self.finder = Finder(self.watcher, config.rootpath.resolve())
        self.finder.finishers[AssertionRewritingHook] = self._rewrite_asserts
        self.finder.install()
        config.add_cleanup(self.finder.uninstall)
        self._watch_what_is_imported()

    def _rewrite_asserts(self, tree: ast.Module, source: bytes, filename: str) -> None:
        rewrite_asserts(tree, source, filename, self.config)

    def _watch_what_is_imported(self) -> None:
        """conftest.py is loaded before any option is read, along with all that it imports."""
        for name, module in list(sys.modules.items()):
            filename = getattr(module, "__dict__", {}).get("__file__")
            if filename and Path(filename).suffix == ".py" and self.finder.wants(name, filename):
                functions = [
                    function
                    for function in functions_in(module)
                    if function.__code__.co_filename == filename
                    and function.__code__.co_name != "<lambda>"
                    and "@pytest_ar" not in function.__code__.co_names
                ]
                instrument(functions, self.watcher)

    def _collect(self, findings: tuple[Finding, ...] | list[Finding]) -> None:
        for finding in findings:
            self.findings.setdefault((finding.file, finding.line, finding.rule), finding)

    def _drain(self, during: str) -> None:
        seen = (f"first seen during {during}",)
        self._collect([replace(f, notes=f.notes + seen) for f in self.watcher.findings])
        self.watcher.findings.clear()
        self.watcher.known_wrong.clear()

    def pytest_collection_finish(self) -> None:
        self._drain("collection")

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if hasattr(report, "wasxfail"):  # a bug that is known must not fail the run
            self.watcher.findings[:] = [replace(f, severity="note") for f in self.watcher.findings]
        self._drain(item.nodeid)
        if report.failed and call.excinfo and (finding := explain(call.excinfo.value)):
            add_section = getattr(report.longrepr, "addsection", None)
            if add_section:
                add_section("shapecheck", str(finding))
        return report

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        """Under xdist, a worker's findings come back with its output."""
        if sent := getattr(node, "workeroutput", {}).get(_KEY):
            self._collect(Report.from_dict(sent).findings)
            self.files = max(self.files, sent["files"])

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self._drain("the end of the run")
        self.files = max(self.files, self.watcher.files)
        report = Report("tests", findings=tuple(self.findings.values()))
        if (output := getattr(self.config, "workeroutput", None)) is not None:
            output[_KEY] = {**report.to_dict(), "files": self.files}
        elif report.errors and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        findings = sorted(
            self.findings.values(), key=lambda f: (f.severity == "error", f.file or "")
        )
        errors = sum(finding.severity == "error" for finding in findings)
        terminalreporter.section("shapecheck", red=bool(errors))
        for finding in findings:
            terminalreporter.line(f"{finding}\n")
        files = f"{self.files} watched file{'s' * (self.files != 1)}"
        summary = f"{errors} error{'s' * (errors != 1)} in {files}"
        terminalreporter.line(summary, red=bool(errors), bold=bool(errors))
