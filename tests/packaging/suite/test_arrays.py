"""A dpnp user's tests. Those with "planted" in their names have a memory bug, and no assertion finds it."""

import ctypes

import dpctl.memory
import dpnp
import pytest

cache = []


def view(array, count):
    """An array of `count` elements at the address of `array`."""

    class Description:
        __sycl_usm_array_interface__ = dict(array.__sycl_usm_array_interface__, shape=(count,))

    return dpnp.ndarray(count, array.dtype, buffer=dpctl.memory.as_usm_memory(Description()))


@pytest.fixture(scope="module")
def ones():
    array = dpnp.ones(64, dtype="i4")
    yield array
    array.sycl_queue.wait()


@pytest.mark.parametrize("count", [64, 80, 32, 72], ids=["whole", "planted", "half", "planted_again"])
def test_sum(ones, count):
    assert int(dpnp.sum(view(ones, count))) >= 32


def test_planted_without_a_wait(ones):
    dpnp.negative(view(ones, 100))


@pytest.mark.parametrize("case", range(6))
def test_planted_early_read(case):
    shared = dpnp.ones(1 << 16, dtype="i4", usm_type="shared")
    result = dpnp.zeros_like(shared)
    address = result.__sycl_usm_array_interface__["data"][0]
    shared.sycl_queue.wait()
    dpnp.add(shared, shared, out=result)
    ctypes.string_at(address, 4)
    shared.sycl_queue.wait()


@pytest.mark.limit_device_memory("1MiB")
def test_within_limit():
    values = dpnp.ones(1 << 16, dtype="f4")
    for _ in range(100):
        values = values + 1
    assert float(values[0]) == 101


@pytest.mark.limit_device_memory("1MiB")
def test_planted_peak():
    large = dpnp.ones(1 << 19, dtype="i4")  # peak
    assert int(large[0]) == 1


@pytest.mark.no_device_leaks
@pytest.mark.parametrize("steps", [1, 5, 20])
def test_temporaries_that_nothing_waits_for(steps):
    values = dpnp.arange(1000, dtype="f4")
    for _ in range(steps):
        values = values * 2 + 1


@pytest.mark.no_device_leaks
def test_planted_leak():
    cache.append(dpnp.zeros(100, dtype="i4"))  # leak
