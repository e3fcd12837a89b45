"""The scopes of zemem.h."""

import ctypes
import dataclasses
import enum
from typing import Any

from ._layer import call, decode


@dataclasses.dataclass(frozen=True)
class Site:
    """The blocks of one kind that one call stack has allocated."""

    bytes: int
    blocks: int
    kind: str
    """One of "device", "shared", "host", "physical" and "image"."""
    stack: tuple[str, ...]
    """The lines that a finding would show. Your own innermost line is the first."""

    def __str__(self) -> str:
        blocks = f"{self.blocks} {self.kind} block{'' if self.blocks == 1 else 's'}"
        return f"{size_text(self.bytes)} in {blocks} allocated at " + "\n  ".join(self.stack)


def size_text(size: int) -> str:
    """Rounds a size as zemem's findings do."""
    if size < 1024:
        return f"{size} byte{'' if size == 1 else 's'}"
    scaled, units = size / 1024, ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"]
    while scaled >= 1023.5:
        scaled, units = scaled / 1024, units[1:]
    return f"{scaled:.0f} {units[0]}" if scaled >= 999.5 else f"{scaled:.3g} {units[0]}"


class Moment(enum.IntEnum):
    NOW = 0
    PEAK = 1


@dataclasses.dataclass(frozen=True)
class ScopeStats:
    peak_bytes: int
    sees_every_block: bool


class _CScopeStats(ctypes.Structure):
    _fields_ = [("size", ctypes.c_size_t), ("peak", ctypes.c_uint64), ("sees_every_block", ctypes.c_uint8)]


class _CSite(ctypes.Structure):
    _fields_ = [
        ("bytes", ctypes.c_uint64),
        ("blocks", ctypes.c_uint64),
        ("kind", ctypes.c_char_p),
        ("stack", ctypes.c_char_p),
    ]


_SiteVisitor = ctypes.CFUNCTYPE(None, ctypes.POINTER(_CSite), ctypes.c_void_p)


class Scope:
    """Is open from its creation until close()."""

    def __init__(self) -> None:
        self._id = ctypes.c_uint64()
        call("zememScopeBegin", ctypes.byref(self._id))

    def close(self) -> None:
        call("zememScopeEnd", self._id)

    def stats(self) -> ScopeStats:
        found = _CScopeStats(size=ctypes.sizeof(_CScopeStats))
        call("zememScopeGetStats", self._id, ctypes.byref(found))
        return ScopeStats(found.peak, bool(found.sees_every_block))

    def sites(self, moment: Moment) -> tuple[Site, ...]:
        sites = []

        def visit(pointer: Any, _user_data: object) -> None:
            site = pointer.contents
            sites.append(
                Site(site.bytes, site.blocks, decode(site.kind), tuple(decode(site.stack).split("\n")))
            )

        call("zememScopeGetSites", self._id, ctypes.c_int(moment), _SiteVisitor(visit), None)
        return tuple(sites)
