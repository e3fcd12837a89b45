"""The plugin that pytest loads by itself. Outside zemem it only declares its markers and its option."""

import pytest

from ._layer import ZememError, is_active


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini(
        "zemem_work_timeout",
        "Under zemem, the seconds to wait after a test for the kernels and copies that it has submitted",
        default="10",
    )


def pytest_configure(config: pytest.Config) -> None:
    for marker in (
        "limit_device_memory(size): under zemem, fail if the test's peak of device memory is larger",
        "no_device_leaks: under zemem, fail if the test leaves blocks live after a garbage collection",
    ):
        config.addinivalue_line("markers", marker)
    if not is_active():
        return
    from ._checks.errors import ErrorCheck
    from ._checks.markers import MarkerCheck
    from ._checks.peaks import PeakSummary

    try:
        config.pluginmanager.register(ErrorCheck(config), "zemem-errors")
    except ZememError as error:
        raise pytest.UsageError(f"zemem: {error}") from error
    config.pluginmanager.register(MarkerCheck(), "zemem-markers")
    config.pluginmanager.register(PeakSummary(), "zemem-peaks")
