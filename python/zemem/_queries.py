"""The statistics and the report."""

import ctypes
import dataclasses
import os

from ._layer import Result, ZememError, call


@dataclasses.dataclass(frozen=True)
class Stats:
    """All Level Zero memory of the process. The fields are those of zemem_stats_t, in its order."""

    requested_bytes: int
    """In the program's live blocks."""
    held_bytes: int
    """Taken from the driver, slabs and caches included."""
    peak_requested_bytes: int
    peak_held_bytes: int
    live_driver_allocations: int
    driver_allocations: int
    requests: int
    """The program's allocation calls."""
    pooled_requests: int
    """The requests that were served from a slab or a cache."""


class _CStats(ctypes.Structure):
    _fields_ = [("size", ctypes.c_size_t), ("values", ctypes.c_uint64 * len(dataclasses.fields(Stats)))]


def stats() -> Stats:
    """Gives the figures of this moment. They are all 0 before the process has used Level Zero."""
    found = _CStats(size=ctypes.sizeof(_CStats))
    call("zememGetStats", None, ctypes.byref(found), expected=(Result.UNINITIALIZED,))
    return Stats(*found.values)


def write_report(path: str | os.PathLike[str] | None = None) -> None:
    """Writes a report for `zemem report`, to this path or else to that of --report.

    As in --report, %p in the path stands for the process id, and %% for a percent sign.
    """
    encoded = None if path is None else os.fsencode(path)
    if encoded is not None and (not encoded or b"\0" in encoded):
        raise ValueError(f"{path!r} is not a path")
    problems = {
        Result.UNINITIALIZED: "there is nothing to report, because this process has not used Level Zero yet",
        Result.INVALID_ARGUMENT: "write_report() needs a path, because zemem was started without --report",
        Result.NOT_AVAILABLE: f"cannot write the report to {path or 'the path of --report'}; "
        "zemem has logged the cause",
    }
    result = call("zememWriteReport", encoded, expected=tuple(problems))
    if result in problems:
        raise ZememError(problems[result])
