"""Frees the blocks that the program has let go of, so that a measurement sees only those that it holds."""

import gc
import sys


def free_garbage() -> None:
    # dpctl keeps the operands of each kernel alive until a host task has run after that kernel.
    order_manager = getattr(sys.modules.get("dpctl.utils"), "SequentialOrderManager", None)
    if order_manager is not None:
        order_manager.clear()
    gc.collect()
