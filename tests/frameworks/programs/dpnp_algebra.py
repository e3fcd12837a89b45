"""dpnp_algebra.py OPERATION SIZE...: prints the sizes at which dpnp differs from NumPy."""

import sys

import dpnp
import numpy

random = numpy.random.default_rng(1)


def complex_numbers(shape, real):
    return (random.normal(size=shape) + 1j * random.normal(size=shape)).astype(numpy.result_type(real, 1j))


def magnitude(size, real):
    values = complex_numbers(size, real)
    return dpnp.abs(dpnp.asarray(values)), numpy.abs(values)


def batched_solve(size, real):
    # The large numbers are off the diagonal, so the rows must be swapped.
    matrices = complex_numbers((2, size, size), real) + 10 * numpy.eye(size, dtype=real)[::-1]
    right = complex_numbers((2, size, 1), real)
    factors = dpnp.scipy.linalg.lu_factor(dpnp.asarray(matrices))
    return dpnp.scipy.linalg.lu_solve(factors, dpnp.asarray(right)), numpy.linalg.solve(matrices, right)


def fft(size, real):
    values = complex_numbers(size, real)
    return dpnp.fft.fft(dpnp.asarray(values)), numpy.fft.fft(values)


def cholesky(size, real):
    root = random.normal(size=(size, size))
    matrix = (root @ root.T + size * numpy.eye(size)).astype(real)
    return dpnp.linalg.cholesky(dpnp.asarray(matrix)), numpy.linalg.cholesky(matrix)


def product(size, real):
    left, right = random.normal(size=(2, size, size)).astype(real)
    return dpnp.asarray(left) @ dpnp.asarray(right), left @ right


assert dpnp.ones(1).sycl_device.name == "zemem simulator"
(operation,) = (
    one for one in (fft, cholesky, product, magnitude, batched_solve) if one.__name__ == sys.argv[1]
)
for size in map(int, sys.argv[2:]):
    for real in numpy.float32, numpy.float64:
        found, expected = operation(size, real)
        error = numpy.abs(found.asnumpy() - expected).max() / numpy.abs(expected).max()
        if not error < 100 * numpy.finfo(real).eps:
            print(f"{size} in {real.__name__} is off by {error:.2g}", flush=True)
print("compared")
