#!/usr/bin/env python3
"""Adds up batches with a SYCL library, and forgets to free them. It knows nothing of zemem.

    zemem run --check=full -- running_sum.py

The build puts this file beside libvectors.so.
"""

import ctypes
from pathlib import Path

COUNT = 1024

vectors = ctypes.CDLL(str(Path(__file__).with_name("libvectors.so")))
vectors.vector_new.argtypes = [ctypes.c_size_t, ctypes.c_float]
vectors.vector_new.restype = ctypes.c_void_p
vectors.vector_add.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t]
vectors.vector_first.argtypes = [ctypes.c_void_p]
vectors.vector_first.restype = ctypes.c_float
vectors.vector_free.argtypes = [ctypes.c_void_p]


def new_vector(value: float) -> int:
    vector: int | None = vectors.vector_new(COUNT, value)
    if vector is None:
        raise MemoryError("the device has no room for a vector")
    return vector


def main() -> None:
    total = new_vector(0)
    for number in range(1, 6):
        batch = new_vector(number)
        vectors.vector_add(total, batch, COUNT)
    print("the sum is", vectors.vector_first(total))
    vectors.vector_free(total)


main()
