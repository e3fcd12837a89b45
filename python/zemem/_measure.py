"""The context manager that measures a part of a program."""

import contextlib
import dataclasses
from collections.abc import Iterator

from ._garbage import free_garbage, temporaries_freed_at_once
from ._layer import ZememError
from ._scope import Moment, Scope, ScopeStats, Site


@dataclasses.dataclass(frozen=True)
class _Results:
    stats: ScopeStats
    at_peak: tuple[Site, ...]
    live: tuple[Site, ...]


class Measurement:
    """What all threads allocated during a `with measure()` block. Read it after that block."""

    def __init__(self) -> None:
        self._results: _Results | None = None

    def _finished(self) -> _Results:
        if self._results is None:
            raise ZememError("a measurement can be read only after its `with` block has ended")
        return self._results

    @property
    def peak_bytes(self) -> int:
        """The most memory that was live on the devices, over what was live at the start."""
        return self._finished().stats.peak_bytes

    @property
    def peak_sites(self) -> tuple[Site, ...]:
        """The new blocks that were live on the devices at the peak, the largest site first."""
        return self._finished().at_peak

    @property
    def live_sites(self) -> tuple[Site, ...]:
        """The new blocks of any kind that were still live at the end, the largest site first."""
        return self._finished().live

    @property
    def live_bytes(self) -> int:
        return sum(site.bytes for site in self.live_sites)

    @property
    def live_blocks(self) -> int:
        return sum(site.blocks for site in self.live_sites)

    @property
    def sees_every_block(self) -> bool:
        """True in full mode. Otherwise the sites lack small blocks, and the peak counts a runtime's slabs."""
        return self._finished().stats.sees_every_block


@contextlib.contextmanager
def measure() -> Iterator[Measurement]:
    """Measures a `with` block. It collects garbage at both ends, and waits for each of dpnp's operations."""
    free_garbage()
    measurement = Measurement()
    with contextlib.closing(Scope()) as scope, temporaries_freed_at_once():
        try:
            yield measurement
        finally:
            free_garbage()
            measurement._results = _Results(scope.stats(), scope.sites(Moment.PEAK), scope.sites(Moment.NOW))
