"""python_stacks.py LIBRARY SCENARIO: leaks blocks, and prints what Python itself says of each one's stack."""

import asyncio
import atexit
import ctypes
import itertools
import os
import sys
import threading
import time

library = ctypes.CDLL(sys.argv[1])
library_with_gil = ctypes.PyDLL(sys.argv[1])
library.start()
sizes = itertools.count(100_001)


# The defaults keep these two working while the interpreter clears the module.
def announced_size(
    sizes=sizes, frame_at=sys._getframe, write=os.write, qualified=sys.version_info >= (3, 11)
):
    size = sizes.__next__()
    frames = []
    frame = frame_at(1)
    while frame is not None:
        code = frame.f_code
        name = code.co_qualname if qualified else code.co_name
        if code.co_filename.endswith(".py"):
            frames.append(f"{name} ({code.co_filename.rpartition('/')[2]}:{frame.f_lineno})")
        frame = frame.f_back
    write(1, f"{size}\t{' < '.join(frames)}\n".encode())
    return size


def leak(allocate=library.allocate, announced_size=announced_size):
    allocate(announced_size())


def generator():
    yield 1
    leak()
    yield 2


def delegating_generator():
    yield from generator()


async def coroutine():
    await asyncio.sleep(0)
    leak()


class Model:
    def __init__(self, leaks=True):
        if leaks:
            leak()

    @property
    def größe(self):
        return [leak() for _ in range(1)]

    def 重み(self):
        (lambda: leak())()


class LeaksAtShutdown:
    def __del__(self, leak=leak):
        leak()


def everywhere():
    leak()
    leak(library_with_gil.allocate)
    list(delegating_generator())
    asyncio.run(coroutine())
    # Once warm, the interpreter calls __init__ through a hidden frame.
    for turn in range(200):
        model = Model(turn == 199)
    _ = model.größe
    model.重み()
    thread = threading.Thread(target=leak)
    thread.start()
    thread.join()
    # Each of these is freed before the next is made, at the same address. The long gaps need long entries.
    for gap in (0, 1, 300, 70_000):
        exec(compile("\n" * gap + "leak()", "generated.py", "exec"))
    for name in ("one.py", "two.py"):
        exec(compile("leak()", name, "exec"))
    try:
        raise ValueError
    except ValueError:
        leak()
    atexit.register(leak)
    global survivor
    survivor = LeaksAtShutdown()


def called_back():
    def inner():
        leak()

    library.call_back(ctypes.CFUNCTYPE(None)(inner))


def two_functions():
    def first():
        library.allocate(200_000)

    def second():
        library.allocate(300_000)

    # Often enough for the interpreter to specialise them.
    for _ in range(100):
        first()
        second()


def deep(depth=300, innermost=leak):
    return deep(depth - 1, innermost) if depth else innermost()


def deep_and_called_back():
    deep(innermost=called_back)


def keeps_each_result():
    def load():
        return library.allocate_on_device(8 << 20)

    def step():
        return library.allocate_on_device(1 << 20), sys._getframe().f_lineno

    results = [load()]
    while results[-1]:
        block, line = step()
        results.append(block)
    print(f"python_stacks.py:{line}", end="")


def daemons():
    def work(depth):
        # Deep enough for frames in memory that the interpreter unmaps.
        return work(depth - 1) if depth else library.allocate_and_free(256, 1 << 30)

    for _ in range(3):
        threading.Thread(target=work, args=(400,), daemon=True).start()
    time.sleep(0.02)
    sys.exit(5)


def leak_beside_a_thread():
    """The last argument says how the thread ends, or how the process does."""
    ending = sys.argv[-1]

    def work():
        while ending in ("sleeps", "spins"):
            time.sleep(1000 if ending == "sleeps" else 0.0001)

    library.allocate(200_000)
    thread = threading.Thread(target=work, daemon=ending != "ends")
    thread.start()
    if ending == "is_joined":
        thread.join()
    if ending == "exits_in_c":
        ctypes.CDLL(None).exit(0)


globals()[sys.argv[2]]()
