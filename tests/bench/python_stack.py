"""python_stack.py LIBRARY: what a stack of 20 Python frames costs. Run it under `zemem run --check=full`.

The library is tests/e2e/programs/block_library.c. Each allocation and each free takes one stack. The same
loop runs once under 20 Python frames, and once on a native thread that has neither those nor the
interpreter's.
"""

import ctypes
import sys
import time
from collections.abc import Callable

PAIRS = 20_000
library = ctypes.CDLL(sys.argv[1])


def under_frames(count: int) -> None:
    if count > 1:
        under_frames(count - 1)
    else:
        library.allocate_and_free(256, PAIRS)


def microseconds_per_stack(work: Callable[[], None]) -> float:
    best = float("inf")
    for _ in range(5):
        start = time.process_time()
        work()
        best = min(best, time.process_time() - start)
    return best / (2 * PAIRS) * 1e6


library.start()
native = microseconds_per_stack(lambda: library.allocate_and_free_on_a_thread(256, PAIRS))
# The module, the timing function and the lambda are the other three.
python = microseconds_per_stack(lambda: under_frames(17))
version = sys.version.split()[0] + sys.abiflags
print(f"Python {version}: {python - native:.2f} us more than a native stack; target <= 5")
