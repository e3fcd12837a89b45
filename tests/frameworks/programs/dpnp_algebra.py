"""dpnp_algebra.py fft|cholesky|product SIZE...: prints the sizes at which dpnp differs from NumPy."""

import sys

import dpnp
import numpy

random = numpy.random.default_rng(1)


def fft(size, real):
    values = (random.normal(size=size) + 1j * random.normal(size=size)).astype(numpy.result_type(real, 1j))
    return dpnp.fft.fft(dpnp.asarray(values)), numpy.fft.fft(values)


def cholesky(size, real):
    root = random.normal(size=(size, size))
    matrix = (root @ root.T + size * numpy.eye(size)).astype(real)
    return dpnp.linalg.cholesky(dpnp.asarray(matrix)), numpy.linalg.cholesky(matrix)


def product(size, real):
    left, right = random.normal(size=(2, size, size)).astype(real)
    return dpnp.asarray(left) @ dpnp.asarray(right), left @ right


assert dpnp.ones(1).sycl_device.name == "zemem simulator"
operation = {"fft": fft, "cholesky": cholesky, "product": product}[sys.argv[1]]
for size in map(int, sys.argv[2:]):
    for real in numpy.float32, numpy.float64:
        found, expected = operation(size, real)
        error = numpy.abs(found.asnumpy() - expected).max() / numpy.abs(expected).max()
        if not error < 100 * numpy.finfo(real).eps:
            print(f"{size} in {real.__name__} is off by {error:.2g}", flush=True)
print("compared")
