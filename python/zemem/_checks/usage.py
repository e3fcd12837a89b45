"""The memory that a test's own function uses."""

import contextlib
from collections.abc import Iterator

from .._scope import Moment, Scope, ScopeStats, Site


class Usage:
    """Measures from its creation until close()."""

    def __init__(self) -> None:
        self._whole = Scope()
        # Each fixture that the test asks for meanwhile starts a new part.
        self._parts = [self._whole]
        self._earlier_peak = 0
        self._live_at_start_of_part = 0
        self._stacks_of_fixtures: set[tuple[str, ...]] = set()

    def close(self) -> None:
        for part in self._parts:
            part.close()

    def stats(self) -> ScopeStats:
        latest = self._parts[-1].stats()
        peak = max(self._earlier_peak, self._live_at_start_of_part + latest.peak_bytes)
        return ScopeStats(peak, latest.sees_every_block)

    def sites(self, moment: Moment) -> list[Site]:
        return [site for site in self._whole.sites(moment) if site.stack not in self._stacks_of_fixtures]

    @contextlib.contextmanager
    def leaving_out_fixture(self) -> Iterator[None]:
        self._earlier_peak = self.stats().peak_bytes
        with contextlib.closing(Scope()) as fixture:
            try:
                yield
            finally:
                self._stacks_of_fixtures |= {
                    site.stack for moment in Moment for site in fixture.sites(moment)
                }
                own = self.sites(Moment.NOW)
                self._live_at_start_of_part = sum(site.bytes for site in own if site.kind != "host")
                self._parts.append(Scope())
