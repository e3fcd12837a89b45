"""Frees the blocks that the program has let go of, so that a measurement sees only those that it holds.

dpctl keeps the operands of each kernel alive until a host task has run after that kernel.
"""

import contextlib
import gc
import sys
from collections.abc import Iterator
from typing import Any


def free_garbage() -> None:
    order_manager = getattr(sys.modules.get("dpctl.utils"), "SequentialOrderManager", None)
    if order_manager is not None:
        order_manager.clear()
    gc.collect()


@contextlib.contextmanager
def temporaries_freed_at_once() -> Iterator[None]:
    """Makes each operation of dpnp and dpctl wait for its host task.

    Otherwise temporaries pile up whenever Python is ahead of the device, and a peak depends on timing.
    """
    manager = getattr(sys.modules.get("dpctl.utils._order_manager"), "_SequentialOrderManager", None)
    if manager is None:
        yield
        return
    add_event_pair = manager.add_event_pair

    def add_and_wait(self: Any, *events: Any, **named_events: Any) -> None:
        add_event_pair(self, *events, **named_events)
        self.wait()

    manager.add_event_pair = add_and_wait
    try:
        yield
    finally:
        manager.add_event_pair = add_event_pair
