"""A correct program of a JAX user. With the argument "huge" it first asks for more than there is."""

import sys

import jax
import jax.numpy as jnp

if sys.argv[-1] == "huge":
    try:
        jnp.zeros(5 << 28).block_until_ready()  # huge
    except jax.errors.JaxRuntimeError:
        print("refused")
if sys.argv[-1] == "odd_sizes":
    print([sum((jnp.arange(size) * 2).tolist()) for size in (2, 7, 65, 1000)])
kept = jnp.arange(4) * 2
print(kept)
