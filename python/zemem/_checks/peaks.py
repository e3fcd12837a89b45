"""Lists the tests with the highest peak of device memory."""

import heapq
from collections.abc import Generator

import pytest

from .._scope import size_text
from .markers import MEASURED

MOST_TESTS = 5


class PeakSummary:
    def __init__(self) -> None:
        self._peaks: dict[str, tuple[int, bool]] = {}

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if report.when == "call" and (stats := item.stash.get(MEASURED, None)) and stats.peak_bytes:
            # xdist sends a report's own attributes to the controller.
            vars(report)["zemem_peak"] = (stats.peak_bytes, stats.sees_every_block)
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if peak := getattr(report, "zemem_peak", None):
            self._peaks[report.nodeid] = peak

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        highest = heapq.nsmallest(MOST_TESTS, self._peaks.items(), key=lambda test: (-test[1][0], test[0]))
        if highest:
            terminalreporter.section("zemem: highest peaks of device memory")
        for test, (size, is_exact) in highest:
            terminalreporter.line(f"{('' if is_exact else '~') + size_text(size):>10}  {test}")
