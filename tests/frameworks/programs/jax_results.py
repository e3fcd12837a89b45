"""jax_results.py SIZE...: prints where such sums, a softmax and a product differ from NumPy's."""

import sys

import jax
import jax.numpy as jnp
import numpy

random = numpy.random.default_rng(1)


def compare(name, found, expected):
    if not numpy.allclose(found, expected, rtol=1e-4, atol=1e-5):
        print(f"{name} is off by {numpy.abs(numpy.asarray(found) - expected).max():.2g}", flush=True)


assert jax.devices()[0].platform != "cpu"
for size in map(int, sys.argv[1:]):
    # Small whole numbers have the same sum in any order.
    values = random.integers(1, 10, size).astype(numpy.float32)
    if (total := float(jnp.sum(values))) != values.sum():
        print(f"the sum of {size} is {total} and not {values.sum()}", flush=True)
left, right = (random.normal(size=shape).astype(numpy.float32) for shape in [(37, 50), (50, 21)])
compare("the softmax", jax.nn.softmax(left), numpy.exp(left) / numpy.exp(left).sum(axis=1, keepdims=True))
compare("the product", jnp.asarray(left) @ jnp.asarray(right), left @ right)
print("compared")
