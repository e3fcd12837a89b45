"""In dpctl 0.19, roll copies an array of one element without waiting for the kernel that computes it."""

try:
    import dpctl.tensor as tensor
except ImportError:
    import dpnp.tensor as tensor

total = tensor.sum(tensor.ones(100_000, dtype="i4"), keepdims=True)  # sum
print(int(tensor.roll(total, 1)[0]))  # roll
