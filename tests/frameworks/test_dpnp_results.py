"""dpnp computes on the simulator, also where it calls oneMKL."""

import json

import pytest
from harness import PROGRAMS, on_both_adapters, under_zemem

SAMPLE_SIZE = 3000


def assert_equals_numpy(operation, sizes, adapter=1):
    command = ["python", PROGRAMS / "dpnp_algebra.py", operation, *map(str, sizes)]
    outcome = under_zemem("dpnp", command, ["check"], adapter, timeout=3000)
    outcome.assert_passed()
    assert outcome.printed == ["compared"]


@on_both_adapters
def test_products_equal_numpys(adapter):
    assert_equals_numpy("product", [3, 70], adapter)


# At these sizes oneMKL's kernels rely on how a GPU runs a sub-group.
@pytest.mark.parametrize(("operation", "sizes"), [("fft", [10, 14, 128]), ("cholesky", [20, 33])])
def test_kernels_that_assume_lock_step_equal_numpys(operation, sizes):
    assert_equals_numpy(operation, sizes)


@pytest.mark.slow
@pytest.mark.parametrize(("operation", "largest"), [("fft", 256), ("cholesky", 70)])
def test_every_size_equals_numpys(operation, largest):
    assert_equals_numpy(operation, range(1, largest + 1))


@pytest.mark.slow
def test_its_own_tests_pass_or_are_refused_with_a_reason(tmp_path):
    command = ["python", PROGRAMS / "dpnp_sample.py", str(SAMPLE_SIZE), tmp_path / "results.json"]
    under_zemem("dpnp", command, ["check"], timeout=10000).assert_passed()
    results = json.loads((tmp_path / "results.json").read_text())
    assert len(results) == SAMPLE_SIZE
    ran = {name: result for name, result in results.items() if result["outcome"] != "skipped"}
    failed = {name: result for name, result in ran.items() if result["outcome"] == "failed"}
    assert len(failed) <= len(ran) / 100, list(failed)
    assert [name for name, result in failed.items() if "zemem simulator: " not in result["stderr"]] == []
