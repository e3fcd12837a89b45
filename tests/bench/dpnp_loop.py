"""A worker of zemem_bench: times a loop of small dpnp operations, and answers as Google Benchmark would.

As for the other workers, the time is the calling thread's. Each round takes a few milliseconds, so some
rounds run undisturbed even on a busy machine.
"""

import json
import sys
import time
from pathlib import Path

import dpnp

ROUNDS = 300
STEPS = 10


def nanoseconds_for_each_operation(first, second) -> float:
    start = time.thread_time_ns()
    for _ in range(STEPS):
        result = first * second + first
    result.sycl_queue.wait()
    return (time.thread_time_ns() - start) / (2 * STEPS)


def main() -> None:
    first, second = dpnp.ones(256, dtype="f4"), dpnp.ones(256, dtype="f4")
    if ("/libzemem_layer.so" in Path("/proc/self/maps").read_text()) != sys.argv[1].startswith("zemem"):
        raise SystemExit("The layer must be loaded for zemem, and for no other contender.")
    times = [nanoseconds_for_each_operation(first, second) for _ in range(ROUNDS)]
    runs = [{"name": "work", "run_type": "iteration", "cpu_time": each} for each in times]
    json.dump({"benchmarks": runs}, sys.stdout)


main()
