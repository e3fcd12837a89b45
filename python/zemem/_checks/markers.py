"""Measures each test, and checks the markers limit_device_memory and no_device_leaks."""

import contextlib
import ctypes
import dataclasses
import math
import textwrap
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any

import pytest

from .._garbage import free_garbage, temporaries_freed_at_once
from .._layer import Result, call, decode
from .._scope import Moment, ScopeStats, Site, size_text
from .usage import Usage

MOST_SITES = 5
MEASURED = pytest.StashKey[ScopeStats]()
_Complaint = ctypes.CFUNCTYPE(None, ctypes.c_char_p)


@dataclasses.dataclass(frozen=True)
class Demands:
    limit: int | None
    forbids_leaks: bool


DEMANDS = pytest.StashKey[Demands]()


def _parse_size(value: object) -> int:
    """The layer parses it, so that a marker takes exactly the sizes that a flag takes."""
    whole = math.floor(value) if isinstance(value, float) and math.isfinite(value) else value
    size = ctypes.c_uint64()
    causes: list[str] = []
    complain = _Complaint(lambda cause: causes.append(decode(cause)))
    text = str(whole).replace("\0", "?").encode(errors="replace")
    if call("zememParseSize", text, ctypes.byref(size), complain, expected=(Result.INVALID_ARGUMENT,)):
        raise ValueError(f'bad size {value!r} for limit_device_memory: {causes[0]}. Write it as "512MiB".')
    return size.value


def _demands_of(item: pytest.Item) -> Demands | None:
    limit = item.get_closest_marker("limit_device_memory")
    leaks = item.get_closest_marker("no_device_leaks")
    if leaks is not None and (leaks.args or leaks.kwargs):
        raise ValueError("no_device_leaks takes no argument")
    if limit is None:
        return None if leaks is None else Demands(None, True)
    sizes = [*limit.args, *limit.kwargs.values()]
    if len(sizes) != 1 or set(limit.kwargs) - {"size"}:
        raise ValueError('limit_device_memory takes one size, such as "512MiB"')
    return Demands(_parse_size(sizes[0]), leaks is not None)


def _exact_size(size: int) -> str:
    return size_text(size) if size < 1024 else f"{size} bytes ({size_text(size)})"


def _list_of(sites: Sequence[Site]) -> str:
    lines = [str(site) for site in sites[:MOST_SITES]]
    if rest := sites[MOST_SITES:]:
        lines.append(f"{size_text(sum(site.bytes for site in rest))} from {len(rest)} more call stacks")
    return textwrap.indent("".join(f"\n{line}" for line in lines), "  ")


def _format_captured_logs(config: pytest.Config) -> None:
    """pytest keeps each record of the log, and a record keeps the arrays that it was to print."""
    handler = getattr(config.pluginmanager.get_plugin("logging-plugin"), "report_handler", None)
    for record in getattr(handler, "records", []):
        record.msg, record.args = record.getMessage(), None


def _violations(item: pytest.Item, demands: Demands, usage: Usage) -> list[str]:
    found = []
    stats = item.stash[MEASURED]
    if demands.limit is not None and stats.peak_bytes > demands.limit:
        found.append(
            f"zemem: the test's peak of device memory was {_exact_size(stats.peak_bytes)}, over its limit of "
            f"{_exact_size(demands.limit)}{_list_of(usage.sites(Moment.PEAK))}"
        )
    if demands.forbids_leaks:
        _format_captured_logs(item.config)
        free_garbage()
        if sites := usage.sites(Moment.NOW):
            blocks = sum(site.blocks for site in sites)
            found.append(
                f"zemem: the test left {_exact_size(sum(site.bytes for site in sites))} live in {blocks} "
                f"block{'' if blocks == 1 else 's'}{_list_of(sites)}"
            )
    return found


class MarkerCheck:
    def __init__(self) -> None:
        self._usage_errors: set[str] = set()
        self._running: Usage | None = None

    # It comes last, to see the markers that other plugins add.
    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, config: pytest.Config, items: list[pytest.Item]) -> None:
        for item in items:
            try:
                if demands := _demands_of(item):
                    item.stash[DEMANDS] = demands
            except ValueError as error:
                self._usage_errors.add(f"{item.nodeid}: {error}")
        # An xdist worker that raises an error looks like a crash, so it leaves that to the controller.
        if self._usage_errors and (output := getattr(config, "workeroutput", None)) is not None:
            output["zemem_usage_errors"] = sorted(self._usage_errors)
            self._usage_errors.clear()
            items.clear()
        self._raise_usage_errors()

    def _raise_usage_errors(self) -> None:
        if self._usage_errors:
            raise pytest.UsageError(*sorted(self._usage_errors))

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._usage_errors.update(getattr(node, "workeroutput", {}).get("zemem_usage_errors", []))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        result = yield
        self._raise_usage_errors()
        return result

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self) -> Generator[None, object, object]:
        usage, self._running = self._running, None
        try:
            with usage.leaving_out_fixture() if usage else contextlib.nullcontext():
                return (yield)
        finally:
            self._running = usage

    @contextlib.contextmanager
    def _measuring(self, item: pytest.Item, violations: list[str]) -> Iterator[None]:
        demands = item.stash.get(DEMANDS, None)
        with contextlib.ExitStack() as stack:
            if demands is not None:
                # Garbage that was freed during the test would hide as many of the test's own bytes.
                free_garbage()
                if demands.limit is not None:
                    stack.enter_context(temporaries_freed_at_once())
            usage = self._running = stack.enter_context(contextlib.closing(Usage()))
            try:
                yield
            finally:
                self._running = None
                item.stash[MEASURED] = usage.stats()
            if demands is not None:
                violations += _violations(item, demands, usage)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        violations: list[str] = []
        case: Any = getattr(item, "instance", None)
        # For a unittest.TestCase, pytest's call includes setUp and tearDown, which are fixtures.
        call_method: Callable[..., None] | None = getattr(case, "_callTestMethod", None)
        if call_method is not None:
            case._callTestMethod = self._measuring(item, violations)(call_method)
            yield
        else:
            with self._measuring(item, violations):
                yield
        if violations:
            pytest.fail("\n".join(violations), pytrace=False)
        stats = item.stash.get(MEASURED, None)
        if DEMANDS in item.stash and stats is not None and not stats.sees_every_block:
            warnings.warn(
                "zemem saw only some blocks, so this test's memory markers were not fully checked. Use "
                "`zemem check`, and leave --check and --sycl-pool as it sets them.",
                pytest.PytestWarning,
                stacklevel=1,
            )
