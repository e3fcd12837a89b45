"""Turns each of zemem's errors into a failure of the test that caused it."""

import ctypes
import math
from collections.abc import Generator
from typing import Any

import pytest

from .._layer import call, decode
from .child_errors import ChildErrors

_ErrorVisitor = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_char_p)
NO_TEST = ""
LATE = "This test's work was still running when the test ended, and the error came later."


def _timeout_in_milliseconds(config: pytest.Config) -> int:
    text = str(config.getini("zemem_work_timeout"))
    try:
        seconds = float(text.strip().lower().removesuffix("s"))
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds <= 86400:
        raise pytest.UsageError(f"zemem_work_timeout must be a number of seconds up to 86400, not {text!r}")
    return round(seconds * 1000)


def _fail(report: pytest.TestReport, text: str) -> None:
    own_failure: Any = report.longrepr if report.failed else None
    if hasattr(own_failure, "addsection"):
        own_failure.addsection("zemem", text)
    else:
        report.longrepr = text if own_failure is None else f"{text}\n\n{own_failure}"
    report.outcome = "failed"
    # A test that is expected to fail is not expected to corrupt memory, and the run would fail anyway.
    vars(report).pop("wasxfail", None)


class ErrorCheck:
    def __init__(self, config: pytest.Config) -> None:
        self._timeout = ctypes.c_uint64(_timeout_in_milliseconds(config))
        self._children = ChildErrors()
        # The errors that no report has yet, by the node id of their test.
        self._errors: dict[str, list[str]] = {}
        self._is_in_call = False
        self._visitor = _ErrorVisitor(self._add)
        self._begin(NO_TEST)

    def _add(self, test: bytes, text: bytes) -> None:
        self._errors.setdefault(test.decode(errors="surrogatepass"), []).append(f"zemem: {decode(text)}")

    def _begin(self, test: str) -> None:
        call("zememTestBegin", test.encode(errors="surrogatepass"))

    def _collect(self) -> None:
        call("zememTestTakeErrors", self._visitor)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        self._begin(item.nodeid)
        self._children.begin(item.nodeid)
        yield from self._then_await_work()

    def _then_await_work(self) -> Generator[None, None, None]:
        try:
            return (yield)
        finally:
            call("zememTestAwaitWork", self._timeout)

    # These two are the innermost wrappers, so pytest still captures what the work prints.
    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Generator[None, None, None]:
        self._is_in_call = True
        try:
            yield from self._then_await_work()
        finally:
            self._is_in_call = False

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_teardown(self) -> Generator[None, None, None]:
        yield from self._then_await_work()

    # It is the outermost wrapper, so it has the last word on the outcome, also over xfail.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if self._is_in_call:
            return report  # of a subtest, which need not be the cause of the errors so far
        if report.when == "teardown":
            self._begin(NO_TEST)
        self._collect()
        if errors := self._errors.pop(item.nodeid, []) + self._children.take(item.nodeid):
            _fail(report, "\n".join(errors))
        return report

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        for test, texts in getattr(node, "workeroutput", {}).pop("zemem_errors", {}).items():
            known = self._errors.setdefault(test, [])
            # Each worker imports the test modules, and so has the errors of those imports.
            known.extend(text for text in texts if text not in known)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        try:
            return (yield)
        finally:
            # An xdist worker may report only on its current test, so it leaves this to the controller.
            if not hasattr(session.config, "workeroutput"):
                self._report_late_errors(session)

    def _report_late_errors(self, session: pytest.Session) -> None:
        self._collect()
        for test in [test for test in self._errors if test != NO_TEST]:
            path, _, name = test.partition("::")
            text = "\n".join([*self._errors.pop(test), LATE])
            report = pytest.TestReport(test, (path, None, name), {}, "failed", text, "teardown")
            session.config.hook.pytest_runtest_logreport(report=report)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self._collect()
        if (output := getattr(session.config, "workeroutput", None)) is not None:
            output["zemem_errors"] = self._errors
        elif self._errors and session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if self._errors:
            terminalreporter.section("zemem: errors outside any test", red=True)
        for texts in self._errors.values():
            terminalreporter.line("\n".join(texts))
