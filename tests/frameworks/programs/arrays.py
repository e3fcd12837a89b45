"""Programs of a dpnp user. The first argument picks one, and "right" as the second corrects it."""

import ctypes
import sys
import threading
import time

import dpctl.memory
import dpnp

is_right = sys.argv[-1] == "right"


def view(array, count):
    """An array of `count` elements at the address of `array`. It does not keep that one alive."""

    class Description:
        __sycl_usm_array_interface__ = dict(array.__sycl_usm_array_interface__, shape=(count,))

    return dpnp.ndarray(count, array.dtype, buffer=dpctl.memory.as_usm_memory(Description()))


def two_lines():
    print((dpnp.arange(10) * 2).sum())


def mask():
    numbers = dpnp.arange(10)
    print(numbers[numbers > 7])


def five_globals():
    global kept
    kept = [dpnp.ones(100) for _ in range(5)]
    thread = threading.Thread(target=lambda: time.sleep(0 if is_right else 1000), daemon=True)
    thread.start()
    if is_right:
        thread.join()


def long_view():
    array = dpnp.ones(64, dtype="i4")  # allocation
    print(int(dpnp.sum(view(array, 64 if is_right else 80))))  # sum


def stale_view():
    array = dpnp.ones(64, dtype="i4")  # short-lived
    stale = view(array, 64)
    array.sycl_queue.wait()
    if not is_right:
        del array  # free
    dpnp.empty(64, dtype="i8")[...] = stale  # late use
    stale.sycl_queue.wait()


def growing_list():
    x = dpnp.ones(1000)
    results = []
    for _ in range(200):
        results.append(x * 2)  # append
        if is_right:
            results.clear()
        _ = x + 1  # addition
        x.sycl_queue.wait()


def too_many():
    results = []
    for _ in range(100):
        results.append(dpnp.empty(1 << 20, dtype="i1"))  # holder


def copy_between_kinds():
    source = dpctl.memory.MemoryUSMShared(256)  # source
    if is_right:
        dpctl.memory.MemoryUSMDevice(256).copy_from_device(source)
    else:
        dpctl.memory.MemoryUSMDevice(source, copy=True)


def power():
    """With operands in two kinds of memory, oneMKL frees a temporary under its kernel.

    It also copies the host's operand to that temporary without waiting for the operand's own kernel.
    """
    base = dpnp.full(100_000, 2.0)
    exponent = dpnp.full(100_000, 3.0, usm_type="device" if is_right else "host")
    if sys.argv[2:] != ["at_once"]:
        exponent.sycl_queue.wait()
    result = base**exponent  # power
    print(set(dpnp.asnumpy(result).tolist()))


def sum_of_empty():
    values = dpnp.zeros(1000) if is_right else dpnp.empty(1000)  # empty
    print(values.copy().sum())  # sum of empty


def lost_single_bytes():
    two_lines()
    memory = dpctl.memory.MemoryUSMHost(1)  # byte
    array = dpnp.empty(1, dtype="i1", usm_type="host")  # element
    for lost in () if is_right else (memory, array):
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(lost))


if __name__ == "__main__":
    globals()[sys.argv[1]]()
